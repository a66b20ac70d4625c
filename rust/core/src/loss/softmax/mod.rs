//! Losses on the softmax of the scores, and the pieces that they share.

mod bisection;
mod curve;
mod distribution;
mod nearly_log;
mod newton;
mod on_curve;
mod restricted;
mod slope_table;

pub use curve::{Curve, LOWEST_LOGIT, Point, QuickSolver, Shape, Slope};
pub use distribution::{MAJORITY, Softmax};
pub use nearly_log::NearlyLog;
pub use on_curve::on_curve;
pub use restricted::{Restrictable, Restriction, restricted};
