//! `itvcore._core.losses`.

use itvcore::driver::Run;
use itvcore::loss::{self as core, ErrorTargets, Inputs, Labels, accuracy};
use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Array, Mask, rows, rows_out, values, values_out};
use crate::execute::{execute, execute_long};
use crate::loss_object::{Loss, LossArgument, Verdicts};
use crate::loss_registry::{Entry, Parameter, registry};

/// `_losses.inputs.LossInputs`.
#[derive(FromPyObject)]
struct InputArrays<'py> {
    loss: LossArgument<'py>,
    shape: Vec<usize>,
    n_classes: usize,
    scores: Option<Array<'py>>,
    probs: Option<Array<'py>>,
    allowed: Option<Mask<'py>>,
    fill: f64,
    reject: bool,
    labels: Option<Array<'py>>,
}

impl InputArrays<'_> {
    fn execute(
        &self,
        py: Python,
        work: impl FnOnce(&Run, &Inputs) -> itvcore::Result<()> + Send,
    ) -> PyResult<()> {
        let view = |array| rows(array, &self.shape);
        let inputs = Inputs {
            loss: self.loss.loss(),
            n_rows: self.shape.iter().product(),
            n_labels: self.n_classes,
            scores: self.scores.as_ref().map(view).transpose()?,
            probs: self.probs.as_ref().map(view).transpose()?,
            allowed: arrays::allowed(self.allowed.as_ref(), &self.shape)?,
            fill: self.fill,
            infeasible: arrays::infeasible(self.reject),
        };
        let size = inputs
            .n_rows
            .saturating_mul(inputs.loss.row_cost(inputs.n_labels));
        execute(py, size, |run| work(run, &inputs))
    }
}

#[pyfunction]
fn loss_values(inputs: InputArrays, out: Array) -> PyResult<()> {
    let labels = (inputs.labels.as_ref())
        .ok_or_else(|| PyValueError::new_err("loss_values needs labels"))?;
    let (labels, target) = (
        values(labels, &inputs.shape)?,
        values_out(&out, &inputs.shape)?,
    );
    inputs.execute(out.py(), |run, inputs| {
        core::loss_values(run, inputs, &labels, target)
    })
}

#[pyfunction]
fn risk(inputs: InputArrays, out: Array) -> PyResult<()> {
    let target = values_out(&out, &inputs.shape)?;
    inputs.execute(out.py(), |run, inputs| core::risk(run, inputs, target))
}

/// The losses if the inputs have labels, and otherwise the risks.
#[pyfunction]
fn gradients(
    inputs: InputArrays,
    ignore_index: Option<f64>,
    skips_forbidden: bool,
    factor: f64,
    out: Array,
    grads: Array,
) -> PyResult<()> {
    let shape = &inputs.shape;
    let labels = inputs.labels.as_ref().map(|labels| values(labels, shape));
    let labels = labels.transpose()?.map(|view| Labels {
        view,
        ignore_index,
        skips_forbidden,
    });
    let targets = (values_out(&out, shape)?, rows_out(&grads, shape)?);
    inputs.execute(out.py(), |run, inputs| {
        core::gradients(run, inputs, labels, factor, targets.0, targets.1)
    })
}

#[pyfunction]
fn best_risk(inputs: InputArrays, out: Array) -> PyResult<()> {
    let target = values_out(&out, &inputs.shape)?;
    inputs.execute(out.py(), |run, inputs| core::best_risk(run, inputs, target))
}

#[pyfunction]
fn best_scores(inputs: InputArrays, out: Array) -> PyResult<()> {
    let target = rows_out(&out, &inputs.shape)?;
    inputs.execute(out.py(), |run, inputs| {
        core::best_scores(run, inputs, target)
    })
}

/// `_losses.inputs.ErrorArrays`.
#[derive(FromPyObject)]
pub struct ErrorArrays<'py> {
    unconstrained: Array<'py>,
    constrained: Array<'py>,
    pub gap: Array<'py>,
    violated: Array<'py>,
    rejected: Array<'py>,
}

pub fn error_targets<'a>(out: &'a ErrorArrays, shape: &[usize]) -> PyResult<ErrorTargets<'a>> {
    Ok(ErrorTargets {
        unconstrained: values_out(&out.unconstrained, shape)?,
        constrained: values_out(&out.constrained, shape)?,
        gap: values_out(&out.gap, shape)?,
        violated: values_out(&out.violated, shape)?,
        rejected: values_out(&out.rejected, shape)?,
    })
}

#[pyfunction]
fn relative_error(py: Python, inputs: InputArrays, out: ErrorArrays) -> PyResult<()> {
    let targets = error_targets(&out, &inputs.shape)?;
    inputs.execute(py, |run, inputs| core::relative_error(run, inputs, targets))
}

#[pyfunction]
fn check(py: Python, inputs: InputArrays) -> PyResult<()> {
    inputs.execute(py, core::check)
}

#[pyfunction]
fn implied_probs(inputs: InputArrays, out: Array) -> PyResult<()> {
    let target = rows_out(&out, &inputs.shape)?;
    inputs.execute(out.py(), |run, inputs| {
        accuracy::implied_probs(run, inputs, target)
    })
}

#[pyfunction]
fn worst_mask(inputs: InputArrays, out: Array) -> PyResult<()> {
    let target = rows_out(&out, &inputs.shape)?;
    inputs.execute(out.py(), |run, inputs| {
        accuracy::worst_mask(run, inputs, target)
    })
}

#[pyfunction]
fn same_fingerprint(a: Vec<f64>, b: Vec<f64>) -> bool {
    core::same_fingerprint(&a, &b)
}

#[pyclass(frozen, module = "itvcore._core.losses")]
struct AccuracyBound(accuracy::Bound);

#[pymethods]
impl AccuracyBound {
    #[new]
    fn new(py: Python, loss: LossArgument, n_classes: Option<usize>) -> PyResult<Self> {
        let loss = loss.loss();
        execute_long(py, None, None, |run| {
            accuracy::Bound::new(run, &loss, n_classes)
        })
        .map(Self)
    }

    fn regrets(&self, errors: Array, out: Array) -> PyResult<()> {
        let (view, target) = (
            values(&errors, out.shape())?,
            values_out(&out, out.shape())?,
        );
        execute(out.py(), view.n_rows().saturating_mul(100), |run| {
            self.0.regrets(run, &view, target)
        })
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("REGISTRY", registry())?;
    module.add_class::<Entry>()?;
    module.add_class::<Parameter>()?;
    module.add_class::<Loss>()?;
    module.add_class::<Verdicts>()?;
    module.add_class::<AccuracyBound>()?;
    module.add_function(wrap_pyfunction!(implied_probs, module)?)?;
    module.add_function(wrap_pyfunction!(same_fingerprint, module)?)?;
    module.add_function(wrap_pyfunction!(worst_mask, module)?)?;
    module.add_function(wrap_pyfunction!(loss_values, module)?)?;
    module.add_function(wrap_pyfunction!(risk, module)?)?;
    module.add_function(wrap_pyfunction!(gradients, module)?)?;
    module.add_function(wrap_pyfunction!(best_risk, module)?)?;
    module.add_function(wrap_pyfunction!(best_scores, module)?)?;
    module.add_function(wrap_pyfunction!(relative_error, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)
}
