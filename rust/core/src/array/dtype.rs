//! The element types of arrays.

use crate::simd::Real;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    /// A byte; any but 0 is true.
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Dtype {
    pub const fn of<T: Real>() -> Self {
        if size_of::<T>() == 4 {
            Self::F32
        } else {
            Self::F64
        }
    }

    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether scores of this type are computed in `f32`; the others are in `f64`.
    pub const fn computes_in_f32(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32)
    }
}
