//! The scalar types that fill vectors.

use fearless_simd::{
    SimdElement, SimdFloatElement, f32x8, f32x16, f64x8, i32x16, i64x8, prelude::*, u16x32,
};

use super::{F64, Flags, Isa, Lanes, transpose};

/// A number that may be read from raw bytes.
///
/// # Safety
/// The type has no padding, and every bit pattern is a value of it.
pub unsafe trait Plain: Copy + Default + Send + Sync + 'static {
    fn swap_bytes(self) -> Self;
}

macro_rules! plain {
    ($($number:ty),*) => {$(
        // SAFETY: primitive numbers have no padding and no invalid values.
        unsafe impl Plain for $number {
            #[inline(always)]
            fn swap_bytes(self) -> Self {
                Self::from_be_bytes(self.to_le_bytes())
            }
        }
    )*};
}
plain!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

/// A score as it is stored; `u16` stands for both 16-bit floats.
pub trait Element: Plain + PartialEq + SimdElement {
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// A number that sorts as the value does. NaN gives NaN, or a number beyond the infinities'.
    fn ordinal(self) -> f64;
}

impl Element for u16 {
    type Vector<S: Simd> = u16x32<S>;

    /// Both 16-bit floats are a sign and a magnitude.
    #[inline(always)]
    fn ordinal(self) -> f64 {
        let magnitude = f64::from(self & 0x7fff);
        if self >> 15 == 0 {
            magnitude
        } else {
            -magnitude
        }
    }
}

impl Element for f32 {
    type Vector<S: Simd> = f32x16<S>;

    #[inline(always)]
    fn ordinal(self) -> f64 {
        self.into()
    }
}

impl Element for f64 {
    type Vector<S: Simd> = f64x8<S>;

    #[inline(always)]
    fn ordinal(self) -> f64 {
        self
    }
}

/// A type that kernels compute in.
pub trait Real: Element + SimdFloatElement {
    type Floats<S: Simd>: SimdFloat<S, Element = Self>;

    const LANES: usize = 64 / size_of::<Self>();
    const MANTISSA_BITS: u32;
    const EXPONENT_BIAS: u32;
    const LARGEST: f64;
    const SMALLEST_NORMAL: f64;

    fn of(value: f64) -> Self;
    fn widen(self) -> f64;
    /// The number with these low bits.
    fn with_bits(bits: u64) -> Self;

    /// The bits that a value shares with the flags, as a vector.
    fn and_flags<S: Isa>(value: Lanes<Self, S>, flags: Flags<Self, S>) -> Lanes<Self, S>;

    fn load_widened<S: Isa>(simd: S, values: &[Self; 8]) -> F64<S>;

    /// [`Real::to_columns`] from `f32`.
    fn singles_to_columns<S: Isa>(simd: S, rows: &[f32], columns: &mut [Lanes<Self, S>]);

    /// Hands `visit` each label, in order, and its vector from `LANES` rows that lie end to end.
    #[inline(always)]
    fn for_columns<S: Isa>(simd: S, rows: &[Self], visit: impl FnMut(usize, Lanes<Self, S>)) {
        transpose::for_columns(simd, rows, visit);
    }

    /// The inverse of [`Real::for_columns`]. It may ask for a label's vector twice.
    #[inline(always)]
    fn from_columns<S: Isa>(rows: &mut [Self], column: impl Fn(usize) -> Lanes<Self, S>) {
        transpose::from_columns(rows, column);
    }

    /// Turns `LANES` rows, one after another, into one vector for each label.
    #[inline(always)]
    fn to_columns<S: Isa>(simd: S, rows: &[Self], columns: &mut [Lanes<Self, S>]) {
        assert_eq!(rows.len(), Self::LANES * columns.len());
        Self::for_columns(
            simd,
            rows,
            #[inline(always)]
            |label, column| columns[label] = column,
        );
    }

    /// The inverse of [`Real::to_columns`].
    #[inline(always)]
    fn to_rows<S: Isa>(columns: &[Lanes<Self, S>], rows: &mut [Self]) {
        assert_eq!(rows.len(), Self::LANES * columns.len());
        Self::from_columns(
            rows,
            #[inline(always)]
            |label| columns[label],
        );
    }
}

impl Real for f32 {
    type Floats<S: Simd> = f32x16<S>;

    const MANTISSA_BITS: u32 = 23;
    const EXPONENT_BIAS: u32 = 127;
    const LARGEST: f64 = f32::MAX as f64;
    const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn with_bits(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline(always)]
    fn and_flags<S: Isa>(value: Lanes<Self, S>, flags: Flags<Self, S>) -> Lanes<Self, S> {
        Lanes((flags.0.to_vector() & value.0.bitcast::<i32x16<S>>()).bitcast())
    }

    #[inline(always)]
    fn load_widened<S: Isa>(simd: S, values: &[Self; 8]) -> F64<S> {
        transpose::widened(f32x8::from_slice(simd, values))
    }

    #[inline(always)]
    fn singles_to_columns<S: Isa>(simd: S, rows: &[f32], columns: &mut [Lanes<Self, S>]) {
        Self::to_columns(simd, rows, columns);
    }

    #[inline(always)]
    fn for_columns<S: Isa>(simd: S, rows: &[Self], visit: impl FnMut(usize, Lanes<Self, S>)) {
        transpose::for_columns_by_fours(simd, rows, visit);
    }

    #[inline(always)]
    fn from_columns<S: Isa>(rows: &mut [Self], column: impl Fn(usize) -> Lanes<Self, S>) {
        transpose::from_columns_by_fours(rows, column);
    }
}

impl Real for f64 {
    type Floats<S: Simd> = f64x8<S>;

    const MANTISSA_BITS: u32 = 52;
    const EXPONENT_BIAS: u32 = 1023;
    const LARGEST: f64 = f64::MAX;
    const SMALLEST_NORMAL: f64 = f64::MIN_POSITIVE;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }

    #[inline(always)]
    fn with_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn and_flags<S: Isa>(value: Lanes<Self, S>, flags: Flags<Self, S>) -> Lanes<Self, S> {
        Lanes((flags.0.to_vector() & value.0.bitcast::<i64x8<S>>()).bitcast())
    }

    #[inline(always)]
    fn load_widened<S: Isa>(simd: S, values: &[Self; 8]) -> F64<S> {
        Lanes::load(simd, values)
    }

    #[inline(always)]
    fn singles_to_columns<S: Isa>(simd: S, rows: &[f32], columns: &mut [F64<S>]) {
        assert_eq!(rows.len(), Self::LANES * columns.len());
        transpose::for_widened_columns(
            simd,
            rows,
            #[inline(always)]
            |label, column| columns[label] = column,
        );
    }
}
