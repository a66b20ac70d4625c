//! Which rows depend on each other, as the tokens of one text do.

use std::ops::Range;

use super::reader::first_lanes;
use crate::simd::{Flags64, Isa};

/// Runs of rows that are independent of each other. With none, every row is independent.
#[derive(Default)]
pub struct Texts {
    /// Where each ends. None is empty.
    ends: Vec<usize>,
}

impl Texts {
    /// For `n_rows` rows out of texts of `length` rows each: all, or those in `picked`, which rise.
    pub fn new(n_rows: usize, length: usize, picked: Option<&[i64]>) -> Self {
        let mut ends = Vec::new();
        match picked {
            _ if length <= 1 => {}
            None => ends.extend((length..=n_rows).step_by(length)),
            Some(rows) => {
                let mut text_end = 0;
                for (i, &row) in rows.iter().enumerate() {
                    if row as usize >= text_end {
                        text_end = (row as usize / length + 1) * length;
                        ends.extend((i > 0).then_some(i));
                    }
                }
                ends.extend((n_rows > 0).then_some(n_rows));
            }
        }
        if ends.len() == n_rows {
            ends.clear();
        }
        Self { ends }
    }

    /// The number of texts, unless the rows are independent.
    pub fn count(&self) -> Option<usize> {
        (!self.ends.is_empty()).then_some(self.ends.len())
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor {
            ends: &self.ends,
            text: 0,
        }
    }

    pub(super) fn of_row(&self, row: usize) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }
}

/// A worker's place among the texts. Its rows must rise.
pub(super) struct Cursor<'a> {
    ends: &'a [usize],
    text: usize,
}

impl Cursor<'_> {
    /// Takes the first text off `rest`, a tail of the tile that starts at row `first`. Returns its
    /// number and its lanes.
    #[inline(always)]
    pub fn next_piece<S: Isa>(
        &mut self,
        simd: S,
        first: usize,
        rest: &mut Range<usize>,
    ) -> Option<(usize, Flags64<S>)> {
        if rest.start == rest.end {
            return None;
        }
        while self.ends[self.text] <= rest.start {
            self.text += 1;
        }
        let before = first_lanes(simd, rest.start - first);
        rest.start = self.ends[self.text].min(rest.end);
        Some((self.text, first_lanes(simd, rest.start - first) & !before))
    }
}
