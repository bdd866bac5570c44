//! Opening one segment of the input, in any format.

use std::path::PathBuf;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::{Context, Result};

use super::traits::{SegmentPosition, Source};
use super::{binary, text};

/// Opens one file, or several that are the parts of the same frames. Collective.
pub(super) fn open_segment(
    paths: &[PathBuf],
    position: SegmentPosition,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Box<dyn Source>> {
    open_segment_without_context(paths, position, input, context)
        .with_context(|| text::describe_paths(paths))
}

/// As [`open_segment`], for a caller that adds the file name to an error. Collective.
pub(super) fn open_segment_without_context(
    paths: &[PathBuf],
    position: SegmentPosition,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Box<dyn Source>> {
    let [path] = paths else {
        return Ok(Box::new(text::PartitionedDump::open(
            paths, position, input, context,
        )?));
    };
    let is_live = context.communicator.any(text::is_live(path, input));
    if !is_live {
        let outcome = binary::open(path, input, context);
        if let Some(source) = context.communicator.propagate_error(outcome)? {
            return Ok(source);
        }
    }
    text::open(path, position, input, context)
}
