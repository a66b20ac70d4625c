//! Masks that allow a true label drawn from p, but for errors, and each other label by chance.
//!
//! Such a mask is evidence about the label, so the instance's p becomes the posterior given it.

use super::random_mask::first_chances;
use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::Result;
use crate::loss::LossTile;
use crate::random::Stream;
use crate::simd::{Isa, simd};
use crate::tile::Tiling;

pub const ENTRY: Entry = Entry {
    name: "KeepsLabel",
    part: "allowed",
    help: "the true label, and others by chance",
    parameters: &[
        Parameter::new("p_allow", Kind::Number, 0.0, 1.0),
        Parameter::new("error_rate", Kind::Number, 0.0, 1.0),
    ],
    needs_loss: false,
};

pub struct KeepsLabel {
    p_allow: f64,
    error_rate: f64,
    /// Entry j is the chance of the next label, if it or one of K − j − 1 more must be allowed.
    first_chances: Vec<f64>,
}

impl KeepsLabel {
    pub fn new<S: Isa>(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let p_allow = spec.number("p_allow")?;
        // In the limit of 0, one uniformly chosen label replaces a forbidden true one.
        let mut first_chances = first_chances(&vec![p_allow.max(1e-300); tiling.n_labels]);
        first_chances.push(0.0);
        Ok(Self {
            p_allow,
            error_rate: spec.number("error_rate")?,
            first_chances,
        })
    }

    /// The chance of a mask is (1 − e)/a if the true label is allowed, and otherwise
    /// e / ((1 − a)(1 − (1 − a)^(K − 1))), times a factor that the label doesn't change. The weights
    /// here are those times a (1 − a), which keeps them finite at a = 0 and a = 1.
    #[inline(always)]
    fn take_posterior<S: Isa>(&self, tile: &mut LossTile<S>) {
        let if_allowed = (1.0 - self.error_rate) * (1.0 - self.p_allow);
        let if_forbidden = self.error_rate * self.first_chances[1];
        let (mut total, mut allows_all) = (tile.tiling.splat(0.0), tile.allowed[0]);
        for (&allowed, &prob) in tile.allowed.iter().zip(&tile.probs) {
            total += allowed.select(if_allowed, if_forbidden) * prob;
            allows_all &= allowed;
        }
        let is_evidence = !allows_all & total.gt(f64::MIN_POSITIVE);
        let (allowed_factor, forbidden_factor) = (
            is_evidence.select(if_allowed / total, 1.0),
            is_evidence.select(if_forbidden / total, 1.0),
        );
        for (allowed, prob) in tile.allowed.iter().zip(&mut tile.probs) {
            *prob = (allowed.select(allowed_factor, forbidden_factor) * *prob).min(1.0);
        }
        tile.has_log_probs = false;
    }
}

impl<S: Isa> Sampler<S> for KeepsLabel {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for tile in batch.tiles {
            let [mut total, mut cumulative] = [tile.tiling.splat(0.0); 2];
            for &prob in &tile.probs {
                total += prob;
            }
            // The true label is the first whose cumulative probability lies above this.
            let threshold = stream.uniform() * total;
            let is_kept = stream.uniform().ge(self.error_rate);
            let uniforms = &mut batch.scratch[..tile.probs.len()];
            Stream::fill_uniform(stream, uniforms);
            let (mut any, mut was_passed) = (is_kept, cumulative.gt(threshold));
            for (j, allowed) in tile.allowed.iter_mut().enumerate() {
                cumulative += tile.probs[j];
                let is_passed = cumulative.gt(threshold);
                let is_true = is_passed & !was_passed;
                // A true label that is still to come is no candidate.
                let first = is_passed.select(self.first_chances[j], self.first_chances[j + 1]);
                let is_drawn = uniforms[j].lt(any.select(self.p_allow, first));
                *allowed = (is_true & is_kept) | (!is_true & is_drawn);
                any |= *allowed;
                was_passed = is_passed;
            }
            self.take_posterior(tile);
        }
        Ok(())
    }
}
