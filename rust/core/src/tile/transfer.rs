//! Moving rows between arrays and tiles.

use super::{Layout, Tiling};
use crate::array::{Target, View};
use crate::driver::Claim;
use crate::simd::{ExtractToken, Isa, Lanes, Real, simd};

/// A worker's loader and storer.
pub struct Transfer<T: Real, S: Isa> {
    tiling: Tiling<T, S>,
    /// The rows of an array that can't be used where they lie.
    staging: Vec<T>,
}

impl<T: Real, S: Isa> ExtractToken for Transfer<T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tiling.simd
    }
}

impl<T: Real, S: Isa> Transfer<T, S> {
    pub fn new(tiling: Tiling<T, S>) -> Self {
        let staging = Vec::new();
        Self { tiling, staging }
    }

    /// Loads the claimed rows. The padding of the tile keeps its values.
    #[inline(always)]
    pub fn load(&mut self, view: &View, claim: &Claim, tile: &mut [Lanes<T, S>]) {
        let rows = claim.rows();
        if self.tiling.layout == Layout::Along {
            view.read(
                rows.start,
                0,
                &mut Lanes::flatten_mut(tile)[..view.row_len()],
            );
        } else if rows.len() == T::LANES {
            to_columns(self.token(), view.values(claim, &mut self.staging), tile);
        } else {
            let row_len = view.row_len();
            self.staging.resize(T::LANES * row_len, T::default());
            view.read(rows.start, 0, &mut self.staging[..rows.len() * row_len]);
            for i in rows.len() * row_len..self.staging.len() {
                self.staging[i] = self.staging[i - row_len];
            }
            to_columns(self.token(), &self.staging, tile);
        }
    }

    /// Loads any rows across the lanes, one for each.
    pub fn load_picked(&mut self, view: &View, rows: &[usize], tile: &mut [Lanes<T, S>]) {
        self.staging.resize(T::LANES * view.row_len(), T::default());
        for (&row, staged) in rows.iter().zip(self.staging.chunks_mut(view.row_len())) {
            view.read(row, 0, staged);
        }
        to_columns(self.token(), &self.staging, tile);
    }

    /// Loads an array that has one value for each row.
    #[inline(always)]
    pub fn load_per_row(&mut self, view: &View, claim: &Claim) -> Lanes<T, S> {
        let simd = self.token();
        let values = view.values(claim, &mut self.staging);
        Lanes::from_fn(simd, |lane| values[lane.min(values.len() - 1)])
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, tile: &[Lanes<T, S>], target: &Target, claim: &mut Claim) {
        let len = claim.rows().len() * target.row_len();
        if self.tiling.layout == Layout::Along {
            target.write(claim, &Lanes::flatten(tile)[..len]);
        } else if claim.rows().len() == T::LANES
            && let Some(rows) = target.borrow(claim)
        {
            to_rows(self.token(), tile, rows);
        } else {
            self.staging.resize(T::LANES * tile.len(), T::default());
            to_rows(self.token(), tile, &mut self.staging);
            target.write(claim, &self.staging[..len]);
        }
    }
}

#[simd]
fn to_columns<T: Real, S: Isa>(simd: S, rows: &[T], tile: &mut [Lanes<T, S>]) {
    T::to_columns(simd, rows, tile);
}

#[simd]
fn to_rows<T: Real, S: Isa>(_: S, tile: &[Lanes<T, S>], rows: &mut [T]) {
    T::to_rows(tile, rows);
}

impl Target<'_> {
    /// Writes one value for each claimed row.
    #[inline(always)]
    pub(crate) fn write_lanes<T: Real, S: Isa>(&self, claim: &mut Claim, values: Lanes<T, S>) {
        self.write(claim, &values.as_slice()[..claim.rows().len()]);
    }

    /// Writes one whole number for each claimed row, as `i64`.
    #[inline(always)]
    pub(crate) fn write_labels<T: Real, S: Isa>(&self, claim: &mut Claim, labels: Lanes<T, S>) {
        let mut numbers = [0i64; 16];
        for (number, label) in numbers.iter_mut().zip(labels.as_slice()) {
            *number = label.widen() as i64;
        }
        self.write(claim, &numbers[..claim.rows().len()]);
    }
}
