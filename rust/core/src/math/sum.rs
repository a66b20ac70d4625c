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
            self.end_run();
        }
    }

    /// For a sum whose terms are not negative and mostly 0, in place of [`LongSum::add`]: adds
    /// term number `own`, and zeros up to term number `next`, with the same bits.
    #[inline(always)]
    pub fn add_before_zeros(&mut self, term: Lanes<T, S>, own: usize, next: usize) {
        self.run += term;
        // The second end of a run leaves an exact remainder, so a third changes nothing.
        for _ in 0..(next / Self::RUN - own / Self::RUN).min(2) {
            self.end_run();
        }
    }

    #[inline(always)]
    fn end_run(&mut self) {
        let total = self.total + self.run;
        // What the total had no room for starts the next run.
        self.run = self.run - (total - self.total);
        self.total = total;
    }

    #[inline(always)]
    pub fn value(&self) -> Lanes<T, S> {
        self.total + self.run
    }
}
