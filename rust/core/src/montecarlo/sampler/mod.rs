//! Samplers fill a tile with eight instances, across the lanes.

mod masks;
mod probs;
mod scores;

pub use masks::MaskSampler;
pub use probs::Dirichlet;
pub use scores::ScoreSampler;

use super::{Plan, Source, block_size};
use crate::Result;
use crate::array::View;
use crate::driver::Watch;
use crate::loss::{Family, LossTile};
use crate::random::{Key, Stream};
use crate::simd::{ExtractToken, F64, Isa, simd};
use crate::tile::{Layout, Transfer};
use masks::MaskState;
use probs::DirichletState;

/// The instances in a tile.
pub const TILE_ROWS: usize = 8;

/// One stream for each sampler, so that changing one leaves the others' numbers alone.
struct Streams<S: Isa> {
    probs: Stream<S>,
    scores: Stream<S>,
    masks: Stream<S>,
}

impl<S: Isa> Streams<S> {
    #[simd]
    fn new(simd: S, seed: u64, block: u64) -> Self {
        let key = Key::new(seed).child(block);
        Self {
            probs: Stream::new(simd, key.child(0)),
            scores: Stream::new(simd, key.child(1)),
            masks: Stream::new(simd, key.child(2)),
        }
    }
}

/// A worker's source of instances.
pub struct Sampler<'a, S: Isa> {
    pub tile: LossTile<'a, S>,
    pub family: Box<dyn Family<S>>,
    plan: &'a Plan<'a>,
    streams: Streams<S>,
    dirichlet: DirichletState<S>,
    masks: MaskState<'a>,
    /// A tile for random numbers, of even length as normals come in pairs.
    noise: Vec<F64<S>>,
    transfer: Transfer<f64, S>,
}

impl<S: Isa> ExtractToken for Sampler<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tile.token()
    }
}

impl<'a, S: Isa> Sampler<'a, S> {
    pub fn new(simd: S, plan: &'a Plan<'a>, watch: Watch<'a>) -> Self {
        let tile = LossTile::new(simd, Layout::Across, plan.n_labels, watch);
        Self {
            family: plan.loss.family(),
            plan,
            streams: Streams::new(simd, plan.seed, 0),
            dirichlet: DirichletState::default(),
            masks: MaskState::new(&plan.allowed, plan.n_labels),
            noise: vec![F64::splat(simd, 0.0); plan.n_labels.next_multiple_of(2)],
            transfer: Transfer::new(tile.tiling),
            tile,
        }
    }

    /// Goes to where the next tile holds instance `index`.
    pub fn seek(&mut self, index: u64) -> Result<()> {
        let size = block_size(self.plan.n_labels);
        self.streams = Streams::new(self.token(), self.plan.seed, index / size);
        (0..index % size / TILE_ROWS as u64).try_for_each(|_| Self::advance(self))
    }

    /// Fills the tile with the block's next instances.
    #[simd]
    pub fn advance(sampler: &mut Self) -> Result<()> {
        let plan = sampler.plan;
        let mut rows = [0; TILE_ROWS];
        match &plan.source {
            Source::Sampled(probs, scores) => {
                let Self {
                    tile,
                    streams,
                    noise,
                    ..
                } = sampler;
                probs.sample(tile, &mut streams.probs, &mut sampler.dirichlet, noise);
                tile.check_interrupt()?;
                scores.sample(
                    tile,
                    &mut streams.scores,
                    &*sampler.family,
                    plan.loss,
                    noise,
                );
            }
            Source::Model { probs, scores } => rows = sampler.pick_rows(probs, scores),
        }
        let tile = &mut sampler.tile;
        tile.check_interrupt()?;
        if plan.loss.is_binary() {
            tile.probs[0] = 1.0 - tile.probs[1];
            let [negative, positive] = [tile.scores[0], tile.scores[1]];
            tile.scores[1] = positive
                .eq(negative)
                .select(0.0, positive - negative)
                .min(f64::MAX);
            tile.scores[0] = tile.tiling.splat(0.0);
        }
        if plan.fill.is_finite() {
            let lowest = (plan.fill + 1.0).max(plan.fill.next_up());
            for score in &mut tile.scores[usize::from(plan.loss.is_binary())..] {
                *score = score.max(lowest);
            }
        }
        sampler
            .masks
            .sample(tile, &mut sampler.streams.masks, &rows, &mut sampler.noise)
    }

    #[inline(always)]
    fn pick_rows(&mut self, probs: &View, scores: &View) -> [usize; TILE_ROWS] {
        let (bits, n_rows) = (self.streams.probs.bits(), probs.n_rows() as u128);
        let rows = std::array::from_fn(|lane| ((u128::from(bits[lane]) * n_rows) >> 64) as usize);
        self.transfer
            .load_picked(probs, &rows, &mut self.tile.probs);
        self.transfer
            .load_picked(scores, &rows, &mut self.tile.scores);
        LossTile::normalise(&mut self.tile);
        if self.plan.loss.is_binary() {
            self.tile.probs[1] = self.tile.probs[1].min(1.0);
        }
        rows
    }
}
