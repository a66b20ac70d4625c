//! A vector of booleans.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

use fearless_simd::prelude::*;

use super::lanes::Operand;
use super::{Isa, Lanes, Real};

/// One boolean for each lane of [`Lanes<T, S>`].
#[derive(Clone, Copy)]
pub struct Flags<T: Real, S: Isa>(pub(super) <T::Floats<S> as SimdBase<S>>::Mask);

impl<T: Real, S: Isa> Flags<T, S> {
    #[inline(always)]
    pub fn splat(simd: S, value: bool) -> Self {
        Self(SimdMask::splat(simd, value))
    }

    /// Lane i takes bit i; higher bits are ignored.
    #[inline(always)]
    pub fn from_bits(simd: S, bits: u64) -> Self {
        Self(SimdMask::from_bitmask(simd, bits))
    }

    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0.to_bitmask()
    }

    #[inline(always)]
    pub fn select(self, yes: impl Operand<T, S>, no: impl Operand<T, S>) -> Lanes<T, S> {
        let simd = self.0.token();
        Lanes(self.0.select(yes.lanes(simd).0, no.lanes(simd).0))
    }

    /// `value` where true, else 0.
    #[inline(always)]
    pub fn keep(self, value: impl Operand<T, S>) -> Lanes<T, S> {
        // Compilers turn a blend with 0 into a comparison and an "and".
        match const { S::NATIVE_MASKS } {
            true => self.select(value, 0.0),
            false => T::and_flags(value.lanes(self.0.token()), self),
        }
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0.any_true()
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        self.0.all_true()
    }

    /// The first true lane.
    #[inline(always)]
    pub fn first(self) -> Option<usize> {
        self.any()
            .then_some(self.to_bits().trailing_zeros() as usize)
    }
}

macro_rules! logic {
    ($($operator:ident $method:ident $assigning:ident $assign:ident),*) => {$(
        impl<T: Real, S: Isa> $operator for Flags<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl<T: Real, S: Isa> $assigning for Flags<T, S> {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = self.$method(other);
            }
        }
    )*};
}
logic!(BitAnd bitand BitAndAssign bitand_assign, BitOr bitor BitOrAssign bitor_assign);

impl<T: Real, S: Isa> Not for Flags<T, S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}
