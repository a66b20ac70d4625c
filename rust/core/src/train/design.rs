//! The features in an orthonormal basis, so that neither their scales nor their correlations slow
//! the descent.
//!
//! The matrix has a column of ones for the intercept, and then one for each feature. Under the rows
//! of data come √l2 · I, whose squared scores are the penalty, and I, whose scores are the
//! coefficients. Gram–Schmidt makes the columns orthonormal over the first two parts.

use crate::driver::Watch;
use crate::loss::TILE_ROWS;
use crate::simd::{F64, Isa, simd};
use crate::{Error, Result};

/// A column is rounding noise if the earlier ones explain all but this share of it.
const DEPENDENT: f64 = 1e-13;
/// A column that shrinks below this share is no longer orthogonal, and is projected again.
const CANCELLED: f64 = 1e-2;

pub struct Design<S: Isa> {
    simd: S,
    pub n_columns: usize,
    /// For each tile of rows, a vector for each column.
    pub tiles: Vec<F64<S>>,
    /// The tiles at which the rows of the penalty, and of the coefficients, start.
    pub penalty_start: usize,
    pub coefficients_start: usize,
    overlaps: Vec<F64<S>>,
}

impl<S: Isa> Design<S> {
    pub fn new(simd: S, n_features: usize) -> Self {
        Self {
            simd,
            n_columns: n_features + 1,
            tiles: Vec::new(),
            penalty_start: 0,
            coefficients_start: 0,
            overlaps: vec![F64::splat(simd, 0.0); n_features + 1],
        }
    }

    /// Takes these `rows` of `features`.
    pub fn load(&mut self, features: &[f64], rows: &[usize], l2: f64, watch: Watch) -> Result<()> {
        let (simd, width) = (self.simd, self.n_columns);
        let square = width.div_ceil(TILE_ROWS);
        self.penalty_start = rows.len().div_ceil(TILE_ROWS);
        self.coefficients_start = self.penalty_start + if l2 > 0.0 { square } else { 0 };
        let n_vectors = (self.coefficients_start + square) * width;
        self.tiles.clear();
        self.tiles.resize(n_vectors, F64::splat(simd, 0.0));

        let cells = F64::flatten_mut(&mut self.tiles);
        let at = |row: usize, j: usize| (row / TILE_ROWS * width + j) * TILE_ROWS + row % TILE_ROWS;
        for (i, &row) in rows.iter().enumerate() {
            cells[at(i, 0)] = 1.0;
            for (j, &x) in features[row * (width - 1)..][..width - 1]
                .iter()
                .enumerate()
            {
                cells[at(i, j + 1)] = x;
            }
        }
        for j in 0..width {
            cells[at(self.penalty_start * TILE_ROWS + j, j)] = l2.sqrt();
            cells[at(self.coefficients_start * TILE_ROWS + j, j)] = 1.0;
        }
        for j in 0..width {
            if watch.interrupted() {
                return Err(Error::Interrupted);
            }
            orthonormalise(simd, self, j);
        }
        Ok(())
    }

    /// Multiplies a column, and returns its norm.
    #[inline(always)]
    fn scale(&mut self, j: usize, factor: f64) -> f64 {
        let mut squares = F64::splat(self.simd, 0.0);
        for (i, tile) in self.tiles.chunks_exact_mut(self.n_columns).enumerate() {
            tile[j] = tile[j] * factor;
            if i < self.coefficients_start {
                squares = tile[j].fma(tile[j], squares);
            }
        }
        squares.sum().sqrt()
    }
}

#[simd]
fn orthonormalise<S: Isa>(simd: S, design: &mut Design<S>, j: usize) {
    let (width, zero) = (design.n_columns, F64::splat(simd, 0.0));
    let measured = design.coefficients_start * width;
    let mut largest = F64::splat(simd, f64::MIN_POSITIVE);
    for tile in design.tiles[..measured].chunks_exact(width) {
        largest = largest.max(tile[j].abs());
    }
    // A power of two keeps the squares in range, and rounds nothing.
    let power = f64::from_bits(largest.largest().to_bits() & f64::INFINITY.to_bits());
    let whole = design.scale(j, 1.0 / power);
    let mut left = whole;
    for _ in 0..3 {
        let overlaps = &mut design.overlaps[..j];
        overlaps.fill(zero);
        for tile in design.tiles[..measured].chunks_exact(width) {
            for (overlap, earlier) in overlaps.iter_mut().zip(tile) {
                *overlap = earlier.fma(tile[j], *overlap);
            }
        }
        for overlap in overlaps.iter_mut() {
            *overlap = F64::splat(simd, -overlap.sum());
        }
        for tile in design.tiles.chunks_exact_mut(width) {
            let mut rest = tile[j];
            for (overlap, earlier) in overlaps.iter().zip(&*tile) {
                rest = earlier.fma(*overlap, rest);
            }
            tile[j] = rest;
        }
        let before = std::mem::replace(&mut left, design.scale(j, 1.0));
        if left >= CANCELLED * before {
            break;
        }
    }
    let is_new = left > DEPENDENT * whole;
    design.scale(j, if is_new { 1.0 / left } else { 0.0 });
}

/// The scores of some tiles, from an unknown for each column and label.
#[simd]
pub fn multiply<S: Isa>(
    simd: S,
    tiles: &[F64<S>],
    unknowns: &[f64],
    n_labels: usize,
    scores: &mut [F64<S>],
) {
    let tiles = tiles.chunks_exact(unknowns.len() / n_labels);
    for (tile, scores) in tiles.zip(scores.chunks_exact_mut(n_labels)) {
        let mut first = 0;
        while first < n_labels {
            first += match n_labels - first {
                5.. => multiply_group::<S, 5>(simd, tile, unknowns, first, scores),
                2.. => multiply_group::<S, 2>(simd, tile, unknowns, first, scores),
                _ => multiply_group::<S, 1>(simd, tile, unknowns, first, scores),
            };
        }
    }
}

/// `N` labels, whose sums stay in registers.
#[inline(always)]
fn multiply_group<S: Isa, const N: usize>(
    simd: S,
    tile: &[F64<S>],
    unknowns: &[f64],
    first: usize,
    scores: &mut [F64<S>],
) -> usize {
    let mut sums = [F64::splat(simd, 0.0); N];
    for (j, column) in tile.iter().enumerate() {
        let factors = &unknowns[j * scores.len() + first..][..N];
        for k in 0..N {
            sums[k] = column.fma(factors[k], sums[k]);
        }
    }
    scores[first..][..N].copy_from_slice(&sums);
    N
}

/// Adds to the gradient in the unknowns what follows from that in some tiles' scores. `shape`
/// has the numbers of columns and labels. A short `gradient` leaves out the last columns.
#[simd]
pub fn add_transposed<S: Isa>(
    simd: S,
    tiles: &[F64<S>],
    grads: &[F64<S>],
    shape: [usize; 2],
    gradient: &mut [f64],
) {
    let (n_labels, mut first) = (shape[1], 0);
    while first < n_labels {
        first += match n_labels - first {
            5.. => add_group::<S, 5>(simd, tiles, grads, shape, first, gradient),
            2.. => add_group::<S, 2>(simd, tiles, grads, shape, first, gradient),
            _ => add_group::<S, 1>(simd, tiles, grads, shape, first, gradient),
        };
    }
}

#[inline(always)]
fn add_group<S: Isa, const N: usize>(
    simd: S,
    tiles: &[F64<S>],
    grads: &[F64<S>],
    [width, n_labels]: [usize; 2],
    first: usize,
    gradient: &mut [f64],
) -> usize {
    let n_tiles = tiles.len() / width;
    for j in 0..gradient.len() / n_labels {
        let mut sums = [F64::splat(simd, 0.0); N];
        for i in 0..n_tiles {
            let (column, grads) = (tiles[i * width + j], &grads[i * n_labels + first..][..N]);
            for k in 0..N {
                sums[k] = column.fma(grads[k], sums[k]);
            }
        }
        let totals = &mut gradient[j * n_labels + first..][..N];
        for k in 0..N {
            totals[k] += sums[k].sum();
        }
    }
    N
}
