use proptest::prelude::*;

use super::support::{any_point, create_seeded_config};
use crate::point::dot;
use crate::surface::geometry::{Vector, squared_distance};
use crate::surface::moments::PrincipalComponents;
use crate::surface::triangle::Triangle;

const TOLERANCE: f32 = 1e-3;

/// Returns the barycentric coordinates of a grid that divides each side into 20 steps.
fn generate_barycentric_grid() -> impl Iterator<Item = [f32; 3]> {
    const STEP_COUNT: u8 = 20;
    (0..=STEP_COUNT).flat_map(|row| {
        (0..=STEP_COUNT - row).map(move |column| {
            let v = f32::from(row) / f32::from(STEP_COUNT);
            let w = f32::from(column) / f32::from(STEP_COUNT);
            [1.0 - v - w, v, w]
        })
    })
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn closest_point_minimizes_distance_to_triangle(
        [a, b, c] in [any_point(), any_point(), any_point()],
        query in any_point(),
    ) {
        for triangle in [[a, b, c], [a, b, a], [a, a, a]].map(Triangle) {
            let measure = |barycentric| squared_distance(triangle.point_at(barycentric), query);
            let closest = triangle.find_closest_point(query);
            let minimum = closest.squared_distance;
            prop_assert!(closest.barycentric.iter().all(|&coordinate| coordinate >= 0.0));
            prop_assert!((measure(closest.barycentric) - minimum).abs() < TOLERANCE);
            for barycentric in generate_barycentric_grid() {
                prop_assert!(measure(barycentric) > minimum - TOLERANCE);
            }
        }
    }

    #[test]
    fn principal_axes_have_extreme_variances(
        points in prop::collection::vec(any_point(), 1..12),
        other_axis in any_point(),
    ) {
        let components = PrincipalComponents::from_points(points.iter().copied());
        let variance_along = |axis: Vector| {
            let mean = dot(components.mean, axis);
            let squares = points.iter().map(|&point| (dot(point, axis) - mean).powi(2));
            squares.sum::<f32>() / (points.len() as f32 * dot(axis, axis))
        };
        let min_variance = components.thickness().powi(2);
        let max_variance = components.length().powi(2);
        prop_assert!((variance_along(components.normal()) - min_variance).abs() < TOLERANCE);
        prop_assert!((variance_along(components.major_axis()) - max_variance).abs() < TOLERANCE);
        let expected_range = min_variance - TOLERANCE..max_variance + TOLERANCE;
        prop_assert!(expected_range.contains(&variance_along(other_axis)));
    }
}
