//! Detection of the end of a frame's rows.

use fearless_simd::Level;
use kohort_model::Result;
use memchr::{memchr_iter, memrchr};

use super::fields::is_row;
use super::frame_marker::FrameMarker;
use super::layout::ColumnLayout;
use super::line_counts::LineCounts;
use super::line_span::LineSpan;
use super::lines::LineReader;

/// The size of the chunks whose rows are counted with vector instructions.
const COUNT_CHUNK_BYTES: usize = 1 << 12;

/// The conditions that end a range of rows, and the progress towards them.
#[derive(Clone, Copy, Debug)]
pub struct RowLimit {
    /// The row count that the header declares, if any.
    declared_count: Option<u64>,
    /// The value that all rows have in the key column, if that delimits the frame.
    key: Option<f64>,
    /// The field count of all rows, if that delimits the frame.
    field_count: Option<usize>,
    /// Whether a [`FrameMarker`] ends it.
    ends_at_marker: bool,
    /// Lines that start at or after this offset are excluded.
    end_offset: u64,
    /// The number of accepted rows.
    pub row_count: u64,
    /// Whether a line of the next frame has been seen.
    has_reached_next_frame: bool,
}

impl RowLimit {
    /// All rows to the end of the text.
    pub const ALL: Self = Self {
        declared_count: None,
        key: None,
        field_count: None,
        ends_at_marker: false,
        end_offset: u64::MAX,
        row_count: 0,
        has_reached_next_frame: false,
    };

    /// All rows up to a comment that starts another frame.
    pub const UNTIL_MARKER: Self = Self {
        ends_at_marker: true,
        ..Self::ALL
    };

    /// Accepts `row_count` rows.
    pub fn with_row_count(row_count: u64) -> Self {
        Self {
            declared_count: Some(row_count),
            ..Self::ALL
        }
    }

    /// Accepts consecutive rows with `key`.
    pub fn with_key(key: f64) -> Self {
        Self {
            key: Some(key),
            ..Self::ALL
        }
    }

    /// Accepts up to `row_count` consecutive rows with `field_count` fields.
    pub fn with_field_count(row_count: u64, field_count: usize) -> Self {
        Self {
            field_count: Some(field_count),
            ..Self::with_row_count(row_count)
        }
    }

    /// Excludes the lines that start at or after `end_offset`.
    pub fn with_end_offset(self, end_offset: u64) -> Self {
        Self { end_offset, ..self }
    }

    /// Calls `scan` with this limit restricted to the lines that start before `offset`.
    pub fn with_temporary_end<T>(&mut self, offset: u64, scan: impl FnOnce(&mut Self) -> T) -> T {
        let mut bounded = self.with_end_offset(offset.min(self.end_offset));
        let result = scan(&mut bounded);
        *self = bounded.with_end_offset(self.end_offset);
        result
    }

    pub fn is_done(&self) -> bool {
        self.has_reached_next_frame || self.remaining_row_count() == Some(0)
    }

    /// Returns the number of declared rows that have not been accepted.
    pub fn remaining_row_count(&self) -> Option<u64> {
        self.declared_count
            .map(|declared_count| declared_count - self.row_count)
    }

    /// Estimates the bytes that remain after `offset`, at `row_bytes` per row; 0 if a key delimits
    /// the frame.
    pub fn estimate_remaining_bytes(&self, offset: u64, row_bytes: f64) -> u64 {
        let row_count =
            self.remaining_row_count()
                .unwrap_or(if self.key.is_some() { 0 } else { u64::MAX });
        ((row_count as f64 * row_bytes) as u64).min(self.end_offset.saturating_sub(offset))
    }

    /// Returns whether a line at `offset` is excluded by the end offset.
    pub fn is_past_end_offset(&self, offset: u64) -> bool {
        offset >= self.end_offset
    }

    /// Returns whether a line at `offset` is excluded regardless of its content.
    pub fn stops_at(&self, offset: u64) -> bool {
        self.is_done() || self.is_past_end_offset(offset)
    }

    /// Consumes the next block of accepted lines. Returns `None` at the end of the frame or of the
    /// text.
    pub fn read_block<'a>(
        &mut self,
        lines: &'a mut LineReader,
        layout: &ColumnLayout,
    ) -> Result<Option<LineSpan<'a>>> {
        loop {
            let offset = lines.position().offset;
            let (byte_count, line_count) =
                self.accept_text(lines.simd_level(), lines.buffered(), offset, layout);
            if byte_count > 0 {
                return Ok(Some(lines.consume(byte_count, line_count)));
            }
            if self.stops_at(offset) {
                return Ok(None);
            }
            let has_more_text = lines.fill_buffer()?
                || lines.terminate_last_row(|row| self.can_end_with(row, layout));
            if !has_more_text {
                return Ok(None);
            }
        }
    }

    /// Accepts the leading complete lines of `text`, which starts at `offset`, that belong to the
    /// frame. Returns their byte count and line count.
    pub fn accept_text(
        &mut self,
        simd_level: Level,
        text: &[u8],
        offset: u64,
        layout: &ColumnLayout,
    ) -> (usize, u64) {
        let mut byte_count = 0;
        let mut line_count = 0;
        while self.key.is_none() {
            let chunk = &text[byte_count..text.len().min(byte_count + COUNT_CHUNK_BYTES)];
            let Some(last_newline) = memrchr(b'\n', chunk) else {
                break;
            };
            let Some(counts) = LineCounts::from_text(simd_level, &chunk[..=last_newline]) else {
                break;
            };
            let chunk_end = byte_count + last_newline + 1;
            if !self.accept_lines(counts, offset + chunk_end as u64) {
                break;
            }
            byte_count = chunk_end;
            line_count += counts.line_count;
        }
        let tail_start = byte_count;
        for newline in memchr_iter(b'\n', &text[tail_start..]).map(|index| tail_start + index) {
            if !self.accept_line(
                &text[byte_count..newline],
                offset + byte_count as u64,
                layout,
            ) {
                break;
            }
            byte_count = newline + 1;
            line_count += 1;
        }
        (byte_count, line_count)
    }

    /// Accepts the lines that end at `end_offset`, if their `counts` prove that all belong to the
    /// frame.
    pub fn accept_lines(&mut self, counts: LineCounts, end_offset: u64) -> bool {
        let is_accepted = self.key.is_none()
            && !self.stops_at(end_offset.saturating_sub(1))
            && self
                .remaining_row_count()
                .is_none_or(|remaining_count| counts.row_count < remaining_count)
            && self.field_count.is_none_or(|field_count| {
                counts.word_count == counts.row_count * field_count as u64
            });
        if is_accepted {
            self.row_count += counts.row_count;
        }
        is_accepted
    }

    /// Accepts the `line` at `offset`, if it belongs to the frame.
    fn accept_line(&mut self, line: &[u8], offset: u64, layout: &ColumnLayout) -> bool {
        if self.stops_at(offset) {
            return false;
        }
        if is_row(line) {
            let has_other_key = |key| layout.parse_key(line).is_some_and(|row_key| row_key != key);
            let has_other_field_count =
                |count| layout.separator.split_fields(line).count() != count;
            self.has_reached_next_frame = self.key.is_some_and(has_other_key)
                || self.field_count.is_some_and(has_other_field_count);
            self.row_count += u64::from(!self.has_reached_next_frame);
        } else {
            self.has_reached_next_frame = self.ends_at_marker && FrameMarker::parse(line).is_some();
        }
        !self.has_reached_next_frame
    }

    /// Returns whether an unterminated last `row` is complete rather than truncated.
    pub fn can_end_with(&self, row: &[u8], layout: &ColumnLayout) -> bool {
        match (self.declared_count, self.key) {
            (Some(declared_count), _) => {
                self.row_count + 1 == declared_count && layout.is_complete(row)
            }
            (_, Some(_)) => layout.is_complete(row),
            (None, None) => true,
        }
    }

    /// Returns whether the frame is complete, once `lines` has consumed all accepted rows.
    pub fn is_frame_complete(&self, lines: &LineReader, layout: &ColumnLayout) -> bool {
        let unterminated_line = lines.buffered();
        let next_has_begun = || {
            self.key
                .zip(layout.parse_key(unterminated_line))
                .is_some_and(|(key, row_key)| row_key > key)
        };
        self.is_done()
            || self.declared_count.is_none()
                && (!is_row(unterminated_line) && !lines.is_truncated() || next_has_begun())
    }
}
