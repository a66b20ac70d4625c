//! ℓ(m) = 1 if m ≤ 0, else 0.

use super::{BinaryLoss, towards};
use crate::loss::family::{Excesses, Optimum, Pairwise};
use crate::loss::{Evaluator, Theory, Verdict};
use crate::simd::{ExtractToken, F64, Flags64, Isa};

#[derive(Clone, Copy, Default)]
pub struct ZeroOne;

impl BinaryLoss for ZeroOne {
    const NAME: &str = "zero_one";
    const FORMULA: &str = "1 if m <= 0, else 0";
    const RANKS_LABELS: Verdict = Verdict::No;
    const PAIRWISE_THEORY: Theory = Theory::EVERYTHING_HOLDS;
    const WORST: f64 = 1.0;
    const IS_STEP: bool = true;

    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        Some(Pairwise::evaluator(
            self,
            Excesses(self),
            Optimum::Ranked(1.0),
        ))
    }

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        m.le(0.0).keep(1.0)
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        F64::splat(m.token(), 0.0)
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        a.min(b)
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        towards(a, b, 1.0)
    }

    #[inline(always)]
    fn reaches_best<S: Isa>(self, a: F64<S>, b: F64<S>, floor: F64<S>) -> Flags64<S> {
        a.ge(b) | floor.lt(0.0)
    }
}
