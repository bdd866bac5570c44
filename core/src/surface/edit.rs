//! Edge flips, edge collapses and vertex splits, and the conditions under which each keeps the
//! mesh manifold.

use super::geometry::Vector;
use super::ids::{HalfEdgeId, VertexId};
use super::memory::ThreadSafeMemory;
use super::mesh::{EdgeQuad, MIN_VALENCE, Mesh, Vertex, VertexKind};
use super::triangle::Triangle;
use crate::Error;

impl<M: ThreadSafeMemory> Mesh<M> {
    /// Returns whether the edge may be replaced by the other diagonal of its two faces.
    pub(super) fn can_flip_edge(&self, half_edge: HalfEdgeId) -> bool {
        let EdgeQuad {
            origin,
            target,
            left,
            right,
        } = self.edge_quad(half_edge);
        // The new edge starts at a real vertex, whose one-ring is shorter than that of a ghost.
        let start = if self.is_ghost(left) { right } else { left };
        let end = if self.is_ghost(left) { left } else { right };
        let would_touch_two_boundaries = self.is_ghost(end) && !self.is_interior(start);
        self.valence(origin) > MIN_VALENCE
            && self.valence(target) > MIN_VALENCE
            && !would_touch_two_boundaries
            && self.one_ring(start).all(|neighbour| neighbour != end)
    }

    #[inline]
    pub(super) fn triangles_before_flip(&self, quad: EdgeQuad) -> [Triangle; 2] {
        [
            self.triangle_with_corners([quad.origin, quad.target, quad.left]),
            self.triangle_with_corners([quad.target, quad.origin, quad.right]),
        ]
    }

    #[inline]
    pub(super) fn triangles_after_flip(&self, quad: EdgeQuad) -> [Triangle; 2] {
        [
            self.triangle_with_corners([quad.right, quad.left, quad.origin]),
            self.triangle_with_corners([quad.left, quad.right, quad.target]),
        ]
    }

    /// Flips an edge. Flipping a boundary edge removes its real triangle, and flipping an edge to a
    /// ghost adds one.
    pub(super) fn flip_edge(&mut self, half_edge: HalfEdgeId) {
        let twin = self.twin(half_edge);
        let EdgeQuad {
            origin,
            target,
            left,
            right,
        } = self.edge_quad(half_edge);
        // The four sides of the quad, anticlockwise. Each half-edge moves on to the next side.
        let sides = [
            half_edge.next(),
            half_edge.previous(),
            twin.next(),
            twin.previous(),
        ];
        let outer_twins = sides.map(|side| self.twin(side));
        let new_origins = [left, origin, right, target];
        self.half_edges[half_edge].origin = right;
        self.half_edges[twin].origin = left;
        for (index, side) in sides.into_iter().enumerate() {
            self.half_edges[side].origin = new_origins[index];
            self.link_twins(side, outer_twins[(index + 1) % 4]);
            self.vertices[new_origins[index]].outgoing = side;
        }
        self.adjust_valences([origin, target], -1);
        self.adjust_valences([left, right], 1);
        let vertices = [origin, target, left, right];
        if vertices.iter().any(|&vertex| self.is_ghost(vertex)) {
            for vertex in vertices {
                self.classify_vertex(vertex);
            }
        }
    }

    /// Returns whether the origin of a real half-edge may be merged into its target.
    pub(super) fn can_collapse_edge(&self, half_edge: HalfEdgeId) -> bool {
        let EdgeQuad {
            origin,
            target,
            left,
            right,
        } = self.edge_quad(half_edge);
        let is_interior_edge = !self.is_ghost(left) && !self.is_ghost(right);
        let would_join_boundaries =
            is_interior_edge && self.is_boundary(origin) && self.is_boundary(target);
        if would_join_boundaries
            || self.valence(left) <= MIN_VALENCE
            || self.valence(right) <= MIN_VALENCE
        {
            return false;
        }
        // The link condition: the apexes must be the only common neighbours of the two ends.
        self.one_ring(origin)
            .filter(|&neighbour| neighbour != left && neighbour != right && neighbour != target)
            .all(|neighbour| self.one_ring(target).all(|other| other != neighbour))
    }

    /// Merges the origin of `half_edge` into its target.
    pub(super) fn collapse_edge(&mut self, half_edge: HalfEdgeId) {
        let EdgeQuad {
            origin,
            target,
            left,
            right,
        } = self.edge_quad(half_edge);
        let mut outgoing = half_edge;
        for _ in 0..self.valence(origin) {
            self.half_edges[outgoing].origin = target;
            outgoing = self.next_outgoing(outgoing);
        }
        for (side, apex) in [(self.twin(half_edge), right), (half_edge, left)] {
            let from_apex = self.twin(side.next());
            let to_apex = self.twin(side.previous());
            self.link_twins(from_apex, to_apex);
            self.vertices[apex].outgoing = from_apex;
            self.vertices[target].outgoing = to_apex;
            self.remove_face(side.face());
        }
        let removed = core::mem::replace(&mut self.vertices[origin], Vertex::new([0.0; 3]));
        // Both ends lose the collapsed edge, and the two edges to each apex merge into one.
        self.adjust_valences([target], removed.valence as i32 - 4);
        self.adjust_valences([left, right], -1);
        if removed.kind == VertexKind::Boundary {
            self.vertices[target].kind = VertexKind::Boundary;
        }
    }

    /// Splits the real vertex that is the origin of the distinct half-edges `first` and `last`.
    /// Returns the new vertex, which takes the faces from `first` anticlockwise to `last`.
    pub(super) fn split_vertex(
        &mut self,
        first: HalfEdgeId,
        last: HalfEdgeId,
        position: Vector,
    ) -> Result<VertexId, Error> {
        let old_vertex = self.origin(first);
        let right = self.target(first);
        let left = self.target(last);
        let new_vertex = self.vertices.push(Vertex {
            position,
            outgoing: first,
            valence: 2,
            ..self.vertices[old_vertex]
        })?;
        let right_face = self.add_face([old_vertex, right, new_vertex])?;
        let left_face = self.add_face([old_vertex, new_vertex, left])?;

        let mut outgoing = first;
        while outgoing != last {
            self.half_edges[outgoing].origin = new_vertex;
            self.adjust_valences([new_vertex], 1);
            self.adjust_valences([old_vertex], -1);
            outgoing = self.next_outgoing(outgoing);
        }
        let from_right = self.twin(first);
        let from_left = self.twin(last);
        self.link_twins(right_face.half_edge(0), from_right);
        self.link_twins(right_face.half_edge(1), first);
        self.link_twins(right_face.half_edge(2), left_face.half_edge(0));
        self.link_twins(left_face.half_edge(1), from_left);
        self.link_twins(left_face.half_edge(2), last);

        self.vertices[old_vertex].outgoing = last;
        self.adjust_valences([old_vertex], 2);
        self.adjust_valences([left, right], 1);
        if self.is_boundary(old_vertex) {
            self.classify_vertex(old_vertex);
            self.classify_vertex(new_vertex);
        }
        Ok(new_vertex)
    }

    /// Inserts a vertex at `position` into a real edge, and returns it.
    pub(super) fn split_edge(
        &mut self,
        half_edge: HalfEdgeId,
        position: Vector,
    ) -> Result<VertexId, Error> {
        self.split_vertex(
            self.twin(half_edge).next(),
            self.next_outgoing(half_edge),
            position,
        )
    }

    fn adjust_valences<const N: usize>(&mut self, vertices: [VertexId; N], change: i32) {
        for vertex in vertices {
            let valence = &mut self.vertices[vertex].valence;
            *valence = valence.wrapping_add_signed(change);
        }
    }
}
