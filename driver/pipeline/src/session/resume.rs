//! Resuming a stored run, after verifying that the configuration and the input are the same.
//!
//! No stored frame is ever replaced. The input either starts where the stored run did, and must
//! repeat it; or it comes from a restarted simulation, whose frames are skipped until they are new.

use kohort_formats::result::ResultReader;
use kohort_model::config::{Config, VirialSetting};
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::record::{FrameMetadata, InputState, RunMetadata};
use kohort_model::{Checkpoint, Error, FormatVersion, Remedy, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::alignment::{Alignment, InitialState};
use super::fingerprint::compute_fingerprint;
use super::history::{FrameInvariants, StoredFrames, Tolerance};
use super::output::OutputLock;
use crate::pipeline::Pipeline;
use crate::preprocess::LocalPartition;

/// How exactly a source reproduces its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// Files, which reproduce every frame exactly.
    Files,
    /// A pipe from a simulation: its atoms may be reordered, and its trajectory diverges.
    Live,
    /// Like `Live`, for a simulation that runs on Kohort's ranks.
    Coupled,
}

/// The action that a frame of the input requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameAction {
    Skip,
    Compare,
    Map,
}

/// The data of the stored run that is broadcast to all ranks.
#[derive(Serialize, Deserialize)]
struct StoredRun {
    run_metadata: RunMetadata,
    frames: Vec<FrameInvariants>,
    checkpoint: Checkpoint,
}

impl StoredRun {
    /// Returns `None` if the run has no frame.
    fn read(reader: &ResultReader) -> Result<Option<Self>> {
        let Some(checkpoint) = reader.read_checkpoint()? else {
            return Ok(None);
        };
        let read_summary = |frame| {
            Ok(FrameInvariants::from(
                &reader.read_metadata(frame)?.metadata,
            ))
        };
        Ok(Some(Self {
            run_metadata: reader.run_metadata().clone(),
            frames: (0..reader.frame_count())
                .map(read_summary)
                .collect::<Result<_>>()?,
            checkpoint,
        }))
    }

    /// Logs which definitions of an earlier version the run keeps.
    fn warn_of_old_definitions(&self, context: &ExecutionContext) {
        if self.run_metadata.format_version == FormatVersion::V1 {
            context.warn(
                "this result has format version 1, and keeps that version's fields and \
                 definitions: its temperature includes shear and outliers, it has no densities or \
                 stress, and its map is not refined; start it again to have version 2",
            );
        }
        let resolution = self.checkpoint.input_state.mass_resolution.as_ref();
        if resolution.is_some_and(|resolution| !resolution.uses_constraints) {
            context.warn(
                "version 0.1.0 began this result, so it keeps that version's temperatures, which \
                 ignore the input's constraints and held atoms; start it again to have those \
                 counted",
            );
        }
    }
}

/// Compares the input with the stored run, until the input has passed its last frame.
pub(super) struct ResumeValidator {
    context: ExecutionContext,
    stored_run: StoredRun,
    source_kind: SourceKind,
    history: StoredFrames,
    /// Where a restarted simulation is; `None` for input that repeats the earlier run from its
    /// start.
    alignment: Option<Alignment>,
    /// The number of frames consumed from the input.
    consumed_count: usize,
    /// Measures a frame with one neuron, to compare a restarted simulation with what is stored.
    summary_pipeline: Pipeline,
}

impl ResumeValidator {
    /// Restores `pipeline` from the run that `lock` holds, if any. Collective.
    pub fn restore_run(
        lock: &mut OutputLock,
        config: &Config,
        description: &SourceDescription,
        source_kind: SourceKind,
        pipeline: &mut Pipeline,
    ) -> Result<Option<Self>> {
        let context = lock.context.clone();
        let stored = lock
            .stored_run
            .take()
            .filter(|stored| stored.frame_count() > 0 || stored.describe_damage().is_some());
        let stored_run = context.communicator.run_on_root(|| {
            let (Some(stored), Some(output)) = (stored, &mut lock.writer) else {
                return Ok(None);
            };
            check_configuration(stored.run_metadata(), config, pipeline)?;
            if let Some(damage) = stored.describe_damage() {
                context.warn(format!(
                    "{damage}; going on from there, with a copy kept in {}",
                    output.back_up()?.display()
                ));
            }
            let stored_run = StoredRun::read(&stored)?;
            output.prepare_append(stored)?;
            Ok(stored_run)
        })?;
        let Some(mut stored_run) = stored_run else {
            return Ok(None);
        };
        pipeline.restore(&stored_run.run_metadata, &stored_run.checkpoint)?;
        stored_run.warn_of_old_definitions(&context);
        let mut summary_pipeline =
            Pipeline::new(&create_summary_config(config), description, &context)?;
        summary_pipeline.adopt_definitions(
            stored_run.run_metadata.format_version,
            &stored_run.checkpoint.input_state,
        );
        let history = StoredFrames::new(std::mem::take(&mut stored_run.frames));
        Ok(Some(Self {
            context,
            stored_run,
            source_kind,
            history,
            alignment: None,
            consumed_count: 0,
            summary_pipeline,
        }))
    }

    /// The last frame of the earlier run.
    pub fn last_frame(&self) -> (FrameMetadata, InputState) {
        (
            self.stored_run.checkpoint.last_frame.clone(),
            self.stored_run.checkpoint.input_state.clone(),
        )
    }

    /// Sets the dimension that the source states for the next frames.
    pub fn set_stated_dimension(&mut self, dimension: u8) {
        self.summary_pipeline.set_stated_dimension(dimension);
    }

    /// Whether the input repeats the earlier run, given the step of its next frame.
    fn repeats_stored_run(&self, step: i64) -> bool {
        let has_same_start = self.consumed_count > 0 || step == self.history.frames()[0].step;
        self.source_kind == SourceKind::Files && self.alignment.is_none() && has_same_start
    }

    /// Returns the action that the frame with `header` requires.
    pub fn next_frame_action(&self, header: &FrameHeader) -> Result<FrameAction> {
        let frames = self.history.frames();
        let step = header.step.unwrap_or_default();
        if !self.repeats_stored_run(step) {
            ensure!(
                self.source_kind != SourceKind::Files
                    || self.consumed_count > 0
                    || frames.iter().any(|stored| stored.step == step),
                "the input starts at step {step}, which is not among the result's steps {} to {}; \
                 to go on from a restart, name the earlier files too",
                frames[0].step,
                self.stored_run.checkpoint.last_frame.step
            );
            let is_at_end = self
                .alignment
                .as_ref()
                .is_some_and(|alignment| alignment.is_at_end(&self.history));
            return Ok(if is_at_end {
                FrameAction::Map
            } else {
                FrameAction::Compare
            });
        }
        match frames.get(self.consumed_count) {
            Some(stored) if stored.step != step => {
                bail!(
                    "the input differs: the result has step {} here, not {step}",
                    stored.step
                )
            }
            Some(_) if self.consumed_count == 0 || self.consumed_count + 1 == frames.len() => {
                Ok(FrameAction::Compare)
            }
            Some(_) => Ok(FrameAction::Skip),
            None => Ok(FrameAction::Map),
        }
    }

    /// Consumes the input's next frame, and returns whether it comes after the earlier run's.
    /// Collective.
    pub fn consume_frame(
        &mut self,
        header: &FrameHeader,
        particles: &mut Particles,
    ) -> Result<bool> {
        let is_new = match self.next_frame_action(header)? {
            FrameAction::Compare if self.repeats_stored_run(header.step.unwrap_or_default()) => {
                self.compare_repeated_frame(header, particles)
                    .map(|()| false)?
            }
            FrameAction::Compare => self.align_frame(header, particles)?,
            action => action == FrameAction::Map,
        };
        self.consumed_count += 1;
        Ok(is_new)
    }

    /// Checks the first or the last stored frame against input that repeats it.
    fn compare_repeated_frame(
        &mut self,
        header: &FrameHeader,
        particles: &mut Particles,
    ) -> Result<()> {
        let expected = if self.consumed_count == 0 {
            self.stored_run.run_metadata.first_digest
        } else {
            self.stored_run.checkpoint.input_state.digest
        };
        let same_atoms = LocalPartition::new(&self.context, particles).compute_digest() == expected;
        let frame =
            FrameInvariants::from(&self.summary_pipeline.map_frame(header, particles)?.metadata);
        // A version 0.1.0 result has the last frame's periodicity in all frames, so the cell is not
        // compared.
        let periods = self.history.frames()[self.consumed_count].periods;
        self.history.compare(
            self.consumed_count,
            &FrameInvariants { periods, ..frame },
            Tolerance::Rounding,
        )?;
        ensure!(
            same_atoms,
            "the input differs at step {}: its atoms have other positions or velocities",
            frame.step
        );
        Ok(())
    }

    /// Locates a restarted simulation's frame among the stored ones, and returns whether it follows
    /// them.
    fn align_frame(&mut self, header: &FrameHeader, particles: &Particles) -> Result<bool> {
        // Measuring changes the particles, which may yet be mapped.
        let mut copy = Particles {
            precomputed_statistics: None,
            ..particles.clone()
        };
        let frame =
            FrameInvariants::from(&self.summary_pipeline.map_frame(header, &mut copy)?.metadata);
        if let Some(alignment) = &mut self.alignment {
            return alignment.advance(&self.history, &frame);
        }
        let stored = self.stored_run.run_metadata.first_fingerprint;
        let initial_state =
            match stored.map(|stored| (stored, compute_fingerprint(&self.context, particles))) {
                Some((stored, actual)) if stored.checksum == actual.checksum => InitialState::Same,
                Some((stored, actual))
                    if stored.rank_count == actual.rank_count
                        && self.source_kind == SourceKind::Coupled =>
                {
                    InitialState::Different
                }
                _ => InitialState::Unknown,
            };
        self.alignment = Alignment::locate(&self.history, &frame, initial_state)?;
        Ok(self.alignment.is_none())
    }

    /// Checks, at the end of the input, that it had all that it should repeat.
    pub fn check_complete(&self) -> Result<()> {
        if let Some(alignment) = &self.alignment {
            return alignment.check_matched(&self.history);
        }
        let stored_count = self.history.frames().len();
        let is_short = self.source_kind == SourceKind::Files && self.consumed_count < stored_count;
        ensure!(
            !is_short,
            "the input has only {} frames, but the result has {stored_count}",
            self.consumed_count
        );
        Ok(())
    }
}

/// Returns the configuration that measures only the system's values of a run with `config`.
fn create_summary_config(config: &Config) -> Config {
    let mut summary_config = Config {
        input: config.input.clone(),
        ..Config::default()
    };
    summary_config.input.virial = Some(VirialSetting::Simulation(false));
    summary_config.input.stress = None;
    summary_config.map.neurons = Some(1);
    summary_config.track.refine = Some(false);
    summary_config
}

/// Returns an error that lists each setting which differs from the stored run's.
fn check_configuration(earlier: &RunMetadata, config: &Config, pipeline: &Pipeline) -> Result<()> {
    let normalize_config = |mut config: Config| {
        // The frames themselves are compared, so it does not matter how they are found.
        let input = &mut config.input;
        input.path = None;
        input.frames = None;
        input.follow = None;
        input.idle_timeout = None;
        input.units = None;
        input.series = None;
        input.order = None;
        if input.virial == Some(VirialSetting::Simulation(false)) {
            input.virial = None;
        }
        input.topology = input
            .topology
            .as_ref()
            .and_then(|path| path.file_name())
            .map(Into::into);
        serde_json::to_value(config)
    };
    let mut before = earlier.config.clone();
    let mut now = config.with_resolved_defaults(&earlier.lattice()?, earlier.format_version);
    if config.map.grid.is_some() {
        now.map.grid = Some(config.to_settings(0).shape.to_lattice()?.grid().into());
    } else if config.map.neurons != Some(earlier.neuron_count() as u32) {
        before.map.neurons = earlier.requested_neuron_count;
        now.map.neurons = config.map.neurons;
        if earlier.is_grid_requested {
            now.map.grid = None;
        }
    }
    let mut changes = Vec::new();
    collect_differences(
        "",
        &normalize_config(before)?,
        &normalize_config(now)?,
        &mut changes,
    );
    let units = pipeline.preprocessor().units();
    if earlier.units != *units {
        changes.push(format!(
            "the units (`input.units`) were {} and are now {units}",
            earlier.units
        ));
    }
    if !changes.is_empty() {
        let description = format!("the configuration has changed: {}", changes.join("; "));
        return Err(Error::output_conflict(description, Remedy::Restart));
    }
    Ok(())
}

fn collect_differences(key: &str, before: &Value, now: &Value, differences: &mut Vec<String>) {
    match (before, now) {
        (Value::Object(before), Value::Object(now)) if !key.contains('.') => {
            for (name, value) in before {
                collect_differences(
                    format!("{key}.{name}").trim_start_matches('.'),
                    value,
                    &now[name],
                    differences,
                );
            }
        }
        _ if before != now => {
            let format_value = |value: &Value| {
                if value.is_null() {
                    "not set".into()
                } else {
                    value.to_string()
                }
            };
            differences.push(format!(
                "`{key}` was {} and is now {}",
                format_value(before),
                format_value(now)
            ));
        }
        _ => {}
    }
}
