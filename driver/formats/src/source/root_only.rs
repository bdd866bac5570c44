//! Input that cannot be split: the root rank reads it, and the others hold no atoms.

use std::time::Duration;

use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::traits::Source;

/// The time that a rank sleeps between two checks for input.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A source that only the root rank has.
pub struct RootOnlySource {
    source: Option<Box<dyn Source>>,
    context: ExecutionContext,
    description: SourceDescription,
    name: String,
}

impl RootOnlySource {
    /// Calls `open` on the root rank, with a single-rank context. Collective.
    pub fn open(
        context: &ExecutionContext,
        open: impl FnOnce(&ExecutionContext) -> Result<Box<dyn Source>>,
    ) -> Result<Box<dyn Source>> {
        if context.communicator.rank_count() == 1 {
            return open(context);
        }
        let mut source = None;
        let (description, name) = run_on_root(context, || {
            let source = source.insert(open(&context.to_single_rank())?);
            Ok((source.description().clone(), source.name()))
        })?;
        Ok(Box::new(Self {
            source,
            context: context.clone(),
            description,
            name,
        }))
    }

    /// Makes the other ranks sleep instead of spinning in MPI. For the root rank, while it waits
    /// inside a call from a `RootOnlySource` of this `context`.
    pub fn send_idle_signal(context: &ExecutionContext) {
        context.communicator.any(true);
    }

    fn run_on_root<T: Serialize + DeserializeOwned + Default>(
        &mut self,
        work: impl FnOnce(&mut Box<dyn Source>) -> Result<T>,
    ) -> Result<T> {
        run_on_root(&self.context, || {
            self.source.as_mut().map_or(Ok(T::default()), work)
        })
    }
}

/// Runs `work` on the root rank, and broadcasts its outcome.
fn run_on_root<T: Serialize + DeserializeOwned>(
    context: &ExecutionContext,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut outcome = context.communicator.is_root().then(work);
    while context.communicator.any(false) {
        std::thread::sleep(POLL_INTERVAL);
    }
    context
        .communicator
        .run_on_root(|| outcome.take().expect("the root rank has done the work"))
}

impl Source for RootOnlySource {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        self.run_on_root(|source| source.advance())
    }

    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        if self.source.is_none() {
            particles.clear(columns.len());
        }
        self.run_on_root(|source| source.read(columns, particles))
    }

    fn is_complete(&mut self) -> Result<bool> {
        self.run_on_root(|source| source.is_complete())
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn progress(&self) -> Option<f64> {
        self.source.as_ref()?.progress()
    }
}
