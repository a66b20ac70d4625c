//! Arithmetic on a model's unknowns, which are padded with zeros to whole SIMD vectors.

use crate::simd::{F64, Isa, simd};

pub type Vector<S> = Vec<F64<S>>;

pub fn zeros<S: Isa>(simd: S, n_values: usize) -> Vector<S> {
    vec![F64::splat(simd, 0.0); n_values.div_ceil(8)]
}

#[simd]
pub fn dot<S: Isa>(simd: S, a: &[F64<S>], b: &[F64<S>]) -> f64 {
    let [mut even, mut odd] = [F64::splat(simd, 0.0); 2];
    let ((a_pairs, a_rest), (b_pairs, b_rest)) = (a.as_chunks::<2>(), b.as_chunks::<2>());
    for (a, b) in a_pairs.iter().zip(b_pairs) {
        (even, odd) = (a[0].fma(b[0], even), a[1].fma(b[1], odd));
    }
    if let ([a], [b]) = (a_rest, b_rest) {
        even = a.fma(*b, even);
    }
    (even + odd).sum()
}

pub fn norm<S: Isa>(simd: S, a: &[F64<S>]) -> f64 {
    dot(simd, a, a).sqrt()
}

/// `sum += factor · term`.
#[simd]
pub fn add<S: Isa>(_: S, sum: &mut [F64<S>], factor: f64, term: &[F64<S>]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum = term.fma(factor, *sum);
    }
}

/// `out = start + factor · term`.
#[simd]
pub fn set_sum<S: Isa>(_: S, out: &mut [F64<S>], start: &[F64<S>], factor: f64, term: &[F64<S>]) {
    for ((out, start), term) in out.iter_mut().zip(start).zip(term) {
        *out = term.fma(factor, *start);
    }
}

#[simd]
pub fn scale<S: Isa>(_: S, vector: &mut [F64<S>], factor: f64) {
    for value in vector {
        *value = *value * factor;
    }
}
