//! Splitting a board's output into lines and frames.

use std::io::{BufRead, Read};

use kohort_core::wire::{self, FrameParser};
use kohort_core::{Fixed, Scalar};
use kohort_model::record::{Record, RunMetadata};
use kohort_model::{Context, Result, bail};

use super::conversion::{create_record, create_run_metadata, to_f32_neuron};

/// Far above the length of any line of a frame.
const MAX_LINE_BYTES: u64 = 4096;

/// A reader of a board's output.
pub struct BoardStream<R> {
    input: R,
    line: Vec<u8>,
    /// The number of complete lines read.
    line_count: u64,
    /// Whether a frame header has been read. Lines before the first one are skipped.
    has_started: bool,
    /// Whether the input ended in the middle of a frame.
    pub is_truncated: bool,
}

impl<R: BufRead> BoardStream<R> {
    /// Creates a stream. `input` may begin within a frame, as when a running board is connected.
    pub fn new(input: R) -> Self {
        Self {
            input,
            line: Vec::new(),
            line_count: 0,
            has_started: false,
            is_truncated: false,
        }
    }

    /// Reads the next complete frame, with the metadata of its run.
    pub fn next_frame(&mut self) -> Result<Option<(RunMetadata, Record)>> {
        while self.read_line()? {
            if wire::is_header_line::<Fixed>(&self.line) {
                return self.read_frame::<Fixed>();
            }
            if wire::is_header_line::<f32>(&self.line) {
                return self.read_frame::<f32>();
            }
            if !self.has_started {
                continue;
            }
            if self.line.trim_ascii_end() == wire::END_LINE.as_bytes() {
                break;
            }
            bail!(
                "line {}: a frame should begin here, so a line is lost or damaged",
                self.line_count
            );
        }
        Ok(None)
    }

    /// Reads the next complete line that has the prefix, and returns whether there is one.
    fn read_line(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            let mut limited_input = self.input.by_ref().take(MAX_LINE_BYTES);
            let byte_count = limited_input.read_until(b'\n', &mut self.line)?;
            if byte_count == 0 {
                return Ok(false);
            }
            let is_complete = self.line.ends_with(b"\n");
            self.line_count += u64::from(is_complete);
            if self.line[0] != wire::LINE_PREFIX {
                continue;
            }
            if is_complete {
                return Ok(true);
            }
            let is_end_line = wire::END_LINE
                .as_bytes()
                .starts_with(self.line.trim_ascii_end());
            self.is_truncated |= !is_end_line;
        }
    }

    /// Reads the frame whose header is the current line; `None` if the input ends within it.
    fn read_frame<S: Scalar>(&mut self) -> Result<Option<(RunMetadata, Record)>> {
        let mut parser = FrameParser::default();
        let header = parser
            .parse_header::<S>(&self.line)
            .with_context(|| self.describe_checksum_error())?;
        let run_metadata =
            create_run_metadata(&header).with_context(|| format!("line {}", self.line_count))?;
        self.has_started = true;
        self.is_truncated = true;
        let mut neurons = Vec::new();
        for _ in 0..run_metadata.neuron_count() {
            let has_line = self.read_line()?;
            if !has_line {
                return Ok(None);
            }
            let neuron = parser
                .parse_neuron::<S>(&self.line)
                .with_context(|| self.describe_checksum_error())?;
            neurons.push(to_f32_neuron(&neuron));
        }
        self.is_truncated = false;
        let record = create_record(&header, &neurons, &run_metadata.units);
        Ok(Some((run_metadata, record)))
    }

    fn describe_checksum_error(&self) -> String {
        format!(
            "line {}: its checksum is wrong, so it is damaged or the line before is lost",
            self.line_count
        )
    }
}
