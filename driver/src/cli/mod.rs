//! The command line: it parses arguments, calls the libraries and prints their results.

mod advice;
mod completions;
mod demo;
mod dispatch;
mod export;
mod formatting;
mod info;
mod lammps;
mod manual;
mod options;
mod output;
mod pool;
mod progress;
mod receive;
mod run;
mod summary;
mod surface;
mod view;

pub use self::dispatch::run_program;
