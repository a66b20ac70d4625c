//! Rare violations.

use itvcore::montecarlo::rare as core;
use pyo3::prelude::*;

use super::jobs::SettingsArgument;
use super::{InstanceArrays, instance_arrays};
use crate::execute::execute_long;

#[derive(IntoPyObject)]
pub struct RareRate<'py> {
    violation_rate: f64,
    error: f64,
    depth: f64,
    n_plain: f64,
    n_evaluations: u64,
    example: Option<InstanceArrays<'py>>,
}

#[pyfunction]
pub fn estimate_rare<'py>(
    py: Python<'py>,
    settings: SettingsArgument,
    seed: u64,
    target_error: f64,
    max_evaluations: Option<u64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<RareRate<'py>> {
    let (draws, loss) = (settings.draws(seed)?, settings.loss.loss());
    let found = execute_long(py, None, progress.as_ref(), |run| {
        core::estimate(run, &draws, &loss, target_error, max_evaluations)
    })?;
    Ok(RareRate {
        violation_rate: found.rate,
        error: found.error,
        depth: found.depth,
        n_plain: found.n_plain,
        n_evaluations: found.n_evaluations,
        example: found.example.map(|example| instance_arrays(py, example)),
    })
}

#[pyfunction]
pub fn rare_interval(rate: f64, error: f64, depth: f64, n_plain: f64, alpha: f64) -> (f64, f64) {
    core::interval(rate, error, depth, n_plain, alpha).into()
}
