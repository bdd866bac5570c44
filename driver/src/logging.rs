//! Messages on standard error.

use std::fmt::Display;
use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};

/// Prints the warnings of Kohort's libraries.
struct StderrLogger;

impl Log for StderrLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("kohort")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            write_stderr_line(format_args!("note: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

/// Sends warnings to standard error, unless the process already has a logger.
pub fn install_logger() {
    if log::set_logger(&StderrLogger).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

/// Writes a line with one system call, so that a simulation's output cannot split it.
pub fn write_stderr_line(line: impl Display) {
    // A closed log is no reason to stop a run.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
