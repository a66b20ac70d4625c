//! Constraints that are layered graphs, evaluated with one row in each lane.

mod diagrams;
mod loss;
mod passes;
mod relative_error;
mod solver;
mod sums;
mod tile;

pub use relative_error::Outcomes;
pub use sums::Sum;

use super::constraint::{Constraint, Solver};
use super::graph::Graph;
use super::program::Nodes;
use super::semiring::{Extended, Linear, MaxPlus, ROWS, Semiring};
use crate::Result;
use crate::array::View;
use crate::driver::{Claim, Watch, Workload};
use crate::simd::{F64, Isa};
use crate::tile::Transfer;

/// A graph in which every value has an edge, and an output is allowed if its path ends at the goal.
///
/// Weights come variable by variable, one for each value.
pub trait Trellis: Graph {
    /// What the backward pass leaves for [`Trellis::level`].
    type Table<N>: Default;

    /// The scores of a row.
    fn n_scores(&self) -> usize;
    /// The nodes of all layers together.
    fn size(&self) -> usize;
    /// Roughly what a thread's tables take.
    fn table_bytes(&self) -> usize;

    #[inline(always)]
    fn n_weights(&self) -> usize {
        self.n_variables() * self.n_values()
    }

    fn allows_everything(&self) -> bool;
    /// From a node and a value to the child.
    fn edges(&self, level: usize) -> impl Fn(usize, usize) -> usize;
    /// Each claimed row's node in the last layer.
    fn goals<S: Isa>(
        &self,
        simd: S,
        transfer: &mut Transfer<f64, S>,
        claim: &Claim,
    ) -> Result<F64<S>>;

    /// Where a score lies in its row, for messages.
    fn describe_column(&self, column: usize) -> String;
    /// Of an entry for each weight, those that have a score.
    fn per_score<'e, E: Copy>(&self, entries: &'e mut [E]) -> &'e [E];

    /// Weights in proportion to the probabilities. Returns that of all outputs together.
    fn linear_weights<S: Isa>(
        &self,
        simd: S,
        scores: &[F64<S>],
        weights: &mut [Linear<S>],
    ) -> F64<S>;
    /// The probabilities themselves.
    fn extended_weights<S: Isa>(&self, simd: S, scores: &[F64<S>], weights: &mut [Extended<S>]);
    /// How far each value's score lies below its variable's best.
    fn log_weights<S: Isa>(&self, simd: S, scores: &[F64<S>], weights: &mut [MaxPlus<S>]);

    /// The weight of all paths from the root to the terminals.
    fn backward<S: Isa, N: Semiring<S>>(
        &self,
        simd: S,
        pass: &mut Pass<N, Self::Table<N>>,
        terminals: Terminals<S>,
        nodes: Nodes,
    ) -> N;

    /// After a backward pass over [`Nodes::All`], gives each level once, from the top.
    fn level<'p, S: Isa, N: Semiring<S>>(
        &self,
        simd: S,
        pass: &'p mut Pass<N, Self::Table<N>>,
        level: usize,
    ) -> Level<'p, N>;
}

/// The input and the memory of a backward pass.
pub struct Pass<'a, N, Table> {
    weights: Vec<N>,
    table: Table,
    watch: Watch<'a>,
}

pub struct Level<'a, N> {
    /// Of the level's own layer. Any further nodes have no path to a terminal.
    n_nodes: usize,
    /// Of the values of its variable.
    weights: &'a [N],
    /// For each node of the next layer, the weight of the paths from it to the terminals.
    beta: &'a [N],
}

/// Where the paths to sum over end: at each row's goal, or anywhere else.
#[derive(Clone, Copy)]
pub struct Terminals<S: Isa> {
    goals: F64<S>,
    at_goal: bool,
}

impl<S: Isa> Terminals<S> {
    #[inline(always)]
    fn fill<N: Semiring<S>>(self, simd: S, last_layer: &mut [N]) {
        for (node, weight) in last_layer.iter_mut().enumerate() {
            let is_goal = self.goals.eq(node as f64);
            let is_terminal = if self.at_goal { is_goal } else { !is_goal };
            *weight = N::select(is_terminal, N::one(simd), N::zero(simd));
        }
    }
}

/// Whether to give up, in a loop over a layer. Asking costs too much where that is narrow.
#[inline(always)]
fn interrupted(watch: Watch, width: usize) -> bool {
    width > 512 && watch.interrupted()
}

impl<T: Trellis> Constraint for T {
    fn workload(&self, scores: &View) -> Workload {
        Workload {
            n_rows: scores.n_rows(),
            claim_rows: ROWS,
            // An edge takes about an eighth of the time of a score.
            row_cost: self.n_scores() + self.size() * self.n_values() / 8,
            scratch_bytes: self.table_bytes() + 3 * self.n_weights() * ROWS * size_of::<f64>(),
        }
    }

    fn solver<'a, S: Isa>(&'a self, simd: S, scores: &'a View, watch: Watch<'a>) -> impl Solver {
        solver::TrellisSolver::new(simd, self, scores, watch)
    }

    fn graph(&self) -> Option<&impl Graph> {
        Some(self)
    }
}
