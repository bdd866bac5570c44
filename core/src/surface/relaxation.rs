//! Moving a vertex along the surface to make its triangles regular, without folding them.

use super::geometry::{Vector, add_scaled, length, lerp, midpoint, normalize, reject_from};
use super::ids::VertexId;
use super::memory::ThreadSafeMemory;
use super::mesh::Mesh;
use super::triangle::Triangle;
use crate::point::{add, cross, dot, scale, sub};

/// The fraction of its offset to equilibrium by which a vertex moves. Both are below 1 to damp the
/// oscillation of neighbours that move simultaneously.
const INTERIOR_RELAXATION_RATE: f32 = 0.7;
const BOUNDARY_RELAXATION_RATE: f32 = 0.5;

/// How relaxation moves a boundary vertex.
#[derive(Clone, Copy)]
pub(super) enum BoundaryMotion {
    /// Only along the boundary, which preserves its shape.
    Slide,
    /// Also across the boundary, which straightens it.
    Straighten,
}

/// A displacement in the tangent plane of a vertex, and the normal of that plane.
pub(super) struct TangentialStep {
    pub(super) displacement: Vector,
    pub(super) normal: Vector,
}

/// Computes the step that would make the triangles around a real vertex more regular.
#[inline]
pub(super) fn compute_tangential_relaxation<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    vertex: VertexId,
    boundary_motion: BoundaryMotion,
) -> TangentialStep {
    if mesh.is_boundary(vertex) {
        compute_boundary_step(mesh, vertex, boundary_motion)
    } else {
        compute_interior_step(mesh, vertex)
    }
}

/// Steps towards the midpoint of the boundary neighbours. The step vanishes at a corner.
fn compute_boundary_step<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    vertex: VertexId,
    motion: BoundaryMotion,
) -> TangentialStep {
    let position = mesh.position(vertex);
    let neighbours = mesh.boundary_neighbours(vertex).unwrap_or([vertex; 2]);
    let [previous, next] = neighbours.map(|neighbour| mesh.position(neighbour));
    let tangent = normalize(sub(next, previous));
    let normal = mesh.vertex_normal(vertex);
    let to_midpoint = sub(midpoint(previous, next), position);
    let straightening = match motion {
        BoundaryMotion::Slide => 0.0,
        BoundaryMotion::Straighten => 1.0,
    };
    let full_step = lerp(
        scale(tangent, dot(to_midpoint, tangent)),
        reject_from(to_midpoint, normal),
        straightening,
    );
    let straightness = (-dot(
        normalize(sub(previous, position)),
        normalize(sub(next, position)),
    ))
    .max(0.0);
    TangentialStep {
        displacement: scale(
            full_step,
            BOUNDARY_RELAXATION_RATE * straightness * straightness,
        ),
        normal,
    }
}

/// Steps towards a weighted mean of the neighbours, in which overlong edges weigh more.
#[inline]
fn compute_interior_step<M: ThreadSafeMemory>(mesh: &Mesh<M>, vertex: VertexId) -> TangentialStep {
    let centre = &mesh.vertices[vertex];
    let mut weighted_sum = [0.0; 3];
    let mut total_weight = 0.0;
    let mut scaled_normal = [0.0; 3];
    let mut previous_offset = sub(mesh.position(mesh.last_neighbour(vertex)), centre.position);
    for neighbour in mesh.one_ring(vertex) {
        let neighbour = &mesh.vertices[neighbour];
        let offset = sub(neighbour.position, centre.position);
        let length_scale_sum = neighbour.length_scale + centre.length_scale;
        let weight = length(offset) / (length_scale_sum * length_scale_sum);
        weighted_sum = add_scaled(weighted_sum, offset, weight);
        total_weight += weight;
        scaled_normal = add(scaled_normal, cross(previous_offset, offset));
        previous_offset = offset;
    }
    let normal = normalize(scaled_normal);
    let step = scale(
        weighted_sum,
        INTERIOR_RELAXATION_RATE / f32::max(total_weight, f32::MIN_POSITIVE),
    );
    TangentialStep {
        displacement: reject_from(step, normal),
        normal,
    }
}

/// Returns whether moving `vertex` to `new_position` would invert one of its triangles. Triangles
/// that contain `ignored_neighbour` are not tested.
pub(super) fn would_fold<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    vertex: VertexId,
    new_position: Vector,
    ignored_neighbour: Option<VertexId>,
) -> bool {
    let old_position = mesh.position(vertex);
    let vertex_normal = mesh.vertex_normal(vertex);
    mesh.real_fan(vertex).any(|half_edge| {
        let target = mesh.target(half_edge);
        let apex = mesh.apex(half_edge);
        if ignored_neighbour == Some(target) || ignored_neighbour == Some(apex) {
            return false;
        }
        let normal_with = |position| {
            Triangle([position, mesh.position(target), mesh.position(apex)]).scaled_normal()
        };
        let new_normal = normal_with(new_position);
        dot(new_normal, normal_with(old_position)) < 0.0 && dot(new_normal, vertex_normal) < 0.0
    })
}
