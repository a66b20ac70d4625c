//! A decision diagram as a trellis. A label has two values but one score, that of being on.

use super::{Level, Pass, Terminals, Trellis};
use crate::Result;
use crate::array::View;
use crate::driver::Claim;
use crate::rules::diagram::Diagram;
use crate::rules::graph::{Edge, Graph, Row};
use crate::rules::node::LIVE;
use crate::rules::program::Nodes;
use crate::rules::semiring::{Extended, LOG_UNIT, Linear, MaxPlus, Probability, ROWS, Semiring};
use crate::simd::{F64, Isa, simd};
use crate::tile::Transfer;

/// Its exponential is finite, but too large for the row to count as linear.
const LARGEST_LOGIT: f64 = 700.0;

pub struct Slots<N> {
    /// As the program numbers them: the last layer is first.
    beta: Vec<N>,
    /// Where the layer starts that [`Trellis::level`] gave last.
    cursor: usize,
}

impl<N> Default for Slots<N> {
    fn default() -> Self {
        Self {
            beta: Vec::new(),
            cursor: 0,
        }
    }
}

impl Graph for Diagram {
    const ROOT: usize = LIVE as usize;
    const N_UNSCORED: usize = 1;

    #[inline(always)]
    fn n_variables(&self) -> usize {
        self.n_labels()
    }

    #[inline(always)]
    fn n_values(&self) -> usize {
        2
    }

    #[inline(always)]
    fn variable(&self, level: usize) -> usize {
        self.order[level] as usize
    }

    #[inline(always)]
    fn n_nodes_in(&self, layer: usize, _: usize) -> usize {
        self.layers.get(layer).map_or(2, Vec::len)
    }

    #[inline(always)]
    fn successors(&self, level: usize, node: usize, _: usize) -> impl Iterator<Item = Edge> {
        let [off, on] = self.layers[level][node];
        [(0, off as usize), (1, on as usize)].into_iter()
    }

    fn accepts(&self, node: usize, _: usize) -> bool {
        node == LIVE as usize
    }

    fn read<S: Isa>(&self, _: S, scores: &View, index: usize, row: &mut Row) -> Result<()> {
        row.length = self.n_labels();
        row.scores.resize(2 * row.length, 0.0);
        scores.read(index, 0, &mut row.scores[row.length..]);
        for label in 0..row.length {
            let score = row.scores[row.length + label];
            row.scores[2 * label..][..2].copy_from_slice(&[0.0, score]);
        }
        Ok(())
    }
}

impl Trellis for Diagram {
    type Table<N> = Slots<N>;

    fn n_scores(&self) -> usize {
        self.n_labels()
    }

    fn size(&self) -> usize {
        self.n_nodes() + self.n_labels() + 2
    }

    fn table_bytes(&self) -> usize {
        self.size() * ROWS * size_of::<f64>()
    }

    fn allows_everything(&self) -> bool {
        self.is_tautology()
    }

    #[inline(always)]
    fn edges(&self, level: usize) -> impl Fn(usize, usize) -> usize {
        let layer = &self.layers[level][..];
        move |node, value| layer[node][value] as usize
    }

    #[inline(always)]
    fn goals<S: Isa>(&self, simd: S, _: &mut Transfer<f64, S>, _: &Claim) -> Result<F64<S>> {
        Ok(F64::splat(simd, LIVE.into()))
    }

    fn describe_column(&self, column: usize) -> String {
        format!("label {column}")
    }

    fn per_score<'e, E: Copy>(&self, entries: &'e mut [E]) -> &'e [E] {
        for label in 0..self.n_labels() {
            entries[label] = entries[2 * label + 1];
        }
        &entries[..self.n_labels()]
    }

    #[simd]
    fn linear_weights<S: Isa>(
        &self,
        simd: S,
        scores: &[F64<S>],
        weights: &mut [Linear<S>],
    ) -> F64<S> {
        let mut total = F64::splat(simd, 1.0);
        for (&score, pair) in scores.iter().zip(weights.as_chunks_mut().0) {
            // The short exponential holds for any argument that doesn't overflow it.
            let odds = score.min(LARGEST_LOGIT).exp_nonpositive();
            *pair = [Linear::one(simd), Linear(odds)];
            total = total.fma(odds, total);
        }
        total
    }

    #[simd]
    fn extended_weights<S: Isa>(&self, _: S, scores: &[F64<S>], weights: &mut [Extended<S>]) {
        for (&score, pair) in scores.iter().zip(weights.as_chunks_mut().0) {
            let odds = Extended::exp(-score.abs());
            let likely = Extended::of(1.0 / (odds.approximately() + 1.0));
            let unlikely = odds.times(likely);
            let on = score.gt(0.0);
            *pair = [
                Extended::select(on, unlikely, likely),
                Extended::select(on, likely, unlikely),
            ];
        }
    }

    #[simd]
    fn log_weights<S: Isa>(&self, _: S, scores: &[F64<S>], weights: &mut [MaxPlus<S>]) {
        for (&score, pair) in scores.iter().zip(weights.as_chunks_mut().0) {
            let score = score * LOG_UNIT;
            *pair = [MaxPlus((-score).min(0.0)), MaxPlus(score.min(0.0))];
        }
    }

    #[inline(always)]
    fn backward<S: Isa, N: Semiring<S>>(
        &self,
        simd: S,
        pass: &mut Pass<N, Slots<N>>,
        terminals: Terminals<S>,
        nodes: Nodes,
    ) -> N {
        let (program, table) = (self.program(nodes), &mut pass.table);
        let n_slots = 2 + program.steps.len();
        if table.beta.len() < n_slots {
            table.beta.resize(n_slots, N::zero(simd));
        }
        table.cursor = n_slots - self.layers[0].len();
        let (beta, weights) = (&mut table.beta[..n_slots], pass.weights.as_chunks().0);
        terminals.fill(simd, &mut beta[..2]);
        for (node, step) in program.steps.iter().enumerate() {
            let [off, on] = step.children;
            let weights = &weights[step.label as usize];
            beta[2 + node] = N::branch(weights, beta[off as usize], beta[on as usize]);
        }
        beta[program.root]
    }

    #[inline(always)]
    fn level<'p, S: Isa, N: Semiring<S>>(
        &self,
        _: S,
        pass: &'p mut Pass<N, Slots<N>>,
        level: usize,
    ) -> Level<'p, N> {
        let next_width = self.n_nodes_in(level + 1, 0);
        pass.table.cursor -= next_width;
        Level {
            n_nodes: self.layers[level].len(),
            weights: &pass.weights[2 * self.variable(level)..][..2],
            beta: &pass.table.beta[pass.table.cursor..][..next_width],
        }
    }
}
