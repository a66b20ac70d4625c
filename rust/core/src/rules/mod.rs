//! Structured outputs: exact inference over the outputs that a [`Constraint`] allows.
//!
//! Rules are [`read`] into a [`Formula`] and [`compile`]d once to a [`Diagram`]. That is one kind
//! of constraint, and a [`Sum`], a [`Chain`] and a [`Hierarchy`] are the others. Each can
//! [`answer`] a [`Query`] on a batch of scores. [`Choices`] stand apart, as a language model's tokens
//! depend on each other.

mod answer;
mod chain;
mod check;
mod choices;
mod closure;
mod compile;
mod constraint;
mod diagram;
mod event;
mod formula;
mod graph;
mod hierarchy;
mod integers;
mod node;
mod program;
mod query;
pub mod read;
mod semiring;
mod store;
mod tagging;
mod trellis;

pub use answer::{answer, workload};
pub use chain::{Chain, MAX_TAGS, NO_TAG, Positions, Sequences};
pub use check::check;
pub use choices::{Choices, Distributions, MAX_ANSWER_TOKENS, Progress, Scoring};
pub use compile::{compile, compile_if_cheap, compile_if_fits, intersect};
pub use constraint::Constraint;
pub use diagram::Diagram;
pub use formula::{Formula, MAX_LABELS};
pub use hierarchy::Hierarchy;
pub use query::{Loss, Query};
pub use tagging::{Span, Tagging, Transitions};
pub use trellis::{Outcomes, Sum};
