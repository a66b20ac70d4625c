//! Sequences of tags under permitted transitions, with one sequence in each lane.
//!
//! Sequences stream through a block at a time, so a thread's memory doesn't depend on the batch,
//! and hardly on the length.

mod automaton;
mod check;
mod forward_backward;
mod positions;
mod reader;
mod solver;
mod viterbi;

use std::sync::OnceLock;

use super::constraint::{Constraint, Solver};
use super::event::Event;
use super::graph::{Edge, Graph, Row};
use super::semiring::ROWS;
use crate::array::{Allowed, Bits, View};
use crate::driver::{Watch, Workload};
use crate::simd::Isa;
use crate::{Infeasible, Result, ensure};
use automaton::{Automaton, START};
pub use check::NO_TAG;
pub use positions::Positions;
use positions::{read_masks, read_scores};

pub const MAX_TAGS: usize = 4096;

pub struct Chain {
    n_tags: usize,
    valid: Automaton,
    invalid: OnceLock<Automaton>,
    /// For each state of `valid`, a flag for each tag that may come next.
    permitted: Vec<bool>,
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
        let valid = Automaton::new(transitions, start, end);
        let mut permitted = vec![false; valid.n_states() * n_tags];
        for (state, flags) in valid.states.iter().zip(permitted.chunks_mut(n_tags)) {
            for &group in &state.groups {
                for arc in &valid.groups[group as usize].arcs {
                    flags[arc.tag as usize] = true;
                }
            }
        }
        Ok(Self {
            n_tags,
            valid,
            invalid: OnceLock::new(),
            permitted,
        })
    }

    pub fn n_tags(&self) -> usize {
        self.n_tags
    }

    pub fn accepts(&self, tags: &[usize]) -> bool {
        let mut state = START;
        for &tag in tags {
            if tag >= self.n_tags || !self.permitted[state * self.n_tags + tag] {
                return false;
            }
            state = self.valid.state_after[tag] as usize;
        }
        self.valid.states[state].accepting
    }

    fn automaton(&self, event: Event) -> &Automaton {
        match event {
            Event::Allowed => &self.valid,
            Event::Forbidden => self.invalid.get_or_init(|| self.valid.complement()),
        }
    }
}

/// A chain with the masks and positions of a batch. A row of the scores and of the mask is one
/// position; a row of the results is one sequence.
pub struct Sequences<'a> {
    pub chain: &'a Chain,
    pub n_sequences: usize,
    /// At least 1.
    pub n_positions: usize,
    pub allowed: Allowed<'a>,
    pub positions: Positions<'a>,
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
        let (n_tags, first) = (self.chain.n_tags, index * self.n_positions);
        self.positions
            .list(index, self.n_positions, &mut row.places);
        row.length = row.places.len();
        row.scores.resize(row.length * n_tags, 0.0);
        row.masked.clear();
        if row.length == 0 {
            return Ok(());
        }
        read_scores(scores, first, &row.places, &mut row.scores);
        if !matches!(self.allowed, Allowed::All) {
            let mut bits = Bits::default();
            read_masks(simd, &self.allowed, first, &row.places, n_tags, &mut bits)?;
            let masked = |(column, &score): (usize, &f64)| match bits.short_word_at(column) & 1 {
                0 => f64::NEG_INFINITY,
                _ => score,
            };
            row.masked.extend(row.scores.iter().enumerate().map(masked));
        }
        Ok(())
    }
}
