//! `itvcore._core.rules`.

use itvcore::rules::{self as core, Batch, Formula, Loss, Outcomes, Query, Trellis, read};
use num_bigint::BigUint;
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arrays::{Array, leading, rows, rows_out, values, values_out};
use crate::execute::{execute, execute_long, to_python};
use crate::losses::error_targets;

#[pyclass(frozen, module = "itvcore._core.rules")]
struct Diagram(core::Diagram);

fn compile(
    py: Python,
    max_nodes: usize,
    read: impl FnOnce() -> itvcore::Result<Formula> + Send,
) -> PyResult<Diagram> {
    execute_long(py, None, None, |run| {
        core::compile(run, &read()?, max_nodes)
    })
    .map(Diagram)
}

#[pymethods]
impl Diagram {
    #[staticmethod]
    fn from_clauses(
        py: Python,
        clauses: Vec<Vec<i64>>,
        n_labels: Option<usize>,
        max_nodes: usize,
    ) -> PyResult<Self> {
        compile(py, max_nodes, || read::from_clauses(&clauses, n_labels))
    }

    /// The diagram, and a warning if the text calls for one.
    #[staticmethod]
    fn from_dimacs(
        py: Python,
        text: &str,
        n_labels: Option<usize>,
        max_nodes: usize,
    ) -> PyResult<(Self, Option<String>)> {
        let (formula, warning) = py
            .detach(|| read::from_dimacs(text, n_labels))
            .map_err(to_python)?;
        Ok((compile(py, max_nodes, || Ok(formula))?, warning))
    }

    #[staticmethod]
    fn from_hierarchy(
        py: Python,
        parents: Vec<Vec<i64>>,
        names: Option<Vec<String>>,
        max_nodes: usize,
    ) -> PyResult<Self> {
        compile(py, max_nodes, || {
            read::from_hierarchy(&parents, names.as_deref())
        })
    }

    #[staticmethod]
    fn parse(py: Python, text: &str, names: Vec<String>, max_nodes: usize) -> PyResult<Self> {
        compile(py, max_nodes, || read::parse(text, &names))
    }

    #[staticmethod]
    fn from_parts(order: Vec<u32>, layers: Vec<Vec<u32>>) -> PyResult<Self> {
        core::Diagram::from_parts(order, &layers)
            .map(Self)
            .map_err(to_python)
    }

    fn parts(&self) -> (Vec<u32>, Vec<Vec<u32>>) {
        self.0.parts()
    }

    #[getter]
    fn n_labels(&self) -> usize {
        self.0.n_labels()
    }

    #[getter]
    fn n_nodes(&self) -> usize {
        self.0.n_nodes()
    }

    fn count(&self, py: Python) -> BigUint {
        py.detach(|| self.0.count())
    }

    fn check(&self, y: Array, out: Array) -> PyResult<()> {
        let (vectors, obeys) = (rows(&y, out.shape())?, values_out(&out, out.shape())?);
        execute(y.py(), y.len(), |run| {
            core::check(run, &self.0, &vectors, obeys)
        })
    }

    fn relative_error(
        this: Bound<Self>,
        scores: Array,
        outcomes: Array,
        probs: Array,
        out: [Array; 5],
    ) -> PyResult<()> {
        let shape = out[0].shape();
        let outcomes = Outcomes::new(&this.get().0, &rows(&outcomes, leading(&outcomes))?)
            .map_err(to_python)?;
        let query = Query::RelativeError {
            outcomes: &outcomes,
            probs: rows(&probs, shape)?,
            targets: Box::new(error_targets(&out, shape)?),
        };
        Problem::Rules(this, scores).answer(shape, query)
    }
}

/// What is allowed, and the scores: `_rules.inference.Problem.core`.
#[derive(FromPyObject)]
enum Problem<'py> {
    Rules(Bound<'py, Diagram>, Array<'py>),
    /// The totals, the scores with their last two axes merged, and the lengths of those.
    Sum(Array<'py>, Array<'py>, (usize, usize)),
}

impl Problem<'_> {
    fn answer(&self, shape: &[usize], query: Query) -> PyResult<()> {
        let (trellis, scores, totals) = match self {
            Self::Rules(diagram, scores) => (Trellis::Rules(&diagram.get().0), scores, None),
            Self::Sum(totals, scores, (n_variables, n_values)) => {
                let trellis = Trellis::sum(*n_variables, *n_values).map_err(to_python)?;
                (trellis, scores, Some(values(totals, shape)?))
            }
        };
        let batch = Batch {
            trellis,
            scores: rows(scores, shape)?,
            totals,
        };
        execute(scores.py(), batch.cost(&query), |run| {
            batch.answer(run, query)
        })
    }
}

#[pyfunction]
fn log_prob_allowed(problem: Problem, out: Array) -> PyResult<()> {
    problem.answer(
        out.shape(),
        Query::LogProbAllowed(values_out(&out, out.shape())?),
    )
}

#[pyfunction]
fn marginals(problem: Problem, out: Array) -> PyResult<()> {
    problem.answer(
        leading(&out),
        Query::Marginals(rows_out(&out, leading(&out))?),
    )
}

#[pyfunction]
fn predict(problem: Problem, out: Array) -> PyResult<()> {
    problem.answer(
        leading(&out),
        Query::Predict(rows_out(&out, leading(&out))?),
    )
}

#[pyfunction]
fn sample(problem: Problem, seed: u64, out: Array) -> PyResult<()> {
    let outputs = rows_out(&out, leading(&out))?;
    problem.answer(leading(&out), Query::Sample { seed, outputs })
}

#[pyfunction]
fn loss_and_grad(problem: Problem, libra: bool, values: Array, grads: Array) -> PyResult<()> {
    let shape = values.shape();
    let query = Query::LossAndGrad {
        loss: if libra { Loss::Libra } else { Loss::Nll },
        values: values_out(&values, shape)?,
        grads: rows_out(&grads, shape)?,
    };
    problem.answer(shape, query)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_LABELS", core::MAX_LABELS)?;
    module.add_class::<Diagram>()?;
    module.add_function(wrap_pyfunction!(log_prob_allowed, module)?)?;
    module.add_function(wrap_pyfunction!(marginals, module)?)?;
    module.add_function(wrap_pyfunction!(predict, module)?)?;
    module.add_function(wrap_pyfunction!(sample, module)?)?;
    module.add_function(wrap_pyfunction!(loss_and_grad, module)?)
}
