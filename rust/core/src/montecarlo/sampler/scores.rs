//! The scores of a hypothesis.

use crate::loss::{Family, Loss, LossTile};
use crate::random::Stream;
use crate::simd::{F64, Isa, simd};

#[derive(Clone, Copy, Debug)]
pub enum ScoreSampler {
    /// scale · ln p + noise · N(0, 1).
    NoisyLogProbs { noise: f64, scale: f64 },
    /// The best scores of the loss + noise · N(0, 1).
    NoisyOptimum { noise: f64 },
}

impl ScoreSampler {
    #[simd]
    pub(super) fn sample<S: Isa>(
        &self,
        tile: &mut LossTile<S>,
        stream: &mut Stream<S>,
        family: &dyn Family<S>,
        loss: Loss,
        normals: &mut [F64<S>],
    ) {
        Stream::fill_normal(stream, normals);
        match *self {
            Self::NoisyLogProbs { noise, scale } => {
                LossTile::take_logs(tile);
                let terms = tile.log_probs.iter().zip(&*normals);
                for (score, (&log, normal)) in tile.scores.iter_mut().zip(terms) {
                    *score = normal.fma(noise, log * scale);
                }
            }
            Self::NoisyOptimum { noise } => {
                // A binary loss sees one probability and has one score.
                let skipped = usize::from(loss.is_binary());
                if loss.is_binary() {
                    tile.probs[0] = 1.0 - tile.probs[1];
                }
                family.best_scores(tile);
                for (score, normal) in tile.scores.iter_mut().zip(&*normals).skip(skipped) {
                    *score = normal.fma(noise, *score);
                }
            }
        }
    }
}
