//! The best a convex loss can do under a finite fill.
//!
//! An allowed label can't score below a forbidden one, so the allowed labels that are rarer than
//! the forbidden ones sink to the fill. All that lie there then act as if they had their mean
//! probability.

use crate::loss::LossTile;
use crate::simd::{F64, Isa, simd};

pub struct Pool<S: Isa> {
    pub mean: F64<S>,
    /// As [`LossTile::forbidden`].
    pub forbidden: (F64<S>, F64<S>),
}

impl<S: Isa> Pool<S> {
    /// Needs no sorting: the mean over the forbidden labels and the allowed ones below the last
    /// mean only falls, and settles within a few rounds.
    #[simd]
    pub fn of(tile: &LossTile<S>) -> Self {
        let forbidden @ (n_forbidden, forbidden_mass) = tile.forbidden();
        let mut mean = forbidden_mass / n_forbidden.max(1.0);
        loop {
            let [mut count, mut mass, mut largest] = [tile.tiling.splat(0.0); 3];
            for (&allowed, &prob) in tile.allowed.iter().zip(&tile.probs) {
                let pooled = allowed & prob.lt(mean);
                count += pooled.keep(1.0);
                mass += pooled.keep(prob);
                largest = largest.max(pooled.keep(prob));
            }
            let next = (forbidden_mass + tile.tiling.total(mass))
                / (n_forbidden + tile.tiling.total(count)).max(1.0);
            let is_shrinking = next.lt(mean) & next.le(tile.tiling.largest(largest));
            mean = mean.min(next);
            if !is_shrinking.any() {
                return Self { mean, forbidden };
            }
        }
    }

    /// The probabilities, with those of the pool replaced by its mean.
    #[inline(always)]
    pub fn write_probs(&self, tile: &LossTile<S>, out: &mut [F64<S>]) {
        for (j, pooled) in out.iter_mut().enumerate() {
            *pooled = tile.present[j].keep(tile.allowed[j].keep(tile.probs[j]).max(self.mean));
        }
    }
}
