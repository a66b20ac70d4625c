//! eˣ = 2ⁿ · eʳ, with n the integer nearest to x / ln 2.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{EXP_F32, EXP_F64};
use super::{is_f64, ln_2_parts, polynomial, rounder};
use crate::simd::{Isa, Lanes, Real};

impl<T: Real, S: Isa> Lanes<T, S> {
    /// eˣ within 1 ulp, from −∞ up to where it reaches half of the largest number. Results below
    /// the normal range may be 0.
    #[inline(always)]
    pub fn exp_nonpositive(self) -> Self {
        // At the clamp the biased exponent is 0, which makes the scale and the result 0.
        let x = self.max(-f64::from(T::EXPONENT_BIAS) * LN_2);
        let (n, scale) = x.rounded_power(LOG2_E);
        x.exp_of_remainder(n) * scale
    }

    /// eˣ for any x but NaN, within 1 ulp.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let limit = f64::from(T::EXPONENT_BIAS + T::MANTISSA_BITS + 2) * LN_2;
        let x = self.max(-limit).min(limit);
        // 2ⁿ itself may be out of range, so it is applied in two halves.
        let (n, _) = x.rounded_power(LOG2_E);
        let (half, first_scale) = n.rounded_power(0.5);
        let (_, second_scale) = (n - half).rounded_power(1.0);
        x.exp_of_remainder(n) * first_scale * second_scale
    }

    /// The integer n nearest to `self · factor`, and 2ⁿ.
    #[inline(always)]
    fn rounded_power(self, factor: f64) -> (Self, Self) {
        let offset = rounder::<T>() + f64::from(T::EXPONENT_BIAS);
        let biased = self.fma(factor, offset);
        let power = Self::from_bits(biased.to_bits() << T::MANTISSA_BITS);
        (biased - offset, power)
    }

    #[inline(always)]
    fn exp_of_remainder(self, n: Self) -> Self {
        let (high, low) = ln_2_parts::<T>();
        let r = n.fma(-low, n.fma(-high, self));
        let tail = if const { is_f64::<T>() } {
            polynomial(r, EXP_F64)
        } else {
            polynomial(r, EXP_F32)
        };
        tail.fma(r, 1.0).fma(r, 1.0)
    }
}
