//! The most probable vector of any hierarchy, with no diagram.
//!
//! It is the maximum-weight closure of the scores, and so one minimum cut (Picard, 1976). Positive
//! scores are supplies and negative ones demands, and any amount may flow from a label to its
//! parents. Once no more can be delivered, the labels that the remaining supply reaches are on.
//! That is the smallest of the best closures, so ties leave labels off.

use std::collections::VecDeque;
use std::ops::{AddAssign, SubAssign};

use num_bigint::BigInt;

use super::constraint::{Constraint, Solver, describe_bad_score};
use super::event::LaneSet;
use super::hierarchy::Hierarchy;
use super::integers;
use super::store::rows;
use crate::array::{Target, View};
use crate::driver::{Claim, Watch, Workload};
use crate::simd::Isa;
use crate::{Error, Result};

const NONE: u32 = u32::MAX;
/// The rounding of a larger supply could hide other scores. A demand that is never met hides none.
const LARGEST_ROUNDED: f64 = 16384.0;

impl Constraint for Hierarchy {
    fn workload(&self, scores: &View) -> Workload {
        Workload {
            n_rows: scores.n_rows(),
            claim_rows: 1,
            row_cost: 8 * (self.n_labels() + self.n_edges()),
            scratch_bytes: self.n_labels() * size_of::<Node<f64>>()
                + 2 * self.n_edges() * size_of::<Arc<f64>>(),
        }
    }

    fn solver<'a, S: Isa>(&'a self, _: S, scores: &'a View, watch: Watch<'a>) -> impl Solver {
        HierarchySolver {
            scores,
            staging: Vec::new(),
            rounded: MinimumCut::new(self, watch),
            exact: MinimumCut::new(self, watch),
        }
    }
}

struct HierarchySolver<'a> {
    scores: &'a View<'a>,
    staging: Vec<f64>,
    rounded: MinimumCut<'a, f64>,
    exact: MinimumCut<'a, BigInt>,
}

impl Solver for HierarchySolver<'_> {
    fn best(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        let scores = self.scores.values(claim, &mut self.staging);
        if scores.iter().all(|&score| score <= LARGEST_ROUNDED) {
            self.rounded.solve(scores)?;
            rows(out, claim).for_each(|on| self.rounded.write_closure(on));
            return Ok(LaneSet::default());
        }
        if let Some(label) = (scores.iter()).position(|&x| x.is_nan() || x > f64::MAX) {
            let (row, place) = (claim.rows().start, format!("label {label}"));
            let message = describe_bad_score(row, &place, scores[label]);
            return Err(Error::Invalid(message));
        }
        self.exact.solve(scores)?;
        rows(out, claim).for_each(|on| self.exact.write_closure(on));
        Ok(LaneSet::default())
    }
}

/// What flows. The default is 0.
trait Amount: Clone + Default + PartialOrd + AddAssign + SubAssign {
    /// From a score, or from +∞ for an arc without a limit.
    fn of(value: f64) -> Self;

    #[inline(always)]
    fn is_positive(&self) -> bool {
        *self > Self::default()
    }
}

impl Amount for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

impl Amount for BigInt {
    fn of(value: f64) -> Self {
        if value.is_finite() {
            return integers::from_float(value);
        }
        // More than all the finite scores together.
        integers::from_float(f64::MAX.copysign(value)) << 32
    }
}

#[derive(Clone)]
struct Node<A> {
    /// Negative for a demand.
    excess: A,
    /// `NONE` for a label that is left out of the network.
    first_arc: u32,
    /// The arcs before this one lead no nearer to a demand.
    current_arc: u32,
    /// At most the number of arcs to a demand; `NONE` if there is no way to one.
    distance: u32,
}

/// Arcs come in pairs, so `index ^ 1` is the way back.
struct Arc<A> {
    head: u32,
    next: u32,
    capacity: A,
}

struct MinimumCut<'a, A> {
    hierarchy: &'a Hierarchy,
    watch: Watch<'a>,
    nodes: Vec<Node<A>>,
    arcs: Vec<Arc<A>>,
    /// The labels in the network.
    members: Vec<u32>,
    queue: VecDeque<u32>,
}

impl<'a, A: Amount> MinimumCut<'a, A> {
    fn new(hierarchy: &'a Hierarchy, watch: Watch<'a>) -> Self {
        Self {
            hierarchy,
            watch,
            nodes: Vec::new(),
            arcs: Vec::new(),
            members: Vec::new(),
            queue: VecDeque::new(),
        }
    }

    fn solve(&mut self, scores: &[f64]) -> Result<()> {
        self.nodes.clear();
        self.nodes.extend(scores.iter().map(|&score| Node {
            excess: A::of(score),
            first_arc: NONE,
            current_arc: NONE,
            distance: NONE,
        }));
        self.build_network();
        self.push_relabel()
    }

    /// Most labels need no cut. A leaf without supply is off, and one with a single parent follows
    /// it; either way its parents may become leaves in turn.
    fn build_network(&mut self) {
        self.arcs.clear();
        self.members.clear();
        for &label in self.hierarchy.parents_first.iter().rev() {
            let node = self.nodes[label as usize].clone();
            let (parents, mut flow) = (self.hierarchy.parents(label), A::default());
            let has_supply = node.excess.is_positive();
            if let [parent] = parents {
                flow = if has_supply { node.excess } else { flow };
                self.nodes[*parent as usize].excess += flow.clone();
            }
            if node.first_arc != NONE || (parents.len() > 1 && has_supply) {
                self.members.push(label);
                self.nodes[label as usize].excess -= flow.clone();
                for &parent in parents {
                    self.add_arc(label, parent, A::of(f64::INFINITY));
                    self.add_arc(parent, label, flow.clone());
                }
            }
        }
    }

    fn add_arc(&mut self, tail: u32, head: u32, capacity: A) {
        let first_arc = &mut self.nodes[tail as usize].first_arc;
        let next = std::mem::replace(first_arc, self.arcs.len() as u32);
        self.arcs.push(Arc {
            head,
            next,
            capacity,
        });
    }

    /// Goldberg and Tarjan's algorithm, first in, first out. A push empties an excess or an arc
    /// exactly, so rounding can't keep it going.
    fn push_relabel(&mut self) -> Result<()> {
        loop {
            self.measure_distances();
            let mut n_relabels = 0;
            while let Some(label) = self.queue.pop_front() {
                n_relabels += self.discharge(label);
                // Supply that is cut off would climb for long before it found that out.
                if n_relabels > self.members.len() / 8 {
                    break;
                }
            }
            if self.queue.is_empty() {
                return Ok(());
            }
            if self.watch.interrupted() {
                return Err(Error::Interrupted);
            }
        }
    }

    /// Makes the distances exact, and queues the supplies that can reach a demand, farthest first.
    fn measure_distances(&mut self) {
        let Self {
            nodes, arcs, queue, ..
        } = self;
        queue.clear();
        for &label in &self.members {
            let node = &mut nodes[label as usize];
            (node.current_arc, node.distance) = (node.first_arc, NONE);
            if node.excess < A::default() {
                node.distance = 0;
                queue.push_back(label);
            }
        }
        let mut n_done = 0;
        while let Some(&label) = queue.get(n_done) {
            n_done += 1;
            let Node {
                first_arc,
                distance,
                ..
            } = nodes[label as usize];
            for index in arcs_from(arcs, first_arc) {
                let neighbour = &mut nodes[arcs[index].head as usize];
                if neighbour.distance == NONE && arcs[index ^ 1].capacity.is_positive() {
                    neighbour.distance = distance + 1;
                    queue.push_back(arcs[index].head);
                }
            }
        }
        queue.retain(|&label| nodes[label as usize].excess.is_positive());
        queue.make_contiguous().reverse();
    }

    /// Pushes a label's supply on, and returns how often its distance had to rise.
    fn discharge(&mut self, label: u32) -> usize {
        let Self {
            nodes, arcs, queue, ..
        } = self;
        let (mut node, mut n_relabels) = (nodes[label as usize].clone(), 0);
        while node.excess.is_positive() && node.distance != NONE {
            let index = node.current_arc as usize;
            let Some(arc) = arcs.get(index) else {
                let open = arcs_from(arcs, node.first_arc)
                    .filter(|&index| arcs[index].capacity.is_positive());
                let nearest = open
                    .map(|index| nodes[arcs[index].head as usize].distance)
                    .min();
                let nearest = nearest.filter(|&distance| (distance as usize) < self.members.len());
                node.distance = nearest.map_or(NONE, |distance| distance + 1);
                node.current_arc = node.first_arc;
                n_relabels += 1;
                continue;
            };
            let head = &mut nodes[arc.head as usize];
            if arc.capacity.is_positive() && head.distance < node.distance {
                let is_limited = arc.capacity < node.excess;
                let flow = if is_limited {
                    &arc.capacity
                } else {
                    &node.excess
                }
                .clone();
                let had_supply = head.excess.is_positive();
                head.excess += flow.clone();
                if !had_supply && head.excess.is_positive() {
                    queue.push_back(arc.head);
                }
                node.excess -= flow.clone();
                arcs[index].capacity -= flow.clone();
                arcs[index ^ 1].capacity += flow;
            } else {
                node.current_arc = arc.next;
            }
        }
        nodes[label as usize] = node;
        n_relabels
    }

    fn write_closure(&mut self, on: &mut [u8]) {
        let Self {
            nodes, arcs, queue, ..
        } = self;
        for (on, node) in on.iter_mut().zip(&*nodes) {
            *on = u8::from(node.excess.is_positive());
        }
        queue.extend(
            self.members
                .iter()
                .filter(|&&label| on[label as usize] == 1),
        );
        while let Some(label) = queue.pop_front() {
            for index in arcs_from(arcs, nodes[label as usize].first_arc) {
                let Arc {
                    head, ref capacity, ..
                } = arcs[index];
                if capacity.is_positive() && on[head as usize] == 0 {
                    on[head as usize] = 1;
                    queue.push_back(head);
                }
            }
        }
        // This changes only the labels outside the network.
        for &label in &self.hierarchy.parents_first {
            if let [parent] = self.hierarchy.parents(label) {
                on[label as usize] &= on[*parent as usize];
            }
        }
    }
}

#[inline]
fn arcs_from<A>(arcs: &[Arc<A>], mut next: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = next as usize;
        next = arcs.get(index)?.next;
        Some(index)
    })
}
