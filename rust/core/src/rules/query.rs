//! What can be asked of a constraint.

use crate::array::{Target, View};

/// Losses for learning from the constraint alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// −ln P, the semantic loss.
    Nll,
    /// ln(1 − P), less the mean of ln q(y) over the allowed outputs.
    Libra,
}

/// A question about each row, with the arrays for its answer. Those are new and packed. Their floats
/// may be `f32` or `f64`, and an output is booleans for labels and `i64` for other variables.
pub enum Query<'a> {
    /// ln P, the log-probability that the output is allowed.
    LogPartition(Target<'a>),
    Marginals(Target<'a>),
    /// The most probable allowed output.
    Best(Target<'a>),
    Sample {
        seed: u64,
        out: Target<'a>,
    },
    LossAndGrad {
        loss: Loss,
        values: Target<'a>,
        grads: Target<'a>,
    },
    /// The Jacobian of the marginals in the scores, times a direction in the shape of `out`.
    Covariance {
        directions: View<'a>,
        out: Target<'a>,
    },
}
