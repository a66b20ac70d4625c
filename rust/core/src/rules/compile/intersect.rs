//! The conjunction of two compiled diagrams, whose label orders may differ.

use super::layers::{Numbering, swap_with_next, unfold};
use super::progress::{Attempt, Progress, Stop};
use super::{CONTRADICTORY, finish, limits, too_large};
use crate::driver::Run;
use crate::rules::diagram::Diagram;
use crate::rules::node::{DEAD, LIVE};
use crate::{Error, Result};

/// The vectors that both allow. They have the same number of labels.
pub fn intersect(run: &Run, diagrams: [&Diagram; 2], max_nodes: usize) -> Result<Diagram> {
    let n_labels = diagrams[0].n_labels();
    crate::ensure!(
        n_labels == diagrams[1].n_labels(),
        "the rules differ in their number of labels"
    );
    let progress = Progress::new(run);
    let mut operands = diagrams.map(Operand::new);
    // The one that is harder to reorder keeps its order, if that will do.
    operands.sort_by_key(|operand| std::cmp::Reverse(operand.cost_of_reordering()));
    let [first, second] = &operands;
    let mut one_after_the_other = second.order.to_vec();
    let ranks = ranks(&first.core.order, n_labels);
    one_after_the_other.sort_by_key(|&label| ranks[label as usize]);
    let as_given: Vec<u32> = (0..n_labels as u32).collect();

    for limit in limits(n_labels, max_nodes) {
        for order in [first.order, second.order, &one_after_the_other, &as_given] {
            progress.begin(0.2);
            match product(&operands, order, limit, &progress).map(reduced) {
                Ok(Some(diagram)) => return finish(diagram, &progress),
                Ok(None) => {
                    return Err(Error::Invalid(format!("{CONTRADICTORY} Weaken one side.")));
                }
                Err(Stop::TooLarge) => {}
                Err(Stop::Interrupted) => return Err(Error::Interrupted),
            }
        }
    }
    Err(too_large(max_nodes))
}

struct Operand<'a> {
    order: &'a [u32],
    /// Without the layers of its free labels, which fit anywhere in an order.
    core: Diagram,
    /// Whether every order has the same layers, as for a count.
    is_symmetric: bool,
}

impl<'a> Operand<'a> {
    fn new(diagram: &'a Diagram) -> Self {
        let (mut order, mut layers) = (Vec::new(), Vec::new());
        // What the nodes of the layer below are called in the nearest layer that is kept.
        let mut numbers = vec![DEAD, LIVE];
        for (layer, &label) in diagram.layers.iter().zip(&diagram.order).rev() {
            let nodes = layer
                .iter()
                .map(|node| node.map(|child| numbers[child as usize]));
            let nodes: Vec<_> = nodes.collect();
            if nodes.iter().all(|[off, on]| off == on) {
                numbers = nodes.iter().map(|&[child, _]| child).collect();
            } else {
                numbers = (0..nodes.len() as u32).collect();
                order.push(label);
                layers.push(nodes);
            }
        }
        order.reverse();
        layers.reverse();
        let is_symmetric = layers.windows(2).all(|pair| {
            let commutes =
                |&[off, on]: &[u32; 2]| pair[1][off as usize][1] == pair[1][on as usize][0];
            pair[0].iter().all(commutes)
        });
        Self {
            order: &diagram.order,
            core: Diagram::new(order, layers),
            is_symmetric,
        }
    }

    fn cost_of_reordering(&self) -> usize {
        if self.is_symmetric {
            0
        } else {
            self.core.n_nodes()
        }
    }

    /// An insertion sort of the layers.
    fn reordered(&self, ranks: &[usize], limit: usize, progress: &Progress) -> Attempt<Diagram> {
        let (mut core, mut size) = (self.core.clone(), self.core.n_nodes());
        if self.is_symmetric {
            core.order.sort_by_key(|&label| ranks[label as usize]);
        }
        for n_sorted in 1..core.n_labels() {
            progress.advance(n_sorted, core.n_labels());
            for level in (0..n_sorted).rev() {
                if ranks[core.order[level] as usize] < ranks[core.order[level + 1] as usize] {
                    break;
                }
                progress.poll()?;
                swap_with_next(&mut core, level, &mut size);
                if size > limit {
                    return Err(Stop::TooLarge);
                }
            }
        }
        Ok(core)
    }
}

/// Each label's place in an order. Those that it lacks come last.
fn ranks(order: &[u32], n_labels: usize) -> Vec<usize> {
    let mut ranks = vec![order.len(); n_labels];
    for (rank, &label) in order.iter().enumerate() {
        ranks[label as usize] = rank;
    }
    ranks
}

/// A node for each pair of nodes that some vector leads to. It may have dead ends and duplicates.
fn product(
    operands: &[Operand; 2],
    order: &[u32],
    limit: usize,
    progress: &Progress,
) -> Attempt<Diagram> {
    let ranks = ranks(order, order.len());
    let mut layers = vec![[None; 2]; order.len()];
    let cores = [
        operands[0].reordered(&ranks, limit, progress)?,
        operands[1].reordered(&ranks, limit, progress)?,
    ];
    for (side, core) in cores.iter().enumerate() {
        for (layer, &label) in core.layers.iter().zip(&core.order) {
            layers[ranks[label as usize]][side] = Some(layer);
        }
    }
    unfold(
        order,
        [DEAD; 2],
        [LIVE; 2],
        limit,
        progress,
        |level, pair, value| {
            let children = [0, 1].map(|side: usize| match layers[level][side] {
                Some(layer) => layer[pair[side] as usize][value],
                None => pair[side],
            });
            if children.contains(&DEAD) {
                [DEAD; 2]
            } else {
                children
            }
        },
    )
}

/// Merges equal nodes, from the bottom up. `None` if no vector is allowed.
fn reduced(mut diagram: Diagram) -> Option<Diagram> {
    let mut numbers = vec![DEAD, LIVE];
    for layer in diagram.layers.iter_mut().rev() {
        let mut merged = Numbering::new([DEAD; 2]);
        let number = |node: &[u32; 2]| merged.number(node.map(|child| numbers[child as usize]));
        numbers = layer.iter().map(number).collect();
        *layer = merged.nodes;
    }
    (numbers[LIVE as usize] == LIVE).then_some(diagram)
}
