//! Refinement, against the known fields of synthetic systems.

use crate::common::TestRng;
use crate::common::fields::{FieldMap, Scene, create_cube};
use kohort_core::point::{add, dot, sub, widen};
use kohort_core::{Cell, Point};

const EDGE: f64 = 40.0;
const ATOM_COUNT: usize = 64_000;
const BINS_PER_AXIS: usize = 5;
const NEURON_COUNT: u32 = 125;

/// Returns the fraction by which `position` lies behind an oblique front at `offset`.
fn evaluate_front(position: Point<f64>, offset: f64) -> f64 {
    0.5 * (1.0 - (dot(position, [0.9, 0.3, 0.316]) - offset).tanh())
}

/// Computes the sum of the squared errors of representing `values` by their mean in each group.
fn compute_group_error(values: &[f64], groups: &[usize]) -> f64 {
    let mut sums = vec![[0.0; 3]; NEURON_COUNT as usize];
    for (&value, &group) in values.iter().zip(groups) {
        sums[group] = add(sums[group], [1.0, value, value * value]);
    }
    let errors = sums
        .iter()
        .map(|[count, sum, squares]| squares - sum * sum / count.max(1.0));
    errors.sum()
}

/// Computes the RMS error of equal bins over that of the neurons, for the field `evaluate`.
fn compute_gain(map: &FieldMap, scene: &Scene, evaluate: impl Fn(Point<f64>) -> f64) -> f64 {
    let values: Vec<_> = scene
        .positions
        .iter()
        .map(|&position| evaluate(widen(position)))
        .collect();
    let find_bin = |position: &Point<f32>| {
        let indices = position.map(|x| (f64::from(x) / EDGE * BINS_PER_AXIS as f64) as usize);
        indices.iter().fold(0, |bin, &index| {
            bin * BINS_PER_AXIS + index.min(BINS_PER_AXIS - 1)
        })
    };
    let bins: Vec<_> = scene.positions.iter().map(find_bin).collect();
    let winners = map.find_reference_winners(scene);
    (compute_group_error(&values, &bins) / compute_group_error(&values, &winners)).sqrt()
}

fn sum_generations(map: &FieldMap) -> u32 {
    map.tracker
        .histories()
        .iter()
        .map(|history| history.generation)
        .sum()
}

#[test]
fn neurons_follow_a_front_in_temperature_flow_or_a_property() {
    for quantity in ["temperature", "flow", "property"] {
        let mut rng = TestRng::new(1);
        let positions = create_cube(&mut rng, ATOM_COUNT, EDGE);
        let mut map = FieldMap::new(NEURON_COUNT, 3);
        for offset in [20.0, 22.0, 24.0, 31.0] {
            let evaluate = |position| evaluate_front(position, offset);
            let mut scene = Scene::new(&mut rng, &positions, &[1.0], |position| match quantity {
                "temperature" => (1.0 + 4.0 * evaluate(position), [0.0; 3]),
                "flow" => (1.0, [0.0, 4.0 * evaluate(position), 0.0]),
                _ => (1.0, [0.0; 3]),
            });
            if quantity == "property" {
                scene.property = positions.iter().map(|&p| evaluate(p) as f32).collect();
            }
            map.track(&Cell::open(), &scene);
            let gain = compute_gain(&map, &scene, evaluate);
            assert!(gain > 1.9, "{quantity} at {offset}: {gain}");
        }
    }
}

#[test]
fn neurons_stay_where_no_body_has_a_gradient() {
    for second_temperature in [1.0, 2.0] {
        let mut rng = TestRng::new(2);
        let mut positions = create_cube(&mut rng, ATOM_COUNT / 2, EDGE);
        for position in positions
            .iter_mut()
            .filter(|position| position[0] > 0.5 * EDGE)
        {
            position[0] += EDGE;
        }
        let evaluate =
            |p: Point<f64>| (if p[0] > EDGE { second_temperature } else { 1.0 }, [0.0; 3]);
        let mut map = FieldMap::new(NEURON_COUNT, 3);
        for _ in 0..8 {
            map.track(
                &Cell::open(),
                &Scene::new(&mut rng, &positions, &[1.0], evaluate),
            );
            assert_eq!(map.tracker.is_refined(), second_temperature != 1.0);
        }
        assert_eq!(sum_generations(&map), 0, "{second_temperature}");
    }
}

/// With 4,000 atoms per neuron the flow is significant, but has only 0.1% of the thermal energy.
#[test]
fn weak_flow_is_not_refined() {
    let mut rng = TestRng::new(6);
    let positions = create_cube(&mut rng, 4 * ATOM_COUNT, EDGE);
    let evaluate = |p: Point<f64>| (1.0, [0.08 * (0.3 * p[1]).sin(), 0.0, 0.0]);
    let mut map = FieldMap::new(64, 3);
    map.track(
        &Cell::open(),
        &Scene::new(&mut rng, &positions, &[1.0], evaluate),
    );
    assert!(!map.tracker.is_refined());
}

#[test]
fn refined_map_follows_matter_that_drifts_or_jumps() {
    let mut rng = TestRng::new(3);
    let body = create_cube(&mut rng, ATOM_COUNT / 2, EDGE);
    let mut map = FieldMap::new(NEURON_COUNT, 3);
    let mut first_error = None;
    for shift in [0.0, 5.0, 10.0, 500.0, 503.0].map(|x| [0.0, x, 0.0]) {
        let positions: Vec<_> = body.iter().map(|&position| add(position, shift)).collect();
        let evaluate = |p| (1.0 + 4.0 * evaluate_front(sub(p, shift), 25.0), [0.0; 3]);
        map.track(
            &Cell::open(),
            &Scene::new(&mut rng, &positions, &[1.0], evaluate),
        );
        let error = map.tracker.map().rms_error();
        assert!(
            error < 1.1 * *first_error.get_or_insert(error),
            "{shift:?}: {error}"
        );
        assert!(map.tracker.map().neurons().all(|neuron| neuron.count > 0));
    }
}

#[test]
fn neurons_spread_out_again_when_the_front_is_gone() {
    let mut rng = TestRng::new(4);
    let positions = create_cube(&mut rng, ATOM_COUNT / 2, EDGE);
    let mut map = FieldMap::new(NEURON_COUNT, 3);
    let mut track_front = |height: f64| {
        let evaluate = |p| (1.0 + height * evaluate_front(p, 25.0), [0.0; 3]);
        map.track(
            &Cell::open(),
            &Scene::new(&mut rng, &positions, &[1.0], evaluate),
        );
        map.tracker.map().rms_error()
    };
    let errors = [0.0, 9.0, 0.0, 0.0, 0.0, 0.0].map(&mut track_front);
    assert!((1.05..1.5).contains(&(errors[1] / errors[0])), "{errors:?}");
    assert!(errors[5] < 1.02 * errors[0], "{errors:?}");
}

#[test]
fn restored_map_gives_the_same_bits() {
    let mut rng = TestRng::new(5);
    // There are enough atoms for refinement to use a sample.
    let positions = create_cube(&mut rng, 50_000, EDGE);
    let [first, second] = [20.0, 23.0].map(|offset| {
        let evaluate = |p| (1.0 + 4.0 * evaluate_front(p, offset), [0.0; 3]);
        Scene::new(&mut rng, &positions, &[1.0], evaluate)
    });
    let mut map = FieldMap::new(20, 3);
    map.track(&Cell::open(), &first);
    assert!(map.tracker.is_refined());

    let mut restored = FieldMap::new(20, 3);
    let original = map.tracker.map();
    let lattice = original.lattice().unwrap();
    restored
        .tracker
        .restore(lattice, original.neuron_states(), &Cell::open(), 1)
        .unwrap();
    restored
        .tracker
        .restore_histories(map.tracker.histories(), true)
        .unwrap();
    map.track(&Cell::open(), &second);
    restored.track(&Cell::open(), &second);
    assert_eq!(restored.collect_fields(), map.collect_fields());
}
