//! Structured outputs: exact inference over the label vectors that logical rules allow.
//!
//! Rules are [`read`] into a [`Formula`] and [`compile`]d once to a [`Diagram`]. A [`Batch`] of
//! scores is then evaluated on it, or on the partial sums of variables that must reach a total.

mod check;
mod compile;
mod diagram;
mod formula;
mod infer;
mod program;
pub mod read;

pub use check::check;
pub use compile::compile;
pub use diagram::Diagram;
pub use formula::{Formula, MAX_LABELS};
pub use infer::{Batch, Loss, Outcomes, Query, Trellis};
