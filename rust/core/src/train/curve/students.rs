//! A trial's two students, and their errors on a tile of test rows.

use super::Experiment;
use crate::driver::Watch;
use crate::loss::{Errors, Evaluator, LossTile, Quantity};
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::tile::Layout;
use crate::train::design::multiply;
use crate::train::{Examples, Fitter, Rows};
use crate::{Error, Result, ensure};

/// For the student that trains without the masks, and then for the one that trains with them.
pub type Both<T> = [T; 2];
/// The loss under the mask, the loss without it, and the judge, which is 0 if there is none.
pub type Measures<T> = [T; 3];
const UNMASKED: usize = 1;

/// One worker's buffers.
pub struct Students<'a, S: Isa> {
    pub experiment: &'a Experiment<'a>,
    /// The training rows.
    pub rows: Rows,
    /// A column of ones, and then the features of the test rows.
    pub features: Vec<F64<S>>,
    /// The probabilities and the masks of the test rows.
    pub tile: LossTile<'a, S>,
    /// The intercepts, and then each feature's weights.
    models: Both<Vec<f64>>,
    fitter: Fitter<'a, S>,
    /// For each measure.
    evaluators: Vec<Box<dyn Evaluator<S>>>,
    allows_all: Vec<Flags64<S>>,
    values: Vec<F64<S>>,
    errors: Vec<Errors<S>>,
    watch: Watch<'a>,
}

impl<S: Isa> ExtractToken for Students<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tile.token()
    }
}

impl<'a, S: Isa> Students<'a, S> {
    pub fn new(simd: S, experiment: &'a Experiment, watch: Watch<'a>) -> Result<Self> {
        let settings = &experiment.settings;
        let tile = LossTile::new(simd, Layout::Across, settings.n_labels, watch);
        Ok(Self {
            experiment,
            rows: Rows::default(),
            features: vec![F64::splat(simd, 1.0); settings.n_features + 1],
            allows_all: tile.allowed.clone(),
            tile,
            models: Default::default(),
            fitter: Fitter::new(simd, settings, watch)?,
            evaluators: (experiment.measured_losses().map(|loss| loss.evaluator())).collect(),
            values: Vec::new(),
            errors: Vec::new(),
            watch,
        })
    }

    /// For a loop over rows. It reads the clock only at some of them.
    pub fn check_interrupt(&self, row: usize) -> Result<()> {
        match row.is_multiple_of(64) && self.watch.interrupted() {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }

    /// Fits both to the training rows, and returns how many did not converge.
    pub fn fit(&mut self) -> Result<u64> {
        let mut n_unconverged = 0;
        let masks = [None, Some(&self.rows.allowed[..])];
        for (model, allowed) in self.models.iter_mut().zip(masks) {
            let fit = self.fitter.fit(Examples {
                features: &self.rows.features,
                labels: &self.rows.labels,
                allowed,
            })?;
            *model = [fit.intercepts, fit.weights].concat();
            n_unconverged += u64::from(!fit.converged);
        }
        Ok(n_unconverged)
    }

    /// One student's relative errors: c, u and the judge's c.
    #[inline(always)]
    pub fn relative_errors(&mut self, student: usize) -> Result<Measures<F64<S>>> {
        Self::score(self, student)?;
        self.errors.clear();
        let tiles = std::slice::from_mut(&mut self.tile);
        for evaluator in &mut self.evaluators[UNMASKED..] {
            evaluator.errors(tiles, f64::NEG_INFINITY, &mut self.errors)?;
        }
        let (own, zero) = (self.errors[0], self.tile.tiling.splat(0.0));
        let judged = self.errors.get(1).map_or(zero, |judge| judge.constrained);
        Ok([own.constrained, own.unconstrained, judged])
    }

    /// One student's losses, a vector for each measure, where `tile` has the true labels.
    pub fn losses(&mut self, student: usize) -> Result<&[F64<S>]> {
        Self::score(self, student)?;
        self.losses_of_scores()
    }

    pub fn losses_of_scores(&mut self) -> Result<&[F64<S>]> {
        self.values.clear();
        for (measure, evaluator) in self.evaluators.iter_mut().enumerate() {
            if measure == UNMASKED {
                std::mem::swap(&mut self.tile.allowed, &mut self.allows_all);
            }
            let tiles = std::slice::from_mut(&mut self.tile);
            evaluator.values(tiles, Quantity::Loss, f64::NEG_INFINITY, &mut self.values)?;
            if measure == UNMASKED {
                std::mem::swap(&mut self.tile.allowed, &mut self.allows_all);
            }
        }
        Ok(&self.values)
    }

    #[simd]
    fn score(students: &mut Self, student: usize) -> Result<()> {
        let (simd, model) = (students.token(), &students.models[student]);
        let scores = &mut students.tile.scores;
        multiply(simd, &students.features, model, scores.len(), scores);
        let mut is_finite = Flags64::splat(simd, true);
        for score in scores {
            is_finite &= score.abs().lt(f64::INFINITY);
        }
        ensure!(
            is_finite.all(),
            "a student's scores overflow on a test row: scale the features down, or raise l2"
        );
        Ok(())
    }
}
