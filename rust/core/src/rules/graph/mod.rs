//! A constraint's outputs as the paths through a layered graph, and what is computed on any such.

pub mod covariance;
mod digits;
pub mod exact;
mod layout;
mod paths;

pub use layout::{Edge, Graph, Row};
pub use paths::Paths;
