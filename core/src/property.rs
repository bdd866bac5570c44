//! Reducing any per-atom property over each neuron's atoms, as exactly as the built-in sums.
//!
//! A neuron has one [`PropertyAccumulator`] for each *tier* of magnitude in the frame, so that a
//! large value coarsens no small one.

use core::ops::AddAssign;

use crate::number::{Number, Wide};
use crate::scalar::Scalar;
use crate::scales::TIER_BITS;

/// The values of one tier span this number of bits, so that their squares span [`TIER_BITS`].
const VALUE_TIER_BITS: i32 = TIER_BITS / 2;
/// The last tier also takes values that are smaller by this number of bits. Their squares keep at
/// least 29 bits.
const LAST_TIER_EXTRA_BITS: i32 = 10;
/// The maximum that marks a non-finite value. It is the sort key of no finite number.
const NON_FINITE_KEY: i32 = i32::MAX;

/// The powers of two that convert a frame's values of one property to integers.
#[derive(Clone, Copy, Debug)]
pub struct PropertyScales {
    /// The scale of the values in the first tier, which has the largest.
    value_scale: i32,
    /// The scale of their squares.
    square_scale: i32,
    max_exponent: i32,
    last_tier: i32,
}

impl PropertyScales {
    /// Selects the scales for `atom_count` values that are zero or have a magnitude in
    /// `min_magnitude..=max_magnitude`.
    pub fn new<S: Scalar>(min_magnitude: S, max_magnitude: S, atom_count: u64) -> Self {
        // Without a typical exponent, the scale is the finest that the sums can hold.
        let select_finest_scale =
            |max_exponent| S::select_scale(i32::MIN, max_exponent, atom_count);
        let max_exponent = max_magnitude.exponent();
        let range_bits = if S::SUPPORTS_CLASSES_AND_TIERS {
            max_exponent - min_magnitude.exponent()
        } else {
            0
        };
        Self {
            value_scale: select_finest_scale(max_exponent),
            square_scale: select_finest_scale(2 * max_exponent),
            max_exponent,
            last_tier: (range_bits - LAST_TIER_EXTRA_BITS).max(0) / VALUE_TIER_BITS,
        }
    }

    /// Returns the number of accumulators that each neuron needs.
    #[inline]
    pub fn tier_count(&self) -> usize {
        self.last_tier as usize + 1
    }

    /// Adds `value` to the [`Self::tier_count`] accumulators of a neuron. A non-finite value
    /// invalidates them.
    #[inline]
    pub fn add_value<S: Scalar>(&self, tiers: &mut [PropertyAccumulator<S>], value: S) {
        if !(-S::MAX..=S::MAX).contains(&value) {
            tiers[0].maxima[0] = NON_FINITE_KEY;
            return;
        }
        let tier = ((self.max_exponent - value.exponent()) / VALUE_TIER_BITS).min(self.last_tier);
        let shift = tier * VALUE_TIER_BITS;
        let wide_value = value.widen();
        tiers[tier as usize] += PropertyAccumulator {
            totals: [
                1.into(),
                S::quantize(wide_value, self.value_scale + shift),
                S::quantize(wide_value * wide_value, self.square_scale + 2 * shift),
            ],
            maxima: [value.to_sort_key(), (-value).to_sort_key()],
        };
    }

    /// Computes the statistics of a neuron from its accumulators. Returns `None` if a value was not
    /// finite.
    pub fn summarize<S: Scalar>(
        &self,
        tiers: &[PropertyAccumulator<S>],
    ) -> Option<PropertySummary<S>> {
        let count = tiers.iter().map(PropertyAccumulator::count).sum::<u64>();
        let mut summary = PropertySummary {
            count,
            ..PropertySummary::default()
        };
        let mut mean_square = S::Wide::ZERO;
        let mut max_key = i32::MIN;
        let mut negated_min_key = i32::MIN;
        for (tier, accumulator) in (0..).zip(tiers) {
            let shift = tier * VALUE_TIER_BITS;
            let [_, value_sum, square_sum] = accumulator.totals;
            summary.sum = summary.sum + S::compute_mean(value_sum, self.value_scale + shift, 1);
            summary.mean =
                summary.mean + S::compute_mean(value_sum, self.value_scale + shift, count.max(1));
            mean_square = mean_square
                + S::compute_mean(square_sum, self.square_scale + 2 * shift, count.max(1));
            max_key = max_key.max(accumulator.maxima[0]);
            negated_min_key = negated_min_key.max(accumulator.maxima[1]);
        }
        if max_key == NON_FINITE_KEY {
            return None;
        }
        if count > 0 {
            summary.max = S::from_sort_key(max_key);
            summary.min = -S::from_sort_key(negated_min_key);
        }
        if summary.min != summary.max {
            summary.standard_deviation = (mean_square - summary.mean * summary.mean).sqrt();
        }
        Some(summary)
    }
}

/// The statistics of one property over one neuron's atoms. All are zero if `count` is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PropertySummary<S: Scalar> {
    /// The number of values.
    pub count: u64,
    /// The sum of the values.
    pub sum: S::Wide,
    /// The mean of the values.
    pub mean: S::Wide,
    /// The population standard deviation of the values.
    pub standard_deviation: S::Wide,
    /// The minimum value.
    pub min: S,
    /// The maximum value.
    pub max: S,
}

/// The sums and extremes of one property, for one neuron and one tier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PropertyAccumulator<S: Scalar> {
    /// The entries that merge by addition: the count, the values and their squares.
    pub totals: [S::Sum; 3],
    /// The entries that merge by maximum: the sort keys of the values and of their negations.
    pub maxima: [i32; 2],
}

impl<S: Scalar> PropertyAccumulator<S> {
    fn count(&self) -> u64 {
        Into::<i128>::into(self.totals[0]) as u64
    }
}

impl<S: Scalar> Default for PropertyAccumulator<S> {
    fn default() -> Self {
        Self {
            totals: Default::default(),
            maxima: [i32::MIN; 2],
        }
    }
}

impl<S: Scalar> AddAssign for PropertyAccumulator<S> {
    fn add_assign(&mut self, other: Self) {
        for (total, addend) in self.totals.iter_mut().zip(other.totals) {
            *total += addend;
        }
        self.maxima = [
            self.maxima[0].max(other.maxima[0]),
            self.maxima[1].max(other.maxima[1]),
        ];
    }
}
