//! The one place that calls MPI.

use std::time::{Duration, Instant};

use crate::{Context, Result};
use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::environment::{Universe, is_finalized, is_initialized};
use mpi::ffi;
use mpi::raw::FromRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Root};

use super::handle::Communicator;
use super::launch::{Launch, create_shared_job_error};
use super::panic_guard::is_panic_recoverable;
use super::transport::{Reduction, Transport};

/// Starting MPI is itself a barrier, so this is far longer than any rank of ours needs to reach the
/// next.
const BARRIER_TIMEOUT: Duration = Duration::from_secs(30);
/// Bounds the copy that a reduction needs, and keeps each count within MPI's `int`.
const MAX_CHUNK_LENGTH: usize = 1 << 20;

struct MpiTransport {
    communicator: SimpleCommunicator,
    /// Finalizes MPI when it is dropped, if we started it.
    _universe: Option<Universe>,
}

fn all_reduce(communicator: &SimpleCommunicator, values: &mut [i64], operation: SystemOperation) {
    for chunk in values.chunks_mut(MAX_CHUNK_LENGTH) {
        let local_values = chunk.to_vec();
        communicator.all_reduce_into(&local_values[..], chunk, operation);
    }
}

/// Computes the exclusive prefix sum of message lengths.
fn compute_offsets(counts: &[i32]) -> Vec<i32> {
    counts
        .iter()
        .scan(0, |end, count| Some(std::mem::replace(end, *end + count)))
        .collect()
}

impl Transport for MpiTransport {
    fn all_reduce(&self, values: &mut [i64], reduction: Reduction) {
        let operation = match reduction {
            Reduction::Sum => SystemOperation::sum(),
            Reduction::Max => SystemOperation::max(),
        };
        all_reduce(&self.communicator, values, operation);
    }

    fn broadcast(&self, bytes: &mut [u8], root: usize) {
        for chunk in bytes.chunks_mut(MAX_CHUNK_LENGTH) {
            self.communicator
                .process_at_rank(root as i32)
                .broadcast_into(chunk);
        }
    }

    fn all_gather(&self, value: u64) -> Vec<u64> {
        let mut values = vec![0; self.communicator.size() as usize];
        self.communicator.all_gather_into(&value, &mut values[..]);
        values
    }

    fn all_gather_bytes(&self, bytes: &[u8], byte_counts: &[u64]) -> Vec<u8> {
        let counts: Vec<i32> = byte_counts.iter().map(|&count| count as i32).collect();
        let total_count = byte_counts.iter().sum::<u64>() as usize;
        // An empty byte slice may have the address 1, which is Open MPI's `MPI_IN_PLACE`.
        let mut received = Vec::with_capacity(total_count.max(1));
        received.resize(total_count, 0);
        let placeholder = [0];
        let bytes = if bytes.is_empty() {
            &placeholder[..0]
        } else {
            bytes
        };
        let mut partition =
            PartitionMut::new(&mut received[..], &counts[..], compute_offsets(&counts));
        self.communicator
            .all_gather_varcount_into(bytes, &mut partition);
        received
    }

    fn all_to_all(&self, outgoing: &[Vec<i64>]) -> Vec<Vec<i64>> {
        let send_counts: Vec<i32> = outgoing
            .iter()
            .map(|message| message.len() as i32)
            .collect();
        let mut receive_counts = vec![0; outgoing.len()];
        self.communicator
            .all_to_all_into(&send_counts[..], &mut receive_counts[..]);

        let sent = outgoing.concat();
        let mut received = vec![0_i64; receive_counts.iter().sum::<i32>() as usize];
        let receive_offsets = compute_offsets(&receive_counts);
        self.communicator.all_to_all_varcount_into(
            &Partition::new(&sent[..], &send_counts[..], compute_offsets(&send_counts)),
            &mut PartitionMut::new(&mut received[..], &receive_counts[..], &receive_offsets[..]),
        );
        let ranges = receive_offsets.iter().zip(&receive_counts);
        ranges
            .map(|(&offset, &count)| received[offset as usize..][..count as usize].to_vec())
            .collect()
    }

    fn sum_on_node(&self, values: &mut [i64]) {
        all_reduce(
            &self.communicator.split_shared(0),
            values,
            SystemOperation::sum(),
        );
    }

    fn is_finalized(&self) -> bool {
        is_finalized()
    }
}

impl From<MpiTransport> for Communicator {
    fn from(transport: MpiTransport) -> Self {
        let rank = transport.communicator.rank() as usize;
        let rank_count = transport.communicator.size() as usize;
        Self::with_transport(rank, rank_count, transport)
    }
}

/// Starts MPI, and makes a panic end the whole job, since the other ranks would wait for this one
/// for ever.
pub fn initialize(launch: &Launch) -> Result<Communicator> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
        .context("MPI was started twice")?;
    if let (1, Some(ranks @ 2..)) = (universe.world().size(), launch.rank_count) {
        return Err(crate::usage!(
            "{ranks} ranks were started, but MPI left each alone; use the mpirun of the MPI that kohort was built \
             with, or give srun --mpi=pmix or --mpi=pmi2"
        ));
    }
    if launch.program_count.is_none()
        && (universe.appnum() > Some(0) || !barrier_with_timeout(&universe.world()))
    {
        // Finalizing would wait for the other program.
        std::mem::forget(universe);
        return Err(create_shared_job_error());
    }
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        default_hook(panic);
        if !is_panic_recoverable() {
            std::process::abort();
        }
    }));
    Ok(MpiTransport {
        communicator: universe.world(),
        _universe: Some(universe),
    }
    .into())
}

/// Returns whether every rank reaches a barrier in time. This kind of barrier matches none of the
/// blocking collectives.
fn barrier_with_timeout(communicator: &SimpleCommunicator) -> bool {
    let mut barrier = communicator.immediate_barrier();
    let start = Instant::now();
    while let Err(pending) = barrier.test() {
        if start.elapsed() > BARRIER_TIMEOUT {
            // A collective cannot be cancelled.
            std::mem::forget(pending);
            return false;
        }
        barrier = pending;
        std::thread::yield_now();
    }
    true
}

/// Duplicates the host's communicator, so that our messages never meet the host's.
#[expect(unsafe_code, reason = "a foreign interface")]
pub fn duplicate(handle: std::ffi::c_int) -> Result<Communicator> {
    if !is_initialized() || is_finalized() {
        return Err(crate::usage!(
            "MPI is not running; call MPI_Init first, or pass KOHORT_NO_MPI"
        ));
    }
    // SAFETY: MPI is running, and the caller vouches for the handle. The copy is new, so we may own
    // and free it.
    let communicator = unsafe {
        let given = ffi::RSMPI_Comm_f2c(handle);
        let mut copy = ffi::RSMPI_COMM_NULL;
        if given == ffi::RSMPI_COMM_NULL
            || ffi::RSMPI_Comm_c2f(given) != handle
            || ffi::MPI_Comm_dup(given, &mut copy) != 0
        {
            return Err(crate::usage!(
                "{handle} is not a communicator; pass what MPI_Comm_c2f gives"
            ));
        }
        SimpleCommunicator::from_raw(copy)
    };
    Ok(MpiTransport {
        communicator,
        _universe: None,
    }
    .into())
}
