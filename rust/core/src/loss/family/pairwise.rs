//! L(h, y) = Σ_{j≠y} ℓ(h_y − h_j). Rows always lie across the lanes.

use super::ordering::{
    best_grouped_hinge_risk, best_hinge_risk, best_hinge_scores, best_tied_risk, rank, sort_within,
};
use super::pair_terms::{Bests, Costs, Excesses, Factors, PairTerms, sum_pairs};
use super::{Errors, Family};
use crate::Error;
use crate::loss::binary::BinaryLoss;
use crate::loss::evaluator::by_tile;
use crate::loss::inverse::{Inverses, ScaledSoftmax};
use crate::loss::pooling::Pool;
use crate::loss::tile::{difference, excess};
use crate::loss::{Evaluator, LossTile};
use crate::simd::{F64, Flags64, Isa, simd};

/// What the best scores look like.
#[derive(Clone, Copy, PartialEq)]
pub enum Optimum {
    /// In the order of the probabilities, this far apart. For the bounded losses.
    Ranked(f64),
    /// This multiple of ln p.
    LogProbs(f64),
    /// Blocks of equal score. For the hinge, whose pairs can't all be at their best at once.
    Blocks,
}

pub struct Pairwise<L, P> {
    loss: L,
    /// What u and c sum: each pair's excess, or its whole cost for [`Optimum::Blocks`].
    terms: P,
    optimum: Optimum,
}

#[simd]
fn sum_unmasked<P: PairTerms, S: Isa>(tile: &mut LossTile<S>, terms: P, top: F64<S>) -> Errors<S> {
    let mut scratch = tile.take_scratch();
    let (labels, _) = scratch.as_chunks_mut::<3>();
    for ((factors, &prob), &score) in labels.iter_mut().zip(&tile.probs).zip(&tile.scores) {
        *factors = terms.factors(prob, score, top);
    }
    let sums = sum_pairs(tile, terms, labels);
    tile.scratch = scratch;
    sums
}

impl<L: BinaryLoss, P: PairTerms> Pairwise<L, P> {
    pub fn evaluator<S: Isa>(loss: L, terms: P, optimum: Optimum) -> Box<dyn Evaluator<S>> {
        by_tile(Self {
            loss,
            terms,
            optimum,
        })
    }

    #[inline(always)]
    fn masked_factors<S: Isa>(tile: &LossTile<S>, j: usize, fill: f64) -> Factors<S> {
        [
            tile.probs[j],
            tile.filled(j, fill),
            Costs::<L>::level(tile, j),
        ]
    }

    /// The best risks among all labels and among the allowed ones, with no mask.
    #[simd]
    fn best_risks<S: Isa>(&self, tile: &mut LossTile<S>) -> Errors<S> {
        if self.optimum != Optimum::Blocks {
            return sum_unmasked(tile, Bests(self.loss), tile.tiling.splat(0.0));
        }
        let mut scratch = tile.take_scratch();
        let bests = Errors {
            unconstrained: best_blocks(tile, &tile.present, &mut scratch),
            constrained: best_blocks(tile, &tile.allowed, &mut scratch),
        };
        tile.scratch = scratch;
        bests
    }
}

#[inline(always)]
fn best_blocks<S: Isa>(tile: &LossTile<S>, set: &[Flags64<S>], scratch: &mut [F64<S>]) -> F64<S> {
    let (sorted, rest) = scratch.split_at_mut(set.len());
    sort_within(tile, set, sorted);
    best_hinge_risk(tile, tile.count(set), sorted, &mut rest[..set.len()])
}

impl<L: BinaryLoss, P: PairTerms, S: Isa> Family<S> for Pairwise<L, P> {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let mut scratch = tile.take_scratch();
        let (labels, _) = scratch.as_chunks_mut::<3>();
        for (j, factors) in labels.iter_mut().enumerate() {
            *factors = Self::masked_factors(tile, j, fill);
        }
        let risk = sum_pairs(tile, Costs(self.loss), labels).unconstrained;
        tile.scratch = scratch;
        risk
    }

    /// Only the true label's K − 1 pairs.
    #[simd]
    fn loss(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let (_, label) = tile.tiling.argmax(&tile.probs);
        let mut own = Self::masked_factors(tile, 0, fill);
        for j in 1..tile.probs.len() {
            let is_own = label.eq(j as f64);
            for (own, other) in own.iter_mut().zip(Self::masked_factors(tile, j, fill)) {
                *own = is_own.select(other, *own);
            }
        }
        let mut loss = tile.tiling.splat(0.0);
        for j in 0..tile.probs.len() {
            let margin = Costs::<L>::margin(&own, &Self::masked_factors(tile, j, fill));
            loss += label.eq(j as f64).select(0.0, self.loss.value(margin));
        }
        loss
    }

    #[simd]
    fn risk_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let n = grads.len();
        let (scores, probs, allowed) = (&tile.scores[..n], &tile.probs[..n], &tile.allowed[..n]);
        for y in 0..n {
            if y % 64 == 63 && tile.watch.interrupted() {
                tile.failure = Some(Box::new(Error::Interrupted));
                break;
            }
            let mut own = tile.tiling.splat(0.0);
            for j in 0..y {
                let margin = difference(scores[y], scores[j]);
                let slope = self.loss.cost_slope(probs[y], probs[j], margin);
                // Finite terms can add up to an infinity, but not to NaN.
                let slope = (allowed[y] & allowed[j]).keep(slope.max(f64::MIN).min(f64::MAX));
                own += slope;
                grads[j] += -slope;
            }
            grads[y] = own;
        }
        self.risk(tile, f64::NEG_INFINITY)
    }

    /// Only the true label's K − 1 pairs.
    #[simd]
    fn loss_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let (_, label) = tile.tiling.argmax(&tile.probs);
        let (own, mut pull) = (tile.pick(&tile.scores, label), tile.tiling.splat(0.0));
        for (j, grad) in grads.iter_mut().enumerate() {
            let is_rival = tile.allowed[j] & !label.eq(j as f64);
            *grad = is_rival.keep(self.loss.fall(difference(own, tile.scores[j])));
            pull += *grad;
        }
        for (j, grad) in grads.iter_mut().enumerate() {
            *grad += label.eq(j as f64).keep(-pull);
        }
        self.loss(tile, f64::NEG_INFINITY)
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let at_tie = self.loss.value(tile.tiling.splat(0.0));
        if !fill.is_finite() {
            let (count, mass) = tile.forbidden();
            let losses = (tile.tiling.n_labels as f64 - count) * L::WORST + (count - 1.0) * at_tie;
            return self.best_risks(tile).constrained + mass.weigh(losses);
        }
        let mut spare = tile.take_spare();
        let best = if let Optimum::Ranked(_) = self.optimum {
            best_tied_risk(tile, at_tie, &mut spare)
        } else {
            Pool::of(tile).write_probs(tile, &mut spare);
            std::mem::swap(&mut tile.probs, &mut spare);
            let best = self.best_risks(tile).unconstrained;
            std::mem::swap(&mut tile.probs, &mut spare);
            best
        };
        tile.spare = spare;
        best
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        match self.optimum {
            Optimum::Ranked(spacing) => {
                for label in 0..tile.probs.len() {
                    tile.scores[label] = 0.0 - rank(tile, label) * spacing;
                }
            }
            Optimum::LogProbs(scale) => {
                LossTile::take_logs(tile);
                for (score, &log) in tile.scores.iter_mut().zip(&tile.log_probs) {
                    *score = log * scale;
                }
            }
            Optimum::Blocks => best_hinge_scores(tile),
        }
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        let (top, mut bottom) = (
            tile.top_score(&tile.present),
            tile.tiling.splat(f64::INFINITY),
        );
        for &score in &tile.scores {
            bottom = bottom.min(score);
        }
        let narrow = (top - bottom).le(P::MAX_SPREAD);
        let mut errors = if P::MAX_SPREAD.is_infinite() || narrow.all() {
            sum_unmasked(tile, self.terms, top)
        } else {
            // Each row takes its own path, so that its bits don't depend on its neighbours.
            let mut errors = sum_unmasked(tile, Excesses(self.loss), top);
            if narrow.any() {
                let quick = sum_unmasked(tile, self.terms, top);
                errors.unconstrained = narrow.select(quick.unconstrained, errors.unconstrained);
                errors.constrained = narrow.select(quick.constrained, errors.constrained);
            }
            errors
        };
        if self.optimum == Optimum::Blocks {
            let bests = self.best_risks(tile);
            errors.unconstrained = excess(errors.unconstrained, bests.unconstrained);
            errors.constrained = excess(errors.constrained, bests.constrained);
        }
        errors
    }

    fn inverses(&self, _: S) -> Option<Inverses<S>> {
        let Optimum::LogProbs(scale) = self.optimum else {
            return None;
        };
        Some(Inverses::of(ScaledSoftmax(1.0 / scale)))
    }

    /// u is a sum over pairs, so it is at least that of the pair in the wrong order.
    #[simd]
    fn least_error(&self, regret: F64<S>, _: usize) -> Option<F64<S>> {
        (self.optimum != Optimum::Blocks).then_some(self.loss.least_error(regret))
    }

    #[simd]
    fn grouped_best_risk(&self, tile: &mut LossTile<S>, n_alike: f64, _: usize) -> Option<F64<S>> {
        Some(best_grouped_hinge_risk(tile, n_alike))
    }
}
