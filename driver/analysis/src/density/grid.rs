//! The regular grid on which a density is sampled.

use std::array::from_fn;

use kohort_core::point::{Bounds, add, magnitude, scale, sub};

use super::gaussian::Gaussian;

/// The margin on each side, in grid spacings, for Gaussians that are widened to the spacing.
const MARGIN_SPACINGS: f64 = 2.0;
/// The factor by which the spacing grows until the grid is small enough.
const SPACING_GROWTH_FACTOR: f64 = 1.05;

/// Axis-aligned points at a uniform spacing.
pub(super) struct RegularGrid {
    origin: [f64; 3],
    pub spacing: f64,
    pub shape: [usize; 3],
}

impl RegularGrid {
    /// Creates the finest grid around `bounds` that `min_spacing` and `max_point_count` allow.
    pub fn from_bounds(bounds: Bounds<f64>, min_spacing: f64, max_point_count: f64) -> Self {
        let compute_shape = |spacing: f64| {
            let count_points = |side: f64| (side / spacing).ceil() + (2.0 * MARGIN_SPACINGS + 1.0);
            bounds.extent().map(count_points)
        };
        let mut spacing = min_spacing.max(magnitude(bounds.extent()) / max_point_count);
        while compute_shape(spacing).iter().product::<f64>() > max_point_count {
            spacing *= SPACING_GROWTH_FACTOR;
        }
        Self {
            origin: sub(bounds.low, [MARGIN_SPACINGS * spacing; 3]),
            spacing,
            shape: compute_shape(spacing).map(|point_count| point_count as usize),
        }
    }

    /// Converts grid coordinates to a position.
    pub fn to_position(&self, point: [f64; 3]) -> [f64; 3] {
        add(self.origin, scale(point, self.spacing))
    }

    pub fn find_nearest_point(&self, position: [f64; 3]) -> [usize; 3] {
        from_fn(|axis| {
            let index = ((position[axis] - self.origin[axis]) / self.spacing).round() as usize;
            index.min(self.shape[axis] - 1)
        })
    }

    pub fn is_on_boundary(&self, point: [usize; 3]) -> bool {
        (0..3).any(|axis| point[axis] == 0 || point[axis] + 1 == self.shape[axis])
    }

    /// Calls `visit` for each row of points along z within the cutoff of `gaussian`, with the row's
    /// first point, the maximum density on its line, and each point's fraction of that maximum.
    pub fn for_each_row_in_cutoff(
        &self,
        gaussian: &Gaussian,
        peak: f32,
        mut visit: impl FnMut([usize; 3], f32, &[f32]),
    ) {
        let [low, high] = gaussian
            .corners()
            .map(|corner| self.find_nearest_point(corner));
        let [x_profile, y_profile, z_profile]: [Vec<f32>; 3] = from_fn(|axis| {
            let evaluate = |index| {
                let coordinate = self.origin[axis] + index as f64 * self.spacing;
                let deviation = (coordinate - gaussian.centre[axis]) / gaussian.sigma;
                libm::exp(-0.5 * deviation * deviation) as f32
            };
            (low[axis]..=high[axis]).map(evaluate).collect()
        });
        for (i, x_factor) in (low[0]..).zip(x_profile) {
            for (j, y_factor) in (low[1]..).zip(&y_profile) {
                visit([i, j, low[2]], peak * x_factor * y_factor, &z_profile);
            }
        }
    }
}
