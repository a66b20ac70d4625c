//! Sums whose error doesn't grow with their length.

use crate::simd::{Isa, Lanes, Real};

/// Adds finite terms in short runs, and the runs with compensation. A plain `f32` sum of a
/// million terms would keep three digits.
pub struct LongSum<T: Real, S: Isa> {
    run: Lanes<T, S>,
    total: Lanes<T, S>,
    n_terms: usize,
}

impl<T: Real, S: Isa> LongSum<T, S> {
    const RUN: usize = 16;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            run: zero,
            total: zero,
            n_terms: 0,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, term: Lanes<T, S>) {
        self.run += term;
        self.n_terms += 1;
        if self.n_terms.is_multiple_of(Self::RUN) {
            let total = self.total + self.run;
            // What the total had no room for starts the next run.
            self.run = self.run - (total - self.total);
            self.total = total;
        }
    }

    #[inline(always)]
    pub fn value(&self) -> Lanes<T, S> {
        self.total + self.run
    }
}
