//! Vectors of one fixed logical width, 64 bytes, at every instruction set.
//!
//! The fixed width, a multiply-add that is always fused and the absence of any platform libm are
//! what make results the same bits on every CPU.
//!
//! A function that computes on vectors carries `#[simd]`, which compiles it for the instruction
//! set of its first argument, or `#[inline(always)]`. A closure has neither, so hot loops are
//! plain `for` loops.

mod bytes;
mod element;
mod flags;
mod lanes;
mod level;
mod transpose;

pub use bytes::{blend, clear_at_most, pack_bytes, prefetch, prefetch_stream, store_whole};
pub use element::{Element, Plain, Real};
pub use fearless_simd::ExtractToken;
pub use fearless_simd_macros::simd;
pub use flags::Flags;
pub use lanes::Lanes;
pub use level::{Isa, Level};
pub use transpose::for_widened_columns;

/// Eight `f64`.
pub type F64<S> = Lanes<f64, S>;
/// Eight booleans, one for each lane of [`F64`].
pub type Flags64<S> = Flags<f64, S>;
/// Eight `u64`.
pub type U64<S> = fearless_simd::u64x8<S>;
