//! Cutting the topological handles that are too small for the points to resolve.
//!
//! The edges with non-zero cycle labels form a few loops, which every path around a handle must
//! cross. The search for short paths therefore starts only from the ends of those edges.

use super::cycle_labels::{CycleLabel, LabelBasis, compute_cycle_labels};
use super::ids::{HalfEdgeId, HalfEdgeMap, Id, VertexId, VertexMap};
use super::memory::{SyncList, ThreadSafeMemory};
use super::mesh::Mesh;
use crate::{Error, List};

/// The range of search depths, in edges. Shallow searches run first, so that a handle is cut along
/// a short loop. A handle that needs a deeper search has enough points to be real.
const MIN_SEARCH_DEPTH: u32 = 2;
const MAX_SEARCH_DEPTH: u32 = 4;

/// The number of edges in the longest loop that the search can find.
const MAX_LOOP_EDGE_COUNT: u32 = 2 * MAX_SEARCH_DEPTH + 1;

/// Cuts the mesh open along short loops around handles, and returns the number of loops.
///
/// `max_loop_length` is the limit for a loop of `MAX_LOOP_EDGE_COUNT` edges. A loop with fewer
/// edges is supported by fewer points, so its limit is proportionally greater.
pub(super) fn cut_small_handles<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    max_loop_length: f32,
) -> Result<usize, Error> {
    let labels = compute_cycle_labels(mesh)?;
    let mut search = LoopSearch::new(mesh, &labels)?;
    let mut cut_edges = SyncList::<M, HalfEdgeId>::default();
    let mut loop_count = 0;
    // Loops with different labels may still encircle the same handle, so one call cuts only loops
    // whose labels are independent.
    let mut basis = LabelBasis::EMPTY;
    for max_depth in MIN_SEARCH_DEPTH..=MAX_SEARCH_DEPTH {
        for start in mesh.vertex_ids() {
            if !mesh.is_interior(start) || mesh.fan(start).all(|half_edge| labels[half_edge] == 0) {
                continue;
            }
            let Some(handle_loop) = search.find_loop(start, max_depth)? else {
                continue;
            };
            let loop_length: f32 = search
                .loop_edges(handle_loop)
                .map(|edge| mesh.edge_length(edge))
                .sum();
            let edge_count = search.loop_edges(handle_loop).count();
            if loop_length * edge_count as f32 <= max_loop_length * MAX_LOOP_EDGE_COUNT as f32 {
                let is_independent = basis.insert(handle_loop.label);
                if is_independent {
                    search.reserve_loop(handle_loop, &mut cut_edges)?;
                    loop_count += 1;
                }
            }
        }
    }
    if loop_count > 0 {
        cut_along_edges(mesh, &cut_edges)?;
    }
    Ok(loop_count)
}

fn cut_along_edges<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    edges: &[HalfEdgeId],
) -> Result<(), Error> {
    for &half_edge in edges {
        let twin = mesh.twin(half_edge);
        mesh.half_edges[half_edge].twin = HalfEdgeId::NONE;
        mesh.half_edges[twin].twin = HalfEdgeId::NONE;
    }
    mesh.close_boundaries()
}

/// A loop around a handle: two branches of the latest search tree, and the edge that joins them.
#[derive(Clone, Copy)]
struct HandleLoop {
    closing_edge: HalfEdgeId,
    label: CycleLabel,
}

#[derive(Clone, Copy, Default)]
struct VertexVisit {
    /// The half-edge through which the search reached the vertex.
    incoming: HalfEdgeId,
    depth: u32,
    /// The XOR of the labels on the path from the start.
    path_label: CycleLabel,
    is_visited: bool,
    /// The vertex is on a loop that will be cut, so later searches avoid it.
    is_reserved: bool,
}

/// A depth-limited breadth-first search for loops through interior vertices.
struct LoopSearch<'a, M: ThreadSafeMemory> {
    mesh: &'a Mesh<M>,
    labels: &'a HalfEdgeMap<M, CycleLabel>,
    visits: VertexMap<M, VertexVisit>,
    /// The vertices that the latest search visited, in order.
    queue: SyncList<M, VertexId>,
}

impl<'a, M: ThreadSafeMemory> LoopSearch<'a, M> {
    fn new(mesh: &'a Mesh<M>, labels: &'a HalfEdgeMap<M, CycleLabel>) -> Result<Self, Error> {
        let visits = VertexMap::from_value(mesh.vertices.len(), VertexVisit::default())?;
        Ok(Self {
            mesh,
            labels,
            visits,
            queue: Default::default(),
        })
    }

    /// Finds a loop around a handle within `max_depth` edges of `start`.
    fn find_loop(&mut self, start: VertexId, max_depth: u32) -> Result<Option<HandleLoop>, Error> {
        for &vertex in self.queue.iter() {
            self.visits[vertex].is_visited = false;
        }
        self.queue.clear();
        if self.visits[start].is_reserved {
            return Ok(None);
        }
        self.visits[start] = VertexVisit {
            is_visited: true,
            ..VertexVisit::default()
        };
        self.queue.append(&[start])?;
        let mut head = 0;
        while let Some(&vertex) = self.queue.get(head) {
            head += 1;
            let current = self.visits[vertex];
            for half_edge in self.mesh.fan(vertex) {
                let neighbour = self.mesh.target(half_edge);
                let path_label = current.path_label ^ self.labels[half_edge];
                let visit = &mut self.visits[neighbour];
                if visit.is_reserved || !self.mesh.is_interior(neighbour) {
                    continue;
                }
                if visit.is_visited && visit.path_label != path_label {
                    return Ok(Some(HandleLoop {
                        closing_edge: half_edge,
                        label: visit.path_label ^ path_label,
                    }));
                }
                if !visit.is_visited && current.depth < max_depth {
                    *visit = VertexVisit {
                        incoming: half_edge,
                        depth: current.depth + 1,
                        path_label,
                        is_visited: true,
                        is_reserved: false,
                    };
                    self.queue.append(&[neighbour])?;
                }
            }
        }
        Ok(None)
    }

    /// Returns one half-edge of each edge of the loop that the latest search found.
    fn loop_edges(&self, handle_loop: HandleLoop) -> impl Iterator<Item = HalfEdgeId> {
        let closing_edge = handle_loop.closing_edge;
        // Ascend the search tree from both ends, the deeper one first, until they meet.
        let mut ends = [
            self.mesh.origin(closing_edge),
            self.mesh.target(closing_edge),
        ];
        let tree_edges = core::iter::from_fn(move || {
            if ends[0] == ends[1] {
                return None;
            }
            let deeper = usize::from(self.visits[ends[1]].depth > self.visits[ends[0]].depth);
            let incoming = self.visits[ends[deeper]].incoming;
            ends[deeper] = self.mesh.origin(incoming);
            Some(incoming)
        });
        tree_edges.chain([closing_edge])
    }

    /// Appends the edges of `handle_loop` to `cut_edges`, and reserves its vertices.
    fn reserve_loop(
        &mut self,
        handle_loop: HandleLoop,
        cut_edges: &mut SyncList<M, HalfEdgeId>,
    ) -> Result<(), Error> {
        let first_index = cut_edges.len();
        for half_edge in self.loop_edges(handle_loop) {
            cut_edges.append(&[half_edge])?;
        }
        for &half_edge in &cut_edges[first_index..] {
            self.visits[self.mesh.origin(half_edge)].is_reserved = true;
            self.visits[self.mesh.target(half_edge)].is_reserved = true;
        }
        Ok(())
    }
}
