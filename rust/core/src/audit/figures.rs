//! The figures of an audit, with their intervals.

use std::cmp::Reverse;

use super::intervals::{ANY, Interval, NON_NEGATIVE, SHARE, USUAL, Unseen, rate};
use super::scores::Scores;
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

pub fn audit(
    run: &Run,
    scores: &Scores,
    labels: Option<&View>,
    allowed: &Allowed,
    texts: &Texts,
    seed: u64,
) -> Result<Audit> {
    let tally = tally(run, scores, labels, allowed, texts, seed)?;
    let forbidden = Spread::of_rate(&tally.prediction_forbidden, &tally.rows);
    let mass = Spread::of_mean(&tally.allowed_mass, &tally.rows);
    let unseen = Unseen {
        below: mass.mean,
        above: 1.0 - mass.mean,
        n_trials: forbidden.n_effective(),
    };
    Ok(Audit {
        prediction_forbidden_rate: rate(&forbidden),
        allowed_mass: USUAL.mean(&mass, unseen, SHARE),
        n_infeasible: tally.details.n_infeasible,
        with_labels: labels.map(|_| LabelFigures::new(tally)),
    })
}

impl LabelFigures {
    fn new(tally: Tally) -> Self {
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
    ) -> Self {
        let losses = [0, 1].map(|when| Spread::of_mean(&log_loss[when], label_allowed));
        let unseen = [0, 1].map(|when| {
            let accuracy = Spread::of_rate(&right[when], [rows, label_allowed][when]);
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
