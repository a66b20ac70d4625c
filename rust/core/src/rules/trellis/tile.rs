//! Inference on eight rows, each in the semiring that its range needs.

use super::passes::Passes;
use super::{Terminals, Trellis};
use crate::driver::Watch;
use crate::random::Stream;
use crate::rules::event::{Event, LaneSet, LogProb};
use crate::rules::program::Nodes;
use crate::rules::semiring::{Extended, LOG_UNIT, Linear, MaxPlus, Probability, Semiring};
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};

/// Underflow costs a probability less than 1e-290 in all. Above this, that is nothing.
const SMALLEST_LINEAR: f64 = 1e-200;
/// A row fits ordinary floats if all its outputs together weigh no more than this.
const LARGEST_TOTAL: f64 = 1e300;

/// What to find besides an event's probability.
pub enum Posterior<'a, S: Isa> {
    Nothing,
    /// The probability of each value of each variable, given the event.
    Marginals(&'a mut [F64<S>]),
    /// A value for each variable, drawn given the event.
    Sample(Stream<S>, &'a mut [F64<S>]),
}

pub struct Tile<'a, T: Trellis, S: Isa> {
    simd: S,
    trellis: &'a T,
    scores: Vec<F64<S>>,
    /// Each row's node in the last layer.
    pub goals: F64<S>,
    linear: Passes<'a, T, Linear<S>>,
    extended: Passes<'a, T, Extended<S>>,
    max_plus: Passes<'a, T, MaxPlus<S>>,
    /// The linear weight of all outputs together, once the linear weights are set.
    linear_total: Option<F64<S>>,
    has_extended_weights: bool,
}

impl<T: Trellis, S: Isa> ExtractToken for Tile<'_, T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.simd
    }
}

impl<'a, T: Trellis, S: Isa> Tile<'a, T, S> {
    /// Starts with scores of 0, under which all outputs are equally likely.
    pub fn new(simd: S, trellis: &'a T, watch: Watch<'a>) -> Self {
        Self {
            simd,
            trellis,
            scores: vec![F64::splat(simd, 0.0); trellis.n_scores()],
            goals: F64::splat(simd, 0.0),
            linear: Passes::new(trellis, watch),
            extended: Passes::new(trellis, watch),
            max_plus: Passes::new(trellis, watch),
            linear_total: None,
            has_extended_weights: false,
        }
    }

    /// The scores, to be replaced by the next tile's.
    pub fn new_scores(&mut self) -> &mut [F64<S>] {
        (self.linear_total, self.has_extended_weights) = (None, false);
        &mut self.scores
    }

    #[inline(always)]
    fn linear_total(&mut self) -> F64<S> {
        let Self { simd, trellis, .. } = *self;
        *self.linear_total.get_or_insert_with(|| {
            trellis.linear_weights(simd, &self.scores, self.linear.weights(simd))
        })
    }

    /// A weight for each value of each variable, in proportion to its probability.
    #[inline(always)]
    pub fn linear_weights(&mut self) -> &[Linear<S>] {
        self.linear_total();
        self.linear.weights(self.simd)
    }

    /// The probability of each value of each variable.
    #[inline(always)]
    pub fn extended_weights(&mut self) -> &[Extended<S>] {
        let weights = self.extended.weights(self.simd);
        if !std::mem::replace(&mut self.has_extended_weights, true) {
            self.trellis
                .extended_weights(self.simd, &self.scores, weights);
        }
        weights
    }

    /// Rows that leave the linear range are done again, and only they take the new results. So
    /// no row's bits depend on its neighbours.
    #[simd]
    pub fn solve(&mut self, simd: S, event: Event, mut posterior: Posterior<'_, S>) -> LogProb<S> {
        let terminals = Terminals {
            goals: self.goals,
            at_goal: event == Event::Allowed,
        };
        let nodes = match (event, &posterior) {
            (Event::Allowed, Posterior::Nothing) => Nodes::ZeroSuppressed,
            _ => Nodes::All,
        };
        let total = self.linear_total();
        let probability = self.linear.backward(simd, terminals, nodes).0 / total;
        let fits = probability.ge(SMALLEST_LINEAR) & total.le(LARGEST_TOTAL);
        let mut log_prob = LogProb {
            log: fits.select(probability, 1.0).ln_normal(),
            possible: fits,
            doubtful: LaneSet::default(),
        };
        if fits.any() {
            posterior.fill(simd, &mut self.linear, fits);
        }
        if !fits.all() {
            self.extended_weights();
            let probability = self.extended.backward(simd, terminals, Nodes::All);
            log_prob = self.log_prob(
                fits.select(log_prob.log, probability.ln()),
                fits | probability.is_positive(),
            );
            posterior.fill(simd, &mut self.extended, !fits);
        }
        log_prob
    }

    /// ln P with all its digits, even where P rounds to 1.
    #[simd]
    pub fn log_partition(&mut self, simd: S) -> LogProb<S> {
        let mut allowed = self.solve(simd, Event::Allowed, Posterior::Nothing);
        if allowed.nearly_certain().any() {
            allowed.refine(self.solve(simd, Event::Forbidden, Posterior::Nothing));
        }
        allowed
    }

    /// Finds the most probable allowed output, and how far its score lies below the best of all.
    #[simd]
    pub fn best(&mut self, simd: S, choices: &mut [F64<S>]) -> LogProb<S> {
        self.trellis
            .log_weights(simd, &self.scores, self.max_plus.weights(simd));
        let MaxPlus(best) = self.max_plus.backward(
            simd,
            Terminals {
                goals: self.goals,
                at_goal: true,
            },
            Nodes::All,
        );
        let possible = best.gt(f64::NEG_INFINITY);
        self.max_plus.trace(simd, possible, None, choices);
        self.log_prob(best * (1.0 / LOG_UNIT), possible)
    }

    #[inline(always)]
    fn log_prob(&self, log: F64<S>, possible: Flags64<S>) -> LogProb<S> {
        let n_variables = F64::splat(self.simd, self.trellis.n_variables() as f64);
        LogProb::new(log, possible, n_variables)
    }
}

impl<S: Isa> Posterior<'_, S> {
    #[inline(always)]
    fn fill<N: Semiring<S>>(
        &mut self,
        simd: S,
        passes: &mut Passes<impl Trellis, N>,
        lanes: Flags64<S>,
    ) {
        match self {
            Self::Nothing => {}
            Self::Marginals(marginals) => passes.marginals(simd, lanes, marginals),
            Self::Sample(stream, choices) => passes.trace(simd, lanes, Some(*stream), choices),
        }
    }
}
