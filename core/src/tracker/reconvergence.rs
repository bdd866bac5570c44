//! Reconverging a map after a frame that changed more than one settling pass can follow.

use super::mapping_pass::{MappingQuality, MappingScope};
use super::settling::{CONVERGENCE_DIVISOR, MAX_PASS_COUNT};
use super::state::Tracker;
use crate::memory::{List, Memory};
use crate::number::Number;
use crate::passes::Passes;
use crate::revive::can_split;
use crate::scalar::{Scalar, narrow, widen};
use crate::vector::{Point, add, dot, scale};

/// A frame is reconverged if settling reduces the mean squared error (MSE) by more than MSE / 45.
const LAG_DIVISOR: i64 = 45;
/// A frame is also reconverged if more than 1/200 of the neurons are lost.
const LOST_FRACTION_DIVISOR: usize = 200;
/// Reconvergence ends when a pass reduces the MSE by at most MSE / 300.
const RECONVERGENCE_DIVISOR: i64 = 300;
/// With few atoms per neuron, that divisor is only this multiple of their number. Smaller gains
/// would fit the random arrangement of one frame's atoms.
const DIVISOR_PER_ATOM: i64 = 3;
/// The lattice is translated as a whole while the drift explains more than 1/8 of the lag.
const DRIFT_FRACTION_DIVISOR: i64 = 8;
/// The first translation, relative to the drift. The drift underestimates the displacement.
const INITIAL_DRIFT_MULTIPLE_PERCENT: i64 = 150;
/// The multiple grows by at most this factor in one step, since the secant estimate is noisy.
const MAX_DRIFT_MULTIPLE_GROWTH: i64 = 3;
/// The maximum translation in one step, relative to the drift.
const MAX_DRIFT_MULTIPLE: i64 = 64;

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Returns whether the atoms have changed more than one settling pass can follow.
    pub(super) fn needs_reconvergence(&self, quality: &MappingQuality<S::Wide>) -> bool {
        let lost_count = self.neurons.len() - quality.active_neuron_count;
        let has_many_lost =
            self.settings.revive && LOST_FRACTION_DIVISOR * lost_count > self.neurons.len();
        let is_lagging = quality.mean_squared_lag * S::Wide::from_integer(LAG_DIVISOR)
            > quality.mean_squared_error;
        (has_many_lost || is_lagging) && self.neurons.iter().any(can_split)
    }

    /// Moves the neurons back to the atoms, using a sample. `quality` is that of the latest pass.
    pub(super) fn reconverge<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        mut quality: MappingQuality<S::Wide>,
    ) -> Result<(), P::Error> {
        self.draw_settle_sample(passes)?;
        self.follow_drift(passes, &mut quality)?;
        if self.needs_retraining(&quality) {
            return self.train_map(passes);
        }
        let atoms_per_neuron = self.statistics.atom_count() / self.neurons.len() as u64;
        let divisor = DIVISOR_PER_ATOM * atoms_per_neuron as i64;
        self.settle_until_converged(passes, divisor.clamp(LAG_DIVISOR, RECONVERGENCE_DIVISOR))
    }

    /// Like [`Self::reconverge`], but keeps the arrangement of the sites unless most are lost.
    /// Returns whether the atoms had left the sites, so that those were moved.
    pub(crate) fn realign<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        mut quality: MappingQuality<S::Wide>,
    ) -> Result<bool, P::Error> {
        if !has_drifted(&quality) && !self.needs_retraining(&quality) {
            return Ok(false);
        }
        self.draw_settle_sample(passes)?;
        self.follow_drift(passes, &mut quality)?;
        if self.needs_retraining(&quality) {
            self.train_map(passes)?;
        } else {
            self.translate_from_sites(Point::default());
        }
        Ok(true)
    }

    #[inline(always)]
    fn draw_settle_sample<P: Passes<S>>(&mut self, passes: &mut P) -> Result<(), P::Error> {
        if M::SettleSample::<u32>::CAPACITY > 0 {
            self.with_uniform_sample(passes, self.neurons.len(), &|_, _| Ok(()))?;
        }
        Ok(())
    }

    /// Returns whether most neurons are lost, and may be relocated.
    #[inline(always)]
    fn needs_retraining(&self, quality: &MappingQuality<S::Wide>) -> bool {
        let max_active_count = self.statistics.atom_count().min(self.neurons.len() as u64);
        self.settings.revive && 2 * (quality.active_neuron_count as u64) < max_active_count
    }

    /// Translates the lattice as a whole while the atoms have mostly moved as one body, which keeps
    /// the neurons in order. Updates `quality` with each pass.
    fn follow_drift<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        quality: &mut MappingQuality<S::Wide>,
    ) -> Result<(), P::Error> {
        let mut multiple = S::Wide::from_percent(INITIAL_DRIFT_MULTIPLE_PERCENT);
        for _ in 0..MAX_PASS_COUNT {
            if !has_drifted(quality) {
                break;
            }
            let drift = quality.drift;
            self.translate_from_sites(scale(drift, multiple));
            *quality = self.run_mapping_pass(passes, MappingScope::SettleSample)?;
            // Only the neurons at the surface contribute to the drift, so the translation that
            // cancels it is found by the secant method.
            let cancelled_fraction = S::Wide::ONE - dot(quality.drift, drift) / dot(drift, drift);
            multiple = multiple
                / cancelled_fraction.max(S::Wide::from_ratio(1, MAX_DRIFT_MULTIPLE_GROWTH));
            multiple = multiple.min(S::Wide::from_integer(MAX_DRIFT_MULTIPLE));
        }
        Ok(())
    }

    /// Moves each neuron to its site of the latest pass, plus `translation`.
    fn translate_from_sites(&mut self, translation: Point<S::Wide>) {
        for (sites, neuron) in self.sites.iter_by_neuron(0).zip(self.neurons.iter_mut()) {
            neuron.position = narrow(add(widen(sites.primary_position), translation));
        }
    }
}

/// Returns whether the atoms have moved as one body by more than settling would follow.
#[inline(always)]
fn has_drifted<T: Number>(quality: &MappingQuality<T>) -> bool {
    let squared_drift = dot(quality.drift, quality.drift);
    squared_drift * T::from_integer(DRIFT_FRACTION_DIVISOR) > quality.mean_squared_lag
        && squared_drift * T::from_integer(CONVERGENCE_DIVISOR) > quality.mean_squared_error
}
