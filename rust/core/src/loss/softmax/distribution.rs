//! The softmax over a set of labels, accurate near 0 and near 1.

use super::Point;
use crate::loss::LossTile;
use crate::loss::tile::difference;
use crate::simd::{F64, Flags64, Isa, simd};

/// At most one label of a row has a q above this, even after rounding.
pub const MAJORITY: f64 = 0.75;

pub struct Softmax<'a, S: Isa> {
    set: &'a [Flags64<S>],
    scores: &'a [F64<S>],
    exponentials: &'a [F64<S>],
    top: F64<S>,
    scale: F64<S>,
    /// 1 − q of the top label, as the sum of the others.
    top_complement: F64<S>,
    log_partition: F64<S>,
}

impl<'a, S: Isa> Softmax<'a, S> {
    /// Writes exp(h − reference), or 1 for a higher score.
    #[simd]
    pub fn exponentiate(tile: &LossTile<S>, reference: F64<S>, out: &mut [F64<S>]) {
        let scores = &tile.scores[..out.len()];
        F64::exp_each(
            out,
            #[inline(always)]
            |j, _| difference(scores[j], reference).min(0.0),
            #[inline(always)]
            |_, out, exponential| *out = exponential,
        );
    }

    /// `top` is the set's highest score. The reference of the exponentials lies at or just above it.
    #[inline(always)]
    pub fn new(
        tile: &'a LossTile<S>,
        set: &'a [Flags64<S>],
        top: F64<S>,
        exponentials: &'a [F64<S>],
    ) -> Self {
        let (tiling, n) = (&tile.tiling, tile.scores.len());
        let (set, exponentials) = (&set[..n], &exponentials[..n]);
        let [mut n_top, mut below, mut largest] = [tiling.splat(0.0); 3];
        for j in 0..n {
            let (at_top, exponential) = (tile.scores[j].eq(top), set[j].keep(exponentials[j]));
            n_top += (at_top & set[j]).keep(1.0);
            below += at_top.select(0.0, exponential);
            largest = largest.max(exponential);
        }
        // The bounds serve a set that is empty.
        let largest = tiling.largest(largest).max(1e-100);
        let rest = (tiling.total(n_top) - 1.0)
            .max(0.0)
            .fma(largest, tiling.total(below));
        let scale = 1.0 / (largest + rest);
        Self {
            set,
            scores: &tile.scores,
            exponentials,
            top,
            scale,
            top_complement: rest * scale,
            log_partition: (rest / largest).ln_1p(),
        }
    }

    /// 0 outside the set.
    #[inline(always)]
    pub fn q(&self, j: usize) -> F64<S> {
        self.set[j].keep(self.exponentials[j] * self.scale)
    }

    /// 1 − q. Below the top, q is at most ½, so the subtraction loses nothing.
    #[inline(always)]
    pub fn complement(&self, j: usize) -> F64<S> {
        (self.set[j] & self.scores[j].eq(self.top)).select(self.top_complement, 1.0 - self.q(j))
    }

    /// ln q; arbitrary outside the set.
    #[inline(always)]
    pub fn log(&self, j: usize) -> F64<S> {
        difference(self.scores[j], self.top) - self.log_partition
    }

    /// The gradient of Σ p f(q) over the set, in place of each label's pull −q f′, which is finite.
    #[simd]
    pub fn pulls_to_gradient(&self, tile: &LossTile<S>, pulls: &mut [F64<S>]) {
        // The top label's pull stays out of the sum, from which it would have to cancel.
        let [mut minor, mut major] = [tile.tiling.splat(0.0); 2];
        for (j, pull) in pulls.iter_mut().enumerate() {
            *pull = self.set[j].keep(tile.probs[j] * *pull);
            let is_major = self.q(j).gt(MAJORITY);
            minor += is_major.select(0.0, *pull);
            major += is_major.keep(*pull);
        }
        let (minor, major) = (tile.tiling.total(minor), tile.tiling.total(major));
        for (j, pull) in pulls.iter_mut().enumerate() {
            let q = self.q(j);
            let others = q.gt(MAJORITY).select(minor, (minor - *pull) + major);
            *pull = q * others - *pull * self.complement(j);
        }
    }

    #[inline(always)]
    pub fn point(&self, j: usize) -> Point<S> {
        [
            self.q(j),
            self.complement(j),
            self.set[j].select(self.log(j), -1.0),
        ]
    }
}
