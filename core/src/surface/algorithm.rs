//! The interface of the three growth algorithms.

use super::memory::ThreadSafeMemory;
use super::mesh::Mesh;
use super::network::Network;
use crate::Error;
use crate::executor::Executor;

/// The working state of an algorithm during one call to `Network::grow`.
pub(super) trait GrowthAlgorithm<M: ThreadSafeMemory> {
    /// Continues growth to `vertex_count` vertices, and returns a compact mesh.
    fn grow_to(&mut self, vertex_count: usize, executor: &impl Executor) -> Result<Mesh<M>, Error>;

    /// Converts the working state to the state that persists between runs.
    fn into_network(self) -> Result<Network<M>, Error>;
}
