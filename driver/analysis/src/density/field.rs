//! The sum of a cluster of Gaussians, sampled on a grid.

use kohort_core::point::Bounds;
use rayon::prelude::*;

use super::gaussian::Gaussian;
use super::grid::RegularGrid;
use super::isosurface::{Isosurface, ScalarVolume};

/// The finest grid spacing, in standard deviations of the median Gaussian.
const MIN_SPACING_SIGMAS: f64 = 0.5;
/// The number of grid points that any cluster may have.
const MIN_GRID_POINT_LIMIT: f64 = 1000.0;
/// The maximum rise of the level function per grid spacing from a periodic boundary.
const CAP_SLOPE: f64 = 0.25;

pub(super) struct NeuronDensity<'a> {
    pub gaussians: &'a [Gaussian],
    pub grid: RegularGrid,
    volume: ScalarVolume,
    /// The neuron with the largest term at each grid point.
    dominant_neurons: Vec<u32>,
}

impl<'a> NeuronDensity<'a> {
    /// Samples the sum of `gaussians` on a grid of at most `points_per_gaussian` for each.
    pub fn new(gaussians: &'a [Gaussian], median_sigma: f64, points_per_gaussian: f64) -> Self {
        let bounds = Bounds::from_points(gaussians.iter().flat_map(Gaussian::corners));
        let max_point_count =
            (points_per_gaussian * gaussians.len() as f64).max(MIN_GRID_POINT_LIMIT);
        let grid =
            RegularGrid::from_bounds(bounds, MIN_SPACING_SIGMAS * median_sigma, max_point_count);
        let point_count = grid.shape.iter().product();
        let mut volume = ScalarVolume {
            shape: grid.shape,
            values: vec![0.0; point_count],
        };
        let mut max_terms = vec![0.0; point_count];
        let mut dominant_neurons = vec![0; point_count];
        for gaussian in gaussians {
            let gaussian = Gaussian {
                sigma: gaussian.sigma.max(grid.spacing),
                ..*gaussian
            };
            let peak = gaussian.compute_peak(median_sigma) as f32;
            grid.for_each_row_in_cutoff(&gaussian, peak, |first_point, row_peak, profile| {
                let start = volume.linear_index(first_point);
                let row = start..start + profile.len();
                let maxima = max_terms[row.clone()]
                    .iter_mut()
                    .zip(&mut dominant_neurons[row.clone()]);
                let points = volume.values[row].iter_mut().zip(maxima);
                for ((sum, (max_term, neuron)), factor) in points.zip(profile) {
                    let term = row_peak * factor;
                    *sum += term;
                    // Unconditional stores let the compiler vectorize the loop.
                    let is_dominant = term > *max_term;
                    *max_term = if is_dominant { term } else { *max_term };
                    *neuron = if is_dominant {
                        gaussian.neuron_index
                    } else {
                        *neuron
                    };
                }
            });
        }
        Self {
            gaussians,
            grid,
            volume,
            dominant_neurons,
        }
    }

    /// Returns the density at the grid point nearest to `position`.
    pub fn get_density(&self, position: [f64; 3]) -> f64 {
        self.volume.values[self.find_nearest_index(position)].into()
    }

    /// Returns the neuron with the largest term at the grid point nearest to `position`.
    pub fn get_dominant_neuron(&self, position: [f64; 3]) -> u32 {
        self.dominant_neurons[self.find_nearest_index(position)]
    }

    fn find_nearest_index(&self, position: [f64; 3]) -> usize {
        self.volume
            .linear_index(self.grid.find_nearest_point(position))
    }

    /// Extracts the boundary of the region in which the density exceeds `threshold` and
    /// `compute_depth` is positive. The densities are overwritten with the level function.
    pub fn extract_isosurface(
        &mut self,
        threshold: f64,
        compute_depth: impl Fn([f64; 3]) -> f64 + Sync,
    ) -> Isosurface {
        let grid = &self.grid;
        let [_, rows_per_plane, row_len] = grid.shape;
        let rows = self.volume.values.par_chunks_mut(row_len).enumerate();
        rows.with_min_len(rows_per_plane).for_each(|(row, values)| {
            for (k, value) in values.iter_mut().enumerate() {
                let point = [row / rows_per_plane, row % rows_per_plane, k];
                let depth = compute_depth(grid.to_position(point.map(|x| x as f64)));
                let cap = CAP_SLOPE * depth / grid.spacing;
                let mut level = (f64::from(*value) / threshold - 1.0).min(cap);
                if grid.is_on_boundary(point) {
                    level = level.min(0.0);
                }
                *value = level as f32;
            }
        });
        self.volume.extract_isosurface()
    }
}
