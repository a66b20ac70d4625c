//! The sums behind every figure and its interval, over all rows and for each text.
//!
//! Floats add up a block of rows, whose size depends only on the number of labels. The blocks are
//! added exactly, or in their order, so the bits don't depend on how they were dealt out.

use std::array::from_fn;
use std::mem::take;

use super::INFINITE;
use super::texts::{Cursor, Texts};
use crate::Result;
use crate::driver::{Claim, Claims, Run, Workload};
use crate::math::ExactSum;
use crate::simd::{F64, Flags64, Isa};

const BLOCK_SCORES: usize = 1 << 12;
/// A value is cut to this size before it is cubed.
pub(super) const LARGEST_CUBED: f64 = 1e100;

/// How many rows have some property.
#[derive(Clone, Default)]
pub(super) struct Count {
    pub n: u64,
    /// Empty where the rows are independent.
    pub by_text: Vec<f64>,
}

/// The sums of a value of some rows.
#[derive(Clone, Default)]
pub(super) struct Total {
    /// Of the values, their squares and their cubes, without the infinite ones.
    pub powers: [ExactSum; 3],
    pub is_infinite: bool,
    /// Empty where the rows are independent.
    pub by_text: Vec<f64>,
}

impl Count {
    pub fn of(by_text: Vec<f64>) -> Self {
        let n = by_text.iter().sum::<f64>() as u64;
        Self { n, by_text }
    }
}

impl Total {
    /// Of values whose cubes are finite.
    pub fn of(values: impl Iterator<Item = f64>, by_text: Vec<f64>) -> Self {
        let mut powers = <[ExactSum; 3]>::default();
        for x in values {
            for (sum, power) in powers.iter_mut().zip([x, x * x, x * x * x]) {
                sum.add_scaled(power, 0);
            }
        }
        Self {
            powers,
            is_infinite: false,
            by_text,
        }
    }
}

/// What a worker has recorded.
pub(super) struct Sums {
    pub counts: Vec<Count>,
    pub totals: Vec<Total>,
    /// Each run of rows that lies in one text and one block: where its first tile starts, and its
    /// text.
    pieces: Vec<(usize, usize)>,
    /// For each piece, its counts and then its totals.
    piece_sums: Vec<f64>,
}

impl Sums {
    /// Adds up the workers' sums, of which there is at least one.
    pub fn merge(mut parts: Vec<Self>, texts: &Texts) -> Self {
        let (n_counts, n_totals) = (parts[0].counts.len(), parts[0].totals.len());
        let mut whole = Self::new(n_counts, n_totals);
        for part in &mut parts {
            for (own, count) in whole.counts.iter_mut().zip(&part.counts) {
                own.n += count.n;
            }
            for (own, total) in whole.totals.iter_mut().zip(part.totals.drain(..)) {
                own.is_infinite |= total.is_infinite;
                for (sum, power) in own.powers.iter_mut().zip(total.powers) {
                    *sum += power;
                }
            }
        }
        let mut columns: Vec<_> = (whole.counts.iter_mut().map(|x| &mut x.by_text))
            .chain(whole.totals.iter_mut().map(|x| &mut x.by_text))
            .collect();
        for column in &mut columns {
            column.resize(texts.count().unwrap_or(0), 0.0);
        }
        let mut pieces: Vec<_> = (parts.iter())
            .flat_map(|part| {
                part.pieces
                    .iter()
                    .zip(part.piece_sums.chunks(columns.len()))
            })
            .collect();
        pieces.sort_by_key(|(piece, _)| **piece);
        for (&(_, text), sums) in pieces {
            for (column, sum) in columns.iter_mut().zip(sums) {
                column[text] += sum;
            }
        }
        whole
    }

    /// For a pass with a fixed number of each.
    pub fn into_arrays<const C: usize, const T: usize>(mut self) -> ([Count; C], [Total; T]) {
        let counts = from_fn(|i| take(&mut self.counts[i]));
        (counts, from_fn(|i| take(&mut self.totals[i])))
    }

    fn new(n_counts: usize, n_totals: usize) -> Self {
        Self {
            counts: vec![Count::default(); n_counts],
            totals: vec![Total::default(); n_totals],
            pieces: Vec::new(),
            piece_sums: Vec::new(),
        }
    }
}

/// How the rows of a pass are cut into blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    workload: Workload,
    rows: usize,
}

impl Blocks {
    pub fn new(workload: Workload, n_labels: usize) -> Self {
        let rows = (BLOCK_SCORES / n_labels).max(1);
        Self {
            workload,
            rows: rows.next_multiple_of(workload.claim_rows),
        }
    }

    /// [`Run::rows`], with no block shared between workers.
    pub fn run<R: Send>(
        self,
        run: &Run,
        work: impl Fn(&mut Claims) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        run.rows_in_blocks(self.workload, self.rows, work)
    }
}

/// A worker's means to add tiles to its [`Sums`].
pub(super) struct Recorder<'a, S: Isa> {
    simd: S,
    blocks: Blocks,
    sums: Sums,
    /// Of the current block, for each total: the squares and the cubes.
    higher_powers: Vec<[F64<S>; 2]>,
    cursor: Option<Cursor<'a>>,
    /// The current piece, and its sums.
    piece: Option<(usize, usize)>,
    piece_sums: Vec<F64<S>>,
}

impl<'a, S: Isa> Recorder<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        blocks: Blocks,
        texts: &'a Texts,
        n_counts: usize,
        n_totals: usize,
    ) -> Self {
        let zero = F64::splat(simd, 0.0);
        Self {
            simd,
            blocks,
            sums: Sums::new(n_counts, n_totals),
            higher_powers: vec![[zero; 2]; n_totals],
            cursor: texts.count().map(|_| texts.cursor()),
            piece: None,
            piece_sums: vec![zero; texts.count().map_or(0, |_| n_counts + n_totals)],
        }
    }

    /// Adds a whole tile: the rows for each count, and for each total its values and their rows.
    #[inline(always)]
    pub fn record(
        &mut self,
        claim: &Claim,
        counts: &[Flags64<S>],
        totals: &[(F64<S>, Flags64<S>)],
    ) {
        for (i, &rows) in counts.iter().enumerate() {
            self.count(i, rows);
        }
        for (i, &(values, rows)) in totals.iter().enumerate() {
            self.add(i, values, rows);
        }
        let (first, mut rest) = (claim.rows().start, claim.rows());
        while let Some(cursor) = &mut self.cursor
            && let Some((text, lanes)) = cursor.next_piece(self.simd, first, &mut rest)
        {
            if self.piece.is_none_or(|(_, current)| current != text) {
                self.end_piece();
                self.piece = Some((first, text));
            }
            let (of_counts, of_totals) = self.piece_sums.split_at_mut(counts.len());
            for (sum, &rows) in of_counts.iter_mut().zip(counts) {
                *sum += (rows & lanes).keep(1.0);
            }
            for (sum, &(values, rows)) in of_totals.iter_mut().zip(totals) {
                *sum += (rows & lanes).keep(values);
            }
        }
        self.end_tile(claim);
    }

    /// Where the rows are independent, this, `add` and then `end_tile` may replace `record`.
    #[inline(always)]
    pub fn count(&mut self, i: usize, rows: Flags64<S>) {
        self.sums.counts[i].n += u64::from(rows.to_bits().count_ones());
    }

    #[inline(always)]
    pub fn add(&mut self, i: usize, values: F64<S>, rows: Flags64<S>) {
        let (total, [squares, cubes]) = (&mut self.sums.totals[i], &mut self.higher_powers[i]);
        let finite = values.abs().lt(INFINITE);
        total.is_infinite |= (rows & !finite).any();
        let values = (rows & finite).keep(values);
        total.powers[0].add_normal(values.sum());
        *squares += values * values;
        let cut = values.min(LARGEST_CUBED).max(-LARGEST_CUBED);
        *cubes += cut * cut * cut;
    }

    #[inline(always)]
    pub fn end_tile(&mut self, claim: &Claim) {
        let end = claim.rows().end;
        if end.is_multiple_of(self.blocks.rows) || end == self.blocks.workload.n_rows {
            self.end_piece();
            for (total, open) in self.sums.totals.iter_mut().zip(&mut self.higher_powers) {
                for (sum, lanes) in total.powers[1..].iter_mut().zip(open) {
                    sum.add_normal(lanes.sum());
                    *lanes = F64::splat(self.simd, 0.0);
                }
            }
        }
    }

    #[inline(always)]
    fn end_piece(&mut self) {
        if let Some(piece) = self.piece.take() {
            self.sums.pieces.push(piece);
            for lanes in &mut self.piece_sums {
                self.sums.piece_sums.push(lanes.sum());
                *lanes = F64::splat(self.simd, 0.0);
            }
        }
    }

    pub fn finish(self) -> Sums {
        self.sums
    }
}
