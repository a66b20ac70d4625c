//! Linear models, trained with any loss that has a gradient.
//!
//! A [`Fitter`] fits one model at a time to [`Examples`] in memory, and [`fit_linear`] deals the
//! models of a batch of arrays out to threads. [`curve`] fits them to random learning problems.

mod arrays;
mod blocks;
pub mod curve;
mod design;
mod kinks;
mod metric;
mod minimise;
mod objective;
mod row_loss;
mod vectors;

pub use arrays::{FitInputs, FitTargets, ForbiddenLabel, Rows, fit_linear, read_rows};

use crate::driver::{Watch, Workload};
use crate::loss::Loss;
use crate::simd::Isa;
use crate::{Result, ensure};
use minimise::Minimiser;
use objective::Objective;

pub const MAX_FEATURES: usize = 1024;
pub const MAX_CLASSES: usize = 1024;
/// Features times labels.
pub const MAX_WEIGHTS: usize = 100_000;
/// A model's rows, times its features and labels together.
pub const MAX_VALUES: usize = 100_000_000;
pub const MAX_L2: f64 = 1e100;

/// A model has the scores xW + b, and minimises Σ loss + (l2 / 2)(‖W‖² + ‖b‖²).
#[derive(Clone, Debug)]
pub struct Settings {
    pub loss: Loss,
    pub n_features: usize,
    pub n_labels: usize,
    pub l2: f64,
}

impl Settings {
    /// Whether a model of `n_rows` rows is within the limits.
    pub fn check(&self, n_rows: usize) -> Result<()> {
        let (d, k, l2) = (self.n_features, self.n_labels, self.l2);
        ensure!(
            self.loss.properties.differentiable,
            "this loss has no gradient"
        );
        ensure!(
            (1..=MAX_FEATURES).contains(&d),
            "x must have from 1 to {MAX_FEATURES} features on its last axis, not {d}"
        );
        ensure!(
            k <= MAX_CLASSES,
            "a linear model takes at most {MAX_CLASSES} labels, not n_classes = {k}"
        );
        self.loss.check_labels(k)?;
        ensure!(
            d * k <= MAX_WEIGHTS,
            "{d} features and {k} labels make {} weights, past the limit of {MAX_WEIGHTS}",
            d * k
        );
        let most = MAX_VALUES / (d + k);
        ensure!(
            n_rows <= most,
            "with {d} features and {k} labels, the limit is {most} rows for a model, not {n_rows}"
        );
        ensure!(
            (0.0..=MAX_L2).contains(&l2),
            "l2 must be from 0 to {MAX_L2:e}, not {l2:?}"
        );
        Ok(())
    }

    /// Deals out whole models of `n_rows` rows each.
    fn workload(&self, n_models: usize, n_rows: usize) -> Workload {
        let (d, k) = (self.n_features, self.n_labels);
        Workload {
            n_rows: n_models,
            claim_rows: 1,
            row_cost: (n_rows + 32).saturating_mul(8 * (d + 8) * k),
            // A thirty-second of the two copies of the rows, which lets all threads hold about 1.3 GB.
            scratch_bytes: n_rows * (d + 2) / 2,
        }
    }
}

/// The rows of one model, one after another.
#[derive(Clone, Copy)]
pub struct Examples<'a> {
    /// All finite.
    pub features: &'a [f64],
    /// All below the number of labels.
    pub labels: &'a [u32],
    /// A row whose label is forbidden is left out.
    pub allowed: Option<&'a [bool]>,
}

pub struct Fit<'a> {
    /// For each feature, a weight for each label. A binary loss leaves those of label 0 at 0.
    pub weights: &'a [f64],
    pub intercepts: &'a [f64],
    pub converged: bool,
}

/// One worker's buffers. No fit depends on those before it.
pub struct Fitter<'a, S: Isa> {
    settings: &'a Settings,
    objective: Objective<'a, S>,
    minimiser: Minimiser<S>,
    coefficients: Vec<f64>,
}

impl<'a, S: Isa> Fitter<'a, S> {
    pub fn new(simd: S, settings: &'a Settings, watch: Watch<'a>) -> Result<Self> {
        settings.check(0)?;
        let n_unknowns = (settings.n_features + 1) * settings.n_labels;
        Ok(Self {
            settings,
            objective: Objective::new(simd, settings, watch)?,
            minimiser: Minimiser::new(simd, n_unknowns),
            coefficients: vec![0.0; n_unknowns],
        })
    }

    /// Descends from 0, with a bounded number of passes over the rows.
    pub fn fit(&mut self, examples: Examples) -> Result<Fit<'_>> {
        self.settings.check(examples.labels.len())?;
        self.objective.load(examples)?;
        let converged = self.minimiser.run(&mut self.objective)?;
        (self.objective).coefficients(self.minimiser.position(), &mut self.coefficients);
        let (intercepts, weights) = self.coefficients.split_at(self.settings.n_labels);
        Ok(Fit {
            weights,
            intercepts,
            converged: converged && self.coefficients.iter().all(|x| x.is_finite()),
        })
    }
}
