//! The binary losses ℓ(m) that the families are built from.
//!
//! Throughout, a label of weight `a` wants the margin m high and one of weight `b` wants it low.

mod exponential;
mod hinge;
mod logistic;
mod ramp;
mod sigmoid;
mod squared_hinge;
mod zero_one;

pub use exponential::Exponential;
pub use hinge::Hinge;
pub use logistic::Logistic;
pub use ramp::Ramp;
pub use sigmoid::Sigmoid;
pub use squared_hinge::SquaredHinge;
pub use zero_one::ZeroOne;

use super::{Evaluator, Parameter, Theory, Verdict};
use crate::simd::{ExtractToken, F64, Flags64, Isa, Lanes, Real};

/// A margin that stands for ∞ where a finite one is needed: e⁻⁴⁰ is 4e-18.
pub const FAR: f64 = 40.0;

/// A falling function with ℓ(+∞) = 0.
pub trait BinaryLoss: Copy + Default + Send + Sync + 'static {
    const NAME: &str;
    const FORMULA: &str;
    const PARAMETERS: &[Parameter] = &[];
    /// Whether the minimiser rises strictly with a / b, so that the best scores of separate binary
    /// problems lie in the order of the probabilities.
    const RANKS_LABELS: Verdict = Verdict::Unknown;
    const PAIRWISE_THEORY: Theory = Theory::UNKNOWN;
    /// Whether H(p, 1 − p) bends least at p = ½.
    const IS_FLATTEST_AT_A_TIE: bool = false;
    /// ℓ(−∞).
    const WORST: f64;
    /// Whether ℓ is 1 up to 0 and 0 beyond, which has shortcuts.
    const IS_STEP: bool = false;

    /// With these values of the parameters.
    fn with(self, _values: &[f64]) -> Self {
        self
    }

    /// The width of the slope.
    fn score_scale(self) -> f64 {
        1.0
    }

    /// The pairwise family, which needs to know the shape of its best scores.
    fn pairwise<S: Isa>(self) -> Option<Box<dyn Evaluator<S>>> {
        None
    }

    fn value<S: Isa>(self, m: F64<S>) -> F64<S>;

    /// −ℓ′(m), which is never NaN. At a kink, it is that from above.
    fn fall<S: Isa>(self, m: F64<S>) -> F64<S>;

    /// H(a, b), the infimum of [`BinaryLoss::cost`] over m.
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S>;

    /// Where H is reached; finite if a and b are positive.
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S>;

    /// The a and b, up to a factor, that have this minimiser, if it determines them.
    #[inline(always)]
    fn implied_weights<T: Real, S: Isa>(self, _m: Lanes<T, S>) -> Option<[Lanes<T, S>; 2]> {
        None
    }

    /// The least excess cost of a margin with the wrong sign, when a + b = 1 and |a − b| = r.
    #[inline(always)]
    fn least_error<S: Isa>(self, r: F64<S>) -> F64<S> {
        let half = F64::splat(r.token(), 0.5);
        self.best(half, half) - self.best(r.fma(0.5, half), r.fma(-0.5, half))
    }

    /// ℓ(m) and ℓ(−m).
    #[inline(always)]
    fn both<S: Isa>(self, m: F64<S>) -> [F64<S>; 2] {
        [self.value(m), self.value(-m)]
    }

    /// Whether margins from `floor` up come as near to H as one likes.
    #[inline(always)]
    fn reaches_best<S: Isa>(self, a: F64<S>, b: F64<S>, floor: F64<S>) -> Flags64<S> {
        self.minimiser(a, b).ge(floor)
    }

    /// a ℓ(m) + b ℓ(−m).
    #[inline(always)]
    fn cost<S: Isa>(self, a: F64<S>, b: F64<S>, m: F64<S>) -> F64<S> {
        Self::weighted(a, b, self.both(m))
    }

    /// The derivative of [`BinaryLoss::cost`] in m.
    #[inline(always)]
    fn cost_slope<S: Isa>(self, a: F64<S>, b: F64<S>, m: F64<S>) -> F64<S> {
        b.weigh(self.fall(-m)) - a.weigh(self.fall(m))
    }

    #[inline(always)]
    fn weighted<S: Isa>(a: F64<S>, b: F64<S>, [high, low]: [F64<S>; 2]) -> F64<S> {
        if const { Self::WORST.is_finite() } {
            a * high + b * low
        } else {
            a.weigh(high) + b.weigh(low)
        }
    }
}

/// A lower bound on the margin, with the losses there.
#[derive(Clone, Copy)]
pub struct Floor<L, S: Isa> {
    loss: L,
    level: F64<S>,
    losses: [F64<S>; 2],
}

impl<L: BinaryLoss, S: Isa> Floor<L, S> {
    #[inline(always)]
    pub fn new(loss: L, level: F64<S>) -> Self {
        let losses = loss.both(level);
        Self {
            loss,
            level,
            losses,
        }
    }

    #[inline(always)]
    pub fn cost(&self, a: F64<S>, b: F64<S>) -> F64<S> {
        L::weighted(a, b, self.losses)
    }

    /// The cost at +∞.
    #[inline(always)]
    pub fn far_cost(&self, b: F64<S>) -> F64<S> {
        b.weigh(F64::splat(b.token(), L::WORST))
    }

    /// The infimum of the cost over the margins from the floor up.
    #[inline(always)]
    pub fn best(&self, a: F64<S>, b: F64<S>) -> F64<S> {
        let unbounded = self.loss.best(a, b);
        let at_an_end = self.cost(a, b).min(self.far_cost(b)).max(unbounded);
        self.loss
            .reaches_best(a, b, self.level)
            .select(unbounded, at_an_end)
    }
}

/// `size` towards the heavier label.
#[inline(always)]
fn towards<S: Isa>(a: F64<S>, b: F64<S>, size: f64) -> F64<S> {
    a.ge(b).select(size, -size)
}
