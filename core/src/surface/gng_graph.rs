//! The graph of Growing Neural Gas: nodes, and links that age without being visited.

use super::geometry::Vector;
use super::ids::{Id, NodeId, NodeMap};
use super::memory::ThreadSafeMemory;
use crate::Error;

/// The maximum number of links of a node, which fixes its storage. A further link replaces the
/// oldest. Nodes on a surface have about six.
const MAX_DEGREE: usize = 20;

/// The `degree` of a removed node.
const REMOVED_DEGREE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct GngNode {
    position: Vector,
    /// The number of wins, modulo 2³².
    win_count: u32,
    /// The number of links, or `REMOVED_DEGREE`.
    degree: u32,
}

/// One direction of a link.
#[derive(Clone, Copy)]
struct AdjacencyEntry {
    neighbour: NodeId,
    /// The link's clock at its last renewal.
    renewal_time: u32,
}

/// A link, as seen from one of its nodes.
#[derive(Clone, Copy)]
pub(super) struct IncidentLink {
    pub(super) neighbour: NodeId,
    pub(super) age: u32,
}

/// An undirected graph whose links have ages. The IDs of removed nodes are not reused.
pub(super) struct GngGraph<M: ThreadSafeMemory> {
    nodes: NodeMap<M, GngNode>,
    /// The first `degree` entries of each node are in use.
    adjacency: NodeMap<M, [AdjacencyEntry; MAX_DEGREE]>,
    active_count: usize,
}

impl<M: ThreadSafeMemory> Default for GngGraph<M> {
    fn default() -> Self {
        Self {
            nodes: NodeMap::default(),
            adjacency: NodeMap::default(),
            active_count: 0,
        }
    }
}

impl<M: ThreadSafeMemory> GngGraph<M> {
    /// Returns the number of node IDs, including those of removed nodes.
    pub(super) fn id_count(&self) -> usize {
        self.nodes.len()
    }

    /// Returns the number of nodes that have not been removed.
    pub(super) fn active_count(&self) -> usize {
        self.active_count
    }

    pub(super) fn active_nodes(&self) -> impl Iterator<Item = NodeId> + use<'_, M> {
        self.nodes
            .ids()
            .filter(|&node| self.nodes[node].degree != REMOVED_DEGREE)
    }

    #[inline]
    pub(super) fn position(&self, node: NodeId) -> Vector {
        self.nodes[node].position
    }

    /// Returns the position of `node`, or `None` if it has been removed.
    #[inline]
    pub(super) fn active_position(&self, node: NodeId) -> Option<Vector> {
        let node = &self.nodes[node];
        (node.degree != REMOVED_DEGREE).then_some(node.position)
    }

    #[inline]
    pub(super) fn position_mut(&mut self, node: NodeId) -> &mut Vector {
        &mut self.nodes[node].position
    }

    #[inline]
    pub(super) fn degree(&self, node: NodeId) -> usize {
        self.nodes[node].degree as usize
    }

    /// Returns the neighbour of `node` at `slot`, which is in `0..degree`.
    #[inline]
    pub(super) fn neighbour_at(&self, node: NodeId, slot: usize) -> NodeId {
        self.adjacency[node][slot].neighbour
    }

    pub(super) fn neighbours(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<'_, M> {
        self.adjacency[node][..self.degree(node)]
            .iter()
            .map(|entry| entry.neighbour)
    }

    pub(super) fn links(&self, node: NodeId) -> impl Iterator<Item = IncidentLink> + use<'_, M> {
        self.adjacency[node][..self.degree(node)]
            .iter()
            .map(move |entry| IncidentLink {
                neighbour: entry.neighbour,
                age: self
                    .link_clock(node, entry.neighbour)
                    .wrapping_sub(entry.renewal_time),
            })
    }

    pub(super) fn add_node(&mut self, position: Vector) -> Result<NodeId, Error> {
        let node = self.nodes.push(GngNode {
            position,
            win_count: 0,
            degree: 0,
        })?;
        self.adjacency.push(
            [AdjacencyEntry {
                neighbour: NodeId::NONE,
                renewal_time: 0,
            }; MAX_DEGREE],
        )?;
        self.active_count += 1;
        Ok(node)
    }

    /// Removes `node`, which must have no links.
    pub(super) fn remove_node(&mut self, node: NodeId) {
        self.nodes[node].degree = REMOVED_DEGREE;
        self.active_count -= 1;
    }

    /// Counts a win of `node`, which increments the age of all of its links.
    #[inline]
    pub(super) fn record_win(&mut self, node: NodeId) {
        let win_count = &mut self.nodes[node].win_count;
        *win_count = win_count.wrapping_add(1);
    }

    /// Sets the age of the link between `a` and `b`, which is created if it does not exist.
    pub(super) fn set_link(&mut self, a: NodeId, b: NodeId, age: u32) {
        let renewal_time = self.link_clock(a, b).wrapping_sub(age);
        for (node, neighbour) in [(a, b), (b, a)] {
            let slot = match self.find_slot(node, neighbour) {
                Some(slot) => slot,
                None => self.allocate_slot(node),
            };
            self.adjacency[node][slot] = AdjacencyEntry {
                neighbour,
                renewal_time,
            };
        }
    }

    pub(super) fn remove_link(&mut self, a: NodeId, b: NodeId) {
        for (node, neighbour) in [(a, b), (b, a)] {
            if let Some(slot) = self.find_slot(node, neighbour) {
                self.nodes[node].degree -= 1;
                let last_slot = self.degree(node);
                self.adjacency[node].swap(slot, last_slot);
            }
        }
    }

    /// Returns the sum of the wins of both nodes. A link's age is the increase of this clock since
    /// its renewal, so ageing needs no loop over the links.
    fn link_clock(&self, a: NodeId, b: NodeId) -> u32 {
        self.nodes[a]
            .win_count
            .wrapping_add(self.nodes[b].win_count)
    }

    fn find_slot(&self, node: NodeId, neighbour: NodeId) -> Option<usize> {
        self.neighbours(node).position(|other| other == neighbour)
    }

    /// Returns an unused adjacency slot of `node`, after removing its oldest link if necessary.
    fn allocate_slot(&mut self, node: NodeId) -> usize {
        if self.degree(node) == MAX_DEGREE
            && let Some(oldest) = self.links(node).max_by_key(|link| link.age)
        {
            self.remove_link(node, oldest.neighbour);
        }
        self.nodes[node].degree += 1;
        self.degree(node) - 1
    }
}
