//! Choosing the quantization scales, classes and tiers for a frame.

use crate::frame_statistics::FrameStatistics;
use crate::neuron::NeuronState;
use crate::scalar::Scalar;
use crate::scales::{Exponents, ExtremeThresholds, QuantizationScales, TIER_BITS};
use crate::settings::RestingAtoms;
use crate::vector::{magnitude, sub};

/// A speed over 2⁷ times the geometric mean is extreme, and is summed on the scalar path.
const SPEED_THRESHOLD_BITS: i32 = 7;
/// The threshold for a mass. Granular and coarse-grained systems have wide distributions.
const MASS_THRESHOLD_BITS: i32 = 16;
/// The threshold for the offset of an atom from its site, relative to the neurons' spread.
const OFFSET_THRESHOLD_BITS: i32 = 9;

/// Selects the scales for a frame whose wrapped coordinates are no larger than `max_coordinate`.
///
/// Tiers are added only as far as `max_moments_per_site` allows. Beyond that, the smallest terms
/// lose precision.
pub(crate) fn select_scales<S: Scalar>(
    statistics: &FrameStatistics,
    max_coordinate: S,
    neurons: &[NeuronState<S>],
    resting_atoms: RestingAtoms,
    max_moments_per_site: usize,
) -> QuantizationScales<S> {
    // No atom is farther from its winner than from the first neuron.
    let first_neuron_coordinate = neurons
        .first()
        .map_or(S::ZERO, |neuron| magnitude(neuron.position));
    let max = Exponents {
        offset: max_coordinate.max(first_neuron_coordinate).exponent() + 1,
        speed: statistics.max_speed_exponent::<S>(),
        mass: statistics.max_mass_exponent::<S>(),
    };
    let mut typical = max;
    let mut scales = QuantizationScales::default();
    if S::SUPPORTS_CLASSES_AND_TIERS {
        typical = estimate_typical_exponents(statistics, neurons, max);
        scales.typical_exponents = typical;
        scales.max_exponents = max;
        if typical != max {
            scales.thresholds = Some(ExtremeThresholds {
                offset: S::power_of_two(typical.offset),
                velocity: S::power_of_two(typical.speed),
                mass: S::power_of_two(typical.mass),
            });
        }
        scales.has_resting_class =
            resting_atoms == RestingAtoms::Exclude && statistics.has_resting_atoms();
        scales.has_held_class = statistics.has_held_atoms();
        let max_tier_count = (max_moments_per_site / scales.class_count()).max(1);
        scales.extra_tier_count = count_extra_tiers(typical, max).min(max_tier_count - 1) as u8;
    }

    let extra_bits = i32::from(scales.extra_tier_count) * TIER_BITS;
    let select_scale =
        |typical, max| S::select_scale(typical, max - extra_bits, statistics.atom_count());
    scales.offset = S::CONSTANT_SCALE
        .unwrap_or(select_scale(typical.offset, max.offset) - S::OFFSET_HEADROOM_BITS);
    scales.mass = S::CONSTANT_SCALE.unwrap_or(select_scale(typical.mass, max.mass));
    scales.squared_offset = select_scale(typical.squared_offset(), max.squared_offset());
    scales.momentum = select_scale(typical.momentum(), max.momentum());
    scales.energy = select_scale(typical.energy(), max.energy());
    let coarsest_product_scale = scales
        .squared_offset
        .min(scales.momentum)
        .min(scales.energy);
    scales.is_finest = coarsest_product_scale == S::select_scale(0, 0, 1);
    scales
}

/// Estimates the exponents that bound all atoms but the extreme ones.
fn estimate_typical_exponents<S: Scalar>(
    statistics: &FrameStatistics,
    neurons: &[NeuronState<S>],
    max: Exponents,
) -> Exponents {
    Exponents {
        offset: max
            .offset
            .min(estimate_spread_exponent(neurons).saturating_add(OFFSET_THRESHOLD_BITS)),
        speed: max
            .speed
            .min(statistics.mean_speed_exponent() + SPEED_THRESHOLD_BITS),
        mass: max
            .mass
            .min(statistics.mean_mass_exponent() + MASS_THRESHOLD_BITS),
    }
}

/// Counts the tiers beyond the first that the range from `typical` to `max` terms needs.
fn count_extra_tiers(typical: Exponents, max: Exponents) -> usize {
    let range_bits =
        (max.squared_offset() - typical.squared_offset()).max(max.energy() - typical.energy());
    ((range_bits - 1) / TIER_BITS) as usize
}

/// Estimates the exponent of a typical neuron's spread. Returns `i32::MAX` without an estimate.
///
/// Neurons have no spread before their first pass, so the distance between consecutive neurons is
/// used too. An estimate that is too low costs only speed.
fn estimate_spread_exponent<S: Scalar>(neurons: &[NeuronState<S>]) -> i32 {
    let spreads = neurons.iter().map(|neuron| neuron.spread);
    let spacings = neurons
        .windows(2)
        .map(|pair| magnitude(sub(pair[0].position, pair[1].position)));
    compute_mean_exponent(spreads).min(compute_mean_exponent(spacings))
}

/// Computes the exponent of the geometric mean of the positive `values`, or `i32::MAX` for none.
fn compute_mean_exponent<S: Scalar>(values: impl Iterator<Item = S>) -> i32 {
    let mut exponent_sum = 0_i64;
    let mut count = 0;
    for value in values.filter(|&value| value > S::ZERO) {
        exponent_sum += i64::from(value.exponent());
        count += 1;
    }
    exponent_sum
        .checked_div(count)
        .map_or(i32::MAX, |mean| mean as i32)
}
