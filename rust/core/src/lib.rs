//! The numerics of itvcore.
//!
//! Data goes one way: [`array`] describes the caller's memory, the [`driver`] deals its rows out
//! to threads, a [`tile`] holds a few of them as [`simd`] vectors, and a kernel computes.

pub mod array;
pub mod audit;
pub mod driver;
mod error;
pub mod loss;
pub mod mask;
pub mod math;
pub mod montecarlo;
pub mod random;
pub mod rules;
pub mod search;
pub mod simd;
pub mod stats;
pub mod tile;
pub mod train;

pub use error::{CallbackError, Error, Infeasible, Result};
