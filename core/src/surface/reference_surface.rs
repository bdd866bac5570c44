//! The triangulated surface onto which remeshing projects its vertices.

use super::geometry::{Vector, add_scaled};
use super::ids::VertexMap;
use super::memory::ThreadSafeMemory;
use super::mesh::{Anchor, Mesh};
use crate::Error;
use crate::point::{dot, sub};

/// The shape factor of Phong tessellation: how far a point moves from its flat triangle towards
/// the tangent planes at the corners. One half reproduces a quadratic surface.
const PHONG_SHAPE_FACTOR: f32 = 0.5;

/// A position on a [`ReferenceSurface`], with the face that it belongs to.
#[derive(Clone, Copy)]
pub(super) struct AnchoredPosition {
    pub(super) position: Vector,
    pub(super) anchor: Anchor,
}

/// A fixed mesh on which the vertices of another mesh slide. That mesh is *anchored*: the anchor of
/// each of its vertices is the face of the reference surface that the vertex lies on.
pub(super) struct ReferenceSurface<M: ThreadSafeMemory> {
    mesh: Mesh<M>,
    normals: VertexMap<M, Vector>,
    /// The requested relative vertex density at each real vertex.
    weights: VertexMap<M, f32>,
    /// The number of samples in the cloud that the surface represents.
    pub(super) sample_count: usize,
}

impl<M: ThreadSafeMemory> ReferenceSurface<M> {
    /// Creates a surface from a compact mesh. `weight_of` maps a vertex's anchor to its weight.
    pub(super) fn new(
        mesh: Mesh<M>,
        sample_count: usize,
        weight_of: impl Fn(Anchor) -> f32,
    ) -> Result<Self, Error> {
        let weights = VertexMap::from_values(
            mesh.real_vertices()
                .map(|vertex| weight_of(mesh.vertices[vertex].anchor)),
        )?;
        let normals = VertexMap::from_values(
            mesh.real_vertices()
                .map(|vertex| mesh.vertex_normal(vertex)),
        )?;
        Ok(Self {
            mesh,
            normals,
            weights,
            sample_count,
        })
    }

    pub(super) fn mesh(&self) -> &Mesh<M> {
        &self.mesh
    }

    /// Returns a copy of the mesh that is anchored to this surface.
    pub(super) fn to_anchored_mesh(&self) -> Result<Mesh<M>, Error> {
        let mut mesh = self.mesh.try_clone()?;
        for vertex in self.mesh.real_vertices() {
            let outgoing = self.mesh.real_fan(vertex).next().unwrap_or_default();
            mesh.vertices[vertex].anchor = Anchor::from_face(outgoing.face());
        }
        Ok(mesh)
    }

    /// Projects `position` onto the surface near `anchor`. The triangles are curved by Phong
    /// tessellation, so that a mesh that is finer than the reference surface is still smooth.
    #[inline]
    pub(super) fn project_point(&self, position: Vector, anchor: Anchor) -> AnchoredPosition {
        let closest = self.mesh.walk_to_closest_point(anchor.to_face(), position);
        let flat_position = self
            .mesh
            .triangle(closest.face)
            .point_at(closest.barycentric);
        let mut curved_position = flat_position;
        for (corner, coordinate) in self
            .mesh
            .corners(closest.face)
            .into_iter()
            .zip(closest.barycentric)
        {
            let normal = self.normals[corner];
            let plane_offset = dot(sub(self.mesh.position(corner), flat_position), normal);
            curved_position = add_scaled(
                curved_position,
                normal,
                PHONG_SHAPE_FACTOR * coordinate * plane_offset,
            );
        }
        AnchoredPosition {
            position: curved_position,
            anchor: Anchor::from_face(closest.face),
        }
    }

    pub(super) fn compute_area(&self) -> f32 {
        self.mesh
            .real_faces()
            .map(|face| f64::from(self.mesh.triangle(face).area()))
            .sum::<f64>() as f32
    }

    /// Returns the requested relative vertex density at `anchor`.
    pub(super) fn weight_at(&self, anchor: Anchor) -> f32 {
        self.weights[self.mesh.first_corner(anchor.to_face())]
    }
}
