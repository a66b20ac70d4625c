//! Losses for learning from the constraint alone, and their gradients.

use super::Trellis;
use super::tile::{Posterior, Tile};
use crate::driver::Watch;
use crate::rules::event::{Event, LaneSet, LogProb};
use crate::rules::query::Loss;
use crate::rules::semiring::Probability;
use crate::simd::{F64, Flags64, Isa, simd};

/// Above this, a term of the loss may have overflowed.
const LARGEST_LIBRA: f64 = 1e280;

pub struct Losses<'a, T: Trellis, S: Isa> {
    trellis: &'a T,
    watch: Watch<'a>,
    allows_everything: Option<bool>,
    uniform: Option<Uniform<'a, T, S>>,
    /// The marginals given that the output is forbidden.
    complement: Vec<F64<S>>,
}

/// The marginals of the uniform distribution on the allowed outputs. Only the goals change them.
struct Uniform<'a, T: Trellis, S: Isa> {
    tile: Tile<'a, T, S>,
    marginals: Vec<F64<S>>,
}

impl<'a, T: Trellis, S: Isa> Losses<'a, T, S> {
    pub fn new(trellis: &'a T, watch: Watch<'a>) -> Self {
        Self {
            trellis,
            watch,
            allows_everything: None,
            uniform: None,
            complement: Vec::new(),
        }
    }

    /// The loss, and the event whose marginals it took. `grads` takes the derivative in the
    /// score of each value of each variable.
    #[simd]
    pub fn evaluate(
        &mut self,
        simd: S,
        loss: Loss,
        tile: &mut Tile<T, S>,
        grads: &mut [F64<S>],
    ) -> (F64<S>, LogProb<S>) {
        let (zero, everywhere) = (F64::splat(simd, 0.0), Flags64::splat(simd, true));
        if *self
            .allows_everything
            .get_or_insert_with(|| self.trellis.allows_everything())
        {
            grads.fill(zero);
            let certain = LogProb {
                log: zero,
                possible: everywhere,
                doubtful: LaneSet::default(),
            };
            return (zero, certain);
        }
        match loss {
            Loss::Nll => self.nll(simd, tile, grads),
            Loss::Libra => {
                let mut forbidden = tile.solve(simd, Event::Forbidden, Posterior::Marginals(grads));
                let uniform = self.uniform_marginals(simd, tile.goals);
                // Bounded, so that two overflows give +∞ and not NaN.
                let mut value = forbidden.log.max(f64::MIN);
                for ((grad, &marginal), weight) in
                    grads.iter_mut().zip(uniform).zip(tile.extended_weights())
                {
                    value = value - marginal.weigh(weight.ln());
                    *grad = *grad - marginal;
                }
                forbidden.doubtful = forbidden.doubtful.with(value.gt(LARGEST_LIBRA));
                (value, forbidden)
            }
        }
    }

    #[inline(always)]
    fn nll(
        &mut self,
        simd: S,
        tile: &mut Tile<T, S>,
        grads: &mut [F64<S>],
    ) -> (F64<S>, LogProb<S>) {
        let zero = F64::splat(simd, 0.0);
        let mut allowed = tile.solve(simd, Event::Allowed, Posterior::Marginals(grads));
        // The gradient is this times the marginals less the softmax.
        let mut factor = F64::splat(simd, -1.0);
        let lanes = allowed.nearly_certain();
        if lanes.any() {
            self.complement.resize(grads.len(), zero);
            let posterior = Posterior::Marginals(&mut self.complement);
            let forbidden = tile.solve(simd, Event::Forbidden, posterior);
            for (grad, &marginal) in grads.iter_mut().zip(&self.complement) {
                *grad = (lanes & forbidden.possible).select(marginal, *grad);
            }
            factor = lanes.select(forbidden.odds(), factor);
            allowed.refine(forbidden);
        }
        let n_values = self.trellis.n_values();
        for (grads, weights) in grads
            .chunks_mut(n_values)
            .zip(tile.linear_weights().chunks(n_values))
        {
            let mut total = zero;
            for weight in weights {
                total += weight.0;
            }
            for (grad, weight) in grads.iter_mut().zip(weights) {
                *grad = (*grad - weight.0 / total).fma(factor, 0.0);
            }
        }
        (0.0 - allowed.log, allowed)
    }

    #[inline(always)]
    fn uniform_marginals(&mut self, simd: S, goals: F64<S>) -> &[F64<S>] {
        let trellis = self.trellis;
        let uniform = self.uniform.get_or_insert_with(|| Uniform {
            tile: Tile::new(simd, trellis, self.watch),
            marginals: Vec::new(),
        });
        if uniform.marginals.is_empty() || !uniform.tile.goals.eq(goals).all() {
            uniform.marginals.resize(trellis.n_weights(), goals);
            uniform.tile.goals = goals;
            uniform.tile.solve(
                simd,
                Event::Allowed,
                Posterior::Marginals(&mut uniform.marginals),
            );
        }
        &uniform.marginals
    }
}
