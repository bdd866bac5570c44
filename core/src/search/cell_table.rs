//! The octree, flattened so that most atoms cost one table lookup and one vector scan.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::branch::{Candidates, SiteBlock};
use super::grid::{MortonGrid, OUTSIDE_KEY};
use super::leaves::{Leaf, Leaves};
use super::octree::Octree;
use crate::batch::{BATCH_SIZE, VectorBatch, set_bit_indices};
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::scalar::Scalar;
use crate::vector::Point;

// A *link* is the index of a leaf's only block, unless it has one of these flags.
/// The rest of the link is the index of a subtable of links for the next [`SUBTABLE_BITS`] of a
/// key.
const SUBTABLE_FLAG: u32 = 1 << 31;
/// The rest of the link is the index of two entries: the start and the end of a range of blocks.
const LONG_LIST_FLAG: u32 = 1 << 30;
const LINK_INDEX_MASK: u32 = !(SUBTABLE_FLAG | LONG_LIST_FLAG);

/// A subtable resolves one level of the octree.
const SUBTABLE_BITS: u32 = 3;
/// The root table is sized so that at most 1/128 of the atoms need a subtable.
const SUBTABLE_ATOMS_DIVISOR: u64 = 128;
/// The cap on the size of the root table, so that filling it costs little beside building leaves.
const MAX_ROOT_LINKS_PER_LEAF: usize = 32;
/// The block budget is this number, plus [`BUDGET_BLOCKS_PER_SITE`]. Without a budget, nearly
/// coincident sites would be subdivided without end.
const MIN_BLOCK_BUDGET: usize = 1 << 16;
const BUDGET_BLOCKS_PER_SITE: usize = 2;

/// A table of the sites that may win in each region of space.
///
/// A region that does not fit in memory is omitted, and its atoms are compared with every site.
pub struct CellTable<S: Scalar, M: Memory> {
    grid: MortonGrid<S>,
    /// The number of key bits that index the root table.
    root_bits: u32,
    /// The root table, then the link for atoms outside the grid, then subtables and block ranges.
    links: M::Table<u32>,
    /// Their blocks begin with the list of all sites.
    leaves: Leaves<S, M>,
    site_count: usize,
}

impl<S: Scalar, M: Memory> Default for CellTable<S, M> {
    fn default() -> Self {
        Self {
            grid: MortonGrid::default(),
            root_bits: 0,
            links: Default::default(),
            leaves: Leaves::default(),
            site_count: 0,
        }
    }
}

impl<S: Scalar, M: Memory> CellTable<S, M> {
    /// Returns the maximum number of blocks that the leaves for `site_count` sites should use.
    pub fn block_budget(site_count: usize) -> usize {
        MIN_BLOCK_BUDGET + BUDGET_BLOCKS_PER_SITE * site_count
    }

    /// Builds the table from `octree`, on this thread.
    pub fn build(
        &mut self,
        octree: &Octree<S>,
        scratch: &mut M::Table<SiteBlock<S>>,
    ) -> Result<(), Error> {
        let all_sites = self.begin(octree)?;
        let site_count = all_sites.site_count;
        // The root's candidates are copied, since the leaves that hold them are about to grow.
        let (blocks, scratch) = all_sites
            .reserve_scratch::<M>(scratch)?
            .split_at_mut(all_sites.blocks.len());
        blocks.copy_from_slice(all_sites.blocks);
        self.leaves.set_block_budget(Self::block_budget(site_count));
        octree.subdivide(
            &octree.root(),
            Candidates { blocks, site_count },
            scratch,
            &mut self.leaves,
        );
        self.finish()
    }

    /// Begins a parallel build: clears the table, and returns all sites of `octree` as the
    /// candidates of its root. Call [`Self::merge_leaves`] and [`Self::finish`] next.
    pub fn begin(&mut self, octree: &Octree<S>) -> Result<Candidates<'_, S>, Error> {
        self.grid = octree.grid;
        self.site_count = octree.sites.len();
        self.leaves.clear();
        let blocks = self
            .leaves
            .allocate_blocks(self.site_count.div_ceil(S::BLOCK_WIDTH))?;
        if let Some(last_block) = blocks.last_mut() {
            *last_block = S::EMPTY_BLOCK;
        }
        for (site, &position) in octree.sites.iter().enumerate() {
            S::set_site(
                &mut blocks[site / S::BLOCK_WIDTH],
                site % S::BLOCK_WIDTH,
                site as u32,
                position,
            );
        }
        Ok(Candidates {
            blocks,
            site_count: self.site_count,
        })
    }

    /// Adds the leaves that other threads built. Returns the buffer into which the caller must
    /// concatenate their [blocks](Leaves::blocks).
    pub fn merge_leaves(&mut self, leaves: &[&Leaves<S, M>]) -> Result<&mut [SiteBlock<S>], Error> {
        self.leaves.merge_leaves(leaves)
    }

    /// Completes the table by linking each key to its leaf.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.root_bits = self.choose_root_bits();
        let link_count = (1 << self.root_bits) + 1;
        let all_sites_block_count = self.site_count.div_ceil(S::BLOCK_WIDTH) as u32;
        let all_sites_link = if all_sites_block_count == 1 {
            0
        } else {
            LONG_LIST_FLAG | link_count as u32
        };
        self.links.refill(link_count, all_sites_link)?;
        self.links.append(&[0, all_sites_block_count])?;
        for leaf in self.leaves.as_slice() {
            // Omitting a leaf costs time, but changes no result.
            let _ = link_leaf(&mut self.links, self.root_bits, leaf);
        }
        Ok(())
    }

    /// Returns a view for searching, which threads can share. `sites` must be those of the octree.
    pub fn as_view<'a>(&'a self, level: Level, sites: &'a [Point<S>]) -> CellTableView<'a, S> {
        let Self {
            grid,
            root_bits,
            links,
            leaves,
            ..
        } = self;
        CellTableView {
            level,
            grid: *grid,
            root_bits: *root_bits,
            links,
            blocks: leaves.blocks(),
            sites,
        }
    }

    fn choose_root_bits(&self) -> u32 {
        let max_link_count = (MAX_ROOT_LINKS_PER_LEAF * self.leaves.as_slice().len())
            .min(M::Table::<u32>::CAPACITY / 2);
        let max_bits = max_link_count.max(1).ilog2();
        let atom_count = self.leaves.count_atoms_deeper_than(0);
        let is_sufficient = |&bits: &u32| {
            SUBTABLE_ATOMS_DIVISOR * self.leaves.count_atoms_deeper_than(bits) <= atom_count
        };
        (0..max_bits).find(is_sufficient).unwrap_or(max_bits)
    }
}

/// Makes every key in `leaf` resolve to its candidates, and adds subtables as needed.
fn link_leaf(links: &mut impl List<u32>, root_bits: u32, leaf: &Leaf) -> Result<(), Error> {
    let mut leaf_link = leaf.block_start;
    if leaf.block_end - leaf.block_start > 1 {
        leaf_link = LONG_LIST_FLAG | links.len() as u32;
        links.append(&[leaf.block_start, leaf.block_end])?;
    }
    let mut table_start = 0;
    let mut table_bits = root_bits;
    let mut consumed_bits = 0;
    loop {
        let index = table_start + extract_key_bits(leaf.first_key, consumed_bits, table_bits);
        consumed_bits += table_bits;
        if leaf.prefix_bits <= consumed_bits {
            links[index..][..1 << (consumed_bits - leaf.prefix_bits)].fill(leaf_link);
            return Ok(());
        }
        if links[index] & SUBTABLE_FLAG == 0 {
            let inherited_link = links[index];
            let subtable_link = SUBTABLE_FLAG | links.len() as u32;
            links.append(&[inherited_link; 1 << SUBTABLE_BITS])?;
            links[index] = subtable_link;
        }
        table_start = (links[index] & LINK_INDEX_MASK) as usize;
        table_bits = SUBTABLE_BITS;
    }
}

/// Returns the `bit_count` bits of `key` that follow its first `skipped_bits`.
#[inline(always)]
fn extract_key_bits(key: u32, skipped_bits: u32, bit_count: u32) -> usize {
    (key << skipped_bits).unbounded_shr(u32::BITS - bit_count) as usize
}

/// A read-only view of a complete [`CellTable`].
#[derive(Clone, Copy)]
pub struct CellTableView<'a, S: Scalar> {
    level: Level,
    grid: MortonGrid<S>,
    root_bits: u32,
    links: &'a [u32],
    blocks: &'a [SiteBlock<S>],
    sites: &'a [Point<S>],
}

impl<S: Scalar> CellTableView<'_, S> {
    /// Stores in `winners` the site nearest to each of `points`, and returns the maximum of those
    /// squared distances.
    pub fn find_winners(&self, points: &[Point<S>], winners: &mut [u32]) -> S::SquaredDistance {
        let mut batch = VectorBatch::ZERO;
        let mut batch_winners = [0; BATCH_SIZE];
        let mut max_squared_distance = S::SquaredDistance::default();
        for (points, winners) in points
            .chunks(BATCH_SIZE)
            .zip(winners.chunks_mut(BATCH_SIZE))
        {
            batch.load(points);
            let squared_distance = dispatch!(self.level, simd => {
                self.find_batch_winners(simd, &batch, &mut batch_winners)
            });
            max_squared_distance = max_squared_distance.max(squared_distance);
            winners.copy_from_slice(&batch_winners[..winners.len()]);
        }
        max_squared_distance
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    /// Implements [`Self::find_winners`] for one batch.
    #[inline(always)]
    pub(crate) fn find_batch_winners<V: Simd>(
        &self,
        simd: V,
        points: &VectorBatch<S>,
        winners: &mut [u32; BATCH_SIZE],
    ) -> S::SquaredDistance {
        let links = &self.resolve_links(simd, points);
        let long_list_mask = compute_flag_mask(simd, links, LONG_LIST_FLAG);
        let mut squared_distances = [S::SquaredDistance::default(); BATCH_SIZE];
        if long_list_mask != u64::MAX {
            // Points with a long list search block 0 here, and are corrected below.
            for (block_index, &link) in winners.iter_mut().zip(links) {
                *block_index = if link & LONG_LIST_FLAG == 0 { link } else { 0 };
            }
            S::find_nearest_per_block(
                simd,
                self.blocks,
                self.sites,
                points,
                winners,
                &mut squared_distances,
            );
        }
        for index in set_bit_indices(long_list_mask) {
            let range = &self.links[(links[index] & LINK_INDEX_MASK) as usize..][..2];
            let blocks = &self.blocks[range[0] as usize..range[1] as usize];
            let (winner, squared_distance) =
                S::find_nearest(simd, blocks, self.sites, points.get(index));
            winners[index] = winner;
            squared_distances[index] = squared_distance;
        }
        squared_distances
            .iter()
            .copied()
            .fold(S::SquaredDistance::default(), Ord::max)
    }

    /// Returns the link to the candidates of each of `points`.
    ///
    /// Each step is a separate loop over the batch, so that it has no branches and its loads
    /// overlap.
    #[inline(always)]
    fn resolve_links<V: Simd>(&self, simd: V, points: &VectorBatch<S>) -> [u32; BATCH_SIZE] {
        let mut keys = [0; BATCH_SIZE];
        let mut links = [0; BATCH_SIZE];
        for index in 0..BATCH_SIZE {
            keys[index] = self.grid.morton_key(points.get(index));
            let root_index = extract_key_bits(keys[index], 0, self.root_bits) as u32;
            links[index] = if keys[index] == OUTSIDE_KEY {
                1 << self.root_bits
            } else {
                root_index
            };
        }
        for link in &mut links {
            *link = self.links[*link as usize];
        }
        let mut consumed_bits = self.root_bits;
        let mut subtable_mask = compute_flag_mask(simd, &links, SUBTABLE_FLAG);
        while subtable_mask != 0 {
            for index in set_bit_indices(subtable_mask) {
                let subtable_start = (links[index] & LINK_INDEX_MASK) as usize;
                links[index] = self.links
                    [subtable_start + extract_key_bits(keys[index], consumed_bits, SUBTABLE_BITS)];
            }
            subtable_mask = compute_flag_mask(simd, &links, SUBTABLE_FLAG);
            consumed_bits += SUBTABLE_BITS;
        }
        links
    }
}

/// Returns the mask of the `links` that have `flag`.
#[inline(always)]
fn compute_flag_mask<V: Simd>(simd: V, links: &[u32; BATCH_SIZE], flag: u32) -> u64 {
    let mut mask = 0;
    for (vector, lanes) in links.chunks_exact(V::u32s::LEN).enumerate() {
        mask |= (V::u32s::from_slice(simd, lanes) & flag)
            .simd_eq(flag)
            .to_bitmask()
            << (vector * V::u32s::LEN);
    }
    mask
}
