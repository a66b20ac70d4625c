//! How labels and rows map to lanes.

use super::Argmax;
use crate::driver::{Claim, Workload};
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One row in each lane. A short tile repeats its last row.
    Across,
    /// One row in all, with padding after its last label.
    Along,
}

impl Layout {
    pub const MAX_LABELS_ACROSS: usize = 128;

    /// The number of labels alone decides, so that a row's result never depends on its batch.
    pub fn for_labels(n_labels: usize) -> Self {
        if n_labels <= Self::MAX_LABELS_ACROSS {
            Self::Across
        } else {
            Self::Along
        }
    }

    /// The work of claiming a tile at a time, with `n_buffers` tiles of `T` in each worker.
    pub fn workload<T: Real>(self, n_rows: usize, n_labels: usize, n_buffers: usize) -> Workload {
        let claim_rows = if self == Self::Across { T::LANES } else { 1 };
        Workload {
            n_rows,
            claim_rows,
            row_cost: n_labels,
            scratch_bytes: n_buffers * claim_rows * n_labels * size_of::<T>(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tiling<T: Real, S: Isa> {
    pub simd: S,
    pub layout: Layout,
    pub n_labels: usize,
    /// The labels of the first vector.
    first_labels: Lanes<T, S>,
}

impl<T: Real, S: Isa> ExtractToken for Tiling<T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.simd
    }
}

impl<T: Real, S: Isa> Tiling<T, S> {
    #[inline(always)]
    pub fn new(simd: S, layout: Layout, n_labels: usize) -> Self {
        let stride = usize::from(layout == Layout::Along);
        Self {
            simd,
            layout,
            n_labels,
            first_labels: Lanes::from_fn(simd, |lane| T::of((lane * stride) as f64)),
        }
    }

    #[inline(always)]
    pub fn labels_per_vector(&self) -> usize {
        match self.layout {
            Layout::Across => 1,
            Layout::Along => T::LANES,
        }
    }

    #[inline(always)]
    pub fn n_vectors(&self) -> usize {
        self.n_labels.div_ceil(self.labels_per_vector())
    }

    #[inline(always)]
    pub fn splat(&self, value: f64) -> Lanes<T, S> {
        Lanes::splat(self.simd, value)
    }

    /// A new tile.
    #[inline(always)]
    pub fn filled(&self, value: f64) -> Vec<Lanes<T, S>> {
        vec![self.splat(value); self.n_vectors()]
    }

    /// The label in each lane of vector `j`.
    #[inline(always)]
    pub fn labels(&self, j: usize) -> Lanes<T, S> {
        self.first_labels + f64::from((j * self.labels_per_vector()) as i32)
    }

    /// The labels of the vector after one that has these. In a loop, this is quicker than
    /// [`Tiling::labels`].
    #[inline(always)]
    pub fn next_labels(&self, labels: Lanes<T, S>) -> Lanes<T, S> {
        labels + f64::from(self.labels_per_vector() as i32)
    }

    /// Vector `j` of a tile that has these values in every row, and 0 in the padding.
    #[inline(always)]
    pub fn per_label(&self, values: &[T], j: usize) -> Lanes<T, S> {
        let first = j * self.labels_per_vector();
        match (self.layout, values.get(first..first + T::LANES)) {
            (Layout::Across, _) => self.splat(values[j].widen()),
            (Layout::Along, Some(whole)) => Lanes::load(self.simd, whole),
            (Layout::Along, None) => Lanes::from_fn(self.simd, |lane| {
                values.get(first + lane).copied().unwrap_or_default()
            }),
        }
    }

    /// The lanes of vector `j` that aren't padding.
    #[inline(always)]
    pub fn present(&self, j: usize) -> Flags<T, S> {
        self.labels(j).lt(self.n_labels as f64)
    }

    /// Finishes a sum over the vectors.
    #[inline(always)]
    pub fn total(&self, partial: Lanes<T, S>) -> Lanes<T, S> {
        match self.layout {
            Layout::Across => partial,
            Layout::Along => self.splat(partial.sum()),
        }
    }

    /// Finishes a maximum over the vectors.
    #[inline(always)]
    pub fn largest(&self, partial: Lanes<T, S>) -> Lanes<T, S> {
        match self.layout {
            Layout::Across => partial,
            Layout::Along => self.splat(partial.largest()),
        }
    }

    /// Finishes a minimum over the vectors.
    #[inline(always)]
    pub fn smallest(&self, partial: Lanes<T, S>) -> Lanes<T, S> {
        -self.largest(-partial)
    }

    /// Finishes an "or" over the vectors.
    #[inline(always)]
    pub fn any(&self, partial: Flags<T, S>) -> Flags<T, S> {
        match self.layout {
            Layout::Across => partial,
            Layout::Along => Flags::splat(self.simd, partial.any()),
        }
    }

    /// The largest value of each row, and the first label that has it.
    #[inline(always)]
    pub fn argmax(&self, tile: &[Lanes<T, S>]) -> (Lanes<T, S>, Lanes<T, S>) {
        self.argmax_of(tile, None)
    }

    /// [`Tiling::argmax`] over a set of labels.
    #[inline(always)]
    pub fn argmax_among(
        &self,
        tile: &[Lanes<T, S>],
        set: &[Flags<T, S>],
    ) -> (Lanes<T, S>, Lanes<T, S>) {
        self.argmax_of(tile, Some(&set[..tile.len()]))
    }

    #[inline(always)]
    fn argmax_of(
        &self,
        tile: &[Lanes<T, S>],
        set: Option<&[Flags<T, S>]>,
    ) -> (Lanes<T, S>, Lanes<T, S>) {
        let mut argmax = Argmax::new(self);
        for (j, &value) in tile.iter().enumerate() {
            argmax.push(match set {
                Some(set) => set[j].select(value, f64::NEG_INFINITY),
                None => value,
            });
        }
        argmax.finish()
    }

    /// Sets each row's `label` to −∞.
    #[inline(always)]
    pub fn strike_out(&self, tile: &mut [Lanes<T, S>], label: Lanes<T, S>) {
        for (j, value) in tile.iter_mut().enumerate() {
            *value = value.min(
                self.labels(j)
                    .eq(label)
                    .select(f64::NEG_INFINITY, f64::INFINITY),
            );
        }
    }

    /// The value of a label in one of the tile's rows.
    #[inline(always)]
    pub fn value(&self, tile: &[Lanes<T, S>], row: usize, label: usize) -> T {
        match self.layout {
            Layout::Across => tile[label].as_slice()[row],
            Layout::Along => Lanes::flatten(tile)[label],
        }
    }

    #[inline(always)]
    pub fn value_mut<'t>(
        &self,
        tile: &'t mut [Lanes<T, S>],
        row: usize,
        label: usize,
    ) -> &'t mut T {
        match self.layout {
            Layout::Across => &mut tile[label].as_mut_slice()[row],
            Layout::Along => &mut Lanes::flatten_mut(tile)[label],
        }
    }

    /// The tile's rows whose lanes are among these bits.
    #[inline(always)]
    pub fn rows_of(&self, lanes: u64) -> impl Iterator<Item = usize> + use<T, S> {
        let rows = if self.layout == Layout::Along {
            lanes & 1
        } else {
            lanes
        };
        (0..(u64::BITS - rows.leading_zeros()) as usize).filter(move |row| rows >> row & 1 == 1)
    }

    /// Fails at the first value that `is_bad`, with a message made from its row, label and value.
    /// For use after a vector test has found that there is one.
    #[cold]
    pub fn blame(
        &self,
        tile: &[Lanes<T, S>],
        claim: &Claim,
        is_bad: impl Fn(f64) -> bool,
        message: impl Fn(usize, usize, f64) -> String,
    ) -> Result<()> {
        for (i, row) in claim.rows().enumerate() {
            for label in 0..self.n_labels {
                let value = self.value(tile, i, label).widen();
                if is_bad(value) {
                    return Err(Error::Invalid(message(row, label, value)));
                }
            }
        }
        Ok(())
    }

    /// Fails at the first NaN or +∞.
    #[cold]
    pub fn blame_scores(&self, scores: &[Lanes<T, S>], claim: &Claim) -> Result<()> {
        let is_bad = |score: f64| score.is_nan() || score == f64::INFINITY;
        self.blame(scores, claim, is_bad, bad_score)
    }
}

/// The message for a score that is NaN or +∞.
pub fn bad_score(row: usize, label: usize, score: f64) -> String {
    format!(
        "scores holds {score} in row {row}, at label {label}: a score must be finite or -inf, so \
         look for an overflow or a missing value in the model's output"
    )
}
