//! The wide type of fixed point.
//!
//! A general library divides and multiplies in 128 bits, which on a 32-bit processor costs several
//! times the instructions and the flash of these routines.

use core::ops::{Add, Div, Mul, Neg, Sub};

use fixed::types::I16F16;

use crate::number::{Number, Wide};

/// A number with 32 integer bits and 32 fractional bits. It saturates, so it never wraps or panics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WideFixed(pub(super) i64);

impl WideFixed {
    /// Returns the number whose raw value is `numerator / denominator`, rounded toward zero.
    pub(super) fn from_quotient(numerator: i64, denominator: i64) -> Self {
        // Counts and most masses are integers under 2¹⁶, which take only three 32-bit divisions.
        let Ok(denominator @ 1..) = u16::try_from(denominator) else {
            return Self::from_shifted_quotient(numerator, 0, denominator);
        };
        let divisor = u32::from(denominator);
        let dividend = numerator.unsigned_abs();
        let high = (dividend >> 32) as u32;
        let middle = (high % divisor) << 16 | dividend as u32 >> 16;
        let low = (middle % divisor) << 16 | dividend as u32 & 0xffff;
        let quotient =
            i64::from(high / divisor) << 32 | i64::from((middle / divisor) << 16 | (low / divisor));
        Self(if numerator < 0 {
            quotient.wrapping_neg()
        } else {
            quotient
        })
    }

    /// Returns the number whose raw value is `numerator · 2^shift / denominator`, rounded toward
    /// zero.
    #[inline(never)]
    pub(super) fn from_shifted_quotient(numerator: i64, shift: u32, denominator: i64) -> Self {
        let quotient = if numerator == 0 {
            0
        } else if denominator == 0 {
            i64::MAX
        } else {
            divide_shifted(numerator.unsigned_abs(), shift, denominator.unsigned_abs())
                .try_into()
                .unwrap_or(i64::MAX)
        };
        Self(if numerator ^ denominator < 0 {
            -quotient
        } else {
            quotient
        })
    }

    #[cold]
    #[inline(never)]
    fn multiply_in_128_bits(self, other: Self) -> Self {
        let product = (i128::from(self.0) * i128::from(other.0)) >> 32;
        Self(i64::try_from(product).unwrap_or(if product < 0 { i64::MIN } else { i64::MAX }))
    }
}

impl From<I16F16> for WideFixed {
    #[inline(always)]
    fn from(narrow: I16F16) -> Self {
        Self(i64::from(narrow.to_bits()) << 16)
    }
}

/// Computes `numerator · 2^shift / denominator`, saturating. Neither may be zero. The first 47 bits
/// are exact.
fn divide_shifted(numerator: u64, shift: u32, denominator: u64) -> u64 {
    const DIGIT_BITS: i32 = 14;
    let numerator_shift = numerator.leading_zeros();
    let denominator_shift = denominator.leading_zeros();
    let mut remainder = numerator << numerator_shift >> 1;
    let divisor = denominator << denominator_shift >> 16;
    // The quotient of those two has 15 or 16 bits, and the result has `remaining_bits` more.
    let mut remaining_bits = (shift + denominator_shift) as i32 - numerator_shift as i32 - 15;
    let mut quotient = 0_u64;
    // Long division. Each digit is estimated from the high word of the divisor, and may be slightly
    // too small.
    loop {
        let digit = u64::from((remainder >> 32) as u32 / ((divisor >> 32) as u32 + 1));
        quotient += digit;
        remainder -= digit * divisor;
        if remaining_bits <= 0 || quotient >> (63 - DIGIT_BITS) != 0 {
            break;
        }
        quotient <<= DIGIT_BITS;
        remainder <<= DIGIT_BITS;
        remaining_bits -= DIGIT_BITS;
    }
    while remainder >= divisor {
        quotient += 1;
        remainder -= divisor;
    }
    if remaining_bits <= 0 {
        quotient.unbounded_shr(-remaining_bits as u32)
    } else {
        quotient.saturating_mul(1 << remaining_bits.min(DIGIT_BITS))
    }
}

impl Add for WideFixed {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for WideFixed {
    type Output = Self;

    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Neg for WideFixed {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Mul for WideFixed {
    type Output = Self;

    #[inline(never)]
    fn mul(self, other: Self) -> Self {
        let self_integer = (self.0 >> 32) as i32;
        let other_integer = (other.0 >> 32) as i32;
        if i16::try_from(self_integer).is_err() || i16::try_from(other_integer).is_err() {
            return self.multiply_in_128_bits(other);
        }
        let self_fraction = self.0 & 0xffff_ffff;
        let other_fraction = other.0 & 0xffff_ffff;
        let fraction_product = ((self_fraction as u64 * other_fraction as u64) >> 32) as i64;
        Self(
            i64::from(self_integer) * other.0
                + i64::from(other_integer) * self_fraction
                + fraction_product,
        )
    }
}

impl Div for WideFixed {
    type Output = Self;

    #[inline(never)]
    fn div(self, other: Self) -> Self {
        if other.floor() == other {
            Self::from_quotient(self.0, other.0 >> 32)
        } else {
            Self::from_shifted_quotient(self.0, 32, other.0)
        }
    }
}

impl Number for WideFixed {
    const ZERO: Self = Self(0);
    const ONE: Self = Self(1 << 32);

    #[inline(always)]
    fn from_ratio(numerator: i64, denominator: i64) -> Self {
        Self((numerator << 32) / denominator)
    }

    fn exponent(self) -> i32 {
        32 - self.0.unsigned_abs().leading_zeros() as i32
    }
}

impl Wide for WideFixed {
    #[inline]
    fn floor(self) -> Self {
        Self(self.0 >> 32 << 32)
    }

    #[inline(never)]
    fn sqrt(self) -> Self {
        let Ok(bits @ 1..) = u64::try_from(self.0) else {
            return Self::ZERO;
        };
        // Normalize first, so that the root has 32 significant bits at any magnitude.
        let root_shift = bits.leading_zeros() / 2;
        let normalized = bits << (2 * root_shift);
        let high = (normalized >> 32) as u32;
        let low = normalized as u32;
        // Three Newton steps from a tangent give the first 16 bits, and a fourth gives the others.
        let mut high_root = (high >> 17) + (1 << 15);
        for _ in 0..3 {
            high_root = (high_root + high / high_root) / 2;
        }
        high_root = high_root.min(high / high_root);
        let low_root = ((high - high_root * high_root) << 15 | low >> 17) / high_root;
        Self((((i64::from(high_root) << 16) + i64::from(low_root)) << 16) >> root_shift)
    }

    fn to_int(self) -> i64 {
        self.0 / Self::ONE.0
    }

    fn to_f64(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }

    fn to_bits(self) -> u64 {
        self.0 as u64
    }

    fn from_bits(bits: u64) -> Self {
        Self(bits as i64)
    }
}
