//! Hands the rows of a drawn tile, one at a time, to the losses that go along a row.

use crate::Result;
use crate::driver::Watch;
use crate::loss::{LossTile, TILE_ROWS};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::Layout;

pub(super) struct AlongRows<'a, S: Isa> {
    row: [LossTile<'a, S>; 1],
    /// For each eight labels: a byte for each label, with a bit for each row.
    masks: Vec<u64>,
}

impl<'a, S: Isa> AlongRows<'a, S> {
    pub fn new(simd: S, n_labels: usize, watch: Watch<'a>) -> Self {
        Self {
            row: [LossTile::new(simd, Layout::Along, n_labels, watch)],
            masks: vec![0; n_labels.div_ceil(8)],
        }
    }

    /// Calls `read` with each row's number and the row. `tile` is left scrambled.
    pub fn for_each(
        &mut self,
        tile: &mut LossTile<S>,
        mut read: impl FnMut(usize, &mut [LossTile<'a, S>; 1]) -> Result<()>,
    ) -> Result<()> {
        Self::transpose(tile, &mut self.masks);
        for row in 0..TILE_ROWS {
            tile.check_interrupt()?;
            Self::copy_row(tile, &self.masks, row, &mut self.row[0]);
            read(row, &mut self.row)?;
        }
        Ok(())
    }

    /// Turns each square of eight labels, so that a row reads an eighth of the tile and not all.
    #[simd]
    fn transpose(tile: &mut LossTile<S>, masks: &mut [u64]) {
        let simd = tile.tiling.simd;
        let n_arrays = 2 + usize::from(tile.has_log_probs);
        for columns in &mut [&mut tile.scores, &mut tile.probs, &mut tile.log_probs][..n_arrays] {
            for square in columns.as_chunks_mut::<8>().0 {
                let old = *square;
                for (row, vector) in square.iter_mut().enumerate() {
                    *vector = F64::from_fn(simd, |label| old[label].as_slice()[row]);
                }
            }
        }
        for (word, columns) in masks.iter_mut().zip(tile.allowed.chunks(8)) {
            *word = 0;
            for column in columns.iter().rev() {
                *word = (*word << 8) | column.to_bits();
            }
        }
    }

    #[simd]
    fn copy_row(tile: &LossTile<S>, masks: &[u64], row: usize, out: &mut LossTile<S>) {
        let simd = tile.tiling.simd;
        let arrays = [
            (&mut out.scores, &tile.scores, f64::NEG_INFINITY),
            (&mut out.probs, &tile.probs, 0.0),
            (&mut out.log_probs, &tile.log_probs, f64::NEG_INFINITY),
        ];
        for (along, columns, padding) in
            arrays.into_iter().take(2 + usize::from(tile.has_log_probs))
        {
            let (squares, rest) = columns.as_chunks::<8>();
            along.resize(masks.len(), F64::splat(simd, padding));
            for (vector, square) in along.iter_mut().zip(squares) {
                *vector = square[row];
            }
            if let Some(last) = along.get_mut(squares.len()) {
                let value = |label| {
                    rest.get(label)
                        .map_or(padding, |x: &F64<S>| x.as_slice()[row])
                };
                *last = F64::from_fn(simd, value);
            }
        }
        out.has_log_probs = tile.has_log_probs;
        for (flags, word) in out.allowed.iter_mut().zip(masks) {
            // The product gathers the lowest bit of each byte in the highest byte.
            let bits = ((word >> row) & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080);
            *flags = Flags64::from_bits(simd, bits >> 56);
        }
    }
}
