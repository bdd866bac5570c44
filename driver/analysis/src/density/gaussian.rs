//! The Gaussian density of one neuron, and clusters of overlapping Gaussians.

use std::array::from_fn;
use std::mem;

use kohort_core::Cell;
use kohort_core::point::add;
use rayon::prelude::*;

use super::isosurface::iterate_grid_points;

/// The distance at which a Gaussian is truncated, in standard deviations.
pub(super) const CUTOFF_SIGMAS: f64 = 3.5;

#[derive(Clone, Copy)]
pub(super) struct Gaussian {
    pub neuron_index: u32,
    pub centre: [f64; 3],
    /// The standard deviation along each axis.
    pub sigma: f64,
    pub atom_count: u64,
}

impl Gaussian {
    /// Computes the density at the centre, up to a constant factor, with lengths in `length_unit`.
    pub fn compute_peak(&self, length_unit: f64) -> f64 {
        self.atom_count as f64 / (self.sigma / length_unit).powi(3)
    }

    /// The interval along `axis` within the cutoff.
    fn interval(&self, axis: usize) -> [f64; 2] {
        [
            self.centre[axis] - CUTOFF_SIGMAS * self.sigma,
            self.centre[axis] + CUTOFF_SIGMAS * self.sigma,
        ]
    }

    /// The lowest and the highest corner of the box within the cutoff.
    pub fn corners(&self) -> [[f64; 3]; 2] {
        from_fn(|side| from_fn(|axis| self.interval(axis)[side]))
    }

    pub fn is_valid(&self) -> bool {
        self.atom_count > 0
            && self.sigma > 0.0
            && self.corners().as_flattened().iter().all(|x| x.is_finite())
    }

    /// Returns this Gaussian and its periodic images in the adjacent cells.
    pub fn iterate_images(&self, cell: &Cell<f32>) -> impl Iterator<Item = Self> {
        let central_image = cell.periodic().map(usize::from);
        iterate_grid_points(central_image.map(|index| 2 * index + 1)).map(move |image| {
            let offset = from_fn(|axis| image[axis] as f64 - central_image[axis] as f64);
            Self {
                centre: add(self.centre, cell.combine_edges(offset)),
                ..*self
            }
        })
    }
}

/// Splits `gaussians` at every gap along an axis, so that no grid spans the space between distant
/// bodies.
pub(super) fn split_clusters(gaussians: &mut [Gaussian]) -> Vec<&[Gaussian]> {
    let mut clusters = Vec::new();
    // Each group is paired with the number of consecutive axes along which it has no gap.
    let mut pending_groups = vec![(gaussians, 0)];
    let mut axis = 0;
    while !pending_groups.is_empty() {
        for (mut group, gapless_axis_count) in mem::take(&mut pending_groups) {
            if gapless_axis_count == 3 {
                clusters.push(&*group);
                continue;
            }
            group.par_sort_by(|a, b| a.interval(axis)[0].total_cmp(&b.interval(axis)[0]));
            let group_len = group.len();
            while !group.is_empty() {
                let prefix_len = count_until_gap(group, axis);
                let (prefix, remainder) = group.split_at_mut(prefix_len);
                group = remainder;
                if prefix_len == group_len {
                    pending_groups.push((prefix, gapless_axis_count + 1));
                } else {
                    pending_groups.push((prefix, 1));
                }
            }
        }
        axis = (axis + 1) % 3;
    }
    clusters
}

/// Counts the Gaussians before the first gap along `axis`. `sorted` is not empty, and is in the
/// order of the lower limits.
fn count_until_gap(sorted: &[Gaussian], axis: usize) -> usize {
    let mut upper_limit = sorted[0].interval(axis)[1];
    for (index, gaussian) in sorted.iter().enumerate() {
        let [low, high] = gaussian.interval(axis);
        if low > upper_limit {
            return index;
        }
        upper_limit = upper_limit.max(high);
    }
    sorted.len()
}
