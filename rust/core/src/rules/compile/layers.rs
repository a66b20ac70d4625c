//! Making layers, and changing their order.

use std::hash::Hash;

use biodivine_lib_bdd::{Bdd, BddPointer};
use rustc_hash::FxHashMap;

use super::progress::{Attempt, Progress, Stop};
use crate::rules::diagram::Diagram;
use crate::rules::node::DEAD;

/// Numbers the distinct nodes of a layer in the order that they are met.
pub(super) struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    pub nodes: Vec<T>,
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    pub fn new(dead: T) -> Self {
        Self {
            numbers: FxHashMap::from_iter([(dead, DEAD)]),
            nodes: vec![dead],
        }
    }

    pub fn number(&mut self, node: T) -> u32 {
        *self.numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }
}

/// Makes a node of each state that `root` leads to, within `limit` nodes. `child` takes a level, a
/// state and a value. It must keep `dead`, and end in at most one other state.
pub(super) fn unfold<T: Copy + Eq + Hash>(
    order: &[u32],
    dead: T,
    root: T,
    limit: usize,
    progress: &Progress,
    child: impl Fn(usize, T, usize) -> T,
) -> Attempt<Diagram> {
    let mut layers = Vec::with_capacity(order.len());
    let (mut states, mut room) = (vec![dead, root], limit);
    for level in 0..order.len() {
        progress.poll()?;
        room = room.checked_sub(states.len() - 1).ok_or(Stop::TooLarge)?;
        let mut next = Numbering::new(dead);
        let node = |&state: &T| [0, 1].map(|value| next.number(child(level, state, value)));
        layers.push(states.iter().map(node).collect());
        states = next.nodes;
    }
    Ok(Diagram::new(order.to_vec(), layers))
}

/// Lays out a satisfiable diagram of the library, giving an edge a node at each label that it skips.
pub(super) fn flatten(
    bdd: &Bdd,
    order: &[u32],
    limit: usize,
    progress: &Progress,
) -> Attempt<Diagram> {
    let child = |level, node, value| match (bdd.var_of(node).to_index() == level, value) {
        (false, _) => node,
        (true, 0) => bdd.low_link_of(node),
        (true, _) => bdd.high_link_of(node),
    };
    unfold(
        order,
        BddPointer::zero(),
        bdd.root_pointer(),
        limit,
        progress,
        child,
    )
}

/// Exchanges two neighbours in the order, and keeps `n_nodes` up to date. The upper layer's nodes
/// keep their meaning, so only the lower layer is made anew.
pub(super) fn swap_with_next(diagram: &mut Diagram, level: usize, n_nodes: &mut usize) {
    let Diagram { order, layers, .. } = diagram;
    let lower = std::mem::take(&mut layers[level + 1]);
    let mut swapped = Numbering::new([DEAD; 2]);
    for node in &mut layers[level] {
        let [off, on] = node.map(|child| lower[child as usize]);
        *node = [0, 1].map(|value| swapped.number([off[value], on[value]]));
    }
    *n_nodes = *n_nodes + swapped.nodes.len() - lower.len();
    layers[level + 1] = swapped.nodes;
    order.swap(level, level + 1);
}
