//! L(h, y) = ℓ(h_y − max_{j≠y} h_j).

use super::{Errors, Family};
use crate::loss::LossTile;
use crate::loss::binary::{BinaryLoss, Floor};
use crate::loss::tile::{difference, excess};
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::tile::Layout;

pub struct Margin<L>(pub L);

/// The two highest scores in a set; they are equal at a tie.
#[inline(always)]
fn top_two<S: Isa>(tile: &LossTile<S>, set: &[Flags64<S>]) -> [F64<S>; 2] {
    let [mut first, mut second] = [tile.tiling.splat(f64::NEG_INFINITY); 2];
    for (member, &score) in set.iter().zip(&tile.scores) {
        let score = member.select(score, f64::NEG_INFINITY);
        second = second.max(first.min(score));
        first = first.max(score);
    }
    finish_top_two(tile, first, second)
}

/// From the two highest scores of each lane.
#[inline(always)]
fn finish_top_two<S: Isa>(tile: &LossTile<S>, first: F64<S>, second: F64<S>) -> [F64<S>; 2] {
    let tiling = &tile.tiling;
    if tiling.layout == Layout::Across {
        return [first, second];
    }
    let top = tiling.largest(first);
    let has_top = first.eq(top);
    let tied = tiling.total(has_top.keep(1.0)).gt(1.0);
    [
        top,
        tied.select(top, tiling.largest(has_top.select(second, first))),
    ]
}

/// The zero-one error in one pass: the probability of the likeliest label, less that of the label
/// that alone scores highest, if there is one. Without a set, over all labels.
#[inline(always)]
fn step_error<S: Isa>(tile: &LossTile<S>, set: Option<&[Flags64<S>]>) -> F64<S> {
    let tiling = &tile.tiling;
    let [mut first, mut second] = [tiling.splat(f64::NEG_INFINITY); 2];
    let [mut chosen, mut likeliest] = [tiling.splat(0.0); 2];
    for (j, (&(mut score), &(mut prob))) in tile.scores.iter().zip(&tile.probs).enumerate() {
        if let Some(set) = set {
            (score, prob) = (set[j].select(score, f64::NEG_INFINITY), set[j].keep(prob));
        }
        chosen = score.gt(first).select(prob, chosen);
        second = second.max(first.min(score));
        first = first.max(score);
        likeliest = likeliest.max(prob);
    }
    let [_, runner_up] = finish_top_two(tile, first, second);
    tiling.largest(likeliest) - tiling.largest(first.gt(runner_up).keep(chosen))
}

/// The first likeliest label in a set.
struct Likeliest<S: Isa> {
    label: F64<S>,
    prob: F64<S>,
    /// The probability of the set's other labels.
    rest: F64<S>,
}

impl<S: Isa> Likeliest<S> {
    #[simd]
    fn of(tile: &LossTile<S>, set: &[Flags64<S>]) -> Self {
        let tiling = &tile.tiling;
        let (prob, label) = tiling.argmax_among(&tile.probs, set);
        let mut rest = tiling.splat(0.0);
        for (j, (&member, &other)) in set.iter().zip(&tile.probs).enumerate() {
            rest += (member & !tiling.labels(j).eq(label)).keep(other);
        }
        let rest = tiling.total(rest);
        Self { label, prob, rest }
    }
}

impl<L: BinaryLoss> Margin<L> {
    /// The risk of the labels in a set, when those outside it score `outside`.
    #[simd]
    fn risk_within<S: Isa>(
        &self,
        tile: &LossTile<S>,
        set: &[Flags64<S>],
        outside: F64<S>,
    ) -> F64<S> {
        let [top, second] = top_two(tile, set);
        let is_alone = tile.count(set).eq(1.0) & outside.eq(f64::NEG_INFINITY);
        let lead = is_alone.select(f64::INFINITY, difference(top, second.max(outside)));
        let mut risk = tile.tiling.splat(0.0);
        for ((member, &score), &prob) in set.iter().zip(&tile.scores).zip(&tile.probs) {
            let margin = score.eq(top).select(lead, score - top);
            risk += member.keep(prob.weigh(self.0.value(margin)));
        }
        tile.tiling.total(risk)
    }

    /// The likeliest label leads by some margin m ≥ 0, and all the rest trail it by as much.
    #[simd]
    fn best_lead<S: Isa>(&self, likeliest: F64<S>, rest: F64<S>) -> F64<S> {
        let zero = F64::splat(rest.token(), 0.0);
        Floor::new(self.0, zero).best(likeliest, rest)
    }

    #[inline(always)]
    fn error_within<S: Isa>(&self, tile: &LossTile<S>, set: &[Flags64<S>]) -> F64<S> {
        let likeliest = Likeliest::of(tile, set);
        let risk = self.risk_within(tile, set, tile.tiling.splat(f64::NEG_INFINITY));
        excess(risk, self.best_lead(likeliest.prob, likeliest.rest))
    }
}

impl<L: BinaryLoss, S: Isa> Family<S> for Margin<L> {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let (n_forbidden, forbidden_mass) = tile.forbidden();
        let outside = n_forbidden.gt(0.0).select(fill, f64::NEG_INFINITY);
        let trail = fill - tile.top_score(&tile.allowed).max(f64::MIN);
        self.risk_within(tile, &tile.allowed, outside) + forbidden_mass.weigh(self.0.value(trail))
    }

    /// Of tied rivals, the first stands for the maximum.
    #[simd]
    fn risk_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let tiling = tile.tiling;
        let (top, leader) = tiling.argmax(&tile.scores);
        grads.copy_from_slice(&tile.scores);
        tiling.strike_out(grads, leader);
        let (second, runner_up) = tiling.argmax(grads);
        let [mut defence, mut challenge] = [tiling.splat(0.0); 2];
        for (j, grad) in grads.iter_mut().enumerate() {
            let leads = tiling.labels(j).eq(leader);
            let margin = tile.scores[j] - leads.select(second, top);
            let pull = (tile.allowed[j].keep(tile.probs[j])).weigh(self.0.fall(margin));
            defence += leads.keep(pull);
            challenge += leads.select(0.0, pull);
            *grad = -pull;
        }
        let (defence, challenge) = (tiling.total(defence), tiling.total(challenge));
        for (j, grad) in grads.iter_mut().enumerate() {
            let labels = tiling.labels(j);
            *grad += labels.eq(leader).keep(challenge) + labels.eq(runner_up).keep(defence);
        }
        self.risk(tile, f64::NEG_INFINITY)
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let Likeliest { prob, rest, .. } = Likeliest::of(tile, &tile.allowed);
        let (_, forbidden_mass) = tile.forbidden();
        if fill.is_finite() {
            self.best_lead(prob, rest + forbidden_mass)
        } else {
            self.best_lead(prob, rest) + forbidden_mass.weigh(tile.tiling.splat(L::WORST))
        }
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        let Likeliest { label, prob, rest } = Likeliest::of(tile, &tile.present);
        let tie = Floor::new(self.0, tile.tiling.splat(0.0));
        let ties_best = prob.lt(rest) & tie.cost(prob, rest).le(tie.far_cost(rest));
        let lead = ties_best.select(0.0, self.0.minimiser(prob, rest).abs());
        for (j, score) in tile.scores.iter_mut().enumerate() {
            *score = tile.tiling.labels(j).eq(label).keep(lead);
        }
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        if const { L::IS_STEP } {
            // The only allowed label wins even with the score −∞.
            let has_choice = tile.count(&tile.allowed).gt(1.0);
            return Errors {
                unconstrained: step_error(tile, None),
                constrained: has_choice.keep(step_error(tile, Some(&tile.allowed))),
            };
        }
        Errors {
            unconstrained: self.error_within(tile, &tile.present),
            constrained: self.error_within(tile, &tile.allowed),
        }
    }

    /// The best risk depends on the largest probability alone.
    #[simd]
    fn grouped_best_risk(&self, tile: &mut LossTile<S>, n_alike: f64, _: usize) -> Option<F64<S>> {
        Some(self.best_risk(tile.merge_alike(n_alike), f64::NEG_INFINITY))
    }
}
