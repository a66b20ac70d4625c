//! Masks that allow a uniform subset of a given size.

use super::{Batch, Entry, Kind, Parameter, Sampler, SamplerSpec};
use crate::montecarlo::MAX_SAMPLED_LABELS;
use crate::random::Stream;
use crate::simd::{Isa, simd};
use crate::tile::Tiling;
use crate::{Result, ensure};

pub const ENTRY: Entry = Entry {
    name: "RandomSubset",
    part: "allowed",
    help: "a fixed number of labels",
    parameters: &[Parameter::new(
        "size",
        Kind::Count,
        1.0,
        MAX_SAMPLED_LABELS as f64,
    )],
    needs_loss: false,
};

pub struct RandomSubset {
    size: f64,
}

impl RandomSubset {
    pub fn new<S: Isa>(tiling: Tiling<f64, S>, spec: &SamplerSpec) -> Result<Self> {
        let (size, n_labels) = (spec.number("size")?, tiling.n_labels);
        ensure!(
            (1.0..=n_labels as f64).contains(&size),
            "the size of RandomSubset must be from 1 to n_classes = {n_labels}, not {size}"
        );
        Ok(Self { size })
    }
}

impl<S: Isa> Sampler<S> for RandomSubset {
    #[simd]
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        for tile in batch.tiles {
            let n_labels = tile.allowed.len();
            let uniforms = &mut batch.scratch[..n_labels];
            Stream::fill_uniform(stream, uniforms);
            let mut needed = tile.tiling.splat(self.size);
            for (j, (allowed, &uniform)) in tile.allowed.iter_mut().zip(&*uniforms).enumerate() {
                *allowed = (uniform * (n_labels - j) as f64).lt(needed);
                needed = needed - allowed.keep(1.0);
            }
        }
        Ok(())
    }
}
