//! Masks. Each allows at least one label.

use fearless_simd::prelude::*;

use super::TILE_ROWS;
use crate::array::{Allowed, Bits};
use crate::loss::LossTile;
use crate::random::Stream;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::{Result, ensure};

#[derive(Clone, Debug)]
pub enum MaskSampler<'a> {
    /// Each label with this probability, given that at least one is allowed.
    Random(f64),
    /// A uniform subset of this size.
    Subset(usize),
    /// All but this many of the highest scores; of tied labels, the first goes first.
    ForbidTop(usize),
    /// One mask, or one for each row of a real model.
    Given(Allowed<'a>),
}

impl MaskSampler<'_> {
    pub(in crate::montecarlo) fn check(&self, n_labels: usize) -> Result<()> {
        match *self {
            Self::Subset(size) => {
                ensure!(
                    (1..=n_labels).contains(&size),
                    "the size of RandomSubset must be from 1 to n_classes = {n_labels}, not {size}"
                );
            }
            Self::ForbidTop(count) => {
                ensure!(
                    count < n_labels,
                    "the count of ForbidTop must be below n_classes = {n_labels}, not {count}"
                );
            }
            Self::Random(_) | Self::Given(_) => {}
        }
        Ok(())
    }
}

/// What a worker keeps between tiles.
pub struct MaskState<'a> {
    sampler: &'a MaskSampler<'a>,
    /// For a random mask: the chance of each label if none before it is allowed.
    first_chances: Vec<f64>,
    /// For each label, a bit for each lane.
    lanes: Vec<u8>,
    bits: Bits,
    /// A mask that all instances share stays in the tile.
    is_final: bool,
}

/// With n labels to go and at least one of them allowed, the next is allowed with the chance
/// p / (1 − (1 − p)ⁿ). So no draw is ever rejected, however small p is.
fn first_chances(p_allow: f64, n_labels: usize) -> Vec<f64> {
    let mut any = 0.0;
    let mut chances = vec![0.0; n_labels];
    for chance in chances.iter_mut().rev() {
        any += p_allow * (1.0 - any);
        *chance = p_allow / any;
    }
    chances
}

impl<'a> MaskState<'a> {
    pub fn new(sampler: &'a MaskSampler<'a>, n_labels: usize) -> Self {
        Self {
            sampler,
            first_chances: match *sampler {
                MaskSampler::Random(p_allow) => first_chances(p_allow, n_labels),
                _ => Vec::new(),
            },
            lanes: vec![0; n_labels],
            bits: Bits::default(),
            is_final: false,
        }
    }

    /// `rows` are those picked from a real model.
    #[simd]
    pub fn sample<S: Isa>(
        &mut self,
        tile: &mut LossTile<S>,
        stream: &mut Stream<S>,
        rows: &[usize; TILE_ROWS],
        scratch: &mut [F64<S>],
    ) -> Result<()> {
        let n_labels = tile.allowed.len();
        let scratch = &mut scratch[..n_labels];
        match *self.sampler {
            MaskSampler::Random(0.5) => flip_coins(stream, &mut tile.allowed),
            MaskSampler::Random(p_allow) => {
                Stream::fill_uniform(stream, scratch);
                let mut any = Flags64::splat(tile.tiling.simd, false);
                let draws = scratch.iter().zip(&self.first_chances);
                for (allowed, (uniform, &first_chance)) in tile.allowed.iter_mut().zip(draws) {
                    *allowed = uniform.lt(p_allow) | (!any & uniform.lt(first_chance));
                    any |= *allowed;
                }
            }
            MaskSampler::Subset(size) => {
                Stream::fill_uniform(stream, scratch);
                let mut needed = tile.tiling.splat(size as f64);
                for (j, (allowed, &uniform)) in tile.allowed.iter_mut().zip(&*scratch).enumerate() {
                    *allowed = (uniform * (n_labels - j) as f64).lt(needed);
                    needed = needed - allowed.keep(1.0);
                }
            }
            MaskSampler::ForbidTop(count @ ..=32) => forbid_few(tile, count, scratch)?,
            MaskSampler::ForbidTop(count) => {
                self.forbid_many(tile, count)?;
                self.copy_lanes(tile);
            }
            MaskSampler::Given(_) if self.is_final => {}
            MaskSampler::Given(ref allowed) => {
                self.lanes.fill(0);
                for (lane, &row) in rows.iter().enumerate() {
                    allowed.read(tile.tiling.simd, row..row + 1, n_labels, &mut self.bits)?;
                    for (j, lanes) in self.lanes.iter_mut().enumerate() {
                        *lanes |= ((self.bits.words()[j / 64] >> (j % 64) & 1) as u8) << lane;
                    }
                }
                self.copy_lanes(tile);
                self.is_final = allowed.repeats();
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn copy_lanes<S: Isa>(&self, tile: &mut LossTile<S>) {
        for (allowed, &lanes) in tile.allowed.iter_mut().zip(&self.lanes) {
            *allowed = Flags64::from_bits(tile.tiling.simd, lanes.into());
        }
    }

    /// By selection, one lane at a time, which doesn't slow down as the count grows.
    fn forbid_many<S: Isa>(&mut self, tile: &LossTile<S>, count: usize) -> Result<()> {
        self.lanes.fill(u8::MAX);
        let mut ranking = Vec::with_capacity(self.lanes.len());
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
                self.lanes[label] &= !(1 << lane);
            }
        }
        Ok(())
    }
}

/// A random bit for each label. The first 64 are drawn again while none of them is set; with more
/// labels than that, this moves no chance by more than 2⁻⁶⁴.
#[inline(always)]
fn flip_coins<S: Isa>(stream: &mut Stream<S>, allowed: &mut [Flags64<S>]) {
    for (i, labels) in allowed.chunks_mut(64).enumerate() {
        let used = u64::MAX << (64 - labels.len());
        let mut coins = stream.bits() & used;
        while i == 0 && coins.simd_eq(0).any_true() {
            coins = coins.simd_eq(0).select(stream.bits() & used, coins);
        }
        for label in labels {
            *label = F64::from_bits(coins).has_sign_bit();
            coins <<= 1;
        }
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
