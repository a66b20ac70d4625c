//! Between rows that lie one after another and vectors that hold one label of every row.

use fearless_simd::{f32x4, f32x8, f32x16, prelude::*};

use super::{F64, Isa, Lanes, Real};

#[inline(always)]
pub fn for_columns<T: Real, S: Isa>(
    simd: S,
    rows: &[T],
    mut visit: impl FnMut(usize, Lanes<T, S>),
) {
    let n_labels = rows.len() / T::LANES;
    for label in 0..n_labels {
        // SAFETY: there are `LANES` rows, and `label` is below their length.
        let value = |row: usize| unsafe { *rows.get_unchecked(row * n_labels + label) };
        visit(label, Lanes::from_fn(simd, value));
    }
}

#[inline(always)]
pub fn from_columns<T: Real, S: Isa>(rows: &mut [T], column: impl Fn(usize) -> Lanes<T, S>) {
    let n_labels = rows.len() / T::LANES;
    for label in 0..n_labels {
        for (row, &value) in column(label).as_slice().iter().enumerate() {
            rows[row * n_labels + label] = value;
        }
    }
}

/// Transposes four squares of 4 × 4, each within its own 16 bytes of the vectors. Shuffles that
/// stay within those are the cheapest.
#[inline(always)]
fn transposed<S: Isa>([a, b, c, d]: [f32x16<S>; 4]) -> [f32x16<S>; 4] {
    let ([ac_low, ac_high], [bd_low, bd_high]) = (S::zip_blocks(a, c), S::zip_blocks(b, d));
    let ([a, b], [c, d]) = (
        S::zip_blocks(ac_low, bd_low),
        S::zip_blocks(ac_high, bd_high),
    );
    [a, b, c, d]
}

#[inline(always)]
fn blocks<S: Simd>(vector: f32x16<S>) -> [f32x4<S>; 4] {
    let (low, high) = vector.split();
    let ((a, b), (c, d)) = (low.split(), high.split());
    [a, b, c, d]
}

#[inline(always)]
fn joined<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> f32x16<S> {
    a.combine(b).combine(c.combine(d))
}

/// [`Isa::zip_blocks`] where a register is one block.
#[inline(always)]
pub fn zip_each_block<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> [f32x16<S>; 2] {
    let (mut low, mut high) = (blocks(a), blocks(b));
    for (low, high) in low.iter_mut().zip(&mut high) {
        (*low, *high) = low.interleave(*high);
    }
    [joined(low), joined(high)]
}

#[inline(always)]
pub fn for_columns_by_fours<S: Isa>(
    simd: S,
    rows: &[f32],
    mut visit: impl FnMut(usize, Lanes<f32, S>),
) {
    let n_labels = rows.len() / 16;
    if n_labels < 4 {
        return for_columns(simd, rows, visit);
    }
    let mut n_done = 0;
    while n_done < n_labels {
        // The last four overlap their neighbours to stay inside.
        let first = n_done.min(n_labels - 4);
        let mut squares = [[f32x4::splat(simd, 0.0); 4]; 4];
        for row in 0..16 {
            let start = row * n_labels + first;
            // SAFETY: there are 16 rows, and `first + 4` is at most their length.
            let four = unsafe { rows.get_unchecked(start..start + 4) };
            squares[row % 4][row / 4] = f32x4::from_slice(simd, four);
        }
        let [a, b, c, d] = squares;
        let [a, b, c, d] = transposed([joined(a), joined(b), joined(c), joined(d)]);
        // Written out, as a loop would keep the four in memory.
        if first == n_done {
            visit(first, Lanes(a));
        }
        if first + 1 >= n_done {
            visit(first + 1, Lanes(b));
        }
        if first + 2 >= n_done {
            visit(first + 2, Lanes(c));
        }
        visit(first + 3, Lanes(d));
        n_done = first + 4;
    }
}

#[inline(always)]
pub fn widened<S: Isa>(singles: f32x8<S>) -> F64<S> {
    let (low, high) = singles.widen();
    Lanes(low.combine(high))
}

/// [`Real::for_columns`] from eight rows of `f32` to vectors of `f64`.
#[inline(always)]
pub fn for_widened_columns<S: Isa>(simd: S, rows: &[f32], mut visit: impl FnMut(usize, F64<S>)) {
    let n_labels = rows.len() / 8;
    if n_labels < 4 {
        for label in 0..n_labels {
            visit(
                label,
                widened(f32x8::from_fn(simd, |row| rows[row * n_labels + label])),
            );
        }
        return;
    }
    let mut n_done = 0;
    while n_done < n_labels {
        let first = n_done.min(n_labels - 4);
        let mut halves = [[f32x4::splat(simd, 0.0); 4]; 2];
        for (i, row) in [0, 4, 1, 5, 2, 6, 3, 7].into_iter().enumerate() {
            let start = row * n_labels + first;
            // SAFETY: there are 8 rows, and `first + 4` is at most their length.
            let four = unsafe { rows.get_unchecked(start..start + 4) };
            halves[i / 4][i % 4] = f32x4::from_slice(simd, four);
        }
        let [low, high] = S::zip_blocks(joined(halves[0]), joined(halves[1]));
        let ((even_low, odd_low), (even_high, odd_high)) = (low.split(), high.split());
        let [ac, bd] = S::zip_blocks(even_low.combine(even_high), odd_low.combine(odd_high));
        let ((a, c), (b, d)) = (ac.split(), bd.split());
        if first == n_done {
            visit(first, widened(a));
        }
        if first + 1 >= n_done {
            visit(first + 1, widened(b));
        }
        if first + 2 >= n_done {
            visit(first + 2, widened(c));
        }
        visit(first + 3, widened(d));
        n_done = first + 4;
    }
}

#[inline(always)]
pub fn from_columns_by_fours<S: Isa>(rows: &mut [f32], column: impl Fn(usize) -> Lanes<f32, S>) {
    let n_labels = rows.len() / 16;
    if n_labels < 4 {
        return from_columns(rows, column);
    }
    for four in 0..n_labels.div_ceil(4) {
        let first = (4 * four).min(n_labels - 4);
        let (a, b) = (column(first).0, column(first + 1).0);
        let [a, b, c, d] = transposed([a, b, column(first + 2).0, column(first + 3).0]);
        let squares = [blocks(a), blocks(b), blocks(c), blocks(d)];
        for row in 0..16 {
            let start = row * n_labels + first;
            // SAFETY: there are 16 rows, and `first + 4` is at most their length.
            let four = unsafe { rows.get_unchecked_mut(start..start + 4) };
            squares[row % 4][row / 4].store_slice(four);
        }
    }
}
