//! The periodic cell.

use core::array::from_fn;

use fearless_simd::{Level, dispatch};

use crate::basis::{
    Basis, complete_basis, compute_length, compute_reciprocal_basis, is_degenerate,
};
use crate::batch::{BATCH_SIZE, VectorBatch, prefetch_batch};
use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{Memory, supports_images};
use crate::number::{Number, Wide};
use crate::scalar::{Scalar, narrow, widen};
use crate::vector::{Point, add, dot, magnitude, scale, sub};

/// The maximum distance of an atom from the cell, in cell lengths.
const MAX_WRAP_COUNT: i64 = 1 << 24;
/// [`Cell::wrap_and_narrow`] wraps coordinates of up to this number of cell lengths. Larger ones
/// are probably corrupt, and wrapping would hide that.
const MAX_EARLY_WRAP_COUNT: i64 = 10_000_000;
/// Wrapped coordinates may exceed [`Scalar::MAX_MAGNITUDE`] by this factor, which leaves their
/// differences in range.
const MAX_WRAPPED_MAGNITUDE_FACTOR: i64 = 10;
/// Image margins are enlarged by 1/1024 to cover their own rounding.
const MARGIN_TOLERANCE_DIVISOR: i64 = 1024;

/// The space of a frame: open, or periodic along some edges of a parallelepiped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<S: Scalar> {
    origin: Point<S::Wide>,
    edges: Basis<S::Wide>,
    /// The dot product with row `i` is the fractional coordinate along edge `i`.
    reciprocal_basis: Basis<S::Wide>,
    periodic: [bool; 3],
    /// Points in this box need no wrapping. It is empty for a tilted cell.
    interior: Bounds<S>,
}

impl<S: Scalar> Cell<S> {
    /// Creates a space without periodic boundaries.
    pub fn open() -> Self {
        let zero = S::Wide::ZERO;
        let one = S::Wide::ONE;
        let identity = [[one, zero, zero], [zero, one, zero], [zero, zero, one]];
        Self {
            origin: [zero; 3],
            edges: identity,
            reciprocal_basis: identity,
            periodic: [false; 3],
            interior: Bounds {
                low: [-S::MAX_MAGNITUDE; 3],
                high: [S::MAX_MAGNITUDE; 3],
            },
        }
    }

    /// Creates a cell with one edge in each row of `edges`. An edge that is not periodic may be
    /// zero.
    pub fn new(
        origin: Point<S::Wide>,
        edges: Basis<S::Wide>,
        periodic: [bool; 3],
    ) -> Result<Self, Error> {
        if periodic == [false; 3] {
            return Ok(Self::open());
        }
        let is_within =
            |limit: S, values: &[S::Wide]| values.iter().all(|value| value.abs() <= limit.widen());
        let max_edge_component = S::MAX_MAGNITUDE + S::MAX_MAGNITUDE;
        if !is_within(S::MAX_MAGNITUDE, &origin)
            || !is_within(max_edge_component, edges.as_flattened())
        {
            return Err(Error::Cell(
                "has an origin or an edge that is NaN or out of range",
            ));
        }
        if (0..3).any(|axis| periodic[axis] && is_degenerate::<S>(edges[axis])) {
            return Err(Error::Cell("has a periodic edge of no length"));
        }
        let edges = complete_basis::<S>(edges);
        let reciprocal_basis = compute_reciprocal_basis(edges)
            .ok_or(Error::Cell("has no volume: its edges are nearly coplanar"))?;
        let mut cell = Self {
            origin,
            edges,
            reciprocal_basis,
            periodic,
            ..Self::open()
        };
        for axis in cell.periodic_axes() {
            let is_orthogonal =
                (0..3).all(|edge| edge == axis || edges[edge][axis] == S::Wide::ZERO);
            let length = if is_orthogonal {
                edges[axis][axis]
            } else {
                S::Wide::ZERO
            };
            let exclusive_end = S::narrow(origin[axis] + length);
            cell.interior.low[axis] = S::narrow(origin[axis]);
            cell.interior.high[axis] = S::from_sort_key(exclusive_end.to_sort_key() - 1);
        }
        Ok(cell)
    }

    /// Returns for each edge whether it is periodic.
    pub fn periodic(&self) -> [bool; 3] {
        self.periodic
    }

    /// Returns the length of each edge.
    pub fn edge_lengths(&self) -> Point<S::Wide> {
        self.edges.map(compute_length)
    }

    /// Converts `point` to fractional coordinates: multiples of the edges, from the origin.
    #[inline(always)]
    pub fn to_fractional(&self, point: Point<S::Wide>) -> Point<S::Wide> {
        let offset = sub(point, self.origin);
        let [a, b, c] = self.reciprocal_basis;
        [dot(offset, a), dot(offset, b), dot(offset, c)]
    }

    /// Returns the linear combination of the edges with `coefficients`.
    #[inline(always)]
    pub fn combine_edges(&self, coefficients: Point<S::Wide>) -> Point<S::Wide> {
        let [a, b, c] = self.edges;
        add(
            add(scale(a, coefficients[0]), scale(b, coefficients[1])),
            scale(c, coefficients[2]),
        )
    }

    /// Returns the periodic image of `point` that lies in the cell.
    #[inline(always)]
    pub fn wrap(&self, point: Point<S::Wide>) -> Point<S::Wide> {
        let fractional = self.to_fractional(point);
        let count_wraps = |axis: usize| {
            if self.periodic[axis] {
                fractional[axis].floor()
            } else {
                S::Wide::ZERO
            }
        };
        sub(
            point,
            self.combine_edges([count_wraps(0), count_wraps(1), count_wraps(2)]),
        )
    }

    /// Returns the periodic image of the vector `offset` that spans at most half of each edge.
    pub fn find_nearest_image(&self, offset: Point<S::Wide>) -> Point<S::Wide> {
        let half = S::Wide::from_ratio(1, 2);
        let centre = add(self.origin, self.combine_edges([half; 3]));
        sub(self.wrap(add(centre, offset)), centre)
    }

    /// Tests quickly whether `point` lies in the cell. It has false negatives but no false
    /// positives.
    #[inline(always)]
    pub fn contains_conservatively(&self, point: Point<S>) -> bool {
        self.interior.contains(point)
    }

    /// Applies [`Self::wrap`] to a point in the narrow type.
    #[inline(always)]
    pub fn wrap_narrow(&self, point: Point<S>) -> Point<S> {
        if self.contains_conservatively(point) {
            point
        } else {
            narrow(self.wrap(widen(point)))
        }
    }

    /// Subtracts `shift` from each of `points`, wraps it in the wide type, and narrows it into
    /// `output`.
    ///
    /// A point that is over 10⁷ cell lengths away is not wrapped, so that tracking can reject it.
    pub fn wrap_and_narrow(
        &self,
        level: Level,
        points: &[Point<S::Wide>],
        shift: Point<S::Wide>,
        output: &mut [Point<S>],
    ) {
        let max_coordinate =
            magnitude(self.edge_lengths()) * S::Wide::from_integer(MAX_EARLY_WRAP_COUNT);
        let wrappable = Bounds {
            low: [-max_coordinate; 3],
            high: [max_coordinate; 3],
        };
        dispatch!(level, simd => {
            for (start, batch) in (0..).step_by(BATCH_SIZE).zip(output.chunks_mut(BATCH_SIZE)) {
                prefetch_batch(simd, points, start + 2 * BATCH_SIZE);
                for (result, &point) in batch.iter_mut().zip(&points[start..]) {
                    let point = sub(point, shift);
                    let is_inside = self.contains_conservatively(narrow(point));
                    let is_unchanged = is_inside | !wrappable.contains(point);
                    let wrapped = narrow(self.wrap(point));
                    *result = select_branchless(is_unchanged, narrow(point), wrapped);
                }
            }
        });
    }

    /// Computes the largest change of each fractional coordinate over a unit distance.
    pub(crate) fn compute_inverse_heights(&self) -> Point<S::Wide> {
        self.reciprocal_basis.map(compute_length)
    }

    /// Returns the origin, followed by the edges.
    pub(crate) fn origin_and_edges(&self) -> [Point<S::Wide>; 4] {
        [self.origin, self.edges[0], self.edges[1], self.edges[2]]
    }

    /// Iterates over the indices of the periodic edges.
    pub(crate) fn periodic_axes(&self) -> impl Iterator<Item = usize> + use<S> {
        let periodic = self.periodic;
        (0..3).filter(move |&axis| periodic[axis])
    }

    /// Returns the cell, unless it is open or `M` cannot store images. In the latter case the code
    /// that uses the result is never linked.
    #[inline(always)]
    pub(crate) fn as_periodic<M: Memory>(&self) -> Option<&Self> {
        if supports_images::<M>() && self.periodic != [false; 3] {
            Some(self)
        } else {
            None
        }
    }

    /// Applies [`Self::wrap_narrow`], unless `M` cannot store images.
    #[inline(always)]
    pub(crate) fn wrap_if_supported<M: Memory>(&self, point: Point<S>) -> Point<S> {
        if supports_images::<M>() {
            self.wrap_narrow(point)
        } else {
            point
        }
    }

    /// Applies [`Self::wrap_narrow`] to each of `points`.
    #[inline(always)]
    pub(crate) fn wrap_batch(&self, points: &mut VectorBatch<S>) {
        let mut any_outside = 0_u32;
        for index in 0..BATCH_SIZE {
            any_outside |= u32::from(!self.contains_conservatively(points.get(index)));
        }
        if any_outside == 0 {
            return;
        }
        for index in 0..BATCH_SIZE {
            let point = points.get(index);
            let is_inside = self.contains_conservatively(point);
            let wrapped = narrow::<S>(self.wrap(widen(point)));
            points.set(index, select_branchless(is_inside, point, wrapped));
        }
    }

    /// Returns an upper bound on the coordinates of points in the cell.
    fn max_coordinate(&self) -> S::Wide {
        self.edges
            .iter()
            .fold(magnitude(self.origin), |sum, &edge| sum + magnitude(edge))
    }

    /// Computes an upper bound on the coordinates that points within `bounds` have after wrapping.
    pub(crate) fn compute_max_wrapped_coordinate(&self, bounds: &Bounds<S>) -> Result<S, Error> {
        let mut max_coordinate = self.max_coordinate();
        for corner in 0..8 {
            let mut open_part = self.to_fractional(widen(bounds.corner(corner)));
            let mut periodic_part = [S::Wide::ZERO; 3];
            for axis in self.periodic_axes() {
                core::mem::swap(&mut open_part[axis], &mut periodic_part[axis]);
            }
            if magnitude(periodic_part) > S::Wide::from_integer(MAX_WRAP_COUNT) {
                return Err(Error::Cell(
                    "is over 16 million of its lengths away from an atom",
                ));
            }
            max_coordinate = max_coordinate
                .max(self.max_coordinate() + magnitude(self.combine_edges(open_part)));
        }
        if max_coordinate
            > S::MAX_MAGNITUDE.widen() * S::Wide::from_integer(MAX_WRAPPED_MAGNITUDE_FACTOR)
        {
            return Err(Error::Cell(
                "wraps atoms to over 10 times the maximum coordinate",
            ));
        }
        Ok(S::narrow(max_coordinate))
    }

    /// Computes how far outside the cell, in fractional coordinates, a site can lie and still win
    /// an atom within `distance` of it.
    pub(crate) fn compute_image_margins(&self, distance: S::Wide) -> Point<S::Wide> {
        let tolerance = S::rounding_tolerance(S::narrow(self.max_coordinate() + distance)).widen();
        let enlargement =
            S::Wide::from_ratio(MARGIN_TOLERANCE_DIVISOR + 1, MARGIN_TOLERANCE_DIVISOR);
        let periodic_edges = complete_basis::<S>(from_fn(|axis| {
            if self.periodic[axis] {
                self.edges[axis]
            } else {
                Point::default()
            }
        }));
        let in_plane_basis =
            compute_reciprocal_basis(periodic_edges).unwrap_or(self.reciprocal_basis);

        let mut margins = [S::Wide::ZERO; 3];
        for axis in self.periodic_axes() {
            // However far an atom is, its nearest image is within half of each periodic edge,
            // measured along that edge.
            let mut edge_projections = S::Wide::ZERO;
            for edge in self.periodic_axes() {
                let length = compute_length(periodic_edges[edge]);
                let projection = dot(
                    scale(in_plane_basis[axis], length),
                    scale(in_plane_basis[edge], length),
                );
                edge_projections = edge_projections + projection.abs();
            }
            let out_of_plane_margin =
                compute_length(sub(self.reciprocal_basis[axis], in_plane_basis[axis])) * distance;
            let nearest_image_margin =
                edge_projections * S::Wide::from_ratio(1, 2) + out_of_plane_margin;
            let inverse_height = compute_length(self.reciprocal_basis[axis]);
            margins[axis] = (inverse_height * distance).min(nearest_image_margin) * enlargement
                + inverse_height * tolerance;
        }
        margins
    }

    /// Returns the affine map that moves points as this cell deforms into `next`, or `None` if the
    /// periodic edges do not change.
    pub(crate) fn find_deformation(
        &self,
        next: &Self,
    ) -> Option<impl Fn(Point<S>) -> Point<S> + use<S>> {
        if self.periodic != next.periodic
            || self
                .periodic_axes()
                .all(|axis| self.edges[axis] == next.edges[axis])
        {
            return None;
        }
        let previous = self.match_tilt_flips(next);
        let origin_shift = previous.to_fractional(next.origin);
        let next_edges = next.edges;
        Some(move |point| {
            let mut point = previous.wrap(widen(point));
            let fractional = previous.to_fractional(point);
            for axis in previous.periodic_axes() {
                let strain = scale(
                    sub(next_edges[axis], previous.edges[axis]),
                    fractional[axis],
                );
                let translation = scale(previous.edges[axis], origin_shift[axis]);
                point = add(point, add(strain, translation));
            }
            narrow(point)
        })
    }

    /// Returns the cell of the same periodic lattice whose edges are nearest to those of `next`.
    ///
    /// When a simulation flips a tilt, an edge jumps by another edge without any deformation.
    fn match_tilt_flips(&self, next: &Self) -> Self {
        let mut edges = self.edges;
        for axis in self.periodic_axes() {
            let coefficients = self.to_fractional(add(next.edges[axis], self.origin));
            for other in self.periodic_axes().filter(|&other| other != axis) {
                let flip_count = (coefficients[other] + S::Wide::from_ratio(1, 2)).floor();
                edges[axis] = add(edges[axis], scale(self.edges[other], flip_count));
            }
        }
        Self::new(self.origin, edges, self.periodic).unwrap_or(*self)
    }
}

/// Selects one of two computed points without a branch, so that the enclosing loop vectorizes.
#[inline(always)]
fn select_branchless<T: Copy>(condition: bool, if_true: Point<T>, if_false: Point<T>) -> Point<T> {
    let select_axis =
        |axis: usize| core::hint::select_unpredictable(condition, if_true[axis], if_false[axis]);
    [select_axis(0), select_axis(1), select_axis(2)]
}
