//! A rank's handle to its job, with the collectives on integers and bytes.

use std::cell::Cell;
use std::ops::Range;
use std::panic::resume_unwind;
use std::rc::Rc;

use super::transport::{Reduction, Transport};

/// [`Communicator::merge_disjoint`] copies at most this many bytes at a time.
const MERGE_CHUNK_BYTES: usize = 1 << 22;

/// The payload with which a rank unwinds after another rank's panic.
pub(super) struct PeerPanic;

/// One rank's part of a sequence that is distributed over all ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The indices of this rank's items.
    pub local_range: Range<u64>,
    /// The number of items on all ranks.
    pub total_count: u64,
}

/// A rank's handle to its job. Clones refer to the same job.
#[derive(Clone)]
pub struct Communicator {
    rank: usize,
    rank_count: usize,
    transport: Option<Rc<dyn Transport>>,
    sent_bytes: Rc<Cell<u64>>,
    /// Whether [`Self::catch_panic`] is in progress.
    pub(super) is_guarded: Rc<Cell<bool>>,
}

impl Communicator {
    /// Creates a communicator with one rank and no MPI.
    pub fn single_rank() -> Self {
        Self {
            rank: 0,
            rank_count: 1,
            transport: None,
            sent_bytes: Rc::default(),
            is_guarded: Rc::default(),
        }
    }

    #[cfg(any(feature = "mpi", test))]
    pub(super) fn with_transport(
        rank: usize,
        rank_count: usize,
        transport: impl Transport + 'static,
    ) -> Self {
        Self {
            rank,
            rank_count,
            transport: Some(Rc::new(transport)),
            ..Self::single_rank()
        }
    }

    /// Whether MPI has been started for this communicator.
    pub fn uses_mpi(&self) -> bool {
        self.transport.is_some()
    }

    /// Whether the host program has finalized MPI.
    pub fn is_finalized(&self) -> bool {
        self.transport
            .as_ref()
            .is_some_and(|transport| transport.is_finalized())
    }

    /// The index of this rank.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn rank_count(&self) -> usize {
        self.rank_count
    }

    /// Whether this is rank 0, which writes files and messages.
    pub fn is_root(&self) -> bool {
        self.rank == 0
    }

    /// The number of bytes that this rank has passed to collectives.
    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes.get()
    }

    /// Returns this rank's part of `0..total_count`, divided evenly.
    pub fn local_range(&self, total_count: u64) -> Range<u64> {
        let compute_start =
            |rank: usize| (u128::from(total_count) * rank as u128 / self.rank_count as u128) as u64;
        compute_start(self.rank)..compute_start(self.rank + 1)
    }

    /// [`Self::local_range`] for indexing a slice.
    pub fn local_slice_range(&self, length: usize) -> Range<usize> {
        let range = self.local_range(length as u64);
        range.start as usize..range.end as usize
    }

    /// Replaces each value by its sum over the ranks. Collective.
    pub fn all_reduce_sum(&self, values: &mut [i64]) {
        if let Some(transport) = self.begin_collective(size_of_val(values)) {
            transport.all_reduce(values, Reduction::Sum);
        }
    }

    /// Replaces each value by its maximum over the ranks. Collective.
    pub fn all_reduce_max(&self, values: &mut [i64]) {
        if let Some(transport) = self.begin_collective(size_of_val(values)) {
            transport.all_reduce(values, Reduction::Max);
        }
    }

    /// Whether `condition` holds on any rank. Collective.
    pub fn any(&self, condition: bool) -> bool {
        let mut value = [i64::from(condition)];
        self.all_reduce_max(&mut value);
        value[0] == 1
    }

    /// Computes the exclusive prefix sum of `local_count` over the ranks. Collective.
    pub fn exclusive_scan(&self, local_count: u64) -> Partition {
        let counts = self.all_gather_counts(local_count);
        let start = counts[..self.rank].iter().sum();
        Partition {
            local_range: start..start + local_count,
            total_count: counts.iter().sum(),
        }
    }

    /// Merges buffers in which each byte is zero on all ranks but one. Collective.
    pub fn merge_disjoint(&self, bytes: &mut [u8]) {
        if self.rank_count == 1 {
            return;
        }
        for chunk in bytes.chunks_mut(MERGE_CHUNK_BYTES) {
            let mut words = vec![0_i64; chunk.len().div_ceil(size_of::<i64>())];
            bytemuck::cast_slice_mut(&mut words)[..chunk.len()].copy_from_slice(chunk);
            self.all_reduce_sum(&mut words);
            chunk.copy_from_slice(&bytemuck::cast_slice(&words)[..chunk.len()]);
        }
    }

    /// Replaces `bytes` by those of the rank `root`. All ranks pass the same length. Collective.
    pub fn broadcast_bytes(&self, bytes: &mut [u8], root: usize) {
        if let Some(transport) = self.begin_collective(bytes.len()) {
            transport.broadcast(bytes, root);
        }
    }

    /// Returns the concatenation of all ranks' bytes, in rank order. Collective.
    pub fn all_gather_bytes(&self, local_bytes: &[u8]) -> Vec<u8> {
        let byte_counts = self.all_gather_counts(local_bytes.len() as u64);
        match self.begin_collective(local_bytes.len()) {
            Some(transport) => transport.all_gather_bytes(local_bytes, &byte_counts),
            None => local_bytes.to_vec(),
        }
    }

    /// Sends `outgoing[rank]` to each rank, and returns the message from each. Collective.
    pub fn exchange_messages(&self, outgoing: Vec<Vec<i64>>) -> Vec<Vec<i64>> {
        let byte_count = outgoing
            .iter()
            .map(|message| size_of_val(message.as_slice()))
            .sum();
        match self.begin_collective(byte_count) {
            Some(transport) => transport.all_to_all(&outgoing),
            None => outgoing,
        }
    }

    /// Sums each value over the ranks on this rank's node. Collective.
    pub(crate) fn sum_on_node(&self, values: &mut [i64]) {
        if let Some(transport) = &self.transport {
            transport.sum_on_node(values);
        }
    }

    /// Under [`Self::catch_panic`], votes on whether any rank has panicked, and unwinds if so.
    pub(super) fn unwind_after_peer_panic(&self) {
        if let Some(transport) = &self.transport
            && self.is_guarded.get()
        {
            let mut has_panicked = [0];
            transport.all_reduce(&mut has_panicked, Reduction::Max);
            if has_panicked != [0] {
                resume_unwind(Box::new(PeerPanic));
            }
        }
    }

    fn all_gather_counts(&self, local_count: u64) -> Vec<u64> {
        match self.begin_collective(size_of::<u64>()) {
            Some(transport) => transport.all_gather(local_count),
            None => vec![local_count],
        }
    }

    /// Accounts for a collective of `byte_count` bytes. Returns `None` if there is no other rank.
    fn begin_collective(&self, byte_count: usize) -> Option<&dyn Transport> {
        if self.rank_count == 1 {
            return None;
        }
        self.unwind_after_peer_panic();
        self.sent_bytes
            .set(self.sent_bytes.get() + byte_count as u64);
        self.transport.as_deref()
    }
}
