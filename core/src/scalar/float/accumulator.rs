//! The sums of each slot while `f32` atoms are added to them.

use core::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{i64x2, i64x8};

use super::arithmetic::{ROUNDING_BIAS_64, wide_power_of_two};
use super::masks::{MAX_RUN_COUNT, find_extreme_atoms, find_run_ends};
use super::packed_moments::{PackedMoments, SPILL_ATOM_COUNT, for_each_packed_atom};
use super::quantization::{add_to_tiers, quantize_term};
use crate::batch::{AtomBatch, BATCH_SIZE, set_bit_indices};
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::scalar::traits::SlotAccumulator;
use crate::scales::QuantizationScales;
use crate::site_moments::{SiteMoments, Summable};

/// A mass and a number of degrees of freedom, in that order.
type MassAndDof<T> = [T; 2];

/// The sums of each slot, split so that a typical atom touches one cache line.
pub struct FloatAccumulator<M: Memory> {
    packed: M::PerSite<PackedMoments>,
    /// The values of the first atom. Atoms with the same values need not add them.
    baseline: Option<MassAndDof<f32>>,
    /// For each slot, the sum of the differences from `baseline` over its packed atoms. Empty until
    /// an atom differs.
    deviations: M::PerSite<MassAndDof<i64>>,
    /// The moments of extreme atoms and of spilled packed sums. Empty until there are any.
    spilled: M::PerSite<SiteMoments<f32>>,
    /// Scratch space: the exclusive prefix sums over the atoms of a batch.
    prefix_sums: [PackedMoments; BATCH_SIZE + 1],
}

impl<M: Memory> Default for FloatAccumulator<M> {
    fn default() -> Self {
        Self {
            packed: Default::default(),
            baseline: None,
            deviations: Default::default(),
            spilled: Default::default(),
            prefix_sums: [PackedMoments::default(); BATCH_SIZE + 1],
        }
    }
}

impl<M: Memory> SlotAccumulator<f32> for FloatAccumulator<M> {
    fn reset(&mut self, slot_count: usize) -> Result<(), Error> {
        self.baseline = None;
        self.deviations.clear();
        self.spilled.clear();
        self.packed.refill(slot_count, PackedMoments::default())
    }

    #[inline(always)]
    fn add_batch<V: Simd>(
        &mut self,
        simd: V,
        batch: &AtomBatch<f32>,
        scales: &QuantizationScales<f32>,
    ) -> Result<(), Error> {
        let padding_mask = u64::MAX.unbounded_shl(batch.len as u32);
        let skip_mask = padding_mask | self.add_extreme_atoms(batch, scales)?;
        let first_values = [batch.masses[0], batch.dofs[0]];
        let is_first_extreme = skip_mask & 1 == 1;
        let baseline = *self.baseline.get_or_insert(if is_first_extreme {
            [0.0; 2]
        } else {
            first_values
        });
        if !batch.is_uniform || first_values != baseline {
            self.add_deviations(simd, batch, scales, baseline, skip_mask)?;
        }
        let run_ends = find_run_ends(simd, batch.slots);
        let needs_spill = if skip_mask == 0 && run_ends.count_ones() > MAX_RUN_COUNT {
            self.add_each_atom(simd, batch, scales)
        } else {
            self.add_each_run(simd, batch, scales, run_ends, skip_mask)
        };
        if needs_spill {
            self.spill_full_slots(&batch.slots[..batch.len], scales)
        } else {
            Ok(())
        }
    }

    fn merge_into(
        &self,
        first_index: usize,
        totals: &mut [SiteMoments<f32>],
        scales: &QuantizationScales<f32>,
    ) {
        let baseline = self.quantize_baseline(scales);
        let tier_count = scales.tier_count();
        let first_slot = first_index.div_ceil(tier_count);
        let lowest_tiers = totals
            .iter_mut()
            .skip(first_slot * tier_count - first_index)
            .step_by(tier_count);
        for (slot, total) in (first_slot..).zip(lowest_tiers) {
            if self.packed[slot].atom_count() > 0 {
                *total += self.unpack_slot(slot, baseline);
            }
        }
        for (total, spilled) in totals
            .iter_mut()
            .zip(self.spilled.get(first_index..).unwrap_or_default())
        {
            *total += *spilled;
        }
    }
}

impl<M: Memory> FloatAccumulator<M> {
    /// Adds the atoms that are too far, too fast or too heavy to pack, and returns their mask.
    #[inline(always)]
    fn add_extreme_atoms(
        &mut self,
        batch: &AtomBatch<f32>,
        scales: &QuantizationScales<f32>,
    ) -> Result<u64, Error> {
        let extreme_mask = find_extreme_atoms(batch, scales);
        if extreme_mask == 0 {
            return Ok(0);
        }
        let tier_count = scales.tier_count();
        self.spilled
            .resize(self.packed.len() * tier_count, SiteMoments::default())?;
        for index in set_bit_indices(extreme_mask) {
            let tiers = &mut self.spilled[batch.slots[index] as usize * tier_count..][..tier_count];
            add_to_tiers(tiers, batch.get(index), scales);
        }
        Ok(extreme_mask)
    }

    /// Adds the differences from `baseline` of the atoms that are not in `skip_mask`.
    #[inline(always)]
    fn add_deviations<V: Simd>(
        &mut self,
        simd: V,
        batch: &AtomBatch<f32>,
        scales: &QuantizationScales<f32>,
        baseline: MassAndDof<f32>,
        skip_mask: u64,
    ) -> Result<(), Error> {
        let quantize_biased = |value: f32, scale| {
            (f64::from(value) * wide_power_of_two(scale) + ROUNDING_BIAS_64).to_bits() as i64
        };
        let baseline_mass = quantize_biased(baseline[0], scales.mass);
        let baseline_dof = quantize_biased(baseline[1], f32::DOF_SCALE);
        let mut terms = [[0; 2]; BATCH_SIZE];
        for (index, terms) in terms.iter_mut().enumerate() {
            terms[0] =
                quantize_biased(batch.masses[index], scales.mass).wrapping_sub(baseline_mass);
            terms[1] =
                quantize_biased(batch.dofs[index], f32::DOF_SCALE).wrapping_sub(baseline_dof);
        }
        for index in set_bit_indices(skip_mask) {
            terms[index] = [0; 2];
        }
        self.deviations.resize(self.packed.len(), [0; 2])?;
        let deviations = &mut self.deviations[..];
        for (&slot, terms) in batch.slots.iter().zip(terms) {
            let deviation = &mut deviations[slot as usize];
            *deviation =
                (i64x2::simd_from(simd, *deviation) + i64x2::simd_from(simd, terms)).into();
        }
        Ok(())
    }

    /// Adds one atom at a time. Returns whether some slot needs spilling.
    #[inline(always)]
    fn add_each_atom<V: Simd>(
        &mut self,
        simd: V,
        batch: &AtomBatch<f32>,
        scales: &QuantizationScales<f32>,
    ) -> bool {
        let packed = &mut self.packed[..];
        let mut count_bits = V::i64s::splat(simd, 0);
        for_each_packed_atom(
            simd,
            batch,
            scales,
            #[inline(always)]
            |index, terms| {
                let moments = &mut packed[batch.slots[index] as usize];
                let sums = moments.load_vector(simd) + terms;
                moments.lanes = sums.into();
                count_bits |= V::i64s::from_slice(simd, &sums.as_slice()[..V::i64s::LEN]);
            },
        );
        count_bits.as_slice()[0] < 0
    }

    /// Adds one run at a time, except the atoms in `skip_mask`. Returns whether some slot needs
    /// spilling.
    ///
    /// Added one at a time, atoms in spatial order would each wait for the previous one's store.
    #[inline(always)]
    fn add_each_run<V: Simd>(
        &mut self,
        simd: V,
        batch: &AtomBatch<f32>,
        scales: &QuantizationScales<f32>,
        run_ends: u64,
        skip_mask: u64,
    ) -> bool {
        let Self {
            packed,
            prefix_sums,
            ..
        } = self;
        let mut running_sum = i64x8::splat(simd, 0);
        for_each_packed_atom(
            simd,
            batch,
            scales,
            #[inline(always)]
            |index, terms| {
                running_sum += terms;
                prefix_sums[index + 1].lanes = running_sum.into();
            },
        );
        // Each skipped atom is a run of its own.
        let run_ends = run_ends | skip_mask | skip_mask >> 1;
        let run_starts = run_ends << 1 | 1;
        let mut count_bits = 0;
        for (first, last) in
            set_bit_indices(run_starts & !skip_mask).zip(set_bit_indices(run_ends & !skip_mask))
        {
            let moments = &mut packed[batch.slots[first] as usize];
            let run_sum =
                prefix_sums[last + 1].load_vector(simd) - prefix_sums[first].load_vector(simd);
            moments.lanes = (moments.load_vector(simd) + run_sum).into();
            count_bits |= moments.lanes[0];
        }
        count_bits < 0
    }

    /// Moves the packed sums of each of `slots` that is full to the 128-bit moments.
    #[cold]
    fn spill_full_slots(
        &mut self,
        slots: &[u32],
        scales: &QuantizationScales<f32>,
    ) -> Result<(), Error> {
        self.spilled.resize(
            self.packed.len() * scales.tier_count(),
            SiteMoments::default(),
        )?;
        for &slot in slots {
            let slot = slot as usize;
            if self.packed[slot].atom_count() >= SPILL_ATOM_COUNT {
                let moments = self.unpack_slot(slot, self.quantize_baseline(scales));
                self.spilled[slot * scales.tier_count()] += moments;
                self.packed[slot] = PackedMoments::default();
                if let Some(deviation) = self.deviations.get_mut(slot) {
                    *deviation = [0; 2];
                }
            }
        }
        Ok(())
    }

    fn quantize_baseline(&self, scales: &QuantizationScales<f32>) -> MassAndDof<i64> {
        let [mass, dof] = self.baseline.unwrap_or_default();
        [
            quantize_term(mass.into(), scales.mass) as i64,
            quantize_term(dof.into(), f32::DOF_SCALE) as i64,
        ]
    }

    /// Converts the packed sums and the deviations of `slot` to moments.
    #[inline(always)]
    fn unpack_slot(&self, slot: usize, baseline: MassAndDof<i64>) -> SiteMoments<f32> {
        let atom_count = self.packed[slot].atom_count();
        let [x, y, z, squared_offset, px, py, pz, energy] = self.packed[slot].unpack_sums();
        let deviation = self.deviations.get(slot).copied().unwrap_or_default();
        let [mass, dof] =
            from_fn(|index| i128::from(atom_count * baseline[index] + deviation[index]));
        let count_and_dof = i128::from(atom_count) + (dof << f32::COUNT_BITS);
        SiteMoments {
            count_and_dof,
            offset: [x, y, z],
            squared_offset,
            mass,
            momentum: [px, py, pz],
            energy,
        }
    }
}
