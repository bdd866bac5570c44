//! Testing which quantities vary between the neurons by more than their noise.

use super::channels::{Channel, Estimate, MAX_CHANNEL_COUNT};
use crate::fields::flow_fit::RANK_TOLERANCE;
use crate::fields::matrix::{Matrix, WideVector};
use crate::fields::measurement::Measurement;
use crate::fields::summary::NeuronSummary;
use crate::memory::Memory;
use crate::vector::{add, dot, scale, sub};

/// One neuron of K is significant if its χ² exceeds this plus 2 ln K. That happens by chance in
/// about one frame in 10⁴.
const SINGLE_NEURON_CHI_SQUARE: f64 = 24.0;
/// All neurons together are significant if their χ² exceeds its mean by this number of standard
/// deviations, plus [`TOTAL_EXCESS_FRACTION`] of the mean.
const TOTAL_EXCESS_DEVIATIONS: f64 = 6.0;
/// This allows for the approximations in the model of the noise.
const TOTAL_EXCESS_FRACTION: f64 = 0.2;

/// A flow of under this fraction of the thermal speed has under 1% of the thermal energy, and
/// counts as noise however many atoms show it.
const FLOW_TOLERANCE: f64 = 0.08;

/// The channels of the quantities that vary.
#[derive(Clone, Default)]
pub(in crate::fields) struct VaryingChannels(pub(super) heapless::Vec<Channel, MAX_CHANNEL_COUNT>);

impl VaryingChannels {
    pub fn has_any(&self) -> bool {
        !self.0.is_empty()
    }
}

/// Finds the quantities that vary in `measurement`. A flow that is linear throughout does not
/// count, since the velocity gradient represents it exactly.
pub(in crate::fields) fn find_varying_quantities<M: Memory>(
    measurement: &Measurement<M>,
    dimension: usize,
) -> VaryingChannels {
    let summaries = &measurement.summaries[..];
    let mut channels = heapless::Vec::new();
    if measurement.request.has_velocities && measurement.are_masses_known {
        if does_temperature_vary(summaries) {
            channels.extend([Channel::Temperature]);
        }
        if does_flow_vary(summaries, dimension) {
            channels.extend((0..dimension).map(Channel::Flow));
        }
    }
    for channel in (0..measurement.request.property_count).map(Channel::Property) {
        if does_property_vary(summaries, channel) {
            channels.extend([channel]);
        }
    }
    VaryingChannels(channels)
}

fn does_temperature_vary(summaries: &[NeuronSummary]) -> bool {
    let estimates = iter_estimates(summaries, Channel::Temperature, Matrix::default());
    let overall = pool_estimates(estimates.clone());
    // The likelihood ratio has the tail of a χ² also for few atoms.
    let compute_deviance = |estimate: Estimate| {
        let ratio = estimate.mean / overall.mean;
        2.0 * estimate.weight * (ratio - 1.0 - libm::log(ratio))
    };
    is_significant(estimates.map(compute_deviance))
}

fn does_flow_vary(summaries: &[NeuronSummary], dimension: usize) -> bool {
    let gradient = fit_overall_gradient(summaries, dimension);
    let compute_chi_squares = |axis| {
        let estimates = iter_estimates(summaries, Channel::Flow(axis), gradient);
        let overall = pool_estimates(estimates.clone());
        estimates.map(move |mut estimate| {
            estimate.weight = 1.0 / (1.0 / estimate.weight + FLOW_TOLERANCE * FLOW_TOLERANCE);
            compute_deviation(&estimate, &overall)
        })
    };
    is_significant((0..dimension).flat_map(compute_chi_squares))
}

fn does_property_vary(summaries: &[NeuronSummary], channel: Channel) -> bool {
    let estimates = iter_estimates(summaries, channel, Matrix::default());
    let overall = pool_estimates(estimates.clone());
    is_significant(estimates.map(|estimate| compute_deviation(&estimate, &overall)))
}

/// Iterates over the estimates of the neurons that have a value.
fn iter_estimates(
    summaries: &[NeuronSummary],
    channel: Channel,
    background: Matrix,
) -> impl Iterator<Item = Estimate> + Clone {
    summaries
        .iter()
        .map(move |summary| channel.estimate_mean(summary, &background))
        .filter(|estimate| estimate.weight > 0.0)
}

fn pool_estimates(estimates: impl Iterator<Item = Estimate>) -> Estimate {
    let mut pooled = Estimate::default();
    for estimate in estimates {
        pooled.mean += estimate.weight * estimate.mean;
        pooled.atom_variance += estimate.weight * estimate.atom_variance;
        pooled.weight += estimate.weight;
    }
    pooled.mean /= pooled.weight;
    pooled.atom_variance /= pooled.weight;
    pooled
}

/// Computes the χ² of `estimate` about the `overall` mean.
fn compute_deviation(estimate: &Estimate, overall: &Estimate) -> f64 {
    let difference = estimate.mean - overall.mean;
    // A few atoms can understate their own variance by far.
    let atom_variance = estimate.atom_variance.max(overall.atom_variance);
    estimate.weight * difference * difference / atom_variance
}

/// Returns whether `chi_squares`, with one degree of freedom each, are too large for noise. NaN,
/// from a quantity that is zero throughout, is not.
fn is_significant(chi_squares: impl Iterator<Item = f64>) -> bool {
    let mut count = 0.0;
    let mut total = 0.0;
    let mut maximum = 0.0;
    for chi_square in chi_squares {
        count += 1.0;
        total += chi_square;
        maximum = chi_square.max(maximum);
    }
    let max_excess =
        TOTAL_EXCESS_DEVIATIONS * libm::sqrt(2.0 * count) + TOTAL_EXCESS_FRACTION * count;
    count > 1.0
        && (maximum > SINGLE_NEURON_CHI_SQUARE + 2.0 * libm::log(count)
            || total - count > max_excess.max(SINGLE_NEURON_CHI_SQUARE))
}

/// Fits one linear flow to the mean flows of all neurons, and returns its gradient.
fn fit_overall_gradient(summaries: &[NeuronSummary], dimension: usize) -> Matrix {
    let fits = summaries
        .iter()
        .map(|summary| &summary.flow_fit)
        .filter(|fit| fit.mass > 0.0);
    let mut mass = 0.0;
    let mut mass_position: WideVector = [0.0; 3];
    for fit in fits.clone() {
        mass += fit.mass;
        mass_position = add(mass_position, fit.mass_position);
    }
    let centre = scale(mass_position, 1.0 / mass);
    let mut inertia = Matrix::default();
    let mut momentum_offset = Matrix::default();
    let mut squared_size = 0.0;
    for fit in fits {
        let offset = sub(fit.compute_centre(), centre);
        inertia += Matrix::from_outer_product(scale(offset, fit.mass), offset);
        momentum_offset += Matrix::from_outer_product(fit.momentum, offset);
        squared_size += fit.mass * dot(offset, offset);
    }
    momentum_offset
        * inertia
            .invert_semidefinite(dimension, RANK_TOLERANCE * squared_size)
            .matrix
}
