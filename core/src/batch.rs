//! Fixed-size batches of atoms, in the layout that the kernels work on.

use fearless_simd::Simd;

use crate::atoms::Atom;
use crate::number::Number;
use crate::vector::Point;

/// The number of atoms that the kernels process at a time. A `u64` has one bit for each.
pub const BATCH_SIZE: usize = 64;

/// A batch of vectors, with one array for each axis.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct VectorBatch<S>(pub(crate) [[S; BATCH_SIZE]; 3]);

impl<S: Number> VectorBatch<S> {
    pub(crate) const ZERO: Self = Self([[S::ZERO; BATCH_SIZE]; 3]);

    /// Loads up to a batch of `vectors`. The padding is copies of the first vector, which change no
    /// minimum or maximum.
    #[inline(always)]
    pub(crate) fn load(&mut self, vectors: &[Point<S>]) {
        if let Some(full_batch) = vectors.first_chunk::<BATCH_SIZE>() {
            #[expect(
                clippy::needless_range_loop,
                reason = "both branches vectorize in this form"
            )]
            for index in 0..BATCH_SIZE {
                self.set(index, full_batch[index]);
            }
        } else if let Some(first) = vectors.first() {
            for index in 0..BATCH_SIZE {
                self.set(index, *vectors.get(index).unwrap_or(first));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Point<S> {
        [self.0[0][index], self.0[1][index], self.0[2][index]]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize, vector: Point<S>) {
        self.0[0][index] = vector[0];
        self.0[1][index] = vector[1];
        self.0[2][index] = vector[2];
    }
}

/// A batch of atoms whose winners are known, ready to be accumulated.
pub struct AtomBatch<'a, S> {
    /// The offset of each atom from its site.
    pub(crate) offsets: &'a VectorBatch<S>,
    pub(crate) velocities: &'a VectorBatch<S>,
    pub(crate) masses: &'a [S; BATCH_SIZE],
    pub(crate) dofs: &'a [S; BATCH_SIZE],
    /// Whether all atoms have the mass and the degrees of freedom of the first.
    pub(crate) is_uniform: bool,
    /// The slot that each atom is added to; see [`crate::scales`].
    pub(crate) slots: &'a [u32; BATCH_SIZE],
    /// The number of atoms. The entries after them are padding.
    pub(crate) len: usize,
}

impl<S: Number> AtomBatch<'_, S> {
    /// Returns the atom at `index`, with its offset as its position.
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Atom<S> {
        Atom {
            position: self.offsets.get(index),
            velocity: self.velocities.get(index),
            mass: self.masses[index],
            dof: self.dofs[index],
        }
    }
}

/// Returns the first batch of `items` in place. If there are fewer, copies them to the start of
/// `buffer` and returns that.
#[inline(always)]
pub(crate) fn pad_to_batch<'a, T: Copy>(
    items: &'a [T],
    buffer: &'a mut [T; BATCH_SIZE],
) -> &'a [T; BATCH_SIZE] {
    if let Some(full_batch) = items.first_chunk() {
        return full_batch;
    }
    for (destination, item) in buffer.iter_mut().zip(items) {
        *destination = *item;
    }
    buffer
}

/// Prefetches the batch of `items` that begins at `start`. The hardware prefetcher does not run far
/// enough ahead.
#[inline(always)]
pub(crate) fn prefetch_batch<V: Simd, T>(simd: V, items: &[T], start: usize) {
    const CACHE_LINE_BYTES: usize = 64;
    if let Some(batch) = items.get(start..start + BATCH_SIZE) {
        for offset in (0..size_of::<T>() * BATCH_SIZE).step_by(CACHE_LINE_BYTES) {
            prefetch_address(simd, batch.as_ptr().cast::<i8>().wrapping_add(offset));
        }
    }
}

/// Prefetches the item at `index`, which may be out of range.
#[inline(always)]
pub(crate) fn prefetch_item<V: Simd, T>(simd: V, items: &[T], index: usize) {
    prefetch_address(simd, items.as_ptr().wrapping_add(index).cast());
}

#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "only x86 has a stable prefetch")
)]
fn prefetch_address<V: Simd>(simd: V, address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

        fearless_simd::kernel!(
            #[inline(always)]
            fn prefetch_line(sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address);
            }
        );
        if let Some(sse2) = simd.level().as_sse2() {
            prefetch_line(sse2, address);
        }
    }
}

/// Iterates over the indices of the set bits of `mask`, in ascending order.
#[inline(always)]
pub(crate) fn set_bit_indices(mut mask: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        // The remainder lets the compiler drop the bounds checks of batch arrays.
        let index = mask.trailing_zeros() as usize % BATCH_SIZE;
        mask &= mask - 1;
        Some(index)
    })
}
