//! Filling the holes of a newly triangulated mesh by ear clipping.

use super::geometry::{Vector, distance, normalize};
use super::ids::{Id, VertexId};
use super::memory::{SyncList, ThreadSafeMemory, truncate_list};
use super::mesh::{MIN_VALENCE, Mesh, Vertex, VertexKind};
use super::moments::PrincipalComponents;
use super::neighbours::Neighbourhood;
use super::triangle::Triangle;
use crate::point::{add, dot};
use crate::{Error, List};

/// The maximum number of edges of a hole. Ear clipping takes quadratic time in that number.
const MAX_HOLE_EDGE_COUNT: usize = 512;

/// The minimum ratio of a component's vertex count to the edge count of a hole in it. Below that,
/// the loop is the outer boundary of a small or narrow component.
const MIN_COMPONENT_VERTICES_PER_HOLE_EDGE: usize = 4;

/// The edge count up to which a loop is *suspect*, because it may be only a gap in the sampling.
const MAX_SAMPLING_GAP_EDGE_COUNT: usize = 12;

/// A loop is also suspect if over a third of its vertices have non-planar neighbourhoods.
/// A real boundary lies in a planar region; elsewhere, the front has only failed to close.
const NON_PLANAR_VERTEX_DIVISOR: usize = 3;

/// The width up to which a loop is always filled, in neighbourhood radii. The points cannot
/// resolve a narrower hole.
const UNRESOLVED_HOLE_WIDTH_RADII: f32 = 1.5;

/// The same width for a suspect loop, which is probably an artefact of the triangulation.
const SUSPECT_HOLE_WIDTH_RADII: f32 = 6.0;

/// A vertex on the boundary of a hole.
#[derive(Clone, Copy)]
struct HoleCorner {
    vertex: VertexId,
    position: Vector,
    normal: Vector,
}

/// Fills each boundary loop that is narrower than `max_hole_width` or than the local point spacing.
/// `mesh` must not have been compacted since it was triangulated with `neighbourhoods`.
pub(super) fn fill_holes<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    neighbourhoods: &[Neighbourhood],
    max_hole_width: f32,
) -> Result<(), Error> {
    let components = mesh.label_components()?;
    let mut corners = SyncList::<M, HoleCorner>::default();
    let mut ear_tips = SyncList::<M, VertexId>::default();
    for ghost in mesh.vertex_ids() {
        if !mesh.is_ghost(ghost) {
            continue;
        }
        let component_size = components.vertex_counts[components.by_vertex[ghost]] as usize;
        let max_edge_count =
            MAX_HOLE_EDGE_COUNT.min(component_size / MIN_COMPONENT_VERTICES_PER_HOLE_EDGE);
        if mesh.valence(ghost) as usize > max_edge_count {
            continue;
        }
        corners.clear();
        for vertex in mesh.one_ring(ghost) {
            let position = mesh.position(vertex);
            corners.append(&[HoleCorner {
                vertex,
                position,
                normal: mesh.vertex_normal(vertex),
            }])?;
        }
        let max_width = max_hole_width.max(estimate_artefact_width(mesh, ghost, neighbourhoods));
        plan_ear_clipping(&mut corners, &mut ear_tips, max_width)?;
        let is_fully_triangulated = corners.len() <= 3;
        if is_fully_triangulated {
            clip_ears(mesh, ghost, &ear_tips);
            fill_with_fan(mesh, ghost);
        }
    }
    Ok(())
}

/// Estimates the width up to which the loop around `ghost` is an artefact of the sampling.
fn estimate_artefact_width<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    ghost: VertexId,
    neighbourhoods: &[Neighbourhood],
) -> f32 {
    let edge_count = mesh.valence(ghost) as usize;
    let radius_sum: f32 = mesh
        .one_ring(ghost)
        .map(|vertex| mesh.vertices[vertex].length_scale)
        .sum();
    let is_non_planar = |&vertex: &VertexId| {
        let neighbourhood = &neighbourhoods[mesh.vertices[vertex].anchor.to_point_index()];
        let positions = neighbourhood
            .iter()
            .map(|index| mesh.position(VertexId::from_u32(index)));
        PrincipalComponents::from_points(positions).is_non_planar()
    };
    let is_suspect = edge_count <= MAX_SAMPLING_GAP_EDGE_COUNT
        || NON_PLANAR_VERTEX_DIVISOR * mesh.one_ring(ghost).filter(is_non_planar).count()
            > edge_count;
    let width_in_radii = if is_suspect {
        SUSPECT_HOLE_WIDTH_RADII
    } else {
        UNRESOLVED_HOLE_WIDTH_RADII
    };
    width_in_radii * (radius_sum / edge_count as f32)
}

/// Removes ears from the polygon `corners` and stores their tips in `ear_tips`, until a triangle
/// remains or every ear is wider than `max_width`.
fn plan_ear_clipping(
    corners: &mut impl List<HoleCorner>,
    ear_tips: &mut impl List<VertexId>,
    max_width: f32,
) -> Result<(), Error> {
    ear_tips.clear();
    while corners.len() > 3 {
        let Some(index) = find_best_ear(corners, max_width) else {
            break;
        };
        ear_tips.append(&[corners[index].vertex])?;
        corners.copy_within(index + 1.., index);
        let remaining_count = corners.len() - 1;
        truncate_list(corners, remaining_count);
    }
    Ok(())
}

/// Returns the index of the tip of the best ear that is at most `max_width` wide. The cost of an
/// ear is its width, multiplied by up to 3 if its normal differs from that of the surface.
fn find_best_ear(corners: &[HoleCorner], max_width: f32) -> Option<usize> {
    let count = corners.len();
    let costs = (0..count).filter_map(|index| {
        let previous = corners[(index + count - 1) % count];
        let tip = corners[index];
        let next = corners[(index + 1) % count];
        let width = distance(previous.position, next.position);
        let ear_normal = Triangle([previous.position, tip.position, next.position]).normal();
        let surface_normal = normalize(add(tip.normal, add(previous.normal, next.normal)));
        let cost = width * (2.0 - dot(ear_normal, surface_normal));
        (width <= max_width).then_some((cost, index))
    });
    costs
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, index)| index)
}

/// Adds a triangle at each of `ear_tips`, unless that would make the mesh non-manifold.
fn clip_ears<M: ThreadSafeMemory>(mesh: &mut Mesh<M>, ghost: VertexId, ear_tips: &[VertexId]) {
    for &tip in ear_tips {
        if let Some(to_ghost) = mesh.find_half_edge(tip, ghost)
            && mesh.can_flip_edge(to_ghost)
        {
            mesh.flip_edge(to_ghost);
        }
    }
}

/// Fills the loop around `ghost` by converting the ghost to an interior vertex at its centroid. If
/// the loop is a triangle, that vertex is removed again.
fn fill_with_fan<M: ThreadSafeMemory>(mesh: &mut Mesh<M>, ghost: VertexId) {
    let Vertex {
        outgoing, valence, ..
    } = mesh.vertices[ghost];
    mesh.vertices[ghost].position = mesh.one_ring_centroid(ghost);
    mesh.vertices[ghost].kind = VertexKind::Interior;
    let mut half_edge = outgoing;
    for _ in 0..valence {
        mesh.classify_vertex(mesh.target(half_edge));
        half_edge = mesh.next_outgoing(half_edge);
    }
    if valence == MIN_VALENCE && mesh.can_collapse_edge(outgoing) {
        mesh.collapse_edge(outgoing);
    }
}
