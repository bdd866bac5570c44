//! Three-component vectors and their bounding boxes.

pub use crate::bounds::Bounds;
pub use crate::scalar::{narrow, widen};
pub use crate::vector::{Point, add, cross, dot, magnitude, scale, sub};
