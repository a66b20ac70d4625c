//! L(h, y) = Σ_j (q_j − [j = y])².

use super::inverse::{Inverses, ScaledSoftmax};
use super::softmax::{MAJORITY, Restrictable, Restriction, Softmax, restricted};
use super::{Definition, Entry, Evaluator, Properties, Theory};
use crate::Result;
use crate::simd::{F64, Isa, simd};

pub fn entry() -> Entry {
    Entry::new("brier", "sum_j (q_j - [j = y])^2", &[], |_| Brier).citing("Brier (1950)")
}

struct Brier;

impl Definition for Brier {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::ONLY_ACCURACY_HOLDS,
            revisions: [1, 0],
            differentiable: true,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        restricted(Self)
    }
}

/// `mass` · Σ (b − q)² over the set, where the best q is b = (p + `share`) / `mass`.
#[inline(always)]
fn distance_to_best<S: Isa>(
    rows: &Restriction<S>,
    softmax: &Softmax<S>,
    mass: F64<S>,
    share: F64<S>,
) -> F64<S> {
    let Restriction { tile, set, .. } = *rows;
    let (scale, mut distance) = (1.0 / mass.max(1e-300), tile.tiling.splat(0.0));
    for (j, &prob) in tile.probs.iter().enumerate() {
        let miss = set[j].keep((prob + share) * scale) - softmax.q(j);
        distance = miss.fma(miss, distance);
    }
    mass * tile.tiling.total(distance)
}

impl<S: Isa> Restrictable<S> for Brier {
    const SCORES_USE_LOG_PROBS: bool = true;

    #[simd]
    fn risk(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        self.masked_risk(rows, softmax, rows.tile.tiling.splat(0.0))
    }

    #[simd]
    fn best_risk(&self, rows: &mut Restriction<S>) -> Result<F64<S>> {
        self.masked_best_risk(rows, rows.tile.tiling.splat(0.0))
    }

    fn best_scores(&self, rows: &mut Restriction<S>, scores: &mut [F64<S>]) -> Result<()> {
        scores.copy_from_slice(&rows.tile.log_probs);
        Ok(())
    }

    #[simd]
    fn error(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        let (mass, zero) = (rows.tile.mass(rows.set), rows.tile.tiling.splat(0.0));
        Ok(distance_to_best(rows, softmax, mass, zero))
    }

    #[simd]
    fn masked_error(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        let (tile, (n_forbidden, outside)) = (rows.tile, rows.tile.forbidden());
        let share = outside / (tile.tiling.n_labels as f64 - n_forbidden).max(1.0);
        Ok(distance_to_best(
            rows,
            softmax,
            tile.mass(rows.set) + outside,
            share,
        ))
    }

    /// A true label outside the set costs 1 + Σ q², which depends on the scores.
    #[simd]
    fn masked_risk(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        outside: F64<S>,
    ) -> Result<F64<S>> {
        let Restriction { tile, set, .. } = *rows;
        let (mass, mut risk) = (tile.mass(set), tile.tiling.splat(0.0));
        for (j, &prob) in tile.probs.iter().enumerate() {
            let (q, complement) = (softmax.q(j), softmax.complement(j));
            risk += set[j].keep(prob * complement * complement + (mass - prob + outside) * q * q);
        }
        Ok(tile.tiling.total(risk) + outside)
    }

    /// The best q shares out the probability from outside equally.
    #[simd]
    fn masked_best_risk(&self, rows: &mut Restriction<S>, outside: F64<S>) -> Result<F64<S>> {
        let Restriction { tile, set, .. } = *rows;
        let (mass, mut spread) = (tile.mass(set) + outside, tile.tiling.splat(0.0));
        for (member, &prob) in set.iter().zip(&tile.probs) {
            spread += member.keep(prob * (mass - prob));
        }
        let shared = outside * outside / tile.count(set).max(1.0);
        Ok((tile.tiling.total(spread) + shared) / mass.max(1e-300) + outside)
    }

    /// The slope in q is d = 2 (q − p), as the probabilities sum to 1, and that in the scores is
    /// q (d − Σ q d). A label with most of q stays out of the sum, from which it would cancel.
    #[simd]
    fn gradient(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        grads: &mut [F64<S>],
    ) -> Result<()> {
        let tile = rows.tile;
        let [mut minor, mut major] = [tile.tiling.splat(0.0); 2];
        for (j, slope) in grads.iter_mut().enumerate() {
            let (q, prob) = (softmax.q(j), tile.probs[j]);
            *slope = ((1.0 - prob) * q - prob * softmax.complement(j)) * 2.0;
            minor += q.le(MAJORITY).keep(q * *slope);
            major += q.gt(MAJORITY).keep(q * *slope);
        }
        let (minor, major) = (tile.tiling.total(minor), tile.tiling.total(major));
        for (j, grad) in grads.iter_mut().enumerate() {
            let q = softmax.q(j);
            let own = q
                .gt(MAJORITY)
                .select(*grad * softmax.complement(j), *grad - major);
            *grad = q * (own - minor);
        }
        Ok(())
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        Some(Inverses::of(ScaledSoftmax(1.0)))
    }

    #[simd]
    fn least_error(&self, regret: F64<S>, _: usize) -> Option<F64<S>> {
        Some(regret * regret * 0.5)
    }
}
