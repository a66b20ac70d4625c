//! The exact relative errors of a model, where the true probabilities are known.

use super::INFINITE;
use super::intervals::{
    ANY, Bounds, Interval, NON_NEGATIVE, SHARE, SIGNED_SHARE, USUAL, Unseen, rate,
};
use super::reader::first_lanes;
use super::spread::Spread;
use super::sums::{Blocks, Recorder, Sums};
use super::texts::Texts;
use crate::driver::{Claims, Run};
use crate::loss::{Evaluator, Inputs, Loader, LossTile, Threshold};
use crate::simd::{Isa, simd};
use crate::{Result, dispatch};

/// The means of u, c and c − u over the rows where both are finite, and the violations.
pub struct TrueErrors {
    pub unconstrained: Interval,
    pub constrained: Interval,
    pub gap: Interval,
    pub n_violations: u64,
    pub violation_rate: Interval,
    pub n_infinite: u64,
}

/// The loss is cross-entropy, or one whose errors are `at_most_one`.
pub fn true_errors(
    run: &Run,
    inputs: &Inputs,
    scores_are_probs: bool,
    at_most_one: bool,
    texts: &Texts,
) -> Result<TrueErrors> {
    let (level, loss, n_labels) = (run.level, &inputs.loss, inputs.n_labels);
    let mut workload = loss
        .layout(n_labels)
        .workload::<f64>(inputs.n_rows, n_labels, 5);
    workload.row_cost = loss.row_cost(n_labels);
    let blocks = Blocks::new(workload, n_labels);
    let parts = blocks.run(run, |claims| {
        dispatch!(level, simd => work(simd, inputs, scores_are_probs, blocks, texts, claims))
    })?;
    let ([rows, finite, violated], [u, c, gap]) = Sums::merge(parts, texts).into_arrays();

    // Cross-entropy has no largest error. That of a blind guess stands in for it.
    let (largest, of_errors, of_gaps) = match at_most_one {
        true => (1.0, SHARE, SIGNED_SHARE),
        false => (libm::log(n_labels as f64), NON_NEGATIVE, ANY),
    };
    let mean = |total, bounds: Bounds| {
        let spread = Spread::of_mean(total, &finite);
        let unseen = Unseen {
            below: largest.min(spread.mean - bounds.start()),
            above: largest.min(bounds.end() - spread.mean),
            n_trials: spread.n_rows,
        };
        USUAL.mean(&spread, unseen, bounds)
    };
    Ok(TrueErrors {
        unconstrained: mean(&u, of_errors.clone()),
        constrained: mean(&c, of_errors),
        gap: mean(&gap, of_gaps),
        n_violations: violated.n,
        violation_rate: rate(&Spread::of_rate(&violated, &rows)),
        n_infinite: rows.n - finite.n,
    })
}

#[simd]
fn work<S: Isa>(
    simd: S,
    inputs: &Inputs,
    scores_are_probs: bool,
    blocks: Blocks,
    texts: &Texts,
    claims: &mut Claims,
) -> Result<Sums> {
    let (loss, n_labels) = (&inputs.loss, inputs.n_labels);
    let mut tiles = [LossTile::new(
        simd,
        loss.layout(n_labels),
        n_labels,
        claims.watch(),
    )];
    let mut loader = Loader::new(tiles[0].tiling, inputs);
    loader.scores_are_probs = scores_are_probs;
    let mut evaluator: Box<dyn Evaluator<S>> = loss.evaluator();
    let mut recorder = Recorder::new(simd, blocks, texts, 3, 3);
    let mut found = Vec::new();
    for claim in claims {
        let loaded = Loader::load(&mut loader, &mut tiles[0], &claim, true)?;
        evaluator.errors(&mut tiles, inputs.fill, &mut found)?;
        for mut errors in found.drain(..) {
            errors.unconstrained = loaded.has_scores(simd).keep(errors.unconstrained);
            errors.constrained = loaded.feasible(simd).keep(errors.constrained);
            let (u, c) = (errors.unconstrained, errors.constrained);
            let live = first_lanes(simd, claim.rows().len());
            let finite = live & u.lt(INFINITE) & c.lt(INFINITE);
            recorder.record(
                &claim,
                &[live, finite, live & errors.violated(Threshold::ROUNDING)],
                &[(u, finite), (c, finite), (errors.gap(), finite)],
            );
        }
    }
    Ok(recorder.finish())
}
