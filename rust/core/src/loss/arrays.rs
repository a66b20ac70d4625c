//! The loss functions over arrays. A rejected row has a loss, risks and c of 0.

use super::inputs::Loader;
use super::{Errors, Family, Inputs, PROBABILITY_FLOOR};
use crate::array::{Dtype, Target, View};
use crate::driver::{Claim, Run, Workload};
use crate::mask::check_fill;
use crate::simd::{Flags64, Isa, simd};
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
    LossValues(&'a View<'a>, Target<'a>),
    Risk(Target<'a>),
    BestRisk(Target<'a>),
    BestScores(Target<'a>),
    RelativeError(&'a ErrorTargets<'a>),
    Check,
}

pub fn loss_values(run: &Run, inputs: &Inputs, labels: &View, out: Target) -> Result<()> {
    serve(run, inputs, &Request::LossValues(labels, out))
}

pub fn risk(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    serve(run, inputs, &Request::Risk(out))
}

pub fn best_risk(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    serve(run, inputs, &Request::BestRisk(out))
}

/// Writes finite scores whose risk, without a mask, is within 1e-9 of the best.
pub fn best_scores(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    serve(run, inputs, &Request::BestScores(out))
}

pub fn relative_error(run: &Run, inputs: &Inputs, out: ErrorTargets) -> Result<()> {
    serve(run, inputs, &Request::RelativeError(&out))
}

/// Fails where [`relative_error`] would, and computes nothing.
pub fn check(run: &Run, inputs: &Inputs) -> Result<()> {
    serve(run, inputs, &Request::Check)
}

fn serve(run: &Run, inputs: &Inputs, request: &Request) -> Result<()> {
    let Inputs {
        loss,
        n_rows,
        n_labels,
        fill,
        ..
    } = *inputs;
    loss.check_labels(n_labels)?;
    check_fill(fill, Dtype::F64)?;
    let level = run.level;
    let workload = Workload {
        row_cost: loss.row_cost(n_labels),
        ..loss.layout(n_labels).workload::<f64>(n_rows, n_labels, 5)
    };
    run.rows(workload, |claims| {
        dispatch!(level, simd => {
            let mut loader = Loader::new(simd, inputs, claims.watch());
            let family = loss.family();
            claims.try_for_each(|mut claim| answer(&mut loader, &*family, fill, request, &mut claim))
        })
    })?;
    Ok(())
}

#[simd]
fn answer<S: Isa>(
    loader: &mut Loader<S>,
    family: &dyn Family<S>,
    fill: f64,
    request: &Request,
    claim: &mut Claim,
) -> Result<()> {
    let needs_unmasked = matches!(request, Request::RelativeError(_) | Request::Check);
    let feasible = Loader::load(loader, claim, needs_unmasked)?;
    match request {
        Request::LossValues(labels, out) => {
            let label = Loader::load_labels(loader, labels, claim)?;
            out.write_lanes(
                claim,
                feasible.keep(family.loss(&mut loader.tile, label, fill)),
            );
        }
        Request::Risk(out) => {
            out.write_lanes(claim, feasible.keep(family.risk(&mut loader.tile, fill)));
        }
        Request::BestRisk(out) => {
            out.write_lanes(
                claim,
                feasible.keep(family.best_risk(&mut loader.tile, fill)),
            );
        }
        Request::BestScores(out) => {
            let tile = &mut loader.tile;
            for (prob, present) in tile.probs.iter_mut().zip(&tile.present) {
                *prob = present.keep(prob.max(PROBABILITY_FLOOR));
            }
            family.best_scores(tile);
            // A binary loss has one score for its two labels.
            let skipped = tile.tiling.n_labels - out.row_len();
            loader.transfer.store(&tile.scores[skipped..], out, claim);
        }
        Request::RelativeError(out) => {
            let mut errors = Errors::of(&mut loader.tile, family, fill);
            errors.constrained = feasible.keep(errors.constrained);
            out.unconstrained.write_lanes(claim, errors.unconstrained);
            out.constrained.write_lanes(claim, errors.constrained);
            out.gap.write_lanes(claim, errors.gap());
            write_flags(&out.violated, claim, errors.violated());
            write_flags(&out.rejected, claim, !feasible);
        }
        Request::Check => {}
    }
    Ok(())
}

#[inline(always)]
fn write_flags<S: Isa>(out: &Target, claim: &mut Claim, flags: Flags64<S>) {
    let bits = flags.to_bits();
    let bytes: [u8; 8] = std::array::from_fn(|lane| (bits >> lane & 1) as u8);
    out.write(claim, &bytes[..claim.rows().len()]);
}
