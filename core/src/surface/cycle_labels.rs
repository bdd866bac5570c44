//! Edge labels that detect the handles of a mesh.
//!
//! The XOR of the labels along a closed path is zero unless the path encircles a handle. The labels
//! come from a tree-cotree decomposition: a spanning tree of the vertices, and a disjoint spanning
//! tree of the faces. Each handle leaves two edges in neither tree. Those get random labels, and
//! the edges of the face tree get the labels that make the XOR around each face zero.

use super::ids::{FaceMap, HalfEdgeId, HalfEdgeMap, VertexId, VertexMap};
use super::memory::{SyncList, ThreadSafeMemory};
use super::mesh::Mesh;
use crate::sampler::KeyedRng;
use crate::{Error, List};

/// A vector over GF(2). With 64 random bits, labels practically never cancel by accident.
pub(super) type CycleLabel = u64;

/// A set of linearly independent labels, indexed by their highest set bit.
pub(super) struct LabelBasis([CycleLabel; CycleLabel::BITS as usize]);

impl LabelBasis {
    pub(super) const EMPTY: Self = Self([0; CycleLabel::BITS as usize]);

    /// Inserts `label` if it is independent of the basis, and returns whether it was inserted.
    pub(super) fn insert(&mut self, label: CycleLabel) -> bool {
        let reduced = self
            .0
            .iter()
            .rev()
            .fold(label, |reduced, &element| reduced.min(reduced ^ element));
        if reduced == 0 {
            return false;
        }
        self.0[reduced.ilog2() as usize] = reduced;
        true
    }
}

/// Computes the label of each half-edge. Twins have equal labels.
pub(super) fn compute_cycle_labels<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
) -> Result<HalfEdgeMap<M, CycleLabel>, Error> {
    let mut is_assigned = mark_vertex_spanning_tree(mesh)?;
    let mut labels = HalfEdgeMap::<M, CycleLabel>::from_value(mesh.half_edges.len(), 0)?;
    let mut is_visited = FaceMap::<M, bool>::from_value(mesh.face_id_count(), false)?;
    // The half-edge through which the breadth-first search enters each face of a component.
    let mut entries = SyncList::<M, HalfEdgeId>::default();
    let mut rng = KeyedRng::new(0, 0, 0);
    for root in mesh.face_ids() {
        if mesh.is_removed(root.half_edge(0)) || is_visited[root] {
            continue;
        }
        is_visited[root] = true;
        entries.refill(1, root.half_edge(0))?;
        let mut head = 0;
        while let Some(&entry) = entries.get(head) {
            head += 1;
            for half_edge in [entry, entry.next(), entry.previous()] {
                if is_assigned[half_edge] {
                    continue;
                }
                let twin = mesh.twin(half_edge);
                is_assigned[half_edge] = true;
                is_assigned[twin] = true;
                if is_visited[twin.face()] {
                    labels[half_edge] = draw_label(&mut rng);
                    labels[twin] = labels[half_edge];
                } else {
                    is_visited[twin.face()] = true;
                    entries.append(&[twin])?;
                }
            }
        }
        // Label the face tree from its leaves to its root.
        for &entry in entries[1..].iter().rev() {
            labels[entry] = labels[entry.next()] ^ labels[entry.previous()];
            labels[mesh.twin(entry)] = labels[entry];
        }
    }
    Ok(labels)
}

/// Marks the half-edges of a breadth-first spanning tree of each component.
fn mark_vertex_spanning_tree<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
) -> Result<HalfEdgeMap<M, bool>, Error> {
    let mut is_in_tree = HalfEdgeMap::<M, bool>::from_value(mesh.half_edges.len(), false)?;
    let mut is_visited = VertexMap::<M, bool>::from_value(mesh.vertices.len(), false)?;
    let mut queue = SyncList::<M, VertexId>::default();
    for root in mesh.vertex_ids() {
        if is_visited[root] {
            continue;
        }
        is_visited[root] = true;
        queue.refill(1, root)?;
        let mut head = 0;
        while let Some(&vertex) = queue.get(head) {
            head += 1;
            for half_edge in mesh.fan(vertex) {
                let neighbour = mesh.target(half_edge);
                if !is_visited[neighbour] {
                    is_visited[neighbour] = true;
                    is_in_tree[half_edge] = true;
                    is_in_tree[mesh.twin(half_edge)] = true;
                    queue.append(&[neighbour])?;
                }
            }
        }
    }
    Ok(is_in_tree)
}

/// Draws a label 16 bits at a time, which fits `usize` on every target.
fn draw_label(rng: &mut KeyedRng) -> CycleLabel {
    let mut label = 0;
    for _ in 0..CycleLabel::BITS / 16 {
        label = label << 16 | rng.next_index(1 << 16) as CycleLabel;
    }
    label
}
