//! The entry points that open a text file.

use std::path::Path;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::FrameHeader;
use kohort_model::{Context, Result, ensure};

use super::detection::open_at_first_frame;
use super::format::{TextFormat, TextHeader};
use super::input::{AccessMode, ReadPurpose, TextInput};
use super::lammps;
use super::lines::LineReader;
use super::rows::RowParser;
use super::source::TextSource;
use super::timeout::IdleTimeout;
use crate::source::paths::is_pipe;
use crate::source::root_only::RootOnlySource;
use crate::source::traits::{SegmentPosition, Source};

/// Returns whether `path` is followed or is a pipe. Only a text reader may open such a file.
pub fn is_live(path: &Path, input: &InputConfig) -> bool {
    input.follow == Some(true) || is_pipe(path)
}

/// Opens a text trajectory. Collective.
pub(in crate::source) fn open(
    path: &Path,
    position: SegmentPosition,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Box<dyn Source>> {
    let communicator = &context.communicator;
    let mut text_input = TextInput::new(path, IdleTimeout::from_config(input), context)?;
    text_input.prefetches = context.thread_count() > 1;
    let is_interleaved = || {
        open_for_inspection(path, input)
            .is_some_and(|(_, format)| format.interleaved_layout().is_some())
    };
    let is_read_by_all_ranks = text_input.access_mode == AccessMode::Seekable
        && (communicator.rank_count() == 1
            || text_input.is_live()
            || !communicator.run_on_root(|| Ok(is_interleaved()))?);
    let open_source = |context: &ExecutionContext| -> Result<Box<dyn Source>> {
        Ok(Box::new(TextSource::open(
            text_input, position, input, context,
        )?))
    };
    if is_read_by_all_ranks {
        open_source(context)
    } else {
        RootOnlySource::open(context, open_source)
    }
}

/// Opens a text file as a point cloud, for a `context` with one rank.
pub(in crate::source) fn open_cloud(
    path: &Path,
    context: &ExecutionContext,
) -> Result<Box<dyn Source>> {
    let mut text_input = TextInput::new(path, None, context)?;
    text_input.purpose = ReadPurpose::Cloud;
    text_input.prefetches = context.thread_count() > 1;
    let source = TextSource::open(
        text_input,
        SegmentPosition::FirstOrLast,
        &InputConfig::default(),
        context,
    )?;
    Ok(Box::new(source))
}

/// Returns the header of the first frame and whether the file is a LAMMPS dump, or `None` if it has
/// no valid header.
pub fn read_first_header(path: &Path, input: &InputConfig) -> Option<(FrameHeader, bool)> {
    let (mut lines, mut format) = open_for_inspection(path, input)?;
    let header = format.read_header(&mut lines).ok()??.header;
    Some((header, format.name() == lammps::FORMAT_NAME))
}

/// Opens a regular file at its first frame, on one rank. Returns `None` if the format is unknown.
pub fn open_for_inspection(
    path: &Path,
    input: &InputConfig,
) -> Option<(LineReader, Box<dyn TextFormat>)> {
    let context = ExecutionContext::single_rank();
    let text_input = TextInput::new(path, None, &context).ok()?;
    if text_input.is_live() {
        return None;
    }
    open_at_first_frame(&text_input, SegmentPosition::FirstOrLast, input, &context).ok()
}

/// Opens a text file that is not a trajectory, on one rank.
pub fn open_lines(path: &Path) -> Result<LineReader> {
    let context = ExecutionContext::single_rank();
    TextInput::new(path, None, &context)?.open_lines(&context)
}

/// Calls `visit` with consecutive blocks of the positions in the first frame of a text file, so
/// that the frame need not fit in memory.
pub fn visit_position_blocks(
    path: &Path,
    visit: impl FnMut(&[[f64; 3]]) -> Result<()>,
) -> Result<()> {
    let context = ExecutionContext::single_rank();
    let text_input = TextInput::new(path, None, &context)?;
    let (mut lines, mut format) = open_at_first_frame(
        &text_input,
        SegmentPosition::FirstOrLast,
        &InputConfig::default(),
        &context,
    )?;
    let TextHeader {
        layout,
        mut row_limit,
        ..
    } = format
        .read_header(&mut lines)?
        .context("the file has no points")?;
    RowParser::new(&layout, &[])?.read_chunks(&mut lines, &mut row_limit, visit)?;
    ensure!(
        row_limit.is_frame_complete(&lines, &layout),
        "the file is truncated at line {}",
        lines.position().line
    );
    Ok(())
}
