//! Building a mesh from triangles, closing its boundaries, and compacting its lists.

use super::geometry::Vector;
use super::ids::{FaceId, FaceMap, HalfEdgeId, HalfEdgeMap, Id, VertexId, VertexMap};
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::{HalfEdge, MIN_VALENCE, Mesh, Vertex, VertexKind};
use crate::{Error, List};

const NON_MANIFOLD_ERROR: Error = Error::Setting("the triangles do not form an oriented manifold");

/// A half-edge with its endpoints, for sorting.
#[derive(Clone, Copy)]
struct DirectedEdge {
    origin: VertexId,
    target: VertexId,
    half_edge: HalfEdgeId,
}

impl DirectedEdge {
    /// Returns a key that is equal for the half-edges of one edge.
    #[inline]
    fn undirected_key(&self) -> (VertexId, VertexId) {
        (self.origin.min(self.target), self.origin.max(self.target))
    }
}

impl<M: ThreadSafeMemory> Mesh<M> {
    /// Builds a mesh from `triangles`, which index `positions` and must form an oriented manifold.
    /// A vertex that several fans share is duplicated for each of them.
    pub fn from_triangles(
        positions: impl IntoIterator<Item = Vector>,
        triangles: &[[u32; 3]],
    ) -> Result<Self, Error> {
        let vertices = VertexMap::from_values(positions.into_iter().map(Vertex::new))?;
        let mut mesh = Self {
            vertices,
            ..Self::default()
        };
        for &[a, b, c] in triangles {
            let is_out_of_bounds = a.max(b).max(c) as usize >= mesh.vertices.len();
            let is_degenerate = a == b || b == c || c == a;
            if is_out_of_bounds || is_degenerate {
                return Err(NON_MANIFOLD_ERROR);
            }
            mesh.add_face([a, b, c].map(VertexId::from_u32))?;
        }
        mesh.match_twins()?;
        mesh.close_boundaries()?;
        if mesh
            .vertices
            .iter()
            .any(|vertex| vertex.is_real() && vertex.valence < MIN_VALENCE)
        {
            return Err(NON_MANIFOLD_ERROR);
        }
        mesh.compact()?;
        Ok(mesh)
    }

    /// Links each pair of opposite half-edges. Fails if two half-edges have the same direction.
    fn match_twins(&mut self) -> Result<(), Error> {
        let mut edges: SyncList<M, DirectedEdge> =
            collect_list(self.half_edge_ids().map(|half_edge| DirectedEdge {
                origin: self.origin(half_edge),
                target: self.target(half_edge),
                half_edge,
            }))?;
        edges.sort_unstable_by_key(DirectedEdge::undirected_key);
        for coincident in edges.chunk_by(|a, b| a.undirected_key() == b.undirected_key()) {
            match coincident {
                [_] => {}
                [a, b] if a.origin == b.target => self.link_twins(a.half_edge, b.half_edge),
                _ => return Err(NON_MANIFOLD_ERROR),
            }
        }
        Ok(())
    }

    /// Closes each loop of half-edges without twins with a ghost fan, and rebuilds the vertices.
    pub(super) fn close_boundaries(&mut self) -> Result<(), Error> {
        let mut boundary_loop = SyncList::<M, HalfEdgeId>::default();
        for first in self.half_edge_ids() {
            if !self.is_removed(first) && self.twin(first).is_none() {
                self.trace_boundary_loop(first, &mut boundary_loop)?;
                self.add_ghost_fan(&boundary_loop)?;
            }
        }
        self.rebuild_vertices()
    }

    /// Stores in `boundary_loop` the loop of half-edges without twins that starts with `first`.
    fn trace_boundary_loop(
        &self,
        first: HalfEdgeId,
        boundary_loop: &mut SyncList<M, HalfEdgeId>,
    ) -> Result<(), Error> {
        boundary_loop.refill(1, first)?;
        let mut half_edge = first.next();
        while half_edge != first {
            let twin = self.twin(half_edge);
            if twin.is_none() {
                boundary_loop.append(&[half_edge])?;
                half_edge = half_edge.next();
            } else {
                half_edge = twin.next();
            }
        }
        Ok(())
    }

    /// Adds a ghost vertex, and a ghost face for each half-edge of `boundary_loop`.
    fn add_ghost_fan(&mut self, boundary_loop: &[HalfEdgeId]) -> Result<(), Error> {
        let first_vertex = self.vertices[self.origin(boundary_loop[0])];
        let ghost = self.vertices.push(Vertex {
            kind: VertexKind::Ghost,
            ..first_vertex
        })?;
        let first_face_index = self.face_id_count();
        for &half_edge in boundary_loop {
            let face = self.add_face([self.target(half_edge), self.origin(half_edge), ghost])?;
            self.link_twins(half_edge, face.half_edge(0));
        }
        for offset in 0..boundary_loop.len() {
            let face = FaceId::from_index(first_face_index + offset);
            let next_face =
                FaceId::from_index(first_face_index + (offset + 1) % boundary_loop.len());
            self.link_twins(face.half_edge(2), next_face.half_edge(1));
        }
        Ok(())
    }

    /// Recomputes the outgoing half-edge, valence and kind of each vertex from the half-edges. A
    /// vertex that several fans share is duplicated for each of them.
    pub(super) fn rebuild_vertices(&mut self) -> Result<(), Error> {
        let mut is_visited = HalfEdgeMap::<M, bool>::from_value(self.half_edges.len(), false)?;
        for vertex in self.vertices.iter_mut() {
            vertex.outgoing = HalfEdgeId::NONE;
        }
        for first in self.half_edge_ids() {
            if self.is_removed(first) || is_visited[first] {
                continue;
            }
            let mut vertex = self.origin(first);
            if self.vertices[vertex].outgoing.is_some() {
                vertex = self.vertices.push(self.vertices[vertex])?;
            }
            let mut half_edge = first;
            let mut valence = 0;
            while !is_visited[half_edge] {
                is_visited[half_edge] = true;
                self.half_edges[half_edge].origin = vertex;
                half_edge = self.next_outgoing(half_edge);
                valence += 1;
            }
            self.vertices[vertex].outgoing = first;
            self.vertices[vertex].valence = valence;
            self.classify_vertex(vertex);
        }
        for vertex in self.vertices.iter_mut() {
            if vertex.outgoing.is_none() {
                vertex.kind = VertexKind::Unused;
            }
        }
        Ok(())
    }

    /// Discards the removed elements and moves the ghosts to the end. The vertices keep their
    /// relative order, and the faces are ordered by their first vertex in that order.
    pub(super) fn compact(&mut self) -> Result<(), Error> {
        let retained: SyncList<M, VertexId> =
            collect_list(self.real_vertices().chain(self.ghost_vertices()))?;
        let mut new_vertex_ids =
            VertexMap::<M, VertexId>::from_value(self.vertices.len(), VertexId::NONE)?;
        let mut new_face_ids =
            FaceMap::<M, FaceId>::from_value(self.face_id_count(), FaceId::NONE)?;
        let mut half_edges = HalfEdgeMap::<M, HalfEdge>::default();
        for (index, &vertex) in retained.iter().enumerate() {
            new_vertex_ids[vertex] = VertexId::from_index(index);
            for face in self.fan(vertex).map(HalfEdgeId::face) {
                if new_face_ids[face].is_none() {
                    new_face_ids[face] = FaceId::from_index(half_edges.len() / 3);
                    half_edges.append(self.face_half_edges(face))?;
                }
            }
        }

        let renumber =
            |half_edge: HalfEdgeId| new_face_ids[half_edge.face()].half_edge(half_edge.corner());
        for half_edge in half_edges.iter_mut() {
            half_edge.origin = new_vertex_ids[half_edge.origin];
            half_edge.twin = renumber(half_edge.twin);
        }
        let vertices = VertexMap::from_values(retained.iter().map(|&id| {
            let vertex = self.vertices[id];
            Vertex {
                outgoing: renumber(vertex.outgoing),
                ..vertex
            }
        }))?;
        *self = Self {
            vertices,
            half_edges,
        };
        Ok(())
    }
}
