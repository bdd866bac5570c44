//! The shift that keeps a system far from zero precise in `f32`.

use kohort_core::Cell;
use kohort_core::point::magnitude;
use kohort_model::record::CellGeometry;

/// A system is shifted once its distance from zero costs eight bits of `f32`.
const SHIFT_THRESHOLD_RATIO: f64 = 256.0;
/// No real system is farther from zero, so such input is not shifted.
const MAX_SHIFT_DISTANCE: f64 = 1e15;
/// The percentiles between which the extent is measured, so that outliers do not affect it.
const LOW_PERCENTILE: usize = 5;
const HIGH_PERCENTILE: usize = 95;

/// Computes the vector to subtract from all positions: zero, unless the extent of `sample` is small
/// relative to its distance from the origin.
pub(super) fn compute_shift(sample: &[[f64; 3]], geometry: Option<&CellGeometry>) -> [f64; 3] {
    let cell = geometry
        .and_then(|geometry| geometry.to_cell([0.0; 3]).ok())
        .unwrap_or(Cell::open());
    let mut centre = [0.0; 3];
    let mut extents = [0.0; 3];
    for axis in 0..3 {
        let mut values: Vec<_> = sample
            .iter()
            .map(|&position| cell.wrap(position)[axis])
            .collect();
        values.sort_unstable_by(f64::total_cmp);
        // Rounded to `f32`, so that subtracting it from single-precision input is exact.
        centre[axis] = f64::from(get_percentile(&values, 50) as f32);
        extents[axis] =
            get_percentile(&values, HIGH_PERCENTILE) - get_percentile(&values, LOW_PERCENTILE);
    }
    let extent = magnitude(extents);
    let shifted_distances = SHIFT_THRESHOLD_RATIO * extent..MAX_SHIFT_DISTANCE;
    if extent > 0.0 && shifted_distances.contains(&magnitude(centre)) {
        centre
    } else {
        [0.0; 3]
    }
}

/// Returns a percentile of `sorted_values`, or zero if there are none.
fn get_percentile(sorted_values: &[f64], percent: usize) -> f64 {
    let index = sorted_values.len() * percent / 100;
    sorted_values.get(index).copied().unwrap_or_default()
}
