//! L(h, y) = (1 − q_y^r) / r, from cross-entropy at r → 0 to the mean absolute error at r = 1.
//! The best q goes as p^s, with s = 1 / (1 − r).

use std::ops::Bound::{Excluded, Included};

use super::binary::FAR;
use super::inverse::{Inverses, ScaledSoftmax};
use super::label_loss::{LabelLoss, LabelLosses, LabelTerms, LabelledRow};
use super::softmax::{Restrictable, Restriction, Softmax, restricted};
use super::{Definition, Entry, Evaluator, Parameter, Properties, Theory, Verdict};
use crate::Result;
use crate::simd::{F64, Isa, Real, simd};

pub fn entry() -> Entry {
    const PARAMETERS: &[Parameter] = &[Parameter::new("r", 0.7, Excluded(0.0), Included(1.0))];
    Entry::new(
        "generalized_cross_entropy",
        "(1 - q_y^r) / r",
        PARAMETERS,
        |values| {
            // Below this, r ln q would underflow long after r has ceased to matter.
            GeneralizedCrossEntropy {
                r: values[0].max(1e-200),
            }
        },
    )
    .citing("Zhang and Sabuncu (2018)")
}

#[derive(Clone, Copy)]
struct GeneralizedCrossEntropy {
    r: f64,
}

impl Definition for GeneralizedCrossEntropy {
    fn properties(&self) -> Properties {
        let theory = match self.r {
            1.0 => Theory::NOTHING_HOLDS,
            _ => Theory {
                preserves: Verdict::No,
                ..Theory::HOLDS_UNDER_THE_EXACT_MASK
            },
        };
        Properties {
            theory,
            label_cost: 2,
            differentiable: true,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        restricted(*self)
    }
}

impl GeneralizedCrossEntropy {
    /// The best logit of a label, from ln p and that of the likeliest label.
    #[inline(always)]
    fn logit<S: Isa>(self, log_prob: F64<S>, top: F64<S>) -> F64<S> {
        (log_prob - top) * (1.0 / (1.0 - self.r))
    }
}

impl<S: Isa> Restrictable<S> for GeneralizedCrossEntropy {
    /// The larger the rest of a norm, the less a pair changes it.
    const MERGES_ALIKE: bool = true;

    fn uses_log_probs(&self) -> bool {
        true
    }

    #[simd]
    fn risk(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        let Restriction { tile, set, .. } = *rows;
        let mut risk = tile.tiling.splat(0.0);
        for (j, &prob) in tile.probs.iter().enumerate() {
            risk += set[j].keep(prob * -(softmax.log(j).min(0.0) * self.r).exp_m1());
        }
        Ok(tile.tiling.total(risk) / self.r)
    }

    /// (1 − ‖p‖_s) / r. With m = max p, the norm is m^r · (Σ p (p / m)^(s − 1))^(1 − r), and
    /// taking the 1 out of each power keeps a small r from cancelling.
    #[simd]
    fn best_risk(&self, rows: &mut Restriction<S>) -> Result<F64<S>> {
        let (Restriction { tile, set, .. }, tiling) = (&*rows, &rows.tile.tiling);
        let (mass, largest) = (
            tile.mass(set),
            tile.largest_within(&tile.probs, set).max(0.0),
        );
        if self.r == 1.0 {
            return Ok(mass - largest);
        }
        let top = tile.largest_within(&tile.log_probs, set).max(-800.0);
        let (exponent, mut deficit) = (self.r / (1.0 - self.r), tiling.splat(0.0));
        for ((member, &prob), &log) in set.iter().zip(&tile.probs).zip(&tile.log_probs) {
            deficit += member.keep(prob * -((log - top).min(0.0) * exponent).exp_m1());
        }
        let (deficit, largest) = (tiling.total(deficit), largest.max(1e-300));
        let inverse_log = ((mass - largest).max(0.0) / largest).ln_1p() * self.r
            + (deficit / (mass - deficit).max(largest)).ln_1p() * (1.0 - self.r);
        Ok(mass * -(-inverse_log).exp_m1() / self.r)
    }

    #[simd]
    fn best_scores(&self, rows: &mut Restriction<S>, scores: &mut [F64<S>]) -> Result<()> {
        let (tile, tiling) = (rows.tile, &rows.tile.tiling);
        let (top, label) = tiling.argmax(&tile.log_probs);
        let mut odds = tiling.splat(0.0);
        for (j, score) in scores.iter_mut().enumerate() {
            let logit = if self.r == 1.0 {
                tiling.splat(-FAR)
            } else {
                self.logit(tile.log_probs[j], top)
            };
            let is_other = tile.present[j] & !tiling.labels(j).eq(label);
            *score = is_other.keep(logit);
            odds += is_other.keep(logit.exp_nonpositive());
        }
        let log_partition = tiling.total(odds).ln_1p();
        for score in scores {
            *score = *score - log_partition;
        }
        Ok(())
    }

    /// The pull −q f′ is q^r.
    #[simd]
    fn gradient(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        grads: &mut [F64<S>],
    ) -> Result<()> {
        for (j, pull) in grads.iter_mut().enumerate() {
            *pull = (softmax.log(j) * self.r).exp_nonpositive();
        }
        softmax.pulls_to_gradient(rows.tile, grads);
        Ok(())
    }

    /// In `f32`, a smaller r would make r ln q underflow.
    fn label_losses(&self) -> Option<LabelLosses<S>> {
        (self.r >= 1e-6).then(|| LabelLosses::of(*self))
    }

    fn worst_loss(&self) -> f64 {
        1.0 / self.r
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        (self.r < 1.0).then(|| Inverses::of(ScaledSoftmax(1.0 - self.r)))
    }
}

impl<T: Real, S: Isa> LabelLoss<T, S> for GeneralizedCrossEntropy {
    #[simd]
    fn terms(&self, row: &LabelledRow<T, S>) -> LabelTerms<T, S> {
        let exponent = row.point[2] * self.r;
        row.on_curve(
            (0.0 - exponent.exp_m1()) / self.r,
            exponent.exp_nonpositive(),
        )
    }
}
