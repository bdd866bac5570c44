//! One worker's sums of the terms of a mapping pass.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i64x8};

use super::atoms::FieldAtoms;
use super::factor_columns::FactorColumns;
use super::terms::{Factor, LineSums, TermLayout};
use crate::batch::{AtomBatch, BATCH_SIZE, prefetch_item, set_bit_indices};
use crate::error::Error;
use crate::mapping::{MappingAccumulator, MappingParameters};
use crate::memory::{List, Memory};
use crate::scalar::float::{
    LINE_LANE_COUNT, MAX_RUN_COUNT, ROUNDING_BIAS_64, SPILL_ATOM_COUNT, find_extreme_atoms,
    find_run_ends,
};
use crate::scales::QuantizationScales;
use crate::search::CellTableView;

/// The wrapping sums of one line. Each includes [`ROUNDING_BIAS_64`] once for each atom.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct PackedLine([i64; LINE_LANE_COUNT]);

impl PackedLine {
    #[inline(always)]
    fn load_vector<V: Simd>(&self, simd: V) -> i64x8<V> {
        i64x8::simd_from(simd, self.0)
    }

    #[inline(always)]
    fn add_vector<V: Simd>(&mut self, simd: V, terms: i64x8<V>) {
        self.0 = (self.load_vector(simd) + terms).into();
    }

    /// Adds the sums of `atom_count` atoms to `totals`, without their rounding biases.
    #[inline]
    fn unpack_into(&self, atom_count: u32, totals: &mut LineSums) {
        let bias = i64::from(atom_count).wrapping_mul(ROUNDING_BIAS_64.to_bits() as i64);
        for (total, sum) in totals.iter_mut().zip(self.0) {
            *total += i128::from(sum.wrapping_sub(bias));
        }
    }
}

/// One worker's partial sums of the lines of a [`TermLayout`].
pub struct TermAccumulator<M: Memory> {
    /// The lines of each slot.
    packed: M::PerSite<PackedLine>,
    /// The number of atoms in each slot's packed lines.
    packed_counts: M::PerSite<u32>,
    /// The sums of extreme atoms and of spilled packed lines. Empty until there are any.
    spilled: M::PerSite<LineSums>,
    /// The maximum m|v|² so far, if the masses are unequal.
    max_energy: f64,
    columns: FactorColumns,
    /// Scratch space: the exclusive prefix sums over the atoms of a batch.
    prefix_sums: [PackedLine; BATCH_SIZE + 1],
}

impl<M: Memory> Default for TermAccumulator<M> {
    fn default() -> Self {
        Self {
            packed: Default::default(),
            packed_counts: Default::default(),
            spilled: Default::default(),
            max_energy: 0.0,
            columns: FactorColumns::new(&TermLayout::default()),
            prefix_sums: [PackedLine::default(); BATCH_SIZE + 1],
        }
    }
}

impl<M: Memory> TermAccumulator<M> {
    /// Resets the sums for a new pass.
    pub fn begin(
        &mut self,
        parameters: &MappingParameters<f32>,
        layout: &TermLayout,
    ) -> Result<(), Error> {
        let slot_count = parameters.sites.len() * parameters.scales.class_count();
        self.max_energy = 0.0;
        self.columns = FactorColumns::new(layout);
        self.spilled.clear();
        self.packed_counts.refill(slot_count, 0)?;
        self.packed
            .refill(slot_count * layout.line_count(), PackedLine::default())
    }

    /// Calls [`MappingAccumulator::add_atoms`] on `moments`, and adds the terms of the same atoms.
    pub fn add_atoms(
        &mut self,
        moments: &mut MappingAccumulator<f32, M>,
        parameters: &MappingParameters<f32>,
        layout: &TermLayout,
        table: &CellTableView<f32>,
        atoms: FieldAtoms,
        on_winners: &mut dyn FnMut(&[u32]),
    ) -> Result<(), Error> {
        let mut start = 0;
        moments.add_and_visit_atoms(parameters, table, atoms.atoms, &mut |batch, winners| {
            let batch_atoms = atoms.slice(start..start + batch.len);
            start += batch.len;
            on_winners(winners);
            dispatch!(table.level(), simd => {
                self.add_batch(simd, batch, &batch_atoms, layout, parameters.scales)
            })
        })
    }

    /// Adds the partial sums to `totals`, which are those of the pass's sites from `first_site` on.
    pub fn merge_into(
        &self,
        parameters: &MappingParameters<f32>,
        layout: &TermLayout,
        first_site: usize,
        totals: &mut [LineSums],
    ) {
        let line_count = layout.line_count();
        let lines_per_slot = line_count * parameters.scales.tier_count();
        let first_slot = first_site * parameters.scales.class_count();
        for (slot, totals) in (first_slot..).zip(totals.chunks_mut(lines_per_slot)) {
            let atom_count = self.packed_counts[slot];
            if atom_count > 0 {
                let lines = &self.packed[slot * line_count..][..line_count];
                for (line, totals) in lines.iter().zip(totals) {
                    line.unpack_into(atom_count, totals);
                }
            }
        }
        let spilled = self.spilled.get(first_slot * lines_per_slot..);
        let spilled = spilled.unwrap_or_default().as_flattened();
        for (total, sum) in totals.as_flattened_mut().iter_mut().zip(spilled) {
            *total += sum;
        }
    }

    /// Computes the maximum m|v|² of the atoms. It is 0 if their masses are equal, since the
    /// frame's statistics then determine it.
    pub fn compute_max_energy(&self) -> f64 {
        self.max_energy
    }

    #[inline(always)]
    fn add_batch<V: Simd>(
        &mut self,
        simd: V,
        batch: &AtomBatch<f32>,
        atoms: &FieldAtoms,
        layout: &TermLayout,
        scales: &QuantizationScales<f32>,
    ) -> Result<(), Error> {
        let run_ends = find_run_ends(simd, batch.slots);
        let has_long_runs = run_ends.count_ones() <= MAX_RUN_COUNT;
        let count_bits = if has_long_runs {
            self.count_each_run(batch.slots, run_ends)
        } else {
            self.count_each_atom(simd, batch.slots, layout.line_count())
        };

        self.columns.compute(batch, atoms, layout);
        if layout.request.has_unequal_masses {
            self.max_energy = f64::max(self.max_energy, compute_max_energy(batch));
        }
        let extreme_mask = find_extreme_atoms(batch, scales);
        if extreme_mask != 0 {
            self.add_extreme_atoms(batch, extreme_mask, atoms, layout, scales)?;
        }
        let padding_mask = u64::MAX.unbounded_shl(batch.len as u32);
        for index in set_bit_indices(padding_mask | extreme_mask) {
            self.columns.clear_atom(index);
        }

        if has_long_runs {
            self.add_each_run(simd, batch.slots, run_ends, layout);
        } else {
            self.add_each_atom(simd, batch.slots, layout);
        }
        if i64::from(count_bits) >= SPILL_ATOM_COUNT {
            self.spill_full_slots(batch.slots, layout, scales)?;
        }
        Ok(())
    }

    /// Counts each atom in its slot, and prefetches the slot's lines. Returns the bitwise OR of the
    /// new counts.
    #[inline(always)]
    fn count_each_atom<V: Simd>(
        &mut self,
        simd: V,
        slots: &[u32; BATCH_SIZE],
        line_count: usize,
    ) -> u32 {
        let counts = &mut self.packed_counts[..];
        let mut count_bits = 0;
        for &slot in slots {
            let slot = slot as usize;
            counts[slot] += 1;
            count_bits |= counts[slot];
            // Most passes have two lines.
            prefetch_item(simd, &self.packed, slot * line_count);
            prefetch_item(simd, &self.packed, slot * line_count + 1);
        }
        count_bits
    }

    /// Counts each run in its slot. Returns the bitwise OR of the new counts.
    #[inline(always)]
    fn count_each_run(&mut self, slots: &[u32; BATCH_SIZE], run_ends: u64) -> u32 {
        let mut count_bits = 0;
        for (first, last) in iter_runs(run_ends) {
            let count = &mut self.packed_counts[slots[first] as usize];
            *count += (last + 1 - first) as u32;
            count_bits |= *count;
        }
        count_bits
    }

    #[inline(always)]
    fn add_each_atom<V: Simd>(&mut self, simd: V, slots: &[u32; BATCH_SIZE], layout: &TermLayout) {
        let line_count = layout.line_count();
        for (line_index, line) in layout.lines.iter().enumerate() {
            let packed = &mut self.packed[line_index..];
            self.columns.for_each_atom(
                simd,
                line,
                #[inline(always)]
                |index, terms| packed[slots[index] as usize * line_count].add_vector(simd, terms),
            );
        }
    }

    /// Adds one run at a time, so that no atom waits for the previous one's store.
    #[inline(always)]
    fn add_each_run<V: Simd>(
        &mut self,
        simd: V,
        slots: &[u32; BATCH_SIZE],
        run_ends: u64,
        layout: &TermLayout,
    ) {
        let line_count = layout.line_count();
        let prefix_sums = &mut self.prefix_sums;
        for (line_index, line) in layout.lines.iter().enumerate() {
            let mut running_sum = i64x8::splat(simd, 0);
            self.columns.for_each_atom(
                simd,
                line,
                #[inline(always)]
                |index, terms| {
                    running_sum += terms;
                    prefix_sums[index + 1].0 = running_sum.into();
                },
            );
            for (first, last) in iter_runs(run_ends) {
                let run_sum =
                    prefix_sums[last + 1].load_vector(simd) - prefix_sums[first].load_vector(simd);
                self.packed[slots[first] as usize * line_count + line_index]
                    .add_vector(simd, run_sum);
            }
        }
    }

    /// Adds the atoms in `mask` to the 128-bit sums.
    #[cold]
    fn add_extreme_atoms(
        &mut self,
        batch: &AtomBatch<f32>,
        mask: u64,
        atoms: &FieldAtoms,
        layout: &TermLayout,
        scales: &QuantizationScales<f32>,
    ) -> Result<(), Error> {
        let lines_per_slot = self.allocate_spilled(layout, scales)?;
        for index in set_bit_indices(mask) {
            let start = batch.slots[index] as usize * lines_per_slot;
            let sums = &mut self.spilled[start..][..lines_per_slot];
            layout.add_atom(sums, &batch.get(index), |property| {
                atoms.properties[property][index]
            });
        }
        Ok(())
    }

    /// Moves the packed lines of each of `slots` that is full to the 128-bit sums.
    #[cold]
    fn spill_full_slots(
        &mut self,
        slots: &[u32],
        layout: &TermLayout,
        scales: &QuantizationScales<f32>,
    ) -> Result<(), Error> {
        let line_count = layout.line_count();
        let lines_per_slot = self.allocate_spilled(layout, scales)?;
        for &slot in slots {
            let slot = slot as usize;
            let atom_count = self.packed_counts[slot];
            if i64::from(atom_count) < SPILL_ATOM_COUNT {
                continue;
            }
            let lines = &mut self.packed[slot * line_count..][..line_count];
            for (line, totals) in lines
                .iter_mut()
                .zip(&mut self.spilled[slot * lines_per_slot..])
            {
                line.unpack_into(atom_count, totals);
                *line = PackedLine::default();
            }
            self.packed_counts[slot] = 0;
        }
        Ok(())
    }

    /// Creates the 128-bit sums if necessary, and returns their number of lines for each slot.
    fn allocate_spilled(
        &mut self,
        layout: &TermLayout,
        scales: &QuantizationScales<f32>,
    ) -> Result<usize, Error> {
        let lines_per_slot = layout.line_count() * scales.tier_count();
        self.spilled.resize(
            self.packed_counts.len() * lines_per_slot,
            LineSums::default(),
        )?;
        Ok(lines_per_slot)
    }
}

/// Iterates over the first and the last index of each run.
#[inline(always)]
fn iter_runs(run_ends: u64) -> impl Iterator<Item = (usize, usize)> {
    set_bit_indices(run_ends << 1 | 1).zip(set_bit_indices(run_ends))
}

/// Computes an upper bound on m|v|² in `batch`.
#[inline(always)]
fn compute_max_energy(batch: &AtomBatch<f32>) -> f64 {
    // The bits of non-negative numbers have their order, and their maximum vectorizes.
    let get_high_bits = |index| {
        let energy = Factor::Energy.evaluate(&batch.get(index), |_| 0.0);
        (energy.abs().to_bits() >> u32::BITS) as u32
    };
    let max_bits = (0..BATCH_SIZE).map(get_high_bits).fold(0, u32::max);
    f64::from_bits(u64::from(max_bits + 1) << u32::BITS)
}
