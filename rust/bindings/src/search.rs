//! `itvcore._core.search`.

use itvcore::search::{self as core, Candidate, Label, Plan, Round, Space};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::execute::{execute_long, to_python};
use crate::losses::LossName;

/// The number of labels, the box, each round's islands and generations, and the seed.
#[derive(FromPyObject)]
struct PlanArgument(usize, (f64, f64), Vec<(usize, usize)>, u64);

impl PlanArgument {
    fn plan(self) -> PyResult<Plan> {
        let Self(n_labels, (low, high), rounds, seed) = self;
        let space = Space {
            n_labels,
            low,
            high,
        };
        let round = |(n_islands, n_generations)| Round {
            n_islands,
            n_generations,
        };
        Plan::new(space, rounds.into_iter().map(round).collect(), seed).map_err(to_python)
    }
}

type Flat<'py, T> = Bound<'py, PyArray1<T>>;
/// The scores, probabilities and masks of some candidates, one after another.
type Rows<'py> = (Flat<'py, f64>, Flat<'py, f64>, Flat<'py, bool>);

fn rows<'py>(py: Python<'py>, candidates: &[Candidate]) -> Rows<'py> {
    let labels = || candidates.iter().flat_map(|candidate| &candidate.labels);
    (
        PyArray1::from_iter(py, labels().map(|label| label.score)),
        PyArray1::from_iter(py, labels().map(|label| label.prob)),
        PyArray1::from_iter(py, labels().map(|label| label.allowed)),
    )
}

#[pyfunction]
fn search(py: Python, plan: PlanArgument, loss: LossName, fill: f64) -> PyResult<Rows> {
    let (plan, loss) = (plan.plan()?, loss.loss()?);
    let best = execute_long(py, None, None, |run| core::search(run, &plan, loss, fill))?;
    Ok(rows(py, &[best]))
}

/// `judge` takes the rows and the offsets of the optimal scores that they ask for, NaN for none.
/// It returns the scores that it judged, and the merits.
#[pyfunction]
fn search_with<'py>(plan: PlanArgument, judge: Bound<'py, PyAny>) -> PyResult<Rows<'py>> {
    let py = judge.py();
    let best = core::search_with(&plan.plan()?, |trials| {
        let offsets = trials.iter().map(|t| t.optimum_offset.unwrap_or(f64::NAN));
        let verdict = judge.call1((rows(py, trials), PyArray1::from_iter(py, offsets)))?;
        let (scores, merits): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) = verdict.extract()?;
        let (scores, merits) = (scores.as_slice()?, merits.as_slice()?);
        if merits.len() != trials.len() || merits.iter().any(|merit| merit.is_nan()) {
            return Err(PyValueError::new_err("each trial needs a merit, not NaN"));
        }
        let labels = trials.iter_mut().flat_map(|trial| &mut trial.labels);
        for (Label { score, .. }, &judged) in labels.zip(scores) {
            *score = judged;
        }
        for (trial, &merit) in trials.iter_mut().zip(merits) {
            trial.merit = merit;
        }
        Ok(())
    })?;
    Ok(rows(py, &[best]))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_CLASSES", core::MAX_SEARCHED_LABELS)?;
    module.add("POPULATION", core::POPULATION)?;
    module.add_function(wrap_pyfunction!(search, module)?)?;
    module.add_function(wrap_pyfunction!(search_with, module)?)
}
