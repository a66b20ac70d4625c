//! The mask of a tile.

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64, u64x2};

use super::{Layout, Tiling};
use crate::Result;
use crate::array::{Allowed, BitReader, Bits};
use crate::driver::Claim;
use crate::simd::{Flags, Isa, Lanes, Real, simd};

/// Short rows' masks are read this many at a time, a multiple of any tile's rows.
const WINDOW_ROWS: usize = 256;

/// Up to here, the masks of four rows lie within eight bytes.
const MAX_LABELS_SHUFFLED: usize = 16;

/// One mask's rows, a tile at a time.
pub struct MaskTile<'a, T: Real, S: Isa> {
    tiling: Tiling<T, S>,
    allowed: &'a Allowed<'a>,
    /// The rows in `bits`.
    window: Range<usize>,
    bits: Bits,
    /// The tile's first row, counted from the window's.
    first_row: usize,
    /// Across the lanes, for each tile of the window: 32 labels of a row in the bits of its lane.
    words: Vec<Lanes<T, S>>,
}

/// A loaded mask, for a loop to keep in registers.
#[derive(Clone, Copy)]
pub struct Mask<'a, T: Real, S: Isa> {
    simd: S,
    layout: Layout,
    /// From the tile's first on.
    words: &'a [Lanes<T, S>],
    first_word: &'a Lanes<T, S>,
    bits: BitReader<'a>,
}

/// A vector is quicker to fill from memory than from a number just computed.
static SINGLE_BITS: [u64; 32] = {
    let (mut bits, mut i) = ([0; 32], 0);
    while i < 32 {
        bits[i] = 1 << i;
        i += 1;
    }
    bits
};

impl<T: Real, S: Isa> Mask<'_, T, S> {
    /// The allowed lanes of vector `j`. Padding is never allowed.
    #[inline(always)]
    pub fn get(&self, j: usize) -> Flags<T, S> {
        self.get_in(self.layout, j)
    }

    /// [`Mask::get`] without a branch, for a loop that knows the layout as a constant.
    #[inline(always)]
    pub fn get_in(&self, layout: Layout, j: usize) -> Flags<T, S> {
        match layout {
            Layout::Across => {
                // The first 32 labels need no arithmetic on the index, and no check of it.
                let (word, bit) = match SINGLE_BITS.get(j) {
                    Some(bit) => (self.first_word, bit),
                    None => (&self.words[j / 32], &SINGLE_BITS[j % 32]),
                };
                word.shares_bit(Lanes::splat_bits(self.simd, *bit))
            }
            Layout::Along => Flags::from_bits(self.simd, self.bits.at_byte(j * (T::LANES / 8))),
        }
    }
}

impl<'a, T: Real, S: Isa> MaskTile<'a, T, S> {
    #[inline(always)]
    pub fn new(tiling: Tiling<T, S>, allowed: &'a Allowed<'a>) -> Self {
        Self {
            tiling,
            allowed,
            window: 0..0,
            bits: Bits::default(),
            first_row: 0,
            words: vec![tiling.splat(0.0)],
        }
    }

    /// Changes the length of the rows, which only [`Allowed::All`] leaves open.
    #[inline(always)]
    pub fn resize(&mut self, n_labels: usize) {
        (self.tiling.n_labels, self.window) = (n_labels, 0..0);
    }

    #[inline(always)]
    pub fn load(&mut self, claim: &Claim) -> Result<()> {
        if self.allowed.repeats() && !self.window.is_empty() {
            return Ok(());
        }
        let rows = claim.rows();
        let is_tile_of_window = self.window.contains(&rows.start)
            && (rows.start - self.window.start).is_multiple_of(T::LANES)
            && rows.end == self.window.end.min(rows.start + T::LANES);
        if !is_tile_of_window {
            Self::read_window(self.tiling.simd, self, rows.clone())?;
        }
        self.first_row = rows.start - self.window.start;
        Ok(())
    }

    #[simd]
    fn read_window(simd: S, this: &mut Self, mut rows: Range<usize>) -> Result<()> {
        let (allowed, n_labels) = (this.allowed, this.tiling.n_labels);
        let across = this.tiling.layout == Layout::Across;
        if across
            && rows.len() == T::LANES
            && let (false, Some(n_rows)) = (allowed.repeats(), allowed.n_rows())
        {
            rows.end = rows.end.next_multiple_of(WINDOW_ROWS).min(n_rows);
        }
        allowed.read(simd, rows.clone(), n_labels, &mut this.bits)?;
        this.window = rows.clone();
        if !across {
            return Ok(());
        }
        let (bits, per_tile) = (this.bits.reader(), n_labels.div_ceil(32));
        let n_vectors = rows.len().div_ceil(T::LANES) * per_tile;
        this.words.resize(n_vectors, this.tiling.splat(0.0));
        if n_labels <= MAX_LABELS_SHUFFLED
            && S::NATIVE_BYTE_SHUFFLE
            && cfg!(target_endian = "little")
        {
            shuffle_words(simd, bits, n_labels, &mut this.words);
        } else {
            gather_words(bits, n_labels, &mut this.words);
        }
        let last_lane = (rows.len() - 1) % T::LANES;
        for vector in &mut this.words[n_vectors - per_tile..] {
            let words = &mut vector.as_mut_slice()[last_lane..];
            words.fill(words[0]);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn loaded(&self) -> Mask<'_, T, S> {
        let Tiling {
            simd,
            layout,
            n_labels,
            ..
        } = self.tiling;
        let per_tile = n_labels.div_ceil(32);
        let words = match layout {
            Layout::Across => &self.words[self.first_row / T::LANES * per_tile..],
            Layout::Along => &self.words,
        };
        Mask {
            simd,
            layout,
            words,
            first_word: &words[0],
            bits: self.bits.reader(),
        }
    }

    /// See [`Mask::get`].
    #[inline(always)]
    pub fn get(&self, j: usize) -> Flags<T, S> {
        self.loaded().get(j)
    }

    #[inline(always)]
    pub fn tiling(&self) -> &Tiling<T, S> {
        &self.tiling
    }

    /// Whether row `row` of the tile allows this label.
    pub fn allows(&self, row: usize, label: usize) -> bool {
        let row = if self.allowed.repeats() { 0 } else { row };
        let start = (self.first_row + row) * self.tiling.n_labels;
        self.bits.any(start + label, 1)
    }

    /// Whether row `row` of the tile allows any label.
    pub fn allows_any(&self, row: usize) -> bool {
        let n_labels = self.tiling.n_labels;
        let row = if self.allowed.repeats() { 0 } else { row };
        self.bits.any((self.first_row + row) * n_labels, n_labels)
    }
}

/// Gives each lane its row's bits. A tile's masks are whole bytes, so a lane finds its own at the
/// same place in every tile.
#[inline(always)]
fn gather_words<T: Real, S: Isa>(bits: BitReader, n_labels: usize, words: &mut [Lanes<T, S>]) {
    let (per_tile, tile_bytes) = (n_labels.div_ceil(32), T::LANES / 8 * n_labels);
    for i in 0..per_tile {
        for lane in 0..T::LANES {
            let position = lane * n_labels + 32 * i;
            let (mut byte, mut index) = (position / 8, i);
            while let Some(vector) = words.get_mut(index) {
                vector.as_mut_slice()[lane] = T::with_bits(bits.at_byte(byte) >> (position % 8));
                (byte, index) = (byte + tile_bytes, index + per_tile);
            }
        }
    }
}

/// [`gather_words`] with one load for each quarter of a vector, whose lanes then pick their bytes.
#[inline(always)]
fn shuffle_words<T: Real, S: Isa>(
    simd: S,
    bits: BitReader,
    n_labels: usize,
    words: &mut [Lanes<T, S>],
) {
    let starts = [0, 1, 2, 3].map(|quarter| quarter * T::LANES / 4 * n_labels / 8);
    let shifts = Lanes::<T, S>::from_fn(simd, |lane| T::with_bits((lane * n_labels % 8) as u64));
    let picks = Lanes::<T, S>::from_fn(simd, |lane| {
        let first = lane * n_labels / 8 - starts[4 * lane / T::LANES];
        T::with_bits(0x0302_0100 + 0x0101_0101 * first as u64)
    });
    for (tile, vector) in words.iter_mut().enumerate() {
        let mut quarters = [u64x2::splat(simd, 0); 4];
        for (quarter, start) in quarters.iter_mut().zip(starts) {
            *quarter = u64x2::splat(simd, bits.at_byte(tile * T::LANES / 8 * n_labels + start));
        }
        let [a, b, c, d] = quarters;
        let bytes: u8x64<S> = a.combine(b).combine(c.combine(d)).bitcast();
        *vector = Lanes::from_bits(picks.pick_bytes(bytes).to_bits() >> shifts.to_bits());
    }
}
