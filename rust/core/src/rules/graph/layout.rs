//! The graph, a row's weights on it, and the numbering of its nodes.

use std::ops::Range;

use crate::Result;
use crate::array::View;
use crate::simd::Isa;

/// A value of a level's variable, and the node of the next layer that it leads to.
pub type Edge = (usize, usize);

/// Each level chooses a value for one variable, and so leads from a node of its layer to a node of
/// the next. An output is allowed if its path ends at a node that accepts it.
///
/// A row may have a `goal`, such as a sum's total. The graph of a goal serves all lower ones too.
pub trait Graph: Sync {
    /// The node of the first layer at which paths start.
    const ROOT: usize;
    /// How many of a variable's first values have no score in the arrays, but the score 0.
    const N_UNSCORED: usize = 0;

    fn n_variables(&self) -> usize;
    fn n_values(&self) -> usize;
    /// The variable that a level decides.
    fn variable(&self, level: usize) -> usize;
    fn n_nodes_in(&self, layer: usize, goal: usize) -> usize;
    fn successors(&self, level: usize, node: usize, goal: usize) -> impl Iterator<Item = Edge>;
    fn accepts(&self, node: usize, goal: usize) -> bool;
    /// Replaces `row` by the batch's row `index`.
    fn read<S: Isa>(&self, simd: S, scores: &View, index: usize, row: &mut Row) -> Result<()>;

    /// Where a value of a level's variable stands in a [`Row`].
    #[inline(always)]
    fn column(&self, level: usize, value: usize) -> usize {
        self.variable(level) * self.n_values() + value
    }

    /// The columns of a [`Row`] that the arrays have, in their order.
    fn scored_columns(&self, n_variables: usize) -> impl Iterator<Item = usize> {
        let n_values = self.n_values();
        (0..n_variables).flat_map(move |variable| {
            variable * n_values + Self::N_UNSCORED..(variable + 1) * n_values
        })
    }
}

#[derive(Clone, Default)]
pub struct Row {
    /// The number of its levels. A sequence may end before the graph does.
    pub length: usize,
    /// For a sequence, the position that each level comes from. Otherwise it is empty.
    pub places: Vec<usize>,
    pub goal: usize,
    /// For each value of each variable.
    pub scores: Vec<f64>,
    /// The same, but −∞ where a mask forbids. It is empty without a mask.
    pub masked: Vec<f64>,
}

impl Row {
    /// The scores of the paths, where [`Row::scores`] are those of the softmax.
    #[inline(always)]
    pub fn usable(&self) -> &[f64] {
        if self.masked.is_empty() {
            &self.scores
        } else {
            &self.masked
        }
    }
}

/// The nodes of all layers, numbered in one run.
pub struct Layout {
    pub length: usize,
    pub goal: usize,
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(graph: &impl Graph, length: usize, goal: usize) -> Self {
        let mut starts = vec![0];
        for layer in 0..=length {
            starts.push(starts[layer] + graph.n_nodes_in(layer, goal));
        }
        Self {
            length,
            goal,
            starts,
        }
    }

    #[inline(always)]
    pub fn layer(&self, layer: usize) -> Range<usize> {
        self.starts[layer]..self.starts[layer + 1]
    }

    pub fn n_nodes(&self) -> usize {
        self.starts[self.length + 1]
    }
}
