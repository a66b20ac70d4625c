//! The mask that costs most accuracy: the pair with the largest p_i − p_j in which j beats i.
//! Of equal pairs, the first i is taken, and then the first j. A score of −∞ beats nothing, as
//! a mask that allows only such scores is infeasible.

use crate::array::Target;
use crate::driver::{Claims, Run, Workload};
use crate::loss::inputs::Loader;
use crate::loss::{Inputs, LossTile, TILE_ROWS};
use crate::simd::{F64, Isa, simd};
use crate::tile::Layout;
use crate::{Result, dispatch};

/// Up to here, comparing all pairs of eight rows at once is quicker than sorting each row.
const MAX_PAIRED_LABELS: usize = 64;

/// Writes booleans: the pair, or every label if no mask costs anything.
pub fn worst_mask(run: &Run, inputs: &Inputs, out: Target) -> Result<()> {
    let (n_labels, level) = (inputs.n_labels, run.level);
    let workload = Workload {
        row_cost: 16 * n_labels,
        ..Layout::for_labels(n_labels).workload::<f64>(inputs.n_rows, n_labels, 6)
    };
    run.rows(
        workload,
        |claims| dispatch!(level, simd => work(simd, inputs, &out, claims)),
    )?;
    Ok(())
}

#[simd]
fn work<S: Isa>(simd: S, inputs: &Inputs, out: &Target, claims: &mut Claims) -> Result<()> {
    let n_labels = inputs.n_labels;
    let mut tile = LossTile::new(simd, Layout::for_labels(n_labels), n_labels, claims.watch());
    let (mut loader, mut staging) = (Loader::new(tile.tiling, inputs), Vec::new());
    for mut claim in claims {
        Loader::load(&mut loader, &mut tile, &claim, true)?;
        let [losers, winners] = worst_pairs(&tile)?;
        out.write_with::<u8>(&mut claim, &mut staging, |rows| {
            for (row, flags) in rows.chunks_mut(n_labels).enumerate() {
                let pair = [losers, winners].map(|labels| labels.as_slice()[row]);
                flags.fill(u8::from(pair[0] < 0.0));
                pair.into_iter()
                    .filter(|&label| label >= 0.0)
                    .for_each(|label| flags[label as usize] = 1);
            }
        });
    }
    Ok(())
}

/// Replaces the tile's masks.
#[simd]
pub fn set_worst_masks<S: Isa>(tile: &mut LossTile<S>) -> Result<()> {
    let [loser, winner] = worst_pairs(tile)?;
    for (j, allowed) in tile.allowed.iter_mut().enumerate() {
        let labels = tile.tiling.labels(j);
        *allowed = labels.eq(loser) | labels.eq(winner) | (loser.lt(0.0) & tile.present[j]);
    }
    Ok(())
}

/// Each row's i and j, or −1 for both.
#[inline(always)]
fn worst_pairs<S: Isa>(tile: &LossTile<S>) -> Result<[F64<S>; 2]> {
    let tiling = &tile.tiling;
    let mut pairs = [tiling.splat(-1.0); 2];
    if tiling.n_labels > MAX_PAIRED_LABELS {
        let mut ranking = Vec::with_capacity(tiling.n_labels);
        for row in 0..TILE_ROWS / tiling.labels_per_vector() {
            tile.check_interrupt()?;
            let pair = worst_pair_by_sorting(tile, row, &mut ranking);
            for (labels, label) in pairs.iter_mut().zip(pair) {
                labels.as_mut_slice()[row..].fill(label);
            }
        }
        return Ok(pairs);
    }
    let mut regret = tiling.splat(0.0);
    for (i, (&score, &prob)) in tile.scores.iter().zip(&tile.probs).enumerate() {
        let (mut rarest, mut winner) = (prob, pairs[1]);
        for (j, (other_score, &other_prob)) in tile.scores.iter().zip(&tile.probs).enumerate() {
            let beats = if j < i {
                other_score.ge(score) & other_score.gt(f64::NEG_INFINITY)
            } else {
                other_score.gt(score)
            };
            winner = (beats & other_prob.lt(rarest)).select(tiling.labels(j), winner);
            rarest = rarest.min(beats.select(other_prob, 1.0));
        }
        let is_worse = (prob - rarest).gt(regret);
        regret = regret.max(prob - rarest);
        pairs = [
            is_worse.select(tiling.labels(i), pairs[0]),
            is_worse.select(winner, pairs[1]),
        ];
    }
    Ok(pairs)
}

/// Going down the scores, each label is beaten by all before it, of which the rarest matters.
fn worst_pair_by_sorting<S: Isa>(
    tile: &LossTile<S>,
    row: usize,
    ranking: &mut Vec<u128>,
) -> [f64; 2] {
    // Whole numbers sort fastest. These rise as the score falls, and then as the label rises.
    let key = |label: usize| {
        let bits = (tile.tiling.value(&tile.scores, row, label) + 0.0).to_bits();
        let falling = if bits >> 63 == 0 {
            bits ^ (u64::MAX >> 1)
        } else {
            bits
        };
        u128::from(falling) << 64 | label as u128
    };
    ranking.clear();
    ranking.extend((0..tile.tiling.n_labels).map(key));
    ranking.sort_unstable();
    let (mut rarest, mut regret, mut pair) = ((f64::INFINITY, 0.0), 0.0, [-1.0; 2]);
    for &key in ranking.iter() {
        let (prob, label) = (
            tile.tiling.value(&tile.probs, row, key as usize),
            key as u32 as f64,
        );
        if (prob - rarest.0, -label) > (regret, -pair[0]) {
            (regret, pair) = (prob - rarest.0, [label, rarest.1]);
        }
        let score = tile.tiling.value(&tile.scores, row, key as usize);
        if (prob, label) < rarest && score > f64::NEG_INFINITY {
            rarest = (prob, label);
        }
    }
    pair
}
