//! Preparing a frame for mapping: its cell, dimension, selection, masses and degrees of freedom.

mod atom_values;
mod cell_resolver;
mod dimension;
mod grains;
mod kind_values;
mod kinds;
mod mass_resolver;
mod mass_rules;
mod origin;
mod partition;
mod positions;
mod prepared_frame;
mod preprocessor;
mod selection;
mod shift;
mod velocities;

pub(crate) use dimension::infer_dimension_from_motion;
pub(crate) use kind_values::{UNKNOWN_DOF_MARK, UNKNOWN_MASS_MARK};
pub(crate) use kinds::has_kinds;
pub use mass_resolver::MassResolver;
pub use partition::LocalPartition;
pub use prepared_frame::PreparedFrame;
pub use preprocessor::Preprocessor;
