//! A borrowed output array.

use super::{Dtype, Geometry, View};
use crate::driver::Claim;
use crate::simd::Plain;
use crate::{Result, ensure};

/// Rows to write, in any byte order, alignment and strides.
///
/// Threads write through a shared reference, each to the rows of its [`Claim`]. That is sound
/// while a target serves one [`crate::driver::Run::rows`] at a time, so the methods that write are
/// private to the crate, and public kernels take their targets by value.
#[derive(Debug)]
pub struct Target<'a>(View<'a>);

impl<'a> Target<'a> {
    /// # Safety
    /// For `'a`, every value that `geometry` places from `base` is writable, and is read only
    /// through a [`View`] that has it in the same row.
    pub unsafe fn from_raw(
        base: *mut u8,
        dtype: Dtype,
        swapped: bool,
        geometry: Geometry,
    ) -> Result<Self> {
        ensure!(
            geometry.is_disjoint(dtype.size()),
            "out overlaps itself: pass an array whose elements are all distinct"
        );
        // SAFETY: the caller's promise includes that of a view.
        Ok(Self(unsafe {
            View::from_raw(base, dtype, swapped, geometry)
        }))
    }

    pub fn dtype(&self) -> Dtype {
        self.0.dtype()
    }

    pub fn row_len(&self) -> usize {
        self.0.row_len()
    }

    /// See [`View::address`].
    #[inline(always)]
    pub fn address(&self, row: usize) -> *const u8 {
        self.0.address(row)
    }

    /// The claimed rows as a slice, if they lie as one would.
    #[inline(always)]
    pub(crate) fn borrow<'c, E: Plain>(&'c self, claim: &'c mut Claim) -> Option<&'c mut [E]> {
        let address = self.0.slice_address::<E>(&claim.rows())?.cast_mut();
        let len = claim.rows().len() * self.row_len();
        // SAFETY: `slice_address` checked the bounds, the layout and the alignment, and the
        // mutable claim excludes every other slice of these rows.
        Some(unsafe { std::slice::from_raw_parts_mut(address, len) })
    }

    /// As [`Target::borrow`], with the same rows of `source`, or `None` for them when in place.
    #[inline(always)]
    pub(crate) fn borrow_with<'c, E: Plain>(
        &'c self,
        source: &'c View,
        claim: &'c mut Claim,
    ) -> Option<(Option<&'c [E]>, &'c mut [E])> {
        let rows = claim.rows();
        let from = source.slice_address::<E>(&rows)?;
        let target = self.borrow::<E>(claim)?;
        if source.row_len() != self.row_len() {
            None
        } else if from == target.as_ptr() {
            Some((None, target))
        } else if from.addr().abs_diff(target.as_ptr().addr()) >= size_of_val(target) {
            // SAFETY: the rows are claimed, and the one slice that may write lies elsewhere.
            Some((unsafe { source.borrow_unclaimed(rows) }, target))
        } else {
            None
        }
    }

    /// Has `fill` write every value of the claimed rows: where they lie, or else in `staging`.
    #[inline(always)]
    pub(crate) fn write_with<E: Plain>(
        &self,
        claim: &mut Claim,
        staging: &mut Vec<E>,
        fill: impl FnOnce(&mut [E]),
    ) {
        if let Some(target) = self.borrow(claim) {
            return fill(target);
        }
        staging.resize(claim.rows().len() * self.row_len(), E::default());
        fill(staging);
        self.write(claim, staging);
    }

    /// Writes the claimed rows, given one after another.
    pub(crate) fn write<E: Plain>(&self, claim: &mut Claim, values: &[E]) {
        if let Some(target) = self.borrow(claim) {
            return target.copy_from_slice(values);
        }
        assert_eq!(size_of::<E>(), self.dtype().size());
        for (row, values) in claim.rows().zip(values.chunks(self.row_len())) {
            let start = self.address(row).cast_mut();
            for (j, &value) in values.iter().enumerate() {
                let stored = if self.0.swapped {
                    value.swap_bytes()
                } else {
                    value
                };
                let address = start.wrapping_offset(j as isize * self.0.geometry.step);
                // SAFETY: `borrow` checked the rows' bounds, `j` is inside a row, and it is claimed.
                unsafe { address.cast::<E>().write_unaligned(stored) };
            }
        }
    }
}
