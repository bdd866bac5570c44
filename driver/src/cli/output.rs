//! Standard output, error messages and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use kohort_model::communicator::Communicator;
use kohort_model::execution::ExecutionContext;
use kohort_model::{Error, ErrorKind, Result};

use super::advice::format_error;
use crate::logging::write_stderr_line;

/// The outcome of a command. Each discriminant is the process's exit status.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum ExitStatus {
    Success = 0,
    Failure = 1,
    UsageError = 2,
    /// `EX_TEMPFAIL`: the command stopped early, and can be resumed.
    Stopped = 75,
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}

/// Prints `text` to standard output, once for the entire job. A closed pipe is not an error.
pub fn print_line(context: &ExecutionContext, text: &str) -> Result<()> {
    if !context.communicator.is_root() {
        return Ok(());
    }
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints `error` on the root rank, and returns its exit status.
pub fn report_error(error: &Error, communicator: &Communicator) -> ExitStatus {
    if communicator.is_root() {
        write_stderr_line(format_args!("error: {}", format_error(error)));
    }
    match error.kind() {
        ErrorKind::Usage => ExitStatus::UsageError,
        _ => ExitStatus::Failure,
    }
}
