//! The mask of a tile.

use std::ops::Range;

use super::{Layout, Tiling};
use crate::Result;
use crate::array::{Allowed, Bits};
use crate::driver::Claim;
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real};

/// Short rows' masks are read this many at a time, a multiple of any tile's rows.
const WINDOW_ROWS: usize = 256;

/// One mask's rows, a tile at a time.
pub struct MaskTile<'a, T: Real, S: Isa> {
    tiling: Tiling<T, S>,
    allowed: &'a Allowed<'a>,
    /// The rows in `bits`.
    window: Range<usize>,
    bits: Bits,
    /// Where the tile's rows start in `bits`.
    start: usize,
    /// Across the lanes: 32 labels of each row in the bits of its lane.
    words: Vec<Lanes<T, S>>,
}

/// A loaded mask, for a loop to keep in registers.
#[derive(Clone, Copy)]
pub struct Mask<'a, T: Real, S: Isa> {
    /// Empty unless the rows lie across the lanes.
    words: &'a [Lanes<T, S>],
    bits: &'a [u64],
    /// How far each lane's bit lies below the sign.
    lane_shifts: Lanes<T, S>,
}

impl<T: Real, S: Isa> Mask<'_, T, S> {
    const SIGN: usize = 8 * size_of::<T>() - 1;

    /// The allowed lanes of vector `j`. Padding is never allowed.
    #[inline(always)]
    pub fn get(&self, j: usize) -> Flags<T, S> {
        let in_sign = if self.words.is_empty() {
            let position = j * T::LANES;
            let word = self.bits[position / 64] >> (position % 64);
            Lanes::<T, S>::splat_bits(self.lane_shifts.token(), word).to_bits()
                << self.lane_shifts.to_bits()
        } else {
            self.words[j / 32].to_bits() << (Self::SIGN - j % 32) as u32
        };
        Lanes::from_bits(in_sign).has_sign_bit()
    }
}

impl<'a, T: Real, S: Isa> MaskTile<'a, T, S> {
    #[inline(always)]
    pub fn new(tiling: Tiling<T, S>, allowed: &'a Allowed<'a>) -> Self {
        let n_words = match tiling.layout {
            Layout::Across => tiling.n_labels.div_ceil(32),
            Layout::Along => 0,
        };
        Self {
            tiling,
            allowed,
            window: 0..0,
            bits: Bits::default(),
            start: 0,
            words: vec![tiling.splat(0.0); n_words],
        }
    }

    #[inline(always)]
    pub fn load(&mut self, claim: &Claim) -> Result<()> {
        let (rows, repeats) = (claim.rows(), self.allowed.repeats());
        if repeats && !self.window.is_empty() {
            return Ok(());
        }
        let Tiling { simd, n_labels, .. } = self.tiling;
        if rows.start < self.window.start || rows.end > self.window.end {
            self.window = rows.clone();
            if let (Layout::Across, false, Some(n_rows)) =
                (self.tiling.layout, repeats, self.allowed.n_rows())
            {
                self.window.end = rows.end.next_multiple_of(WINDOW_ROWS).min(n_rows);
            }
            self.allowed
                .read(simd, self.window.clone(), n_labels, &mut self.bits)?;
        }
        self.start = (rows.start - self.window.start) * n_labels;
        let last = (rows.len() - 1) * n_labels;
        for (i, word) in self.words.iter_mut().enumerate() {
            let first = self.start + 32 * i;
            *word = Lanes::from_fn(simd, |lane| {
                T::with_bits(self.bits.short_word_at(first + (lane * n_labels).min(last)))
            });
        }
        Ok(())
    }

    #[inline(always)]
    pub fn loaded(&self) -> Mask<'_, T, S> {
        let shift = |lane| T::with_bits((Mask::<T, S>::SIGN - lane) as u64);
        Mask {
            words: &self.words,
            bits: self.bits.words(),
            lane_shifts: Lanes::from_fn(self.tiling.simd, shift),
        }
    }

    /// See [`Mask::get`].
    #[inline(always)]
    pub fn get(&self, j: usize) -> Flags<T, S> {
        self.loaded().get(j)
    }

    /// Whether row `row` of the tile allows any label.
    pub fn allows_any(&self, row: usize) -> bool {
        let n_labels = self.tiling.n_labels;
        let row = if self.allowed.repeats() { 0 } else { row };
        self.bits.any(self.start + row * n_labels, n_labels)
    }
}
