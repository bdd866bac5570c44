//! `kohort demo`

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use kohort_formats::files::{Destination, Overwrite};
use kohort_formats::result::derive_journal_path;
use kohort_formats::source::TrajectoryReader;
use kohort_model::config::{Config, ConfigLoader, OneOrMore};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, usage};
use kohort_pipeline::{OutputLock, Session, SourceKind, TrajectoryRun};

use super::options::{ConfigOptions, RunOptions};
use super::output::ExitStatus;
use super::progress::map_with_progress;
use super::summary::print_outcome;
use crate::demo::{DemoOptions, DemoSource, Scene};

/// Map a small built-in simulation as it runs; needs no input
#[derive(Args)]
pub struct DemoCommand {
    /// What to simulate
    #[arg(value_enum, default_value_t)]
    scene: Scene,

    /// About this many atoms [default: the scene's own]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(100..=100_000_000))]
    atoms: Option<u32>,

    /// This many frames [default: the scene's own]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    frames: Option<u32>,

    /// Map one of the paper's scenes with Kohort's default method, in place of the published one
    #[arg(long)]
    default_method: bool,

    /// Also write the atoms, as an H5MD trajectory, which lets `kohort view` zoom
    #[arg(long, value_name = "TRAJECTORY.h5md")]
    save_atoms: Option<PathBuf>,

    #[command(flatten)]
    run_options: RunOptions,

    #[command(flatten)]
    config_options: ConfigOptions,
}

impl DemoCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        let config = self.load_config()?;
        let context = &self.run_options.start_run_context(context, &config)?;
        let run = self.open_run(&config, context)?;
        let report = map_with_progress(run, context)?;
        print_outcome(report, &self.run_options, context)
    }

    /// Loads the scene's published configuration, and applies the options.
    fn load_config(&self) -> Result<Config> {
        let mut tables: toml::Table = self.scene.paper_config().unwrap_or_default().parse()?;
        if self.default_method {
            tables.retain(|name, _| name == "map");
        }
        let mut loader = ConfigLoader::from_text(&tables.to_string(), Path::new(""))?;
        self.config_options.apply_settings(&mut loader)?;
        let mut config = loader.finish()?;
        config.check_demo_keys()?;
        // The result stores this path, from which a zoom reads the atoms.
        config.input.path = self.save_atoms.clone().map(OneOrMore::One);
        Ok(config)
    }

    fn open_run(&self, config: &Config, context: &ExecutionContext) -> Result<TrajectoryRun> {
        let communicator = &context.communicator;
        let create_default_path = || format!("{}.kohort.h5md", self.scene.name()).into();
        let result_path = self
            .run_options
            .resolve_result_path(config, create_default_path);
        let destination = match &self.save_atoms {
            Some(path) if communicator.is_root() => self
                .create_trajectory_destination(path, &result_path, config)
                .map(Some),
            _ => Ok(None),
        };
        let options = DemoOptions {
            scene: self.scene,
            atom_count: self.atoms,
            frame_count: self.frames,
            trajectory_destination: communicator.propagate_error(destination)?,
        };
        let policy = self.run_options.output_policy();
        let output_lock =
            OutputLock::new(context, &result_path, self.save_atoms.as_slice(), policy)?;
        let reader = TrajectoryReader::new(
            || Ok(Box::new(DemoSource::new(&options, communicator)?)),
            &config.input,
            context,
        )?;
        let session = Session::open(output_lock, config, reader.description(), SourceKind::Live)?;
        Ok(TrajectoryRun::new(session, reader))
    }

    /// Checks that the atoms can be saved at `path`.
    fn create_trajectory_destination(
        &self,
        path: &Path,
        result_path: &Path,
        config: &Config,
    ) -> Result<Destination> {
        if config.input.frames.is_some() {
            return Err(usage!(
                "--save-atoms keeps every frame; use --frames in place of `input.frames`"
            ));
        }
        let overwrite = Overwrite::from_force_flag(self.run_options.force);
        let destination = Destination::new(path, &[], overwrite)?;
        for output_path in [result_path, &derive_journal_path(result_path)] {
            if Destination::new(output_path, &[], Overwrite::Allow)?.path() == destination.path() {
                return Err(usage!(
                    "the atoms and the result cannot both go to {}",
                    path.display()
                ));
            }
        }
        Ok(destination)
    }
}
