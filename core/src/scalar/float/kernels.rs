//! The [`Scalar`] implementation of `f32`.

use fearless_simd::prelude::*;

use super::accumulator::FloatAccumulator;
use super::arithmetic::ROUNDING_BIAS_32;
use super::block::{self, BLOCK_WIDTH, FloatBlock};
use super::prune;
use super::quantization::{OFFSET_BITS, TERM_BITS, add_to_tiers, dequantize_sum, quantize_term};
use crate::atoms::Atom;
use crate::batch::{BATCH_SIZE, VectorBatch, pad_to_batch};
use crate::bounds::Bounds;
use crate::memory::Memory;
use crate::scalar::traits::{Kernels, ReferenceSites, Scalar};
use crate::scales::{QuantizationScales, TIER_BITS};
use crate::site_moments::SiteMoments;
use crate::vector::{Point, sub};

/// The relative rounding tolerance is 2⁻²¹, which is at least four units in the last place.
const TOLERANCE_BITS: u32 = 21;

impl Scalar for f32 {
    type Wide = f64;
    type SquaredDistance = u32;

    const MAX_MAGNITUDE: Self = 1e15;
    const MAX: Self = f32::MAX;
    const MAX_MASS: Self = f32::MAX;

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn narrow(wide: f64) -> Self {
        wide as f32
    }

    #[inline(always)]
    fn squared_distance(a: Point<Self>, b: Point<Self>) -> u32 {
        compute_squared_length(sub(a, b)).to_bits()
    }

    #[inline]
    fn to_distance(squared_distance: u32) -> f64 {
        libm::sqrt(f32::from_bits(squared_distance).into())
    }
}

impl Kernels<Self> for f32 {
    type Block = FloatBlock;
    type Accumulator<M: Memory> = FloatAccumulator<M>;

    const BLOCK_WIDTH: usize = BLOCK_WIDTH;
    const PRUNE_THRESHOLD: usize = BLOCK_WIDTH;
    const EMPTY_BLOCK: FloatBlock = FloatBlock {
        coordinates: [[f32::INFINITY; BLOCK_WIDTH]; 3],
        sites: [0; BLOCK_WIDTH],
    };
    const MAX_SITE_COUNT: usize = 1 << 27;
    const MIN_DIVISOR: Self = 1e-30;
    const CONSTANT_SCALE: Option<i32> = None;
    const OFFSET_HEADROOM_BITS: i32 = TERM_BITS - OFFSET_BITS;
    const WIRE_TAG: u8 = b'f';

    #[inline(always)]
    fn power_of_two(exponent: i32) -> Self {
        f32::from_bits(((127 + exponent.clamp(-126, 127)) as u32) << 23)
    }

    #[inline(always)]
    fn to_sort_key(self) -> i32 {
        let bits = self.to_bits() as i32;
        bits ^ (bits >> 31 & i32::MAX)
    }

    fn from_sort_key(key: i32) -> Self {
        // The mapping between bits and keys is its own inverse.
        f32::from_bits(f32::from_bits(key as u32).to_sort_key() as u32)
    }

    #[inline]
    fn rounding_tolerance(magnitude: Self) -> Self {
        magnitude / (1 << TOLERANCE_BITS) as f32
    }

    #[inline(always)]
    fn lerp(self, target: Self, alpha: Self) -> Self {
        self + alpha * (target - self)
    }

    #[inline(always)]
    fn to_grid_index(offset: Self, density: Self) -> u32 {
        (offset * density - 0.5 + ROUNDING_BIAS_32)
            .to_bits()
            .wrapping_sub(ROUNDING_BIAS_32.to_bits())
    }

    #[inline(always)]
    fn to_weight(self, exponent: i32) -> u32 {
        const UNSIGNED_ROUNDING_BIAS: f32 = (1 << 23) as f32;
        let biased_weight = self * Self::power_of_two(exponent) + UNSIGNED_ROUNDING_BIAS;
        biased_weight
            .to_bits()
            .wrapping_sub(UNSIGNED_ROUNDING_BIAS.to_bits())
    }

    #[inline(always)]
    fn compute_sort_key_bounds(points: &[Point<Self>]) -> Bounds<i32> {
        // Unlike the minimum of floats, that of sort keys vectorizes and detects NaN.
        let mut low = [i32::MAX; 3];
        let mut high = [i32::MIN; 3];
        for point in points {
            for axis in 0..3 {
                low[axis] = Ord::min(low[axis], point[axis].to_sort_key());
                high[axis] = Ord::max(high[axis], point[axis].to_sort_key());
            }
        }
        Bounds { low, high }
    }

    #[inline(always)]
    fn compute_speeds<V: Simd>(simd: V, velocities: &[Point<Self>]) -> impl Iterator<Item = Self> {
        let speeds = match velocities.first_chunk() {
            Some(full_batch) => compute_lengths(simd, full_batch),
            None => compute_lengths(
                simd,
                pad_to_batch(velocities, &mut [Point::default(); BATCH_SIZE]),
            ),
        };
        speeds.into_iter()
    }

    #[inline(always)]
    fn set_site(block: &mut FloatBlock, lane: usize, site: u32, position: Point<Self>) {
        block.sites[lane] = site;
        for (coordinates, coordinate) in block.coordinates.iter_mut().zip(position) {
            coordinates[lane] = coordinate;
        }
    }

    #[inline(always)]
    fn find_nearest<V: Simd>(
        simd: V,
        blocks: &[FloatBlock],
        _: &[Point<Self>],
        point: Point<Self>,
    ) -> (u32, u32) {
        block::find_nearest(simd, blocks, point)
    }

    #[inline(always)]
    fn find_nearest_to_each<V: Simd, const N: usize>(
        simd: V,
        blocks: &[FloatBlock],
        _: &[Point<Self>],
        points: [Point<Self>; N],
    ) -> [u32; N] {
        block::find_nearest_to_each(simd, blocks, points)
    }

    #[inline(always)]
    fn find_nearest_per_block<V: Simd>(
        simd: V,
        blocks: &[FloatBlock],
        _: &[Point<Self>],
        points: &VectorBatch<Self>,
        indices: &mut [u32; BATCH_SIZE],
        squared_distances: &mut [u32; BATCH_SIZE],
    ) {
        block::find_nearest_per_block(simd, blocks, points, indices, squared_distances);
    }

    #[inline(always)]
    fn prune_sites<V: Simd>(
        simd: V,
        blocks: &[FloatBlock],
        sites: &[Point<Self>],
        bounds: &Bounds<Self>,
        references: &ReferenceSites,
        output: &mut [FloatBlock],
    ) -> usize {
        prune::prune_sites(simd, blocks, sites, bounds, references, output)
    }

    fn select_scale(typical_exponent: i32, max_exponent: i32, _: u64) -> i32 {
        TERM_BITS - typical_exponent.max(max_exponent - TIER_BITS)
    }

    #[inline]
    fn quantize(term: f64, scale: i32) -> i128 {
        quantize_term(term, scale)
    }

    #[inline]
    fn compute_mean(sum: i128, scale: i32, count: u64) -> f64 {
        dequantize_sum(sum, scale) / count as f64
    }

    #[inline]
    fn add_atom(
        moments: &mut SiteMoments<Self>,
        atom: Atom<Self>,
        scales: &QuantizationScales<Self>,
    ) {
        add_to_tiers(core::slice::from_mut(moments), atom, scales);
    }
}

#[inline(always)]
fn compute_squared_length([x, y, z]: Point<f32>) -> f32 {
    x * x + y * y + z * z
}

#[inline(always)]
fn compute_lengths<V: Simd>(simd: V, vectors: &[Point<f32>; BATCH_SIZE]) -> [f32; BATCH_SIZE] {
    let mut lengths = [0.0; BATCH_SIZE];
    for (length, &vector) in lengths.iter_mut().zip(vectors) {
        *length = compute_squared_length(vector);
    }
    for lanes in lengths.chunks_exact_mut(V::f32s::LEN) {
        // `abs` gives a NaN the highest sort key, so that a maximum detects it.
        V::f32s::from_slice(simd, lanes)
            .sqrt()
            .abs()
            .store_slice(lanes);
    }
    lengths
}
