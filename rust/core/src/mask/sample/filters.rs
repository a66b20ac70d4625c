//! Keeping only the likeliest labels, without sorting a row. Of tied labels the first ranks first.

use super::draw::{Rows, draw};
use super::settings::PerLane;
use crate::mask::top_k::best_labels;
use crate::math::LongSum;
use crate::random::Key;
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real, simd};
use crate::tile::Layout;

/// A place in each row's ranking: that of a label with this score and number.
#[derive(Clone, Copy)]
struct Rank<T: Real, S: Isa> {
    score: Lanes<T, S>,
    label: Lanes<T, S>,
}

impl<T: Real, S: Isa> Rank<T, S> {
    #[inline(always)]
    fn is_behind(self, scores: Lanes<T, S>, labels: Lanes<T, S>) -> Flags<T, S> {
        scores.gt(self.score) | (scores.eq(self.score) & labels.lt(self.label))
    }
}

/// Leaves the labels that rank ahead of `rank`.
#[simd]
fn keep_ahead<T: Real, S: Isa>(rows: &mut Rows<T, S>, rank: Rank<T, S>) {
    let mut labels = rows.tiling.labels(0);
    for (score, weight) in rows.scores.iter_mut().zip(&mut *rows.weights) {
        keep_where(rank.is_behind(*score, labels), score, weight);
        labels = rows.tiling.next_labels(labels);
    }
}

#[inline(always)]
fn keep_where<T: Real, S: Isa>(
    kept: Flags<T, S>,
    score: &mut Lanes<T, S>,
    weight: &mut Lanes<T, S>,
) {
    // A minimum, as a blend in place would become a masked store.
    *score = score.min(kept.select(f64::INFINITY, f64::NEG_INFINITY));
    *weight = kept.keep(*weight);
}

/// To be called before the rows are weighed, as it overwrites the weights.
#[simd]
pub(super) fn keep_top_k<T: Real, S: Isa>(rows: &mut Rows<T, S>, k: &PerLane<f64>) {
    let (tiling, k) = (rows.tiling, rows.lanes(k));
    let k = k.gt(0.0).select(k, f64::INFINITY);
    let limited = k.lt(tiling.n_labels as f64);
    if !limited.any() {
        return;
    }
    let largest_k = limited.keep(k).largest() as usize;
    // The best label that is dropped.
    let mut cut = Rank {
        score: tiling.splat(f64::NEG_INFINITY),
        label: tiling.splat(0.0),
    };
    if tiling.layout == Layout::Across {
        rows.weights.copy_from_slice(rows.scores);
        for rank in 0..=largest_k {
            let (score, label) = tiling.argmax(rows.weights);
            let reached = k.eq(rank as f64);
            cut.score = reached.select(score, cut.score);
            cut.label = reached.select(label, cut.label);
            tiling.strike_out(rows.weights, label);
        }
    } else if let Some(&label) =
        best_labels(rows.token(), rows.scores, largest_k + 1).get(largest_k)
    {
        cut.score = tiling.splat(tiling.value(rows.scores, 0, label as usize).widen());
        cut.label = tiling.splat(label.into());
    }
    keep_ahead(rows, cut);
}

#[simd]
pub(super) fn keep_min_p<T: Real, S: Isa>(rows: &mut Rows<T, S>, min_p: &PerLane<f64>) {
    // The likeliest label has the weight 1.
    let least = rows.lanes(min_p);
    for (score, weight) in rows.scores.iter_mut().zip(&mut *rows.weights) {
        keep_where(weight.ge(least), score, weight);
    }
}

/// A label is in it if those that rank ahead have less than `share` of the weight `total`.
pub(super) struct Nucleus<T: Real, S: Isa> {
    share: Lanes<T, S>,
    total: Lanes<T, S>,
}

impl<T: Real, S: Isa> Nucleus<T, S> {
    #[inline(always)]
    pub fn new(rows: &Rows<T, S>, top_p: &PerLane<f64>) -> Self {
        let mut total = LongSum::new(rows.token());
        for (j, &weight) in rows.weights.iter().enumerate() {
            rows.origins.add(&mut total, j, weight);
        }
        let share = rows.lanes(top_p);
        Self {
            // 1 keeps every label and any share keeps the first, however the numbers round.
            share: share
                .lt(1.0)
                .select(share.max(T::SMALLEST_NORMAL), f64::INFINITY),
            total: rows.tiling.total(total.value()),
        }
    }
}

/// Rejection sampling, so that the nucleus need never be found. A label outside it rules out all
/// that rank behind as well, which on average halves the weight outside. So a row takes about
/// 1 + ln(1 / top_p) draws.
#[simd]
pub(super) fn redraw_outside<T: Real, S: Isa>(
    rows: &mut Rows<T, S>,
    nucleus: &Nucleus<T, S>,
    mut labels: Lanes<T, S>,
    mut keys: PerLane<Key>,
) -> Lanes<T, S> {
    let tiling = rows.tiling;
    loop {
        let score = Lanes::from_fn(tiling.simd, |lane| {
            let label = labels.as_slice()[lane].widen() as usize;
            tiling.value(rows.scores, lane, label.min(tiling.n_labels - 1))
        });
        let drawn = Rank {
            score,
            label: labels,
        };
        let (mut ahead, mut others) = (LongSum::new(tiling.simd), tiling.labels(0));
        for (j, (&score, &weight)) in rows.scores.iter().zip(&*rows.weights).enumerate() {
            let term = drawn.is_behind(score, others).keep(weight);
            rows.origins.add(&mut ahead, j, term);
            others = tiling.next_labels(others);
        }
        let outside = (tiling.total(ahead.value()) / nucleus.total).ge(nucleus.share);
        if !outside.any() {
            return labels;
        }
        // A row that is done keeps its label too, so that it stays done.
        let label = labels + (!outside).keep(1.0);
        keep_ahead(rows, Rank { score, label });
        keys = keys.map(|key| key.child(0));
        labels = outside.select(draw(rows, &keys), labels);
    }
}
