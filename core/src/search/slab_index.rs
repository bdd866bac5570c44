//! An index for a few hundred sites, with very low costs in construction and memory.

use super::linear_scan::scan_nearest;
use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::number::Number;
use crate::scalar::Scalar;
use crate::vector::{Point, magnitude};

/// The number of slabs along each axis.
const SLAB_COUNT: usize = 32;
const SITES_PER_GROUP: usize = u32::BITS as usize;
/// The first radius is 1/4 of the sites' extent, which is about their spacing in a small map.
const INITIAL_RADIUS_DIVISOR: i64 = 4;
/// The second search covers 1.5 radii. It accepts winners within 23/16 radii, which leaves 1/16 of
/// a radius for rounding.
const EXTENDED_RADIUS_SIXTEENTHS: i64 = 23;
/// The site index that stands for no site.
const NO_SITE: usize = usize::MAX;

/// For 32 sites and each slab of each axis, the mask of the sites within the radius of that slab.
type SlabMasks = [[u32; SLAB_COUNT]; 3];

/// Finds the sites near a point with one table lookup for each axis.
///
/// The nearest of those sites is the winner if it is within the radius, since all others are
/// beyond it.
pub(crate) struct SlabIndex<'a, S: Scalar, M: Memory> {
    sites: &'a [Point<S>],
    groups: M::Table<SlabMasks>,
    origin: Point<S>,
    /// The number of slabs per unit of length.
    density: Point<S>,
    radius: S,
    squared_radius: S::SquaredDistance,
    /// The number of queries whose winner lay beyond the radius.
    miss_count: u64,
}

impl<'a, S: Scalar, M: Memory> SlabIndex<'a, S, M> {
    /// Creates an index on which [`Self::build`] must be called, so that it is built in place.
    ///
    /// `radius` changes no result. If it is zero, it is estimated from `sites`.
    #[inline(always)]
    pub fn new(sites: &'a [Point<S>], radius: S) -> Self {
        Self {
            sites,
            groups: Default::default(),
            origin: Point::default(),
            density: Point::default(),
            radius,
            squared_radius: Default::default(),
            miss_count: 0,
        }
    }

    /// Indexes the sites.
    #[inline(never)]
    pub fn build(&mut self) -> Result<(), Error> {
        let bounds = Bounds::from_points(self.sites.iter().copied());
        let extent = bounds.extent();
        if self.radius == S::ZERO {
            self.radius = magnitude(extent) * S::from_ratio(1, INITIAL_RADIUS_DIVISOR);
        }
        self.radius = self.radius.max(S::MIN_DIVISOR).min(S::MAX_MAGNITUDE);
        self.squared_radius = to_squared_distance(self.radius);
        self.origin = bounds.low;
        self.groups.refill(
            self.sites.len().div_ceil(SITES_PER_GROUP),
            [[0; SLAB_COUNT]; 3],
        )?;
        for (axis, side) in extent.iter().enumerate() {
            self.density[axis] = S::narrow(
                S::Wide::from_integer(SLAB_COUNT as i64) / side.max(S::MIN_DIVISOR).widen(),
            );
            self.fill_masks(axis);
        }
        Ok(())
    }

    /// Returns a radius for the next index, such that about one query in twenty misses it.
    /// `query_count` is the number of queries of this index.
    pub fn suggest_radius(&self, query_count: u64) -> S {
        // The miss rates that separate the cases are 1/32, 1/16 and 1/4.
        let sixteenths = if 32 * self.miss_count < query_count {
            15
        } else if 16 * self.miss_count < query_count {
            16
        } else if 4 * self.miss_count < query_count {
            17
        } else {
            22
        };
        self.radius * S::from_ratio(1, 16) * S::from_integer(sixteenths)
    }

    /// Stores in `winners` the site nearest to each of `points`, and returns an upper bound on
    /// those squared distances.
    #[inline(never)]
    pub fn find_winners(&mut self, points: &[Point<S>], winners: &mut [u32]) -> S::SquaredDistance {
        let mut max_squared_distance = self.squared_radius;
        for (point, winner) in points.iter().zip(winners) {
            let slabs = [
                self.find_slab(0, point[0]),
                self.find_slab(1, point[1]),
                self.find_slab(2, point[2]),
            ];
            let (mut site, _) =
                self.find_nearest_masked(*point, self.squared_radius, |masks, axis| {
                    masks[axis][slabs[axis]]
                });
            if site == NO_SITE {
                let (distant_site, squared_distance) = self.find_nearest_beyond_radius(point);
                site = distant_site;
                max_squared_distance = max_squared_distance.max(squared_distance);
                self.miss_count += 1;
            }
            *winner = site as u32;
        }
        max_squared_distance
    }

    /// Fills the masks of `axis`, as the prefix XOR of a bit at each end of each site's slabs.
    #[inline(always)]
    fn fill_masks(&mut self, axis: usize) {
        for (site, position) in self.sites.iter().enumerate() {
            let [first_slab, last_slab] = self.find_slab_range(axis, position[axis], self.radius);
            let masks = &mut self.groups[site / SITES_PER_GROUP][axis];
            let site_bit = 1 << (site % SITES_PER_GROUP);
            masks[first_slab] ^= site_bit;
            if let Some(mask) = masks.get_mut(last_slab + 1) {
                *mask ^= site_bit;
            }
        }
        for group in self.groups.iter_mut() {
            for slab in 1..SLAB_COUNT {
                group[axis][slab] ^= group[axis][slab - 1];
            }
        }
    }

    /// Returns the slab of `coordinate`. The search is exact for any rounding that is monotonic.
    #[inline]
    fn find_slab(&self, axis: usize, coordinate: S) -> usize {
        let offset = coordinate - self.origin[axis];
        match S::to_grid_index(offset, self.density[axis]) as usize {
            slab @ ..SLAB_COUNT => slab,
            _ if offset <= S::ZERO => 0,
            _ => SLAB_COUNT - 1,
        }
    }

    /// Returns the slabs at `distance` below and above `coordinate`.
    #[inline(never)]
    fn find_slab_range(&self, axis: usize, coordinate: S, distance: S) -> [usize; 2] {
        [
            self.find_slab(axis, coordinate - distance),
            self.find_slab(axis, coordinate + distance),
        ]
    }

    /// Searches half a radius farther on each side, and then all sites if that is not sufficient.
    #[cold]
    #[inline(never)]
    fn find_nearest_beyond_radius(&self, &point: &Point<S>) -> (usize, S::SquaredDistance) {
        let half_radius = self.radius * S::from_ratio(1, 2);
        let limit =
            to_squared_distance(self.radius * S::from_ratio(EXTENDED_RADIUS_SIXTEENTHS, 16));
        let slabs = [
            self.find_slab_range(0, point[0], half_radius),
            self.find_slab_range(1, point[1], half_radius),
            self.find_slab_range(2, point[2], half_radius),
        ];
        let (site, squared_distance) = self.find_nearest_masked(point, limit, |masks, axis| {
            masks[axis][slabs[axis][0]] | masks[axis][slabs[axis][1]]
        });
        // Rounding the two shifted points must neither open a gap between their ranges nor shorten
        // those by much.
        let is_precise =
            S::rounding_tolerance(magnitude(point)) < half_radius * S::from_ratio(1, 16);
        if is_precise && site != NO_SITE {
            return (site, squared_distance);
        }
        scan_nearest(self.sites.iter().copied(), point).unwrap_or_default()
    }

    /// Returns the nearest of the sites that `get_mask` selects on all three axes, and its squared
    /// distance. The site is [`NO_SITE`] if no squared distance is under `limit`.
    #[inline(always)]
    fn find_nearest_masked(
        &self,
        point: Point<S>,
        limit: S::SquaredDistance,
        get_mask: impl Fn(&SlabMasks, usize) -> u32,
    ) -> (usize, S::SquaredDistance) {
        let mut nearest_site = NO_SITE;
        let mut min_squared_distance = limit;
        let mut first_site = 0;
        for masks in self.groups.iter() {
            let mut candidates = get_mask(masks, 0) & get_mask(masks, 1) & get_mask(masks, 2);
            while candidates != 0 {
                let site = first_site + candidates.trailing_zeros() as usize;
                if let Some(squared_distance) =
                    S::squared_distance_below(self.sites[site], point, min_squared_distance)
                {
                    // The path is not cold, but a branch costs half as much as selecting three
                    // words.
                    core::hint::cold_path();
                    nearest_site = site;
                    min_squared_distance = squared_distance;
                }
                candidates &= candidates - 1;
            }
            first_site += SITES_PER_GROUP;
        }
        (nearest_site, min_squared_distance)
    }
}

fn to_squared_distance<S: Scalar>(distance: S) -> S::SquaredDistance {
    S::squared_distance([distance, S::ZERO, S::ZERO], [S::ZERO; 3])
}
