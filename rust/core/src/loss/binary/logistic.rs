//! ℓ(m) = ln(1 + e⁻ᵐ).

use super::BinaryLoss;
use crate::loss::family::{EXPONENTIAL_RANGE, Factors, Optimum, PairTerms, Pairwise};
use crate::loss::{Evaluator, Theory, Verdict};
use crate::simd::{F64, Isa, Lanes, Real};

#[derive(Clone, Copy, Default)]
pub struct Logistic;

impl BinaryLoss for Logistic {
    const NAME: &str = "logistic";
    const FORMULA: &str = "ln(1 + exp(-m))";
    const RANKS_LABELS: Verdict = Verdict::Yes;
    const PAIRWISE_THEORY: Theory = Theory::HOLDS_UNDER_THE_EXACT_MASK;
    const IS_FLATTEST_AT_A_TIE: bool = true;
    const WORST: f64 = f64::INFINITY;

    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        Some(Pairwise::evaluator(
            self,
            LogisticExcesses,
            Optimum::LogProbs(1.0),
        ))
    }

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        self.both(m)[0]
    }

    #[inline(always)]
    fn both<S: Isa>(self, m: F64<S>) -> [F64<S>; 2] {
        let shared = (-m.abs()).exp_nonpositive().ln_1p();
        [(-m).max(0.0) + shared, m.max(0.0) + shared]
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        let odds = (-m.abs()).exp_nonpositive();
        m.gt(0.0).select(odds, 1.0) / (1.0 + odds)
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        let light = a.min(b);
        let ratio = light / a.max(b);
        ratio
            .gt(0.0)
            .keep((a + b) * ratio.ln_1p() - light * ratio.ln())
    }

    #[inline(always)]
    fn implied_weights<T: Real, S: Isa>(self, m: Lanes<T, S>) -> Option<[Lanes<T, S>; 2]> {
        let (odds, is_high) = ((-m.abs()).exp_nonpositive(), m.gt(0.0));
        Some([is_high.select(1.0, odds), is_high.select(odds, 1.0)])
    }

    #[inline(always)]
    fn least_error<S: Isa>(self, r: F64<S>) -> F64<S> {
        ((1.0 + r) * r.ln_1p() + (1.0 - r) * (-r).ln_1p()) * 0.5
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        let log_ratio = (a.min(b) / a.max(b)).ln();
        a.gt(b).select(-log_ratio, log_ratio)
    }
}

/// The pair's probability times the divergence of its two-label softmax.
#[derive(Clone, Copy)]
struct LogisticExcesses;

impl PairTerms for LogisticExcesses {
    const MAX_SPREAD: f64 = EXPONENTIAL_RANGE;

    #[inline(always)]
    fn factors<S: Isa>(self, prob: F64<S>, score: F64<S>, top: F64<S>) -> Factors<S> {
        let shifted = score - top;
        [
            prob,
            shifted.exp_nonpositive(),
            prob.weigh(prob.ln() - shifted),
        ]
    }

    #[inline(always)]
    fn term<S: Isa>(self, y: &Factors<S>, j: &Factors<S>) -> F64<S> {
        let mass = y[0] + j[0];
        let log_ratio = ((y[1] + j[1]) / mass.max(1e-290)).ln_normal();
        mass.fma(log_ratio, y[2] + j[2]).max(0.0)
    }
}
