//! Reading positions and velocities from HDF5 datasets.

use std::ops::Range;

use kohort_model::Result;
use kohort_model::frame::{Particles, resize_buffer};

use crate::hdf::FrameArray;

/// One frame of a dataset.
#[derive(Clone, Copy)]
pub(super) struct ArraySample<'a> {
    pub array: &'a FrameArray,
    pub index: usize,
}

impl ArraySample<'_> {
    fn read(self, first_atom: usize, output: &mut [[f32; 3]]) -> Result<()> {
        self.array.read(self.index, first_atom, 0, output)
    }
}

/// Reads the positions of `atoms`, and their velocities or momenta if `motion` is given.
pub(super) fn read_vectors(
    position: ArraySample,
    motion: Option<ArraySample>,
    atoms: &Range<usize>,
    particles: &mut Particles,
) -> Result<()> {
    let velocity_count = if motion.is_some() { atoms.len() } else { 0 };
    let velocities = resize_buffer(&mut particles.velocities, velocity_count)?;
    if let Some(statistics) = &mut particles.precomputed_statistics
        && let Some(motion) = motion
        && position.array.is_raw_f32()
        && motion.array.is_raw_f32()
    {
        let positions = particles.positions.resize_single(atoms.len())?;
        return statistics.fill(positions, velocities, |start, positions, velocities| {
            position.read(atoms.start + start, positions)?;
            motion.read(atoms.start + start, velocities)
        });
    }
    // Concurrently, since each array may be a single compressed chunk.
    let (position_result, motion_result) = rayon::join(
        || {
            position
                .array
                .read_positions(position.index, atoms.clone(), &mut particles.positions)
        },
        || motion.map_or(Ok(()), |motion| motion.read(atoms.start, velocities)),
    );
    position_result.and(motion_result)
}
