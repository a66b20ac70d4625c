//! The figures of an audit, with their intervals.

use std::cmp::Reverse;

use super::decoding::TaggedSet;
use super::intervals::{ANY, Interval, NON_NEGATIVE, SHARE, USUAL, Unseen, rate};
use super::scores::Scores;
use super::sequence_figures::SequenceFigures;
use super::spread::Spread;
use super::sums::{Count, Total};
use super::tally::{Tally, tally};
use super::texts::Texts;
use crate::Result;
use crate::array::{Allowed, View};
use crate::driver::Run;

const MAX_LISTED_LABELS: usize = 10;
/// So many wrong rows show what errors cost, and no interval needs to allow for unseen ones.
const ENOUGH_ERRORS: f64 = 20.0;

pub struct Audit {
    pub prediction_forbidden_rate: Interval,
    pub allowed_mass: Interval,
    pub n_infeasible: u64,
    pub with_labels: Option<LabelFigures>,
}

/// The figures that need the true labels.
pub struct LabelFigures {
    pub standing: Standing,
    pub accuracy_change: Interval,
    pub span_f1_change: Option<Interval>,
    pub label_forbidden_rate: Interval,
    pub headroom: Interval,
    pub temperature: f64,
    pub n_fixed: u64,
    pub n_broken: u64,
    pub n_label_forbidden: u64,
    pub n_label_impossible: u64,
    pub labels_gaining: Vec<LabelChange>,
    pub labels_losing: Vec<LabelChange>,
    pub broken_rows: Vec<usize>,
    pub label_forbidden_rows: Vec<usize>,
}

/// One model's accuracy and log loss, each before masking and after it.
pub struct Standing {
    pub accuracy: [Interval; 2],
    pub log_loss: [Interval; 2],
    /// Under a chain with a scheme.
    pub span_f1: Option<[Interval; 2]>,
    /// Under a chain.
    pub n_invalid_before: Option<u64>,
    /// The errors that each log loss allows for.
    pub(super) unseen: [Unseen; 2],
}

/// What masking does to the rows with one true label.
pub struct LabelChange {
    pub label: usize,
    pub n_rows: u64,
    pub n_fixed: u64,
    pub n_broken: u64,
    pub n_label_forbidden: u64,
}

/// With `tagged`, there are labels, and the mask allows everything.
pub fn audit(
    run: &Run,
    scores: &Scores,
    labels: Option<&View>,
    allowed: &Allowed,
    tagged: Option<&TaggedSet>,
    texts: &Texts,
    seed: u64,
) -> Result<Audit> {
    let decoded = (tagged
        .zip(labels)
        .map(|(set, labels)| set.decode(run, scores, labels)))
    .transpose()?;
    let tally = tally(run, scores, labels, allowed, decoded.as_ref(), texts, seed)?;
    let forbidden = Spread::of_rate(&tally.prediction_forbidden, &tally.rows);
    let mass = Spread::of_mean(&tally.allowed_mass, &tally.rows);
    let mut audit = Audit {
        prediction_forbidden_rate: rate(&forbidden),
        allowed_mass: mean_share(&mass, forbidden.n_effective()),
        n_infeasible: tally.details.n_infeasible,
        with_labels: labels.map(|_| LabelFigures::new(tally, tagged.is_some())),
    };
    if let Some((set, decoded)) = tagged.zip(decoded) {
        SequenceFigures::new(set, &decoded).complete(&mut audit);
    }
    Ok(audit)
}

/// The mean of values from 0 to 1, of which `n_trials` may have missed a few at either end.
pub(super) fn mean_share(spread: &Spread, n_trials: f64) -> Interval {
    let unseen = Unseen {
        below: spread.mean,
        above: 1.0 - spread.mean,
        n_trials,
    };
    USUAL.mean(spread, unseen, SHARE)
}

impl LabelFigures {
    fn new(tally: Tally, has_chain: bool) -> Self {
        let Tally {
            rows,
            label_allowed,
            right,
            details,
            ..
        } = tally;
        let by_label = &details.by_label;
        let standing = Standing::new(
            &right,
            &tally.log_loss,
            &rows,
            &label_allowed,
            by_label.len(),
            has_chain,
        );
        let [n_fixed, n_broken] = [1, 2].map(|i| by_label.iter().map(|counts| counts[i]).sum());
        // A total gain is a log-likelihood ratio. If the model is calibrated, luck alone takes it
        // past ln(1 / α) with a chance of α at most: as much as unseen rows of one nat each.
        let luck = Unseen {
            below: 1.0,
            above: 1.0,
            ..standing.unseen[0]
        };
        let mean_log_scale = tally.log_scales.iter().sum::<f64>() / tally.log_scales.len() as f64;
        let change = Spread::of_rates(&right[1], &right[0], n_fixed, &rows);
        Self {
            standing,
            accuracy_change: USUAL.paired_rates(&change),
            span_f1_change: None,
            label_forbidden_rate: rate_outside(&label_allowed, &rows),
            headroom: USUAL.mean(&Spread::of_mean(&tally.headroom, &rows), luck, ANY),
            temperature: libm::exp(-mean_log_scale),
            n_fixed,
            n_broken,
            n_label_forbidden: rows.n - label_allowed.n,
            n_label_impossible: details.n_impossible,
            labels_gaining: most_changed(by_label, |x| x.n_fixed.saturating_sub(x.n_broken)),
            labels_losing: most_changed(by_label, |x| x.n_broken.saturating_sub(x.n_fixed)),
            broken_rows: details.broken_rows,
            label_forbidden_rows: details.label_forbidden_rows,
        }
    }
}

impl Standing {
    pub(super) fn new(
        right: &[Count],
        log_loss: &[Total],
        rows: &Count,
        label_allowed: &Count,
        n_labels: usize,
        has_chain: bool,
    ) -> Self {
        // Under a chain, some tags may be right even where the true sequence is forbidden.
        let may_be_right = [rows, if has_chain { rows } else { label_allowed }];
        let losses = [0, 1].map(|when| Spread::of_mean(&log_loss[when], label_allowed));
        let unseen = [0, 1].map(|when| {
            let accuracy = Spread::of_rate(&right[when], may_be_right[when]);
            let n_trials = accuracy.n_effective();
            let lacking = 1.0 - n_trials * (1.0 - accuracy.mean) / ENOUGH_ERRORS;
            Unseen {
                below: losses[when].mean,
                above: cost_of_error(losses[when].mean, n_labels) * lacking.max(0.0),
                n_trials,
            }
        });
        Self {
            accuracy: [0, 1].map(|when| rate(&Spread::of_rate(&right[when], rows))),
            log_loss: [0, 1].map(|when| match log_loss[when].is_infinite {
                true => Interval::exactly(f64::INFINITY),
                false => USUAL.mean(&losses[when], unseen[when], NON_NEGATIVE),
            }),
            span_f1: None,
            n_invalid_before: None,
            unseen,
        }
    }
}

/// The loss of a row like the average one, had one of its other labels been the true one. A
/// confident model's log loss comes from errors that a small sample may not hold.
fn cost_of_error(log_loss: f64, n_labels: usize) -> f64 {
    libm::log((n_labels.max(2) - 1) as f64) - libm::log(-libm::expm1(-log_loss))
}

/// The share of the rows that are not in `count`.
pub(super) fn rate_outside(count: &Count, rows: &Count) -> Interval {
    rate(&Spread::of_rates(rows, count, rows.n - count.n, rows))
}

fn most_changed(by_label: &[[u64; 4]], change: impl Fn(&LabelChange) -> u64) -> Vec<LabelChange> {
    let mut labels: Vec<_> = (by_label.iter().enumerate())
        .map(
            |(label, &[n_rows, n_fixed, n_broken, n_label_forbidden])| LabelChange {
                label,
                n_rows,
                n_fixed,
                n_broken,
                n_label_forbidden,
            },
        )
        .filter(|label| change(label) > 0)
        .collect();
    labels.sort_by_key(|label| Reverse(change(label)));
    labels.truncate(MAX_LISTED_LABELS);
    labels
}
