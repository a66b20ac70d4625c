//! Losses, risks, best risks in closed form, and relative errors, all in `f64`.

mod arrays;
mod binary;
mod family;
mod inputs;
mod spec;
mod tile;

pub use arrays::{ErrorTargets, best_risk, best_scores, check, loss_values, relative_error, risk};
pub use family::{Errors, Family, PROBABILITY_FLOOR};
pub use inputs::Inputs;
pub use spec::{Loss, MAX_PAIRWISE_LABELS};
pub use tile::LossTile;
