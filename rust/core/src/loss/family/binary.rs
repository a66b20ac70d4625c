//! L(h, y) = ℓ(y h) for y = ±1. The tile has the labels (negative, positive), across the lanes,
//! and the score is that of the second.

use super::{Errors, Family, PROBABILITY_FLOOR};
use crate::loss::LossTile;
use crate::loss::binary::BinaryLoss;
use crate::loss::tile::excess;
use crate::simd::{F64, Flags64, Isa, simd};

pub struct Binary<L>(pub L);

#[inline(always)]
fn is_free<S: Isa>(tile: &LossTile<S>) -> Flags64<S> {
    tile.allowed[0] & tile.allowed[1]
}

impl<L: BinaryLoss, S: Isa> Family<S> for Binary<L> {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let forced = tile.allowed[0].select(fill, -fill);
        let score = is_free(tile).select(tile.scores[1], forced);
        self.0.cost(tile.probs[1], tile.probs[0], score)
    }

    #[simd]
    fn risk_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let slope = (self.0).cost_slope(tile.probs[1], tile.probs[0], tile.scores[1]);
        grads[0] = tile.tiling.splat(0.0);
        grads[1] = is_free(tile).keep(slope);
        self.risk(tile, f64::NEG_INFINITY)
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let forced = self.risk(tile, fill);
        is_free(tile).select(self.0.best(tile.probs[1], tile.probs[0]), forced)
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        // 1 − p is 0 for a drawn p that rounded to 1.
        let negative = tile.probs[0].max(PROBABILITY_FLOOR);
        tile.scores[0] = tile.tiling.splat(0.0);
        tile.scores[1] = self.0.minimiser(tile.probs[1], negative);
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        let (a, b) = (tile.probs[1], tile.probs[0]);
        let error = excess(self.0.cost(a, b, tile.scores[1]), self.0.best(a, b));
        Errors {
            unconstrained: error,
            constrained: is_free(tile).keep(error),
        }
    }

    fn filled_error(&self, tile: &mut LossTile<S>, _: f64) -> F64<S> {
        tile.tiling.splat(0.0)
    }

    #[simd]
    fn least_error(&self, regret: F64<S>, _: usize) -> Option<F64<S>> {
        Some(self.0.least_error(regret))
    }
}
