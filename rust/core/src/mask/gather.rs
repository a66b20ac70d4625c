//! Under a list of allowed labels, a long row shrinks to those parts of it that have any.
//!
//! Kernels take the short row for the whole one. It keeps the labels' order, and so their ties.

use std::mem::ManuallyDrop;

use crate::array::{Dtype, Lists, View};
use crate::driver::Workload;
use crate::math::LongSum;
use crate::simd::{Isa, Lanes, Real};
use crate::tile::bad_score;
use crate::{Result, ensure};

/// So many of the next row's scores are fetched ahead. The misses of a longer list overlap anyway.
const N_PREFETCHED: usize = 16;
/// A score from anywhere in a row costs as much as about this many that lie together.
const SCORE_COST: usize = 16;

/// What a kernel needs of a row, to give the same bits as for all of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gather {
    /// The allowed scores alone, which is enough to rank them.
    Scores,
    /// The blocks of eight labels that have one, with −∞ for the others. Each term of a plain sum
    /// in `f64` then keeps its lane.
    Eights,
    /// The same for whole vectors, which a [`LongSum`] needs, through [`Origins`].
    Vectors,
}

impl Gather {
    /// The scores in a block, which is what the short row keeps or leaves out as a whole.
    #[inline(always)]
    fn block_len<T: Real>(self) -> usize {
        match self {
            Self::Scores => 1,
            Self::Eights => 8,
            Self::Vectors => T::LANES,
        }
    }

    pub fn workload<T: Real>(self, lists: &Lists, scores: &View, n_buffers: usize) -> Workload {
        let (mean, longest) = lists.lengths();
        let width = |n_listed: usize| (n_listed * self.block_len::<T>()).min(scores.row_len());
        Workload {
            n_rows: scores.n_rows(),
            claim_rows: 1,
            row_cost: width(mean + 1) + SCORE_COST * mean,
            scratch_bytes: ((n_buffers + 1) * width(longest) + 2 * longest) * size_of::<T>(),
        }
    }
}

/// One short row at a time.
pub(super) struct ShortRow<'a, T> {
    gather: Gather,
    lists: &'a Lists<'a>,
    whole: &'a View<'a>,
    row: usize,
    /// The row's allowed labels.
    pub listed: &'a [u32],
    /// Never empty: a row that allows nothing is one −∞.
    pub scores: Vec<T>,
    /// Those of `listed`, on their way into blocks.
    staging: Vec<T>,
    /// As [`Origins`], for any blocks. Empty for [`Gather::Scores`].
    origins: Vec<u32>,
}

impl<'a, T: Real> ShortRow<'a, T> {
    pub fn new(gather: Gather, lists: &'a Lists<'a>, whole: &'a View<'a>) -> Self {
        Self {
            gather,
            lists,
            whole,
            row: 0,
            listed: &[],
            scores: Vec::new(),
            staging: Vec::new(),
            origins: Vec::new(),
        }
    }

    pub fn load(&mut self, row: usize) {
        (self.row, self.listed) = (row, self.lists.of_row(row));
        let lowest = T::of(f64::NEG_INFINITY);
        self.staging.resize(self.listed.len(), lowest);
        self.whole.read_at(row, self.listed, &mut self.staging);
        if row + 1 < self.whole.n_rows() {
            let next = self.lists.of_row(row + 1);
            self.whole
                .prefetch_at(row + 1, &next[..next.len().min(N_PREFETCHED)]);
        }
        match self.gather {
            Gather::Scores => std::mem::swap(&mut self.scores, &mut self.staging),
            _ => self.spread(),
        }
        if self.scores.is_empty() {
            self.scores.push(lowest);
        }
    }

    /// The scores, as every row of an array. There is nothing to drop, and a call to do so would
    /// force a kernel's vectors out of their registers.
    #[inline(always)]
    pub fn view(&self) -> ManuallyDrop<View<'_>> {
        ManuallyDrop::new(View::repeating(
            &self.scores,
            Dtype::of::<T>(),
            self.row + 1,
        ))
    }

    /// Puts each staged score at its own place in its block.
    fn spread(&mut self) {
        let len = self.gather.block_len::<T>();
        let n_blocks = self.whole.row_len().div_ceil(len);
        let most = self.listed.len().min(n_blocks);
        self.scores.clear();
        self.scores.resize(most * len, T::of(f64::NEG_INFINITY));
        self.origins.resize(most, 0);
        let (mut n_kept, mut last) = (0, usize::MAX);
        for (&label, &score) in self.listed.iter().zip(&self.staging) {
            let (origin, offset) = self.split(label as usize);
            (n_kept, last) = (n_kept + usize::from(origin != last), origin);
            self.origins[n_kept - 1] = origin as u32;
            self.scores[(n_kept - 1) * len + offset] = score;
        }
        self.scores.truncate(n_kept * len);
        self.origins.truncate(n_kept);
        self.origins.push(n_blocks as u32);
    }

    /// A block's index, and an offset in it.
    #[inline(always)]
    fn split(&self, index: usize) -> (usize, usize) {
        let len = self.gather.block_len::<T>();
        (index >> len.trailing_zeros(), index & (len - 1))
    }

    /// The index that each block has in the whole row.
    #[inline(always)]
    fn blocks(&self) -> &[u32] {
        (self.origins.split_last()).map_or(self.listed, |(_, blocks)| blocks)
    }

    /// The label at a place in the short row.
    #[inline(always)]
    pub fn label(&self, place: usize) -> usize {
        let (block, offset) = self.split(place);
        self.blocks()[block] as usize * self.gather.block_len::<T>() + offset
    }

    /// The inverse of [`ShortRow::label`], unless the label was left out.
    #[inline(always)]
    pub fn place(&self, label: u32) -> Option<usize> {
        let (origin, offset) = self.split(label as usize);
        let block = self.blocks().binary_search(&(origin as u32)).ok()?;
        Some(block * self.gather.block_len::<T>() + offset)
    }

    /// Fails at the first NaN or +∞.
    pub fn check_scores(&self) -> Result<()> {
        for (place, score) in self.scores.iter().map(|score| score.widen()).enumerate() {
            ensure!(
                score < f64::INFINITY,
                "{}",
                bad_score(self.row, self.label(place), score)
            );
        }
        Ok(())
    }
}

/// The index that each vector of a short row has in the whole row, and then the number of vectors
/// there.
#[derive(Clone, Copy)]
pub(crate) struct Origins<'a>(&'a [u32]);

impl<'a> Origins<'a> {
    pub const WHOLE_ROW: Self = Self(&[]);

    #[inline(always)]
    pub(super) fn of<T>(row: Option<&'a ShortRow<T>>) -> Self {
        row.map_or(Self::WHOLE_ROW, |row| Self(&row.origins))
    }

    /// Adds the term of vector `j`, rounding as the sum over the whole row would.
    #[inline(always)]
    pub fn add<T: Real, S: Isa>(self, sum: &mut LongSum<T, S>, j: usize, term: Lanes<T, S>) {
        match self.0.get(j..j + 2) {
            Some(&[own, next]) => sum.add_before_zeros(term, own as usize, next as usize),
            _ => sum.add(term),
        }
    }
}
