//! The threads of one rank.

use std::cell::OnceCell;
use std::num::NonZero;
use std::rc::Rc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::communicator::Communicator;
use crate::error::{Context, Error, Result};

/// Enough atoms to be worth waking a thread, and few enough to stay in its cache.
pub const MIN_ATOMS_PER_TASK: usize = 1 << 14;
/// The equivalent of [`MIN_ATOMS_PER_TASK`] for neurons or their sites.
pub const MIN_NEURONS_PER_TASK: usize = 512;

thread_local! {
    /// A thread cannot leave a rayon pool, so a later context on the same thread reuses it.
    static CURRENT_POOL: OnceCell<Rc<ThreadPool>> = const { OnceCell::new() };
}

/// The cores that one rank can use.
pub struct CoreAllocation {
    /// The cores on which the process may run.
    pub allowed_count: usize,
    /// Its share of those, where the ranks of a node overlap.
    pub fair_count: usize,
    /// The launcher's cores on which no rank may run.
    pub idle_count: usize,
}

/// Starts a pool with the calling thread as a member, since only that thread may call MPI.
pub fn start_thread_pool(thread_count: usize) -> Result<Rc<ThreadPool>> {
    CURRENT_POOL.with(|current| {
        if let Some(pool) = current.get() {
            return Ok(Rc::clone(pool));
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .use_current_thread()
            .build()
            .map_err(Error::from_library)
            .with_context(|| format!("cannot start {thread_count} threads"))?;
        Ok(Rc::clone(current.get_or_init(|| Rc::new(pool))))
    })
}

/// Divides the cores of a node among its ranks. Collective.
pub fn allocate_cores(communicator: &Communicator) -> CoreAllocation {
    let allowed_count = std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut allocation = CoreAllocation {
        allowed_count,
        fair_count: allowed_count,
        idle_count: 0,
    };
    if communicator.uses_mpi() {
        divide_node_cores(communicator, &mut allocation);
    }
    allocation
}

#[cfg(target_os = "linux")]
fn divide_node_cores(communicator: &Communicator, allocation: &mut CoreAllocation) {
    use rustix::thread::{CpuSet, sched_getaffinity};
    /// Keeps a sum such as 3 × ⅓ from rounding down.
    const ROUNDING_TOLERANCE: f64 = 1e-6;

    let own_cores = sched_getaffinity(None).unwrap_or_default();
    let launcher_cores = sched_getaffinity(rustix::process::getppid()).unwrap_or(own_cores);
    let mut rank_counts: Vec<_> = (0..CpuSet::MAX_CPU)
        .map(|core| i64::from(own_cores.is_set(core)))
        .collect();
    communicator.sum_on_node(&mut rank_counts);
    let mut fair_count = 0.0;
    for (core, rank_count) in rank_counts.into_iter().enumerate() {
        if own_cores.is_set(core) {
            fair_count += 1.0 / rank_count as f64;
        } else if launcher_cores.is_set(core) && rank_count == 0 {
            allocation.idle_count += 1;
        }
    }
    allocation.fair_count = (fair_count + ROUNDING_TOLERANCE) as usize;
}

#[cfg(not(target_os = "linux"))]
fn divide_node_cores(communicator: &Communicator, allocation: &mut CoreAllocation) {
    let mut rank_count = [1];
    communicator.sum_on_node(&mut rank_count);
    allocation.fair_count = allocation.allowed_count / rank_count[0] as usize;
}
