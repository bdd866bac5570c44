//! The backend that runs on this rank's threads.

use std::ops::Range;

use kohort_core::fields::{FieldAtoms, Outlier, OutlierScan, PassMaxima};
use kohort_core::frame_statistics::{FrameStatistics, SpeedUnit};
use kohort_core::sampler::{StratifiedSample, find_atom_at};
use kohort_core::{Atoms, BATCH_SIZE, Cell, Level, Point};
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::{ChunkStatistics, PrecomputedStatistics, Result, slice_chunk};
use rayon::prelude::*;

use super::backend::MappingBackend;
use super::cell_table_builder::CellTableBuilder;
use super::pass_io::{PassInput, PassOutput};
use super::worker_pool::WorkerPool;

const DRAWS_PER_TASK: usize = 2 * BATCH_SIZE;
/// Scanning an atom for outliers takes a fraction of the time of mapping it.
const ATOMS_PER_SCAN_TASK: usize = 2 * MIN_ATOMS_PER_TASK;

/// The buffers that the passes reuse from frame to frame.
pub(crate) struct CpuBackend {
    level: Level,
    table_builder: CellTableBuilder,
    workers: WorkerPool,
    chunks: Vec<ChunkStatistics>,
    /// For each chunk, the cumulative weight from this rank's first atom to the end of the chunk.
    chunk_ends: Vec<u64>,
}

impl CpuBackend {
    pub fn new(level: Level) -> Self {
        Self {
            level,
            table_builder: CellTableBuilder::default(),
            workers: WorkerPool::default(),
            chunks: Vec::new(),
            chunk_ends: Vec::new(),
        }
    }

    fn compute_chunks(
        &self,
        atoms: Atoms<f32>,
        first_index: u64,
        unit: SpeedUnit,
    ) -> Result<Vec<ChunkStatistics>, kohort_core::Error> {
        let level = self.level;
        // Collected in order first, so that the error is always that of the first invalid atom.
        let chunks: Vec<_> = (0..atoms.len().div_ceil(MIN_ATOMS_PER_TASK))
            .into_par_iter()
            .map(|index| {
                let chunk_start = first_index + (index * MIN_ATOMS_PER_TASK) as u64;
                ChunkStatistics::compute(level, slice_chunk(&atoms, index), chunk_start, unit)
            })
            .collect();
        chunks.into_iter().collect()
    }
}

impl MappingBackend for CpuBackend {
    fn compute_statistics(
        &mut self,
        atoms: Atoms<f32>,
        first_index: u64,
        unit: SpeedUnit,
        precomputed: Option<PrecomputedStatistics>,
    ) -> Result<FrameStatistics, kohort_core::Error> {
        self.chunks = match precomputed.and_then(|statistics| statistics.into_chunks(&atoms, unit))
        {
            Some(chunks) => chunks,
            None => self.compute_chunks(atoms, first_index, unit)?,
        };
        self.chunk_ends.clear();
        let mut statistics = FrameStatistics::default();
        for chunk in &self.chunks {
            statistics = statistics.merge(chunk.statistics);
            self.chunk_ends.push(statistics.total_weight());
        }
        Ok(statistics)
    }

    fn total_weight(&self) -> u64 {
        self.chunk_ends.last().copied().unwrap_or_default()
    }

    fn sample_positions(
        &self,
        atoms: Atoms<f32>,
        draws: &StratifiedSample,
        local_range: Range<u64>,
        positions: &mut [Point<f32>],
    ) {
        let Self {
            level,
            chunks,
            chunk_ends,
            ..
        } = self;
        let find_atom = |target: u64| {
            let Some(unit) = draws.speed_unit() else {
                return target as usize;
            };
            let (chunk, offset) = locate_target(chunk_ends, target);
            let (batch, offset) = locate_target(&chunks[chunk].batch_ends, offset);
            let start = chunk * MIN_ATOMS_PER_TASK + batch * BATCH_SIZE;
            let velocities = &atoms.velocities.unwrap_or_default()[start..];
            let index = find_atom_at(*level, velocities, unit, offset);
            start + index.expect("the batch's weight exceeds the offset")
        };
        positions
            .par_chunks_mut(DRAWS_PER_TASK)
            .enumerate()
            .for_each(|(task, positions)| {
                for (position, target) in positions
                    .iter_mut()
                    .zip(draws.targets(task * DRAWS_PER_TASK))
                {
                    *position = if local_range.contains(&target) {
                        atoms.positions[find_atom(target - local_range.start)]
                    } else {
                        [0.0; 3]
                    };
                }
            });
    }

    fn find_winners(
        &mut self,
        sites: &[Point<f32>],
        points: &[Point<f32>],
        winners: &mut [u32],
    ) -> Result<u32> {
        let table = self
            .table_builder
            .build(self.level, sites, &Cell::open(), points)?;
        let max_distance = points
            .par_chunks(DRAWS_PER_TASK)
            .zip(winners.par_chunks_mut(DRAWS_PER_TASK))
            .map(|(points, winners)| table.find_winners(points, winners))
            .max();
        Ok(max_distance.unwrap_or_default())
    }

    fn map_atoms(
        &mut self,
        input: PassInput,
        output: &mut PassOutput,
        on_table_built: impl FnOnce(),
    ) -> Result<PassMaxima> {
        let table = self.table_builder.build(
            self.level,
            input.parameters.sites,
            input.parameters.cell,
            input.atoms.atoms.positions,
        )?;
        on_table_built();
        self.workers.map_atoms(input, &table, output)
    }

    fn find_outliers(
        &self,
        scan: &OutlierScan,
        atoms: FieldAtoms,
        kept_indices: &[usize],
    ) -> Result<Vec<Outlier>> {
        let table = self
            .table_builder
            .get_view(self.level, scan.parameters().sites);
        let atom_count = atoms.atoms.len();
        let scan_chunk = |start: usize| {
            let end = atom_count.min(start + ATOMS_PER_SCAN_TASK);
            let count_before = |limit| kept_indices.partition_point(|&index| index < limit);
            let chunk_kept = &kept_indices[count_before(start)..count_before(end)];
            let kept_offsets: Vec<_> = chunk_kept.iter().map(|index| index - start).collect();
            let chunk = atoms.slice(start..end);
            let mut outliers = Vec::new();
            scan.find_outliers(&table, &chunk, &kept_offsets, &mut |mut outlier| {
                outlier.index += start;
                outliers.push(outlier);
                Ok(())
            })?;
            Ok(outliers)
        };
        let chunks: Result<Vec<_>> = (0..atom_count)
            .into_par_iter()
            .step_by(ATOMS_PER_SCAN_TASK)
            .map(scan_chunk)
            .collect();
        Ok(chunks?.concat())
    }
}

/// Returns the index of the range that contains `target`, given their `ends`, and the offset in it.
fn locate_target(ends: &[u64], target: u64) -> (usize, u64) {
    let index = ends.partition_point(|&end| end <= target);
    let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
    (index, target - start)
}
