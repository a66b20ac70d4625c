//! Replacing the scores of forbidden labels. Memory bounds this, so it needs no tile.

use half::{bf16, f16};

use super::Batch;
use crate::array::{Allowed, Bits, Dtype, Target, View};
use crate::driver::{Run, Workload};
use crate::simd::{Element, Real, blend};
use crate::{Error, Infeasible, Result, dispatch, ensure};

/// Writes the scores with `fill` at forbidden labels. `out` has the dtype of the scores, or `f64`
/// for integers, and may be their very memory. On an error nothing has been written.
pub fn mask(run: &Run, batch: &Batch, fill: f64, out: Target) -> Result<()> {
    check_fill(fill, out.dtype())?;
    check_masks(run, batch, out.row_len())?;
    match out.dtype() {
        Dtype::F16 => fill_rows(
            run,
            batch,
            f16::from_f64(fill).to_bits(),
            View::read_raw,
            out,
        ),
        Dtype::Bf16 => fill_rows(
            run,
            batch,
            bf16::from_f64(fill).to_bits(),
            View::read_raw,
            out,
        ),
        Dtype::F32 => fill_rows(run, batch, fill as f32, View::read, out),
        _ => fill_rows(run, batch, fill, View::read, out),
    }
}

/// Masks one score for each row, under masks over (negative, positive): `fill` where only the
/// negative label is allowed, `-fill` where only the positive one is, and NaN for a rejected row.
pub fn mask_binary(run: &Run, batch: &Batch, fill: f64, out: Target) -> Result<()> {
    check_fill(fill, out.dtype())?;
    check_masks(run, batch, 2)?;
    match out.dtype() {
        Dtype::F32 => fill_binary::<f32>(run, batch, fill, out),
        _ => fill_binary::<f64>(run, batch, fill, out),
    }
}

/// Fails unless the fill is −∞, or a finite number that the dtype can hold.
pub fn check_fill(fill: f64, dtype: Dtype) -> Result<()> {
    ensure!(
        fill < f64::INFINITY,
        "fill must be finite or -inf, not {fill}"
    );
    let (name, largest, stored) = match dtype {
        Dtype::F16 => ("float16", f16::MAX.into(), f16::from_f64(fill).into()),
        Dtype::Bf16 => ("bfloat16", bf16::MAX.into(), bf16::from_f64(fill).into()),
        Dtype::F32 => ("float32", f32::LARGEST, f64::from(fill as f32)),
        _ => return Ok(()),
    };
    ensure!(
        fill.is_infinite() || stored.is_finite(),
        "fill {fill:?} is outside the range of {name}, {:?} to {largest:?}: use fill=-inf",
        -largest
    );
    Ok(())
}

/// Claims of about 16,000 values: long enough to stream, short enough for a staged copy to stay
/// in the cache.
fn workload(n_rows: usize, n_labels: usize, value_size: usize) -> Workload {
    Workload {
        n_rows,
        claim_rows: (16_384 / n_labels).max(1),
        row_cost: n_labels.div_ceil(4),
        scratch_bytes: n_labels * value_size,
    }
}

/// Finds what is wrong with the masks before anything is written.
fn check_masks(run: &Run, batch: &Batch, n_labels: usize) -> Result<()> {
    let (level, allowed) = (run.level, &batch.allowed);
    let n_rows = batch.scores.n_rows();
    let n_distinct = if allowed.repeats() {
        n_rows.min(1)
    } else {
        n_rows
    };
    let mut checking = workload(n_distinct, n_labels, 0);
    if let Allowed::Packed { .. } = allowed {
        // The search of a row's words ends at the first that isn't 0.
        checking.row_cost = 1 + n_labels / 256;
    }
    run.rows(checking, |claims| {
        let mut bits = Bits::default();
        for claim in claims {
            let rows = claim.rows();
            let empty =
                dispatch!(level, simd => allowed.first_empty(simd, rows, n_labels, &mut bits))?;
            if let (Some(row), Infeasible::Raise) = (empty, batch.infeasible) {
                return Err(Error::nothing_allowed(row));
            }
        }
        Ok(())
    })?;
    Ok(())
}

fn fill_rows<'a, E: Element>(
    run: &Run,
    batch: &Batch<'a>,
    fill: E,
    read: fn(&View<'a>, usize, usize, &mut [E]),
    out: Target,
) -> Result<()> {
    let Batch {
        scores, allowed, ..
    } = batch;
    let (level, n_labels) = (run.level, scores.row_len());
    run.rows(
        workload(scores.n_rows(), n_labels, size_of::<E>()),
        |claims| {
            let (mut bits, mut staging) = (Bits::default(), Vec::new());
            for mut claim in claims {
                let rows = claim.rows();
                dispatch!(level, simd => allowed.read(simd, rows.clone(), n_labels, &mut bits))?;
                let blend_into = |source: Option<&[E]>, target: &mut [E]| {
                    dispatch!(level, simd => blend(simd, source, target, bits.words(), fill));
                };
                if scores.dtype() == out.dtype()
                    && let Some((source, target)) = out.borrow_with(scores, &mut claim)
                {
                    blend_into(source, target);
                } else {
                    staging.resize(rows.len() * n_labels, fill);
                    read(scores, rows.start, 0, &mut staging);
                    blend_into(None, &mut staging);
                    out.write(&mut claim, &staging);
                }
            }
            Ok(())
        },
    )?;
    Ok(())
}

fn fill_binary<T: Real>(run: &Run, batch: &Batch, fill: f64, out: Target) -> Result<()> {
    let Batch {
        scores, allowed, ..
    } = batch;
    let level = run.level;
    run.rows(workload(scores.n_rows(), 2, size_of::<T>()), |claims| {
        let (mut bits, mut values) = (Bits::default(), Vec::new());
        for mut claim in claims {
            dispatch!(level, simd => allowed.read(simd, claim.rows(), 2, &mut bits))?;
            values.resize(claim.rows().len(), T::default());
            scores.read(claim.rows().start, 0, &mut values);
            for (i, value) in values.iter_mut().enumerate() {
                let outcomes = [T::of(f64::NAN), T::of(fill), T::of(-fill), *value];
                *value = outcomes[(bits.word_at(2 * i) & 0b11) as usize];
            }
            out.write(&mut claim, &values);
        }
        Ok(())
    })?;
    Ok(())
}
