//! The primitive collectives, which MPI and the tests implement.

/// How the ranks' integers are combined.
#[derive(Clone, Copy)]
pub enum Reduction {
    Sum,
    Max,
}

/// A means of communication between ranks.
pub trait Transport {
    /// Replaces each value by its reduction over all ranks.
    fn all_reduce(&self, values: &mut [i64], reduction: Reduction);

    /// Replaces `bytes` by those of the rank `root`. All ranks pass the same length.
    fn broadcast(&self, bytes: &mut [u8], root: usize);

    /// Returns the value of each rank, in rank order.
    fn all_gather(&self, value: u64) -> Vec<u64>;

    /// Sends `outgoing[rank]` to each rank, and returns the message from each.
    fn all_to_all(&self, outgoing: &[Vec<i64>]) -> Vec<Vec<i64>>;

    /// Returns the concatenation of all ranks' bytes, whose lengths are `byte_counts`.
    fn all_gather_bytes(&self, bytes: &[u8], byte_counts: &[u64]) -> Vec<u8>;

    /// Sums each value over the ranks on this rank's node.
    fn sum_on_node(&self, values: &mut [i64]);

    /// Whether the host program has shut the transport down.
    fn is_finalized(&self) -> bool;
}
