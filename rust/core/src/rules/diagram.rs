//! Compiled rules: a decision diagram in layers.

use std::mem;
use std::sync::OnceLock;

use num_bigint::BigUint;

use super::formula::MAX_LABELS;
use super::node::{DEAD, LIVE, Node};
use super::program::{Nodes, Program};
use crate::{Error, Result};

/// An ordered binary decision diagram in which no edge skips a label.
///
/// Layer `i` decides the label `order[i]`, so a path from the top spells a label vector, which
/// is allowed if the path never enters [`DEAD`]. At least one is allowed.
#[derive(Clone, Debug)]
pub struct Diagram {
    pub(super) order: Vec<u32>,
    pub(super) layers: Vec<Vec<Node>>,
    programs: [OnceLock<Program>; 2],
}

impl Diagram {
    pub(super) fn new(order: Vec<u32>, layers: Vec<Vec<Node>>) -> Self {
        Self {
            order,
            layers,
            programs: Default::default(),
        }
    }

    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Each layer's nodes, one after another. Pickles hold these and the order.
    pub fn flat_layers(&self) -> Vec<Vec<u32>> {
        self.layers.iter().map(|layer| layer.concat()).collect()
    }

    /// From [`Diagram::order`] and [`Diagram::flat_layers`], both of which it validates.
    pub fn from_parts(order: Vec<u32>, layers: &[Vec<u32>]) -> Result<Self> {
        let mut labels = order.clone();
        labels.sort_unstable();
        let diagram = Self::new(
            order,
            layers
                .iter()
                .map(|layer| layer.as_chunks().0.to_vec())
                .collect(),
        );
        let sound = (1..=MAX_LABELS).contains(&labels.len())
            && labels.iter().copied().eq(0..diagram.layers.len() as u32)
            && layers.iter().all(|layer| layer.len().is_multiple_of(2))
            && diagram.layers[0].len() == 2
            && (0..labels.len()).all(|level| diagram.layer_is_sound(level));
        if sound {
            Ok(diagram)
        } else {
            Err(Error::Invalid(
                "its decision diagram is not well formed".into(),
            ))
        }
    }

    /// Only `DEAD` is a dead end, and the layer leads to all the next one's nodes and no others.
    fn layer_is_sound(&self, level: usize) -> bool {
        let layer = &self.layers[level];
        let mut children = layer.as_flattened().to_vec();
        children.sort_unstable();
        children.dedup();
        let next_width = self.layers.get(level + 1).map_or(2, Vec::len);
        children.into_iter().eq(0..next_width as u32)
            && (0..)
                .zip(layer)
                .all(|(index, node)| (index == DEAD) == (*node == [DEAD; 2]))
    }

    pub fn n_labels(&self) -> usize {
        self.order.len()
    }

    /// The nodes other than `DEAD`. The time per row is proportional to it.
    pub fn n_nodes(&self) -> usize {
        self.layers.iter().map(|layer| layer.len() - 1).sum()
    }

    pub(super) fn program(&self, nodes: Nodes) -> &Program {
        self.programs[nodes as usize].get_or_init(|| Program::new(&self.layers, &self.order, nodes))
    }

    /// Whether a vector of 0 and 1 obeys the rules.
    pub fn allows(&self, vector: &[f64]) -> bool {
        let steps = self.layers.iter().zip(&self.order);
        let step = |node: u32, (layer, &label): (&Vec<Node>, &u32)| {
            layer[node as usize][usize::from(vector[label as usize] == 1.0)]
        };
        steps.fold(LIVE, step) == LIVE
    }

    pub(super) fn is_tautology(&self) -> bool {
        self.layers
            .iter()
            .all(|layer| !layer[1..].as_flattened().contains(&DEAD))
    }

    /// The number of allowed vectors.
    pub fn count(&self) -> BigUint {
        let mut below = vec![BigUint::ZERO, BigUint::from(1_u8)];
        for layer in self.layers.iter().rev() {
            let counts = mem::take(&mut below);
            below.extend(
                layer
                    .iter()
                    .map(|&[off, on]| &counts[off as usize] + &counts[on as usize]),
            );
        }
        below.swap_remove(LIVE as usize)
    }
}
