//! Draws select atoms in proportion to their speed.

use crate::common::{
    TestRng, TestScalar, compute_squared_distance, create_proptest_config, get_simd_levels,
    to_f64_point,
};
use kohort_core::frame_statistics::SpeedUnit;
use kohort_core::sampler::{KeyedRng, StratifiedSample};
use kohort_core::{Atoms, Fixed, HeapMemory, Level, Passes, Point, Workspace};
use proptest::prelude::*;

/// Each round has few draws, so that stratification hardly reduces the variance.
const DRAWS_PER_ROUND: usize = 20;
const ROUND_COUNT: u64 = 3000;
const TOTAL_DRAW_COUNT: f64 = DRAWS_PER_ROUND as f64 * ROUND_COUNT as f64;
/// Fixed point takes no square root, and so overestimates some speeds by up to 18%.
const FIXED_SPEED_TOLERANCE: f64 = 0.18;

/// Counts how often each atom is drawn in `round_count` rounds.
fn count_draws<S: TestScalar>(level: Level, velocities: &[Point<S>], round_count: u64) -> Vec<f64> {
    // An atom's coordinates are its index.
    let positions: Vec<_> = (0..velocities.len())
        .map(|atom| [S::from_f64(atom as f64); 3])
        .collect();
    let mut workspace = Workspace::<S, HeapMemory>::new(level);
    let mut passes = workspace.over(Atoms::new(&positions).with_velocities(velocities));
    let unit = passes
        .compute_statistics(SpeedUnit::default())
        .unwrap()
        .speed_unit::<S>();
    let statistics = passes.compute_statistics(unit.unwrap_or_default()).unwrap();
    let mut counts = vec![0.0; velocities.len()];
    let mut drawn_positions = [Point::default(); DRAWS_PER_ROUND];
    for round in 0..round_count {
        let sample = StratifiedSample::by_speed::<S>(
            DRAWS_PER_ROUND,
            &statistics,
            KeyedRng::new(7, round, 0),
        );
        passes
            .sample_positions(&sample, &mut drawn_positions)
            .unwrap();
        for position in drawn_positions {
            counts[position[0].as_f64() as usize] += 1.0;
        }
    }
    counts
}

fn check_frequencies<S: TestScalar>(
    atom_count: usize,
    seed: u64,
    speed_scale: f64,
    relative_tolerance: f64,
) -> Result<(), TestCaseError> {
    let mut rng = TestRng::new(seed);
    let generate_velocity = |atom| {
        let factor = speed_scale * [1.0, 0.0, 0.1, 5.0][atom % 4];
        rng.next_point(-1.0, 1.0)
            .map(|component| S::from_f64(component * factor))
    };
    let velocities: Vec<_> = (0..atom_count).map(generate_velocity).collect();
    let compute_speed =
        |&velocity| compute_squared_distance(to_f64_point(velocity), [0.0; 3]).sqrt();
    let speeds: Vec<_> = velocities.iter().map(compute_speed).collect();
    let total_speed: f64 = speeds.iter().sum();
    for (count, speed) in count_draws(Level::new(), &velocities, ROUND_COUNT)
        .into_iter()
        .zip(speeds)
    {
        let expected = TOTAL_DRAW_COUNT * speed / total_speed;
        let tolerance =
            5.0 * expected.sqrt() + relative_tolerance * expected + 3.0 * f64::from(speed > 0.0);
        prop_assert!(
            (count - expected).abs() <= tolerance,
            "expected {expected} draws, got {count}"
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(create_proptest_config(20))]

    #[test]
    fn draw_frequency_is_proportional_to_speed(
        atom_count in 1..300_usize,
        seed: u64,
        exponent in -12..12,
    ) {
        check_frequencies::<f32>(atom_count, seed, 10_f64.powi(exponent), 0.0)?;
        let fixed_scale = 2_f64.powi(exponent / 2);
        check_frequencies::<Fixed>(atom_count, seed, fixed_scale, FIXED_SPEED_TOLERANCE)?;
    }

    #[test]
    fn uniform_sample_of_all_atoms_selects_each_once(
        atom_count in 1..5000_u64,
        seed: u64,
        first_draw in 0..5000_usize,
    ) {
        let rng = KeyedRng::new(seed, 0, 0);
        let sample = StratifiedSample::uniform(atom_count as usize, atom_count, rng);
        prop_assert!(sample.targets(first_draw).eq((0..atom_count).skip(first_draw)));
    }
}

#[test]
fn resting_atoms_are_drawn_uniformly() {
    let expected = TOTAL_DRAW_COUNT / 100.0;
    for count in count_draws(Level::new(), &[[0.0_f32; 3]; 100], ROUND_COUNT) {
        assert!(
            (count - expected).abs() < 5.0 * expected.sqrt(),
            "expected {expected} draws, got {count}"
        );
    }
}

#[test]
fn draws_are_identical_at_every_simd_level() {
    let mut rng = TestRng::new(3);
    let velocities: Vec<_> = (0..333)
        .map(|_| rng.next_point(-1.0, 1.0).map(f32::from_f64))
        .collect();
    let expected = count_draws(Level::new(), &velocities, 50);
    for level in get_simd_levels() {
        assert_eq!(count_draws(level, &velocities, 50), expected);
    }
}
