//! Deciding which neurons' paths are discontinuous between two frames.

use super::matrix::WideVector;
use super::summary::NeuronSummary;
use crate::cell::Cell;
use crate::neuron::NeuronState;
use crate::scalar::widen;
use crate::vector::{add, dot, scale, sub};

/// A neuron that moves by over this multiple of its spread has left most of its atoms, unless they
/// moved with it. Adjacent neurons are two spreads apart.
const MAX_STEP_SPREADS: f64 = 1.25;
/// That limit is kept within these multiples of the typical atom's spread, since a neuron of one
/// atom has no spread, and one of a vapour spans several bodies.
const STEP_LIMIT_RANGE: [f64; 2] = [0.5, 3.0];

/// The neurons in two consecutive frames.
pub(super) struct FrameStep<'a> {
    /// The states after the previous frame, moved with the cell's deformation.
    pub previous: &'a [NeuronState<f32>],
    pub current: &'a [NeuronState<f32>],
    pub summaries: &'a [NeuronSummary],
    pub cell: &'a Cell<f32>,
}

/// The motion that the neurons share.
struct CommonMotion {
    /// The mean step.
    drift: WideVector,
    /// The time that best explains the steps by the flow.
    interval: f64,
}

impl FrameStep<'_> {
    /// Sets `is_relocated` also for each neuron that settled on other matter than it had.
    pub fn mark_jumps(&self, is_relocated: &mut [bool]) {
        let motion = self.estimate_common_motion(is_relocated);
        let typical_spread = self.compute_typical_spread();
        let [min_limit, max_limit] = STEP_LIMIT_RANGE.map(|multiple| multiple * typical_spread);
        for (neuron, is_relocated) in is_relocated.iter_mut().enumerate() {
            let spread = self.previous[neuron]
                .spread
                .max(self.current[neuron].spread);
            let limit = (MAX_STEP_SPREADS * f64::from(spread)).clamp(min_limit, max_limit);
            let step = self.compute_step(neuron);
            let is_explained_by = |expected_step| {
                let residual = sub(step, expected_step);
                dot(residual, residual) <= limit * limit
            };
            let is_continuous = is_explained_by([0.0; 3])
                || is_explained_by(motion.drift)
                || is_explained_by(scale(self.get_flow(neuron), motion.interval));
            *is_relocated |= !is_continuous;
        }
    }

    /// Fits the steps of the neurons that were not relocated, weighted by their atoms.
    fn estimate_common_motion(&self, is_relocated: &[bool]) -> CommonMotion {
        let mut step_sum = [0.0; 3];
        let mut atom_count = 0.0;
        let mut projection_sum = 0.0;
        let mut squared_flow_sum = 0.0;
        for (neuron, state) in self.current.iter().enumerate() {
            if is_relocated[neuron] {
                continue;
            }
            let weight = state.count as f64;
            let step = self.compute_step(neuron);
            let flow = self.get_flow(neuron);
            step_sum = add(step_sum, scale(step, weight));
            atom_count += weight;
            projection_sum += weight * dot(step, flow);
            squared_flow_sum += weight * dot(flow, flow);
        }
        CommonMotion {
            drift: scale(step_sum, 1.0 / f64::max(atom_count, 1.0)),
            interval: projection_sum / squared_flow_sum.max(f64::MIN_POSITIVE),
        }
    }

    /// Computes the harmonic mean of the spread over the atoms, which sparse matter hardly affects.
    fn compute_typical_spread(&self) -> f64 {
        let mut inverse_sum = 0.0;
        let mut atom_count = 0.0;
        for state in self.current.iter().filter(|state| state.spread > 0.0) {
            inverse_sum += state.count as f64 / f64::from(state.spread);
            atom_count += state.count as f64;
        }
        atom_count / f64::max(inverse_sum, f64::MIN_POSITIVE)
    }

    fn get_flow(&self, neuron: usize) -> WideVector {
        let fit = &self.summaries[neuron].flow_fit;
        if fit.mass > 0.0 {
            fit.compute_flow()
        } else {
            [0.0; 3]
        }
    }

    /// Computes the displacement of `neuron`, to the nearest periodic image.
    fn compute_step(&self, neuron: usize) -> WideVector {
        let previous = widen(self.previous[neuron].position);
        self.cell
            .find_nearest_image(sub(widen(self.current[neuron].position), previous))
    }
}
