//! Counters that decay together in constant time.

use super::ids::Id;
use super::indexed_heap::IndexedMaxHeap;
use super::memory::ThreadSafeMemory;
use crate::Error;

/// Stored values are renormalized when their scale exceeds this, well before they overflow `f32`.
/// It is a power of two, so that the division is exact.
const MAX_SCALE: f64 = (1_u64 << 40) as f64;

/// Counters with exponential decay, and with access to the maximum and minimum without a scan.
///
/// Decay only increases the scale by which later additions are multiplied. Stored values therefore
/// never decrease by themselves, so the keys of the min-heap may be stale lower bounds, and are
/// refreshed only at its root when the minimum is requested.
pub(super) struct DecayingCounters<M: ThreadSafeMemory, I: Id> {
    max_heap: IndexedMaxHeap<M, I>,
    /// Its keys are the negated values.
    min_heap: IndexedMaxHeap<M, I>,
    /// The ratio of a stored value to the counter's value.
    scale: f64,
}

impl<M: ThreadSafeMemory, I: Id> Default for DecayingCounters<M, I> {
    fn default() -> Self {
        Self {
            max_heap: IndexedMaxHeap::default(),
            min_heap: IndexedMaxHeap::default(),
            scale: 1.0,
        }
    }
}

impl<M: ThreadSafeMemory, I: Id> DecayingCounters<M, I> {
    /// Returns the value of a counter, or zero if it is absent.
    pub(super) fn get(&self, id: I) -> f32 {
        self.stored_value(id) / self.scale as f32
    }

    pub(super) fn set(&mut self, id: I, value: f32) -> Result<(), Error> {
        self.min_heap.set_key(id, -value * self.scale as f32)?;
        self.max_heap.set_key(id, value * self.scale as f32)
    }

    /// Adds a non-negative `amount` to a counter that has been set.
    #[inline]
    pub(super) fn add(&mut self, id: I, amount: f32) -> Result<(), Error> {
        self.max_heap
            .set_key(id, self.stored_value(id) + amount * self.scale as f32)
    }

    pub(super) fn remove(&mut self, id: I) {
        self.max_heap.remove(id);
        self.min_heap.remove(id);
    }

    /// Multiplies every counter by `factor`.
    #[inline]
    pub(super) fn apply_decay(&mut self, factor: f64) {
        self.scale /= factor;
        if self.scale > MAX_SCALE {
            self.max_heap.divide_keys(MAX_SCALE as f32);
            self.min_heap.divide_keys(MAX_SCALE as f32);
            self.scale /= MAX_SCALE;
        }
    }

    /// Returns the ID of the counter with the maximum value.
    pub(super) fn find_max(&self) -> Option<I> {
        self.max_heap.peek().map(|entry| entry.id)
    }

    /// Returns the ID of the counter with the minimum value.
    pub(super) fn find_min(&mut self) -> Result<Option<I>, Error> {
        while let Some(root) = self.min_heap.peek() {
            let current_key = -self.stored_value(root.id);
            if current_key >= root.key {
                return Ok(Some(root.id));
            }
            self.min_heap.set_key(root.id, current_key)?;
        }
        Ok(None)
    }

    #[inline]
    fn stored_value(&self, id: I) -> f32 {
        self.max_heap.key(id).unwrap_or_default()
    }
}
