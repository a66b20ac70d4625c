//! The tile that loss kernels read, whether arrays, samplers or a search filled it.

use std::cell::RefCell;

use super::PROBABILITY_FLOOR;
use super::known_optimum::KnownOptimum;
use crate::driver::Watch;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::tile::{Layout, Tiling};
use crate::{Error, Result};

/// The rows in a tile that has them across the lanes.
pub const TILE_ROWS: usize = 8;

/// Padding has the score −∞ and the probability 0, and is neither allowed nor present.
pub struct LossTile<'a, S: Isa> {
    pub tiling: Tiling<f64, S>,
    /// The rows that count. Any further lanes hold valid rows whose results are dropped.
    pub n_rows: usize,
    pub scores: Vec<F64<S>>,
    /// Whoever changes these clears `has_log_probs`.
    pub probs: Vec<F64<S>>,
    pub log_probs: Vec<F64<S>>,
    pub has_log_probs: bool,
    pub allowed: Vec<Flags64<S>>,
    pub(super) present: Vec<Flags64<S>>,
    /// Kernels take these buffers and put them back, so that they are allocated once.
    pub(super) spare: Vec<F64<S>>,
    pub(super) scratch: Vec<F64<S>>,
    pub(super) known: RefCell<KnownOptimum<S>>,
    /// With thousands of labels, one tile's pairs take long enough to need cancelling.
    pub(super) watch: Watch<'a>,
    /// Set by a kernel that could not compute its result.
    pub(super) failure: Option<Box<Error>>,
}

impl<S: Isa> ExtractToken for LossTile<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tiling.simd
    }
}

impl<'a, S: Isa> LossTile<'a, S> {
    #[simd]
    pub fn new(simd: S, layout: Layout, n_labels: usize, watch: Watch<'a>) -> Self {
        let tiling = Tiling::new(simd, layout, n_labels);
        let mut present = Vec::with_capacity(tiling.n_vectors());
        for j in 0..tiling.n_vectors() {
            present.push(tiling.present(j));
        }
        Self {
            tiling,
            n_rows: TILE_ROWS / tiling.labels_per_vector(),
            scores: tiling.filled(f64::NEG_INFINITY),
            probs: tiling.filled(0.0),
            log_probs: Vec::new(),
            has_log_probs: false,
            allowed: present.clone(),
            present,
            spare: Vec::new(),
            scratch: Vec::new(),
            known: RefCell::new(KnownOptimum::none()),
            watch,
            failure: None,
        }
    }

    #[inline(always)]
    pub(super) fn take_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |error| Err(*error))
    }

    /// See [`check_interrupt`].
    #[inline(always)]
    pub fn check_interrupt(&self) -> Result<()> {
        check_interrupt(self.watch, self.tiling.n_labels)
    }

    /// Makes `log_probs` valid.
    #[simd]
    pub fn take_logs(tile: &mut Self) {
        if !tile.has_log_probs {
            tile.log_probs
                .resize(tile.probs.len(), tile.tiling.splat(0.0));
            let (probs, mut least) = (&tile.probs[..], tile.tiling.splat(1.0));
            let logs = &mut tile.log_probs[..probs.len()];
            // Zeros are common, and stay out of the slow way that subnormal numbers need.
            F64::ln_range(
                probs.len(),
                #[inline(always)]
                |j| probs[j],
                #[inline(always)]
                |j, log| {
                    let is_positive = probs[j].gt(0.0);
                    logs[j] = is_positive.select(log, f64::NEG_INFINITY);
                    least = least.min(is_positive.select(probs[j], 1.0));
                },
            );
            if least.lt(f64::MIN_POSITIVE).any() {
                for (log, prob) in logs.iter_mut().zip(probs) {
                    *log = prob.ln();
                }
            }
            tile.has_log_probs = true;
        }
    }

    /// Raises the probabilities to the floor that the best scores need.
    #[simd]
    pub fn floor_probs(tile: &mut Self) {
        for (prob, present) in tile.probs.iter_mut().zip(&tile.present) {
            *prob = present.keep(prob.max(PROBABILITY_FLOOR));
        }
        tile.has_log_probs = false;
    }

    /// Divides each row of `probs` by its sum, and returns the divisors.
    ///
    /// A row that sums to 1 but for rounding keeps its bits, so doing this twice is doing it once.
    /// That is why drawn instances reproduce the figures of the estimate exactly.
    #[simd]
    pub fn normalise(tile: &mut Self) -> F64<S> {
        let divisors = tile.divisors(tile.mass(&tile.present));
        if !divisors.eq(1.0).all() {
            for prob in &mut tile.probs {
                *prob = *prob / divisors;
            }
        }
        tile.has_log_probs = false;
        divisors
    }

    /// The sums of the rows of `probs`, or 1 where they differ from it only by rounding.
    #[inline(always)]
    pub(super) fn divisors(&self, sums: F64<S>) -> F64<S> {
        let rounding = (2.0 * f64::EPSILON * self.tiling.n_labels as f64).min(1e-12);
        (sums - 1.0).abs().gt(rounding).select(sums, 1.0)
    }

    /// Gives each row's true label the probability 1. A negative label is label 0.
    #[inline(always)]
    pub fn set_labels(&mut self, labels: F64<S>) {
        for (j, prob) in self.probs.iter_mut().enumerate() {
            *prob = self.tiling.labels(j).eq(labels.max(0.0)).keep(1.0);
        }
        self.has_log_probs = false;
    }

    /// From a probability and its logarithm for each label, which all rows across the lanes share.
    #[inline(always)]
    pub fn set_probs_and_logs(&mut self, labels: &[[f64; 2]]) {
        let tiling = self.tiling;
        self.log_probs.resize(labels.len(), tiling.splat(0.0));
        for ((prob, log), given) in self.probs.iter_mut().zip(&mut self.log_probs).zip(labels) {
            (*prob, *log) = (tiling.splat(given[0]), tiling.splat(given[1]));
        }
        self.has_log_probs = true;
    }

    /// From a byte for each label, with a bit for each row across the lanes.
    #[inline(always)]
    pub fn set_allowed(&mut self, lanes: &[u8]) {
        for (allowed, &lanes) in self.allowed.iter_mut().zip(lanes) {
            *allowed = Flags64::from_bits(self.tiling.simd, lanes.into());
        }
    }

    /// The masked scores of vector `j`.
    #[inline(always)]
    pub(super) fn filled(&self, j: usize, fill: f64) -> F64<S> {
        let otherwise = self.present[j].select(fill, f64::NEG_INFINITY);
        self.allowed[j].select(self.scores[j], otherwise)
    }

    /// The number of labels in a set.
    #[inline(always)]
    pub(super) fn count(&self, set: &[Flags64<S>]) -> F64<S> {
        let mut count = self.tiling.splat(0.0);
        for member in set {
            count += member.keep(1.0);
        }
        self.tiling.total(count)
    }

    /// The probability of a set of labels.
    #[inline(always)]
    pub(super) fn mass(&self, set: &[Flags64<S>]) -> F64<S> {
        let mut mass = self.tiling.splat(0.0);
        for (member, &prob) in set.iter().zip(&self.probs) {
            mass += member.keep(prob);
        }
        self.tiling.total(mass)
    }

    /// The number and the probability of the forbidden labels.
    #[inline(always)]
    pub(super) fn forbidden(&self) -> (F64<S>, F64<S>) {
        let mut mass = self.tiling.splat(0.0);
        for (allowed, &prob) in self.allowed.iter().zip(&self.probs) {
            mass += allowed.select(0.0, prob);
        }
        let count = self.tiling.n_labels as f64 - self.count(&self.allowed);
        (count, self.tiling.total(mass))
    }

    /// The highest score in a set of labels.
    #[inline(always)]
    pub(super) fn top_score(&self, set: &[Flags64<S>]) -> F64<S> {
        self.largest_within(&self.scores, set)
    }

    /// −∞ for an empty set.
    #[inline(always)]
    pub(super) fn largest_within(&self, values: &[F64<S>], set: &[Flags64<S>]) -> F64<S> {
        let mut top = self.tiling.splat(f64::NEG_INFINITY);
        for (member, &value) in set.iter().zip(values) {
            top = top.max(member.select(value, f64::NEG_INFINITY));
        }
        self.tiling.largest(top)
    }

    /// For a loss whose best risk is the least affected by a pair of labels when all other
    /// probability lies on one label.
    #[inline(always)]
    pub(super) fn merge_alike(&mut self, n_alike: f64) -> &mut Self {
        self.probs[2] = self.probs[2] * n_alike;
        self.has_log_probs = false;
        self
    }

    /// The value that a tile has at each row's `label`.
    #[inline(always)]
    pub(super) fn pick(&self, tile: &[F64<S>], label: F64<S>) -> F64<S> {
        let mut picked = self.tiling.splat(0.0);
        for (j, &value) in tile.iter().enumerate() {
            picked += self.tiling.labels(j).eq(label).keep(value);
        }
        self.tiling.total(picked)
    }

    /// Room for one tile, with leftovers in it.
    #[inline(always)]
    pub(super) fn take_spare(&mut self) -> Vec<F64<S>> {
        self.spare.resize(self.probs.len(), self.tiling.splat(0.0));
        std::mem::take(&mut self.spare)
    }

    /// Room for three tiles, likewise.
    #[inline(always)]
    pub(super) fn take_scratch(&mut self) -> Vec<F64<S>> {
        self.take_scratch_of(3 * self.probs.len())
    }

    #[inline(always)]
    pub(super) fn take_scratch_of(&mut self, n_vectors: usize) -> Vec<F64<S>> {
        self.scratch.resize(n_vectors, self.tiling.splat(0.0));
        std::mem::take(&mut self.scratch)
    }
}

/// Fails if the call is cancelled. Between the stages of a tile, only long rows need to ask.
#[inline(always)]
pub(super) fn check_interrupt(watch: Watch, n_labels: usize) -> Result<()> {
    if n_labels > 4096 && watch.interrupted() {
        return Err(Error::Interrupted);
    }
    Ok(())
}

/// `a − b`, where two scores of −∞ are tied.
#[inline(always)]
pub(super) fn difference<S: Isa>(a: F64<S>, b: F64<S>) -> F64<S> {
    a.eq(b).select(0.0, a - b)
}

/// A risk less a best risk: never below 0, and +∞ if the risk overflowed.
#[inline(always)]
pub(super) fn excess<S: Isa>(risk: F64<S>, best: F64<S>) -> F64<S> {
    (risk - best.min(f64::MAX)).max(0.0)
}
