//! A preconditioner for losses of the softmax, which halves the number of steps: the blocks of the
//! Hessian that belong to a single label.

use super::design::add_transposed;
use crate::simd::{F64, Isa, simd};

/// Measuring the blocks costs about one pass over the rows for every eight columns.
pub const MAX_COLUMNS: usize = 65;
/// Keeps a block invertible. The curvatures at the start are about 1.
const RIDGE: f64 = 1e-6;

pub struct Blocks<S: Isa> {
    width: usize,
    n_labels: usize,
    /// For each pair of columns (i, j ≤ i), a value for each label.
    sums: Vec<f64>,
    /// For each eight labels, their Cholesky factors, with reciprocals on the diagonal.
    factors: Vec<F64<S>>,
    scratch: Vec<F64<S>>,
}

impl<S: Isa> Blocks<S> {
    pub fn new(simd: S, width: usize, n_labels: usize) -> Self {
        Self {
            width,
            n_labels,
            sums: vec![0.0; width * width * n_labels],
            factors: vec![F64::splat(simd, 0.0); width * width * n_labels.div_ceil(8)],
            scratch: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.sums.fill(0.0);
    }
}

/// Adds some tiles, given the gradients in their scores. The first `n_of_data` gradients are those
/// of a loss times `factor`, and the rest are the penalty's.
#[simd]
pub fn measure<S: Isa>(
    simd: S,
    blocks: &mut Blocks<S>,
    tiles: &[F64<S>],
    grads: &mut [F64<S>],
    n_of_data: usize,
    factor: f64,
) {
    let (width, k) = (blocks.width, blocks.n_labels);
    // Cross-entropy has the slope q or q − 1, and the curvature q (1 − q).
    for grad in &mut grads[..n_of_data] {
        *grad = grad.abs() * grad.abs().fma(-1.0 / factor, 1.0).max(0.05);
    }
    grads[n_of_data..].fill(F64::splat(simd, 1.0));
    blocks.scratch.resize(grads.len(), F64::splat(simd, 0.0));
    for i in 0..width {
        let rows = grads.chunks_exact(k).zip(tiles.chunks_exact(width));
        for (products, (curvatures, tile)) in blocks.scratch.chunks_exact_mut(k).zip(rows) {
            for (product, &curvature) in products.iter_mut().zip(curvatures) {
                *product = curvature * tile[i];
            }
        }
        let sums = &mut blocks.sums[i * width * k..][..(i + 1) * k];
        add_transposed(simd, tiles, &blocks.scratch, [width, k], sums);
    }
}

#[simd]
pub fn factorise<S: Isa>(simd: S, blocks: &mut Blocks<S>) {
    let (width, k) = (blocks.width, blocks.n_labels);
    for (group, factor) in blocks.factors.chunks_exact_mut(width * width).enumerate() {
        for i in 0..width {
            for j in 0..=i {
                let sums = &blocks.sums[(i * width + j) * k..][..k];
                let mut rest = load(simd, &sums[8 * group..]);
                for m in 0..j {
                    rest = (-factor[i * width + m]).fma(factor[j * width + m], rest);
                }
                factor[i * width + j] = match j < i {
                    true => rest * factor[j * width + j],
                    false => 1.0 / (rest.gt(0.0).keep(rest) + RIDGE).sqrt(),
                };
            }
        }
    }
}

/// Multiplies by the inverse of the blocks. The loss ignores a shift of all scores, which the
/// blocks don't know, so such shifts are taken out before and after.
#[simd]
pub fn solve<S: Isa>(simd: S, blocks: &mut Blocks<S>, vector: &mut [F64<S>]) {
    let (width, k) = (blocks.width, blocks.n_labels);
    let values = &mut F64::flatten_mut(vector)[..width * k];
    blocks.scratch.resize(width, F64::splat(simd, 0.0));
    let lanes = &mut blocks.scratch[..];
    centre(values, k);
    for (group, factor) in blocks.factors.chunks_exact(width * width).enumerate() {
        for (lanes, row) in lanes.iter_mut().zip(values.chunks_exact(k)) {
            *lanes = load(simd, &row[8 * group..]);
        }
        for (i, row) in factor.chunks_exact(width).enumerate() {
            let mut rest = lanes[i];
            for (&entry, &known) in row.iter().zip(&lanes[..i]) {
                rest = (-entry).fma(known, rest);
            }
            lanes[i] = rest * row[i];
        }
        for (i, row) in factor.chunks_exact(width).enumerate().rev() {
            lanes[i] = lanes[i] * row[i];
            let solved = -lanes[i];
            for (rest, entry) in lanes[..i].iter_mut().zip(row) {
                *rest = entry.fma(solved, *rest);
            }
        }
        for (lanes, row) in lanes.iter().zip(values.chunks_exact_mut(k)) {
            for (value, &lane) in row[8 * group..].iter_mut().zip(lanes.as_slice()) {
                *value = lane;
            }
        }
    }
    centre(values, k);
}

/// The first eight values, or all of them and zeros.
#[inline(always)]
fn load<S: Isa>(simd: S, values: &[f64]) -> F64<S> {
    F64::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(0.0))
}

#[inline(always)]
fn centre(values: &mut [f64], n_labels: usize) {
    for row in values.chunks_exact_mut(n_labels) {
        let mean = row.iter().sum::<f64>() / n_labels as f64;
        for value in row {
            *value -= mean;
        }
    }
}
