//! The layout of a time-dependent H5MD element: a group with three datasets.

/// The dataset of the samples, whose first axis is time.
pub const VALUE: &str = "value";
/// The dataset of each sample's simulation step.
pub const STEP: &str = "step";
/// The dataset of each sample's simulation time.
pub const TIME: &str = "time";

/// Returns the path of the [`VALUE`] dataset of the element at `element_path`.
pub fn get_value_path(element_path: &str) -> String {
    format!("{element_path}/{VALUE}")
}
