//! The forward-backward algorithm on an automaton, in either semiring of probabilities.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::automaton::{Automaton, Columns, START};
use super::reader::{Reader, grow, pieces};
use crate::Result;
use crate::random::Stream;
use crate::rules::event::LogProb;
use crate::rules::semiring::{Probability, choose};
use crate::simd::{F64, Flags64, Isa, simd};

/// The tables of ordinary floats hold a segment of about this size. Of a longer sequence they keep
/// checkpoints, from which the forward pass recomputes each segment.
pub const SEGMENT_BYTES: usize = 4 << 20;

/// What the forward pass gives for each position.
#[derive(Clone, Copy)]
pub enum Posterior<S: Isa> {
    /// Each tag's probability, given the automaton's event.
    Marginals,
    /// This factor times the marginals less the softmax.
    Gradient(F64<S>),
    /// One tag.
    Sample(Stream<S>),
}

/// One thread's buffers for one semiring.
pub struct ForwardBackward<'a, S: Isa, N> {
    automaton: &'a Automaton,
    /// Of a position.
    n_weights: usize,
    segment_len: usize,
    /// For each position of a segment.
    weights: Vec<N>,
    /// For each position, the factor that makes its weights a softmax.
    softmax_factors: Vec<F64<S>>,
    /// Before each position of a segment and after the last, the weight of the rest of the
    /// sequence from each state.
    beta: Vec<N>,
    /// `beta` at the end of each segment, the first one's last.
    checkpoints: Vec<N>,
    /// The weight of the sequence so far that leads to each state, and room for the next.
    alpha: [Vec<N>; 2],
    /// For each group, or each arc.
    sums: Vec<N>,
    results: Vec<F64<S>>,
    /// Of the latest `beta`. The next step takes its power of two out, which rounds nothing.
    beta_total: N,
    /// The power of two that has been taken out of `beta`.
    exponent: F64<S>,
    /// The lanes in which nothing can have underflowed.
    pub in_range: Flags64<S>,
}

impl<'a, S: Isa, N: Probability<S>> ForwardBackward<'a, S, N> {
    pub fn new(simd: S, automaton: &'a Automaton) -> Self {
        Self {
            automaton,
            n_weights: 0,
            segment_len: 0,
            weights: Vec::new(),
            softmax_factors: Vec::new(),
            beta: Vec::new(),
            checkpoints: Vec::new(),
            alpha: [Vec::new(), Vec::new()],
            sums: Vec::new(),
            results: Vec::new(),
            beta_total: N::one(simd),
            exponent: F64::splat(simd, 0.0),
            in_range: Flags64::splat(simd, true),
        }
    }

    /// The probability that the automaton accepts, from weights up to the run `columns`.
    #[simd]
    pub fn backward(
        &mut self,
        simd: S,
        reader: &mut Reader<S>,
        automaton: &'a Automaton,
        columns: Columns,
        forward_follows: bool,
    ) -> Result<LogProb<S>> {
        let (zero, longest, n_states) = (N::zero(simd), reader.longest(), automaton.n_states());
        self.automaton = automaton;
        self.n_weights = (columns as usize + 1) * reader.n_tags();
        self.segment_len = if forward_follows {
            let position_bytes = (self.n_weights + n_states) * size_of::<F64<S>>();
            (SEGMENT_BYTES / position_bytes).max(longest.isqrt())
        } else {
            reader.block_len()
        }
        .clamp(1, longest.max(1));
        grow(&mut self.weights, self.segment_len * self.n_weights, zero);
        grow(&mut self.softmax_factors, self.segment_len, self.exponent);
        grow(&mut self.beta, (self.segment_len + 1) * n_states, zero);
        grow(
            &mut self.sums,
            automaton.groups.len().max(automaton.n_columns),
            zero,
        );

        self.checkpoints.clear();
        self.beta[..n_states].fill(zero);
        for segment in pieces(0..longest, self.segment_len).rev() {
            if forward_follows && segment.start > 0 {
                self.checkpoints.extend_from_slice(&self.beta[..n_states]);
            }
            self.fill_segment(simd, reader, segment)?;
        }
        self.end_lanes(simd, reader.ends().eq(0.0), 0);
        let start = self.beta[START];
        let log = self.exponent.fma(LN_2, start.ln());
        Ok(LogProb::new(log, start.is_positive(), reader.ends()))
    }

    /// Fills the tables, from the `beta` after the segment, which stands at the table's start.
    #[simd]
    fn fill_segment(
        &mut self,
        simd: S,
        reader: &mut Reader<S>,
        segment: Range<usize>,
    ) -> Result<()> {
        let (n_tags, n_states, ends) = (reader.n_tags(), self.automaton.n_states(), reader.ends());
        self.beta.copy_within(..n_states, segment.len() * n_states);
        self.beta_total = N::zero(simd);
        for &beta in &self.beta[..n_states] {
            self.beta_total = self.beta_total.plus(beta);
        }
        for positions in pieces(segment.clone(), reader.block_len()).rev() {
            let mut prefetcher = reader.prefetcher(&positions);
            let block = reader.load(simd, positions.clone())?;
            for position in positions.clone().rev() {
                let (index, first) = (
                    position - segment.start,
                    (position - positions.start) * n_tags,
                );
                let scores = &block.scores[first..][..n_tags];
                self.end_lanes(simd, ends.eq((position + 1) as f64), index + 1);
                self.weigh(simd, index, scores);
                self.apply_mask(
                    simd,
                    index,
                    block.masked.map(|masked| &masked[first..][..n_tags]),
                );
                prefetcher.advance();
                self.step_back(simd, index);
            }
        }
        Ok(())
    }

    /// Starts afresh in the lanes whose sequences end here, so that padding leaves no trace.
    #[inline(always)]
    fn end_lanes(&mut self, simd: S, lanes: Flags64<S>, index: usize) {
        if lanes.any() {
            let states = &self.automaton.states;
            for (beta, state) in self.beta[index * states.len()..].iter_mut().zip(states) {
                let terminal = if state.accepting {
                    N::one(simd)
                } else {
                    N::zero(simd)
                };
                *beta = N::select(lanes, terminal, *beta);
            }
            self.beta_total = N::select(lanes, N::one(simd), self.beta_total);
            self.exponent = lanes.select(0.0, self.exponent);
            self.in_range |= lanes;
        }
    }

    #[inline(always)]
    fn weigh(&mut self, simd: S, index: usize, scores: &[F64<S>]) {
        let (mut top, mut bottom) = (F64::splat(simd, f64::MIN), F64::splat(simd, f64::MAX));
        for &score in scores {
            (top, bottom) = (top.max(score), bottom.min(score));
        }
        if !(bottom - top).ge(N::LN_SMALLEST_SAFE).all() {
            for &score in scores {
                self.in_range &=
                    (score - top).ge(N::LN_SMALLEST_SAFE) | score.eq(f64::NEG_INFINITY);
            }
        }
        let weights = &mut self.weights[index * self.n_weights..][..scores.len()];
        let mut total = F64::splat(simd, 0.0);
        for tag in 0..scores.len() {
            weights[tag] = N::exp_below(scores[tag], top);
            total += weights[tag].approximately();
        }
        // The total is below 1 only if every score is −∞.
        self.softmax_factors[index] = 1.0 / total.max(1.0);
    }

    /// Makes the runs of [`Columns`] from the first.
    #[inline(always)]
    fn apply_mask(&mut self, simd: S, index: usize, masked: Option<&[F64<S>]>) {
        let (zero, n_tags) = (N::zero(simd), self.automaton.state_after.len());
        let weights = &mut self.weights[index * self.n_weights..][..self.n_weights];
        if masked.is_none() && weights.len() == n_tags {
            return;
        }
        for tag in 0..n_tags {
            let (weight, mut allowed) = (weights[tag], Flags64::splat(simd, true));
            if let Some(masked) = masked {
                allowed = masked[tag].gt(f64::NEG_INFINITY);
                weights[tag] = N::select(allowed, weight, zero);
            }
            if let Some(copy) = weights.get_mut(Columns::All as usize * n_tags + tag) {
                *copy = weight;
            }
            if let Some(rest) = weights.get_mut(Columns::Masked as usize * n_tags + tag) {
                *rest = N::select(allowed, zero, weight);
            }
        }
    }

    #[inline(always)]
    fn step_back(&mut self, simd: S, index: usize) {
        let (zero, Automaton { states, groups, .. }) = (N::zero(simd), self.automaton);
        let weights = &self.weights[index * self.n_weights..];
        let (before, after) = self.beta[index * states.len()..].split_at_mut(states.len());
        let sums = &mut self.sums[..groups.len()];
        for (index, group) in groups.iter().enumerate() {
            let mut sum = zero;
            for arc in &group.arcs {
                sum = weights[arc.column as usize].times_plus(after[arc.next as usize], sum);
            }
            sums[index] = sum;
        }
        let (power, exponent) = self.beta_total.normaliser();
        let factor = power.times(N::of(self.softmax_factors[index]));
        let (mut total, mut in_range) = (zero, self.in_range);
        for (index, state) in states.iter().enumerate() {
            let beta = sum_of(sums, &state.groups, zero).times(factor);
            before[index] = beta;
            total = total.plus(beta);
            in_range &= beta.is_safe();
        }
        (self.beta_total, self.in_range) = (total, in_range);
        self.exponent += exponent;
    }

    /// Follows [`ForwardBackward::backward`]. `emit` takes a position, and the results from there on.
    #[simd]
    pub fn forward(
        &mut self,
        simd: S,
        reader: &mut Reader<S>,
        mut posterior: Posterior<S>,
        emit: &mut dyn FnMut(usize, &[F64<S>]),
    ) -> Result<()> {
        let (n_states, n_tags) = (self.automaton.n_states(), reader.n_tags());
        for alpha in &mut self.alpha {
            alpha.clear();
            alpha.resize(n_states, N::zero(simd));
        }
        self.alpha[0][START] = N::one(simd);
        let width = if let Posterior::Sample(_) = posterior {
            1
        } else {
            n_tags
        };
        grow(&mut self.results, reader.block_len() * width, self.exponent);
        for segment in pieces(0..reader.longest(), self.segment_len) {
            // The backward pass ended in the first segment, so that one is still there.
            if segment.start > 0 {
                let last = self.checkpoints.len() - n_states;
                self.beta[..n_states].copy_from_slice(&self.checkpoints[last..]);
                self.checkpoints.truncate(last);
                self.fill_segment(simd, reader, segment.clone())?;
            }
            for positions in pieces(segment.clone(), reader.block_len()) {
                for position in positions.clone() {
                    let (index, first) = (
                        position - segment.start,
                        (position - positions.start) * width,
                    );
                    self.step_forward(simd, index, &mut posterior, first..first + width);
                }
                emit(positions.start, &self.results[..positions.len() * width]);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn step_forward(
        &mut self,
        simd: S,
        index: usize,
        posterior: &mut Posterior<S>,
        results: Range<usize>,
    ) {
        let (
            zero,
            Automaton {
                groups,
                state_after,
                ..
            },
        ) = (N::zero(simd), self.automaton);
        let (n_states, n_tags) = (self.automaton.n_states(), state_after.len());
        let weights = &self.weights[index * self.n_weights..];
        let beta = &self.beta[(index + 1) * n_states..][..n_states];
        let (through, results) = (
            &mut self.sums[..self.automaton.n_columns],
            &mut self.results[results],
        );
        let [alpha, next] = &mut self.alpha;
        let (alpha, next) = (&mut alpha[..n_states], &mut next[..n_states]);

        let mut total = zero;
        for group in groups {
            let arriving = sum_of(alpha, &group.sources, zero);
            for arc in &group.arcs {
                let (column, state) = (arc.column as usize, arc.next as usize);
                let flow = arriving.times(weights[column]);
                let whole = flow.times(beta[state]);
                next[state] = next[state].plus(flow);
                through[column] = whole;
                total = total.plus(whole);
            }
        }

        let (through, later_runs) = through.split_at_mut(n_tags);
        for (column, &weight) in later_runs.iter().enumerate() {
            let tag = if column < n_tags {
                column
            } else {
                column - n_tags
            };
            through[tag] = through[tag].plus(weight);
        }

        // Dividing by the position's own total keeps certainties exactly 0 and 1.
        let (fraction, (mut scale, _)) = (total.fractions_of(), total.normaliser());
        match posterior {
            Posterior::Marginals => {
                for tag in 0..n_tags {
                    results[tag] = fraction(through[tag]);
                }
            }
            Posterior::Gradient(factor) => {
                let weights = &weights[Columns::All as usize * n_tags..][..n_tags];
                let softmax_factor = self.softmax_factors[index];
                for tag in 0..n_tags {
                    let excess =
                        fraction(through[tag]) - weights[tag].approximately() * softmax_factor;
                    results[tag] = excess.fma(*factor, 0.0);
                }
            }
            Posterior::Sample(stream) => {
                results[0] = choose(simd, through, total, stream.uniform());
                scale = N::one(simd);
                let tags = results[0].as_slice();
                let chosen = F64::from_fn(simd, |lane| state_after[tags[lane] as usize].into());
                for (state, next) in next.iter_mut().enumerate() {
                    *next = N::select(chosen.eq(f64::from(state as i32)), N::one(simd), zero);
                }
            }
        }

        // States with no way on are dropped, or they could grow out of range.
        for state in 0..n_states {
            alpha[state] = N::select(beta[state].is_positive(), next[state].times(scale), zero);
            next[state] = zero;
        }
    }
}

#[inline(always)]
fn sum_of<S: Isa, N: Probability<S>>(terms: &[N], indices: &[u32], zero: N) -> N {
    let [first, others @ ..] = indices else {
        return zero;
    };
    let mut sum = terms[*first as usize];
    for &index in others {
        sum = sum.plus(terms[index as usize]);
    }
    sum
}
