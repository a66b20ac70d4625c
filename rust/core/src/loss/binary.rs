//! The binary losses ℓ(m) that the families are built from.
//!
//! Throughout, a label of weight `a` wants the margin m high and one of weight `b` wants it low.

use crate::simd::{ExtractToken, F64, Flags64, Isa};

/// A margin that stands for ∞ where a finite one is needed: e⁻⁴⁰ is 4e-18.
pub const FAR: f64 = 40.0;

/// A falling function with ℓ(+∞) = 0.
pub trait BinaryLoss: Copy + 'static {
    /// ℓ(−∞).
    const WORST: f64;
    /// Whether ℓ is 1 up to 0 and 0 beyond, which has shortcuts.
    const IS_STEP: bool = false;

    fn value<S: Isa>(self, m: F64<S>) -> F64<S>;

    /// H(a, b), the infimum of [`BinaryLoss::cost`] over m.
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S>;

    /// Where H is reached; finite if a and b are positive.
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S>;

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

/// 1 if m ≤ 0, else 0.
#[derive(Clone, Copy)]
pub struct ZeroOne;

impl BinaryLoss for ZeroOne {
    const WORST: f64 = 1.0;
    const IS_STEP: bool = true;

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        m.le(0.0).keep(1.0)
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

/// max(1 − m, 0).
#[derive(Clone, Copy)]
pub struct Hinge;

impl BinaryLoss for Hinge {
    const WORST: f64 = f64::INFINITY;

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        (1.0 - m).max(0.0)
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

/// ½ min(2, max(1 + t − m, 0)).
#[derive(Clone, Copy)]
pub struct Ramp {
    /// 1 + t, from where on the loss is 0.
    pub foot: f64,
}

impl BinaryLoss for Ramp {
    const WORST: f64 = 1.0;

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        ((self.foot - m) * 0.5).max(0.0).min(1.0)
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

/// 1 / (1 + eᵐ).
#[derive(Clone, Copy)]
pub struct Sigmoid;

impl BinaryLoss for Sigmoid {
    const WORST: f64 = 1.0;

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

/// ln(1 + e⁻ᵐ).
#[derive(Clone, Copy)]
pub struct Logistic;

impl BinaryLoss for Logistic {
    const WORST: f64 = f64::INFINITY;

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
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        let light = a.min(b);
        let ratio = light / a.max(b);
        ratio
            .gt(0.0)
            .keep((a + b) * ratio.ln_1p() - light * ratio.ln())
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        let log_ratio = (a.min(b) / a.max(b)).ln();
        a.gt(b).select(-log_ratio, log_ratio)
    }
}

/// e⁻ᵐ.
#[derive(Clone, Copy)]
pub struct Exponential;

impl BinaryLoss for Exponential {
    const WORST: f64 = f64::INFINITY;

    #[inline(always)]
    fn value<S: Isa>(self, m: F64<S>) -> F64<S> {
        (-m).exp()
    }

    #[inline(always)]
    fn best<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        // The product of two rare labels could underflow.
        a.sqrt() * b.sqrt() * 2.0
    }

    #[inline(always)]
    fn minimiser<S: Isa>(self, a: F64<S>, b: F64<S>) -> F64<S> {
        Logistic.minimiser(a, b) * 0.5
    }
}
