//! Checks that a run's sources go together, and that the user's arrays can be drawn from.

use super::sampler::{build, check_pairing};
use super::{Draws, MAX_SAMPLED_LABELS};
use crate::array::{Allowed, Dtype, View};
use crate::driver::Run;
use crate::loss::{self, Inputs, Loss};
use crate::mask::check_fill;
use crate::simd::Level;
use crate::tile::{Layout, Tiling};
use crate::{Error, Infeasible, Result, dispatch, ensure};

impl Draws<'_> {
    /// Checks the settings, and that these losses can read the instances. It reads no array.
    pub fn check(&self, level: Level, losses: &[Loss]) -> Result<()> {
        let n_labels = self.n_labels;
        ensure!(
            (2..=MAX_SAMPLED_LABELS).contains(&n_labels),
            "n_classes must be from 2 to {MAX_SAMPLED_LABELS}, not {n_labels}"
        );
        check_pairing(&self.probs, &self.scores)?;
        for loss in losses {
            ensure!(
                self.is_binary || !loss.is_binary(),
                "the judge is binary and reads one score, but the loss has a score for each label: \
                 choose a multiclass judge"
            );
            loss.check_labels(n_labels)?;
            ensure!(
                !self.is_binary || loss.is_binary() || self.fill < 0.0,
                "a multiclass judge of a binary loss sees the scores 0 and h, so the fill must be below 0"
            );
        }
        ensure!(
            !self.is_binary || n_labels == 2,
            "binary instances have 2 labels, not {n_labels}"
        );
        check_fill(self.fill, Dtype::F64)?;
        ensure!(
            self.fill < f64::MAX,
            "fill leaves no room for a score above it"
        );
        for spec in [&self.probs, &self.scores, &self.allowed] {
            dispatch!(level, simd => build(Tiling::new(simd, Layout::Across, n_labels), spec).map(drop))?;
        }
        Ok(())
    }

    pub(super) fn given_scores(&self) -> Option<&View<'_>> {
        self.scores.array("array").or(self.probs.array("scores"))
    }

    /// The size of the user's scores or probabilities.
    pub fn n_given_values(&self) -> usize {
        let rows = self.given_scores().or(self.probs.array("array"));
        rows.map_or(0, |rows| rows.n_rows() * rows.row_len())
    }

    /// Checks the values of the user's scores and probabilities, as the array functions do.
    pub fn check_arrays(&self, run: &Run) -> Result<()> {
        let (scores, probs) = (self.given_scores(), self.probs.array("array"));
        let Some(rows) = scores.or(probs) else {
            return Ok(());
        };
        let inputs = Inputs {
            // Any loss over whole rows checks them alike.
            loss: Loss::new("cross_entropy", &[])?,
            n_rows: rows.n_rows(),
            n_labels: self.n_labels,
            scores: scores.cloned(),
            probs: probs.cloned(),
            allowed: Allowed::All,
            fill: f64::NEG_INFINITY,
            infeasible: Infeasible::Raise,
        };
        loss::check(run, &inputs).map_err(|error| match error {
            // The array functions' advice is about an argument that a run doesn't have.
            Error::Infeasible { row, .. } => {
                let message = format!("scores is all -inf in row {row}: leave the row out");
                Error::Infeasible { row, message }
            }
            error => error,
        })
    }

    /// Refuses a score of the user's that a mask could allow, and that isn't above a finite fill.
    pub fn check_above_fill(&self, losses: &[Loss]) -> Result<()> {
        // A binary loss never compares its score with the fill.
        let is_compared = self.fill.is_finite() && !losses.iter().all(Loss::is_binary);
        let Some(scores) = self.given_scores().filter(|_| is_compared) else {
            return Ok(());
        };
        let (mut values, mut flags) = (vec![0.0; self.n_labels], vec![0; self.n_labels]);
        let mut is_bounded = vec![true; self.n_labels];
        let masks = self.allowed.array("array");
        let masks_by_row = masks.filter(|masks| masks.n_rows() > 1);
        if let (Some(masks), None) = (masks.or(self.allowed.array("masks")), masks_by_row) {
            mark_bounded(masks, 0..masks.n_rows(), &mut flags, &mut is_bounded);
        }
        for row in 0..scores.n_rows() {
            if let Some(masks) = masks_by_row {
                ensure!(row < masks.n_rows(), "allowed has fewer rows than scores");
                mark_bounded(masks, row..row + 1, &mut flags, &mut is_bounded);
            }
            scores.read(row, 0, &mut values);
            if self.is_binary {
                (values[0], values[1]) = (0.0, values[1] - values[0]);
            }
            let is_low = |&label: &usize| is_bounded[label] && values[label] <= self.fill;
            if let Some(label) = (0..self.n_labels).find(is_low) {
                return Err(Error::Invalid(format!(
                    "scores holds {:?} in row {row}, at label {label}, which a mask may allow but \
                     is not above fill = {:?}: lower the fill, or use fill=-inf",
                    values[label], self.fill
                )));
            }
        }
        Ok(())
    }
}

/// Marks the labels that one of these masks allows while it forbids another. `flags` is scratch.
fn mark_bounded(masks: &View, rows: std::ops::Range<usize>, flags: &mut [u8], marks: &mut [bool]) {
    marks.fill(false);
    for row in rows {
        masks.read_raw(row, 0, flags);
        if flags.contains(&0) {
            for (mark, &flag) in marks.iter_mut().zip(&*flags) {
                *mark |= flag != 0;
            }
        }
    }
}
