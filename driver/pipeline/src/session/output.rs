//! Where a session's records go.

use std::path::{Path, PathBuf};

use kohort_formats::result::{
    Completion, ExistingOutputPolicy, ResultReader, ResultWriter, Storage,
};
use kohort_model::execution::ExecutionContext;
use kohort_model::record::{Record, RunMetadata};
use kohort_model::{Error, Result};

/// Receives the records of a session. It is called on the root rank only.
pub trait RecordSink {
    /// Stores the next frame.
    fn append_record(&mut self, run_metadata: &RunMetadata, record: &Record) -> Result<()>;

    /// Ends a run that has at least one frame.
    fn finish_run(self: Box<Self>, _: &RunMetadata, _: Completion) -> Result<Storage> {
        Ok(Storage::Result)
    }

    /// Ends a run in which no frame had atoms.
    fn discard_records(self: Box<Self>) -> Result<()> {
        Ok(())
    }

    /// Adds the location of the stored frames to a fatal `error`.
    fn add_error_context(&self, error: Error) -> Error {
        error
    }
}

impl RecordSink for ResultWriter {
    fn append_record(&mut self, run_metadata: &RunMetadata, record: &Record) -> Result<()> {
        self.append(run_metadata, record)
    }

    fn finish_run(
        self: Box<Self>,
        run_metadata: &RunMetadata,
        completion: Completion,
    ) -> Result<Storage> {
        self.finish(run_metadata, completion)
    }

    fn discard_records(self: Box<Self>) -> Result<()> {
        self.discard()
    }

    fn add_error_context(&self, error: Error) -> Error {
        ResultWriter::add_error_context(self, error)
    }
}

/// The exclusive lock on a result, with the stored run to resume.
pub struct OutputLock {
    pub(super) context: ExecutionContext,
    pub(super) path: PathBuf,
    /// `None` on all ranks but the root, as is `stored_run`.
    pub(super) writer: Option<ResultWriter>,
    pub(super) stored_run: Option<ResultReader>,
}

impl OutputLock {
    /// Locks the result at `path`. None of the `inputs` is overwritten. Collective.
    pub fn new(
        context: &ExecutionContext,
        path: &Path,
        inputs: &[PathBuf],
        policy: ExistingOutputPolicy,
    ) -> Result<Self> {
        let outcome = if context.communicator.is_root() {
            ResultWriter::open(path, inputs, policy).map(Some)
        } else {
            Ok(None)
        };
        let (writer, stored_run) = context.communicator.propagate_error(outcome)?.unzip();
        Ok(Self {
            context: context.clone(),
            path: path.into(),
            writer,
            stored_run: stored_run.flatten(),
        })
    }
}

/// The output of a session.
pub enum SessionOutput {
    /// A result file, whose stored run may be resumed.
    File(Box<OutputLock>),
    /// Any other sink, with the context in which the session runs.
    Sink(ExecutionContext, Box<dyn RecordSink>),
}

impl From<OutputLock> for SessionOutput {
    fn from(lock: OutputLock) -> Self {
        Self::File(Box::new(lock))
    }
}
