//! The table of the sums that fields need beyond [`SiteMoments`](crate::mapping::SiteMoments).
//!
//! Each *term* is the product of two [`Factor`]s of an atom. Eight terms form a *line*, whose
//! 64-bit sums fill a cache line. A pass sums only the lines that its frame needs.

use super::atoms::MAX_STEERING_PROPERTY_COUNT;
use super::matrix::SYMMETRIC_COMPONENTS;
use crate::atoms::Atom;
use crate::frame_statistics::MAX_DOF;
use crate::number::Number;
use crate::scalar::float::{LINE_LANE_COUNT, dequantize_sum, quantize_in_tier};
use crate::scales::{Exponents, QuantizationScales, TIER_BITS};

/// The factors of a typical atom are scaled to under 2²⁴, so that thousands of their products fit a
/// 64-bit lane.
const FACTOR_BITS: i32 = 24;
/// A factor is rounded by this number of bits, so that its product with an `f32` is exact. Fusing
/// that product with an addition then changes no bit.
const DROPPED_BITS: u32 = 24;

/// The exact sums of one line of terms.
pub type LineSums = [i128; LINE_LANE_COUNT];

// The index of the first term of each quantity. δ is the offset of an atom from its site, and
// symmetric tensors are in the order of `SYMMETRIC_COMPONENTS`.
/// Σ m vᵢ δⱼ, in row-major order.
pub(super) const MOMENTUM_OFFSET: usize = 0;
/// Σ δᵢ δⱼ
pub(super) const OFFSET_PRODUCTS: usize = 9;
/// Σ m δᵢ
pub(super) const MASS_OFFSET: usize = 15;
/// Σ m δᵢ δⱼ
pub(super) const MASS_OFFSET_PRODUCTS: usize = 18;
/// Σ m vᵢ vⱼ
pub(super) const MOMENTUM_FLUX: usize = 24;
/// Σ m |v|² δᵢ
pub(super) const ENERGY_OFFSET: usize = 32;
/// Σ f δᵢ, for f degrees of freedom.
pub(super) const DOF_OFFSET: usize = 35;
/// One line for each steering property w: Σ w δᵢ, Σ w and Σ w².
pub(super) const PROPERTY_MOMENTS: usize = 40;

pub(super) const TERM_COUNT: usize =
    PROPERTY_MOMENTS + LINE_LANE_COUNT * MAX_STEERING_PROPERTY_COUNT;
const MAX_LINE_COUNT: usize = TERM_COUNT / LINE_LANE_COUNT;

/// A per-atom quantity. The argument is an axis, or the index of a steering property.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Factor {
    Zero,
    One,
    Dof,
    /// m |v|²
    Energy,
    Offset(usize),
    Velocity(usize),
    Momentum(usize),
    /// m δ
    MassOffset(usize),
    Property(usize),
}

impl Factor {
    pub const COUNT: usize = 16 + MAX_STEERING_PROPERTY_COUNT;

    /// Returns a unique index under [`Self::COUNT`].
    #[inline(always)]
    pub const fn index(self) -> usize {
        match self {
            Self::Zero => 0,
            Self::One => 1,
            Self::Dof => 2,
            Self::Energy => 3,
            Self::Offset(axis) => 4 + axis,
            Self::Velocity(axis) => 7 + axis,
            Self::Momentum(axis) => 10 + axis,
            Self::MassOffset(axis) => 13 + axis,
            Self::Property(index) => 16 + index,
        }
    }

    /// Computes the value for `atom`, whose position is its offset.
    #[inline(always)]
    pub fn evaluate(self, atom: &Atom<f32>, get_property: impl Fn(usize) -> f32) -> f64 {
        let mass = f64::from(atom.mass);
        let get_velocity = |axis: usize| f64::from(atom.velocity[axis]);
        match self {
            Self::Zero => 0.0,
            Self::One => 1.0,
            Self::Dof => atom.dof.into(),
            Self::Energy => {
                let square = |axis| get_velocity(axis) * get_velocity(axis);
                round_factor(mass * (square(0) + square(1) + square(2)))
            }
            Self::Offset(axis) => atom.position[axis].into(),
            Self::Velocity(axis) => get_velocity(axis),
            Self::Momentum(axis) => round_factor(mass * get_velocity(axis)),
            Self::MassOffset(axis) => round_factor(mass * f64::from(atom.position[axis])),
            Self::Property(index) => get_property(index).into(),
        }
    }

    /// Counts the bits by which the value of an extreme atom can exceed that of a typical one.
    fn count_range_bits(self, scales: &QuantizationScales<f32>, request: &TermRequest) -> i32 {
        self.get_exponent(&scales.max_exponents, request)
            - self.get_exponent(&scales.typical_exponents, request)
    }

    /// Counts the bits of that range that the tiers hold beside those of a term's other factor.
    fn count_allowed_range_bits(
        self,
        scales: &QuantizationScales<f32>,
        request: &TermRequest,
    ) -> i32 {
        let total_bits = scales.tier_count() as i32 * TIER_BITS;
        let count_bits_beside = |other: Self| {
            let allowed_bits = other.count_allowed_range_bits(scales, request);
            total_bits - other.count_range_bits(scales, request).min(allowed_bits)
        };
        match self {
            Self::Offset(_) => total_bits / 2,
            Self::Velocity(_) => count_bits_beside(Self::Momentum(0)),
            _ => count_bits_beside(Self::Offset(0)),
        }
    }

    /// Returns the exponent that bounds the value, for atoms within `exponents`.
    fn get_exponent(self, exponents: &Exponents, request: &TermRequest) -> i32 {
        match self {
            Self::Zero | Self::One => 0,
            Self::Dof => (MAX_DOF as f32).exponent(),
            Self::Energy => exponents.energy(),
            Self::Offset(_) => exponents.offset,
            Self::Velocity(_) => exponents.speed,
            Self::Momentum(_) => exponents.momentum(),
            Self::MassOffset(_) => exponents.mass + exponents.offset,
            Self::Property(index) => request.property_bounds[index].exponent(),
        }
    }
}

/// Rounds `value` to the nearest number whose [`DROPPED_BITS`] are zero.
#[inline(always)]
fn round_factor(value: f64) -> f64 {
    let half = 1 << (DROPPED_BITS - 1);
    f64::from_bits((value.to_bits() + half) & (u64::MAX << DROPPED_BITS))
}

/// Returns the two factors of the term at `index`.
fn get_factors(index: usize) -> [Factor; 2] {
    use Factor::*;
    let get_product =
        |first_index: usize, left: fn(usize) -> Factor, right: fn(usize) -> Factor| {
            match SYMMETRIC_COMPONENTS.get(index - first_index) {
                Some(&(row, column)) => [left(row), right(column)],
                None => [Zero; 2],
            }
        };
    match index {
        MOMENTUM_OFFSET..OFFSET_PRODUCTS => [Momentum(index / 3), Offset(index % 3)],
        OFFSET_PRODUCTS..MASS_OFFSET => get_product(OFFSET_PRODUCTS, Offset, Offset),
        MASS_OFFSET..MASS_OFFSET_PRODUCTS => [MassOffset(index - MASS_OFFSET), One],
        MASS_OFFSET_PRODUCTS..MOMENTUM_FLUX => {
            get_product(MASS_OFFSET_PRODUCTS, MassOffset, Offset)
        }
        MOMENTUM_FLUX..ENERGY_OFFSET => get_product(MOMENTUM_FLUX, Momentum, Velocity),
        ENERGY_OFFSET..DOF_OFFSET => [Energy, Offset(index - ENERGY_OFFSET)],
        DOF_OFFSET..PROPERTY_MOMENTS => match index - DOF_OFFSET {
            axis @ 0..3 => [Dof, Offset(axis)],
            _ => [Zero; 2],
        },
        _ => {
            let property = Property((index - PROPERTY_MOMENTS) / LINE_LANE_COUNT);
            match index % LINE_LANE_COUNT {
                axis @ 0..3 => [property, Offset(axis)],
                3 => [property, One],
                4 => [property, property],
                _ => [Zero; 2],
            }
        }
    }
}

/// The quantities that a pass must sum.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TermRequest {
    pub has_velocities: bool,
    /// If not, the mass-weighted moments of the offsets follow from the unweighted ones.
    pub has_unequal_masses: bool,
    pub needs_momentum_flux: bool,
    pub needs_temperature_gradient: bool,
    pub property_count: usize,
    /// The maximum magnitude of each steering property.
    pub property_bounds: [f32; MAX_STEERING_PROPERTY_COUNT],
}

impl TermRequest {
    /// Returns whether the line that starts at `first_term` is needed.
    fn needs_line(&self, first_term: usize) -> bool {
        match first_term {
            MOMENTUM_OFFSET => self.has_velocities,
            1..MASS_OFFSET => true,
            MASS_OFFSET..MOMENTUM_FLUX => self.has_velocities && self.has_unequal_masses,
            MOMENTUM_FLUX..ENERGY_OFFSET => self.has_velocities && self.needs_momentum_flux,
            ENERGY_OFFSET..PROPERTY_MOMENTS => {
                self.has_velocities && self.needs_temperature_gradient
            }
            _ => (first_term - PROPERTY_MOMENTS) / LINE_LANE_COUNT < self.property_count,
        }
    }
}

/// One line of a pass.
#[derive(Clone, Copy, Debug)]
pub(super) struct TermLine {
    pub first_term: usize,
    pub factors: [[Factor; 2]; LINE_LANE_COUNT],
    /// The [`Factor::index`] of each factor.
    pub factor_indices: [[u8; 2]; LINE_LANE_COUNT],
    /// The power of two that converts each term to an integer.
    pub scales: [i32; LINE_LANE_COUNT],
}

/// The lines that a pass sums.
///
/// Each [`SiteMoments`](crate::mapping::SiteMoments) of the pass has [`Self::line_count`]
/// consecutive [`LineSums`].
#[derive(Clone, Debug, Default)]
pub struct TermLayout {
    pub(super) request: TermRequest,
    pub(super) lines: heapless::Vec<TermLine, MAX_LINE_COUNT>,
    /// By [`Factor::index`], each factor's share of the scale of its terms.
    pub(super) factor_scales: [i32; Factor::COUNT],
}

impl TermLayout {
    pub(super) fn new(request: TermRequest, scales: &QuantizationScales<f32>) -> Self {
        let mut factor_scales = [0; Factor::COUNT];
        let mut select_scale = |factor: Factor| {
            let typical_exponent = factor.get_exponent(&scales.typical_exponents, &request);
            let coarsening = factor.count_range_bits(scales, &request)
                - factor.count_allowed_range_bits(scales, &request);
            let scale = FACTOR_BITS - typical_exponent - coarsening.max(0);
            factor_scales[factor.index()] = scale;
            scale
        };
        let create_line = |first_term| {
            let factors = core::array::from_fn(|lane| get_factors(first_term + lane));
            TermLine {
                first_term,
                factors,
                factor_indices: factors.map(|pair| pair.map(|factor| factor.index() as u8)),
                scales: factors.map(|[left, right]| select_scale(left) + select_scale(right)),
            }
        };
        let lines = (0..TERM_COUNT)
            .step_by(LINE_LANE_COUNT)
            .filter(|&first_term| request.needs_line(first_term))
            .map(create_line)
            .collect();
        Self {
            request,
            lines,
            factor_scales,
        }
    }

    /// Returns whether the pass only serves refinement, so that another one follows in its frame.
    pub fn is_preliminary(&self) -> bool {
        self.request.needs_temperature_gradient
    }

    /// Returns the number of lines.
    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// Adds `atom`, whose position is its offset, to the `sums` of all tiers of its slot. The
    /// integers are those that the vector kernel adds.
    pub(super) fn add_atom(
        &self,
        sums: &mut [LineSums],
        atom: &Atom<f32>,
        get_property: impl Fn(usize) -> f32 + Copy,
    ) {
        let line_count = self.line_count();
        let tier_count = sums.len() / line_count;
        for (line_index, line) in self.lines.iter().enumerate() {
            for (lane, [left, right]) in line.factors.into_iter().enumerate() {
                let term = left.evaluate(atom, get_property) * right.evaluate(atom, get_property);
                let (tier, integer) = quantize_in_tier(term, line.scales[lane], tier_count);
                sums[tier * line_count + line_index][lane] += integer;
            }
        }
    }

    /// Converts the integer that `get_sum` returns for each line and lane of one `tier`, and adds
    /// it to `totals`.
    #[inline]
    pub(super) fn dequantize_tier(
        &self,
        tier: usize,
        get_sum: impl Fn(usize, usize) -> i128,
        totals: &mut [f64; TERM_COUNT],
    ) {
        for (line_index, line) in self.lines.iter().enumerate() {
            for (lane, scale) in line.scales.into_iter().enumerate() {
                let tier_scale = scale - tier as i32 * TIER_BITS;
                totals[line.first_term + lane] +=
                    dequantize_sum(get_sum(line_index, lane), tier_scale);
            }
        }
    }

    /// Returns the value of one unit of the lowest tier's sum of the term at `index`.
    pub(super) fn get_resolution(&self, index: usize) -> f64 {
        let lane = index % LINE_LANE_COUNT;
        let line = self
            .lines
            .iter()
            .find(|line| line.first_term == index - lane);
        line.map_or(0.0, |line| dequantize_sum(1, line.scales[lane]))
    }
}
