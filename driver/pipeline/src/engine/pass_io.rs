//! The input and the output of a mapping pass on one rank.

use kohort_core::fields::{FieldAtoms, LineSums, PassMaxima, TermLayout};
use kohort_core::mapping::{MappingParameters, SiteMoments};
use kohort_core::property::{PropertyAccumulator, PropertyScales, PropertySummary};
use kohort_model::communicator::Communicator;

/// What a mapping pass reads.
#[derive(Clone, Copy)]
pub(crate) struct PassInput<'a> {
    pub parameters: &'a MappingParameters<'a, f32>,
    /// The terms to sum beyond the moments, if any.
    pub layout: Option<&'a TermLayout>,
    /// This rank's atoms.
    pub atoms: FieldAtoms<'a>,
}

/// The sums that a mapping pass sets.
pub(crate) struct PassOutput<'a, 'values> {
    pub moments: &'a mut [SiteMoments<f32>],
    /// Empty without [`PassInput::layout`].
    pub lines: &'a mut [LineSums],
    pub reductions: &'a mut [PropertyReduction<'values>],
}

impl PassOutput<'_, '_> {
    /// Adds the moments and the lines of all ranks. Collective.
    pub fn sum_over_ranks(&mut self, communicator: &Communicator) {
        communicator.all_reduce_wide_sum(self.moments, SiteMoments::entries_mut);
        if !self.lines.is_empty() {
            communicator.all_reduce_wide_sum(self.lines, LineSums::each_mut);
        }
    }

    /// Merges the outputs of all ranks, and returns the maxima of their `maxima`. Collective.
    pub fn merge_ranks(mut self, communicator: &Communicator, maxima: PassMaxima) -> PassMaxima {
        if communicator.rank_count() == 1 {
            return maxima;
        }
        self.sum_over_ranks(communicator);
        for reduction in self.reductions.iter_mut() {
            communicator.all_reduce_wide_sum(&mut reduction.accumulators, |accumulator| {
                accumulator.totals.each_mut()
            });
        }
        let property_maxima: Vec<_> = self
            .reductions
            .iter_mut()
            .flat_map(|reduction| &mut reduction.accumulators)
            .flat_map(|accumulator| &mut accumulator.maxima)
            .collect();
        // The bits of non-negative numbers are ordered like the numbers.
        let mut keys = vec![
            maxima.squared_distance.into(),
            maxima.energy.to_bits() as i64,
        ];
        keys.extend(property_maxima.iter().map(|max| i64::from(**max)));
        communicator.all_reduce_max(&mut keys);
        for (max, &key) in property_maxima.into_iter().zip(&keys[2..]) {
            *max = key as i32;
        }
        PassMaxima {
            squared_distance: keys[0] as u32,
            energy: f64::from_bits(keys[1] as u64),
        }
    }
}

/// This rank's values of a property, and their per-neuron accumulators.
pub(crate) struct PropertyReduction<'a> {
    /// The value of each atom.
    pub values: &'a [f32],
    /// Values outside this range are left out.
    pub range: (f32, f32),
    /// The fixed-point scales of the sums.
    pub scales: PropertyScales,
    /// After the frame is mapped, [`PropertyScales::tier_count`] for each neuron.
    pub accumulators: Vec<PropertyAccumulator<f32>>,
}

impl PropertyReduction<'_> {
    /// Iterates over the statistics of each neuron; `None` where a value was not finite.
    pub fn summarize(&self) -> impl Iterator<Item = Option<PropertySummary<f32>>> {
        self.accumulators
            .chunks(self.scales.tier_count())
            .map(|accumulators| self.scales.summarize(accumulators))
    }

    pub(super) fn create_accumulators(&self, neuron_count: usize) -> Vec<PropertyAccumulator<f32>> {
        vec![PropertyAccumulator::default(); neuron_count * self.scales.tier_count()]
    }

    /// Adds the values from `first_atom` on to `accumulators`, for the neurons of their `winners`.
    #[inline]
    pub(super) fn add_values(
        &self,
        parameters: &MappingParameters<f32>,
        first_atom: usize,
        winners: &[u32],
        accumulators: &mut [PropertyAccumulator<f32>],
    ) {
        let tier_count = self.scales.tier_count();
        for (&value, &site) in self.values[first_atom..].iter().zip(winners) {
            // NaN is added, and invalidates the neuron's statistics.
            if value < self.range.0 || value > self.range.1 {
                continue;
            }
            let start = parameters.neuron_index(site) * tier_count;
            self.scales
                .add_value(&mut accumulators[start..][..tier_count], value);
        }
    }
}
