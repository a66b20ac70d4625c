//! L(h, y) = ℓ(h_y) + Σ_{j≠y} ℓ(−h_j) / (K − 1): a binary problem for each label. The family
//! `one_hot` is the same without the divisor.

use super::{Errors, Family};
use crate::Result;
use crate::loss::LossTile;
use crate::loss::binary::{BinaryLoss, Floor};
use crate::loss::inverse::{Inverse, Inverses, Scores, by_precision};
use crate::loss::tile::excess;
use crate::simd::{F64, Isa, Lanes, Real, simd};

#[derive(Clone, Copy)]
pub struct OneVsRest<L> {
    pub loss: L,
    /// Whether to divide by K − 1.
    pub averages_negatives: bool,
}

/// Gives each label the weight of all the others.
struct NegativeWeights<S: Isa> {
    total: F64<S>,
    /// All but a label that has more than half. Subtracting that one would cancel.
    minor: F64<S>,
    scale: f64,
}

impl<S: Isa> NegativeWeights<S> {
    #[inline(always)]
    fn of(tile: &LossTile<S>, are_averaged: bool) -> Self {
        let total = tile.mass(&tile.present);
        let mut minor = tile.tiling.splat(0.0);
        for &prob in &tile.probs {
            minor += prob.le(total * 0.5).keep(prob);
        }
        Self {
            total,
            minor: tile.tiling.total(minor),
            scale: if are_averaged {
                1.0 / (tile.tiling.n_labels - 1) as f64
            } else {
                1.0
            },
        }
    }

    #[inline(always)]
    fn against(&self, prob: F64<S>) -> F64<S> {
        prob.le(self.total * 0.5)
            .select(self.total - prob, self.minor)
            * self.scale
    }
}

impl<L: BinaryLoss, S: Isa> Family<S> for OneVsRest<L> {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let negatives = NegativeWeights::of(tile, self.averages_negatives);
        let mut risk = tile.tiling.splat(0.0);
        for (j, &prob) in tile.probs.iter().enumerate() {
            let cost = self
                .loss
                .cost(prob, negatives.against(prob), tile.filled(j, fill));
            risk += tile.present[j].keep(cost);
        }
        tile.tiling.total(risk)
    }

    #[simd]
    fn risk_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let negatives = NegativeWeights::of(tile, self.averages_negatives);
        let mut risk = tile.tiling.splat(0.0);
        for (j, grad) in grads.iter_mut().enumerate() {
            let (prob, score) = (tile.probs[j], tile.scores[j]);
            let against = negatives.against(prob);
            risk += tile.present[j].keep(self.loss.cost(prob, against, score));
            *grad = self.loss.cost_slope(prob, against, score);
        }
        tile.tiling.total(risk)
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let negatives = NegativeWeights::of(tile, self.averages_negatives);
        let level = tile.forbidden().0.gt(0.0).select(fill, f64::NEG_INFINITY);
        let floor = Floor::new(self.loss, level);
        let mut best = tile.tiling.splat(0.0);
        for (j, &prob) in tile.probs.iter().enumerate() {
            let against = negatives.against(prob);
            let term = tile.allowed[j].select(floor.best(prob, against), floor.cost(prob, against));
            best += tile.present[j].keep(term);
        }
        tile.tiling.total(best)
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        let negatives = NegativeWeights::of(tile, self.averages_negatives);
        for (score, &prob) in tile.scores.iter_mut().zip(&tile.probs) {
            *score = self.loss.minimiser(prob, negatives.against(prob));
        }
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        let negatives = NegativeWeights::of(tile, self.averages_negatives);
        let [mut all, mut allowed] = [tile.tiling.splat(0.0); 2];
        for (j, (&prob, &score)) in tile.probs.iter().zip(&tile.scores).enumerate() {
            let against = negatives.against(prob);
            let term = excess(
                self.loss.cost(prob, against, score),
                self.loss.best(prob, against),
            );
            all += tile.present[j].keep(term);
            allowed += tile.allowed[j].keep(term);
        }
        Errors {
            unconstrained: tile.tiling.total(all),
            constrained: tile.tiling.total(allowed),
        }
    }

    /// The forbidden labels' terms can be huge, and cancel on paper, so they are never computed.
    #[simd]
    fn filled_error(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let negatives = NegativeWeights::of(tile, self.averages_negatives);
        let floor = Floor::new(self.loss, tile.tiling.splat(fill));
        let mut error = tile.tiling.splat(0.0);
        for (j, (&prob, &score)) in tile.probs.iter().zip(&tile.scores).enumerate() {
            let against = negatives.against(prob);
            let term = excess(
                self.loss.cost(prob, against, score),
                floor.best(prob, against),
            );
            error += tile.allowed[j].keep(term);
        }
        tile.tiling.total(error)
    }

    fn inverses(&self, simd: S) -> Option<Inverses<S>> {
        self.loss.implied_weights(F64::splat(simd, 0.0))?;
        Some(Inverses::of(*self))
    }

    /// With the divisor 1, each label of the pair is a binary problem, at its flattest around ½.
    #[simd]
    fn least_error(&self, regret: F64<S>, n_labels: usize) -> Option<F64<S>> {
        let is_plain = !self.averages_negatives || n_labels == 2;
        (is_plain && L::IS_FLATTEST_AT_A_TIE).then_some(self.loss.least_error(regret) * 2.0)
    }

    #[simd]
    fn grouped_best_risk(
        &self,
        tile: &mut LossTile<S>,
        n_alike: f64,
        n_labels: usize,
    ) -> Option<F64<S>> {
        let scale = if self.averages_negatives {
            1.0 / (n_labels - 1) as f64
        } else {
            1.0
        };
        let (first, second, rest) = (tile.probs[0], tile.probs[1], tile.probs[2] * n_alike);
        Some(
            self.loss.best(first, (second + rest) * scale)
                + self.loss.best(second, (first + rest) * scale),
        )
    }
}

impl<L: BinaryLoss, T: Real, S: Isa> Inverse<T, S> for OneVsRest<L> {
    /// a / b = p / (1 − p), times K − 1 if the negatives are averaged.
    #[simd]
    fn apply(&self, scores: &Scores<T, S>, out: &mut [Lanes<T, S>]) -> Result<()> {
        let divisor = scores.tiling.splat(match self.averages_negatives {
            true => (scores.tiling.n_labels - 1) as f64,
            false => 1.0,
        });
        // This far down a loss is exponential or flat. So lifting the scores to here together
        // changes no ratio, and nothing underflows.
        let floor = by_precision::<T>(-17.0, -50.0);
        let is_low = scores.top_allowed.lt(floor);
        let (from, to) = (is_low.keep(scores.top_allowed), is_low.keep(floor));
        for (prob, &score) in out.iter_mut().zip(scores.values) {
            if let Some([a, b]) = self.loss.implied_weights((score - from) + to) {
                *prob = a / b.fma(divisor, a);
            }
        }
        Ok(())
    }
}
