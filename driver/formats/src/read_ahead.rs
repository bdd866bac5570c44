//! Prefetching the next frame into the page cache while the current one is mapped.

use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A shorter read is not recorded.
const MIN_TRACKED_BYTES: u64 = 4096;
/// The kernel's own readahead is sufficient for a smaller frame.
const MIN_PREFETCH_BYTES: u64 = 1 << 20;

/// A file that is read frame by frame.
///
/// The next frame's reads are predicted by adding the stride between the last two frames to the
/// current frame's. That holds for any format, any range of atoms and any step between frames.
pub(crate) struct FrameFile {
    file: Arc<File>,
    history: Mutex<ReadHistory>,
}

#[derive(Default)]
struct ReadHistory {
    /// The byte ranges that were read in the current frame.
    ranges: Vec<Range<u64>>,
    /// The end of the previous frame's last range.
    previous_end: Option<u64>,
}

impl ReadHistory {
    /// Ends the current frame, and returns the byte ranges that the next one is expected to read.
    fn predict_next_frame(&mut self) -> Vec<Range<u64>> {
        let ranges = merge_ranges(std::mem::take(&mut self.ranges));
        let end = ranges.last().map(|range| range.end);
        let previous_end = std::mem::replace(&mut self.previous_end, end);
        let stride = match (previous_end, end) {
            (Some(previous_end), Some(end)) if previous_end <= end => end - previous_end,
            _ => return Vec::new(),
        };
        ranges
            .into_iter()
            .map(|range| range.start + stride..range.end + stride)
            .collect()
    }
}

/// Sorts `ranges`, and merges those that overlap or are adjacent.
fn merge_ranges(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut merged = Vec::<Range<u64>>::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

impl FrameFile {
    pub fn new(file: File) -> Self {
        Self {
            file: Arc::new(file),
            history: Mutex::default(),
        }
    }

    fn lock_history(&self) -> MutexGuard<'_, ReadHistory> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The file, for reads that do not predict the next frame, such as those of headers.
    pub fn untracked(&self) -> &File {
        &self.file
    }

    /// Records a read of `byte_count` bytes at `address`, and returns the file.
    pub fn track_read(&self, address: u64, byte_count: u64) -> &File {
        if byte_count >= MIN_TRACKED_BYTES {
            self.lock_history()
                .ranges
                .push(address..address.saturating_add(byte_count));
        }
        &self.file
    }

    /// Marks the end of a frame's reads, and starts prefetching the next frame.
    pub fn end_frame(&self) {
        let ranges = self.lock_history().predict_next_frame();
        let byte_count: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        if byte_count >= MIN_PREFETCH_BYTES {
            prefetch_ranges(&self.file, ranges);
        }
    }
}

#[cfg(target_os = "linux")]
fn prefetch_ranges(file: &Arc<File>, ranges: Vec<Range<u64>>) {
    use rustix::fs::{Advice, fadvise};

    /// One call fetches at most the device's readahead window, whose default is at least this size.
    const READ_AHEAD_BYTES: u64 = 128 << 10;

    if let Some(longest) = ranges.iter().max_by_key(|range| range.end - range.start)
        && is_cached(file, longest.start.midpoint(longest.end))
    {
        return;
    }
    // `fadvise` blocks while the device's queue is full, so it runs on its own thread. Errors are
    // ignored, since they only cost time.
    let file = Arc::clone(file);
    let _ = std::thread::Builder::new().spawn(move || {
        for range in ranges {
            for start in range.clone().step_by(READ_AHEAD_BYTES as usize) {
                let byte_count = READ_AHEAD_BYTES.min(range.end - start);
                let _ = fadvise(&file, start, byte_count.try_into().ok(), Advice::WillNeed);
            }
        }
    });
}

/// Whether the byte at `address` is in the page cache.
#[cfg(target_os = "linux")]
fn is_cached(file: &File, address: u64) -> bool {
    use rustix::io::{IoSliceMut, ReadWriteFlags, preadv2};

    let mut byte = [0];
    preadv2(
        file,
        &mut [IoSliceMut::new(&mut byte)],
        address,
        ReadWriteFlags::NOWAIT,
    )
    .is_ok()
}

#[cfg(not(target_os = "linux"))]
fn prefetch_ranges(_: &Arc<File>, _: Vec<Range<u64>>) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn next_frame_is_predicted_one_stride_later() {
        let mut history = ReadHistory::default();
        let mut read_frame = |ranges: &[Range<u64>]| {
            history.ranges = ranges.into();
            history.predict_next_frame()
        };
        assert_eq!(read_frame(&[0..8, 150..170, 100..120]), []);
        assert_eq!(
            read_frame(&[1150..1170, 1110..1120, 1100..1110]),
            [2100..2120, 2150..2170]
        );
        assert_eq!(read_frame(&[]), []);
        assert_eq!(read_frame(&[900..910, 920..930]), []);
        assert_eq!(
            read_frame(&[100..110, 120..130]),
            [],
            "a file that is read backwards is not prefetched"
        );
    }
}
