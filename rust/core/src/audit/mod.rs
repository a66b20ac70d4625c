//! What a mask does to a real model, from its scores and the true labels.
//!
//! One pass over the rows gives every figure, and keeps nothing for each row. Only the
//! recalibration behind the headroom goes round more often, on a sample of bounded size. A tagger
//! under a chain is decoded first, and that pass then reads each row's outcome.

mod compare;
mod decoding;
mod figures;
mod fit;
mod folds;
mod held_out;
mod intervals;
mod likelihood;
mod minimise;
mod reader;
mod recalibrated;
mod scores;
mod sequence_figures;
mod span_f1;
mod spread;
mod sums;
mod tally;
mod texts;
mod true_errors;

pub use compare::{Comparison, Difference, Metric, Verdict, compare};
pub use decoding::TaggedSet;
pub use figures::{Audit, LabelChange, LabelFigures, Standing, audit};
pub use intervals::Interval;
pub use scores::{Appearance, Scores, appearance};
pub use texts::Texts;
pub use true_errors::{TrueErrors, true_errors};

/// A value of this size or more counts as infinite, so that no square overflows.
const INFINITE: f64 = 1e150;
