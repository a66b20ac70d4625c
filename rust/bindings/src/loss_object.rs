//! A loss as Python holds it.

use std::sync::Arc;

use itvcore::loss::{self as core, Callback, CallbackBatch, Custom, Formula, Verdict};
use itvcore::{CallbackError, Error};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::execute::to_python;

#[pyclass(frozen, module = "itvcore._core.losses")]
pub struct Loss(pub core::Loss);

/// `_losses.parsing.ParsedLoss`.
#[derive(FromPyObject)]
pub struct LossArgument<'py> {
    core: Bound<'py, Loss>,
}

impl LossArgument<'_> {
    pub fn loss(&self) -> core::Loss {
        self.core.get().0.clone()
    }
}

#[pyclass(frozen, get_all, module = "itvcore._core.losses")]
pub struct Verdicts {
    preserves: Option<bool>,
    stays_optimal: Option<bool>,
    keeps_accuracy: Option<bool>,
}

#[pymethods]
impl Loss {
    /// The loss, and its text in canonical form.
    #[staticmethod]
    fn formula(text: &str) -> PyResult<(Self, String)> {
        let formula = Formula::new(text).map_err(to_python)?;
        let canonical = formula.text.clone();
        Ok((Self(formula.into()), canonical))
    }

    #[staticmethod]
    fn custom(
        name: String,
        losses: Py<PyAny>,
        best_risks: Option<Py<PyAny>>,
        takes_mask: bool,
    ) -> Self {
        let has_best_risk = best_risks.is_some();
        let functions = Arc::new(Functions { losses, best_risks });
        Self(Custom::new(name, functions, takes_mask, has_best_risk).into())
    }

    fn weighted(&self, class_weights: PyReadonlyArray1<f64>) -> PyResult<Self> {
        self.0
            .weighted(class_weights.to_vec()?)
            .map(Self)
            .map_err(to_python)
    }

    fn check_labels(&self, n_classes: usize) -> PyResult<()> {
        self.0.check_labels(n_classes).map_err(to_python)
    }

    fn scale(&self, n_classes: usize) -> PyResult<f64> {
        self.0.check_labels(n_classes).map_err(to_python)?;
        self.0.scale(n_classes).map_err(to_python)
    }

    fn fingerprint(&self, n_classes: usize) -> PyResult<Vec<f64>> {
        self.0.check_labels(n_classes).map_err(to_python)?;
        self.0.fingerprint(n_classes).map_err(to_python)
    }

    fn tolerance(&self, fill: f64) -> Option<f64> {
        self.0.tolerance(fill)
    }

    fn verdicts(&self, fill: f64) -> Verdicts {
        let theory = self.0.properties.theory.under(fill);
        let known = |verdict| (verdict != Verdict::Unknown).then_some(verdict == Verdict::Yes);
        Verdicts {
            preserves: known(theory.preserves),
            stays_optimal: known(theory.stays_optimal),
            keeps_accuracy: known(theory.keeps_accuracy),
        }
    }

    fn ignores_shift(&self, n_classes: usize) -> PyResult<bool> {
        self.0.check_labels(n_classes).map_err(to_python)?;
        self.0.ignores_shift(n_classes).map_err(to_python)
    }

    #[getter]
    fn differentiable(&self) -> bool {
        self.0.properties.differentiable
    }

    #[getter]
    fn surrogate(&self) -> &'static str {
        self.0.properties.surrogate
    }

    #[getter]
    fn is_binary(&self) -> bool {
        self.0.is_binary()
    }

    #[getter]
    fn is_pairwise(&self) -> bool {
        self.0.properties.is_pairwise
    }

    #[getter]
    fn is_symmetric(&self) -> bool {
        self.0.properties.is_symmetric
    }

    #[getter]
    fn label_cost(&self) -> usize {
        self.0.properties.label_cost
    }

    #[getter]
    fn labels_to_violate(&self) -> usize {
        self.0.properties.labels_to_violate
    }

    fn revision(&self, fill: f64) -> u32 {
        self.0.revision(fill)
    }
}

/// The checked functions of a `CustomLoss`. Each takes rows, their mask or `None`, and the number
/// of labels in all, and returns contiguous float64.
struct Functions {
    losses: Py<PyAny>,
    best_risks: Option<Py<PyAny>>,
}

fn call(function: &Py<PyAny>, batch: CallbackBatch) -> itvcore::Result<Vec<f64>> {
    let shape = [batch.values.len() / batch.n_columns, batch.n_columns];
    let outcome = Python::attach(|py| -> PyResult<_> {
        let values = PyArray1::from_slice(py, batch.values).reshape(shape)?;
        let allowed = batch
            .allowed
            .map(|flags| PyArray1::from_slice(py, flags).reshape(shape));
        let results = function.call1(py, (values, allowed.transpose()?, batch.n_labels))?;
        Ok(results.extract::<PyReadonlyArrayDyn<f64>>(py)?.to_vec()?)
    });
    outcome.map_err(|error| Error::Callback(CallbackError(Arc::new(error))))
}

impl Callback for Functions {
    fn losses(&self, scores: CallbackBatch) -> itvcore::Result<Vec<f64>> {
        call(&self.losses, scores)
    }

    fn best_risks(&self, probs: CallbackBatch) -> itvcore::Result<Vec<f64>> {
        self.best_risks
            .as_ref()
            .map_or(Ok(Vec::new()), |function| call(function, probs))
    }
}
