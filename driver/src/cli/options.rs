//! The options that several commands share.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::Args;
use kohort_formats::result::ExistingOutputPolicy;
use kohort_model::config::{Config, ConfigLoader, OneOrMore};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Error, Result, usage};

use super::advice::format_error;
use crate::signals::install_stop_handlers;

/// The options that set keys of the configuration.
#[derive(Args)]
#[command(next_help_heading = "Configuration")]
pub struct ConfigOptions {
    /// Set any key, to a TOML value or a bare word: --set map.grid=[8,8,1] --set input.units=metal
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,

    /// About this many neurons, shaped to the data (map.neurons)
    #[arg(long, value_name = "N", conflicts_with = "grid")]
    neurons: Option<String>,

    /// The lattice, such as 8x8x1 (map.grid)
    #[arg(long, value_name = "NXxNYxNZ")]
    grid: Option<String>,

    /// The seed of all random draws (map.seed)
    #[arg(long, value_name = "N")]
    seed: Option<String>,

    /// A LAMMPS unit style, for input that states no units (input.units)
    #[arg(long, value_name = "STYLE")]
    units: Option<String>,

    /// Masses by type, name or element, such as 1=39.948,2=131.29 (input.masses)
    #[arg(long, value_name = "TYPE=MASS,…")]
    masses: Option<String>,

    /// Degrees of freedom per atom: 2 for rigid water (input.dof_per_atom)
    #[arg(long, value_name = "F")]
    dof: Option<String>,

    /// A file that supplies types and masses (input.topology)
    #[arg(long, value_name = "FILE")]
    topology: Option<String>,
}

impl ConfigOptions {
    /// Loads the configuration among `paths`, if there is one, as [`Self::load_file`] does. The
    /// other paths replace `input.path`.
    pub fn load_with_inputs(
        &self,
        paths: &[PathBuf],
        extra_settings: impl IntoIterator<Item = String>,
    ) -> Result<Config> {
        let (config_paths, input_paths): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| is_config_path(path));
        if let [first, second, ..] = &config_paths[..] {
            return Err(usage!(
                "{} and {} are both configurations; give one",
                first.display(),
                second.display()
            ));
        }
        let config_path = config_paths.first().map(PathBuf::as_path);
        let mut config = self.load_file(config_path, extra_settings)?;
        if !input_paths.is_empty() {
            config.input.path = Some(OneOrMore::More(input_paths));
        }
        Ok(config)
    }

    /// Loads the file at `path`, or else the defaults, and applies these options and then
    /// `extra_settings`.
    pub fn load_file(
        &self,
        path: Option<&Path>,
        extra_settings: impl IntoIterator<Item = String>,
    ) -> Result<Config> {
        let mut loader = match path {
            Some(path) => ConfigLoader::from_file(path)?,
            None => ConfigLoader::default(),
        };
        self.apply_settings(&mut loader)?;
        for setting in extra_settings {
            loader.apply_setting(&setting)?;
        }
        loader.finish()
    }

    /// Applies `--set`, and then the options that each set one key.
    pub fn apply_settings(&self, loader: &mut ConfigLoader) -> Result<()> {
        for setting in &self.settings {
            // Formatted here, since an error loses its type when it is sent to other ranks.
            loader
                .apply_setting(setting)
                .map_err(|error| Error::Usage(format_error(&error)))?;
        }
        let key_values = [
            ("map.neurons", self.neurons.clone()),
            ("map.grid", self.grid.as_deref().map(convert_grid_to_toml)),
            ("map.seed", self.seed.clone()),
            ("input.units", self.units.clone()),
            (
                "input.masses",
                self.masses.as_deref().map(convert_masses_to_toml),
            ),
            ("input.dof_per_atom", self.dof.clone()),
            ("input.topology", self.topology.clone()),
        ];
        for (key, value) in key_values {
            if let Some(value) = value {
                loader.apply_setting(&format!("{key}={value}"))?;
            }
        }
        Ok(())
    }
}

/// Converts `8x8x1` to `[8,8,1]`.
fn convert_grid_to_toml(grid: &str) -> String {
    let lengths = grid.trim_matches(['[', ']']).replace(['x', 'X', '×'], ",");
    format!("[{lengths}]")
}

/// Converts `1=39.948` to `{1=39.948}`.
fn convert_masses_to_toml(masses: &str) -> String {
    format!("{{{}}}", masses.trim_matches(['{', '}']))
}

/// The options of a command that maps frames.
#[derive(Args)]
pub struct RunOptions {
    /// The result (output.path)
    #[arg(short, long, value_name = "RESULT")]
    output: Option<PathBuf>,

    /// Threads on each rank (run.threads) [default: the cores that it may use]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,

    /// Replace the result if it exists
    #[arg(long)]
    pub force: bool,

    /// Print the closing summary as JSON
    #[arg(long)]
    pub json: bool,
}

impl RunOptions {
    /// Installs the stop handlers, starts the wall time, and returns `context` with the run's
    /// threads. Collective.
    pub fn start_run_context(
        &self,
        context: &ExecutionContext,
        config: &Config,
    ) -> Result<ExecutionContext> {
        let installation = install_stop_handlers(&context.cancellation);
        context.communicator.propagate_error(installation)?;
        if let Some(wall_time) = config.run.wall_time {
            context.cancellation.set_wall_time(wall_time.0);
        }
        context.start_threads(self.threads.or(config.run.threads))
    }

    /// Returns `--output`, or else `output.path`, or else the default path.
    pub fn resolve_result_path(
        &self,
        config: &Config,
        create_default_path: impl FnOnce() -> PathBuf,
    ) -> PathBuf {
        let path = self.output.as_ref().or(config.output.path.as_ref());
        path.cloned().unwrap_or_else(create_default_path)
    }

    /// The treatment of an existing result that `--force` selects.
    pub fn output_policy(&self) -> ExistingOutputPolicy {
        if self.force {
            ExistingOutputPolicy::Replace
        } else {
            ExistingOutputPolicy::ErrorIfExists
        }
    }
}

/// The options of a command that can stop early and resume.
#[derive(Args)]
pub struct ResumeOptions {
    /// Go on from an unfinished run, or extend a finished one; with neither, start. This overrides
    /// --force
    #[arg(long)]
    resume: bool,

    /// Stop with a whole result at the first frame after this long: 90m, 23:30:00
    /// (run.wall_time)
    #[arg(long, value_name = "TIME")]
    wall_time: Option<String>,
}

impl ResumeOptions {
    /// The `KEY=VALUE` setting of `--wall-time`.
    pub fn wall_time_setting(&self) -> Option<String> {
        let wall_time = self.wall_time.as_ref()?;
        Some(format!("run.wall_time={wall_time}"))
    }

    /// The treatment of an existing result that `--resume` or `--force` selects.
    pub fn output_policy(&self, run_options: &RunOptions) -> ExistingOutputPolicy {
        if self.resume {
            ExistingOutputPolicy::Resume
        } else {
            run_options.output_policy()
        }
    }
}

/// Whether a file named on the command line is a configuration.
pub fn is_config_path(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
