//! The settings of a run.

use super::{Dirichlet, MaskSampler, ScoreSampler};
use crate::array::{Dtype, View};
use crate::loss::Loss;
use crate::mask::check_fill;
use crate::{Result, ensure};

/// Samplers hold eight rows at once, so a thread needs about 400 bytes for each label.
pub const MAX_SAMPLED_LABELS: usize = 1 << 20;
/// Below 2⁵³, so that counts and indices are exact in JSON and as floats.
pub const MAX_SAMPLES: u64 = 1_000_000_000_000_000;
/// Instances times labels in one draw: 4.6 GB.
pub const MAX_DRAWN_VALUES: u64 = 1 << 28;

/// Where probabilities and scores come from.
#[derive(Clone, Debug)]
pub enum Source<'a> {
    Sampled(Dirichlet, ScoreSampler),
    /// Random rows of a real model, which have passed [`crate::loss::check`].
    Model {
        probs: View<'a>,
        scores: View<'a>,
    },
}

#[derive(Clone, Debug)]
pub struct Plan<'a> {
    pub loss: Loss,
    pub n_labels: usize,
    pub source: Source<'a>,
    pub allowed: MaskSampler<'a>,
    pub fill: f64,
    pub seed: u64,
}

/// The number of instances in a block: a power of two, and about 100 µs of work.
pub fn block_size(n_labels: usize) -> u64 {
    1 << (32_768 / n_labels.max(1)).clamp(8, 4096).ilog2()
}

impl Plan<'_> {
    pub fn check(&self) -> Result<()> {
        let n_labels = self.n_labels;
        ensure!(
            (2..=MAX_SAMPLED_LABELS).contains(&n_labels),
            "n_classes must be from 2 to {MAX_SAMPLED_LABELS}, not {n_labels}"
        );
        self.loss.check_labels(n_labels)?;
        check_fill(self.fill, Dtype::F64)?;
        ensure!(
            self.fill < f64::MAX,
            "fill leaves no room for a score above it"
        );
        match &self.source {
            Source::Sampled(probs, _) => probs.check(n_labels)?,
            Source::Model { probs, scores } => {
                ensure!(
                    probs.n_rows() > 0
                        && probs.n_rows() == scores.n_rows()
                        && [probs.row_len(), scores.row_len()] == [n_labels; 2],
                    "probs and scores must both have the shape (n, {n_labels}), with n at least 1"
                );
            }
        }
        self.allowed.check(n_labels)
    }

    /// The most workers whose buffers fit in a gigabyte.
    pub(super) fn max_workers(&self) -> usize {
        (1 << 30) / (400 * self.n_labels)
    }
}

pub(super) fn check_range(start: u64, count: u64) -> Result<()> {
    ensure!(
        start.saturating_add(count) <= MAX_SAMPLES,
        "a run has at most 1e15 instances, which start + n_samples = {start} + {count} exceeds"
    );
    Ok(())
}
