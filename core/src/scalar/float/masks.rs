//! Bit masks that classify the atoms of a batch.

use fearless_simd::prelude::*;

use crate::batch::{AtomBatch, BATCH_SIZE};
use crate::scalar::sort_key::SortKeyRange;
use crate::scalar::traits::Kernels;
use crate::scales::QuantizationScales;
use crate::vector::magnitude;

/// A *run* is a sequence of consecutive atoms with the same slot. A batch with at most this number
/// of runs is faster to add a run at a time.
pub(crate) const MAX_RUN_COUNT: u32 = 40;

/// Returns the mask of the atoms that are the last of a run.
#[inline(always)]
pub(crate) fn find_run_ends<V: Simd>(simd: V, slots: &[u32; BATCH_SIZE]) -> u64 {
    let width = V::u32s::LEN;
    let mut run_ends = 1 << (BATCH_SIZE - 1);
    for start in (0..BATCH_SIZE).step_by(width) {
        let start = start.min(BATCH_SIZE - 1 - width);
        let current = V::u32s::from_slice(simd, &slots[start..][..width]);
        let next = V::u32s::from_slice(simd, &slots[start + 1..][..width]);
        run_ends |= current.simd_ne(next).to_bitmask() << start;
    }
    run_ends
}

/// Returns the mask of the atoms that are too far, too fast or too heavy for 64-bit sums.
#[inline(always)]
pub(crate) fn find_extreme_atoms(batch: &AtomBatch<f32>, scales: &QuantizationScales<f32>) -> u64 {
    let Some(thresholds) = scales.thresholds else {
        return 0;
    };
    let reaches_threshold = |values: &[f32], threshold: f32| {
        let keys = SortKeyRange::from_values(values);
        keys.min <= (-threshold).to_sort_key() || keys.max >= threshold.to_sort_key()
    };
    let has_extreme_atoms = reaches_threshold(batch.offsets.0.as_flattened(), thresholds.offset)
        || reaches_threshold(batch.velocities.0.as_flattened(), thresholds.velocity)
        || reaches_threshold(batch.masses, thresholds.mass);
    if !has_extreme_atoms {
        return 0;
    }
    let mut mask = 0;
    for index in 0..batch.len {
        let atom = batch.get(index);
        let is_extreme = magnitude(atom.position) >= thresholds.offset
            || magnitude(atom.velocity) >= thresholds.velocity
            || atom.mass >= thresholds.mass;
        mask |= u64::from(is_extreme) << index;
    }
    mask
}
