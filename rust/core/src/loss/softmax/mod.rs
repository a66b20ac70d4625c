//! Losses on the softmax of the scores, and the pieces that they share.

mod bisection;
mod curve;
mod distribution;
mod newton;
mod on_curve;
mod restricted;
mod slope_table;

pub use curve::{Curve, LOWEST_LOGIT, Point, Shape, Slope};
pub use distribution::{MAJORITY, Softmax};
pub use on_curve::on_curve;
pub use restricted::{Restrictable, Restriction, restricted};
