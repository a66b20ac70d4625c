//! A row's softmax as two: one over its allowed labels, one over its forbidden ones.
//!
//! Each side is shifted by its own top score, so neither underflows however far apart they lie.

use crate::math::LongSum;
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real};
use crate::tile::Tiling;

/// A number for each side of each row.
#[derive(Clone, Copy)]
pub(crate) struct Split<T: Real, S: Isa> {
    pub allowed: Lanes<T, S>,
    pub forbidden: Lanes<T, S>,
}

pub(crate) struct SplitSums<T: Real, S: Isa>([LongSum<T, S>; 2]);

impl<T: Real, S: Isa> Split<T, S> {
    /// Where the search for the top scores starts. An empty side stays at this finite number.
    #[inline(always)]
    pub fn lowest(tiling: &Tiling<T, S>) -> Self {
        Self {
            allowed: tiling.splat(-T::LARGEST),
            forbidden: tiling.splat(-T::LARGEST),
        }
    }

    #[inline(always)]
    pub fn raise(&mut self, allowed: Flags<T, S>, scores: Lanes<T, S>) {
        self.allowed = self.allowed.max(allowed.select(scores, -T::LARGEST));
        self.forbidden = self.forbidden.max(allowed.select(-T::LARGEST, scores));
    }

    /// Finishes the search for the top scores.
    #[inline(always)]
    pub fn largest(self, tiling: &Tiling<T, S>) -> Self {
        Self {
            allowed: tiling.largest(self.allowed),
            forbidden: tiling.largest(self.forbidden),
        }
    }

    /// The number of the side that each label is on.
    #[inline(always)]
    pub fn side(self, allowed: Flags<T, S>) -> Lanes<T, S> {
        allowed.select(self.allowed, self.forbidden)
    }

    /// A score less the top score of its side.
    #[inline(always)]
    pub fn shift(self, allowed: Flags<T, S>, score: Lanes<T, S>) -> Lanes<T, S> {
        score - self.side(allowed)
    }

    #[inline(always)]
    pub fn sums(self) -> SplitSums<T, S> {
        let simd = self.allowed.token();
        SplitSums([LongSum::new(simd), LongSum::new(simd)])
    }

    /// ln((1 − P) / P) from the top scores and the sums of exp(shifted score), where P is the
    /// probability of the allowed side. It is +∞ if that side has no finite score.
    #[inline(always)]
    pub fn log_odds_forbidden(self, sums: Self) -> Lanes<T, S> {
        let log_odds =
            (self.forbidden - self.allowed) + (sums.forbidden / sums.allowed).ln_normal();
        let or_certain = sums.forbidden.gt(0.0).select(log_odds, f64::NEG_INFINITY);
        sums.allowed.gt(0.0).select(or_certain, f64::INFINITY)
    }
}

impl<T: Real, S: Isa> SplitSums<T, S> {
    #[inline(always)]
    pub fn add(&mut self, allowed: Flags<T, S>, term: Lanes<T, S>) {
        self.0[0].add(allowed.keep(term));
        self.0[1].add(allowed.select(0.0, term));
    }

    #[inline(always)]
    pub fn finish(&self, tiling: &Tiling<T, S>) -> Split<T, S> {
        Split {
            allowed: tiling.total(self.0[0].value()),
            forbidden: tiling.total(self.0[1].value()),
        }
    }
}
