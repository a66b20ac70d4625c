//! For each row of a tile, the recalibration that was fitted without its fold.

use super::folds::{Folds, N_FOLDS};
use super::recalibrated::{Parameters, Recalibration};
use super::texts::Cursor;
use crate::driver::Claim;
use crate::simd::Isa;
use crate::tile::{Layout, Tiling};

pub(super) struct HeldOut<'a, S: Isa> {
    folds: Folds<'a>,
    cursor: Option<Cursor<'a>>,
    /// By the fold of a tile's first row. Where texts are held out, for a tile within one text.
    by_fold: Vec<Recalibration<S>>,
    /// For a tile with several texts.
    mixed: Option<Recalibration<S>>,
}

impl<'a, S: Isa> HeldOut<'a, S> {
    #[inline(always)]
    pub fn new(tiling: &Tiling<f64, S>, folds: Folds<'a>, fits: &[Parameters]) -> Self {
        let cursor = folds.texts.map(|texts| texts.cursor());
        let step = usize::from(cursor.is_none());
        let mut by_fold = Vec::new();
        for first in 0..fits.len() {
            let of_row = |row: usize| &fits[(first + step * row) % N_FOLDS][..];
            by_fold.push(Recalibration::new(tiling, of_row));
        }
        let may_mix = cursor.is_some() && tiling.layout == Layout::Across;
        Self {
            folds,
            cursor,
            mixed: by_fold.first().filter(|_| may_mix).cloned(),
            by_fold,
        }
    }

    #[inline(always)]
    pub fn for_tile(&mut self, simd: S, claim: &Claim) -> &Recalibration<S> {
        let (first, mut rest) = (claim.rows().start, claim.rows());
        let Some(cursor) = &mut self.cursor else {
            return &self.by_fold[self.folds.of_unit(first)];
        };
        while let Some((text, lanes)) = cursor.next_piece(simd, first, &mut rest) {
            let fit = &self.by_fold[self.folds.of_unit(text)];
            if rest.is_empty() && lanes.to_bits() & 1 == 1 {
                return fit;
            }
            self.mixed
                .as_mut()
                .expect("rows lie across")
                .copy_lanes(fit, lanes);
        }
        self.mixed.as_ref().expect("rows lie across")
    }
}
