//! Rows of the user's arrays, which have passed [`crate::loss::check`].

use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::array::{Allowed, Bits, View};
use crate::loss::{LossTile, TILE_ROWS};
use crate::random::Stream;
use crate::simd::{ExtractToken, Isa, simd};
use crate::tile::{Tiling, Transfer};
use crate::{Result, ensure};

pub const ROWS: Entry = Entry {
    name: "Rows",
    part: "allowed",
    help: "one of your own masks",
    parameters: &[Parameter::new("masks", Kind::Masks, 0.0, 1.0)],
    needs_loss: false,
};

/// The names of the samplers that stand in for an array.
pub const PROBS: &str = "ProbsArray";
pub const SCORES: &str = "ScoresArray";
pub const MASKS: &str = "MaskArray";

/// Picks the rows, for the scores and the masks too.
pub struct ProbsArray<'a, S: Isa> {
    probs: &'a View<'a>,
    transfer: Transfer<f64, S>,
    /// A single row is read only once: each label's probability, and its logarithm.
    single: Vec<[f64; 2]>,
}

impl<'a, S: Isa> ProbsArray<'a, S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &'a SamplerSpec<'a>) -> Result<Self> {
        Ok(Self {
            probs: spec.rows("array", tiling.n_labels)?,
            transfer: Transfer::new(tiling),
            single: Vec::new(),
        })
    }
}

impl<S: Isa> Sampler<S> for ProbsArray<'_, S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for (i, (tile, rows)) in batch.tiles.iter_mut().zip(batch.rows).enumerate() {
            if !self.single.is_empty() {
                tile.set_probs_and_logs(&self.single);
                continue;
            }
            if let Some(first) = batch.first_row {
                *rows = std::array::from_fn(|lane| first + i * TILE_ROWS + lane);
                check_rows(rows, self.probs.n_rows())?;
            } else {
                *rows = stream.indices(self.probs.n_rows());
            }
            self.transfer.load_picked(self.probs, rows, &mut tile.probs);
            LossTile::normalise(tile);
            if self.probs.n_rows() == 1 {
                LossTile::take_logs(tile);
                let labels = tile.probs.iter().zip(&tile.log_probs);
                self.single = labels
                    .map(|(p, log)| [p.as_slice()[0], log.as_slice()[0]])
                    .collect();
            }
        }
        Ok(())
    }
}

pub struct ScoresArray<'a, S: Isa> {
    scores: &'a View<'a>,
    transfer: Transfer<f64, S>,
}

impl<'a, S: Isa> ScoresArray<'a, S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &'a SamplerSpec<'a>) -> Result<Self> {
        Ok(Self {
            scores: spec.rows("array", tiling.n_labels)?,
            transfer: Transfer::new(tiling),
        })
    }
}

impl<S: Isa> Sampler<S> for ScoresArray<'_, S> {
    fn sample(&mut self, _: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for (tile, rows) in batch.tiles.iter_mut().zip(batch.rows) {
            check_rows(rows, self.scores.n_rows())?;
            self.transfer
                .load_picked(self.scores, rows, &mut tile.scores);
        }
        Ok(())
    }
}

/// One mask for all instances, or one for each row.
pub struct MaskArray<'a> {
    allowed: Allowed<'a>,
    n_rows: usize,
    /// Whether it picks its own rows, instead of following the probabilities'.
    is_independent: bool,
    bits: Bits,
    /// For each label, a bit for each lane. A single mask is read only once.
    lanes: Vec<u8>,
}

impl<'a> MaskArray<'a> {
    pub fn new<S: Isa>(tiling: Tiling<f64, S>, spec: &'a SamplerSpec<'a>) -> Result<Self> {
        Ok(Self::of(spec.rows("array", tiling.n_labels)?, false))
    }

    pub fn independent<S: Isa>(tiling: Tiling<f64, S>, spec: &'a SamplerSpec<'a>) -> Result<Self> {
        Ok(Self::of(spec.rows("masks", tiling.n_labels)?, true))
    }

    fn of(flags: &View<'a>, is_independent: bool) -> Self {
        Self {
            allowed: Allowed::Flags(flags.clone()),
            n_rows: flags.n_rows(),
            is_independent,
            bits: Bits::default(),
            lanes: Vec::new(),
        }
    }
}

impl<S: Isa> Sampler<S> for MaskArray<'_> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for (tile, &mut picked) in batch.tiles.iter_mut().zip(batch.rows) {
            if self.n_rows > 1 || self.lanes.is_empty() {
                let rows = match self.is_independent || self.n_rows == 1 {
                    true => stream.indices(self.n_rows),
                    false => picked,
                };
                check_rows(&rows, self.n_rows)?;
                let n_labels = tile.allowed.len();
                self.lanes.clear();
                self.lanes.resize(n_labels, 0);
                for (lane, row) in rows.into_iter().enumerate() {
                    self.allowed
                        .read(stream.token(), row..row + 1, n_labels, &mut self.bits)?;
                    for (j, lanes) in self.lanes.iter_mut().enumerate() {
                        *lanes |= ((self.bits.words()[j / 64] >> (j % 64) & 1) as u8) << lane;
                    }
                }
            }
            tile.set_allowed(&self.lanes);
        }
        Ok(())
    }
}

fn check_rows(rows: &[usize], n_rows: usize) -> Result<()> {
    ensure!(
        rows.iter().all(|&row| row < n_rows),
        "the arrays of a real model must all have the same number of rows"
    );
    Ok(())
}
