//! What every kind of constraint can do.

use super::diagram::Diagram;
use super::event::LaneSet;
use super::graph::Graph;
use super::query::Loss;
use crate::array::{Target, View};
use crate::driver::{Claim, Watch, Workload};
use crate::random::Key;
use crate::simd::Isa;
use crate::{Error, Result};

/// A set of allowed outputs, on which a model of independent variables is conditioned.
pub trait Constraint: Sync {
    fn workload(&self, scores: &View) -> Workload;

    /// One thread's buffers. A solver whose claims take long polls `watch`.
    fn solver<'a, S: Isa>(&'a self, simd: S, scores: &'a View, watch: Watch<'a>) -> impl Solver;

    /// The outputs as paths, if they are few enough. The covariance is computed on these, and so
    /// are the rows that the solver hands back.
    fn graph(&self) -> Option<&impl Graph> {
        None::<&Diagram>
    }
}

/// Answers a [`super::Query`] for the claimed rows. Each method returns the rows whose answers
/// rounding may have spoilt, which are then solved again exactly.
///
/// Every constraint can find its best output. Summing over outputs is intractable for some.
pub trait Solver {
    fn best(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet>;

    fn log_partition(&mut self, _: &mut Claim, _out: &Target) -> Result<LaneSet> {
        intractable()
    }

    fn marginals(&mut self, _: &mut Claim, _out: &Target) -> Result<LaneSet> {
        intractable()
    }

    /// The key is the claim's own.
    fn sample(&mut self, _: &mut Claim, _: Key, _out: &Target) -> Result<LaneSet> {
        intractable()
    }

    fn loss_and_grad(
        &mut self,
        _: &mut Claim,
        _: Loss,
        _values: &Target,
        _grads: &Target,
    ) -> Result<LaneSet> {
        intractable()
    }
}

pub(super) fn intractable<T>() -> Result<T> {
    Err(Error::Invalid("this constraint can only predict".into()))
}

pub(super) fn describe_bad_score(row: usize, place: &str, score: f64) -> String {
    let advice = if score == f64::NEG_INFINITY {
        "the libra loss needs finite scores, so pass finite ones, or use loss=\"nll\""
    } else {
        "a score can't be NaN or +inf, so look for an overflow or a missing value in the model's \
         output"
    };
    format!("scores holds {score} in row {row}, at {place}: {advice}")
}
