//! A session inside a simulation, which must continue even if Kohort fails.

use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::record::Record;
use kohort_model::units::Units;
use kohort_model::{Error, ErrorKind, Result, ensure, invalid_data};

use super::output::SessionOutput;
use super::report::RunReport;
use super::resume::SourceKind;
use super::state::{FrameInput, Session};
use crate::preprocess::infer_dimension_from_motion;

/// Maps the frames of a simulation. After a failure, it rejects further frames and keeps the stored
/// ones.
pub struct Coupling {
    config: Config,

    /// The session starts with the first frame, since only then is the simulation set up.
    output: Option<SessionOutput>,
    running: Option<(Session, Units)>,
    /// 2 or 3, once a frame has stated or shown it.
    dimension: Option<u8>,
    failure: Option<String>,
    failure_kind: ErrorKind,
}

impl Coupling {
    /// Creates a coupling that writes to `output`.
    pub fn new(output: impl Into<SessionOutput>, config: Config) -> Self {
        Self {
            config,

            output: Some(output.into()),
            running: None,
            dimension: None,
            failure: None,
            failure_kind: ErrorKind::InvalidData,
        }
    }

    /// The session, once it has begun.
    pub fn session(&mut self) -> Option<&mut Session> {
        self.running.as_mut().map(|(session, _)| session)
    }

    /// The message of the first failure.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Records an `error` that all ranks share. No older result is then replaced.
    pub fn fail(&mut self, error: &Error) {
        if self.failure.is_none() {
            self.failure = Some(error.to_string());
            self.failure_kind = error.kind();
        }
    }

    /// Maps a frame, and returns its record unless the resumed run has it. `read` copies its atoms
    /// and propagates any error to all ranks. Collective.
    pub fn submit_frame(
        &mut self,
        description: &SourceDescription,
        header: &FrameHeader,
        read: impl FnOnce(&[String], &mut Particles) -> Result<()>,
    ) -> Result<Option<Record>> {
        if let Some(output) = self.output.take()
            && self.failure.is_none()
        {
            let session = Session::open(output, &self.config, description, SourceKind::Coupled);
            self.running = Some((
                session.inspect_err(|error| self.fail(error))?,
                description.units.clone(),
            ));
        }
        let (Some((session, units)), None) = (&mut self.running, &self.failure) else {
            return Err(invalid_data!("{}", self.failure().unwrap_or_default()));
        };
        let mut read = Some(read);
        let is_same_dimension = description
            .dimension
            .zip(self.dimension)
            .is_none_or(|(current, previous)| current == previous);
        let mut process_frame = || {
            ensure!(
                *units == description.units && is_same_dimension,
                "the units or the dimension have changed"
            );
            // The time since the last frame was the simulation's.
            session.pipeline.stage_timer.skip();
            let is_dimension_configured = self.config.input.dimension.is_some();
            let default_dimension = match &session.last_frame {
                Some((_, state)) if !is_dimension_configured => state.dimension,
                _ => None,
            };
            let mut input = CoupledFrame {
                read: &mut read,
                context: session.context.clone(),
                stated_dimension: description.dimension,
                is_dimension_configured,
                dimension: &mut self.dimension,
                default_dimension: default_dimension.unwrap_or(get_cell_dimension(header)),
            };
            session.process_frame(header, &mut input)
        };
        let outcome = process_frame()
            .map_err(|error| error.context(format!("step {}", header.step.unwrap_or_default())));
        outcome.inspect_err(|error| self.fail(error))
    }

    /// Writes the result from the frames so far, also after a failure. `input` names the
    /// simulation. Collective.
    pub fn close(self, input: &str) -> Result<Option<RunReport>> {
        let report = self.running.map(|(mut session, _)| {
            if self.failure.is_some() {
                session.mark_failed();
            }
            session.finish(input)
        });
        match (self.failure, report) {
            (Some(failure), Some(Ok(Some(report)))) => Err(invalid_data!(
                "{failure}\n  The {} frames before it are in {}.",
                report.frame_count,
                report.path.unwrap_or_default().display()
            )),
            (Some(failure), Some(Err(error))) => Err(invalid_data!("{failure}\n  {error}")),
            (Some(message), _) if matches!(self.failure_kind, ErrorKind::OutputConflict(_)) => {
                Err(Error::Forwarded {
                    kind: self.failure_kind,
                    message,
                })
            }
            (Some(failure), _) => Err(invalid_data!("{failure}")),
            (None, Some(report)) => report,
            (None, None) => Err(invalid_data!("{input}: there was no frame to map")),
        }
    }
}

/// A frame that the simulation passes, with what determines its dimension.
struct CoupledFrame<'a, F> {
    read: &'a mut Option<F>,
    context: ExecutionContext,
    stated_dimension: Option<u8>,
    is_dimension_configured: bool,
    /// [`Coupling::dimension`], which reading the atoms updates.
    dimension: &'a mut Option<u8>,
    /// Applies while `dimension` is undetermined.
    default_dimension: u8,
}

impl<F: FnOnce(&[String], &mut Particles) -> Result<()>> FrameInput for CoupledFrame<'_, F> {
    fn read_atoms(&mut self, columns: &[String], particles: &mut Particles) -> Result<bool> {
        if let Some(read) = self.read.take() {
            read(columns, particles)?;
        }
        *self.dimension = match self.stated_dimension {
            None if !self.is_dimension_configured => {
                infer_dimension_from_motion(&self.context, particles, *self.dimension)?
            }
            stated => stated,
        };
        Ok(true)
    }

    fn skip_atoms(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn dimension(&self) -> Option<u8> {
        Some(self.dimension.unwrap_or(self.default_dimension))
    }

    fn add_location(&self, error: Error) -> Error {
        error
    }
}

/// Returns the dimension to assume while no frame has shown one: 3, unless the cell is valid only
/// in the plane.
fn get_cell_dimension(header: &FrameHeader) -> u8 {
    if header
        .cell
        .is_some_and(|cell| cell.periodic[2] && cell.edges[2] == [0.0; 3])
    {
        2
    } else {
        3
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Sender, channel};

    use kohort_model::frame::PositionBuffer;
    use kohort_model::record::RunMetadata;

    use super::*;
    use crate::session::output::RecordSink;

    impl RecordSink for Sender<Record> {
        fn append_record(&mut self, _: &RunMetadata, record: &Record) -> Result<()> {
            self.send(record.clone()).map_err(Error::from_library)
        }
    }

    #[test]
    fn session_with_a_sink_needs_no_file() {
        let (sender, receiver) = channel();
        let output = SessionOutput::Sink(ExecutionContext::single_rank(), Box::new(sender));
        let mut config = Config::default();
        config.map.neurons = Some(1);
        let mut coupling = Coupling::new(output, config);
        let header = FrameHeader {
            atom_count: 2,
            ..FrameHeader::default()
        };
        let read = |_: &[String], particles: &mut Particles| {
            particles.positions = PositionBuffer::Single(vec![[0.0; 3], [2.0; 3]]);
            Ok(())
        };
        coupling
            .submit_frame(&SourceDescription::default(), &header, read)
            .unwrap();
        let report = coupling.close("test").unwrap().unwrap();
        assert_eq!((report.frame_count, report.path), (1, None));
        assert_eq!(receiver.try_recv().unwrap().count, [2]);
    }
}
