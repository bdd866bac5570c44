//! The core's parallel loops, on this rank's threads.

use kohort_core::Executor;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use rayon::prelude::*;

/// For loops that take microseconds for each neuron.
pub(crate) type NeuronExecutor = ChunkExecutor<32>;
/// For loops that copy a value for each atom.
pub(super) type AtomExecutor = ChunkExecutor<MIN_ATOMS_PER_TASK>;

/// With fewer chunks, waking other threads costs more than it saves.
const MIN_PARALLEL_CHUNK_COUNT: usize = 3;

/// Runs each chunk of `CHUNK_LEN` items as a task.
pub(crate) struct ChunkExecutor<const CHUNK_LEN: usize>;

impl<const CHUNK_LEN: usize> Executor for ChunkExecutor<CHUNK_LEN> {
    const CHUNK_LEN: usize = CHUNK_LEN;

    fn for_each_chunk<T: Send>(&self, items: &mut [T], task: impl Fn(usize, &mut [T]) + Sync) {
        let run_chunk = |(index, chunk): (usize, &mut [T])| task(index * CHUNK_LEN, chunk);
        if items.len().div_ceil(CHUNK_LEN) < MIN_PARALLEL_CHUNK_COUNT {
            items.chunks_mut(CHUNK_LEN).enumerate().for_each(run_chunk);
        } else {
            items
                .par_chunks_mut(CHUNK_LEN)
                .enumerate()
                .for_each(run_chunk);
        }
    }
}
