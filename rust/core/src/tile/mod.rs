//! The per-thread buffers at which loaders, samplers and kernels meet.
//!
//! A tile is a slice of vectors. For short rows, vector j holds label j of several rows; for long
//! ones, the vectors run along one row. A kernel loops over the vectors and finishes each sum or
//! maximum with [`Tiling::total`] or [`Tiling::largest`], which leaves a value per row in every
//! lane of that row. So one formula serves both layouts.

mod argmax;
mod logarithms;
mod mask;
mod tiling;
mod transfer;

pub use argmax::Argmax;
pub(crate) use logarithms::take_logarithms;
pub use mask::{Mask, MaskTile};
pub use tiling::{Layout, Tiling, bad_score};
pub use transfer::Transfer;
