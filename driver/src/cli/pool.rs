//! The thread pool of a command that runs on one rank.

use std::num::NonZero;

use clap::Args;
use kohort_model::{Context, Error, Result};
use rayon::ThreadPoolBuilder;

#[derive(Args)]
pub struct ThreadPoolOptions {
    /// Threads to compute on [default: the cores that it may use]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
}

impl ThreadPoolOptions {
    /// Starts rayon's global pool. The calling thread mostly waits or writes, so unlike in a run it
    /// is not a member.
    pub fn start_global_pool(&self) -> Result<()> {
        ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(0, |count| count.get().into()))
            .build_global()
            .map_err(Error::from_library)
            .context("cannot start the thread pool")
    }
}
