//! The probability that the output is allowed, or that it is not.

use crate::driver::Claim;
use crate::simd::{F64, Flags64, Isa};

/// Above this, ln P and its gradient would lose more than three digits to the rounding of P.
const NEARLY_CERTAIN: f64 = -1e-3;

/// Rounding moves the logarithm of a path's weight by a few times 2⁻⁵³ ln P. That is harmless down
/// to this ln P for each variable, and ordinary scores stay far above it.
const LOWEST_LOG_PER_VARIABLE: f64 = -2048.0;
/// Short rows count as this much longer.
const SPARE_VARIABLES: f64 = 8.0;

/// Some of a claim's rows, as a bit for each.
#[derive(Clone, Copy, Default)]
pub struct LaneSet(u64);

impl LaneSet {
    #[inline(always)]
    pub fn with<S: Isa>(self, lanes: Flags64<S>) -> Self {
        Self(self.0 | lanes.to_bits())
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The lanes that hold a row.
    #[inline(always)]
    pub fn within(self, claim: &Claim) -> impl Iterator<Item = usize> + use<> {
        (0..claim.rows().len()).filter(move |lane| self.0 >> lane & 1 == 1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Allowed,
    Forbidden,
}

#[derive(Clone, Copy)]
pub struct LogProb<S: Isa> {
    pub log: F64<S>,
    /// Whether the probability is above 0. Its logarithm may overflow even so.
    pub possible: Flags64<S>,
    /// The rows in which the event goes against scores so large that their rounding hides the others.
    pub doubtful: LaneSet,
}

impl<S: Isa> LogProb<S> {
    #[inline(always)]
    pub fn new(log: F64<S>, possible: Flags64<S>, n_variables: F64<S>) -> Self {
        let lowest = (n_variables + SPARE_VARIABLES) * LOWEST_LOG_PER_VARIABLE;
        Self {
            log,
            possible,
            doubtful: LaneSet::default().with(possible & log.lt(lowest)),
        }
    }

    /// The rows whose results must come from the complementary event. With the softmax q, the
    /// gradient of −ln P is then that event's odds times its marginals less q.
    #[inline(always)]
    pub fn nearly_certain(self) -> Flags64<S> {
        self.log.gt(NEARLY_CERTAIN)
    }

    /// p / (1 − p), for the complement of a nearly certain event.
    #[inline(always)]
    pub fn odds(self) -> F64<S> {
        let p = self.log.min(NEARLY_CERTAIN).exp_nonpositive();
        p / (1.0 - p)
    }

    /// Takes the nearly certain rows from the complementary event.
    #[inline(always)]
    pub fn refine(&mut self, complement: Self) {
        let refined = 0.0 - complement.odds().ln_1p();
        self.log = self.nearly_certain().select(refined, self.log);
    }
}
