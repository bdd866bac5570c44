//! Parsing the arguments, starting MPI and executing the subcommand.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use kohort_model::Result;
use kohort_model::communicator::{Communicator, get_launcher_rank};
use kohort_model::execution::ExecutionContext;

use super::completions::CompletionsCommand;
use super::demo::DemoCommand;
use super::export::ExportCommand;
use super::info::InfoCommand;
use super::lammps::LammpsCommand;
use super::manual::ManualCommand;
use super::output::{ExitStatus, report_error};
use super::receive::ReceiveCommand;
use super::run::RunCommand;
use super::surface::SurfaceCommand;
use super::view::ViewCommand;
use crate::logging::install_logger;
use crate::signals::start_signal_thread;

/// Reduces each frame of a particle simulation to neurons that follow the matter and carry its
/// count, flow and temperature.
#[derive(Parser)]
#[command(
    name = "kohort",
    version,
    max_term_width = 110,
    after_help = "Try `kohort demo` first. Exit status: 0 done, 1 failed, 2 wrong usage, \
                  75 stopped early and can be resumed."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(RunCommand),
    Demo(DemoCommand),
    Lammps(LammpsCommand),
    Info(InfoCommand),
    View(ViewCommand),
    Export(ExportCommand),
    Receive(ReceiveCommand),
    Surface(SurfaceCommand),
    Manual(ManualCommand),
    Completions(CompletionsCommand),
}

/// Runs the program, and returns its exit status.
pub fn run_program() -> ExitCode {
    install_logger();
    let command = Arguments::try_parse().map(|arguments| arguments.command);
    match &command {
        // `--help` and `--version` must work even where MPI cannot start.
        Err(help) if !help.use_stderr() => {
            return print_parser_message(help, get_launcher_rank().unwrap_or(0) == 0).into();
        }
        Ok(Command::Lammps(lammps)) => lammps.prepare_process(),
        _ => {}
    }
    // The communicator outlives any message: dropping it makes the ranks wait for each other, and
    // the first rank to exit ends the job.
    let communicator = match start_communicator(command.as_ref().ok()) {
        Ok(communicator) => communicator,
        // Without a communicator, no rank can rely on another to report the error.
        Err(error) => return report_error(&error, &Communicator::single_rank()).into(),
    };
    let status = match command {
        Ok(command) => execute_command(command, &communicator)
            .unwrap_or_else(|error| report_error(&error, &communicator)),
        Err(usage_error) => print_parser_message(&usage_error, communicator.is_root()),
    };
    status.into()
}

/// Prints the help, the version or a usage error on the root, and returns the exit status.
fn print_parser_message(message: &clap::Error, is_root: bool) -> ExitStatus {
    if is_root && message.print().is_err() {
        ExitStatus::Failure
    } else if message.use_stderr() {
        ExitStatus::UsageError
    } else {
        ExitStatus::Success
    }
}

fn start_communicator(command: Option<&Command>) -> Result<Communicator> {
    let maps_frames = matches!(
        command,
        Some(Command::Run(_) | Command::Demo(_) | Command::Lammps(_))
    );
    // The other commands use MPI only to keep all ranks but one silent.
    if maps_frames || get_launcher_rank().is_some() {
        Communicator::from_launcher()
    } else {
        Ok(Communicator::single_rank())
    }
}

fn execute_command(command: Command, communicator: &Communicator) -> Result<ExitStatus> {
    communicator.propagate_error(start_signal_thread())?;
    let context = &ExecutionContext::from_environment(communicator.clone())?;
    match command {
        Command::Run(run) => run.execute(context),
        Command::Demo(demo) => demo.execute(context),
        Command::Lammps(lammps) => lammps.execute(context),
        Command::Info(info) => info.execute(context),
        Command::View(view) => view.execute(context),
        Command::Export(export) => export.execute(context),
        Command::Receive(receive) => receive.execute(context),
        Command::Surface(surface) => surface.execute(context),
        Command::Manual(manual) => manual.execute(Arguments::command(), context),
        Command::Completions(completions) => completions.execute(Arguments::command(), context),
    }
}
