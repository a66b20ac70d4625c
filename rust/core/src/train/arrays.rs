//! A model for each leading index of some arrays.

use super::{Examples, Fitter, Settings};
use crate::array::{Allowed, Bits, Target, View};
use crate::driver::{Claims, Run, Watch};
use crate::simd::Isa;
use crate::{Error, Result, dispatch, ensure};

/// The rows that are read between two looks for Ctrl-C.
const PIECE_ROWS: usize = 4096;

/// The arrays hold the rows of one model after another.
pub struct FitInputs<'a> {
    pub settings: Settings,
    pub n_models: usize,
    /// Of each model.
    pub n_rows: usize,
    pub features: View<'a>,
    pub labels: View<'a>,
    pub allowed: Allowed<'a>,
    pub forbidden_label: ForbiddenLabel,
}

/// What to do with a row whose label is forbidden.
#[derive(Clone, Copy, PartialEq)]
pub enum ForbiddenLabel {
    Raise,
    Skip,
    /// For rows that are also used without their mask. Each must still allow some label.
    Keep,
}

/// Each has a row for each model.
pub struct FitTargets<'a> {
    pub weights: Target<'a>,
    pub intercepts: Target<'a>,
    pub converged: Target<'a>,
}

/// One thread fits a whole model, so no result depends on the threads or on the other models.
pub fn fit_linear(run: &Run, inputs: &FitInputs, targets: FitTargets) -> Result<()> {
    let (settings, level) = (&inputs.settings, run.level);
    settings.check(inputs.n_rows)?;
    let workload = settings.workload(inputs.n_models, inputs.n_rows);
    let fit_share =
        |claims: &mut Claims| dispatch!(level, simd => work(simd, inputs, &targets, claims));
    run.rows(workload, fit_share).map(drop)
}

/// The rows of the first model, converted and checked.
pub fn read_rows(run: &Run, inputs: &FitInputs) -> Result<Rows> {
    let level = run.level;
    let mut read = run.tasks(1, 1, |tasks| {
        let mut rows = Rows::default();
        dispatch!(level, simd => rows.read(simd, inputs, 0, tasks.watch).map(drop))?;
        Ok(rows)
    })?;
    Ok(read.remove(0))
}

fn work<S: Isa>(
    simd: S,
    inputs: &FitInputs,
    targets: &FitTargets,
    claims: &mut Claims,
) -> Result<()> {
    let watch = claims.watch();
    let (mut fitter, mut rows) = (Fitter::new(simd, &inputs.settings, watch)?, Rows::default());
    for mut claim in claims {
        let fit = fitter.fit(rows.read(simd, inputs, claim.rows().start, watch)?)?;
        targets.weights.write(&mut claim, fit.weights);
        targets.intercepts.write(&mut claim, fit.intercepts);
        (targets.converged).write(&mut claim, &[u8::from(fit.converged)]);
    }
    Ok(())
}

/// One model's rows, converted and checked.
#[derive(Default)]
pub struct Rows {
    pub features: Vec<f64>,
    pub labels: Vec<u32>,
    /// Empty without a mask.
    pub allowed: Vec<bool>,
    numbers: Vec<f64>,
    bits: Bits,
}

impl Rows {
    pub(super) fn clear(&mut self) {
        self.features.clear();
        self.labels.clear();
        self.allowed.clear();
    }

    fn read<S: Isa>(
        &mut self,
        simd: S,
        inputs: &FitInputs,
        model: usize,
        watch: Watch,
    ) -> Result<Examples<'_>> {
        let (n, d, k) = (
            inputs.n_rows,
            inputs.settings.n_features,
            inputs.settings.n_labels,
        );
        let has_mask = !matches!(inputs.allowed, Allowed::All);
        self.features.resize(n * d, 0.0);
        self.labels.clear();
        self.allowed.clear();
        for start in (0..n).step_by(PIECE_ROWS) {
            if watch.interrupted() {
                return Err(Error::Interrupted);
            }
            let (first, count) = (model * n + start, PIECE_ROWS.min(n - start));
            self.numbers.resize(count, 0.0);
            inputs.labels.read(first, 0, &mut self.numbers);
            (inputs.features).read(first, 0, &mut self.features[start * d..][..count * d]);
            if has_mask {
                (inputs.allowed).read(simd, first..first + count, k, &mut self.bits)?;
                let words = self.bits.words();
                (self.allowed).extend((0..count * k).map(|i| words[i / 64] >> (i % 64) & 1 == 1));
            }
            for (row, &label) in (start..).zip(&self.numbers) {
                let features = &self.features[row * d..][..d];
                let allowed = self.allowed.get(row * k..(row + 1) * k);
                let label = check_row(inputs, [model, row], features, label, allowed)?;
                self.labels.push(label);
            }
        }
        Ok(Examples {
            features: &self.features,
            labels: &self.labels,
            allowed: has_mask.then_some(&self.allowed),
        })
    }
}

/// Returns the label. The features of a row that is left out may be anything.
fn check_row(
    inputs: &FitInputs,
    [model, row]: [usize; 2],
    features: &[f64],
    number: f64,
    allowed: Option<&[bool]>,
) -> Result<u32> {
    let flat = model * inputs.n_rows + row;
    let place = || match inputs.n_models {
        1 => format!("row {row}"),
        _ => format!("row {flat} (row {row} of model {model})"),
    };
    let (k, label) = (inputs.settings.n_labels, number as u32);
    let is_negative_class = number == -1.0 && inputs.settings.loss.is_binary();
    ensure!(
        is_negative_class || (f64::from(label) == number && (label as usize) < k),
        "labels holds {number} in {}, but a label must be a whole number from 0 to {}",
        place(),
        k - 1
    );
    if let Some(allowed) = allowed.filter(|allowed| !allowed[label as usize]) {
        let advice = match inputs.forbidden_label {
            ForbiddenLabel::Skip => return Ok(label),
            ForbiddenLabel::Raise => "or pass forbidden_label=\"skip\" to leave out such rows",
            ForbiddenLabel::Keep => "or drop the row",
        };
        if !allowed.contains(&true) {
            let message = format!(
                "allowed forbids every label in {}: allow the true label, {advice}",
                place()
            );
            return Err(Error::Infeasible { row: flat, message });
        }
        ensure!(
            inputs.forbidden_label == ForbiddenLabel::Keep,
            "labels holds {number} in {}, a forbidden label: correct the label or the mask, {advice}",
            place()
        );
    }
    match features.iter().position(|x| !x.is_finite()) {
        None => Ok(label),
        Some(j) => Err(Error::Invalid(format!(
            "x holds {} in {}, at feature {j}, but must be finite: fill it in, or drop the row",
            features[j],
            place()
        ))),
    }
}
