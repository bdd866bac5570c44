//! The scalar type and the size of the map, as the crate's features select them.

use kohort_core::{Settings, Shape, small};

#[cfg(feature = "float")]
pub type Real = f32;
#[cfg(not(feature = "float"))]
pub type Real = kohort_core::Fixed;

const NEURONS_PER_AXIS: u32 = if cfg!(feature = "large") { 6 } else { 4 };
pub const NEURON_COUNT: usize = NEURONS_PER_AXIS.pow(3) as usize;
/// A training sample that leaves the small map within its RAM limit.
const PREFERRED_SAMPLE_SIZE: usize = 128;
/// Training needs at least one atom for each neuron.
const SAMPLE_SIZE: usize = if NEURON_COUNT < PREFERRED_SAMPLE_SIZE {
    PREFERRED_SAMPLE_SIZE
} else {
    NEURON_COUNT
};

pub type MapMemory = small!(neurons: NEURON_COUNT, sample: SAMPLE_SIZE);

pub fn create_settings() -> Settings<Real> {
    Settings::new(Shape::Grid([NEURONS_PER_AXIS; 3]))
}
