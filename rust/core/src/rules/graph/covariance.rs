//! The derivative of the marginals, with one row in each lane.
//!
//! Their Jacobian in the scores is the covariance of the output's indicators. Its product with a
//! direction v is the covariance of each indicator with V, the sum of v along the path. Given the
//! constraint, the path is a Markov chain, so V − E[V] is the sum over its edges of the changes in
//! E[V | the path so far]. A backward pass finds those expectations, and a forward pass adds them.

use super::layout::{Edge, Graph, Layout, Row};
use super::paths::Paths;
use crate::Result;
use crate::array::{Target, View};
use crate::driver::{Claim, Claims, Watch, Workload};
use crate::rules::event::{Event, LogProb};
use crate::rules::semiring::{Extended, Probability, ROWS, Semiring, largest};
use crate::rules::store::store;
use crate::simd::{F64, Isa, simd};

pub fn workload(graph: &impl Graph, n_rows: usize) -> Workload {
    let n_columns = graph.n_variables() * graph.n_values();
    let n_nodes = Layout::new(graph, graph.n_variables(), usize::MAX).n_nodes();
    Workload {
        n_rows,
        claim_rows: ROWS,
        row_cost: n_nodes.saturating_mul(graph.n_values()) + n_columns,
        scratch_bytes: (3 * n_nodes + 6 * n_columns) * ROWS * size_of::<f64>(),
    }
}

/// One thread's part of a batch. A row with no allowed output gets 0.
#[simd]
pub fn work<S: Isa, G: Graph>(
    simd: S,
    graph: &G,
    scores: &View,
    directions: &View,
    out: &Target,
    claims: &mut Claims,
) -> Result<()> {
    let (watch, zero) = (claims.watch(), F64::splat(simd, 0.0));
    let n_columns = graph.n_variables() * graph.n_values();
    let mut rows: [Row; ROWS] = Default::default();
    let mut weights = Weights {
        of_values: Vec::new(),
        of_nodes: Vec::new(),
    };
    let mut derivative = Derivative {
        directions: vec![zero; n_columns],
        means: Vec::new(),
        watch,
    };
    let mut results = vec![zero; n_columns];
    for mut claim in claims {
        let rows = &mut rows[..claim.rows().len()];
        for (row, index) in rows.iter_mut().zip(claim.rows()) {
            graph.read(simd, scores, index, row)?;
        }
        derivative.load(graph, directions, rows, &claim);
        let highest = |field: fn(&Row) -> usize| rows.iter().map(field).fold(0, usize::max);
        let layout = Layout::new(graph, highest(|row| row.length), highest(|row| row.goal));

        weights.load(simd, graph, rows, &mut results);
        let allowed = weights.backward(simd, graph, &layout, rows, watch);
        derivative.run(
            simd,
            graph,
            &layout,
            #[inline(always)]
            |level, node, edge| weights.chance(graph, &layout, level, node, edge),
            &mut results,
        );
        for lane in allowed.doubtful.within(&claim) {
            let paths = Paths::new(graph, &rows[lane], Event::Allowed, watch)?;
            let mut again = vec![zero; n_columns];
            derivative.run(
                simd,
                graph,
                &paths.layout,
                #[inline(always)]
                |level, node, edge| F64::splat(simd, paths.chance(level, node, edge)),
                &mut again,
            );
            for (result, again) in results.iter_mut().zip(again) {
                result.as_mut_slice()[lane] = again.as_slice()[lane];
            }
        }
        for (place, column) in graph.scored_columns(graph.n_variables()).enumerate() {
            results[place] = results[column];
        }
        store(&results, out, &mut claim);
    }
    Ok(())
}

struct Weights<S: Isa> {
    of_values: Vec<Extended<S>>,
    /// Of the paths from each node to the end.
    of_nodes: Vec<Extended<S>>,
}

impl<S: Isa> Weights<S> {
    /// Values past a row's length weigh 0. `staging` has an entry for each value.
    #[inline(always)]
    fn load(&mut self, simd: S, graph: &impl Graph, rows: &[Row], staging: &mut [F64<S>]) {
        staging.fill(F64::splat(simd, f64::NEG_INFINITY));
        for (lane, row) in rows.iter().enumerate() {
            for (staged, &score) in staging.iter_mut().zip(row.usable()) {
                staged.as_mut_slice()[lane] = score;
            }
        }
        self.of_values.clear();
        for scores in staging.chunks(graph.n_values()) {
            let top = largest(simd, scores);
            for &score in scores {
                self.of_values.push(Extended::exp_below(score, top));
            }
        }
    }

    #[inline(always)]
    fn backward<G: Graph>(
        &mut self,
        simd: S,
        graph: &G,
        layout: &Layout,
        rows: &[Row],
        watch: Watch,
    ) -> LogProb<S> {
        self.of_nodes.clear();
        self.of_nodes.resize(layout.n_nodes(), Extended::zero(simd));
        self.end_rows(simd, graph, layout, rows, layout.length);
        for level in (0..layout.length).rev() {
            if watch.interrupted() {
                break;
            }
            for (node, index) in layout.layer(level).enumerate() {
                let mut total = Extended::zero(simd);
                for edge in graph.successors(level, node, layout.goal) {
                    total = total.plus(self.through(graph, layout, level, edge));
                }
                self.of_nodes[index] = total;
            }
            self.end_rows(simd, graph, layout, rows, level);
        }
        let lengths = F64::from_fn(simd, |lane| rows.get(lane).map_or(0, |x| x.length) as f64);
        let total = self.of_nodes[G::ROOT];
        LogProb::new(total.ln(), total.is_positive(), lengths)
    }

    /// Gives the weight 1 to the accepting nodes of the rows that end at this layer.
    #[inline(always)]
    fn end_rows(&mut self, simd: S, graph: &impl Graph, layout: &Layout, rows: &[Row], at: usize) {
        if rows.iter().any(|row| row.length == at) {
            for (node, weight) in self.of_nodes[layout.layer(at)].iter_mut().enumerate() {
                let ends = |row: &Row| row.length == at && graph.accepts(node, row.goal);
                let ends = F64::from_fn(simd, |lane| rows.get(lane).is_some_and(ends).into());
                *weight = Extended::select(ends.gt(0.0), Extended::one(simd), *weight);
            }
        }
    }

    #[inline(always)]
    fn through(
        &self,
        graph: &impl Graph,
        layout: &Layout,
        level: usize,
        edge: Edge,
    ) -> Extended<S> {
        let rest = self.of_nodes[layout.layer(level + 1).start + edge.1];
        self.of_values[graph.column(level, edge.0)].times(rest)
    }

    /// The probability of an edge, given its node.
    #[inline(always)]
    fn chance(
        &self,
        graph: &impl Graph,
        layout: &Layout,
        level: usize,
        node: usize,
        edge: Edge,
    ) -> F64<S> {
        let total = self.of_nodes[layout.layer(level).start + node];
        let through = self.through(graph, layout, level, edge);
        total.is_positive().keep(through.fraction_of(total))
    }
}

/// Of the paths from the root to a node.
#[derive(Clone, Copy)]
struct Prefix<S: Isa> {
    probability: F64<S>,
    /// That probability times E[V | the node] − E[V].
    excess: F64<S>,
}

struct Derivative<'a, S: Isa> {
    /// For each value of each variable.
    directions: Vec<F64<S>>,
    /// For each node, the expected sum of the directions from there on.
    means: Vec<F64<S>>,
    watch: Watch<'a>,
}

impl<S: Isa> Derivative<'_, S> {
    #[inline(always)]
    fn load(&mut self, graph: &impl Graph, directions: &View, rows: &[Row], claim: &Claim) {
        let (n_values, mut row) = (graph.n_values(), vec![0.0; directions.row_len()]);
        for (lane, index) in claim.rows().enumerate() {
            directions.read(index, 0, &mut row);
            if rows[lane].length < graph.n_variables() {
                for (level, &place) in rows[lane].places.iter().enumerate() {
                    row.copy_within(place * n_values..(place + 1) * n_values, level * n_values);
                }
                row[rows[lane].length * n_values..].fill(0.0);
            }
            for (column, &direction) in graph.scored_columns(graph.n_variables()).zip(&row) {
                self.directions[column].as_mut_slice()[lane] = direction;
            }
        }
    }

    /// `chance` is the probability of a level's edge, given its node.
    #[inline(always)]
    fn run<G: Graph>(
        &mut self,
        simd: S,
        graph: &G,
        layout: &Layout,
        chance: impl Fn(usize, usize, Edge) -> F64<S>,
        results: &mut [F64<S>],
    ) {
        let (zero, directions, means) = (F64::splat(simd, 0.0), &self.directions, &mut self.means);
        means.clear();
        means.resize(layout.n_nodes(), zero);
        for level in (0..layout.length).rev() {
            if self.watch.interrupted() {
                return;
            }
            let next = layout.layer(level + 1).start;
            for (node, index) in layout.layer(level).enumerate() {
                let mut mean = zero;
                for (value, child) in graph.successors(level, node, layout.goal) {
                    let chance = chance(level, node, (value, child));
                    let gain = directions[graph.column(level, value)] + means[next + child];
                    // The direction of an impossible value is often NaN, as after a logarithm.
                    mean += chance.gt(0.0).keep(chance * gain);
                }
                means[index] = mean;
            }
        }

        let none = Prefix {
            probability: zero,
            excess: zero,
        };
        results.fill(zero);
        let (mut sources, mut targets) = (vec![none; G::ROOT + 1], Vec::new());
        sources[G::ROOT].probability = F64::splat(simd, 1.0);
        for level in 0..layout.length {
            if self.watch.interrupted() {
                return;
            }
            let (own, next) = (&means[layout.layer(level)], &means[layout.layer(level + 1)]);
            targets.clear();
            targets.resize(next.len(), none);
            for (node, prefix) in sources.iter().enumerate() {
                for (value, child) in graph.successors(level, node, layout.goal) {
                    let column = graph.column(level, value);
                    let chance = chance(level, node, (value, child));
                    let change = directions[column] + next[child] - own[node];
                    let probability = prefix.probability * chance;
                    let excess = probability
                        .gt(0.0)
                        .keep(prefix.excess * chance + probability * change);
                    results[column] += excess;
                    targets[child].probability += probability;
                    targets[child].excess += excess;
                }
            }
            std::mem::swap(&mut sources, &mut targets);
        }
    }
}
