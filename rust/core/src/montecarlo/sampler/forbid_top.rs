//! Masks that forbid the highest scores. Of tied labels, the first goes first.

use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::loss::{LossTile, TILE_ROWS};
use crate::montecarlo::MAX_SAMPLED_LABELS;
use crate::random::Stream;
use crate::simd::{F64, Isa, simd};
use crate::tile::Tiling;
use crate::{Result, ensure};

pub const ENTRY: Entry = Entry {
    name: "ForbidTop",
    part: "allowed",
    help: "all but the highest scores",
    parameters: &[Parameter::new(
        "count",
        Kind::Count,
        0.0,
        MAX_SAMPLED_LABELS as f64,
    )],
    needs_loss: false,
};

pub struct ForbidTop {
    count: usize,
}

impl ForbidTop {
    pub fn new<S: Isa>(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let (count, n_labels) = (spec.number("count")? as usize, tiling.n_labels);
        ensure!(
            count < n_labels,
            "the count of ForbidTop must be below n_classes = {n_labels}, not {count}"
        );
        Ok(Self { count })
    }
}

impl<S: Isa> Sampler<S> for ForbidTop {
    #[simd]
    fn sample(&mut self, _: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for tile in batch.tiles {
            match self.count {
                ..=32 => forbid_few(tile, self.count, &mut batch.scratch[..tile.allowed.len()])?,
                _ => forbid_many(tile, self.count)?,
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn forbid_few<S: Isa>(
    tile: &mut LossTile<S>,
    count: usize,
    remaining: &mut [F64<S>],
) -> Result<()> {
    // −∞ is to mean "taken out".
    for (remaining, score) in remaining.iter_mut().zip(&tile.scores) {
        *remaining = score.max(f64::MIN);
    }
    for _ in 0..count {
        tile.check_interrupt()?;
        let (_, top) = tile.tiling.argmax(remaining);
        tile.tiling.strike_out(remaining, top);
    }
    for (allowed, score) in tile.allowed.iter_mut().zip(&*remaining) {
        *allowed = score.gt(f64::NEG_INFINITY);
    }
    Ok(())
}

/// By selection, one lane at a time, which doesn't slow down as the count grows.
#[simd]
fn forbid_many<S: Isa>(tile: &mut LossTile<S>, count: usize) -> Result<()> {
    let mut lanes = vec![u8::MAX; tile.allowed.len()];
    let mut ranking = Vec::with_capacity(lanes.len());
    for lane in 0..TILE_ROWS {
        tile.check_interrupt()?;
        ranking.clear();
        ranking.extend(
            tile.scores
                .iter()
                .map(|score| score.as_slice()[lane] + 0.0)
                .zip(0..),
        );
        ranking.select_nth_unstable_by(count, |a: &(f64, usize), b| {
            b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
        });
        for &(_, label) in &ranking[..count] {
            lanes[label] &= !(1 << lane);
        }
    }
    tile.set_allowed(&lanes);
    Ok(())
}
