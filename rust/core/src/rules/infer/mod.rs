//! Inference on batches, with one row in each lane.

mod batch;
mod loss;
mod paths;
mod relative_error;
mod semiring;
mod solver;
mod trellis;
mod weights;
mod wide;
mod worker;

pub use batch::{Batch, Query};
pub use loss::Loss;
pub use relative_error::Outcomes;
pub use trellis::Trellis;
