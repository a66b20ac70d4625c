//! A diagram as one list of steps. Layers are often just a few nodes wide, and one loop over
//! all of them is much faster than a loop for each.

use super::node::{DEAD, LIVE, Node};

#[derive(Clone, Copy, PartialEq)]
pub enum Nodes {
    All,
    /// Leaves out the nodes whose label must be off, as a zero-suppressed diagram does. If being
    /// off weighs 1 and `DEAD` weighs 0, such a node weighs what its child does.
    ZeroSuppressed,
}

/// Fills one slot from two earlier ones.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub label: u32,
    pub children: Node,
}

/// The first two slots hold `DEAD` and `LIVE`. The steps fill the rest, from the last layer up.
#[derive(Clone, Debug)]
pub struct Program {
    pub steps: Vec<Step>,
    pub root: usize,
}

impl Program {
    pub fn new(layers: &[Vec<Node>], order: &[u32], nodes: Nodes) -> Self {
        let mut steps = Vec::new();
        let mut slots = vec![DEAD, LIVE];
        for (layer, &label) in layers.iter().zip(order).rev() {
            let slot = |node: &Node| match node.map(|child| slots[child as usize]) {
                [off, DEAD] if nodes == Nodes::ZeroSuppressed => off,
                children => {
                    steps.push(Step { label, children });
                    LIVE + steps.len() as u32
                }
            };
            slots = layer.iter().map(slot).collect();
        }
        Self {
            steps,
            root: slots[LIVE as usize] as usize,
        }
    }
}
