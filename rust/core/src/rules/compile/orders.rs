//! Label orders worth trying. A diagram is small when labels that share a rule lie close together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Result;
use crate::driver::Run;
use crate::rules::formula::Formula;

/// Distinct orders, the most promising first.
pub(super) fn candidates(formula: &Formula, run: &Run) -> Result<Vec<Vec<u32>>> {
    let graph = Graph::new(formula);
    let as_given: Vec<u32> = (0..formula.n_labels as u32).collect();
    let mut busiest_first = as_given.clone();
    busiest_first.sort_by_key(|&label| Reverse(graph.degree(label)));

    // Hierarchies, also with some labels under several parents.
    let bushy = graph.span(&busiest_first, Search::BreadthFirst, run)?;
    // Chains and rings of groups.
    let deep = graph.span(&busiest_first, Search::DepthFirst, run)?;
    // Grids and bands, swept from an edge as by Cuthill and McKee.
    let outermost_first: Vec<u32> = bushy.visited.iter().rev().copied().collect();
    let sweep = graph.span(&outermost_first, Search::BreadthFirst, run)?;

    // Long formulas, whose inner structure the graph doesn't show.
    let mut first_mentions = vec![usize::MAX; formula.n_labels];
    let mentions = (0..formula.n_rules()).flat_map(|rule| formula.labels(rule));
    for (mention, label) in mentions.enumerate() {
        first_mentions[label] = first_mentions[label].min(mention);
    }
    let mut as_written = as_given.clone();
    as_written.sort_by_key(|&label| first_mentions[label as usize]);

    let mut orders = Vec::new();
    for order in [
        bushy.preorder(),
        deep.preorder(),
        as_given,
        as_written,
        sweep.visited,
    ] {
        if !orders.contains(&order) {
            orders.push(order);
        }
    }
    Ok(orders)
}

#[derive(Clone, Copy)]
enum Search {
    BreadthFirst,
    DepthFirst,
}

/// Labels, joined by the rules that mention them.
struct Graph<'a> {
    formula: &'a Formula,
    rules_of: Vec<Vec<u32>>,
}

impl<'a> Graph<'a> {
    fn new(formula: &'a Formula) -> Self {
        let mut rules_of = vec![Vec::new(); formula.n_labels];
        for rule in 0..formula.n_rules() {
            for label in formula.labels(rule) {
                rules_of[label].push(rule as u32);
            }
        }
        rules_of.iter_mut().for_each(Vec::dedup);
        Self { formula, rules_of }
    }

    fn degree(&self, label: u32) -> usize {
        self.rules_of[label as usize].len()
    }

    /// A spanning forest, each tree grown from the first of `roots` not yet reached.
    ///
    /// Short rules are followed first: one over all the leaves of a hierarchy must not hide its shape.
    fn span(&self, roots: &[u32], search: Search, run: &Run) -> Result<Forest> {
        let mut forest = Forest {
            visited: Vec::new(),
            parents: vec![None; roots.len()],
        };
        let mut reached = vec![false; roots.len()];
        let mut followed = vec![false; self.formula.n_rules()];
        let mut edges = BinaryHeap::new();
        for &root in roots {
            edges.push(Reverse((0, 0, 0, root, None)));
            while let Some(Reverse((.., label, parent))) = edges.pop() {
                run.check(0)?;
                if std::mem::replace(&mut reached[label as usize], true) {
                    continue;
                }
                forest.parents[label as usize] = parent;
                forest.visited.push(label);
                let turn = match search {
                    Search::BreadthFirst => forest.visited.len() as i32,
                    Search::DepthFirst => -(forest.visited.len() as i32),
                };
                for rule in self.rules_of[label as usize]
                    .iter()
                    .map(|&rule| rule as usize)
                {
                    if std::mem::replace(&mut followed[rule], true) {
                        continue;
                    }
                    let length = self.formula.labels(rule).count() as u32;
                    for next in self.formula.labels(rule).filter(|&next| !reached[next]) {
                        let next = next as u32;
                        edges.push(Reverse((
                            length,
                            turn,
                            self.degree(next) as u32,
                            next,
                            Some(label),
                        )));
                    }
                }
            }
        }
        Ok(forest)
    }
}

struct Forest {
    /// Every label, after its parent.
    visited: Vec<u32>,
    parents: Vec<Option<u32>>,
}

impl Forest {
    /// Each label before its subtrees, the largest of them last. Then at most log₂ n ancestors
    /// ever have children still to come.
    fn preorder(&self) -> Vec<u32> {
        let mut sizes = vec![1; self.parents.len()];
        let mut children = vec![Vec::new(); self.parents.len()];
        let mut stack = Vec::new();
        for &label in self.visited.iter().rev() {
            match self.parents[label as usize] {
                Some(parent) => {
                    sizes[parent as usize] += sizes[label as usize];
                    children[parent as usize].push(label);
                }
                None => stack.push(label),
            }
        }
        let mut order = Vec::with_capacity(self.parents.len());
        while let Some(label) = stack.pop() {
            order.push(label);
            let children = &mut children[label as usize];
            children.sort_by_key(|&child| Reverse(sizes[child as usize]));
            stack.append(children);
        }
        order
    }
}
