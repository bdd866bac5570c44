//! The state of a network that persists between runs.

use super::geometry::Vector;
use super::memory::{SyncList, ThreadSafeMemory};

/// A node of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetworkNode {
    /// The position, in the coordinates of the samples.
    pub position: Vector,
    /// The sample count (Smart Growing Cells), the signal counter (Growing Cell Structures) or the
    /// accumulated error (Growing Neural Gas).
    pub counter: f32,
}

/// An edge in the graph of Growing Neural Gas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NetworkLink {
    /// The indices of the two nodes.
    pub node_indices: [u32; 2],
    /// The number of times that either node has won since the link was last renewed.
    pub age: u32,
}

/// The state from which an algorithm resumes growth, on the same samples or on others. The default
/// network is empty.
pub struct Network<M: ThreadSafeMemory> {
    /// The cells, vertices or graph nodes, depending on the algorithm.
    pub nodes: SyncList<M, NetworkNode>,
    /// The graph of Growing Neural Gas.
    pub links: SyncList<M, NetworkLink>,
    /// The mesh of Growing Cell Structures.
    pub triangles: SyncList<M, [u32; 3]>,
    /// The number of samples drawn so far.
    pub step_count: u64,
}

impl<M: ThreadSafeMemory> Default for Network<M> {
    fn default() -> Self {
        Self {
            nodes: Default::default(),
            links: Default::default(),
            triangles: Default::default(),
            step_count: 0,
        }
    }
}
