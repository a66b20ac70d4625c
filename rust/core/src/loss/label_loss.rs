//! Losses whose gradient at a true label is a multiple of the softmax, but for two corrections.
//! One kernel serves them all, in the precision of the scores and with one exponential a label.

use crate::simd::{ExtractToken, Isa, Lanes, Real};

/// What the kernel finds out about each row.
pub struct LabelledRow<T: Real, S: Isa> {
    /// q, 1 − q and ln q of the true label, each accurate on its own.
    pub point: [Lanes<T, S>; 3],
    pub n_labels: usize,
    /// This and `surprise` are set only for a loss that [`LabelLoss::smooths`].
    pub n_allowed: Lanes<T, S>,
    /// −Σ ln q over the allowed labels, divided by `n_labels`.
    pub surprise: Lanes<T, S>,
}

impl<T: Real, S: Isa> ExtractToken for LabelledRow<T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.n_allowed.token()
    }
}

/// The gradient at an allowed label is `pull` · q − `floor`, with `own` for the true label's q.
pub struct LabelTerms<T: Real, S: Isa> {
    pub value: Lanes<T, S>,
    pub pull: Lanes<T, S>,
    pub own: Lanes<T, S>,
    pub floor: Lanes<T, S>,
}

impl<T: Real, S: Isa> LabelledRow<T, S> {
    /// For L = f(q_y), from f and the pull −q f′.
    #[inline(always)]
    pub fn on_curve(&self, value: Lanes<T, S>, pull: Lanes<T, S>) -> LabelTerms<T, S> {
        LabelTerms {
            value,
            pull,
            own: 0.0 - self.point[1],
            floor: Lanes::splat(self.token(), 0.0),
        }
    }
}

pub trait LabelLoss<T: Real, S: Isa>: Sync {
    /// All but the value are finite, even where ln q is −∞.
    fn terms(&self, row: &LabelledRow<T, S>) -> LabelTerms<T, S>;

    /// Whether the loss depends on ln q of every allowed label. Only then may it have a `floor`.
    fn smooths(&self) -> bool {
        false
    }
}

/// A loss in each precision.
pub struct LabelLosses<S: Isa> {
    pub single: Box<dyn LabelLoss<f32, S>>,
    pub double: Box<dyn LabelLoss<f64, S>>,
}

impl<S: Isa> LabelLosses<S> {
    pub fn of(loss: impl LabelLoss<f32, S> + LabelLoss<f64, S> + Copy + 'static) -> Self {
        Self {
            single: Box::new(loss),
            double: Box::new(loss),
        }
    }
}
