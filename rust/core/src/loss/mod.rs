//! Losses, risks, best risks and relative errors, all in `f64`. A loss's inverse, the
//! commonest gradients and the [`partial`] losses also run in `f32`.
//!
//! A loss is a [`Definition`] in a file of its own, and a line in [`registry`].

pub mod accuracy;
mod arrays;
mod binary;
mod brier;
mod cross_entropy;
mod custom;
mod definition;
mod entmax;
mod entry;
mod errors;
mod evaluator;
mod family;
mod focal;
mod formula;
mod generalized_cross_entropy;
mod gradient;
mod inputs;
mod inverse;
mod known_optimum;
mod label_loss;
mod label_smoothing;
mod label_values;
mod labels;
mod misclassification;
pub mod partial;
mod poly1;
mod pooling;
mod properties;
mod registry;
mod softmax;
mod tile;
mod top_k_error;
mod weighted;

pub use arrays::{ErrorTargets, best_risk, best_scores, check, loss_values, relative_error, risk};
pub use custom::{Batch as CallbackBatch, Callback, Custom, same_fingerprint};
use definition::SCALES;
pub use definition::{Definition, Loss};
pub use entry::{Entry, Parameter};
pub use errors::{Errors, Threshold};
pub use evaluator::{Evaluator, Family, PROBABILITY_FLOOR, Quantity};
pub use formula::Formula;
pub use gradient::{Labels, gradients};
pub use inputs::Inputs;
pub(crate) use inputs::Loader;
pub(crate) use label_loss::{LabelLoss, LabelledRow};
pub use properties::{Properties, Theory, Verdict};
pub use registry::registry;
pub use tile::{LossTile, TILE_ROWS};
