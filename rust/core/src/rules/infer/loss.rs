//! Losses for learning from the constraint alone, and their gradients.

use super::Trellis;
use super::solver::{Detail, Event, Solver};
use crate::simd::{F64, Flags64, Isa, simd};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// −ln P, the semantic loss.
    Nll,
    /// ln(1 − P), less the mean of ln q(y) over the allowed outputs.
    Libra,
}

pub struct Losses<'a, S: Isa> {
    trellis: Trellis<'a>,
    allows_everything: Option<bool>,
    uniform: Option<Uniform<'a, S>>,
}

/// The marginals of the uniform distribution on the allowed outputs. Only the goals change them.
struct Uniform<'a, S: Isa> {
    solver: Solver<'a, S>,
    marginals: Vec<F64<S>>,
}

impl<'a, S: Isa> Losses<'a, S> {
    pub fn new(trellis: Trellis<'a>) -> Self {
        Self {
            trellis,
            allows_everything: None,
            uniform: None,
        }
    }

    /// The loss, and where an allowed output is possible. `grads` takes the derivative in the
    /// score of each value of each variable.
    #[simd]
    pub fn evaluate(
        &mut self,
        simd: S,
        loss: Loss,
        solver: &mut Solver<S>,
        grads: &mut [F64<S>],
    ) -> (F64<S>, Flags64<S>) {
        let (zero, everywhere) = (F64::splat(simd, 0.0), Flags64::splat(simd, true));
        if *self
            .allows_everything
            .get_or_insert_with(|| self.trellis.allows_everything())
        {
            grads.fill(zero);
            return (zero, everywhere);
        }
        match loss {
            Loss::Nll => {
                let allowed = solver.solve_allowed(simd, Detail::Marginals(grads));
                let n_values = self.trellis.n_values();
                for (grads, weights) in grads
                    .chunks_mut(n_values)
                    .zip(solver.narrow_weights().chunks(n_values))
                {
                    let mut total = zero;
                    for weight in weights {
                        total += weight.0;
                    }
                    for (grad, weight) in grads.iter_mut().zip(weights) {
                        *grad = weight.0 / total - *grad;
                    }
                }
                (0.0 - allowed.log, allowed.possible)
            }
            Loss::Libra => {
                let forbidden = solver.solve(simd, Event::Forbidden, Detail::Marginals(grads));
                let uniform = self.uniform_marginals(simd, solver.goals);
                // Bounded, so that two overflows give +∞ and not NaN.
                let mut value = forbidden.log.max(f64::MIN);
                for ((grad, &share), weight) in
                    grads.iter_mut().zip(uniform).zip(solver.wide_weights())
                {
                    value = value - share.weigh(weight.ln());
                    *grad = *grad - share;
                }
                (value, everywhere)
            }
        }
    }

    #[inline(always)]
    fn uniform_marginals(&mut self, simd: S, goals: F64<S>) -> &[F64<S>] {
        let trellis = self.trellis;
        let uniform = self.uniform.get_or_insert_with(|| Uniform {
            solver: Solver::new(simd, trellis),
            marginals: Vec::new(),
        });
        if uniform.marginals.is_empty() || !uniform.solver.goals.eq(goals).all() {
            uniform.marginals.resize(trellis.n_weights(), goals);
            uniform.solver.goals = goals;
            uniform.solver.solve(
                simd,
                Event::Allowed,
                Detail::Marginals(&mut uniform.marginals),
            );
        }
        &uniform.marginals
    }
}
