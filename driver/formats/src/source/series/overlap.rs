//! Deciding whether a file that has the steps of earlier files is a restart or a new stage.

use std::collections::HashMap;

use kohort_model::config::{FileRelation, InputConfig};
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::Particles;
use kohort_model::{Context, Result, bail};

use super::plan::Segment;
use super::signature::{FrameSignature, Similarity, WaveBasis};
use crate::source::frame_selection::TrajectoryReader;
use crate::source::segment::open_segment;
use crate::source::traits::SegmentPosition;

const OVERLAP_ADVICE: &str = "set `input.series = \"restarts\"` to read each step once, from the \
                              earlier file, or `\"stages\"` to read every frame";

/// The location of a frame in a series.
#[derive(Clone, Copy)]
pub struct SeriesLocation {
    pub segment_index: usize,
    /// The frame's index within the segment.
    pub frame_index: u64,
}

/// The frames of the current stage, which a later segment may repeat.
pub struct StageHistory {
    input: InputConfig,
    /// Without warnings, which the series reader has already logged.
    context: ExecutionContext,
    frames: HashMap<i64, SeriesLocation>,
    /// The step at which the stage started.
    first_step: Option<i64>,
    /// Whether a restart was established and has not yet reached a new step.
    is_replaying: bool,
    /// The index and the reader of the earlier segment that was compared last.
    compared_segment: Option<(usize, TrajectoryReader)>,
}

impl StageHistory {
    pub fn new(input: &InputConfig, context: &ExecutionContext) -> Self {
        Self {
            input: input.clone(),
            context: context.without_warnings(),
            frames: HashMap::new(),
            first_step: None,
            is_replaying: false,
            compared_segment: None,
        }
    }

    /// Records a complete frame that was not dropped.
    pub fn insert(&mut self, step: i64, location: SeriesLocation) {
        self.frames.insert(step, location);
        self.first_step.get_or_insert(step);
        self.is_replaying = false;
    }

    pub fn contains(&self, step: i64) -> bool {
        self.frames.contains_key(&step)
    }

    /// Discards the frames before the segment `segment_index`, which starts a stage at
    /// `first_step`.
    pub fn start_stage(&mut self, segment_index: usize, first_step: i64) {
        self.frames
            .retain(|_, location| location.segment_index == segment_index);
        self.first_step = Some(first_step);
    }

    /// Decides whether the segment `segment_index`, which starts at `first_step`, is a restart or a
    /// stage. Collective.
    pub fn classify_segment(
        &mut self,
        segments: &[Segment],
        segment_index: usize,
        first_step: i64,
    ) -> Result<FileRelation> {
        for relation in [FileRelation::Restarts, FileRelation::Stages] {
            if self.input.has_relation(relation) {
                return Ok(relation);
            }
        }
        let last_step = self.frames.keys().max().copied();
        let mut reader = self.open_segment(&segments[segment_index])?;
        let mut particles = Particles::default();
        let mut previous_step = None;
        while let Some(header) = reader.advance()? {
            if header.step <= previous_step || header.step > last_step {
                break;
            }
            previous_step = header.step;
            let step = header.step.unwrap_or_default();
            let location = match self.frames.get(&step) {
                Some(&location) if location.segment_index != segment_index => location,
                _ => continue,
            };
            let is_complete = reader.read(&[], &mut particles)?;
            if !is_complete {
                break;
            }
            let waves = WaveBasis::new(&header, &particles, &self.context)?;
            let signature = FrameSignature::new(&waves, &header, &particles, &self.context)?;
            let earlier_signature =
                self.compute_signature(segments, location, &waves, &mut particles)?;
            let similarity = earlier_signature.compare(&signature);
            let earlier_segment = &segments[location.segment_index];
            match self.infer_relation(similarity, earlier_segment, first_step) {
                Ok(FileRelation::Stages) => return Ok(FileRelation::Stages),
                Ok(_) => self.is_replaying = self.starts_within_stage(first_step),
                Err(ambiguity) => bail!(
                    "step {step} is also in {}, but with {ambiguity}; {OVERLAP_ADVICE}",
                    earlier_segment.name()
                ),
            }
        }
        Ok(FileRelation::Restarts)
    }

    /// Whether a segment that starts at `first_step` can be a restart from a checkpoint. That may
    /// diverge from the earlier run after its first frame.
    fn starts_within_stage(&self, first_step: i64) -> bool {
        self.first_step != Some(first_step)
    }

    /// Infers the relation of a segment that starts at `first_step` from the `similarity` of one of
    /// its frames to that of `earlier_segment`. An error describes why the relation is ambiguous.
    fn infer_relation(
        &self,
        similarity: Similarity,
        earlier_segment: &Segment,
        first_step: i64,
    ) -> Result<FileRelation, &'static str> {
        let is_stage = similarity == Similarity::Distinct || !self.starts_within_stage(first_step);
        match similarity {
            Similarity::Identical => Ok(FileRelation::Restarts),
            Similarity::Incommensurate => {
                Err("coordinates on another scale, which may not be positions")
            }
            _ if is_stage && earlier_segment.is_reordered => {
                Err("other atoms, and the names are not in the steps' order")
            }
            _ if is_stage => Ok(FileRelation::Stages),
            Similarity::Compatible if !self.is_replaying => {
                Err("other atoms, after a restart or in a new stage")
            }
            _ => Ok(FileRelation::Restarts),
        }
    }

    /// Computes the signature of the frame at `location`, with `particles` as a buffer.
    /// Collective.
    fn compute_signature(
        &mut self,
        segments: &[Segment],
        location: SeriesLocation,
        waves: &WaveBasis,
        particles: &mut Particles,
    ) -> Result<FrameSignature> {
        let mut source = match self.compared_segment.take() {
            Some((segment_index, source))
                if segment_index == location.segment_index
                    && source.selected_count() <= location.frame_index =>
            {
                source
            }
            _ => self.open_segment(&segments[location.segment_index])?,
        };
        particles.clear(0);
        let header = source.read_frame(location.frame_index, &[], particles)?;
        let header = header.with_context(|| format!("{} has become shorter", source.name()))?;
        self.compared_segment = Some((location.segment_index, source));
        let signature = FrameSignature::new(waves, &header, particles, &self.context);
        particles.clear(0);
        signature
    }

    /// Opens a segment a second time. Collective.
    fn open_segment(&self, segment: &Segment) -> Result<TrajectoryReader> {
        if self.context.communicator.any(!segment.paths[0].is_file()) {
            bail!(
                "the files have steps in common, and {} cannot be read twice to compare them; \
                 {OVERLAP_ADVICE}",
                segment.name()
            );
        }
        let source = open_segment(
            &segment.paths,
            SegmentPosition::Interior,
            &self.input,
            &self.context,
        )?;
        Ok(TrajectoryReader::from_source(source, &self.context))
    }
}
