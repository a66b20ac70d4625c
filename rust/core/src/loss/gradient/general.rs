//! The gradients of any loss, through its [`Evaluator`](crate::loss::Evaluator) and in `f64`.

use super::job::Job;
use crate::Result;
use crate::array::{Dtype, Target};
use crate::driver::{Claim, Claims};
use crate::loss::inputs::load_probs;
use crate::loss::{LossTile, Quantity};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::{MaskTile, Transfer};

#[simd]
pub fn work<S: Isa>(simd: S, job: &Job, claims: &mut Claims) -> Result<()> {
    let (loss, n_labels) = (&job.inputs.loss, job.inputs.n_labels);
    let mut tile = LossTile::new(simd, loss.layout(n_labels), n_labels, claims.watch());
    let mut transfer = Transfer::new(tile.tiling);
    let mut mask = MaskTile::new(tile.tiling, &job.inputs.allowed);
    let (mut evaluator, mut grads) = (loss.evaluator(), tile.tiling.filled(0.0));
    let quantity = match job.labels {
        Some(_) => Quantity::Loss,
        None => Quantity::Risk,
    };
    let mut narrowed = Vec::new();
    for mut claim in claims {
        let counted = load(&mut tile, job, &mut transfer, &mut mask, &claim)?;
        // Even a pass that doesn't write computes, as a formula can fail here.
        let values = counted.keep(evaluator.gradient(&mut tile, quantity, &mut grads)?);
        if !job.writes {
            continue;
        }
        if !counted.all() || job.factor != 1.0 {
            for grad in &mut grads {
                *grad = counted.keep(*grad * job.factor);
            }
        }
        write(&job.values, &mut claim, values.as_slice(), &mut narrowed);
        // A binary loss has one score for its two labels.
        let rows = transfer.rows_of(&grads[usize::from(loss.is_binary())..]);
        write(&job.grads, &mut claim, rows, &mut narrowed);
    }
    Ok(())
}

/// Returns the rows that count. The others now allow every label, with the score 0.
#[inline(always)]
fn load<S: Isa>(
    tile: &mut LossTile<S>,
    job: &Job,
    transfer: &mut Transfer<f64, S>,
    mask: &mut MaskTile<f64, S>,
    claim: &Claim,
) -> Result<Flags64<S>> {
    let (tiling, is_binary) = (tile.tiling, job.inputs.loss.is_binary());
    tile.n_rows = claim.rows().len();
    mask.load(claim)?;
    let loaded = mask.loaded();
    transfer.load(
        job.scores,
        claim,
        &mut tile.scores[usize::from(is_binary)..],
    );
    if is_binary {
        // A mask that leaves one label replaces the score.
        tile.scores[0] = tiling.splat(0.0);
        tile.scores[1] = (loaded.get(0) & loaded.get(1)).keep(tile.scores[1]);
    }
    let every_row = Flags64::splat(tiling.simd, true);
    let (mut valid, mut has_candidate) = (every_row, !every_row);
    for (j, (allowed, score)) in tile.allowed.iter_mut().zip(&tile.scores).enumerate() {
        *allowed = loaded.get(j);
        valid &= !*allowed | score.lt(f64::INFINITY);
        has_candidate |= *allowed & score.gt(f64::NEG_INFINITY);
    }
    let (labels, suspect) = (
        job.read_labels::<f64>(claim),
        !(valid & tiling.any(has_candidate)),
    );
    let counted = job.counted_rows(claim, &labels, mask, every_row, suspect)?;
    if !counted.all() {
        for (j, score) in tile.scores.iter_mut().enumerate() {
            *score = counted.keep(*score);
            tile.allowed[j] |= tile.present[j] & !counted;
        }
    }
    if let Some(probs) = &job.inputs.probs {
        load_probs(tile, transfer, probs, claim, is_binary)?;
    } else {
        tile.set_labels(F64::from_fn(tiling.simd, |lane| labels[lane].into()));
    }
    Ok(counted)
}

/// Writes the claimed rows, which are the first of `rows`, in the target's precision.
#[inline(always)]
fn write(target: &Target, claim: &mut Claim, rows: &[f64], narrowed: &mut Vec<f32>) {
    let rows = &rows[..claim.rows().len() * target.row_len()];
    if target.dtype() == Dtype::F64 {
        return target.write(claim, rows);
    }
    target.write_with(claim, narrowed, |out| {
        for (out, &value) in out.iter_mut().zip(rows) {
            *out = value as f32;
        }
    });
}
