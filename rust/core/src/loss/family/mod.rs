//! The multi-class losses. Each is written once, for arrays, Monte Carlo and the search alike.

mod binary;
mod cross_entropy;
mod margin;
mod one_vs_rest;
mod ordering;
mod pair_terms;
mod pairwise;
mod pooling;

pub(super) use binary::Binary;
pub(super) use cross_entropy::CrossEntropy;
pub(super) use margin::Margin;
pub(super) use one_vs_rest::OneVsRest;
pub(super) use pair_terms::{
    Costs, Excesses, ExponentialExcesses, LogisticExcesses, PairTerms, SigmoidExcesses,
};
pub(super) use pairwise::{Optimum, Pairwise};

use super::LossTile;
use super::tile::excess;
use crate::simd::{F64, Flags64, Isa, simd};

/// Probabilities are raised to this where their logarithm must be finite.
pub const PROBABILITY_FLOOR: f64 = 1e-100;

/// A loss over a tile. A `fill` of −∞ is the exact mask. Under a finite one, the allowed scores of
/// a row that forbids something lie above it.
///
/// What a method returns for a row with no allowed label is arbitrary, u apart.
pub trait Family<S: Isa> {
    /// The risk of the masked scores. Forbidden scores are ignored, even NaN.
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S>;

    /// The infimum of the risk over all scores.
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S>;

    /// Replaces the scores by the best ones without a mask, for probabilities that are at least
    /// [`PROBABILITY_FLOOR`].
    fn best_scores(&self, tile: &mut LossTile<S>);

    /// u, and c under the exact mask.
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S>;

    /// c under a finite fill. The subtraction is safe where the best risk stays small at any fill.
    #[simd]
    fn filled_error(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        excess(self.risk(tile, fill), self.best_risk(tile, fill))
    }

    /// The loss if `label` is the true one. This overwrites the probabilities.
    #[simd]
    fn loss(&self, tile: &mut LossTile<S>, label: F64<S>, fill: f64) -> F64<S> {
        for (j, prob) in tile.probs.iter_mut().enumerate() {
            *prob = tile.tiling.labels(j).eq(label).keep(1.0);
        }
        tile.has_log_probs = false;
        self.risk(tile, fill)
    }
}

/// The relative errors without and with the mask: u and c.
#[derive(Clone, Copy)]
pub struct Errors<S: Isa> {
    pub unconstrained: F64<S>,
    pub constrained: F64<S>,
}

impl<S: Isa> Errors<S> {
    /// The errors of a tile whose rows each allow a label.
    #[simd]
    pub fn of(tile: &mut LossTile<S>, family: &dyn Family<S>, fill: f64) -> Self {
        let mut errors = family.exact_errors(tile);
        if fill.is_finite() {
            let unmasked = tile.count(&tile.allowed).eq(tile.tiling.n_labels as f64);
            let filled = family.filled_error(tile, fill);
            errors.constrained = unmasked.select(errors.unconstrained, filled);
        }
        errors
    }

    /// c − u, or 0 for two infinities.
    #[inline(always)]
    pub fn gap(self) -> F64<S> {
        super::tile::difference(self.constrained, self.unconstrained)
    }

    /// Whether the gap is above what rounding could explain.
    #[inline(always)]
    pub fn violated(self) -> Flags64<S> {
        self.gap().gt(self.unconstrained.max(1.0) * 1e-9)
    }
}
