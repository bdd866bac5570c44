//! The leaves of an octree during its construction.

use super::branch::{Branch, Candidates, SiteBlock};
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::scalar::Scalar;

/// A region that is not split further.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    /// The keys in the region share the first `prefix_bits` bits of `first_key`.
    pub first_key: u32,
    pub prefix_bits: u32,
    /// The candidates are the blocks in `block_start..block_end`.
    pub block_start: u32,
    pub block_end: u32,
}

/// Some leaves of an octree, in any order.
///
/// A leaf that does not fit in memory is omitted, which costs time but changes no result.
pub struct Leaves<S: Scalar, M: Memory> {
    leaves: M::Table<Leaf>,
    /// Only the first `block_count` are in use. The others remain from earlier tables, so that they
    /// need not be initialized again.
    blocks: M::Table<SiteBlock<S>>,
    block_count: usize,
    /// The block count at which branches are no longer split.
    max_block_count: usize,
    /// The estimated number of atoms in the leaves of each prefix length.
    atom_counts_by_depth: [u64; u32::BITS as usize],
}

impl<S: Scalar, M: Memory> Default for Leaves<S, M> {
    fn default() -> Self {
        Self {
            leaves: Default::default(),
            blocks: Default::default(),
            block_count: 0,
            max_block_count: 0,
            atom_counts_by_depth: Default::default(),
        }
    }
}

impl<S: Scalar, M: Memory> Leaves<S, M> {
    /// Removes all leaves.
    pub fn clear(&mut self) {
        self.leaves.clear();
        self.block_count = 0;
        self.atom_counts_by_depth.fill(0);
    }

    /// Allows `budget` more blocks to be added before branches are no longer split.
    pub fn set_block_budget(&mut self, budget: usize) {
        self.max_block_count = M::Table::<SiteBlock<S>>::CAPACITY.min(self.block_count + budget);
    }

    /// Returns the concatenated candidates of all leaves.
    pub fn blocks(&self) -> &[SiteBlock<S>] {
        &self.blocks[..self.block_count]
    }

    pub(super) fn as_slice(&self) -> &[Leaf] {
        &self.leaves
    }

    /// Estimates the number of atoms in leaves whose prefix is longer than `prefix_bits`.
    pub(super) fn count_atoms_deeper_than(&self, prefix_bits: u32) -> u64 {
        self.atom_counts_by_depth[prefix_bits as usize + 1..]
            .iter()
            .sum()
    }

    #[inline]
    pub(super) fn has_budget_for(&self, block_count: usize) -> bool {
        self.block_count + block_count < self.max_block_count
    }

    /// Appends `count` blocks with unspecified contents, and returns them.
    #[inline]
    pub(super) fn allocate_blocks(&mut self, count: usize) -> Result<&mut [SiteBlock<S>], Error> {
        let start = self.block_count;
        let end = start + count;
        if self.blocks.len() < end {
            self.blocks.resize(end, S::EMPTY_BLOCK)?;
        }
        self.block_count = end;
        Ok(&mut self.blocks[start..end])
    }

    /// Adds `branch` as a leaf. The root is omitted, since the table lists all sites anyway.
    #[inline]
    pub(super) fn insert_leaf(&mut self, branch: &Branch<S>, candidates: Candidates<S>) {
        let prefix_bits = branch.region.prefix_bits;
        if prefix_bits == 0 {
            return;
        }
        let block_start = self.block_count as u32;
        let Ok(blocks) = self.allocate_blocks(candidates.blocks.len()) else {
            return;
        };
        blocks.copy_from_slice(candidates.blocks);
        let block_end = self.block_count as u32;
        let _ = self.leaves.append(&[Leaf {
            first_key: branch.region.first_key,
            prefix_bits,
            block_start,
            block_end,
        }]);
        self.atom_counts_by_depth[prefix_bits as usize] += branch.atom_count;
    }

    /// Adds the leaves of `others`, which belong to the same octree. Returns the buffer into which
    /// the caller must concatenate their blocks.
    pub(super) fn merge_leaves(&mut self, others: &[&Self]) -> Result<&mut [SiteBlock<S>], Error> {
        let mut block_offset = self.block_count;
        for other in others {
            let first_leaf = self.leaves.len();
            self.leaves.append(&other.leaves)?;
            for leaf in &mut self.leaves[first_leaf..] {
                leaf.block_start += block_offset as u32;
                leaf.block_end += block_offset as u32;
            }
            for (atom_count, addend) in self
                .atom_counts_by_depth
                .iter_mut()
                .zip(other.atom_counts_by_depth)
            {
                *atom_count += addend;
            }
            block_offset += other.block_count;
        }
        self.allocate_blocks(block_offset - self.block_count)
    }
}
