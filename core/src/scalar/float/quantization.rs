//! Converting the terms of `f32` atoms to 128-bit integers and back, one at a time.

use super::arithmetic::wide_power_of_two;
use crate::atoms::Atom;
use crate::number::Number;
use crate::scalar::traits::widen;
use crate::scales::{QuantizationScales, TIER_BITS};
use crate::site_moments::{SiteMoments, Summable};
use crate::vector::dot;

/// The terms of a typical atom are scaled to under 2⁴⁹ on each axis, so that thousands of them fit
/// a 64-bit lane.
pub(super) const TERM_BITS: i32 = 49;
/// Offsets are scaled to under √3 · 2³⁷, since one of them shares its lane with the atom count.
pub(super) const OFFSET_BITS: i32 = 37;
/// The number of bits in the integer part of an atom's degrees of freedom.
const DOF_INTEGER_BITS: i32 = 6;

impl Summable for f32 {
    type Sum = i128;

    const COUNT_BITS: u32 = 37;
    const DOF_SCALE: i32 = TERM_BITS - DOF_INTEGER_BITS;
    const SUPPORTS_CLASSES_AND_TIERS: bool = true;
}

/// Returns `term · 2^scale`, rounded to an integer.
///
/// It uses integer operations, which are many times faster than the runtime library's conversion,
/// especially where `f64` is in software.
#[inline]
pub(super) fn quantize_term(term: f64, scale: i32) -> i128 {
    let significand = term.to_bits() & ((1 << 52) - 1) | 1 << 52;
    let magnitude = match term.exponent() - 53 + scale {
        shift @ 0.. => i128::from(significand) << shift,
        shift @ -54..0 => {
            // Ties round to even, as they do in the vector kernel.
            let parity = significand >> -shift & 1;
            ((significand + (1 << (-shift - 1)) - 1 + parity) >> -shift).into()
        }
        _ => 0,
    };
    if term.is_sign_negative() {
        -magnitude
    } else {
        magnitude
    }
}

/// Returns `sum / 2^scale`.
#[inline]
pub(crate) fn dequantize_sum(sum: i128, scale: i32) -> f64 {
    // Two conversions in hardware are much faster than one in the runtime library.
    let high = (sum.unsigned_abs() >> 64) as u64;
    let low = sum.unsigned_abs() as u64;
    let magnitude = high as f64 * wide_power_of_two(64) + low as f64;
    (if sum < 0 { -magnitude } else { magnitude }) * wide_power_of_two(-scale)
}

/// Returns the lowest of `tier_count` tiers that can hold `term`, and the integer to add to it.
#[inline(always)]
pub(crate) fn quantize_in_tier(term: f64, scale: i32, tier_count: usize) -> (usize, i128) {
    // A sum of three squares has up to two more bits than one square.
    let excess_bits = term.exponent() + scale - (TERM_BITS + 2);
    let tier = ((excess_bits - 1) / TIER_BITS).clamp(0, tier_count as i32 - 1);
    (tier as usize, quantize_term(term, scale - tier * TIER_BITS))
}

/// Adds each term of `atom` to the lowest of a slot's `tiers` that can hold it.
#[inline(always)]
pub(crate) fn add_to_tiers(
    tiers: &mut [SiteMoments<f32>],
    atom: Atom<f32>,
    scales: &QuantizationScales<f32>,
) {
    let tier_count = tiers.len();
    let quantize = |term, scale| quantize_in_tier(term, scale, tier_count);
    let offset = widen(atom.position);
    let velocity = widen(atom.velocity);
    let mass = f64::from(atom.mass);

    tiers[0].count_and_dof +=
        1 + (quantize_term(atom.dof.into(), f32::DOF_SCALE) << f32::COUNT_BITS);
    let (tier, term) = quantize(mass, scales.mass);
    tiers[tier].mass += term;
    let (tier, term) = quantize(dot(offset, offset), scales.squared_offset);
    tiers[tier].squared_offset += term;
    let (tier, term) = quantize(dot(velocity, velocity) * mass, scales.energy);
    tiers[tier].energy += term;
    for axis in 0..3 {
        let (tier, term) = quantize(offset[axis], scales.offset);
        tiers[tier].offset[axis] += term;
        let (tier, term) = quantize(mass * velocity[axis], scales.momentum);
        tiers[tier].momentum[axis] += term;
    }
}
