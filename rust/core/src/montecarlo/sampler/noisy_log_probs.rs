//! Scores of scale · ln p + noise · N(0, 1).

use super::{
    Batch, Entry, Kind, MAX_MAGNITUDE, NOISE, Parameter, Sampler, SamplerSpec, fill_noise,
    has_tiny_probs,
};
use crate::Result;
use crate::loss::LossTile;
use crate::random::Stream;
use crate::simd::{ExtractToken, F64, Isa, simd};
use crate::tile::Tiling;

pub const ENTRY: Entry = Entry {
    name: "NoisyLogProbs",
    part: "scores",
    help: "a calibrated model with errors",
    parameters: &[
        NOISE,
        Parameter::new("scale", Kind::Number, -MAX_MAGNITUDE, MAX_MAGNITUDE),
    ],
    needs_loss: false,
};

/// Just below ln 1e-100. A given probability may be 0, and its score is finite all the same.
const LOG_FLOOR: f64 = -230.258_509_299_405;

pub struct NoisyLogProbs<S: Isa> {
    noise: f64,
    scale: f64,
    /// For a whole batch, as the loops over one tile are too short to keep a CPU busy.
    normals: Vec<F64<S>>,
}

impl<S: Isa> NoisyLogProbs<S> {
    pub fn new(_: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        Ok(Self {
            noise: spec.number("noise")?,
            scale: spec.number("scale")?,
            normals: Vec::new(),
        })
    }
}

impl<S: Isa> Sampler<S> for NoisyLogProbs<S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        let (noise, scale, per_tile) = (self.noise, self.scale, batch.scratch.len());
        let zero = F64::splat(stream.token(), 0.0);
        self.normals.resize(batch.tiles.len() * per_tile, zero);
        fill_noise(batch.noise, stream, &mut self.normals);
        for (tile, normals) in batch.tiles.iter_mut().zip(self.normals.chunks(per_tile)) {
            let n = tile.probs.len();
            let normals = &normals[..n];
            if tile.has_log_probs || has_tiny_probs(tile) {
                LossTile::take_logs(tile);
                for (j, normal) in normals.iter().enumerate() {
                    tile.scores[j] = normal.fma(noise, tile.log_probs[j].max(LOG_FLOOR) * scale);
                }
                continue;
            }
            // Without `take_logs`'s test of each value, which costs a fifth of a logarithm.
            if tile.log_probs.is_empty() {
                tile.log_probs.clone_from(&tile.probs);
            }
            let (logs, scores) = (&mut tile.log_probs[..n], &mut tile.scores[..n]);
            let probs = &tile.probs[..n];
            F64::ln_range(
                n,
                #[inline(always)]
                |j| probs[j],
                #[inline(always)]
                |j, log| (logs[j], scores[j]) = (log, normals[j].fma(noise, log * scale)),
            );
            tile.has_log_probs = true;
        }
        Ok(())
    }
}
