//! Cross-entropy against the targets t = (1 − ε) p + ε / K.
//!
//! Under the exact mask `label_smoothing` keeps the allowed labels' targets as they are, and
//! `masked_label_smoothing` spreads ε over those labels alone. Otherwise the two are equal.

use std::ops::Bound::{Excluded, Included};

use super::binary::{BinaryLoss, Logistic};
use super::cross_entropy::CrossEntropy;
use super::inverse::{AllowedSoftmax, Inverse, Inverses, Scores};
use super::label_loss::{LabelLoss, LabelLosses, LabelTerms, LabelledRow};
use super::softmax::{Restrictable, Restriction, Softmax, restricted};
use super::{Definition, Entry, Evaluator, Loss, Parameter, Properties, Theory};
use crate::Result;
use crate::simd::{ExtractToken, F64, Isa, Lanes, Real, simd};

pub fn entry() -> Entry {
    let formula = "-(1 - epsilon) ln q_y - epsilon mean_j ln q_j";
    spread_over(Spread::AllLabels, "label_smoothing", formula).citing("Szegedy et al. (2016)")
}

pub fn masked() -> Entry {
    let formula =
        "-(1 - epsilon) ln q_y - epsilon mean_j ln q_j, over the j that the exact mask allows";
    spread_over(Spread::AllowedLabels, "masked_label_smoothing", formula)
}

fn spread_over(spread: Spread, name: &str, formula: &str) -> Entry {
    const PARAMETERS: &[Parameter] =
        &[Parameter::new("epsilon", 0.1, Included(0.0), Excluded(1.0))];
    Entry::new(name, formula, PARAMETERS, move |values| match values[0] {
        0.0 => Loss::from(CrossEntropy),
        epsilon => Loss::from(LabelSmoothing { epsilon, spread }),
    })
}

/// The labels that share ε.
#[derive(Clone, Copy, PartialEq)]
enum Spread {
    AllLabels,
    /// A forbidden true label then has no targets, and its whole loss is +∞.
    AllowedLabels,
}

#[derive(Clone, Copy)]
struct LabelSmoothing {
    epsilon: f64,
    spread: Spread,
}

impl Definition for LabelSmoothing {
    fn properties(&self) -> Properties {
        let (theory, revisions) = match self.spread {
            Spread::AllLabels => (Theory::HOLDS_UNDER_THE_EXACT_MASK, [1, 0]),
            Spread::AllowedLabels => (Theory::ONLY_ACCURACY_HOLDS, [0, 0]),
        };
        Properties {
            theory,
            revisions,
            label_cost: 2,
            bound_depends_on_labels: true,
            differentiable: true,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        restricted(*self)
    }
}

/// The targets of a set's labels, divided by their sum `mass`.
struct Targets<S: Isa> {
    mass: F64<S>,
    scale: F64<S>,
    floor: F64<S>,
}

impl LabelSmoothing {
    #[inline(always)]
    fn targets<S: Isa>(self, rows: &Restriction<S>) -> Targets<S> {
        let (tile, epsilon) = (rows.tile, self.epsilon);
        let (mut mass, count) = (tile.mass(rows.set), tile.count(rows.set));
        let mut floor = epsilon / count.max(1.0);
        let n_labels = tile.tiling.n_labels as f64;
        // A row that forbids nothing gets the same bits from both losses.
        let is_masked = count.lt(n_labels);
        if self.spread == Spread::AllLabels && is_masked.any() {
            // The row's probabilities sum to 1.
            let share = epsilon / n_labels;
            mass = is_masked.select(count.fma(share, mass * (1.0 - epsilon)), mass);
            floor = is_masked.select(share / mass.max(1e-300), floor);
        }
        Targets {
            mass,
            scale: (1.0 - epsilon) / mass.max(1e-300),
            floor: floor.max(f64::MIN_POSITIVE),
        }
    }
}

impl<S: Isa> Targets<S> {
    #[inline(always)]
    fn at(&self, rows: &Restriction<S>, j: usize) -> F64<S> {
        rows.set[j]
            .keep(rows.tile.probs[j])
            .fma(self.scale, self.floor)
    }

    /// The expectation of a term under the targets, times the mass.
    #[inline(always)]
    fn expect(&self, rows: &Restriction<S>, term: impl Fn(usize, F64<S>) -> F64<S>) -> F64<S> {
        let mut sum = rows.tile.tiling.splat(0.0);
        for (j, member) in rows.set.iter().enumerate() {
            let target = self.at(rows, j);
            sum += member.keep(target * term(j, target));
        }
        self.mass.weigh(rows.tile.tiling.total(sum)).max(0.0)
    }
}

impl<S: Isa> Restrictable<S> for LabelSmoothing {
    #[simd]
    fn risk(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        Ok(self.targets(rows).expect(
            rows,
            #[inline(always)]
            |j, _| -softmax.log(j),
        ))
    }

    #[simd]
    fn best_risk(&self, rows: &mut Restriction<S>) -> Result<F64<S>> {
        Ok(self.targets(rows).expect(
            rows,
            #[inline(always)]
            |_, target| -target.ln_normal(),
        ))
    }

    #[simd]
    fn error(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        let targets = self.targets(rows);
        Ok(targets.expect(
            rows,
            #[inline(always)]
            |j, target| target.ln_normal() - softmax.log(j),
        ))
    }

    #[simd]
    fn best_scores(&self, rows: &mut Restriction<S>, scores: &mut [F64<S>]) -> Result<()> {
        let targets = self.targets(rows);
        for (j, score) in scores.iter_mut().enumerate() {
            *score = targets.at(rows, j).ln_normal();
        }
        Ok(())
    }

    #[simd]
    fn gradient(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        grads: &mut [F64<S>],
    ) -> Result<()> {
        let targets = self.targets(rows);
        for (j, grad) in grads.iter_mut().enumerate() {
            *grad = (softmax.q(j) - targets.at(rows, j)) * targets.mass;
        }
        Ok(())
    }

    fn label_losses(&self) -> Option<LabelLosses<S>> {
        Some(LabelLosses::of(*self))
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        Some(Inverses::of(*self))
    }

    /// That of cross-entropy, for the pair's targets.
    #[simd]
    fn least_error(&self, regret: F64<S>, n_labels: usize) -> Option<F64<S>> {
        let mass = 1.0 - self.epsilon + 2.0 * self.epsilon / n_labels as f64;
        Some(Logistic.least_error(regret * ((1.0 - self.epsilon) / mass)) * mass)
    }
}

impl<T: Real, S: Isa> LabelLoss<T, S> for LabelSmoothing {
    #[simd]
    fn terms(&self, row: &LabelledRow<T, S>) -> LabelTerms<T, S> {
        let ([q, complement, log], kept) = (row.point, 1.0 - self.epsilon);
        let n_labels = Lanes::splat(row.token(), row.n_labels as f64);
        let n_sharing = match self.spread {
            Spread::AllLabels => n_labels,
            Spread::AllowedLabels => row.n_allowed,
        };
        // With no choice left, there is no gradient, not even of rounding.
        let floor = row.n_allowed.gt(1.0).keep(self.epsilon / n_sharing);
        let spread = floor * row.n_allowed;
        LabelTerms {
            value: (floor * n_labels).weigh(row.surprise) + (0.0 - log) * kept,
            pull: spread + kept,
            own: (spread * q - complement * kept) / (spread + kept),
            floor,
        }
    }

    fn smooths(&self) -> bool {
        true
    }
}

impl<T: Real, S: Isa> Inverse<T, S> for LabelSmoothing {
    #[simd]
    fn apply(&self, scores: &Scores<T, S>, out: &mut [Lanes<T, S>]) -> Result<()> {
        let floor = scores
            .tiling
            .splat(self.epsilon / scores.tiling.n_labels as f64);
        AllowedSoftmax::map(
            scores,
            out,
            #[inline(always)]
            |_, [q, ..]| (q - floor).max(0.0),
        );
        Ok(())
    }
}
