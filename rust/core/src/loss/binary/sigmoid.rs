//! ℓ(m) = 1 / (1 + eᵐ).

use super::{BinaryLoss, FAR, towards};
use crate::loss::family::{EXPONENTIAL_RANGE, Factors, Optimum, PairTerms, Pairwise};
use crate::loss::{Evaluator, Theory, Verdict};
use crate::simd::{F64, Flags64, Isa};

#[derive(Clone, Copy, Default)]
pub struct Sigmoid;

impl BinaryLoss for Sigmoid {
    const NAME: &str = "sigmoid";
    const FORMULA: &str = "1 / (1 + exp(m))";
    const RANKS_LABELS: Verdict = Verdict::No;
    const PAIRWISE_THEORY: Theory = Theory::HOLDS_UNDER_THE_EXACT_MASK;
    const WORST: f64 = 1.0;

    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        Some(Pairwise::evaluator(
            self,
            SigmoidExcesses,
            Optimum::Ranked(FAR),
        ))
    }

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        self.both(m)[0]
    }

    #[inline(always)]
    fn both<S: Isa>(self, m: F64<S>) -> [F64<S>; 2] {
        let ratio = (-m.abs()).exp_nonpositive();
        let large = 1.0 / (1.0 + ratio);
        let (small, positive) = (ratio * large, m.gt(0.0));
        [positive.select(small, large), positive.select(large, small)]
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        let [high, low] = self.both(m);
        high * low
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        a.min(b)
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        towards(a, b, FAR)
    }

    #[inline(always)]
    fn reaches_best<S: Isa>(self, a: F64<S>, b: F64<S>, _: F64<S>) -> Flags64<S> {
        a.ge(b)
    }
}

/// |p_y − p_j| times the share that the rarer label has of e^h_y + e^h_j.
#[derive(Clone, Copy)]
struct SigmoidExcesses;

impl PairTerms for SigmoidExcesses {
    const MAX_SPREAD: f64 = EXPONENTIAL_RANGE;

    #[inline(always)]
    fn factors<S: Isa>(self, prob: F64<S>, score: F64<S>, top: F64<S>) -> Factors<S> {
        [prob, (score - top).exp_nonpositive(), top]
    }

    #[inline(always)]
    fn term<S: Isa>(self, y: &Factors<S>, j: &Factors<S>) -> F64<S> {
        let lead = y[0] - j[0];
        (lead * j[1]).max(-lead * y[1]).abs() / (y[1] + j[1])
    }
}
