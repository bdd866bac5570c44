//! Bases of three vectors, computed so that short fixed-point vectors keep their precision.

use core::array::from_fn;

use crate::number::{Number, Wide};
use crate::scalar::Scalar;
use crate::vector::{Point, create_unit_vector, cross, dot, magnitude};

/// Three vectors, one in each row.
pub(crate) type Basis<T> = [Point<T>; 3];

/// Unit vectors that span a volume of at most 1/1024 are treated as coplanar.
const MIN_VOLUME_DIVISOR: i64 = 1024;

/// Computes the Euclidean length of `vector`.
pub(crate) fn compute_length<T: Wide>(vector: Point<T>) -> T {
    // Scale first, since the square of a short fixed-point vector would underflow.
    let max_component = magnitude(vector);
    if max_component == T::ZERO {
        return max_component;
    }
    let direction = vector.map(|component| component / max_component);
    dot(direction, direction).sqrt() * max_component
}

fn normalize<T: Wide>(vector: Point<T>) -> Point<T> {
    let length = compute_length(vector);
    if length == T::ZERO {
        vector
    } else {
        vector.map(|component| component / length)
    }
}

/// Returns the coordinate axis that is most nearly perpendicular to `vector`, as a unit vector.
fn find_transverse_axis<T: Number>(vector: Point<T>) -> Point<T> {
    let mut min_axis = 0;
    for axis in 1..3 {
        if vector[axis].abs() < vector[min_axis].abs() {
            min_axis = axis;
        }
    }
    create_unit_vector(min_axis)
}

/// Returns whether `edge` is too short to divide by.
pub(crate) fn is_degenerate<S: Scalar>(edge: Point<S::Wide>) -> bool {
    magnitude(edge) < S::MIN_DIVISOR.widen()
}

/// Replaces each degenerate edge by a unit vector that is perpendicular to the other two.
pub(crate) fn complete_basis<S: Scalar>(mut edges: Basis<S::Wide>) -> Basis<S::Wide> {
    let replace_if_degenerate = |edge, other| {
        if is_degenerate::<S>(edge) {
            find_transverse_axis(other)
        } else {
            edge
        }
    };
    for axis in 0..3 {
        if is_degenerate::<S>(edges[axis]) {
            let next = edges[(axis + 1) % 3];
            let previous = edges[(axis + 2) % 3];
            let first = normalize(replace_if_degenerate(next, previous));
            let second = normalize(replace_if_degenerate(previous, next));
            edges[axis] = normalize(cross(first, second));
        }
    }
    edges
}

/// Computes the rows of the inverse transpose of `edges`, or `None` if they are nearly coplanar.
pub(crate) fn compute_reciprocal_basis<T: Wide>(edges: Basis<T>) -> Option<Basis<T>> {
    let directions = edges.map(normalize);
    let normals: Basis<T> =
        from_fn(|axis| cross(directions[(axis + 1) % 3], directions[(axis + 2) % 3]));
    let volume = dot(directions[0], normals[0]);
    if volume.abs() > T::from_ratio(1, MIN_VOLUME_DIVISOR) {
        Some(from_fn(|axis| {
            normals[axis].map(|component| component / volume / compute_length(edges[axis]))
        }))
    } else {
        None
    }
}
