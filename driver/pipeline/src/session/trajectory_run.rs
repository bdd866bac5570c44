//! The run loop for a source that Kohort reads: files, a pipe or a built-in simulation.

use std::path::{Path, PathBuf};

use kohort_formats::result::ExistingOutputPolicy;
use kohort_formats::source::{self, TrajectoryReader};
use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles};
use kohort_model::record::FrameMetadata;
use kohort_model::{Error, Result};

use super::output::OutputLock;
use super::report::RunReport;
use super::resume::SourceKind;
use super::state::{FrameInput, Session};

/// The state of a run after a frame has been mapped.
pub struct RunProgress<'a> {
    /// The number of stored frames, including those of a resumed run.
    pub frame_count: u64,
    /// The fraction of the input that has been read, where its frame count is unknown.
    pub input_fraction: Option<f64>,
    /// The latest frame.
    pub frame: &'a FrameMetadata,
}

/// A session with the trajectory that it maps. All methods are collective.
pub struct TrajectoryRun {
    session: Session,
    reader: TrajectoryReader,
    /// Whether the reader blocks for frames. It then ends on a stop request, and that end is a
    /// stop.
    is_blocking: bool,
}

impl TrajectoryRun {
    /// Opens `config.input`, and a session that writes `output_path`. Neither an input file nor one
    /// of the `protected_paths` is overwritten.
    ///
    /// Returns `None` if a stop is requested while the input is being opened.
    pub fn open(
        context: &ExecutionContext,
        config: &Config,
        output_path: &Path,
        protected_paths: &[PathBuf],
        policy: ExistingOutputPolicy,
    ) -> Result<Option<Self>> {
        let communicator = &context.communicator;
        let mut input_paths = communicator.propagate_error(source::list_paths(&config.input))?;
        let has_pipe = communicator.any(input_paths.iter().any(|path| source::is_pipe(path)));
        let source_kind = if has_pipe {
            SourceKind::Live
        } else {
            SourceKind::Files
        };
        input_paths.extend_from_slice(protected_paths);
        input_paths.extend(config.input.topology.clone());
        let reader = match TrajectoryReader::open(&config.input, context) {
            Err(_) if communicator.any(context.cancellation.is_cancelled()) => return Ok(None),
            reader => reader?,
        };
        let lock = OutputLock::new(context, output_path, &input_paths, policy)?;
        let session = Session::open(lock, config, reader.description(), source_kind)?;
        Ok(Some(Self {
            session,
            reader,
            is_blocking: source::is_live(&config.input, context)?,
        }))
    }

    /// Creates a run for a `reader` that never blocks for a frame.
    pub fn new(session: Session, reader: TrajectoryReader) -> Self {
        Self {
            session,
            reader,
            is_blocking: false,
        }
    }

    /// The number of frames in the input, if it is known in advance.
    pub fn expected_frame_count(&self) -> Option<u64> {
        self.reader.total()
    }

    /// Maps frames until the input ends or a stop is requested, and writes the result.
    ///
    /// Calls `report_progress` after each mapped frame, and drops it before the result is written.
    /// Returns `None` if the run is stopped before its first frame.
    pub fn map_frames(
        mut self,
        mut report_progress: impl FnMut(RunProgress),
    ) -> Result<Option<RunReport>> {
        if let Err(error) = self.process_frames(&mut report_progress) {
            return Err(self.session.add_error_context(error));
        }
        drop(report_progress);
        self.session.finish(&self.reader.name())
    }

    fn process_frames(&mut self, report_progress: &mut impl FnMut(RunProgress)) -> Result<()> {
        while let Some(header) = self.advance_unless_stopped()? {
            if let Some(record) = self.session.process_frame(&header, &mut self.reader)? {
                report_progress(RunProgress {
                    frame_count: self.session.pipeline().frame_count(),
                    input_fraction: self.reader.progress(),
                    frame: &record.metadata,
                });
            }
        }
        Ok(())
    }

    fn advance_unless_stopped(&mut self) -> Result<Option<FrameHeader>> {
        let header = self.reader.advance()?;
        if (header.is_some() || self.is_blocking) && self.session.must_stop()? {
            return Ok(None);
        }
        Ok(header)
    }
}

impl FrameInput for TrajectoryReader {
    fn read_atoms(&mut self, columns: &[String], particles: &mut Particles) -> Result<bool> {
        self.read(columns, particles)
    }

    fn skip_atoms(&mut self) -> Result<bool> {
        self.is_complete()
    }

    fn dimension(&self) -> Option<u8> {
        None
    }

    fn add_location(&self, error: Error) -> Error {
        error.context(self.location())
    }
}
