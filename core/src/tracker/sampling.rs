//! Drawing atoms from the frame.

use super::state::{RngStream, Tracker};
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::passes::Passes;
use crate::sampler::StratifiedSample;
use crate::scalar::Scalar;
use crate::vector::Point;

/// The preferred size of a training sample, which puts each centroid within a sixteenth of its
/// neuron's spread.
const ATOMS_PER_NEURON: usize = 256;
/// The cap on the preferred size, which bounds the time and the memory for a large map.
const MAX_PREFERRED_SAMPLE_SIZE: usize = 1 << 21;
/// The minimum size of a sample to settle on. It overrides the cap.
const MIN_ATOMS_PER_NEURON: usize = ATOMS_PER_NEURON / 6;

/// A step that uses a uniform sample, and may modify it. It is a trait object, so that a board
/// links the sampling code once.
type SampleConsumer<'a, S, M> =
    &'a dyn Fn(&mut Tracker<S, M>, &mut [Point<S>]) -> Result<(), Error>;

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Stores the wrapped positions of the atoms that `sample` selects in `positions`.
    pub(super) fn draw_positions<P: Passes<S>>(
        &self,
        passes: &mut P,
        sample: &StratifiedSample,
        positions: &mut M::Sample<Point<S>>,
    ) -> Result<(), P::Error> {
        positions.resize(sample.draw_count(), Point::default())?;
        passes.sample_positions(sample, positions)?;
        for position in positions.iter_mut() {
            *position = self.cell.wrap_if_supported::<M>(*position);
        }
        Ok(())
    }

    /// Draws a uniform sample for `neuron_count` neurons and passes it to `consume`. Then keeps it
    /// as the settle sample, if it is large enough and fits in memory.
    // Steps with local lists are never inlined, so that those lists share the same stack space.
    #[inline(never)]
    pub(super) fn with_uniform_sample<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        neuron_count: usize,
        consume: SampleConsumer<S, M>,
    ) -> Result<(), P::Error> {
        let atom_count = self.statistics.atom_count();
        let min_size = MIN_ATOMS_PER_NEURON * neuron_count;
        let preferred_size = (ATOMS_PER_NEURON * neuron_count)
            .min(MAX_PREFERRED_SAMPLE_SIZE)
            .max(min_size);
        let size = atom_count.min(preferred_size.min(M::Sample::<u32>::CAPACITY) as u64) as usize;
        let sample =
            StratifiedSample::uniform(size, atom_count, self.create_rng(RngStream::Sample));
        let mut positions = M::Sample::default();
        self.draw_positions(passes, &sample, &mut positions)?;
        consume(self, &mut positions)?;

        self.settle_sample.clear();
        let is_large_enough = size as u64 >= atom_count.min(min_size as u64);
        if is_large_enough && size <= M::SettleSample::<u32>::CAPACITY {
            self.settle_sample.append(&positions)?;
        }
        Ok(())
    }
}
