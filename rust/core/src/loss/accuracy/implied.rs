//! The probabilities for which a model's scores are the best, given the mask.

use crate::array::{Dtype, Target};
use crate::driver::{Claim, Claims, Run};
use crate::loss::inverse::{Inverse, Inverses, ScaledSoftmax, Scores};
use crate::loss::weighted::weight_range;
use crate::loss::{Inputs, Loss};
use crate::mask::{Batch, ScoreTile};
use crate::math::LongSum;
use crate::simd::{Isa, Lanes, Real, simd};
use crate::tile::{Layout, MaskTile, Tiling, Transfer};
use crate::{Error, Result, dispatch, ensure};

/// Class weights further apart than this could underflow in `f32`.
const MAX_SINGLE_WEIGHT_RATIO: f64 = 1e9;

/// Writes `f32` or `f64`, and computes in the same unless the loss needs `f64`. A rejected row is
/// all 0.
pub fn implied_probs(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    let (n_rows, n_labels, level) = (inputs.n_rows, inputs.n_labels, run.level);
    let (loss, weights) = inputs.loss.split_weights();
    let (lightest, heaviest) = weight_range(weights);
    if lightest == 0.0 {
        let label = weights.iter().take_while(|&&weight| weight > 0.0).count();
        return Err(Error::Invalid(format!(
            "class_weights holds 0 at label {label}, so the scores say nothing of its probability"
        )));
    }
    let (Some(scores), Dtype::F32 | Dtype::F64) = (&inputs.scores, out.dtype()) else {
        return Err(Error::Invalid(
            "implied probabilities need scores, and are float32 or float64".to_owned(),
        ));
    };
    let batch = Batch {
        scores: scores.clone(),
        allowed: inputs.allowed.clone(),
        infeasible: inputs.infeasible,
    };
    let is_single = dispatch!(level, simd => inverses(simd, &loss)?.single.is_some())
        && out.dtype() == Dtype::F32
        && scores.dtype().computes_in_f32()
        && heaviest <= lightest * MAX_SINGLE_WEIGHT_RATIO;
    let layout = Layout::for_labels(n_labels);
    if is_single {
        let factors: Vec<_> = weights.iter().map(|w| (lightest / w) as f32).collect();
        run.rows(layout.workload::<f32>(n_rows, n_labels, 2), |claims| {
            dispatch!(level, simd => {
                let inverse = inverses(simd, &loss)?.single.expect("it was there before");
                work(simd, &*inverse, &batch, &factors, &out, claims)
            })
        })?;
    } else {
        let factors: Vec<_> = weights.iter().map(|w| lightest / w).collect();
        run.rows(layout.workload::<f64>(n_rows, n_labels, 3), |claims| {
            dispatch!(level, simd => {
                work(simd, &*inverses(simd, &loss)?.double, &batch, &factors, &out, claims)
            })
        })?;
    }
    Ok(())
}

fn inverses<S: Isa>(simd: S, loss: &Loss) -> Result<Inverses<S>> {
    ensure!(
        !loss.is_binary(),
        "implied probabilities need a score for each label, but a binary loss has one for each \
         row. The positive label's probability is sigmoid(score) under binary:logistic, and \
         sigmoid(2 * score) under binary:exponential"
    );
    let evaluator = loss.evaluator::<S>();
    let inverses = evaluator.family().and_then(|family| family.inverses(simd));
    inverses.ok_or_else(|| {
        Error::Invalid(
            "the best scores of this loss determine no probabilities over the labels, or none \
             that can be computed, as for a CustomLoss. Those of a strictly convex loss on a \
             softmax, of entmax, and of one_vs_rest, one_hot or pairwise over logistic or \
             exponential do, as do the first two over squared_hinge"
                .to_owned(),
        )
    })
}

/// `factors` undo the class weights, if there are any.
#[simd]
fn work<T: Real, S: Isa>(
    simd: S,
    inverse: &dyn Inverse<T, S>,
    batch: &Batch,
    factors: &[T],
    out: &Target,
    claims: &mut Claims,
) -> Result<()> {
    let n_labels = batch.scores.row_len();
    let tiling = Tiling::<T, S>::new(simd, Layout::for_labels(n_labels), n_labels);
    let (mut tile, mut probs) = (ScoreTile::new(tiling, batch), tiling.filled(0.0));
    let (mut transfer, mut staging, watch) = (Transfer::new(tiling), Vec::new(), claims.watch());
    for mut claim in claims {
        let [mut top, mut top_allowed] = [tiling.splat(f64::NEG_INFINITY); 2];
        // NaN and +∞ leave their mark on a sum, which is cheaper than a test of each score.
        let mut sum = tiling.splat(0.0);
        tile.load(
            &claim,
            f64::NEG_INFINITY,
            #[inline(always)]
            |scores, allowed| {
                sum += scores;
                top = top.max(scores);
                top_allowed = top_allowed.max(allowed.select(scores, f64::NEG_INFINITY));
                Some(scores)
            },
        )?;
        if !sum.lt(f64::INFINITY).all() {
            tiling.blame_scores(&tile.values, &claim)?;
        }
        let (top, top_allowed) = (tiling.largest(top), tiling.largest(top_allowed));
        let is_feasible = top_allowed.gt(f64::NEG_INFINITY);
        tile.require(is_feasible, &claim)?;
        let top = top.max(-T::LARGEST);
        let scores = Scores {
            tiling,
            values: &tile.values,
            top,
            top_allowed: is_feasible.select(top_allowed, top),
            watch,
        };
        inverse.apply(&scores, &mut probs)?;
        let mut mass = condition(tiling, &tile.mask, factors, &mut probs);
        let is_blank = is_feasible & !mass.ge(T::SMALLEST_NORMAL);
        if is_blank.any() {
            tile.spare.resize(probs.len(), tiling.splat(0.0));
            ScaledSoftmax(1.0).apply(&scores, &mut tile.spare)?;
            mass = is_blank.select(condition(tiling, &tile.mask, &[], &mut tile.spare), mass);
            for (prob, &fallback) in probs.iter_mut().zip(&tile.spare) {
                *prob = is_blank.select(fallback, *prob);
            }
        }
        let scale = is_feasible.keep(1.0 / mass);
        if out.dtype().computes_in_f32() && size_of::<T>() == 8 {
            for prob in &mut probs {
                *prob = *prob * scale;
            }
            write_narrowed(transfer.rows_of(&probs), out, &mut claim, &mut staging);
        } else {
            transfer.store_through(
                &mut probs,
                out,
                &mut claim,
                #[inline(always)]
                |_, _, probs| (probs * scale).min(1.0),
            );
        }
    }
    Ok(())
}

/// Applies the factors and the mask, and returns the sum of each row.
#[simd]
fn condition<T: Real, S: Isa>(
    tiling: Tiling<T, S>,
    mask: &MaskTile<T, S>,
    factors: &[T],
    probs: &mut [Lanes<T, S>],
) -> Lanes<T, S> {
    let mask = mask.loaded();
    let mut mass = LongSum::new(tiling.simd);
    for (j, prob) in probs.iter_mut().enumerate() {
        let unweighted = match factors {
            [] => *prob,
            _ => *prob * tiling.per_label(factors, j),
        };
        *prob = mask.get(j).keep(unweighted);
        mass.add(*prob);
    }
    tiling.total(mass.value())
}

#[inline(always)]
fn write_narrowed<T: Real>(rows: &[T], out: &Target, claim: &mut Claim, staging: &mut Vec<f32>) {
    out.write_with(
        claim,
        staging,
        #[inline(always)]
        |narrow| {
            for (narrow, &wide) in narrow.iter_mut().zip(rows) {
                *narrow = wide.widen() as f32;
            }
        },
    );
}
