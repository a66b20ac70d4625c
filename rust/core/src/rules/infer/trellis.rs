//! The layered graphs on which rules and sums are both evaluated.

use crate::rules::diagram::{Diagram, KEPT, Node};
use crate::{Result, ensure};

/// With these limits a thread needs at most 1 GB, and a tile well under a second.
const MAX_PARTIAL_SUMS: usize = 5_000_000;
const MAX_SUM_EDGES: usize = 50_000_000;

/// Each level chooses a value for one variable, and so leads from a node of its layer to a node
/// of the next. An output is allowed if its path ends at the row's goal.
#[derive(Clone, Copy)]
pub enum Trellis<'a> {
    Rules(&'a Diagram),
    /// A node is the sum of the values so far.
    Sum {
        n_variables: usize,
        n_values: usize,
    },
}

/// The edges of one level.
#[derive(Clone, Copy)]
pub(super) enum Edges<'a> {
    Listed(&'a [Node]),
    Adding,
}

impl Edges<'_> {
    #[inline(always)]
    pub fn child(self, node: usize, value: usize) -> usize {
        match self {
            Self::Listed(nodes) => nodes[node][value] as usize,
            Self::Adding => node + value,
        }
    }
}

impl<'a> Trellis<'a> {
    pub fn sum(n_variables: usize, n_values: usize) -> Result<Self> {
        ensure!(
            n_variables >= 1 && n_values >= 2,
            "scores must have the shape (..., n_variables, n_values), with at least 1 variable \
             and 2 values, not (..., {n_variables}, {n_values})"
        );
        let n_nodes = (n_variables.saturating_mul(n_variables - 1) / 2)
            .saturating_mul(n_values - 1)
            .saturating_add(n_variables);
        ensure!(
            n_nodes <= MAX_PARTIAL_SUMS && n_nodes.saturating_mul(n_values) <= MAX_SUM_EDGES,
            "scores has {n_variables} variables of {n_values} values, past the limit of \
             {MAX_PARTIAL_SUMS} partial sums and {MAX_SUM_EDGES} additions a row: use fewer of \
             either, and check that the shape is (..., n_variables, n_values)"
        );
        Ok(Self::Sum {
            n_variables,
            n_values,
        })
    }

    #[inline(always)]
    pub fn n_variables(self) -> usize {
        match self {
            Self::Rules(diagram) => diagram.n_labels(),
            Self::Sum { n_variables, .. } => n_variables,
        }
    }

    #[inline(always)]
    pub(super) fn n_values(self) -> usize {
        match self {
            Self::Rules(_) => 2,
            Self::Sum { n_values, .. } => n_values,
        }
    }

    /// The length of a table with an entry for each value of each variable.
    #[inline(always)]
    pub(super) fn n_weights(self) -> usize {
        self.n_variables() * self.n_values()
    }

    /// The scores of a row. A label has one only, that of being on.
    pub fn n_scores(self) -> usize {
        match self {
            Self::Rules(diagram) => diagram.n_labels(),
            Self::Sum { .. } => self.n_weights(),
        }
    }

    #[inline(always)]
    pub(super) fn variable(self, level: usize) -> usize {
        match self {
            Self::Rules(diagram) => diagram.order[level] as usize,
            Self::Sum { .. } => level,
        }
    }

    /// The nodes of a layer; the last, number `n_variables`, holds the goals.
    #[inline(always)]
    pub(super) fn width(self, level: usize) -> usize {
        match self {
            Self::Rules(diagram) => diagram.layers.get(level).map_or(2, Vec::len),
            Self::Sum { n_values, .. } => level * (n_values - 1) + 1,
        }
    }

    pub(super) fn widths(self) -> impl Iterator<Item = usize> {
        (0..=self.n_variables()).map(move |level| self.width(level))
    }

    pub(super) fn n_nodes(self) -> usize {
        self.widths().sum()
    }

    #[inline(always)]
    pub(super) fn root(self) -> usize {
        match self {
            Self::Rules(_) => KEPT as usize,
            Self::Sum { .. } => 0,
        }
    }

    #[inline(always)]
    pub(super) fn edges(self, level: usize) -> Edges<'a> {
        match self {
            Self::Rules(diagram) => Edges::Listed(&diagram.layers[level]),
            Self::Sum { .. } => Edges::Adding,
        }
    }

    pub(super) fn allows_everything(self) -> bool {
        matches!(self, Self::Rules(diagram) if diagram.allows_everything())
    }
}
