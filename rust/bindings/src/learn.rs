//! `itvcore._core.learn`.

use itvcore::loss::partial::{self as core, PartialLoss};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arrays::{Array, BatchArrays, rows_out, values_out};
use crate::execute::{execute, to_python};

#[pyfunction]
fn loss_and_grad(
    batch: BatchArrays,
    loss: (String, f64),
    values: Array,
    grads: Array,
) -> PyResult<()> {
    let loss = PartialLoss::new(&loss.0, &[loss.1]).map_err(to_python)?;
    let shape = values.shape();
    let (batch, size) = batch.view(shape)?;
    let targets = (values_out(&values, shape)?, rows_out(&grads, shape)?);
    execute(values.py(), size, |run| {
        core::loss_and_grad(run, &batch, loss, targets.0, targets.1)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(loss_and_grad, module)?)
}
