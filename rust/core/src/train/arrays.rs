//! A model for each leading index of some arrays.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Examples, Fitter, Settings};
use crate::array::{Allowed, Bits, Target, View};
use crate::driver::{Claims, Run, Watch, Workload};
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
    /// Whether to leave out a row whose label is forbidden, and not to fail.
    pub skips_forbidden: bool,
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
    let (d, k) = (settings.n_features, settings.n_labels);
    let workload = Workload {
        n_rows: inputs.n_models,
        claim_rows: 1,
        row_cost: (inputs.n_rows + 32).saturating_mul(8 * (d + 8) * k),
        // A thirty-second of the two copies of the rows, which lets all threads hold about 1.3 GB.
        scratch_bytes: inputs.n_rows * (d + 2) / 2,
    };
    let crew = Crew {
        caller: thread::current(),
        n_busy: AtomicUsize::new(0),
    };
    let fit_share = |claims: &mut Claims| {
        let shift = crew.join();
        let outcome = dispatch!(level, simd => work(simd, inputs, &targets, claims));
        drop(shift);
        if outcome.is_ok() {
            crew.wait(claims.watch());
        }
        outcome
    };
    run.rows(workload, fit_share).map(drop)
}

/// Only the calling thread hears Ctrl-C, so it goes on listening while the others end long fits.
struct Crew {
    caller: Thread,
    n_busy: AtomicUsize,
}

struct Shift<'a>(&'a Crew);

impl Crew {
    fn join(&self) -> Shift<'_> {
        self.n_busy.fetch_add(1, SeqCst);
        Shift(self)
    }

    fn wait(&self, watch: Watch) {
        let is_caller = thread::current().id() == self.caller.id();
        while is_caller && self.n_busy.load(SeqCst) > 0 && !watch.interrupted() {
            thread::park_timeout(Duration::from_millis(20));
        }
    }
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.0.n_busy.fetch_sub(1, SeqCst);
        self.0.caller.unpark();
    }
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
struct Rows {
    features: Vec<f64>,
    labels: Vec<u32>,
    allowed: Vec<bool>,
    numbers: Vec<f64>,
    bits: Bits,
}

impl Rows {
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
        if inputs.skips_forbidden {
            return Ok(label);
        }
        let advice = "or pass forbidden_label=\"skip\" to leave out such rows";
        ensure!(
            !allowed.contains(&true),
            "labels holds {number} in {}, a forbidden label: correct the label or the mask, {advice}",
            place()
        );
        let message = format!(
            "allowed forbids every label in {}: allow the true label, {advice}",
            place()
        );
        return Err(Error::Infeasible { row: flat, message });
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
