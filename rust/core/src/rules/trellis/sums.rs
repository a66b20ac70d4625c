//! Variables that must add up to each row's total. A node is the sum of the values so far.

use std::mem;

use super::{Level, Pass, Terminals, Trellis, interrupted};
use crate::array::View;
use crate::driver::Claim;
use crate::rules::graph::{Edge, Graph, Row};
use crate::rules::program::Nodes;
use crate::rules::semiring::{
    Extended, LOG_UNIT, Linear, MaxPlus, ROWS, Semiring, largest, softmax,
};
use crate::simd::{F64, Isa, simd};
use crate::tile::Transfer;
use crate::{Error, Result, ensure};

/// With these limits a tile takes at most a few seconds.
const MAX_PARTIAL_SUMS: usize = 5_000_000;
const MAX_ADDITIONS: usize = 50_000_000;
/// Up to this many partial sums, every layer is kept.
const MAX_KEPT: usize = 1 << 17;

pub struct Sum<'a> {
    n_variables: usize,
    n_values: usize,
    totals: View<'a>,
    /// The backward pass keeps a layer in this many, a power of two. The forward pass recomputes
    /// those between, so about 2√n layers are held at a time.
    checkpoint_interval: usize,
}

pub struct Layers<N> {
    slots: Vec<Vec<N>>,
    /// Partial sums from here on are past every row's total, and have the weight 0.
    n_live: usize,
}

impl<N> Default for Layers<N> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            n_live: 0,
        }
    }
}

impl<'a> Sum<'a> {
    pub fn new(n_variables: usize, n_values: usize, totals: View<'a>) -> Result<Self> {
        ensure!(
            n_variables >= 1 && n_values >= 2,
            "scores must have the shape (..., n_variables, n_values), with at least 1 variable \
             and 2 values, not (..., {n_variables}, {n_values})"
        );
        let n_nodes = (n_variables.saturating_mul(n_variables - 1) / 2)
            .saturating_mul(n_values - 1)
            .saturating_add(n_variables);
        ensure!(
            n_nodes <= MAX_PARTIAL_SUMS && n_nodes.saturating_mul(n_values) <= MAX_ADDITIONS,
            "scores has {n_variables} variables of {n_values} values, past the limit of \
             {MAX_PARTIAL_SUMS} partial sums and {MAX_ADDITIONS} additions a row: use fewer of \
             either, and check that the shape is (..., n_variables, n_values)"
        );
        let interval = if n_nodes <= MAX_KEPT {
            n_variables + 1
        } else {
            n_variables.isqrt() / 2 + 1
        };
        Ok(Self {
            n_variables,
            n_values,
            totals,
            checkpoint_interval: interval.next_power_of_two(),
        })
    }

    /// The partial sums of the first `level` variables.
    #[inline(always)]
    fn width(&self, level: usize) -> usize {
        level * (self.n_values - 1) + 1
    }

    /// Where a layer is held. Checkpoints count from the last layer.
    #[inline(always)]
    fn slot(&self, level: usize) -> usize {
        let (height, interval) = (self.n_variables - level, self.checkpoint_interval);
        match height & (interval - 1) {
            0 => interval + (height >> interval.trailing_zeros()),
            offset => offset,
        }
    }

    /// A layer of zeros, with room for the children of the live nodes above it.
    #[inline(always)]
    fn blank_layer<N: Copy>(&self, table: &mut Layers<N>, level: usize, zero: N) -> Vec<N> {
        let mut layer = mem::take(&mut table.slots[self.slot(level)]);
        layer.clear();
        layer.resize(self.width(level).min(table.n_live + self.n_values), zero);
        layer
    }

    /// Computes the layers from `end - 1` up to `start`, from the layer `end`.
    #[inline(always)]
    fn fill_layers<S: Isa, N: Semiring<S>>(
        &self,
        simd: S,
        pass: &mut Pass<N, Layers<N>>,
        start: usize,
        end: usize,
    ) {
        let table = &mut pass.table;
        for level in (start..end).rev() {
            let mut layer = self.blank_layer(table, level, N::zero(simd));
            let live = &mut layer[..self.width(level).min(table.n_live)];
            let children = &table.slots[self.slot(level + 1)];
            let weights = &pass.weights[level * self.n_values..][..self.n_values];
            for (value, &weight) in weights.iter().enumerate() {
                if interrupted(pass.watch, live.len()) {
                    break;
                }
                for (sum, &child) in live.iter_mut().zip(&children[value..]) {
                    *sum = weight.times_plus(child, *sum);
                }
            }
            table.slots[self.slot(level)] = layer;
        }
    }
}

/// All the sums past the goal share one node.
impl Graph for Sum<'_> {
    const ROOT: usize = 0;

    #[inline(always)]
    fn n_variables(&self) -> usize {
        self.n_variables
    }

    #[inline(always)]
    fn n_values(&self) -> usize {
        self.n_values
    }

    #[inline(always)]
    fn variable(&self, level: usize) -> usize {
        level
    }

    fn n_nodes_in(&self, layer: usize, goal: usize) -> usize {
        self.width(layer).min(goal.saturating_add(2))
    }

    #[inline(always)]
    fn successors(&self, _: usize, node: usize, goal: usize) -> impl Iterator<Item = Edge> {
        (0..self.n_values).map(move |value| (value, (node + value).min(goal + 1)))
    }

    fn accepts(&self, node: usize, goal: usize) -> bool {
        node == goal
    }

    fn read<S: Isa>(&self, _: S, scores: &View, index: usize, row: &mut Row) -> Result<()> {
        let mut total = [0.0_f64];
        self.totals.read(index, 0, &mut total);
        row.goal = (total[0] as usize).min(self.width(self.n_variables));
        row.length = self.n_variables;
        row.scores.resize(self.n_weights(), 0.0);
        scores.read(index, 0, &mut row.scores);
        Ok(())
    }
}

impl Trellis for Sum<'_> {
    type Table<N> = Layers<N>;

    fn n_scores(&self) -> usize {
        self.n_weights()
    }

    fn size(&self) -> usize {
        (self.n_variables + 1) * (self.width(self.n_variables) + 1) / 2
    }

    fn table_bytes(&self) -> usize {
        let n_layers = self.checkpoint_interval + self.n_variables / self.checkpoint_interval;
        let n_nodes = self.size().min(n_layers * self.width(self.n_variables));
        n_nodes * ROWS * size_of::<f64>()
    }

    fn allows_everything(&self) -> bool {
        false
    }

    #[inline(always)]
    fn edges(&self, _: usize) -> impl Fn(usize, usize) -> usize {
        |node, value| node + value
    }

    #[inline(always)]
    fn goals<S: Isa>(
        &self,
        _: S,
        transfer: &mut Transfer<f64, S>,
        claim: &Claim,
    ) -> Result<F64<S>> {
        let totals: F64<S> = transfer.load_per_row(&self.totals, claim);
        let highest = self.width(self.n_variables) - 1;
        let Some(lane) = (totals.lt(0.0) | totals.gt(highest as f64)).first() else {
            return Ok(totals);
        };
        let row = claim.rows().start + lane;
        let message = format!(
            "the total {} of row {row} is impossible: {} variables with the values 0 to {} add up \
             to between 0 and {highest}. Check the totals, and that scores has the shape \
             (..., n_variables, n_values)",
            totals.as_slice()[lane],
            self.n_variables,
            self.n_values - 1
        );
        Err(Error::Infeasible { row, message })
    }

    fn describe_column(&self, column: usize) -> String {
        let (variable, value) = (column / self.n_values, column % self.n_values);
        format!("variable {variable}, value {value}")
    }

    fn per_score<'e, E: Copy>(&self, entries: &'e mut [E]) -> &'e [E] {
        entries
    }

    #[simd]
    fn linear_weights<S: Isa>(
        &self,
        simd: S,
        scores: &[F64<S>],
        weights: &mut [Linear<S>],
    ) -> F64<S> {
        for (scores, weights) in scores
            .chunks(self.n_values)
            .zip(weights.chunks_mut(self.n_values))
        {
            softmax(simd, scores, weights);
        }
        F64::splat(simd, 1.0)
    }

    #[simd]
    fn extended_weights<S: Isa>(&self, simd: S, scores: &[F64<S>], weights: &mut [Extended<S>]) {
        for (scores, weights) in scores
            .chunks(self.n_values)
            .zip(weights.chunks_mut(self.n_values))
        {
            softmax(simd, scores, weights);
        }
    }

    #[simd]
    fn log_weights<S: Isa>(&self, simd: S, scores: &[F64<S>], weights: &mut [MaxPlus<S>]) {
        for (scores, weights) in scores
            .chunks(self.n_values)
            .zip(weights.chunks_mut(self.n_values))
        {
            let top = largest(simd, scores) * LOG_UNIT;
            for (&score, weight) in scores.iter().zip(weights) {
                *weight = MaxPlus(score * LOG_UNIT - top);
            }
        }
    }

    #[inline(always)]
    fn backward<S: Isa, N: Semiring<S>>(
        &self,
        simd: S,
        pass: &mut Pass<N, Layers<N>>,
        terminals: Terminals<S>,
        _: Nodes,
    ) -> N {
        let (n, interval, table) = (self.n_variables, self.checkpoint_interval, &mut pass.table);
        let n_slots = interval + (n >> interval.trailing_zeros()) + 1;
        table.slots.resize_with(n_slots, Vec::new);
        table.n_live = if terminals.at_goal {
            terminals.goals.largest() as usize + 1
        } else {
            self.width(n)
        };
        let mut last = self.blank_layer(table, n, N::zero(simd));
        terminals.fill(simd, &mut last);
        table.slots[self.slot(n)] = last;
        self.fill_layers(simd, pass, 0, n);
        pass.table.slots[self.slot(0)][0]
    }

    #[inline(always)]
    fn level<'p, S: Isa, N: Semiring<S>>(
        &self,
        simd: S,
        pass: &'p mut Pass<N, Layers<N>>,
        level: usize,
    ) -> Level<'p, N> {
        // The backward pass ended in the top segment, so that one is still there.
        if level > 0 && self.slot(level) >= self.checkpoint_interval {
            self.fill_layers(simd, pass, level + 1, level + self.checkpoint_interval);
        }
        Level {
            n_nodes: self.width(level).min(pass.table.n_live),
            weights: &pass.weights[level * self.n_values..][..self.n_values],
            beta: &pass.table.slots[self.slot(level + 1)],
        }
    }
}
