//! The interface between a trajectory format and the code that consumes its frames.

use kohort_model::Result;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};

/// A sequence of frames that all ranks read together.
pub trait Source {
    /// The format, units and columns of the input.
    fn description(&self) -> &SourceDescription;

    /// Moves to the next frame, without reading its atoms where the format allows. Returns `None`
    /// at the end of the input.
    ///
    /// May use collectives. The caller propagates an error to all ranks afterwards.
    fn advance(&mut self) -> Result<Option<FrameHeader>>;

    /// Reads this rank's atoms of the current frame, with the named `columns`, into `particles`,
    /// whose buffers it may have filled before. The ranks' atoms, concatenated in rank order, are
    /// the frame's atoms in input order.
    ///
    /// May use collectives.
    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()>;

    /// Whether the current frame is complete; if not, it must be dropped. Called after
    /// [`Self::read`] or instead of it.
    ///
    /// [`Self::advance`] checks a file, but truncation of a stream is detected only while its atoms
    /// are consumed. A source that wraps another must forward this call. May use collectives.
    fn is_complete(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// The name of the current frame's file, for messages.
    fn name(&self) -> String;

    /// The consumed fraction of the input, from 0 to 1, if the frame count is unknown.
    fn progress(&self) -> Option<f64> {
        None
    }
}

/// The position of a segment among those of the input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SegmentPosition {
    /// The first or the last segment, from which the atom count of the run is estimated.
    FirstOrLast,
    Interior,
}
