//! `kohort lammps`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use kohort_formats::result::derive_result_path;
use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::record::Record;
use kohort_model::{Context, Result, ensure};
use kohort_pipeline::{Coupling, OutputLock, RunProgress, RunReport};

use super::options::{ConfigOptions, ResumeOptions, RunOptions};
use super::output::{ExitStatus, report_error};
use super::progress::ProgressDisplay;
use super::summary::print_outcome;
use crate::lammps::{Callbacks, Lammps, Library, Mapper};

/// Run a LAMMPS deck as it is, and map its atoms while it runs
#[derive(Args)]
#[command(after_help = "Example:
  mpirun -n 8 kohort lammps in.melt --every 100 -o melt.kohort.h5md -- -var seed 7 -log melt.log")]
pub struct LammpsCommand {
    /// The input script
    deck: PathBuf,

    /// Map each step that is a multiple of N
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    every: u32,

    /// A configuration
    #[arg(long, value_name = "CONFIG.toml")]
    config: Option<PathBuf>,

    /// LAMMPS as a shared library [default: the one beside `lmp`, or else the system's]
    #[arg(long, value_name = "liblammps.so")]
    library: Option<PathBuf>,

    #[command(flatten)]
    run_options: RunOptions,

    #[command(flatten)]
    resume_options: ResumeOptions,

    #[command(flatten)]
    config_options: ConfigOptions,

    /// Options for LAMMPS itself
    #[arg(last = true, value_name = "LAMMPS OPTIONS")]
    options: Vec<OsString>,
}

impl LammpsCommand {
    /// Does what must come before MPI is started.
    pub fn prepare_process(&self) {
        Library::restart_with_library_directory(self.library.as_deref());
    }

    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        let communicator = &context.communicator;
        let extra_settings = self.resume_options.wall_time_setting();
        let config = self
            .config_options
            .load_file(self.config.as_deref(), extra_settings);
        let config = communicator.propagate_error(config)?;
        config.check_lammps_keys()?;
        let library = communicator.propagate_error(Library::load(self.library.as_deref()))?;
        let context = &self.run_options.start_run_context(context, &config)?;
        let coupling = Coupling::new(self.lock_output(&config, context)?, config.clone());
        communicator.run_on_root(|| check_deck(&self.deck))?;
        let mut lammps =
            communicator.propagate_error(Lammps::open(library, &self.options, context))?;

        let mut display = ProgressDisplay::without_bar(context);
        let mut frame_count = 0;
        let mut show_record = |record: &Record| {
            frame_count += 1;
            display.show_progress(&RunProgress {
                frame_count,
                input_fraction: None,
                frame: &record.metadata,
            });
        };
        let print_report =
            |report: Result<Option<RunReport>>| print_outcome(report?, &self.run_options, context);
        let conclude_at_exit = |deck_status, report| {
            let status =
                print_report(report).unwrap_or_else(|error| report_error(&error, communicator));
            if deck_status == 0 {
                status as u8
            } else {
                deck_status
            }
        };
        let callbacks = Callbacks {
            show_record: &mut show_record,
            conclude_at_exit: &conclude_at_exit,
        };
        let mut mapper = Mapper::new(
            context,
            &config,
            self.deck.display().to_string(),
            self.every,
            coupling,
            callbacks,
        );
        let outcome = lammps.run_deck(&self.deck, &mut mapper);
        if outcome.is_err() {
            mapper.mark_deck_failed();
        }
        let report = mapper.close();
        drop(lammps);
        outcome?;
        print_report(report)
    }

    fn lock_output(&self, config: &Config, context: &ExecutionContext) -> Result<OutputLock> {
        let result_path = self.run_options.resolve_result_path(config, || {
            // Decks are called `in.melt` as often as `melt.in`.
            let name = self.deck.file_name().unwrap_or_default().to_string_lossy();
            derive_result_path(name.strip_prefix("in.").unwrap_or(&name).as_ref())
        });
        let protected_paths: Vec<_> = self.config.iter().chain([&self.deck]).cloned().collect();
        let policy = self.resume_options.output_policy(&self.run_options);
        OutputLock::new(context, &result_path, &protected_paths, policy)
    }
}

/// Fails if `deck` is missing or a directory. It may be a pipe, so it is left for LAMMPS to open.
fn check_deck(deck: &Path) -> Result<()> {
    let metadata = deck
        .metadata()
        .with_context(|| format!("cannot read {}", deck.display()))?;
    ensure!(
        !metadata.is_dir(),
        "cannot read {}: it is a directory",
        deck.display()
    );
    Ok(())
}
