//! Appending to a `Vec` from several threads.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Exposes the spare capacity of a vector. On drop, the written values are appended if they are
/// contiguous.
pub struct Appender<'a, T> {
    vector: &'a mut Vec<T>,
    state: AppendState,
}

#[derive(Default)]
struct AppendState {
    written_count: AtomicUsize,
    /// The end of the last slot that was written.
    written_end: AtomicUsize,
}

impl<'a, T> Appender<'a, T> {
    pub fn new(vector: &'a mut Vec<T>) -> Self {
        Self {
            vector,
            state: AppendState::default(),
        }
    }

    /// Returns slots for the entire spare capacity.
    pub fn slots(&mut self) -> Slots<'_, T> {
        self.state = AppendState::default();
        Slots {
            slots: self.vector.spare_capacity_mut(),
            start_index: 0,
            written_count: 0,
            state: &self.state,
        }
    }
}

impl<T> Drop for Appender<'_, T> {
    #[expect(
        unsafe_code,
        reason = "zeroing the spare capacity would be an extra pass over memory, on one thread"
    )]
    fn drop(&mut self) {
        let written_count = *self.state.written_count.get_mut();
        if written_count == *self.state.written_end.get_mut() {
            // SAFETY: no slot is counted twice, so every one of the first `written_count` has been
            // written.
            unsafe { self.vector.set_len(self.vector.len() + written_count) }
        }
    }
}

/// A range of the spare capacity of an [`Appender`].
pub struct Slots<'a, T> {
    slots: &'a mut [MaybeUninit<T>],
    /// The index of the first slot in the spare capacity.
    start_index: usize,
    written_count: usize,
    state: &'a AppendState,
}

impl<T> Slots<'_, T> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Removes and returns the first `len` slots. No slot may have been written.
    pub fn split_off(&mut self, len: usize) -> Self {
        assert_eq!(self.written_count, 0);
        let slots = self
            .slots
            .split_off_mut(..len)
            .expect("`len` is at most the number of slots");
        self.start_index += len;
        Self {
            slots,
            start_index: self.start_index - len,
            written_count: 0,
            state: self.state,
        }
    }

    /// Writes to the next slots.
    #[inline(always)]
    pub fn extend(&mut self, values: impl ExactSizeIterator<Item = T>) {
        let slots = &mut self.slots[self.written_count..][..values.len()];
        self.written_count += slots
            .iter_mut()
            .zip(values)
            .map(|(slot, value)| _ = slot.write(value))
            .fold(0, |count, ()| count + 1);
    }
}

impl<T> Drop for Slots<'_, T> {
    fn drop(&mut self) {
        if self.written_count > 0 {
            self.state
                .written_count
                .fetch_add(self.written_count, Relaxed);
            self.state
                .written_end
                .fetch_max(self.start_index + self.written_count, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes to two ranges of two slots, in reverse order, and returns the vector.
    fn append_ranges(first_values: &[u8], second_values: &[u8]) -> Vec<u8> {
        let mut vector = Vec::with_capacity(9);
        vector.push(0);
        let mut appender = Appender::new(&mut vector);
        let mut slots = appender.slots();
        let mut first_slots = slots.split_off(2);
        let mut second_slots = slots.split_off(2);
        second_slots.extend(second_values.iter().copied());
        first_slots.extend(first_values.iter().copied());
        drop((first_slots, second_slots, slots));
        drop(appender);
        vector
    }

    #[test]
    fn only_contiguous_values_are_appended() {
        assert_eq!(append_ranges(&[1, 2], &[3]), [0, 1, 2, 3]);
        assert_eq!(append_ranges(&[1], &[]), [0, 1]);
        assert_eq!(append_ranges(&[1], &[3, 4]), [0]);
        assert_eq!(append_ranges(&[], &[3, 4]), [0]);
    }
}
