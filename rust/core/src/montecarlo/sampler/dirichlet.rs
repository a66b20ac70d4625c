//! Probabilities from a Dirichlet distribution.

use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::loss::{LossTile, PROBABILITY_FLOOR};
use crate::random::{Gamma, Stream};
use crate::simd::{ExtractToken, F64, Isa, simd};
use crate::tile::Tiling;
use crate::{Result, ensure};

pub const DIRICHLET: Entry = Entry {
    name: "Dirichlet",
    part: "probs",
    help: "labels that are all alike",
    parameters: &[Parameter::new("alpha", Kind::PerLabel, 1e-6, 1e9)],
    needs_loss: false,
};

pub const ZIPF: Entry = Entry {
    name: "Zipf",
    part: "probs",
    help: "a long tail of rare labels",
    parameters: &[
        Parameter::new("exponent", Kind::Number, 0.0, 100.0),
        Parameter::new("concentration", Kind::Number, 1e-6, 1e9),
    ],
    needs_loss: false,
};

/// Up to here, sorting uniform numbers is quicker than taking their logarithms.
const MAX_SORTED_LABELS: usize = 20;

pub struct Dirichlet<S: Isa> {
    /// One for each label. None if every alpha is 1, which has shortcuts.
    shapes: Vec<Gamma>,
    /// The first labels, if any, whose alphas are at least 1. Their exponents are 0.
    n_large: usize,
    exponents: Vec<F64<S>>,
    /// Room for [`Gamma::fill`].
    rejected: Vec<usize>,
}

impl<S: Isa> Sampler<S> for Dirichlet<S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for tile in batch.tiles {
            self.fill(tile, stream, batch.scratch);
        }
        Ok(())
    }
}

impl<S: Isa> Dirichlet<S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        Self::of(&spec.per_label("alpha", tiling.n_labels)?)
    }

    /// With alphas that go as rank^−exponent, and whose mean is the concentration.
    pub fn zipf(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let mut alpha = falling_powers(tiling.simd, tiling.n_labels, spec.number("exponent")?);
        let mean = alpha.iter().sum::<f64>() / alpha.len() as f64;
        let scale = spec.number("concentration")? / mean;
        for alpha in &mut alpha {
            // A label with less is at the floor of the probabilities in any case.
            *alpha = (*alpha * scale).max(PROBABILITY_FLOOR);
        }
        Self::of(&alpha)
    }

    fn of(alpha: &[f64]) -> Result<Self> {
        // At 0 or NaN, no proposal would ever be accepted.
        ensure!(
            alpha.iter().all(|alpha| alpha.is_normal() && *alpha > 0.0),
            "the alpha of Dirichlet must be positive and finite"
        );
        let n_shapes = if alpha.iter().all(|&alpha| alpha == 1.0) {
            0
        } else {
            alpha.len()
        };
        let shapes = alpha.iter().map(|&alpha| Gamma::new(alpha));
        Ok(Self {
            shapes: shapes.take(n_shapes).collect(),
            n_large: alpha.iter().take_while(|&&alpha| alpha >= 1.0).count(),
            exponents: Vec::new(),
            rejected: Vec::new(),
        })
    }

    #[inline(always)]
    fn fill(&mut self, tile: &mut LossTile<S>, stream: &mut Stream<S>, variates: &mut [F64<S>]) {
        let (n_labels, is_uniform) = (tile.probs.len(), self.shapes.is_empty());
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
            self.gammas(stream, variates);
        }
        let mut sum = tile.tiling.splat(0.0);
        for &variate in &variates[..n_labels] {
            sum += variate;
        }
        let scale = 1.0 / sum;
        for (j, prob) in tile.probs.iter_mut().enumerate() {
            *prob = (variates[j] * scale).max(PROBABILITY_FLOOR).min(1.0);
        }
    }

    /// Gamma variates, each row up to a factor that keeps its largest from underflowing.
    #[simd]
    fn gammas(&mut self, stream: &mut Stream<S>, variates: &mut [F64<S>]) {
        self.exponents.resize(variates.len(), variates[0]);
        let (shapes, exponents) = (&self.shapes, &mut self.exponents);
        Gamma::fill(stream, shapes, variates, exponents, &mut self.rejected);
        let mut top = exponents[0];
        if self.n_large == 0 {
            for &exponent in &exponents[..shapes.len()] {
                top = top.max(exponent);
            }
        }
        for j in self.n_large..shapes.len() {
            // What would fall below the floor is cut off before it turns subnormal and slow.
            variates[j] = variates[j] * (exponents[j] - top).max(-500.0).exp_nonpositive();
        }
    }
}

/// rank^−exponent for the ranks from 1 to `count`.
#[simd]
fn falling_powers<S: Isa>(simd: S, count: usize, exponent: f64) -> Vec<f64> {
    let mut powers = Vec::with_capacity(count + 8);
    while powers.len() < count {
        let ranks = F64::from_fn(simd, |lane| (powers.len() + lane + 1) as f64);
        powers.extend((ranks.ln_normal() * -exponent).exp().as_slice());
    }
    powers.truncate(count);
    powers
}

/// The pieces into which uniform cuts divide the unit interval are uniform on the simplex.
#[inline(always)]
fn spacings<S: Isa>(stream: &mut Stream<S>, cuts: &mut [F64<S>], probs: &mut [F64<S>]) {
    Stream::fill_uniform(stream, cuts);
    F64::sort_falling(cuts);
    let mut end = F64::splat(stream.token(), 1.0);
    for (j, &cut) in cuts.iter().enumerate() {
        probs[j] = (end - cut).max(PROBABILITY_FLOOR);
        end = cut;
    }
    probs[cuts.len()] = end;
}
