//! The winner search of the algorithms that learn from one sample at a time.

use super::geometry::{Vector, squared_distance, to_search_radius};
use super::ids::{Id, IdMap, id_range};
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::neighbours::NearestSet;
use crate::Error;
use crate::search::KdTree;

/// The number of searches per node between rebuilds. The boxes of the tree grow as nodes move,
/// which slows searches; rebuilding in proportion to the node count keeps the amortized cost of a
/// rebuild logarithmic per search.
const SEARCHES_PER_NODE_PER_REBUILD: usize = 4;

/// A k-d tree over nodes that are moved, inserted and removed between searches.
///
/// Each point of the tree is a *slot* with a linked list of nodes. A new node shares the slot of a
/// nearby node until the next rebuild. The caller owns the positions, and passes them as a function
/// that returns `None` for a removed node.
pub(super) struct NodeTree<M: ThreadSafeMemory, I: Id> {
    tree: KdTree<f32, M>,
    /// The first node in each slot.
    slot_heads: SyncList<M, I>,
    entries: IdMap<M, I, SlotEntry<I>>,
    searches_until_rebuild: usize,
}

/// The slot of a node, and the next node in the same slot.
#[derive(Clone, Copy)]
struct SlotEntry<I> {
    slot: u32,
    next: I,
}

impl<M: ThreadSafeMemory, I: Id> Default for NodeTree<M, I> {
    fn default() -> Self {
        Self {
            tree: KdTree::default(),
            slot_heads: Default::default(),
            entries: IdMap::default(),
            searches_until_rebuild: 0,
        }
    }
}

impl<M: ThreadSafeMemory, I: Id> NodeTree<M, I> {
    /// Finds the exact `K` nearest nodes to `query` among the IDs in `0..id_count`.
    #[inline]
    pub(super) fn find_nearest<const K: usize>(
        &mut self,
        query: Vector,
        id_count: usize,
        position_of: impl Fn(I) -> Option<Vector>,
    ) -> Result<NearestSet<I, K>, Error> {
        if self.searches_until_rebuild == 0 {
            self.rebuild(id_count, &position_of)?;
        }
        self.searches_until_rebuild -= 1;
        let mut nearest = NearestSet::EMPTY;
        self.tree.visit_leaves(query, None, &mut |leaf| {
            for &slot in leaf {
                let mut node = self.slot_heads[slot as usize];
                while node.is_some() {
                    if let Some(position) = position_of(node) {
                        nearest.insert(node, squared_distance(position, query));
                    }
                    node = self.entries[node].next;
                }
            }
            to_search_radius(nearest.max_squared_distance())
        });
        Ok(nearest)
    }

    /// Records that `node` has moved to `position`.
    #[inline]
    pub(super) fn update_node(&mut self, node: I, position: Vector) {
        self.tree
            .update_point(self.entries[node].slot as usize, position);
    }

    /// Inserts the node with the next unused ID into the slot of `nearby_node`.
    pub(super) fn insert_node(&mut self, nearby_node: I, position: Vector) -> Result<(), Error> {
        let slot = self.entries[nearby_node].slot;
        let node = self.entries.push(SlotEntry {
            slot,
            next: self.slot_heads[slot as usize],
        })?;
        self.slot_heads[slot as usize] = node;
        self.update_node(node, position);
        Ok(())
    }

    #[cold]
    fn rebuild(
        &mut self,
        id_count: usize,
        position_of: &impl Fn(I) -> Option<Vector>,
    ) -> Result<(), Error> {
        self.slot_heads =
            collect_list(id_range(id_count).filter(|&node| position_of(node).is_some()))?;
        self.entries.refill(
            id_count,
            SlotEntry {
                slot: u32::NONE,
                next: I::NONE,
            },
        )?;
        for (&node, slot) in self.slot_heads.iter().zip(0..) {
            self.entries[node].slot = slot;
        }
        self.searches_until_rebuild = SEARCHES_PER_NODE_PER_REBUILD * self.slot_heads.len();
        let slot_heads = &self.slot_heads;
        self.tree.rebuild(slot_heads.len(), &|slot| {
            position_of(slot_heads[slot]).unwrap_or_default()
        })
    }
}
