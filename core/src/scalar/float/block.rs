//! Nearest-site search in blocks that are laid out for vector instructions.

use fearless_simd::prelude::*;

use super::lanes::{pair_lanes, unzip_rows};
use crate::batch::{BATCH_SIZE, VectorBatch};
use crate::vector::Point;

/// The number of sites in a block, which fills the widest vector.
pub(super) const BLOCK_WIDTH: usize = 16;

/// Sixteen sites, with their coordinates inline. A gather would cost four times the search.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct FloatBlock {
    pub(super) coordinates: [[f32; BLOCK_WIDTH]; 3],
    pub(super) sites: [u32; BLOCK_WIDTH],
}

/// For each lane, the site nearest to one point among the sites of that lane so far.
#[derive(Clone, Copy)]
struct LaneMinima<V: Simd> {
    squared_distances: V::f32s,
    sites: V::u32s,
}

impl<V: Simd> LaneMinima<V> {
    /// Measures one vector of the sites of `block`, from `first_lane` on. The order of operations
    /// is that of [`crate::Scalar::squared_distance`].
    #[inline(always)]
    fn from_lanes(simd: V, block: &FloatBlock, first_lane: usize, point: Point<f32>) -> Self {
        let lanes = first_lane..first_lane + V::f32s::LEN;
        let x = V::f32s::from_slice(simd, &block.coordinates[0][lanes.clone()]) - point[0];
        let y = V::f32s::from_slice(simd, &block.coordinates[1][lanes.clone()]) - point[1];
        let z = V::f32s::from_slice(simd, &block.coordinates[2][lanes.clone()]) - point[2];
        Self {
            squared_distances: x * x + y * y + z * z,
            sites: V::u32s::from_slice(simd, &block.sites[lanes]),
        }
    }

    #[inline(always)]
    fn from_block(simd: V, block: &FloatBlock, point: Point<f32>) -> Self {
        let mut minima = Self::from_lanes(simd, block, 0, point);
        for vector in 1..BLOCK_WIDTH / V::f32s::LEN {
            minima = minima.merge(Self::from_lanes(simd, block, vector * V::f32s::LEN, point));
        }
        minima
    }

    /// Keeps the nearer site in each lane. The sites of `later` have higher indices, and lose ties.
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        let sites = later
            .squared_distances
            .simd_lt(self.squared_distances)
            .select(later.sites, self.sites);
        Self {
            squared_distances: self.squared_distances.min(later.squared_distances),
            sites,
        }
    }

    #[inline(always)]
    fn to_keys(self) -> WinnerKeys<V> {
        let biased_distances = self.squared_distances.to_bits() + WinnerKeys::<V>::BIAS;
        WinnerKeys::from_minimum(pair_lanes::<V>(self.sites, biased_distances))
    }
}

/// A vector of keys, each a squared distance above a site index. The minimum key is the winner's.
#[derive(Clone, Copy)]
struct WinnerKeys<V: Simd>(V::i64s);

impl<V: Simd> WinnerKeys<V> {
    /// Only AVX-512 has a minimum of 64-bit integers. Elsewhere keys are compared as floats, and
    /// this bias is added to each squared distance so that no key is subnormal: a host program may
    /// flush those to zero.
    const BIAS: u32 = if V::i64s::LEN == 8 { 0 } else { 1 << 20 };

    /// Returns the lane-wise minimum of two vectors of keys.
    #[inline(always)]
    fn from_minimum([a, b]: [V::i64s; 2]) -> Self {
        Self(if Self::BIAS == 0 {
            a.min(b)
        } else {
            a.bitcast::<V::f64s>().min(b.bitcast::<V::f64s>()).bitcast()
        })
    }

    /// Reduces two vectors to one, as one step of finding the minima of several points together.
    #[inline(always)]
    fn fold_with<const STRIDE: usize>(self, other: Self) -> Self {
        Self::from_minimum(unzip_rows::<V, STRIDE>(self.0, other.0))
    }

    /// Returns in each lane `i` the minimum of `get_keys(i)`.
    #[inline(always)]
    fn reduce_points(get_keys: impl Fn(usize) -> Self) -> Self {
        let two_points = get_keys(0).fold_with::<1>(get_keys(1));
        if V::i64s::LEN == 2 {
            return two_points;
        }
        let four_points = two_points.fold_with::<2>(get_keys(2).fold_with::<1>(get_keys(3)));
        if V::i64s::LEN == 4 {
            return four_points;
        }
        let third_pair = get_keys(4).fold_with::<1>(get_keys(5));
        let fourth_pair = get_keys(6).fold_with::<1>(get_keys(7));
        four_points.fold_with::<4>(third_pair.fold_with::<2>(fourth_pair))
    }

    #[inline(always)]
    fn decode_site(key: i64) -> u32 {
        key as u32
    }

    #[inline(always)]
    fn decode_squared_distance(key: i64) -> u32 {
        (key >> 32) as u32 - Self::BIAS
    }
}

/// Implements `Kernels::find_nearest_per_block`.
#[inline(always)]
pub(super) fn find_nearest_per_block<V: Simd>(
    simd: V,
    blocks: &[FloatBlock],
    points: &VectorBatch<f32>,
    indices: &mut [u32; BATCH_SIZE],
    squared_distances: &mut [u32; BATCH_SIZE],
) {
    let mut keys = [0; BATCH_SIZE];
    for (first_point, keys) in (0..)
        .step_by(V::i64s::LEN)
        .zip(keys.chunks_exact_mut(V::i64s::LEN))
    {
        let min_keys = WinnerKeys::reduce_points(
            #[inline(always)]
            |lane| {
                let block = &blocks[indices[first_point + lane] as usize];
                LaneMinima::from_block(simd, block, points.get(first_point + lane)).to_keys()
            },
        );
        min_keys.0.store_slice(keys);
    }
    for point in 0..BATCH_SIZE {
        indices[point] = WinnerKeys::<V>::decode_site(keys[point]);
        squared_distances[point] = WinnerKeys::<V>::decode_squared_distance(keys[point]);
    }
}

/// Implements `Kernels::find_nearest`.
#[inline(always)]
pub(super) fn find_nearest<V: Simd>(
    simd: V,
    blocks: &[FloatBlock],
    point: Point<f32>,
) -> (u32, u32) {
    let mut minima = LaneMinima::from_block(simd, &blocks[0], point);
    for block in &blocks[1..] {
        minima = minima.merge(LaneMinima::from_block(simd, block, point));
    }
    let key = minima.to_keys().0.reduce_min();
    (
        WinnerKeys::<V>::decode_site(key),
        WinnerKeys::<V>::decode_squared_distance(key),
    )
}

/// Implements `Kernels::find_nearest_to_each`.
#[inline(always)]
pub(super) fn find_nearest_to_each<V: Simd, const N: usize>(
    simd: V,
    blocks: &[FloatBlock],
    points: [Point<f32>; N],
) -> [u32; N] {
    let no_site = LaneMinima {
        squared_distances: V::f32s::splat(simd, f32::INFINITY),
        sites: V::u32s::splat(simd, 0),
    };
    let mut minima = [no_site; N];
    for block in blocks {
        for (minima, &point) in minima.iter_mut().zip(&points) {
            *minima = minima.merge(LaneMinima::from_block(simd, block, point));
        }
    }
    let mut sites = [0; N];
    for (first_point, sites) in (0..)
        .step_by(V::i64s::LEN)
        .zip(sites.chunks_mut(V::i64s::LEN))
    {
        let min_keys = WinnerKeys::reduce_points(
            #[inline(always)]
            |lane| minima[(first_point + lane).min(N - 1)].to_keys(),
        );
        for (site, &key) in sites.iter_mut().zip(min_keys.0.as_slice()) {
            *site = WinnerKeys::<V>::decode_site(key);
        }
    }
    sites
}
