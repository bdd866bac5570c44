//! A run whose frames a simulation passes as borrowed arrays.

use std::path::PathBuf;

use kohort_formats::result::ExistingOutputPolicy;
use kohort_model::communicator::Communicator;
use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::SourceDescription;
use kohort_model::record::Record;
use kohort_model::{FrameView, Result, invalid_data};

use super::coupling::Coupling;
use super::output::OutputLock;
use super::report::RunReport;

const DEFAULT_OUTPUT_PATH: &str = "simulation.kohort.h5md";
/// The name of the input in messages.
const INPUT_NAME: &str = "the simulation";

/// Maps the frames that a simulation passes, and writes them to a result.
///
/// After a failure, it rejects further frames and keeps the stored ones.
pub struct CoupledRun {
    communicator: Communicator,
    coupling: Coupling,
    column_names: Vec<String>,
}

impl CoupledRun {
    /// Starts the threads of `run.threads`, and locks the result `output.path`, by default
    /// `simulation.kohort.h5md`. None of the `protected_paths` is overwritten. Collective.
    pub fn open(
        context: &ExecutionContext,
        config: Config,
        protected_paths: &[PathBuf],
        policy: ExistingOutputPolicy,
    ) -> Result<Self> {
        config.check_library_keys()?;
        let context = context.start_threads(config.run.threads)?;
        let output_path = config.output.path.clone();
        let output_path = output_path.unwrap_or_else(|| DEFAULT_OUTPUT_PATH.into());
        let output_lock = OutputLock::new(&context, &output_path, protected_paths, policy)?;
        let mut column_names: Vec<String> = Vec::new();
        column_names.extend(
            config
                .property
                .iter()
                .map(|property| property.source().into()),
        );
        column_names.extend_from_slice(config.input.stress_columns());
        Ok(Self {
            communicator: context.communicator,
            column_names,
            coupling: Coupling::new(output_lock, config),
        })
    }

    /// The ranks of the run.
    pub fn communicator(&self) -> &Communicator {
        &self.communicator
    }

    /// The `source` of each `[[property]]`, and the columns of `input.virial` or `input.stress`.
    pub fn column_names(&self) -> &[String] {
        &self.column_names
    }

    /// Maps `frame`, and returns its record unless the resumed run already has it. Collective.
    pub fn map_frame(&mut self, frame: &FrameView) -> Result<Option<Record>> {
        self.try_map_frame(Ok(frame.clone()))
    }

    /// Like [`Self::map_frame`], for a view whose creation may have failed on some ranks. All ranks
    /// then return that error. Collective.
    pub fn try_map_frame(&mut self, frame: Result<FrameView>) -> Result<Option<Record>> {
        if let Some(failure) = self.coupling.failure() {
            return Err(invalid_data!("{failure}"));
        }
        self.communicator
            .propagate_error(frame)
            .and_then(|frame| self.submit_view(&frame))
            .inspect_err(|error| self.coupling.fail(error))
    }

    /// Writes the result, with the frames before any failure. Collective.
    pub fn close(self) -> Result<Option<RunReport>> {
        self.coupling.close(INPUT_NAME)
    }

    fn submit_view(&mut self, frame: &FrameView) -> Result<Option<Record>> {
        let layout = frame.resolve_layout(&self.communicator)?;
        let description = SourceDescription {
            format: INPUT_NAME.into(),
            dimension: layout.dimension,
            columns: self.column_names.clone(),
            marks_held_atoms: layout.has_dof,
            has_virial: layout.has_virial,
            ..SourceDescription::default()
        };
        self.coupling
            .submit_frame(&description, &layout.header, |column_names, particles| {
                let outcome = frame.copy_atoms(&layout, column_names, particles);
                self.communicator.propagate_error(outcome)
            })
    }
}
