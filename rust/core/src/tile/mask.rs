//! The mask of a tile.

use super::{Layout, Tiling};
use crate::Result;
use crate::array::{Allowed, Bits};
use crate::driver::Claim;
use crate::simd::{Flags, Isa, Lanes, Real};

/// One mask's rows, a tile at a time.
pub struct MaskTile<'a, T: Real, S: Isa> {
    tiling: Tiling<T, S>,
    allowed: &'a Allowed<'a>,
    bits: Bits,
    /// Across the lanes: 32 labels of each row in the bits of its lane.
    words: Vec<Lanes<T, S>>,
    /// A mask that all rows share is read once.
    is_final: bool,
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
            bits: Bits::default(),
            words: vec![tiling.splat(0.0); n_words],
            is_final: false,
        }
    }

    #[inline(always)]
    pub fn load(&mut self, claim: &Claim) -> Result<()> {
        if self.is_final {
            return Ok(());
        }
        let Tiling { simd, n_labels, .. } = self.tiling;
        self.allowed
            .read(simd, claim.rows(), n_labels, &mut self.bits)?;
        self.is_final = self.allowed.repeats();
        let last_start = (claim.rows().len() - 1) * n_labels;
        for (i, word) in self.words.iter_mut().enumerate() {
            for (lane, value) in word.as_mut_slice().iter_mut().enumerate() {
                let start = (lane * n_labels).min(last_start);
                *value = T::with_bits(self.bits.word_at(start + 32 * i));
            }
        }
        Ok(())
    }

    /// The allowed lanes of vector `j`. Padding is never allowed.
    #[inline(always)]
    pub fn get(&self, j: usize) -> Flags<T, S> {
        match self.tiling.layout {
            Layout::Across => self.words[j / 32].has_bit(j as u32 % 32),
            Layout::Along => {
                let position = j * T::LANES;
                let word = self.bits.words()[position / 64];
                Flags::from_bits(self.tiling.simd, word >> (position % 64))
            }
        }
    }

    /// Whether row `row` of the tile allows any label.
    pub fn allows_any(&self, row: usize) -> bool {
        self.bits
            .any(row * self.tiling.n_labels, self.tiling.n_labels)
    }
}
