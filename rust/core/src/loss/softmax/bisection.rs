//! The optimum by bisection on ln λ, with Newton steps wherever they stay inside the bracket.
//!
//! It is several times slower than [`super::newton`], but needs only that −f′ never rises, so it
//! serves curves with kinks and straight pieces.

use super::curve::LOWEST_LOGIT;
use super::slope_table::{SlopeTable, TOLERANCE, sigmoids};
use crate::Result;
use crate::loss::LossTile;
use crate::simd::{F64, Isa, simd};

/// After these, a row is only bisected, which bounds the work.
const MAX_NEWTON_STEPS: usize = 16;

/// The labels of a vector, each with the segment of the table that it last fell in.
#[derive(Clone, Copy)]
struct Labels<S: Isa> {
    log_ratio: F64<S>,
    /// The fields of the segments, in their order.
    segments: [F64<S>; 5],
    prob: F64<S>,
}

/// At the optimum, the other labels take just what the likeliest one leaves.
struct Balance<S: Isa> {
    others: F64<S>,
    /// 1 − q of the likeliest label.
    left: F64<S>,
    /// How fast ln(others / left) falls as the level rises.
    fall: F64<S>,
}

impl<S: Isa> Balance<S> {
    /// Σ q − 1.
    #[inline(always)]
    fn surplus(&self) -> F64<S> {
        self.others - self.left
    }
}

/// The best logits, relative to the likeliest label. `counts` says how many other labels each entry
/// stands for, and `log_ratios` holds ln(p / the largest p).
#[cold]
#[simd]
pub fn bisect<S: Isa>(
    tile: &LossTile<S>,
    table: &SlopeTable,
    counts: &[F64<S>],
    log_ratios: &[F64<S>],
) -> Result<Vec<F64<S>>> {
    let zero = tile.tiling.splat(0.0);
    // The likeliest label comes last.
    let mut labels: Vec<_> = (log_ratios.iter().chain([&zero]))
        .map(|&log_ratio| Labels {
            log_ratio,
            segments: [zero; 5],
            prob: zero,
        })
        .collect();
    let (lowest, highest) = table.range();
    let [mut low, mut high] = [zero + (lowest - 1.0), zero + (highest + 1.0)];
    let mut level = (low + high) * 0.5;
    for step in 0.. {
        tile.check_interrupt()?;
        let found = balance(tile, table, counts, &mut labels, level);
        let is_low = found.surplus().ge(0.0);
        let is_exact = found.surplus().abs().le(found.left * TOLERANCE) | found.others.eq(0.0);
        low = (is_low | is_exact).select(level, low);
        high = (!is_low | is_exact).select(level, high);
        // A row that is done stays where it is, so none depends on its neighbours.
        let is_done = (high - low).le(4.0 * TOLERANCE);
        if is_done.all() {
            break;
        }
        let mut next = (low + high) * 0.5;
        if step < MAX_NEWTON_STEPS {
            let excess = (found.others / found.left).max(1e-300).ln_normal();
            let newton = level + excess / found.fall;
            next = (newton.gt(low) & newton.lt(high)).select(newton, next);
        }
        level = is_done.select(level, next);
    }
    // On a straight piece q jumps between the two ends, and the optimum lies in between.
    let above = balance(tile, table, counts, &mut labels, low).surplus();
    let mut probs: Vec<_> = labels.iter().map(|labels| labels.prob).collect();
    let below = balance(tile, table, counts, &mut labels, high).surplus();
    let share = (above / (above - below).max(1e-200)).max(0.0).min(1.0);
    for (prob, labels) in probs.iter_mut().zip(&labels) {
        *prob = *prob * (1.0 - share) + labels.prob * share;
    }
    let top = probs[counts.len()];
    for prob in &mut probs {
        *prob = (*prob / top).ln_normal().max(LOWEST_LOGIT).min(0.0);
    }
    Ok(probs)
}

/// Places each label where p · (−f′(q)) meets the level.
#[simd]
fn balance<S: Isa>(
    tile: &LossTile<S>,
    table: &SlopeTable,
    counts: &[F64<S>],
    labels: &mut [Labels<S>],
    level: F64<S>,
) -> Balance<S> {
    let [mut others, mut others_rate, mut left, mut top_rate] = [tile.tiling.splat(0.0); 4];
    for (j, labels) in labels.iter_mut().enumerate() {
        let own_level = level - labels.log_ratio;
        let [low, high, ..] = labels.segments;
        let mut strays = (!(own_level.ge(low) & own_level.lt(high))).to_bits();
        while strays != 0 {
            let lane = strays.trailing_zeros() as usize;
            let found = table.segment(own_level.as_slice()[lane]);
            let fields = [
                found.low,
                found.high,
                found.origin,
                found.log_odds,
                found.rate,
            ];
            for (vector, field) in labels.segments.iter_mut().zip(fields) {
                vector.as_mut_slice()[lane] = field;
            }
            strays &= strays - 1;
        }
        let [.., origin, log_odds, rate] = labels.segments;
        let [q, complement] = sigmoids((own_level - origin).fma(rate, log_odds));
        labels.prob = q;
        match counts.get(j) {
            Some(&count) => {
                others = count.fma(q, others);
                others_rate = (count * q).fma(complement * rate, others_rate);
            }
            None => (left, top_rate) = (complement, q * rate),
        }
    }
    let others = tile.tiling.total(others);
    Balance {
        others,
        left,
        fall: -(tile.tiling.total(others_rate) / others + top_rate),
    }
}
