//! Losses for rows that say only which labels are allowed, with their gradients.

mod kernel;

use crate::array::Target;
use crate::driver::Run;
use crate::mask::Batch;
use crate::{Error, Result, ensure};

/// With q the softmax, A the allowed labels, F the others and P = q(A):
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartialLoss {
    /// −ln P.
    Nll,
    /// −ln P − λ · entropy(q given A).
    NllEntropy(f64),
    /// ln(1 − P) − mean over A of ln q.
    Libra,
    /// Libra times 1 − P, which the gradient takes as a constant.
    LibraDamped,
    /// The mean score over F less that over A.
    Sag,
    /// −mean over A of ln q.
    Uniform,
    /// −Σ over A of w ln q, with constant weights w ∝ q^β.
    Merit(f64),
}

impl PartialLoss {
    pub const MAX_PARAMETER: f64 = 1e6;

    /// The parameter is λ or β; the other losses ignore it.
    pub fn new(name: &str, parameter: f64) -> Result<Self> {
        ensure!(
            (0.0..=Self::MAX_PARAMETER).contains(&parameter),
            "the parameter of the loss {name} must be from 0 to 1e6, not {parameter:?}"
        );
        Ok(match name {
            "nll" => Self::Nll,
            "nll_entropy" => Self::NllEntropy(parameter),
            "libra" => Self::Libra,
            "libra_damped" => Self::LibraDamped,
            "sag" => Self::Sag,
            "uniform" => Self::Uniform,
            "merit" => Self::Merit(parameter),
            _ => return Err(Error::Invalid(format!("unknown loss {name:?}"))),
        })
    }
}

/// Writes each row's loss, and its gradient in the scores. Both are 0 for a row that allows every
/// label, and for a rejected one.
pub fn loss_and_grad(
    run: &Run,
    batch: &Batch,
    loss: PartialLoss,
    values: Target,
    grads: Target,
) -> Result<()> {
    batch.run(
        run,
        &kernel::LossAndGrad {
            loss,
            values,
            grads,
        },
    )
}
