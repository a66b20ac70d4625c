//! `itvcore._core.search`.

use itvcore::search as core;
use pyo3::prelude::*;

use crate::execute::{execute_long, to_python};
use crate::loss_object::LossArgument;

#[pyclass(frozen, module = "itvcore._core.search")]
struct Plan(core::Plan);

/// The instance that comes nearest to a violation, or goes farthest past it.
#[pyclass(frozen, get_all, module = "itvcore._core.search")]
struct Finalist {
    scores: Vec<f64>,
    probs: Vec<f64>,
    allowed: Vec<bool>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(loss: LossArgument, n_classes: usize, fill: f64, budget: Option<u64>) -> PyResult<Self> {
        core::Plan::new(loss.loss(), n_classes, fill, budget)
            .map(Self)
            .map_err(to_python)
    }

    /// The lowest and the highest score.
    #[getter]
    fn r#box(&self) -> (f64, f64) {
        (self.0.space.low, self.0.space.high)
    }

    #[getter]
    fn n_evaluations(&self) -> usize {
        self.0.n_evaluations()
    }

    fn run(&self, py: Python, seed: u64) -> PyResult<Finalist> {
        let labels = execute_long(py, None, None, |run| core::search(run, &self.0, seed))?.labels;
        Ok(Finalist {
            scores: labels.iter().map(|label| label.score).collect(),
            probs: labels.iter().map(|label| label.prob).collect(),
            allowed: labels.iter().map(|label| label.allowed).collect(),
        })
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_CLASSES", core::MAX_SEARCHED_LABELS)?;
    module.add_class::<Finalist>()?;
    module.add_class::<Plan>()
}
