//! Parallel processing of frames for a sequential consumer.

use kohort_formats::result::ResultReader;
use kohort_model::Result;
use kohort_model::record::Record;
use rayon::prelude::*;

/// The approximate total number of neurons in a batch of frames, which bounds its memory.
const NEURONS_PER_BATCH: usize = 1 << 19;
/// Larger batches are no faster.
const MAX_FRAMES_PER_THREAD: usize = 16;

/// Applies `transform` to the index and the record of each of `frame_indices`, on all threads, and
/// yields the results in order.
pub fn map_frames_parallel<T: Send>(
    reader: &ResultReader,
    frame_indices: &[usize],
    transform: impl Fn(usize, Record) -> Result<T> + Sync,
) -> impl Iterator<Item = Result<T>> {
    let frames_per_batch = (NEURONS_PER_BATCH / reader.run_metadata().neuron_count())
        .clamp(1, MAX_FRAMES_PER_THREAD * rayon::current_num_threads());
    frame_indices
        .chunks(frames_per_batch)
        .flat_map(move |batch| {
            // Parallel reads would only contend for the HDF5 library's lock.
            let records: Vec<_> = batch
                .iter()
                .map(|&frame_index| reader.read_record(frame_index))
                .collect();
            batch
                .par_iter()
                .zip(records)
                .map(|(&frame_index, record)| transform(frame_index, record?))
                .collect::<Vec<_>>()
        })
}
