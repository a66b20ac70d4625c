//! The Fenchel–Young loss of entmax, and sparsemax as its case α = 2.
//!
//! With β = α − 1 and z = max(1 + β (h − θ), 0), entmax is z^(1/β) for the θ that makes it sum
//! to 1. The loss is θ + (Σ z^(α/β) − 1) / α − h_y, which is stationary in θ and doesn't cancel as β
//! nears 0.

use std::ops::Bound::{Excluded, Included};

use super::inverse::{Inverse, Inverses, Scores};
use super::softmax::{Restrictable, Restriction, Softmax, restricted};
use super::tile::{check_interrupt, difference};
use super::{Definition, Entry, Evaluator, Parameter, Properties, Theory};
use crate::driver::Watch;
use crate::simd::{F64, Isa, simd};
use crate::tile::Tiling;
use crate::{Error, Result};

/// Newton's method takes at most about 20 steps, even for millions of labels.
const MAX_STEPS: usize = 200;

pub fn entry() -> Entry {
    const PARAMETERS: &[Parameter] = &[Parameter::new("alpha", 1.5, Excluded(1.0), Included(2.0))];
    let formula = "<e, h> + (1 - sum_j e_j^alpha) / (alpha (alpha - 1)) - h_y, with e = entmax(h)";
    Entry::new("entmax", formula, PARAMETERS, |values| Entmax {
        beta: values[0] - 1.0,
    })
    .citing("Peters et al. (2019)")
}

pub fn sparsemax() -> Entry {
    let formula = "<e, h> + (1 - sum_j e_j^2) / 2 - h_y, with e = sparsemax(h)";
    Entry::new("sparsemax", formula, &[], |_| Entmax { beta: 1.0 })
        .citing("Martins and Astudillo (2016)")
}

#[derive(Clone, Copy)]
struct Entmax {
    beta: f64,
}

impl Definition for Entmax {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::ONLY_ACCURACY_HOLDS,
            label_cost: if self.beta == 1.0 { 2 } else { 6 },
            differentiable: true,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        restricted(*self)
    }
}

impl Entmax {
    /// z and z^(1/β − 1), from h − θ.
    #[inline(always)]
    fn powers<S: Isa>(self, lead: F64<S>) -> [F64<S>; 2] {
        let z = lead.fma(self.beta, 1.0).max(0.0);
        let power = match self.beta {
            1.0 => z.gt(0.0).keep(1.0),
            0.5 => z,
            beta => {
                let log = (lead * beta).max(f64::EPSILON / 2.0 - 1.0).ln_1p();
                z.gt(0.0).keep((log * (1.0 / beta - 1.0)).exp_nonpositive())
            }
        };
        [z, power]
    }

    /// θ and Σ z^(α/β), for scores whose top is 0.
    ///
    /// (Σ z^(1/β))^β is a norm, so it is convex in θ, and Newton's method rises to the root
    /// without overshooting.
    #[simd]
    fn threshold<S: Isa>(
        self,
        tiling: Tiling<f64, S>,
        scores: &[F64<S>],
        watch: Watch,
        tolerance: f64,
    ) -> Result<[F64<S>; 2]> {
        let mut threshold = tiling.splat(0.0);
        for _ in 0..MAX_STEPS {
            check_interrupt(watch, tiling.n_labels)?;
            let [mut slope, mut mass, mut energy] = [tiling.splat(0.0); 3];
            for &score in scores {
                let [z, power] = self.powers(score - threshold);
                slope += power;
                mass = power.fma(z, mass);
                energy = (power * z).fma(z, energy);
            }
            let (slope, mass) = (tiling.total(slope).max(1e-100), tiling.total(mass).max(1.0));
            let step = match self.beta {
                1.0 => (mass - 1.0) / slope,
                0.5 => (mass - mass.sqrt()) * 2.0 / slope,
                beta => (mass.ln_normal() * -beta).exp_m1() * (-1.0 / beta) * mass / slope,
            };
            let is_done = mass.le(1.0 + tolerance) | (threshold + step).le(threshold);
            if is_done.all() {
                return Ok([threshold, tiling.total(energy)]);
            }
            threshold = is_done.select(threshold, threshold + step);
        }
        Err(Error::Invalid(format!(
            "the threshold of entmax did not converge in {MAX_STEPS} steps: please report these scores"
        )))
    }

    /// Puts the set's scores, less their top, into the scratch.
    #[inline(always)]
    fn shift_scores<S: Isa>(rows: &mut Restriction<S>) {
        let top = rows.tile.top_score(rows.set);
        for ((shifted, member), &score) in
            rows.scratch.iter_mut().zip(rows.set).zip(&rows.tile.scores)
        {
            *shifted = member.select(difference(score, top), f64::NEG_INFINITY);
        }
    }

    /// (1 − x^β) / β.
    #[inline(always)]
    fn tsallis_surprise<S: Isa>(self, x: F64<S>) -> F64<S> {
        match self.beta {
            1.0 => 1.0 - x,
            0.5 => (1.0 - x.sqrt()) * 2.0,
            beta => (x.max(1e-300).ln_normal() * beta).exp_m1() * (-1.0 / beta),
        }
    }
}

impl<S: Isa> Restrictable<S> for Entmax {
    const SCORES_USE_LOG_PROBS: bool = true;
    const USES_SOFTMAX: bool = false;
    const SCRATCH_TILES: usize = 1;

    #[simd]
    fn risk(&self, rows: &mut Restriction<S>, _: &Softmax<S>) -> Result<F64<S>> {
        Self::shift_scores(rows);
        let (tile, shifted) = (rows.tile, &rows.scratch[..rows.set.len()]);
        // The loss is off by the square of the tolerance.
        let [threshold, energy] = self.threshold(tile.tiling, shifted, tile.watch, 1e-8)?;
        let mut depth = tile.tiling.splat(0.0);
        for ((member, &prob), &shifted) in rows.set.iter().zip(&tile.probs).zip(&*rows.scratch) {
            depth += member.keep(prob).weigh(-shifted);
        }
        let conjugate = (threshold + (energy - 1.0) / (1.0 + self.beta)).max(0.0);
        Ok(tile.mass(rows.set).fma(conjugate, tile.tiling.total(depth)))
    }

    /// The Tsallis entropy.
    #[simd]
    fn best_risk(&self, rows: &mut Restriction<S>) -> Result<F64<S>> {
        let Restriction { tile, set, .. } = *rows;
        let (scale, mut entropy) = (1.0 / tile.mass(set).max(1e-300), tile.tiling.splat(0.0));
        for (member, &prob) in set.iter().zip(&tile.probs) {
            let prob = member.keep(prob);
            entropy = prob.fma(self.tsallis_surprise((prob * scale).min(1.0)), entropy);
        }
        Ok(tile.tiling.total(entropy) / (1.0 + self.beta))
    }

    /// p^β / β. For a tiny β, less 1 / β, beside which the differences would round away.
    #[simd]
    fn best_scores(&self, rows: &mut Restriction<S>, scores: &mut [F64<S>]) -> Result<()> {
        for (score, &log) in scores.iter_mut().zip(&rows.tile.log_probs) {
            let power = log * self.beta;
            *score = if self.beta < 1e-6 {
                power.exp_m1()
            } else {
                power.exp_nonpositive()
            } / self.beta;
        }
        Ok(())
    }

    /// p(A) entmax(h) − p.
    #[simd]
    fn gradient(
        &self,
        rows: &mut Restriction<S>,
        _: &Softmax<S>,
        grads: &mut [F64<S>],
    ) -> Result<()> {
        Self::shift_scores(rows);
        let (tile, shifted) = (rows.tile, &rows.scratch[..rows.set.len()]);
        let [threshold, _] = self.threshold(tile.tiling, shifted, tile.watch, 1e-15)?;
        let mass = tile.mass(rows.set);
        for ((grad, &shifted), &prob) in grads.iter_mut().zip(shifted).zip(&tile.probs) {
            let [z, power] = self.powers(shifted - threshold);
            *grad = z * power * mass - prob;
        }
        Ok(())
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        Some(Inverses {
            double: Box::new(*self),
            single: None,
        })
    }

    /// The Tsallis entropy of (½, ½), less that of ((1 + r) / 2, (1 − r) / 2).
    #[simd]
    fn least_error(&self, regret: F64<S>, _: usize) -> Option<F64<S>> {
        let (high, low) = (1.0 + regret, 1.0 - regret);
        let entropies = high * self.tsallis_surprise(high) + low * self.tsallis_surprise(low);
        Some(entropies * (-libm::exp2(-1.0 - self.beta) / (1.0 + self.beta)))
    }
}

impl<S: Isa> Inverse<f64, S> for Entmax {
    #[simd]
    fn apply(&self, scores: &Scores<f64, S>, out: &mut [F64<S>]) -> Result<()> {
        for (shifted, &score) in out.iter_mut().zip(scores.values) {
            *shifted = score - scores.top;
        }
        let [threshold, _] = self.threshold(scores.tiling, out, scores.watch, 1e-15)?;
        for value in out {
            let [z, power] = self.powers(*value - threshold);
            *value = z * power;
        }
        Ok(())
    }
}
