use proptest::prelude::*;

use super::support::{TestMemory, create_seeded_config};
use crate::surface::counters::DecayingCounters;

const COUNTER_COUNT: usize = 12;
const DECAY_FACTOR: f64 = 0.9;
const RELATIVE_TOLERANCE: f32 = 1e-4;

#[derive(Clone, Copy, Debug)]
enum CounterOperation {
    Remove,
    Set,
    Add,
}

fn any_operation() -> impl Strategy<Value = CounterOperation> {
    prop_oneof![
        1 => Just(CounterOperation::Remove),
        1 => Just(CounterOperation::Set),
        6 => Just(CounterOperation::Add),
    ]
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn extremes_match_linear_scan(
        steps in prop::collection::vec(
            (0..COUNTER_COUNT as u32, any_operation(), 0.0..1_f32),
            1..1500,
        ),
    ) {
        let mut counters = DecayingCounters::<TestMemory, u32>::default();
        let mut expected_values = [None::<f32>; COUNTER_COUNT];
        for (id, operation, amount) in steps {
            let expected = &mut expected_values[id as usize];
            match (operation, *expected) {
                (CounterOperation::Remove, _) => {
                    counters.remove(id);
                    *expected = None;
                }
                (CounterOperation::Add, Some(value)) => {
                    counters.add(id, amount).unwrap();
                    *expected = Some(value + amount);
                }
                _ => {
                    counters.set(id, amount).unwrap();
                    *expected = Some(amount);
                }
            }
            counters.apply_decay(DECAY_FACTOR);
            for value in expected_values.iter_mut().flatten() {
                *value *= DECAY_FACTOR as f32;
            }

            let values = expected_values.into_iter().flatten();
            let extremes = [
                (counters.find_max(), values.clone().reduce(f32::max)),
                (counters.find_min().unwrap(), values.reduce(f32::min)),
            ];
            for (actual_id, expected) in extremes {
                prop_assert_eq!(actual_id.is_some(), expected.is_some());
                if let Some((id, expected)) = actual_id.zip(expected) {
                    let tolerance = RELATIVE_TOLERANCE * expected;
                    let true_value = expected_values[id as usize].unwrap();
                    prop_assert!((true_value - expected).abs() <= tolerance);
                    prop_assert!((counters.get(id) - expected).abs() <= tolerance);
                }
            }
        }
    }
}
