//! Copying values out of a view.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::{Dtype, View};
use crate::driver::Claim;
use crate::simd::{Plain, Real};

impl View<'_> {
    /// Converts values to `T`, from value `first` of `row` on, until `out` is full. With `first`
    /// 0, they may be several whole rows.
    pub fn read<T: Real>(&self, row: usize, first: usize, out: &mut [T]) {
        match self.dtype() {
            Dtype::Bool => self.gather(row, first, out, |x: u8| T::from(x != 0)),
            Dtype::U8 => self.gather(row, first, out, |x: u8| T::from(x)),
            Dtype::U16 => self.gather(row, first, out, |x: u16| T::of(x.into())),
            Dtype::U32 => self.gather(row, first, out, |x: u32| T::of(x.into())),
            Dtype::U64 => self.gather(row, first, out, |x: u64| T::of(x as f64)),
            Dtype::I8 => self.gather(row, first, out, |x: i8| T::from(x)),
            Dtype::I16 => self.gather(row, first, out, |x: i16| T::of(x.into())),
            Dtype::I32 => self.gather(row, first, out, |x: i32| T::of(x.into())),
            Dtype::I64 => self.gather(row, first, out, |x: i64| T::of(x as f64)),
            Dtype::F16 => self.read_f16(row, first, out),
            Dtype::Bf16 => self.gather(row, first, out, |x: u16| {
                T::of(f32::from_bits(u32::from(x) << 16).into())
            }),
            Dtype::F32 => self.gather(row, first, out, |x: f32| T::of(x.into())),
            Dtype::F64 => self.gather(row, first, out, T::of),
        }
    }

    /// As [`View::read`], but copies the bits, in native byte order.
    pub fn read_raw<E: Plain>(&self, row: usize, first: usize, out: &mut [E]) {
        self.gather(row, first, out, |x: E| x);
    }

    /// Converts the values of a row at these labels to `T`.
    pub fn read_at<T: Real>(&self, row: usize, labels: &[u32], out: &mut [T]) {
        match self.dtype().size() {
            _ if self.dtype() == Dtype::of::<T>() => self.pick(row, labels, out),
            1 => self.pick_and_convert::<u8, T>(row, labels, out),
            2 => self.pick_and_convert::<u16, T>(row, labels, out),
            4 => self.pick_and_convert::<u32, T>(row, labels, out),
            _ => self.pick_and_convert::<u64, T>(row, labels, out),
        }
    }

    fn pick_and_convert<E: Plain, T: Real>(&self, row: usize, labels: &[u32], out: &mut [T]) {
        const PIECE: usize = 128;
        let mut stored = [E::default(); PIECE];
        for (labels, out) in labels.chunks(PIECE).zip(out.chunks_mut(PIECE)) {
            let stored = &mut stored[..labels.len()];
            self.pick(row, labels, stored);
            View::repeating(stored, self.dtype(), 1).read(0, 0, out);
        }
    }

    /// The claimed rows without a copy, if they lie as a slice of `T` would.
    #[inline(always)]
    pub fn borrow_reals<'c, T: Real>(&'c self, claim: &'c Claim) -> Option<&'c [T]> {
        let is_real = matches!(self.dtype(), Dtype::F32 | Dtype::F64);
        self.borrow(claim).filter(|_| is_real)
    }

    /// The claimed rows as `T`: the array's own memory if that will do, else a copy in `staging`.
    #[inline(always)]
    pub fn values<'c, T: Real>(&'c self, claim: &'c Claim, staging: &'c mut Vec<T>) -> &'c [T] {
        if let Some(values) = self.borrow_reals(claim) {
            return values;
        }
        staging.resize(claim.rows().len() * self.row_len(), T::default());
        self.read(claim.rows().start, 0, staging);
        staging
    }

    /// In pieces, as the CPU converts slices many times faster than single values.
    fn read_f16<T: Real>(&self, row: usize, first: usize, out: &mut [T]) {
        const PIECE: usize = 256;
        let (mut stored, mut floats) = ([0u16; PIECE], [0f32; PIECE]);
        let row_len = self.row_len();
        let whole_rows = if row_len <= PIECE { PIECE / row_len } else { 1 };
        for (i, rows) in out.chunks_mut(whole_rows * row_len).enumerate() {
            for (j, piece) in rows.chunks_mut(PIECE).enumerate() {
                let (stored, floats) = (&mut stored[..piece.len()], &mut floats[..piece.len()]);
                self.read_raw(row + i * whole_rows, first + j * PIECE, stored);
                stored
                    .reinterpret_cast::<half::f16>()
                    .convert_to_f32_slice(floats);
                for (value, &float) in piece.iter_mut().zip(&*floats) {
                    *value = T::of(float.into());
                }
            }
        }
    }
}
