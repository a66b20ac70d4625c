//! The pass over the rows for the audit of one model.

use super::INFINITE;
use super::decoding::Decoded;
use super::fit::fit;
use super::folds::Folds;
use super::held_out::HeldOut;
use super::reader::{Outcome, Reader};
use super::recalibrated::Parameters;
use super::scores::Scores;
use super::sums::{Blocks, Count, Recorder, Sums, Total};
use super::texts::Texts;
use crate::array::{Allowed, View};
use crate::driver::{Claim, Claims, Run};
use crate::simd::{Flags64, Isa, simd};
use crate::tile::{Layout, Tiling};
use crate::{Result, dispatch};

/// Each list of row numbers stops here.
pub(super) const MAX_LISTED_ROWS: usize = 100_000;

/// Without true labels, what needs them has no meaning.
pub(super) struct Tally {
    pub rows: Count,
    pub label_allowed: Count,
    /// Before masking and after it.
    pub right: [Count; 2],
    pub prediction_forbidden: Count,
    /// Before masking and after it, over the rows whose true label is allowed.
    pub log_loss: [Total; 2],
    pub allowed_mass: Total,
    /// The log loss that a row gains from the recalibration fitted without its fold.
    pub headroom: Total,
    /// The logarithm of each fold's scale.
    pub log_scales: Vec<f64>,
    pub details: Details,
}

/// What has no interval.
#[derive(Default)]
pub(super) struct Details {
    pub n_infeasible: u64,
    /// Rows whose true label has no probability even without the mask.
    pub n_impossible: u64,
    /// Of the rows with each true label: all, the fixed, the broken, and those that forbid it.
    pub by_label: Vec<[u64; 4]>,
    pub broken_rows: Vec<usize>,
    pub label_forbidden_rows: Vec<usize>,
}

struct Job<'a> {
    scores: &'a Scores<'a>,
    labels: Option<&'a View<'a>>,
    allowed: &'a Allowed<'a>,
    decoded: Option<&'a Decoded>,
    texts: &'a Texts,
    blocks: Blocks,
    folds: Folds<'a>,
    /// One for each fold, if there are labels.
    fits: Vec<Parameters>,
}

pub(super) fn tally(
    run: &Run,
    scores: &Scores,
    labels: Option<&View>,
    allowed: &Allowed,
    decoded: Option<&Decoded>,
    texts: &Texts,
    seed: u64,
) -> Result<Tally> {
    let folds = Folds::new(seed, texts);
    let samples = labels.map(|labels| folds.samples(scores, labels));
    let fits = (samples.iter().flatten())
        .map(|sample| fit(run, scores, sample))
        .collect::<Result<_>>()?;
    let (level, n_rows, n_labels) = (run.level, scores.view.n_rows(), scores.view.row_len());
    let workload = Layout::for_labels(n_labels).workload::<f64>(n_rows, n_labels, 12);
    let job = Job {
        scores,
        labels,
        allowed,
        decoded,
        texts,
        blocks: Blocks::new(workload, n_labels),
        folds,
        fits,
    };
    let parts = (job.blocks).run(
        run,
        |claims| dispatch!(level, simd => work(simd, &job, claims)),
    )?;

    let (sums, details): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let (
        [
            rows,
            label_allowed,
            right_before,
            right_after,
            prediction_forbidden,
        ],
        [loss_before, loss_after, allowed_mass, headroom],
    ) = Sums::merge(sums, texts).into_arrays();
    Ok(Tally {
        rows,
        label_allowed,
        right: [right_before, right_after],
        prediction_forbidden,
        log_loss: [loss_before, loss_after],
        allowed_mass,
        headroom,
        log_scales: job.fits.iter().map(|fit| fit[0]).collect(),
        details: details
            .into_iter()
            .reduce(Details::merge)
            .unwrap_or_default(),
    })
}

#[simd]
fn work<S: Isa>(simd: S, job: &Job, claims: &mut Claims) -> Result<(Sums, Details)> {
    let n_labels = job.scores.view.row_len();
    let tiling = Tiling::new(simd, Layout::for_labels(n_labels), n_labels);
    let mut reader = Reader::new(tiling, job.allowed);
    let mut weights = tiling.filled(0.0);
    let mut held_out = HeldOut::new(&tiling, job.folds, &job.fits);
    let mut recorder = Recorder::new(simd, job.blocks, job.texts, 5, 4);
    let mut details = Details {
        by_label: vec![[0; 4]; n_labels],
        ..Details::default()
    };
    for claim in claims {
        Reader::start(&mut reader, job.labels, &claim)?;
        let mut outcome = Reader::judge(&mut reader, job.scores, &claim)?;
        if let Some(decoded) = job.decoded {
            decoded.apply(&mut reader, &mut outcome, &claim);
        }
        details.n_infeasible += count(outcome.rejected);
        let (live, label_allowed) = (reader.live, reader.label_allowed);
        let ([before, after], [loss_before, loss_after]) = (outcome.right, outcome.log_loss);
        let mut gain = tiling.splat(0.0);
        if job.labels.is_some() {
            let (scores, label) = (&reader.scores, reader.label);
            let fit = held_out.for_tile(simd, &claim);
            let softmax = fit.softmax(&tiling, scores, outcome.top, label, &mut weights);
            // No recalibration helps a label of probability 0, so its row gains nothing.
            let possible = loss_before.lt(INFINITE);
            gain = possible.keep(loss_before - softmax.log_loss.min(INFINITE / 2.0));
            details.n_impossible += count(live & !possible);
            details.add_decisions(&reader, &outcome, &claim);
        }
        recorder.record(
            &claim,
            &[
                live,
                label_allowed,
                before,
                after,
                outcome.prediction_forbidden,
            ],
            &[
                (loss_before, label_allowed),
                (loss_after, label_allowed),
                (outcome.allowed_mass, live),
                (gain, live),
            ],
        );
    }
    Ok((recorder.finish(), details))
}

#[inline(always)]
fn count<S: Isa>(rows: Flags64<S>) -> u64 {
    rows.to_bits().count_ones().into()
}

impl Details {
    #[inline(always)]
    fn add_decisions<S: Isa>(&mut self, tile: &Reader<S>, outcome: &Outcome<S>, claim: &Claim) {
        let [before, after] = outcome.right;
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
        list_rows(&mut self.label_forbidden_rows, claim, forbidden);
    }

    fn merge(mut self, other: Self) -> Self {
        self.n_infeasible += other.n_infeasible;
        self.n_impossible += other.n_impossible;
        let counts = self.by_label.as_flattened_mut();
        for (own, count) in counts.iter_mut().zip(other.by_label.as_flattened()) {
            *own += count;
        }
        for (own, rows) in [
            (&mut self.broken_rows, other.broken_rows),
            (&mut self.label_forbidden_rows, other.label_forbidden_rows),
        ] {
            own.extend(rows);
            own.sort();
            own.truncate(MAX_LISTED_ROWS);
        }
        self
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
