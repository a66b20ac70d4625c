//! `itvcore._core.masking`.

use itvcore::array::{Csr, MAX_LABELS, Target};
use itvcore::driver::Run;
use itvcore::mask::{self as core, Batch, Sampling, Seeds, Setting};
use numpy::{PyArrayDescrMethods, PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Array, BatchArrays, ListArrays, leading, rows, rows_out, values, values_out};
use crate::execute::execute;

/// For a kernel that writes a row for each row.
fn to_rows(
    batch: &BatchArrays,
    out: &Array,
    kernel: impl FnOnce(&Run, &Batch, Target) -> itvcore::Result<()> + Send,
) -> PyResult<()> {
    let ((batch, size), target) = (batch.view(leading(out))?, rows_out(out, leading(out))?);
    execute(out.py(), size, |run| kernel(run, &batch, target))
}

/// For a kernel that writes a value for each row.
fn to_values(
    batch: &BatchArrays,
    out: &Array,
    kernel: impl FnOnce(&Run, &Batch, Target) -> itvcore::Result<()> + Send,
) -> PyResult<()> {
    let ((batch, size), target) = (batch.view(out.shape())?, values_out(out, out.shape())?);
    execute(out.py(), size, |run| kernel(run, &batch, target))
}

/// The leading shape of plain arrays of float scores and booleans that have one valid shape, else
/// `None`. Python's own checks would take most of a small call's time.
#[pyfunction]
fn usual_shape<'py>(
    scores: &Bound<'py, PyAny>,
    allowed: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let (Ok(scores), Ok(allowed)): (Result<&Array, _>, Result<&Array, _>) =
        (scores.cast_exact(), allowed.cast_exact())
    else {
        return Ok(None);
    };
    let usual = matches!(scores.dtype().char(), b'f' | b'd')
        && allowed.dtype().char() == b'?'
        && scores.shape() == allowed.shape()
        && matches!(scores.shape(), [.., 2..=MAX_LABELS]);
    usual
        .then(|| PyTuple::new(scores.py(), leading(scores)))
        .transpose()
}

/// See [`Csr::read`].
#[pyfunction]
fn read_csr(
    name: &str,
    shape: (usize, usize),
    indices: Array,
    data: Array,
    mut starts: PyReadwriteArray1<i64>,
    mut labels: PyReadwriteArray1<u32>,
) -> PyResult<()> {
    let matrix = Csr {
        name,
        n_rows: shape.0,
        n_columns: shape.1,
        indices: rows(&indices, &[])?,
        data: rows(&data, &[])?,
    };
    let (starts, labels) = (starts.as_slice_mut()?, labels.as_slice_mut()?);
    execute(indices.py(), starts.len() + labels.len(), |run| {
        matrix.read(run, starts, labels)
    })
}

#[pyfunction]
fn pack(lists: ListArrays, out: Array) -> PyResult<()> {
    let (lists, target) = (lists.view(leading(&out))?, rows_out(&out, leading(&out))?);
    execute(out.py(), out.len(), |run| lists.pack(run, target))
}

#[pyfunction]
fn mask(batch: BatchArrays, fill: f64, out: Array) -> PyResult<()> {
    to_rows(&batch, &out, |run, batch, out| {
        core::mask(run, batch, fill, out)
    })
}

#[pyfunction]
fn mask_binary(batch: BatchArrays, fill: f64, out: Array) -> PyResult<()> {
    to_values(&batch, &out, |run, batch, out| {
        core::mask_binary(run, batch, fill, out)
    })
}

#[pyfunction]
fn softmax(batch: BatchArrays, out: Array) -> PyResult<()> {
    to_rows(&batch, &out, core::softmax)
}

#[pyfunction]
fn log_softmax(batch: BatchArrays, out: Array) -> PyResult<()> {
    to_rows(&batch, &out, core::log_softmax)
}

#[pyfunction]
fn entropy(batch: BatchArrays, out: Array) -> PyResult<()> {
    to_values(&batch, &out, core::entropy)
}

#[pyfunction]
fn log_prob_allowed(batch: BatchArrays, out: Array) -> PyResult<()> {
    to_values(&batch, &out, core::log_prob_allowed)
}

#[pyfunction]
fn predict(batch: BatchArrays, out: Array) -> PyResult<()> {
    to_values(&batch, &out, core::predict)
}

#[pyfunction]
fn top_k(batch: BatchArrays, out: Array) -> PyResult<()> {
    to_rows(&batch, &out, core::top_k)
}

/// From a number, or an array of one for each row.
fn setting<'a>(value: &'a Bound<PyAny>, batch: &[usize]) -> PyResult<Setting<'a>> {
    Ok(match value.cast() {
        Ok(array) => Setting::PerRow(values(array, batch)?),
        Err(_) => Setting::Shared(value.extract()?),
    })
}

#[pyfunction]
#[pyo3(signature = (batch, out, *, temperature, top_k, top_p, min_p, seed))]
fn sample<'py>(
    batch: BatchArrays,
    out: Array,
    temperature: Bound<PyAny>,
    top_k: Option<Bound<'py, PyAny>>,
    top_p: Option<Bound<'py, PyAny>>,
    min_p: Option<Bound<'py, PyAny>>,
    seed: Bound<PyAny>,
) -> PyResult<()> {
    let shape = out.shape();
    let [top_k, top_p, min_p] = [&top_k, &top_p, &min_p].map(|filter| {
        filter
            .as_ref()
            .map(|value| setting(value, shape))
            .transpose()
    });
    let sampling = Sampling {
        temperature: setting(&temperature, shape)?,
        top_k: top_k?,
        top_p: top_p?,
        min_p: min_p?,
        seeds: match seed.cast() {
            Ok(seeds) => Seeds::PerRow(values(seeds, shape)?),
            Err(_) => Seeds::Shared(seed.extract()?),
        },
    };
    to_values(&batch, &out, |run, batch, out| {
        core::sample(run, batch, &sampling, out)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(usual_shape, module)?)?;
    module.add_function(wrap_pyfunction!(read_csr, module)?)?;
    module.add_function(wrap_pyfunction!(pack, module)?)?;
    module.add_function(wrap_pyfunction!(mask, module)?)?;
    module.add_function(wrap_pyfunction!(mask_binary, module)?)?;
    module.add_function(wrap_pyfunction!(softmax, module)?)?;
    module.add_function(wrap_pyfunction!(log_softmax, module)?)?;
    module.add_function(wrap_pyfunction!(entropy, module)?)?;
    module.add_function(wrap_pyfunction!(log_prob_allowed, module)?)?;
    module.add_function(wrap_pyfunction!(predict, module)?)?;
    module.add_function(wrap_pyfunction!(top_k, module)?)?;
    module.add_function(wrap_pyfunction!(sample, module)?)
}
