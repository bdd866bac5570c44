//! Opening the input that a configuration names.

use std::path::Path;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::SourceDescription;
use kohort_model::{Context, Result};

use super::frame_selection::TrajectoryReader;
use super::paths::{self, list_paths};
use super::segment::open_segment;
use super::traits::{SegmentPosition, Source};
use super::{binary, series, text, topology};

impl TrajectoryReader {
    /// Opens the input's files. Collective.
    pub fn open(input: &InputConfig, context: &ExecutionContext) -> Result<Self> {
        if input.frames.unwrap_or_default().counts_from_end() && is_live(input, context)? {
            return Err(kohort_model::usage!(
                "`input.frames` cannot count from the end of a pipe or of a file that is followed"
            ));
        }
        Self::new(|| open(input, context), input, context)
    }
}

/// Opens the input, whose format is detected from its content. Collective.
pub fn open(input: &InputConfig, context: &ExecutionContext) -> Result<Box<dyn Source>> {
    let families = context
        .communicator
        .run_on_root(|| paths::list_families(input))?;
    let source: Box<dyn Source> = match &families[..] {
        [family] if family.paths.len() == 1 => {
            open_segment(&family.paths, SegmentPosition::FirstOrLast, input, context)?
        }
        _ => Box::new(series::SeriesSource::open(&families, input, context)?),
    };
    let SourceDescription {
        format, has_groups, ..
    } = source.description();
    if input.group.is_some() && !has_groups {
        return Err(kohort_model::usage!(
            "{}: `input.group` cannot apply, since {format} has no groups",
            source.name()
        ));
    }
    topology::with_topology(source, input, context)
}

/// Opens one file as a point cloud, for a `context` with one rank. Unlike a trajectory, it may have
/// points that are not finite.
pub(crate) fn open_cloud(path: &Path, context: &ExecutionContext) -> Result<Box<dyn Source>> {
    let source = match binary::open(path, &InputConfig::default(), context) {
        Ok(Some(source)) => Ok(source),
        Ok(None) => text::open_cloud(path, context),
        Err(error) => Err(error),
    };
    source.with_context(|| path.display())
}

/// Whether the input is a pipe or is followed, so that it can be read only once.
/// Collective.
pub fn is_live(input: &InputConfig, context: &ExecutionContext) -> Result<bool> {
    context.communicator.run_on_root(|| {
        Ok(list_paths(input)?
            .iter()
            .any(|path| text::is_live(path, input)))
    })
}
