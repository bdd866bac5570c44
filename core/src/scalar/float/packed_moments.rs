//! The moments of a few thousand atoms as 64-bit integers, in one cache line.

use core::array::from_fn;

use fearless_simd::i64x8;
use fearless_simd::prelude::*;

use super::arithmetic::{ROUNDING_BIAS_64, wide_power_of_two};
use super::lanes::{LINE_LANE_COUNT, for_each_transposed_line};
use super::quantization::{OFFSET_BITS, TERM_BITS};
use crate::batch::{AtomBatch, BATCH_SIZE};
use crate::scales::QuantizationScales;

/// The increment of the first lane for one atom. The count has the 13 high bits, and the sum of x
/// has the others.
const COUNT_UNIT: i64 = 1 << 51;
/// The atom count that sets the sign bit of the first lane. One more batch still fits.
pub(crate) const SPILL_ATOM_COUNT: i64 = 1 << 12;

// No lane can overflow before it is spilled. 7/4 is an upper bound on √3.
const _: () = {
    let max_atom_count = (SPILL_ATOM_COUNT + BATCH_SIZE as i64) as i128;
    assert!((max_atom_count * 7 / 4) << OFFSET_BITS < COUNT_UNIT as i128 / 2);
    assert!((3 * max_atom_count) << TERM_BITS < i64::MAX as i128);
};

/// The sums of x, y, z, |δ|², m·vx, m·vy, m·vz and m|v|², where δ = (x, y, z) is the offset of an
/// atom from its site. Wrapping 64-bit lanes are far faster than `i128`.
///
/// The first lane also counts the atoms. The others include [`ROUNDING_BIAS_64`] once for each
/// atom.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct PackedMoments {
    pub lanes: [i64; LINE_LANE_COUNT],
}

impl PackedMoments {
    #[inline(always)]
    pub fn load_vector<V: Simd>(&self, simd: V) -> i64x8<V> {
        i64x8::simd_from(simd, self.lanes)
    }

    #[inline(always)]
    pub fn atom_count(&self) -> i64 {
        ((self.lanes[0] as u64 + COUNT_UNIT as u64 / 2) / COUNT_UNIT as u64) as i64
    }

    /// Returns the sums, without the count and the rounding biases.
    #[inline(always)]
    pub fn unpack_sums(&self) -> [i128; LINE_LANE_COUNT] {
        from_fn(|lane| {
            let bias_per_atom = if lane == 0 {
                COUNT_UNIT
            } else {
                ROUNDING_BIAS_64.to_bits() as i64
            };
            self.lanes[lane]
                .wrapping_sub(self.atom_count().wrapping_mul(bias_per_atom))
                .into()
        })
    }
}

/// Calls `visit` with the index and the packed terms of each atom of `batch`, padding included.
///
/// The terms are computed with one lane for each atom, and then transposed.
#[inline(always)]
pub(super) fn for_each_packed_atom<V: Simd>(
    simd: V,
    batch: &AtomBatch<f32>,
    scales: &QuantizationScales<f32>,
    mut visit: impl FnMut(usize, i64x8<V>),
) {
    let width = V::f64s::LEN;
    let offset_factor = wide_power_of_two(scales.offset);
    let square_factor = wide_power_of_two(scales.squared_offset);
    let momentum_factor = wide_power_of_two(scales.momentum);
    let energy_factor = wide_power_of_two(scales.energy);
    let bias = ROUNDING_BIAS_64;
    for first_atom in (0..BATCH_SIZE).step_by(width) {
        let load_wide = |values: &[f32; BATCH_SIZE]| {
            V::f64s::from_fn(simd, |lane| values[first_atom + lane].into())
        };
        let x = load_wide(&batch.offsets.0[0]);
        let y = load_wide(&batch.offsets.0[1]);
        let z = load_wide(&batch.offsets.0[2]);
        let vx = load_wide(&batch.velocities.0[0]);
        let vy = load_wide(&batch.velocities.0[1]);
        let vz = load_wide(&batch.velocities.0[2]);
        let mass = load_wide(batch.masses);
        // Every product in a `mul_add` here is exact, so fusing it or not gives the same bits.
        let terms = [
            x.mul_add(offset_factor, bias).bitcast::<V::i64s>()
                + (COUNT_UNIT - bias.to_bits() as i64),
            y.mul_add(offset_factor, bias).bitcast(),
            z.mul_add(offset_factor, bias).bitcast(),
            z.mul_add(z, y.mul_add(y, x * x))
                .mul_add(square_factor, bias)
                .bitcast(),
            vx.mul_add(mass * momentum_factor, bias).bitcast(),
            vy.mul_add(mass * momentum_factor, bias).bitcast(),
            vz.mul_add(mass * momentum_factor, bias).bitcast(),
            (vz.mul_add(vz, vy.mul_add(vy, vx * vx)) * mass)
                .mul_add(energy_factor, bias)
                .bitcast(),
        ];
        for_each_transposed_line(
            simd,
            terms,
            #[inline(always)]
            |atom, line| visit(first_atom + atom, line),
        );
    }
}
