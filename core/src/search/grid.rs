//! The cube that the octree subdivides, and the Morton keys within it.

use core::array::from_fn;

use crate::bounds::Bounds;
use crate::number::Number;
use crate::sampler::{KeyedRng, StratifiedSample};
use crate::scalar::Scalar;
use crate::vector::{Point, magnitude};

/// The number of octree levels. Three bits for each fit a 32-bit key.
const LEVEL_COUNT: u32 = 10;
/// The number of steps along a side of the cube.
const MAX_STEP_COUNT: u32 = 1 << LEVEL_COUNT;
/// The steps that are reserved for the shift of the origin and for rounding.
const PADDING_STEP_COUNT: u32 = 2;
/// A region is split only while its side exceeds this multiple of the rounding tolerance.
const MIN_SIDE_TOLERANCES: i64 = 4;
/// The key of a point outside the grid. All other keys end in two zero bits.
pub(super) const OUTSIDE_KEY: u32 = u32::MAX;

/// At most 1/16 of the atoms are probed, so that probing costs little beside mapping.
const ATOMS_PER_PROBE: u64 = 16;
/// There is one probe for each site, plus this number, so that a small map has enough.
const EXTRA_PROBE_COUNT: u64 = 256;
/// The number of groups of probes whose bounding boxes are compared to find outliers.
const PROBE_GROUP_COUNT: usize = 8;
/// The tail of the distribution is assumed to be at most 1/8 of the extent.
const MAX_TAIL_DIVISOR: i64 = 8;
/// The grid is padded by 1/64 of the extent, for atoms just beyond the probes.
const PADDING_DIVISOR: i64 = 64;

/// Returns the sample of at most `max_probe_count` atoms that shows where a table for `site_count`
/// sites needs detail. These *probes* affect only the speed of the table.
pub fn probe_indices(
    atom_count: u64,
    site_count: usize,
    max_probe_count: usize,
) -> StratifiedSample {
    let probe_count = atom_count
        .div_ceil(ATOMS_PER_PROBE)
        .min(site_count as u64 + EXTRA_PROBE_COUNT)
        .min(max_probe_count as u64);
    StratifiedSample::uniform(probe_count as usize, atom_count, KeyedRng::new(0, 0, 0))
}

/// A cube of 2¹⁰ steps along each side, truncated to the extent of the atoms.
#[derive(Clone, Copy, Debug, Default)]
pub struct MortonGrid<S: Scalar> {
    origin: Point<S>,
    /// The number of steps per unit of length.
    density: S,
    step_length: S::Wide,
    step_counts: [u32; 3],
    tolerance: S,
    /// The maximum length of a key prefix. Deeper regions would be no smaller, because of rounding.
    max_prefix_bits: u32,
}

impl<S: Scalar> MortonGrid<S> {
    /// Fits a grid around most of `probes`, so that a few distant atoms do not make it coarse.
    pub fn from_probes(probes: &[Point<S>]) -> Self {
        let bounds = compute_robust_bounds(probes);
        let side = magnitude(bounds.extent()).max(S::MIN_DIVISOR);
        let density = S::narrow(
            S::Wide::from_integer((MAX_STEP_COUNT - PADDING_STEP_COUNT).into()) / side.widen(),
        );
        let step_length = S::Wide::ONE / density.widen();
        let tolerance = S::rounding_tolerance(bounds.magnitude() + side + side);
        let is_resolvable = |level: &u32| {
            step_length * S::Wide::from_ratio((MAX_STEP_COUNT >> level).into(), MIN_SIDE_TOLERANCES)
                > tolerance.widen()
        };
        let count_steps = |extent| {
            S::to_grid_index(extent, density)
                .saturating_add(PADDING_STEP_COUNT)
                .min(MAX_STEP_COUNT)
        };
        Self {
            // Half a step lower, so that a flat system lies inside one layer.
            origin: bounds
                .low
                .map(|low| low - S::narrow(step_length / S::Wide::from_integer(2))),
            density,
            step_length,
            step_counts: bounds.extent().map(count_steps),
            tolerance,
            max_prefix_bits: 3 * (0..LEVEL_COUNT).filter(is_resolvable).count() as u32,
        }
    }

    /// Returns the Morton key of the step that contains `point`, in the high 30 bits, or `u32::MAX`
    /// for a point outside the grid.
    #[inline(always)]
    pub fn morton_key(&self, point: Point<S>) -> u32 {
        let x = S::to_grid_index(point[0] - self.origin[0], self.density);
        let y = S::to_grid_index(point[1] - self.origin[1], self.density);
        let z = S::to_grid_index(point[2] - self.origin[2], self.density);
        let is_inside =
            (x < self.step_counts[0]) & (y < self.step_counts[1]) & (z < self.step_counts[2]);
        if is_inside {
            (dilate_bits(x) << 2 | dilate_bits(y) << 1 | dilate_bits(z)) << 2
        } else {
            OUTSIDE_KEY
        }
    }

    /// Returns a box that contains every point of the grid.
    pub(super) fn bounds(&self) -> Bounds<S> {
        Bounds {
            low: from_fn(|axis| self.compute_coordinate(axis, 0) - self.tolerance),
            high: from_fn(|axis| {
                self.compute_coordinate(axis, self.step_counts[axis]) + self.tolerance
            }),
        }
    }

    /// Finds the next plane through `region` with part of the grid on each side. Returns `None` if
    /// the region is too small.
    #[inline(always)]
    pub(super) fn find_split_plane(&self, mut region: MortonRegion) -> Option<SplitPlane<S>> {
        while region.prefix_bits < self.max_prefix_bits {
            let axis = region.split_axis();
            let [lower, upper] = region.split_in_half();
            let step = upper.first_step[axis];
            if step < self.step_counts[axis] {
                let coordinate = self.compute_coordinate(axis, step);
                return Some(SplitPlane {
                    axis,
                    min_coordinate: coordinate - self.tolerance,
                    max_coordinate: coordinate + self.tolerance,
                    lower,
                    upper,
                });
            }
            region = lower;
        }
        None
    }

    /// Computes the coordinate at which `step` begins along `axis`, to within the tolerance.
    #[inline(always)]
    fn compute_coordinate(&self, axis: usize, step: u32) -> S {
        S::narrow(self.origin[axis].widen() + self.step_length * S::Wide::from_integer(step.into()))
    }
}

/// Computes a box that excludes the few `probes` that are far from the others, and hardly any other
/// atom.
///
/// The probes are divided into groups. The median end of the groups is the end of the matter, and
/// the variation of their ends estimates its tail.
fn compute_robust_bounds<S: Scalar>(probes: &[Point<S>]) -> Bounds<S> {
    let groups: [_; PROBE_GROUP_COUNT] = from_fn(|group| {
        Bounds::from_points(
            probes
                .iter()
                .skip(group % probes.len().max(1))
                .step_by(PROBE_GROUP_COUNT)
                .copied(),
        )
    });
    let mut bounds = Bounds::default();
    for axis in 0..3 {
        let low_ends = GroupEnds::from_lower_ends(groups.map(|group| group.low[axis]));
        let negated_high_ends = GroupEnds::from_lower_ends(groups.map(|group| -group.high[axis]));
        let extent = (-negated_high_ends.median - low_ends.median).max(S::ZERO);
        let low = low_ends.estimate_lower_bound(extent);
        let high = -negated_high_ends.estimate_lower_bound(extent);
        bounds.low[axis] = low;
        bounds.high[axis] = high.max(low);
    }
    bounds
}

/// The order statistics of the lower ends of the probe groups along one axis.
struct GroupEnds<S> {
    outermost: S,
    median: S,
    innermost: S,
}

impl<S: Scalar> GroupEnds<S> {
    fn from_lower_ends(mut ends: [S; PROBE_GROUP_COUNT]) -> Self {
        ends.sort_unstable_by_key(|end| end.to_sort_key());
        Self {
            outermost: ends[0],
            median: ends[PROBE_GROUP_COUNT / 2 - 1],
            innermost: ends[PROBE_GROUP_COUNT - 1],
        }
    }

    /// Estimates a bound below nearly all atoms. A probe that is more than half of `extent` below
    /// the median is an outlier.
    fn estimate_lower_bound(&self, extent: S) -> S {
        let tail = (self.innermost - self.median).min(extent / S::from_integer(MAX_TAIL_DIVISOR));
        let end = self
            .outermost
            .max(self.median - extent / S::from_integer(2));
        end - tail - tail - extent / S::from_integer(PADDING_DIVISOR)
    }
}

/// Moves bit `i` of a ten-bit number to bit `3i`.
#[inline(always)]
fn dilate_bits(bits: u32) -> u32 {
    let bits = (bits | bits << 16) & 0x0300_00ff;
    let bits = (bits | bits << 8) & 0x0300_f00f;
    let bits = (bits | bits << 4) & 0x030c_30c3;
    (bits | bits << 2) & 0x0924_9249
}

/// The plane that splits a region in half.
pub(super) struct SplitPlane<S> {
    pub axis: usize,
    /// No point of `upper` lies below this coordinate.
    pub min_coordinate: S,
    /// No point of `lower` lies above this coordinate.
    pub max_coordinate: S,
    pub lower: MortonRegion,
    pub upper: MortonRegion,
}

/// The box of the keys that share a prefix. The default is the entire grid.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MortonRegion {
    /// The length of the prefix.
    pub prefix_bits: u32,
    pub first_key: u32,
    /// The lowest step on each axis.
    first_step: [u32; 3],
}

impl MortonRegion {
    /// Returns the axis that the next bit of a key splits.
    #[inline]
    fn split_axis(&self) -> usize {
        self.prefix_bits as usize % 3
    }

    #[inline]
    fn step_count(&self, axis: usize) -> u32 {
        1 << (LEVEL_COUNT - (self.prefix_bits + 2 - axis as u32) / 3)
    }

    #[inline]
    fn split_in_half(&self) -> [Self; 2] {
        let axis = self.split_axis();
        let lower = Self {
            prefix_bits: self.prefix_bits + 1,
            ..*self
        };
        let mut upper = Self {
            first_key: self.first_key | 1 << (u32::BITS - lower.prefix_bits),
            ..lower
        };
        upper.first_step[axis] += lower.step_count(axis);
        [lower, upper]
    }
}
