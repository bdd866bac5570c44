//! A copy of selected atoms of a frame.

use kohort_model::frame::{FrameHeader, Particles, PositionBuffer};
use rayon::prelude::*;

/// Selected atoms of one frame.
pub struct AtomSubset {
    pub(super) frame_index: usize,
    pub(super) header: FrameHeader,
    /// The result of [`gather_particles`].
    pub(super) particles: Particles,
}

impl AtomSubset {
    /// The number of atoms, before `input.types` and `input.region` are applied.
    pub fn atom_count(&self) -> usize {
        self.particles.len()
    }
}

/// Copies the atoms with `indices`. An additional last column holds the bits of those indices, so
/// that they survive a later selection.
pub(super) fn gather_particles(source: &Particles, indices: &[usize]) -> Particles {
    let positions = match &source.positions {
        PositionBuffer::Single(positions) => PositionBuffer::Single(gather(positions, indices)),
        PositionBuffer::Double(positions) => PositionBuffer::Double(gather(positions, indices)),
    };
    let index_column = indices
        .par_iter()
        .map(|&index| f32::from_bits(index as u32))
        .collect();
    let columns = source.columns.iter().map(|column| gather(column, indices));
    // Without ids, an outlier is identified by its index in the entire frame.
    let ids = if source.ids.is_empty() {
        indices.iter().map(|&index| index as i64).collect()
    } else {
        gather(&source.ids, indices)
    };
    Particles {
        ids,
        positions,
        velocities: gather(&source.velocities, indices),
        kinds: gather(&source.kinds, indices),
        kind_table: source.kind_table.clone(),
        masses: gather(&source.masses, indices),
        dof: gather(&source.dof, indices),
        columns: columns.chain([index_column]).collect(),
        ..Particles::default()
    }
}

/// Copies the elements with `indices`. An absent array, which is empty, stays empty.
fn gather<T: Copy + Send + Sync>(values: &[T], indices: &[usize]) -> Vec<T> {
    if values.is_empty() {
        return Vec::new();
    }
    indices.par_iter().map(|&index| values[index]).collect()
}
