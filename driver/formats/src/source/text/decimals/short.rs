//! The parser for typical numbers: up to seven bytes including the sign before the decimal mark, up
//! to eight digits after it, and no exponent.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u8x64, u64x8};

use super::words::{
    FieldRanges, VECTORS_PER_GROUP, combine_digits, compute_lengths, load_word_pairs,
};
use crate::source::text::field_index::FieldIndex;

/// Parses fields into `numbers`, and returns how many are left as NaN.
#[inline(always)]
pub fn parse_fields<S: Simd>(
    simd: S,
    field_index: &FieldIndex,
    field_ranges: &[FieldRanges],
    decimal_mark: u8,
    numbers: &mut [[f64; 8]],
) -> usize {
    let mut group = [[u64x8::splat(simd, 0); 2]; VECTORS_PER_GROUP];
    let mut unparsed_count = 0;
    for (field_ranges, numbers) in field_ranges
        .chunks(VECTORS_PER_GROUP)
        .zip(numbers.chunks_mut(VECTORS_PER_GROUP))
    {
        for ((ranges, digits), divisors) in field_ranges.iter().zip(&mut group).zip(&mut *numbers) {
            let words = load_word_pairs(
                simd,
                #[inline(always)]
                |index| field_index.bytes_after(ranges[index][0]),
            );
            let (split, divisor) = split_digits(words, compute_lengths(simd, ranges), decimal_mark);
            *digits = split;
            divisor.store_array(divisors);
        }
        for (&[integer_part, fraction], numbers) in group[..field_ranges.len()].iter().zip(numbers)
        {
            let divisor = f64x8::load_array_ref(simd, numbers);
            unparsed_count += divisor.is_nan().to_bitmask().count_ones() as usize;
            // Only the division rounds.
            (combine_digits(integer_part).mul_add(1e8, combine_digits(fraction)) / divisor)
                .store_array(numbers);
        }
    }
    unparsed_count
}

/// Returns the integer and fraction digits in the first `lengths` bytes of two words, and the
/// divisor: ±10⁸, or NaN for an unsupported field.
#[inline(always)]
fn split_digits<S: Simd>(
    [head, tail]: [u64x8<S>; 2],
    lengths: u64x8<S>,
    decimal_mark: u8,
) -> ([u64x8<S>; 2], f64x8<S>) {
    const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
    let simd = lengths.token();
    let zero = u64x8::splat(simd, 0);
    let ones = u64x8::splat(simd, u64::MAX);
    let is_negative = (head & 0xff).simd_eq(u64::from(b'-'));
    // A sign counts as a leading zero.
    let head = is_negative.select((head ^ ZEROS) & !0xff, head ^ ZEROS);
    let tail = tail ^ ZEROS;
    let non_digits = flag_non_digits(head);
    // The bits before the mark and after it.
    let integer_bits = ((non_digits - 1) & !non_digits).count_ones() & 0x38;
    let fraction_bits = (lengths << 3) - integer_bits - 8;
    let rest = head >> integer_bits;
    let has_mark =
        (rest & 0xff).simd_eq(u64::from(decimal_mark ^ b'0')) & (fraction_bits - 8).simd_le(56);
    let fraction = has_mark.select(
        (rest >> 8 | tail << (56 - integer_bits)) & ones >> ((zero - fraction_bits) & 63),
        zero,
    );
    let has_integer_part = integer_bits.simd_gt(is_negative.select(zero + 8, zero));
    let is_valid = has_integer_part
        & (has_mark | integer_bits.simd_eq(lengths << 3))
        & flag_non_digits(fraction).simd_eq(0);
    let divisor = f64x8::splat(simd, 1e8);
    let divisor = is_valid.select(
        is_negative.select(-divisor, divisor),
        f64x8::splat(simd, f64::NAN),
    );
    ([head << ((zero - integer_bits) & 63), fraction], divisor)
}

/// Returns a non-zero byte for each byte that exceeds 9.
#[inline(always)]
fn flag_non_digits<S: Simd>(digits: u64x8<S>) -> u64x8<S> {
    digits.bitcast::<u8x64<S>>().saturating_sub(9).bitcast()
}
