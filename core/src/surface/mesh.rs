//! An oriented triangle mesh in half-edge form.
//!
//! Each boundary loop is closed by a fan of *ghost* faces around a ghost vertex; all other faces
//! and vertices are *real*. Every half-edge therefore has a twin, traversals need no special case,
//! and an edit that keeps the closed mesh manifold also keeps the real mesh manifold.
//!
//! Edits leave removed elements in the lists. A mesh is *compact* if it has none, and its real
//! vertices precede its ghosts.

use super::geometry::{Vector, distance, normalize};
use super::ids::{FaceId, HalfEdgeId, HalfEdgeMap, Id, VertexId, VertexMap, id_range};
use super::memory::ThreadSafeMemory;
use super::triangle::Triangle;
use crate::Error;
use crate::point::{add, cross, scale, sub};

/// The valence of a vertex of a tetrahedron. A closed manifold has no vertex with fewer edges.
pub(super) const MIN_VALENCE: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum VertexKind {
    Interior,
    Boundary,
    Ghost,
    /// Removed, or not in any triangle.
    #[default]
    Unused,
}

/// The element of another structure from which a vertex derives: a point while the mesh is
/// triangulated and repaired, and a face of the reference surface while it is remeshed.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(super) struct Anchor(u32);

impl Anchor {
    #[inline(always)]
    pub(super) fn from_point_index(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline(always)]
    pub(super) fn from_face(face: FaceId) -> Self {
        Self(face.to_u32())
    }

    #[inline(always)]
    pub(super) fn to_point_index(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub(super) fn to_face(self) -> FaceId {
        FaceId::from_u32(self.0)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Vertex {
    pub(super) position: Vector,
    /// The local length scale: the radius of the point's neighbourhood while the mesh is
    /// triangulated and repaired, and the target edge length afterwards.
    pub(super) length_scale: f32,
    /// One of the outgoing half-edges.
    pub(super) outgoing: HalfEdgeId,
    /// A vertex that an edit creates inherits this from the vertex that it splits.
    pub(super) anchor: Anchor,
    /// The number of edges, including an edge to a ghost.
    pub(super) valence: u32,
    pub(super) kind: VertexKind,
}

impl Vertex {
    /// Creates an unused vertex.
    pub(super) fn new(position: Vector) -> Self {
        Self {
            position,
            outgoing: HalfEdgeId::NONE,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn is_real(&self) -> bool {
        matches!(self.kind, VertexKind::Interior | VertexKind::Boundary)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct HalfEdge {
    pub(super) origin: VertexId,
    pub(super) twin: HalfEdgeId,
}

impl HalfEdge {
    const REMOVED: Self = Self {
        origin: VertexId::NONE,
        twin: HalfEdgeId::NONE,
    };
}

/// The four vertices of the two faces that share a half-edge.
#[derive(Clone, Copy, Debug)]
pub(super) struct EdgeQuad {
    pub(super) origin: VertexId,
    pub(super) target: VertexId,
    /// The apex of the half-edge.
    pub(super) left: VertexId,
    /// The apex of its twin.
    pub(super) right: VertexId,
}

/// An oriented manifold triangle mesh, which may have boundaries and several components.
pub struct Mesh<M: ThreadSafeMemory> {
    pub(super) vertices: VertexMap<M, Vertex>,
    pub(super) half_edges: HalfEdgeMap<M, HalfEdge>,
}

impl<M: ThreadSafeMemory> Default for Mesh<M> {
    fn default() -> Self {
        Self {
            vertices: Default::default(),
            half_edges: Default::default(),
        }
    }
}

// Iteration over all elements.
impl<M: ThreadSafeMemory> Mesh<M> {
    /// Returns the positions of the vertices.
    pub fn positions(&self) -> impl Iterator<Item = Vector> {
        self.vertices
            .iter()
            .filter(|vertex| vertex.is_real())
            .map(|vertex| vertex.position)
    }

    /// Returns the triangles as indices into [`positions`](Self::positions), anticlockwise as seen
    /// from outside.
    pub fn triangles(&self) -> impl Iterator<Item = [u32; 3]> {
        self.real_faces()
            .map(|face| self.corners(face).map(VertexId::to_u32))
    }

    /// Returns all vertex IDs, including those of ghosts and unused vertices.
    pub(super) fn vertex_ids(&self) -> impl Iterator<Item = VertexId> + use<M> {
        self.vertices.ids()
    }

    /// Returns all half-edge IDs, including those of ghost and removed faces.
    pub(super) fn half_edge_ids(&self) -> impl Iterator<Item = HalfEdgeId> + use<M> {
        self.half_edges.ids()
    }

    /// Returns all face IDs, including those of ghost and removed faces.
    pub(super) fn face_ids(&self) -> impl Iterator<Item = FaceId> + use<M> {
        id_range(self.face_id_count())
    }

    pub(super) fn face_id_count(&self) -> usize {
        self.half_edges.len() / 3
    }

    pub(super) fn real_vertices(&self) -> impl Iterator<Item = VertexId> + use<'_, M> {
        self.vertex_ids()
            .filter(|&vertex| self.vertices[vertex].is_real())
    }

    pub(super) fn ghost_vertices(&self) -> impl Iterator<Item = VertexId> + use<'_, M> {
        self.vertex_ids().filter(|&vertex| self.is_ghost(vertex))
    }

    /// Returns one half-edge of each real edge.
    pub(super) fn real_edges(&self) -> impl Iterator<Item = HalfEdgeId> + use<'_, M> {
        self.half_edge_ids()
            .filter(|&half_edge| self.represents_real_edge(half_edge))
    }

    pub(super) fn real_faces(&self) -> impl Iterator<Item = FaceId> + use<'_, M> {
        self.face_ids().filter(|&face| self.is_real_face(face))
    }

    pub(super) fn count_real_vertices(&self) -> usize {
        self.positions().count()
    }
}

// Queries on a vertex.
impl<M: ThreadSafeMemory> Mesh<M> {
    #[inline(always)]
    pub(super) fn position(&self, vertex: VertexId) -> Vector {
        self.vertices[vertex].position
    }

    #[inline(always)]
    pub(super) fn valence(&self, vertex: VertexId) -> u32 {
        self.vertices[vertex].valence
    }

    #[inline(always)]
    pub(super) fn is_interior(&self, vertex: VertexId) -> bool {
        self.vertices[vertex].kind == VertexKind::Interior
    }

    #[inline(always)]
    pub(super) fn is_boundary(&self, vertex: VertexId) -> bool {
        self.vertices[vertex].kind == VertexKind::Boundary
    }

    #[inline(always)]
    pub(super) fn is_ghost(&self, vertex: VertexId) -> bool {
        self.vertices[vertex].kind == VertexKind::Ghost
    }

    /// Returns the outgoing half-edges of `vertex`, anticlockwise. If the boundaries are not
    /// closed, the iteration ends at the first half-edge without a twin.
    #[inline(always)]
    pub(super) fn fan(&self, vertex: VertexId) -> impl Iterator<Item = HalfEdgeId> + use<'_, M> {
        let first = self.vertices[vertex].outgoing;
        let mut pending = first;
        core::iter::from_fn(move || {
            if pending.is_none() {
                return None;
            }
            let current = pending;
            let next = self.next_outgoing(current);
            pending = if next == first {
                HalfEdgeId::NONE
            } else {
                next
            };
            Some(current)
        })
    }

    /// Returns the outgoing half-edges of a real vertex that belong to real faces.
    #[inline(always)]
    pub(super) fn real_fan(
        &self,
        vertex: VertexId,
    ) -> impl Iterator<Item = HalfEdgeId> + use<'_, M> {
        let is_interior = self.is_interior(vertex);
        self.fan(vertex)
            .filter(move |&half_edge| is_interior || self.is_real_face(half_edge.face()))
    }

    /// Returns the vertices adjacent to `vertex`, including a ghost.
    #[inline(always)]
    pub(super) fn one_ring(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> + use<'_, M> {
        self.fan(vertex).map(|half_edge| self.target(half_edge))
    }

    /// Returns the mean position of the vertices adjacent to `vertex`.
    pub(super) fn one_ring_centroid(&self, vertex: VertexId) -> Vector {
        let sum = self
            .one_ring(vertex)
            .map(|neighbour| self.position(neighbour))
            .fold([0.0; 3], add);
        scale(sum, (self.valence(vertex) as f32).recip())
    }

    /// Returns the last vertex of [`one_ring`](Self::one_ring) without traversing the ring.
    #[inline(always)]
    pub(super) fn last_neighbour(&self, vertex: VertexId) -> VertexId {
        self.apex(self.twin(self.vertices[vertex].outgoing))
    }

    /// Finds the half-edge from `origin` to `target`.
    #[inline]
    pub(super) fn find_half_edge(&self, origin: VertexId, target: VertexId) -> Option<HalfEdgeId> {
        self.fan(origin)
            .find(|&half_edge| self.target(half_edge) == target)
    }

    /// Returns the two neighbours of `vertex` on its boundary loop, or `None` if it is interior.
    pub(super) fn boundary_neighbours(&self, vertex: VertexId) -> Option<[VertexId; 2]> {
        let to_ghost = self
            .fan(vertex)
            .find(|&half_edge| self.is_ghost(self.target(half_edge)))?;
        Some([self.apex(to_ghost), self.apex(self.twin(to_ghost))])
    }

    /// Returns the area-weighted mean of the face normals around a real vertex.
    #[inline]
    pub(super) fn vertex_normal(&self, vertex: VertexId) -> Vector {
        let offset_to = |neighbour| sub(self.position(neighbour), self.position(vertex));
        let scaled_normals = self.real_fan(vertex).map(|half_edge| {
            cross(
                offset_to(self.target(half_edge)),
                offset_to(self.apex(half_edge)),
            )
        });
        normalize(scaled_normals.fold([0.0; 3], add))
    }
}

// Queries on a half-edge.
impl<M: ThreadSafeMemory> Mesh<M> {
    #[inline(always)]
    pub(super) fn origin(&self, half_edge: HalfEdgeId) -> VertexId {
        self.half_edges[half_edge].origin
    }

    #[inline(always)]
    pub(super) fn target(&self, half_edge: HalfEdgeId) -> VertexId {
        self.origin(half_edge.next())
    }

    /// Returns the vertex opposite `half_edge` in its face.
    #[inline(always)]
    pub(super) fn apex(&self, half_edge: HalfEdgeId) -> VertexId {
        self.origin(half_edge.previous())
    }

    #[inline(always)]
    pub(super) fn twin(&self, half_edge: HalfEdgeId) -> HalfEdgeId {
        self.half_edges[half_edge].twin
    }

    /// Returns the next half-edge with the same origin, anticlockwise.
    #[inline(always)]
    pub(super) fn next_outgoing(&self, half_edge: HalfEdgeId) -> HalfEdgeId {
        self.twin(half_edge.previous())
    }

    #[inline(always)]
    pub(super) fn edge_quad(&self, half_edge: HalfEdgeId) -> EdgeQuad {
        EdgeQuad {
            origin: self.origin(half_edge),
            target: self.target(half_edge),
            left: self.apex(half_edge),
            right: self.apex(self.twin(half_edge)),
        }
    }

    #[inline(always)]
    pub(super) fn edge_length(&self, half_edge: HalfEdgeId) -> f32 {
        distance(
            self.position(self.origin(half_edge)),
            self.position(self.target(half_edge)),
        )
    }

    #[inline(always)]
    pub(super) fn is_removed(&self, half_edge: HalfEdgeId) -> bool {
        self.origin(half_edge).is_none()
    }

    /// Returns whether `half_edge` joins two real vertices and has a lower ID than its twin.
    #[inline(always)]
    pub(super) fn represents_real_edge(&self, half_edge: HalfEdgeId) -> bool {
        let origin = self.origin(half_edge);
        origin.is_some()
            && half_edge < self.twin(half_edge)
            && !self.is_ghost(origin)
            && !self.is_ghost(self.target(half_edge))
    }
}

// Queries on a face.
impl<M: ThreadSafeMemory> Mesh<M> {
    #[inline(always)]
    pub(super) fn face_half_edges(&self, face: FaceId) -> &[HalfEdge] {
        &self.half_edges.as_slice()[3 * face.index()..][..3]
    }

    #[inline(always)]
    pub(super) fn corners(&self, face: FaceId) -> [VertexId; 3] {
        let half_edges = self.face_half_edges(face);
        [
            half_edges[0].origin,
            half_edges[1].origin,
            half_edges[2].origin,
        ]
    }

    /// Returns the first corner of `face`, or `VertexId::NONE` if the face is removed.
    #[inline(always)]
    pub(super) fn first_corner(&self, face: FaceId) -> VertexId {
        self.origin(face.half_edge(0))
    }

    #[inline(always)]
    pub(super) fn triangle(&self, face: FaceId) -> Triangle {
        self.triangle_with_corners(self.corners(face))
    }

    #[inline(always)]
    pub(super) fn triangle_with_corners(&self, [a, b, c]: [VertexId; 3]) -> Triangle {
        Triangle([self.position(a), self.position(b), self.position(c)])
    }

    /// Returns whether `face` is neither removed nor a ghost.
    #[inline(always)]
    pub(super) fn is_real_face(&self, face: FaceId) -> bool {
        let [a, b, c] = self.corners(face);
        a.is_some() && !self.is_ghost(a) && !self.is_ghost(b) && !self.is_ghost(c)
    }
}

// Low-level modification. The caller restores the invariants.
impl<M: ThreadSafeMemory> Mesh<M> {
    /// Adds a face whose half-edges have no twins.
    pub(super) fn add_face(&mut self, corners: [VertexId; 3]) -> Result<FaceId, Error> {
        let face = FaceId::from_index(self.face_id_count());
        self.half_edges.append(&corners.map(|origin| HalfEdge {
            origin,
            twin: HalfEdgeId::NONE,
        }))?;
        Ok(face)
    }

    pub(super) fn remove_face(&mut self, face: FaceId) {
        self.half_edges.as_mut_slice()[3 * face.index()..][..3].fill(HalfEdge::REMOVED);
    }

    #[inline(always)]
    pub(super) fn link_twins(&mut self, half_edge: HalfEdgeId, twin: HalfEdgeId) {
        self.half_edges[half_edge].twin = twin;
        self.half_edges[twin].twin = half_edge;
    }

    /// Sets the kind of `vertex` to interior or boundary from its neighbours, unless it is a ghost.
    pub(super) fn classify_vertex(&mut self, vertex: VertexId) {
        if self.is_ghost(vertex) {
            return;
        }
        self.vertices[vertex].kind = match self.boundary_neighbours(vertex) {
            Some(_) => VertexKind::Boundary,
            None => VertexKind::Interior,
        };
    }

    pub(super) fn try_clone(&self) -> Result<Self, Error> {
        let mut copy = Self::default();
        copy.vertices.append(&self.vertices)?;
        copy.half_edges.append(&self.half_edges)?;
        Ok(copy)
    }
}
