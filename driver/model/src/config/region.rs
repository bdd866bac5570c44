//! `input.region`

use serde::{Deserialize, Serialize};

/// A box along the axes. An axis that is left out has no limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    /// The lowest corner.
    pub min: Vec<f64>,
    /// The highest corner.
    pub max: Vec<f64>,
}

impl Region {
    /// Whether `position + shift` is outside the region; NaN is not.
    #[inline]
    pub fn excludes(&self, position: [f64; 3], shift: [f64; 3]) -> bool {
        self.to_shifted(shift).excludes(position)
    }

    /// Subtracts `shift` from the limits. An omitted axis is unbounded.
    #[inline]
    pub fn to_shifted(&self, shift: [f64; 3]) -> ShiftedRegion {
        let shift_limits = |limits: &[f64], default: f64| {
            [0, 1, 2].map(|axis| limits.get(axis).unwrap_or(&default) - shift[axis])
        };
        ShiftedRegion {
            min: shift_limits(&self.min, f64::NEG_INFINITY),
            max: shift_limits(&self.max, f64::INFINITY),
        }
    }
}

/// A [`Region`] in shifted coordinates, with limits on all three axes.
#[derive(Clone, Copy, Debug)]
pub struct ShiftedRegion {
    min: [f64; 3],
    max: [f64; 3],
}

impl ShiftedRegion {
    /// Whether a shifted `position` is outside; NaN is not. Branchless, so that loops vectorize.
    #[inline(always)]
    pub fn excludes(&self, position: [f64; 3]) -> bool {
        let is_outside =
            |axis: usize| (position[axis] < self.min[axis]) | (position[axis] > self.max[axis]);
        is_outside(0) | is_outside(1) | is_outside(2)
    }
}
