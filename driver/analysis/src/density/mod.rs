//! The density surface: an isosurface of a sum of Gaussians, one for each neuron, weighted by
//! count and scaled by spread.

mod field;
mod gaussian;
mod grid;
mod isosurface;
mod surface;

pub use self::surface::{DEFAULT_LEVEL, DensitySurface, validate_level};
