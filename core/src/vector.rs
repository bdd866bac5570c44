//! Three-component vectors.

use core::array::from_fn;

use crate::number::Number;

/// A position or a velocity. Two-dimensional systems leave the third component constant.
pub type Point<T> = [T; 3];

/// Returns `a + b`.
#[inline]
pub fn add<T: Number>(a: Point<T>, b: Point<T>) -> Point<T> {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// Returns `a − b`.
#[inline]
pub fn sub<T: Number>(a: Point<T>, b: Point<T>) -> Point<T> {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// Returns `vector · factor`.
#[inline]
pub fn scale<T: Number>(vector: Point<T>, factor: T) -> Point<T> {
    [vector[0] * factor, vector[1] * factor, vector[2] * factor]
}

/// Returns the dot product of `a` and `b`.
#[inline]
pub fn dot<T: Number>(a: Point<T>, b: Point<T>) -> T {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Returns the cross product of `a` and `b`.
pub fn cross<T: Number>(a: Point<T>, b: Point<T>) -> Point<T> {
    [
        a[1] * b[2] - a[2] * b[1],
        a[2] * b[0] - a[0] * b[2],
        a[0] * b[1] - a[1] * b[0],
    ]
}

/// Returns the maximum norm: the largest absolute value of a component.
pub fn magnitude<T: Number>(vector: Point<T>) -> T {
    vector[0].abs().max(vector[1].abs()).max(vector[2].abs())
}

/// Returns the unit vector along `axis`.
pub(crate) fn create_unit_vector<T: Number>(axis: usize) -> Point<T> {
    from_fn(|component| if component == axis { T::ONE } else { T::ZERO })
}
