//! The state of a neuron, and its results for a frame.

use core::array::from_fn;

use crate::number::compute_fraction;
use crate::scalar::Scalar;
use crate::vector::Point;

/// The state that a neuron keeps from one frame to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NeuronState<S> {
    /// The position.
    pub position: Point<S>,
    /// The root-mean-square distance of the neuron's atoms from `position`.
    pub spread: S,
    /// The number of atoms that the neuron won.
    pub count: u64,
}

impl<S: Scalar> NeuronState<S> {
    pub(crate) fn from_position(position: Point<S>) -> Self {
        Self {
            position,
            ..Self::default()
        }
    }

    /// Moves the neuron by the fraction `alpha` of its distance to `target`.
    #[inline]
    pub(crate) fn move_toward(&mut self, target: Point<S>, alpha: S) {
        self.position = from_fn(|axis| self.position[axis].lerp(target[axis], alpha));
    }

    /// Computes this neuron's term in the mean squared error of a frame of `atom_count` atoms.
    pub(crate) fn compute_error(&self, atom_count: u64) -> S::Wide {
        compute_fraction::<S::Wide>(self.count, atom_count)
            * self.spread.widen()
            * self.spread.widen()
    }
}

/// Counts the atoms that `neurons` won.
pub(crate) fn count_atoms<S>(neurons: &[NeuronState<S>]) -> u64 {
    neurons.iter().map(|neuron| neuron.count).sum()
}

/// The temperature of a group of atoms, with their flow removed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TemperatureEstimate<S: Scalar> {
    /// Σ m|v − u|² per degree of freedom: k<sub>B</sub>T, in units of mass times speed squared.
    pub temperature: S::Wide,
    /// The number of degrees of freedom that the estimate is based on.
    pub dof: S::Wide,
}

/// The results of a neuron for one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Neuron<S: Scalar> {
    /// The position when the atoms were mapped.
    pub site: Point<S>,
    /// The position after the frame. With settling, it is the centroid of the neuron's atoms.
    pub position: Point<S>,
    /// The number of atoms that the neuron won; 0 if it is lost.
    pub count: u64,
    /// The root-mean-square distance of the atoms from `position`.
    pub spread: S,
    /// The total mass of the atoms.
    pub mass: S::Wide,
    /// The velocity of the atoms' centre of mass.
    pub velocity: Point<S>,
    /// The mass-weighted root-mean-square speed of the atoms that are not held, relative to their
    /// flow.
    pub thermal_speed: S,
    /// The temperature of the atoms, or `None` if they have too few degrees of freedom.
    pub temperature_estimate: Option<TemperatureEstimate<S>>,
}
