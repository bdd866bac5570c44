//! A buffered line reader that holds one block of text at a time.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use fearless_simd::Level;
use kohort_model::execution::CancellationToken;
use kohort_model::{Context, Result, ensure};
use memchr::{memchr, memchr_iter};

use super::fields::is_row;
use super::line_span::LineSpan;

/// The size of a read, unless a line is longer.
const BLOCK_BYTES: usize = 1 << 16;
/// The size of the sample from which the row length is estimated.
const ROW_SAMPLE_BYTES: usize = 1 << 12;
/// Bounds the buffer for input without newlines.
const MAX_LINE_BYTES: usize = 1 << 22;

/// The position of the start of a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinePosition {
    /// The byte offset in the decoded text.
    pub offset: u64,
    /// The line number, from 1.
    pub line: u64,
}

pub(super) enum ByteSource {
    /// A seekable file, and the length up to which it is read.
    File(Rc<File>, u64),
    /// A stream, with a cancellation token if it is live.
    Stream(Box<dyn Read>, Option<CancellationToken>),
}

/// Whether text can be appended after the current end of the input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EndOfInput {
    Final,
    Followed,
}

/// A cursor over the lines of a file or stream.
pub struct LineReader {
    source: ByteSource,
    /// `buffer[start..end]` is the text from `position` on.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    position: LinePosition,
    end_of_input: EndOfInput,
    is_truncated: bool,
    simd_level: Level,
}

impl LineReader {
    pub(super) fn new(source: ByteSource, end_of_input: EndOfInput, simd_level: Level) -> Self {
        Self {
            source,
            buffer: vec![0; BLOCK_BYTES],
            start: 0,
            end: 0,
            position: LinePosition { offset: 0, line: 1 },
            end_of_input,
            is_truncated: false,
            simd_level,
        }
    }

    /// Creates another reader of the same file. Returns `None` for a stream.
    pub fn try_reopen(&self) -> Option<Self> {
        let (file, len) = self.file()?;
        let source = ByteSource::File(Rc::clone(file), len);
        Some(Self::new(source, self.end_of_input, self.simd_level))
    }

    /// Returns the file and the length up to which it is read, or `None` for a stream.
    pub fn file(&self) -> Option<(&Rc<File>, u64)> {
        match &self.source {
            ByteSource::File(file, len) => Some((file, *len)),
            ByteSource::Stream(..) => None,
        }
    }

    /// Records that the file has grown to `new_len` bytes.
    pub fn set_file_len(&mut self, new_len: u64) {
        if let ByteSource::File(_, len) = &mut self.source {
            *len = new_len;
        }
    }

    /// Returns the vector instructions with which the text is scanned.
    pub fn simd_level(&self) -> Level {
        self.simd_level
    }

    pub fn position(&self) -> LinePosition {
        self.position
    }

    /// Returns whether the decoder reported an unexpected end of the stream.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    /// Returns the text that is read but not consumed. At the end of the input, this is an
    /// unterminated line.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Returns whether the last read filled the buffer, and so may have stopped within a line.
    pub fn is_buffer_full(&self) -> bool {
        self.end == self.buffer.len()
    }

    /// Moves to `position`. A stream can only move forward.
    pub fn seek(&mut self, position: LinePosition) -> Result<()> {
        while self.file().is_none()
            && self.position.offset + (self.buffered().len() as u64) < position.offset
        {
            self.consume(self.buffered().len(), 0);
            ensure!(
                self.fill_buffer()?,
                "the file has changed while it was read"
            );
        }
        match position.offset.checked_sub(self.position.offset) {
            Some(distance) if distance <= self.buffered().len() as u64 => {
                self.start += distance as usize
            }
            _ => self.start = self.end,
        }
        self.position = position;
        Ok(())
    }

    /// Moves to the first line that starts at or after `offset`, and returns whether there is one.
    /// Line numbers are invalid afterwards.
    pub fn seek_near(&mut self, offset: u64) -> Result<bool> {
        self.seek(LinePosition {
            offset: offset.saturating_sub(1),
            line: 0,
        })?;
        Ok(offset == 0 || self.read_line()?.is_some())
    }

    /// Consumes `byte_count` buffered bytes, which contain `line_count` newlines.
    pub fn consume(&mut self, byte_count: usize, line_count: u64) -> LineSpan<'_> {
        let start = self.start;
        let line = self.position.line;
        self.start += byte_count;
        self.position.offset += byte_count as u64;
        self.position.line += line_count;
        LineSpan {
            text: &self.buffer[start..self.start],
            line,
        }
    }

    /// Reads more text into the buffer, and returns whether there was any.
    pub fn fill_buffer(&mut self) -> Result<bool> {
        self.compact_buffer()?;
        let old_end = self.end;
        match &mut self.source {
            ByteSource::File(file, len) => {
                let offset = self.position.offset + old_end as u64;
                let free_bytes = (self.buffer.len() - old_end) as u64;
                let new_end = old_end + len.saturating_sub(offset).min(free_bytes) as usize;
                file.read_exact_at(&mut self.buffer[old_end..new_end], offset)
                    .context("cannot read the file, or it has become shorter")?;
                self.end = new_end;
            }
            ByteSource::Stream(stream, cancellation) => {
                let is_live = cancellation.is_some();
                while !self.is_truncated
                    && self.end < self.buffer.len()
                    && !(is_live && self.end > old_end)
                {
                    match stream.read(&mut self.buffer[self.end..]) {
                        Ok(0) => break,
                        Ok(len) => self.end += len,
                        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                            self.is_truncated = true
                        }
                        Err(error) => {
                            let line_count = memchr_iter(b'\n', &self.buffer[..self.end]).count();
                            let line = self.position.line + line_count as u64;
                            return Err(error)
                                .context(format!("cannot read the stream beyond line {line}"));
                        }
                    }
                }
            }
        }
        Ok(self.end > old_end)
    }

    /// Moves the buffered text to the front, and doubles the buffer if it is still full.
    fn compact_buffer(&mut self) -> Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        if self.is_buffer_full() {
            ensure!(
                self.end < MAX_LINE_BYTES,
                "line {} does not end within {MAX_LINE_BYTES} bytes",
                self.position.line
            );
            self.grow_buffer(2 * self.end);
        }
        Ok(())
    }

    fn grow_buffer(&mut self, min_len: usize) {
        self.buffer.resize(self.buffer.len().max(min_len), 0);
    }

    /// Returns the length of the next line, or `None` if it is unterminated.
    fn find_line_end(&mut self) -> Result<Option<usize>> {
        loop {
            let len = memchr(b'\n', self.buffered());
            if len.is_some() || !self.fill_buffer()? {
                return Ok(len);
            }
        }
    }

    /// Estimates the mean length of the next lines.
    pub fn estimate_row_bytes(&mut self) -> Result<f64> {
        if self.buffered().len() < ROW_SAMPLE_BYTES {
            self.fill_buffer()?;
        }
        let sample = &self.buffered()[..self.buffered().len().min(ROW_SAMPLE_BYTES)];
        Ok(sample.len() as f64 / memchr_iter(b'\n', sample).count().max(1) as f64)
    }

    /// Reads the next line, if it is terminated.
    pub fn read_line(&mut self) -> Result<Option<LineSpan<'_>>> {
        let Some(len) = self.find_line_end()? else {
            return Ok(None);
        };
        let span = self.consume(len + 1, 1);
        Ok(Some(LineSpan {
            text: &span.text[..len],
            ..span
        }))
    }

    /// Skips blank lines and comments, and returns the next row without consuming it. The row may
    /// lack its newline if no more text can follow.
    pub fn peek_row(&mut self) -> Result<Option<LineSpan<'_>>> {
        let len = loop {
            match self.find_line_end()? {
                Some(len) if is_row(&self.buffered()[..len]) => break len,
                Some(len) => self.consume(len + 1, 1),
                None if self.has_final_row() => break self.buffered().len(),
                None => return Ok(None),
            };
        };
        Ok(Some(LineSpan {
            text: &self.buffered()[..len],
            line: self.position.line,
        }))
    }

    /// Reads the next line, if it is terminated and is blank or a comment.
    pub fn read_comment(&mut self) -> Result<Option<LineSpan<'_>>> {
        match self.find_line_end()? {
            Some(len) if !is_row(&self.buffered()[..len]) => self.read_line(),
            _ => Ok(None),
        }
    }

    /// Reads the next row, if it is terminated.
    pub fn read_row(&mut self) -> Result<Option<LineSpan<'_>>> {
        self.peek_row()?;
        self.read_line()
    }

    /// Returns whether the text that is buffered at the end of the input can be a complete row.
    fn has_final_row(&self) -> bool {
        let is_cancelled =
            matches!(&self.source, ByteSource::Stream(_, Some(token)) if token.is_cancelled());
        let is_final =
            self.end_of_input == EndOfInput::Final && !self.is_truncated && !is_cancelled;
        is_final && is_row(self.buffered())
    }

    /// Appends a newline to an unterminated last row that satisfies `is_complete`, and returns
    /// whether it did.
    pub fn terminate_last_row(&mut self, is_complete: impl FnOnce(&[u8]) -> bool) -> bool {
        let needs_newline = self.has_final_row()
            && memchr(b'\n', self.buffered()).is_none()
            && is_complete(self.buffered());
        if needs_newline {
            self.grow_buffer(self.end + 1);
            self.buffer[self.end] = b'\n';
            self.end += 1;
        }
        needs_newline
    }
}
