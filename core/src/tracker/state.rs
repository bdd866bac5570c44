//! The state of a tracker, and the results of its latest frame.

use crate::bounds::Bounds;
use crate::cell::Cell;
use crate::error::Error;
use crate::frame_statistics::{FrameStatistics, SpeedUnit};
use crate::lattice::Lattice;
use crate::memory::{List, Memory};
use crate::neuron::{Neuron, NeuronState, TemperatureEstimate, count_atoms};
use crate::number::{Number, Wide};
use crate::pieces::iter_neuron_pieces;
use crate::sampler::KeyedRng;
use crate::scalar::Scalar;
use crate::scales::QuantizationScales;
use crate::settings::{RestingAtoms, Settings};
use crate::site_moments::SiteMoments;
use crate::sites::{Sites, is_valid_site};
use crate::temperature::estimate_system_temperature;
use crate::vector::Point;

/// The independent streams of random numbers in a frame. The discriminants key the generators.
#[derive(Clone, Copy)]
pub(crate) enum RngStream {
    Sample = 0,
    Train = 1,
    Adapt = 2,
    Revive = 3,
    Settle = 4,
    Refine = 5,
}

/// A self-organizing map that follows a particle system.
pub struct Tracker<S: Scalar, M: Memory> {
    pub(super) settings: Settings<S>,
    pub(super) resting_atoms: RestingAtoms,

    // These four fields are all that affects the results of the next frame.
    pub(super) lattice: Option<Lattice>,
    pub(crate) neurons: M::PerNeuron<NeuronState<S>>,
    pub(super) cell: Cell<S>,
    pub(crate) frame_count: u64,

    // Estimates that save a repeated pass when they are right, and change no result.
    pub(super) speed_unit: SpeedUnit,
    pub(super) search_radius: S::Wide,

    // The latest frame.
    pub(super) statistics: FrameStatistics,
    pub(crate) sites: Sites<S, M>,
    pub(crate) scales: QuantizationScales<S>,
    pub(crate) moments: M::PerSite<SiteMoments<S>>,
    /// The atoms to settle on. If too few fit in memory, it is empty and the entire frame is used.
    pub(super) settle_sample: M::SettleSample<Point<S>>,
}

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Creates a map that has seen no frame. Returns [`Error::Setting`] for invalid `settings`.
    pub fn new(settings: Settings<S>) -> Result<Self, Error> {
        settings.validate()?;
        Ok(Self {
            settings,
            resting_atoms: RestingAtoms::default(),
            lattice: None,
            neurons: Default::default(),
            cell: Cell::open(),
            frame_count: 0,
            speed_unit: SpeedUnit::default(),
            search_radius: S::Wide::ZERO,
            statistics: FrameStatistics::default(),
            sites: Sites::new(),
            scales: QuantizationScales::default(),
            moments: Default::default(),
            settle_sample: Default::default(),
        })
    }

    /// Restores the state that a map had after `frame_count` frames, the last of them in `cell`.
    /// Later frames then give the same bits as in that map.
    pub fn restore(
        &mut self,
        lattice: Lattice,
        neurons: &[NeuronState<S>],
        cell: &Cell<S>,
        frame_count: u64,
    ) -> Result<(), Error> {
        if neurons.len() != lattice.neuron_count() {
            return Err(Error::Setting(
                "the number of restored neurons differs from that of the lattice",
            ));
        }
        if !neurons.iter().all(|neuron| is_valid_site(neuron.position)) {
            return Err(Error::Setting(
                "the position of a restored neuron is NaN or out of range",
            ));
        }
        self.neurons.clear();
        self.neurons.append(neurons)?;
        self.sites = Sites::new();
        self.lattice = Some(lattice);
        self.cell = *cell;
        self.frame_count = frame_count;
        Ok(())
    }

    /// Changes [`Settings::dimension`], for input whose dimension is known only later.
    pub fn set_dimension(&mut self, dimension: u8) {
        self.settings.dimension = dimension;
    }

    /// Sets whether atoms with zero velocity count in a neuron's temperature. In fixed point they
    /// always do.
    pub fn set_resting_atoms(&mut self, resting_atoms: RestingAtoms) {
        self.resting_atoms = resting_atoms;
    }

    /// Returns the lattice, or `None` before the first frame.
    pub fn lattice(&self) -> Option<Lattice> {
        self.lattice
    }

    /// Returns the state of each neuron, as [`Self::restore`] takes it.
    pub fn neuron_states(&self) -> &[NeuronState<S>] {
        &self.neurons
    }

    /// Iterates over the neurons of the latest frame, in lattice order.
    pub fn neurons(&self) -> impl Iterator<Item = Neuron<S>> {
        self.neurons_from(0)
    }

    /// Iterates over the neurons from `first_index` on, so that threads can divide the work.
    #[inline]
    pub fn neurons_from(&self, first_index: usize) -> impl Iterator<Item = Neuron<S>> {
        let states = self.neurons.get(first_index..).unwrap_or_default();
        iter_neuron_pieces(&self.sites, &self.moments, &self.scales, first_index)
            .zip(states)
            .map(|(pieces, state)| pieces.to_neuron(state, self.settings.dimension))
    }

    /// Returns the bounding box of the latest frame's atoms, before any wrapping.
    pub fn bounds(&self) -> Bounds<S> {
        self.statistics.bounds()
    }

    /// Computes the root-mean-square distance from an atom to its neuron.
    pub fn rms_error(&self) -> S::Wide {
        let atom_count = count_atoms(&self.neurons);
        let errors = self
            .neurons
            .iter()
            .map(|neuron| neuron.compute_error(atom_count));
        errors.fold(S::Wide::ZERO, |sum, error| sum + error).sqrt()
    }

    /// Computes the temperature of all atoms together, with only their common flow removed.
    pub fn system_temperature(&self) -> Option<TemperatureEstimate<S>> {
        estimate_system_temperature(&self.moments, &self.scales, self.settings.dimension)
    }

    pub(crate) fn settings(&self) -> &Settings<S> {
        &self.settings
    }

    pub(crate) fn cell(&self) -> &Cell<S> {
        &self.cell
    }

    pub(crate) fn frame_count(&self) -> u64 {
        self.frame_count
    }

    pub(crate) fn statistics(&self) -> &FrameStatistics {
        &self.statistics
    }

    /// Returns the number of draws in a later frame. The default is capped at the memory's
    /// capacity.
    pub(crate) fn draw_count(&self) -> usize {
        let draw_count = self
            .lattice
            .map_or(0, |lattice| self.settings.draw_count(&lattice));
        if self.settings.samples.is_some() {
            draw_count
        } else {
            draw_count.min(M::Sample::<u32>::CAPACITY)
        }
    }

    pub(crate) fn create_rng(&self, stream: RngStream) -> KeyedRng {
        KeyedRng::new(self.settings.seed, self.frame_count, stream as u64)
    }

    /// Computes an upper bound on the coordinates of the atoms after wrapping into `cell`.
    pub(super) fn compute_max_coordinate(&self, cell: &Cell<S>) -> Result<S, Error> {
        let bounds = self.statistics.bounds();
        match cell.as_periodic::<M>() {
            Some(cell) => cell.compute_max_wrapped_coordinate(&bounds),
            None => Ok(bounds.magnitude()),
        }
    }

    /// Wraps each neuron into the cell.
    pub(super) fn wrap_neurons(&mut self) {
        for neuron in self.neurons.iter_mut() {
            neuron.position = self.cell.wrap_if_supported::<M>(neuron.position);
        }
    }
}
