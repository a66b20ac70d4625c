//! numpy arrays as the core's views and targets, without a copy.
//!
//! `batch` is the shape of a call's leading axes, to which every input is broadcast.

use std::ops::Deref;

use itvcore::Infeasible;
use itvcore::array::{Allowed, Dtype, Geometry, Lists, Target, View};
use itvcore::mask::Batch;
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescrMethods, PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::execute::to_python;

/// An array whose shape, strides and dtype no other thread changes while we read them.
pub struct Array<'py>(Bound<'py, PyUntypedArray>);

impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyUntypedArray>()?.to_owned();
        if cfg!(Py_GIL_DISABLED) {
            // Without the GIL, only a view that no other thread can reach gives that promise.
            let class = object.py().get_type::<PyUntypedArray>();
            let options = [("type", &class)].into_py_dict(object.py())?;
            return Ok(Self(
                class
                    .call_method("view", (array,), Some(&options))?
                    .cast_into()?,
            ));
        }
        Ok(Self(array))
    }
}

impl<'py> Deref for Array<'py> {
    type Target = Bound<'py, PyUntypedArray>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// `_inputs.batch.CoreMask`.
#[derive(FromPyObject)]
pub enum Mask<'py> {
    Flags(Array<'py>),
    Packed(Array<'py>, usize),
    Listed(ListArrays<'py>),
}

/// `_inputs.masks.LabelLists`.
#[derive(FromPyObject)]
pub struct ListArrays<'py>(Array<'py>, (PyReadonlyArray1<'py, u32>, bool));

impl ListArrays<'_> {
    pub fn view(&self, batch: &[usize]) -> PyResult<Lists<'_>> {
        let Self(spans, (labels, forbids)) = self;
        Ok(Lists {
            spans: rows(spans, batch)?,
            labels: labels.as_slice()?,
            forbids: *forbids,
        })
    }
}

/// The element type, and whether its bytes are swapped.
fn dtype(array: &Array) -> PyResult<(Dtype, bool)> {
    let descriptor = array.dtype();
    let dtype = match (descriptor.kind(), descriptor.itemsize()) {
        (b'b', 1) => Dtype::Bool,
        (b'u', 1) => Dtype::U8,
        (b'u', 2) => Dtype::U16,
        (b'u', 4) => Dtype::U32,
        (b'u', 8) => Dtype::U64,
        (b'i', 1) => Dtype::I8,
        (b'i', 2) => Dtype::I16,
        (b'i', 4) => Dtype::I32,
        (b'i', 8) => Dtype::I64,
        (b'f', 2) => Dtype::F16,
        // numpy has no kind for bfloat16; the Python layer lets no other opaque type through.
        (b'V', 2) => Dtype::Bf16,
        (b'f', 4) => Dtype::F32,
        (b'f', 8) => Dtype::F64,
        _ => {
            return Err(PyTypeError::new_err(format!(
                "unsupported dtype {descriptor}"
            )));
        }
    };
    Ok((dtype, descriptor.is_native_byteorder() == Some(false)))
}

/// The first element's address, and whether the array may be written.
fn data(array: &Array) -> (*mut u8, bool) {
    // SAFETY: the pointer is that of a live numpy array, whose fields `Array` keeps still.
    let fields = unsafe { &(*array.as_array_ptr()).fields };
    (fields.data.cast(), fields.flags & NPY_ARRAY_WRITEABLE != 0)
}

fn view<'a>(array: &'a Array, geometry: itvcore::Result<Geometry>) -> PyResult<View<'a>> {
    let ((dtype, swapped), geometry) = (dtype(array)?, geometry.map_err(to_python)?);
    // SAFETY: numpy vouches for the memory that the shape and strides reach, while we hold the
    // array. `_outputs.as_out` refuses an output that overlaps an input, unless it is in place.
    // As with numpy itself, other threads must leave the array alone during the call.
    Ok(unsafe { View::from_raw(data(array).0, dtype, swapped, geometry) })
}

fn target<'a>(array: &'a Array, geometry: itvcore::Result<Geometry>) -> PyResult<Target<'a>> {
    let ((dtype, swapped), geometry) = (dtype(array)?, geometry.map_err(to_python)?);
    let (base, writeable) = data(array);
    if !writeable {
        return Err(PyValueError::new_err("out is read-only"));
    }
    // SAFETY: as in `view`, and the array is writeable.
    unsafe { Target::from_raw(base, dtype, swapped, geometry) }.map_err(to_python)
}

/// All axes but the last.
pub fn leading<'a>(array: &'a Array) -> &'a [usize] {
    &array.shape()[..array.ndim().saturating_sub(1)]
}

/// An input whose last axis is the row.
pub fn rows<'a>(array: &'a Array, batch: &[usize]) -> PyResult<View<'a>> {
    view(
        array,
        Geometry::of_rows(array.shape(), array.strides(), batch),
    )
}

/// An input with one value for each row.
pub fn values<'a>(array: &'a Array, batch: &[usize]) -> PyResult<View<'a>> {
    view(
        array,
        Geometry::of_values(array.shape(), array.strides(), batch),
    )
}

/// An output whose last axis is the row.
pub fn rows_out<'a>(array: &'a Array, batch: &[usize]) -> PyResult<Target<'a>> {
    target(
        array,
        Geometry::of_rows(array.shape(), array.strides(), batch),
    )
}

/// An output with one value for each row.
pub fn values_out<'a>(array: &'a Array, batch: &[usize]) -> PyResult<Target<'a>> {
    target(
        array,
        Geometry::of_values(array.shape(), array.strides(), batch),
    )
}

pub fn allowed<'a>(mask: Option<&'a Mask>, batch: &[usize]) -> PyResult<Allowed<'a>> {
    Ok(match mask {
        None => Allowed::All,
        Some(Mask::Flags(flags)) => Allowed::Flags(rows(flags, batch)?),
        Some(Mask::Packed(words, n_classes)) => Allowed::Packed {
            words: rows(words, batch)?,
            n_classes: *n_classes,
        },
        Some(Mask::Listed(lists)) => Allowed::Listed(lists.view(batch)?),
    })
}

pub fn infeasible(reject: bool) -> Infeasible {
    if reject {
        Infeasible::Reject
    } else {
        Infeasible::Raise
    }
}

/// Scores, a mask, and whether to reject infeasible rows: `_arrays.Batch.core`.
#[derive(FromPyObject)]
pub struct BatchArrays<'py>(Array<'py>, Option<Mask<'py>>, bool);

impl BatchArrays<'_> {
    /// The batch, and its number of scores.
    pub fn view(&self, batch: &[usize]) -> PyResult<(Batch<'_>, usize)> {
        let scores = rows(&self.0, batch)?;
        let size = scores.n_rows().saturating_mul(scores.row_len());
        let batch = Batch {
            scores,
            allowed: allowed(self.1.as_ref(), batch)?,
            infeasible: infeasible(self.2),
        };
        Ok((batch, size))
    }
}
