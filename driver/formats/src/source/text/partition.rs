//! Collective scans of a frame, in which each rank reads only its partition of the bytes.

use kohort_model::communicator::Communicator;
use kohort_model::{Result, ensure};

use super::layout::ColumnLayout;
use super::lines::{LinePosition, LineReader};
use super::parallel_scan::skip_rows;
use super::row_limit::RowLimit;

/// The number of bytes that every rank scans redundantly between two partitioned scans.
const SERIAL_SCAN_BYTES: u64 = 1 << 14;
/// The fraction of the estimated remaining bytes that is partitioned. A partition that extends past
/// the frame must be scanned again.
const PARTITIONED_FRACTION: f64 = 0.99;

/// Skips the rows within `row_limit`, or up to the end of the text. Collective.
pub fn skip_frame(
    lines: &mut LineReader,
    row_limit: &mut RowLimit,
    layout: &ColumnLayout,
    communicator: &Communicator,
) -> Result<()> {
    let start_offset = lines.position().offset;
    let initial_row_count = row_limit.row_count;
    let file_len = match lines.file() {
        Some((_, len)) if communicator.rank_count() > 1 => len,
        _ => return skip_rows(lines, row_limit, layout),
    };
    let skip = |lines: &mut LineReader, limit: &mut RowLimit| skip_rows(lines, limit, layout);
    loop {
        let serial_end = lines.position().offset + SERIAL_SCAN_BYTES;
        let result = row_limit.with_temporary_end(serial_end, |limit| skip(lines, limit));
        communicator.propagate_error(result)?;
        let offset = lines.position().offset;
        if row_limit.is_done() || offset < serial_end {
            return Ok(());
        }
        let scanned_bytes = (offset - start_offset) as f64;
        let scanned_rows = (row_limit.row_count - initial_row_count).max(1) as f64;
        let estimated_bytes = match row_limit.remaining_row_count() {
            Some(count) => PARTITIONED_FRACTION * count as f64 * scanned_bytes / scanned_rows,
            None if layout.key.is_some() => scanned_bytes * communicator.rank_count() as f64,
            None => f64::INFINITY,
        };
        let byte_count = (estimated_bytes as u64).min(file_len.saturating_sub(offset));
        if byte_count > SERIAL_SCAN_BYTES {
            let range = communicator.local_range(byte_count);
            let local_limit = row_limit.with_end_offset(offset + range.end);
            scan_partitions(
                lines,
                row_limit,
                range.start,
                local_limit,
                communicator,
                skip,
            )?;
        }
    }
}

/// Calls `read` on each rank's partition of a frame with a declared row count, assuming that the
/// rows take `estimated_bytes`. Returns whether this rank's rows belong to the frame. The
/// speculation succeeded if `row_limit` is done afterwards. Collective.
pub fn read_speculatively(
    lines: &mut LineReader,
    row_limit: &mut RowLimit,
    layout: &ColumnLayout,
    estimated_bytes: u64,
    communicator: &Communicator,
    read: impl FnOnce(&mut LineReader, &mut RowLimit) -> Result<()>,
) -> Result<bool> {
    let range = communicator.local_range(estimated_bytes);
    let row_count = row_limit.remaining_row_count().unwrap_or_default();
    let mean_row_count = row_count.div_ceil(communicator.rank_count() as u64);
    // The margin allows for rows of unequal length.
    let max_row_count = mean_row_count + mean_row_count / 8 + 64;
    // A rank does not know how many rows precede its own, so it stops at a line that could be the
    // next header.
    let mut local_limit = RowLimit::with_field_count(max_row_count, layout.names.len());
    if communicator.rank() + 1 != communicator.rank_count() {
        local_limit = local_limit.with_end_offset(lines.position().offset + range.end);
    }
    scan_partitions(
        lines,
        row_limit,
        range.start,
        local_limit,
        communicator,
        read,
    )
}

/// Calls `scan` on each rank's lines within `local_limit`, from `relative_start` bytes after the
/// current position. Then advances over the partitions that belong to the frame, and returns
/// whether this rank's does. Collective.
fn scan_partitions(
    lines: &mut LineReader,
    row_limit: &mut RowLimit,
    relative_start: u64,
    mut local_limit: RowLimit,
    communicator: &Communicator,
    scan: impl FnOnce(&mut LineReader, &mut RowLimit) -> Result<()>,
) -> Result<bool> {
    let mut position = lines.position();
    let scan_local_partition = || -> Result<[i64; 4]> {
        let offset = position.offset + relative_start;
        ensure!(
            lines.seek_near(offset)?,
            "no line starts near byte {offset}"
        );
        let start = lines.position();
        let initial_row_count = local_limit.row_count;
        scan(lines, &mut local_limit)?;
        let end = lines.position();
        let summary = [
            end.offset,
            end.line - start.line,
            local_limit.row_count - initial_row_count,
            u64::from(local_limit.is_past_end_offset(end.offset)),
        ];
        Ok(summary.map(|value| value as i64))
    };
    let mut summaries = vec![[0; 4]; communicator.rank_count()];
    // An error may lie beyond the frame. Otherwise it recurs once its line number is known.
    summaries[communicator.rank()] = scan_local_partition().unwrap_or_default();
    communicator.all_reduce_sum(summaries.as_flattened_mut());
    let mut accepted_count = 0;
    for summary in summaries {
        let [end_offset, line_count, row_count, reached_end] = summary.map(|value| value as u64);
        if end_offset == 0
            || row_limit
                .remaining_row_count()
                .is_some_and(|remaining_count| row_count > remaining_count)
        {
            break;
        }
        row_limit.row_count += row_count;
        accepted_count += 1;
        position = LinePosition {
            offset: end_offset,
            line: position.line + line_count,
        };
        if reached_end == 0 || row_limit.is_done() {
            break;
        }
    }
    lines.seek(position)?;
    Ok(communicator.rank() < accepted_count)
}
