//! Measures of a triangle, and closest-point and intersection queries.

use super::geometry::{Vector, add_scaled, length, normalize, squared_distance};
use crate::point::{Bounds, cross, dot, sub, widen};

/// The area of an equilateral triangle with sides of length 1: √3 / 4.
pub(super) const UNIT_EQUILATERAL_AREA: f32 = 0.433_012_7;

/// Three corner positions, anticlockwise as seen from outside.
#[derive(Clone, Copy, Debug)]
pub(super) struct Triangle(pub(super) [Vector; 3]);

/// The point of a triangle that is closest to a query point.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClosestPoint {
    pub(super) barycentric: [f32; 3],
    pub(super) squared_distance: f32,
}

impl Triangle {
    /// Returns the normal, scaled to twice the area.
    #[inline(always)]
    pub(super) fn scaled_normal(self) -> Vector {
        let [a, b, c] = self.0;
        cross(sub(b, a), sub(c, a))
    }

    #[inline(always)]
    pub(super) fn normal(self) -> Vector {
        normalize(self.scaled_normal())
    }

    #[inline(always)]
    pub(super) fn area(self) -> f32 {
        0.5 * length(self.scaled_normal())
    }

    #[inline(always)]
    pub(super) fn point_at(self, barycentric: [f32; 3]) -> Vector {
        let [a, b, c] = self.0;
        add_scaled(
            add_scaled(a, sub(b, a), barycentric[1]),
            sub(c, a),
            barycentric[2],
        )
    }

    #[inline(always)]
    pub(super) fn centroid(self) -> Vector {
        self.point_at([1.0 / 3.0; 3])
    }

    /// Returns the area divided by that of the equilateral triangle on the longest side.
    #[inline(always)]
    pub(super) fn quality(self) -> f32 {
        let [a, b, c] = self.0;
        let max_squared_side = squared_distance(a, b)
            .max(squared_distance(b, c))
            .max(squared_distance(c, a));
        self.area() / (UNIT_EQUILATERAL_AREA * max_squared_side).max(f32::MIN_POSITIVE)
    }

    #[inline(always)]
    pub(super) fn bounds(self) -> Bounds<f32> {
        let [a, b, c] = self.0;
        Bounds { low: a, high: a }.expand_to(b).expand_to(c)
    }

    /// Finds the point of the triangle that is closest to `query`.
    #[inline(always)]
    pub(super) fn find_closest_point(self, query: Vector) -> ClosestPoint {
        let [a, b, c] = self.0;
        let ab = sub(b, a);
        let ac = sub(c, a);
        let offset = sub(query, a);
        let scaled_normal = cross(ab, ac);
        let rotated_offset = cross(offset, scaled_normal);
        let inverse_squared_norm = dot(scaled_normal, scaled_normal).recip();
        let v = -dot(rotated_offset, ac) * inverse_squared_norm;
        let w = dot(rotated_offset, ab) * inverse_squared_norm;
        let barycentric = [1.0 - v - w, v, w];
        if (barycentric[0] >= 0.0) & (v >= 0.0) & (w >= 0.0) {
            let scaled_height = dot(offset, scaled_normal);
            let squared_distance = scaled_height * scaled_height * inverse_squared_norm;
            return ClosestPoint {
                barycentric,
                squared_distance,
            };
        }
        // A degenerate triangle has no barycentric coordinates, so all of its sides are tested.
        let barycentric = if inverse_squared_norm.is_finite() {
            barycentric
        } else {
            [-1.0; 3]
        };
        self.find_closest_side_point(query, barycentric)
    }

    /// Finds the closest point on the sides that are opposite the negative coordinates of
    /// `projection`, the barycentric projection of `query` onto the plane of the triangle.
    #[inline]
    fn find_closest_side_point(self, query: Vector, projection: [f32; 3]) -> ClosestPoint {
        let corners = self.0;
        let mut closest = ClosestPoint {
            barycentric: [1.0, 0.0, 0.0],
            squared_distance: squared_distance(corners[0], query),
        };
        for (start, end, opposite) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
            if projection[opposite] >= 0.0 {
                continue;
            }
            let side = sub(corners[end], corners[start]);
            let fraction =
                (dot(sub(query, corners[start]), side) / dot(side, side)).clamp(0.0, 1.0);
            let squared_distance =
                squared_distance(add_scaled(corners[start], side, fraction), query);
            if squared_distance < closest.squared_distance {
                closest = ClosestPoint {
                    barycentric: [0.0; 3],
                    squared_distance,
                };
                closest.barycentric[start] = 1.0 - fraction;
                closest.barycentric[end] = fraction;
            }
        }
        closest
    }

    /// Returns whether the segment from `start` to `end` passes through the interior.
    #[inline]
    pub(super) fn intersects_segment(self, start: Vector, end: Vector) -> bool {
        let relative_to_start = |point: Vector| sub(widen(point), widen(start));
        let a = relative_to_start(self.0[0]);
        let b = relative_to_start(self.0[1]);
        let c = relative_to_start(self.0[2]);
        let direction = relative_to_start(end);
        let scaled_normal = cross(sub(b, a), sub(c, a));
        let crosses_plane = dot(scaled_normal, a) * dot(scaled_normal, sub(a, direction)) < 0.0;
        if !crosses_plane {
            return false;
        }
        let orientations =
            [cross(a, b), cross(b, c), cross(c, a)].map(|side_normal| dot(side_normal, direction));
        orientations.iter().all(|&orientation| orientation > 0.0)
            || orientations.iter().all(|&orientation| orientation < 0.0)
    }
}
