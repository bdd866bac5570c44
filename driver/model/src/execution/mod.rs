//! The resources with which work is executed: ranks, threads, vector instructions and cancellation.

mod cancellation;
mod context;
mod simd;
mod threads;

pub use self::cancellation::{CancellationToken, StopReason};
pub use self::context::ExecutionContext;
pub use self::simd::SimdLevel;
pub use self::threads::{MIN_ATOMS_PER_TASK, MIN_NEURONS_PER_TASK};
