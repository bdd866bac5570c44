//! Timing the stages of the work on a frame.

use std::time::{Duration, Instant};

/// A part of the work on a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Reading the atoms from their source.
    Read,
    /// Selecting and wrapping the atoms, and assigning masses.
    Prepare,
    /// Validating the atoms and summing their speeds.
    Statistics,
    /// Sampling atoms, and finding their winners.
    Sample,
    /// Building the cell table.
    Table,
    /// Finding every atom's winner and adding it up, and scanning for outliers.
    Map,
    /// Exchanging sums between ranks, and waiting for the slowest.
    Reduce,
    /// Training, adapting, settling, reviving and refining, and computing volumes.
    Settle,
    /// Making the record and appending it to the journal.
    Write,
}

const NAMES: [&str; 9] = [
    "read", "prepare", "weigh", "sample", "table", "map", "reduce", "settle", "write",
];

/// The time spent in each stage.
#[derive(Clone, Debug)]
pub struct StageTimer {
    last: Instant,
    spent: [Duration; NAMES.len()],
}

impl Default for StageTimer {
    fn default() -> Self {
        Self {
            last: Instant::now(),
            spent: Default::default(),
        }
    }
}

impl StageTimer {
    /// Counts the time since the previous call toward `stage`.
    pub fn record_stage(&mut self, stage: Stage) {
        let before = std::mem::replace(&mut self.last, Instant::now());
        self.spent[stage as usize] += self.last - before;
    }

    /// Discards the time since the previous call.
    pub fn skip(&mut self) {
        self.last = Instant::now();
    }

    /// Each stage's name and time.
    pub fn stages(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        NAMES.into_iter().zip(self.spent)
    }

    /// The time in all stages.
    pub fn total(&self) -> Duration {
        self.spent.iter().sum()
    }
}
