//! Waiting for input that is still being written.

use std::time::{Duration, Instant};

use kohort_model::Result;
use kohort_model::config::InputConfig;
use kohort_model::execution::{CancellationToken, ExecutionContext};

use crate::source::root_only::POLL_INTERVAL;

/// The maximum time to wait for more input. The default is unlimited.
#[derive(Clone, Copy, Debug, Default)]
pub struct IdleTimeout {
    duration: Option<Duration>,
}

impl IdleTimeout {
    /// Returns `input.idle_timeout`, if `input.follow` is set.
    pub fn from_config(input: &InputConfig) -> Option<Self> {
        let duration = input
            .idle_timeout
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        (input.follow == Some(true)).then_some(Self { duration })
    }

    /// Returns whether a wait that began at `start_time` has timed out or been cancelled.
    pub fn is_expired(self, start_time: Instant, cancellation: &CancellationToken) -> bool {
        cancellation.is_cancelled()
            || self
                .duration
                .is_some_and(|duration| start_time.elapsed() >= duration)
    }

    /// Waits until `is_ready` holds on every rank. Returns `false` on timeout. Collective.
    pub fn wait_until(
        self,
        context: &ExecutionContext,
        is_ready: impl Fn() -> Result<bool>,
    ) -> Result<bool> {
        let communicator = &context.communicator;
        let start_time = Instant::now();
        while communicator.any(!communicator.propagate_error(is_ready())?) {
            if communicator.any(self.is_expired(start_time, &context.cancellation)) {
                return Ok(false);
            }
            std::thread::sleep(compute_backoff_interval(start_time));
        }
        Ok(true)
    }
}

/// Computes the sleep time in a wait that began at `start_time`. The added latency is at most a
/// fraction of the wait.
pub fn compute_backoff_interval(start_time: Instant) -> Duration {
    (start_time.elapsed() / 16).clamp(Duration::from_millis(1), POLL_INTERVAL)
}
