//! Estimation of the sampling density and the noise of a cloud.
//!
//! The number of samples in a ball grows as the cube of its radius while the ball is inside the
//! noise, and as the square beyond it. The noise follows from the radius at which that exponent,
//! the *local dimension*, changes. Ball number `n` is the one that contains 2ⁿ samples.

use core::f32::consts::PI;

use super::cells::SampleCell;
use super::geometry::{Vector, sqrt, squared_distance};
use super::memory::{SyncList, ThreadSafeMemory};
use super::moments::{PrincipalComponents, select_median};
use super::neighbours::NearestSet;
use super::sample::Sample;
use crate::executor::Executor;
use crate::{Error, List};

/// The number of samples around which the cloud is measured. It is odd, so the median is unique.
const PROBE_COUNT: usize = 127;

/// The number of balls per probe. The largest contains 2²⁵ samples.
const BALL_COUNT: usize = 26;

/// The smallest ball that is measured. Fewer than its 16 samples give too erratic a radius.
const MIN_BALL: usize = 4;

/// The number of nearest samples whose thickness ratio tests for noise. They are few, so that
/// curvature and the opposite side of a thin wall do not count as noise.
const PLANARITY_SAMPLE_COUNT: usize = 8;

/// The number of nearest samples whose thickness measures noise that is smaller than `MIN_BALL`.
const THICKNESS_SAMPLE_COUNT: usize = 1 << MIN_BALL;

/// Below this median thickness ratio, the noise is negligible.
const MIN_NOISY_THICKNESS_RATIO: f32 = 0.2;

/// Compensates for the bias of the thickness, which is the smallest of three sample deviations.
const THICKNESS_BIAS_CORRECTION: f32 = 1.2;

/// For Gaussian noise, the local dimension falls to `TRANSITION_DIMENSION` at a radius of about
/// `TRANSITION_RADIUS_DEVIATIONS` standard deviations.
const TRANSITION_DIMENSION: f32 = 2.6;
const TRANSITION_RADIUS_DEVIATIONS: f32 = 2.6;

/// The area that a vertex needs, in units of noise × sample spacing, so that noise tilts its
/// triangles by only a few degrees.
const STABLE_VERTEX_AREA_FACTOR: f32 = 12.0;

/// If the variance of the noise exceeds this fraction of the area per sample, cells would form
/// several layers.
const MAX_THIN_VARIANCE_FRACTION: f32 = 0.5;

/// The number of cells near a probe whose samples are counted individually. The samples of any
/// other cell are counted at its centroid, which saves a pass over the cloud.
const EXACT_CELL_COUNT: usize = 32;

/// The number of low bits of a squared distance that its histogram bin ignores. That leaves the
/// exponent and three bits of the mantissa: eight bins per power of two.
const BIN_SHIFT: u32 = 20;
const BIN_COUNT: usize = 1 << (31 - BIN_SHIFT);

/// The noise and the sampling density of a cloud.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CloudStatistics {
    /// The standard deviation of the samples from their surface, or zero if it is negligible.
    pub(super) noise: f32,
    pub(super) area_per_sample: f32,
}

impl CloudStatistics {
    /// Estimates the statistics of `samples`, which `cells` partition into consecutive ranges.
    pub(super) fn estimate<M: ThreadSafeMemory>(
        samples: &[Sample],
        cells: &[SampleCell],
        executor: &impl Executor,
    ) -> Result<Self, Error> {
        let mut cell_starts = SyncList::<M, u32>::default();
        let mut start = 0;
        for cell in cells {
            cell_starts.append(&[start])?;
            start += cell.sample_count;
        }
        let mut probes = [CloudProbe::default(); PROBE_COUNT];
        executor.for_each(&mut probes, |index, probe| {
            let centre = samples[(2 * index + 1) * samples.len() / (2 * PROBE_COUNT)].position;
            *probe = CloudProbe::measure(centre, samples, cells, &cell_starts);
        });
        Ok(Self::from_probes(&probes, samples.len()))
    }

    fn from_probes(probes: &[CloudProbe; PROBE_COUNT], sample_count: usize) -> Self {
        let median_of = |quantity: &dyn Fn(&CloudProbe) -> f32| {
            select_median(&mut probes.each_ref().map(quantity)).unwrap_or_default()
        };
        let squared_radius_of = |ball: usize| median_of(&|probe| probe.squared_radii[ball]);
        let area_per_sample_in = |ball: usize| PI * squared_radius_of(ball) / (1 << ball) as f32;
        // The count grows fourfold from the previous ball to the next, and the radii are squared.
        let dimension_at = |ball: usize| {
            4.0 / libm::log2f(median_of(&|probe| {
                probe.squared_radii[ball + 1] / probe.squared_radii[ball - 1]
            }))
        };

        // The dimension at a ball needs the next ball too.
        let max_ball = (sample_count.ilog2() as usize - 1).min(BALL_COUNT - 2);
        if median_of(&|probe| probe.thickness_ratio) < MIN_NOISY_THICKNESS_RATIO
            || max_ball <= MIN_BALL
        {
            return Self {
                noise: 0.0,
                area_per_sample: area_per_sample_in(max_ball.min(MIN_BALL)),
            };
        }
        let ball = (MIN_BALL..max_ball)
            .find(|&ball| dimension_at(ball) < TRANSITION_DIMENSION)
            .unwrap_or(max_ball);
        let noise = if ball == MIN_BALL {
            THICKNESS_BIAS_CORRECTION * median_of(&|probe| probe.thickness)
        } else {
            // Interpolate the radius of the transition between this ball and the previous one.
            let dimension = dimension_at(ball);
            let fraction = ((TRANSITION_DIMENSION - dimension)
                / (dimension_at(ball - 1) - dimension))
                .clamp(0.0, 1.0);
            let squared_radius = squared_radius_of(ball);
            sqrt(squared_radius + fraction * (squared_radius_of(ball - 1) - squared_radius))
                / TRANSITION_RADIUS_DEVIATIONS
        };
        Self {
            noise,
            area_per_sample: area_per_sample_in(ball),
        }
    }

    /// Returns the typical distance between neighbouring samples.
    pub(super) fn sample_spacing(&self) -> f32 {
        sqrt(self.area_per_sample)
    }

    /// Returns the vertex count above which noise tilts the triangles of a mesh with the area
    /// `surface_area` by several degrees.
    pub(super) fn max_stable_vertex_count(&self, surface_area: f32) -> usize {
        let area_per_vertex = STABLE_VERTEX_AREA_FACTOR * self.noise * self.sample_spacing()
            + self.noise * self.noise;
        (surface_area / area_per_vertex) as usize
    }

    /// Returns whether the noise is so large for the sample spacing that cells would form layers.
    pub(super) fn is_thick(&self) -> bool {
        self.noise * self.noise > MAX_THIN_VARIANCE_FRACTION * self.area_per_sample
    }
}

/// Measurements of the cloud around one sample.
#[derive(Clone, Copy, Default)]
struct CloudProbe {
    /// The thickness ratio of the nearest `PLANARITY_SAMPLE_COUNT` samples.
    thickness_ratio: f32,
    /// The thickness of the nearest `THICKNESS_SAMPLE_COUNT` samples.
    thickness: f32,
    /// The squared radius of each ball.
    squared_radii: [f32; BALL_COUNT],
}

impl CloudProbe {
    fn measure(
        centre: Vector,
        samples: &[Sample],
        cells: &[SampleCell],
        cell_starts: &[u32],
    ) -> Self {
        let mut histogram = DistanceHistogram {
            counts: [0; BIN_COUNT],
        };
        let mut nearest_cells = NearestSet::<u32, EXACT_CELL_COUNT>::EMPTY;
        for (cell, cell_index) in cells.iter().zip(0..) {
            let squared_distance = squared_distance(cell.centre.position, centre);
            *histogram.bin_mut(squared_distance) += cell.sample_count;
            nearest_cells.insert(cell_index, squared_distance);
        }

        let mut nearest_samples = NearestSet::<u32, THICKNESS_SAMPLE_COUNT>::EMPTY;
        for cell_index in nearest_cells.iter() {
            let cell = &cells[cell_index as usize];
            let start = cell_starts[cell_index as usize];
            *histogram.bin_mut(squared_distance(cell.centre.position, centre)) -= cell.sample_count;
            for sample_index in start..start + cell.sample_count {
                let squared_distance =
                    squared_distance(samples[sample_index as usize].position, centre);
                *histogram.bin_mut(squared_distance) += 1;
                nearest_samples.insert(sample_index, squared_distance);
            }
        }

        let analyse_nearest = |count: usize| {
            let indices = nearest_samples.iter().take(count);
            PrincipalComponents::from_points(indices.map(|index| samples[index as usize].position))
        };
        Self {
            thickness_ratio: analyse_nearest(PLANARITY_SAMPLE_COUNT).thickness_ratio(),
            thickness: analyse_nearest(THICKNESS_SAMPLE_COUNT).thickness(),
            squared_radii: histogram.compute_squared_radii(),
        }
    }
}

/// Sample counts in logarithmic bins of squared distance.
struct DistanceHistogram {
    counts: [u32; BIN_COUNT],
}

impl DistanceHistogram {
    fn bin_mut(&mut self, squared_distance: f32) -> &mut u32 {
        &mut self.counts[(squared_distance.to_bits() >> BIN_SHIFT) as usize]
    }

    /// Computes the squared radius of each ball by interpolation within its bin. The radius of a
    /// ball that the samples do not fill is infinite.
    fn compute_squared_radii(&self) -> [f32; BALL_COUNT] {
        let mut squared_radii = [f32::INFINITY; BALL_COUNT];
        let mut ball = 0;
        let mut cumulative_count = 0;
        for (&count, bin) in self.counts.iter().zip(0_u32..) {
            while ball < BALL_COUNT && cumulative_count + count > 1 << ball {
                let fraction = ((1 << ball) - cumulative_count) as f32 / count as f32;
                let low_bits = (fraction * (1 << BIN_SHIFT) as f32) as u32;
                squared_radii[ball] = f32::from_bits((bin << BIN_SHIFT) + low_bits);
                ball += 1;
            }
            cumulative_count += count;
        }
        squared_radii
    }
}
