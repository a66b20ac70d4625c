//! What can be asked of a batch.

use super::relative_error::check_probs;
use super::semiring::ROWS;
use super::worker::Worker;
use super::{Loss, Outcomes, Trellis};
use crate::array::{Target, View};
use crate::driver::{Run, Workload};
use crate::loss::ErrorTargets;
use crate::{Result, dispatch};

pub struct Batch<'a> {
    pub trellis: Trellis<'a>,
    /// Rows of [`Trellis::n_scores`] values.
    pub scores: View<'a>,
    /// For a sum, each row's total.
    pub totals: Option<View<'a>>,
}

/// A question, with the arrays for its answer. Floats may be `f32` or `f64`; a chosen output is
/// booleans for rules and `i64` for a sum.
pub enum Query<'a> {
    LogProbAllowed(Target<'a>),
    Marginals(Target<'a>),
    Predict(Target<'a>),
    Sample {
        seed: u64,
        outputs: Target<'a>,
    },
    LossAndGrad {
        loss: Loss,
        values: Target<'a>,
        grads: Target<'a>,
    },
    RelativeError {
        outcomes: &'a Outcomes,
        probs: View<'a>,
        targets: Box<ErrorTargets<'a>>,
    },
}

impl Batch<'_> {
    /// The work of a query, counted in values as the driver counts it.
    pub fn cost(&self, query: &Query) -> usize {
        self.scores.n_rows().saturating_mul(self.row_cost(query))
    }

    fn row_cost(&self, query: &Query) -> usize {
        let n_additions = match query {
            Query::RelativeError { outcomes, .. } => outcomes.n_additions(),
            _ => 0,
        };
        // An edge or an addition takes about an eighth of the time of a score.
        self.trellis.n_scores()
            + (self.trellis.n_nodes() * self.trellis.n_values() + n_additions) / 8
    }

    pub fn answer(&self, run: &Run, query: Query) -> Result<()> {
        if let Query::RelativeError { probs, .. } = &query {
            check_probs(run, probs)?;
        }
        let n_vectors = self.trellis.n_nodes() + 3 * self.trellis.n_weights();
        let workload = Workload {
            n_rows: self.scores.n_rows(),
            claim_rows: ROWS,
            row_cost: self.row_cost(&query),
            scratch_bytes: n_vectors * ROWS * size_of::<f64>(),
        };
        let level = run.level;
        run.rows(
            workload,
            |claims| dispatch!(level, simd => Worker::new(simd, self).answer(&query, claims)),
        )
        .map(drop)
    }
}
