//! L(h, y) = 1 unless `predict` gives y: the first of the highest allowed scores. Its c is the
//! accuracy regret.

use super::evaluator::by_tile;
use super::{Definition, Entry, Errors, Evaluator, Family, LossTile, Properties, Theory};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::Layout;

pub fn entry() -> Entry {
    Entry::new(
        "misclassification",
        "0 if y is the first label with the highest score, else 1",
        &[],
        |_| Misclassification,
    )
}

pub(super) struct Misclassification;

impl Definition for Misclassification {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::NOTHING_HOLDS,
            is_symmetric: false,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        by_tile(Self)
    }
}

/// The prediction among a set of labels, and the set's largest probability.
struct Choice<S: Isa> {
    label: F64<S>,
    prob: F64<S>,
    largest_prob: F64<S>,
}

impl<S: Isa> Choice<S> {
    #[inline(always)]
    fn among(tile: &LossTile<S>, set: &[Flags64<S>]) -> Self {
        let tiling = &tile.tiling;
        let (mut top, mut label) = (tiling.splat(f64::NEG_INFINITY), tiling.splat(f64::INFINITY));
        let [mut prob, mut largest_prob] = [tiling.splat(0.0); 2];
        let mut is_open = Flags64::splat(tiling.simd, true);
        let (scores, probs) = (&tile.scores[..set.len()], &tile.probs[..set.len()]);
        for (j, &member) in set.iter().enumerate() {
            let (score, own) = (scores[j], probs[j]);
            // The first member leads even with the score −∞.
            let leads = member & (score.gt(top) | is_open);
            is_open &= !member;
            (top, prob) = (leads.select(score, top), leads.select(own, prob));
            label = leads.select(tiling.labels(j), label);
            largest_prob = largest_prob.max(member.keep(own));
        }
        if tiling.layout == Layout::Along {
            let first = tiling.smallest(top.eq(tiling.largest(top)).select(label, f64::INFINITY));
            (prob, label) = (tiling.total(label.eq(first).keep(prob)), first);
        }
        Self {
            label,
            prob,
            largest_prob: tiling.largest(largest_prob),
        }
    }
}

/// The probability of all other labels, summed so that a tiny one is not lost.
#[inline(always)]
fn mass_without<S: Isa>(tile: &LossTile<S>, label: F64<S>) -> F64<S> {
    let mut mass = tile.tiling.splat(0.0);
    for (j, &prob) in tile.probs.iter().enumerate() {
        mass += tile.tiling.labels(j).eq(label).select(0.0, prob);
    }
    tile.tiling.total(mass)
}

impl<S: Isa> Family<S> for Misclassification {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, _: f64) -> F64<S> {
        mass_without(tile, Choice::among(tile, &tile.allowed).label)
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, _: f64) -> F64<S> {
        mass_without(tile, tile.tiling.argmax_among(&tile.probs, &tile.allowed).1)
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        let (_, likeliest) = tile.tiling.argmax(&tile.probs);
        for (j, score) in tile.scores.iter_mut().enumerate() {
            *score = tile.tiling.labels(j).eq(likeliest).keep(1.0);
        }
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        let (free, masked) = (
            Choice::among(tile, &tile.present),
            Choice::among(tile, &tile.allowed),
        );
        Errors {
            unconstrained: free.largest_prob - free.prob,
            constrained: masked.largest_prob - masked.prob,
        }
    }

    #[simd]
    fn filled_error(&self, tile: &mut LossTile<S>, _: f64) -> F64<S> {
        let masked = Choice::among(tile, &tile.allowed);
        masked.largest_prob - masked.prob
    }

    /// The best risk depends on the largest probability alone.
    #[simd]
    fn grouped_best_risk(&self, tile: &mut LossTile<S>, n_alike: f64, _: usize) -> Option<F64<S>> {
        Some(self.best_risk(tile.merge_alike(n_alike), f64::NEG_INFINITY))
    }
}
