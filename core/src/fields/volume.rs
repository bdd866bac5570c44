//! The volume that a neuron's matter fills.
//!
//! It is the neuron's exact Voronoi cell if the atoms fill that. At a free surface they do not, and
//! the volume follows from the covariance of their positions.

use core::array::from_fn;

use super::flow_fit::RANK_TOLERANCE;
use super::polytope::Polytope;
use super::summary::MatterShape;
use super::voronoi::SiteIndex;
use crate::bounds::Bounds;
use crate::scalar::Scalar;
use crate::vector::{add, sub};

/// The volume over √det(covariance), in 2D and in 3D, for a cell with one flat free side. It is 12
/// for a square and 12.47 for a hexagon; 41.6 for a cube and 45.4 for a truncated octahedron.
const SURFACE_SHAPE_FACTORS: [f64; 2] = [12.15, 43.2];
/// The largest such ratio for a filled cell, with a margin for a density that varies within it.
const MAX_FILLED_SHAPE_FACTORS: [f64; 2] = [12.9, 47.0];
/// A cell of n atoms also counts as filled if it exceeds that by up to exp(this / √n), which is
/// 3.5 standard deviations for an ideal gas.
const FILLING_TOLERANCE: f64 = 2.5;
/// No point of a convex body is over √15 standard deviations from its centroid.
const MAX_EXTENT_DEVIATIONS: f64 = 4.0;
/// With fewer atoms, the covariance may understate the extent of the cell by far.
const MIN_RELIABLE_ATOM_COUNT: f64 = 24.0;
/// The cell of so few atoms may extend to this multiple of the distance to the nearest site.
const MAX_EXTENT_SITE_DISTANCES: f64 = 3.0;
/// The thickness of a 2D cell over its width. It is small, so that it adds little to the radius.
const LAYER_ASPECT_RATIO: f64 = 1.0 / 64.0;
/// Most neighbours of a cell lie within this multiple of its spread.
pub(super) const NEIGHBOUR_RADIUS_SPREADS: f64 = 3.7;

/// Computes the volume of the `matter` of `neuron`, or its area in 2D. Returns NaN if its atoms
/// neither fill its cell nor span a volume.
pub(super) fn compute_volume(
    index: &SiteIndex,
    neuron: usize,
    matter: &MatterShape,
    dimension: usize,
    polytope: &mut Polytope,
) -> f64 {
    if matter.atom_count == 0.0 {
        return 0.0;
    }
    let mut spread = libm::sqrt(matter.covariance.compute_trace());
    let mut min_half_width = 0.0;
    if matter.atom_count < MIN_RELIABLE_ATOM_COUNT {
        let site_distance = index.find_nearest_distance(neuron, f32::MAX_MAGNITUDE.into());
        min_half_width = MAX_EXTENT_SITE_DISTANCES * site_distance;
        spread = spread.max(0.5 * site_distance);
    }
    let bounds = create_bounds(matter, MAX_EXTENT_DEVIATIONS, min_half_width, dimension);
    let radius = NEIGHBOUR_RADIUS_SPREADS * spread;
    let is_bounded = index
        .compute_cell(neuron, &bounds, radius, polytope)
        .is_ok()
        && !polytope.touches_box(dimension);

    let extent = estimate_extent(matter, dimension);
    if is_bounded {
        let cell_volume = polytope.compute_volume() / get_thickness(&bounds, dimension);
        let free_atom_count = matter.atom_count - dimension as f64;
        let is_filled = extent.is_none_or(|extent| {
            let tolerance = libm::exp(FILLING_TOLERANCE / libm::sqrt(free_atom_count));
            cell_volume <= MAX_FILLED_SHAPE_FACTORS[dimension - 2] * extent * tolerance
        });
        if is_filled {
            return cell_volume;
        }
    }
    extent.map_or(f64::NAN, |extent| {
        SURFACE_SHAPE_FACTORS[dimension - 2] * extent
    })
}

/// Creates the box around `matter` that extends by `deviation_count` standard deviations and at
/// least `min_half_width`. In 2D, it is a layer around the site.
pub(super) fn create_bounds(
    matter: &MatterShape,
    deviation_count: f64,
    min_half_width: f64,
    dimension: usize,
) -> Bounds<f64> {
    let mut half_widths: [f64; 3] = from_fn(|axis| {
        let deviation = libm::sqrt(matter.covariance.0[axis][axis]);
        (deviation_count * deviation).max(min_half_width)
    });
    let mut centre = matter.centroid;
    if dimension == 2 {
        half_widths[2] = LAYER_ASPECT_RATIO * half_widths[0].max(half_widths[1]);
        centre[2] = 0.0;
    }
    Bounds {
        low: sub(centre, half_widths),
        high: add(centre, half_widths),
    }
}

/// Returns the divisor that converts the volume of a polytope in `bounds` to `dimension`
/// dimensions.
fn get_thickness(bounds: &Bounds<f64>, dimension: usize) -> f64 {
    if dimension == 2 {
        bounds.extent()[2]
    } else {
        1.0
    }
}

/// Estimates √det of the covariance of the region that the atoms are drawn from. Returns `None` if
/// they span no volume.
fn estimate_extent(matter: &MatterShape, dimension: usize) -> Option<f64> {
    let count = matter.atom_count;
    let tolerance = RANK_TOLERANCE * matter.covariance.compute_trace();
    let rank = matter
        .covariance
        .invert_semidefinite(dimension, tolerance)
        .rank;
    if count <= dimension as f64 + 1.0 || rank < dimension {
        return None;
    }
    let sample_bias: f64 = (1..=dimension)
        .map(|k| (count - k as f64) / count)
        .product();
    Some(libm::sqrt(
        matter.covariance.compute_determinant(dimension) / sample_bias,
    ))
}
