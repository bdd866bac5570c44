//! Extrusion of a mesh along features that are too thin to triangulate, such as wires.

use core::cmp::Reverse;

use super::cells::SampleCell;
use super::cloud_statistics::CloudStatistics;
use super::geometry::{Vector, normalize, sqrt};
use super::ids::{FaceId, HalfEdgeId, VertexId};
use super::locate::{FaceTree, SurfacePoint};
use super::memory::{SyncList, ThreadSafeMemory, collect_list, create_list, retain_items};
use super::mesh::Mesh;
use crate::executor::Executor;
use crate::point::{dot, sub};
use crate::{Error, List};

/// The maximum number of extrusions. Each scans all uncovered cells.
const MAX_EXTRUSION_COUNT: usize = 256;

/// The number of mesh vertices per permitted extrusion, so that a coarse mesh does not spend its
/// vertices on thin features.
const VERTICES_PER_EXTRUSION: usize = 200;

/// The range of relative distances at which a cell is extruded to. The mesh already covers a nearer
/// cell, and a farther one is clutter unless extrusions approach it.
const MIN_RELATIVE_DISTANCE: f32 = 1.0;
const MAX_RELATIVE_DISTANCE: f32 = 4.0;

/// The unit of relative distance is the local edge length, but at least `MIN_UNIT_SPACINGS` sample
/// spacings, plus `NOISE_MARGIN_DEVIATIONS` standard deviations of the noise. Samples of the
/// surface itself then lie within one unit.
const MIN_UNIT_SPACINGS: f32 = 3.0;
const NOISE_MARGIN_DEVIATIONS: f32 = 3.0;

/// The minimum sample count of a cell that is extruded to. A few outliers can also form a cell.
const MIN_CELL_SAMPLE_COUNT: u32 = 3;

/// The maximum scatter of a cell that is extruded to, in units of sample count² × area per sample.
/// A square patch of the surface has 1/6, and cells of outliers are less dense.
const MAX_RELATIVE_SCATTER: f32 = 0.2;

/// The centre of a cell that the mesh may not cover, and the closest point of the mesh.
#[derive(Clone, Copy)]
struct ExtrusionTarget {
    position: Vector,
    closest: SurfacePoint,
}

/// Extrudes a new vertex to each dense cell that lies slightly off the mesh, the nearest first.
/// Each extrusion brings the next cells of a wire into range, but not isolated clutter.
pub(super) fn extrude_thin_features<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    cells: &[SampleCell],
    statistics: CloudStatistics,
    executor: &impl Executor,
) -> Result<(), Error> {
    let face_tree = FaceTree::new(mesh)?;
    let mut targets = find_dense_cells(mesh, &face_tree, cells, statistics, executor)?;
    for _ in 0..MAX_EXTRUSION_COUNT.min(mesh.vertices.len() / VERTICES_PER_EXTRUSION) {
        let distance_of =
            |target: &ExtrusionTarget| compute_relative_distance(mesh, target.closest, statistics);
        retain_items(&mut targets, |target| {
            distance_of(target) > MIN_RELATIVE_DISTANCE
        });
        let in_range = targets
            .iter()
            .filter(|target| distance_of(target) < MAX_RELATIVE_DISTANCE);
        let Some(&nearest) =
            in_range.min_by_key(|target| target.closest.squared_distance.to_bits())
        else {
            break;
        };
        match extrude_vertex(mesh, &face_tree, nearest.closest.face, nearest.position)? {
            Some(new_vertex) => update_closest_points(mesh, new_vertex, &mut targets),
            None => retain_items(&mut targets, |target| target.position != nearest.position),
        }
    }
    Ok(())
}

fn find_dense_cells<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    face_tree: &FaceTree<M>,
    cells: &[SampleCell],
    statistics: CloudStatistics,
    executor: &impl Executor,
) -> Result<SyncList<M, ExtrusionTarget>, Error> {
    let mut closest_points: SyncList<M, SurfacePoint> =
        create_list(cells.len(), SurfacePoint::NOT_FOUND)?;
    face_tree.find_closest_points(
        mesh,
        &mut closest_points,
        |index| cells[index].centre.position,
        executor,
    );
    let mut targets = SyncList::<M, ExtrusionTarget>::default();
    for (cell, &closest) in cells.iter().zip(closest_points.iter()) {
        let count = cell.sample_count;
        let max_scatter =
            MAX_RELATIVE_SCATTER * (count * count) as f32 * statistics.area_per_sample;
        if count >= MIN_CELL_SAMPLE_COUNT && cell.scatter < max_scatter {
            targets.append(&[ExtrusionTarget {
                position: cell.centre.position,
                closest,
            }])?;
        }
    }
    Ok(targets)
}

fn compute_relative_distance<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    closest: SurfacePoint,
    statistics: CloudStatistics,
) -> f32 {
    let edge_length = mesh.vertices[mesh.first_corner(closest.face)].length_scale;
    let resolution = edge_length.max(MIN_UNIT_SPACINGS * statistics.sample_spacing());
    sqrt(closest.squared_distance) / (resolution + NOISE_MARGIN_DEVIATIONS * statistics.noise)
}

/// Updates the closest point of each target for the faces around `new_vertex`.
fn update_closest_points<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    new_vertex: VertexId,
    targets: &mut [ExtrusionTarget],
) {
    for target in targets {
        let candidates = mesh
            .fan(new_vertex)
            .map(|half_edge| mesh.project_onto_face(half_edge.face(), target.position));
        let closest = candidates
            .chain([target.closest])
            .min_by_key(|point| point.squared_distance.to_bits());
        target.closest = closest.unwrap_or(target.closest);
    }
}

/// Extrudes a face that touches `nearest_face` to a new vertex at `tip`, and returns that vertex.
/// The face is the one that faces `tip` most directly, among those that cause no intersection.
fn extrude_vertex<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    face_tree: &FaceTree<M>,
    nearest_face: FaceId,
    tip: Vector,
) -> Result<Option<VertexId>, Error> {
    let fans = mesh
        .corners(nearest_face)
        .into_iter()
        .flat_map(|corner| mesh.real_fan(corner));
    let mut base_faces: SyncList<M, FaceId> = collect_list(fans.map(HalfEdgeId::face))?;
    base_faces.sort_unstable_by_key(|&face| {
        let triangle = mesh.triangle(face);
        let alignment = dot(triangle.normal(), normalize(sub(tip, triangle.centroid()))).abs();
        Reverse(alignment.to_bits())
    });
    for &base_face in base_faces.iter() {
        let half_edge = base_face.half_edge(0);
        let base_vertex = mesh.origin(half_edge);
        let new_vertex = mesh.split_vertex(half_edge, mesh.next_outgoing(half_edge), tip)?;
        if !mesh
            .fan(new_vertex)
            .any(|outgoing| face_tree.intersects_other_face(mesh, outgoing.face()))
        {
            return Ok(Some(new_vertex));
        }
        // Undo the split.
        mesh.collapse_edge(
            mesh.find_half_edge(new_vertex, base_vertex)
                .unwrap_or_default(),
        );
    }
    Ok(None)
}
