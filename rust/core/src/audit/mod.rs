//! What a mask does to a real model, from its scores and the true labels.
//!
//! One pass over the rows gives every figure, and keeps nothing for each row. Only the
//! recalibration behind the headroom goes round more often, on a sample of bounded size.

mod compare;
mod fit;
mod folds;
mod likelihood;
mod minimise;
mod moments;
mod reader;
mod recalibrated;
mod tally;

pub use compare::{Comparison, Difference, Standing, compare};
pub use moments::Moments;
pub use tally::{LabelCounts, MAX_LISTED_ROWS, Tally, audit};
