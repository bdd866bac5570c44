//! Subdividing space, and keeping in each region only the sites that can win somewhere in it.
//!
//! Each level of the octree is split one axis at a time, and only as far as needed. Leaves are thus
//! nearly full, and the table is a third of the size that eight-way splits give.

use fearless_simd::{Level, dispatch};

use super::branch::{Branch, Candidates, SiteBlock};
use super::grid::{MortonGrid, OUTSIDE_KEY};
use super::leaves::Leaves;
use crate::memory::Memory;
use crate::scalar::Scalar;
use crate::vector::Point;

/// Splitting a region with many candidates costs as much as this number of atoms gain from it.
const SPLIT_COST_ATOMS: u64 = 40;
/// The constant overhead of a split, as a number of additional candidates.
const SPLIT_OVERHEAD_SITES: u64 = 50;
/// For each axis, the indices of the corners on the upper face of a box.
const UPPER_FACE_CORNERS: [[usize; 4]; 3] = [[1, 3, 5, 7], [2, 3, 6, 7], [4, 5, 6, 7]];

/// The inputs and the rules for subdividing the regions of one cell table.
#[derive(Clone, Copy)]
pub struct Octree<'a, S: Scalar> {
    level: Level,
    pub(super) grid: MortonGrid<S>,
    pub(super) sites: &'a [Point<S>],
    atom_count: u64,
    probe_keys: &'a [u32],
}

impl<'a, S: Scalar> Octree<'a, S> {
    /// Creates the octree of `sites` for `atom_count` atoms that are distributed like some probes.
    /// `probe_keys` are the sorted keys of those probes in `grid`.
    pub fn new(
        level: Level,
        grid: MortonGrid<S>,
        sites: &'a [Point<S>],
        atom_count: u64,
        probe_keys: &'a [u32],
    ) -> Self {
        let inside_count = probe_keys.partition_point(|&key| key != OUTSIDE_KEY);
        Self {
            level,
            grid,
            sites,
            atom_count,
            probe_keys: &probe_keys[..inside_count],
        }
    }

    /// Returns the branch for the entire grid.
    pub fn root(&self) -> Branch<'a, S> {
        Branch {
            region: Default::default(),
            bounds: self.grid.bounds(),
            probe_keys: self.probe_keys,
            atom_count: self.atom_count,
            references: Default::default(),
        }
    }

    /// Splits `branch` into its lower and its upper half. Returns `None` if its atoms would not
    /// repay the cost.
    #[inline]
    pub fn split_branch(
        &self,
        branch: &Branch<'a, S>,
        candidates: Candidates<S>,
    ) -> Option<[Branch<'a, S>; 2]> {
        if !is_worth_splitting::<S>(branch.atom_count, candidates.site_count) {
            return None;
        }
        let plane = self.grid.find_split_plane(branch.region)?;
        let mut lower_bounds = branch.bounds;
        let mut upper_bounds = branch.bounds;
        lower_bounds.high[plane.axis] = plane.max_coordinate;
        upper_bounds.low[plane.axis] = plane.min_coordinate;

        let get_corner = |index: usize| lower_bounds.corner(UPPER_FACE_CORNERS[plane.axis][index]);
        let points = [
            get_corner(0),
            get_corner(1),
            get_corner(2),
            get_corner(3),
            lower_bounds.centre(),
            upper_bounds.centre(),
        ];
        let [a, b, c, d, lower_site, upper_site] = dispatch!(self.level, simd => S::find_nearest_to_each(simd, candidates.blocks, self.sites, points));

        let keys = branch.probe_keys;
        let (lower_keys, upper_keys) =
            keys.split_at(keys.partition_point(|&key| key < plane.upper.first_key));
        // Each half counts an extra half of a probe, since it may have atoms without any probe.
        let lower_atom_count =
            branch.atom_count * (2 * lower_keys.len() as u64 + 1) / (2 * keys.len() as u64 + 2);
        let lower = Branch {
            region: plane.lower,
            bounds: lower_bounds,
            probe_keys: lower_keys,
            atom_count: lower_atom_count,
            references: [lower_site, a, b, c, d],
        };
        let upper = Branch {
            region: plane.upper,
            bounds: upper_bounds,
            probe_keys: upper_keys,
            atom_count: branch.atom_count - lower_atom_count,
            references: [upper_site, a, b, c, d],
        };
        Some([lower, upper])
    }

    /// Selects the candidates of `branch` from those of its `parent`, and stores them at the start
    /// of `scratch`. Returns them and the rest of `scratch`.
    ///
    /// # Panics
    ///
    /// If `scratch` has fewer blocks than `parent`.
    #[inline]
    pub fn prune_candidates<'b>(
        &self,
        branch: &Branch<S>,
        parent: Candidates<S>,
        scratch: &'b mut [SiteBlock<S>],
    ) -> (Candidates<'b, S>, &'b mut [SiteBlock<S>]) {
        let Branch {
            bounds, references, ..
        } = branch;
        let site_count = dispatch!(self.level, simd => {
            S::prune_sites(simd, parent.blocks, self.sites, bounds, references, scratch)
        });
        let (blocks, unused) = scratch.split_at_mut(site_count.div_ceil(S::BLOCK_WIDTH));
        (Candidates { blocks, site_count }, unused)
    }

    /// Splits `branch` recursively while that repays its cost, and adds its leaves to `leaves`.
    ///
    /// `scratch` holds the candidates along the current path. If it is short, the leaves only have
    /// more candidates.
    pub fn subdivide<M: Memory>(
        &self,
        branch: &Branch<'a, S>,
        candidates: Candidates<S>,
        scratch: &mut [SiteBlock<S>],
        leaves: &mut Leaves<S, M>,
    ) {
        let block_count = candidates.blocks.len();
        if scratch.len() >= block_count
            && leaves.has_budget_for(2 * block_count)
            && let Some(halves) = self.split_branch(branch, candidates)
        {
            for half in &halves {
                let (half_candidates, unused) = self.prune_candidates(half, candidates, scratch);
                self.subdivide(half, half_candidates, unused, leaves);
            }
        } else {
            leaves.insert_leaf(branch, candidates);
        }
    }
}

#[inline(always)]
fn is_worth_splitting<S: Scalar>(atom_count: u64, site_count: usize) -> bool {
    let gain = atom_count.saturating_mul((site_count + S::BLOCK_WIDTH) as u64);
    let cost = SPLIT_COST_ATOMS * (site_count as u64 + SPLIT_OVERHEAD_SITES);
    site_count > S::PRUNE_THRESHOLD && gain > cost
}
