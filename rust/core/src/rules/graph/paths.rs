//! The distribution of one row's paths, however large its scores.
//!
//! The backward pass finds the best score from each node to the end, without rounding. Each edge then
//! counts by what it loses against that best, which is small wherever the edge matters. So floats
//! serve for the rest.

use super::digits::{self, Digits};
use super::layout::{Edge, Graph, Layout, Row};
use crate::driver::Watch;
use crate::random::Key;
use crate::rules::event::Event;
use crate::{Error, Result};

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;
/// e to this power adds nothing to 1.
const NEGLIGIBLE: f64 = -40.0;

/// A node is a level, and a place in that level's layer.
pub struct Paths<'a, G> {
    graph: &'a G,
    row: &'a Row,
    watch: Watch<'a>,
    pub layout: Layout,
    digits: Digits,
    /// For each node, the digits of the best score from there on.
    best: Vec<f64>,
    /// For each node, the log-weight of all paths from there on, relative to the best.
    log_totals: Vec<f64>,
}

impl<'a, G: Graph> Paths<'a, G> {
    /// The paths of an event that is possible. A forbidden output must have a path too, which it has
    /// where every value has an edge.
    pub fn new(graph: &'a G, row: &'a Row, event: Event, watch: Watch<'a>) -> Result<Self> {
        let layout = Layout::new(graph, row.length, row.goal);
        let digits = Digits::new(&row.scores, graph.n_values());
        let (mut best, n_digits) = (Vec::new(), layout.n_nodes() * digits.n_places);
        best.try_reserve_exact(n_digits).map_err(|_| {
            Error::Invalid(
                "a row's scores are too far apart to add exactly in the memory that there is: \
                 use -inf for what is impossible, and keep the other scores below 1000"
                    .into(),
            )
        })?;
        best.resize(n_digits, 0.0);
        let mut paths = Self {
            graph,
            row,
            watch,
            best,
            log_totals: vec![IMPOSSIBLE; layout.n_nodes()],
            layout,
            digits,
        };
        for (node, index) in paths.layout.layer(row.length).enumerate() {
            if graph.accepts(node, row.goal) == (event == Event::Allowed) {
                paths.log_totals[index] = 0.0;
            }
        }
        let mut edges = Vec::new();
        for level in (0..row.length).rev() {
            for node in 0..paths.layout.layer(level).len() {
                paths.poll(node)?;
                edges.clear();
                edges.extend(paths.edges(level, node));
                paths.sum_up(level, node, &edges);
            }
        }
        Ok(paths)
    }

    /// In a loop over a layer, which can have millions of edges.
    pub fn poll(&self, node: usize) -> Result<()> {
        if node.is_multiple_of(64) && self.watch.interrupted() {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    #[inline(always)]
    fn index(&self, level: usize, node: usize) -> usize {
        self.layout.layer(level).start + node
    }

    #[inline(always)]
    fn best_from(&self, level: usize, node: usize) -> &[f64] {
        let n_places = self.digits.n_places;
        &self.best[self.index(level, node) * n_places..][..n_places]
    }

    #[inline(always)]
    fn log_total(&self, level: usize, node: usize) -> f64 {
        self.log_totals[self.index(level, node)]
    }

    #[inline(always)]
    fn is_open(&self, level: usize, (value, child): Edge) -> bool {
        self.row.usable()[self.graph.column(level, value)].is_finite()
            && self.log_total(level + 1, child) > IMPOSSIBLE
    }

    /// Those that lie on a path of the event.
    #[inline(always)]
    pub fn edges(&self, level: usize, node: usize) -> impl Iterator<Item = Edge> {
        (self.graph.successors(level, node, self.row.goal))
            .filter(move |&edge| self.is_open(level, edge))
    }

    /// The best score by this edge, less the node's.
    #[inline(always)]
    fn advantage(&self, level: usize, node: usize, (value, child): Edge) -> f64 {
        let own = self.digits.of(self.graph.column(level, value));
        let (before, after) = (
            self.best_from(level, node),
            self.best_from(level + 1, child),
        );
        let places = own.iter().zip(after).zip(before);
        digits::value(places.map(|((own, after), before)| own + after - before))
    }

    /// Fills in a node from its open edges.
    fn sum_up(&mut self, level: usize, node: usize, edges: &[Edge]) {
        let (index, n_places) = (self.index(level, node), self.digits.n_places);
        for (rank, &(value, child)) in edges.iter().enumerate() {
            if rank == 0 || self.advantage(level, node, (value, child)) > 0.0 {
                let after = self.index(level + 1, child) * n_places;
                let own = self.digits.of(self.graph.column(level, value));
                for (place, digit) in own.iter().enumerate() {
                    self.best[index * n_places + place] = digit + self.best[after + place];
                }
            }
        }
        let terms = (edges.iter()).map(|&edge| self.log_weight(level, node, edge));
        self.log_totals[index] = log_sum_exp(terms);
    }

    #[inline(always)]
    fn log_weight(&self, level: usize, node: usize, edge: Edge) -> f64 {
        self.advantage(level, node, edge) + self.log_total(level + 1, edge.1)
    }

    #[inline(always)]
    fn log_chance(&self, level: usize, node: usize, edge: Edge) -> f64 {
        if !self.is_open(level, edge) {
            return IMPOSSIBLE;
        }
        self.log_weight(level, node, edge) - self.log_total(level, node)
    }

    /// The probability of an edge, given its node.
    pub fn chance(&self, level: usize, node: usize, edge: Edge) -> f64 {
        libm::exp(self.log_chance(level, node, edge))
    }

    /// The log-weight of all the paths, relative to the best.
    pub fn log_total_over_best(&self) -> f64 {
        self.log_total(0, G::ROOT)
    }

    /// The event's log-probability, under a softmax for each variable.
    pub fn log_prob(&self) -> f64 {
        let best = digits::value(self.best_from(0, G::ROOT).iter().copied());
        let variables = self.row.scores.chunks(self.graph.n_values());
        let normaliser: f64 = variables.map(|x| log_sum_exp(below_top(x))).sum();
        best + (self.log_total_over_best() - normaliser)
    }

    /// Of one output, given the event.
    pub fn log_prob_of(&self, value_of: impl Fn(usize) -> usize) -> f64 {
        let (mut node, mut log_prob) = (G::ROOT, 0.0);
        for level in 0..self.row.length {
            let wanted = value_of(self.graph.variable(level));
            let Some(edge) = self.edges(level, node).find(|edge| edge.0 == wanted) else {
                return IMPOSSIBLE;
            };
            log_prob += self.log_chance(level, node, edge);
            node = edge.1;
        }
        log_prob
    }

    /// The probability of each value of each variable, given the event.
    pub fn marginals(&self) -> Result<Vec<f64>> {
        let mut marginals = vec![0.0; self.row.scores.len()];
        let mut arriving = vec![0.0; G::ROOT];
        arriving.push(1.0);
        for level in 0..self.row.length {
            let own = &mut marginals[self.graph.column(level, 0)..][..self.graph.n_values()];
            let mut leaving = vec![0.0; self.layout.layer(level + 1).len()];
            for (node, &prob) in arriving.iter().enumerate() {
                self.poll(node)?;
                if prob == 0.0 {
                    continue;
                }
                for (value, child) in self.edges(level, node) {
                    let flow = prob * self.chance(level, node, (value, child));
                    own[value] += flow;
                    leaving[child] += flow;
                }
            }
            // Dividing by the level's own total keeps certainties exactly 0 and 1.
            let total: f64 = own.iter().sum();
            own.iter_mut().for_each(|marginal| *marginal /= total);
            arriving = leaving;
        }
        Ok(marginals)
    }

    /// Each variable's value on the best path. Of tied edges, that of the lowest value wins.
    pub fn best(&self) -> Vec<usize> {
        self.trace(|level, node| {
            (self.edges(level, node))
                .filter(|&edge| self.advantage(level, node, edge) == 0.0)
                .min()
        })
    }

    pub fn sample(&self, key: Key) -> Vec<usize> {
        self.trace(|level, node| {
            let (mut chosen, mut remaining) = (None, key.child(level as u64).uniform());
            for edge in self.edges(level, node) {
                let chance = self.chance(level, node, edge);
                // If rounding leaves something over, the last possible edge takes it.
                if remaining >= 0.0 && chance > 0.0 {
                    chosen = Some(edge);
                }
                remaining -= chance;
            }
            chosen
        })
    }

    fn trace(&self, choose: impl Fn(usize, usize) -> Option<Edge>) -> Vec<usize> {
        let (mut values, mut node) = (vec![0; self.row.length], G::ROOT);
        for level in 0..self.row.length {
            let (value, child) = choose(level, node).expect("the event is possible");
            (values[self.graph.variable(level)], node) = (value, child);
        }
        values
    }
}

/// One variable's scores, less the largest.
pub fn below_top(scores: &[f64]) -> impl Iterator<Item = f64> + Clone {
    let top = scores.iter().copied().fold(f64::MIN, f64::max);
    scores.iter().map(move |score| score - top)
}

fn log_sum_exp(terms: impl Iterator<Item = f64>) -> f64 {
    let (mut top, mut total) = (IMPOSSIBLE, 0.0);
    for term in terms.filter(|&term| term > IMPOSSIBLE) {
        if term > top {
            (top, total) = (term, total * libm::exp(top - term) + 1.0);
        } else if term - top > NEGLIGIBLE {
            total += libm::exp(term - top);
        }
    }
    top + libm::log(total)
}
