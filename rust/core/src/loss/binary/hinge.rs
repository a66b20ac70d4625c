//! ℓ(m) = max(1 − m, 0).

use super::{BinaryLoss, towards};
use crate::loss::family::{Costs, Optimum, Pairwise};
use crate::loss::{Evaluator, Theory, Verdict};
use crate::simd::{F64, Isa};

#[derive(Clone, Copy, Default)]
pub struct Hinge;

impl BinaryLoss for Hinge {
    const NAME: &str = "hinge";
    const FORMULA: &str = "max(1 - m, 0)";
    const RANKS_LABELS: Verdict = Verdict::No;
    const PAIRWISE_THEORY: Theory = Theory::NOTHING_HOLDS;
    const WORST: f64 = f64::INFINITY;

    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        Some(Pairwise::evaluator(self, Costs(self), Optimum::Blocks))
    }

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        (1.0 - m).max(0.0)
    }

    #[inline(always)]
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S> {
        m.lt(1.0).keep(1.0)
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        a.min(b) * 2.0
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        towards(a, b, 1.0)
    }
}
