//! Computing a record's fields: the built-in ones, the configured properties, and the outliers.

mod builtin;
mod kept_atoms;
mod known_quantities;
mod outliers;
mod properties;
mod property_source;
mod reductions;
mod virial;

pub(crate) use builtin::MappedFrame;
pub(crate) use known_quantities::{KnownQuantities, TemperatureScale};
pub(crate) use outliers::gather_outliers;
pub(crate) use properties::Properties;
pub(crate) use property_source::PropertyInput;
