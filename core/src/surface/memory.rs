//! Caller-owned storage that threads can share, and operations on its lists.

use crate::point::Bounds;
use crate::{Error, Inline, List, Memory};

/// [`Memory`] whose lists can be shared between threads.
///
/// Per-sample data is stored in `Sample` lists. All other data is stored in
/// [`SyncList`](Self::SyncList)s, or in k-d trees over `PerNeuron` lists, which must have capacity
/// for one item per half-edge and per face.
pub trait ThreadSafeMemory:
    Memory<PerNeuron<u32>: Sync, PerNeuron<Bounds<f32>>: Sync> + Sized
{
    /// A list with capacity for one item per half-edge.
    type SyncList<T: Copy + Sync>: List<T> + Sync;
}

impl<const NEURONS: usize, const SITES: usize, const SAMPLE: usize, const TABLE: usize>
    ThreadSafeMemory for Inline<NEURONS, SITES, SAMPLE, TABLE>
{
    type SyncList<T: Copy + Sync> = heapless::Vec<T, SITES>;
}

#[cfg(feature = "alloc")]
impl<H: crate::AllocationHook> ThreadSafeMemory for crate::HeapMemory<H> {
    type SyncList<T: Copy + Sync> = crate::FallibleVec<T, H>;
}

/// The general-purpose list type of the memory `M`.
pub(super) type SyncList<M, T> = <M as ThreadSafeMemory>::SyncList<T>;

/// Creates a list of `len` copies of `value`.
pub(super) fn create_list<T: Copy, L: List<T>>(len: usize, value: T) -> Result<L, Error> {
    let mut list = L::default();
    list.resize(len, value)?;
    Ok(list)
}

/// Collects `items` into a new list.
pub(super) fn collect_list<T: Copy, L: List<T>>(
    items: impl IntoIterator<Item = T>,
) -> Result<L, Error> {
    let mut list = L::default();
    for item in items {
        list.append(&[item])?;
    }
    Ok(list)
}

/// Shortens `list` to at most `len` items.
pub(super) fn truncate_list<T: Copy>(list: &mut impl List<T>, len: usize) {
    if let Some(&filler) = list.get(len) {
        // Shrinking needs no capacity, so it cannot fail.
        let _ = list.resize(len, filler);
    }
}

/// Removes the items for which `predicate` is false, and preserves the order of the others.
pub(super) fn retain_items<T: Copy>(list: &mut impl List<T>, predicate: impl Fn(&T) -> bool) {
    let mut retained_count = 0;
    for index in 0..list.len() {
        list[retained_count] = list[index];
        retained_count += usize::from(predicate(&list[retained_count]));
    }
    truncate_list(list, retained_count);
}
