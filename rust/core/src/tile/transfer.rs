//! Moving rows between arrays and tiles.

use super::{Layout, Tiling};
use crate::array::{Dtype, Target, View};
use crate::driver::Claim;
use crate::simd::{
    ExtractToken, F64, Isa, Lanes, Real, for_widened_columns, prefetch_stream, simd, store_whole,
};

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
        } else if rows.len() == T::LANES
            && let Some(singles) = Self::borrow_narrower(view, claim)
        {
            singles_to_columns(self.token(), singles, tile);
        } else if rows.len() == T::LANES {
            to_columns(self.token(), view.values(claim, &mut self.staging), tile);
        } else {
            let row_len = view.row_len();
            self.staging.resize(T::LANES * row_len, T::default());
            view.read(rows.start, 0, &mut self.staging[..rows.len() * row_len]);
            let (last, mut end) = ((rows.len() - 1) * row_len, rows.len() * row_len);
            while end < self.staging.len() {
                let n_copied = (end - last).min(self.staging.len() - end);
                self.staging.copy_within(last..last + n_copied, end);
                end += n_copied;
            }
            to_columns(self.token(), &self.staging, tile);
        }
    }

    /// [`Transfer::load`], with `visit` turning each vector into what the tile keeps, if anything.
    /// Rows mostly go straight from the array through `visit`, which saves a pass. Padding reads
    /// as `pad`. `visit` is also told the layout, which each of these loops knows as a constant.
    #[inline(always)]
    pub fn load_through(
        &mut self,
        view: &View,
        claim: &Claim,
        tile: &mut [Lanes<T, S>],
        pad: f64,
        mut visit: impl FnMut(Layout, usize, Lanes<T, S>) -> Option<Lanes<T, S>>,
    ) {
        let (simd, last) = (self.token(), tile.len() - 1);
        if self.has_row_in_every_lane(claim) {
            let stream = view.address(claim.rows().start);
            let rows = view.values(claim, &mut self.staging);
            let tile = &mut tile[..rows.len() / T::LANES];
            return T::for_columns(
                simd,
                rows,
                #[inline(always)]
                |j, values| {
                    prefetch_stream(stream.wrapping_add(64 * j));
                    if let Some(visited) = visit(Layout::Across, j, values) {
                        tile[j] = visited;
                    }
                },
            );
        }
        tile[last] = Lanes::splat(simd, pad);
        let mut n_direct = 0;
        if self.tiling.layout == Layout::Along
            && let Some(row) = view.borrow_reals::<T>(claim)
        {
            let (whole, rest) = row.split_at(last * T::LANES);
            tile[last].as_mut_slice()[..rest.len()].copy_from_slice(rest);
            for j in 0..last {
                let values = &whole[j * T::LANES..][..T::LANES];
                prefetch_stream(values.as_ptr().cast());
                if let Some(visited) = visit(Layout::Along, j, Lanes::load(simd, values)) {
                    tile[j] = visited;
                }
            }
            n_direct = last;
        } else {
            self.load(view, claim, tile);
        }
        for (j, kept) in (n_direct..).zip(&mut tile[n_direct..]) {
            if let Some(visited) = visit(self.tiling.layout, j, *kept) {
                store_whole();
                *kept = visited;
            }
        }
    }

    /// The claimed rows, if they lie as a slice of `f32` would and the tile is wider.
    #[inline(always)]
    fn borrow_narrower<'c>(view: &'c View, claim: &'c Claim) -> Option<&'c [f32]> {
        match size_of::<T>() == 8 && view.dtype() == Dtype::F32 {
            true => view.borrow(claim),
            false => None,
        }
    }

    #[inline(always)]
    fn has_row_in_every_lane(&self, claim: &Claim) -> bool {
        self.tiling.layout == Layout::Across && claim.rows().len() == T::LANES
    }

    /// The tile's rows, one after another.
    #[inline(always)]
    pub fn rows_of<'a>(&'a mut self, tile: &'a [Lanes<T, S>]) -> &'a [T] {
        if self.tiling.layout == Layout::Along {
            return Lanes::flatten(tile);
        }
        self.staging.resize(T::LANES * tile.len(), T::default());
        to_rows(self.token(), tile, &mut self.staging);
        &self.staging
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

    /// Stores what `finish` makes of each vector, mostly straight into the array. What the tile
    /// then holds is arbitrary.
    #[inline(always)]
    pub(crate) fn store_through(
        &mut self,
        tile: &mut [Lanes<T, S>],
        target: &Target,
        claim: &mut Claim,
        finish: impl Fn(Layout, usize, Lanes<T, S>) -> Lanes<T, S>,
    ) {
        let last = tile.len() - 1;
        if self.tiling.layout == Layout::Along
            && let Some(row) = target.borrow::<T>(claim)
        {
            let (whole, rest) = row.split_at_mut(last * T::LANES);
            for j in 0..last {
                let values = &mut whole[j * T::LANES..][..T::LANES];
                prefetch_stream(values.as_ptr().cast());
                finish(Layout::Along, j, tile[j]).store(values);
            }
            let finished = finish(Layout::Along, last, tile[last]);
            return rest.copy_from_slice(&finished.as_slice()[..rest.len()]);
        }
        if self.has_row_in_every_lane(claim)
            && let Some(rows) = target.borrow::<T>(claim)
        {
            let tile = &tile[..rows.len() / T::LANES];
            return T::from_columns(
                rows,
                #[inline(always)]
                |j| finish(Layout::Across, j, tile[j]),
            );
        }
        for (j, kept) in tile.iter_mut().enumerate() {
            *kept = finish(self.tiling.layout, j, *kept);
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

impl<S: Isa> Transfer<f64, S> {
    /// [`Transfer::load_through`] for an array that is often of `f32`, which then needs no copy
    /// either. `visit` always gives a vector to keep.
    #[inline(always)]
    pub fn load_widening(
        &mut self,
        view: &View,
        claim: &Claim,
        tile: &mut [F64<S>],
        pad: f64,
        mut visit: impl FnMut(Layout, usize, F64<S>) -> F64<S>,
    ) {
        let simd = self.token();
        match Self::borrow_narrower(view, claim) {
            Some(row) if self.tiling.layout == Layout::Along => {
                let (whole, rest) = row.as_chunks();
                for (j, (kept, eight)) in tile.iter_mut().zip(whole).enumerate() {
                    prefetch_stream(eight.as_ptr().cast());
                    *kept = visit(Layout::Along, j, f32::load_widened(simd, eight));
                }
                if let Some(kept) = tile.get_mut(whole.len()) {
                    let values =
                        F64::from_fn(simd, |lane| rest.get(lane).map_or(pad, |x| x.widen()));
                    *kept = visit(Layout::Along, whole.len(), values);
                }
            }
            Some(rows) if self.has_row_in_every_lane(claim) => {
                let tile = &mut tile[..rows.len() / 8];
                for_widened_columns(
                    simd,
                    rows,
                    #[inline(always)]
                    |j, values| {
                        prefetch_stream(rows.as_ptr().wrapping_add(8 * j).cast());
                        tile[j] = visit(Layout::Across, j, values);
                    },
                );
            }
            _ => self.load_through(
                view,
                claim,
                tile,
                pad,
                #[inline(always)]
                |layout, j, values| Some(visit(layout, j, values)),
            ),
        }
    }
}

#[simd]
fn to_columns<T: Real, S: Isa>(simd: S, rows: &[T], tile: &mut [Lanes<T, S>]) {
    T::to_columns(simd, rows, tile);
}

#[simd]
fn singles_to_columns<T: Real, S: Isa>(simd: S, rows: &[f32], tile: &mut [Lanes<T, S>]) {
    T::singles_to_columns(simd, rows, tile);
}

#[simd]
fn to_rows<T: Real, S: Isa>(_: S, tile: &[Lanes<T, S>], rows: &mut [T]) {
    T::to_rows(tile, rows);
}

impl Target<'_> {
    /// Writes one value for each claimed row.
    #[inline(always)]
    pub(crate) fn write_lanes<T: Real, S: Isa>(&self, claim: &mut Claim, values: Lanes<T, S>) {
        match self.borrow(claim) {
            Some(target) if target.len() == T::LANES => values.store(target),
            _ => self.write(claim, &values.as_slice()[..claim.rows().len()]),
        }
    }

    /// Writes one whole number for each claimed row, as `i64`.
    #[inline(always)]
    pub(crate) fn write_labels<T: Real, S: Isa>(&self, claim: &mut Claim, labels: Lanes<T, S>) {
        // Adding this leaves a whole number in the lowest bits. Unlike a cast, that is vectorised.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let mut numbers = [0i64; 16];
        for (number, label) in numbers.iter_mut().zip(labels.as_slice()) {
            *number = (label.widen() + ROUNDER).to_bits() as i64 - ROUNDER.to_bits() as i64;
        }
        match self.borrow(claim) {
            Some(target) if target.len() == T::LANES => {
                target.copy_from_slice(&numbers[..T::LANES])
            }
            _ => self.write(claim, &numbers[..claim.rows().len()]),
        }
    }
}
