//! Order statistics.

/// Returns the median of `values`; for an even count, the greater of the two middle values.
pub fn compute_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Returns the value at which the cumulative weight reaches half of the total, for `entries` of
/// value and weight. Values that are not finite are ignored.
pub(crate) fn compute_weighted_median(
    entries: impl IntoIterator<Item = (f64, u64)>,
) -> Option<f64> {
    let mut entries: Vec<_> = entries
        .into_iter()
        .filter(|&(value, weight)| weight > 0 && value.is_finite())
        .collect();
    // Quickselect: the median is the entry at which the cumulative weight of the sorted
    // `candidates` reaches `target_weight`.
    let mut target_weight = sum_weights(&entries).div_ceil(2);
    let mut candidates = &mut entries[..];
    while !candidates.is_empty() {
        let (lower, &mut (pivot, pivot_weight), upper) =
            candidates.select_nth_unstable_by(candidates.len() / 2, |a, b| a.0.total_cmp(&b.0));
        let remaining_weight = target_weight.saturating_sub(sum_weights(lower));
        if remaining_weight == 0 {
            candidates = lower;
        } else if remaining_weight <= u128::from(pivot_weight) {
            return Some(pivot);
        } else {
            target_weight = remaining_weight - u128::from(pivot_weight);
            candidates = upper;
        }
    }
    None
}

fn sum_weights(entries: &[(f64, u64)]) -> u128 {
    entries.iter().map(|&(_, weight)| u128::from(weight)).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn weighted_median_equals_median_of_repeated_values(
            entries in prop::collection::vec((0..20_u8, 0..5_usize), 0..40)
        ) {
            let mut repeated: Vec<_> = entries
                .iter()
                .flat_map(|&(value, weight)| vec![value; weight])
                .collect();
            repeated.sort_unstable();
            let median_index = repeated.len().saturating_sub(1) / 2;
            let expected = repeated.get(median_index).map(|&value| f64::from(value));
            let weighted = entries.iter().map(|&(value, weight)| (value.into(), weight as u64));
            prop_assert_eq!(compute_weighted_median(weighted), expected);
        }
    }
}
