//! The best scores of a loss, plus noise · N(0, 1).

use super::{Batch, Entry, NOISE, Sampler, SamplerSpec, fill_noise, has_tiny_probs};
use crate::Result;
use crate::loss::{Evaluator, LossTile};
use crate::random::Stream;
use crate::simd::{F64, Isa, simd};
use crate::tile::Tiling;

pub const ENTRY: Entry = Entry {
    name: "NoisyOptimum",
    part: "scores",
    help: "the loss's best scores, with noise in its own units",
    parameters: &[NOISE],
    needs_loss: true,
};

pub struct NoisyOptimum<S: Isa> {
    noise: f64,
    evaluator: Box<dyn Evaluator<S>>,
    /// A binary loss sees one probability and has one score.
    is_binary: bool,
}

impl<S: Isa> NoisyOptimum<S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let loss = spec.loss().ok_or_else(|| spec.lacks("loss", "given"))?;
        loss.check_labels(tiling.n_labels)?;
        Ok(Self {
            noise: spec.number("noise")?,
            evaluator: loss.evaluator(),
            is_binary: loss.is_binary(),
        })
    }
}

impl<S: Isa> Sampler<S> for NoisyOptimum<S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        // Given probabilities may lie below the floor that the best scores need.
        let mut originals: Vec<(usize, Vec<F64<S>>)> = Vec::new();
        for (i, tile) in batch.tiles.iter_mut().enumerate() {
            if has_tiny_probs(tile) {
                originals.push((i, tile.probs.clone()));
                LossTile::floor_probs(tile);
            }
        }
        if self.is_binary {
            for tile in &mut *batch.tiles {
                tile.probs[0] = 1.0 - tile.probs[1];
            }
        }
        if !batch.is_skipped {
            self.evaluator.best_scores(batch.tiles)?;
        }
        for (i, probs) in originals {
            (batch.tiles[i].probs, batch.tiles[i].has_log_probs) = (probs, false);
        }
        for tile in batch.tiles {
            fill_noise(batch.noise, stream, batch.scratch);
            let labels = tile.scores.iter_mut().zip(&*batch.scratch);
            for (score, normal) in labels.skip(usize::from(self.is_binary)) {
                *score = normal.fma(self.noise, *score);
            }
        }
        Ok(())
    }
}
