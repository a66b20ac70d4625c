//! Floats with an extended exponent, which never underflow.
//!
//! A sum of logarithms would do, but needs an exponential and a logarithm at every node, and
//! loses a digit for each power of ten in the scores. These need neither and lose none.

use super::{LOG_UNIT, Probability, ROWS, Semiring, WHOLE, gather};
use crate::simd::{ExtractToken, F64, Flags64, Isa};

/// The exponent moves in steps of this size.
const STEP: f64 = 256.0;
const SCALED_STEP: f64 = STEP * LOG_UNIT;
const EXP_MINUS_STEP: f64 = 6.616_261_056_709_485e-112;
const EXP_STEP: f64 = 1.511_427_665_004_103_5e111;
/// Generous, as the exponent of a score like −1e30 is too large to register a step.
const LARGEST_MANTISSA: f64 = 1e30;

/// `mantissa · exp(exponent / LOG_UNIT)`, with a mantissa from e⁻²⁵⁶ to about [`LARGEST_MANTISSA`].
/// Zero has the exponent −∞.
#[derive(Clone, Copy)]
pub struct Extended<S: Isa> {
    mantissa: F64<S>,
    exponent: F64<S>,
}

impl<S: Isa> Extended<S> {
    /// The mantissa at an exponent no smaller than its own. Two steps down it is negligible.
    #[inline(always)]
    fn mantissa_at(self, exponent: F64<S>) -> F64<S> {
        let one_below = (self.exponent + SCALED_STEP).eq(exponent);
        self.exponent.eq(exponent).select(
            self.mantissa,
            one_below.keep(self.mantissa * EXP_MINUS_STEP),
        )
    }
}

impl<S: Isa> Semiring<S> for Extended<S> {
    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self {
            mantissa: F64::splat(simd, 0.0),
            exponent: F64::splat(simd, f64::NEG_INFINITY),
        }
    }

    #[inline(always)]
    fn one(simd: S) -> Self {
        Self::of(F64::splat(simd, 1.0))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let (mantissa, exponent) = (
            self.mantissa * other.mantissa,
            self.exponent + other.exponent,
        );
        let small = mantissa.lt(EXP_MINUS_STEP);
        Self {
            mantissa: small.select(mantissa * EXP_STEP, mantissa),
            exponent: small.select(exponent - SCALED_STEP, exponent),
        }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let mantissa = self.mantissa_at(exponent) + other.mantissa_at(exponent);
        let large = mantissa.gt(LARGEST_MANTISSA);
        Self {
            mantissa: large.select(mantissa * EXP_MINUS_STEP, mantissa),
            exponent: large.select(exponent + SCALED_STEP, exponent),
        }
    }

    #[inline(always)]
    fn fraction_of(self, sum: Self) -> F64<S> {
        // The bound only acts on exponents so large that they absorb a step.
        (self.mantissa_at(sum.exponent) / sum.mantissa).min(1.0)
    }

    #[inline(always)]
    fn select(flags: Flags64<S>, yes: Self, no: Self) -> Self {
        Self {
            mantissa: flags.select(yes.mantissa, no.mantissa),
            exponent: flags.select(yes.exponent, no.exponent),
        }
    }

    #[inline(always)]
    fn gather(simd: S, from: &[Self], indices: [usize; ROWS]) -> Self {
        Self {
            mantissa: gather(simd, from, indices, |number| &number.mantissa),
            exponent: gather(simd, from, indices, |number| &number.exponent),
        }
    }
}

impl<S: Isa> Probability<S> for Extended<S> {
    const LN_SMALLEST_SAFE: f64 = f64::NEG_INFINITY;

    #[inline(always)]
    fn of(value: F64<S>) -> Self {
        Self {
            mantissa: value,
            exponent: F64::splat(value.token(), 0.0),
        }
    }

    #[inline(always)]
    fn exp(x: F64<S>) -> Self {
        let steps = x * (1.0 / STEP);
        let nearest = steps.gt(-WHOLE).select((steps - WHOLE) + WHOLE, steps);
        let ceiling = nearest + nearest.lt(steps).keep(1.0);
        let remainder = x.gt(f64::NEG_INFINITY).select((steps - ceiling) * STEP, x);
        Self {
            mantissa: remainder.exp_nonpositive(),
            exponent: ceiling * SCALED_STEP,
        }
    }

    /// A finite score stays possible, even where the difference overflows.
    #[inline(always)]
    fn exp_below(score: F64<S>, top: F64<S>) -> Self {
        Self::exp((score - top).max(score.min(f64::MIN)))
    }

    #[inline(always)]
    fn approximately(self) -> F64<S> {
        self.mantissa_at(F64::splat(self.exponent.token(), 0.0))
    }

    #[inline(always)]
    fn ln(self) -> F64<S> {
        self.exponent.fma(1.0 / LOG_UNIT, self.mantissa.ln())
    }

    #[inline(always)]
    fn is_positive(self) -> Flags64<S> {
        self.mantissa.gt(0.0)
    }

    #[inline(always)]
    fn is_safe(self) -> Flags64<S> {
        Flags64::splat(self.exponent.token(), true)
    }

    #[inline(always)]
    fn normaliser(self) -> (Self, F64<S>) {
        let simd = self.exponent.token();
        (Self::one(simd), F64::splat(simd, 0.0))
    }
}
