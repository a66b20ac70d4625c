//! From one row in each lane to the arrays of results.

use super::semiring::ROWS;
use crate::array::{Dtype, Target};
use crate::driver::Claim;
use crate::simd::{F64, Isa, Plain};

/// Writes the first `target.row_len()` vectors, a lane to each claimed row.
pub fn store<S: Isa>(tile: &[F64<S>], target: &Target, claim: &mut Claim) {
    store_part(tile, target, claim, 0, [target.row_len(); ROWS]);
}

/// Writes the columns from `first` on, but in each row only those before its `ends`.
pub fn store_part<S: Isa>(
    tile: &[F64<S>],
    target: &Target,
    claim: &mut Claim,
    first: usize,
    ends: [usize; ROWS],
) {
    let part = Part {
        tile: F64::flatten(tile).as_chunks().0,
        first,
        ends,
    };
    part.convert_and_store(target, claim);
}

/// Writes the start of one claimed row.
pub fn store_row(values: &[f64], target: &Target, claim: &mut Claim, lane: usize) {
    let mut ends = [0; ROWS];
    ends[lane] = values.len();
    let tile: Vec<_> = values.iter().map(|&value| [value; ROWS]).collect();
    let part = Part {
        tile: &tile,
        first: 0,
        ends,
    };
    part.convert_and_store(target, claim);
}

/// Pads each row from its `starts` on: tags with −1, and floats with 0.
pub fn pad(target: &Target, claim: &mut Claim, starts: [usize; ROWS]) {
    fn fill<E: Plain>(target: &Target, claim: &mut Claim, starts: [usize; ROWS], value: E) {
        for (row, start) in rows(target, claim).zip(starts) {
            row[start..].fill(value);
        }
    }
    match target.dtype() {
        Dtype::I64 => fill(target, claim, starts, -1_i64),
        Dtype::F32 => fill(target, claim, starts, 0_f32),
        _ => fill(target, claim, starts, 0_f64),
    }
}

struct Part<'a> {
    tile: &'a [[f64; ROWS]],
    first: usize,
    ends: [usize; ROWS],
}

impl Part<'_> {
    #[inline(always)]
    fn convert_and_store(&self, target: &Target, claim: &mut Claim) {
        match target.dtype() {
            Dtype::Bool => self.store(target, claim, |value| u8::from(value != 0.0)),
            Dtype::I64 => self.store(target, claim, |value| value as i64),
            Dtype::F32 => self.store(target, claim, |value| value as f32),
            _ => self.store(target, claim, |value| value),
        }
    }

    fn store<E: Plain>(&self, target: &Target, claim: &mut Claim, convert: impl Fn(f64) -> E) {
        for (lane, row) in rows(target, claim).take(ROWS).enumerate() {
            let end = self.ends[lane].clamp(self.first, self.first + self.tile.len());
            for (stored, column) in row[self.first..end].iter_mut().zip(self.tile) {
                *stored = convert(column[lane]);
            }
        }
    }
}

pub fn rows<'c, E: Plain>(
    target: &'c Target,
    claim: &'c mut Claim,
) -> impl Iterator<Item = &'c mut [E]> {
    let values = target
        .borrow(claim)
        .expect("results are new, packed arrays");
    values.chunks_exact_mut(target.row_len())
}
