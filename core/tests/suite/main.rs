//! The tests of the core. They are one program, so that the kernels are compiled once.

mod classes_and_tiers;
mod common;
mod fields;
mod fixed;
mod refinement;
mod sampler;
mod search;
#[cfg(feature = "surface")]
mod surface;
mod tracking;
