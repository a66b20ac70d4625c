//! Replacing the scores of forbidden labels. Memory bounds this, so it needs no tile.

use half::{bf16, f16};

use super::Batch;
use crate::array::{Allowed, Bits, Dtype, Target, View};
use crate::driver::{Run, Workload};
use crate::simd::{Element, Real, blend, clear_at_most};
use crate::{Error, Infeasible, Result, dispatch, ensure};

/// Writes the scores with `fill` at forbidden labels, and throughout a rejected row. `out` has the
/// dtype of the scores, or `f64` for integers. It may be their very memory, which an error then
/// leaves as it was.
pub fn mask(run: &Run, batch: &Batch, fill: f64, out: Target) -> Result<()> {
    check_fill(fill, out.dtype())?;
    match out.dtype() {
        Dtype::F16 => {
            Filling::new(batch, fill, |x| f16::from_f64(x).to_bits(), View::read_raw).run(run, out)
        }
        Dtype::Bf16 => {
            Filling::new(batch, fill, |x| bf16::from_f64(x).to_bits(), View::read_raw).run(run, out)
        }
        Dtype::F32 => Filling::new(batch, fill, f32::of, View::read).run(run, out),
        _ => Filling::new(batch, fill, f64::of, View::read).run(run, out),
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

/// The work of searching each row for an allowed label.
fn search_workload(allowed: &Allowed, n_rows: usize, n_labels: usize) -> Workload {
    let mut searching = workload(n_rows, n_labels, 0);
    if let Allowed::Packed { .. } = allowed {
        // The search of a row's words usually ends at the first that isn't 0.
        searching.row_cost = 1 + n_labels / 256;
    }
    searching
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
    run.rows(search_workload(allowed, n_distinct, n_labels), |claims| {
        let mut bits = Bits::default();
        for claim in claims {
            let empty = dispatch!(level, simd => {
                allowed.first_infeasible(simd, claim.rows(), n_labels, &mut bits, |_, _| true)
            })?;
            if let (Some(row), Infeasible::Raise) = (empty, batch.infeasible) {
                return Err(Error::nothing_allowed(row));
            }
        }
        Ok(())
    })?;
    Ok(())
}

type Reader<'a, E> = fn(&View<'a>, usize, usize, &mut [E]);

/// [`mask`] for scores that are written as `E`.
struct Filling<'a, 'b, E> {
    batch: &'b Batch<'a>,
    fill: E,
    minus_infinity: E,
    /// A row needs an allowed score above this.
    floor: E,
    read: Reader<'a, E>,
}

impl<'a, 'b, E: Element> Filling<'a, 'b, E> {
    fn new(batch: &'b Batch<'a>, fill: f64, convert: fn(f64) -> E, read: Reader<'a, E>) -> Self {
        let (fill, minus_infinity) = (convert(fill), convert(f64::NEG_INFINITY));
        // A forbidden label must not come first. But a fill of 0 is there to erase, not to rank.
        let ranks = batch.infeasible == Infeasible::Raise && fill.ordinal() != 0.0;
        Self {
            batch,
            fill,
            minus_infinity,
            floor: if ranks { fill } else { minus_infinity },
            read,
        }
    }

    /// NaN is, as it passes through.
    #[inline(always)]
    fn is_usable(&self, score: E) -> bool {
        !(self.minus_infinity.ordinal()..=self.floor.ordinal()).contains(&score.ordinal())
    }

    fn nothing_usable(&self, row: usize) -> Error {
        if self.floor == self.minus_infinity {
            return Error::nothing_possible(row);
        }
        let message = format!(
            "no allowed score is above the fill in row {row}, so a forbidden label could come \
             first: lower the fill, or pass infeasible=\"reject\" to write it all the same"
        );
        Error::Infeasible { row, message }
    }

    fn run(&self, run: &Run, out: Target) -> Result<()> {
        let raises = self.batch.infeasible == Infeasible::Raise;
        if raises && self.batch.is_overwritten_by(&out) {
            self.check_rows(run, out.dtype())?;
            return self.write(run, &out, false);
        }
        match check_masks(run, self.batch, out.row_len()) {
            // An earlier row may be infeasible by its scores.
            Err(error @ Error::Infeasible { .. }) => {
                self.check_rows(run, out.dtype()).and(Err(error))
            }
            // With a fill of −∞, a rejected row needs no treatment of its own.
            checked => checked
                .and_then(|()| self.write(run, &out, raises || self.fill != self.minus_infinity)),
        }
    }

    /// Fails at the first infeasible row. It usually reads one score of each.
    fn check_rows(&self, run: &Run, dtype: Dtype) -> Result<()> {
        let Batch {
            scores, allowed, ..
        } = self.batch;
        let (level, n_labels) = (run.level, scores.row_len());
        // One score of a short row brings the others into the cache, so vectors test them all.
        let is_short = size_of::<E>() > 2 && n_labels * size_of::<E>() <= 128;
        run.rows(search_workload(allowed, scores.n_rows(), n_labels), |claims| {
            let mut bits = Bits::default();
            for claim in claims {
                let rows = claim.rows();
                let slice = scores.borrow::<E>(&claim).filter(|_| scores.dtype() == dtype);
                if let Some(slice) = slice.filter(|_| is_short) {
                    dispatch!(level, simd => {
                        allowed.read(simd, rows.clone(), n_labels, &mut bits)?;
                        clear_at_most(simd, slice, self.floor, bits.words_mut());
                    });
                    if bits.any_in_every_row(n_labels) {
                        continue;
                    }
                }
                let is_possible = |row: usize, label: usize| {
                    let mut score = [self.fill];
                    match slice {
                        Some(slice) => score[0] = slice[(row - rows.start) * n_labels + label],
                        None => (self.read)(scores, row, label, &mut score),
                    }
                    self.is_usable(score[0])
                };
                let found = dispatch!(level, simd => {
                    allowed.first_infeasible(simd, rows.clone(), n_labels, &mut bits, is_possible)
                })?;
                if let Some(row) = found {
                    dispatch!(level, simd => allowed.read(simd, row..row + 1, n_labels, &mut bits))?;
                    return Err(match bits.any(0, n_labels) {
                        true => self.nothing_usable(row),
                        false => Error::nothing_allowed(row),
                    });
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// `checks` says whether to look for rows without a usable allowed score.
    fn write(&self, run: &Run, out: &Target, checks: bool) -> Result<()> {
        let Batch {
            scores, allowed, ..
        } = self.batch;
        let (level, n_labels) = (run.level, scores.row_len());
        let (fill, floor) = (self.fill, self.floor);
        run.rows(workload(scores.n_rows(), n_labels, size_of::<E>()), |claims| {
            let (mut bits, mut staging) = (Bits::default(), Vec::new());
            for mut claim in claims {
                let rows = claim.rows();
                dispatch!(level, simd => allowed.read(simd, rows.clone(), n_labels, &mut bits))?;
                let blend_into = |source: Option<&[E]>, target: &mut [E]| {
                    let is_suspect = dispatch!(level, simd => {
                        blend(simd, source, target, bits.words(), fill, floor)
                    });
                    match checks && (is_suspect || source.is_none() || floor.ordinal() > 0.0) {
                        true => self.refuse_or_reject(target, &bits, rows.start),
                        false => Ok(()),
                    }
                };
                if scores.dtype() == out.dtype()
                    && let Some((source, target)) = out.borrow_with(scores, &mut claim)
                {
                    blend_into(source, target)?;
                } else {
                    staging.resize(rows.len() * n_labels, fill);
                    (self.read)(scores, rows.start, 0, &mut staging);
                    blend_into(None, &mut staging)?;
                    out.write(&mut claim, &staging);
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Deals with those of the masked rows that have no usable allowed score.
    fn refuse_or_reject(&self, masked: &mut [E], bits: &Bits, first_row: usize) -> Result<()> {
        let n_labels = self.batch.scores.row_len();
        for (i, row) in masked.chunks_exact_mut(n_labels).enumerate() {
            if bits.any_where(i * n_labels, n_labels, |j| self.is_usable(row[j])) {
                continue;
            }
            match self.batch.infeasible {
                Infeasible::Raise => return Err(self.nothing_usable(first_row + i)),
                Infeasible::Reject => row.fill(self.fill),
            }
        }
        Ok(())
    }
}

fn fill_binary<T: Real>(run: &Run, batch: &Batch, fill: f64, out: Target) -> Result<()> {
    let Batch {
        scores, allowed, ..
    } = batch;
    ensure!(
        T::of(fill).widen() < 0.0,
        "fill must be below 0 in the result's dtype, not {fill:?}: it is the score that forces the \
         negative label, and -fill forces the positive one"
    );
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
