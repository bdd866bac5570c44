//! The [`Scalar`] trait, and the sealed traits that hold its kernels.

use core::fmt::Debug;

use fearless_simd::Simd;

use crate::atoms::Atom;
use crate::batch::{AtomBatch, BATCH_SIZE, VectorBatch};
use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::Memory;
use crate::number::{Number, Wide};
use crate::scales::QuantizationScales;
use crate::site_moments::{SiteMoments, Summable};
use crate::vector::Point;

/// The number of [`ReferenceSites`]. More would shorten the lists by less than they cost.
pub const REFERENCE_SITE_COUNT: usize = 5;

/// The sites that the other sites of a region are tested against: first the nearest to its centre,
/// and then the nearest to each corner of the plane that split it off.
pub type ReferenceSites = [u32; REFERENCE_SITE_COUNT];

/// The type of coordinates, velocities and masses: `f32` or [`Fixed`](crate::Fixed).
pub trait Scalar: Number + Summable + Kernels<Self> {
    /// A type of twice the width, for geometry and statistics.
    type Wide: Wide;
    /// A squared distance, as an integer with the same order.
    type SquaredDistance: Copy + Debug + Default + Ord + Send + Sync;

    /// The maximum absolute value of a coordinate or a speed.
    const MAX_MAGNITUDE: Self;
    /// The largest finite number.
    const MAX: Self;
    /// The maximum mass.
    const MAX_MASS: Self;
    /// The maximum number of atoms in a frame.
    const MAX_ATOM_COUNT: u64 = 1 << (Self::COUNT_BITS - 1);

    /// Converts to the wide type, exactly.
    fn widen(self) -> Self::Wide;

    /// Rounds `wide` to the nearest scalar.
    fn narrow(wide: Self::Wide) -> Self;

    /// Computes the squared distance that decides every search. Its order of operations is fixed.
    fn squared_distance(a: Point<Self>, b: Point<Self>) -> Self::SquaredDistance;

    /// Returns the square root of `squared_distance`.
    fn to_distance(squared_distance: Self::SquaredDistance) -> Self::Wide;
}

/// Converts `point` to the wide type, exactly.
#[inline]
pub fn widen<S: Scalar>(point: Point<S>) -> Point<S::Wide> {
    [point[0].widen(), point[1].widen(), point[2].widen()]
}

/// Rounds `point` to the nearest point in the narrow type.
#[inline]
pub fn narrow<S: Scalar>(point: Point<S::Wide>) -> Point<S> {
    [
        S::narrow(point[0]),
        S::narrow(point[1]),
        S::narrow(point[2]),
    ]
}

/// The operations that each scalar implements in its own way.
///
/// No other crate can name this trait, which seals [`Scalar`]. The two refer to each other, and so
/// share this file.
pub trait Kernels<S: Scalar> {
    /// A block of sites, in a layout for searching them together.
    type Block: Copy + Send + Sync;
    /// The sums of all slots while atoms are added to them.
    type Accumulator<M: Memory>: SlotAccumulator<S>;

    /// The number of sites in a block.
    const BLOCK_WIDTH: usize;
    /// A list of at most this number of sites is not worth pruning.
    const PRUNE_THRESHOLD: usize;
    /// A block of sites that never win.
    const EMPTY_BLOCK: Self::Block;
    /// The maximum number of sites that blocks can index.
    const MAX_SITE_COUNT: usize;
    /// The smallest length that may be divided by.
    const MIN_DIVISOR: S;
    /// The scale of offsets and masses, if one scale suits every frame.
    const CONSTANT_SCALE: Option<i32>;
    /// Without a constant scale, that of offsets is lower than [`Self::select_scale`] by this
    /// number of bits.
    const OFFSET_HEADROOM_BITS: i32;
    /// The tag of this scalar's frame headers in [`wire`](crate::wire).
    const WIRE_TAG: u8;

    /// Returns `2^exponent`, or the nearest power of two that the type has.
    fn power_of_two(exponent: i32) -> S;

    /// Converts to an integer with the same order, and with NaN at the ends.
    fn to_sort_key(self) -> i32;

    /// Inverts [`Self::to_sort_key`].
    fn from_sort_key(key: i32) -> S;

    /// Returns a bound on the rounding error of a short computation on values up to `magnitude`.
    fn rounding_tolerance(magnitude: S) -> S;

    /// Returns `self + alpha (target − self)`.
    fn lerp(self, target: S, alpha: S) -> S;

    /// Returns the integer part of `offset · density`, within [`Self::rounding_tolerance`]. The
    /// result is at least 2¹⁰ if that product is not in `0..2¹⁰`.
    fn to_grid_index(offset: S, density: S) -> u32;

    /// Returns `self · 2^exponent` as an integer. The product must be under 2²³.
    fn to_weight(self, exponent: i32) -> u32;

    /// Returns [`Scalar::squared_distance`] if it is under `limit`.
    #[inline(always)]
    fn squared_distance_below(
        a: Point<S>,
        b: Point<S>,
        limit: S::SquaredDistance,
    ) -> Option<S::SquaredDistance> {
        let squared_distance = S::squared_distance(a, b);
        (squared_distance < limit).then_some(squared_distance)
    }

    /// Computes the minimum and the maximum sort key of `points` on each axis.
    fn compute_sort_key_bounds(points: &[Point<S>]) -> Bounds<i32>;

    /// Computes the speeds of the first batch of `velocities`, possibly followed by zeros.
    ///
    /// A speed may be an estimate, but exceeds [`Scalar::MAX_MAGNITUDE`] only if the true one does.
    fn compute_speeds<V: Simd>(simd: V, velocities: &[Point<S>]) -> impl Iterator<Item = S>;

    /// Stores `site`, which lies at `position`, in one `lane` of `block`.
    fn set_site(block: &mut Self::Block, lane: usize, site: u32, position: Point<S>);

    /// Returns the site of `blocks` nearest to `point`, and its squared distance. The sites of
    /// `blocks` must be in index order.
    fn find_nearest<V: Simd>(
        simd: V,
        blocks: &[Self::Block],
        sites: &[Point<S>],
        point: Point<S>,
    ) -> (u32, S::SquaredDistance);

    /// Returns the site of `blocks` nearest to each of `points`.
    #[inline(always)]
    fn find_nearest_to_each<V: Simd, const N: usize>(
        simd: V,
        blocks: &[Self::Block],
        sites: &[Point<S>],
        points: [Point<S>; N],
    ) -> [u32; N] {
        points.map(|point| Self::find_nearest(simd, blocks, sites, point).0)
    }

    /// Searches one block for each of `points`. Replaces each block index in `indices` by the index
    /// of the nearest site in that block, and stores its squared distance.
    fn find_nearest_per_block<V: Simd>(
        simd: V,
        blocks: &[Self::Block],
        sites: &[Point<S>],
        points: &VectorBatch<S>,
        indices: &mut [u32; BATCH_SIZE],
        squared_distances: &mut [S::SquaredDistance; BATCH_SIZE],
    );

    /// Copies the sites of `blocks` that may win within `bounds` to `output`, and returns their
    /// number.
    ///
    /// A site is dropped if one of the `references` is nearer everywhere in `bounds`, or if it
    /// coincides with the first reference site and has a higher index.
    fn prune_sites<V: Simd>(
        simd: V,
        blocks: &[Self::Block],
        sites: &[Point<S>],
        bounds: &Bounds<S>,
        references: &ReferenceSites,
        output: &mut [Self::Block],
    ) -> usize;

    /// Selects the power of two that converts the terms of a sum over `atom_count` atoms to
    /// integers, from the exponents of a typical term and of the largest.
    fn select_scale(typical_exponent: i32, max_exponent: i32, atom_count: u64) -> i32;

    /// Returns `term · 2^scale`, rounded to an integer.
    fn quantize(term: S::Wide, scale: i32) -> S::Sum;

    /// Returns `sum / (2^scale · count)`.
    fn compute_mean(sum: S::Sum, scale: i32, count: u64) -> S::Wide;

    /// Adds `atom`, whose position is its offset from its site, to the `moments` of a slot with one
    /// tier. [`Self::Accumulator`] gives the same integers.
    fn add_atom(moments: &mut SiteMoments<S>, atom: Atom<S>, scales: &QuantizationScales<S>);
}

/// The sums of all slots, in the representation that a scalar adds to fastest.
pub trait SlotAccumulator<S: Summable>: Default {
    /// Creates `slot_count` slots whose sums are zero.
    fn reset(&mut self, slot_count: usize) -> Result<(), Error>;

    /// Adds each atom of `batch` to its slot.
    fn add_batch<V: Simd>(
        &mut self,
        simd: V,
        batch: &AtomBatch<S>,
        scales: &QuantizationScales<S>,
    ) -> Result<(), Error>;

    /// Adds the sums to `totals`, which are the moments of the pass from `first_index` on.
    fn merge_into(
        &self,
        first_index: usize,
        totals: &mut [SiteMoments<S>],
        scales: &QuantizationScales<S>,
    );
}
