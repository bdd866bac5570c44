//! The steps of one frame.

use super::mapping_pass::MappingScope;
use super::state::{RngStream, Tracker};
use crate::cell::Cell;
use crate::error::Error;
use crate::memory::{List, Memory, supports_images};
use crate::number::Number;
use crate::passes::Passes;
use crate::sampler::StratifiedSample;
use crate::scalar::{Scalar, narrow, widen};
use crate::sites::PeriodicImage;
use crate::vector::sub;

/// Between frames, a neuron is moved if removing it costs under this percentage of the error of the
/// neuron that it would split. No settling loop follows, so the gain must be certain.
const TRACKING_REVIVE_COST_PERCENT: i64 = 40;

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Updates the map for the next frame, whose atoms lie in `cell` and are read through `passes`.
    pub fn track<P: Passes<S>>(&mut self, cell: &Cell<S>, passes: &mut P) -> Result<(), P::Error> {
        self.begin_frame(cell, passes)?;
        self.update_map(passes)?;
        self.frame_count += 1;
        Ok(())
    }

    /// Validates the frame, and moves the neurons into its `cell`.
    #[inline(always)]
    pub(crate) fn begin_frame<P: Passes<S>>(
        &mut self,
        cell: &Cell<S>,
        passes: &mut P,
    ) -> Result<(), P::Error> {
        self.update_statistics(cell, passes)?;
        self.update_cell(cell);
        Ok(())
    }

    /// Trains or updates the map. The last pass maps the entire frame.
    #[inline(always)]
    pub(crate) fn update_map<P: Passes<S>>(&mut self, passes: &mut P) -> Result<(), P::Error> {
        if self.neurons.iter().all(|neuron| neuron.count == 0) {
            self.train_map(passes)?;
            self.run_mapping_pass(passes, MappingScope::Frame)?;
            Ok(())
        } else {
            self.follow_atoms(passes)
        }
    }

    /// Validates the frame, and computes its statistics with weights in the right unit.
    fn update_statistics<P: Passes<S>>(
        &mut self,
        cell: &Cell<S>,
        passes: &mut P,
    ) -> Result<(), P::Error> {
        if !supports_images::<M>() && cell.periodic() != [false; 3] {
            return Err(Error::Cell("needs a memory with capacity for periodic images").into());
        }
        self.statistics = passes.compute_statistics(self.speed_unit)?;
        if self.statistics.atom_count() > S::MAX_ATOM_COUNT {
            return Err(Error::TooManyAtoms.into());
        }
        // This rejects atoms that cannot be wrapped, before any neuron changes.
        self.compute_max_coordinate(cell)?;
        if let Some(speed_unit) = self.statistics.speed_unit::<S>()
            && speed_unit != self.speed_unit
        {
            self.speed_unit = speed_unit;
            self.statistics = passes.compute_statistics(speed_unit)?;
        }
        Ok(())
    }

    /// Replaces the cell, and moves the neurons with its deformation.
    fn update_cell(&mut self, cell: &Cell<S>) {
        if let Some(cell) = cell.as_periodic::<M>()
            && let Some(deform) = self.cell.find_deformation(cell)
        {
            for neuron in self.neurons.iter_mut() {
                neuron.position = deform(neuron.position);
            }
        }
        self.cell = *cell;
    }

    /// Updates a trained map: revives, adapts, maps, and reconverges if necessary.
    fn follow_atoms<P: Passes<S>>(&mut self, passes: &mut P) -> Result<(), P::Error> {
        if self.settings.revive && self.statistics.atom_count() > 0 {
            let mut rng = self.create_rng(RngStream::Revive);
            self.revive_neurons(
                passes,
                S::Wide::from_percent(TRACKING_REVIVE_COST_PERCENT),
                &mut rng,
            )?;
        }
        self.adapt_to_draws(passes)?;
        let quality = self.run_mapping_pass(passes, MappingScope::Frame)?;
        if self.settings.settle && self.needs_reconvergence(&quality) {
            self.reconverge(passes, quality)?;
            self.run_mapping_pass(passes, MappingScope::Frame)?;
        }
        Ok(())
    }

    /// Moves the winner of each speed-weighted draw toward the drawn atom, at the rate `alpha`.
    #[inline(never)]
    fn adapt_to_draws<P: Passes<S>>(&mut self, passes: &mut P) -> Result<(), P::Error> {
        let draw_count = self.draw_count();
        if draw_count == 0 || self.statistics.atom_count() == 0 {
            return Ok(());
        }
        let sample = StratifiedSample::by_speed::<S>(
            draw_count,
            &self.statistics,
            self.create_rng(RngStream::Adapt),
        );
        let mut positions = M::Sample::default();
        self.draw_positions(passes, &sample, &mut positions)?;
        let mut winners = M::Sample::default();
        winners.resize(draw_count, 0)?;
        self.wrap_neurons();
        self.sites.search_with_images(
            &self.neurons,
            &self.cell,
            &mut self.search_radius,
            |sites| passes.find_winners(sites.positions(), &positions, &mut winners),
        )?;

        for (&position, &winner) in positions.iter().zip(winners.iter()) {
            let image = PeriodicImage::from_site(self.sites.images(), winner);
            let target = if supports_images::<M>() && !image.is_primary() {
                narrow(sub(widen(position), image.compute_shift(&self.cell)))
            } else {
                position
            };
            self.neurons[image.neuron_index as usize].move_toward(target, self.settings.alpha);
        }
        Ok(())
    }
}
