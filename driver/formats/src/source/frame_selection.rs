//! The frames of a source that `input.frames` selects, and their numbering.

use std::iter::Peekable;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::{Context, Result};

use super::traits::Source;

/// Iterates over the selected frames of a source on all ranks, and adds the frame to every error.
///
/// Only complete frames have an index, whether they are read or skipped. A truncated frame may be
/// returned by [`Self::advance`], since a stream shows truncation only at its end; the frame after
/// it then gets the same index.
pub struct TrajectoryReader {
    source: Box<dyn Source>,
    context: ExecutionContext,
    /// The input indices of the selected frames that have not been reached.
    selected_indices: Peekable<Box<dyn Iterator<Item = u64>>>,
    total: Option<u64>,
    /// The input index of the current frame.
    input_index: u64,
    /// The number of selected frames that are known to be complete.
    selected_count: u64,
    state: FrameState,
}

#[derive(Clone, Copy, PartialEq)]
enum FrameState {
    /// There is no current frame, or it is truncated.
    Absent,
    Unchecked,
    Complete,
}

impl TrajectoryReader {
    /// Selects frames of the source that `open` returns. It is opened twice if the frames must be
    /// counted first. Collective.
    pub fn new(
        open: impl Fn() -> Result<Box<dyn Source>>,
        input: &InputConfig,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let frames = input.frames.unwrap_or_default();
        let source = open()?;
        let mut frame_count = source.description().frame_count;
        if frame_count.is_none() && frames.counts_from_end() {
            let mut counter = Self::from_source(open()?, context);
            while counter.advance()?.is_some() {}
            frame_count = Some(counter.selected_count);
        }
        let total =
            frame_count.map(|frame_count| frames.resolve_indices(frame_count).size_hint().0 as u64);
        let indices: Box<dyn Iterator<Item = u64>> =
            Box::new(frames.resolve_indices(frame_count.unwrap_or(u64::MAX)));
        Ok(Self {
            selected_indices: indices.peekable(),
            total,
            ..Self::from_source(source, context)
        })
    }

    /// Selects every frame of `source`.
    pub fn from_source(source: Box<dyn Source>, context: &ExecutionContext) -> Self {
        let indices: Box<dyn Iterator<Item = u64>> = Box::new(0..);
        Self {
            source,
            context: context.clone(),
            selected_indices: indices.peekable(),
            total: None,
            input_index: 0,
            selected_count: 0,
            state: FrameState::Absent,
        }
    }

    /// The format, units and columns of the source.
    pub fn description(&self) -> &SourceDescription {
        self.source.description()
    }

    /// The number of selected frames, if that is known.
    pub fn total(&self) -> Option<u64> {
        self.total
    }

    /// The number of selected frames that are known to be complete.
    pub fn selected_count(&self) -> u64 {
        self.selected_count
    }

    /// The consumed fraction of the input, if [`Self::total`] is unknown.
    pub fn progress(&self) -> Option<f64> {
        self.source.progress()
    }

    /// The name of the current file.
    pub fn name(&self) -> String {
        self.source.name()
    }

    /// The current file and frame, for messages.
    pub fn location(&self) -> String {
        format!("{}, frame {}", self.name(), self.input_index)
    }

    /// Moves to the next selected frame. One without a step gets its number in the input.
    /// Collective.
    pub fn advance(&mut self) -> Result<Option<FrameHeader>> {
        loop {
            let is_complete = self.is_complete()?;
            let Some(&selected_index) = self.selected_indices.peek() else {
                return Ok(None);
            };
            self.input_index += u64::from(is_complete);
            self.state = FrameState::Absent;
            let header = self.source.advance().with_context(|| self.location());
            let header = self.context.communicator.propagate_error(header)?;
            // A file that is still growing can look longer to one rank than to another.
            let has_ended = self.context.communicator.any(header.is_none());
            let header = match header {
                Some(header) if !has_ended => header,
                _ => return Ok(None),
            };
            self.state = FrameState::Unchecked;
            if self.input_index == selected_index {
                return Ok(Some(FrameHeader {
                    step: header.step.or(Some(selected_index as i64)),
                    ..header
                }));
            }
        }
    }

    /// Reads this rank's atoms of the current frame, and returns whether that is complete.
    /// Collective.
    pub fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<bool> {
        if let Some(statistics) = &mut particles.precomputed_statistics {
            statistics.discard();
        }
        let result = self.source.read(columns, particles);
        self.context
            .communicator
            .propagate_error(result.with_context(|| self.location()))?;
        self.is_complete()
    }

    /// Reads the selected frame with this `index`, which is its index in a result and must be at
    /// least [`Self::selected_count`]. Returns `None` if the input ends before it. Collective.
    pub fn read_frame(
        &mut self,
        index: u64,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<Option<FrameHeader>> {
        while let Some(header) = self.advance()? {
            if self.selected_count != index {
                continue;
            }
            let is_complete = self.read(columns, particles)?;
            if is_complete {
                return Ok(Some(header));
            }
        }
        Ok(None)
    }

    /// Whether the current frame is complete. One that is not must be dropped; more may follow it.
    /// Collective.
    pub fn is_complete(&mut self) -> Result<bool> {
        if self.state == FrameState::Unchecked {
            let result = self.source.is_complete();
            let is_complete = self
                .context
                .communicator
                .propagate_error(result.with_context(|| self.location()))?;
            self.state = if is_complete {
                FrameState::Complete
            } else {
                FrameState::Absent
            };
            let next_selected_index = self.selected_indices.peek().copied();
            if is_complete && next_selected_index == Some(self.input_index) {
                self.selected_indices.next();
                self.selected_count += 1;
            }
        }
        Ok(self.state == FrameState::Complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stream with one frame for each character of `pattern`: `x` is truncated, `.` is complete.
    /// A frame's time is its index in the pattern.
    #[derive(Default)]
    struct MockSource {
        description: SourceDescription,
        pattern: &'static str,
        next_index: usize,
    }

    impl Source for MockSource {
        fn description(&self) -> &SourceDescription {
            &self.description
        }

        fn advance(&mut self) -> Result<Option<FrameHeader>> {
            if self.next_index == self.pattern.len() {
                return Ok(None);
            }
            let time = Some(self.next_index as f64);
            self.next_index += 1;
            Ok(Some(FrameHeader {
                time,
                ..FrameHeader::default()
            }))
        }

        fn read(&mut self, _: &[String], _: &mut Particles) -> Result<()> {
            Ok(())
        }

        fn is_complete(&mut self) -> Result<bool> {
            Ok(self.pattern.as_bytes()[self.next_index - 1] == b'.')
        }

        fn name(&self) -> String {
            "mock".into()
        }
    }

    fn open_mock(pattern: &'static str, slice: &str) -> TrajectoryReader {
        let input = InputConfig {
            frames: Some(slice.to_owned().try_into().unwrap()),
            ..InputConfig::default()
        };
        let open = || -> Result<Box<dyn Source>> {
            Ok(Box::new(MockSource {
                pattern,
                ..MockSource::default()
            }))
        };
        TrajectoryReader::new(open, &input, &ExecutionContext::single_rank()).unwrap()
    }

    #[test]
    fn slice_counts_only_complete_frames() {
        // The pattern, the slice, and the step and pattern index of each frame that is read.
        let cases = [
            ("", ":", vec![]),
            ("...", ":", vec![(0, 0), (1, 1), (2, 2)]),
            ("..x", ":", vec![(0, 0), (1, 1)]),
            (".x..", "1:", vec![(1, 2), (2, 3)]),
            (".x....", "::2", vec![(0, 0), (2, 3), (4, 5)]),
            ("...x", "-1:", vec![(2, 2)]),
            (".x..", ":-1", vec![(0, 0), (1, 2)]),
        ];
        for (pattern, slice, expected) in cases {
            let mut reader = open_mock(pattern, slice);
            let mut actual = Vec::new();
            while let Some(header) = reader.advance().unwrap() {
                if reader.read(&[], &mut Particles::default()).unwrap() {
                    actual.push((header.step.unwrap(), header.time.unwrap() as usize));
                }
            }
            assert_eq!(actual, expected, "{pattern} with {slice}");
            assert_eq!(reader.selected_count(), expected.len() as u64);
        }
    }

    #[test]
    fn read_frame_takes_an_index_into_the_selection() {
        for (index, expected_time) in [(0, Some(2.0)), (1, Some(4.0)), (2, None)] {
            let header =
                open_mock(".x...x", "1::2").read_frame(index, &[], &mut Particles::default());
            assert_eq!(
                header.unwrap().and_then(|header| header.time),
                expected_time
            );
        }
    }
}
