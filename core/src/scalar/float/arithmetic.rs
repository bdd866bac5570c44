//! The basic arithmetic of `f32`, and of `f64` as its wide type.

use crate::number::{Number, Wide};

/// Adding this to an `f32` of smaller magnitude rounds that to an integer, in the low bits of the
/// sum.
pub(super) const ROUNDING_BIAS_32: f32 = 1.5 * (1 << 23) as f32;
/// The counterpart of [`ROUNDING_BIAS_32`] for `f64`.
pub(crate) const ROUNDING_BIAS_64: f64 = 1.5 * (1_u64 << 52) as f64;

/// Returns `2^exponent`, clamped to the normal range.
#[inline(always)]
pub(crate) fn wide_power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent.clamp(-1022, 1023)) as u64) << 52)
}

impl Number for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline]
    fn from_ratio(numerator: i64, denominator: i64) -> Self {
        numerator as f32 / denominator as f32
    }

    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.to_bits() >> 23 & 0xff) as i32 - 126
    }
}

impl Number for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline]
    fn from_ratio(numerator: i64, denominator: i64) -> Self {
        numerator as f64 / denominator as f64
    }

    #[inline]
    fn exponent(self) -> i32 {
        (self.to_bits() >> 52 & 0x7ff) as i32 - 1022
    }
}

impl Wide for f64 {
    #[inline(always)]
    fn floor(self) -> Self {
        // Unlike a call to `libm`, this vectorizes.
        let nearest = (self + ROUNDING_BIAS_64) - ROUNDING_BIAS_64;
        if nearest > self {
            nearest - 1.0
        } else {
            nearest
        }
    }

    #[inline]
    fn sqrt(self) -> Self {
        libm::sqrt(Number::max(self, 0.0))
    }

    #[inline]
    fn to_int(self) -> i64 {
        self as i64
    }

    #[inline]
    fn to_f64(self) -> f64 {
        self
    }

    fn to_bits(self) -> u64 {
        self.to_bits()
    }

    fn from_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }
}
