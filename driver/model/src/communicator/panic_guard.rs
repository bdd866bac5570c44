//! Recovery from a panic on any rank, for a host simulation that must continue.
//!
//! Inside [`Communicator::catch_panic`], a one-word vote precedes every collective. A rank that has
//! panicked joins the next vote, whichever collective the others are about to call, and so all
//! ranks unwind.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::handle::{Communicator, PeerPanic};
use crate::error::Result;
use crate::invalid_data;

/// The calls of [`Communicator::catch_panic`] in progress. It is global because a worker thread may
/// be the one that panics.
static ACTIVE_GUARD_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Whether a panic will be caught on all ranks, so that the job need not be aborted.
#[cfg(feature = "mpi")]
pub fn is_panic_recoverable() -> bool {
    ACTIVE_GUARD_COUNT.load(Ordering::Relaxed) > 0
}

impl Communicator {
    /// Runs `work`, and fails on every rank if it panics on any. Calls must not be nested.
    /// Collective.
    pub fn catch_panic<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        ACTIVE_GUARD_COUNT.fetch_add(1, Ordering::Relaxed);
        self.is_guarded.set(true);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let result = work();
            self.unwind_after_peer_panic();
            result
        }));
        self.is_guarded.set(false);
        ACTIVE_GUARD_COUNT.fetch_sub(1, Ordering::Relaxed);
        outcome.unwrap_or_else(|payload| {
            if !payload.is::<PeerPanic>() {
                self.all_reduce_max(&mut [1]);
            }
            Err(invalid_data!("internal error: kohort panicked"))
        })
    }
}
