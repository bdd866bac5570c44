//! The Delaunay criterion of the advancing front: choosing the triangle on an edge that has the
//! smallest empty circumscribed sphere.

use super::geometry::{Vector, midpoint, normalize, reject_from, sqrt, squared_distance};
use super::ids::VertexId;
use super::neighbours::NEIGHBOUR_COUNT;
use crate::point::{cross, dot, sub};

/// The neighbourhoods of both ends of the edge supply candidates.
const MAX_CANDIDATE_COUNT: usize = 2 * NEIGHBOUR_COUNT;

/// cos 30°. Triangles that bend less from their neighbour are equally plausible, so they are
/// prioritized by size instead.
const SMALL_BEND_COSINE: f32 = 0.866;

/// cos 150°. A triangle that bends more folds back over the surface.
const FOLD_COSINE: f32 = -0.866;

/// A triangle that could be added on an edge.
#[derive(Clone, Copy)]
pub(super) struct CandidateTriangle {
    pub(super) apex: VertexId,
    /// The inverse squared radius of the sphere for a small bend, and negative for a large bend.
    pub(super) priority: f32,
}

/// A point, projected onto the plane that bisects the edge. A sphere through both ends of the edge
/// has its centre `c` in that plane, and excludes the point if `c · position ≤ half_power`.
#[derive(Clone, Copy, Default)]
struct EdgeProjection {
    vertex: VertexId,
    position: [f32; 2],
    /// Half the power of the point with respect to the sphere that has the edge as a diameter.
    half_power: f32,
}

impl EdgeProjection {
    /// Computes the squared distance from the edge to the centre of the smallest sphere through
    /// this point that contains none of `others`. Returns infinity if there is no such sphere.
    fn compute_empty_sphere_offset(&self, others: &[Self]) -> f32 {
        let [x, y] = self.position;
        let squared_norm = x * x + y * y;
        // The centres lie on the line `radial · (x, y) + tangential · (−y, x)`, and each other
        // point bounds `tangential` on one side.
        let radial = self.half_power / squared_norm;
        let mut min_tangential = f32::NEG_INFINITY;
        let mut max_tangential = f32::INFINITY;
        for other in others.iter().filter(|other| other.vertex != self.vertex) {
            let [other_x, other_y] = other.position;
            let slope = x * other_y - y * other_x;
            let bound = (other.half_power - radial * (x * other_x + y * other_y)) / slope;
            if slope >= 0.0 {
                max_tangential = max_tangential.min(bound);
            } else {
                min_tangential = min_tangential.max(bound);
            }
        }
        if min_tangential <= max_tangential {
            let tangential = 0_f32.max(min_tangential).min(max_tangential);
            (radial * radial + tangential * tangential) * squared_norm
        } else {
            f32::INFINITY
        }
    }
}

/// The search for the best apex of a triangle on one edge.
pub(super) struct ApexSearch {
    edge_midpoint: Vector,
    squared_half_length: f32,
    /// The axes of the bisecting plane. `forward` continues the existing triangle across the edge.
    forward: Vector,
    up: Vector,
    has_existing_triangle: bool,
    projections: [EdgeProjection; MAX_CANDIDATE_COUNT],
    /// A lower bound on the sphere offset of each point, or infinity if it cannot be the apex.
    min_offsets: [f32; MAX_CANDIDATE_COUNT],
    point_count: usize,
}

impl ApexSearch {
    /// Starts a search on the edge from `start` to `end`. `existing_apex` is the apex of the
    /// triangle that the edge already has, if any.
    #[inline]
    pub(super) fn new(start: Vector, end: Vector, existing_apex: Option<Vector>) -> Self {
        let edge_midpoint = midpoint(start, end);
        let edge_direction = normalize(sub(end, start));
        let outward = match existing_apex {
            Some(apex) => sub(edge_midpoint, apex),
            // Any axis that is not parallel to the edge is valid.
            None if edge_direction[0].abs() < 0.5 => [1.0, 0.0, 0.0],
            None => [0.0, 1.0, 0.0],
        };
        let forward = normalize(reject_from(outward, edge_direction));
        Self {
            edge_midpoint,
            squared_half_length: squared_distance(start, end) / 4.0,
            forward,
            up: cross(edge_direction, forward),
            has_existing_triangle: existing_apex.is_some(),
            projections: [EdgeProjection::default(); MAX_CANDIDATE_COUNT],
            min_offsets: [f32::INFINITY; MAX_CANDIDATE_COUNT],
            point_count: 0,
        }
    }

    /// Adds a point that the sphere must not contain, and that may become the apex. A point may be
    /// added twice.
    #[inline]
    pub(super) fn add_point(&mut self, vertex: VertexId, position: Vector) {
        let offset = sub(position, self.edge_midpoint);
        let x = dot(offset, self.forward);
        let y = dot(offset, self.up);
        let half_power = 0.5 * (dot(offset, offset) - self.squared_half_length);
        let squared_norm = x * x + y * y;
        self.projections[self.point_count] = EdgeProjection {
            vertex,
            position: [x, y],
            half_power,
        };
        let avoids_fold = !self.has_existing_triangle
            || x > 0.0
            || x * x < FOLD_COSINE * FOLD_COSINE * squared_norm;
        if squared_norm > 0.0 && avoids_fold {
            self.min_offsets[self.point_count] = half_power * half_power / squared_norm;
        }
        self.point_count += 1;
    }

    /// Finds the triangle with the smallest empty sphere, among those whose sphere has a radius
    /// below `max_radius` and whose apex satisfies `is_allowed`.
    #[inline]
    pub(super) fn find_best_triangle(
        &mut self,
        max_radius: f32,
        is_allowed: impl Fn(VertexId) -> bool,
    ) -> Option<CandidateTriangle> {
        let mut best = None;
        let mut best_offset = max_radius * max_radius - self.squared_half_length;
        while let Some(projection) = self.pop_candidate(best_offset) {
            let offset =
                projection.compute_empty_sphere_offset(&self.projections[..self.point_count]);
            if offset < best_offset && is_allowed(projection.vertex) {
                best = Some(projection);
                best_offset = offset;
            }
        }
        let EdgeProjection {
            vertex: apex,
            position: [x, y],
            ..
        } = best?;
        let bend_cosine = x / sqrt(x * x + y * y);
        let priority = if bend_cosine > SMALL_BEND_COSINE {
            (best_offset + self.squared_half_length).recip()
        } else {
            bend_cosine - 1.0
        };
        Some(CandidateTriangle { apex, priority })
    }

    /// Removes the candidate with the lowest bound, if that bound is below `max_offset`.
    #[inline]
    fn pop_candidate(&mut self, max_offset: f32) -> Option<EdgeProjection> {
        let projections = &self.projections[..self.point_count];
        let min_offsets = &mut self.min_offsets[..self.point_count];
        let index = (0..min_offsets.len())
            .min_by_key(|&index| min_offsets[index].to_bits())
            .filter(|&index| min_offsets[index] < max_offset)?;
        let candidate = projections[index];
        for (projection, min_offset) in projections.iter().zip(min_offsets) {
            if projection.vertex == candidate.vertex {
                *min_offset = f32::INFINITY;
            }
        }
        Some(candidate)
    }
}
