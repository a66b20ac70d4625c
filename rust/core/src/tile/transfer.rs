//! Moving rows between arrays and tiles.

use super::{Layout, Tiling};
use crate::array::{Target, View};
use crate::driver::Claim;
use crate::simd::{ExtractToken, Isa, Lanes, Real, simd, store_whole};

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

    /// [`Transfer::load`], with `visit` turning each vector into what the tile keeps. A long row
    /// goes straight from the array through `visit`, which saves a pass. Padding reads as `pad`.
    #[inline(always)]
    pub fn load_through(
        &mut self,
        view: &View,
        claim: &Claim,
        tile: &mut [Lanes<T, S>],
        pad: f64,
        mut visit: impl FnMut(usize, Lanes<T, S>) -> Lanes<T, S>,
    ) {
        let (simd, last) = (self.token(), tile.len() - 1);
        tile[last] = Lanes::splat(simd, pad);
        let mut direct: &[T] = &[];
        if let (Layout::Along, Some(row)) = (self.tiling.layout, view.borrow_reals(claim)) {
            direct = &row[..last * T::LANES];
            let rest = &row[direct.len()..];
            tile[last].as_mut_slice()[..rest.len()].copy_from_slice(rest);
        } else {
            self.load(view, claim, tile);
        }
        let (head, tail) = tile.split_at_mut(direct.len() / T::LANES);
        for (j, (kept, values)) in head
            .iter_mut()
            .zip(direct.chunks_exact(T::LANES))
            .enumerate()
        {
            *kept = visit(j, Lanes::load(simd, values));
        }
        for (j, kept) in (head.len()..).zip(tail) {
            let visited = visit(j, *kept);
            store_whole();
            *kept = visited;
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

    /// Stores what `finish` makes of each vector; for a long row, straight into the array. What
    /// the tile then holds is arbitrary.
    #[inline(always)]
    pub(crate) fn store_through(
        &mut self,
        tile: &mut [Lanes<T, S>],
        target: &Target,
        claim: &mut Claim,
        finish: impl Fn(usize, Lanes<T, S>) -> Lanes<T, S>,
    ) {
        let last = tile.len() - 1;
        if let (Layout::Along, Some(row)) = (self.tiling.layout, target.borrow::<T>(claim)) {
            let (whole, rest) = row.split_at_mut(last * T::LANES);
            for (j, (values, &kept)) in whole.chunks_exact_mut(T::LANES).zip(&*tile).enumerate() {
                finish(j, kept).store(values);
            }
            return rest.copy_from_slice(&finish(last, tile[last]).as_slice()[..rest.len()]);
        }
        for (j, kept) in tile.iter_mut().enumerate() {
            *kept = finish(j, *kept);
        }
        self.store(tile, target, claim);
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
