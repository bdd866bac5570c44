//! Quality metrics of a mesh, and distances of points from it.

use core::ops::RangeInclusive;

use super::geometry::{Vector, sqrt};
use super::ids::{FaceId, FaceMap, Id};
use super::locate::{FaceTree, SurfacePoint};
use super::memory::{SyncList, ThreadSafeMemory, collect_list, create_list};
use super::mesh::Mesh;
use crate::Error;
use crate::executor::Executor;
use crate::search::MortonGrid;

/// The valences that count as regular: within one of the valence of a uniform triangulation.
const REGULAR_VALENCES: RangeInclusive<u32> = 5..=7;

/// The size, topology and regularity of a mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MeshQuality {
    /// The number of vertices.
    pub vertex_count: usize,
    /// The number of triangles.
    pub triangle_count: usize,
    /// The number of connected components.
    pub component_count: usize,
    /// The number of closed loops of edges that belong to only one triangle.
    pub boundary_loop_count: usize,
    /// The number of handles, summed over the components.
    pub genus: usize,
    /// The fraction of the vertices that have five, six or seven edges.
    pub regular_valence_fraction: f64,
    /// The mean ratio of a triangle's area to that of the equilateral triangle on its longest side.
    pub mean_triangle_quality: f64,
    /// The number of triangles that intersect another triangle.
    pub intersecting_triangle_count: usize,
}

/// Measures the quality of a mesh, and the distances of points from it.
pub struct MeshEvaluator<'a, M: ThreadSafeMemory> {
    mesh: &'a Mesh<M>,
    face_tree: FaceTree<M>,
    /// Defines the Morton order in which query points are processed.
    grid: MortonGrid<f32>,
}

impl<'a, M: ThreadSafeMemory> MeshEvaluator<'a, M> {
    /// Builds the spatial index of `mesh`.
    pub fn new(mesh: &'a Mesh<M>) -> Result<Self, Error> {
        let positions: SyncList<M, Vector> = collect_list(mesh.positions())?;
        Ok(Self {
            mesh,
            face_tree: FaceTree::new(mesh)?,
            grid: MortonGrid::from_probes(&positions),
        })
    }

    /// Computes the metrics that depend only on the mesh.
    pub fn compute_quality(&self, executor: &impl Executor) -> Result<MeshQuality, Error> {
        let mesh = self.mesh;
        let vertex_count = mesh.count_real_vertices();
        let edge_count = mesh.real_edges().count();
        let triangle_count = mesh.real_faces().count();
        let component_count = mesh.label_components()?.component_count();
        let boundary_loop_count = mesh.ghost_vertices().count();
        // The Euler characteristic V − E + F equals 2 · components − 2 · genus − boundary loops.
        let genus = (2 * component_count + edge_count
            - vertex_count
            - triangle_count
            - boundary_loop_count)
            / 2;

        let real_valences = mesh
            .real_vertices()
            .map(|vertex| mesh.valence(vertex) - u32::from(mesh.is_boundary(vertex)));
        let regular_count = real_valences
            .filter(|valence| REGULAR_VALENCES.contains(valence))
            .count();
        let quality_sum: f64 = mesh
            .real_faces()
            .map(|face| f64::from(mesh.triangle(face).quality()))
            .sum();
        Ok(MeshQuality {
            vertex_count,
            triangle_count,
            component_count,
            boundary_loop_count,
            genus,
            regular_valence_fraction: regular_count as f64 / vertex_count as f64,
            mean_triangle_quality: quality_sum / triangle_count as f64,
            intersecting_triangle_count: self.count_intersecting_triangles(executor)?,
        })
    }

    /// Computes the exact distance of `point` from the mesh.
    pub fn compute_distance(&self, point: Vector) -> f32 {
        sqrt(
            self.face_tree
                .find_closest_point(self.mesh, point, FaceId::NONE)
                .squared_distance,
        )
    }

    /// Computes the sum of the exact squared distances of `points` from the mesh.
    pub fn sum_squared_distances(
        &self,
        points: impl IntoIterator<Item = Vector>,
        executor: &impl Executor,
    ) -> Result<f64, Error> {
        // A search is several times faster if it starts from the result for a nearby point.
        let mut keyed_points: M::Sample<_> = collect_list(
            points
                .into_iter()
                .map(|point| (self.grid.morton_key(point), point)),
        )?;
        keyed_points.sort_unstable_by_key(|&(morton_key, _)| morton_key);
        let keyed_points = &*keyed_points;
        let mut closest_points: M::Sample<SurfacePoint> =
            create_list(keyed_points.len(), SurfacePoint::NOT_FOUND)?;
        self.face_tree.find_closest_points(
            self.mesh,
            &mut closest_points,
            |index| keyed_points[index].1,
            executor,
        );
        Ok(closest_points
            .iter()
            .map(|closest| f64::from(closest.squared_distance))
            .sum())
    }

    fn count_intersecting_triangles(&self, executor: &impl Executor) -> Result<usize, Error> {
        let mesh = self.mesh;
        let mut is_intersecting = FaceMap::<M, bool>::from_value(mesh.face_id_count(), false)?;
        executor.for_each(&mut is_intersecting, |index, is_intersecting| {
            let face = FaceId::from_index(index);
            *is_intersecting =
                mesh.is_real_face(face) && self.face_tree.intersects_other_face(mesh, face);
        });
        Ok(is_intersecting
            .iter()
            .filter(|&&is_intersecting| is_intersecting)
            .count())
    }
}
