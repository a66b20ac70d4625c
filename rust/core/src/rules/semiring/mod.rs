//! The semirings in which paths are weighed. Each holds one number for each of eight rows.

mod extended;

pub use extended::Extended;

use crate::simd::{F64, Flags64, Isa};

/// The lanes of an [`F64`], and so the rows of a tile.
pub const ROWS: usize = 8;
/// From here on every float is a whole number. Added to a small one, it leaves that in the low bits.
pub const WHOLE: f64 = (1u64 << 52) as f64;

/// Weights multiply along a path and add over paths.
pub trait Semiring<S: Isa>: Copy {
    fn zero(simd: S) -> Self;
    fn one(simd: S) -> Self;
    fn times(self, other: Self) -> Self;
    fn plus(self, other: Self) -> Self;
    /// The part, from 0 to 1, that `self` makes of a sum that includes it.
    fn fraction_of(self, sum: Self) -> F64<S>;
    fn select(flags: Flags64<S>, yes: Self, no: Self) -> Self;
    /// Each lane takes its own number from the element that it names.
    fn gather(simd: S, from: &[Self], indices: [usize; ROWS]) -> Self;

    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self.times(factor).plus(addend)
    }

    /// A node's weight, from those of its label's two values and of the children they lead to.
    #[inline(always)]
    fn branch(weights: &[Self; 2], off: Self, on: Self) -> Self {
        weights[1].times_plus(on, weights[0].times(off))
    }
}

/// A semiring of probabilities.
pub trait Probability<S: Isa>: Semiring<S> {
    /// A product of three numbers of at least e to this power can't underflow.
    const LN_SMALLEST_SAFE: f64;

    /// From a number in [1e-100, 1].
    fn of(value: F64<S>) -> Self;
    /// eˣ for x ≤ 0.
    fn exp(x: F64<S>) -> Self;
    /// e to the power `score - top`, for a finite `top` that is no smaller.
    #[inline(always)]
    fn exp_below(score: F64<S>, top: F64<S>) -> Self {
        Self::exp(score - top)
    }
    /// The number itself, or 0 if it is negligible beside 1.
    fn approximately(self) -> F64<S>;
    fn ln(self) -> F64<S>;
    fn is_positive(self) -> Flags64<S>;
    /// Whether it is 0, or at least e to the power [`Probability::LN_SMALLEST_SAFE`].
    fn is_safe(self) -> Flags64<S>;
    /// 2⁻ⁿ and n, where that factor brings the number near 1 if it needs to be.
    fn normaliser(self) -> (Self, F64<S>);

    /// [`Semiring::fraction_of`] for many parts of one sum. The whole is exactly 1.
    #[inline(always)]
    fn fractions_of(self) -> impl Fn(Self) -> F64<S> {
        #[inline(always)]
        move |part| part.fraction_of(self)
    }
}

#[inline(always)]
fn gather<S: Isa, N>(
    simd: S,
    from: &[N],
    indices: [usize; ROWS],
    field: impl Fn(&N) -> &F64<S>,
) -> F64<S> {
    F64::from_fn(simd, |lane| field(&from[indices[lane]]).as_slice()[lane])
}

/// The softmax of one variable's scores.
#[inline(always)]
pub fn softmax<S: Isa, N: Probability<S>>(simd: S, scores: &[F64<S>], weights: &mut [N]) {
    let top = largest(simd, scores);
    let mut total = F64::splat(simd, 0.0);
    for (&score, weight) in scores.iter().zip(&mut *weights) {
        *weight = N::exp_below(score, top);
        total += weight.approximately();
    }
    // The total is below 1 only if every score is −∞.
    let scale = N::of(1.0 / total.max(1.0));
    for weight in weights {
        *weight = weight.times(scale);
    }
}

/// Finite even if every score is −∞.
#[inline(always)]
pub fn largest<S: Isa>(simd: S, scores: &[F64<S>]) -> F64<S> {
    let mut top = F64::splat(simd, f64::MIN);
    for &score in scores {
        top = top.max(score);
    }
    top
}

/// The index at which the cumulative probability passes `uniform`. With 0, that is the first
/// index of positive probability.
#[inline(always)]
pub fn choose<S: Isa, N: Semiring<S>>(simd: S, weights: &[N], total: N, uniform: F64<S>) -> F64<S> {
    let (mut choice, mut remaining) = (F64::splat(simd, 0.0), uniform);
    for (index, weight) in weights.iter().enumerate() {
        let prob = weight.fraction_of(total);
        // If rounding leaves something over, the last possible index takes it.
        choice = (remaining.ge(0.0) & prob.gt(0.0)).select(f64::from(index as i32), choice);
        remaining = remaining - prob;
    }
    choice
}

/// Ordinary floats: the fast way, for the rows that stay within their range.
///
/// A label weighs 1 when off and its odds when on, which saves a division and half the products.
#[derive(Clone, Copy)]
pub struct Linear<S: Isa>(pub F64<S>);

impl<S: Isa> Semiring<S> for Linear<S> {
    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self(F64::splat(simd, 0.0))
    }

    #[inline(always)]
    fn one(simd: S) -> Self {
        Self(F64::splat(simd, 1.0))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        Self(self.0.fma(factor.0, addend.0))
    }

    #[inline(always)]
    fn branch(weights: &[Self; 2], off: Self, on: Self) -> Self {
        weights[1].times_plus(on, off)
    }

    #[inline(always)]
    fn fraction_of(self, sum: Self) -> F64<S> {
        self.0 / sum.0
    }

    #[inline(always)]
    fn select(flags: Flags64<S>, yes: Self, no: Self) -> Self {
        Self(flags.select(yes.0, no.0))
    }

    #[inline(always)]
    fn gather(simd: S, from: &[Self], indices: [usize; ROWS]) -> Self {
        Self(gather(simd, from, indices, |number| &number.0))
    }
}

impl<S: Isa> Probability<S> for Linear<S> {
    const LN_SMALLEST_SAFE: f64 = -230.0;

    #[inline(always)]
    fn of(value: F64<S>) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn exp(x: F64<S>) -> Self {
        Self(x.exp_nonpositive())
    }

    #[inline(always)]
    fn approximately(self) -> F64<S> {
        self.0
    }

    #[inline(always)]
    fn ln(self) -> F64<S> {
        self.0.ln()
    }

    #[inline(always)]
    fn is_positive(self) -> Flags64<S> {
        self.0.gt(0.0)
    }

    #[inline(always)]
    fn is_safe(self) -> Flags64<S> {
        self.0.ge(1e-100) | self.0.eq(0.0)
    }

    #[inline(always)]
    fn normaliser(self) -> (Self, F64<S>) {
        let biased = self.0.max(f64::MIN_POSITIVE).to_bits() >> 52;
        let factor = F64::from_bits(((biased ^ 2047) - 1) << 52);
        let exponent = F64::from_bits(biased | WHOLE.to_bits()) - (WHOLE + 1023.0);
        (Self(factor), exponent)
    }

    #[inline(always)]
    fn fractions_of(self) -> impl Fn(Self) -> F64<S> {
        let inverse = 1.0 / self.0;
        #[inline(always)]
        move |part| part.0.eq(self.0).select(1.0, part.0 * inverse)
    }
}

/// Logarithms are scaled down by this, so that no sum of finite ones overflows.
pub const LOG_UNIT: f64 = 1.0 / (1u64 << 24) as f64;

/// Log-weights in units of [`LOG_UNIT`], of which a sum keeps the largest: the best path.
#[derive(Clone, Copy)]
pub struct MaxPlus<S: Isa>(pub F64<S>);

impl<S: Isa> Semiring<S> for MaxPlus<S> {
    #[inline(always)]
    fn zero(simd: S) -> Self {
        Self(F64::splat(simd, f64::NEG_INFINITY))
    }

    #[inline(always)]
    fn one(simd: S) -> Self {
        Self(F64::splat(simd, 0.0))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn fraction_of(self, sum: Self) -> F64<S> {
        self.0.eq(sum.0).keep(1.0)
    }

    #[inline(always)]
    fn select(flags: Flags64<S>, yes: Self, no: Self) -> Self {
        Self(flags.select(yes.0, no.0))
    }

    #[inline(always)]
    fn gather(simd: S, from: &[Self], indices: [usize; ROWS]) -> Self {
        Self(gather(simd, from, indices, |number| &number.0))
    }
}
