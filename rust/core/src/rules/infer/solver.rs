//! Answers questions about one tile, each row in the arithmetic that it needs.

use super::paths::{Ending, Paths};
use super::semiring::{Best, Narrow, Semiring};
use super::wide::Wide;
use super::{Trellis, weights};
use crate::random::Stream;
use crate::rules::diagram::KEPT;
use crate::rules::program::Nodes;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};

/// Underflow costs a probability less than 1e-290 in all. Above this, that is nothing.
const LEAST_NARROW: f64 = 1e-200;
/// Above this, ln P would lose more than three digits to the rounding of P.
const NEARLY_CERTAIN: f64 = -1e-3;

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Allowed,
    Forbidden,
}

/// What to find besides an event's probability.
pub enum Detail<'a, S: Isa> {
    Nothing,
    /// The probability of each value of each variable, given the event.
    Marginals(&'a mut [F64<S>]),
    /// A value for each variable, drawn given the event.
    Sample(Stream<S>, &'a mut [F64<S>]),
}

#[derive(Clone, Copy)]
pub struct Chance<S: Isa> {
    pub log: F64<S>,
    /// Whether it is above 0. Its logarithm may overflow even so.
    pub possible: Flags64<S>,
}

pub struct Solver<'a, S: Isa> {
    simd: S,
    trellis: Trellis<'a>,
    scores: Vec<F64<S>>,
    /// Each row's node in the last layer.
    pub goals: F64<S>,
    narrow: Paths<'a, Narrow<S>>,
    wide: Paths<'a, Wide<S>>,
    best: Paths<'a, Best<S>>,
    /// The narrow weight of all outputs together, once the narrow weights are set.
    narrow_total: Option<F64<S>>,
    has_wide_weights: bool,
}

impl<S: Isa> ExtractToken for Solver<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.simd
    }
}

impl<'a, S: Isa> Solver<'a, S> {
    /// Starts with scores of 0, under which all outputs are equally likely.
    pub fn new(simd: S, trellis: Trellis<'a>) -> Self {
        Self {
            simd,
            trellis,
            scores: vec![F64::splat(simd, 0.0); trellis.n_scores()],
            goals: F64::splat(simd, KEPT.into()),
            narrow: Paths::new(trellis),
            wide: Paths::new(trellis),
            best: Paths::new(trellis),
            narrow_total: None,
            has_wide_weights: false,
        }
    }

    /// The scores, to be replaced by the next tile's.
    pub fn new_scores(&mut self) -> &mut [F64<S>] {
        (self.narrow_total, self.has_wide_weights) = (None, false);
        &mut self.scores
    }

    #[inline(always)]
    fn narrow_total(&mut self) -> F64<S> {
        let Self { simd, trellis, .. } = *self;
        *self.narrow_total.get_or_insert_with(|| {
            weights::narrow(simd, trellis, &self.scores, self.narrow.weights(simd))
        })
    }

    /// A weight for each value of each variable, in proportion to its probability.
    #[inline(always)]
    pub fn narrow_weights(&mut self) -> &[Narrow<S>] {
        self.narrow_total();
        self.narrow.weights(self.simd)
    }

    /// The probability of each value of each variable.
    #[inline(always)]
    pub fn wide_weights(&mut self) -> &[Wide<S>] {
        let weights = self.wide.weights(self.simd);
        if !std::mem::replace(&mut self.has_wide_weights, true) {
            weights::wide(self.simd, self.trellis, &self.scores, weights);
        }
        weights
    }

    /// Rows that leave the narrow range are done again, and only they take the new results. So no row's bits
    /// depend on its neighbours.
    #[simd]
    pub fn solve(&mut self, simd: S, event: Event, mut detail: Detail<'_, S>) -> Chance<S> {
        let ending = Ending {
            goals: self.goals,
            at_goal: event == Event::Allowed,
        };
        let nodes = match (event, &detail) {
            (Event::Allowed, Detail::Nothing) => Nodes::ZeroSuppressed,
            _ => Nodes::All,
        };
        let total = self.narrow_total();
        let probability = self.narrow.sum(simd, ending, nodes).0 / total;
        let fits = probability.ge(LEAST_NARROW) & total.le(weights::LARGEST_TOTAL);
        let mut chance = Chance {
            log: fits.select(probability, 1.0).ln_normal(),
            possible: fits,
        };
        if fits.any() {
            detail.fill(simd, &mut self.narrow, fits);
        }
        if !fits.all() {
            self.wide_weights();
            let probability = self.wide.sum(simd, ending, Nodes::All);
            chance.log = fits.select(chance.log, probability.ln());
            chance.possible |= probability.is_positive();
            detail.fill(simd, &mut self.wide, !fits);
        }
        chance
    }

    /// Solves for [`Event::Allowed`], keeping all the digits of ln P even where P rounds to 1.
    #[simd]
    pub fn solve_allowed(&mut self, simd: S, detail: Detail<'_, S>) -> Chance<S> {
        let mut chance = self.solve(simd, Event::Allowed, detail);
        let nearly_certain = chance.log.gt(NEARLY_CERTAIN);
        if nearly_certain.any() {
            let forbidden = self.solve(simd, Event::Forbidden, Detail::Nothing);
            let rest = forbidden.log.min(NEARLY_CERTAIN).exp_nonpositive();
            chance.log = nearly_certain.select(0.0 - (rest / (1.0 - rest)).ln_1p(), chance.log);
        }
        chance
    }

    /// Finds the most probable allowed output, and returns the rows where it is possible.
    #[simd]
    pub fn predict(&mut self, simd: S, choices: &mut [F64<S>]) -> Flags64<S> {
        weights::best(simd, self.trellis, &self.scores, self.best.weights(simd));
        let Best(best) = self.best.sum(
            simd,
            Ending {
                goals: self.goals,
                at_goal: true,
            },
            Nodes::All,
        );
        let possible = best.gt(f64::NEG_INFINITY);
        self.best.walk(simd, possible, None, choices);
        possible
    }
}

impl<S: Isa> Detail<'_, S> {
    #[inline(always)]
    fn fill<N: Semiring<S>>(&mut self, simd: S, paths: &mut Paths<N>, lanes: Flags64<S>) {
        match self {
            Self::Nothing => {}
            Self::Marginals(marginals) => paths.shares(simd, lanes, marginals),
            Self::Sample(stream, choices) => paths.walk(simd, lanes, Some(*stream), choices),
        }
    }
}
