//! A single-pass, multithreaded scan of the rows of a seekable file.
//!
//! Each thread reads a segment of the file and counts its rows. It then receives a token from the
//! previous segment, which gives it the line number and atom index of its first row and whether the
//! frame ends in the segment, and forwards the token. It can therefore parse the text while that is
//! in its cache, directly into the final slots.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use fearless_simd::Level;
use kohort_model::Result;
use memchr::{memchr, memrchr};
use rayon::prelude::*;

use super::layout::ColumnLayout;
use super::line_counts::LineCounts;
use super::line_span::LineSpan;
use super::lines::{LinePosition, LineReader};
use super::row_limit::RowLimit;

/// A shorter segment does not amortize the synchronization.
const MIN_SEGMENT_BYTES: u64 = 1 << 15;
/// A longer segment does not fit in the cache of a core.
const MAX_SEGMENT_BYTES: u64 = 1 << 18;
/// The target number of segments per thread, for load balancing.
const SEGMENTS_PER_THREAD: u64 = 8;
/// The number of bytes that are read beyond a segment to find the end of its last line.
const OVERLAP_BYTES: u64 = 1 << 12;
/// How long a thread spins for the token. A thread that blocks wakes so late that its successor
/// would block too, so it blocks only during slow disk reads.
const SPIN_DURATION: Duration = Duration::from_micros(500);

/// Storage for parsed rows that can be divided among threads.
pub trait RowDestination: Send {
    /// Returns the number of rows that fit.
    fn row_capacity(&self) -> u64;

    /// Removes and returns the storage for the first `row_count` rows.
    fn split_off(&mut self, row_count: u64) -> Self;
}

/// Skipped rows need no storage.
impl RowDestination for () {
    fn row_capacity(&self) -> u64 {
        u64::MAX
    }

    fn split_off(&mut self, _: u64) {}
}

/// Skips the lines within `row_limit`, in parallel if there are enough.
pub fn skip_rows(
    lines: &mut LineReader,
    row_limit: &mut RowLimit,
    layout: &ColumnLayout,
) -> Result<()> {
    loop {
        scan_rows(lines, row_limit, layout, (), || |_: LineSpan, ()| Ok(()))?;
        if row_limit.read_block(lines, layout)?.is_none() {
            return Ok(());
        }
    }
}

/// Consumes lines within `row_limit`. Each thread calls `create_worker` once, and passes that
/// worker its segments with their part of `destination`.
///
/// Streams, input that is too short for threads, and irregular segments are left to the caller.
pub fn scan_rows<D: RowDestination, W: FnMut(LineSpan, D) -> Result<()>>(
    lines: &mut LineReader,
    row_limit: &mut RowLimit,
    layout: &ColumnLayout,
    destination: D,
    create_worker: impl Fn() -> W + Sync,
) -> Result<()> {
    let thread_count = rayon::current_num_threads() as u64;
    let start = lines.position();
    if thread_count == 1 || lines.file().is_none() || row_limit.stops_at(start.offset) {
        return Ok(());
    }
    let row_bytes = lines.estimate_row_bytes()?;
    let Some((file, file_len)) = lines.file() else {
        return Ok(());
    };
    let expected_bytes = row_limit
        .estimate_remaining_bytes(start.offset, row_bytes)
        .min((destination.row_capacity() as f64 * row_bytes) as u64)
        .min(file_len.saturating_sub(start.offset));
    let worker_count = thread_count.min(expected_bytes / (2 * MIN_SEGMENT_BYTES)) as usize;
    if worker_count < 2 {
        return Ok(());
    }
    let (token_sender, token_receiver) = sync_channel(1);
    let _ = token_sender.send(ScanToken {
        position: ScanPosition {
            next_line: start,
            row_limit: *row_limit,
        },
        destination,
    });
    let segment_bytes = expected_bytes / (SEGMENTS_PER_THREAD * thread_count);
    let scan = ParallelScan {
        file,
        file_len,
        layout,
        simd_level: lines.simd_level(),
        segment_bytes: segment_bytes.clamp(MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES),
        next_segment: Mutex::new((start.offset, token_receiver)),
    };
    let (end, result) = (0..worker_count)
        .into_par_iter()
        .with_max_len(1)
        .filter_map(|_| scan.scan_segments(create_worker()))
        .min_by_key(|(position, _)| position.next_line.offset)
        .expect("the last holder of the token returns a position");
    drop(scan);
    result?;
    *row_limit = end.row_limit;
    lines.seek(end.next_line)
}

/// The progress of a scan.
#[derive(Clone, Copy)]
struct ScanPosition {
    next_line: LinePosition,
    row_limit: RowLimit,
}

/// The state that each segment passes to the next.
struct ScanToken<D> {
    position: ScanPosition,
    /// The storage for the rows from `position` on.
    destination: D,
}

struct ParallelScan<'a, D> {
    file: &'a File,
    file_len: u64,
    layout: &'a ColumnLayout,
    simd_level: Level,
    segment_bytes: u64,
    /// The offset of the next unclaimed segment, and the receiver of its token.
    next_segment: Mutex<(u64, Receiver<ScanToken<D>>)>,
}

impl<D: RowDestination> ParallelScan<'_, D> {
    /// Processes segments until the scan ends. If it ends in a segment of this thread, returns the
    /// position and the result.
    fn scan_segments(
        &self,
        mut worker: impl FnMut(LineSpan, D) -> Result<()>,
    ) -> Option<(ScanPosition, Result<()>)> {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        BUFFER.with_borrow_mut(|buffer| {
            loop {
                let (token_sender, next_receiver) = sync_channel(1);
                let (offset, token_receiver) = self.claim_segment(next_receiver);
                let (text_offset, text) = self.read_segment(offset, buffer).unwrap_or_default();
                let counts = LineCounts::from_text(self.simd_level, text);

                let ScanToken {
                    position: start,
                    mut destination,
                } = receive_token(&token_receiver)?;
                if text_offset != start.next_line.offset {
                    return Some((start, Ok(())));
                }
                let end = self.advance_position(start, text, counts);
                let byte_count = (end.next_line.offset - text_offset) as usize;
                let row_count = end.row_limit.row_count - start.row_limit.row_count;
                if byte_count == 0 || row_count > destination.row_capacity() {
                    return Some((start, Ok(())));
                }
                let segment_destination = destination.split_off(row_count);
                let token = ScanToken {
                    position: end,
                    destination,
                };
                let is_last = byte_count < text.len() || token_sender.send(token).is_err();
                drop(token_sender);

                let span = LineSpan {
                    text: &text[..byte_count],
                    line: start.next_line.line,
                };
                match worker(span, segment_destination) {
                    Ok(()) if is_last => return Some((end, Ok(()))),
                    Ok(()) => {}
                    error => return Some((start, error)),
                }
            }
        })
    }

    /// Returns the offset and token receiver of the next segment, and stores `next_receiver` for
    /// its successor.
    fn claim_segment(
        &self,
        next_receiver: Receiver<ScanToken<D>>,
    ) -> (u64, Receiver<ScanToken<D>>) {
        let mut segment = self
            .next_segment
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let successor = (segment.0 + self.segment_bytes, next_receiver);
        std::mem::replace(&mut *segment, successor)
    }

    /// Advances `position` over the lines of `text` that belong to the frame.
    fn advance_position(
        &self,
        mut position: ScanPosition,
        text: &[u8],
        counts: Option<LineCounts>,
    ) -> ScanPosition {
        let offset = position.next_line.offset;
        let row_limit = &mut position.row_limit;
        let (byte_count, line_count) = match counts {
            Some(counts) if row_limit.accept_lines(counts, offset + text.len() as u64) => {
                (text.len(), counts.line_count)
            }
            _ => row_limit.accept_text(self.simd_level, text, offset, self.layout),
        };
        position.next_line.offset += byte_count as u64;
        position.next_line.line += line_count;
        position
    }

    /// Returns the offset and text of the lines that start in the segment at `offset`, except a
    /// last line that exceeds the overlap.
    fn read_segment<'b>(&self, offset: u64, buffer: &'b mut Vec<u8>) -> Option<(u64, &'b [u8])> {
        // The preceding byte shows whether a line starts exactly at `offset`.
        let read_offset = offset.checked_sub(1)?;
        let len = self
            .file_len
            .checked_sub(read_offset)?
            .min(self.segment_bytes + OVERLAP_BYTES) as usize;
        buffer.resize(buffer.len().max(len), 0);
        self.file
            .read_exact_at(&mut buffer[..len], read_offset)
            .ok()?;
        let text = &buffer[..len];
        let overlap_start = self.segment_bytes as usize;
        let first_newline = memchr(b'\n', text)?;
        let last_newline = match text
            .get(overlap_start..)
            .and_then(|overlap| memchr(b'\n', overlap))
        {
            Some(index) => overlap_start + index,
            None => memrchr(b'\n', text)?,
        };
        Some((
            offset + first_newline as u64,
            &text[first_newline + 1..=last_newline],
        ))
    }
}

/// Waits for the token. Returns `None` if the scan ended in an earlier segment.
fn receive_token<T>(receiver: &Receiver<T>) -> Option<T> {
    let start_time = Instant::now();
    loop {
        match receiver.try_recv() {
            Err(TryRecvError::Empty) if start_time.elapsed() < SPIN_DURATION => {
                std::thread::yield_now()
            }
            Err(TryRecvError::Empty) => return receiver.recv().ok(),
            result => return result.ok(),
        }
    }
}
