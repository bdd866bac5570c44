//! `kohort run`

use std::path::PathBuf;

use clap::Args;
use kohort_formats::result::derive_result_path;
use kohort_model::Result;
use kohort_model::config::{Config, OneOrMore};
use kohort_model::execution::ExecutionContext;
use kohort_pipeline::TrajectoryRun;

use super::options::{ConfigOptions, ResumeOptions, RunOptions};
use super::output::ExitStatus;
use super::progress::map_with_progress;
use super::summary::print_outcome;

/// Map a trajectory to neurons, alone or under mpirun
#[derive(Args)]
#[command(after_help = "Examples:
  kohort run melt.h5md --units lj
  kohort run argon.h5md --units metal --masses 1=39.948 --grid 16x16x16 -o argon.kohort.h5md
  mpirun -n 8 kohort run job.toml --set input.frames=::10")]
pub struct RunCommand {
    /// The trajectory's files, or a configuration (*.toml), or both
    #[arg(required = true, value_name = "INPUT|CONFIG.toml")]
    files: Vec<PathBuf>,

    /// Which frames, as a Python slice (input.frames)
    #[arg(long, value_name = "START:STOP:STEP", allow_hyphen_values = true)]
    frames: Option<String>,

    #[command(flatten)]
    run_options: RunOptions,

    #[command(flatten)]
    resume_options: ResumeOptions,

    #[command(flatten)]
    config_options: ConfigOptions,
}

impl RunCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        let config = context.communicator.propagate_error(self.load_config())?;
        let context = &self.run_options.start_run_context(context, &config)?;
        let result_path = self
            .run_options
            .resolve_result_path(&config, || derive_default_path(&config));
        let policy = self.resume_options.output_policy(&self.run_options);
        let report = match TrajectoryRun::open(context, &config, &result_path, &self.files, policy)?
        {
            Some(run) => map_with_progress(run, context)?,
            None => None,
        };
        print_outcome(report, &self.run_options, context)
    }

    fn load_config(&self) -> Result<Config> {
        let mut extra_settings = Vec::new();
        if let Some(frames) = &self.frames {
            extra_settings.push(format!("input.frames={frames}"));
        }
        extra_settings.extend(self.resume_options.wall_time_setting());
        self.config_options
            .load_with_inputs(&self.files, extra_settings)
    }
}

/// Derives the path of the result from the first input.
fn derive_default_path(config: &Config) -> PathBuf {
    let mut input_paths = config.input.path.iter().flat_map(OneOrMore::as_slice);
    derive_result_path(&input_paths.next().cloned().unwrap_or_default())
}
