//! Reads Python's settings of a learning curve's cell, and runs its trials.

use itvcore::train::Settings;
use itvcore::train::curve::{self as core, Dataset, Experiment, Masks, Task, Teacher};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::summary::Summary;
use crate::execute::{execute_long, to_python};
use crate::loss_object::LossArgument;

/// The classes of `_curve.tasks`.
#[derive(FromPyObject)]
enum TaskArgument<'py> {
    Teacher {
        n_features: usize,
        n_classes: usize,
        signal: f64,
        nonlinearity: f64,
        masks: String,
        p_allow: f64,
    },
    Dataset {
        n_features: usize,
        n_classes: usize,
        x: PyReadonlyArray2<'py, f64>,
        labels: PyReadonlyArray1<'py, u32>,
        allowed: PyReadonlyArray2<'py, bool>,
    },
}

impl TaskArgument<'_> {
    /// With its numbers of features and labels.
    fn task(&self) -> PyResult<(Task<'_>, usize, usize)> {
        Ok(match self {
            &Self::Teacher {
                n_features,
                n_classes,
                signal,
                nonlinearity,
                ref masks,
                p_allow,
            } => {
                let masks = match masks.as_str() {
                    "random" => Masks::Random,
                    "keeps_label" => Masks::KeepsLabel,
                    "halfspaces" => Masks::Halfspaces,
                    "obeyed" => Masks::Obeyed,
                    _ => return Err(PyValueError::new_err(format!("unknown masks {masks:?}"))),
                };
                let teacher = Teacher {
                    signal,
                    nonlinearity,
                    masks,
                    p_allow,
                };
                (Task::Teacher(teacher), n_features, n_classes)
            }
            Self::Dataset {
                n_features,
                n_classes,
                x,
                labels,
                allowed,
            } => {
                let dataset = Dataset {
                    features: x.as_slice()?,
                    labels: labels.as_slice()?,
                    allowed: allowed.as_slice()?,
                };
                (Task::Dataset(dataset), *n_features, *n_classes)
            }
        })
    }
}

/// `_curve.job.Experiment`.
#[derive(FromPyObject)]
pub struct ExperimentArgument<'py> {
    loss: LossArgument<'py>,
    judge: Option<LossArgument<'py>>,
    task: TaskArgument<'py>,
    n_train: usize,
    n_test: usize,
    l2: f64,
}

impl ExperimentArgument<'_> {
    fn view(&self) -> PyResult<Experiment<'_>> {
        let ((task, n_features, n_labels), loss) = (self.task.task()?, self.loss.loss());
        Ok(Experiment {
            settings: Settings {
                loss,
                n_features,
                n_labels,
                l2: self.l2,
            },
            judge: self.judge.as_ref().map(LossArgument::loss),
            task,
            n_train: self.n_train,
            n_test: self.n_test,
        })
    }
}

#[pyfunction]
pub fn check_experiment(experiment: ExperimentArgument) -> PyResult<()> {
    experiment.view()?.check().map_err(to_python)
}

#[pyfunction]
pub fn run_trials(
    py: Python,
    experiment: ExperimentArgument,
    seed: u64,
    start: u64,
    stop: u64,
    threads: usize,
) -> PyResult<Summary> {
    let experiment = experiment.view()?;
    execute_long(py, Some(threads), None, |run| {
        core::run_trials(run, &experiment, seed, start..stop).map(Summary)
    })
}
