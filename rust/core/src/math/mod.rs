//! Elementary functions on [`Lanes`], each with an error bound that `tests/math.rs` holds.

mod coefficients;
mod exp;
mod ln;
mod sincos;
mod sum;

pub use sum::LongSum;

use crate::simd::{ExtractToken, Isa, Lanes, Real};

/// Horner's rule, highest power first.
#[inline(always)]
fn polynomial<T: Real, S: Isa, const N: usize>(x: Lanes<T, S>, terms: [f64; N]) -> Lanes<T, S> {
    let mut value = Lanes::splat(x.token(), terms[0]);
    for &term in &terms[1..] {
        value = value.fma(x, term);
    }
    value
}

const fn is_f64<T>() -> bool {
    size_of::<T>() == 8
}

/// ln 2 as `T` holds it, and what that leaves out.
const fn ln_2_parts<T>() -> (f64, f64) {
    use std::{f32, f64};
    if is_f64::<T>() {
        (f64::consts::LN_2, 2.319_046_813_846_299_6e-17)
    } else {
        let high = f32::consts::LN_2 as f64;
        (high, f64::consts::LN_2 - high)
    }
}

/// Adding this rounds a small number to an integer, which lands in the lowest bits.
const fn rounder<T: Real>() -> f64 {
    (3u64 << (T::MANTISSA_BITS - 1)) as f64
}
