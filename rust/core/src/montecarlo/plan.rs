//! The settings of a run.

use super::{Basis, SamplerSpec, sampler};
use crate::array::View;
use crate::loss::Loss;
use crate::{Result, ensure};

/// Samplers hold eight rows at once, so a thread needs about 400 bytes for each label.
pub const MAX_SAMPLED_LABELS: usize = 1 << 20;
/// Below 2⁵³, so that counts and indices are exact in JSON and as floats.
pub const MAX_SAMPLES: u64 = 1_000_000_000_000_000;
/// Instances times labels in one draw: 4.6 GB.
pub const MAX_DRAWN_VALUES: u64 = 1 << 28;

/// All that decides the instances. They belong to no loss, so any number of losses can read them.
#[derive(Clone, Debug)]
pub struct Draws<'a> {
    pub n_labels: usize,
    /// Whether the two labels are reduced to the score and the probability of the second.
    pub is_binary: bool,
    pub(super) probs: SamplerSpec<'a>,
    pub(super) scores: SamplerSpec<'a>,
    pub(super) allowed: SamplerSpec<'a>,
    pub fill: f64,
    pub(super) low_scores: LowScores,
    pub seed: u64,
    /// Whether the arrays are the instances of a block, in order, and not rows to pick from.
    pub is_block: bool,
}

/// Where the probabilities, the scores or the masks come from.
pub enum Part<'a> {
    Sampler(SamplerSpec<'a>),
    /// One row, or as many as every other array has. With an array of scores, the probabilities
    /// have as many.
    Array(View<'a>),
}

/// What becomes of scores that aren't above a finite fill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LowScores {
    /// The user's own scores are never changed. They have passed [`Draws::check_above_fill`].
    Keep,
    /// The whole row moves up.
    Shift,
    /// Each of them moves up alone.
    Raise,
}

/// The number of instances in a block: a power of two, and about 100 µs of work.
pub fn block_size(n_labels: usize) -> u64 {
    1 << (32_768 / n_labels.max(1)).clamp(8, 4096).ilog2()
}

impl<'a> Draws<'a> {
    /// The instances for `loss`, from the sources of the probabilities, the scores and the masks.
    pub fn new(
        loss: &Loss,
        n_labels: usize,
        parts: [Part<'a>; 3],
        fill: f64,
        seed: u64,
    ) -> Result<Self> {
        let low_scores = match parts[1] {
            Part::Array(_) => LowScores::Keep,
            _ if fill.is_infinite() => LowScores::Keep,
            _ if loss.ignores_shift(n_labels)? => LowScores::Shift,
            _ => LowScores::Raise,
        };
        let [probs, scores, allowed] = sampler::specs(parts, loss);
        Ok(Self {
            n_labels,
            is_binary: loss.is_binary(),
            probs,
            scores,
            allowed,
            fill,
            low_scores,
            seed,
            is_block: false,
        })
    }

    /// Whether `loss` has other errors where a row was moved above the fill.
    pub(super) fn notices_raising(&self, loss: &Loss) -> Result<bool> {
        Ok(match self.low_scores {
            LowScores::Shift => !loss.ignores_shift(self.n_labels)?,
            _ => true,
        })
    }

    pub(super) fn basis(&self, loss: &Loss) -> Result<Basis> {
        let n_rows = |spec: &SamplerSpec, name| match spec.array(name) {
            Some(rows) if !self.is_block => rows.n_rows() as u64,
            _ => 0,
        };
        let is_array = |spec| n_rows(spec, "array") > 0;
        let decides_u = is_array(&self.probs)
            && is_array(&self.scores)
            && !sampler::changes_probs(&self.allowed);
        Ok(Basis {
            scale: loss.scale(self.n_labels)?,
            tolerance: loss.tolerance(self.fill),
            n_rows: n_rows(&self.probs, "array").max(n_rows(&self.probs, "scores")),
            n_masks: n_rows(&self.allowed, "masks"),
            row_decides: [decides_u, decides_u && is_array(&self.allowed)],
        })
    }

    /// The most workers whose buffers fit in a gigabyte; one if a loss calls back.
    pub(super) fn max_workers(&self, losses: &[Loss]) -> usize {
        match losses
            .iter()
            .chain(self.scores.loss())
            .any(Loss::calls_back)
        {
            true => 1,
            false => (1 << 30) / (400 * self.n_labels),
        }
    }

    /// The tiles to draw at once: as many as a loss asks for, or as stay in the first-level cache.
    /// A stage's work on one tile then overlaps with that on the next.
    pub(super) fn batch_tiles(&self, losses: &[Loss]) -> usize {
        let wanted = losses
            .iter()
            .chain(self.scores.loss())
            .map(|loss| loss.batch_tiles(self.n_labels));
        wanted.fold((64 / self.n_labels).clamp(1, 16), usize::max)
    }
}

pub(super) fn check_range(start: u64, count: u64) -> Result<()> {
    ensure!(
        start.saturating_add(count) <= MAX_SAMPLES,
        "a run has at most 1e15 instances, which start + n_samples = {start} + {count} exceeds"
    );
    Ok(())
}
