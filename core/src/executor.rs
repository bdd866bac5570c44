//! Caller-supplied parallelism and cancellation.

/// Runs data-parallel loops. Results do not depend on how it schedules them.
pub trait Executor {
    /// The number of items in a chunk.
    const CHUNK_LEN: usize = 1024;

    /// Calls `task` for each chunk of `items`, in any order, with the index of its first item.
    fn for_each_chunk<T: Send>(&self, items: &mut [T], task: impl Fn(usize, &mut [T]) + Sync);

    /// Calls `task` for each item, with its index.
    fn for_each<T: Send>(&self, items: &mut [T], task: impl Fn(usize, &mut T) + Sync) {
        self.for_each_chunk(items, |start, chunk| {
            for (index, item) in (start..).zip(chunk) {
                task(index, item);
            }
        });
    }

    /// Returns whether the growth of a surface should stop as soon as its mesh is valid.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// An [`Executor`] that runs on the calling thread and is never interrupted.
pub struct SerialExecutor;

impl Executor for SerialExecutor {
    fn for_each_chunk<T: Send>(&self, items: &mut [T], task: impl Fn(usize, &mut [T]) + Sync) {
        for (chunk_index, chunk) in items.chunks_mut(Self::CHUNK_LEN).enumerate() {
            task(chunk_index * Self::CHUNK_LEN, chunk);
        }
    }
}
