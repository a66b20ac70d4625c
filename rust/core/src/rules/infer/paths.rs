//! The three passes over a trellis, in any semiring.

use std::ops::Range;

use super::Trellis;
use super::semiring::{ROWS, Semiring};
use crate::random::Stream;
use crate::rules::program::Nodes;
use crate::simd::{F64, Flags64, Isa, simd};

/// The paths to sum over: those that end at each row's goal, or all the others.
#[derive(Clone, Copy)]
pub struct Ending<S: Isa> {
    pub goals: F64<S>,
    pub at_goal: bool,
}

/// One worker's buffers for one semiring. They are allocated at their first use.
pub struct Paths<'a, N> {
    trellis: Trellis<'a>,
    n_nodes: usize,
    max_width: usize,
    weights: Vec<N>,
    /// For each node, the weight of the paths from it to the ending. The last layer is first.
    below: Vec<N>,
    /// For two layers in turn, the weight of the paths from the root to each node.
    above: [Vec<N>; 2],
    /// For the values of one variable, the weight of the paths that choose them.
    through: Vec<N>,
}

impl<'a, N: Copy> Paths<'a, N> {
    pub fn new(trellis: Trellis<'a>) -> Self {
        Self {
            trellis,
            n_nodes: trellis.n_nodes(),
            max_width: trellis.widths().max().unwrap_or(0),
            weights: Vec::new(),
            below: Vec::new(),
            above: [Vec::new(), Vec::new()],
            through: Vec::new(),
        }
    }

    /// The weights of the values, variable by variable, for the caller to set.
    #[inline(always)]
    pub fn weights<S: Isa>(&mut self, simd: S) -> &mut [N]
    where
        N: Semiring<S>,
    {
        self.weights.resize(self.trellis.n_weights(), N::zero(simd));
        &mut self.weights
    }

    #[inline(always)]
    fn weights_at(&self, level: usize) -> Range<usize> {
        let start = self.trellis.variable(level) * self.trellis.n_values();
        start..start + self.trellis.n_values()
    }

    /// The weight of all paths with this ending. The other two passes follow this one, and need
    /// [`Nodes::All`].
    #[simd]
    pub fn sum<S: Isa>(&mut self, simd: S, ending: Ending<S>, nodes: Nodes) -> N
    where
        N: Semiring<S>,
    {
        let trellis = self.trellis;
        let (zero, one) = (N::zero(simd), N::one(simd));
        self.below.resize(self.n_nodes, zero);
        let below = &mut self.below[..];

        let n_goals = trellis.width(trellis.n_variables());
        let (at_goal, elsewhere) = if ending.at_goal {
            (one, zero)
        } else {
            (zero, one)
        };
        for (node, weight) in below[..n_goals].iter_mut().enumerate() {
            *weight = N::select(ending.goals.eq(node as f64), at_goal, elsewhere);
        }
        match trellis {
            Trellis::Rules(diagram) => {
                let weights = self.weights.as_chunks().0;
                let program = diagram.program(nodes);
                for (node, step) in program.steps.iter().enumerate() {
                    let [off, on] = step.children;
                    below[n_goals + node] = N::branch(
                        &weights[step.label as usize],
                        below[off as usize],
                        below[on as usize],
                    );
                }
                below[program.root]
            }
            Trellis::Sum { n_values, .. } => {
                let (mut children, mut rest) = below.split_at_mut(n_goals);
                for weights in self.weights.chunks(n_values).rev() {
                    let layer;
                    (layer, rest) = rest.split_at_mut(children.len() + 1 - n_values);
                    layer.fill(zero);
                    for (value, &weight) in weights.iter().enumerate() {
                        for (sum, &child) in layer.iter_mut().zip(&children[value..]) {
                            *sum = weight.times_plus(child, *sum);
                        }
                    }
                    children = layer;
                }
                children[0]
            }
        }
    }

    /// Sets `lanes` of `shares` to the share of the paths that choose each value of each variable.
    #[simd]
    pub fn shares<S: Isa>(&mut self, simd: S, lanes: Flags64<S>, shares: &mut [F64<S>])
    where
        N: Semiring<S>,
    {
        let (trellis, zero) = (self.trellis, N::zero(simd));
        self.through.resize(trellis.n_values(), zero);
        for layer in &mut self.above {
            layer.resize(self.max_width, zero);
        }
        self.above[0][..trellis.width(0)].fill(zero);
        self.above[0][trellis.root()] = N::one(simd);

        for (level, next) in levels(trellis, self.n_nodes) {
            let edges = trellis.edges(level);
            let values = self.weights_at(level);
            let (weights, below) = (&self.weights[values.clone()], &self.below[next]);
            let [above, next_above] = &mut self.above;
            let (above, next_above) = (
                &above[..trellis.width(level)],
                &mut next_above[..below.len()],
            );
            next_above.fill(zero);
            let mut total = zero;
            for (value, (&weight, through)) in weights.iter().zip(&mut self.through).enumerate() {
                let mut sum = zero;
                for (node, &arriving) in above.iter().enumerate() {
                    let child = edges.child(node, value);
                    next_above[child] = arriving.times_plus(weight, next_above[child]);
                    sum = arriving.times_plus(below[child], sum);
                }
                *through = sum.times(weight);
                total = total.plus(*through);
            }
            // Dividing by the level's own total keeps certainties exactly 0 and 1.
            for (share, through) in shares[values].iter_mut().zip(&self.through) {
                *share = lanes.select(through.share_of(total), *share);
            }
            self.above.swap(0, 1);
        }
    }

    /// Sets `lanes` of `choices` to the values of one path, each drawn in proportion to its share.
    /// Without a stream, each is the first that has any share.
    #[simd]
    pub fn walk<S: Isa>(
        &mut self,
        simd: S,
        lanes: Flags64<S>,
        mut stream: Option<Stream<S>>,
        choices: &mut [F64<S>],
    ) where
        N: Semiring<S>,
    {
        let (trellis, zero) = (self.trellis, N::zero(simd));
        self.through.resize(trellis.n_values(), zero);
        let mut nodes = [trellis.root(); ROWS];
        for (level, next) in levels(trellis, self.n_nodes) {
            let edges = trellis.edges(level);
            let (weights, below) = (&self.weights[self.weights_at(level)], &self.below[next]);
            let mut total = zero;
            for (value, (&weight, through)) in weights.iter().zip(&mut self.through).enumerate() {
                let mut children = nodes;
                for node in &mut children {
                    *node = edges.child(*node, value);
                }
                *through = weight.times(N::gather(simd, below, children));
                total = total.plus(*through);
            }

            let mut choice = F64::splat(simd, 0.0);
            let mut remaining = match &mut stream {
                Some(stream) => stream.uniform(),
                None => choice,
            };
            for (value, through) in self.through.iter().enumerate() {
                // If rounding leaves something over, the last possible value takes it.
                let share = through.share_of(total);
                choice = (remaining.ge(0.0) & share.gt(0.0)).select(value as f64, choice);
                remaining = remaining - share;
            }
            for (node, &value) in nodes.iter_mut().zip(choice.as_slice()) {
                *node = edges.child(*node, value as u32 as usize);
            }
            let chosen = &mut choices[trellis.variable(level)];
            *chosen = lanes.select(choice, *chosen);
        }
    }
}

/// Each level from the top, with the nodes of the layer that it leads to.
#[inline(always)]
fn levels(trellis: Trellis, n_nodes: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut start = n_nodes - trellis.width(0);
    (0..trellis.n_variables()).map(move |level| {
        let end = start;
        start -= trellis.width(level + 1);
        (level, start..end)
    })
}
