//! eˣ = 2ⁿ · eʳ, with n the integer nearest to x / ln 2.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{EXP_F32, EXP_F64};
use super::{in_halves, is_f64, ln_2_parts, polynomial, rounder};
use crate::simd::{Isa, Lanes, Real};

impl<T: Real, S: Isa> Lanes<T, S> {
    /// eˣ within 1 ulp, from −∞ up to where it reaches half of the largest number. Results below
    /// the normal range may be 0.
    #[inline(always)]
    pub fn exp_nonpositive(self) -> Self {
        let (remainder, scale) = self.reduce_nonpositive();
        remainder.exp_of_remainder() * scale
    }

    /// Hands `consume` each value with the [`Lanes::exp_nonpositive`] of its `exponent`, in order.
    /// That is quicker than a plain loop.
    #[inline(always)]
    pub fn exp_each(
        values: &mut [Self],
        mut exponent: impl FnMut(usize, Self) -> Self,
        mut consume: impl FnMut(usize, &mut Self, Self),
    ) {
        in_halves(
            values,
            values.len(),
            #[inline(always)]
            |values, j| exponent(j, values[j]).reduce_nonpositive(),
            #[inline(always)]
            |values, j, (r, scale)| consume(j, &mut values[j], r.exp_of_remainder() * scale),
        );
    }

    /// [`Lanes::exp_each`] for the indices below `n`.
    #[inline(always)]
    pub fn exp_range(
        n: usize,
        mut exponent: impl FnMut(usize) -> Self,
        mut consume: impl FnMut(usize, Self),
    ) {
        in_halves(
            &mut (),
            n,
            #[inline(always)]
            |_, j| exponent(j).reduce_nonpositive(),
            #[inline(always)]
            |_, j, (r, scale)| consume(j, r.exp_of_remainder() * scale),
        );
    }

    /// r and 2ⁿ.
    #[inline(always)]
    fn reduce_nonpositive(self) -> (Self, Self) {
        // At the clamp the biased exponent is 0, which makes the scale and the result 0.
        let x = self.max(-f64::from(T::EXPONENT_BIAS) * LN_2);
        let (n, scale) = x.rounded_power(LOG2_E);
        (x.remainder(n), scale)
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
        x.remainder(n).exp_of_remainder() * first_scale * second_scale
    }

    /// eˣ − 1 within 3 ulp, over the range of [`Lanes::exp_nonpositive`].
    #[inline(always)]
    pub fn exp_m1(self) -> Self {
        let (r, scale) = self.reduce_nonpositive();
        (r.exp_tail() * r).fma(r, r).fma(scale, scale - 1.0)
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
    fn remainder(self, n: Self) -> Self {
        let (high, low) = ln_2_parts::<T>();
        n.fma(-low, n.fma(-high, self))
    }

    #[inline(always)]
    fn exp_of_remainder(self) -> Self {
        self.exp_tail().fma(self, 1.0).fma(self, 1.0)
    }

    /// (eʳ − 1 − r) / r².
    #[inline(always)]
    fn exp_tail(self) -> Self {
        if const { is_f64::<T>() } {
            polynomial(self, EXP_F64)
        } else {
            polynomial(self, EXP_F32)
        }
    }
}
