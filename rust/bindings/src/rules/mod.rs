//! `itvcore._core.rules`.

mod chains;
mod choices;
mod query;

use itvcore::driver::Run;
use itvcore::rules::{self as core, Outcomes, Sum, read};
use num_bigint::BigUint;
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arrays::{Array, leading, rows, values, values_out};
use crate::execute::{execute, execute_long, to_python};
use crate::losses::{ErrorArrays, error_targets};
pub use chains::{Chain, Tagging};
use query::{Method, Query};

/// Rules that have been read, but not compiled.
#[pyclass(frozen, module = "itvcore._core.rules")]
struct Formula(core::Formula);

impl Formula {
    fn read(
        py: Python,
        read: impl FnOnce() -> itvcore::Result<core::Formula> + Send,
    ) -> PyResult<Self> {
        py.detach(read).map(Self).map_err(to_python)
    }
}

#[pymethods]
impl Formula {
    #[staticmethod]
    fn from_clauses(py: Python, clauses: Vec<Vec<i64>>, n_labels: Option<usize>) -> PyResult<Self> {
        Self::read(py, || read::from_clauses(&clauses, n_labels))
    }

    #[staticmethod]
    fn from_dimacs(py: Python, text: &str, n_labels: Option<usize>) -> PyResult<Self> {
        Self::read(py, || read::from_dimacs(text, n_labels))
    }

    #[staticmethod]
    fn from_count(py: Python, n_labels: usize, at_least: u32, at_most: u32) -> PyResult<Self> {
        Self::read(py, || read::from_count(n_labels, at_least, at_most))
    }

    #[staticmethod]
    fn parse(py: Python, text: &str, names: Vec<String>) -> PyResult<Self> {
        Self::read(py, || read::parse(text, &names))
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    fn compile(
        &self,
        py: Python,
        max_nodes: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Diagram> {
        execute_long(py, None, progress.as_ref(), |run| {
            core::compile(run, &self.0, max_nodes)
        })
        .map(Diagram)
    }
}

#[pyclass(frozen, module = "itvcore._core.rules")]
struct Hierarchy(core::Hierarchy);

#[pymethods]
impl Hierarchy {
    #[new]
    fn new(py: Python, parents: Vec<Vec<i64>>, names: Option<Vec<String>>) -> PyResult<Self> {
        let hierarchy = py.detach(|| read::from_hierarchy(&parents, names.as_deref()));
        hierarchy.map(Self).map_err(to_python)
    }

    #[getter]
    fn n_labels(&self) -> usize {
        self.0.n_labels()
    }

    #[getter]
    fn parents(&self) -> Vec<Vec<u32>> {
        (0..self.0.n_labels() as u32)
            .map(|label| self.0.parents(label).to_vec())
            .collect()
    }

    fn compile_if_fits(
        &self,
        py: Python,
        max_nodes: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Option<Diagram>> {
        let work = |run: &Run| core::compile_if_fits(run, &self.0.formula(), max_nodes);
        Ok(execute_long(py, None, progress.as_ref(), work)?.map(Diagram))
    }

    fn compile_if_cheap(
        &self,
        py: Python,
        max_nodes: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Option<Diagram>> {
        let work = |run: &Run| core::compile_if_cheap(run, &self.0, max_nodes);
        Ok(execute_long(py, None, progress.as_ref(), work)?.map(Diagram))
    }

    fn check(&self, y: Array, out: Array) -> PyResult<()> {
        check(|vector| self.0.allows(vector), y, out)
    }

    fn answer(&self, query: Query, scores: Array) -> PyResult<()> {
        query.answer(&self.0, &rows(&scores, query.shape())?)
    }
}

fn check(allows: impl Fn(&[f64]) -> bool + Send + Sync, y: Array, out: Array) -> PyResult<()> {
    let (vectors, obeys) = (rows(&y, out.shape())?, values_out(&out, out.shape())?);
    execute(y.py(), y.len(), |run| {
        core::check(run, allows, &vectors, obeys)
    })
}

#[pyclass(frozen, module = "itvcore._core.rules")]
struct Diagram(core::Diagram);

#[pymethods]
impl Diagram {
    #[staticmethod]
    fn from_parts(order: Vec<u32>, layers: Vec<Vec<u32>>) -> PyResult<Self> {
        core::Diagram::from_parts(order, &layers)
            .map(Self)
            .map_err(to_python)
    }

    #[getter]
    fn order(&self) -> Vec<u32> {
        self.0.order().to_vec()
    }

    #[getter]
    fn layers(&self) -> Vec<Vec<u32>> {
        self.0.flat_layers()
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
        check(|vector| self.0.allows(vector), y, out)
    }

    fn intersect(
        &self,
        py: Python,
        other: &Self,
        max_nodes: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let work = |run: &Run| core::intersect(run, [&self.0, &other.0], max_nodes);
        execute_long(py, None, progress.as_ref(), work).map(Self)
    }

    fn answer(&self, query: Query, scores: Array) -> PyResult<()> {
        query.answer(&self.0, &rows(&scores, query.shape())?)
    }

    fn relative_error(
        &self,
        scores: Array,
        outcomes: Array,
        probs: Array,
        out: ErrorArrays,
    ) -> PyResult<()> {
        let (py, shape) = (scores.py(), out.gap.shape());
        let outcomes =
            Outcomes::new(&self.0, &rows(&outcomes, leading(&outcomes))?).map_err(to_python)?;
        let (scores, probs) = (rows(&scores, shape)?, rows(&probs, shape)?);
        let (targets, workload) = (error_targets(&out, shape)?, outcomes.workload(&scores));
        let cost = workload.n_rows.saturating_mul(workload.row_cost);
        execute(py, cost, |run| {
            outcomes.relative_error(run, &scores, &probs, targets)
        })
    }
}

/// `scores` has its axes of variables and values merged.
#[pyfunction]
fn answer_sum(
    totals: Array,
    n_variables: usize,
    n_values: usize,
    query: Query,
    scores: Array,
) -> PyResult<()> {
    let shape = query.shape();
    let sum = Sum::new(n_variables, n_values, values(&totals, shape)?).map_err(to_python)?;
    query.answer(&sum, &rows(&scores, shape)?)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_LABELS", core::MAX_LABELS)?;
    module.add("MAX_TAGS", core::MAX_TAGS)?;
    module.add_class::<Chain>()?;
    module.add_class::<choices::Choices>()?;
    module.add_class::<Method>()?;
    module.add_class::<Tagging>()?;
    module.add_class::<Diagram>()?;
    module.add_class::<Formula>()?;
    module.add_class::<Hierarchy>()?;
    module.add_function(wrap_pyfunction!(answer_sum, module)?)
}
