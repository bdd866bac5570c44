//! A [`Memory`] on the heap, for programs that have an allocator.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

use crate::error::Error;
use crate::memory::{List, Memory};

/// Lets a program advise its operating system about new allocations, for example to use huge
/// pages.
pub trait AllocationHook {
    /// Receives each new allocation before anything is written to it.
    fn on_allocate<T>(allocation: &mut [MaybeUninit<T>]);
}

/// The [`AllocationHook`] that does nothing.
pub struct NoAllocationHook;

impl AllocationHook for NoAllocationHook {
    fn on_allocate<T>(_: &mut [MaybeUninit<T>]) {}
}

/// A [`Memory`] whose lists grow as needed. A failed allocation returns [`Error::Full`].
pub struct HeapMemory<H = NoAllocationHook>(PhantomData<fn() -> H>);

impl<H: AllocationHook> Memory for HeapMemory<H> {
    type PerNeuron<T: Copy> = FallibleVec<T, H>;
    type PerSite<T: Copy> = FallibleVec<T, H>;
    type PerImage<T: Copy> = FallibleVec<T, H>;
    type BoundedList<T: Copy> = FallibleVec<T, H>;
    type Sample<T: Copy> = FallibleVec<T, H>;
    type SettleSample<T: Copy> = FallibleVec<T, H>;
    type Table<T: Copy> = FallibleVec<T, H>;
}

/// A `Vec` that returns [`Error::Full`] when an allocation fails.
pub struct FallibleVec<T, H = NoAllocationHook> {
    items: Vec<T>,
    hook: PhantomData<fn() -> H>,
}

impl<T, H> Default for FallibleVec<T, H> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            hook: PhantomData,
        }
    }
}

impl<T, H> Deref for FallibleVec<T, H> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T, H> DerefMut for FallibleVec<T, H> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T: Copy, H: AllocationHook> FallibleVec<T, H> {
    /// Ensures capacity for `len` items in total.
    #[inline]
    fn try_reserve(&mut self, len: usize) -> Result<(), Error> {
        if len > self.items.capacity() {
            self.reallocate(len.max(2 * self.items.capacity()))?;
        }
        Ok(())
    }

    /// Moves the items to a new allocation, so that the hook sees it before its first write.
    #[cold]
    fn reallocate(&mut self, capacity: usize) -> Result<(), Error> {
        let mut items = Vec::new();
        items.try_reserve_exact(capacity).map_err(|_| Error::Full)?;
        H::on_allocate(items.spare_capacity_mut());
        items.extend_from_slice(&self.items);
        self.items = items;
        Ok(())
    }
}

impl<T: Copy, H: AllocationHook> List<T> for FallibleVec<T, H> {
    // A link of the cell table has 30 bits for an index.
    const CAPACITY: usize = 1 << 30;

    fn resize(&mut self, len: usize, value: T) -> Result<(), Error> {
        self.try_reserve(len)?;
        self.items.resize(len, value);
        Ok(())
    }

    #[inline]
    fn append(&mut self, items: &[T]) -> Result<(), Error> {
        self.try_reserve(self.len() + items.len())?;
        self.items.extend_from_slice(items);
        Ok(())
    }

    fn clear(&mut self) {
        self.items.clear();
    }
}
