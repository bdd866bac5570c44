//! Refining or coarsening a mesh to a vertex count, with regular triangles that follow the sizing
//! field.

use super::geometry::{lerp, midpoint, normalize};
use super::ids::{HalfEdgeId, Id, VertexId};
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use super::reference_surface::{AnchoredPosition, ReferenceSurface};
use super::relaxation::{BoundaryMotion, compute_tangential_relaxation, would_fold};
use super::sizing::assign_target_lengths;
use super::valence::equalize_valences;
use crate::executor::Executor;
use crate::point::{add, dot, sub};
use crate::{Error, List};

/// The number of rounds at the final vertex count in which edges are split and collapsed.
const EDIT_ROUNDS: usize = 8;

/// The first of those rounds in which the vertex count is made exact. The forced edits disturb the
/// mesh, so they begin only after the edge lengths have roughly converged.
const FIRST_EXACT_COUNT_ROUND: usize = EDIT_ROUNDS / 2;

/// The number of further rounds that only flip and relax, which regularize the last edits.
const FLIP_ONLY_ROUNDS: usize = 4;

/// The number of passes of flips and relaxation in each round.
const RELAXATION_PASSES: usize = 2;

/// The maximum factor by which the target count changes in one round, which splits or collapses
/// each edge only once.
const MAX_COUNT_RATIO_PER_ROUND: usize = 2;

/// Splits stop at this multiple of the round's target count. A mesh of slivers has long edges but
/// no area, and would otherwise split indefinitely.
const MAX_COUNT_OVERSHOOT: usize = 3;

/// The relative lengths outside which edges are edited in each round. Their ratio is almost 2, so
/// that splits and collapses seldom undo each other.
const ROUND_THRESHOLDS: LengthThresholds = LengthThresholds {
    split_above: 1.33,
    collapse_below: 0.72,
};

/// The successive thresholds for reaching an exact count: the worst edges first, and finally any.
const EXACT_COUNT_THRESHOLDS: [LengthThresholds; 4] = [
    LengthThresholds {
        split_above: 1.2,
        collapse_below: 0.8,
    },
    LengthThresholds {
        split_above: 1.1,
        collapse_below: 0.9,
    },
    LengthThresholds {
        split_above: 0.0,
        collapse_below: f32::INFINITY,
    },
    LengthThresholds {
        split_above: 0.0,
        collapse_below: f32::INFINITY,
    },
];

/// An edge that an earlier collapse has lengthened is still collapsed up to this relative length.
const ALWAYS_COLLAPSED_RELATIVE_LENGTH: f32 = 0.5;

/// Limits on the ratio of an edge's length to its target length.
struct LengthThresholds {
    split_above: f32,
    collapse_below: f32,
}

/// An edge, with its relative length at the time when it was selected.
#[derive(Clone, Copy)]
struct SelectedEdge {
    relative_length: f32,
    half_edge: HalfEdgeId,
}

/// Remeshes a compact, anchored mesh to `target_count` vertices, or as near to that as its topology
/// allows. If `executor` is interrupted, it stops early with a valid mesh.
pub(super) fn remesh<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    reference: &ReferenceSurface<M>,
    target_count: usize,
    executor: &impl Executor,
) -> Result<(), Error> {
    let mut round_target = mesh.count_real_vertices();
    // Only the rounds at `target_count` are counted.
    let mut round = 0;
    while round_target > 0 && round < EDIT_ROUNDS + FLIP_ONLY_ROUNDS && !executor.is_interrupted() {
        round_target = target_count.clamp(
            round_target / MAX_COUNT_RATIO_PER_ROUND,
            round_target * MAX_COUNT_RATIO_PER_ROUND,
        );
        if round < EDIT_ROUNDS {
            assign_target_lengths(mesh, reference, round_target)?;
            let max_split_count =
                (MAX_COUNT_OVERSHOOT * round_target).saturating_sub(mesh.count_real_vertices());
            split_long_edges(
                mesh,
                reference,
                ROUND_THRESHOLDS.split_above,
                max_split_count,
            )?;
            collapse_short_edges(mesh, ROUND_THRESHOLDS.collapse_below, usize::MAX)?;
            if round >= FIRST_EXACT_COUNT_ROUND {
                adjust_vertex_count(mesh, reference, round_target)?;
            }
            mesh.compact()?;
        }
        for _ in 0..RELAXATION_PASSES {
            equalize_valences(mesh);
            relax_vertices(mesh, reference, executor)?;
        }
        if round_target == target_count {
            round += 1;
        }
    }
    Ok(())
}

/// Splits the longest edges or collapses the shortest until there are `target_count` vertices.
pub(super) fn adjust_vertex_count<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    reference: &ReferenceSurface<M>,
    target_count: usize,
) -> Result<(), Error> {
    for thresholds in EXACT_COUNT_THRESHOLDS {
        let count = mesh.count_real_vertices();
        if count < target_count {
            split_long_edges(
                mesh,
                reference,
                thresholds.split_above,
                target_count - count,
            )?;
        } else if count > target_count {
            collapse_short_edges(mesh, thresholds.collapse_below, count - target_count)?;
        } else {
            break;
        }
    }
    Ok(())
}

/// Returns the length of an edge divided by its target length.
#[inline]
fn relative_edge_length<M: ThreadSafeMemory>(mesh: &Mesh<M>, half_edge: HalfEdgeId) -> f32 {
    let origin = &mesh.vertices[mesh.origin(half_edge)];
    let target = &mesh.vertices[mesh.target(half_edge)];
    2.0 * mesh.edge_length(half_edge) / (origin.length_scale + target.length_scale)
}

/// Returns the real edges whose relative length satisfies `predicate`.
fn select_edges<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    predicate: impl Fn(f32) -> bool,
) -> Result<SyncList<M, SelectedEdge>, Error> {
    let mut edges = SyncList::<M, SelectedEdge>::default();
    for half_edge in mesh.real_edges() {
        let relative_length = relative_edge_length(mesh, half_edge);
        if predicate(relative_length) {
            edges.append(&[SelectedEdge {
                relative_length,
                half_edge,
            }])?;
        }
    }
    Ok(edges)
}

/// Bisects up to `max_count` edges whose relative length exceeds `threshold`, the longest first.
fn split_long_edges<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    reference: &ReferenceSurface<M>,
    threshold: f32,
    max_count: usize,
) -> Result<(), Error> {
    let mut edges = select_edges(mesh, |relative_length| relative_length > threshold)?;
    edges.sort_unstable_by(|a, b| b.relative_length.total_cmp(&a.relative_length));
    let mut split_count = 0;
    for &SelectedEdge {
        relative_length,
        half_edge,
    } in edges.iter()
    {
        if split_count == max_count {
            break;
        }
        // An earlier split may have given this half-edge a different endpoint.
        if relative_edge_length(mesh, half_edge) != relative_length {
            continue;
        }
        let origin = mesh.vertices[mesh.origin(half_edge)];
        let target = mesh.vertices[mesh.target(half_edge)];
        let projected =
            reference.project_point(midpoint(origin.position, target.position), origin.anchor);
        let new_vertex = mesh.split_edge(half_edge, projected.position)?;
        mesh.vertices[new_vertex].length_scale = 0.5 * (origin.length_scale + target.length_scale);
        mesh.vertices[new_vertex].anchor = projected.anchor;
        split_count += 1;
    }
    Ok(())
}

/// Collapses up to `max_count` edges whose relative length is below `threshold`, the shortest
/// first.
fn collapse_short_edges<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    threshold: f32,
    max_count: usize,
) -> Result<(), Error> {
    let mut edges = select_edges(mesh, |relative_length| relative_length < threshold)?;
    edges.sort_unstable_by(|a, b| a.relative_length.total_cmp(&b.relative_length));
    let mut collapse_count = 0;
    for &SelectedEdge {
        relative_length,
        half_edge,
    } in edges.iter()
    {
        if collapse_count == max_count {
            break;
        }
        // An earlier collapse may have removed or lengthened the edge.
        let max_length = relative_length.max(ALWAYS_COLLAPSED_RELATIVE_LENGTH);
        if mesh.is_removed(half_edge) || relative_edge_length(mesh, half_edge) > max_length {
            continue;
        }
        let is_collapsed = try_collapse_edge(mesh, half_edge);
        collapse_count += usize::from(is_collapsed);
    }
    Ok(())
}

/// Collapses an edge to its more important end, or to its midpoint if they are equally important.
/// Returns false, and changes nothing, if the result would be non-manifold or folded.
fn try_collapse_edge<M: ThreadSafeMemory>(mesh: &mut Mesh<M>, half_edge: HalfEdgeId) -> bool {
    let origin_importance = boundary_importance(mesh, mesh.origin(half_edge));
    let target_importance = boundary_importance(mesh, mesh.target(half_edge));
    let half_edge = if origin_importance > target_importance {
        mesh.twin(half_edge)
    } else {
        half_edge
    };
    let removed = mesh.origin(half_edge);
    let retained = mesh.target(half_edge);
    let fraction = if origin_importance == target_importance {
        0.5
    } else {
        0.0
    };
    let position = lerp(mesh.position(retained), mesh.position(removed), fraction);
    if !mesh.can_collapse_edge(half_edge)
        || would_fold(mesh, removed, position, Some(retained))
        || would_fold(mesh, retained, position, Some(removed))
    {
        return false;
    }
    mesh.collapse_edge(half_edge);
    mesh.vertices[retained].position = position;
    true
}

/// Returns how much the shape of the boundary depends on `vertex`: 0 in the interior, 1 on a
/// straight boundary, and up to 3 at a sharp corner.
fn boundary_importance<M: ThreadSafeMemory>(mesh: &Mesh<M>, vertex: VertexId) -> f32 {
    if !mesh.is_boundary(vertex) {
        return 0.0;
    }
    let direction_to = |neighbour| normalize(sub(mesh.position(neighbour), mesh.position(vertex)));
    match mesh.boundary_neighbours(vertex) {
        Some([previous, next]) => 2.0 + dot(direction_to(previous), direction_to(next)),
        None => 0.0,
    }
}

/// Moves all real vertices simultaneously by one step of relaxation along `reference`.
fn relax_vertices<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    reference: &ReferenceSurface<M>,
    executor: &impl Executor,
) -> Result<(), Error> {
    let mut updates: SyncList<M, AnchoredPosition> =
        collect_list(mesh.vertices.iter().map(|vertex| AnchoredPosition {
            position: vertex.position,
            anchor: vertex.anchor,
        }))?;
    executor.for_each(&mut updates, |index, update| {
        let vertex = VertexId::from_index(index);
        if mesh.vertices[vertex].is_real() {
            let step = compute_tangential_relaxation(mesh, vertex, BoundaryMotion::Slide);
            *update =
                reference.project_point(add(update.position, step.displacement), update.anchor);
        }
    });
    for (vertex, update) in mesh.vertices.iter_mut().zip(updates.iter()) {
        vertex.position = update.position;
        vertex.anchor = update.anchor;
    }
    Ok(())
}
