//! Statistics whose sums are exact, so that any division of the work gives the same bits.

mod moments;
mod student;
mod wilson;

pub use moments::{Moments, StandardError, Support};
pub use student::student_quantile;
pub use wilson::wilson_interval;
