//! The inverse of a curve's slope, as a table: where ln(−f′) takes a given level.
//!
//! Against the log-odds of q, a straight piece of f is flat, a kink is a step, and a power law is
//! a line. So the table is exact for those, and is refined elsewhere until its error is negligible.

use super::curve::{Curve, LOWEST_LOGIT, Point};
use crate::array::MAX_LABELS;
use crate::simd::{F64, Isa, simd};
use crate::{Result, ensure};

/// The error that a segment may add to a risk, as a share of the multiplier λ.
pub const TOLERANCE: f64 = 1e-13;
/// A curved formula takes up to some 20,000.
const MAX_NODES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Node {
    log_odds: f64,
    /// ln(−f′). It never rises from one node to the next.
    level: f64,
    /// Whether the segment that ends here is accurate.
    is_settled: bool,
}

/// For levels from `low` up to `high`, the log-odds are `log_odds + rate · (level − origin)`.
#[derive(Clone, Copy)]
pub struct Segment {
    pub low: f64,
    pub high: f64,
    pub origin: f64,
    pub log_odds: f64,
    pub rate: f64,
}

pub struct SlopeTable(Vec<Node>);

impl SlopeTable {
    #[cold]
    pub fn of<S: Isa>(simd: S, curve: &dyn Curve<S>) -> Result<Self> {
        let mut nodes = first_nodes(simd, curve);
        while nodes.iter().any(|node| !node.is_settled) {
            ensure!(
                nodes.len() < MAX_NODES,
                "the slope of the loss's formula is lost in rounding, so no best risk can be \
                 found: rewrite it without terms that nearly cancel"
            );
            nodes = refined(simd, curve, &nodes);
        }
        // A straight piece needs only its two ends, which keeps look-ups short.
        let mut kept = vec![nodes[0]];
        for pair in nodes[1..].windows(2) {
            if kept[kept.len() - 1].level - pair[1].level > TOLERANCE {
                kept.push(pair[0]);
            }
        }
        kept.extend(nodes.last());
        Ok(Self(kept))
    }

    /// The lowest and the highest level.
    pub fn range(&self) -> (f64, f64) {
        (self.0[self.0.len() - 1].level, self.0[0].level)
    }

    /// Beyond the range, the log-odds stay at the table's end.
    #[inline(always)]
    pub fn segment(&self, level: f64) -> Segment {
        let next = self.0.partition_point(|node| node.level > level);
        let (left, right) = (self.0[..next].last(), self.0.get(next));
        let anchor = self.0[next.min(self.0.len() - 1)];
        Segment {
            low: right.map_or(f64::NEG_INFINITY, |node| node.level),
            high: left.map_or(f64::INFINITY, |node| node.level),
            origin: anchor.level,
            log_odds: anchor.log_odds,
            rate: left.zip(right).map_or(0.0, |(left, right)| {
                (left.log_odds - right.log_odds) / (left.level - right.level)
            }),
        }
    }
}

/// q and 1 − q, each accurate on its own.
#[inline(always)]
pub fn sigmoids<S: Isa>(log_odds: F64<S>) -> [F64<S>; 2] {
    let odds = (-log_odds.abs()).exp_nonpositive();
    let (large, is_high) = (1.0 / (1.0 + odds), log_odds.gt(0.0));
    let small = odds * large;
    [is_high.select(large, small), is_high.select(small, large)]
}

#[simd]
fn levels_at<S: Isa>(simd: S, curve: &dyn Curve<S>, log_odds: [f64; 8]) -> [f64; 8] {
    let log_odds = F64::load(simd, &log_odds);
    let [q, complement] = sigmoids(log_odds);
    let log = log_odds.min(0.0) - (-log_odds.abs()).exp_nonpositive().ln_1p();
    let (point, mut slope): (Point<S>, _) = ([q, complement, log], [[log; 2]]);
    curve.slopes(simd, &[point], &mut slope);
    let mut levels = [0.0; 8];
    slope[0][0].store(&mut levels);
    levels
}

/// Densest around q = ½. None has a round q, where a kink would have no slope.
fn first_nodes<S: Isa>(simd: S, curve: &dyn Curve<S>) -> Vec<Node> {
    const COUNT: usize = 128;
    let place = |i: usize| {
        let x = 2.0 * i as f64 / (COUNT - 1) as f64 - 1.0;
        -LOWEST_LOGIT * x * (0.03 + 0.97 * x * x) + 0.012_345_678_9
    };
    let (mut nodes, mut level) = (Vec::new(), f64::INFINITY);
    for first in (0..COUNT).step_by(8) {
        let places = std::array::from_fn(|i| place(first + i));
        for (log_odds, found) in places.into_iter().zip(levels_at(simd, curve, places)) {
            level = level.min(found);
            nodes.push(Node {
                log_odds,
                level,
                is_settled: nodes.is_empty(),
            });
        }
    }
    nodes
}

/// Tests each unsettled segment at seven points, and halves it if the curve strays too far.
fn refined<S: Isa>(simd: S, curve: &dyn Curve<S>, nodes: &[Node]) -> Vec<Node> {
    let mut refined = vec![nodes[0]];
    for (&left, &(mut right)) in nodes.iter().zip(&nodes[1..]) {
        if !right.is_settled {
            let width = right.log_odds - left.log_odds;
            let places = std::array::from_fn(|i| left.log_odds + width * i as f64 / 8.0);
            let levels = levels_at(simd, curve, places);
            right.is_settled = width < 1e-13 || is_accurate(left, right, levels);
            if !right.is_settled {
                refined.push(Node {
                    log_odds: places[4],
                    level: levels[4].clamp(right.level, left.level),
                    is_settled: false,
                });
            }
        }
        refined.push(right);
    }
    refined
}

/// Whether a line between the nodes is close enough to the levels at eight even steps from `left`.
fn is_accurate(left: Node, right: Node, levels: [f64; 8]) -> bool {
    let (width, fall) = (right.log_odds - left.log_odds, left.level - right.level);
    let stray = |i: usize| {
        let line = left.level - fall * i as f64 / 8.0;
        (line - levels[i].clamp(right.level, left.level)).abs()
    };
    let error = (1..8).map(stray).fold(0.0, f64::max);
    // The most probability that can lie here: one label's 1 − q, or the q of every label.
    let log_mass = (right.log_odds + libm::log(MAX_LABELS as f64)).min(-left.log_odds);
    // A label is misplaced by error / fall of the width, where its slope is off by the error.
    if error * error * width * libm::exp(log_mass.min(0.0)) <= TOLERANCE * fall {
        return true;
    }
    // A true slope never rises. Any rise is rounding, which no refinement would remove.
    let slopes = levels.map(|level| libm::exp((level - left.level).min(1.0)));
    let noise = (slopes.windows(2).map(|pair| pair[1] - pair[0])).fold(0.0, f64::max);
    error.min(1.0) <= 4.0 * noise
}
