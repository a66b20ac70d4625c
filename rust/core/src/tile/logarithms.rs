//! Scores that were given as probabilities.

use crate::simd::{F64, Isa};

/// Turns probabilities into logits. Zeros and the tile's padding become −∞.
#[inline(always)]
pub(crate) fn take_logarithms<S: Isa>(tile: &mut [F64<S>]) {
    for prob in tile {
        let positive = prob.gt(0.0);
        *prob = positive.select(positive.select(*prob, 1.0).ln(), f64::NEG_INFINITY);
    }
}
