//! Given sequences of tags: whether they are valid, and their spans.

use super::Chain;
use super::positions::Positions;
use crate::array::{Target, View};
use crate::driver::{Run, Workload};
use crate::rules::store::rows;
use crate::rules::tagging::{Span, Tagging};
use crate::{Result, ensure};

/// What a rejected sequence holds throughout.
const REJECTED: f64 = -1.0;

/// Stands where there is no tag. It is in no valid sequence, and in no span.
pub const NO_TAG: usize = usize::MAX;

/// The positions that count in one sequence, and their tags.
#[derive(Default)]
struct Sequence {
    places: Vec<usize>,
    tags: Vec<usize>,
}

impl Sequence {
    fn load(&mut self, row: usize, numbers: &[f64], at: &Positions, n_tags: usize) -> Result<()> {
        at.list(row, numbers.len(), &mut self.places);
        self.tags.clear();
        self.tags.resize(self.places.len(), NO_TAG);
        if self.places.iter().all(|&place| numbers[place] == REJECTED) {
            return Ok(());
        }
        for (tag, &place) in self.tags.iter_mut().zip(&self.places) {
            let number = numbers[place];
            *tag = number as u32 as usize;
            ensure!(
                *tag < n_tags && f64::from(*tag as u32) == number,
                "tags holds {number} in row {row}, at position {place}, but the tags are 0 to {}. \
                 If this is padding, pass lengths or where",
                n_tags - 1
            );
        }
        Ok(())
    }
}

impl Chain {
    /// Whether each row of `tags` is a valid sequence.
    pub fn check(&self, run: &Run, tags: &View, at: &Positions, out: Target) -> Result<()> {
        let workload = Workload {
            n_rows: tags.n_rows(),
            claim_rows: 4096_usize.div_ceil(tags.row_len()),
            row_cost: 4 * tags.row_len(),
            scratch_bytes: 3 * tags.row_len() * size_of::<f64>(),
        };
        let outcome = run.rows(workload, |claims| {
            let (mut staging, mut sequence) = (Vec::new(), Sequence::default());
            claims.try_for_each(|mut claim| {
                staging.resize(claim.rows().len() * tags.row_len(), 0.0);
                tags.read(claim.rows().start, 0, &mut staging);
                let sequences = claim.rows().zip(staging.chunks(tags.row_len()));
                for (result, (row, numbers)) in rows(&out, &mut claim).zip(sequences) {
                    sequence.load(row, numbers, at, self.n_tags)?;
                    result[0] = u8::from(self.accepts(&sequence.tags));
                }
                Ok(())
            })
        });
        outcome.map(drop)
    }

    /// The spans of each row of `tags`. Their ends count all the positions, skipped ones too.
    pub fn spans<'t>(
        &self,
        run: &Run,
        tagging: &'t Tagging,
        tags: &View,
        at: &Positions,
    ) -> Result<Vec<Vec<Span<'t>>>> {
        let (mut numbers, mut sequence) = (vec![0.0; tags.row_len()], Sequence::default());
        let spans_of = |row| {
            run.check(0)?;
            if !numbers.is_empty() {
                tags.read(row, 0, &mut numbers);
            }
            sequence.load(row, &numbers, at, self.n_tags)?;
            let (mut spans, places) = (tagging.spans(&sequence.tags), &sequence.places);
            for span in &mut spans {
                (span.start, span.stop) = (places[span.start], places[span.stop - 1] + 1);
            }
            Ok(spans)
        };
        (0..tags.n_rows()).map(spans_of).collect()
    }
}
