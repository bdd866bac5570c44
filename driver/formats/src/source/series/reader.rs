//! Reading the segments of a series in order.

use kohort_model::config::{FileRelation, InputConfig};
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::units::Units;
use kohort_model::{Result, bail, ensure};

use super::overlap::{SeriesLocation, StageHistory};
use super::plan::{Segment, plan_segments};
use crate::source::paths::Family;
use crate::source::segment::{open_segment, open_segment_without_context};
use crate::source::text;
use crate::source::traits::{SegmentPosition, Source};

/// The frames of several files, without those that a restart repeats.
pub struct SeriesSource {
    segments: Vec<Segment>,
    input: InputConfig,
    context: ExecutionContext,
    description: SourceDescription,
    /// The index of the segment that is open.
    segment_index: usize,
    source: Box<dyn Source>,
    cursor: SegmentCursor,
    /// The index of the segment whose atoms were read last.
    last_read_index: usize,
    history: StageHistory,
    /// The step of the current frame, until that is known to be complete.
    pending_step: Option<i64>,
}

/// How far the open segment has been read.
#[derive(Default)]
struct SegmentCursor {
    frame_count: u64,
    dropped_count: u64,
    first_step: Option<i64>,
    last_step: Option<i64>,
    overlap: Overlap,
}

/// Whether the open segment repeats earlier ones.
#[derive(Clone, Copy, Default, PartialEq)]
enum Overlap {
    /// None of its steps has been repeated so far.
    #[default]
    Unknown,
    /// It repeats them for as long as its steps increase.
    Restart,
    /// Its remaining frames are new, whatever their steps.
    Ended,
}

impl SeriesSource {
    /// Arranges the files of `families`, and opens the first segment. Collective.
    pub fn open(
        families: &[Family],
        input: &InputConfig,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let segments = plan_segments(families, input, context)?;
        if let Some(segment) = segments.iter().find(|segment| segment.paths.len() > 1) {
            context.warn(format!(
                "{} and {} more have one step and different atoms: parts of one frame",
                segment.paths[0].display(),
                segment.paths.len() - 1
            ));
        }
        let source = open_segment(
            &segments[0].paths,
            SegmentPosition::FirstOrLast,
            input,
            context,
        )?;
        let mut description = SourceDescription {
            frame_count: None,
            ..source.description().clone()
        };
        if let Some(first_count) = description.max_atom_count {
            description.max_atom_count = Some(estimate_max_atom_count(
                first_count,
                &segments,
                input,
                context,
            ));
        }
        Ok(Self {
            segments,
            input: input.clone(),
            context: context.clone(),
            description,
            segment_index: 0,
            source,
            cursor: SegmentCursor::default(),
            last_read_index: 0,
            history: StageHistory::new(input, context),
            pending_step: None,
        })
    }

    fn open_next_segment(&mut self) -> Result<()> {
        self.segment_index += 1;
        self.cursor = SegmentCursor::default();
        self.source = open_segment_without_context(
            &self.segments[self.segment_index].paths,
            SegmentPosition::Interior,
            &self.input,
            &self.context,
        )?;
        self.check_segment_description()
    }

    /// Fails if the open segment differs from the first in its dimension or its units.
    fn check_segment_description(&self) -> Result<()> {
        let description = self.source.description();
        let has_z = description.dimension != Some(2) && !description.columns.is_empty();
        if self.description.dimension == Some(2) && has_z {
            bail!("{}", text::UNEXPECTED_Z_MESSAGE);
        }
        let first_units = &self.description.units;
        let units = &description.units;
        if *units != Units::default() && units != first_units {
            ensure!(
                units.resolve(self.input.units)? == first_units.resolve(self.input.units)?,
                "its units are {units}, but those of {} are {first_units}",
                self.segments[0].paths[0].display()
            );
        }
        Ok(())
    }

    /// Advances to the open segment's next frame that is not a repetition. Collective.
    fn advance_in_segment(&mut self) -> Result<Option<FrameHeader>> {
        loop {
            let header = self
                .context
                .communicator
                .propagate_error(self.source.advance())?;
            self.cursor.frame_count += 1;
            let has_ended = self.context.communicator.any(header.is_none());
            let header = match header {
                Some(header) if !has_ended => header,
                _ => return Ok(None),
            };
            let Some(step) = header.step else {
                return Ok(Some(header));
            };
            self.update_overlap(step)?;
            let is_repeated =
                self.cursor.overlap == Overlap::Restart && self.history.contains(step);
            if !is_repeated {
                return Ok(Some(header));
            }
            self.cursor.dropped_count += 1;
        }
    }

    /// Updates the overlap for the open segment's next frame, which has `step`. Collective.
    fn update_overlap(&mut self, step: i64) -> Result<()> {
        let cursor = &mut self.cursor;
        let first_step = *cursor.first_step.get_or_insert(step);
        if cursor.last_step >= Some(step) {
            cursor.overlap = Overlap::Ended;
        }
        cursor.last_step = Some(step);
        if cursor.overlap == Overlap::Unknown && self.history.contains(step) {
            cursor.overlap = Overlap::Restart;
            let relation =
                self.history
                    .classify_segment(&self.segments, self.segment_index, first_step)?;
            if relation == FileRelation::Stages {
                self.history.start_stage(self.segment_index, first_step);
                cursor.overlap = Overlap::Ended;
            }
        }
        Ok(())
    }

    /// Warns of the open segment's dropped frames, once.
    fn report_dropped_frames(&mut self) {
        let dropped_count = std::mem::take(&mut self.cursor.dropped_count);
        if dropped_count > 0 {
            self.context.warn(format!(
                "{} repeats {dropped_count} of the earlier steps; those are left out",
                self.name()
            ));
        }
    }
}

/// Estimates the maximum atom count of `segments` from `first_count`, that of the first segment,
/// and from that of the last. Collective.
fn estimate_max_atom_count(
    first_count: u64,
    segments: &[Segment],
    input: &InputConfig,
    context: &ExecutionContext,
) -> u64 {
    let [_, .., last_segment] = segments else {
        return first_count;
    };
    if first_count >= text::SATURATION_ATOM_COUNT || !last_segment.paths[0].is_file() {
        return first_count;
    }
    let context = context.without_warnings();
    let source = open_segment(
        &last_segment.paths,
        SegmentPosition::FirstOrLast,
        input,
        &context,
    );
    // An error in the last segment is reported when that is read.
    let last_count = source
        .ok()
        .and_then(|source| source.description().max_atom_count);
    text::estimate_atom_count(first_count, last_count.unwrap_or_default())
}

impl Source for SeriesSource {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        if self.pending_step.is_some() {
            self.is_complete()?;
        }
        loop {
            if let Some(header) = self.advance_in_segment()? {
                self.pending_step = header.step;
                return Ok(Some(header));
            }
            self.report_dropped_frames();
            if self.segment_index + 1 == self.segments.len() {
                return Ok(None);
            }
            self.open_next_segment()?;
        }
    }

    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        if self.last_read_index != self.segment_index {
            self.last_read_index = self.segment_index;
            particles.clear(columns.len());
        }
        self.source.read(columns, particles)
    }

    fn is_complete(&mut self) -> Result<bool> {
        let is_complete = self
            .context
            .communicator
            .propagate_error(self.source.is_complete())?;
        let pending_step = self.pending_step.take();
        if is_complete && let Some(step) = pending_step {
            let location = SeriesLocation {
                segment_index: self.segment_index,
                frame_index: self.cursor.frame_count - 1,
            };
            self.history.insert(step, location);
        }
        Ok(is_complete)
    }

    fn name(&self) -> String {
        self.segments[self.segment_index].name()
    }

    fn progress(&self) -> Option<f64> {
        let segment_progress = self.source.progress().unwrap_or_default();
        Some((self.segment_index as f64 + segment_progress) / self.segments.len() as f64)
    }
}
