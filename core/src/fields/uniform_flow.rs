//! Testing whether all atoms share one flow.
//!
//! The kinetic stress is then taken about that flow. Taken about each neuron's fitted flow, it
//! would lose the energy of the fits' degrees of freedom, and its sum would differ from the
//! simulation's pressure by that energy's fluctuation.

use super::matrix::WideVector;
use super::summary::NeuronSummary;
use crate::vector::{add, scale};

/// The flow is uniform unless the neurons' fitted flows have this number of standard deviations
/// more energy than heat alone gives them.
const MAX_EXCESS_DEVIATIONS: f64 = 4.0;

/// Returns the flow of all thermal atoms, unless some neurons' flows differ from it significantly.
/// The pass must have the momentum flux.
pub(super) fn find_uniform_flow(summaries: &[NeuronSummary]) -> Option<WideVector> {
    let fits = summaries.iter().map(|summary| &summary.flow_fit);
    let mass: f64 = fits.clone().map(|fit| fit.mass).sum();
    if mass == 0.0 {
        return None;
    }
    let momentum = fits.clone().map(|fit| fit.momentum).fold([0.0; 3], add);
    let flow = scale(momentum, 1.0 / mass);

    let mut excess = 0.0;
    let mut variance = 0.0;
    for fit in fits {
        let temperature = fit.compute_temperature().unwrap_or_default();
        let fitted_dof = fit.total_dof - fit.thermal_dof;
        excess += fit.compute_flux_about(flow).compute_trace() - fit.total_dof * temperature;
        variance += 2.0 * fitted_dof * temperature * temperature;
    }
    (excess <= MAX_EXCESS_DEVIATIONS * libm::sqrt(variance)).then_some(flow)
}
