//! Losses and risks with their gradients in the scores, over arrays and under the exact mask.
//!
//! For one tile, call [`Evaluator::gradient`](super::Evaluator::gradient).

mod fused;
mod general;
mod job;

use super::{Inputs, weighted};
use crate::array::{Dtype, Target};
use crate::driver::{Claims, Run, Workload};
use crate::simd::Isa;
use crate::{Error, Result, dispatch, ensure};
use job::Job;
pub use job::Labels;

/// The fused kernel multiplies by a class weight in `f32`, which must not overflow.
const MAX_FUSED_WEIGHT: f64 = 1e30;

/// Writes each row's loss at its true label, or without `labels` its risk, and the gradient of that
/// times `factor`. The two targets are both `f32` or both `f64`.
pub fn gradients(
    run: &Run,
    inputs: &Inputs,
    labels: Option<Labels>,
    factor: f64,
    values: Target,
    grads: Target,
) -> Result<()> {
    let (loss, n_labels, level) = (&inputs.loss, inputs.n_labels, run.level);
    loss.check_labels(n_labels)?;
    ensure!(loss.properties.differentiable, "this loss has no gradient");
    ensure!(
        factor > 0.0 && factor.is_finite(),
        "a gradient's factor must be positive and finite, not {factor:?}"
    );
    let (Some(scores), true) = (&inputs.scores, labels.is_some() != inputs.probs.is_some()) else {
        return Err(Error::Invalid(
            "a gradient needs scores, and either labels or probs".into(),
        ));
    };
    let (plain, weights) = loss.split_weights();
    let heaviest = weighted::largest(weights).max(1.0) * factor.max(1.0);
    let may_fuse = labels.is_some() && heaviest <= MAX_FUSED_WEIGHT;
    let is_fused = may_fuse && dispatch!(level, simd => plain.label_losses(simd).is_some());
    let layout = loss.layout(n_labels);
    let workload = match (is_fused, grads.dtype()) {
        (true, Dtype::F32) => layout.workload::<f32>(inputs.n_rows, n_labels, 1),
        (true, _) => layout.workload::<f64>(inputs.n_rows, n_labels, 1),
        (false, _) => Workload {
            row_cost: loss.row_cost(n_labels),
            ..layout.workload::<f64>(inputs.n_rows, n_labels, 6)
        },
    };
    let overwrites_scores = inputs.n_rows > 1 && scores.address(0) == grads.address(0);
    let mut job = Job {
        inputs,
        scores,
        labels,
        factor,
        values,
        grads,
        writes: false,
    };
    let pass = |job: &Job| {
        run.rows(
            workload,
            |claims| dispatch!(level, simd => work(simd, job, is_fused, claims)),
        )
    };
    // Every row passes its checks before the first is overwritten, so an error loses nothing.
    if overwrites_scores {
        pass(&job)?;
    }
    job.writes = true;
    pass(&job).map(drop)
}

fn work<S: Isa>(simd: S, job: &Job, is_fused: bool, claims: &mut Claims) -> Result<()> {
    let (plain, weights) = job.inputs.loss.split_weights();
    match plain.label_losses(simd).filter(|_| is_fused) {
        Some(losses) if job.grads.dtype() == Dtype::F32 => {
            fused::work(simd, job, &*losses.single, weights, claims)
        }
        Some(losses) => fused::work(simd, job, &*losses.double, weights, claims),
        None => general::work(simd, job, claims),
    }
}
