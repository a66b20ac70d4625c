//! The risks and relative errors of one row.

use super::TOLERANCE;
use super::mask_rule::MaskRule;
use super::optimum::Optimum;
use super::problem::{Context, Problem, allowed_part, show};
use crate::loss::LossTile;
use crate::simd::Isa;
use crate::tile::Layout;
use crate::{Result, ensure};

/// The share of a best risk that rounding hides from the optimiser.
const ROUNDING: f64 = 1e-12;
/// A violation on which the descents disagree gets up to this many tighter optimisations.
const MAX_CHECKS: usize = 3;

pub struct Row {
    scores: Vec<f64>,
    probs: Vec<f64>,
    allowed: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct RowErrors {
    pub unconstrained: f64,
    pub constrained: f64,
}

impl RowErrors {
    /// The gap less what the optimiser could explain; NaN for two infinities.
    pub fn violation(self, scale: f64) -> f64 {
        self.constrained - self.unconstrained - TOLERANCE * self.unconstrained.max(scale)
    }
}

/// A row under its mask: the risk is `constant`, plus `mass` times the risk of `problem`.
struct Masked<'a> {
    /// `None` if the mask leaves nothing to decide.
    problem: Option<Problem<'a>>,
    mass: f64,
    constant: f64,
}

impl Row {
    pub fn all_of<S: Isa>(tile: &LossTile<S>) -> Vec<Self> {
        let (tiling, labels) = (&tile.tiling, 0..tile.tiling.n_labels);
        let row = |row| Self {
            scores: labels
                .clone()
                .map(|j| tiling.value(&tile.scores, row, j))
                .collect(),
            probs: labels
                .clone()
                .map(|j| tiling.value(&tile.probs, row, j))
                .collect(),
            allowed: (labels.clone())
                .map(|j| match tiling.layout {
                    Layout::Across => tile.allowed[j].to_bits() >> row & 1 == 1,
                    Layout::Along => tile.allowed[j / 8].to_bits() >> (j % 8) & 1 == 1,
                })
                .collect(),
        };
        (0..tile.n_rows).map(row).collect()
    }

    fn unmasked<'a>(context: &'a Context, probs: Vec<f64>) -> Problem<'a> {
        Problem {
            context,
            allowed: vec![true; probs.len()],
            probs,
            fill: f64::NEG_INFINITY,
        }
    }

    pub fn is_masked(&self) -> bool {
        self.allowed.contains(&false) && self.allowed.contains(&true)
    }

    fn masked<'a>(&self, context: &'a Context, fill: f64) -> Result<Masked<'a>> {
        if self.is_masked()
            && let MaskRule::DropColumns {
                forbidden_loss,
                lone_loss,
            } = context.mask_rule.clone()?
        {
            return Ok(self.without_forbidden(context, forbidden_loss, lone_loss));
        }
        let problem = Problem {
            context,
            probs: self.probs.clone(),
            allowed: self.allowed.clone(),
            fill: if self.is_masked() {
                fill
            } else {
                f64::NEG_INFINITY
            },
        };
        Ok(Masked {
            problem: self.allowed.contains(&true).then_some(problem),
            mass: 1.0,
            constant: 0.0,
        })
    }

    fn without_forbidden<'a>(
        &self,
        context: &'a Context,
        forbidden_loss: f64,
        lone_loss: Option<f64>,
    ) -> Masked<'a> {
        let probs = allowed_part(&self.probs, &self.allowed);
        let (mass, lone_loss) = (
            probs.iter().sum::<f64>(),
            lone_loss.filter(|_| probs.len() == 1),
        );
        let forbidden = (self.probs.iter().zip(&self.allowed))
            .filter(|&(&prob, &allowed)| prob > 0.0 && !allowed)
            .map(|(prob, _)| prob * forbidden_loss);
        let problem = || Self::unmasked(context, probs.iter().map(|prob| prob / mass).collect());
        Masked {
            problem: (lone_loss.is_none() && mass > 0.0).then(problem),
            mass,
            constant: mass * lone_loss.unwrap_or(0.0) + forbidden.sum::<f64>(),
        }
    }

    pub async fn risk(&self, context: &Context, fill: f64) -> Result<f64> {
        let Masked {
            problem,
            mass,
            constant,
        } = self.masked(context, fill)?;
        let scores = allowed_part(&self.scores, &self.allowed);
        Ok(match problem {
            Some(problem) => constant + mass * problem.risk(&scores).await?,
            None => constant,
        })
    }

    pub async fn best_risk(&self, context: &Context, fill: f64) -> Result<f64> {
        let Masked {
            problem,
            mass,
            constant,
        } = self.masked(context, fill)?;
        Ok(match problem.filter(|_| constant.is_finite()) {
            Some(problem) => constant + mass * Best::of(&problem, false).await?.risk(),
            None => constant,
        })
    }

    pub async fn best_scores(&self, context: &Context, is_rough: bool) -> Result<Vec<f64>> {
        let problem = Self::unmasked(context, self.probs.clone());
        let mut optimum = Optimum::find(&problem).await?;
        if !is_rough {
            optimum.settle().await?;
        }
        Ok(optimum.best.point)
    }

    /// With `largest_gap`, only a violation above that is made accurate.
    ///
    /// An optimiser can only overstate a best risk. With the mask that hides a violation; without
    /// it, that invents one. So a violation casts doubt on the unmasked optimum.
    pub async fn errors(
        &self,
        context: &Context,
        fill: f64,
        largest_gap: Option<f64>,
    ) -> Result<RowErrors> {
        let is_rough = largest_gap.is_some();
        let problem = Self::unmasked(context, self.probs.clone());
        let risk = problem.risk(&self.scores).await?;
        let mut best = Best::of(&problem, is_rough).await?;
        let mut errors = RowErrors {
            unconstrained: best.excess(&problem, risk)?,
            constrained: 0.0,
        };
        if !self.allowed.contains(&false) {
            errors.constrained = errors.unconstrained;
            return Ok(errors);
        }
        let Masked {
            problem: Some(masked),
            mass,
            ..
        } = self.masked(context, fill)?
        else {
            return Ok(errors);
        };
        let masked_risk = masked
            .risk(&allowed_part(&self.scores, &self.allowed))
            .await?;
        let masked_best = Best::of(&masked, is_rough).await?;
        errors.constrained = mass * masked_best.excess(&masked, masked_risk)?;

        let size = |best: &Best| {
            if best.risk().is_finite() {
                best.risk().abs()
            } else {
                0.0
            }
        };
        let rounding = ROUNDING * (size(&best) + mass * size(&masked_best));
        ensure!(
            rounding
                <= 1e-2
                    * errors
                        .constrained
                        .max(errors.unconstrained)
                        .max(context.scale),
            "under the custom loss '{}', the best risk is {:.1e}, so rounding has drowned the \
             relative error. The fill, {fill:e}, may add that much: use a fill nearer to the scores, \
             or takes_mask=True and leave out the terms of the forbidden columns",
            context.batcher.loss.name,
            rounding / ROUNDING
        );
        for check in 0..MAX_CHECKS {
            let Best::Found(optimum) = &mut best else {
                break;
            };
            let is_suspect =
                errors.violation(context.scale) > largest_gap.unwrap_or(0.0) + rounding;
            if !is_suspect || (optimum.is_settled && (is_rough || check > 0)) {
                break;
            }
            optimum.tighten().await?;
            errors.unconstrained = best.excess(&problem, risk)?;
        }
        if (0.0..rounding).contains(&errors.violation(context.scale)) {
            errors.constrained = errors.unconstrained;
        }
        Ok(errors)
    }
}

enum Best<'a> {
    Given(f64),
    Found(Optimum<'a>),
}

impl<'a> Best<'a> {
    async fn of(problem: &'a Problem<'a>, is_rough: bool) -> Result<Self> {
        if let Some(risk) = problem.given_best_risk().await? {
            return Ok(Self::Given(risk));
        }
        let mut optimum = Optimum::find(problem).await?;
        if !is_rough {
            optimum.settle().await?;
        }
        Ok(Self::Found(optimum))
    }

    fn risk(&self) -> f64 {
        match self {
            Self::Given(risk) => *risk,
            Self::Found(optimum) => optimum.risk(),
        }
    }

    /// Never below 0, and +∞ where the risk is.
    fn excess(&self, problem: &Problem, risk: f64) -> Result<f64> {
        let best = self.risk();
        ensure!(
            matches!(self, Self::Found(_))
                || risk >= best - TOLERANCE * best.abs().max(problem.context.scale),
            "the best_risk of the custom loss '{}' returned {best} for the probabilities {}, but \
             the scores have the lower risk {risk}: it must be the least risk of any scores",
            problem.context.batcher.loss.name,
            show(&problem.probs)
        );
        Ok((risk - best.min(f64::MAX)).max(0.0))
    }
}
