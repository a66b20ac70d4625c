//! Sequences of tags under permitted transitions, with one sequence in each lane.
//!
//! Sequences stream through a block at a time, so a thread's memory doesn't depend on the batch,
//! and hardly on the length.

mod automaton;
mod check;
mod forward_backward;
mod reader;
mod solver;
mod viterbi;

use std::sync::OnceLock;

use super::constraint::{Constraint, Solver};
use super::event::Event;
use super::graph::{Edge, Graph, Row};
use super::semiring::ROWS;
use crate::array::{Allowed, Bits, Target, View};
use crate::driver::{Run, Watch, Workload};
use crate::simd::Isa;
use crate::{Infeasible, Result, ensure};
use automaton::{Automaton, START};

pub const MAX_TAGS: usize = 4096;

pub struct Chain {
    n_tags: usize,
    valid: Automaton,
    invalid: OnceLock<Automaton>,
}

impl Chain {
    /// `transitions` holds K rows of K flags, of which flag j of row i lets tag j follow tag i.
    pub fn new(transitions: &[bool], start: &[bool], end: &[bool]) -> Result<Self> {
        let n_tags = start.len();
        ensure!(
            (1..=MAX_TAGS).contains(&n_tags)
                && end.len() == n_tags
                && transitions.len() == n_tags * n_tags,
            "a chain needs K by K transitions, and K first and last tags, for K up to {MAX_TAGS}"
        );
        Ok(Self {
            n_tags,
            valid: Automaton::new(transitions, start, end),
            invalid: OnceLock::new(),
        })
    }

    /// Whether each row of `tags`, up to its length, is a valid sequence.
    pub fn check(&self, run: &Run, tags: &View, lengths: &View, out: Target) -> Result<()> {
        check::check(run, &self.valid, tags, lengths, out)
    }

    fn automaton(&self, event: Event) -> &Automaton {
        match event {
            Event::Allowed => &self.valid,
            Event::Forbidden => self.invalid.get_or_init(|| self.valid.complement()),
        }
    }
}

/// A chain with the masks and lengths of a batch. A row of the scores and of the mask is one
/// position; a row of the results is one sequence.
pub struct Sequences<'a> {
    pub chain: &'a Chain,
    pub n_sequences: usize,
    /// At least 1.
    pub n_positions: usize,
    pub allowed: Allowed<'a>,
    /// Whole numbers up to `n_positions`.
    pub lengths: Option<View<'a>>,
    pub infeasible: Infeasible,
}

impl Constraint for Sequences<'_> {
    fn workload(&self, _: &View) -> Workload {
        let Chain { n_tags, valid, .. } = self.chain;
        let backpointer_bytes = self.n_positions * valid.n_states() * ROWS * size_of::<u16>();
        Workload {
            n_rows: self.n_sequences,
            claim_rows: ROWS,
            // An edge takes about an eighth of the time of a score.
            row_cost: self.n_positions * (n_tags + valid.n_edges / 8),
            scratch_bytes: backpointer_bytes.max(forward_backward::SEGMENT_BYTES),
        }
    }

    fn solver<'a, S: Isa>(&'a self, simd: S, scores: &'a View, watch: Watch<'a>) -> impl Solver {
        solver::ChainSolver::new(reader::Reader::new(simd, self, scores, watch))
    }

    fn graph(&self) -> Option<&impl Graph> {
        Some(self)
    }
}

/// A node is a state of the automaton.
impl Graph for Sequences<'_> {
    const ROOT: usize = START;

    #[inline(always)]
    fn n_variables(&self) -> usize {
        self.n_positions
    }

    #[inline(always)]
    fn n_values(&self) -> usize {
        self.chain.n_tags
    }

    #[inline(always)]
    fn variable(&self, level: usize) -> usize {
        level
    }

    fn n_nodes_in(&self, _: usize, _: usize) -> usize {
        self.chain.valid.n_states()
    }

    #[inline(always)]
    fn successors(&self, _: usize, node: usize, _: usize) -> impl Iterator<Item = Edge> {
        let Automaton { states, groups, .. } = &self.chain.valid;
        (states[node].groups.iter())
            .flat_map(|&group| &groups[group as usize].arcs)
            .map(|arc| (arc.tag as usize, arc.next as usize))
    }

    fn accepts(&self, node: usize, _: usize) -> bool {
        self.chain.valid.states[node].accepting
    }

    #[inline(always)]
    fn read<S: Isa>(&self, simd: S, scores: &View, index: usize, row: &mut Row) -> Result<()> {
        let (n_tags, first, mut length) = (self.chain.n_tags, index * self.n_positions, [f64::MAX]);
        if let Some(lengths) = &self.lengths {
            lengths.read(index, 0, &mut length);
        }
        row.length = (length[0] as usize).min(self.n_positions);
        row.scores.resize(row.length * n_tags, 0.0);
        row.masked.clear();
        if row.length == 0 {
            return Ok(());
        }
        scores.read(first, 0, &mut row.scores);
        if !matches!(self.allowed, Allowed::All) {
            let mut bits = Bits::default();
            (self.allowed).read(simd, first..first + row.length, n_tags, &mut bits)?;
            let masked = |(column, &score): (usize, &f64)| match bits.short_word_at(column) & 1 {
                0 => f64::NEG_INFINITY,
                _ => score,
            };
            row.masked.extend(row.scores.iter().enumerate().map(masked));
        }
        Ok(())
    }
}
