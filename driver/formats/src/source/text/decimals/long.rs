//! The parser for numbers of up to 24 bytes, with an optional C-style exponent, that need only one
//! division.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i8x64, u8x64, u64x8};

use super::words::{
    FieldRanges, VECTORS_PER_GROUP, combine_digits, compute_lengths, load_word_pairs,
};
use crate::source::text::field_index::FieldIndex;

/// Integers up to this value are exact in `f64`.
const MAX_EXACT_INTEGER: f64 = 9e15;
/// Powers of ten up to this exponent are exact in `f64`.
const MAX_EXACT_EXPONENT: u64 = 22;

/// Parses fields into `numbers`, and returns whether none is left as NaN.
#[inline(always)]
pub fn parse_fields<S: Simd>(
    simd: S,
    field_index: &FieldIndex,
    field_ranges: &[FieldRanges],
    decimal_mark: u8,
    numbers: &mut [[f64; 8]],
) -> bool {
    let zero = u64x8::splat(simd, 0);
    let mut group = [Mantissas {
        words: [zero; 3],
        lengths: zero,
        decimal_shift: zero,
    }; VECTORS_PER_GROUP];
    let mut is_all_parsed = true;
    for (field_ranges, numbers) in field_ranges
        .chunks(VECTORS_PER_GROUP)
        .zip(numbers.chunks_mut(VECTORS_PER_GROUP))
    {
        let group = &mut group[..numbers.len()];
        let mut max_lengths = zero;
        for (mantissas, ranges) in group.iter_mut().zip(field_ranges) {
            let [w, x] = load_word_pairs(
                simd,
                #[inline(always)]
                |index| {
                    &field_index
                        .bytes_before::<32>(ranges[index][1])
                        .as_chunks()
                        .0[0]
                },
            );
            let [y, z] = load_word_pairs(
                simd,
                #[inline(always)]
                |index| field_index.bytes_before(ranges[index][1]),
            );
            *mantissas = Mantissas::new([z, y, x, w], compute_lengths(simd, ranges));
            max_lengths = max_lengths.max(mantissas.lengths);
        }
        is_all_parsed &= if max_lengths.simd_le(16).all_true() {
            convert_group::<S, 2>(group, decimal_mark, numbers)
        } else {
            convert_group::<S, 3>(group, decimal_mark, numbers)
        };
    }
    is_all_parsed
}

/// Eight fields without their exponents.
#[derive(Clone, Copy)]
struct Mantissas<S: Simd> {
    /// The bytes up to their ends. The last are in the first word.
    words: [u64x8<S>; 3],
    lengths: u64x8<S>,
    /// The number of digits by which the decimal mark moves left; wraps below zero.
    decimal_shift: u64x8<S>,
}

impl<S: Simd> Mantissas<S> {
    /// Strips an exponent such as `e-05` from the fields in the last `lengths` bytes of `words`.
    #[inline(always)]
    fn new(words: [u64x8<S>; 4], lengths: u64x8<S>) -> Self {
        let last = words[0] >> 32;
        let zero = u64x8::splat(lengths.token(), 0);
        let has_letter = (last & 0xdf).simd_eq(u64::from(b'E'));
        if has_letter.all_false() {
            return Self {
                words: [words[0], words[1], words[2]],
                lengths,
                decimal_shift: zero,
            };
        }
        let sign = last >> 8 & 0xff;
        let tens = (last >> 16 & 0xff) ^ 0x30;
        let ones = (last >> 24) ^ 0x30;
        let is_minus = sign.simd_eq(u64::from(b'-'));
        let has_sign = is_minus | sign.simd_eq(u64::from(b'+'));
        let has_exponent = has_letter & has_sign & tens.max(ones).simd_le(9) & lengths.simd_gt(4);
        let magnitude = (tens << 3) + (tens << 1) + ones;
        let strip_exponent = {
            #[inline(always)]
            |index: usize| {
                has_exponent.select(words[index] << 32 | words[index + 1] >> 32, words[index])
            }
        };
        Self {
            words: [strip_exponent(0), strip_exponent(1), strip_exponent(2)],
            lengths: has_exponent.select(lengths - 4, lengths),
            decimal_shift: has_exponent.select(is_minus.select(magnitude, zero - magnitude), zero),
        }
    }
}

/// Converts the fields that fit in `N` words, and returns whether all were converted.
#[inline(always)]
fn convert_group<S: Simd, const N: usize>(
    group: &mut [Mantissas<S>],
    decimal_mark: u8,
    numbers: &mut [[f64; 8]],
) -> bool {
    let simd = group[0].lengths.token();
    let zero = f64x8::splat(simd, 0.0);
    // Up to sixteen digits with their sign, and eight more.
    let mut values = [[zero; 2]; VECTORS_PER_GROUP];
    for (mantissas, [leading, last]) in group.iter_mut().zip(&mut values) {
        let digits = Digits::<S, N>::new(
            std::array::from_fn(|index| mantissas.words[index]),
            mantissas.lengths,
            decimal_mark,
        );
        mantissas.decimal_shift = digits.is_invalid.simd_eq(0).select(
            mantissas.decimal_shift + digits.decimals,
            u64x8::splat(simd, u64::MAX),
        );
        let magnitude =
            combine_digits(digits.words[N - 1]).mul_add(1e8, combine_digits(digits.words[N - 2]));
        *leading = digits.is_negative.simd_eq(0).select(magnitude, -magnitude);
        if N > 2 {
            *last = combine_digits(digits.words[0]);
        }
    }
    let mut is_all_parsed = true;
    for ((mantissas, [leading, last]), numbers) in group.iter().zip(values).zip(numbers) {
        let power = compute_power_of_ten(mantissas.decimal_shift);
        // Where both terms are exact, only the division rounds.
        let number = if N > 2 {
            divide_extended(leading.abs(), last, power).copysign(leading)
        } else {
            leading / power
        };
        let is_valid = mantissas.decimal_shift.simd_le(MAX_EXACT_EXPONENT)
            & leading.abs().simd_le(MAX_EXACT_INTEGER);
        let number = is_valid.select(number, f64x8::splat(simd, f64::NAN));
        is_all_parsed &= number.is_nan().all_false();
        number.store_array(numbers);
    }
    is_all_parsed
}

/// Exact up to [`MAX_EXACT_EXPONENT`].
#[inline(always)]
fn compute_power_of_ten<S: Simd>(exponents: u64x8<S>) -> f64x8<S> {
    let one = f64x8::splat(exponents.token(), 1.0);
    let factor = {
        #[inline(always)]
        |bit: u64, factor: f64| (exponents & bit).simd_eq(0).select(one, one * factor)
    };
    (factor(1, 1e1) * factor(2, 1e2)) * (factor(4, 1e4) * factor(8, 1e8)) * factor(16, 1e16)
}

/// Eight fields without their signs and marks.
struct Digits<S: Simd, const N: usize> {
    /// A digit's value in each byte, with the last eight digits in the first word.
    words: [u64x8<S>; N],
    /// The number of digits after the decimal mark.
    decimals: u64x8<S>,
    /// This flag and the next are set if non-zero.
    is_negative: u64x8<S>,
    is_invalid: u64x8<S>,
}

impl<S: Simd, const N: usize> Digits<S, N> {
    /// The digits in the last `lengths` bytes of `words`.
    #[inline(always)]
    fn new(mut words: [u64x8<S>; N], lengths: u64x8<S>, decimal_mark: u8) -> Self {
        let simd = lengths.token();
        let zero = i8x64::splat(simd, 0);
        // Bytes are counted back from the end of the field, from 1.
        let last_positions = i8x64::from_fn(
            simd,
            #[inline(always)]
            |byte| 8 - byte as i8 % 8,
        );
        let first_position: i8x64<S> = shuffle_bytes(
            lengths,
            #[inline(always)]
            |_| 0,
        )
        .bitcast();
        let mut signs = zero;
        let mut marks = zero;
        let last_byte = (words[0] >> 56) ^ u64::from(b'0');
        for (index, word) in words.iter_mut().enumerate() {
            let positions = last_positions + 8 * index as i8;
            let bytes = word.bitcast::<i8x64<S>>();
            let is_sign = positions.simd_eq(first_position) & bytes.simd_eq(b'-' as i8);
            let digits =
                (positions.simd_le(first_position) & !is_sign).select(bytes ^ b'0' as i8, zero);
            signs = is_sign.select(positions, signs);
            marks = digits
                .simd_eq((decimal_mark ^ b'0') as i8)
                .select(positions, marks);
            *word = digits.bitcast();
        }
        let mut marks: u64x8<S> = marks.bitcast();
        for distance in [1, 2, 4] {
            marks |= shuffle_bytes(
                marks,
                #[inline(always)]
                |byte| byte ^ distance,
            );
        }
        let decimals = (marks >> 56)
            .bitcast::<u8x64<S>>()
            .saturating_sub(1)
            .bitcast();

        // The digits before the mark shift to overwrite it. A second mark remains, and fails the
        // digit test.
        let marks: i8x64<S> = marks.bitcast();
        let mut max_digit: u8x64<S> = last_byte.bitcast();
        for index in 0..N {
            let carried = if index + 1 < N {
                words[index + 1] >> 56
            } else {
                zero.bitcast()
            };
            let moved: i8x64<S> = (words[index] << 8 | carried).bitcast();
            let should_move = marks.simd_gt(0) & marks.simd_le(last_positions + 8 * index as i8);
            words[index] = should_move.select(moved, words[index].bitcast()).bitcast();
            max_digit = max_digit.max(words[index].bitcast::<u8x64<S>>());
        }
        let is_invalid = max_digit.saturating_sub(9).bitcast::<u64x8<S>>()
            | (lengths - 1).saturating_sub(8 * N as u64 - 1);
        Self {
            words,
            decimals,
            is_negative: signs.bitcast(),
            is_invalid,
        }
    }
}

/// Replaces byte `i` of each word with byte `source(i)`.
#[inline(always)]
fn shuffle_bytes<S: Simd>(words: u64x8<S>, source: impl Fn(u8) -> u8) -> u64x8<S> {
    words.swizzle_dyn_within_blocks(u8x64::from_fn(
        words.token(),
        #[inline(always)]
        |index| index as u8 & 8 | source(index as u8 & 7),
    ))
}

/// Computes (10⁸ `leading` + `last`) / `power` for integers; NaN if the result is too near a tie to
/// round reliably.
#[inline(always)]
fn divide_extended<S: Simd>(leading: f64x8<S>, last: f64x8<S>, power: f64x8<S>) -> f64x8<S> {
    /// Far more than the relative error of the correction.
    const TIE_TOLERANCE: f64 = 1e-12;
    let product = leading * 1e8;
    let high = product + last;
    // The exact rounding error of `high`.
    let low = (product - high + last) + leading.mul_sub_precise(1e8, product);
    let inverse = 1.0 / power;
    let quotient = high * inverse;
    let correction = (low - quotient.mul_sub_precise(power, high)) * inverse;
    let lower = quotient + correction * (1.0 - TIE_TOLERANCE);
    let upper = quotient + correction * (1.0 + TIE_TOLERANCE);
    lower
        .simd_eq(upper)
        .select(lower, f64x8::splat(lower.token(), f64::NAN))
}
