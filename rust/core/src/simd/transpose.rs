//! Between rows that lie one after another and vectors that hold one label of every row.

use fearless_simd::{f32x4, prelude::*};

use super::{Isa, Lanes, Real};

#[inline(always)]
pub fn to_columns<T: Real, S: Isa>(simd: S, rows: &[T], columns: &mut [Lanes<T, S>]) {
    let n_labels = columns.len();
    assert_eq!(rows.len(), T::LANES * n_labels);
    for (label, column) in columns.iter_mut().enumerate() {
        *column = Lanes::from_fn(simd, |row| rows[row * n_labels + label]);
    }
}

#[inline(always)]
pub fn to_rows<T: Real, S: Isa>(columns: &[Lanes<T, S>], rows: &mut [T]) {
    let n_labels = columns.len();
    assert_eq!(rows.len(), T::LANES * n_labels);
    for (label, column) in columns.iter().enumerate() {
        for (row, &value) in column.as_slice().iter().enumerate() {
            rows[row * n_labels + label] = value;
        }
    }
}

/// Where each block of four labels starts. The last one overlaps its neighbour to stay inside.
#[inline(always)]
fn blocks(n_labels: usize) -> impl Iterator<Item = usize> {
    (0..n_labels.div_ceil(4)).map(move |block| (4 * block).min(n_labels - 4))
}

type Square<S> = [f32x4<S>; 4];

#[inline(always)]
fn transposed<S: Isa>([a, b, c, d]: Square<S>) -> Square<S> {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((a, b), (c, d)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [a, b, c, d]
}

/// Four labels of four rows, as a vector for each label.
#[inline(always)]
fn load_square<S: Isa>(simd: S, rows: &[&[f32]], label: usize) -> Square<S> {
    transposed([
        f32x4::from_slice(simd, &rows[0][label..][..4]),
        f32x4::from_slice(simd, &rows[1][label..][..4]),
        f32x4::from_slice(simd, &rows[2][label..][..4]),
        f32x4::from_slice(simd, &rows[3][label..][..4]),
    ])
}

#[inline(always)]
pub fn to_columns_by_fours<S: Isa>(simd: S, rows: &[f32], columns: &mut [Lanes<f32, S>]) {
    let n_labels = columns.len();
    if n_labels < 4 {
        return to_columns(simd, rows, columns);
    }
    // Eight rows at a time, as wider loads wait for narrower stores.
    for (half, rows) in rows.chunks_exact(8 * n_labels).enumerate().take(2) {
        let rows: [&[f32]; 8] = std::array::from_fn(|row| &rows[row * n_labels..][..n_labels]);
        for label in blocks(n_labels) {
            let upper = load_square(simd, &rows[..4], label);
            let lower = load_square(simd, &rows[4..], label);
            let four = &mut columns[label..][..4];
            for i in 0..4 {
                let lanes = &mut four[i].as_mut_slice()[8 * half..][..8];
                upper[i].combine(lower[i]).store_slice(lanes);
            }
        }
    }
}

#[inline(always)]
pub fn to_rows_by_fours<S: Isa>(columns: &[Lanes<f32, S>], rows: &mut [f32]) {
    let n_labels = columns.len();
    if n_labels < 4 {
        return to_rows(columns, rows);
    }
    let simd = columns[0].token();
    for (quarter, rows) in rows.chunks_exact_mut(4 * n_labels).enumerate().take(4) {
        let (first, rest) = rows.split_at_mut(n_labels);
        let (second, rest) = rest.split_at_mut(n_labels);
        let (third, fourth) = rest.split_at_mut(n_labels);
        for label in blocks(n_labels) {
            let four = &columns[label..][..4];
            let four: [&[f32]; 4] = std::array::from_fn(|i| four[i].as_slice());
            let [a, b, c, d] = load_square(simd, &four, 4 * quarter);
            a.store_slice(&mut first[label..][..4]);
            b.store_slice(&mut second[label..][..4]);
            c.store_slice(&mut third[label..][..4]);
            d.store_slice(&mut fourth[label..][..4]);
        }
    }
}
