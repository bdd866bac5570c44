//! Closest-point queries on a mesh, by local descent or exactly, and self-intersection tests.

use super::geometry::{Vector, bounds_overlap, squared_distance, to_search_radius};
use super::ids::{FaceId, HalfEdgeId, Id, VertexId};
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use crate::Error;
use crate::executor::Executor;
use crate::search::KdTree;

/// A point on a mesh, and its squared distance from the query point.
#[derive(Clone, Copy, Debug)]
pub(super) struct SurfacePoint {
    pub(super) face: FaceId,
    pub(super) barycentric: [f32; 3],
    pub(super) squared_distance: f32,
}

impl SurfacePoint {
    pub(super) const NOT_FOUND: Self = Self {
        face: FaceId::NONE,
        barycentric: [0.0; 3],
        squared_distance: f32::INFINITY,
    };

    /// Returns the half-edge that contains the point, or that starts at it if it is a corner.
    /// Returns `None` if the point is in the interior of its face.
    #[inline(always)]
    pub(super) fn containing_half_edge(&self) -> Option<HalfEdgeId> {
        let barycentric = &self.barycentric;
        if barycentric[0].min(barycentric[1]).min(barycentric[2]) > 0.0 {
            return None;
        }
        let corner = (0..3)
            .find(|&corner| barycentric[(corner + 2) % 3] == 0.0 && barycentric[corner] > 0.0)?;
        Some(self.face.half_edge(corner))
    }

    /// Replaces `self` with `candidate` if that is strictly closer to the query point.
    #[inline(always)]
    fn update_if_closer(&mut self, candidate: Self) {
        if candidate.squared_distance < self.squared_distance {
            *self = candidate;
        }
    }
}

impl<M: ThreadSafeMemory> Mesh<M> {
    /// Finds the point of `face` that is closest to `query`.
    #[inline]
    pub(super) fn project_onto_face(&self, face: FaceId, query: Vector) -> SurfacePoint {
        let closest = self.triangle(face).find_closest_point(query);
        SurfacePoint {
            face,
            barycentric: closest.barycentric,
            squared_distance: closest.squared_distance,
        }
    }

    /// Walks from the real face `start` through adjacent faces to a local minimum of the distance
    /// from `query`. Unlike a global search, it stays on the same side of a thin wall.
    #[inline]
    pub(super) fn walk_to_closest_point(&self, start: FaceId, query: Vector) -> SurfacePoint {
        let mut closest = self.project_onto_face(start, query);
        while let Some(half_edge) = closest.containing_half_edge() {
            let current_face = closest.face;
            let is_between_corners = closest.barycentric[half_edge.corner()] < 1.0;
            let mut visit_face = |face: FaceId| {
                if face != current_face && self.is_real_face(face) {
                    closest.update_if_closer(self.project_onto_face(face, query));
                }
            };
            if is_between_corners {
                visit_face(self.twin(half_edge).face());
            } else {
                for outgoing in self.fan(self.origin(half_edge)) {
                    visit_face(outgoing.face());
                }
            }
            if closest.face == current_face {
                break;
            }
        }
        closest
    }
}

/// A bounding-box tree over the real faces of a mesh. The mesh is passed to each query, so that it
/// can be modified between queries.
pub(super) struct FaceTree<M: ThreadSafeMemory> {
    /// The face of each point of `tree`, in ascending order.
    faces: SyncList<M, FaceId>,
    tree: KdTree<f32, M>,
}

impl<M: ThreadSafeMemory> FaceTree<M> {
    pub(super) fn new(mesh: &Mesh<M>) -> Result<Self, Error> {
        let faces: SyncList<M, FaceId> = collect_list(mesh.real_faces())?;
        let centroids: SyncList<M, Vector> =
            collect_list(faces.iter().map(|&face| mesh.triangle(face).centroid()))?;
        let mut tree = KdTree::default();
        tree.rebuild(faces.len(), &|index| centroids[index])?;
        // The boxes only grow, so after these updates they enclose the entire triangles.
        for (index, &face) in faces.iter().enumerate() {
            for corner in mesh.triangle(face).0 {
                tree.update_point(index, corner);
            }
        }
        Ok(Self { faces, tree })
    }

    /// Records that a corner of `face` has moved to `position`.
    pub(super) fn update_corner(&mut self, face: FaceId, position: Vector) {
        let index = self.faces.partition_point(|&other| other < face);
        self.tree.update_point(index, position);
    }

    /// Sets `results[index]` to the point of `mesh` that is closest to `query_at(index)`. This is
    /// fastest if consecutive queries are close to each other.
    pub(super) fn find_closest_points(
        &self,
        mesh: &Mesh<M>,
        results: &mut [SurfacePoint],
        query_at: impl Fn(usize) -> Vector + Sync,
        executor: &impl Executor,
    ) {
        executor.for_each_chunk(results, |start, chunk| {
            let mut hint = FaceId::NONE;
            for (index, result) in (start..).zip(chunk) {
                *result = self.find_closest_point(mesh, query_at(index), hint);
                hint = result.face;
            }
        });
    }

    /// Finds the point of `mesh` that is closest to `query`. `hint` is a face near `query`, or
    /// `FaceId::NONE`.
    #[inline]
    pub(super) fn find_closest_point(
        &self,
        mesh: &Mesh<M>,
        query: Vector,
        hint: FaceId,
    ) -> SurfacePoint {
        let mut closest = if hint.is_none() {
            SurfacePoint::NOT_FOUND
        } else {
            mesh.walk_to_closest_point(hint, query)
        };
        self.tree.visit_leaves(
            query,
            to_search_radius(closest.squared_distance),
            &mut |leaf| {
                for &index in leaf {
                    let face = self.faces[index as usize];
                    let triangle = mesh.triangle(face);
                    if face != closest.face
                        && squared_distance(triangle.bounds().clamp(query), query)
                            < closest.squared_distance
                    {
                        closest.update_if_closer(mesh.project_onto_face(face, query));
                    }
                }
                to_search_radius(closest.squared_distance)
            },
        );
        closest
    }

    /// Returns whether `face` intersects a face in the tree.
    pub(super) fn intersects_other_face(&self, mesh: &Mesh<M>, face: FaceId) -> bool {
        let corners = mesh.corners(face);
        let triangle = mesh.triangle(face);
        let centroid = triangle.centroid();
        let bounds = triangle.bounds();
        let squared_radius = triangle
            .0
            .iter()
            .map(|&corner| squared_distance(corner, centroid))
            .fold(0.0, f32::max);
        let mut intersects = false;
        self.tree
            .visit_leaves(centroid, to_search_radius(squared_radius), &mut |leaf| {
                for &index in leaf {
                    let other = mesh.corners(self.faces[index as usize]);
                    intersects |=
                        bounds_overlap(bounds, mesh.triangle_with_corners(other).bounds())
                            && (has_edge_through(mesh, corners, other)
                                || has_edge_through(mesh, other, corners));
                }
                to_search_radius(if intersects { 0.0 } else { squared_radius })
            });
        intersects
    }
}

/// Returns whether an edge of `triangle` that shares no vertex with `other` passes through `other`.
fn has_edge_through<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    triangle: [VertexId; 3],
    other: [VertexId; 3],
) -> bool {
    let [a, b, c] = triangle;
    [[a, b], [b, c], [c, a]].into_iter().any(|[start, end]| {
        !other.contains(&start)
            && !other.contains(&end)
            && mesh
                .triangle_with_corners(other)
                .intersects_segment(mesh.position(start), mesh.position(end))
    })
}
