//! The total log loss of a recalibration on a sample, with its derivatives.

use std::ops::Range;

use super::folds::Sample;
use super::minimise::Local;
use super::reader::first_lanes;
use super::recalibrated::Recalibration;
use super::scores::Scores;
use crate::driver::{Run, Watch};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::{Layout, Tiling, Transfer, take_logarithms};
use crate::{Result, dispatch};

/// The sample is cut into parts by its size alone, and their sums are added in order.
const MAX_PARTS: usize = 8;
const MIN_PART_SCORES: usize = 1 << 15;

pub(super) fn log_loss(run: &Run, scores: &Scores, sample: &Sample, at: &[f64]) -> Result<Local> {
    let (level, n_rows) = (run.level, sample.rows.len());
    let n_parts = (n_rows * scores.view.row_len() / MIN_PART_SCORES).clamp(1, MAX_PARTS);
    let by_worker = run.tasks(n_parts as u64, n_parts, |tasks| {
        let watch = tasks.watch;
        let parts = tasks.map(|task| {
            let part = task as usize * n_rows / n_parts..(task as usize + 1) * n_rows / n_parts;
            let sums = dispatch!(level, simd => sum_part(simd, scores, sample, part, at, watch));
            (task, sums)
        });
        Ok(parts.collect::<Vec<_>>())
    })?;
    let mut parts: Vec<_> = by_worker.into_iter().flatten().collect();
    parts.sort_by_key(|(task, _)| *task);
    let mut total = Local::zero(at.len());
    for (_, part) in parts {
        total.value += part.value;
        for i in 0..at.len() {
            total.gradient[i] += part.gradient[i];
            total.curvature[i] += part.curvature[i];
        }
    }
    Ok(total)
}

#[simd]
fn sum_part<S: Isa>(
    simd: S,
    given: &Scores,
    sample: &Sample,
    part: Range<usize>,
    at: &[f64],
    watch: Watch,
) -> Local {
    let (view, n_labels) = (&given.view, given.view.row_len());
    let tiling = Tiling::<f64, S>::new(simd, Layout::for_labels(n_labels), n_labels);
    let is_across = tiling.layout == Layout::Across;
    let tile_rows = if is_across { 8 } else { 1 };
    let recalibration = Recalibration::new(&tiling, |_| at);
    let mut transfer = Transfer::new(tiling);
    let mut scores = tiling.filled(f64::NEG_INFINITY);
    let mut weights = tiling.filled(0.0);
    let (mut gradient, mut curvature) = (tiling.filled(0.0), tiling.filled(0.0));
    let [mut loss, mut scale_gradient, mut scale_curvature] = [tiling.splat(0.0); 3];

    let (rows, labels) = (&sample.rows[part.clone()], &sample.labels[part]);
    for (rows, labels) in rows.chunks(tile_rows).zip(labels.chunks(tile_rows)) {
        if n_labels >= MIN_PART_SCORES && watch.interrupted() {
            break;
        }
        let live = first_lanes(simd, rows.len());
        let label = F64::from_fn(simd, |lane| labels[lane.min(labels.len() - 1)]);
        let live_labels = if is_across {
            transfer.load_picked(view, rows, &mut scores);
            live
        } else {
            view.read(rows[0], 0, &mut F64::flatten_mut(&mut scores)[..n_labels]);
            Flags64::splat(simd, true)
        };
        if given.are_probs {
            take_logarithms(&mut scores);
        }
        let mut top = tiling.splat(f64::NEG_INFINITY);
        for &score in &scores {
            top = top.max(score);
        }
        let top = tiling.largest(top);
        let softmax = recalibration.softmax(&tiling, &scores, top, label, &mut weights);

        // The scale's derivatives are moments of the scaled depth below the top score.
        let [mut mean, mut square, mut true_depth] = [tiling.splat(0.0); 3];
        let normaliser = live_labels.keep(1.0 / softmax.partition);
        for j in 0..scores.len() {
            let (prob, is_true) = (weights[j] * normaliser, tiling.labels(j).eq(label));
            gradient[j] += prob - (is_true & live_labels).keep(1.0);
            curvature[j] += prob - prob * prob;
            let depth = (top - scores[j]) * recalibration.scale;
            true_depth += is_true.keep(depth);
            let weighted = prob.weigh(depth);
            mean += weighted;
            square += weighted.weigh(depth);
        }
        let mean = tiling.total(mean);
        loss += live.keep(softmax.log_loss);
        scale_gradient += live.keep(tiling.total(true_depth) - mean);
        scale_curvature += live.keep(tiling.total(square) - mean * mean);
    }

    let mut local = Local::zero(1 + n_labels);
    local.value = loss.sum();
    for (out, of_scale, of_biases) in [
        (&mut local.gradient, scale_gradient, gradient),
        (&mut local.curvature, scale_curvature, curvature),
    ] {
        out[0] = of_scale.sum();
        for (j, value) in out[1..].iter_mut().enumerate() {
            *value = match tiling.layout {
                Layout::Across => of_biases[j].sum(),
                Layout::Along => F64::flatten(&of_biases)[j],
            };
        }
    }
    local
}
