//! Measuring work with the board's counters.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use kohort_core::Error;

use crate::board::{self, COUNTER_COUNT};
use crate::serial::send_report;

/// The total advance of each counter during [`run_unmeasured`].
static EXCLUDED_TICKS: [AtomicU32; COUNTER_COUNT] = [const { AtomicU32::new(0) }; COUNTER_COUNT];

/// Returns the counters, minus the excluded ticks.
#[inline(never)]
fn read_counters() -> [u32; COUNTER_COUNT] {
    let mut counters = board::counters();
    for (ticks, excluded) in counters.iter_mut().zip(&EXCLUDED_TICKS) {
        *ticks = ticks.wrapping_sub(excluded.load(Relaxed));
    }
    counters
}

/// Runs `work`, and excludes its cost from any enclosing measurement.
pub fn run_unmeasured<T>(work: impl FnOnce() -> T) -> T {
    let start = read_counters();
    let result = work();
    for ((excluded, ticks), start_ticks) in EXCLUDED_TICKS.iter().zip(board::counters()).zip(start)
    {
        excluded.store(ticks.wrapping_sub(start_ticks), Relaxed);
    }
    result
}

/// Runs `work`, and reports the advance of each counter under `name`.
#[inline(never)]
pub fn run_measured(name: &str, work: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
    let start = read_counters();
    work()?;
    let mut elapsed = read_counters();
    for (ticks, start_ticks) in elapsed.iter_mut().zip(start) {
        *ticks = ticks.wrapping_sub(start_ticks);
    }
    send_report(name, &elapsed);
    Ok(())
}
