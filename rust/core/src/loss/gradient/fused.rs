//! The kernel of every [`LabelLoss`]: it loads, exponentiates and stores, in the scores' precision.

use super::job::Job;
use crate::Result;
use crate::driver::{Claim, Claims};
use crate::loss::label_loss::{LabelLoss, LabelledRow};
use crate::loss::labels::{self, TileLabels, swap_at_labels};
use crate::mask::ScoreTile;
use crate::math::LongSum;
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real, simd, store_whole};
use crate::tile::{Layout, Tiling};

/// `weights` is empty without class weights.
pub fn work<T: Real, S: Isa>(
    simd: S,
    job: &Job,
    loss: &dyn LabelLoss<T, S>,
    weights: &[f64],
    claims: &mut Claims,
) -> Result<()> {
    let batch = job.inputs.batch(job.scores);
    let n_labels = job.inputs.n_labels;
    let tiling = Tiling::new(simd, Layout::for_labels(n_labels), n_labels);
    let (mut tile, smooths) = (ScoreTile::new(tiling, &batch), loss.smooths());
    for mut claim in claims {
        let rows = load(&mut tile, job, &claim)?;
        match (job.writes, smooths) {
            (false, _) => {}
            (_, true) => finish::<T, S, true>(&mut tile, job, &rows, loss, weights, &mut claim),
            (_, false) => finish::<T, S, false>(&mut tile, job, &rows, loss, weights, &mut claim),
        }
    }
    Ok(())
}

/// Beside these, the tile has the scores of the other allowed labels, and −∞ elsewhere.
struct Rows<T: Real, S: Isa> {
    labels: TileLabels,
    /// The true label's score.
    own: Lanes<T, S>,
    top: Lanes<T, S>,
    /// The others now have one allowed label, with the score 0.
    counted: Flags<T, S>,
    /// False if no allowed score is −∞.
    may_have_impossible: bool,
}

#[simd]
fn load<T: Real, S: Isa>(
    tile: &mut ScoreTile<T, S>,
    job: &Job,
    claim: &Claim,
) -> Result<Rows<T, S>> {
    let (labels, lowest) = (
        job.read_labels::<T>(claim),
        tile.tiling.splat(f64::NEG_INFINITY),
    );
    // NaN and both infinities leave their mark on a sum, which is cheaper than a test of each.
    let (mut top, mut sum) = (lowest, tile.tiling.splat(0.0));
    tile.load(
        claim,
        f64::NEG_INFINITY,
        #[inline(always)]
        |scores, allowed| {
            let masked = allowed.select(scores, f64::NEG_INFINITY);
            sum += allowed.keep(scores);
            top = top.max(masked);
            Some(masked)
        },
    )?;
    let mut rows = Rows {
        labels,
        own: swap_at_labels(tile, &labels, lowest),
        top: tile.tiling.largest(top),
        counted: Flags::splat(tile.token(), true),
        may_have_impossible: !sum.gt(f64::NEG_INFINITY).all(),
    };
    let is_usual = sum.lt(f64::INFINITY) & rows.own.gt(f64::NEG_INFINITY);
    if !is_usual.all() {
        let suspect = !(sum.lt(f64::INFINITY) & rows.top.gt(f64::NEG_INFINITY));
        let counted = job.counted_rows(claim, &labels, &tile.mask, !is_usual, suspect)?;
        for score in &mut tile.values {
            let kept = counted.select(*score, f64::NEG_INFINITY);
            store_whole();
            *score = kept;
        }
        (rows.own, rows.top) = (counted.keep(rows.own), counted.keep(rows.top));
        rows.counted = counted;
    }
    Ok(rows)
}

/// How many allowed labels, the true one apart, have the score −∞.
#[cold]
#[simd]
fn count_impossible<T: Real, S: Isa>(tile: &ScoreTile<T, S>) -> Lanes<T, S> {
    let mut count = tile.tiling.splat(0.0);
    for (j, score) in tile.values.iter().enumerate() {
        count += (tile.mask.get(j) & score.eq(f64::NEG_INFINITY)).keep(1.0);
    }
    (tile.tiling.total(count) - 1.0).max(0.0)
}

#[simd]
fn finish<T: Real, S: Isa, const SMOOTHS: bool>(
    tile: &mut ScoreTile<T, S>,
    job: &Job,
    rows: &Rows<T, S>,
    loss: &dyn LabelLoss<T, S>,
    weights: &[f64],
    claim: &mut Claim,
) {
    let (tiling, top) = (tile.tiling, rows.top);
    let n_impossible = match SMOOTHS && rows.may_have_impossible {
        true => count_impossible(tile),
        false => tiling.splat(0.0),
    };
    let own_shifted = rows.own - top;
    let own = own_shifted.exp_nonpositive();
    let upcoming = tile.upcoming(claim, Some(&job.grads));
    let (mut rest, mut depth) = (LongSum::new(tiling.simd), LongSum::new(tiling.simd));
    let (mut n_others, share) = (tiling.splat(0.0), 1.0 / tiling.n_labels as f64);
    Lanes::exp_each(
        &mut tile.values,
        #[inline(always)]
        |j, score| {
            upcoming.fetch_scores(j);
            score - top
        },
        #[inline(always)]
        |j, value, exponential| {
            upcoming.fetch_rest(j);
            if SMOOTHS {
                let is_other = value.gt(f64::NEG_INFINITY);
                n_others += is_other.keep(1.0);
                depth.add(is_other.keep((top - *value) * share));
            }
            *value = exponential;
            rest.add(exponential);
        },
    );
    // The true label is left out of the sum, so a confident row keeps its tiny loss and gradient.
    let rest = tiling.total(rest.value());
    let (partition, log_partition) = (own + rest, (rest + (own - 1.0)).ln_1p());
    let scale = 1.0 / partition;
    let mut row = LabelledRow {
        point: [own * scale, rest * scale, own_shifted - log_partition],
        n_labels: tiling.n_labels,
        n_allowed: n_others,
        surprise: n_others,
    };
    if SMOOTHS {
        row.n_allowed = tiling.total(n_others) + n_impossible + 1.0;
        // A long sum turns a term that overflowed into NaN.
        let depth = tiling.total(depth.value()) - own_shifted * share;
        let is_finite = depth.lt(f64::INFINITY) & n_impossible.eq(0.0);
        let surprise = (row.n_allowed * share).fma(log_partition, depth);
        row.surprise = is_finite.select(surprise, f64::INFINITY);
    }
    let terms = loss.terms(&row);

    let weight = (rows.counted).keep(labels::weights::<T, S>(tiling.simd, &rows.labels, weights));
    job.values.write_lanes(claim, weight.weigh(terms.value));
    swap_at_labels(tile, &rows.labels, terms.own * partition);
    let weight = weight * job.factor;
    let (factor, offset) = (weight * terms.pull * scale, 0.0 - weight * terms.floor);
    tile.store(
        &job.grads,
        claim,
        #[inline(always)]
        |exponentials, allowed| match SMOOTHS {
            true => exponentials.fma(factor, allowed.keep(offset)),
            // Adding 0 turns −0 into 0.
            false => exponentials.fma(factor, 0.0),
        },
    );
}
