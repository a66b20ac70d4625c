//! A kernel's own buffers, as arrays for another kernel.

use super::{Dtype, Geometry, Target, View};
use crate::Result;
use crate::simd::Plain;

fn packed<E>(values: &[E], row_len: usize) -> Result<Geometry> {
    let (n_rows, size) = (values.len() / row_len, size_of::<E>() as isize);
    let strides = [row_len as isize * size, size];
    Geometry::of_rows(&[n_rows, row_len], &strides, &[n_rows])
}

impl<'a> View<'a> {
    pub(crate) fn of_slice(values: &'a [f64], row_len: usize) -> Result<Self> {
        let geometry = packed(values, row_len)?;
        // SAFETY: the rows lie within the slice, which nothing writes while it is borrowed.
        Ok(unsafe { Self::from_raw(values.as_ptr().cast(), Dtype::F64, false, geometry) })
    }
}

impl<'a> Target<'a> {
    pub(crate) fn of_slice<E: Plain>(
        values: &'a mut [E],
        dtype: Dtype,
        row_len: usize,
    ) -> Result<Self> {
        assert_eq!(size_of::<E>(), dtype.size());
        let geometry = packed(values, row_len)?;
        // SAFETY: the rows lie within the slice, which is borrowed mutably and takes any bits.
        unsafe { Self::from_raw(values.as_mut_ptr().cast(), dtype, false, geometry) }
    }
}
