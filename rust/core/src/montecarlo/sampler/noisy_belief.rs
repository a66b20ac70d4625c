//! The best scores of a loss for a belief in proportion to p · exp(noise · N(0, 1)).
//!
//! The belief doesn't depend on the loss, so all losses with one seed get the same one.

use super::{Batch, Entry, NOISE, Sampler, SamplerSpec, fill_noise};
use crate::Result;
use crate::loss::{Evaluator, LossTile};
use crate::random::Stream;
use crate::simd::{F64, Isa, simd};
use crate::tile::Tiling;

pub const ENTRY: Entry = Entry {
    name: "NoisyBelief",
    part: "scores",
    help: "a model of the same quality for every loss",
    parameters: &[NOISE],
    needs_loss: true,
};

pub struct NoisyBelief<S: Isa> {
    noise: f64,
    evaluator: Box<dyn Evaluator<S>>,
    /// A binary loss sees the second label's probability alone.
    is_binary: bool,
    /// Each tile's true probabilities, while it holds the belief.
    truths: Vec<Vec<F64<S>>>,
}

impl<S: Isa> NoisyBelief<S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let loss = spec.loss().ok_or_else(|| spec.lacks("loss", "given"))?;
        loss.check_labels(tiling.n_labels)?;
        Ok(Self {
            noise: spec.number("noise")?,
            evaluator: loss.evaluator(),
            is_binary: loss.is_binary(),
            truths: Vec::new(),
        })
    }
}

impl<S: Isa> Sampler<S> for NoisyBelief<S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        if self.truths.len() < batch.tiles.len() {
            self.truths.resize(batch.tiles.len(), Vec::new());
        }
        for (tile, truth) in batch.tiles.iter_mut().zip(&mut self.truths) {
            fill_noise(batch.noise, stream, batch.scratch);
            truth.clone_from(&tile.probs);
            // The largest factor of a possible label is 1, so the sum is finite and above 0.
            let mut top = tile.tiling.splat(f64::NEG_INFINITY);
            for (prob, &normal) in truth.iter().zip(&*batch.scratch) {
                top = top.max(prob.gt(0.0).select(normal, f64::NEG_INFINITY));
            }
            for (prob, &normal) in tile.probs.iter_mut().zip(&*batch.scratch) {
                *prob = *prob * ((normal - top).min(0.0) * self.noise).exp_nonpositive();
            }
            LossTile::normalise(tile);
            LossTile::floor_probs(tile);
            if self.is_binary {
                tile.probs[0] = 1.0 - tile.probs[1];
            }
        }
        if !batch.is_skipped {
            self.evaluator.best_scores(batch.tiles)?;
        }
        for (tile, truth) in batch.tiles.iter_mut().zip(&mut self.truths) {
            std::mem::swap(&mut tile.probs, truth);
            tile.has_log_probs = false;
        }
        Ok(())
    }
}
