//! 3 × 3 matrices.

use core::array::from_fn;
use core::ops::{Add, AddAssign, Mul, Sub};

use crate::vector::{Point, add, create_unit_vector, cross, dot, scale, sub};

/// The row and the column of each component of a symmetric tensor: xx, yy, zz, xy, xz, yz.
pub(super) const SYMMETRIC_COMPONENTS: [(usize, usize); 6] =
    [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

/// A vector in the precision of the statistics.
pub(super) type WideVector = Point<f64>;

/// A matrix, stored by rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Matrix(pub [WideVector; 3]);

impl Matrix {
    pub fn from_diagonal(value: f64) -> Self {
        Self(from_fn(|row| scale(create_unit_vector(row), value)))
    }

    /// Creates `column · rowᵀ`.
    #[inline]
    pub fn from_outer_product(column: WideVector, row: WideVector) -> Self {
        Self([
            scale(row, column[0]),
            scale(row, column[1]),
            scale(row, column[2]),
        ])
    }

    /// Creates a symmetric matrix from its [`SYMMETRIC_COMPONENTS`].
    #[inline]
    pub fn from_symmetric([xx, yy, zz, xy, xz, yz]: [f64; 6]) -> Self {
        Self([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    }

    /// Returns the [`SYMMETRIC_COMPONENTS`].
    pub fn to_symmetric(self) -> [f64; 6] {
        SYMMETRIC_COMPONENTS.map(|(row, column)| self.0[row][column])
    }

    pub fn compute_trace(&self) -> f64 {
        self.0[0][0] + self.0[1][1] + self.0[2][2]
    }

    /// Returns `self · vector`.
    #[inline]
    pub fn apply(&self, vector: WideVector) -> WideVector {
        [
            dot(self.0[0], vector),
            dot(self.0[1], vector),
            dot(self.0[2], vector),
        ]
    }

    /// Computes `vectorᵀ · self · vector`.
    #[inline]
    pub fn compute_quadratic_form(&self, vector: WideVector) -> f64 {
        dot(vector, self.apply(vector))
    }

    pub fn transpose(self) -> Self {
        Self(from_fn(|row| from_fn(|column| self.0[column][row])))
    }

    /// Computes the determinant of the first `dimension` rows and columns.
    pub fn compute_determinant(&self, dimension: usize) -> f64 {
        let last_row = if dimension == 2 {
            create_unit_vector(2)
        } else {
            self.0[2]
        };
        dot(cross(self.0[0], self.0[1]), last_row)
    }

    /// Inverts the first `dimension` rows and columns of a positive semidefinite matrix, by
    /// Gram–Schmidt orthogonalization with pivoting.
    ///
    /// A direction whose pivot is at most `tolerance` is left out, which gives a generalized
    /// inverse.
    pub fn invert_semidefinite(&self, dimension: usize, tolerance: f64) -> GeneralizedInverse {
        let mut inverse = GeneralizedInverse::default();
        let mut remainder = *self;
        let mut directions = Self::from_diagonal(1.0).0;
        let mut is_used = [false; 3];
        while inverse.rank < dimension {
            let get_pivot = |axis: usize| remainder.0[axis][axis];
            let Some(axis) = (0..dimension)
                .filter(|&axis| !is_used[axis] && get_pivot(axis) > tolerance)
                .max_by(|&a, &b| get_pivot(a).total_cmp(&get_pivot(b)))
            else {
                break;
            };
            let inverse_pivot = 1.0 / get_pivot(axis);
            let direction = directions[axis];
            let pivot_row = remainder.0[axis];
            let multipliers = scale(pivot_row, inverse_pivot);
            inverse.matrix += Self::from_outer_product(direction, scale(direction, inverse_pivot));
            inverse.rank += 1;
            is_used[axis] = true;
            remainder = remainder - Self::from_outer_product(multipliers, pivot_row);
            for (other, multiplier) in directions.iter_mut().zip(multipliers) {
                *other = sub(*other, scale(direction, multiplier));
            }
        }
        inverse
    }
}

/// The result of [`Matrix::invert_semidefinite`].
#[derive(Clone, Copy, Default)]
pub(super) struct GeneralizedInverse {
    pub matrix: Matrix,
    pub rank: usize,
}

impl Add for Matrix {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(from_fn(|row| add(self.0[row], other.0[row])))
    }
}

impl AddAssign for Matrix {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Matrix {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(from_fn(|row| sub(self.0[row], other.0[row])))
    }
}

impl Mul<f64> for Matrix {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self(from_fn(|row| scale(self.0[row], factor)))
    }
}

impl Mul for Matrix {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let columns = other.transpose();
        Self(from_fn(|row| columns.apply(self.0[row])))
    }
}
