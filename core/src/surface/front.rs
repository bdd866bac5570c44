//! Triangulation of points on a surface by an advancing front.
//!
//! This follows the greedy Delaunay reconstruction of Cohen-Steiner and Da. Each *open* half-edge,
//! one without a twin, has a candidate triangle. The candidate that bends least is added first, so
//! the front bypasses ambiguous regions and closes them last. Fronts that meet are joined, which
//! creates handles. The mesh is an oriented manifold after every step.

use super::empty_sphere::{ApexSearch, CandidateTriangle};
use super::geometry::Vector;
use super::ids::{HalfEdgeId, Id, VertexId, VertexMap, id_range};
use super::indexed_heap::IndexedMaxHeap;
use super::memory::{SyncList, ThreadSafeMemory};
use super::mesh::{Anchor, Mesh, Vertex};
use super::moments::PrincipalComponents;
use super::neighbours::Neighbourhood;
use crate::{Error, List};

/// The maximum number of points among which the most planar is chosen as the first seed.
const FIRST_SEED_CANDIDATE_COUNT: usize = 64;

/// The maximum thickness ratio of a seed's neighbourhood in each pass. Fronts start in planar
/// regions first, where the seed triangle is reliable.
const SEED_THICKNESS_RATIOS: [f32; 3] = [0.1, 0.3, f32::INFINITY];

/// The number of nearest neighbours of a seed that must be unused, so that a point that a front
/// has skipped does not start a second layer.
const SEED_CLEARANCE_COUNT: usize = 8;

/// Triangulates `points`. The anchor of each vertex is the index of its point, and its length scale
/// is the radius of that point's neighbourhood.
pub(super) fn triangulate<M: ThreadSafeMemory>(
    points: impl Iterator<Item = Vector>,
    neighbourhoods: &[Neighbourhood],
) -> Result<Mesh<M>, Error> {
    let mut front = AdvancingFront::<M>::new(points, neighbourhoods)?;
    let first_seed = front.find_first_seed();
    for max_thickness_ratio in SEED_THICKNESS_RATIOS {
        for seed in first_seed.into_iter().chain(id_range(neighbourhoods.len())) {
            if front.has_clearance(seed) && front.thickness_ratio(seed) <= max_thickness_ratio {
                front.add_seed_triangle(seed)?;
                front.advance()?;
            }
        }
    }
    front.mesh.close_boundaries()?;
    Ok(front.mesh)
}

/// The triangles that an open half-edge may choose as its candidate.
#[derive(Clone, Copy)]
enum CandidateFilter {
    /// Any that leaves no edge with three faces, even if the front must advance before it fits.
    Compatible,
    /// Only those that can be added now.
    Addable,
}

struct AdvancingFront<'a, M: ThreadSafeMemory> {
    /// The `outgoing` half-edge of a vertex on the front is its open one.
    mesh: Mesh<M>,
    neighbourhoods: &'a [Neighbourhood],
    /// The open half-edge that ends at each vertex on the front.
    incoming: VertexMap<M, HalfEdgeId>,
    /// The vertices whose outgoing half-edge has a candidate, by the candidate's priority.
    queue: IndexedMaxHeap<M, VertexId>,
    candidate_apexes: VertexMap<M, VertexId>,
    /// The vertices whose candidate could not be added yet.
    deferred: SyncList<M, VertexId>,
}

impl<'a, M: ThreadSafeMemory> AdvancingFront<'a, M> {
    fn new(
        points: impl Iterator<Item = Vector>,
        neighbourhoods: &'a [Neighbourhood],
    ) -> Result<Self, Error> {
        let vertices =
            points
                .zip(neighbourhoods)
                .enumerate()
                .map(|(index, (position, neighbourhood))| Vertex {
                    anchor: Anchor::from_point_index(index),
                    length_scale: neighbourhood.radius,
                    ..Vertex::new(position)
                });
        Ok(Self {
            mesh: Mesh {
                vertices: VertexMap::from_values(vertices)?,
                ..Mesh::default()
            },
            neighbourhoods,
            incoming: VertexMap::from_value(neighbourhoods.len(), HalfEdgeId::NONE)?,
            queue: IndexedMaxHeap::default(),
            candidate_apexes: VertexMap::from_value(neighbourhoods.len(), VertexId::NONE)?,
            deferred: Default::default(),
        })
    }

    /// Returns the nearest neighbours of `vertex` in space, in order of increasing distance.
    #[inline(always)]
    fn nearest_neighbours(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> + use<'a, M> {
        self.neighbourhoods[vertex.index()]
            .iter()
            .map(VertexId::from_u32)
    }

    fn is_unused(&self, vertex: VertexId) -> bool {
        self.mesh.vertices[vertex].outgoing.is_none()
    }

    fn is_on_front(&self, vertex: VertexId) -> bool {
        self.next_on_front(vertex).is_some()
    }

    /// Returns the successor of `vertex` along the front, or `None` if it is not on the front.
    fn next_on_front(&self, vertex: VertexId) -> Option<VertexId> {
        let outgoing = self.mesh.vertices[vertex].outgoing;
        let is_open = outgoing.is_some() && self.mesh.twin(outgoing).is_none();
        if is_open {
            Some(self.mesh.target(outgoing))
        } else {
            None
        }
    }

    /// Returns the predecessor of `vertex`, which must be on the front.
    fn previous_on_front(&self, vertex: VertexId) -> VertexId {
        self.mesh.origin(self.incoming[vertex])
    }

    fn are_adjacent(&self, front_vertex: VertexId, other: VertexId) -> bool {
        self.previous_on_front(front_vertex) == other
            || self
                .mesh
                .one_ring(front_vertex)
                .any(|neighbour| neighbour == other)
    }

    /// Returns whether `vertex` and its `SEED_CLEARANCE_COUNT` nearest neighbours are unused.
    fn has_clearance(&self, vertex: VertexId) -> bool {
        self.is_unused(vertex)
            && self
                .nearest_neighbours(vertex)
                .take(SEED_CLEARANCE_COUNT)
                .all(|neighbour| self.is_unused(neighbour))
    }

    fn thickness_ratio(&self, vertex: VertexId) -> f32 {
        let positions = self
            .nearest_neighbours(vertex)
            .chain([vertex])
            .map(|other| self.mesh.position(other));
        PrincipalComponents::from_points(positions).thickness_ratio()
    }

    fn find_first_seed(&self) -> Option<VertexId> {
        let stride = self.neighbourhoods.len() / FIRST_SEED_CANDIDATE_COUNT + 1;
        let candidates = self
            .mesh
            .vertex_ids()
            .step_by(stride)
            .map(|vertex| (self.thickness_ratio(vertex), vertex));
        candidates
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, vertex)| vertex)
    }

    /// Starts a front with a triangle on the edge from `seed` to its nearest neighbour.
    fn add_seed_triangle(&mut self, seed: VertexId) -> Result<(), Error> {
        let Some(neighbour) = self.nearest_neighbours(seed).next() else {
            return Ok(());
        };
        match self.find_candidate(seed, neighbour, None, |apex| self.is_unused(apex)) {
            Some(candidate) => self.add_triangles(&[[neighbour, seed, candidate.apex]]),
            None => Ok(()),
        }
    }

    /// Adds triangles until no open half-edge has a candidate that can be added.
    fn advance(&mut self) -> Result<(), Error> {
        loop {
            let initial_face_count = self.mesh.face_id_count();
            while let Some(origin) = self.queue.pop() {
                self.try_add_candidate(origin)?;
            }
            if self.mesh.face_id_count() == initial_face_count {
                self.deferred.clear();
                return Ok(());
            }
            let mut deferred = core::mem::take(&mut self.deferred);
            deferred.sort_unstable();
            for duplicates in deferred.chunk_by(|a, b| a == b) {
                self.update_candidate(duplicates[0], CandidateFilter::Addable)?;
            }
        }
    }

    /// Adds the candidate of the open half-edge from `origin`, or replaces it, or defers it.
    fn try_add_candidate(&mut self, origin: VertexId) -> Result<(), Error> {
        let Some(target) = self.next_on_front(origin) else {
            return Ok(());
        };
        let apex = self.candidate_apexes[origin];
        if !self.is_compatible(origin, target, apex) {
            self.update_candidate(origin, CandidateFilter::Compatible)
        } else if !self.shares_only_apex(origin, target, apex) {
            self.add_triangles(&[[target, origin, apex]])
        } else if let Some(bridge) = self.find_bridge(origin, target, apex) {
            self.add_triangles(&[[target, origin, apex], bridge])
        } else {
            self.deferred.append(&[origin])
        }
    }

    /// Returns whether a triangle on the open half-edge from `origin` to `target` leaves no edge
    /// with three faces.
    fn is_compatible(&self, origin: VertexId, target: VertexId, apex: VertexId) -> bool {
        if self.is_unused(apex) {
            return true;
        }
        self.is_on_front(apex)
            && (self.previous_on_front(origin) == apex || !self.are_adjacent(origin, apex))
            && (self.next_on_front(target) == Some(apex) || !self.are_adjacent(target, apex))
    }

    /// Returns whether the triangle would meet another part of the front only at its apex, which
    /// would become a non-manifold vertex.
    fn shares_only_apex(&self, origin: VertexId, target: VertexId, apex: VertexId) -> bool {
        !self.is_unused(apex)
            && self.previous_on_front(origin) != apex
            && self.next_on_front(target) != Some(apex)
    }

    /// For a triangle that shares only its apex with the front, finds a second triangle that joins
    /// one of its free sides to an open half-edge at the apex.
    fn find_bridge(
        &self,
        origin: VertexId,
        target: VertexId,
        apex: VertexId,
    ) -> Option<[VertexId; 3]> {
        let is_available = |vertex| self.is_unused(vertex) || self.is_on_front(vertex);
        let find_best_apex = |start, end, existing_apex| {
            self.find_candidate(start, end, Some(existing_apex), is_available)
                .map(|candidate| candidate.apex)
        };
        let next = self.next_on_front(apex)?;
        if find_best_apex(origin, apex, target) == Some(next) && !self.are_adjacent(origin, next) {
            return Some([apex, origin, next]);
        }
        let previous = self.previous_on_front(apex);
        if find_best_apex(apex, target, origin) == Some(previous)
            && !self.are_adjacent(target, previous)
        {
            return Some([target, apex, previous]);
        }
        None
    }

    /// Recomputes the candidate of the open half-edge from `origin`, and its entry in the queue.
    fn update_candidate(&mut self, origin: VertexId, filter: CandidateFilter) -> Result<(), Error> {
        let Some(target) = self.next_on_front(origin) else {
            return Ok(());
        };
        let passes_filter = |apex| match filter {
            CandidateFilter::Compatible => true,
            CandidateFilter::Addable => {
                !self.shares_only_apex(origin, target, apex)
                    || self.find_bridge(origin, target, apex).is_some()
            }
        };
        let is_allowed = |apex| self.is_compatible(origin, target, apex) && passes_filter(apex);
        let existing_apex = self.mesh.apex(self.mesh.vertices[origin].outgoing);
        match self.find_candidate(origin, target, Some(existing_apex), is_allowed) {
            Some(candidate) => {
                self.candidate_apexes[origin] = candidate.apex;
                self.queue.set_key(origin, candidate.priority)
            }
            None => {
                self.queue.remove(origin);
                Ok(())
            }
        }
    }

    /// Finds the best triangle on the edge from `start` to `end` whose apex satisfies `is_allowed`.
    /// `existing_apex` is the apex of the triangle that the edge already has, if any.
    fn find_candidate(
        &self,
        start: VertexId,
        end: VertexId,
        existing_apex: Option<VertexId>,
        is_allowed: impl Fn(VertexId) -> bool,
    ) -> Option<CandidateTriangle> {
        let mesh = &self.mesh;
        let existing_position = existing_apex.map(|apex| mesh.position(apex));
        let mut search =
            ApexSearch::new(mesh.position(start), mesh.position(end), existing_position);
        for endpoint in [start, end] {
            for vertex in self.nearest_neighbours(endpoint) {
                if vertex != start && vertex != end {
                    search.add_point(vertex, mesh.position(vertex));
                }
            }
        }
        // A larger sphere could contain points that are in neither neighbourhood.
        let max_radius = self.neighbourhoods[start.index()]
            .radius
            .min(self.neighbourhoods[end.index()].radius);
        search.find_best_triangle(max_radius, is_allowed)
    }

    /// Adds `triangles`, links their half-edges to open ones and to each other, and adds the
    /// remaining half-edges to the front.
    fn add_triangles(&mut self, triangles: &[[VertexId; 3]]) -> Result<(), Error> {
        let first_index = self.mesh.half_edges.len();
        for &corners in triangles {
            self.mesh.add_face(corners)?;
        }
        let added = (first_index..self.mesh.half_edges.len()).map(HalfEdgeId::from_index);
        for half_edge in added.clone() {
            let mesh = &self.mesh;
            let origin = mesh.origin(half_edge);
            let target = mesh.target(half_edge);
            let twin = (first_index..half_edge.index())
                .map(HalfEdgeId::from_index)
                .chain([mesh.vertices[target].outgoing])
                .find(|&other| {
                    other.is_some() && mesh.origin(other) == target && mesh.target(other) == origin
                });
            if let Some(twin) = twin {
                self.mesh.link_twins(half_edge, twin);
            }
        }
        for half_edge in added.clone() {
            if self.mesh.twin(half_edge).is_none() {
                let origin = self.mesh.origin(half_edge);
                self.mesh.vertices[origin].outgoing = half_edge;
                self.incoming[self.mesh.target(half_edge)] = half_edge;
            }
        }
        // Candidates depend on the entire front, so they are computed after it is updated.
        for half_edge in added {
            if self.mesh.twin(half_edge).is_none() {
                self.update_candidate(self.mesh.origin(half_edge), CandidateFilter::Compatible)?;
            }
        }
        Ok(())
    }
}
