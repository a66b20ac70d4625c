//! Losses for rows that say only which labels are allowed, with their gradients.

mod kernel;

use std::ops::Bound::Included;

use super::registry::entry_named;
use super::{Entry, Parameter};
use crate::Result;
use crate::array::Target;
use crate::driver::Run;
use crate::mask::Batch;

/// The formulas are in [`entries`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartialLoss {
    Nll,
    NllEntropy(f64),
    Libra,
    LibraDamped,
    Sag,
    Uniform,
    Merit(f64),
}

/// P is the probability that q gives to A. The gradient takes sg(x) as a constant.
pub(super) fn entries() -> [Entry; 7] {
    use PartialLoss::{Libra, LibraDamped, Merit, Nll, NllEntropy, Sag, Uniform};
    const LAMBDA: &[Parameter] = &[Parameter::new("lambda", 0.1, Included(0.0), Included(1e6))];
    const BETA: &[Parameter] = &[Parameter::new("beta", 0.5, Included(0.0), Included(1e6))];
    let entry = Entry::partial;
    [
        entry("nll", "-ln P", &[], |_| Nll),
        entry(
            "nll_entropy",
            "-ln P - lambda entropy(q given A)",
            LAMBDA,
            |values| NllEntropy(values[0]),
        ),
        entry("libra", "ln(1 - P) - mean_{j in A} ln q_j", &[], |_| Libra),
        entry("libra_damped", "sg(1 - P) libra", &[], |_| LibraDamped),
        entry(
            "sag",
            "mean_{j not in A} h_j - mean_{j in A} h_j",
            &[],
            |_| Sag,
        ),
        entry("uniform", "-mean_{j in A} ln q_j", &[], |_| Uniform),
        entry(
            "merit",
            "-sum_{j in A} sg(w_j) ln q_j, with w = softmax(beta h) over A",
            BETA,
            |values| Merit(values[0]),
        ),
    ]
}

impl PartialLoss {
    /// A loss of the registry. Parameters without a value take their defaults.
    pub fn new(name: &str, values: &[f64]) -> Result<Self> {
        entry_named(name)?.partial_loss(values)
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
    let kernel = kernel::LossAndGrad {
        loss,
        values,
        grads,
    };
    batch.run_checked(run, &kernel::Check, &kernel, &kernel.grads)
}
