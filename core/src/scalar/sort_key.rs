//! Range checks on integer sort keys, which vectorize and detect NaN.

use super::traits::Scalar;

/// The minimum and the maximum sort key of some values.
#[derive(Clone, Copy)]
pub(crate) struct SortKeyRange {
    pub min: i32,
    pub max: i32,
}

impl SortKeyRange {
    #[inline(always)]
    pub fn from_values<S: Scalar>(values: &[S]) -> Self {
        let mut min = i32::MAX;
        let mut max = i32::MIN;
        for value in values {
            min = min.min(value.to_sort_key());
            max = max.max(value.to_sort_key());
        }
        Self { min, max }
    }

    /// Returns whether all values lie in `min..=max`. Negative zero counts as less than zero.
    #[inline(always)]
    pub fn is_within<S: Scalar>(self, min: S, max: S) -> bool {
        self.min >= min.to_sort_key() && self.max <= max.to_sort_key()
    }
}
