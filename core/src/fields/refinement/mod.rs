//! Moving neurons to where temperature, flow or a steering property varies.
//!
//! Each neuron stands for its atoms with one value of each quantity. Refinement minimizes the
//! error that this makes, together with the error in position ([`objective`]). One [`iteration`]
//! measures a sample, fits a linear model to each Voronoi cell ([`channels`], [`cell_model`]),
//! shifts the sites so that the [`faces`] move to where they separate the values best
//! ([`relaxation`]), and splits the worst cells with the most dispensable neurons ([`relocation`]).
//! It runs only while a quantity varies by more than its noise ([`variation`]).

mod cell_model;
mod channels;
mod faces;
mod iteration;
mod objective;
mod refiner;
mod relaxation;
mod relocation;
mod variation;

pub(super) use refiner::{RefinementStart, Refiner, can_refine};
pub(super) use variation::find_varying_quantities;
