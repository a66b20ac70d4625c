//! The audit of one model.

use super::fit::fit;
use super::folds::{Folds, N_FOLDS};
use super::moments::{INFINITE, Moments, count};
use super::reader::{Outcome, Reader};
use super::recalibrated::{Parameters, Recalibration};
use crate::array::{Allowed, View};
use crate::driver::{Claim, Claims, Run};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::{Layout, Tiling};
use crate::{Result, dispatch};

/// Each list of row numbers stops here.
pub const MAX_LISTED_ROWS: usize = 100_000;

/// Of the rows with one true label: all, the fixed, the broken, and those that forbid it.
pub type LabelCounts = [u64; 4];

/// Without true labels, what needs them stays empty.
#[derive(Default)]
pub struct Tally {
    pub n_right_before: u64,
    pub n_prediction_forbidden: u64,
    pub n_infeasible: u64,
    pub n_like_probabilities: u64,
    /// Rows whose true label has no probability even without the mask.
    pub n_impossible: u64,
    pub by_label: Vec<LabelCounts>,
    pub broken_rows: Vec<usize>,
    pub forbidden_label_rows: Vec<usize>,
    /// Before masking and after it, over the rows whose true label is allowed.
    pub log_loss: [Moments; 2],
    pub allowed_mass: Moments,
    /// The log loss that a row gains from the recalibration fitted without its fold.
    pub headroom: Moments,
    /// The logarithm of each fold's scale.
    pub log_scales: Vec<f64>,
}

struct Job<'a> {
    scores: &'a View<'a>,
    labels: Option<&'a View<'a>>,
    allowed: &'a Allowed<'a>,
    folds: Folds,
    /// One for each fold, if there are labels.
    fits: Vec<Parameters>,
}

pub fn audit(
    run: &Run,
    scores: &View,
    labels: Option<&View>,
    allowed: &Allowed,
    seed: u64,
) -> Result<Tally> {
    let folds = Folds::new(seed);
    let samples = labels.map(|labels| folds.samples(scores, labels));
    let fits = (samples.iter().flatten())
        .map(|sample| fit(run, scores, sample))
        .collect::<Result<_>>()?;
    let job = Job {
        scores,
        labels,
        allowed,
        folds,
        fits,
    };

    let (level, n_labels) = (run.level, scores.row_len());
    let workload = Layout::for_labels(n_labels).workload::<f64>(scores.n_rows(), n_labels, 12);
    let parts = run.rows(
        workload,
        |claims| dispatch!(level, simd => work(simd, &job, claims)),
    )?;
    let mut total = Tally::new(n_labels);
    parts.into_iter().for_each(|part| total.merge(part));
    total.log_scales = job.fits.iter().map(|fit| fit[0]).collect();
    Ok(total)
}

#[simd]
fn work<S: Isa>(simd: S, job: &Job, claims: &mut Claims) -> Result<Tally> {
    let n_labels = job.scores.row_len();
    let tiling = Tiling::new(simd, Layout::for_labels(n_labels), n_labels);
    let mut reader = Reader::new(tiling, job.allowed);
    let mut weights = tiling.filled(0.0);
    // By the fold of the tile's first row.
    let mut recalibrations = Vec::new();
    for first in 0..job.fits.len() {
        let of_row = |row: usize| &job.fits[(first + row) % N_FOLDS][..];
        recalibrations.push(Recalibration::new(&tiling, of_row));
    }
    let mut tally = Tally::new(n_labels);
    for claim in claims {
        Reader::start(&mut reader, job.labels, &claim)?;
        let outcome = Reader::judge(&mut reader, job.scores, &claim)?;
        tally.n_prediction_forbidden += count(outcome.prediction_forbidden);
        tally.n_infeasible += count(outcome.rejected);
        tally.n_like_probabilities += count(outcome.like_probabilities);
        tally.allowed_mass.add(outcome.allowed_mass, reader.live);
        if job.labels.is_some() {
            let held_out = &recalibrations[job.folds.of_row(claim.rows().start)];
            let (scores, label) = (&reader.scores, reader.label);
            let softmax = held_out.softmax(&tiling, scores, outcome.top, label, &mut weights);
            tally.add_losses(&reader, &outcome, softmax.log_loss);
            tally.add_decisions(&reader, &outcome, &claim);
        }
    }
    Ok(tally)
}

impl Tally {
    fn new(n_labels: usize) -> Self {
        Self {
            by_label: vec![LabelCounts::default(); n_labels],
            ..Self::default()
        }
    }

    #[inline(always)]
    fn add_losses<S: Isa>(&mut self, tile: &Reader<S>, outcome: &Outcome<S>, recalibrated: F64<S>) {
        for (moments, loss) in self.log_loss.iter_mut().zip(outcome.log_loss) {
            moments.add(loss, tile.label_allowed);
        }
        // No recalibration helps a label of probability 0, so its row gains nothing.
        let possible = outcome.log_loss[0].lt(INFINITE);
        self.n_impossible += count(tile.live & !possible);
        let gain = outcome.log_loss[0] - recalibrated.min(INFINITE / 2.0);
        self.headroom.add(possible.keep(gain), tile.live);
    }

    #[inline(always)]
    fn add_decisions<S: Isa>(&mut self, tile: &Reader<S>, outcome: &Outcome<S>, claim: &Claim) {
        let [before, after] = outcome.right;
        self.n_right_before += count(before);
        let (broken, forbidden) = (before & !after, tile.live & !tile.label_allowed);
        let fixed = after & !before;
        let kinds = [
            u64::MAX,
            fixed.to_bits(),
            broken.to_bits(),
            forbidden.to_bits(),
        ];
        let labels = &tile.label.as_slice()[..claim.rows().len()];
        for (lane, &label) in labels.iter().enumerate() {
            for (count, kind) in self.by_label[label as u32 as usize].iter_mut().zip(kinds) {
                *count += kind >> lane & 1;
            }
        }
        list_rows(&mut self.broken_rows, claim, broken);
        list_rows(&mut self.forbidden_label_rows, claim, forbidden);
    }

    fn merge(&mut self, other: Self) {
        self.n_right_before += other.n_right_before;
        self.n_prediction_forbidden += other.n_prediction_forbidden;
        self.n_infeasible += other.n_infeasible;
        self.n_like_probabilities += other.n_like_probabilities;
        self.n_impossible += other.n_impossible;
        let counts = self.by_label.as_flattened_mut();
        for (own, count) in counts.iter_mut().zip(other.by_label.as_flattened()) {
            *own += count;
        }
        for (own, rows) in [
            (&mut self.broken_rows, other.broken_rows),
            (&mut self.forbidden_label_rows, other.forbidden_label_rows),
        ] {
            own.extend(rows);
            own.sort();
            own.truncate(MAX_LISTED_ROWS);
        }
        for (own, moments) in self.log_loss.iter_mut().zip(&other.log_loss) {
            own.merge(moments);
        }
        self.allowed_mass.merge(&other.allowed_mass);
        self.headroom.merge(&other.headroom);
    }
}

/// A worker's rows rise, so the first rows overall are among the first of each worker.
#[inline(always)]
fn list_rows<S: Isa>(list: &mut Vec<usize>, claim: &Claim, chosen: Flags64<S>) {
    let mut lanes = chosen.to_bits();
    while list.len() < MAX_LISTED_ROWS && lanes != 0 {
        list.push(claim.rows().start + lanes.trailing_zeros() as usize);
        lanes &= lanes - 1;
    }
}
