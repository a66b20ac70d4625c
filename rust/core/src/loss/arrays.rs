//! The loss functions over arrays. A rejected row has a loss, risks and c of 0.

use super::inputs::{Loaded, Loader};
use super::label_values::LabelValues;
use super::{Errors, Evaluator, Inputs, LossTile, Quantity, Threshold};
use crate::array::{Dtype, Target, View};
use crate::driver::{Claim, Claims, Run, Workload};
use crate::mask::check_fill;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::{Result, dispatch};

/// Where [`relative_error`] writes: three `f64` and two booleans for each row.
pub struct ErrorTargets<'a> {
    pub unconstrained: Target<'a>,
    pub constrained: Target<'a>,
    pub gap: Target<'a>,
    pub violated: Target<'a>,
    pub rejected: Target<'a>,
}

enum Request<'a> {
    /// With the true labels, for [`Quantity::Loss`].
    Values(Quantity, Option<&'a View<'a>>, Target<'a>),
    BestScores(Target<'a>),
    RelativeError(&'a ErrorTargets<'a>, Threshold),
    Check,
}

pub fn loss_values(run: &Run, inputs: &Inputs, labels: &View, out: Target) -> Result<()> {
    if let Some(scores) = &inputs.scores
        && let Some(kernel) = LabelValues::new(run, inputs, labels, &out)
    {
        inputs.loss.check_labels(inputs.n_labels)?;
        return inputs.batch(scores).run(run, &kernel);
    }
    serve(
        run,
        inputs,
        &Request::Values(Quantity::Loss, Some(labels), out),
    )
}

pub fn risk(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    serve(run, inputs, &Request::Values(Quantity::Risk, None, out))
}

pub fn best_risk(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    serve(run, inputs, &Request::Values(Quantity::BestRisk, None, out))
}

/// Writes finite scores whose risk, without a mask, is the best to within 1e-9 of the scale.
pub fn best_scores(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    serve(run, inputs, &Request::BestScores(out))
}

pub fn relative_error(run: &Run, inputs: &Inputs, out: ErrorTargets) -> Result<()> {
    let threshold = inputs.loss.threshold(inputs.n_labels, inputs.fill)?;
    serve(run, inputs, &Request::RelativeError(&out, threshold))
}

/// Fails where [`relative_error`] would, and computes nothing.
pub fn check(run: &Run, inputs: &Inputs) -> Result<()> {
    serve(run, inputs, &Request::Check)
}

fn serve(run: &Run, inputs: &Inputs, request: &Request) -> Result<()> {
    let (loss, n_labels, level) = (&inputs.loss, inputs.n_labels, run.level);
    loss.check_labels(n_labels)?;
    check_fill(inputs.fill, Dtype::F64)?;
    let mut workload = Workload {
        row_cost: loss.row_cost(n_labels),
        ..loss
            .layout(n_labels)
            .workload::<f64>(inputs.n_rows, n_labels, 5)
    };
    if loss.calls_back() {
        // No memory is left for a second worker.
        workload.scratch_bytes = usize::MAX;
    }
    run.rows(
        workload,
        |claims| dispatch!(level, simd => work(simd, inputs, request, claims)),
    )?;
    Ok(())
}

#[simd]
fn work<S: Isa>(simd: S, inputs: &Inputs, request: &Request, claims: &mut Claims) -> Result<()> {
    let Inputs {
        ref loss,
        n_labels,
        fill,
        ..
    } = *inputs;
    let watch = claims.watch();
    let new_tile = || LossTile::new(simd, loss.layout(n_labels), n_labels, watch);
    let mut tiles = vec![new_tile()];
    let mut loader = Loader::new(tiles[0].tiling, inputs);
    let mut evaluator: Box<dyn Evaluator<S>> = loss.evaluator();
    // With several small tiles, the end of the work on one overlaps with that on the next.
    let batch_tiles = loss.batch_tiles(n_labels).max((64 / n_labels).min(8));
    let needs_unmasked = matches!(request, Request::RelativeError(..) | Request::Check);
    let mut batch: Vec<(Claim, Loaded)> = Vec::new();
    let (mut values, mut errors): (Vec<F64<S>>, Vec<Errors<S>>) = Default::default();
    loop {
        batch.clear();
        for claim in claims.take(batch_tiles) {
            if batch.len() == tiles.len() {
                tiles.push(new_tile());
            }
            let tile = &mut tiles[batch.len()];
            let loaded = Loader::load(&mut loader, tile, &claim, needs_unmasked)?;
            if let Request::Values(_, Some(labels), _) = request {
                Loader::load_labels(&mut loader, tile, labels, &claim)?;
            }
            batch.push((claim, loaded));
        }
        if batch.is_empty() {
            return Ok(());
        }
        let tiles = &mut tiles[..batch.len()];
        match request {
            Request::Values(quantity, _, out) => {
                evaluator.values(tiles, *quantity, fill, &mut values)?;
                for ((claim, loaded), value) in batch.iter_mut().zip(values.drain(..)) {
                    out.write_lanes(claim, loaded.feasible(simd).keep(value));
                }
            }
            Request::BestScores(out) => {
                tiles.iter_mut().for_each(LossTile::floor_probs);
                evaluator.best_scores(tiles)?;
                // A binary loss has one score for its two labels.
                let skipped = n_labels - out.row_len();
                for ((claim, _), tile) in batch.iter_mut().zip(tiles) {
                    loader.transfer.store(&tile.scores[skipped..], out, claim);
                }
            }
            Request::RelativeError(out, threshold) => {
                evaluator.errors(tiles, fill, &mut errors)?;
                for ((claim, loaded), mut errors) in batch.iter_mut().zip(errors.drain(..)) {
                    errors.unconstrained = loaded.has_scores(simd).keep(errors.unconstrained);
                    errors.constrained = loaded.feasible(simd).keep(errors.constrained);
                    out.unconstrained.write_lanes(claim, errors.unconstrained);
                    out.constrained.write_lanes(claim, errors.constrained);
                    out.gap.write_lanes(claim, errors.gap());
                    write_flags(&out.violated, claim, errors.violated(*threshold));
                    write_flags(&out.rejected, claim, !loaded.feasible(simd));
                }
            }
            Request::Check => {}
        }
    }
}

#[inline(always)]
fn write_flags<S: Isa>(out: &Target, claim: &mut Claim, flags: Flags64<S>) {
    let copies = flags.to_bits() * 0x0101_0101_0101_0101;
    // Byte i keeps bit i of its copy, and the sum carries that to its top.
    let tops = (copies & 0x8040_2010_0804_0201) + 0x7f7f_7f7f_7f7f_7f7f;
    let bytes = (tops >> 7 & 0x0101_0101_0101_0101).to_le_bytes();
    match out.borrow::<u8>(claim) {
        Some(target) if target.len() == 8 => target.copy_from_slice(&bytes),
        _ => out.write(claim, &bytes[..claim.rows().len()]),
    }
}
