//! The samplers by name. Python's classes, the commands' help and study files all read this.

use super::{
    Sampler, SamplerSpec, arrays, dirichlet, forbid_top, keeps_label, noisy_belief,
    noisy_log_probs, noisy_optimum, noisy_softmax, random_mask, random_subset, worst_mask,
};
use crate::simd::Isa;
use crate::tile::Tiling;
use crate::{Error, Result};

/// Far above any use, and low enough that no score overflows.
pub(super) const MAX_MAGNITUDE: f64 = 1e100;
pub(super) const NOISE: Parameter = Parameter::new("noise", Kind::Number, 0.0, MAX_MAGNITUDE);

pub struct Entry {
    pub name: &'static str,
    /// The part of an instance that it draws: "probs", "scores" or "allowed".
    pub part: &'static str,
    /// A few words for a command's help.
    pub help: &'static str,
    /// Only the first may have a value for each label.
    pub parameters: &'static [Parameter],
    /// Whether the draws depend on the loss, which it then gets as the argument "loss".
    pub needs_loss: bool,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    /// Both are allowed.
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Number,
    /// One number for all labels, or one for each.
    PerLabel,
    Count,
    Masks,
}

impl Parameter {
    pub const fn new(name: &'static str, kind: Kind, low: f64, high: f64) -> Self {
        Self {
            name,
            kind,
            low,
            high,
        }
    }
}

/// Each line has an entry and the constructor of its sampler.
macro_rules! registry {
    ($($entry:path => $new:path,)*) => {
        pub const SAMPLERS: &[Entry] = &[$($entry),*];

        /// Checks the arguments against the number of labels, and makes a worker's sampler.
        pub fn build<'a, S: Isa>(
            tiling: Tiling<f64, S>,
            spec: &'a SamplerSpec<'a>,
        ) -> Result<Box<dyn Sampler<S> + 'a>> {
            Ok(match spec.name.as_str() {
                $(name if name == $entry.name => Box::new($new(tiling, spec)?),)*
                arrays::PROBS => Box::new(arrays::ProbsArray::new(tiling, spec)?),
                arrays::SCORES => Box::new(arrays::ScoresArray::new(tiling, spec)?),
                arrays::MASKS => Box::new(arrays::MaskArray::new(tiling, spec)?),
                noisy_softmax::LOADED => Box::new(noisy_softmax::LoadedScores),
                name => return Err(Error::Invalid(format!("unknown sampler {name}"))),
            })
        }
    };
}

registry! {
    dirichlet::DIRICHLET => dirichlet::Dirichlet::new,
    dirichlet::ZIPF => dirichlet::Dirichlet::new,
    noisy_softmax::ENTRY => noisy_softmax::NoisySoftmax::new,
    noisy_log_probs::ENTRY => noisy_log_probs::NoisyLogProbs::new,
    noisy_belief::ENTRY => noisy_belief::NoisyBelief::new,
    noisy_optimum::ENTRY => noisy_optimum::NoisyOptimum::new,
    random_mask::ENTRY => random_mask::RandomMask::new,
    random_subset::ENTRY => random_subset::RandomSubset::new,
    forbid_top::ENTRY => forbid_top::ForbidTop::new,
    keeps_label::ENTRY => keeps_label::KeepsLabel::new,
    arrays::ROWS => arrays::MaskArray::independent,
    worst_mask::ENTRY => worst_mask::WorstMask::new,
}
