//! The [`Source`] for one text file.

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::{Context, Result, ensure};

use super::detection::open_at_first_frame;
use super::fields::is_row;
use super::first_frame::FirstFrame;
use super::format::{TextFormat, TextHeader};
use super::frame::TextFrame;
use super::input::TextInput;
use super::layout::ColumnLayout;
use super::lines::LineReader;
use super::row_limit::RowLimit;
use super::rows::RowParser;
use super::{labels, particle_slots, partition, table};
use crate::source::move_mask;
use crate::source::traits::{SegmentPosition, Source};

/// The error message for a frame with z in an input whose first frame had none.
pub const UNEXPECTED_Z_MESSAGE: &str = "the first frame was 2D, but this one has z";

/// The frames of one text file.
pub struct TextSource {
    text_input: TextInput,
    context: ExecutionContext,
    format: Box<dyn TextFormat>,
    description: SourceDescription,
    lines: LineReader,
    /// Trails `lines` to parse a compressed file that needs two passes.
    second_pass_lines: Option<LineReader>,
    frame: Option<TextFrame>,
    /// The mean row length of the last non-empty frame.
    row_bytes: Option<f64>,
    /// The number of frames returned. The first is located on opening, since it describes the file.
    frame_count: u64,
    /// The line at which the text is truncated, until that is reported.
    truncation_line: Option<u64>,
}

impl TextSource {
    /// Detects the format and locates the first frame. Collective.
    pub(super) fn open(
        mut text_input: TextInput,
        position: SegmentPosition,
        input: &InputConfig,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let (mut lines, format) = open_at_first_frame(&text_input, position, input, context)?;
        if let Some(layout) = format.interleaved_layout() {
            lines = sort_interleaved_rows(&mut text_input, lines, layout, context)?;
        }
        let description = SourceDescription {
            format: format.name().into(),
            ..SourceDescription::default()
        };
        let mut source = Self {
            text_input,
            context: context.clone(),
            format,
            description,
            lines,
            second_pass_lines: None,
            frame: None,
            row_bytes: None,
            frame_count: 0,
            truncation_line: None,
        };
        source.frame = source.find_frame().context("frame 0")?;
        if let Some(frame) = &source.frame {
            let first_frame = FirstFrame {
                frame,
                format: &*source.format,
                text_input: &source.text_input,
                context,
            };
            first_frame.check_single_frame(source.lines.position().line)?;
            first_frame.complete_description(position, &mut source.description)?;
        }
        Ok(source)
    }

    /// Advances to the next frame and returns its header, without reporting truncation. Collective.
    pub fn next_frame(&mut self) -> Result<Option<FrameHeader>> {
        if self.frame_count > 0 {
            let is_complete = self.finish_frame()?;
            if is_complete {
                self.frame = self.find_frame()?;
            }
        }
        let Some(frame) = &self.frame else {
            return Ok(None);
        };
        self.frame_count += 1;
        Ok(Some(frame.text_header.header.clone()))
    }

    /// Reads a header. Also scans the rows if the header depends on them or the file is followed.
    /// Collective.
    fn find_frame(&mut self) -> Result<Option<TextFrame>> {
        let Some(text_header) = self.find_header()? else {
            return Ok(None);
        };
        ensure!(
            self.description.dimension.is_none() || text_header.layout.dimension().is_some(),
            "{UNEXPECTED_Z_MESSAGE}"
        );
        let mut frame = TextFrame {
            text_header,
            rows_start: self.lines.position(),
            rows_end: None,
        };
        let is_followed_file =
            self.lines.file().is_some() && self.text_input.follow_timeout.is_some();
        if self.format.is_streamable() && !is_followed_file {
            return Ok(Some(frame));
        }
        let is_complete = self.scan_frame(&mut frame)?;
        if is_complete {
            return Ok(Some(frame));
        }
        self.frame = Some(frame);
        self.drop_truncated_frame()?;
        Ok(None)
    }

    /// Skips the rows of `frame` and reads its trailer. Returns whether the frame is complete.
    /// Collective.
    fn scan_frame(&mut self, frame: &mut TextFrame) -> Result<bool> {
        let communicator = &self.context.communicator;
        let TextHeader {
            header,
            layout,
            row_limit,
            ..
        } = &mut frame.text_header;
        let has_all_rows = loop {
            partition::skip_frame(&mut self.lines, row_limit, layout, communicator)?;
            if row_limit.is_frame_complete(&self.lines, layout) {
                break true;
            }
            let has_grown = self
                .text_input
                .wait_for_growth(&mut self.lines, &self.context)?;
            if !has_grown {
                break false;
            }
        };
        frame.rows_end = Some(self.lines.position().offset);
        header.atom_count = row_limit.row_count;
        if !has_all_rows {
            return Ok(false);
        }
        communicator.propagate_error(self.format.read_trailer(&mut self.lines, header))
    }

    /// Reads the next header, and waits for it if the file is followed. Collective.
    fn find_header(&mut self) -> Result<Option<TextHeader>> {
        let start = self.lines.position();
        loop {
            let mut try_read_header = || {
                let has_begun = self.lines.peek_row()?.is_some() || is_row(self.lines.buffered());
                Ok((has_begun, self.format.read_header(&mut self.lines)?))
            };
            let (has_begun, text_header) = self
                .context
                .communicator
                .propagate_error(try_read_header())?;
            if text_header.is_some() {
                return Ok(text_header);
            }
            let has_grown = self
                .text_input
                .wait_for_growth(&mut self.lines, &self.context)?;
            if !has_grown {
                let is_truncated = has_begun
                    || self.lines.is_truncated() && self.text_input.follow_timeout.is_none();
                self.truncation_line = is_truncated.then_some(self.lines.position().line);
                return Ok(None);
            }
            self.lines.seek(start)?;
        }
    }

    /// Skips the rest of the current frame. Returns whether there is a complete frame. Collective.
    pub fn finish_frame(&mut self) -> Result<bool> {
        if let Some(frame) = &mut self.frame
            && frame.rows_end.is_none()
        {
            let TextHeader {
                layout, row_limit, ..
            } = &mut frame.text_header;
            partition::skip_frame(
                &mut self.lines,
                row_limit,
                layout,
                &self.context.communicator,
            )?;
            let end_offset = self.lines.position().offset;
            if self.lines.file().is_some() {
                frame.rows_end = Some(end_offset);
            }
            if !row_limit.is_frame_complete(&self.lines, layout) {
                self.drop_truncated_frame()?;
                self.frame_count -= 1;
            } else if row_limit.row_count > 0 {
                let byte_count = end_offset - frame.rows_start.offset;
                self.row_bytes = Some(byte_count as f64 / row_limit.row_count as f64);
            }
        }
        Ok(self.frame.is_some())
    }

    /// Drops a frame that extends past the end of the text. Collective.
    fn drop_truncated_frame(&mut self) -> Result<()> {
        // A frame that declares too many atoms also reaches the end, but its rows then include
        // later headers and fail to parse.
        if let Some(frame) = &self.frame
            && frame.rows_end.is_some()
            && frame.text_header.row_limit.row_count > 0
        {
            let result = self.read_partition(&[], |parser, lines, row_limit| {
                parser.read_chunks(lines, row_limit, |_| Ok(()))
            });
            self.context.communicator.propagate_error(result)?;
        }
        self.frame = None;
        self.truncation_line = Some(self.lines.position().line);
        Ok(())
    }

    /// Appends this rank's partition of the current frame to `particles`, which must be empty if
    /// there are several ranks. Collective.
    pub fn parse_frame(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        if self.atom_count() == 0 {
            return Ok(());
        }
        if self.context.communicator.rank_count() > 1 {
            if let Some(frame) = &mut self.frame {
                let is_parsed = frame.parse_speculatively(
                    &mut self.lines,
                    self.row_bytes,
                    &self.context.communicator,
                    columns,
                    particles,
                )?;
                if is_parsed {
                    return Ok(());
                }
            }
            particles.clear(columns.len());
            self.finish_frame()?;
        }
        let result = self.read_partition(columns, |parser, lines, row_limit| {
            parser.read_rows(lines, row_limit, particles)
        });
        self.context.communicator.propagate_error(result)
    }

    /// Calls `read` on this rank's partition of the current frame. With several ranks, the end of
    /// the frame must be known.
    fn read_partition(
        &mut self,
        columns: &[String],
        mut read: impl FnMut(&RowParser, &mut LineReader, &mut RowLimit) -> Result<()>,
    ) -> Result<()> {
        let Some(frame) = &mut self.frame else {
            return Ok(());
        };
        let parser = RowParser::new(&frame.text_header.layout, columns)?;
        let Some(end_offset) = frame.rows_end else {
            return read(&parser, &mut self.lines, &mut frame.text_header.row_limit);
        };
        let mut reopened_lines = self.lines.try_reopen();
        let lines = match (&mut reopened_lines, &mut self.second_pass_lines) {
            (Some(lines), _) | (_, Some(lines)) => lines,
            (_, unopened) => unopened.insert(self.text_input.open_lines(&self.context)?),
        };
        let read_rows =
            |lines: &mut LineReader, row_limit: &mut RowLimit| read(&parser, lines, row_limit);
        frame.read_partition(lines, end_offset, &self.context.communicator, read_rows)
    }

    /// Returns the atom count that the current frame declares.
    pub fn atom_count(&self) -> u64 {
        self.frame
            .as_ref()
            .map_or(0, |frame| frame.text_header.header.atom_count)
    }

    /// Returns the layout of the current frame.
    pub fn layout(&self) -> Option<&ColumnLayout> {
        Some(&self.frame.as_ref()?.text_header.layout)
    }

    /// Returns the line at which the text is truncated, once.
    pub fn take_truncation_line(&mut self) -> Option<u64> {
        self.truncation_line.take()
    }

    fn report_truncation(&mut self) {
        if let Some(line) = self.take_truncation_line() {
            self.context.warn(format!(
                "{} is truncated at line {line}, so its incomplete frame {} is left out",
                self.name(),
                self.frame_count
            ));
        }
    }
}

/// Replaces the text of a table whose frames are interleaved by its sorted rows, and returns a
/// reader of those. `lines` is at the first row.
fn sort_interleaved_rows(
    text_input: &mut TextInput,
    mut lines: LineReader,
    layout: &ColumnLayout,
    context: &ExecutionContext,
) -> Result<LineReader> {
    // The rows are parsed once before sorting, so that an error has the right line number.
    let mut unsorted_lines = text_input.open_lines(context)?;
    unsorted_lines.seek(lines.position())?;
    let mut row_limit = RowLimit::ALL;
    RowParser::new(layout, &[])?.read_chunks(&mut unsorted_lines, &mut row_limit, |_| Ok(()))?;
    text_input.replace_text(table::sort_rows(&mut lines, layout)?);
    text_input.open_lines(context)
}

impl Source for TextSource {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let header = self.next_frame()?;
        self.report_truncation();
        Ok(header)
    }

    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        let has_atomic_numbers = self.layout().is_some_and(ColumnLayout::has_atomic_numbers);
        let mut all_columns = columns.to_vec();
        if let Some(layout) = self.layout() {
            all_columns.extend(
                layout
                    .move_mask
                    .iter()
                    .map(|&column| layout.names[column].clone()),
            );
        }
        let rank_count = self.context.communicator.rank_count() as u64;
        particle_slots::reset_particles(
            particles,
            all_columns.len(),
            self.atom_count().div_ceil(rank_count),
        );
        self.parse_frame(&all_columns, particles)?;
        let mask_components = particles.columns.split_off(columns.len());
        move_mask::fill_dof(&mask_components, &mut particles.dof);
        if !has_atomic_numbers {
            labels::demote_type_labels(particles, &self.context);
        }
        self.format.postprocess_frame(particles, &self.context);
        Ok(())
    }

    fn is_complete(&mut self) -> Result<bool> {
        let is_complete = self.finish_frame()?;
        self.report_truncation();
        Ok(is_complete)
    }

    fn name(&self) -> String {
        self.text_input.path.display().to_string()
    }

    fn progress(&self) -> Option<f64> {
        self.text_input.compute_progress(&self.lines)
    }
}
