//! `itvcore._core.montecarlo`.

mod jobs;
mod state;
mod summary;

use itvcore::montecarlo::{self as core, GapCounts, Instances};
use itvcore::simd::Level;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use self::jobs::{JobArgument, SettingsArgument};
use self::summary::Summary;
use crate::execute::{execute_long, to_python};

/// Rows, one after another.
#[derive(IntoPyObject)]
pub struct InstanceArrays<'py> {
    scores: Bound<'py, PyArray1<f64>>,
    probs: Bound<'py, PyArray1<f64>>,
    allowed: Bound<'py, PyArray1<bool>>,
}

pub fn instance_arrays(py: Python, instances: Instances) -> InstanceArrays {
    InstanceArrays {
        scores: instances.scores.into_pyarray(py),
        probs: instances.probs.into_pyarray(py),
        allowed: instances.allowed.into_pyarray(py),
    }
}

/// A summary for each job and each of its cells.
#[pyfunction]
#[pyo3(signature = (jobs, *, threads = None, progress = None))]
fn summarise(
    py: Python,
    jobs: Vec<JobArgument>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Vec<Summary>>> {
    let jobs = (jobs.iter().map(JobArgument::job)).collect::<PyResult<Vec<_>>>()?;
    let results = execute_long(py, threads, progress.as_ref(), |run| {
        core::summarise(run, &jobs)
    })?;
    let wrap = |cells: Vec<_>| cells.into_iter().map(Summary).collect();
    Ok(results.into_iter().map(wrap).collect())
}

#[pyfunction]
fn draw<'py>(
    py: Python<'py>,
    settings: SettingsArgument,
    seed: u64,
    start: u64,
    count: u64,
    progress: Option<Py<PyAny>>,
) -> PyResult<InstanceArrays<'py>> {
    let draws = settings.draws(seed)?;
    let instances = execute_long(py, None, progress.as_ref(), |run| {
        core::draw(run, &draws, start, count)
    })?;
    Ok(instance_arrays(py, instances))
}

/// Checks the losses and the samplers' arguments against the number of labels.
#[pyfunction]
fn check(settings: SettingsArgument) -> PyResult<()> {
    let draws = settings.draws(0)?;
    let losses: Vec<_> = settings.losses().map(|loss| loss.loss()).collect();
    Level::selected()
        .and_then(|level| draws.check(level, &losses))
        .map_err(to_python)
}

/// In units of the summary's `unit`.
#[pyfunction]
fn quantiles(gap_counts: &[u8], levels: Vec<f64>) -> PyResult<Vec<f64>> {
    let gaps = GapCounts::from_bytes(gap_counts).map_err(to_python)?;
    Ok(gaps.quantiles(&levels))
}

#[pyfunction]
fn block_size(n_classes: usize) -> u64 {
    core::block_size(n_classes)
}

#[derive(IntoPyObject)]
struct Entry {
    name: &'static str,
    part: &'static str,
    help: &'static str,
    parameters: Vec<Parameter>,
    needs_loss: bool,
}

#[derive(IntoPyObject)]
struct Parameter {
    name: &'static str,
    kind: String,
    low: f64,
    high: f64,
}

fn registry() -> Vec<Entry> {
    let entries = core::SAMPLERS.iter().map(|entry| Entry {
        name: entry.name,
        part: entry.part,
        help: entry.help,
        parameters: (entry.parameters.iter())
            .map(|parameter| Parameter {
                name: parameter.name,
                kind: format!("{:?}", parameter.kind),
                low: parameter.low,
                high: parameter.high,
            })
            .collect(),
        needs_loss: entry.needs_loss,
    });
    entries.collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("NUMERICS_VERSION", core::NUMERICS_VERSION)?;
    module.add("MAX_SAMPLES", core::MAX_SAMPLES)?;
    module.add("MAX_CLASSES", core::MAX_SAMPLED_LABELS)?;
    module.add("SAMPLERS", registry())?;
    module.add_class::<Summary>()?;
    module.add_function(wrap_pyfunction!(quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)?;
    module.add_function(wrap_pyfunction!(draw, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(block_size, module)?)
}
