//! From scores to the weight of each value of each variable.

use super::Trellis;
use super::semiring::{Best, LOG_UNIT, Narrow, Probability, Semiring};
use super::wide::Wide;
use crate::simd::{F64, Isa, simd};

/// A row fits ordinary floats if all its outputs together weigh no more than this.
pub const LARGEST_TOTAL: f64 = 1e300;
/// Its exponential is finite, but past [`LARGEST_TOTAL`].
const LARGEST_LOGIT: f64 = 700.0;

/// Weights in proportion to the probabilities. Returns that of all outputs together.
#[simd]
pub fn narrow<S: Isa>(
    simd: S,
    trellis: Trellis,
    scores: &[F64<S>],
    weights: &mut [Narrow<S>],
) -> F64<S> {
    let mut total = F64::splat(simd, 1.0);
    match trellis {
        Trellis::Rules(_) => {
            for (&score, pair) in scores.iter().zip(weights.as_chunks_mut().0) {
                // The short exponential holds for any argument that doesn't overflow it.
                let odds = score.min(LARGEST_LOGIT).exp_nonpositive();
                *pair = [Narrow::one(simd), Narrow(odds)];
                total = total.fma(odds, total);
            }
        }
        Trellis::Sum { n_values, .. } => softmaxes(simd, n_values, scores, weights),
    }
    total
}

/// The probabilities themselves.
#[simd]
pub fn wide<S: Isa>(simd: S, trellis: Trellis, scores: &[F64<S>], weights: &mut [Wide<S>]) {
    match trellis {
        Trellis::Rules(_) => {
            for (&score, pair) in scores.iter().zip(weights.as_chunks_mut().0) {
                let odds = Wide::exp(-score.abs());
                let likely = Wide::of(1.0 / (odds.approximately() + 1.0));
                let unlikely = odds.times(likely);
                let on = score.gt(0.0);
                *pair = [
                    Wide::select(on, unlikely, likely),
                    Wide::select(on, likely, unlikely),
                ];
            }
        }
        Trellis::Sum { n_values, .. } => softmaxes(simd, n_values, scores, weights),
    }
}

#[inline(always)]
fn softmaxes<S: Isa, N: Probability<S>>(
    simd: S,
    n_values: usize,
    scores: &[F64<S>],
    weights: &mut [N],
) {
    for (scores, weights) in scores.chunks(n_values).zip(weights.chunks_mut(n_values)) {
        let top = largest(simd, scores);
        let mut total = F64::splat(simd, 0.0);
        for (&score, weight) in scores.iter().zip(&mut *weights) {
            *weight = N::exp(score - top);
            total += weight.approximately();
        }
        // The total is below 1 only if every score is −∞.
        let scale = N::of(1.0 / total.max(1.0));
        for weight in weights {
            *weight = weight.times(scale);
        }
    }
}

/// How far each value's score lies below its variable's best.
#[simd]
pub fn best<S: Isa>(simd: S, trellis: Trellis, scores: &[F64<S>], weights: &mut [Best<S>]) {
    match trellis {
        Trellis::Rules(_) => {
            for (&score, pair) in scores.iter().zip(weights.as_chunks_mut().0) {
                let score = score * LOG_UNIT;
                *pair = [Best((-score).min(0.0)), Best(score.min(0.0))];
            }
        }
        Trellis::Sum { n_values, .. } => {
            for (scores, weights) in scores.chunks(n_values).zip(weights.chunks_mut(n_values)) {
                let top = largest(simd, scores) * LOG_UNIT;
                for (&score, weight) in scores.iter().zip(weights) {
                    *weight = Best(score * LOG_UNIT - top);
                }
            }
        }
    }
}

/// Finite even if every score is −∞.
#[inline(always)]
fn largest<S: Isa>(simd: S, scores: &[F64<S>]) -> F64<S> {
    let mut top = F64::splat(simd, f64::MIN);
    for &score in scores {
        top = top.max(score);
    }
    top
}
