//! Probabilities from a Dirichlet distribution.

use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::loss::PROBABILITY_FLOOR;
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
/// The Gamma variates that are drawn at once, unless a tile has more. A seed's bits depend on it.
const GAMMA_VECTORS: usize = 64;

pub struct Dirichlet<S: Isa> {
    /// None if every alpha is 1, which has shortcuts.
    gammas: Option<Gammas<S>>,
}

impl<S: Isa> Sampler<S> for Dirichlet<S> {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for tile in batch.tiles {
            let (n_labels, probs) = (tile.probs.len(), &mut tile.probs[..]);
            tile.has_log_probs = false;
            if let Some(gammas) = &mut self.gammas {
                normalise(gammas.next_tile(stream), probs);
            } else if n_labels <= MAX_SORTED_LABELS {
                spacings(stream, &mut batch.scratch[..n_labels - 1], probs);
            } else {
                // Gamma variates of shape 1 are exponential.
                let variates = &mut batch.scratch[..n_labels];
                Stream::fill_uniform(stream, variates);
                F64::ln_in_place(
                    variates,
                    1,
                    #[inline(always)]
                    |_, log| -log,
                );
                normalise(variates, probs);
            }
        }
        Ok(())
    }

    fn start_block(&mut self) {
        if let Some(gammas) = &mut self.gammas {
            gammas.n_used = gammas.shapes.len();
        }
    }
}

impl<S: Isa> Dirichlet<S> {
    pub fn new(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let alpha = &alphas(tiling, spec)?;
        // At 0 or NaN, no proposal would ever be accepted.
        ensure!(
            alpha.iter().all(|alpha| alpha.is_normal() && *alpha > 0.0),
            "the alpha of Dirichlet must be positive and finite"
        );
        let is_uniform = alpha.iter().all(|&alpha| alpha == 1.0);
        Ok(Self {
            gammas: (!is_uniform).then(|| Gammas::new(alpha)),
        })
    }
}

/// Gamma variates for a few tiles at a time, as one tile has too few rejections to fill a vector.
/// Each row is up to a factor that keeps its largest from underflowing.
struct Gammas<S: Isa> {
    n_labels: usize,
    /// The first labels, if any, whose alphas are at least 1. They need no boost.
    n_large: usize,
    /// One for each label of each tile.
    shapes: Vec<Gamma>,
    variates: Vec<F64<S>>,
    n_used: usize,
    /// Room for [`Gamma::fill`].
    uniforms: Vec<F64<S>>,
    undecided: Vec<usize>,
}

impl<S: Isa> Gammas<S> {
    fn new(alpha: &[f64]) -> Self {
        let shapes: Vec<_> = alpha.iter().map(|&alpha| Gamma::new(alpha)).collect();
        let shapes = shapes.repeat((GAMMA_VECTORS / alpha.len()).max(1));
        Self {
            n_labels: alpha.len(),
            n_large: alpha.iter().take_while(|&&alpha| alpha >= 1.0).count(),
            n_used: shapes.len(),
            shapes,
            variates: Vec::new(),
            uniforms: Vec::new(),
            undecided: Vec::new(),
        }
    }

    #[inline(always)]
    fn next_tile(&mut self, stream: &mut Stream<S>) -> &[F64<S>] {
        if self.n_used == self.shapes.len() {
            self.refill(stream);
            self.n_used = 0;
        }
        self.n_used += self.n_labels;
        &self.variates[self.n_used - self.n_labels..self.n_used]
    }

    #[simd]
    fn refill(&mut self, stream: &mut Stream<S>) {
        let (shapes, zero) = (&self.shapes[..], F64::splat(stream.token(), 0.0));
        let (variates, uniforms) = (&mut self.variates, &mut self.uniforms);
        variates.resize(shapes.len().next_multiple_of(2), zero);
        uniforms.resize(shapes.len(), zero);
        Gamma::fill(stream, shapes, variates, uniforms, &mut self.undecided);
        let (n_labels, n_large) = (self.n_labels, self.n_large);
        if n_large == n_labels {
            return;
        }
        for tile in uniforms.chunks_mut(n_labels) {
            let shapes = &shapes[n_large..n_labels];
            F64::ln_in_place(
                &mut tile[n_large..],
                1,
                #[inline(always)]
                |j, log| log * shapes[j].boost,
            );
        }
        for (tile, exponents) in variates.chunks_mut(n_labels).zip(uniforms.chunks(n_labels)) {
            let (tile, exponents) = (&mut tile[n_large..], &exponents[n_large..]);
            let mut top = zero;
            if n_large == 0 {
                top = exponents[0];
                for &exponent in exponents {
                    top = top.max(exponent);
                }
            }
            F64::exp_each(
                tile,
                // What would fall below the floor is cut off before it turns subnormal and slow.
                #[inline(always)]
                |j, _| (exponents[j] - top).max(-500.0),
                #[inline(always)]
                |_, variate, boost| *variate = *variate * boost,
            );
        }
    }
}

#[inline(always)]
fn normalise<S: Isa>(variates: &[F64<S>], probs: &mut [F64<S>]) {
    let mut sum = variates[0];
    for &variate in &variates[1..] {
        sum += variate;
    }
    let scale = 1.0 / sum;
    for (prob, &variate) in probs.iter_mut().zip(variates) {
        *prob = (variate * scale).max(PROBABILITY_FLOOR).min(1.0);
    }
}

/// One for each label. Zipf's go as rank^−exponent, and their mean is the concentration.
pub fn alphas<S: Isa>(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Vec<f64>> {
    if spec.name != ZIPF.name {
        return spec.per_label("alpha", tiling.n_labels);
    }
    let mut alpha = falling_powers(tiling.simd, tiling.n_labels, spec.number("exponent")?);
    let mean = alpha.iter().sum::<f64>() / alpha.len() as f64;
    let scale = spec.number("concentration")? / mean;
    for alpha in &mut alpha {
        // A label with less is at the floor of the probabilities in any case.
        *alpha = (*alpha * scale).max(PROBABILITY_FLOOR);
    }
    Ok(alpha)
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
