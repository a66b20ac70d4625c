//! `itvcore._core.train`.

mod curve;
mod summary;

use itvcore::train::{self as core, FitInputs, FitTargets, ForbiddenLabel, Settings};
use numpy::{IntoPyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{self, Array, Mask, rows, rows_out, values, values_out};
use crate::execute::{execute_long, to_python};
use crate::loss_object::LossArgument;

/// `_train.inputs.FitInputs`.
#[derive(FromPyObject)]
struct InputArrays<'py> {
    loss: LossArgument<'py>,
    shape: Vec<usize>,
    n_classes: usize,
    x: Array<'py>,
    labels: Array<'py>,
    allowed: Option<Mask<'py>>,
    l2: f64,
    skips_forbidden: bool,
}

impl InputArrays<'_> {
    fn view(&self) -> PyResult<FitInputs<'_>> {
        let (&n_rows, models) = self.shape.split_last().unwrap_or((&1, &[]));
        let features = rows(&self.x, &self.shape)?;
        Ok(FitInputs {
            settings: Settings {
                loss: self.loss.loss(),
                n_features: features.row_len(),
                n_labels: self.n_classes,
                l2: self.l2,
            },
            n_models: models.iter().product(),
            n_rows,
            features,
            labels: values(&self.labels, &self.shape)?,
            allowed: arrays::allowed(self.allowed.as_ref(), &self.shape)?,
            forbidden_label: match self.skips_forbidden {
                true => ForbiddenLabel::Skip,
                false => ForbiddenLabel::Raise,
            },
        })
    }
}

#[pyfunction]
fn check_limits(inputs: InputArrays) -> PyResult<()> {
    let inputs = inputs.view()?;
    inputs.settings.check(inputs.n_rows).map_err(to_python)
}

/// `weights` has each model's matrix as one row.
#[pyfunction]
fn fit_linear(
    inputs: InputArrays,
    weights: Array,
    intercepts: Array,
    converged: Array,
) -> PyResult<()> {
    let (inputs, models) = (inputs.view()?, converged.shape());
    let targets = FitTargets {
        weights: rows_out(&weights, models)?,
        intercepts: rows_out(&intercepts, models)?,
        converged: values_out(&converged, models)?,
    };
    execute_long(weights.py(), None, None, |run| {
        core::fit_linear(run, &inputs, targets)
    })
}

/// Flat copies of one model's features, labels and mask, checked as the rows of a `Dataset`.
#[pyfunction]
fn read_rows<'py>(py: Python<'py>, inputs: InputArrays) -> PyResult<[Bound<'py, PyAny>; 3]> {
    let inputs = FitInputs {
        forbidden_label: ForbiddenLabel::Keep,
        ..inputs.view()?
    };
    let rows = execute_long(py, None, None, |run| core::read_rows(run, &inputs))?;
    Ok([
        rows.features.into_pyarray(py).into_any(),
        rows.labels.into_pyarray(py).into_any(),
        rows.allowed.into_pyarray(py).into_any(),
    ])
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_CLASSES", core::MAX_CLASSES)?;
    module.add("MAX_FEATURES", core::MAX_FEATURES)?;
    module.add("MAX_VALUES", core::MAX_VALUES)?;
    module.add("MAX_TRIALS", core::curve::MAX_TRIALS)?;
    module.add("NUMERICS_VERSION", core::curve::NUMERICS_VERSION)?;
    module.add_class::<summary::Summary>()?;
    module.add_function(wrap_pyfunction!(curve::check_experiment, module)?)?;
    module.add_function(wrap_pyfunction!(curve::run_trials, module)?)?;
    module.add_function(wrap_pyfunction!(read_rows, module)?)?;
    module.add_function(wrap_pyfunction!(check_limits, module)?)?;
    module.add_function(wrap_pyfunction!(fit_linear, module)?)
}
