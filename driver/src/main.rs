//! The `kohort` program.

mod cli;
mod demo;
mod lammps;
mod logging;
mod signals;

fn main() -> std::process::ExitCode {
    cli::run_program()
}
