//! The registry of losses as Python reads it.

use itvcore::loss as core;
use pyo3::prelude::*;

use crate::execute::to_python;
use crate::loss_object::Loss;

#[pyclass(frozen, module = "itvcore._core.losses")]
pub struct Entry(&'static core::Entry);

#[pyclass(frozen, get_all, module = "itvcore._core.losses")]
pub struct Parameter {
    name: &'static str,
    default: f64,
    range: String,
    hides_default: bool,
    is_whole: bool,
}

#[pymethods]
impl Entry {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn formula(&self) -> &str {
        &self.0.formula
    }

    #[getter]
    fn source(&self) -> &str {
        self.0.source
    }

    #[getter]
    fn is_partial(&self) -> bool {
        self.0.is_partial()
    }

    #[getter]
    fn differentiable(&self) -> bool {
        self.0.is_differentiable()
    }

    #[getter]
    fn parameters(&self) -> Vec<Parameter> {
        let parameter = |parameter: &core::Parameter| Parameter {
            name: parameter.name,
            default: parameter.default,
            range: parameter.range(),
            hides_default: parameter.hides_default,
            is_whole: parameter.is_whole,
        };
        self.0.parameters.iter().map(parameter).collect()
    }

    fn loss(&self, values: Vec<f64>) -> PyResult<Loss> {
        self.0.loss(&values).map(Loss).map_err(to_python)
    }

    /// Fails unless this is a loss for partial labels, and the values are in range.
    fn check_partial(&self, values: Vec<f64>) -> PyResult<()> {
        self.0.partial_loss(&values).map(drop).map_err(to_python)
    }
}

pub fn registry() -> Vec<Entry> {
    core::registry().iter().map(Entry).collect()
}
