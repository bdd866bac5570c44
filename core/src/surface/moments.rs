//! Descriptive statistics: the median, and the principal components of a set of points.

use core::f64::consts::TAU;

use super::geometry::Vector;
use crate::Point;
use crate::point::{add, cross, dot, scale, sub};

/// `A − λI` counts as rank 1 if the squared norm of its adjugate is at most this multiple of the
/// fourth power of its own norm. The adjugate is then too small to give a reliable direction.
const RANK_ONE_TOLERANCE: f64 = 1e-12;

/// Points whose width is at most this fraction of their length count as collinear. Their
/// thickness and width are then both noise, and the ratio of the two is meaningless.
const MAX_COLLINEAR_WIDTH_RATIO: f32 = 0.05;

/// The maximum thickness ratio of points that count as planar. It allows for curvature and noise.
const MAX_PLANAR_THICKNESS_RATIO: f32 = 0.35;

/// Returns the median of `values`, which are reordered, or `None` if there are none.
pub(super) fn select_median(values: &mut [f32]) -> Option<f32> {
    if values.is_empty() {
        return None;
    }
    let middle = values.len() / 2;
    values.select_nth_unstable_by(middle, f32::total_cmp);
    Some(values[middle])
}

/// A symmetric 3 × 3 matrix.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SymmetricMatrix {
    rows: [Point<f64>; 3],
}

impl SymmetricMatrix {
    /// Creates the identity matrix multiplied by `value`.
    pub(super) fn from_diagonal(value: f64) -> Self {
        Self {
            rows: [[value, 0.0, 0.0], [0.0, value, 0.0], [0.0, 0.0, value]],
        }
    }

    /// Adds `weight · vector vectorᵀ`.
    #[inline(always)]
    pub(super) fn add_outer_product(&mut self, vector: Point<f64>, weight: f64) {
        for (row, component) in self.rows.iter_mut().zip(vector) {
            *row = add(*row, scale(vector, weight * component));
        }
    }

    /// Solves `self · x = right_hand_side` for `x`. Returns zero if the matrix is singular.
    pub(super) fn solve(&self, right_hand_side: Vector) -> Vector {
        let adjugate = self.adjugate();
        let determinant = dot(adjugate[0], self.rows[0]);
        let solution =
            adjugate.map(|row| (dot(row, right_hand_side.map(f64::from)) / determinant) as f32);
        if solution.iter().all(|component| component.is_finite()) {
            solution
        } else {
            [0.0; 3]
        }
    }

    fn adjugate(&self) -> [Point<f64>; 3] {
        let [a, b, c] = self.rows;
        [cross(b, c), cross(c, a), cross(a, b)]
    }

    /// Computes the eigenvalues in ascending order, by the trigonometric solution of the cubic.
    fn compute_eigenvalues(&self) -> [f64; 3] {
        let mean = (self.rows[0][0] + self.rows[1][1] + self.rows[2][2]) / 3.0;
        let deviator = self.subtract_diagonal(mean);
        let norm = libm::sqrt(deviator.rows.iter().map(|&row| dot(row, row)).sum::<f64>() / 6.0);
        let determinant = dot(deviator.adjugate()[0], deviator.rows[0]);
        let cosine = determinant / (2.0 * norm * norm * norm);
        let angle = if cosine.is_nan() {
            0.0
        } else {
            libm::acos(cosine.clamp(-1.0, 1.0)) / 3.0
        };
        let min = mean + 2.0 * norm * libm::cos(angle + TAU / 3.0);
        let max = mean + 2.0 * norm * libm::cos(angle);
        [min, 3.0 * mean - min - max, max]
    }

    /// Computes a unit eigenvector for `eigenvalue`.
    fn compute_eigenvector(&self, eigenvalue: f64) -> Vector {
        let shifted = self.subtract_diagonal(eigenvalue);
        let row = select_longest_row(shifted.rows);
        let mut eigenvector = select_longest_row(shifted.adjugate());
        if dot(eigenvector, eigenvector) <= RANK_ONE_TOLERANCE * dot(row, row) * dot(row, row) {
            // The eigenvalue is repeated, so any direction perpendicular to the rows is valid.
            eigenvector =
                select_longest_row(Self::from_diagonal(1.0).rows.map(|axis| cross(axis, row)));
        }
        let length = libm::sqrt(dot(eigenvector, eigenvector));
        if length > 0.0 {
            eigenvector.map(|component| (component / length) as f32)
        } else {
            [1.0, 0.0, 0.0]
        }
    }

    fn subtract_diagonal(mut self, value: f64) -> Self {
        for axis in 0..3 {
            self.rows[axis][axis] -= value;
        }
        self
    }
}

#[inline]
fn select_longest_row(rows: [Point<f64>; 3]) -> Point<f64> {
    let mut longest = [0.0; 3];
    for row in rows {
        if dot(row, row) > dot(longest, longest) {
            longest = row;
        }
    }
    longest
}

/// The zeroth, first and second moments of a set of weighted points.
#[derive(Clone, Copy, Debug)]
pub(super) struct PointMoments {
    origin: Vector,
    total_weight: f64,
    first_moment: Point<f64>,
    second_moment: SymmetricMatrix,
}

impl PointMoments {
    /// Creates empty sums about `origin`, which should be near the points to limit cancellation.
    pub(super) fn with_origin(origin: Vector) -> Self {
        Self {
            origin,
            total_weight: 0.0,
            first_moment: [0.0; 3],
            second_moment: SymmetricMatrix::default(),
        }
    }

    #[inline(always)]
    pub(super) fn add_point(&mut self, point: Vector, weight: f32) {
        let offset = sub(point, self.origin).map(f64::from);
        let weight = f64::from(weight);
        self.total_weight += weight;
        self.first_moment = add(self.first_moment, scale(offset, weight));
        self.second_moment.add_outer_product(offset, weight);
    }

    pub(super) fn total_weight(&self) -> f32 {
        self.total_weight as f32
    }

    pub(super) fn to_principal_components(self) -> PrincipalComponents {
        let inverse_weight = if self.total_weight > 0.0 {
            self.total_weight.recip()
        } else {
            0.0
        };
        let mean_offset = scale(self.first_moment, inverse_weight);
        let mut covariance = SymmetricMatrix {
            rows: self
                .second_moment
                .rows
                .map(|row| scale(row, inverse_weight)),
        };
        covariance.add_outer_product(mean_offset, -1.0);
        PrincipalComponents {
            mean: add(self.origin, mean_offset.map(|component| component as f32)),
            covariance,
            variances: covariance.compute_eigenvalues(),
        }
    }
}

/// The mean, principal axes and principal variances of a set of points.
#[derive(Clone, Copy, Debug)]
pub(super) struct PrincipalComponents {
    pub(super) mean: Vector,
    covariance: SymmetricMatrix,
    /// The eigenvalues of `covariance`, in ascending order.
    variances: [f64; 3],
}

impl PrincipalComponents {
    /// Computes the principal components of equally weighted points.
    pub(super) fn from_points(points: impl IntoIterator<Item = Vector>) -> Self {
        let mut points = points.into_iter().peekable();
        let mut moments = PointMoments::with_origin(points.peek().copied().unwrap_or_default());
        for point in points {
            moments.add_point(point, 1.0);
        }
        moments.to_principal_components()
    }

    /// Returns the standard deviation along the axis of least variance.
    #[inline]
    pub(super) fn thickness(&self) -> f32 {
        self.standard_deviation(0)
    }

    /// Returns the standard deviation along the intermediate axis.
    #[inline]
    pub(super) fn width(&self) -> f32 {
        self.standard_deviation(1)
    }

    /// Returns the standard deviation along the axis of greatest variance.
    #[inline]
    pub(super) fn length(&self) -> f32 {
        self.standard_deviation(2)
    }

    /// Returns thickness / width: near 0 for planar points, near 1 for isotropic points, and
    /// exactly 1 for collinear or coincident points.
    pub(super) fn thickness_ratio(&self) -> f32 {
        let width = self.width();
        if width > MAX_COLLINEAR_WIDTH_RATIO * self.length() {
            self.thickness() / width
        } else {
            1.0
        }
    }

    pub(super) fn is_non_planar(&self) -> bool {
        self.thickness_ratio() > MAX_PLANAR_THICKNESS_RATIO
    }

    /// Returns the axis of least variance.
    pub(super) fn normal(&self) -> Vector {
        self.covariance.compute_eigenvector(self.variances[0])
    }

    /// Returns the axis of greatest variance.
    pub(super) fn major_axis(&self) -> Vector {
        self.covariance.compute_eigenvector(self.variances[2])
    }

    #[inline]
    fn standard_deviation(&self, axis: usize) -> f32 {
        libm::sqrt(self.variances[axis].max(0.0)) as f32
    }
}
