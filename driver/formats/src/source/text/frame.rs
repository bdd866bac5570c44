//! A located frame of a text file, and parsing this rank's partition of its rows.

use kohort_model::communicator::Communicator;
use kohort_model::frame::Particles;
use kohort_model::{Result, ensure};

use super::format::TextHeader;
use super::lines::{LinePosition, LineReader};
use super::row_limit::RowLimit;
use super::rows::RowParser;
use super::{parallel_scan, partition};

/// A file holds a single frame if it is at most this multiple of the estimated frame size.
const MAX_SINGLE_FRAME_RATIO: f64 = 1.5;

/// The header of a frame, and the location of its rows.
pub struct TextFrame {
    pub text_header: TextHeader,
    pub rows_start: LinePosition,
    /// The end offset of the rows, once they have been scanned and if they can be read again.
    pub rows_end: Option<u64>,
}

impl TextFrame {
    /// Parses this rank's partition before the end of the frame is known, and returns whether that
    /// succeeded. `row_bytes` is the mean row length of an earlier frame. Collective.
    pub fn parse_speculatively(
        &mut self,
        lines: &mut LineReader,
        row_bytes: Option<f64>,
        communicator: &Communicator,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<bool> {
        if self.rows_end.is_some() {
            return Ok(false);
        }
        let Some(estimated_bytes) = self.estimate_bytes(lines, row_bytes, communicator) else {
            return Ok(false);
        };
        let TextHeader {
            layout, row_limit, ..
        } = &mut self.text_header;
        let parser = RowParser::new(layout, columns)?;
        let is_accepted = partition::read_speculatively(
            lines,
            row_limit,
            layout,
            estimated_bytes,
            communicator,
            |lines, local_limit| parser.read_rows(lines, local_limit, particles),
        )?;
        if !is_accepted {
            particles.clear(columns.len());
        }
        Ok(row_limit.is_done())
    }

    /// Estimates the size of the rows, if that is possible before they are scanned. Collective.
    fn estimate_bytes(
        &self,
        lines: &mut LineReader,
        row_bytes: Option<f64>,
        communicator: &Communicator,
    ) -> Option<u64> {
        let (_, file_bytes) = lines.file()?;
        let atom_count = self.text_header.header.atom_count as f64;
        let remaining_bytes = file_bytes.saturating_sub(self.rows_start.offset);
        if let Some(row_bytes) = row_bytes {
            return Some(remaining_bytes.min((atom_count * row_bytes) as u64));
        }
        // The first rows are too small a sample to partition a frame, but they show whether it is
        // the only one.
        let is_only_frame = lines.estimate_row_bytes().is_ok_and(|row_bytes| {
            remaining_bytes as f64 <= MAX_SINGLE_FRAME_RATIO * atom_count * row_bytes
        });
        communicator.any(is_only_frame).then_some(remaining_bytes)
    }

    /// Calls `read_rows` on this rank's partition of the rows, which end at `end_offset`.
    pub fn read_partition(
        &self,
        lines: &mut LineReader,
        end_offset: u64,
        communicator: &Communicator,
        mut read_rows: impl FnMut(&mut LineReader, &mut RowLimit) -> Result<()>,
    ) -> Result<()> {
        let start_offset = self.rows_start.offset;
        let local_range = communicator.local_range(end_offset - start_offset);
        let create_limit = |offset| RowLimit::ALL.with_end_offset(start_offset + offset);
        if local_range.start > 0 {
            let has_lines = lines.seek_near(start_offset + local_range.start)?;
            if !has_lines {
                return Ok(());
            }
            let outcome = read_rows(lines, &mut create_limit(local_range.end));
            if outcome.is_ok() {
                return Ok(());
            }
        }
        // The lines before a partition are counted only after an error, to find its line number.
        lines.seek(self.rows_start)?;
        parallel_scan::skip_rows(
            lines,
            &mut create_limit(local_range.start),
            &self.text_header.layout,
        )?;
        read_rows(lines, &mut create_limit(local_range.end))?;
        ensure!(
            local_range.start == 0,
            "the file has changed, or could not be read at first"
        );
        Ok(())
    }
}
