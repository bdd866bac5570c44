//! A priority queue that supports changing the key of an entry.

use super::ids::{Id, IdMap};
use super::memory::{SyncList, ThreadSafeMemory, truncate_list};
use crate::{Error, List};

#[derive(Clone, Copy)]
pub(super) struct HeapEntry<I> {
    pub(super) key: f32,
    pub(super) id: I,
}

/// A binary max-heap of IDs, with an index from each ID to its position in the heap.
pub(super) struct IndexedMaxHeap<M: ThreadSafeMemory, I: Id> {
    entries: SyncList<M, HeapEntry<I>>,
    /// The position of each ID in `entries`, or `u32::NONE` if it is absent.
    positions: IdMap<M, I, u32>,
}

impl<M: ThreadSafeMemory, I: Id> Default for IndexedMaxHeap<M, I> {
    fn default() -> Self {
        Self {
            entries: Default::default(),
            positions: IdMap::default(),
        }
    }
}

impl<M: ThreadSafeMemory, I: Id> IndexedMaxHeap<M, I> {
    /// Returns the entry with the maximum key.
    pub(super) fn peek(&self) -> Option<HeapEntry<I>> {
        self.entries.first().copied()
    }

    /// Removes the entry with the maximum key and returns its ID.
    pub(super) fn pop(&mut self) -> Option<I> {
        let id = self.peek()?.id;
        self.remove(id);
        Some(id)
    }

    #[inline]
    pub(super) fn key(&self, id: I) -> Option<f32> {
        let position = *self.positions.get(id)?;
        Some(self.entries.get(position as usize)?.key)
    }

    /// Sets the key of `id`, which is inserted if it is absent.
    #[inline]
    pub(super) fn set_key(&mut self, id: I, key: f32) -> Result<(), Error> {
        let entry = HeapEntry { key, id };
        if self.positions.len() <= id.index() {
            self.positions.resize(id.index() + 1, u32::NONE)?;
        }
        if self.positions[id].is_none() {
            self.entries.append(&[entry])?;
            self.positions[id] = self.entries.len() as u32 - 1;
        }
        self.sift_entry(self.positions[id] as usize, entry);
        Ok(())
    }

    /// Removes `id` if it is present.
    pub(super) fn remove(&mut self, id: I) {
        let position = self.positions.get(id).copied().unwrap_or(u32::NONE);
        if position.is_none() {
            return;
        }
        self.positions[id] = u32::NONE;
        let last_position = self.entries.len() - 1;
        let last_entry = self.entries[last_position];
        truncate_list(&mut self.entries, last_position);
        if position.index() < last_position {
            self.sift_entry(position.index(), last_entry);
        }
    }

    /// Divides every key by `divisor`, which must be positive to preserve the heap order.
    pub(super) fn divide_keys(&mut self, divisor: f32) {
        for entry in self.entries.iter_mut() {
            entry.key /= divisor;
        }
    }

    /// Stores `entry` at the vacant `position`, sifted up or down to restore the heap order.
    #[inline]
    fn sift_entry(&mut self, mut position: usize, entry: HeapEntry<I>) {
        loop {
            let parent = position.saturating_sub(1) / 2;
            let next_position = if position > 0 && self.entries[parent].key < entry.key {
                parent
            } else {
                let key_at = |position: usize| {
                    self.entries
                        .get(position)
                        .map_or(f32::NEG_INFINITY, |entry| entry.key)
                };
                let left_child = 2 * position + 1;
                let max_child =
                    left_child + usize::from(key_at(left_child + 1) > key_at(left_child));
                if key_at(max_child) > entry.key {
                    max_child
                } else {
                    break;
                }
            };
            self.store_entry(position, self.entries[next_position]);
            position = next_position;
        }
        self.store_entry(position, entry);
    }

    #[inline(always)]
    fn store_entry(&mut self, position: usize, entry: HeapEntry<I>) {
        self.entries[position] = entry;
        self.positions[entry.id] = position as u32;
    }
}
