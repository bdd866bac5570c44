//! Labelling, removing and orienting the connected components of a mesh.

use super::geometry::{Vector, length};
use super::ids::{ComponentId, ComponentMap, FaceId, HalfEdgeId, Id, VertexId, VertexMap};
use super::memory::{SyncList, ThreadSafeMemory};
use super::mesh::{HalfEdge, Mesh};
use super::triangle::Triangle;
use crate::point::{add, dot, sub};
use crate::{Error, List, Point};

/// A component counts as a sheet if the squared length of its area-weighted mean normal exceeds
/// this value. The length is 1 for a plane and 0 for a closed surface.
const MIN_SHEET_SQUARED_NORMAL: f64 = 0.5;

/// The connected components of a mesh.
pub(super) struct ComponentLabels<M: ThreadSafeMemory> {
    /// The component of each vertex, or `ComponentId::NONE` for an unused vertex.
    pub(super) by_vertex: VertexMap<M, ComponentId>,
    /// The number of real vertices in each component.
    pub(super) vertex_counts: ComponentMap<M, u32>,
}

impl<M: ThreadSafeMemory> ComponentLabels<M> {
    pub(super) fn component_count(&self) -> usize {
        self.vertex_counts.len()
    }
}

/// Sums over the faces of a component, from which its orientation follows.
#[derive(Clone, Copy, Default)]
struct OrientationSums {
    /// The common apex of the tetrahedra whose volumes are summed: the first vertex visited.
    apex: Option<Vector>,
    /// Six times the signed volume.
    volume: f64,
    /// Twice the area.
    area: f64,
    scaled_normal: Point<f64>,
}

impl OrientationSums {
    #[inline]
    fn add_triangle(&mut self, triangle: Triangle) {
        let corner = triangle.0[0];
        let apex = *self.apex.get_or_insert(corner);
        let scaled_normal = triangle.scaled_normal();
        self.volume += f64::from(dot(scaled_normal, sub(corner, apex)));
        self.area += f64::from(length(scaled_normal));
        self.scaled_normal = add(self.scaled_normal, scaled_normal.map(f64::from));
    }

    #[inline]
    fn is_inverted(&self) -> bool {
        let is_sheet = dot(self.scaled_normal, self.scaled_normal)
            > MIN_SHEET_SQUARED_NORMAL * self.area * self.area;
        if is_sheet {
            let dominant = self
                .scaled_normal
                .into_iter()
                .max_by(|a, b| a.abs().total_cmp(&b.abs()));
            dominant.unwrap_or_default() < 0.0
        } else {
            self.volume < 0.0
        }
    }
}

impl<M: ThreadSafeMemory> Mesh<M> {
    /// Labels the connected components by breadth-first search.
    pub(super) fn label_components(&self) -> Result<ComponentLabels<M>, Error> {
        let mut by_vertex =
            VertexMap::<M, ComponentId>::from_value(self.vertices.len(), ComponentId::NONE)?;
        let mut vertex_counts = ComponentMap::<M, u32>::default();
        let mut queue = SyncList::<M, VertexId>::default();
        for root in self.real_vertices() {
            if by_vertex[root].is_some() {
                continue;
            }
            let component = vertex_counts.push(0)?;
            by_vertex[root] = component;
            queue.refill(1, root)?;
            let mut head = 0;
            while let Some(&vertex) = queue.get(head) {
                head += 1;
                vertex_counts[component] += u32::from(!self.is_ghost(vertex));
                for neighbour in self.one_ring(vertex) {
                    if by_vertex[neighbour].is_none() {
                        by_vertex[neighbour] = component;
                        queue.append(&[neighbour])?;
                    }
                }
            }
        }
        Ok(ComponentLabels {
            by_vertex,
            vertex_counts,
        })
    }

    /// Removes the components for which `should_remove` returns true.
    pub(super) fn remove_components(
        &mut self,
        components: &ComponentLabels<M>,
        should_remove: impl Fn(ComponentId) -> bool,
    ) -> Result<(), Error> {
        for face in self.face_ids() {
            let corner = self.first_corner(face);
            if corner.is_some() && should_remove(components.by_vertex[corner]) {
                self.remove_face(face);
            }
        }
        self.rebuild_vertices()
    }

    /// Orients each component to enclose a positive volume. A sheet, such as terrain, is instead
    /// oriented towards the positive direction of the axis nearest to its mean normal.
    pub(super) fn orient_outwards(&mut self) -> Result<(), Error> {
        let components = self.label_components()?;
        let mut sums = ComponentMap::<M, _>::from_value(
            components.component_count(),
            OrientationSums::default(),
        )?;
        for face in self.real_faces() {
            sums[components.by_vertex[self.first_corner(face)]].add_triangle(self.triangle(face));
        }
        for face in self.face_ids() {
            let corner = self.first_corner(face);
            if corner.is_some() && sums[components.by_vertex[corner]].is_inverted() {
                self.reverse_face(face);
            }
        }
        self.rebuild_vertices()
    }

    /// Reverses the winding of `face`. The twins are valid once its entire component is reversed.
    fn reverse_face(&mut self, face: FaceId) {
        // Reversal exchanges the first and last half-edges of each face.
        let mirror = |half_edge: HalfEdgeId| half_edge.face().half_edge(2 - half_edge.corner());
        let old_ids = [0, 1, 2].map(|corner| face.half_edge(corner));
        let reversed = old_ids.map(|id| HalfEdge {
            origin: self.target(id),
            twin: mirror(self.twin(id)),
        });
        for (old_id, half_edge) in old_ids.into_iter().zip(reversed) {
            self.half_edges[mirror(old_id)] = half_edge;
        }
    }
}
