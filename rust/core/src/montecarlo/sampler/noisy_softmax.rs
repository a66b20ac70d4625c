//! Probabilities of softmax(scores / temperature + noise · N(0, 1)), for a real model's scores.

use super::{Batch, Entry, Kind, MAX_MAGNITUDE, NOISE, Parameter, Sampler, SamplerSpec};
use crate::Result;
use crate::array::View;
use crate::random::Stream;
use crate::simd::{Isa, simd};
use crate::tile::{Tiling, Transfer};

pub const ENTRY: Entry = Entry {
    name: "NoisySoftmax",
    part: "probs",
    help: "a truth near your model's scores",
    parameters: &[
        NOISE,
        Parameter::new("temperature", Kind::Number, 1e-100, MAX_MAGNITUDE),
    ],
    needs_loss: false,
};
/// The name of [`LoadedScores`].
pub const LOADED: &str = "LoadedScores";

/// Picks the rows, for the masks too, and loads their scores. Each row has a finite score.
pub struct NoisySoftmax<'a, S: Isa> {
    noise: f64,
    temperature: f64,
    scores: &'a View<'a>,
    transfer: Transfer<f64, S>,
}

impl<'a, S: Isa> NoisySoftmax<'a, S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &'a SamplerSpec<'a>) -> Result<Self> {
        Ok(Self {
            noise: spec.number("noise")?,
            temperature: spec.number("temperature")?,
            scores: spec.rows("scores", tiling.n_labels)?,
            transfer: Transfer::new(tiling),
        })
    }
}

impl<S: Isa> Sampler<S> for NoisySoftmax<'_, S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        let sharpness = 1.0 / self.temperature;
        for (tile, rows) in batch.tiles.iter_mut().zip(batch.rows) {
            *rows = stream.indices(self.scores.n_rows());
            Stream::fill_normal(stream, batch.scratch);
            self.transfer
                .load_picked(self.scores, rows, &mut tile.scores);
            let values = &mut tile.probs;
            // The top score is subtracted before the scaling too, which could else overflow.
            let [mut top, mut noisy_top] = [tile.tiling.splat(f64::NEG_INFINITY); 2];
            for &score in &tile.scores {
                top = top.max(score);
            }
            for (j, value) in values.iter_mut().enumerate() {
                *value = batch.scratch[j].fma(self.noise, (tile.scores[j] - top) * sharpness);
                noisy_top = noisy_top.max(*value);
            }
            let mut sum = tile.tiling.splat(0.0);
            for value in &mut *values {
                *value = (*value - noisy_top).exp_nonpositive();
                sum += *value;
            }
            let scale = 1.0 / sum;
            for value in values {
                *value = *value * scale;
            }
            tile.has_log_probs = false;
        }
        Ok(())
    }
}

/// The scores that go with [`NoisySoftmax`], which has already put them in the tile.
pub struct LoadedScores;

impl<S: Isa> Sampler<S> for LoadedScores {
    fn sample(&mut self, _: &mut Stream<S>, _: Batch<S>) -> Result<()> {
        Ok(())
    }
}
