//! Masks that allow each label with some probability, given that at least one is allowed.

use fearless_simd::prelude::*;

use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::random::Stream;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::tile::Tiling;
use crate::{Result, ensure};

pub const ENTRY: Entry = Entry {
    name: "RandomMask",
    part: "allowed",
    help: "each label by chance",
    parameters: &[Parameter::new("p_allow", Kind::PerLabel, 0.0, 1.0)],
    needs_loss: false,
};

pub struct RandomMask {
    p_allow: Vec<f64>,
    is_fair: bool,
    /// The chance of each label if none before it is allowed.
    first_chances: Vec<f64>,
}

impl RandomMask {
    pub fn new<S: Isa>(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let p_allow = spec.per_label("p_allow", tiling.n_labels)?;
        ensure!(
            p_allow.iter().any(|&p| p > 0.0),
            "the p_allow of RandomMask must be above 0"
        );
        Ok(Self {
            is_fair: p_allow.iter().all(|&p| p == 0.5),
            first_chances: first_chances(&p_allow),
            p_allow,
        })
    }
}

impl<S: Isa> Sampler<S> for RandomMask {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        if self.is_fair {
            // A local copy stays in registers.
            let mut local = *stream;
            for tile in batch.tiles {
                flip_coins(&mut local, &mut tile.allowed);
            }
            *stream = local;
            return Ok(());
        }
        let uniforms = &mut batch.scratch[..self.first_chances.len()];
        for tile in batch.tiles {
            Stream::fill_uniform(stream, uniforms);
            let mut any = Flags64::splat(stream.token(), false);
            let draws = uniforms.iter().zip(&self.p_allow).zip(&self.first_chances);
            for (allowed, ((uniform, &p_allow), &first_chance)) in
                tile.allowed.iter_mut().zip(draws)
            {
                *allowed = uniform.lt(p_allow) | (!any & uniform.lt(first_chance));
                any |= *allowed;
            }
        }
        Ok(())
    }
}

/// Given that at least one of the labels from j on is allowed, j is allowed with the chance
/// p_j / (1 − Π (1 − p_i)) over those labels. So no draw is ever rejected, however small p is.
pub fn first_chances(p_allow: &[f64]) -> Vec<f64> {
    let mut any = 0.0;
    let mut chances = p_allow.to_vec();
    for chance in chances.iter_mut().rev().filter(|chance| **chance > 0.0) {
        any += *chance * (1.0 - any);
        *chance /= any;
    }
    chances
}

/// A random bit for each label. The first 64 are drawn again while none of them is set; with more
/// labels than that, this moves no chance by more than 2⁻⁶⁴.
#[inline(always)]
fn flip_coins<S: Isa>(stream: &mut Stream<S>, allowed: &mut [Flags64<S>]) {
    for (i, labels) in allowed.chunks_mut(64).enumerate() {
        let used = u64::MAX << (64 - labels.len());
        let mut coins = stream.bits() & used;
        while i == 0 && coins.simd_eq(0).any_true() {
            coins = coins.simd_eq(0).select(stream.bits() & used, coins);
        }
        for label in labels {
            *label = F64::from_bits(coins).has_sign_bit();
            coins <<= 1;
        }
    }
}
