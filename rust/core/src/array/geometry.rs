//! Where the rows of a strided, broadcast array lie.

use crate::{Result, ensure};

#[derive(Clone, Copy, Debug)]
struct Axis {
    len: usize,
    stride: isize,
}

/// An array as a list of rows. Strides are in bytes.
#[derive(Clone, Debug)]
pub struct Geometry {
    pub(super) n_rows: usize,
    pub(super) row_len: usize,
    /// From one value of a row to the next.
    pub(super) step: isize,
    /// The fastest leading axis, merged with all that continue it. Most arrays have no other.
    inner: Axis,
    /// The other leading axes, fastest first.
    outer: Vec<Axis>,
}

impl Geometry {
    /// An array whose last axis is the row, with its other axes broadcast to `batch`.
    pub fn of_rows(shape: &[usize], strides: &[isize], batch: &[usize]) -> Result<Self> {
        ensure!(!shape.is_empty(), "an array of rows needs an axis");
        let last = shape.len() - 1;
        Ok(Self {
            row_len: shape[last],
            step: strides[last],
            ..Self::of_values(&shape[..last], strides, batch)?
        })
    }

    /// An array with one value for each row, broadcast to `batch`.
    pub fn of_values(shape: &[usize], strides: &[isize], batch: &[usize]) -> Result<Self> {
        ensure!(
            shape.len() <= batch.len(),
            "{shape:?} has more axes than {batch:?}"
        );
        let mut own_axes = shape.iter().zip(strides).rev();
        let mut inner = Axis { len: 1, stride: 0 };
        let mut outer: Vec<Axis> = Vec::new();
        for &len in batch.iter().rev() {
            let (&own_len, &stride) = own_axes.next().unwrap_or((&1, &0));
            ensure!(
                own_len == len || own_len == 1,
                "{shape:?} doesn't broadcast to {batch:?}"
            );
            let stride = if own_len == 1 { 0 } else { stride };
            let last = outer.last_mut().unwrap_or(&mut inner);
            if last.len == 1 {
                *last = Axis { len, stride };
            } else if len == 1 || last.stride.checked_mul(last.len as isize) == Some(stride) {
                last.len *= len;
            } else {
                outer.push(Axis { len, stride });
            }
        }
        Ok(Self {
            n_rows: batch.iter().product(),
            row_len: 1,
            step: 0,
            inner,
            outer,
        })
    }

    /// One row of `size`-byte values that lie end to end, `n_rows` times.
    #[inline(always)]
    pub(super) fn repeating(row_len: usize, size: usize, n_rows: usize) -> Self {
        Self {
            n_rows,
            row_len,
            step: size as isize,
            inner: Axis {
                len: n_rows,
                stride: 0,
            },
            outer: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn offset(&self, row: usize) -> isize {
        if self.outer.is_empty() {
            return row as isize * self.inner.stride;
        }
        let (mut rest, mut offset) = (row, 0);
        for axis in std::iter::once(&self.inner).chain(&self.outer) {
            offset += (rest % axis.len) as isize * axis.stride;
            rest /= axis.len;
        }
        offset
    }

    /// Whether any `n_rows` successive rows of `size`-byte values lie end to end.
    #[inline(always)]
    pub(super) fn is_packed(&self, n_rows: usize, size: usize) -> bool {
        let rows_touch =
            self.outer.is_empty() && self.inner.stride == (self.row_len * size) as isize;
        (self.step == size as isize || self.row_len == 1) && (n_rows == 1 || rows_touch)
    }

    /// Whether all rows are one and the same.
    pub(super) fn repeats(&self) -> bool {
        self.outer.is_empty() && self.inner.stride == 0
    }

    /// Whether each axis steps over all of the finer ones, so that no two values share a byte.
    pub(super) fn is_disjoint(&self, size: usize) -> bool {
        if self.n_rows == 0 || self.is_packed(self.n_rows, size) {
            return true;
        }
        let row = Axis {
            len: self.row_len,
            stride: self.step,
        };
        let mut axes = [&[row, self.inner], &self.outer[..]].concat();
        axes.retain(|axis| axis.len > 1);
        axes.sort_by_key(|axis| axis.stride.unsigned_abs());
        let mut extent = size;
        axes.iter().all(|axis| {
            let clears = axis.stride.unsigned_abs() >= extent;
            extent += axis.stride.unsigned_abs() * (axis.len - 1);
            clears
        })
    }
}
