//! The scalar values that steer refinement, and their statistical noise.

use crate::fields::atoms::MAX_STEERING_PROPERTY_COUNT;
use crate::fields::matrix::{Matrix, WideVector};
use crate::fields::summary::NeuronSummary;
use crate::vector::{dot, scale};

/// The number of quantities: temperature, flow and the steering properties.
pub(super) const QUANTITY_COUNT: usize = 2 + MAX_STEERING_PROPERTY_COUNT;
/// The number of channels, since flow has three.
pub(super) const MAX_CHANNEL_COUNT: usize = QUANTITY_COUNT + 2;

/// No mean counts as more precise than one of this number of atoms, so that a huge system does not
/// refine differences of under a percent of the thermal scale.
const MAX_EFFECTIVE_ATOM_COUNT: f64 = 10_000.0;
/// Heat under this fraction of the flow's energy is the rounding error of the velocities.
const ENERGY_TOLERANCE: f64 = 1e-8;
/// A property's variance is rounding error under this fraction of its squared mean.
const VARIANCE_TOLERANCE: f64 = 1e-10;

/// A scalar component of a quantity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Channel {
    Temperature,
    /// The component along an axis.
    Flow(usize),
    Property(usize),
}

/// A channel's mean over one neuron. Its variance is `atom_variance / weight`.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub mean: f64,
    /// The variance of one atom's value.
    pub atom_variance: f64,
    /// The effective number of atoms; 0 if the neuron has no value.
    pub weight: f64,
}

impl Estimate {
    fn new(mean: f64, atom_variance: f64, atom_count: f64) -> Self {
        Self {
            mean,
            atom_variance,
            weight: 1.0 / (1.0 / atom_count + 1.0 / MAX_EFFECTIVE_ATOM_COUNT),
        }
    }

    pub fn compute_variance(&self) -> f64 {
        if self.weight > 0.0 {
            self.atom_variance / self.weight
        } else {
            0.0
        }
    }

    /// Computes `other.mean − self.mean`, which is 0 unless both have a value.
    pub fn compute_difference(&self, other: &Self) -> f64 {
        if self.weight * other.weight > 0.0 {
            other.mean - self.mean
        } else {
            0.0
        }
    }

    /// Computes the χ² of that difference, if both have the same true value.
    pub fn compute_chi_square(&self, other: &Self) -> f64 {
        let difference = self.compute_difference(other);
        if difference == 0.0 {
            return 0.0;
        }
        let pooled = self.weight * self.atom_variance + other.weight * other.atom_variance;
        difference * difference * self.weight * other.weight / pooled
    }
}

impl Channel {
    /// Returns the index of the quantity that the channel is a component of.
    pub fn quantity_index(self) -> usize {
        match self {
            Self::Temperature => 0,
            Self::Flow(_) => 1,
            Self::Property(index) => 2 + index,
        }
    }

    /// Estimates the channel's mean in a neuron. The flow is relative to one with the gradient
    /// `background`.
    pub fn estimate_mean(self, summary: &NeuronSummary, background: &Matrix) -> Estimate {
        if let Self::Property(index) = self {
            let property = &summary.properties[index];
            let variance = property.variance + VARIANCE_TOLERANCE * property.mean * property.mean;
            return Estimate::new(property.mean, variance, summary.all_atoms.atom_count);
        }
        let fit = &summary.flow_fit;
        let Some(temperature) = fit.compute_temperature() else {
            return Estimate::default();
        };
        if fit.mass == 0.0 {
            return Estimate::default();
        }
        let flow = fit.compute_flow();
        let atom_mass = fit.mass / fit.atom_count;
        let temperature = temperature + ENERGY_TOLERANCE * atom_mass * dot(flow, flow);
        match self {
            Self::Flow(axis) => {
                let mean = flow[axis] - dot(background.0[axis], fit.compute_centre());
                Estimate::new(mean, temperature / atom_mass, fit.atom_count)
            }
            _ => Estimate::new(
                temperature,
                temperature * temperature,
                0.5 * fit.thermal_dof,
            ),
        }
    }

    /// Estimates the channel's gradient from a neuron's own atoms. `inverse_covariance` is that of
    /// their positions.
    pub fn estimate_gradient(
        self,
        summary: &NeuronSummary,
        background: &Matrix,
        inverse_covariance: &Matrix,
    ) -> Option<WideVector> {
        let fit = &summary.flow_fit;
        match self {
            Self::Temperature => {
                let covariance = scale(fit.heat_offset, 1.0 / fit.total_dof);
                summary
                    .velocity_gradient
                    .and(Some(inverse_covariance.apply(covariance)))
            }
            Self::Flow(axis) => Some((summary.velocity_gradient? - *background).0[axis]),
            Self::Property(index) => {
                Some(inverse_covariance.apply(summary.properties[index].position_covariance))
            }
        }
    }
}
