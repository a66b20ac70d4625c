//! `itvcore._core.masking`.

use itvcore::array::{Csr, MAX_LABELS, Target};
use itvcore::driver::Run;
use itvcore::mask::{self as core, Batch, Sampling, Seeds, Setting};
use numpy::{PyArrayDescrMethods, PyReadwriteArray1, PyUntypedArray, PyUntypedArrayMethods};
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
    let is_plain = Bound::is_exact_instance_of::<PyUntypedArray>;
    if !(is_plain(scores) && is_plain(allowed)) {
        return Ok(None);
    }
    let (scores, allowed): (Array, Array) = (scores.extract()?, allowed.extract()?);
    let usual = matches!(scores.dtype().char(), b'f' | b'd')
        && allowed.dtype().char() == b'?'
        && scores.shape() == allowed.shape()
        && matches!(scores.shape(), [.., 2..=MAX_LABELS]);
    usual
        .then(|| PyTuple::new(scores.py(), leading(&scores)))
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

/// An array of one number for each row, or one for all.
enum Numbers<'py, T> {
    PerRow(Array<'py>),
    Shared(T),
}

// The derived form would make an exception for each variant that it tries.
impl<'a, 'py, T: FromPyObject<'a, 'py>> FromPyObject<'a, 'py> for Numbers<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyUntypedArray>() {
            object.extract().map(Self::PerRow)
        } else {
            object.extract().map(Self::Shared).map_err(Into::into)
        }
    }
}

fn setting<'a>(numbers: &'a Numbers<f64>, batch: &[usize]) -> PyResult<Setting<'a>> {
    Ok(match numbers {
        Numbers::PerRow(array) => Setting::PerRow(values(array, batch)?),
        Numbers::Shared(number) => Setting::Shared(*number),
    })
}

#[pyfunction]
#[pyo3(signature = (batch, out, *, temperature, top_k, top_p, min_p, seed))]
fn sample<'py>(
    batch: BatchArrays,
    out: Array,
    temperature: Numbers<f64>,
    top_k: Option<Numbers<'py, f64>>,
    top_p: Option<Numbers<'py, f64>>,
    min_p: Option<Numbers<'py, f64>>,
    seed: Numbers<u64>,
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
        seeds: match &seed {
            Numbers::PerRow(seeds) => Seeds::PerRow(values(seeds, shape)?),
            Numbers::Shared(seed) => Seeds::Shared(*seed),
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
