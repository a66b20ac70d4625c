//! ℓ(m) = ½ min(2, max(1 + t − m, 0)).

use std::ops::Bound::Included;

use super::{BinaryLoss, towards};
use crate::loss::family::{Excesses, Optimum, Pairwise};
use crate::loss::{Evaluator, Parameter, Theory, Verdict};
use crate::simd::{F64, Isa};

#[derive(Clone, Copy, Default)]
pub struct Ramp {
    /// 1 + t, from where on the loss is 0.
    foot: f64,
}

impl BinaryLoss for Ramp {
    const NAME: &str = "ramp";
    const FORMULA: &str = "min(2, max(1 + t - m, 0)) / 2";
    const RANKS_LABELS: Verdict = Verdict::No;
    const PAIRWISE_THEORY: Theory = Theory::HOLDS_UNDER_THE_EXACT_MASK;
    // Beyond 1000, the best scores of a pairwise ramp round by more than 1e-9.
    const PARAMETERS: &[Parameter] = &[Parameter {
        hides_default: true,
        ..Parameter::new("t", 0.0, Included(0.0), Included(1e3))
    }];
    const WORST: f64 = 1.0;

    fn with(self, values: &[f64]) -> Self {
        Self {
            foot: 1.0 + values[0],
        }
    }

    fn score_scale(self) -> f64 {
        self.foot
    }

    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        Some(Pairwise::evaluator(
            self,
            Excesses(self),
            Optimum::Ranked(self.foot),
        ))
    }

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        ((self.foot - m) * 0.5).max(0.0).min(1.0)
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        (m.ge(self.foot - 2.0) & m.lt(self.foot)).keep(0.5)
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        a.min(b)
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        towards(a, b, self.foot)
    }
}
