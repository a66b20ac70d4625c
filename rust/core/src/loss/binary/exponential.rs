//! ℓ(m) = e⁻ᵐ.

use super::{BinaryLoss, Logistic};
use crate::loss::family::{EXPONENTIAL_RANGE, Factors, Optimum, PairTerms, Pairwise};
use crate::loss::{Evaluator, Theory, Verdict};
use crate::simd::{F64, Isa, Lanes, Real};

#[derive(Clone, Copy, Default)]
pub struct Exponential;

impl BinaryLoss for Exponential {
    const NAME: &str = "exponential";
    const FORMULA: &str = "exp(-m)";
    const RANKS_LABELS: Verdict = Verdict::Yes;
    const PAIRWISE_THEORY: Theory = Theory::HOLDS_UNDER_THE_EXACT_MASK;
    const IS_FLATTEST_AT_A_TIE: bool = true;
    const WORST: f64 = f64::INFINITY;

    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        Some(Pairwise::evaluator(
            self,
            ExponentialExcesses,
            Optimum::LogProbs(0.5),
        ))
    }

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        (-m).exp()
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        self.value(m)
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        // The product of two rare labels could underflow.
        a.sqrt() * b.sqrt() * 2.0
    }

    #[inline(always)]
    fn implied_weights<T: Real, S: Isa>(self, m: Lanes<T, S>) -> Option<[Lanes<T, S>; 2]> {
        Logistic.implied_weights(m * 2.0)
    }

    #[inline(always)]
    fn least_error<S: Isa>(self, r: F64<S>) -> F64<S> {
        r * r / (1.0 + ((1.0 - r) * (1.0 + r)).sqrt())
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        Logistic.minimiser(a, b) * 0.5
    }
}

/// (√p_y · e^(−m/2) − √p_j · e^(m/2))², with m = h_y − h_j.
#[derive(Clone, Copy)]
struct ExponentialExcesses;

impl PairTerms for ExponentialExcesses {
    const MAX_SPREAD: f64 = EXPONENTIAL_RANGE;

    #[inline(always)]
    fn factors<S: Isa>(self, prob: F64<S>, score: F64<S>, top: F64<S>) -> Factors<S> {
        let root = ((score - top) * 0.5).exp_nonpositive();
        [prob.sqrt() / root, root, top]
    }

    #[inline(always)]
    fn term<S: Isa>(self, y: &Factors<S>, j: &Factors<S>) -> F64<S> {
        let imbalance = y[0] * j[1] - j[0] * y[1];
        imbalance * imbalance
    }
}
