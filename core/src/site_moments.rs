//! The exact integer sums over the atoms of one site.

use core::fmt::Debug;
use core::ops::{AddAssign, Shr};

use crate::number::Number;
use crate::vector::Point;

/// The format of a scalar's integer sums. This is a sealed supertrait of `Scalar`.
pub trait Summable: Number {
    /// An exact sum over atoms.
    type Sum: Copy
        + Debug
        + Default
        + PartialEq
        + Send
        + Sync
        + AddAssign
        + Shr<u32, Output = Self::Sum>
        + From<i32>
        + Into<i128>;

    /// The number of low bits that the atom count takes in the sum that it shares with the degrees
    /// of freedom.
    const COUNT_BITS: u32;
    /// Degrees of freedom are summed in units of 2^−`DOF_SCALE`.
    const DOF_SCALE: i32;
    /// Whether a site can have the classes and tiers of [`crate::scales`], and so whether extreme,
    /// resting and held atoms are summed separately.
    const SUPPORTS_CLASSES_AND_TIERS: bool;
}

/// The sums over the atoms of one site, each in the unit that
/// [`QuantizationScales`](crate::mapping::QuantizationScales) gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SiteMoments<S: Summable> {
    /// The atom count in the low bits, and the degrees of freedom above them. Sharing an integer
    /// saves a tenth of a board's RAM.
    pub(crate) count_and_dof: S::Sum,
    /// Σ δ, where δ is the offset of an atom from the site.
    pub(crate) offset: Point<S::Sum>,
    /// Σ |δ|²
    pub(crate) squared_offset: S::Sum,
    /// Σ m
    pub(crate) mass: S::Sum,
    /// Σ m v
    pub(crate) momentum: Point<S::Sum>,
    /// Σ m |v|²
    pub(crate) energy: S::Sum,
}

impl<S: Summable> SiteMoments<S> {
    /// Returns every sum, for merging them by other means than `+=`.
    pub fn entries_mut(&mut self) -> [&mut S::Sum; 10] {
        let Self {
            count_and_dof,
            offset: [x, y, z],
            squared_offset,
            mass,
            momentum: [px, py, pz],
            energy,
        } = self;
        [
            count_and_dof,
            x,
            y,
            z,
            squared_offset,
            mass,
            px,
            py,
            pz,
            energy,
        ]
    }

    /// Returns the number of atoms.
    #[inline]
    pub fn count(&self) -> u64 {
        Into::<i128>::into(self.count_and_dof) as u64 % (1 << S::COUNT_BITS)
    }

    /// Returns the sum of the degrees of freedom, in units of 2^−[`Summable::DOF_SCALE`].
    #[inline]
    pub(crate) fn dof(&self) -> S::Sum {
        self.count_and_dof >> S::COUNT_BITS
    }
}

impl<S: Summable> AddAssign for SiteMoments<S> {
    #[inline]
    fn add_assign(&mut self, mut other: Self) {
        for (sum, addend) in self.entries_mut().into_iter().zip(other.entries_mut()) {
            *sum += *addend;
        }
    }
}
