//! Parallel execution of the core's surface algorithms.

use kohort_core::surface::Executor;
use kohort_model::execution::CancellationToken;
use rayon::prelude::*;

/// Runs on the current thread pool, until `cancellation` requests a stop.
#[derive(Default)]
pub(super) struct RayonExecutor {
    pub cancellation: CancellationToken,
}

impl Executor for RayonExecutor {
    fn for_each_chunk<T: Send>(&self, items: &mut [T], work: impl Fn(usize, &mut [T]) + Sync) {
        items
            .par_chunks_mut(Self::CHUNK_LEN)
            .enumerate()
            .for_each(|(index, chunk)| work(index * Self::CHUNK_LEN, chunk));
    }

    fn is_interrupted(&self) -> bool {
        self.cancellation.is_cancelled()
    }
}
