//! The points of the input cloud.

use core::ops::RangeInclusive;

use super::geometry::Vector;

/// A weighted point of the cloud.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The position. The cloud should be centred on the origin and have a size near 1. No
    /// coordinate may exceed [`Sample::MAX_COORDINATE`] in magnitude.
    pub position: Vector,
    /// The requested relative vertex density around the point, within [`Sample::WEIGHT_RANGE`].
    pub weight: f32,
}

impl Sample {
    /// The maximum magnitude of a coordinate.
    pub const MAX_COORDINATE: f32 = 1e6;
    /// The valid weights.
    pub const WEIGHT_RANGE: RangeInclusive<f32> = 1e-3..=1e3;

    /// Returns a key that orders samples by position, and then by decreasing weight.
    #[inline]
    fn sort_key(&self) -> u128 {
        // Adding zero maps −0 to +0, so that equal positions have equal bits.
        let position_key = self.position.iter().fold(0, |key, coordinate| {
            key << 32 | u128::from((coordinate + 0.0).to_bits())
        });
        position_key << 32 | u128::from(!self.weight.to_bits())
    }
}

/// Sorts `samples` and returns the prefix that has, for each distinct position, the sample with the
/// maximum weight. The result does not depend on the input order.
pub(super) fn deduplicate_samples(samples: &mut [Sample]) -> &mut [Sample] {
    samples.sort_unstable_by_key(Sample::sort_key);
    let mut distinct_count = samples.len().min(1);
    for index in 1..samples.len() {
        samples.swap(distinct_count, index);
        let is_distinct = samples[distinct_count].position != samples[distinct_count - 1].position;
        distinct_count += usize::from(is_distinct);
    }
    &mut samples[..distinct_count]
}

/// Returns the positions of at most `max_count` evenly strided samples.
#[inline]
pub(super) fn subsample_positions(
    samples: &[Sample],
    max_count: usize,
) -> impl Iterator<Item = Vector> {
    samples
        .iter()
        .step_by(samples.len() / max_count + 1)
        .map(|sample| sample.position)
}
