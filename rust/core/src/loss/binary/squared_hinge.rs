//! ℓ(m) = max(1 − m, 0)². Its pairs can't all be at their best at once, and we know of no closed
//! form for their best risk, so it has no pairwise family.

use super::BinaryLoss;
use crate::loss::Verdict;
use crate::simd::{F64, Isa, Lanes, Real};

#[derive(Clone, Copy, Default)]
pub struct SquaredHinge;

impl BinaryLoss for SquaredHinge {
    const NAME: &str = "squared_hinge";
    const FORMULA: &str = "max(1 - m, 0)^2";
    const RANKS_LABELS: Verdict = Verdict::Yes;
    const IS_FLATTEST_AT_A_TIE: bool = true;
    const WORST: f64 = f64::INFINITY;

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        let hinge = (1.0 - m).max(0.0);
        hinge * hinge
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        (1.0 - m).max(0.0) * 2.0
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        let light = a.min(b);
        light.weigh(a.max(b) / (a + b) * 4.0)
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        (a + b).gt(0.0).keep((a - b) / (a + b))
    }

    #[inline(always)]
    fn implied_weights<T: Real, S: Isa>(self, m: Lanes<T, S>) -> Option<[Lanes<T, S>; 2]> {
        let m = m.max(-1.0).min(1.0);
        Some([1.0 + m, 1.0 - m])
    }

    #[inline(always)]
    fn least_error<S: Isa>(self, r: F64<S>) -> F64<S> {
        r * r
    }
}
