//! Between rows that lie one after another and vectors that hold one label of every row.

use fearless_simd::{f32x4, f32x16, prelude::*};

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

/// Four labels of rows `row`, `row + 4`, `row + 8` and `row + 12`.
#[inline(always)]
fn load_quarters<S: Isa>(simd: S, rows: &[f32], start: usize, n_labels: usize) -> f32x16<S> {
    let rows = &rows[start..][..12 * n_labels + 4];
    let a = f32x4::from_slice(simd, &rows[..4]);
    let b = f32x4::from_slice(simd, &rows[4 * n_labels..][..4]);
    let c = f32x4::from_slice(simd, &rows[8 * n_labels..][..4]);
    let d = f32x4::from_slice(simd, &rows[12 * n_labels..][..4]);
    a.combine(b).combine(c.combine(d))
}

#[inline(always)]
fn store_quarters<S: Isa>(values: f32x16<S>, rows: &mut [f32], start: usize, n_labels: usize) {
    let rows = &mut rows[start..][..12 * n_labels + 4];
    let (low, high) = values.split();
    let ((a, b), (c, d)) = (low.split(), high.split());
    a.store_slice(&mut rows[..4]);
    b.store_slice(&mut rows[4 * n_labels..][..4]);
    c.store_slice(&mut rows[8 * n_labels..][..4]);
    d.store_slice(&mut rows[12 * n_labels..][..4]);
}

/// Interleaves within each group of four lanes, which is one instruction on every CPU.
#[inline(always)]
fn zip_quarters<S: Isa>(a: f32x16<S>, b: f32x16<S>, half: usize) -> f32x16<S> {
    let (a, b, simd) = (a.to_array(), b.to_array(), a.simd);
    f32x16::from_fn(simd, |lane| {
        let source = lane / 4 * 4 + 2 * half + lane % 4 / 2;
        if lane % 2 == 0 { a[source] } else { b[source] }
    })
}

/// Transposes the 4 × 4 block in each quarter of the vectors.
#[inline(always)]
fn transpose_quarters<S: Isa>([a, b, c, d]: [f32x16<S>; 4]) -> [f32x16<S>; 4] {
    let (ac_low, ac_high) = (zip_quarters(a, c, 0), zip_quarters(a, c, 1));
    let (bd_low, bd_high) = (zip_quarters(b, d, 0), zip_quarters(b, d, 1));
    [
        zip_quarters(ac_low, bd_low, 0),
        zip_quarters(ac_low, bd_low, 1),
        zip_quarters(ac_high, bd_high, 0),
        zip_quarters(ac_high, bd_high, 1),
    ]
}

#[inline(always)]
pub fn to_columns_by_fours<S: Isa>(simd: S, rows: &[f32], columns: &mut [Lanes<f32, S>]) {
    let n_labels = columns.len();
    if n_labels < 4 {
        return to_columns(simd, rows, columns);
    }
    for label in blocks(n_labels) {
        let block = transpose_quarters([
            load_quarters(simd, rows, label, n_labels),
            load_quarters(simd, rows, label + n_labels, n_labels),
            load_quarters(simd, rows, label + 2 * n_labels, n_labels),
            load_quarters(simd, rows, label + 3 * n_labels, n_labels),
        ]);
        for (column, values) in columns[label..][..4].iter_mut().zip(block) {
            *column = Lanes(values);
        }
    }
}

#[inline(always)]
pub fn to_rows_by_fours<S: Isa>(columns: &[Lanes<f32, S>], rows: &mut [f32]) {
    let n_labels = columns.len();
    if n_labels < 4 {
        return to_rows(columns, rows);
    }
    for label in blocks(n_labels) {
        let four = &columns[label..][..4];
        let [a, b, c, d] = transpose_quarters([four[0].0, four[1].0, four[2].0, four[3].0]);
        store_quarters(a, rows, label, n_labels);
        store_quarters(b, rows, label + n_labels, n_labels);
        store_quarters(c, rows, label + 2 * n_labels, n_labels);
        store_quarters(d, rows, label + 3 * n_labels, n_labels);
    }
}
