//! True probabilities.

use crate::loss::{LossTile, PROBABILITY_FLOOR};
use crate::random::{Gamma, Stream};
use crate::simd::{ExtractToken, F64, Isa, simd};
use crate::{Result, ensure};

/// Up to here, sorting uniform numbers is quicker than taking their logarithms.
const MAX_SORTED_LABELS: usize = 20;

#[derive(Clone, Debug)]
pub struct Dirichlet {
    /// One for all labels, or one for each.
    pub alpha: Vec<f64>,
}

/// What a worker keeps between tiles.
pub struct DirichletState<S: Isa> {
    shapes: Vec<Gamma>,
    exponents: Vec<F64<S>>,
}

impl<S: Isa> Default for DirichletState<S> {
    fn default() -> Self {
        Self {
            shapes: Vec::new(),
            exponents: Vec::new(),
        }
    }
}

impl Dirichlet {
    pub(in crate::montecarlo) fn check(&self, n_labels: usize) -> Result<()> {
        ensure!(
            self.alpha.len() == 1 || self.alpha.len() == n_labels,
            "Dirichlet has {} values of alpha for n_classes = {n_labels}",
            self.alpha.len()
        );
        // At 0 or NaN, no proposal would ever be accepted.
        ensure!(
            self.alpha
                .iter()
                .all(|alpha| alpha.is_normal() && *alpha > 0.0),
            "the alpha of Dirichlet must be positive and finite"
        );
        Ok(())
    }

    #[simd]
    pub(super) fn sample<S: Isa>(
        &self,
        tile: &mut LossTile<S>,
        stream: &mut Stream<S>,
        state: &mut DirichletState<S>,
        variates: &mut [F64<S>],
    ) {
        let n_labels = tile.probs.len();
        let is_uniform = self.alpha.iter().all(|&alpha| alpha == 1.0);
        tile.has_log_probs = false;
        if is_uniform && n_labels <= MAX_SORTED_LABELS {
            return spacings(stream, &mut variates[..n_labels - 1], &mut tile.probs);
        }
        // Gamma variates, normalised. Those of shape 1 are exponential.
        if is_uniform {
            Stream::fill_uniform(stream, &mut variates[..n_labels]);
            for variate in &mut variates[..n_labels] {
                *variate = -variate.ln_normal();
            }
        } else {
            self.gammas(tile, stream, state, variates);
        }
        let mut sum = tile.tiling.splat(0.0);
        for &variate in &variates[..n_labels] {
            sum += variate;
        }
        let scale = 1.0 / sum;
        for (prob, &variate) in tile.probs.iter_mut().zip(&*variates) {
            *prob = (variate * scale).max(PROBABILITY_FLOOR).min(1.0);
        }
    }

    /// Gamma variates, each row up to a factor that keeps its largest from underflowing.
    #[simd]
    fn gammas<S: Isa>(
        &self,
        tile: &LossTile<S>,
        stream: &mut Stream<S>,
        state: &mut DirichletState<S>,
        variates: &mut [F64<S>],
    ) {
        let n_labels = tile.probs.len();
        if state.shapes.is_empty() {
            let shapes = self.alpha.iter().map(|&alpha| Gamma::new(alpha));
            state.shapes = shapes.cycle().take(n_labels).collect();
            state.exponents = variates.to_vec();
        }
        Gamma::fill(stream, &state.shapes, variates, &mut state.exponents);
        if self.alpha.iter().any(|&alpha| alpha < 1.0) {
            let exponents = &state.exponents[..n_labels];
            let mut top = exponents[0];
            for &exponent in exponents {
                top = top.max(exponent);
            }
            for (variate, &exponent) in variates.iter_mut().zip(exponents) {
                // What would fall below the floor is cut off before it turns subnormal and slow.
                *variate = *variate * (exponent - top).max(-500.0).exp_nonpositive();
            }
        }
    }
}

/// The pieces into which uniform cuts divide the unit interval are uniform on the simplex.
#[inline(always)]
fn spacings<S: Isa>(stream: &mut Stream<S>, cuts: &mut [F64<S>], probs: &mut [F64<S>]) {
    Stream::fill_uniform(stream, cuts);
    F64::sort_falling(cuts);
    let mut end = F64::splat(stream.token(), 1.0);
    for (prob, &cut) in probs.iter_mut().zip(&*cuts) {
        *prob = (end - cut).max(PROBABILITY_FLOOR);
        end = cut;
    }
    probs[cuts.len()] = end;
}
