//! Elementary functions on [`Lanes`], each with an error bound that `tests.rs` checks.

mod coefficients;
mod exact;
mod exp;
pub mod leb128;
mod ln;
mod sincos;
mod sum;
#[cfg(test)]
mod tests;

pub use exact::{ExactSum, power_of_two, rounded_ratio};
pub use sum::LongSum;

use std::mem::MaybeUninit;

use crate::simd::{Isa, Lanes, Real};

/// A polynomial, highest power first. Horner's rule in x² over pairs of terms has half the chain
/// of dependent operations, and that chain, not their number, is what limits these functions.
#[inline(always)]
fn polynomial<T: Real, S: Isa, const N: usize>(x: Lanes<T, S>, terms: [f64; N]) -> Lanes<T, S> {
    let (leading, pairs) = terms.as_rchunks::<2>();
    let square = x * x;
    let mut value = match leading {
        [term] => square.fma(*term, x.fma(pairs[0][0], pairs[0][1])),
        _ => x.fma(pairs[0][0], pairs[0][1]),
    };
    for &[slope, offset] in &pairs[1..] {
        value = value.fma(square, x.fma(slope, offset));
    }
    value
}

/// Runs `first` and then `second` for each index below `n`.
///
/// An exponential or a logarithm is a chain of dependent operations too long for a CPU to overlap
/// well with the next, and needs more registers than AVX2 has. So each half has a loop of its own,
/// over a block that stays in the first-level cache.
#[inline(always)]
fn in_halves<V: ?Sized, Halfway: Copy>(
    values: &mut V,
    n: usize,
    mut first: impl FnMut(&V, usize) -> Halfway,
    mut second: impl FnMut(&mut V, usize, Halfway),
) {
    const BLOCK: usize = 16;
    let (mut block, mut start) = ([MaybeUninit::uninit(); BLOCK], 0);
    while start < n {
        let end = n.min(start + BLOCK);
        for (j, halfway) in (start..end).zip(&mut block) {
            halfway.write(first(values, j));
        }
        for (j, halfway) in (start..end).zip(&block) {
            // SAFETY: the loop above has written as many.
            second(values, j, unsafe { halfway.assume_init() });
        }
        start = end;
    }
}

#[inline(always)]
const fn is_f64<T>() -> bool {
    size_of::<T>() == 8
}

/// ln 2 as `T` holds it, and what that leaves out.
#[inline(always)]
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
#[inline(always)]
const fn rounder<T: Real>() -> f64 {
    (3u64 << (T::MANTISSA_BITS - 1)) as f64
}
