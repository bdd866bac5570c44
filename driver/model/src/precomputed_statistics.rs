//! Frame statistics that are computed while a source still has the atoms in the processor's cache.
//!
//! That saves one pass over the frame in memory, whose bandwidth limits several threads.

use kohort_core::frame_statistics::{FrameStatistics, SpeedUnit};
use kohort_core::{Atoms, BATCH_SIZE, Level, Point};
use rayon::prelude::*;

use crate::error::Result;
use crate::execution::MIN_ATOMS_PER_TASK;

/// Adding masses to a chunk's statistics is too little work for a task of its own.
const MIN_CHUNKS_PER_TASK: usize = 16;

/// The statistics of one chunk of [`MIN_ATOMS_PER_TASK`] atoms.
#[derive(Clone, Debug)]
pub struct ChunkStatistics {
    /// The totals and maxima over the chunk.
    pub statistics: FrameStatistics,
    /// For each batch, the cumulative weight from the start of the chunk to the end of the batch.
    pub batch_ends: Vec<u64>,
}

impl ChunkStatistics {
    /// Computes the statistics of a chunk whose first atom has `first_index` in its frame.
    pub fn compute(
        level: Level,
        atoms: Atoms<f32>,
        first_index: u64,
        unit: SpeedUnit,
    ) -> Result<Self, kohort_core::Error> {
        let mut batch_ends = Vec::with_capacity(MIN_ATOMS_PER_TASK / BATCH_SIZE);
        let mut cumulative_weight = 0;
        let statistics = FrameStatistics::from_atoms(level, atoms, first_index, unit, |weight| {
            cumulative_weight += u64::from(weight);
            batch_ends.push(cumulative_weight);
        })?;
        Ok(Self {
            statistics,
            batch_ends,
        })
    }
}

/// The statistics of the next frame, which are computed if its atoms are written through
/// [`Self::fill`].
///
/// They assume the previous frame's speed unit, and are recomputed if the frame needs another.
#[derive(Clone, Debug)]
pub struct PrecomputedStatistics {
    level: Level,
    unit: SpeedUnit,
    /// Without masses and degrees of freedom. `None` if not computed, or if an atom is invalid.
    chunks: Option<Vec<ChunkStatistics>>,
}

impl PrecomputedStatistics {
    /// Creates empty statistics for speeds in `unit`.
    pub fn new(level: Level, unit: SpeedUnit) -> Self {
        Self {
            level,
            unit,
            chunks: None,
        }
    }

    /// Calls `fill_chunk` on all threads with the first index, positions and velocities of each
    /// chunk, and computes the statistics of what it writes.
    pub fn fill(
        &mut self,
        positions: &mut [Point<f32>],
        velocities: &mut [Point<f32>],
        fill_chunk: impl Fn(usize, &mut [Point<f32>], &mut [Point<f32>]) -> Result<()> + Sync,
    ) -> Result<()> {
        let chunks: Vec<_> = positions
            .par_chunks_mut(MIN_ATOMS_PER_TASK)
            .zip(velocities.par_chunks_mut(MIN_ATOMS_PER_TASK))
            .enumerate()
            .map(|(index, (positions, velocities))| {
                fill_chunk(index * MIN_ATOMS_PER_TASK, positions, velocities)?;
                let atoms = Atoms::massless(positions).with_velocities(velocities);
                Ok(ChunkStatistics::compute(self.level, atoms, 0, self.unit).ok())
            })
            .collect::<Result<_>>()?;
        self.chunks = chunks.into_iter().collect();
        Ok(())
    }

    /// Discards the statistics, after the atoms have been modified.
    pub fn discard(&mut self) {
        self.chunks = None;
    }

    /// Adds the masses of `atoms` and returns the chunks, if those were computed in `unit` and all
    /// atoms are valid.
    pub fn into_chunks(self, atoms: &Atoms<f32>, unit: SpeedUnit) -> Option<Vec<ChunkStatistics>> {
        if unit != self.unit {
            return None;
        }
        let mut chunks = self.chunks?;
        chunks
            .par_iter_mut()
            .with_min_len(MIN_CHUNKS_PER_TASK)
            .enumerate()
            .try_for_each(|(index, chunk)| {
                let chunk_atoms = slice_chunk(atoms, index);
                chunk.statistics = chunk.statistics.with_masses(self.level, &chunk_atoms)?;
                Some(())
            })?;
        Some(chunks)
    }
}

/// Returns the atoms of the chunk `index`.
pub fn slice_chunk<'a>(atoms: &Atoms<'a, f32>, index: usize) -> Atoms<'a, f32> {
    let start = index * MIN_ATOMS_PER_TASK;
    atoms.slice(start..atoms.len().min(start + MIN_ATOMS_PER_TASK))
}
