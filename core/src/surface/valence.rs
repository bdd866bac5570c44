//! Edge flips that bring vertex valences closer to six.

use super::geometry::distance;
use super::ids::{HalfEdgeId, VertexId};
use super::memory::ThreadSafeMemory;
use super::mesh::{EdgeQuad, Mesh};
use super::triangle::Triangle;
use crate::point::dot;

/// The valence of every interior vertex of a uniform triangulation.
pub(super) const REGULAR_VALENCE: i32 = 6;

/// The cost of doubling the length of an edge, in units of valence cost. A flip may worsen the
/// valences if it shortens the edge enough.
const EDGE_LENGTH_COST: f32 = 4.0;

/// The maximum increase in valence cost that is considered. Costs are even, and the next one, 4,
/// would need the edge to shrink to zero length.
const MAX_VALENCE_COST_INCREASE: i32 = 2;

/// cos 60°. A flip may bend the surface up to this angle, or as much as it was bent before.
const MAX_BEND_COSINE: f32 = 0.5;

/// The tolerance for rounding in the comparison of the bends before and after a flip.
const BEND_COSINE_TOLERANCE: f32 = 1e-3;

/// Computes how much a flip would increase the *valence cost*, the sum of the squared differences
/// of the valences from six. An edge to a ghost counts twice, so a boundary vertex is regular with
/// four real edges.
pub(super) fn compute_valence_cost_change<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    quad: EdgeQuad,
) -> i32 {
    let excess_of = |vertex: VertexId| {
        mesh.valence(vertex) as i32 + i32::from(mesh.is_boundary(vertex)) - REGULAR_VALENCE
    };
    2 * (excess_of(quad.left) + excess_of(quad.right)
        - excess_of(quad.origin)
        - excess_of(quad.target))
        + 4
}

/// Calls [`flip_if_more_regular`] once for each real edge.
pub(super) fn equalize_valences<M: ThreadSafeMemory>(mesh: &mut Mesh<M>) {
    for half_edge in mesh.half_edge_ids() {
        if mesh.represents_real_edge(half_edge) {
            flip_if_more_regular(mesh, half_edge);
        }
    }
}

/// Flips a real edge if that reduces the combined cost of the valences and the edge length, and
/// does not create a crease.
#[inline]
pub(super) fn flip_if_more_regular<M: ThreadSafeMemory>(mesh: &mut Mesh<M>, half_edge: HalfEdgeId) {
    let quad = mesh.edge_quad(half_edge);
    let cost_change = compute_valence_cost_change(mesh, quad);
    if cost_change > MAX_VALENCE_COST_INCREASE
        || mesh.is_ghost(quad.left)
        || mesh.is_ghost(quad.right)
    {
        return;
    }
    let new_length = distance(mesh.position(quad.left), mesh.position(quad.right));
    let relative_length_change = new_length / mesh.edge_length(half_edge) - 1.0;
    if cost_change as f32 + EDGE_LENGTH_COST * relative_length_change >= 0.0 {
        return;
    }
    let old_cosine = compute_bend_cosine(mesh.triangles_before_flip(quad));
    let new_cosine = compute_bend_cosine(mesh.triangles_after_flip(quad));
    if new_cosine > old_cosine.min(MAX_BEND_COSINE) - BEND_COSINE_TOLERANCE
        && mesh.can_flip_edge(half_edge)
    {
        mesh.flip_edge(half_edge);
    }
}

#[inline]
fn compute_bend_cosine([left, right]: [Triangle; 2]) -> f32 {
    dot(left.normal(), right.normal())
}
