//! L(h, y) = 1 unless `top_k` lists y: the k highest scores above −∞, and of tied labels the first.
//!
//! Under a finite fill, forbidden labels take the places that the allowed ones leave.

use std::ops::Bound::Included;

use super::evaluator::by_tile;
use super::misclassification::Misclassification;
use super::{
    Definition, Entry, Errors, Evaluator, Family, Loss, LossTile, Parameter, Properties, TILE_ROWS,
    Theory,
};
use crate::array::MAX_LABELS;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::Tiling;

/// Up to this k, a pass over the tile for each place is quicker than a selection in each row.
const MAX_PASSES: usize = 24;
const EXACT: f64 = f64::NEG_INFINITY;

pub fn entry() -> Entry {
    const PARAMETERS: &[Parameter] = &[Parameter {
        is_whole: true,
        ..Parameter::new("k", 1.0, Included(1.0), Included(MAX_LABELS as f64))
    }];
    Entry::new(
        "top_k_error",
        "0 if y is among the first k labels with the highest scores, else 1",
        PARAMETERS,
        |values| match values[0] as usize {
            1 => Loss::from(Misclassification),
            k => Loss::from(TopKError { k }),
        },
    )
}

#[derive(Clone, Copy)]
struct TopKError {
    k: usize,
}

impl Definition for TopKError {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::NOTHING_HOLDS,
            // One to forbid, and more than k to choose from.
            labels_to_violate: self.k + 2,
            n_predicted: self.k,
            label_cost: self.k.min(MAX_PASSES).div_ceil(2),
            is_symmetric: false,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        by_tile(*self)
    }
}

impl TopKError {
    /// Writes the probability of each label that isn't listed, and 0 for the others. The labels in
    /// `set` rank by `values`, and the rest by `fill`.
    #[simd]
    fn unlisted<S: Isa>(
        &self,
        tile: &LossTile<S>,
        values: &[F64<S>],
        set: &[Flags64<S>],
        fill: f64,
        out: &mut [F64<S>],
    ) {
        for (j, rank) in out.iter_mut().enumerate() {
            *rank = set[j].select(values[j], tile.present[j].select(fill, EXACT));
        }
        if self.k <= MAX_PASSES {
            for _ in 0..self.k {
                let (_, first) = tile.tiling.argmax(out);
                tile.tiling.strike_out(out, first);
            }
        } else {
            strike_out_by_selection(&tile.tiling, out, self.k);
        }
        for (j, left) in out.iter_mut().enumerate() {
            let is_listed = left.eq(EXACT) & set[j].select(values[j], fill).gt(EXACT);
            *left = is_listed.select(0.0, tile.probs[j]);
        }
    }

    /// The probability of the labels that the scores don't list, or that the best ones don't.
    #[inline(always)]
    fn mass_unlisted<S: Isa>(&self, tile: &mut LossTile<S>, of_best: bool, fill: f64) -> F64<S> {
        let mut unlisted = tile.take_spare();
        let values = if of_best { &tile.probs } else { &tile.scores };
        self.unlisted(tile, values, &tile.allowed, fill, &mut unlisted);
        let mut mass = tile.tiling.splat(0.0);
        for &prob in &unlisted {
            mass += prob;
        }
        tile.spare = unlisted;
        tile.tiling.total(mass)
    }

    /// Labels that both lists have, or both lack, cancel exactly.
    #[inline(always)]
    fn regret<S: Isa>(&self, tile: &mut LossTile<S>, is_masked: bool) -> F64<S> {
        let mut scratch = tile.take_scratch_of(2 * tile.probs.len());
        let (own, best) = scratch.split_at_mut(tile.probs.len());
        let set = match is_masked {
            true => &tile.allowed,
            false => &tile.present,
        };
        self.unlisted(tile, &tile.scores, set, EXACT, own);
        self.unlisted(tile, &tile.probs, set, EXACT, best);
        let mut regret = tile.tiling.splat(0.0);
        for (&own, &best) in own.iter().zip(&*best) {
            regret += own - best;
        }
        tile.scratch = scratch;
        tile.tiling.total(regret).max(0.0)
    }
}

/// Sets each row's first k largest values to −∞.
fn strike_out_by_selection<S: Isa>(tiling: &Tiling<f64, S>, values: &mut [F64<S>], k: usize) {
    let mut ranking = Vec::with_capacity(tiling.n_labels);
    for row in 0..TILE_ROWS / tiling.labels_per_vector() {
        ranking.clear();
        // Adding 0 turns −0 into 0, so that the two tie.
        ranking.extend((0..tiling.n_labels).map(|j| (tiling.value(values, row, j) + 0.0, j)));
        if k < ranking.len() {
            ranking.select_nth_unstable_by(k, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        }
        for &(_, label) in ranking.iter().take(k) {
            *tiling.value_mut(values, row, label) = EXACT;
        }
    }
}

impl<S: Isa> Family<S> for TopKError {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        self.mass_unlisted(tile, false, fill)
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        // A finite fill lies below every allowed score, as −1 does below every probability.
        self.mass_unlisted(tile, true, if fill == EXACT { EXACT } else { -1.0 })
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        let mut unlisted = tile.take_spare();
        self.unlisted(tile, &tile.probs, &tile.present, EXACT, &mut unlisted);
        for (score, prob) in tile.scores.iter_mut().zip(&unlisted) {
            *score = prob.eq(0.0).keep(1.0);
        }
        tile.spare = unlisted;
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        Errors {
            unconstrained: self.regret(tile, false),
            constrained: self.regret(tile, true),
        }
    }

    /// No score changes which forbidden labels are listed.
    #[simd]
    fn filled_error(&self, tile: &mut LossTile<S>, _: f64) -> F64<S> {
        self.regret(tile, true)
    }

    /// Two labels that hold all the probability are listed in either order, so u bounds no regret.
    #[simd]
    fn grouped_best_risk(&self, tile: &mut LossTile<S>, _: f64, _: usize) -> Option<F64<S>> {
        Some(tile.tiling.splat(0.0))
    }
}
