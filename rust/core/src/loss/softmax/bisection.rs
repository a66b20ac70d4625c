//! The optimum by bisection on ln λ. It is several times slower than Newton's method, but needs
//! only that −f′ never rises, so it serves curves with kinks and straight pieces.

use super::curve::LOWEST_LOGIT;
use super::slope_table::{SlopeTable, TOLERANCE, sigmoids};
use crate::Result;
use crate::loss::LossTile;
use crate::simd::{F64, Isa, simd};

/// The labels of a vector, each with the segment of the table that it last fell in.
#[derive(Clone, Copy)]
struct Labels<S: Isa> {
    log_ratio: F64<S>,
    /// The fields of the segments, in their order.
    segments: [F64<S>; 5],
    prob: F64<S>,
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
    // A whole number and a power of two, so that no sum rounds.
    let mut low = tile.tiling.splat(lowest.floor() - 1.0);
    let mut width = f64::from(((highest - lowest) as u32 + 4).next_power_of_two());
    while width > 2.0 * TOLERANCE {
        tile.check_interrupt()?;
        width /= 2.0;
        let is_low = surplus(tile, table, counts, &mut labels, low + width).ge(0.0);
        low = is_low.select(low + width, low);
    }
    // On a straight piece q jumps between the two ends, and the optimum lies in between.
    let above = surplus(tile, table, counts, &mut labels, low);
    let mut probs: Vec<_> = labels.iter().map(|labels| labels.prob).collect();
    let below = surplus(tile, table, counts, &mut labels, low + width);
    let share = (above / (above - below).max(1e-300)).max(0.0).min(1.0);
    for (prob, labels) in probs.iter_mut().zip(&labels) {
        *prob = *prob * (1.0 - share) + labels.prob * share;
    }
    let top = probs[counts.len()];
    for prob in &mut probs {
        *prob = (*prob / top).ln_normal().max(LOWEST_LOGIT).min(0.0);
    }
    Ok(probs)
}

/// Places each label where p · (−f′(q)) meets the level, and returns Σ q − 1.
#[simd]
fn surplus<S: Isa>(
    tile: &LossTile<S>,
    table: &SlopeTable,
    counts: &[F64<S>],
    labels: &mut [Labels<S>],
    level: F64<S>,
) -> F64<S> {
    let [mut others, mut top_complement] = [tile.tiling.splat(0.0); 2];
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
            Some(count) => others = count.fma(q, others),
            None => top_complement = complement,
        }
    }
    tile.tiling.total(others) - top_complement
}
