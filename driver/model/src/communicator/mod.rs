//! The ranks of a job, and the operations that they perform together.
//!
//! Every rank must call the methods marked *collective* in the same order. A step that can fail on
//! one rank alone is therefore followed by [`Communicator::propagate_error`], before any other
//! collective.

mod handle;
mod launch;
mod messages;
#[cfg(feature = "mpi")]
mod mpi;
mod panic_guard;
mod startup;
#[cfg(test)]
mod tests;
mod transport;
mod wide_sum;

pub use self::handle::{Communicator, Partition};
pub(crate) use self::launch::get_binding_advice;
pub use self::launch::get_launcher_rank;
