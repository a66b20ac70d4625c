//! Masks that list the labels to allow, or those to forbid.

use std::ops::Range;

use super::{Bits, Target, View};
use crate::Result;
use crate::driver::{Run, Workload};

/// A sorted list of distinct labels for each row, as [`super::Csr::read`] leaves them.
#[derive(Clone, Debug)]
pub struct Lists<'a> {
    /// Two `i64` for each row: where in `labels` its list starts and ends.
    pub spans: View<'a>,
    pub labels: &'a [u32],
    /// Whether the listed labels are the forbidden ones.
    pub forbids: bool,
}

impl<'a> Lists<'a> {
    #[inline(always)]
    pub fn of_row(&self, row: usize) -> &'a [u32] {
        let mut span = [0u64; 2];
        // SAFETY: a mask never shares memory with an output, so nothing writes it.
        match unsafe { self.spans.borrow_unclaimed(row..row + 1) } {
            Some(&[start, end]) => span = [start, end],
            _ => self.spans.read_raw(row, 0, &mut span),
        }
        &self.labels[span[0] as usize..span[1] as usize]
    }

    /// The mean length of the lists, and the largest.
    pub fn lengths(&self) -> (usize, usize) {
        let n_rows = match self.spans.geometry.repeats() {
            true => self.spans.n_rows().min(1),
            false => self.spans.n_rows(),
        };
        let lengths = (0..n_rows).map(|row| self.of_row(row).len());
        let (total, longest) = lengths.fold((0, 0), |(sum, top), len| (sum + len, len.max(top)));
        (total.div_ceil(n_rows.max(1)), longest)
    }

    #[inline(always)]
    pub(super) fn append(&self, rows: Range<usize>, n_labels: usize, bits: &mut Bits) {
        for row in rows {
            bits.push_repeated_except(self.forbids, n_labels, self.of_row(row));
        }
    }

    /// Writes the masks as the `u32` words of [`super::Allowed::Packed`].
    pub fn pack(&self, run: &Run, out: Target) -> Result<()> {
        let n_words = out.row_len();
        let workload = Workload {
            n_rows: self.spans.n_rows(),
            claim_rows: (4096 / n_words).max(1),
            row_cost: n_words + self.lengths().0,
            scratch_bytes: 0,
        };
        run.rows(workload, |claims| {
            for mut claim in claims {
                let rows = claim.rows();
                out.write_with(&mut claim, &mut Vec::new(), |words: &mut [u32]| {
                    words.fill(if self.forbids { u32::MAX } else { 0 });
                    for (row, words) in rows.zip(words.chunks_exact_mut(n_words)) {
                        for &label in self.of_row(row) {
                            words[label as usize / 32] ^= 1 << (label % 32);
                        }
                    }
                });
            }
            Ok(())
        })?;
        Ok(())
    }
}
