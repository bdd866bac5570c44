//! The per-neuron sums of the properties, of the virial and of the unknown marks.

use kohort_core::property::{PropertyScales, PropertySummary};
use kohort_model::config::{PropertyConfig, PropertyReducer};
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::record::Field;
use rayon::prelude::*;

use super::property_source::PropertyInput;
use crate::engine::PropertyReduction;
use crate::preprocess::{UNKNOWN_DOF_MARK, UNKNOWN_MASS_MARK};

const UNBOUNDED_RANGE: (f32, f32) = (f32::NEG_INFINITY, f32::INFINITY);

/// This rank's values of one quantity, and the minimum and maximum of those that are included.
pub(super) type RangedValues<'a> = (&'a [f32], (f32, f32));

/// The reductions of one frame.
pub(crate) struct FrameReductions<'a> {
    /// Those of the properties, then of the virial's components, then of the unknown marks.
    pub reductions: Vec<PropertyReduction<'a>>,
    /// For each reduction, the maximum magnitude of its finite, included values on all ranks.
    pub(super) max_magnitudes: Vec<f32>,
    virial_component_count: usize,
}

/// The per-neuron results of a frame's reductions.
#[derive(Default)]
pub(crate) struct ReducedProperties {
    /// The field of each property.
    pub fields: Vec<Field>,
    /// For each neuron, the sum of its atoms' virials; empty if the frame has none.
    pub virials: Vec<[f64; 6]>,
    /// For each neuron, the maximum of its atoms' unknown marks; empty if no atom has one.
    pub unknown_marks: Vec<f32>,
}

impl<'a> FrameReductions<'a> {
    /// Creates the reductions of `properties`, of the components of `virial` if that is not empty,
    /// and of the marks of unknown masses and degrees of freedom if there are any. Collective.
    pub(super) fn new(
        input: &PropertyInput<'a, '_>,
        properties: Vec<RangedValues<'a>>,
        virial: &[&'a [f32]],
    ) -> Self {
        let mut value_sets = properties;
        value_sets.extend(virial.iter().map(|&values| (values, UNBOUNDED_RANGE)));
        if let Some(marks) = input.preprocessor.mass_resolver().unknown_marks() {
            value_sets.push((marks, (UNKNOWN_DOF_MARK, UNKNOWN_MASS_MARK)));
        }
        let mut extremes: Vec<_> = value_sets
            .iter()
            .map(|&(values, range)| find_extreme_magnitudes(values, range))
            .collect();
        let communicator = &input.context.communicator;
        communicator.all_reduce_max(extremes.as_flattened_mut());

        let mut reductions = Vec::new();
        let mut max_magnitudes = Vec::new();
        for ((values, range), [negated_min_bits, max_bits]) in value_sets.into_iter().zip(extremes)
        {
            let min_magnitude = f32::from_bits(-negated_min_bits as u32);
            let max_magnitude = f32::from_bits(max_bits as u32);
            max_magnitudes.push(max_magnitude);
            reductions.push(PropertyReduction {
                values,
                range,
                scales: PropertyScales::new(min_magnitude, max_magnitude, input.atom_count),
                accumulators: Vec::new(),
            });
        }
        Self {
            reductions,
            max_magnitudes,
            virial_component_count: virial.len(),
        }
    }

    /// Summarizes the completed reductions, whose properties have `configs`.
    pub fn summarize(self, configs: &[PropertyConfig]) -> ReducedProperties {
        let (properties, others) = self.reductions.split_at(configs.len());
        let (virial, marks) = others.split_at(self.virial_component_count);
        let mark_summaries = marks.iter().flat_map(PropertyReduction::summarize);
        ReducedProperties {
            fields: configs
                .iter()
                .zip(properties)
                .map(|(config, reduction)| create_field(config, reduction))
                .collect(),
            virials: sum_virials(virial),
            unknown_marks: mark_summaries
                .map(|summary| summary.unwrap_or_default().max)
                .collect(),
        }
    }
}

/// Returns each neuron's sum of the `components`; NaN where a value was not finite.
fn sum_virials(components: &[PropertyReduction]) -> Vec<[f64; 6]> {
    let neuron_count = components
        .first()
        .map_or(0, |first| first.summarize().count());
    let mut virials = vec![[0.0; 6]; neuron_count];
    for (entry, component) in components.iter().enumerate() {
        for (virial, summary) in virials.iter_mut().zip(component.summarize()) {
            virial[entry] = summary.map_or(f64::NAN, |summary| summary.sum);
        }
    }
    virials
}

fn create_field(config: &PropertyConfig, reduction: &PropertyReduction) -> Field {
    let select_statistic = |summary: PropertySummary<f32>| match config.reduce {
        PropertyReducer::Sum => summary.sum as f32,
        _ if summary.count == 0 => f32::NAN,
        PropertyReducer::Mean => summary.mean as f32,
        PropertyReducer::Min => summary.min,
        PropertyReducer::Max => summary.max,
        PropertyReducer::Std => summary.standard_deviation as f32,
    };
    Field {
        name: config.name().into(),
        width: 1,
        values: reduction
            .summarize()
            .map(|summary| summary.map_or(f32::NAN, select_statistic))
            .collect(),
    }
}

/// Returns the bits of the minimum and the maximum magnitude of the finite non-zero `values` in
/// `min..=max`. The minimum's are negated, so that both are reduced with a maximum.
fn find_extreme_magnitudes(values: &[f32], (min, max): (f32, f32)) -> [i64; 2] {
    const INFINITY_BITS: u32 = f32::INFINITY.to_bits();
    let scan_chunk = |values: &[f32]| {
        let mut min_bits = INFINITY_BITS;
        let mut max_bits = 0;
        // Without branches, so that the loop is vectorized.
        for &value in values {
            let bits = value.abs().to_bits();
            let is_counted = (value >= min) & (value <= max) & (bits != 0) & (bits < INFINITY_BITS);
            min_bits = min_bits.min(if is_counted { bits } else { INFINITY_BITS });
            max_bits = max_bits.max(if is_counted { bits } else { 0 });
        }
        [-i64::from(min_bits), i64::from(max_bits)]
    };
    values
        .par_chunks(MIN_ATOMS_PER_TASK)
        .map(scan_chunk)
        .reduce(|| scan_chunk(&[]), |a, b| [a[0].max(b[0]), a[1].max(b[1])])
}
