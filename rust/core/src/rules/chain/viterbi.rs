//! The most probable valid sequence. Of tied ones, the lexicographically first.

use super::automaton::{Arc, Automaton, START};
use super::reader::{Reader, pieces};
use crate::Result;
use crate::rules::event::LogProb;
use crate::rules::semiring::{LOG_UNIT, ROWS, WHOLE, largest};
use crate::simd::{ExtractToken, F64, Flags64, Isa, U64, simd};

/// A tag, and the best log-weight of the rest of a sequence that goes on with it.
#[derive(Clone, Copy)]
struct Choice<S: Isa> {
    weight: F64<S>,
    tag: F64<S>,
}

pub struct Viterbi<'a, S: Isa> {
    automaton: &'a Automaton,
    /// Each tag plus [`WHOLE`], so that it compares as a float and truncates as an integer.
    tags: Vec<f64>,
    beta: Vec<F64<S>>,
    of_groups: Vec<Choice<S>>,
    /// For each position and state, the best tag in 16 bits, so four states to a word.
    pointers: Vec<U64<S>>,
}

impl<'a, S: Isa> Viterbi<'a, S> {
    pub fn new(simd: S, automaton: &'a Automaton) -> Self {
        let (n_tags, zero) = (automaton.state_after.len(), F64::splat(simd, 0.0));
        Self {
            automaton,
            tags: (0..n_tags).map(|tag| tag as f64 + WHOLE).collect(),
            beta: vec![zero; automaton.n_states()],
            of_groups: vec![
                Choice {
                    weight: zero,
                    tag: zero
                };
                automaton.groups.len()
            ],
            pointers: Vec::new(),
        }
    }

    /// Returns how far the best valid sequence's score lies below the best of all.
    #[simd]
    pub fn backward(&mut self, simd: S, reader: &mut Reader<S>) -> Result<LogProb<S>> {
        let (n_tags, longest, ends) = (reader.n_tags(), reader.longest(), reader.ends());
        let n_words = longest * self.beta.len().div_ceil(4);
        self.pointers
            .resize(n_words, F64::splat(simd, 0.0).to_bits());
        self.beta.fill(F64::splat(simd, 0.0));
        for positions in pieces(0..longest, reader.block_len()).rev() {
            let mut prefetcher = reader.prefetcher(&positions);
            let block = reader.load(simd, positions.clone())?;
            let scores = block.masked.unwrap_or(block.scores);
            for position in positions.clone().rev() {
                prefetcher.advance();
                self.end_lanes(ends.eq((position + 1) as f64));
                let scores = &scores[(position - positions.start) * n_tags..][..n_tags];
                self.step(simd, position, scores);
            }
        }
        self.end_lanes(ends.eq(0.0));
        let best = self.beta[START];
        let possible = best.gt(f64::NEG_INFINITY);
        Ok(LogProb::new(best * (1.0 / LOG_UNIT), possible, ends))
    }

    #[inline(always)]
    fn end_lanes(&mut self, lanes: Flags64<S>) {
        if lanes.any() {
            for (beta, state) in self.beta.iter_mut().zip(&self.automaton.states) {
                let terminal = if state.accepting {
                    0.0
                } else {
                    f64::NEG_INFINITY
                };
                *beta = lanes.select(terminal, *beta);
            }
        }
    }

    #[inline(always)]
    fn step(&mut self, simd: S, position: usize, scores: &[F64<S>]) {
        let Automaton { states, groups, .. } = self.automaton;
        let (beta, of_groups) = (
            &mut self.beta[..states.len()],
            &mut self.of_groups[..groups.len()],
        );
        let tags = &self.tags[..scores.len()];
        // Taking the top score off keeps a large offset at one position from drowning the others.
        let offset = largest(simd, scores) * -LOG_UNIT;
        for (index, group) in groups.iter().enumerate() {
            let mut best = Choice::of(group.arcs[0], scores, offset, beta, tags);
            for &arc in &group.arcs[1..] {
                let later = Choice::of(arc, scores, offset, beta, tags);
                best.tag = later.weight.gt(best.weight).select(later.tag, best.tag);
                best.weight = later.weight.max(best.weight);
            }
            of_groups[index] = best;
        }
        let n_words = states.len().div_ceil(4);
        for word in 0..n_words {
            let mut pointers = F64::splat(simd, 0.0).to_bits();
            for index in (4 * word..states.len().min(4 * word + 4)).rev() {
                let mut best = Choice::none(simd);
                if let [first, others @ ..] = &states[index].groups[..] {
                    best = of_groups[*first as usize];
                    for &group in others {
                        best = best.or(of_groups[group as usize]);
                    }
                }
                beta[index] = best.weight;
                pointers = (pointers << 16) | (best.tag.to_bits() & 0xffff);
            }
            self.pointers[position * n_words + word] = pointers;
        }
    }

    /// Follows the pointers of [`Viterbi::backward`].
    pub fn trace(&self, lengths: [usize; ROWS], rows: &mut [&mut [i64]]) {
        let mut states = [START; ROWS];
        // The lanes take turns, as each one's loads wait for one another.
        for (position, pointers) in self
            .pointers
            .chunks(self.beta.len().div_ceil(4))
            .enumerate()
        {
            for (lane, row) in rows.iter_mut().enumerate().take(ROWS) {
                if position < lengths[lane] {
                    let state = states[lane];
                    let tag = (pointers[state / 4][lane] >> (16 * (state % 4))) as u16;
                    row[position] = tag.into();
                    states[lane] = self.automaton.state_after[usize::from(tag)] as usize;
                }
            }
        }
    }
}

impl<S: Isa> Choice<S> {
    #[inline(always)]
    fn of(arc: Arc, scores: &[F64<S>], offset: F64<S>, beta: &[F64<S>], tags: &[f64]) -> Self {
        Self {
            weight: scores[arc.tag as usize].fma(LOG_UNIT, offset) + beta[arc.next as usize],
            tag: F64::splat(offset.token(), tags[arc.tag as usize]),
        }
    }

    #[inline(always)]
    fn none(simd: S) -> Self {
        Self {
            weight: F64::splat(simd, f64::NEG_INFINITY),
            tag: F64::splat(simd, WHOLE),
        }
    }

    /// The better of two, or the lower tag of a tie.
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        let wins =
            other.weight.gt(self.weight) | (other.weight.eq(self.weight) & other.tag.lt(self.tag));
        Self {
            weight: other.weight.max(self.weight),
            tag: wins.select(other.tag, self.tag),
        }
    }
}
