//! Vector operations in single precision.

use crate::Point;
use crate::point::{Bounds, add, dot, scale, sub};

/// A position or a direction.
pub(super) type Vector = Point<f32>;

#[inline(always)]
pub(super) fn sqrt(x: f32) -> f32 {
    libm::sqrtf(x)
}

#[inline(always)]
pub(super) fn length(vector: Vector) -> f32 {
    sqrt(dot(vector, vector))
}

#[inline(always)]
pub(super) fn squared_distance(a: Vector, b: Vector) -> f32 {
    let offset = sub(a, b);
    dot(offset, offset)
}

#[inline(always)]
pub(super) fn distance(a: Vector, b: Vector) -> f32 {
    sqrt(squared_distance(a, b))
}

/// Encodes a squared distance as the search radius of a k-d tree query.
#[inline(always)]
pub(super) fn to_search_radius(squared_distance: f32) -> Option<u32> {
    Some(squared_distance.to_bits())
}

/// Returns the unit vector along `vector`, or zero if `vector` has zero length.
#[inline(always)]
pub(super) fn normalize(vector: Vector) -> Vector {
    let length = length(vector);
    if length > 0.0 {
        scale(vector, length.recip())
    } else {
        [0.0; 3]
    }
}

/// Returns `a + factor · b`.
#[inline(always)]
pub(super) fn add_scaled(a: Vector, b: Vector, factor: f32) -> Vector {
    add(a, scale(b, factor))
}

/// Interpolates linearly from `a`, at `fraction` 0, to `b`, at `fraction` 1.
#[inline(always)]
pub(super) fn lerp(a: Vector, b: Vector, fraction: f32) -> Vector {
    add_scaled(a, sub(b, a), fraction)
}

#[inline(always)]
pub(super) fn midpoint(a: Vector, b: Vector) -> Vector {
    lerp(a, b, 0.5)
}

/// Returns the component of `vector` that is perpendicular to the unit vector `normal`.
#[inline(always)]
pub(super) fn reject_from(vector: Vector, normal: Vector) -> Vector {
    add_scaled(vector, normal, -dot(vector, normal))
}

/// Returns whether two boxes have a point in common.
#[inline(always)]
pub(super) fn bounds_overlap(a: Bounds<f32>, b: Bounds<f32>) -> bool {
    b.contains(a.clamp(b.low))
}
