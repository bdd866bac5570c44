//! The fields of one neuron in one frame.

use super::summary::NeuronSummary;
use crate::neuron::TemperatureEstimate;
use crate::vector::Point;

/// The results of a neuron beyond [`Neuron`](crate::Neuron). Symmetric tensors have the components
/// xx, yy, zz, xy, xz and yz.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NeuronFields {
    /// The covariance of the positions of all atoms.
    pub covariance: [f64; 6],
    /// The least-squares ∂uᵢ/∂xⱼ in row i and column j; `None` if the atoms do not determine it.
    pub velocity_gradient: Option<[Point<f64>; 3]>,
    /// The temperature without the linear flow and the outliers; `None` without degrees of freedom.
    pub temperature_estimate: Option<TemperatureEstimate<f32>>,
    /// The mean mass of the atoms that enter the temperature, or 0 if there are none.
    pub mean_thermal_mass: f64,
    /// Σ m cᵢ cⱼ over those atoms, for velocities c relative to the true flow. It is `None` without
    /// [`FieldSettings::computes_stress`](super::FieldSettings::computes_stress), or if the fitted
    /// flow takes all degrees of freedom.
    pub thermal_momentum_flux: Option<[f64; 6]>,
    /// The volume that the atoms other than outliers fill, or their area in 2D. It is 0 without
    /// such atoms, and NaN if they are too few to tell.
    pub volume: f64,
    /// The number of times that the neuron has been relocated.
    pub generation: u32,
}

impl NeuronFields {
    /// Creates the fields that `summary` determines.
    pub(super) fn from_summary(summary: &NeuronSummary, dimension: usize) -> Self {
        let fit = &summary.flow_fit;
        let temperature_estimate = match fit.compute_temperature() {
            Some(temperature) => Some((temperature, fit.thermal_dof)),
            None if summary.is_resting => Some((0.0, dimension as f64)),
            None => None,
        };
        Self {
            covariance: summary.all_atoms.covariance.to_symmetric(),
            velocity_gradient: summary.velocity_gradient.map(|gradient| gradient.0),
            temperature_estimate: temperature_estimate
                .map(|(temperature, dof)| TemperatureEstimate { temperature, dof }),
            mean_thermal_mass: fit.mass / fit.atom_count.max(1.0),
            ..Self::default()
        }
    }
}
