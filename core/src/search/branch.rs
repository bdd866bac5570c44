//! A node of the octree during its construction, and its list of candidate sites.

use super::grid::MortonRegion;
use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::scalar::{Kernels, ReferenceSites, Scalar};

/// The scratch space for subdividing a list is this multiple of its blocks, plus
/// [`EXTRA_SCRATCH_BLOCKS`]. The lists on a path from the root shrink, so that is seldom exceeded.
const SCRATCH_BLOCKS_PER_BLOCK: usize = 13;
const EXTRA_SCRATCH_BLOCKS: usize = 64;

/// A block of sites, in a layout for searching them together.
pub type SiteBlock<S> = <S as Kernels<S>>::Block;

/// A region of the octree, without its list of candidates.
#[derive(Clone, Copy)]
pub struct Branch<'a, S> {
    pub(super) region: MortonRegion,
    /// A box that contains every point of the region.
    pub(super) bounds: Bounds<S>,
    /// The sorted keys of the probes in the region.
    pub(super) probe_keys: &'a [u32],
    pub(super) atom_count: u64,
    pub(super) references: ReferenceSites,
}

impl<S> Branch<'_, S> {
    /// Returns the estimated number of atoms in the region.
    pub fn atom_count(&self) -> u64 {
        self.atom_count
    }
}

/// The sites that may win in a region, in index order.
#[derive(Clone, Copy)]
pub struct Candidates<'a, S: Scalar> {
    pub(super) blocks: &'a [SiteBlock<S>],
    pub(super) site_count: usize,
}

impl<'a, S: Scalar> Candidates<'a, S> {
    /// Returns the blocks that hold the sites.
    pub fn blocks(&self) -> &'a [SiteBlock<S>] {
        self.blocks
    }

    /// Extends `scratch` to the size that [`Octree::subdivide`](super::Octree::subdivide) needs for
    /// these candidates, up to its capacity, and returns it.
    pub fn reserve_scratch<'b, M: Memory>(
        &self,
        scratch: &'b mut M::Table<SiteBlock<S>>,
    ) -> Result<&'b mut [SiteBlock<S>], Error> {
        let preferred_len = SCRATCH_BLOCKS_PER_BLOCK * self.blocks.len() + EXTRA_SCRATCH_BLOCKS;
        let len = scratch
            .len()
            .max(preferred_len)
            .min(M::Table::<SiteBlock<S>>::CAPACITY);
        scratch.resize(len, S::EMPTY_BLOCK)?;
        Ok(scratch)
    }
}
