//! The linear scan, whose result every index reproduces.

use crate::scalar::Scalar;
use crate::vector::Point;

/// Returns the index of the first of `points` that is nearest to `query`, and its squared distance.
/// Returns `None` if there are no points.
pub fn scan_nearest<S: Scalar>(
    points: impl IntoIterator<Item = Point<S>>,
    query: Point<S>,
) -> Option<(usize, S::SquaredDistance)> {
    let mut points = points.into_iter().enumerate();
    let mut nearest_index = 0;
    let mut min_squared_distance = S::squared_distance(points.next()?.1, query);
    for (index, point) in points {
        if let Some(squared_distance) =
            S::squared_distance_below(point, query, min_squared_distance)
        {
            nearest_index = index;
            min_squared_distance = squared_distance;
        }
    }
    Some((nearest_index, min_squared_distance))
}
