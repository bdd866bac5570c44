//! The units of a frame's integer sums, and the layout of each site's sums.
//!
//! A site has one *slot* for each *class* of atom in the frame: mobile, resting and held. A slot
//! has one `SiteMoments` for each *tier* of magnitude, so that an extreme term coarsens no other.
//! A typical frame has one class and one tier.

use crate::atoms::Atom;
use crate::site_moments::Summable;

/// The terms of one tier span this number of bits. The maximum atom count of the largest terms
/// still fits an `i128`.
pub(crate) const TIER_BITS: i32 = 38;

/// For each quantity, an exponent `e` such that its magnitude is under `2^e`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Exponents {
    pub offset: i32,
    pub speed: i32,
    pub mass: i32,
}

impl Exponents {
    pub fn squared_offset(&self) -> i32 {
        2 * self.offset
    }

    pub fn momentum(&self) -> i32 {
        self.mass + self.speed
    }

    pub fn energy(&self) -> i32 {
        self.mass + 2 * self.speed
    }
}

/// The exclusive upper bounds for a typical atom. An atom that reaches one is *extreme*.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ExtremeThresholds<S> {
    /// The bound for each component of the offset from the site.
    pub offset: S,
    /// The bound for each component of the velocity.
    pub velocity: S,
    pub mass: S,
}

/// For each sum of [`SiteMoments`](crate::mapping::SiteMoments), the power of two that converts its
/// terms to integers. The scales depend only on the frame as a whole.
#[derive(Clone, Copy, Debug, Default)]
pub struct QuantizationScales<S> {
    pub(crate) offset: i32,
    pub(crate) squared_offset: i32,
    pub(crate) mass: i32,
    pub(crate) momentum: i32,
    pub(crate) energy: i32,
    /// Whether the scales of the products are the finest that the scalar supports.
    pub(crate) is_finest: bool,
    /// `None` if the frame can have no extreme atoms.
    pub(crate) thresholds: Option<ExtremeThresholds<S>>,
    /// The bounds for typical atoms. Only a scalar with tiers sets this and the next.
    pub(crate) typical_exponents: Exponents,
    /// The bounds for all atoms.
    pub(crate) max_exponents: Exponents,
    pub(crate) has_resting_class: bool,
    pub(crate) has_held_class: bool,
    /// The number of tiers beyond the first.
    pub(crate) extra_tier_count: u8,
}

impl<S: Summable> QuantizationScales<S> {
    /// Returns the number of classes of atoms that are not held. These classes come first.
    #[inline(always)]
    pub(crate) fn unheld_class_count(&self) -> usize {
        1 + usize::from(S::SUPPORTS_CLASSES_AND_TIERS && self.has_resting_class)
    }

    #[inline(always)]
    pub(crate) fn class_count(&self) -> usize {
        self.unheld_class_count()
            + usize::from(S::SUPPORTS_CLASSES_AND_TIERS && self.has_held_class)
    }

    #[inline(always)]
    pub(crate) fn tier_count(&self) -> usize {
        if S::SUPPORTS_CLASSES_AND_TIERS {
            1 + usize::from(self.extra_tier_count)
        } else {
            1
        }
    }

    #[inline(always)]
    pub(crate) fn moments_per_site(&self) -> usize {
        self.class_count() * self.tier_count()
    }

    /// Returns the index of the slot for `atom`, whose winner is `site`.
    ///
    /// A massless particle is never resting, since it has no velocity of its own.
    #[inline(always)]
    pub(crate) fn find_slot(&self, site: u32, atom: &Atom<S>) -> u32 {
        if self.class_count() == 1 {
            return site;
        }
        let [vx, vy, vz] = atom.velocity;
        let is_resting =
            (vx == S::ZERO) & (vy == S::ZERO) & (vz == S::ZERO) & (atom.mass > S::ZERO);
        let is_held = atom.dof < S::ZERO;
        let class = if is_held {
            self.class_count() - 1
        } else {
            usize::from(self.has_resting_class & is_resting)
        };
        site * self.class_count() as u32 + class as u32
    }
}
