//! The arithmetic traits that generic geometry is written against.

use core::fmt::Debug;
use core::ops::{Add, Div, Mul, Neg, Sub};

/// The arithmetic that a [`Scalar`](crate::Scalar) and its [`Wide`] type share.
pub trait Number:
    Copy
    + Debug
    + Default
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    /// The number 0.
    const ZERO: Self;
    /// The number 1.
    const ONE: Self;

    /// Returns `numerator / denominator`.
    fn from_ratio(numerator: i64, denominator: i64) -> Self;

    /// Converts an integer.
    #[inline(always)]
    fn from_integer(value: i64) -> Self {
        Self::from_ratio(value, 1)
    }

    /// Returns `percent / 100`.
    #[inline(always)]
    fn from_percent(percent: i64) -> Self {
        Self::from_ratio(percent, 100)
    }

    /// Returns the smallest `e` with `|self| < 2^e`, or the type's lowest exponent for zero.
    fn exponent(self) -> i32;

    /// Returns the smaller of `self` and `other`.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    /// Returns the larger of `self` and `other`.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    /// Returns the absolute value.
    #[inline(always)]
    fn abs(self) -> Self {
        self.max(-self)
    }
}

/// A number that holds the product of two scalars exactly.
pub trait Wide: Number {
    /// Returns the largest integer that is not above `self`, whose magnitude must be under 2⁵¹.
    fn floor(self) -> Self;

    /// Returns the square root, or zero for a negative number.
    fn sqrt(self) -> Self;

    /// Truncates toward zero.
    fn to_int(self) -> i64;

    /// Converts to the nearest `f64`.
    fn to_f64(self) -> f64;

    /// Returns the raw representation.
    fn to_bits(self) -> u64;

    /// Creates a number from its raw representation.
    fn from_bits(bits: u64) -> Self;
}

/// Computes `count / total_count`. A `total_count` of zero is treated as one.
pub(crate) fn compute_fraction<T: Wide>(count: u64, total_count: u64) -> T {
    T::from_integer(count as i64) / T::from_integer(total_count.max(1) as i64)
}
