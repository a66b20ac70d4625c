//! L(h, y) = logsumexp(h) − h_y.

use super::binary::{BinaryLoss, Logistic};
use super::evaluator::by_tile;
use super::inverse::{Inverses, ScaledSoftmax};
use super::label_loss::{LabelLoss, LabelLosses, LabelTerms, LabelledRow};
use super::pooling::Pool;
use super::softmax::Softmax;
use super::tile::difference;
use super::{Definition, Entry, Errors, Evaluator, Family, LossTile, Properties, Theory};
use crate::simd::{ExtractToken, F64, Flags64, Isa, Lanes, Real, simd};

/// If the top allowed score lies no further than this below the top one, u and c share their
/// exponentials with no loss of accuracy that matters.
const NEAR: f64 = 30.0;
/// Above e^−`NEAR`. If the allowed labels' exponentials add up to K times this, one is that near.
const SURELY_NEAR: f64 = 1e-13;
/// As `NEAR`, under a finite fill. There the rounding of the exponents counts for the forbidden
/// labels' probability too, which a small unmasked risk doesn't limit.
const NEAR_IF_FILLED: f64 = 8.0;

pub fn entry() -> Entry {
    Entry::new("cross_entropy", "-ln q_y", &[], |_| CrossEntropy)
}

#[derive(Clone, Copy)]
pub struct CrossEntropy;

impl Definition for CrossEntropy {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::HOLDS_UNDER_THE_EXACT_MASK,
            differentiable: true,
            revisions: [0, 1],
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        by_tile(Self)
    }
}

impl<S: Isa> Family<S> for CrossEntropy {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let (tiling, n) = (tile.tiling, tile.probs.len());
        let top = tile.top_score(&tile.allowed).max(f64::MIN);
        let (scores, probs, allowed) = (&tile.scores[..n], &tile.probs[..n], &tile.allowed[..n]);
        let [mut n_top, mut below, mut depth, mut mass] = [tiling.splat(0.0); 4];
        F64::exp_range(
            n,
            #[inline(always)]
            |j| {
                let shifted = allowed[j].select(scores[j], fill) - top;
                let at_top = allowed[j] & shifted.eq(0.0);
                n_top += at_top.keep(1.0);
                depth = depth - probs[j].weigh(shifted);
                mass += probs[j];
                (allowed[j] & !at_top).select(shifted, f64::NEG_INFINITY)
            },
            #[inline(always)]
            |_, exponential| below += exponential,
        );
        // The top label's 1 is left out of the sum, so a confident row keeps its tiny loss.
        let mut rest = tiling.total(below) + (tiling.total(n_top) - 1.0);
        if fill.is_finite() {
            let n_forbidden = tiling.n_labels as f64 - tile.count(allowed);
            rest = n_forbidden.fma((fill - top).min(0.0).exp_nonpositive(), rest);
        }
        tiling.total(mass).fma(rest.ln_1p(), tiling.total(depth))
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let mut weights = tile.take_spare();
        let mut forbidden_cost = tile.tiling.splat(0.0);
        if fill.is_finite() {
            Pool::of(tile).write_probs(tile, &mut weights);
        } else {
            for (j, weight) in weights.iter_mut().enumerate() {
                *weight = tile.allowed[j].keep(tile.probs[j]);
            }
            forbidden_cost = tile.forbidden().1.gt(0.0).keep(f64::INFINITY);
        }
        let best = entropy(tile, &weights) + forbidden_cost;
        tile.spare = weights;
        best
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        LossTile::take_logs(tile);
        tile.scores.copy_from_slice(&tile.log_probs);
    }

    /// The gradient is p(A) q − p.
    #[simd]
    fn risk_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let (mut exponentials, top) = (tile.take_spare(), tile.top_score(&tile.allowed));
        Softmax::exponentiate(tile, top, &mut exponentials);
        let softmax = Softmax::new(tile, &tile.allowed, top, &exponentials);
        let mut risk = tile.tiling.splat(0.0);
        for (j, pull) in grads.iter_mut().enumerate() {
            risk += tile.probs[j].weigh(0.0 - softmax.log(j));
            *pull = tile.tiling.splat(1.0);
        }
        softmax.pulls_to_gradient(tile, grads);
        tile.spare = exponentials;
        tile.tiling.total(risk)
    }

    fn label_losses(&self) -> Option<LabelLosses<S>> {
        Some(LabelLosses::of(*self))
    }

    fn inverses(&self, _: S) -> Option<Inverses<S>> {
        Some(Inverses::of(ScaledSoftmax(1.0)))
    }

    #[simd]
    fn least_error(&self, regret: F64<S>, _: usize) -> Option<F64<S>> {
        Some(Logistic.least_error(regret))
    }

    #[simd]
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        let (top, (mut errors, allowed_partition)) = divergences_from_top(tile);
        if !allowed_partition
            .gt(SURELY_NEAR * tile.tiling.n_labels as f64)
            .all()
        {
            let top_allowed = tile.top_score(&tile.allowed);
            let near = (top - top_allowed).lt(NEAR);
            if !near.all() {
                let reference = near.select(top, top_allowed);
                errors.constrained = divergences_within(tile, &tile.allowed, reference)
                    .0
                    .constrained;
            }
        }
        // With no choice left, there is no error, not even of rounding.
        errors.constrained = tile.count(&tile.allowed).gt(1.0).keep(errors.constrained);
        errors
    }

    /// c is Σ p ln(w / q), for the pooled probabilities w and the softmax q of the filled scores.
    /// As ln w is the larger of ln p and the pool's logarithm, no label needs a new one.
    #[simd]
    fn filled_errors(&self, tile: &mut LossTile<S>, fill: f64) -> Errors<S> {
        let pool = Pool::of(tile);
        let log_pool = pool.mean.max(1e-290).ln_normal();
        let (top, (errors, allowed_partition)) = divergences_from_top(tile);
        let (tiling, top_allowed) = (&tile.tiling, tile.top_score(&tile.allowed));
        let lead = difference(top, top_allowed);
        let near = lead.lt(NEAR_IF_FILLED);
        let mut partition = allowed_partition / (-lead.min(NEAR_IF_FILLED)).exp_nonpositive();
        if !near.all() {
            let own = divergences_within(tile, &tile.allowed, top_allowed).1;
            partition = near.select(partition, own);
        }
        let n = tile.probs.len();
        let (scores, logs, allowed) = (&tile.scores[..n], &tile.log_probs[..n], &tile.allowed[..n]);
        let [mut sum, mut allowed_mass] = [tiling.splat(0.0); 2];
        for j in 0..n {
            let prob = allowed[j].keep(tile.probs[j]);
            sum += prob.weigh(logs[j].max(log_pool) - (scores[j] - top_allowed));
            allowed_mass += prob;
        }
        let (n_forbidden, forbidden_mass) = pool.forbidden;
        let shifted_fill = (fill - top_allowed).min(0.0);
        let partition = n_forbidden.fma(shifted_fill.exp_nonpositive(), partition);
        let sum = tiling.total(sum) + forbidden_mass.weigh(log_pool - shifted_fill);
        let mass = tiling.total(allowed_mass) + forbidden_mass;
        let log_ratio = (partition / mass.max(1e-290)).ln_normal();
        Errors {
            unconstrained: errors.unconstrained,
            constrained: mass.fma(log_ratio, sum).max(0.0),
        }
    }
}

impl<T: Real, S: Isa> LabelLoss<T, S> for CrossEntropy {
    #[simd]
    fn terms(&self, row: &LabelledRow<T, S>) -> LabelTerms<T, S> {
        row.on_curve(0.0 - row.point[2], Lanes::splat(row.token(), 1.0))
    }
}

/// The top score, and [`divergences`] with it as the reference.
#[inline(always)]
fn divergences_from_top<S: Isa>(tile: &mut LossTile<S>) -> (F64<S>, (Errors<S>, F64<S>)) {
    LossTile::take_logs(tile);
    // Padding has the score −∞, so it needs no leaving out.
    let mut top = tile.scores[0];
    for &score in &tile.scores[1..] {
        top = top.max(score);
    }
    let top = tile.tiling.largest(top);
    match top.gt(f64::NEG_INFINITY).all() {
        true => (top, divergences(tile, None, top)),
        false => (top, divergences_within(tile, &tile.present, top)),
    }
}

#[cold]
#[simd]
fn divergences_within<S: Isa>(
    tile: &LossTile<S>,
    set: &[Flags64<S>],
    reference: F64<S>,
) -> (Errors<S>, F64<S>) {
    divergences(tile, Some(set), reference)
}

/// p(B) · KL(p given B ‖ softmax given B), for B a set and for the allowed labels within it. No
/// score in the set lies above `reference`. Without a set, B is all labels and `reference` finite.
/// Beside the errors comes the sum of the allowed labels' exponentials.
#[inline(always)]
fn divergences<S: Isa>(
    tile: &LossTile<S>,
    set: Option<&[Flags64<S>]>,
    reference: F64<S>,
) -> (Errors<S>, F64<S>) {
    let (probs, n) = (&tile.probs[..], tile.probs.len());
    let (scores, logs, allowed) = (&tile.scores[..n], &tile.log_probs[..n], &tile.allowed[..n]);
    let [mut partition, mut allowed_partition] = [tile.tiling.splat(0.0); 2];
    let [mut sum, mut allowed_sum, mut mass, mut allowed_mass] = [tile.tiling.splat(0.0); 4];
    F64::exp_range(
        n,
        #[inline(always)]
        |j| {
            let (prob, shifted) = match set {
                Some(set) => (
                    set[j].keep(probs[j]),
                    set[j].select(difference(scores[j], reference), f64::NEG_INFINITY),
                ),
                None => (probs[j], scores[j] - reference),
            };
            let term = prob.weigh(logs[j] - shifted);
            sum += term;
            mass += prob;
            allowed_sum += allowed[j].keep(term);
            allowed_mass += allowed[j].keep(prob);
            shifted
        },
        #[inline(always)]
        |j, exponential| {
            partition += exponential;
            allowed_partition += allowed[j].keep(exponential);
        },
    );
    let errors = Errors {
        unconstrained: divergence(tile, sum, partition, mass),
        constrained: divergence(tile, allowed_sum, allowed_partition, allowed_mass),
    };
    (errors, tile.tiling.total(allowed_partition))
}

#[inline(always)]
fn divergence<S: Isa>(tile: &LossTile<S>, sum: F64<S>, partition: F64<S>, mass: F64<S>) -> F64<S> {
    let mass = tile.tiling.total(mass);
    let log_ratio = (tile.tiling.total(partition) / mass.max(1e-290)).ln_normal();
    mass.fma(log_ratio, tile.tiling.total(sum)).max(0.0)
}

/// −Σ w ln(w / Σ w).
#[inline(always)]
fn entropy<S: Isa>(tile: &LossTile<S>, weights: &[F64<S>]) -> F64<S> {
    let tiling = &tile.tiling;
    let (heaviest, label) = tiling.argmax(weights);
    let [mut rest, mut surprise] = [tiling.splat(0.0); 2];
    for (j, &weight) in weights.iter().enumerate() {
        rest += tiling.labels(j).eq(label).select(0.0, weight);
        surprise += weight.weigh(-(weight / heaviest).ln());
    }
    // Relative to the heaviest label, so that one of probability 1 − 1e-20 keeps its share.
    let rest = tiling.total(rest);
    (heaviest + rest).weigh((rest / heaviest).ln_1p()) + tiling.total(surprise)
}
