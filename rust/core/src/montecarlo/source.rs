//! A worker's source of instances: three samplers, each with its own stream.

use super::plan::LowScores;
use super::sampler::{Batch, Sampler, build};
use super::{Draws, block_size};
use crate::Result;
use crate::driver::Watch;
use crate::loss::{Loss, LossTile, TILE_ROWS};
use crate::random::{Key, Stream};
use crate::simd::{ExtractToken, F64, Isa, simd};
use crate::tile::{Layout, Tiling};

pub struct Source<'a, S: Isa> {
    draws: &'a Draws<'a>,
    /// Of the probabilities, the scores and the masks.
    samplers: [Box<dyn Sampler<S> + 'a>; 3],
    /// Apart, so that changing one sampler leaves the others' numbers alone.
    streams: [Stream<S>; 3],
    /// Made when first needed, as a short run would spend longer on that than on its instances.
    tiles: Vec<LossTile<'a, S>>,
    watch: Watch<'a>,
    /// For each tile of a whole batch.
    rows: Vec<[usize; TILE_ROWS]>,
    scratch: Vec<F64<S>>,
    /// For each tile, a bit for each row that was moved above the fill.
    raised: Vec<u64>,
    /// The next tile's first row, if the arrays are a block.
    next_row: Option<usize>,
}

#[simd]
fn streams<S: Isa>(simd: S, seed: u64, block: u64) -> [Stream<S>; 3] {
    let key = Key::new(seed).child(block);
    [
        Stream::new(simd, key.child(0)),
        Stream::new(simd, key.child(1)),
        Stream::new(simd, key.child(2)),
    ]
}

impl<'a, S: Isa> Source<'a, S> {
    /// `losses` are those that will read the instances.
    pub fn new(simd: S, draws: &'a Draws<'a>, losses: &[Loss], watch: Watch<'a>) -> Result<Self> {
        let tiling = Tiling::new(simd, Layout::Across, draws.n_labels);
        let (sampler, n_tiles) = (|spec| build(tiling, spec), draws.batch_tiles(losses));
        Ok(Self {
            draws,
            samplers: [
                sampler(&draws.probs)?,
                sampler(&draws.scores)?,
                sampler(&draws.allowed)?,
            ],
            streams: streams(simd, draws.seed, 0),
            rows: vec![[0; TILE_ROWS]; n_tiles],
            scratch: vec![F64::splat(simd, 0.0); draws.n_labels.next_multiple_of(2)],
            raised: vec![0; n_tiles],
            next_row: draws.is_block.then_some(0),
            tiles: Vec::new(),
            watch,
        })
    }

    /// Goes to where the next tile holds instance `index`.
    pub fn seek(&mut self, index: u64) -> Result<()> {
        let (simd, size) = (self.streams[0].token(), block_size(self.draws.n_labels));
        self.streams = streams(simd, self.draws.seed, index / size);
        self.samplers.iter_mut().for_each(|own| own.start_block());
        let mut n_tiles = (index % size) as usize / TILE_ROWS;
        if let Some(row) = &mut self.next_row {
            *row = n_tiles * TILE_ROWS;
            return Ok(());
        }
        while n_tiles > 0 {
            n_tiles -= self.fill(simd, n_tiles, true)?;
        }
        Ok(())
    }

    /// The block's next instances, in at least one and at most `max_tiles` tiles.
    pub fn next(&mut self, max_tiles: usize) -> Result<&mut [LossTile<'a, S>]> {
        let n_tiles = self.fill(self.streams[0].token(), max_tiles, false)?;
        Ok(&mut self.tiles[..n_tiles])
    }

    /// How many of the first `count` instances of the last batch were moved above the fill.
    pub fn n_raised(&self, count: usize) -> u64 {
        let tiles = self.raised.iter().zip((0..count).step_by(TILE_ROWS));
        let n_lanes = |(lanes, first): (&u64, usize)| {
            u64::from((lanes & ((1 << (count - first).min(TILE_ROWS)) - 1)).count_ones())
        };
        tiles.map(n_lanes).sum()
    }

    #[simd]
    fn fill(&mut self, simd: S, max_tiles: usize, is_skipped: bool) -> Result<usize> {
        let n_tiles = max_tiles.min(self.rows.len());
        while self.tiles.len() < n_tiles {
            let tile = LossTile::new(simd, Layout::Across, self.draws.n_labels, self.watch);
            self.tiles.push(tile);
        }
        let tiles = &mut self.tiles[..n_tiles];
        for (stage, (sampler, stream)) in
            self.samplers.iter_mut().zip(&mut self.streams).enumerate()
        {
            // A mask may depend on the scores, and must see the final ones.
            if stage == 2 {
                for (tile, raised) in tiles.iter_mut().zip(&mut self.raised) {
                    if self.draws.is_binary {
                        reduce_to_binary(tile);
                    }
                    if self.draws.low_scores != LowScores::Keep {
                        *raised = lift_above_fill(tile, self.draws);
                    }
                }
            }
            let batch = Batch {
                tiles,
                rows: &mut self.rows[..n_tiles],
                first_row: self.next_row,
                scratch: &mut self.scratch,
                is_skipped,
                noise: None,
            };
            sampler.sample(stream, batch)?;
            tiles[0].check_interrupt()?;
        }
        // The mask's sampler may have changed the probabilities.
        if self.draws.is_binary {
            for tile in tiles {
                complete_binary_probs(tile);
            }
        }
        self.next_row = self.next_row.map(|row| row + n_tiles * TILE_ROWS);
        Ok(n_tiles)
    }
}

#[inline(always)]
fn complete_binary_probs<S: Isa>(tile: &mut LossTile<S>) {
    tile.probs[1] = tile.probs[1].min(1.0);
    tile.probs[0] = 1.0 - tile.probs[1];
    tile.has_log_probs = false;
}

/// A binary instance is the score and the probability of its second label.
#[inline(always)]
pub(super) fn reduce_to_binary<S: Isa>(tile: &mut LossTile<S>) {
    complete_binary_probs(tile);
    let [negative, positive] = [tile.scores[0], tile.scores[1]];
    tile.scores[1] = positive
        .eq(negative)
        .select(0.0, positive - negative)
        .min(f64::MAX);
    tile.scores[0] = tile.tiling.splat(0.0);
}

/// Brings every score to at least the fill plus 1, and returns a bit for each row that changed.
#[inline(always)]
pub(super) fn lift_above_fill<S: Isa>(tile: &mut LossTile<S>, draws: &Draws) -> u64 {
    let floor = (draws.fill + 1.0).max(draws.fill.next_up());
    let scores = &mut tile.scores[usize::from(draws.is_binary)..];
    let mut least = scores[0];
    for &score in &*scores {
        least = least.min(score);
    }
    let is_low = least.lt(floor);
    if is_low.any() {
        for score in scores {
            if draws.low_scores == LowScores::Shift {
                let shifted = *score - least.max(f64::MIN) + floor;
                *score = is_low.select(shifted.min(f64::MAX), *score);
            }
            *score = score.max(floor);
        }
    }
    is_low.to_bits()
}
