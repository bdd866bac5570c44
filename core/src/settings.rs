//! The user's settings for a map.

use crate::error::Error;
use crate::lattice::{Lattice, Shape};
use crate::scalar::Scalar;

/// The default learning rate of the draws in later frames.
const DEFAULT_ALPHA_PERCENT: i64 = 1;
/// Without settling, the draws alone must keep the neurons on the atoms.
const DRAWS_PER_NEURON_WITHOUT_SETTLING: usize = 8;
/// Settling does most of the work of the draws, so it needs far fewer.
const NEURONS_PER_DRAW_WITH_SETTLING: usize = 4;

/// How the neurons are positioned before training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Initialization {
    /// The lattice is fitted to the atoms.
    #[default]
    Fitted,
    /// The positions are uniformly random in the bounding box of the atoms.
    Random,
}

/// Whether atoms with exactly zero velocity count in a neuron's temperature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RestingAtoms {
    /// They count like any other atoms.
    #[default]
    Include,
    /// They do not count, since they are probably held. They still count in the system temperature.
    Exclude,
}

/// The settings for training on the first frame. A value of `None` scales with the lattice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Training<S> {
    /// The initial positions of the neurons.
    pub init: Initialization,
    /// Overrides [`Schedule::iterations`](crate::Schedule::iterations).
    pub iterations: Option<u64>,
    /// Overrides [`Schedule::alpha`](crate::Schedule::alpha).
    pub alpha: Option<S>,
    /// Overrides [`Schedule::phi`](crate::Schedule::phi).
    pub phi: Option<S>,
    /// Overrides [`Schedule::alpha_interval`](crate::Schedule::alpha_interval).
    pub alpha_interval: Option<u64>,
    /// Overrides [`Schedule::radius`](crate::Schedule::radius).
    pub radius: Option<u32>,
    /// Overrides [`Schedule::radius_interval`](crate::Schedule::radius_interval).
    pub radius_interval: Option<u64>,
}

/// The settings of a [`Tracker`](crate::Tracker).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings<S> {
    /// The shape of the lattice.
    pub shape: Shape,
    /// The seed of all random numbers.
    pub seed: u64,
    /// The degrees of freedom that a group's own flow removes from its temperature: 2 or 3.
    pub dimension: u8,
    /// The settings for training on the first frame.
    pub training: Training<S>,
    /// The number of speed-weighted draws in each later frame; see [`Self::draw_count`].
    pub samples: Option<u32>,
    /// The learning rate of those draws.
    pub alpha: S,
    /// Whether each neuron moves to the centroid of its atoms.
    pub settle: bool,
    /// Whether lost and redundant neurons move to where the error is largest.
    pub revive: bool,
}

impl<S: Scalar> Settings<S> {
    /// Returns the default settings for a three-dimensional system.
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            seed: 1,
            dimension: 3,
            training: Training::default(),
            samples: None,
            alpha: S::from_percent(DEFAULT_ALPHA_PERCENT),
            settle: true,
            revive: true,
        }
    }

    /// Returns the number of draws in each later frame: [`Self::samples`], or by default one for
    /// every four neurons with settling and eight for each neuron without.
    pub fn draw_count(&self, lattice: &Lattice) -> usize {
        match self.samples {
            Some(samples) => samples as usize,
            None if self.settle => lattice
                .neuron_count()
                .div_ceil(NEURONS_PER_DRAW_WITH_SETTLING),
            None => DRAWS_PER_NEURON_WITHOUT_SETTLING * lattice.neuron_count(),
        }
    }

    /// Returns [`Error::Setting`] for the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        self.shape.to_lattice()?;
        let is_learning_rate = |alpha| (S::ZERO..=S::ONE).contains(&alpha);
        if !is_learning_rate(self.alpha) {
            return Err(Error::Setting("alpha must be in 0..=1"));
        }
        if !self.training.alpha.is_none_or(is_learning_rate) {
            return Err(Error::Setting("training.alpha must be in 0..=1"));
        }
        if !self
            .training
            .phi
            .is_none_or(|phi| (S::ZERO..=S::MAX_MAGNITUDE).contains(&phi))
        {
            return Err(Error::Setting("training.phi must be in 0..=MAX_MAGNITUDE"));
        }
        if !(2..=3).contains(&self.dimension) {
            return Err(Error::Setting("dimension must be 2 or 3"));
        }
        Ok(())
    }
}
