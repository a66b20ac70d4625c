//! How near an instance is to a violation. Only the variance of an estimate depends on this.

use crate::Result;
use crate::loss::{Errors, Evaluator, Loss, LossTile, Threshold};
use crate::simd::{F64, Isa, simd};

/// A merit is above this just where there is a violation.
pub const VIOLATION: f64 = 1.0;
/// A gap within this share of the threshold counts as 0.
const TIE: f64 = 1e-5;
/// Where less probability lies on one side of the mask, a gap of 0 may be mere rounding.
const LEAST_SPLIT: f64 = 1e-9;

pub struct Merits<S: Isa> {
    evaluator: Box<dyn Evaluator<S>>,
    threshold: Threshold,
    fill: f64,
    /// The class weights over the largest.
    weights: Vec<f64>,
    errors: Vec<Errors<S>>,
    n_predicted: usize,
    /// Room for the highest allowed scores and probabilities.
    ranks: Vec<[F64<S>; 2]>,
}

impl<S: Isa> Merits<S> {
    pub fn new(loss: &Loss, n_labels: usize, fill: f64) -> Result<Self> {
        let weights = loss.split_weights().1;
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let share = |j| weights.get(j).map_or(1.0, |weight| weight / largest);
        Ok(Self {
            evaluator: loss.evaluator(),
            threshold: loss.threshold(n_labels, fill)?,
            fill,
            weights: (0..n_labels).map(share).collect(),
            errors: Vec::new(),
            n_predicted: loss.properties.n_predicted.min(n_labels),
            ranks: Vec::new(),
        })
    }

    /// The gap itself would mislead. It nears 0 wherever the mask takes almost none of the
    /// probability, or almost all, and such instances are far commoner than violations. So a gap
    /// below 0 is divided by p(A) p(F).
    ///
    /// A loss with steps has a gap of just 0 until its prediction changes, so there the merit is
    /// from [`Self::lead`].
    #[simd]
    pub fn of(&mut self, simd: S, tiles: &mut [LossTile<S>; 1]) -> Result<F64<S>> {
        self.errors.clear();
        self.evaluator.errors(tiles, self.fill, &mut self.errors)?;
        let ([tile], errors) = (tiles, self.errors[0]);
        let [mut kept, mut taken] = [tile.tiling.splat(0.0); 2];
        for ((allowed, &prob), &weight) in tile.allowed.iter().zip(&tile.probs).zip(&self.weights) {
            kept += allowed.keep(prob * weight);
            taken += allowed.select(0.0, prob * weight);
        }
        let split = (kept * taken / (kept + taken).max(1e-200)).max(1e-200);

        let threshold = self.threshold.at(errors.unconstrained).min(f64::MAX);
        let gap = errors.gap();
        let tie = threshold * TIE;
        let mut below = gap.min(-tie);
        let is_flat = gap.abs().le(tie) & split.gt(LEAST_SPLIT);
        if is_flat.any() {
            let lead = self.lead(simd, tile);
            below = is_flat.select(below * split * (lead / (lead + 1.0)), below);
        }
        let above = gap / threshold + errors.violated(self.threshold).keep(VIOLATION);
        Ok(gap.gt(tie).select(above, below / split))
    }

    /// How far the mask is from causing a wrong prediction. For that, a forbidden label must be
    /// predicted without the mask, and the last allowed label that is predicted must change places
    /// with the next: in the scores, or where those tie or are far apart, in the probabilities.
    #[simd]
    fn lead(&mut self, simd: S, tile: &LossTile<S>) -> F64<S> {
        const LOWEST: f64 = -1e300;
        const FAR: f64 = 1e3;
        let mut top_forbidden = F64::splat(simd, LOWEST);
        self.ranks.clear();
        self.ranks.resize(
            self.n_predicted + 1,
            [top_forbidden, F64::splat(simd, 1e-300)],
        );
        for (j, allowed) in tile.allowed.iter().enumerate() {
            top_forbidden = top_forbidden.max(allowed.select(LOWEST, tile.scores[j]));
            let mut score = allowed.select(tile.scores[j], LOWEST);
            let mut prob = allowed.keep(tile.probs[j] * self.weights[j]);
            for [high, likely] in &mut self.ranks {
                (*high, score) = (high.max(score), high.min(score));
                (*likely, prob) = (likely.max(prob), likely.min(prob));
            }
        }
        let [last, next] = [
            self.ranks[self.n_predicted - 1],
            self.ranks[self.n_predicted],
        ];
        let (in_scores, in_probs) = (last[0] - next[0], (last[1] / next[1]).ln_normal());
        let to_swap = (in_scores.gt(0.0) & in_scores.lt(FAR)).select(in_scores, in_probs);
        to_swap + (last[0] - top_forbidden).max(0.0).min(FAR)
    }
}
