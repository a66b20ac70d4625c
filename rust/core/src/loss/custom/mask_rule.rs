//! What the exact mask means for a function that doesn't take the mask.
//!
//! It is the limit as the forbidden scores fall, with infinite terms left out. The function is
//! tried on ever lower scores, to see whether dropping the forbidden columns gives that limit.

use super::batcher::Batcher;
use super::probe::{filled, fixed_row, unmasked_losses};
use super::problem::{MASKED_SCORE, allowed_part};
use crate::{Error, Result};

/// The mildest comes first, as a naive formula overflows at the others.
const FILLS: [f64; 3] = [-80.0, -600.0, MASKED_SCORE];
/// Losses agree within this share of the largest one, which leaves room for `f32`.
const AGREEMENT: f64 = 1e-5;
const SPREAD: f64 = 2.0;

#[derive(Clone, Copy)]
pub enum MaskRule {
    /// The function sees the allowed columns alone, and a forbidden true label costs a constant.
    DropColumns {
        /// It may be +∞.
        forbidden_loss: f64,
        /// The loss of a label that alone is allowed. `None` if it depends on its score.
        lone_loss: Option<f64>,
    },
    /// It sees all columns, as a forbidden true label's loss is finite and depends on the others.
    FillColumns,
}

/// Whether `found` has the finite ones among the expected values.
fn agree(expected: &[f64], found: &[f64], size: f64) -> bool {
    let mut pairs = expected.iter().zip(found).filter(|x| x.0.is_finite());
    let tolerance = AGREEMENT * size.max(largest(expected));
    pairs.all(|(a, b)| (a - b).abs() <= tolerance)
}

fn largest(values: &[f64]) -> f64 {
    let finite = values.iter().filter(|x| x.is_finite());
    finite.fold(0.0, |top, x| x.abs().max(top))
}

fn is_constant(values: &[f64], size: f64) -> bool {
    agree(&vec![values[0]; values.len()], values, size)
}

/// Rows of scores, each with its own mask.
struct Trials {
    scores: Vec<f64>,
    allowed: Vec<bool>,
}

impl Trials {
    fn new(k: usize, masks: &[&dyn Fn(usize) -> bool]) -> Self {
        let n_rows = masks.len() * (32 / k).clamp(1, 4);
        let masks = masks.iter().cycle().take(n_rows);
        Self {
            scores: (0..n_rows).flat_map(|i| fixed_row(i, k, SPREAD)).collect(),
            allowed: masks.flat_map(|mask| (0..k).map(mask)).collect(),
        }
    }

    /// The losses of the allowed labels and of the forbidden ones.
    async fn filled_losses(&self, batcher: &Batcher, fill: f64) -> [Vec<f64>; 2] {
        let scores = filled(&self.scores, &self.allowed, fill);
        let losses = unmasked_losses(batcher, &scores, batcher.n_labels).await;
        let forbidden: Vec<_> = self.allowed.iter().map(|allowed| !allowed).collect();
        [&self.allowed, &forbidden].map(|side| allowed_part(&losses, side))
    }

    /// All masks must allow equally many labels.
    async fn dropped_losses(&self, batcher: &Batcher) -> Vec<f64> {
        let scores = allowed_part(&self.scores, &self.allowed);
        let n_columns = scores.len() * batcher.n_labels / self.scores.len();
        unmasked_losses(batcher, &scores, n_columns).await
    }

    fn joined(parts: &[Self]) -> Self {
        Self {
            scores: parts.iter().flat_map(|x| &x.scores).copied().collect(),
            allowed: parts.iter().flat_map(|x| &x.allowed).copied().collect(),
        }
    }
}

impl MaskRule {
    pub async fn probe(batcher: &Batcher) -> Result<Self> {
        let k = batcher.n_labels;
        let refuse = |cause: &str| {
            Error::Invalid(format!(
                "the custom loss '{}' {cause}, so dropping the forbidden columns would give wrong \
                 results. Pass takes_mask=True and write it as function(scores, allowed), which \
                 gets all columns, with -1e30 in the forbidden ones, and leaves out the terms that \
                 those make infinite. For weights alone, use class_weights",
                batcher.loss.name
            ))
        };
        let mut parts = Vec::new();
        if k > 2 {
            parts.push(Trials::new(k, &[&|j| j != 0, &|j| j != k - 1]));
            parts.push(Trials::new(k, &[&|j| j == 0 || j == k - 1]));
        }
        let mut dropped = Vec::new();
        for part in &parts {
            dropped.extend(part.dropped_losses(batcher).await);
        }
        parts.push(Trials::new(k, &[&|j| j == 0, &|j| j == k - 1]));

        let (dependence, size) = Dependence::probe(batcher).await;
        if dependence == Dependence::Other {
            return Err(refuse(
                "changes when all scores shift together, as a loss that scores each label \
                 separately does",
            ));
        }
        let Some(limit) = Limit::find(batcher, &Trials::joined(&parts), &dropped, size).await
        else {
            return Err(refuse(
                "depends on the labels' numbers, or on how many there are",
            ));
        };
        let is_lone_constant = is_constant(&limit.lone, size);
        let is_forbidden_constant = limit
            .forbidden
            .as_ref()
            .is_none_or(|x| is_constant(x, size));
        if is_forbidden_constant && (is_lone_constant || dependence == Dependence::OwnScore) {
            // Without this, cross-entropy's would be the e⁻⁸⁰ that the fill leaves.
            let lone = if limit.lone[0].abs() < 1e-12 * size {
                0.0
            } else {
                limit.lone[0]
            };
            return Ok(Self::DropColumns {
                forbidden_loss: limit.forbidden.map_or(f64::INFINITY, |losses| losses[0]),
                lone_loss: is_lone_constant.then_some(lone),
            });
        }
        match limit.forbidden {
            None => Err(refuse("depends on the labels' numbers")),
            Some(_) if batcher.loss.has_best_risk => Err(refuse(
                "gives a forbidden true label a finite loss that depends on the other scores, \
                 which its best_risk can't know without the mask",
            )),
            Some(_) => Ok(Self::FillColumns),
        }
    }
}

pub async fn ignores_shift(batcher: &Batcher) -> Result<bool> {
    Ok(Dependence::probe(batcher).await.0 == Dependence::Differences)
}

/// What a label's loss depends on. In the first two cases, an infinite loss is one infinite term.
/// Otherwise it has finite terms too, which only the function's author can tell apart.
#[derive(Clone, Copy, PartialEq)]
enum Dependence {
    Differences,
    OwnScore,
    Other,
}

impl Dependence {
    /// With the size of the losses that it saw.
    async fn probe(batcher: &Batcher) -> (Self, f64) {
        let k = batcher.n_labels;
        let row = fixed_row(0, k, SPREAD);
        let is_even: Vec<_> = (0..k).map(|j| j % 2 == 0).collect();
        let shifted = |shift: f64| row.iter().map(|x| x + shift).collect();
        let rows = [
            shifted(0.0),
            shifted(2.5),
            shifted(-2.5),
            filled(&row, &is_even, 2.5),
        ];
        let losses = unmasked_losses(batcher, &rows.concat(), k).await;
        let [plain, higher, lower, changed] = std::array::from_fn(|i| &losses[i * k..][..k]);
        let [before, after] = [plain, changed].map(|losses| allowed_part(losses, &is_even));
        let dependence = if agree(plain, higher, 0.0) && agree(plain, lower, 0.0) {
            Self::Differences
        } else if agree(&before, &after, 0.0) {
            Self::OwnScore
        } else {
            Self::Other
        };
        (dependence, largest(plain))
    }
}

/// The losses as the forbidden scores fall without end.
struct Limit {
    /// Of the labels that alone are allowed.
    lone: Vec<f64>,
    /// `None` if they grow without bound.
    forbidden: Option<Vec<f64>>,
}

impl Limit {
    /// `None` unless the allowed labels' losses, which start with the `dropped` ones, tend to those.
    async fn find(batcher: &Batcher, trials: &Trials, dropped: &[f64], size: f64) -> Option<Self> {
        let mut limit = None;
        for fill in FILLS {
            let [allowed, deep] = trials.filled_losses(batcher, fill).await;
            if !agree(dropped, &allowed, size) {
                continue;
            }
            let [halfway, middle] = trials.filled_losses(batcher, fill / 2.0).await;
            let (lone, lone_halfway) = (&allowed[dropped.len()..], &halfway[dropped.len()..]);
            let is_finite = |values: &[f64]| values.iter().all(|x| x.is_finite());
            if limit.is_some() && !is_finite(lone) {
                break;
            }
            let is_bounded = is_finite(&deep) && agree(&deep, &middle, size);
            // Growth in proportion to the fill won't level off.
            let grows = deep[0] > 1.5 * middle[0].abs();
            limit = Some(Self {
                lone: lone.to_vec(),
                forbidden: is_bounded.then_some(deep),
            });
            if (is_bounded || grows) && agree(lone, lone_halfway, size) {
                break;
            }
        }
        limit
    }
}
