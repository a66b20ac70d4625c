//! The tile of scores and mask that the masking and learning kernels share.

use super::gather::{Gather, ShortRow};
use crate::array::{Allowed, Lists, Target, View};
use crate::driver::{Claim, Run, Workload};
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real, prefetch, simd};
use crate::tile::{Layout, MaskTile, Tiling, Transfer};
use crate::{Error, Infeasible, Result, dispatch};

/// Scores and their masks, with the same rows.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    pub scores: View<'a>,
    pub allowed: Allowed<'a>,
    pub infeasible: Infeasible,
}

/// What to compute from each tile of a [`Batch`].
pub(crate) trait Kernel: Sync {
    /// 2 for a kernel that uses [`ScoreTile::spare`].
    const N_BUFFERS: usize = 1;
    /// Set by a kernel to which a forbidden label is just one that scores −∞, and which writes no
    /// rows. Under lists of allowed labels, its tiles then hold [short rows](super::gather).
    const GATHER: Option<Gather> = None;

    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()>;
}

impl Batch<'_> {
    /// Runs a kernel in the precision of the scores.
    pub(crate) fn run(&self, run: &Run, kernel: &impl Kernel) -> Result<()> {
        if self.scores.dtype().computes_in_f32() {
            self.run_in::<f32, _>(run, kernel)
        } else {
            self.run_in::<f64, _>(run, kernel)
        }
    }

    /// Whether `out` is the very memory of the scores.
    pub(crate) fn is_overwritten_by(&self, out: &Target) -> bool {
        self.scores.n_rows() > 0 && self.scores.address(0) == out.address(0)
    }

    /// Runs a kernel that writes rows to `out`. If that would overwrite the scores, `check` first
    /// makes the kernel's checks on every row, so that an error loses nothing.
    pub(crate) fn run_checked(
        &self,
        run: &Run,
        check: &impl Kernel,
        kernel: &impl Kernel,
        out: &Target,
    ) -> Result<()> {
        // A kernel checks a row before it writes it.
        if self.scores.n_rows() > 1 && self.is_overwritten_by(out) {
            self.run(run, check)?;
        }
        self.run(run, kernel)
    }

    pub(crate) fn run_in<T: Real, K: Kernel>(&self, run: &Run, kernel: &K) -> Result<()> {
        let level = run.level;
        run.rows(self.workload::<T>(K::GATHER, K::N_BUFFERS), |claims| {
            dispatch!(level, simd => {
                let mut tile = ScoreTile::<T, _>::gathering(simd, self, K::GATHER);
                claims.try_for_each(|mut claim| {
                    tile.gather(&claim);
                    kernel.apply(&mut tile, &mut claim)
                })
            })
        })?;
        Ok(())
    }

    /// The work of the tiles of [`ScoreTile::gathering`].
    fn workload<T: Real>(&self, gather: Option<Gather>, n_buffers: usize) -> Workload {
        let (n_rows, n_labels) = (self.scores.n_rows(), self.scores.row_len());
        match gather.zip(self.lists_to_gather()) {
            Some((gather, lists)) => gather.workload::<T>(lists, &self.scores, n_buffers),
            None => Layout::for_labels(n_labels).workload::<T>(n_rows, n_labels, n_buffers),
        }
    }

    /// Rows that lie across the lanes are short already.
    fn lists_to_gather(&self) -> Option<&Lists<'_>> {
        match (&self.allowed, Layout::for_labels(self.scores.row_len())) {
            (Allowed::Listed(lists), Layout::Along) if !lists.forbids => Some(lists),
            _ => None,
        }
    }
}

pub(crate) struct ScoreTile<'a, T: Real, S: Isa> {
    pub tiling: Tiling<T, S>,
    /// The scores once loaded; kernels then work in place.
    pub values: Vec<Lanes<T, S>>,
    /// Empty until a kernel needs it.
    pub spare: Vec<Lanes<T, S>>,
    pub mask: MaskTile<'a, T, S>,
    pub batch: &'a Batch<'a>,
    transfer: Transfer<T, S>,
    /// If there is one, the tiling, the values and the mask are its own.
    pub(super) short: Option<ShortRow<'a, T>>,
}

impl<T: Real, S: Isa> ExtractToken for ScoreTile<'_, T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tiling.simd
    }
}

/// Memory that will be needed next, fetched while the exponentials keep the CPU busy.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    scores: *const u8,
    out: *const u8,
    mask: *const u8,
    /// The bytes of the mask for each vector.
    mask_step: usize,
}

impl Upcoming {
    /// Fetches the share of vector `j`.
    #[inline(always)]
    pub fn fetch(self, j: usize) {
        self.fetch_scores(j);
        self.fetch_rest(j);
    }

    /// A kernel that memory bounds calls this in the first half of its exponentials, and
    /// [`Upcoming::fetch_rest`] in the second, so that memory never idles.
    #[inline(always)]
    pub fn fetch_scores(self, j: usize) {
        prefetch(self.scores.wrapping_add(64 * j));
    }

    #[inline(always)]
    pub fn fetch_rest(self, j: usize) {
        prefetch(self.out.wrapping_add(64 * j));
        prefetch(self.mask.wrapping_add(self.mask_step * j));
    }
}

impl<'a, T: Real, S: Isa> ScoreTile<'a, T, S> {
    pub fn new(tiling: Tiling<T, S>, batch: &'a Batch<'a>) -> Self {
        Self {
            tiling,
            values: tiling.filled(f64::NEG_INFINITY),
            spare: Vec::new(),
            mask: MaskTile::new(tiling, &batch.allowed),
            batch,
            transfer: Transfer::new(tiling),
            short: None,
        }
    }

    /// A tile for short rows if the batch has lists for them, and otherwise for whole rows. Each
    /// claim starts with [`ScoreTile::gather`].
    fn gathering(simd: S, batch: &'a Batch<'a>, gather: Option<Gather>) -> Self {
        let Some((gather, lists)) = gather.zip(batch.lists_to_gather()) else {
            let n_labels = batch.scores.row_len();
            return Self::new(
                Tiling::new(simd, Layout::for_labels(n_labels), n_labels),
                batch,
            );
        };
        let tiling = Tiling::new(simd, Layout::Along, 1);
        Self {
            mask: MaskTile::new(tiling, &Allowed::All),
            short: Some(ShortRow::new(gather, lists, &batch.scores)),
            ..Self::new(tiling, batch)
        }
    }

    /// Fetches the short row, if the tile is for those, and takes on its length.
    #[inline(always)]
    fn gather(&mut self, claim: &Claim) {
        let Some(short) = &mut self.short else {
            return;
        };
        short.load(claim.rows().start);
        self.tiling.n_labels = short.scores.len();
        self.mask.resize(self.tiling.n_labels);
        self.values.resize(self.tiling.n_vectors(), self.values[0]);
    }

    /// The label of the score at a place in the tile's row. −1 stays.
    #[inline(always)]
    pub fn label(&self, place: i64) -> i64 {
        match &self.short {
            Some(short) if place >= 0 => short.label(place as usize) as i64,
            _ => place,
        }
    }

    /// In a long row, the tile's score of a label, unless that is negative or was left out.
    #[inline(always)]
    pub fn score_mut(&mut self, label: i32) -> Option<&mut T> {
        let label = u32::try_from(label).ok()?;
        let place = match &self.short {
            Some(short) => short.place(label)?,
            None => label as usize,
        };
        Lanes::flatten_mut(&mut self.values).get_mut(place)
    }

    /// Writes the [`ScoreTile::label`] of a place for each row.
    #[inline(always)]
    pub fn write_labels(&self, out: &Target, claim: &mut Claim, places: Lanes<T, S>) {
        match self.short {
            Some(_) => out.write(claim, &[self.label(places.as_slice()[0].widen() as i64)]),
            None => out.write_labels(claim, places),
        }
    }

    /// Loads the tile, unchecked. `visit` gets each vector of scores, with `pad` for padding, and
    /// its mask, and returns what to keep in the tile, if anything.
    #[inline(always)]
    pub fn load(
        &mut self,
        claim: &Claim,
        pad: f64,
        mut visit: impl FnMut(Lanes<T, S>, Flags<T, S>) -> Option<Lanes<T, S>>,
    ) -> Result<()> {
        self.mask.load(claim)?;
        let mask = self.mask.loaded();
        let short = self.short.as_ref().map(ShortRow::view);
        self.transfer.load_through(
            short.as_deref().unwrap_or(&self.batch.scores),
            claim,
            &mut self.values,
            pad,
            #[inline(always)]
            |layout, j, scores| visit(scores, mask.get_in(layout, j)),
        );
        Ok(())
    }

    /// [`ScoreTile::load`] with −∞ at forbidden labels. Returns whether there may be a NaN or +∞
    /// among the others, for [`ScoreTile::check`].
    #[inline(always)]
    pub fn scan_masked(
        &mut self,
        claim: &Claim,
        mut visit: impl FnMut(Lanes<T, S>) -> Option<Lanes<T, S>>,
    ) -> Result<bool> {
        // Either leaves its mark on a sum, which is cheaper than a test of each score.
        let mut sum = self.tiling.splat(0.0);
        self.load(
            claim,
            f64::NEG_INFINITY,
            #[inline(always)]
            |scores, allowed| {
                let masked = allowed.select(scores, f64::NEG_INFINITY);
                sum += masked;
                visit(masked)
            },
        )?;
        Ok(!sum.lt(f64::INFINITY).all())
    }

    /// Loads the scores with −∞ at forbidden labels, and returns the top score of each row and
    /// whether the row is feasible. A rejected row is all −∞, with a top score of 0.
    #[inline(always)]
    pub fn load_masked(&mut self, claim: &Claim) -> Result<(Lanes<T, S>, Flags<T, S>)> {
        let mut top = self.tiling.splat(f64::NEG_INFINITY);
        let suspect = self.scan_masked(
            claim,
            #[inline(always)]
            |masked| {
                top = top.max(masked);
                Some(masked)
            },
        )?;
        let top = self.tiling.largest(top);
        let feasible = self.check(suspect, top, claim)?;
        Ok((feasible.keep(top), feasible))
    }

    /// Fails at the first row that is invalid, or infeasible and not to be rejected. Returns which
    /// rows are feasible.
    #[inline(always)]
    pub fn check(&mut self, suspect: bool, top: Lanes<T, S>, claim: &Claim) -> Result<Flags<T, S>> {
        let feasible = top.gt(f64::NEG_INFINITY);
        if suspect {
            Self::blame(self, feasible, claim)?;
        }
        self.require(feasible, claim)?;
        Ok(feasible)
    }

    /// Loads the masked scores again, and fails if one is NaN or +∞.
    #[cold]
    #[inline(never)]
    #[simd]
    fn blame(tile: &mut Self, feasible: Flags<T, S>, claim: &Claim) -> Result<()> {
        if let Some(short) = &tile.short {
            return short.check_scores();
        }
        tile.transfer
            .load(&tile.batch.scores, claim, &mut tile.values);
        let mut valid = Flags::splat(tile.token(), true);
        for (j, value) in tile.values.iter_mut().enumerate() {
            *value = tile.mask.get(j).select(*value, f64::NEG_INFINITY);
            valid &= value.lt(f64::INFINITY);
        }
        let Some(lane) = (!valid).first() else {
            return Ok(());
        };
        if tile.tiling.layout == Layout::Across {
            // An infeasible row before the invalid one comes first.
            tile.require(
                feasible | Flags::from_bits(tile.token(), u64::MAX << lane),
                claim,
            )?;
        }
        tile.tiling.blame_scores(&tile.values, claim)
    }

    /// Fails at the first row that isn't feasible, unless such rows are to be rejected.
    #[inline(always)]
    pub fn require(&self, feasible: Flags<T, S>, claim: &Claim) -> Result<()> {
        match (!feasible).first() {
            Some(i) if self.batch.infeasible == Infeasible::Raise => {
                let row = claim.rows().start + i;
                let lists_none = self.short.as_ref().is_some_and(|row| row.listed.is_empty());
                Err(match self.mask.allows_any(i) && !lists_none {
                    true => Error::nothing_possible(row),
                    false => Error::nothing_allowed(row),
                })
            }
            _ => Ok(()),
        }
    }

    /// The next tile's scores and mask, and this tile's rows of `out`.
    #[inline(always)]
    pub fn upcoming(&self, claim: &Claim, out: Option<&Target>) -> Upcoming {
        let scores = match &self.short {
            // It has fetched the next row's scores itself.
            Some(short) => short.scores.as_ptr().cast(),
            None => self.batch.scores.address(claim.rows().end),
        };
        let out = out.map_or(scores, |out| out.address(claim.rows().start));
        let (mask, mask_step) = match &self.batch.allowed {
            Allowed::Flags(flags) => (flags.address(claim.rows().end), T::LANES),
            _ => (scores, 0),
        };
        Upcoming {
            scores,
            out,
            mask,
            mask_step,
        }
    }

    /// Writes what `finish` makes of each vector and its mask.
    #[inline(always)]
    pub fn store(
        &mut self,
        out: &Target,
        claim: &mut Claim,
        finish: impl Fn(Lanes<T, S>, Flags<T, S>) -> Lanes<T, S>,
    ) {
        let mask = self.mask.loaded();
        self.transfer.store_through(
            &mut self.values,
            out,
            claim,
            #[inline(always)]
            |layout, j, values| finish(values, mask.get_in(layout, j)),
        );
    }
}
