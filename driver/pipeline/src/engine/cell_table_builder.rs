//! Building the cell table on all threads.

use std::sync::{Mutex, PoisonError};

use kohort_core::search::{
    Branch, Candidates, CellTable, CellTableView, Leaves, MortonGrid, Octree, SiteBlock,
    probe_indices,
};
use kohort_core::{Cell, FallibleVec, Level, Point};
use kohort_model::{Heap, HugePages, Result};
use rayon::prelude::*;

/// With fewer sites than this, waking other threads costs more than it saves.
const MIN_PARALLEL_SITES: usize = 1500;
const TASKS_PER_THREAD: u64 = 8;
/// The probes in one task.
const PROBES_PER_TASK: usize = 1024;

/// One thread's leaves, and its scratch space.
#[derive(Default)]
#[repr(align(128))]
struct SubtreeBuilder {
    leaves: Leaves<f32, Heap>,
    stack: FallibleVec<SiteBlock<f32>, HugePages>,
}

/// A cell table and the scratch space to build it.
pub struct CellTableBuilder {
    table: CellTable<f32, Heap>,
    probes: Vec<Point<f32>>,
    keys: Vec<u32>,
    builders: Vec<Mutex<SubtreeBuilder>>,
}

impl Default for CellTableBuilder {
    fn default() -> Self {
        let builders = (0..rayon::current_num_threads())
            .map(|_| Mutex::default())
            .collect();
        Self {
            table: CellTable::default(),
            probes: Vec::new(),
            keys: Vec::new(),
            builders,
        }
    }
}

impl CellTableBuilder {
    /// Builds the table of `sites` that suits these atoms.
    pub fn build<'a>(
        &'a mut self,
        level: Level,
        sites: &'a [Point<f32>],
        cell: &Cell<f32>,
        atoms: &[Point<f32>],
    ) -> Result<CellTableView<'a, f32>> {
        let grid = self.fit_grid(cell, atoms, sites.len());
        let Self {
            table,
            keys,
            builders,
            ..
        } = self;
        let octree = Octree::new(level, grid, sites, atoms.len() as u64, keys);
        if builders.len() == 1 || sites.len() < MIN_PARALLEL_SITES {
            table.build(&octree, &mut get_builder(&mut builders[0]).stack)?;
        } else {
            builders
                .iter_mut()
                .for_each(|builder| get_builder(builder).leaves.clear());
            ParallelOctree {
                octree,
                builders,
                sites: sites.len(),
            }
            .build_branch(&octree.root(), table.begin(&octree)?)?;
            let subtrees: Vec<_> = builders
                .iter_mut()
                .map(|builder| &get_builder(builder).leaves)
                .collect();
            let mut buffer = table.merge_leaves(&subtrees)?;
            let copies = subtrees.iter().filter_map(|leaves| {
                buffer
                    .split_off_mut(..leaves.blocks().len())
                    .zip(Some(leaves))
            });
            copies
                .collect::<Vec<_>>()
                .into_par_iter()
                .for_each(|(buffer, leaves)| buffer.copy_from_slice(leaves.blocks()));
            table.finish()?;
        }
        Ok(table.as_view(level, sites))
    }

    /// Returns the table of the last [`Self::build`], which had `sites`.
    pub fn get_view<'a>(&'a self, level: Level, sites: &'a [Point<f32>]) -> CellTableView<'a, f32> {
        self.table.as_view(level, sites)
    }

    /// Fits a grid to a sample of `atoms`, and stores the sample's sorted keys in `self.keys`.
    fn fit_grid(
        &mut self,
        cell: &Cell<f32>,
        atoms: &[Point<f32>],
        sites: usize,
    ) -> MortonGrid<f32> {
        let draws = probe_indices(atoms.len() as u64, sites, usize::MAX);
        self.probes.resize(draws.draw_count(), Point::default());
        self.probes
            .par_chunks_mut(PROBES_PER_TASK)
            .enumerate()
            .for_each(|(task, probes)| {
                // Fetched first and wrapped afterwards, so that the loads from memory overlap.
                probes
                    .iter_mut()
                    .zip(draws.targets(task * PROBES_PER_TASK))
                    .for_each(|(probe, atom)| *probe = atoms[atom as usize]);
                probes
                    .iter_mut()
                    .for_each(|probe| *probe = cell.wrap_narrow(*probe));
            });
        let grid = MortonGrid::from_probes(&self.probes);
        self.probes
            .par_iter()
            .with_min_len(PROBES_PER_TASK)
            .map(|&probe| grid.morton_key(probe))
            .collect_into_vec(&mut self.keys);
        if self.builders.len() == 1 {
            self.keys.sort_unstable()
        } else {
            self.keys.par_sort_unstable()
        }
        grid
    }
}

fn get_builder(builder: &mut Mutex<SubtreeBuilder>) -> &mut SubtreeBuilder {
    builder.get_mut().unwrap_or_else(PoisonError::into_inner)
}

/// An octree that is built on all threads.
struct ParallelOctree<'a> {
    octree: Octree<'a, f32>,
    builders: &'a [Mutex<SubtreeBuilder>],
    sites: usize,
}

impl<'a> ParallelOctree<'a> {
    /// Splits a large `branch` into two tasks, and subdivides a small one on this thread.
    fn build_branch(&self, branch: &Branch<'a, f32>, list: Candidates<f32>) -> Result<()> {
        let Self {
            octree,
            builders,
            sites,
        } = self;
        let atoms = octree.root().atom_count().max(1);
        let is_large = branch.atom_count() * TASKS_PER_THREAD * builders.len() as u64 > atoms;
        if is_large && let Some([lower, upper]) = octree.split_branch(branch, list) {
            let build_branch = |half: &_| {
                self.build_branch(
                    half,
                    octree
                        .prune_candidates(half, list, &mut list.blocks().to_vec())
                        .0,
                )
            };
            let (lower, upper) = rayon::join(|| build_branch(&lower), || build_branch(&upper));
            return lower.and(upper);
        }
        let builder = &builders[rayon::current_thread_index().unwrap_or_default() % builders.len()];
        let SubtreeBuilder { leaves, stack } =
            &mut *builder.lock().unwrap_or_else(PoisonError::into_inner);
        let atom_fraction = branch.atom_count() as f64 / atoms as f64;
        leaves.set_block_budget(
            (atom_fraction * CellTable::<f32, Heap>::block_budget(*sites) as f64) as usize,
        );
        octree.subdivide(branch, list, list.reserve_scratch::<Heap>(stack)?, leaves);
        Ok(())
    }
}
