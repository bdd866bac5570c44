//! A run in progress, and the step that every kind of source takes for each frame.

use std::path::{Path, PathBuf};

use kohort_formats::files::make_stored_path;
use kohort_formats::result::{Completion, Storage, derive_journal_path};
use kohort_model::config::Config;
use kohort_model::execution::{ExecutionContext, StopReason};
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::record::{FrameMetadata, InputState, Record, RunMetadata};
use kohort_model::{Context, Error, Result, bail};

use super::fingerprint::compute_fingerprint;
use super::notes::FieldNotes;
use super::output::{OutputLock, RecordSink, SessionOutput};
use super::report::{RunReport, RunTotals};
use super::resume::{FrameAction, ResumeValidator, SourceKind};
use crate::engine::Stage;
use crate::pipeline::Pipeline;

/// Supplies the atoms of the current frame to [`Session::process_frame`].
pub(super) trait FrameInput {
    /// Reads the atoms and `columns`, and returns whether the frame is complete. Collective.
    fn read_atoms(&mut self, columns: &[String], particles: &mut Particles) -> Result<bool>;

    /// Skips the atoms, and returns whether the frame is complete. Collective.
    fn skip_atoms(&mut self) -> Result<bool>;

    /// The dimension of the frame just read, if it overrides the source's description.
    fn dimension(&self) -> Option<u8>;

    /// Adds the frame's location to an `error` in mapping it.
    fn add_location(&self, error: Error) -> Error;
}

/// A run in progress. All of its methods are collective.
pub struct Session {
    pub(super) context: ExecutionContext,
    /// `None` on all ranks but the root.
    sink: Option<Box<dyn RecordSink>>,
    output_path: Option<PathBuf>,
    pub(super) pipeline: Pipeline,
    particles: Particles,
    source_kind: SourceKind,
    /// The pipeline's metadata, with the fingerprint of the first frame.
    run_metadata: Option<RunMetadata>,
    /// Compares the input with the resumed run, until the input has a new frame.
    validator: Option<ResumeValidator>,
    stored_frame_count: u64,
    pub(super) last_frame: Option<(FrameMetadata, InputState)>,
    totals: RunTotals,
    stop_reason: Option<String>,
    /// Whether an error has ended the run before the end of its input.
    has_failed: bool,
    notes: FieldNotes,
}

impl Session {
    /// Starts a run for a source with `description`, or resumes the one that `output` holds.
    pub fn open(
        output: impl Into<SessionOutput>,
        config: &Config,
        description: &SourceDescription,
        source_kind: SourceKind,
    ) -> Result<Self> {
        match output.into() {
            SessionOutput::File(lock) => Self::open_file(*lock, config, description, source_kind),
            SessionOutput::Sink(context, sink) => {
                let mut session = Self::new(&context, config, description, source_kind)?;
                session.sink = context.communicator.is_root().then_some(sink);
                Ok(session)
            }
        }
    }

    fn new(
        context: &ExecutionContext,
        config: &Config,
        description: &SourceDescription,
        source_kind: SourceKind,
    ) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            sink: None,
            output_path: None,
            pipeline: Pipeline::new(config, description, context)?,
            particles: Particles::default(),
            source_kind,
            run_metadata: None,
            validator: None,
            stored_frame_count: 0,
            last_frame: None,
            totals: RunTotals::default(),
            stop_reason: None,
            has_failed: false,
            notes: FieldNotes::default(),
        })
    }

    fn open_file(
        mut lock: OutputLock,
        config: &Config,
        description: &SourceDescription,
        source_kind: SourceKind,
    ) -> Result<Self> {
        let mut config = config.clone();
        for path in config.input.paths_mut() {
            *path = make_stored_path(&lock.path, path);
        }
        let mut session = Self::new(&lock.context, &config, description, source_kind)?;
        session.output_path = Some(lock.path.clone());
        session.validator = ResumeValidator::restore_run(
            &mut lock,
            &config,
            description,
            source_kind,
            &mut session.pipeline,
        )
        .with_context(|| session.describe_resume_failure())?;
        session.last_frame = session.validator.as_ref().map(ResumeValidator::last_frame);
        session.stored_frame_count = session.pipeline.frame_count();
        session.run_metadata = session.pipeline.run_metadata().cloned();
        if let Some(writer) = lock.writer {
            session.sink = Some(Box::new(writer));
        }
        Ok(session)
    }

    fn describe_resume_failure(&self) -> String {
        let path = self.output_path.as_deref().unwrap_or(Path::new(""));
        format!("cannot resume {}", path.display())
    }

    /// The pipeline.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// Records that an error has ended the input early, so that no older result is replaced.
    pub fn mark_failed(&mut self) {
        self.has_failed = true;
    }

    /// Whether a stop has been requested on any rank. The wall time stops no run before it has
    /// mapped a frame, so that a job that is requeued always makes progress.
    pub fn must_stop(&mut self) -> Result<bool> {
        let communicator = &self.context.communicator;
        let mut reason = self.context.cancellation.stop_reason();
        if reason == Some(StopReason::WallTime) && self.totals.frame_count == 0 {
            reason = None;
        }
        if self.stop_reason.is_none() && communicator.any(reason.is_some()) {
            self.stop_reason = communicator
                .all_gather(reason.map(|reason| reason.to_string()))?
                .pop();
        }
        Ok(self.stop_reason.is_some())
    }

    /// Reads, maps and stores a frame. Returns `None` if it is truncated or already stored.
    pub(super) fn process_frame(
        &mut self,
        header: &FrameHeader,
        input: &mut impl FrameInput,
    ) -> Result<Option<Record>> {
        let needs_atoms = self.validator.as_ref().is_none_or(|validator| {
            validator
                .next_frame_action(header)
                .is_ok_and(|action| action != FrameAction::Skip)
        });
        let is_complete = if needs_atoms {
            input.read_atoms(self.pipeline.columns(), &mut self.particles)?
        } else {
            input.skip_atoms()?
        };
        if !is_complete {
            return Ok(None);
        }
        if let Some(dimension) = input.dimension() {
            self.pipeline.set_stated_dimension(dimension);
            if let Some(validator) = &mut self.validator {
                validator.set_stated_dimension(dimension);
            }
        }
        self.map_if_new(header)
            .map_err(|error| input.add_location(error))
    }

    fn map_if_new(&mut self, header: &FrameHeader) -> Result<Option<Record>> {
        if let Some(validator) = &mut self.validator {
            let outcome = validator.consume_frame(header, &mut self.particles);
            let is_new = outcome.with_context(|| self.describe_resume_failure())?;
            if !is_new {
                return Ok(None);
            }
            self.validator = None;
        }
        let needs_fingerprint =
            self.run_metadata.is_none() && self.source_kind == SourceKind::Coupled;
        let first_fingerprint =
            needs_fingerprint.then(|| compute_fingerprint(&self.context, &self.particles));
        let record = self.pipeline.map_frame(header, &mut self.particles)?;
        if self.run_metadata.is_none() {
            self.run_metadata = self.pipeline.run_metadata().map(|metadata| RunMetadata {
                first_fingerprint,
                ..metadata.clone()
            });
        }
        if let Some(run_metadata) = &mut self.run_metadata {
            run_metadata.dimension = record.input_state.dimension;
        }
        self.store_record(&record)?;
        Ok(Some(record))
    }

    fn store_record(&mut self, record: &Record) -> Result<()> {
        let communicator = &self.context.communicator;
        communicator.propagate_error(match (&mut self.sink, &self.run_metadata) {
            (Some(sink), Some(run_metadata)) => sink.append_record(run_metadata, record),
            _ => Ok(()),
        })?;
        self.pipeline.stage_timer.record_stage(Stage::Write);
        self.notes
            .log_new_notes(&self.context, &self.pipeline, record);
        self.totals.add_frame(
            record,
            &mut self.pipeline.stage_timer,
            communicator.sent_bytes(),
        );
        self.last_frame = Some((record.metadata.clone(), record.input_state.clone()));
        Ok(())
    }

    /// Adds the location of the stored frames to a fatal `error`.
    pub(super) fn add_error_context(&self, error: Error) -> Error {
        match &self.sink {
            Some(sink) => sink.add_error_context(error),
            None => error,
        }
    }

    /// Writes the result. Returns `None` if the run was stopped before its first frame.
    pub(super) fn finish(mut self, input_name: &str) -> Result<Option<RunReport>> {
        self.particles = Particles::default();
        let communicator = &self.context.communicator;
        let is_complete = self.stop_reason.is_none() && !self.has_failed;
        if let Some(validator) = self.validator.take()
            && is_complete
        {
            validator
                .check_complete()
                .with_context(|| format!("{input_name}: {}", self.describe_resume_failure()))?;
        }
        let (Some(run_metadata), Some((last_frame, input_state))) =
            (self.run_metadata, self.last_frame)
        else {
            if is_complete {
                bail!("{input_name}: there is no frame to map");
            }
            return Ok(None);
        };
        if input_state.mass_resolution.is_none() && is_complete {
            communicator.propagate_error(self.sink.map(RecordSink::discard_records).transpose())?;
            let input = &run_metadata.config.input;
            if input.types.is_some() || input.region.is_some() {
                bail!(
                    "{input_name}: there are no atoms that `input.types` and `input.region` keep"
                );
            }
            bail!("{input_name}: there are no atoms");
        }

        let later_frame_times = std::mem::take(&mut self.pipeline.stage_timer);
        let later_frame_bytes = communicator.sent_bytes() - self.totals.first_frame_bytes;
        let completion = if is_complete {
            Completion::Complete
        } else {
            Completion::Incomplete
        };
        let outcome = self
            .sink
            .map(|sink| sink.finish_run(&run_metadata, completion));
        let storage = communicator.propagate_error(outcome.transpose())?;
        let mut path = self.output_path;
        let mut old_result = None;
        if communicator.any(storage == Some(Storage::Journal)) {
            old_result = path;
            path = old_result.as_deref().map(derive_journal_path);
        }
        self.pipeline.stage_timer.record_stage(Stage::Write);
        Ok(Some(RunReport {
            path,
            old_result,
            run_metadata,
            last_frame,
            input_state,
            frame_count: self.stored_frame_count + self.totals.frame_count,
            totals: self.totals,
            later_frame_times,
            later_frame_bytes,
            closing_duration: self.pipeline.stage_timer.total(),
            stop_reason: self.stop_reason,
        }))
    }
}
