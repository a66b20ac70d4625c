//! The positions of each sequence that a chain runs over.
//!
//! The kernels see those alone, as if they stood at the front of the sequence. Their results are
//! then moved back.

use crate::Result;
use crate::array::{Allowed, Bits, Target, View};
use crate::driver::{Run, Workload};
use crate::rules::store::rows;
use crate::simd::{Isa, Plain, Real};

/// A row of each view is a sequence.
pub struct Positions<'a> {
    /// Whole numbers up to the number of positions.
    pub lengths: Option<View<'a>>,
    /// A flag for each position: the argument `where`.
    pub selected: Option<View<'a>>,
}

impl Positions<'_> {
    /// Replaces `places` by the positions that count, in rising order.
    pub(super) fn list(&self, sequence: usize, n_positions: usize, places: &mut Vec<usize>) {
        let mut length = [f64::MAX];
        if let Some(lengths) = &self.lengths {
            lengths.read(sequence, 0, &mut length);
        }
        let length = (length[0] as usize).min(n_positions);
        places.clear();
        let Some(selected) = &self.selected else {
            return places.extend(0..length);
        };
        let mut buffer = [0_f32; 256];
        for start in (0..length).step_by(buffer.len()) {
            let count = buffer.len().min(length - start);
            selected.read(sequence, start, &mut buffer[..count]);
            places.extend((start..start + count).filter(|place| buffer[place - start] != 0.0));
        }
    }

    /// Moves each sequence's results from the front of its row to their positions, and the padding
    /// that followed them into the gaps.
    pub fn move_back(&self, run: &Run, out: Target) -> Result<()> {
        match &self.selected {
            None => Ok(()),
            Some(selected) if out.dtype().size() == 4 => self.swap::<f32>(run, selected, &out),
            Some(selected) => self.swap::<f64>(run, selected, &out),
        }
    }

    fn swap<E: Plain>(&self, run: &Run, selected: &View, out: &Target) -> Result<()> {
        let n_positions = selected.row_len();
        let width = out.row_len() / n_positions;
        let workload = Workload {
            n_rows: selected.n_rows(),
            claim_rows: 4096_usize.div_ceil(out.row_len()),
            row_cost: out.row_len(),
            scratch_bytes: n_positions * size_of::<usize>(),
        };
        let outcome = run.rows(workload, |claims| {
            let mut places = Vec::new();
            for mut claim in claims {
                for (sequence, row) in claim.rows().zip(rows::<E>(out, &mut claim)) {
                    self.list(sequence, n_positions, &mut places);
                    for (from, &to) in places.iter().enumerate().rev() {
                        let (front, back) = row.split_at_mut(to * width);
                        if from < to {
                            front[from * width..][..width].swap_with_slice(&mut back[..width]);
                        }
                    }
                }
            }
            Ok(())
        });
        outcome.map(drop)
    }
}

fn runs(places: &[usize]) -> impl Iterator<Item = &[usize]> {
    places.chunk_by(|place, next| place + 1 == *next)
}

/// Reads the rows at `places`, counted from row `first`.
pub(super) fn read_scores<T: Real>(scores: &View, first: usize, places: &[usize], out: &mut [T]) {
    let mut done = 0;
    for run in runs(places) {
        let count = run.len() * scores.row_len();
        scores.read(first + run[0], 0, &mut out[done..done + count]);
        done += count;
    }
}

/// Replaces `bits` by the masks at `places`, counted from row `first`.
pub(super) fn read_masks<S: Isa>(
    simd: S,
    allowed: &Allowed,
    first: usize,
    places: &[usize],
    n_tags: usize,
    bits: &mut Bits,
) -> Result<()> {
    let mut of_run = Bits::default();
    bits.reset(places.len() * n_tags);
    for run in runs(places) {
        let (start, count) = (first + run[0], run.len() * n_tags);
        allowed.read(simd, start..start + run.len(), n_tags, &mut of_run)?;
        for done in (0..count).step_by(64) {
            bits.push(of_run.word_at(done), (count - done).min(64));
        }
    }
    Ok(())
}
