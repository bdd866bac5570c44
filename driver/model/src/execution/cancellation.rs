//! Requests to stop work early.

use std::ffi::c_int;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// Why work has been asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The process received the signal with this number.
    Signal(c_int),
    /// `run.wall_time` has elapsed.
    WallTime,
}

impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match *self {
            Self::Signal(signal) => {
                signal_hook::low_level::signal_name(signal).unwrap_or("a signal")
            }
            Self::WallTime => "the wall time",
        })
    }
}

/// A stop request that threads and signal handlers share. Clones refer to the same request.
#[derive(Clone, Debug, Default)]
pub struct CancellationToken {
    signal: Arc<AtomicUsize>,
    deadline: Arc<OnceLock<Instant>>,
}

impl CancellationToken {
    /// Returns the variable in which a signal handler stores its signal's number to request a stop.
    pub fn signal_flag(&self) -> Arc<AtomicUsize> {
        Arc::clone(&self.signal)
    }

    /// Requests a stop once `wall_time` has elapsed from now. Only the first call has an effect.
    pub fn set_wall_time(&self, wall_time: Duration) {
        self.deadline.get_or_init(|| Instant::now() + wall_time);
    }

    /// Returns why this rank has been asked to stop, if it has.
    pub fn stop_reason(&self) -> Option<StopReason> {
        match self.signal.load(Ordering::Relaxed) {
            0 if self
                .deadline
                .get()
                .is_some_and(|&deadline| Instant::now() >= deadline) =>
            {
                Some(StopReason::WallTime)
            }
            0 => None,
            signal => Some(StopReason::Signal(signal as c_int)),
        }
    }

    /// Whether this rank has been asked to stop. Code that waits for input must poll this.
    pub fn is_cancelled(&self) -> bool {
        self.stop_reason().is_some()
    }
}
