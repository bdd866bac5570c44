//! Starting a map: choosing its lattice, initializing it, and training it on a sample.

use super::settling::CONVERGENCE_DIVISOR;
use super::state::{RngStream, Tracker};
use crate::bounds::Bounds;
use crate::error::Error;
use crate::kohonen::Schedule;
use crate::lattice::{Lattice, Shape};
use crate::lattice_init::{compute_robust_extent, initialize_lattice, unwrap_clusters};
use crate::memory::{List, Memory};
use crate::neuron::NeuronState;
use crate::number::Number;
use crate::passes::Passes;
use crate::scalar::Scalar;
use crate::settings::Initialization;
use crate::vector::{Point, magnitude};

/// The lattice is chosen from a sample of the size for this number of neurons, which is ample for
/// three extents.
const SHAPE_SAMPLE_NEURON_COUNT: usize = 64;
/// The extent of a smaller sample is mostly chance.
const MIN_SHAPE_SAMPLE_SIZE: usize = 17;

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Trains the map from scratch on the current frame.
    pub(super) fn train_map<P: Passes<S>>(&mut self, passes: &mut P) -> Result<(), P::Error> {
        let lattice = self.resolve_lattice(passes)?;
        self.with_uniform_sample(passes, lattice.neuron_count(), &|tracker, sample| {
            tracker.train_on_sample(lattice, sample)
        })?;
        for neuron_index in 0..lattice.neuron_count() {
            passes.on_relocation(neuron_index);
        }
        if self.settings.settle && self.statistics.atom_count() > 0 {
            self.settle_until_converged(passes, CONVERGENCE_DIVISOR)?;
        }
        Ok(())
    }

    fn train_on_sample(&mut self, lattice: Lattice, sample: &mut [Point<S>]) -> Result<(), Error> {
        self.neurons
            .refill(lattice.neuron_count(), NeuronState::default())?;
        if sample.is_empty() {
            return Ok(());
        }
        let mut rng = self.create_rng(RngStream::Train);
        match self.settings.training.init {
            Initialization::Fitted => {
                self.unwrap_sample(sample);
                initialize_lattice::<S, M>(&lattice, &mut self.neurons, sample);
            }
            Initialization::Random => {
                let bounds = Bounds::from_points(sample.iter().copied());
                for neuron in self.neurons.iter_mut() {
                    neuron.position = rng.next_point(&bounds);
                }
            }
        }
        let schedule = Schedule::new(&self.settings.training, &lattice);
        schedule.train_neurons::<M>(&lattice, &mut self.neurons, sample, &mut rng)
    }

    /// Returns the lattice, and chooses it first if there is none.
    ///
    /// The choice uses a separate sample, so that requesting the resulting grid gives the same map.
    fn resolve_lattice<P: Passes<S>>(&mut self, passes: &mut P) -> Result<Lattice, P::Error> {
        if self.lattice.is_none() {
            match self.settings.shape {
                Shape::Grid(grid) => self.lattice = Some(Lattice::new(grid)?),
                Shape::Count(count) | Shape::Proportional(count) => self.with_uniform_sample(
                    passes,
                    SHAPE_SAMPLE_NEURON_COUNT,
                    &|tracker, sample| {
                        tracker.unwrap_sample(sample);
                        tracker.lattice = Some(Lattice::from_extent(
                            count,
                            tracker.settings.shape.penalty_percent(),
                            tracker.estimate_extent(sample),
                        )?);
                        Ok(())
                    },
                )?,
            }
        }
        Ok(self.lattice.ok_or(Error::Full)?)
    }

    /// Joins the clusters of `sample` that a periodic boundary splits.
    fn unwrap_sample(&self, sample: &mut [Point<S>]) {
        if let Some(cell) = self.cell.as_periodic::<M>() {
            unwrap_clusters(sample, cell);
        }
    }

    /// Estimates the extent of the atoms, or returns that of the space if `sample` is too small or
    /// has none.
    fn estimate_extent(&self, sample: &mut [Point<S>]) -> Point<S::Wide> {
        if sample.len() >= MIN_SHAPE_SAMPLE_SIZE {
            let extent = compute_robust_extent::<S, M>(sample);
            if magnitude(extent) > S::Wide::ZERO {
                return extent;
            }
        }
        let mut extent = match self.cell.as_periodic::<M>() {
            Some(cell) if cell.periodic() == [true; 3] => cell.edge_lengths(),
            _ => [S::Wide::ONE; 3],
        };
        if self.settings.dimension == 2 {
            extent[2] = S::Wide::ZERO;
        }
        extent
    }
}
