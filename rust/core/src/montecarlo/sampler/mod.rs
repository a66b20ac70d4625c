//! Samplers fill tiles of eight instances, across the lanes.
//!
//! A sampler is a type in a file of its own, and a line in the [`registry`].

mod arrays;
mod dirichlet;
mod forbid_top;
mod keeps_label;
mod noisy_belief;
mod noisy_log_probs;
mod noisy_optimum;
mod noisy_softmax;
mod random_mask;
mod random_subset;
mod registry;
mod spec;
mod worst_mask;

pub use dirichlet::alphas;
pub(crate) use random_mask::first_chances;
pub use registry::{SAMPLERS, build};
pub use spec::{Argument, SamplerSpec};

use std::collections::HashMap;

use self::registry::{Entry, Kind, MAX_MAGNITUDE, NOISE, Parameter};
use super::Part;
use crate::loss::{Loss, LossTile, PROBABILITY_FLOOR, TILE_ROWS};
use crate::random::Stream;
use crate::simd::{F64, Isa};
use crate::{Result, ensure};

/// Fills one part of the instances: the probabilities, the scores or the masks, in that order.
/// It may read the parts before its own. A mask allows at least one label.
pub trait Sampler<S: Isa> {
    /// Draws from `stream` alone, for one tile after another, so that no instance depends on the
    /// size of the batch.
    fn sample(&mut self, stream: &mut Stream<S>, batch: Batch<S>) -> Result<()>;

    /// Drops whatever was drawn ahead, as the next call has a new stream.
    fn start_block(&mut self) {}
}

pub struct Batch<'b, 'a, S: Isa> {
    pub tiles: &'b mut [LossTile<'a, S>],
    /// For each tile, the rows that were picked from a real model's arrays.
    pub rows: &'b mut [[usize; TILE_ROWS]],
    /// Where the arrays are one block's instances in order, the row of the first instance here.
    pub first_row: Option<usize>,
    /// A tile for random numbers, of even length as normals come in pairs.
    pub scratch: &'b mut [F64<S>],
    /// Whether these instances are passed over, so that only the streams need to advance.
    pub is_skipped: bool,
    /// For a batch of one tile: the normals that the scores are to be made from, as long as `scratch`.
    pub noise: Option<&'b [F64<S>]>,
}

/// Fills `out` with the given noise, or else with new normals.
#[inline(always)]
fn fill_noise<S: Isa>(given: Option<&[F64<S>]>, stream: &mut Stream<S>, out: &mut [F64<S>]) {
    match given {
        Some(noise) => out.copy_from_slice(noise),
        None => Stream::fill_normal(stream, out),
    }
}

/// Only probabilities that were given, or made from given scores, can lie below the floor.
#[inline(always)]
fn has_tiny_probs<S: Isa>(tile: &LossTile<S>) -> bool {
    let mut least = tile.probs[0];
    for &prob in &tile.probs[1..] {
        least = least.min(prob);
    }
    least.lt(PROBABILITY_FLOOR).any()
}

/// The samplers for the probabilities, the scores and the masks, each with all that it reads.
pub fn specs<'a>(parts: [Part<'a>; 3], loss: &Loss) -> [SamplerSpec<'a>; 3] {
    let spec = |part, array_sampler: &str| match part {
        Part::Sampler(spec) => spec,
        Part::Array(rows) => SamplerSpec {
            name: array_sampler.to_owned(),
            arguments: HashMap::from([("array".to_owned(), Argument::Rows(rows))]),
        },
    };
    let [probs, scores, allowed] = parts;
    let (mut probs, mut scores) = (spec(probs, arrays::PROBS), spec(scores, arrays::SCORES));
    if probs.name == noisy_softmax::ENTRY.name
        && let Some(rows) = scores.arguments.remove("array")
    {
        probs.arguments.insert("scores".to_owned(), rows);
        scores.name = noisy_softmax::LOADED.to_owned();
    }
    if (SAMPLERS.iter()).any(|entry| entry.name == scores.name && entry.needs_loss) {
        (scores.arguments).insert("loss".to_owned(), Argument::Loss(loss.clone()));
    }
    [probs, scores, spec(allowed, arrays::MASKS)]
}

/// The probabilities and the scores must be about the same instance.
pub fn check_pairing(probs: &SamplerSpec, scores: &SamplerSpec) -> Result<()> {
    ensure!(
        probs.name != noisy_softmax::ENTRY.name || scores.name == noisy_softmax::LOADED,
        "NoisySoftmax makes the probabilities from the scores, and {} the scores from the \
         probabilities: give a real model's scores, of shape (n, K)",
        scores.name
    );
    ensure!(
        scores.name != arrays::SCORES || probs.name == arrays::PROBS,
        "probs from {} would have nothing to do with a real model's scores: pass the true \
         probabilities as an array, or probs=NoisySoftmax(noise)",
        probs.name
    );
    Ok(())
}

/// Whether a sampler of masks replaces the probabilities by their posterior.
pub fn changes_probs(allowed: &SamplerSpec) -> bool {
    allowed.name == keeps_label::ENTRY.name
}
