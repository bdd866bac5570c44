//! Repair of a newly triangulated mesh.

use super::geometry::normalize;
use super::handles::cut_small_handles;
use super::holes::fill_holes;
use super::ids::{ComponentMap, HalfEdgeId};
use super::memory::ThreadSafeMemory;
use super::mesh::Mesh;
use super::neighbours::Neighbourhood;
use crate::Error;
use crate::point::{dot, sub};

/// The maximum length of a loop around a handle that is cut, in units of `max_hole_width`. It is
/// below π, so that the two holes that the cut leaves are narrow enough to be filled.
const MAX_HANDLE_LOOP_LENGTH: f32 = 2.5;

/// The maximum ratio of the vertex counts of the largest component and a retained one. Clutter
/// seldom forms a closed surface, so closed components may be much smaller than open ones.
const OPEN_COMPONENT_SIZE_RATIO: u32 = 10;
const CLOSED_COMPONENT_SIZE_RATIO: u32 = 500;

/// Regardless of those ratios, a component with fewer vertices is removed unless it is the largest.
const MIN_COMPONENT_VERTEX_COUNT: u32 = 20;

/// The vertex count from which a component is retained regardless of those ratios.
const RETAINED_COMPONENT_VERTEX_COUNT: u32 = 200;

/// Even the largest component is removed if it is a single triangle.
const MIN_SURFACE_VERTEX_COUNT: u32 = 4;

/// A boundary triangle is a sliver if the cosine of its angle opposite the boundary edge is below
/// this value, which is about 114°. The front spans concave boundaries with such triangles.
const SLIVER_ANGLE_COSINE: f32 = -0.4;

/// Fills holes, removes small components, cuts small handles and trims boundaries. The resulting
/// mesh is oriented outwards and compact.
///
/// `mesh` must be the result of `triangulate` with `neighbourhoods`.
pub(super) fn repair_mesh<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    neighbourhoods: &[Neighbourhood],
    max_hole_width: f32,
) -> Result<(), Error> {
    loop {
        fill_holes(mesh, neighbourhoods, max_hole_width)?;
        remove_small_components(mesh)?;
        let cut_count = cut_small_handles(mesh, MAX_HANDLE_LOOP_LENGTH * max_hole_width)?;
        if cut_count == 0 {
            break;
        }
    }
    remove_boundary_slivers(mesh);
    mesh.orient_outwards()?;
    mesh.compact()
}

fn remove_small_components<M: ThreadSafeMemory>(mesh: &mut Mesh<M>) -> Result<(), Error> {
    let components = mesh.label_components()?;
    let mut is_open = ComponentMap::<M, bool>::from_value(components.component_count(), false)?;
    for ghost in mesh.ghost_vertices() {
        is_open[components.by_vertex[ghost]] = true;
    }
    let largest_count = components
        .vertex_counts
        .iter()
        .copied()
        .max()
        .unwrap_or_default();
    let min_count_for = |size_ratio: u32| {
        (largest_count / size_ratio)
            .clamp(MIN_COMPONENT_VERTEX_COUNT, RETAINED_COMPONENT_VERTEX_COUNT)
            .min(largest_count)
            .max(MIN_SURFACE_VERTEX_COUNT)
    };
    let min_open_count = min_count_for(OPEN_COMPONENT_SIZE_RATIO);
    let min_closed_count = min_count_for(CLOSED_COMPONENT_SIZE_RATIO);
    mesh.remove_components(&components, |component| {
        let min_count = if is_open[component] {
            min_open_count
        } else {
            min_closed_count
        };
        components.vertex_counts[component] < min_count
    })
}

/// Removes slivers from the boundaries, including those that earlier removals expose.
fn remove_boundary_slivers<M: ThreadSafeMemory>(mesh: &mut Mesh<M>) {
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for outer in mesh.half_edge_ids() {
            if mesh.is_removed(outer) || !mesh.is_ghost(mesh.apex(outer)) {
                continue;
            }
            let inner = mesh.twin(outer);
            if compute_apex_cosine(mesh, inner) < SLIVER_ANGLE_COSINE && mesh.can_flip_edge(inner) {
                mesh.flip_edge(inner);
                has_changed = true;
            }
        }
    }
}

/// Computes the cosine of the angle opposite `half_edge` in its face.
fn compute_apex_cosine<M: ThreadSafeMemory>(mesh: &Mesh<M>, half_edge: HalfEdgeId) -> f32 {
    let apex = mesh.position(mesh.apex(half_edge));
    let to_origin = normalize(sub(mesh.position(mesh.origin(half_edge)), apex));
    let to_target = normalize(sub(mesh.position(mesh.target(half_edge)), apex));
    dot(to_origin, to_target)
}
