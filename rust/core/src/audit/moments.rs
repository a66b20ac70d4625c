//! The sums behind a mean and its interval, the same bits however the tiles are dealt out.

use crate::montecarlo::Exact;
use crate::simd::{F64, Flags64, Isa};

/// A value of this size or more counts as infinite, so that no square overflows.
pub(super) const INFINITE: f64 = 1e150;

#[derive(Clone, Default)]
pub struct Moments {
    pub n_values: u64,
    /// The sums leave these out.
    pub n_infinite: u64,
    sum: Bins,
    squares: Bins,
}

impl Moments {
    #[inline(always)]
    pub(super) fn add<S: Isa>(&mut self, values: F64<S>, counted: Flags64<S>) {
        let finite = values.abs().lt(INFINITE);
        self.n_values += count(counted);
        self.n_infinite += count(counted & !finite);
        let values = (counted & finite).keep(values);
        self.sum.add(values.sum());
        self.squares.add((values * values).sum());
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.n_values += other.n_values;
        self.n_infinite += other.n_infinite;
        self.sum.merge(&other.sum);
        self.squares.merge(&other.squares);
    }

    /// The sum of the finite values, and of their squares.
    pub fn sums(&self) -> [Exact; 2] {
        [self.sum.total(), self.squares.total()]
    }
}

#[inline(always)]
pub(super) fn count<S: Isa>(flags: Flags64<S>) -> u64 {
    flags.to_bits().count_ones().into()
}

/// An [`Exact`] sum that never allocates, and so can take a term from every tile. A bin holds the
/// terms of 32 successive exponents, and has room for 2⁴² of them.
#[derive(Clone)]
struct Bins([i128; 64]);

impl Default for Bins {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Bins {
    /// Terms below the normal range count as 0.
    #[inline(always)]
    fn add(&mut self, term: f64) {
        let exponent = (term.to_bits() >> 52 & 0x7ff) as usize;
        let mantissa = (term.to_bits() & ((1 << 52) - 1) | 1 << 52) as i64;
        let signed = if term < 0.0 { -mantissa } else { mantissa };
        if exponent > 0 {
            self.0[exponent / 32] += i128::from(signed) << (exponent % 32);
        }
    }

    fn merge(&mut self, other: &Self) {
        for (own, bin) in self.0.iter_mut().zip(other.0) {
            *own += bin;
        }
    }

    fn total(&self) -> Exact {
        let mut total = Exact::default();
        for (i, &bin) in self.0.iter().enumerate().filter(|(_, bin)| **bin != 0) {
            total += Exact {
                mantissa: bin.into(),
                exponent: 32 * i as i32 - 1075,
            };
        }
        total
    }
}
