//! Masks that cost each instance most accuracy, chosen after seeing its probabilities and scores.

use super::{Batch, Entry, Sampler, SamplerSpec};
use crate::Result;
use crate::loss::accuracy::set_worst_masks;
use crate::random::Stream;
use crate::simd::Isa;
use crate::tile::Tiling;

pub const ENTRY: Entry = Entry {
    name: "WorstMask",
    part: "allowed",
    help: "the mask that costs most accuracy",
    parameters: &[],
    needs_loss: false,
};

pub struct WorstMask;

impl WorstMask {
    pub fn new<S: Isa>(_: Tiling<f64, S>, _: &SamplerSpec) -> Result<Self> {
        Ok(Self)
    }
}

impl<S: Isa> Sampler<S> for WorstMask {
    fn sample(&mut self, _: &mut Stream<S>, batch: Batch<S>) -> Result<()> {
        if batch.is_skipped {
            return Ok(());
        }
        batch.tiles.iter_mut().try_for_each(set_worst_masks)
    }
}
