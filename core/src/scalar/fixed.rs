//! Fixed-point arithmetic, for processors without a floating-point unit.

use fearless_simd::Simd;
use fixed::types::I16F16;

use super::traits::{Kernels, ReferenceSites, Scalar, SlotAccumulator};
use super::wide_fixed::WideFixed;
use crate::atoms::Atom;
use crate::batch::{AtomBatch, BATCH_SIZE, VectorBatch};
use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::number::{Number, Wide};
use crate::scales::QuantizationScales;
use crate::site_moments::{SiteMoments, Summable};
use crate::vector::{Point, sub};

/// A number with 16 integer bits and 16 fractional bits.
///
/// Coordinates and speeds go up to 1,024 and masses up to 255, in steps of 2⁻¹⁶. A frame has at
/// most 2²⁰ atoms.
pub type Fixed = I16F16;

const FRACTION_BITS: i32 = 16;
/// The number of fractional bits in an exact product, and in a [`WideFixed`].
const PRODUCT_FRACTION_BITS: i32 = 2 * FRACTION_BITS;
/// The number of bits of an `i64` sum that remain beside its sign and three terms for each atom.
const SUM_BITS: i32 = 61;

impl Number for Fixed {
    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;

    #[inline]
    fn from_ratio(numerator: i64, denominator: i64) -> Self {
        Self::from_bits(((numerator << FRACTION_BITS) / denominator) as i32)
    }

    #[inline]
    fn exponent(self) -> i32 {
        FRACTION_BITS - self.to_bits().unsigned_abs().leading_zeros() as i32
    }
}

impl Summable for Fixed {
    type Sum = i64;

    const COUNT_BITS: u32 = 21;
    const DOF_SCALE: i32 = FRACTION_BITS;
    const SUPPORTS_CLASSES_AND_TIERS: bool = false;
}

impl Scalar for Fixed {
    type Wide = WideFixed;
    type SquaredDistance = u64;

    const MAX_MAGNITUDE: Self = Self::lit("1024");
    const MAX: Self = Self::from_bits(i32::MAX - 1);
    const MAX_MASS: Self = Self::lit("255");

    #[inline]
    fn widen(self) -> WideFixed {
        self.into()
    }

    #[inline(never)]
    fn narrow(wide: WideFixed) -> Self {
        match (wide.0 >> PRODUCT_FRACTION_BITS) as i32 {
            -0x7fff..0x7fff => round_product(wide.0),
            integer_part => Self::from_bits(integer_part.signum() * i32::MAX),
        }
    }

    #[inline]
    fn squared_distance(a: Point<Self>, b: Point<Self>) -> u64 {
        compute_squared_length(sub(a, b))
    }

    fn to_distance(squared_distance: u64) -> WideFixed {
        WideFixed(squared_distance.try_into().unwrap_or(i64::MAX)).sqrt()
    }
}

impl Kernels<Self> for Fixed {
    /// The index of one site. Without vector units, a copy of its coordinates would only cost
    /// memory.
    type Block = u16;
    type Accumulator<M: Memory> = FixedAccumulator<M>;

    const BLOCK_WIDTH: usize = 1;
    const PRUNE_THRESHOLD: usize = 4;
    const EMPTY_BLOCK: u16 = 0;
    const MAX_SITE_COUNT: usize = 1 << u16::BITS;
    const MIN_DIVISOR: Self = Self::lit("0.0625");
    const CONSTANT_SCALE: Option<i32> = Some(FRACTION_BITS);
    const OFFSET_HEADROOM_BITS: i32 = 0;
    const WIRE_TAG: u8 = b'q';

    fn power_of_two(exponent: i32) -> Self {
        Self::from_bits(1 << (FRACTION_BITS + exponent).clamp(0, 30))
    }

    #[inline]
    fn to_sort_key(self) -> i32 {
        self.to_bits()
    }

    fn from_sort_key(key: i32) -> Self {
        Self::from_bits(key)
    }

    fn rounding_tolerance(magnitude: Self) -> Self {
        const MIN_TOLERANCE_ULPS: i32 = 4;
        // Wrapping multiplies by the inverse of a length, which loses bits as the length grows, so
        // the error is quadratic in the magnitude.
        const SQUARED_MAGNITUDE_PER_ULP: i32 = 1 << 13;
        let integer_part = magnitude.to_bits() >> FRACTION_BITS;
        Self::from_bits(
            MIN_TOLERANCE_ULPS + integer_part * integer_part / SQUARED_MAGNITUDE_PER_ULP,
        )
    }

    #[inline]
    fn lerp(self, target: Self, alpha: Self) -> Self {
        self + round_product(multiply_exactly(alpha, target - self))
    }

    #[inline(always)]
    fn to_grid_index(offset: Self, density: Self) -> u32 {
        (multiply_exactly(offset, density) >> PRODUCT_FRACTION_BITS) as u32
    }

    #[inline(always)]
    fn to_weight(self, exponent: i32) -> u32 {
        (self.to_bits() as u32) << (exponent - FRACTION_BITS).max(0)
            >> (FRACTION_BITS - exponent).max(0)
    }

    #[inline(always)]
    fn squared_distance_below(a: Point<Self>, b: Point<Self>, limit: u64) -> Option<u64> {
        let [x, y, z] = sub(a, b);
        // The high words alone reject most sites.
        let square_high_word = |component| (multiply_exactly(component, component) >> 32) as u32;
        if square_high_word(x) + square_high_word(y) + square_high_word(z) > (limit >> 32) as u32 {
            return None;
        }
        let squared_distance = compute_squared_length([x, y, z]);
        (squared_distance < limit).then_some(squared_distance)
    }

    #[inline(always)]
    fn compute_sort_key_bounds(points: &[Point<Self>]) -> Bounds<i32> {
        let mut low = [i32::MAX; 3];
        let mut high = [i32::MIN; 3];
        for point in points {
            // Without vectors, a branch that is seldom taken costs a third as much as a minimum.
            let mut expand_axis = |axis: usize| {
                let key = point[axis].to_bits();
                if key < low[axis] || key > high[axis] {
                    core::hint::cold_path();
                    low[axis] = low[axis].min(key);
                    high[axis] = high[axis].max(key);
                }
            };
            expand_axis(0);
            expand_axis(1);
            expand_axis(2);
        }
        Bounds { low, high }
    }

    #[inline(always)]
    fn compute_speeds<V: Simd>(_: V, velocities: &[Point<Self>]) -> impl Iterator<Item = Self> {
        velocities[..velocities.len().min(BATCH_SIZE)]
            .iter()
            .map(estimate_speed)
    }

    fn set_site(block: &mut u16, _: usize, site: u32, _: Point<Self>) {
        *block = site as u16;
    }

    #[inline]
    fn find_nearest<V: Simd>(
        _: V,
        blocks: &[u16],
        sites: &[Point<Self>],
        point: Point<Self>,
    ) -> (u32, u64) {
        let mut nearest_site = 0;
        let mut min_squared_distance = u64::MAX;
        for &site in blocks {
            let squared_distance = Self::squared_distance(sites[usize::from(site)], point);
            if squared_distance < min_squared_distance {
                nearest_site = u32::from(site);
                min_squared_distance = squared_distance;
            }
        }
        (nearest_site, min_squared_distance)
    }

    fn find_nearest_per_block<V: Simd>(
        _: V,
        blocks: &[u16],
        sites: &[Point<Self>],
        points: &VectorBatch<Self>,
        indices: &mut [u32; BATCH_SIZE],
        squared_distances: &mut [u64; BATCH_SIZE],
    ) {
        for atom in 0..BATCH_SIZE {
            let site = blocks[indices[atom] as usize];
            indices[atom] = site.into();
            squared_distances[atom] =
                Self::squared_distance(sites[usize::from(site)], points.get(atom));
        }
    }

    fn prune_sites<V: Simd>(
        _: V,
        blocks: &[u16],
        sites: &[Point<Self>],
        bounds: &Bounds<Self>,
        references: &ReferenceSites,
        output: &mut [u16],
    ) -> usize {
        let centre = bounds.centre();
        let half_sides = sub(bounds.high, centre);
        let reference_positions = references.map(|site| sites[site as usize]);
        let reference_distances =
            reference_positions.map(|position| Self::squared_distance(position, centre));
        let may_win = |&&site: &&u16| {
            let position = sites[usize::from(site)];
            if position == reference_positions[0] && u32::from(site) != references[0] {
                return false;
            }
            let squared_distance = Self::squared_distance(position, centre);
            reference_positions.iter().zip(reference_distances).all(
                |(reference, reference_distance)| {
                    let compute_gain = |axis: usize| {
                        multiply_exactly(half_sides[axis], (position[axis] - reference[axis]).abs())
                            as u64
                    };
                    squared_distance
                        <= reference_distance
                            + 2 * (compute_gain(0) + compute_gain(1) + compute_gain(2))
                },
            )
        };
        let mut kept_count = 0;
        for (&site, destination) in blocks.iter().filter(may_win).zip(output) {
            *destination = site;
            kept_count += 1;
        }
        kept_count
    }

    fn select_scale(_: i32, max_exponent: i32, atom_count: u64) -> i32 {
        let count_bits = (atom_count | 1).ilog2() as i32 + 1;
        (SUM_BITS - max_exponent - count_bits).min(PRODUCT_FRACTION_BITS)
    }

    #[inline]
    fn quantize(term: WideFixed, scale: i32) -> i64 {
        round_to_scale(term.0, scale)
    }

    #[inline(never)]
    fn compute_mean(sum: i64, scale: i32, count: u64) -> WideFixed {
        match scale {
            PRODUCT_FRACTION_BITS => WideFixed::from_quotient(sum, count as i64),
            FRACTION_BITS if sum.unsigned_abs() >> (63 - FRACTION_BITS) == 0 => {
                WideFixed::from_quotient(sum << FRACTION_BITS, count as i64)
            }
            _ => WideFixed::from_shifted_quotient(
                sum,
                (PRODUCT_FRACTION_BITS - scale) as u32,
                count as i64,
            ),
        }
    }

    #[inline(always)]
    fn add_atom(
        moments: &mut SiteMoments<Self>,
        atom: Atom<Self>,
        scales: &QuantizationScales<Self>,
    ) {
        if scales.is_finest {
            add_terms(moments, &atom, scales, |term, _| term);
        } else {
            // Passing a copy lets the other branch keep `atom` in registers.
            add_rounded_terms(moments, &{ atom }, scales);
        }
    }
}

/// Returns the exact product, in units of 2⁻³².
#[inline(always)]
fn multiply_exactly(a: Fixed, b: Fixed) -> i64 {
    i64::from(a.to_bits()) * i64::from(b.to_bits())
}

/// Rounds `product`, in units of 2⁻³², to the nearest [`Fixed`].
#[inline(always)]
fn round_product(product: i64) -> Fixed {
    Fixed::from_bits(((product + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS) as i32)
}

/// Returns the exact squared length, in units of 2⁻³².
#[inline]
fn compute_squared_length([x, y, z]: Point<Fixed>) -> u64 {
    multiply_exactly(x, x) as u64 + multiply_exactly(y, y) as u64 + multiply_exactly(z, z) as u64
}

/// Estimates the speed without a square root, as 9/16 of the maximum norm plus 7/16 of the sum
/// norm.
///
/// The estimate is 1 to 1.18 times the speed, which suffices for drawing atoms. Near the maximum
/// speed it is exact.
#[inline]
fn estimate_speed(velocity: &Point<Fixed>) -> Fixed {
    let x = velocity[0].to_bits().unsigned_abs();
    let y = velocity[1].to_bits().unsigned_abs();
    let z = velocity[2].to_bits().unsigned_abs();
    let max_norm = x.max(y).max(z);
    if max_norm > Fixed::MAX_MAGNITUDE.to_bits() as u32 / 2 {
        return compute_exact_speed(velocity);
    }
    Fixed::from_bits(((9 * max_norm + 7 * (x + y + z) + 15) >> 4) as i32)
}

/// Computes the speed, or returns [`Fixed::MAX`] if it is out of range.
#[cold]
#[inline(never)]
fn compute_exact_speed(velocity: &Point<Fixed>) -> Fixed {
    let squared_speed = compute_squared_length(*velocity);
    if squared_speed > multiply_exactly(Fixed::MAX_MAGNITUDE, Fixed::MAX_MAGNITUDE) as u64 {
        return Fixed::MAX;
    }
    Ord::min(
        Fixed::narrow(Fixed::to_distance(squared_speed)),
        Fixed::MAX_MAGNITUDE,
    )
}

/// Rounds `term` from units of 2⁻³² to units of 2^−`scale`.
#[inline(never)]
fn round_to_scale(term: i64, scale: i32) -> i64 {
    if scale < PRODUCT_FRACTION_BITS {
        ((term >> (PRODUCT_FRACTION_BITS - 1 - scale)) + 1) >> 1
    } else {
        term
    }
}

/// Adds `atom` to `moments`. `rescale` converts a term from units of 2⁻³² to a given scale.
#[inline(always)]
fn add_terms(
    moments: &mut SiteMoments<Fixed>,
    atom: &Atom<Fixed>,
    scales: &QuantizationScales<Fixed>,
    rescale: impl Fn(i64, i32) -> i64,
) {
    let &Atom {
        position: [x, y, z],
        velocity: [vx, vy, vz],
        mass,
        dof,
    } = atom;
    moments.count_and_dof += 1 + (i64::from(dof.to_bits() as u32) << Fixed::COUNT_BITS);
    moments.offset[0] += i64::from(x.to_bits());
    moments.offset[1] += i64::from(y.to_bits());
    moments.offset[2] += i64::from(z.to_bits());
    moments.squared_offset += rescale(
        compute_squared_length([x, y, z]) as i64,
        scales.squared_offset,
    );
    moments.mass += i64::from(mass.to_bits() as u32);
    moments.momentum[0] += rescale(multiply_exactly(mass, vx), scales.momentum);
    moments.momentum[1] += rescale(multiply_exactly(mass, vy), scales.momentum);
    moments.momentum[2] += rescale(multiply_exactly(mass, vz), scales.momentum);
    // With these shifts, m|v|² has 64 fractional bits, so dropping 32 of them drops one word.
    let squared_speed = compute_squared_length([vx << 4, vy << 4, vz << 4]);
    let shifted_mass = u64::from((mass.to_bits() as u32) << 8);
    let energy = (squared_speed >> 32) * shifted_mass
        + (((squared_speed & 0xffff_ffff) * shifted_mass) >> 32);
    moments.energy += rescale(energy as i64, scales.energy);
}

#[cold]
#[inline(never)]
fn add_rounded_terms(
    moments: &mut SiteMoments<Fixed>,
    atom: &Atom<Fixed>,
    scales: &QuantizationScales<Fixed>,
) {
    add_terms(moments, atom, scales, round_to_scale);
}

/// The moments of each slot, to which atoms are added one at a time.
pub struct FixedAccumulator<M: Memory> {
    moments: M::PerSite<SiteMoments<Fixed>>,
}

impl<M: Memory> Default for FixedAccumulator<M> {
    fn default() -> Self {
        Self {
            moments: Default::default(),
        }
    }
}

impl<M: Memory> SlotAccumulator<Fixed> for FixedAccumulator<M> {
    fn reset(&mut self, slot_count: usize) -> Result<(), Error> {
        self.moments.refill(slot_count, SiteMoments::default())
    }

    fn add_batch<V: Simd>(
        &mut self,
        _: V,
        batch: &AtomBatch<Fixed>,
        scales: &QuantizationScales<Fixed>,
    ) -> Result<(), Error> {
        for index in 0..batch.len {
            Fixed::add_atom(
                &mut self.moments[batch.slots[index] as usize],
                batch.get(index),
                scales,
            );
        }
        Ok(())
    }

    fn merge_into(
        &self,
        first_index: usize,
        totals: &mut [SiteMoments<Fixed>],
        _: &QuantizationScales<Fixed>,
    ) {
        for (total, &moments) in totals.iter_mut().zip(&self.moments[first_index..]) {
            *total += moments;
        }
    }
}
