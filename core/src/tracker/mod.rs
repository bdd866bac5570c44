//! The method: train on the first frame; then revive, adapt, map and settle on each later one.
//!
//! [`state`] defines [`Tracker`], and each other module adds one step to it. From the top down:
//! [`tracking`] runs a frame, [`reconvergence`] recovers from large changes, [`training`] starts
//! the map, [`settling`] iterates [`mapping_pass`], and [`sampling`] draws atoms.

mod mapping_pass;
mod reconvergence;
mod sampling;
mod settling;
mod state;
mod tracking;
mod training;

pub(crate) use state::RngStream;
pub use state::Tracker;
