//! The instances that a run sees, as arrays.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::plan::check_range;
use super::source::Source;
use super::{Draws, MAX_DRAWN_VALUES, block_size};
use crate::driver::Run;
use crate::loss::TILE_ROWS;
use crate::simd::{Isa, simd};
use crate::{Error, Result, dispatch, ensure};

/// Rows, one after another. A binary loss has one score and one probability in a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instances {
    pub scores: Vec<f64>,
    pub probs: Vec<f64>,
    pub allowed: Vec<bool>,
}

/// Some rows of [`Instances`].
struct RowsMut<'a> {
    scores: &'a mut [f64],
    probs: &'a mut [f64],
    allowed: &'a mut [bool],
}

impl<'a> RowsMut<'a> {
    /// Splits off the first `count` rows.
    fn take(&mut self, draws: &Draws, count: usize) -> Self {
        let n_values = count * n_values(draws);
        let fits = "the rows were allocated for the whole range";
        Self {
            scores: self.scores.split_off_mut(..n_values).expect(fits),
            probs: self.probs.split_off_mut(..n_values).expect(fits),
            allowed: self
                .allowed
                .split_off_mut(..count * draws.n_labels)
                .expect(fits),
        }
    }
}

fn n_values(draws: &Draws) -> usize {
    draws.n_labels - usize::from(draws.is_binary)
}

/// Zeros, or an error where the memory can't be had.
fn zeros<T: Clone + Default>(len: usize) -> Result<Vec<T>> {
    Vec::<T>::new().try_reserve_exact(len).map_err(|_| {
        Error::Invalid("there is no memory for this draw: lower n_samples".to_owned())
    })?;
    Ok(vec![T::default(); len])
}

impl Instances {
    fn zeros(draws: &Draws, count: usize) -> Result<Self> {
        Ok(Self {
            scores: zeros(count * n_values(draws))?,
            probs: zeros(count * n_values(draws))?,
            allowed: zeros(count * draws.n_labels)?,
        })
    }

    /// One instance, with a binary one's two labels spelt out.
    pub(super) fn with_all_labels(mut self) -> Self {
        if let (&[score], &[prob]) = (&self.scores[..], &self.probs[..]) {
            (self.scores, self.probs) = (vec![0.0, score], vec![1.0 - prob, prob]);
        }
        self
    }

    fn rows(&mut self) -> RowsMut<'_> {
        RowsMut {
            scores: &mut self.scores,
            probs: &mut self.probs,
            allowed: &mut self.allowed,
        }
    }

    /// Some instances of one block.
    pub(super) fn sample<S: Isa>(
        simd: S,
        source: &mut Source<S>,
        draws: &Draws,
        range: Range<u64>,
    ) -> Result<Self> {
        let mut instances = Self::zeros(draws, (range.end - range.start) as usize)?;
        write(simd, source, draws, range, instances.rows())?;
        Ok(instances)
    }
}

/// Instances `start` to `start + count`, in time that doesn't grow with `start`.
pub fn draw(run: &Run, draws: &Draws, start: u64, count: u64) -> Result<Instances> {
    draws.check(run.level, &[])?;
    check_range(start, count)?;
    ensure!(
        count.saturating_mul(draws.n_labels as u64) <= MAX_DRAWN_VALUES,
        "a draw holds at most {MAX_DRAWN_VALUES} values, and n_samples × n_classes is {count} × {}: \
         draw in pieces with start=, or use estimate, which stores nothing",
        draws.n_labels
    );
    let mut instances = Instances::zeros(draws, count as usize)?;
    let (level, size, end) = (run.level, block_size(draws.n_labels), start + count);
    let n_blocks = if count == 0 {
        0
    } else {
        end.div_ceil(size) - start / size
    };
    let unwritten = Mutex::new((start, instances.rows()));
    let take_block = || {
        let (next, rows) = &mut *unwritten.lock().unwrap_or_else(PoisonError::into_inner);
        let range = *next..((*next / size + 1) * size).min(end);
        *next = range.end;
        (rows.take(draws, (range.end - range.start) as usize), range)
    };
    run.tasks(n_blocks, draws.max_workers(&[]), |tasks| {
        dispatch!(level, simd => {
            let watch = tasks.watch;
            let mut source = Source::new(simd, draws, &[], watch)?;
            tasks.try_for_each(|_| {
                let (rows, range) = take_block();
                watch.report(range.end - range.start);
                write(simd, &mut source, draws, range, rows)
            })
        })
    })?;
    Ok(instances)
}

/// Writes some instances of one block.
#[simd]
fn write<S: Isa>(
    _: S,
    source: &mut Source<S>,
    draws: &Draws,
    range: Range<u64>,
    mut rows: RowsMut,
) -> Result<()> {
    source.seek(range.start)?;
    let skipped = draws.n_labels - n_values(draws);
    // Counted from the start of the first tile.
    let first = range.start as usize % TILE_ROWS;
    let (mut index, end) = (first, first + (range.end - range.start) as usize);
    while index < end {
        for tile in source.next(end.div_ceil(TILE_ROWS) - index / TILE_ROWS)? {
            let start = index % TILE_ROWS;
            for lane in start..TILE_ROWS.min(start + end - index) {
                let row = rows.take(draws, 1);
                for (values, columns) in [(row.scores, &tile.scores), (row.probs, &tile.probs)] {
                    for (value, column) in values.iter_mut().zip(&columns[skipped..]) {
                        *value = column.as_slice()[lane];
                    }
                }
                for (allowed, column) in row.allowed.iter_mut().zip(&tile.allowed) {
                    *allowed = column.to_bits() >> lane & 1 == 1;
                }
                index += 1;
            }
        }
    }
    Ok(())
}
