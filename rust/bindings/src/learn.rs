//! `itvcore._core.learn`.

use itvcore::loss::partial::{self as core, PartialLoss};
use itvcore::rules::{self, CovarianceRows, Graph};
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Array, BatchArrays, leading, rows, rows_out, values_out};
use crate::execute::{execute, execute_long, to_python};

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

/// See `Graph` in `itvcore._torch.covariance`.
#[derive(FromPyObject)]
struct GraphArgument<'py> {
    edges: PyReadonlyArray2<'py, u32>,
    variables: Vec<usize>,
    starts: Vec<usize>,
    stops: Vec<usize>,
    root: usize,
}

#[pyfunction]
fn covariance(
    graph: GraphArgument,
    n_values: usize,
    scores: Array,
    directions: Array,
    goals: Array,
    out: Array,
) -> PyResult<()> {
    let edges = graph.edges.as_slice()?.as_chunks().0;
    let ranges = graph.starts.iter().zip(&graph.stops);
    let levels = (graph.variables.iter().zip(ranges))
        .map(|(&variable, (&start, &stop))| Some((variable, edges.get(start..stop)?)))
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| PyValueError::new_err("a level's edges are out of range"))?;
    let layered = Graph::new(&levels, n_values, graph.root).map_err(to_python)?;
    let shape = leading(&out);
    let inputs = CovarianceRows {
        scores: rows(&scores, shape)?,
        directions: rows(&directions, shape)?,
        goals: arrays::values(&goals, shape)?,
    };
    let target = rows_out(&out, shape)?;
    execute_long(out.py(), None, None, |run| {
        rules::covariance(run, &layered, &inputs, &target)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(covariance, module)?)?;
    module.add_function(wrap_pyfunction!(loss_and_grad, module)?)
}
