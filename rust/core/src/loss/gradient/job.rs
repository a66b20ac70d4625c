//! The arrays of one call, and which of their rows count, are left out, or are errors.

use crate::array::{Target, View};
use crate::driver::Claim;
use crate::loss::Inputs;
use crate::loss::labels::{self, IGNORED, INVALID, TileLabels};
use crate::simd::{ExtractToken, Flags, Isa, Real};
use crate::tile::{Layout, MaskTile, bad_score};
use crate::{Error, Result, ensure};

/// The true labels. A row that is left out has the value 0 and the gradient 0, whatever it holds.
pub struct Labels<'a> {
    pub view: View<'a>,
    /// Leaves out the rows that have this label.
    pub ignore_index: Option<f64>,
    /// Whether to leave out a row whose label is forbidden, and not to fail.
    pub skips_forbidden: bool,
}

pub struct Job<'a> {
    pub inputs: &'a Inputs<'a>,
    pub scores: &'a View<'a>,
    pub labels: Option<Labels<'a>>,
    /// On the gradients alone.
    pub factor: f64,
    pub values: Target<'a>,
    pub grads: Target<'a>,
    /// False in a pass that only looks for errors.
    pub writes: bool,
}

impl Job<'_> {
    #[inline(always)]
    pub fn read_labels<T: Real>(&self, claim: &Claim) -> TileLabels {
        match &self.labels {
            Some(labels) => {
                labels::read::<T>(self.inputs, &labels.view, labels.ignore_index, claim)
            }
            None => [0; 16],
        }
    }

    /// The rows that count, or the error of the first bad one. Only the `doubtful` rows are looked
    /// at, and only in the `suspect` ones among them the scores.
    #[inline(always)]
    pub fn counted_rows<T: Real, S: Isa>(
        &self,
        claim: &Claim,
        labels: &TileLabels,
        mask: &MaskTile<T, S>,
        doubtful: Flags<T, S>,
        suspect: Flags<T, S>,
    ) -> Result<Flags<T, S>> {
        let tiling = mask.tiling();
        let (doubtful, suspect) = (
            tiling.any(doubtful).to_bits(),
            tiling.any(suspect).to_bits(),
        );
        let mut counted = !doubtful;
        for (i, row) in claim.rows().enumerate() {
            if doubtful >> i & 1 == 1 {
                let allows = |label| mask.allows(i, label);
                let counts = self.counts(row, labels[i], &allows, suspect >> i & 1 == 1)?;
                counted |= u64::from(counts) << i;
            }
        }
        Ok(match tiling.layout {
            Layout::Across => Flags::from_bits(tiling.token(), counted),
            Layout::Along => Flags::splat(tiling.token(), counted & 1 == 1),
        })
    }

    fn counts(
        &self,
        row: usize,
        label: i32,
        allows: &dyn Fn(usize) -> bool,
        is_suspect: bool,
    ) -> Result<bool> {
        if let Some(labels) = &self.labels {
            match label {
                IGNORED => return Ok(false),
                INVALID => return Err(self.invalid_label(labels, row)),
                _ if allows(label as usize) => {}
                _ if labels.skips_forbidden => return Ok(false),
                _ => return Err(self.forbidden_label(labels, row, allows)),
            }
        }
        if is_suspect {
            self.check_scores(row, allows)?;
        }
        Ok(true)
    }

    #[cold]
    fn invalid_label(&self, labels: &Labels, row: usize) -> Error {
        Error::Invalid(format!(
            "{}. If it marks rows to leave out, pass it as ignore_index",
            (self.inputs).invalid_label(row, labels::at(&labels.view, row))
        ))
    }

    #[cold]
    fn forbidden_label(
        &self,
        labels: &Labels,
        row: usize,
        allows: &dyn Fn(usize) -> bool,
    ) -> Error {
        let advice = "or pass forbidden_label=\"skip\" to leave out such rows";
        if !(0..self.inputs.n_labels).any(allows) {
            let message =
                format!("allowed forbids every label in row {row}: allow the true label, {advice}");
            return Error::Infeasible { row, message };
        }
        Error::Invalid(format!(
            "labels holds {} in row {row}, a forbidden label: correct the label or the mask, {advice}",
            labels::at(&labels.view, row)
        ))
    }

    #[cold]
    fn check_scores(&self, row: usize, allows: &dyn Fn(usize) -> bool) -> Result<()> {
        if !(0..self.inputs.n_labels).any(allows) {
            let message =
                format!("allowed forbids every label in row {row}: allow one, or drop it");
            return Err(Error::Infeasible { row, message });
        }
        let mut scores = vec![0.0; self.scores.row_len()];
        self.scores.read::<f64>(row, 0, &mut scores);
        let mut has_candidate = false;
        // A binary loss's one score is that of label 1.
        for (label, score) in (usize::from(self.inputs.loss.is_binary())..).zip(scores) {
            if allows(label) {
                ensure!(score < f64::INFINITY, "{}", bad_score(row, label, score));
                has_candidate |= score > f64::NEG_INFINITY;
            }
        }
        let message = || {
            format!(
                "every allowed label has the score -inf in row {row}: pass the model's output \
                 before masking"
            )
        };
        has_candidate
            .then_some(())
            .ok_or_else(|| Error::Infeasible {
                row,
                message: message(),
            })
    }
}
