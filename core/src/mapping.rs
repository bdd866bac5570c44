//! The mapping pass: find each atom's winner, and add the atom to that site's integer sums.

use fearless_simd::{Simd, dispatch};

use crate::atoms::{Atoms, PerAtom};
use crate::batch::{AtomBatch, BATCH_SIZE, VectorBatch, pad_to_batch, prefetch_batch};
use crate::cell::Cell;
use crate::error::Error;
use crate::memory::Memory;
use crate::scalar::{Scalar, SlotAccumulator};
pub use crate::scales::QuantizationScales;
use crate::search::CellTableView;
pub use crate::site_moments::SiteMoments;
use crate::sites::PeriodicImage;
use crate::vector::{Point, sub};

/// Atoms are prefetched two batches ahead, which covers the latency of main memory.
const PREFETCH_DISTANCE: usize = 2 * BATCH_SIZE;

/// A callback that receives a batch after its atoms are added, and their winning sites.
type BatchVisitor<'a, S> = &'a mut dyn FnMut(&AtomBatch<S>, &[u32]) -> Result<(), Error>;

/// The inputs of a mapping pass, other than the atoms.
#[derive(Clone, Copy)]
pub struct MappingParameters<'a, S: Scalar> {
    /// The positions of the neurons and their periodic images.
    pub sites: &'a [Point<S>],
    /// The cell that atoms are wrapped into.
    pub cell: &'a Cell<S>,
    /// Whether some atom may lie outside `cell`.
    pub(crate) needs_wrapping: bool,
    pub(crate) scales: &'a QuantizationScales<S>,
    pub(crate) images: &'a [PeriodicImage],
}

impl<S: Scalar> MappingParameters<'_, S> {
    /// Returns the number of neurons.
    pub fn neuron_count(&self) -> usize {
        self.images
            .last()
            .map_or(self.sites.len(), |image| image.neuron_index as usize + 1)
    }

    /// Returns the index of the neuron that `site` is an image of.
    #[inline]
    pub fn neuron_index(&self, site: u32) -> usize {
        PeriodicImage::from_site(self.images, site).neuron_index as usize
    }
}

/// One worker's partial sums of a mapping pass.
pub struct MappingAccumulator<S: Scalar, M: Memory> {
    slots: S::Accumulator<M>,
    max_squared_distance: S::SquaredDistance,
}

impl<S: Scalar, M: Memory> Default for MappingAccumulator<S, M> {
    fn default() -> Self {
        Self {
            slots: Default::default(),
            max_squared_distance: Default::default(),
        }
    }
}

impl<S: Scalar, M: Memory> MappingAccumulator<S, M> {
    /// Resets the sums for a new pass.
    pub fn begin(&mut self, parameters: &MappingParameters<S>) -> Result<(), Error> {
        self.max_squared_distance = Default::default();
        self.slots
            .reset(parameters.sites.len() * parameters.scales.class_count())
    }

    /// Maps a block of validated `atoms`. Calls `on_winners` with the winning sites of each batch.
    pub fn add_atoms(
        &mut self,
        parameters: &MappingParameters<S>,
        table: &CellTableView<S>,
        atoms: Atoms<S>,
        on_winners: &mut dyn FnMut(&[u32]),
    ) -> Result<(), Error> {
        self.add_and_visit_atoms(parameters, table, atoms, &mut |_, winners| {
            on_winners(winners);
            Ok(())
        })
    }

    /// Implements [`Self::add_atoms`], and calls `on_batch` with each batch and its winning sites.
    pub(crate) fn add_and_visit_atoms(
        &mut self,
        parameters: &MappingParameters<S>,
        table: &CellTableView<S>,
        atoms: Atoms<S>,
        on_batch: BatchVisitor<S>,
    ) -> Result<(), Error> {
        if atoms.is_empty() {
            return Ok(());
        }
        dispatch!(table.level(), simd => self.add_batches(simd, parameters, table, atoms, on_batch))
    }

    /// Adds the partial sums to `totals`, which are the moments of the pass from `first_index` on.
    pub fn merge_into(
        &self,
        parameters: &MappingParameters<S>,
        first_index: usize,
        totals: &mut [SiteMoments<S>],
    ) {
        self.slots
            .merge_into(first_index, totals, parameters.scales);
    }

    /// Returns the maximum squared distance from an atom to its winner.
    pub fn max_squared_distance(&self) -> S::SquaredDistance {
        self.max_squared_distance
    }

    #[inline(always)]
    fn add_batches<V: Simd>(
        &mut self,
        simd: V,
        parameters: &MappingParameters<S>,
        table: &CellTableView<S>,
        atoms: Atoms<S>,
        on_batch: BatchVisitor<S>,
    ) -> Result<(), Error> {
        let mut positions = VectorBatch::ZERO;
        let mut velocities = VectorBatch::ZERO;
        let mut winner_positions = VectorBatch::ZERO;
        let mut winners = [0; BATCH_SIZE];
        let mut slots = [0; BATCH_SIZE];
        let mut mass_buffer = [atoms.masses.get(0); BATCH_SIZE];
        let mut dof_buffer = [atoms.freedoms.get(0); BATCH_SIZE];
        let is_uniform = matches!(
            (atoms.masses, atoms.freedoms),
            (PerAtom::Same(_), PerAtom::Same(_))
        );
        for start in (0..atoms.len()).step_by(BATCH_SIZE) {
            let len = BATCH_SIZE.min(atoms.len() - start);
            prefetch_batch(simd, atoms.positions, start + PREFETCH_DISTANCE);
            positions.load(&atoms.positions[start..]);
            if parameters.needs_wrapping {
                parameters.cell.wrap_batch(&mut positions);
            }
            let squared_distance = table.find_batch_winners(simd, &positions, &mut winners);
            self.max_squared_distance = self.max_squared_distance.max(squared_distance);

            prefetch_batch(
                simd,
                atoms.velocities.unwrap_or_default(),
                start + PREFETCH_DISTANCE,
            );
            velocities.load(
                atoms
                    .velocities
                    .map_or(&[], |velocities| &velocities[start..]),
            );
            // The gather has its own loop, so that the subtraction vectorizes.
            for (index, &winner) in winners.iter().enumerate() {
                winner_positions.set(index, parameters.sites[winner as usize]);
            }
            for index in 0..BATCH_SIZE {
                positions.set(
                    index,
                    sub(positions.get(index), winner_positions.get(index)),
                );
            }
            let mut batch = AtomBatch {
                offsets: &positions,
                velocities: &velocities,
                masses: pad_to_batch(atoms.masses.individual_values_from(start), &mut mass_buffer),
                dofs: pad_to_batch(
                    atoms.freedoms.individual_values_from(start),
                    &mut dof_buffer,
                ),
                is_uniform,
                slots: &winners,
                len,
            };
            if parameters.scales.class_count() > 1 {
                for (index, slot) in slots.iter_mut().enumerate() {
                    *slot = parameters
                        .scales
                        .find_slot(winners[index], &batch.get(index));
                }
                batch.slots = &slots;
            }
            self.slots.add_batch(simd, &batch, parameters.scales)?;
            on_batch(&batch, &winners[..len])?;
        }
        Ok(())
    }
}
