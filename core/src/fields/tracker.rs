//! The steps of one frame of a map that measures fields.

use super::generation::FrameStep;
use super::matrix::{Matrix, WideVector};
use super::measurement::Measurement;
use super::neuron_fields::NeuronFields;
use super::passes::FieldPasses;
use super::polytope::Polytope;
use super::refinement::{RefinementStart, Refiner, can_refine, find_varying_quantities};
use super::terms::TermRequest;
use super::uniform_flow::find_uniform_flow;
use super::volume::compute_volume;
use crate::cell::Cell;
use crate::error::Error;
use crate::executor::Executor;
use crate::lattice::Lattice;
use crate::memory::{List, Memory};
use crate::neuron::NeuronState;
use crate::scalar::narrow;
use crate::settings::{RestingAtoms, Settings};
use crate::sites::is_valid_site;
use crate::tracker::Tracker;
use crate::vector::Point;

/// The settings of a [`FieldTracker`] beyond [`Settings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldSettings {
    /// Whether neurons gather where temperature, flow or a steering property varies.
    pub refine: bool,
    /// Whether to compute [`NeuronFields::thermal_momentum_flux`].
    pub computes_stress: bool,
}

impl Default for FieldSettings {
    fn default() -> Self {
        Self {
            refine: true,
            computes_stress: false,
        }
    }
}

/// The state that a neuron keeps from one frame to the next, beyond [`NeuronState`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NeuronHistory {
    /// The position at which the atoms were mapped. In a refined map, the next frame starts there.
    pub site: Point<f32>,
    /// The number of times that the neuron has been relocated.
    pub generation: u32,
}

/// A self-organizing map that follows a particle system and resolves its fields.
pub struct FieldTracker<M: Memory> {
    tracker: Tracker<f32, M>,
    settings: FieldSettings,

    // With the tracker's state, these two are all that affects the results of the next frame.
    histories: M::PerNeuron<NeuronHistory>,
    is_refined: bool,

    measurement: Measurement<M>,
    volumes: M::PerNeuron<f32>,
    /// The flow of all atoms, if they share one and the stress is computed.
    uniform_flow: Option<WideVector>,
    refiner: Refiner<M>,
    /// The states after the previous frame.
    previous_states: M::PerNeuron<NeuronState<f32>>,
}

impl<M: Memory> FieldTracker<M> {
    /// Creates a map that has seen no frame. Returns [`Error::Setting`] for invalid `settings`.
    pub fn new(settings: Settings<f32>, field_settings: FieldSettings) -> Result<Self, Error> {
        Ok(Self {
            tracker: Tracker::new(settings)?,
            settings: field_settings,
            histories: Default::default(),
            is_refined: false,
            measurement: Measurement::default(),
            volumes: Default::default(),
            uniform_flow: None,
            refiner: Refiner::default(),
            previous_states: Default::default(),
        })
    }

    /// Calls [`Tracker::restore`]. Call [`Self::restore_histories`] next.
    pub fn restore(
        &mut self,
        lattice: Lattice,
        neurons: &[NeuronState<f32>],
        cell: &Cell<f32>,
        frame_count: u64,
    ) -> Result<(), Error> {
        self.tracker.restore(lattice, neurons, cell, frame_count)?;
        self.is_refined = false;
        self.histories
            .refill(neurons.len(), NeuronHistory::default())
    }

    /// Restores the values that [`Self::histories`] and [`Self::is_refined`] had.
    pub fn restore_histories(
        &mut self,
        histories: &[NeuronHistory],
        is_refined: bool,
    ) -> Result<(), Error> {
        let is_valid = |history: &NeuronHistory| is_valid_site(history.site);
        if histories.len() != self.histories.len() || !histories.iter().all(is_valid) {
            return Err(Error::Setting(
                "each restored neuron needs one site, which must be finite and in range",
            ));
        }
        self.histories.copy_from_slice(histories);
        self.is_refined = is_refined && self.settings.refine;
        Ok(())
    }

    /// Calls [`Tracker::set_dimension`].
    pub fn set_dimension(&mut self, dimension: u8) {
        self.tracker.set_dimension(dimension);
    }

    /// Calls [`Tracker::set_resting_atoms`].
    pub fn set_resting_atoms(&mut self, resting_atoms: RestingAtoms) {
        self.tracker.set_resting_atoms(resting_atoms);
    }

    /// Sets whether the ratios of the atoms' masses are right, as they are by default. If not,
    /// their energies neither make them outliers nor steer refinement.
    pub fn set_masses_known(&mut self, are_masses_known: bool) {
        self.measurement.are_masses_known = are_masses_known;
    }

    /// Returns the map, with the results that it has without fields.
    pub fn map(&self) -> &Tracker<f32, M> {
        &self.tracker
    }

    /// Returns the history of each neuron.
    pub fn histories(&self) -> &[NeuronHistory] {
        &self.histories
    }

    /// Returns whether a field varied significantly in the latest frame, so that the next one
    /// continues from the neurons' sites.
    pub fn is_refined(&self) -> bool {
        self.is_refined
    }

    /// Returns the number of outliers in the latest frame.
    pub fn outlier_count(&self) -> u64 {
        self.measurement.outlier_count
    }

    /// Returns the fields of the neuron at `index` in the latest frame.
    ///
    /// # Panics
    ///
    /// If that frame had no such neuron.
    pub fn get_fields(&self, index: usize) -> NeuronFields {
        let summary = &self.measurement.summaries[index];
        let mut fields = NeuronFields::from_summary(summary, self.dimension());
        if self.settings.computes_stress {
            let flux = match self.uniform_flow {
                Some(flow) => Some(summary.flow_fit.compute_flux_about(flow)),
                None => summary.flow_fit.estimate_thermal_flux(),
            };
            fields.thermal_momentum_flux = flux.map(Matrix::to_symmetric);
        }
        fields.volume = self.volumes[index].into();
        fields.generation = self.histories[index].generation;
        fields
    }

    /// Updates the map for the next frame, whose atoms lie in `cell` and are read through `passes`.
    pub fn track<P: FieldPasses>(
        &mut self,
        cell: &Cell<f32>,
        passes: &mut P,
    ) -> Result<(), P::Error> {
        self.begin_frame(cell, passes)?;
        if self.is_refined && can_refine(&self.tracker) {
            for (neuron, history) in self.tracker.neurons.iter_mut().zip(self.histories.iter()) {
                neuron.position = history.site;
            }
            self.refine_and_measure(passes, RefinementStart::RefinedMap)?;
        } else {
            self.tracker
                .update_map(&mut self.measurement.wrap_passes(passes))?;
            self.measurement.complete(&self.tracker, passes)?;
            if self.needs_refinement() {
                self.refine_and_measure(passes, RefinementStart::SettledMap)?;
            }
        }
        self.is_refined = self.needs_refinement();
        if self.settings.computes_stress {
            self.uniform_flow = find_uniform_flow(&self.measurement.summaries);
        }
        self.compute_volumes(passes)?;
        self.update_histories()?;
        self.tracker.frame_count += 1;
        Ok(())
    }

    /// Validates the frame, moves the neurons into its `cell`, and chooses the terms to sum.
    fn begin_frame<P: FieldPasses>(
        &mut self,
        cell: &Cell<f32>,
        passes: &mut P,
    ) -> Result<(), P::Error> {
        let previous_cell = *self.tracker.cell();
        self.tracker.begin_frame(cell, passes)?;
        if let Some(deform) = previous_cell.find_deformation(cell) {
            for history in self.histories.iter_mut() {
                history.site = deform(history.site);
            }
        }
        self.previous_states.clear();
        self.previous_states.append(&self.tracker.neurons)?;
        self.measurement
            .is_relocated
            .refill(self.previous_states.len(), false)?;

        let statistics = self.tracker.statistics();
        let mut request = TermRequest {
            has_velocities: statistics.has_moving_atoms(),
            has_unequal_masses: !statistics.has_uniform_mass(),
            needs_momentum_flux: self.settings.computes_stress,
            ..TermRequest::default()
        };
        if self.settings.refine {
            for (bound, &value) in request
                .property_bounds
                .iter_mut()
                .zip(passes.property_bounds())
            {
                *bound = value;
                request.property_count += 1;
            }
        }
        self.measurement.request = request;
        Ok(())
    }

    fn needs_refinement(&self) -> bool {
        self.settings.refine
            && can_refine(&self.tracker)
            && find_varying_quantities(&self.measurement, self.dimension()).has_any()
    }

    /// Refines the map on a sample, and then measures the entire frame.
    fn refine_and_measure<P: FieldPasses>(
        &mut self,
        passes: &mut P,
        start: RefinementStart,
    ) -> Result<(), P::Error> {
        self.refiner
            .refine_map(&mut self.tracker, &mut self.measurement, passes, start)?;
        let atom_count = self.tracker.statistics().atom_count();
        self.tracker
            .map_selected_atoms(&mut self.measurement.wrap_passes(passes), atom_count)?;
        self.measurement.complete(&self.tracker, passes)
    }

    fn compute_volumes<P: FieldPasses>(&mut self, passes: &mut P) -> Result<(), Error> {
        let dimension = self.dimension();
        let summaries = &self.measurement.summaries[..];
        let site_index = self.measurement.get_site_index(self.tracker.cell());
        let local_neurons = passes.get_local_neurons(summaries.len());
        self.volumes.refill(summaries.len(), 0.0)?;
        let local_volumes = &mut self.volumes[local_neurons.clone()];
        passes
            .executor()
            .for_each_chunk(local_volumes, |start, volumes| {
                let mut polytope = Polytope::default();
                for (neuron, volume) in (local_neurons.start + start..).zip(volumes) {
                    let matter = &summaries[neuron].matter;
                    *volume = compute_volume(&site_index, neuron, matter, dimension, &mut polytope)
                        as f32;
                }
            });
        passes.merge_shares(&mut self.volumes);
        Ok(())
    }

    fn update_histories(&mut self) -> Result<(), Error> {
        let Measurement {
            summaries,
            is_relocated,
            ..
        } = &mut self.measurement;
        if !self.previous_states.is_empty() {
            let step = FrameStep {
                previous: &self.previous_states,
                current: &self.tracker.neurons,
                summaries,
                cell: self.tracker.cell(),
            };
            step.mark_jumps(is_relocated);
        }
        self.histories
            .resize(summaries.len(), NeuronHistory::default())?;
        for (history, summary) in self.histories.iter_mut().zip(summaries.iter()) {
            history.site = narrow(summary.site);
        }
        for (history, &is_relocated) in self.histories.iter_mut().zip(is_relocated.iter()) {
            history.generation = history.generation.saturating_add(is_relocated.into());
        }
        Ok(())
    }

    fn dimension(&self) -> usize {
        self.tracker.settings().dimension.into()
    }
}
