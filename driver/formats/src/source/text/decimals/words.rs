//! Vector operations that both number parsers use.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i16x32, u8x16, u16x16, u16x32, u32x8, u64x8};

/// The number of vectors per pipeline stage. A processor overlaps the iterations of a short loop,
/// but not of a long one.
pub const VECTORS_PER_GROUP: usize = 8;

/// The start and end offsets of eight fields.
pub type FieldRanges = [[u16; 2]; 8];

/// Loads the first and second word of eight fields, whose `bytes` are given by index.
#[inline(always)]
pub fn load_word_pairs<'a, S: Simd>(
    simd: S,
    bytes: impl Fn(usize) -> &'a [u8; 16],
) -> [u64x8<S>; 2] {
    let load_two = {
        #[inline(always)]
        |index| {
            u8x16::load_array_ref(simd, bytes(index))
                .combine(u8x16::load_array_ref(simd, bytes(index + 1)))
        }
    };
    let low: u64x8<S> = load_two(0).combine(load_two(2)).bitcast();
    let high: u64x8<S> = load_two(4).combine(load_two(6)).bitcast();
    low.deinterleave(high).into()
}

/// Computes the byte lengths of eight fields.
#[inline(always)]
pub fn compute_lengths<S: Simd>(simd: S, ranges: &FieldRanges) -> u64x8<S> {
    let edges: u32x8<S> = u16x16::from_slice(simd, ranges.as_flattened()).bitcast();
    let (low, high) = ((edges >> 16) - (edges & 0xffff)).widen();
    low.combine(high)
}

/// Computes the value of the eight digits in each word, by combining pairs and then quads.
#[inline(always)]
pub fn combine_digits<S: Simd>(digits: u64x8<S>) -> f64x8<S> {
    const TWO_POW_52: f64 = (1_u64 << 52) as f64;
    let join = {
        #[inline(always)]
        |parts: u64x8<S>, weights: u64| -> u64x8<S> {
            let weights: i16x32<S> = u64x8::splat(digits.token(), weights).bitcast();
            parts
                .bitcast::<i16x32<S>>()
                .pairwise_dot_product(weights)
                .bitcast()
        }
    };
    let pairs = (digits.bitcast::<u16x32<S>>() * (10 << 8 | 1)) >> 8;
    let quads = join(pairs.bitcast(), 0x0001_0064_0001_0064);
    let total = join(quads | quads >> 16, 1 << 16 | 10_000);
    // Not every processor can convert 64-bit integers, but the last bit of this number is worth 1.
    (total | TWO_POW_52.to_bits()).bitcast::<f64x8<S>>() - TWO_POW_52
}
