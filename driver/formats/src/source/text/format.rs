//! The interface that every text format implements.

use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles};
use kohort_model::units::Units;

use super::layout::ColumnLayout;
use super::lines::LineReader;
use super::row_limit::RowLimit;

/// The parsed lines that precede the rows of a frame.
#[derive(Clone)]
pub struct TextHeader {
    pub header: FrameHeader,
    pub layout: ColumnLayout,
    pub row_limit: RowLimit,
    pub units: Units,
}

/// A format in which a frame is a header followed by one row per atom.
pub trait TextFormat {
    /// Returns the display name of the format.
    fn name(&self) -> &'static str;

    /// Reads the next header. Returns `None` if the text ends within it.
    fn read_header(&mut self, lines: &mut LineReader) -> Result<Option<TextHeader>>;

    /// Returns whether the header fully describes a frame, so that one pass over the text suffices.
    fn is_streamable(&self) -> bool {
        true
    }

    /// Reads the lines that follow the rows, and returns whether they are complete.
    fn read_trailer(&mut self, _lines: &mut LineReader, _header: &mut FrameHeader) -> Result<bool> {
        Ok(true)
    }

    /// Returns the layout, if the rows must be sorted by its key before frames can be read.
    fn interleaved_layout(&self) -> Option<&ColumnLayout> {
        None
    }

    /// Fails if the first frame, whose `row_count` rows take `line_count` lines, looks like several
    /// frames.
    fn check_first_frame(
        &self,
        _open_rows: &dyn Fn() -> Result<LineReader>,
        _row_count: u64,
        _line_count: u64,
    ) -> Result<()> {
        Ok(())
    }

    /// Applies corrections that depend on the entire frame to this rank's `particles`. Collective.
    fn postprocess_frame(&self, _particles: &mut Particles, _context: &ExecutionContext) {}
}
