//! ln x = e · ln 2 + 2 atanh((m − 1) / (m + 1)), for x = 2ᵉ · m with √½ ≤ m < √2.

use std::cell::Cell;
use std::f64::consts::FRAC_1_SQRT_2;

use super::coefficients::{LN_F32, LN_F64};
use super::{in_halves, is_f64, ln_2_parts, polynomial};
use crate::simd::{ExtractToken, Isa, Lanes, Real, simd};

impl<T: Real, S: Isa> Lanes<T, S> {
    /// ln x for a positive, finite, normal x, within 1.5 ulp.
    #[inline(always)]
    pub fn ln_normal(self) -> Self {
        let (exponent, mantissa) = self.decompose();
        exponent.ln_of_parts(mantissa.reduce_mantissa())
    }

    /// Hands `consume` the [`Lanes::ln_normal`] of the `value` of each index below `n`, in order.
    /// That is quicker than a plain loop.
    #[inline(always)]
    pub fn ln_range(
        n: usize,
        mut value: impl FnMut(usize) -> Self,
        mut consume: impl FnMut(usize, Self),
    ) {
        in_halves(
            &mut (),
            n,
            #[inline(always)]
            |_, j| {
                let (exponent, mantissa) = value(j).decompose();
                (exponent, mantissa.reduce_mantissa())
            },
            #[inline(always)]
            |_, j, (exponent, reduced)| consume(j, exponent.ln_of_parts(reduced)),
        );
    }

    /// Replaces every `step`th value by what `finish` makes of its index and its [`Lanes::ln_normal`].
    #[inline(always)]
    pub fn ln_in_place(values: &mut [Self], step: usize, finish: impl Fn(usize, Self) -> Self) {
        let cells = Cell::from_mut(values).as_slice_of_cells();
        Self::ln_range(
            cells.len() / step,
            #[inline(always)]
            |j| cells[j * step].get(),
            #[inline(always)]
            |j, log| cells[j * step].set(finish(j, log)),
        );
    }

    /// ln x for a finite x ≥ 0, within 1.5 ulp.
    #[inline(always)]
    pub fn ln(self) -> Self {
        if self.lt(T::SMALLEST_NORMAL).any() {
            Self::ln_with_tiny(self)
        } else {
            self.ln_normal()
        }
    }

    /// Gives the normal lanes the same bits as [`Lanes::ln_normal`].
    #[cold]
    #[inline(never)]
    #[simd]
    fn ln_with_tiny(x: Self) -> Self {
        let subnormal = x.lt(T::SMALLEST_NORMAL);
        let lifted = subnormal.select(x * (1u64 << T::MANTISSA_BITS) as f64, x);
        let (exponent, mantissa) = lifted.decompose();
        let exponent = exponent - subnormal.keep(f64::from(T::MANTISSA_BITS));
        let ln = exponent.ln_of_parts(mantissa.reduce_mantissa());
        x.gt(0.0).select(ln, f64::NEG_INFINITY)
    }

    /// ln(1 + x) for a finite x > −1, within 2 ulp.
    #[inline(always)]
    pub fn ln_1p(self) -> Self {
        let sum = self + 1.0;
        let rounded_away = self - (sum - 1.0);
        sum.ln_normal() + rounded_away / sum
    }

    /// ln(1 + eˣ) for any x but NaN.
    #[inline(always)]
    pub fn softplus(self) -> Self {
        self.max(0.0) + (-self.abs()).exp().ln_1p()
    }

    #[inline(always)]
    fn decompose(self) -> (Self, Self) {
        let simd = self.token();
        let unit = 1u64 << T::MANTISSA_BITS;
        let lowest = Self::splat(simd, FRAC_1_SQRT_2).to_bits();
        // The mantissa now carries into the exponent at √2 instead of at 2.
        let moved = self.to_bits() + (Self::splat(simd, 1.0).to_bits() - lowest);
        let mantissa = (moved & Self::splat_bits(simd, unit - 1).to_bits()) + lowest;
        let biased = (moved >> T::MANTISSA_BITS) | Self::splat(simd, unit as f64).to_bits();
        let exponent = Self::from_bits(biased) - (unit as f64 + f64::from(T::EXPONENT_BIAS));
        (exponent, Self::from_bits(mantissa))
    }

    /// f = m − 1 and s = (m − 1) / (m + 1).
    #[inline(always)]
    fn reduce_mantissa(self) -> [Self; 2] {
        let f = self - 1.0;
        [f, f / (self + 1.0)]
    }

    /// From the exponent and the reduced mantissa.
    #[inline(always)]
    fn ln_of_parts(self, [f, s]: [Self; 2]) -> Self {
        let z = s * s;
        let tail = if const { is_f64::<T>() } {
            polynomial(z, LN_F64)
        } else {
            polynomial(z, LN_F32)
        };
        // 2s = f − s·f, so the rounding of s touches only a small correction to the exact f.
        let ln_mantissa = s.fma(z.fma(tail, -f), f);
        let (high, low) = ln_2_parts::<T>();
        self.fma(high, self.fma(low, ln_mantissa))
    }
}
