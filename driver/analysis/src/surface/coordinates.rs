//! The coordinate system in which a network grows.

use kohort_core::Point;
use kohort_core::point::{add, magnitude, scale, sub};
use kohort_core::surface::Sample;
use serde::{Deserialize, Serialize};

use crate::statistics::compute_median;

/// Coordinates centred on a cloud and scaled to a size near 1, for which `f32` is sufficient.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NormalizedCoordinates {
    origin: Point<f64>,
    /// A power of two, so that scaling is exact.
    #[serde(rename = "unit")]
    unit_length: f64,
}

impl NormalizedCoordinates {
    /// Centres on the median of `points`, and scales by their median distance from it.
    pub(super) fn from_points(points: impl Iterator<Item = Point<f64>> + Clone) -> Self {
        let origin = [0, 1, 2]
            .map(|axis| compute_median(points.clone().map(|point| point[axis])).unwrap_or(0.0));
        let distances = points
            .map(|point| magnitude(sub(point, origin)))
            .filter(|distance| distance.is_normal());
        let exponent = compute_median(distances).map_or(0, libm::ilogb);
        Self {
            origin,
            unit_length: libm::scalbn(1.0, exponent),
        }
    }

    /// Converts from input coordinates. Returns `None` if `point` is not finite or out of range.
    #[inline]
    pub fn normalize_point(&self, point: Point<f64>) -> Option<Point<f32>> {
        let normalized = scale(sub(point, self.origin), self.unit_length.recip()).map(|x| x as f32);
        let is_in_range = normalized.iter().all(|x| x.abs() <= Sample::MAX_COORDINATE);
        is_in_range.then_some(normalized)
    }

    /// Converts to input coordinates.
    pub fn denormalize_point(&self, point: Point<f32>) -> Point<f64> {
        add(self.origin, scale(point.map(f64::from), self.unit_length))
    }

    /// The input length that corresponds to a normalized length of 1.
    pub fn unit_length(&self) -> f64 {
        self.unit_length
    }
}
