//! Axis-aligned bounding boxes.

use crate::number::Number;
use crate::vector::{Point, add, magnitude, scale, sub};

/// An axis-aligned bounding box.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds<T> {
    /// The corner with the minimum coordinates.
    pub low: Point<T>,
    /// The corner with the maximum coordinates.
    pub high: Point<T>,
}

impl<T: Number> Bounds<T> {
    /// Computes the bounding box of `points`, which is the origin if there are none.
    pub fn from_points(points: impl IntoIterator<Item = Point<T>>) -> Self {
        let mut points = points.into_iter();
        let first = points.next().unwrap_or_default();
        points.fold(
            Self {
                low: first,
                high: first,
            },
            Self::expand_to,
        )
    }

    /// Returns the smallest box that contains both `self` and `point`.
    #[inline(always)]
    pub fn expand_to(mut self, point: Point<T>) -> Self {
        for (axis, coordinate) in point.into_iter().enumerate() {
            self.low[axis] = self.low[axis].min(coordinate);
            self.high[axis] = self.high[axis].max(coordinate);
        }
        self
    }

    /// Returns whether `point` lies in the box or on its surface.
    #[inline(always)]
    pub fn contains(&self, point: Point<T>) -> bool {
        let is_within =
            |axis: usize| (self.low[axis] <= point[axis]) & (point[axis] <= self.high[axis]);
        is_within(0) & is_within(1) & is_within(2)
    }

    /// Returns the point of the box that is nearest to `point`.
    #[inline(always)]
    pub fn clamp(&self, point: Point<T>) -> Point<T> {
        let clamp_axis = |axis: usize| point[axis].max(self.low[axis]).min(self.high[axis]);
        [clamp_axis(0), clamp_axis(1), clamp_axis(2)]
    }

    /// Returns the length of each side.
    #[inline(always)]
    pub fn extent(&self) -> Point<T> {
        sub(self.high, self.low)
    }

    /// Returns the midpoint of the corners.
    #[inline(always)]
    pub fn centre(&self) -> Point<T> {
        add(self.low, scale(self.extent(), T::from_ratio(1, 2)))
    }

    /// Returns the largest absolute value of a coordinate in the box.
    pub fn magnitude(&self) -> T {
        magnitude(self.low).max(magnitude(self.high))
    }

    /// Returns one of the eight corners. Bit `i` of `index` selects the high side on axis `i`.
    #[inline(always)]
    pub fn corner(&self, index: usize) -> Point<T> {
        let select_side = |axis: usize| {
            if index >> axis & 1 == 0 {
                self.low[axis]
            } else {
                self.high[axis]
            }
        };
        [select_side(0), select_side(1), select_side(2)]
    }
}
