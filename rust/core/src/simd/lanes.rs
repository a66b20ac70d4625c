//! A vector of floats.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use fearless_simd::{prelude::*, u8x64};

use super::{Flags, Isa, Real};

/// 16 `f32` or 8 `f64`. Wherever an operand is expected, an `f64` constant will do.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Lanes<T: Real, S: Isa>(pub(super) T::Floats<S>);

pub trait Operand<T: Real, S: Isa>: Copy {
    fn lanes(self, simd: S) -> Lanes<T, S>;
}

impl<T: Real, S: Isa> Operand<T, S> for Lanes<T, S> {
    #[inline(always)]
    fn lanes(self, _: S) -> Self {
        self
    }
}

impl<T: Real, S: Isa> Operand<T, S> for f64 {
    #[inline(always)]
    fn lanes(self, simd: S) -> Lanes<T, S> {
        Lanes::splat(simd, self)
    }
}

impl<T: Real, S: Isa> ExtractToken for Lanes<T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.0.token()
    }
}

macro_rules! comparisons {
    ($($name:ident => $method:ident),*) => {$(
        #[inline(always)]
        pub fn $name(self, other: impl Operand<T, S>) -> Flags<T, S> {
            Flags(self.0.$method(other.lanes(self.token()).0))
        }
    )*};
}

impl<T: Real, S: Isa> Lanes<T, S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(SimdBase::splat(simd, T::of(value)))
    }

    /// Every lane holds these bits.
    #[inline(always)]
    pub fn splat_bits(simd: S, bits: u64) -> Self {
        Self(SimdBase::splat(simd, T::with_bits(bits)))
    }

    #[inline(always)]
    pub fn from_fn(simd: S, lane: impl FnMut(usize) -> T) -> Self {
        Self(SimdBase::from_fn(simd, lane))
    }

    /// From exactly `T::LANES` values.
    #[inline(always)]
    pub fn load(simd: S, values: &[T]) -> Self {
        Self(SimdBase::from_slice(simd, values))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [T]) {
        self.0.store_slice(values);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        self.0.as_slice()
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.0.as_mut_slice()
    }

    /// The lanes of all the vectors, one after another.
    #[inline(always)]
    pub fn flatten(vectors: &[Self]) -> &[T] {
        // SAFETY: fearless_simd guarantees the layout of `[T; T::LANES]`, and we are transparent.
        unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * T::LANES) }
    }

    #[inline(always)]
    pub fn flatten_mut(vectors: &mut [Self]) -> &mut [T] {
        let len = vectors.len() * T::LANES;
        // SAFETY: as in `flatten`; any values of `T` make a valid vector.
        unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), len) }
    }

    comparisons!(eq => simd_eq, lt => simd_lt, le => simd_le, gt => simd_gt, ge => simd_ge);

    /// `self · factor + addend`, rounded once.
    #[inline(always)]
    pub fn fma(self, factor: impl Operand<T, S>, addend: impl Operand<T, S>) -> Self {
        let (factor, addend) = (factor.lanes(self.token()), addend.lanes(self.token()));
        if const { S::NATIVE_FMA } {
            Self(self.0.mul_add_precise(factor.0, addend.0))
        } else {
            self.emulated_fma(factor, addend)
        }
    }

    /// Out of line, as the emulation is hundreds of instructions.
    #[inline(never)]
    fn emulated_fma(self, factor: Self, addend: Self) -> Self {
        // For doubles, the emulation leaves zeros and extreme numbers to `fma`. On Linux that is
        // Rust's own. Elsewhere it is the platform's, and MinGW's rounds twice.
        if cfg!(not(target_os = "linux")) && size_of::<T>() == 8 {
            let (a, b, c) = (self.as_slice(), factor.as_slice(), addend.as_slice());
            let fused = |i: usize| T::of(libm::fma(a[i].widen(), b[i].widen(), c[i].widen()));
            return Self::from_fn(self.token(), fused);
        }
        Self(self.0.mul_add_precise(factor.0, addend.0))
    }

    /// With a NaN operand, the result depends on the CPU.
    #[inline(always)]
    pub fn max(self, other: impl Operand<T, S>) -> Self {
        Self(self.0.max(other.lanes(self.token()).0))
    }

    /// With a NaN operand, the result depends on the CPU.
    #[inline(always)]
    pub fn min(self, other: impl Operand<T, S>) -> Self {
        Self(self.0.min(other.lanes(self.token()).0))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    /// `self · value` for a weight `self ≥ 0`, with 0 · ∞ = 0.
    #[inline(always)]
    pub fn weigh(self, value: Self) -> Self {
        self.gt(0.0).keep(self * value)
    }

    /// The sum of the lanes, in the same order on every CPU.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.reduce_sum().widen()
    }

    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0.reduce_max().widen()
    }

    #[inline(always)]
    pub fn smallest(self) -> f64 {
        self.0.reduce_min().widen()
    }

    /// Sorts each lane of some vectors, falling. A network of comparisons has no branches, but
    /// takes quadratic time.
    #[inline(always)]
    pub fn sort_falling(vectors: &mut [Self]) {
        // Two sink at a time, which halves the loads and stores.
        for n_sorted in (vectors.len() % 2..vectors.len()).step_by(2) {
            let (sorted, [first, second, ..]) = vectors.split_at_mut(n_sorted) else {
                return;
            };
            let (mut a, mut b) = (*first, *second);
            for held in sorted {
                let larger = held.max(a);
                (*held, a, b) = (larger.max(b), held.min(a), larger.min(b));
            }
            (*first, *second) = (a.max(b), a.min(b));
        }
    }

    /// The lanes as unsigned integers.
    #[inline(always)]
    pub fn to_bits(self) -> <T::Floats<S> as SimdFloat<S>>::Bits {
        self.0.bitcast()
    }

    #[inline(always)]
    pub fn from_bits(bits: <T::Floats<S> as SimdFloat<S>>::Bits) -> Self {
        Self(bits.bitcast())
    }

    /// Where the sign bit is set.
    #[inline(always)]
    pub fn has_sign_bit(self) -> Flags<T, S> {
        let zero = Self::splat_bits(self.token(), 0).to_bits().cast_signed();
        Flags(self.to_bits().cast_signed().simd_lt(zero))
    }

    /// Replaces each byte, which is below 16, by the byte at that place in its quarter of `bytes`.
    #[inline(always)]
    pub fn pick_bytes(self, bytes: u8x64<S>) -> Self {
        let bytes = SimdBase::from_slice(self.token(), bytes.as_slice());
        Self(<T::Floats<S>>::from_bytes(bytes).swizzle_dyn_within_blocks(self.0.to_bytes()))
    }

    /// Where the two have a set bit in common.
    #[inline(always)]
    pub fn shares_bit(self, other: Self) -> Flags<T, S> {
        let zero = Self::splat_bits(self.token(), 0).to_bits();
        !Flags((self.to_bits() & other.to_bits()).simd_eq(zero))
    }

    /// Where the bit at `position` is set.
    #[inline(always)]
    pub fn has_bit(self, position: u32) -> Flags<T, S> {
        let bit = Self::splat_bits(self.token(), 1 << position).to_bits();
        Flags((self.to_bits() & bit).simd_eq(bit))
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Real, S: Isa, O: Operand<T, S>> $operator<O> for Lanes<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: O) -> Self {
                Self(self.0.$method(other.lanes(self.token()).0))
            }
        }

        impl<T: Real, S: Isa> $operator<Lanes<T, S>> for f64 {
            type Output = Lanes<T, S>;

            #[inline(always)]
            fn $method(self, other: Lanes<T, S>) -> Lanes<T, S> {
                Lanes::splat(other.token(), self).$method(other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, S: Isa> AddAssign for Lanes<T, S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<T: Real, S: Isa> Neg for Lanes<T, S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}
