//! The resources that a library call may use.

use std::fmt::Display;
use std::num::NonZero;
use std::rc::Rc;

use rayon::ThreadPool;

use super::cancellation::CancellationToken;
use super::simd::SimdLevel;
use super::threads::{allocate_cores, start_thread_pool};
use crate::communicator::{Communicator, get_binding_advice};
use crate::error::Result;

/// The ranks, threads, vector instructions and stop request of one rank's work.
///
/// It stays on the thread that created it. Clones refer to the same resources.
#[derive(Clone)]
pub struct ExecutionContext {
    /// The ranks that work together.
    pub communicator: Communicator,
    /// The vector instructions.
    pub simd: SimdLevel,
    /// The request to stop early.
    pub cancellation: CancellationToken,
    thread_pool: Option<Rc<ThreadPool>>,
    logs_warnings: bool,
}

impl ExecutionContext {
    /// Creates a context with the widest vector instructions. Until [`Self::start_threads`], its
    /// work runs on the rayon pool of the calling thread.
    pub fn new(communicator: Communicator) -> Self {
        Self {
            communicator,
            simd: SimdLevel::default(),
            cancellation: CancellationToken::default(),
            thread_pool: None,
            logs_warnings: true,
        }
    }

    /// Like [`Self::new`], with the vector instructions that `KOHORT_SIMD` selects. Collective.
    pub fn from_environment(communicator: Communicator) -> Result<Self> {
        Ok(Self {
            simd: communicator.propagate_error(SimdLevel::from_environment())?,
            ..Self::new(communicator)
        })
    }

    /// Creates a context with one rank and no MPI.
    pub fn single_rank() -> Self {
        Self::new(Communicator::single_rank())
    }

    /// Returns this context with a communicator of this rank alone.
    #[must_use]
    pub fn to_single_rank(&self) -> Self {
        Self {
            communicator: Communicator::single_rank(),
            ..self.clone()
        }
    }

    /// Returns this context with [`Self::warn`] disabled, for input that is inspected before it is
    /// read.
    #[must_use]
    pub fn without_warnings(&self) -> Self {
        Self {
            logs_warnings: false,
            ..self.clone()
        }
    }

    /// Returns this context with a thread pool, on which the calling thread's parallel work then
    /// runs. By default, the ranks of a node divide its cores. Collective.
    pub fn start_threads(&self, requested_count: Option<NonZero<u16>>) -> Result<Self> {
        let cores = allocate_cores(&self.communicator);
        let default_count = cores.fair_count.clamp(1, cores.allowed_count);
        let thread_count = requested_count.map_or(default_count, |count| count.get().into());
        let could_use_more_cores =
            thread_count > 1 || requested_count.is_none() && cores.idle_count > 0;
        if self.communicator.uses_mpi() && cores.allowed_count == 1 && could_use_more_cores {
            self.warn(format!(
                "each rank is bound to one core; for threads, {}",
                get_binding_advice()
            ));
        }
        let pool = self
            .communicator
            .propagate_error(start_thread_pool(thread_count))?;
        Ok(Self {
            thread_pool: Some(pool),
            ..self.clone()
        })
    }

    /// The number of threads on this rank.
    pub fn thread_count(&self) -> usize {
        self.thread_pool
            .as_deref()
            .map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
    }

    /// Logs a warning, once for the whole job.
    pub fn warn(&self, message: impl Display) {
        if self.communicator.is_root() && self.logs_warnings {
            log::warn!("{message}");
        }
    }
}
