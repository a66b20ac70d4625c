//! Arrays as users hold them. Only this module knows dtypes, strides and mask formats.

mod allowed;
mod bits;
mod csr;
mod dtype;
mod geometry;
mod lists;
mod read;
mod slices;
mod target;
mod view;

pub use allowed::Allowed;
pub use bits::{BitReader, Bits};
pub use csr::Csr;
pub use dtype::Dtype;
pub use geometry::Geometry;
pub use lists::Lists;
pub use target::Target;
pub use view::View;

/// The most labels in a row: up to here, `f32` counts them exactly.
pub const MAX_LABELS: usize = 1 << 24;
