//! `itvcore._core.montecarlo`.

mod jobs;
mod packed;
mod rare;
mod state;
mod summary;

use itvcore::montecarlo::{self as core, GapCounts, Instances};
use numpy::{IntoPyArray, PyArray1, PyArrayDyn, PyArrayMethods};
use pyo3::prelude::*;

use self::jobs::{JobArgument, SettingsArgument};
use self::summary::Summary;
use crate::execute::{execute, execute_long, to_python};

type Rows<'py, T> = Bound<'py, PyArrayDyn<T>>;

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
    let wrap = |cells: Vec<_>| cells.into_iter().map(Summary::of).collect();
    Ok(results.into_iter().map(wrap).collect())
}

/// The scores, probabilities and masks. A binary loss has one score and one probability a row.
#[pyfunction]
fn draw<'py>(
    py: Python<'py>,
    settings: SettingsArgument,
    seed: u64,
    start: u64,
    count: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Rows<'py, f64>, Rows<'py, f64>, Rows<'py, bool>)> {
    let draws = settings.draws(seed)?;
    let instances = execute_long(py, None, progress.as_ref(), |run| {
        core::draw(run, &draws, start, count as u64)
    })?;
    let (flat, rows) = (instance_arrays(py, instances), [count, draws.n_labels]);
    let shape = &rows[..if draws.is_binary { 1 } else { 2 }];
    Ok((
        flat.scores.reshape(shape)?,
        flat.probs.reshape(shape)?,
        flat.allowed.reshape(&rows[..])?,
    ))
}

/// Checks the settings against each other. `has_new_arrays` also checks every value of those.
#[pyfunction]
#[pyo3(signature = (settings, *, has_new_arrays = false))]
fn check(py: Python, settings: SettingsArgument, has_new_arrays: bool) -> PyResult<()> {
    let draws = settings.draws(0)?;
    let losses: Vec<_> = settings.losses().map(|loss| loss.loss()).collect();
    execute(py, draws.n_given_values(), |run| {
        draws.check(run.level, &losses)?;
        if has_new_arrays {
            draws.check_arrays(run)?;
        }
        draws.check_above_fill(&losses)
    })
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
    module.add_function(wrap_pyfunction!(rare::estimate_rare, module)?)?;
    module.add_function(wrap_pyfunction!(rare::rare_interval, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(block_size, module)?)
}
