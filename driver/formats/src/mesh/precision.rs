//! The floating-point precision in which vertices are written.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::ops::Range;

use kohort_core::Point;
use kohort_core::point::{Bounds, magnitude};

/// Coordinates up to this multiple of a mesh's size cost at most two bits of precision.
const MAX_COORDINATE_RATIO: f64 = 4.0;
/// The sizes of a mesh that are safely within the range of `f32`.
const SINGLE_PRECISION_SIZES: Range<f64> = 1e-30..1e30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precision {
    Single,
    Double,
}

impl Precision {
    /// Selects single precision, unless that would lose detail of `vertices`.
    pub fn from_vertices(vertices: &[Point<f64>]) -> Self {
        let bounds = Bounds::from_points(vertices.iter().copied());
        let size = magnitude(bounds.extent());
        let is_near_origin = bounds.magnitude() <= MAX_COORDINATE_RATIO * size;
        let is_in_range = size == 0.0 || SINGLE_PRECISION_SIZES.contains(&size);
        if is_near_origin && is_in_range {
            Self::Single
        } else {
            Self::Double
        }
    }

    /// Formats `point` with the fewest digits that preserve it in this precision.
    pub fn format_point(self, point: Point<f64>) -> impl Display {
        let [x, y, z] = point;
        fmt::from_fn(move |formatter| match self {
            Self::Single => write!(formatter, "{:?} {:?} {:?}", x as f32, y as f32, z as f32),
            Self::Double => write!(formatter, "{x:?} {y:?} {z:?}"),
        })
    }

    /// Writes the coordinates of `points` as little-endian floats.
    pub fn write_points(self, points: &[Point<f64>], output: &mut impl Write) -> io::Result<()> {
        for &coordinate in points.as_flattened() {
            match self {
                Self::Single => output.write_all(&(coordinate as f32).to_le_bytes())?,
                Self::Double => output.write_all(&coordinate.to_le_bytes())?,
            }
        }
        Ok(())
    }
}
