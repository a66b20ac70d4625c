//! Class weights, for any loss: w_y L(h, y) under p is L under w · p.

use std::sync::Arc;

use super::{Errors, Evaluator, LossTile, Properties, Quantity, Threshold, Verdict};
use crate::simd::{F64, Isa, simd};
use crate::{Result, ensure};

const MAX_WEIGHT: f64 = 1e100;

/// Checks the weights, and adapts the properties of the loss without them.
pub fn properties(mut properties: Properties, weights: &[f64]) -> Result<Properties> {
    for (label, weight) in weights.iter().enumerate() {
        ensure!(
            (0.0..=MAX_WEIGHT).contains(weight),
            "class_weights holds {weight:?} at label {label}, but a weight must be from 0 to 1e100"
        );
    }
    ensure!(
        largest(weights) > 0.0,
        "class_weights has no positive weight, so every model would be perfect"
    );
    if weights.iter().any(|&weight| weight != weights[0]) {
        properties.is_symmetric = false;
        let (theory, needed) = (&mut properties.theory, properties.labels_to_violate);
        if theory.keeps_accuracy == Verdict::Yes {
            theory.keeps_accuracy = Verdict::No;
        }
        // A counterexample may need all of its labels to count.
        let positive = weights.iter().filter(|&&weight| weight > 0.0);
        if positive.take(needed).count() < needed {
            for verdict in [
                &mut theory.preserves,
                &mut theory.stays_optimal,
                &mut theory.survives_fill,
            ] {
                if *verdict == Verdict::No {
                    *verdict = Verdict::Unknown;
                }
            }
        }
    }
    Ok(properties)
}

pub fn largest(weights: &[f64]) -> f64 {
    weight_range(weights).1
}

/// The lightest positive weight over the heaviest.
pub fn lightest_share(weights: &[f64]) -> f64 {
    let (mut lightest, heaviest) = weight_range(weights);
    if lightest == 0.0 {
        let positive = weights.iter().filter(|&&weight| weight > 0.0);
        lightest = positive.fold(heaviest, |low, &weight| low.min(weight));
    }
    lightest / heaviest
}

/// The lightest and the heaviest weight, or +∞ and 0 of none.
pub fn weight_range(weights: &[f64]) -> (f64, f64) {
    // In eight chains with no test for NaN, which is quick even for a whole vocabulary.
    let (mut lightest, mut heaviest) = ([f64::INFINITY; 8], [0.0; 8]);
    let (chunks, rest) = weights.as_chunks::<8>();
    let mut extend = |weights: &[f64]| {
        for ((low, high), &weight) in lightest.iter_mut().zip(&mut heaviest).zip(weights) {
            *low = if weight < *low { weight } else { *low };
            *high = if weight > *high { weight } else { *high };
        }
    };
    chunks.iter().for_each(|chunk| extend(chunk));
    extend(rest);
    (
        lightest.into_iter().fold(f64::INFINITY, f64::min),
        heaviest.into_iter().fold(0.0, f64::max),
    )
}

/// From the fill. It waits until errors are asked for, as it may call the user's function.
type InnerThreshold = Box<dyn Fn(f64) -> Result<Threshold>>;

/// Shows the inner loss w · p divided by its sum, and multiplies the results by that sum.
pub struct Weighted<S: Isa> {
    inner: Box<dyn Evaluator<S>>,
    weights: Arc<[f64]>,
    /// Weights are divided by this, so that w · p can't underflow in a whole row of positive p.
    largest: f64,
    inner_threshold: InnerThreshold,
    /// The latest fill, with the thresholds without the weights and with them.
    thresholds: Option<(f64, [Threshold; 2])>,
    /// For each tile, its own probabilities and the sum of w · p.
    saved: Vec<(Vec<F64<S>>, F64<S>)>,
}

impl<S: Isa> Weighted<S> {
    pub fn new(
        inner: Box<dyn Evaluator<S>>,
        weights: &Arc<[f64]>,
        inner_threshold: InnerThreshold,
    ) -> Self {
        Self {
            inner,
            weights: weights.clone(),
            largest: largest(weights),
            inner_threshold,
            thresholds: None,
            saved: Vec::new(),
        }
    }

    fn thresholds(&mut self, fill: f64) -> Result<[Threshold; 2]> {
        if let Some((_, thresholds)) = self.thresholds.filter(|&(known, _)| known == fill) {
            return Ok(thresholds);
        }
        let inner = (self.inner_threshold)(fill)?;
        let outer = Threshold {
            absolute: inner.absolute * self.largest * lightest_share(&self.weights),
            ..inner
        };
        Ok(self.thresholds.insert((fill, [inner, outer])).1)
    }

    fn with_weighted_probs(
        &mut self,
        tiles: &mut [LossTile<S>],
        work: impl FnOnce(&mut dyn Evaluator<S>, &mut [LossTile<S>]) -> Result<()>,
    ) -> Result<()> {
        for (i, tile) in tiles.iter_mut().enumerate() {
            if i == self.saved.len() {
                self.saved.push((tile.probs.clone(), tile.probs[0]));
            }
            self.weigh(tile, i);
        }
        let outcome = work(&mut *self.inner, tiles);
        for (tile, (probs, _)) in tiles.iter_mut().zip(&mut self.saved) {
            std::mem::swap(&mut tile.probs, probs);
            tile.has_log_probs = false;
        }
        outcome
    }

    #[simd]
    fn weigh(&mut self, tile: &mut LossTile<S>, i: usize) {
        let (tiling, (probs, scale)) = (tile.tiling, &mut self.saved[i]);
        probs.resize(tile.probs.len(), tiling.splat(0.0));
        std::mem::swap(&mut tile.probs, probs);
        let inverse = 1.0 / self.largest.max(f64::MIN_POSITIVE);
        for (j, (weighted, &prob)) in tile.probs.iter_mut().zip(&*probs).enumerate() {
            *weighted = tiling.per_label(&self.weights, j) * inverse * prob;
        }
        // A row whose labels all have the weight 0 costs nothing, but still needs a distribution.
        let counts = tile.mass(&tile.present).gt(0.0);
        if !counts.all() {
            for (weighted, &prob) in tile.probs.iter_mut().zip(&*probs) {
                *weighted = counts.select(*weighted, prob);
            }
        }
        *scale = counts.keep(LossTile::normalise(tile) * self.largest.max(f64::MIN_POSITIVE));
    }
}

#[simd]
fn scale<S: Isa>(factor: F64<S>, value: &mut F64<S>) {
    *value = factor.weigh(*value);
}

#[simd]
fn scale_each<S: Isa>(factor: F64<S>, values: &mut [F64<S>]) {
    for value in values {
        *value = factor.weigh(*value);
    }
}

/// A gap that is only rounding becomes 0 where the row's weight would lift it to a violation.
#[simd]
fn scale_errors<S: Isa>(factor: F64<S>, errors: &mut Errors<S>, [inner, outer]: [Threshold; 2]) {
    let is_real = errors.violated(inner);
    errors.unconstrained = factor.weigh(errors.unconstrained);
    errors.constrained = factor.weigh(errors.constrained);
    let is_rounding = errors.violated(outer) & !is_real;
    errors.constrained = is_rounding.select(errors.unconstrained, errors.constrained);
}

impl<S: Isa> Evaluator<S> for Weighted<S> {
    fn values(
        &mut self,
        tiles: &mut [LossTile<S>],
        quantity: Quantity,
        fill: f64,
        out: &mut Vec<F64<S>>,
    ) -> Result<()> {
        let start = out.len();
        self.with_weighted_probs(tiles, |inner, tiles| {
            inner.values(tiles, quantity, fill, out)
        })?;
        for (value, &(_, factor)) in out[start..].iter_mut().zip(&self.saved) {
            scale(factor, value);
        }
        Ok(())
    }

    fn errors(
        &mut self,
        tiles: &mut [LossTile<S>],
        fill: f64,
        out: &mut Vec<Errors<S>>,
    ) -> Result<()> {
        let start = out.len();
        let thresholds = self.thresholds(fill)?;
        self.with_weighted_probs(tiles, |inner, tiles| inner.errors(tiles, fill, out))?;
        for (errors, &(_, factor)) in out[start..].iter_mut().zip(&self.saved) {
            scale_errors(factor, errors, thresholds);
        }
        Ok(())
    }

    fn best_scores(&mut self, tiles: &mut [LossTile<S>]) -> Result<()> {
        self.with_weighted_probs(tiles, |inner, tiles| {
            tiles.iter_mut().for_each(LossTile::floor_probs);
            inner.best_scores(tiles)
        })
    }

    fn gradient(
        &mut self,
        tile: &mut LossTile<S>,
        quantity: Quantity,
        grads: &mut [F64<S>],
    ) -> Result<F64<S>> {
        let mut value = tile.scores[0];
        self.with_weighted_probs(std::slice::from_mut(tile), |inner, tiles| {
            value = inner.gradient(&mut tiles[0], quantity, grads)?;
            Ok(())
        })?;
        scale(self.saved[0].1, &mut value);
        scale_each(self.saved[0].1, grads);
        Ok(value)
    }

    fn seek_largest_gap(&mut self) {
        self.inner.seek_largest_gap();
    }
}
