//! A borrowed input array.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Dtype, Geometry};
use crate::driver::Claim;
use crate::simd::{Plain, prefetch};

/// Rows of numbers in any dtype, byte order, alignment and strides.
#[derive(Clone, Debug)]
pub struct View<'a> {
    base: *const u8,
    dtype: Dtype,
    pub(super) swapped: bool,
    pub(super) geometry: Geometry,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: a view only reads, and a `Target` over the same memory writes only claimed rows.
unsafe impl Sync for View<'_> {}
// SAFETY: as above.
unsafe impl Send for View<'_> {}

impl<'a> View<'a> {
    /// # Safety
    /// For `'a`, every value that `geometry` places from `base` is readable, and is written
    /// only through a [`super::Target`] that has it in the same row.
    pub unsafe fn from_raw(
        base: *const u8,
        dtype: Dtype,
        swapped: bool,
        geometry: Geometry,
    ) -> Self {
        Self {
            base,
            dtype,
            swapped,
            geometry,
            memory: PhantomData,
        }
    }

    /// `n_rows` rows that are all these values, which hold the bits of a `dtype`.
    #[inline(always)]
    pub(crate) fn repeating<E: Plain>(values: &'a [E], dtype: Dtype, n_rows: usize) -> Self {
        assert_eq!(size_of::<E>(), dtype.size());
        let geometry = Geometry::repeating(values.len(), dtype.size(), n_rows);
        // SAFETY: every row is the slice, which is borrowed for `'a`.
        unsafe { Self::from_raw(values.as_ptr().cast(), dtype, false, geometry) }
    }

    #[inline(always)]
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    #[inline(always)]
    pub fn n_rows(&self) -> usize {
        self.geometry.n_rows
    }

    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.geometry.row_len
    }

    /// Where a row starts. Past the last row this is some address, fit only for a prefetch.
    #[inline(always)]
    pub fn address(&self, row: usize) -> *const u8 {
        self.base.wrapping_offset(self.geometry.offset(row))
    }

    /// Asks for the values of a row at these labels.
    pub fn prefetch_at(&self, row: usize, labels: &[u32]) {
        let start = self.address(row);
        for &label in labels {
            prefetch(start.wrapping_offset(label as isize * self.geometry.step));
        }
    }

    /// Copies the bits of a row's values at these labels, in native byte order.
    #[inline(always)]
    pub(super) fn pick<E: Plain>(&self, row: usize, labels: &[u32], out: &mut [E]) {
        assert!(size_of::<E>() == self.dtype.size() && row < self.n_rows());
        let (start, step, row_len) = (self.address(row), self.geometry.step, self.row_len());
        for (value, &label) in out.iter_mut().zip(labels) {
            assert!((label as usize) < row_len);
            // SAFETY: the assertions keep the row and the label inside the array.
            *value = unsafe {
                start
                    .offset(label as isize * step)
                    .cast::<E>()
                    .read_unaligned()
            };
        }
        if self.swapped {
            out.iter_mut().for_each(|value| *value = value.swap_bytes());
        }
    }

    /// The address of `rows`, if they lie in memory as a slice of `E` would.
    #[inline(always)]
    pub(super) fn slice_address<E: Plain>(&self, rows: &Range<usize>) -> Option<*const E> {
        assert!(rows.start < rows.end && rows.end <= self.n_rows());
        let address = self.address(rows.start).cast::<E>();
        let is_slice = size_of::<E>() == self.dtype.size()
            && self.geometry.is_packed(rows.len(), size_of::<E>())
            && !self.swapped
            && address.is_aligned();
        is_slice.then_some(address)
    }

    /// The claimed rows without a copy, if they lie as a slice would. `E` reinterprets the bits.
    #[inline(always)]
    pub fn borrow<'c, E: Plain>(&'c self, claim: &'c Claim) -> Option<&'c [E]> {
        // SAFETY: the claim is borrowed for as long as the slice, so nothing writes these rows.
        unsafe { self.borrow_unclaimed(claim.rows()) }
    }

    /// # Safety
    /// Nothing writes these rows while the slice lives.
    #[inline(always)]
    pub(super) unsafe fn borrow_unclaimed<E: Plain>(&self, rows: Range<usize>) -> Option<&[E]> {
        let address = self.slice_address::<E>(&rows)?;
        // SAFETY: `slice_address` checked the bounds, the layout and the alignment.
        Some(unsafe { std::slice::from_raw_parts(address, rows.len() * self.row_len()) })
    }

    /// Converts `out.len()` values into `out`, from value `first` of `row` on. With `first` 0,
    /// they may be several whole rows.
    #[inline(always)]
    pub(super) fn gather<E: Plain, T>(
        &self,
        row: usize,
        first: usize,
        out: &mut [T],
        convert: impl Fn(E) -> T,
    ) {
        let size = size_of::<E>();
        let n_rows = (first + out.len()).div_ceil(self.row_len());
        assert!(size == self.dtype.size() && row + n_rows <= self.n_rows());
        assert!(first == 0 || n_rows == 1);
        let (run_len, step) = match self.geometry.is_packed(n_rows, size) {
            true => (out.len().max(1), size as isize),
            false => (self.row_len(), self.geometry.step),
        };
        for (i, run) in out.chunks_mut(run_len).enumerate() {
            let start = self.address(row + i).wrapping_offset(first as isize * step);
            // SAFETY: the assertions above keep every `j` of a run inside the array.
            let read = |offset| unsafe { start.offset(offset).cast::<E>().read_unaligned() };
            // The same loop twice, so that the common one is vectorised.
            if step == size as isize && !self.swapped {
                for (j, value) in run.iter_mut().enumerate() {
                    *value = convert(read((j * size) as isize));
                }
            } else {
                for (j, value) in run.iter_mut().enumerate() {
                    let stored = read(j as isize * step);
                    *value = convert(if self.swapped {
                        stored.swap_bytes()
                    } else {
                        stored
                    });
                }
            }
        }
    }
}
