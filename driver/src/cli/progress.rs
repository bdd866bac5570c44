//! Progress on standard error: a bar on a terminal, and occasional lines in a log.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_pipeline::{RunProgress, RunReport, TrajectoryRun};

use super::formatting::{format_number, format_thousands};
use crate::logging::write_stderr_line;

/// The interval between the first two log lines. It then doubles, up to `MAX_LOG_INTERVAL`.
const INITIAL_LOG_INTERVAL: Duration = Duration::from_secs(5);
const MAX_LOG_INTERVAL: Duration = Duration::from_secs(600);
const BAR_TEMPLATE: &str = "{bar:24.cyan/blue} {elapsed:>3} {wide_msg}";
const BAR_STEP_COUNT: u64 = 1000;
const BAR_REDRAW_INTERVAL: Duration = Duration::from_millis(250);

/// Maps all frames of `run`, and displays its progress.
pub fn map_with_progress(
    run: TrajectoryRun,
    context: &ExecutionContext,
) -> Result<Option<RunReport>> {
    let mut display = ProgressDisplay::new(context, run.expected_frame_count());
    run.map_frames(move |progress| display.show_progress(&progress))
}

enum ProgressMode {
    Silent,
    Bar(ProgressBar),
    Log {
        next_line_time: Instant,
        interval: Duration,
    },
}

/// Displays the progress of a run on the root rank.
pub struct ProgressDisplay {
    mode: ProgressMode,
    expected_frame_count: Option<u64>,
}

impl ProgressDisplay {
    /// Creates a display with a bar if standard error is a terminal.
    fn new(context: &ExecutionContext, expected_frame_count: Option<u64>) -> Self {
        let mut display = Self::without_bar(context);
        display.expected_frame_count = expected_frame_count;
        if context.communicator.is_root() && std::io::stderr().is_terminal() {
            display.mode = ProgressMode::Bar(create_bar());
        }
        display
    }

    /// Creates a display for a log, or for a terminal to which another program writes.
    pub fn without_bar(context: &ExecutionContext) -> Self {
        let mode = if context.communicator.is_root() {
            ProgressMode::Log {
                next_line_time: Instant::now(),
                interval: INITIAL_LOG_INTERVAL,
            }
        } else {
            ProgressMode::Silent
        };
        Self {
            mode,
            expected_frame_count: None,
        }
    }

    pub fn show_progress(&mut self, progress: &RunProgress) {
        match &mut self.mode {
            ProgressMode::Silent => {}
            ProgressMode::Bar(bar) => {
                let fraction = match self.expected_frame_count {
                    Some(expected_count) => progress.frame_count as f64 / expected_count as f64,
                    None => progress.input_fraction.unwrap_or_default(),
                };
                bar.set_position((fraction * BAR_STEP_COUNT as f64) as u64);
                bar.set_message(format_progress(progress, self.expected_frame_count));
            }
            ProgressMode::Log {
                next_line_time,
                interval,
            } => {
                if Instant::now() >= *next_line_time {
                    write_stderr_line(format_progress(progress, self.expected_frame_count));
                    *next_line_time = Instant::now() + *interval;
                    *interval = MAX_LOG_INTERVAL.min(2 * *interval);
                }
            }
        }
    }
}

fn create_bar() -> ProgressBar {
    let style = ProgressStyle::with_template(BAR_TEMPLATE).unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(BAR_STEP_COUNT).with_style(style);
    bar.enable_steady_tick(BAR_REDRAW_INTERVAL);
    bar.with_message("first frame")
        .with_finish(ProgressFinish::AndClear)
}

fn format_progress(progress: &RunProgress, expected_frame_count: Option<u64>) -> String {
    let frame = progress.frame;
    let mut line = format!("frame {}", progress.frame_count);
    if let Some(expected_count) = expected_frame_count {
        line += &format!(" of {expected_count}");
    }
    line += &format!(
        ": step {}, {} atoms, error {}",
        frame.step,
        format_thousands(frame.atom_count),
        format_number(frame.error)
    );
    if let Some(temperature) = frame.system_temperature {
        line += &format!(", temperature {}", format_number(temperature));
    }
    line
}
