//! The risk of one row as a function of its free scores.

use super::batcher::{Batcher, Function};
use super::mask_rule::MaskRule;
use crate::{Error, Result, ensure};

/// Stands for the −∞ of the exact mask, so that a function may multiply it by 0.
pub const MASKED_SCORE: f64 = -1e30;
/// Up to here, even a naive formula neither overflows nor rounds a probability to 1.
const MODERATE_SCORE: f64 = 15.0;

/// What the rows of one batch share.
pub struct Context {
    pub batcher: Batcher,
    pub scale: f64,
    /// A refusal waits for a row that needs the rule, so that a plainer fault is named first.
    pub mask_rule: Result<MaskRule>,
}

/// The columns that the function sees. A point has a value for each allowed one.
pub struct Problem<'a> {
    pub context: &'a Context,
    /// They sum to 1.
    pub probs: Vec<f64>,
    pub allowed: Vec<bool>,
    /// The score of the forbidden columns, below all others. −∞ if there are none.
    pub fill: f64,
}

/// The values of the allowed labels.
pub fn allowed_part(values: &[f64], allowed: &[bool]) -> Vec<f64> {
    let pairs = values.iter().zip(allowed);
    pairs
        .filter(|(_, allowed)| **allowed)
        .map(|(value, _)| *value)
        .collect()
}

impl Problem<'_> {
    /// Reflection at the fill leaves the optimiser unconstrained, with no plateau to stall on.
    pub fn score(&self, coordinate: f64) -> f64 {
        match self.fill.is_finite() && coordinate <= self.fill {
            true => (self.fill + (self.fill - coordinate)).max(self.fill.next_up()),
            false => coordinate,
        }
    }

    /// The risk of the user's own scores.
    pub async fn risk(&self, point: &[f64]) -> Result<f64> {
        Ok(self.evaluate(point, false).await?[0])
    }

    /// The risks of some points, one after another, in units of the loss's scale.
    ///
    /// An optimiser strays where formulas overflow. That is no fault of the function, so there
    /// NaN and −∞ become +∞, which sends the optimiser back.
    pub async fn probe(&self, points: &[f64]) -> Result<Vec<f64>> {
        let risks = self.evaluate(points, true).await?.into_iter();
        Ok(risks.map(|risk| risk / self.context.scale).collect())
    }

    async fn evaluate(&self, points: &[f64], is_probe: bool) -> Result<Vec<f64>> {
        let n_columns = self.allowed.len();
        let n_free = self.allowed.iter().filter(|&&allowed| allowed).count();
        let masked = if self.fill.is_finite() {
            self.fill
        } else if is_probe {
            MASKED_SCORE
        } else {
            // The user's own scores may lie lower still.
            let top = points.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            MASKED_SCORE.min(2.0 * top).max(f64::MIN)
        };
        let mut scores = vec![masked; points.len() / n_free * n_columns];
        let free = scores
            .iter_mut()
            .zip(self.allowed.iter().cycle())
            .filter(|(_, allowed)| **allowed);
        for ((score, _), &coordinate) in free.zip(points) {
            *score = self.score(coordinate);
        }
        let losses = self
            .context
            .batcher
            .call(Function::Losses, &scores, &self.allowed)
            .await;

        let mut risks = Vec::with_capacity(points.len() / n_free);
        for (i, losses) in losses.chunks(n_columns).enumerate() {
            let point = &points[i * n_free..][..n_free];
            let is_strict = || !is_probe || point.iter().all(|x| x.abs() <= MODERATE_SCORE);
            if !losses.iter().all(|loss| loss.is_finite()) && is_strict() {
                self.check(&scores[i * n_columns..][..n_columns], losses)?;
            }
            let terms = self
                .probs
                .iter()
                .zip(losses)
                .filter(|(prob, _)| **prob > 0.0);
            let risk: f64 = terms.map(|(prob, loss)| prob * loss).sum();
            risks.push(if risk > f64::NEG_INFINITY {
                risk
            } else {
                f64::INFINITY
            });
        }
        Ok(risks)
    }

    fn check(&self, scores: &[f64], losses: &[f64]) -> Result<()> {
        let loss = &self.context.batcher.loss;
        ensure!(
            !losses.iter().any(|loss| loss.is_nan()),
            "the custom loss '{}' returned NaN for the scores {}: look for 0 * inf, inf - inf or \
             an overflow, and build on itvcore.log_softmax or numpy.logaddexp",
            loss.name,
            show(scores)
        );
        if losses.contains(&f64::NEG_INFINITY) {
            return Err(self.unbounded_below(scores, f64::NEG_INFINITY));
        }
        let is_infinite = |allowed| {
            losses
                .iter()
                .zip(&self.allowed)
                .any(|pair| pair == (&f64::INFINITY, &allowed))
        };
        ensure!(
            !loss.takes_mask || self.fill.is_finite() || !is_infinite(false) || is_infinite(true),
            "the custom loss '{}' returned inf for a forbidden true label, at the scores {}. With \
             takes_mask it must be finite: leave out the terms of the forbidden columns",
            loss.name,
            show(scores)
        );
        Ok(())
    }

    pub fn unbounded_below(&self, scores: &[f64], value: f64) -> Error {
        Error::Invalid(format!(
            "the custom loss '{}' is unbounded below: it falls to {value:.2e} at the scores {}, so \
             it has no best risk to compare with. Check its sign, or bound it",
            self.context.batcher.loss.name,
            show(scores)
        ))
    }

    /// The best risk from the user's own function, where that applies.
    pub async fn given_best_risk(&self) -> Result<Option<f64>> {
        if !self.context.batcher.loss.has_best_risk || self.fill.is_finite() {
            return Ok(None);
        }
        let best = self
            .context
            .batcher
            .call(Function::BestRisks, &self.probs, &self.allowed)
            .await[0];
        ensure!(
            best.is_finite(),
            "the best_risk of the custom loss '{}' returned {best} for the probabilities {}: look \
             for 0 * log(0)",
            self.context.batcher.loss.name,
            show(&self.probs)
        );
        Ok(Some(best))
    }
}

/// The first few values, in six digits.
pub fn show(values: &[f64]) -> String {
    let shown: Vec<_> = values
        .iter()
        .take(10)
        .map(|&value| format!("{:?}", value as f32))
        .collect();
    format!(
        "[{}{}]",
        shown.join(", "),
        if values.len() > 10 { ", ..." } else { "" }
    )
}
