//! Masking at inference against training with the mask, by Monte Carlo over learning problems.
//!
//! A trial takes training rows from a [`Teacher`] or a [`Dataset`], fits one student without their
//! masks and one with them, and tests both under the masks of other rows. Its rows depend only on
//! the task, the seed and the trial's number, so every loss and penalty sees the same ones.

mod dataset;
mod students;
mod summary;
mod teacher;

use std::ops::Range;

pub use dataset::Dataset;
pub use summary::{Figure, Measure, N_GROUPS, Summary};
pub use teacher::{Masks, Teacher};

use super::Settings;
use crate::driver::{Claims, Run};
use crate::loss::Loss;
use crate::random::Key;
use crate::simd::Isa;
use crate::{Result, dispatch, ensure};
use students::Students;

/// Rises whenever a seed gives other bits, which any change to a fit's steps does.
pub const NUMERICS_VERSION: u32 = 1;
pub const MAX_TRIALS: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Teacher(Teacher),
    Dataset(Dataset<'a>),
}

pub struct Experiment<'a> {
    pub settings: Settings,
    pub judge: Option<Loss>,
    pub task: Task<'a>,
    pub n_train: usize,
    pub n_test: usize,
}

impl Experiment<'_> {
    pub fn check(&self) -> Result<()> {
        self.settings.check(self.n_train)?;
        if let Some(judge) = &self.judge {
            judge.check_labels(self.settings.n_labels)?;
            ensure!(
                !judge.is_binary() || self.settings.loss.is_binary(),
                "a binary judge needs a binary loss, whose student has one score"
            );
        }
        match self.task {
            Task::Teacher(_) => Ok(()),
            Task::Dataset(dataset) => dataset.check(self),
        }
    }

    /// The loss of each measure: with the mask, without it, and the judge.
    fn measured_losses(&self) -> impl Iterator<Item = &Loss> {
        [&self.settings.loss; 2].into_iter().chain(&self.judge)
    }

    fn empty_summary(&self) -> Result<Summary> {
        let scales = (self.measured_losses()).map(|loss| loss.scale(self.settings.n_labels));
        let (n_rows, n_pair_rows) = match self.task {
            Task::Teacher(_) => (0, 0),
            Task::Dataset(dataset) => (dataset.n_rows(), dataset.pair_rows(self.n_train)),
        };
        let scales: Vec<f64> = scales.collect::<Result<_>>()?;
        Ok(Summary::new(&scales, n_rows as u64, n_pair_rows as u64))
    }
}

/// One thread runs a whole trial, and only its sums are kept.
pub fn run_trials(
    run: &Run,
    experiment: &Experiment,
    seed: u64,
    trials: Range<u64>,
) -> Result<Summary> {
    experiment.check()?;
    let (level, key, n_trials) = (run.level, Key::new(seed), trials.clone().count());
    let mut workload = experiment.settings.workload(n_trials, experiment.n_train);
    workload.row_cost += experiment.n_test * experiment.settings.n_labels;
    if let Task::Dataset(dataset) = experiment.task {
        // A thirty-second of the losses of the test rows, and of a pair's.
        workload.scratch_bytes +=
            4 * (experiment.n_test + 4 * dataset.pair_rows(experiment.n_train));
    }
    let shares = run.rows(
        workload,
        |claims| dispatch!(level, simd => work(simd, experiment, key, trials.start, claims)),
    )?;
    let mut total = experiment.empty_summary()?;
    for share in shares {
        total.merge(share)?;
    }
    Ok(total)
}

fn work<S: Isa>(
    simd: S,
    experiment: &Experiment,
    key: Key,
    first_trial: u64,
    claims: &mut Claims,
) -> Result<Summary> {
    let mut students = Students::new(simd, experiment, claims.watch())?;
    let mut summary = experiment.empty_summary()?;
    for trial in claims.map(|claim| first_trial + claim.rows().start as u64) {
        match experiment.task {
            Task::Teacher(teacher) => teacher.trial(&mut students, key.child(trial), &mut summary),
            Task::Dataset(dataset) => dataset.trial(&mut students, key, trial, &mut summary),
        }?;
        summary.n_trials += 1;
    }
    Ok(summary)
}
