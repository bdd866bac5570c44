//! Settling to convergence: over-relaxed Lloyd iterations, with reviving between them.

use super::mapping_pass::MappingScope;
use super::state::{RngStream, Tracker};
use crate::error::Error;
use crate::memory::Memory;
use crate::number::Number;
use crate::passes::Passes;
use crate::pieces::iter_neuron_pieces;
use crate::revive::revive_neurons;
use crate::sampler::KeyedRng;
use crate::scalar::{Scalar, narrow, widen};
use crate::vector::{add, scale};

/// The maximum number of passes in one settling loop, which bounds the time of a frame.
pub(super) const MAX_PASS_COUNT: usize = 60;
/// A map has fully converged when a pass reduces the mean squared error (MSE) by at most MSE /
/// 1500.
pub(super) const CONVERGENCE_DIVISOR: i64 = 1500;
/// The number of passes that the neighbours of a revived neuron need to adjust. Reviving runs at
/// this interval, and stops this number of passes before the last.
const REVIVE_INTERVAL_PASSES: usize = 4;
/// During settling, a neuron is moved if removing it costs under this percentage of the error of
/// the neuron that it would split. The passes that follow recover part of the cost.
const SETTLING_REVIVE_COST_PERCENT: i64 = 80;
/// The step of a neuron, relative to the step to its centroid. It about halves the number of
/// passes.
const OVER_RELAXATION_PERCENT: i64 = 180;

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Maps the settle sample until a pass reduces the mean squared error (MSE) by at most
    /// MSE / `convergence_divisor` and no neuron is revived.
    pub(super) fn settle_until_converged<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        convergence_divisor: i64,
    ) -> Result<(), P::Error> {
        let has_stalled = |previous_error: Option<S::Wide>, error: S::Wide| {
            let divisor = S::Wide::from_integer(convergence_divisor);
            previous_error.is_some_and(|previous_error| (previous_error - error) * divisor <= error)
        };
        let mut rng = self.create_rng(RngStream::Settle);
        let mut max_cost_ratio = S::Wide::from_percent(SETTLING_REVIVE_COST_PERCENT);
        let mut previous_error = None;
        let mut error_before_last_revival = None;
        for pass in 1..=MAX_PASS_COUNT {
            let quality = self.run_mapping_pass(passes, MappingScope::SettleSample)?;
            let error = quality.mean_squared_error;
            let has_converged = has_stalled(previous_error, error);
            previous_error = Some(error);

            let has_lost_neurons = quality.active_neuron_count < self.neurons.len();
            let is_revival_due = (has_converged || pass % REVIVE_INTERVAL_PASSES == 0)
                && pass + REVIVE_INTERVAL_PASSES < MAX_PASS_COUNT;
            let mut revived_count = 0;
            if self.settings.revive && has_lost_neurons {
                revived_count = self.revive_neurons(passes, S::Wide::ZERO, &mut rng)?;
            } else if self.settings.revive && is_revival_due {
                // Moving active neurons can increase the error. Once it stops paying off, only lost
                // neurons move.
                if has_stalled(error_before_last_revival, error) {
                    max_cost_ratio = S::Wide::ZERO;
                }
                error_before_last_revival = Some(error);
                revived_count = self.revive_neurons(passes, max_cost_ratio, &mut rng)?;
            }

            if revived_count > 0 {
                previous_error = None;
            } else if has_converged {
                break;
            } else if pass < MAX_PASS_COUNT {
                self.over_relax();
            }
        }
        Ok(())
    }

    /// Applies [`revive_neurons`] to this map, and returns the number of neurons that it moved.
    pub(super) fn revive_neurons(
        &mut self,
        passes: &mut impl Passes<S>,
        max_cost_ratio: S::Wide,
        rng: &mut KeyedRng,
    ) -> Result<usize, Error> {
        revive_neurons::<S, M>(
            &mut self.neurons,
            max_cost_ratio,
            &self.statistics.bounds(),
            rng,
            |neuron_index| passes.on_relocation(neuron_index),
        )
    }

    /// Moves each neuron from its site past its centroid.
    fn over_relax(&mut self) {
        let factor = S::Wide::from_percent(OVER_RELAXATION_PERCENT);
        let all_pieces = iter_neuron_pieces(&self.sites, &self.moments, &self.scales, 0);
        for (pieces, neuron) in all_pieces.zip(self.neurons.iter_mut()) {
            let step = scale(pieces.compute_spatial_moments::<M>().offset, factor);
            neuron.position = narrow(add(widen(pieces.site), step));
        }
    }
}
