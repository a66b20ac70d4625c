//! Which rows are held out together, and which ones a recalibration is fitted to.

use super::INFINITE;
use super::reader::is_label;
use super::scores::Scores;
use super::texts::Texts;
use crate::array::View;
use crate::random::Key;

pub(super) const N_FOLDS: usize = 5;
/// The rows of a group go to the folds in turn, from a random one on. So a tile that has its rows
/// across the lanes meets only `N_FOLDS` patterns, and sorted rows are spread evenly.
const GROUP: usize = 8;
/// A sample holds about this many scores, within the bounds on its rows.
const SAMPLE_SCORES: usize = 1 << 23;
const SAMPLE_ROWS: (usize, usize) = (1 << 7, 1 << 15);

#[derive(Clone, Copy)]
pub(super) struct Folds<'a> {
    /// If any, whole texts are held out: a fit would else learn the biases of the texts it scores.
    pub texts: Option<&'a Texts>,
    turns: Key,
    picks: Key,
}

/// Rising row numbers, and their true labels.
#[derive(Default)]
pub(super) struct Sample {
    pub rows: Vec<usize>,
    pub labels: Vec<f64>,
}

impl<'a> Folds<'a> {
    pub fn new(seed: u64, texts: &'a Texts) -> Self {
        let key = Key::new(seed);
        Self {
            texts: (texts.count() > Some(1)).then_some(texts),
            turns: key.child(0),
            picks: key.child(1),
        }
    }

    /// The fold of a text if texts are held out, and else of a row.
    #[inline(always)]
    pub fn of_unit(self, unit: usize) -> usize {
        let first = self.turns.child((unit / GROUP) as u64).bits() % N_FOLDS as u64;
        (first as usize + unit % GROUP) % N_FOLDS
    }

    /// For each fold, rows of the others. One row is drawn from each of many equal stretches; one
    /// whose label is invalid or impossible says nothing of calibration, and is dropped.
    pub fn samples(self, scores: &Scores, labels: &View) -> [Sample; N_FOLDS] {
        let impossible = if scores.are_probs { 0.0 } else { -INFINITE };
        let scores = &scores.view;
        let (n_rows, n_labels) = (scores.n_rows(), scores.row_len());
        let n_drawn = (SAMPLE_SCORES / n_labels)
            .clamp(SAMPLE_ROWS.0, SAMPLE_ROWS.1)
            .min(n_rows);
        let boundary = |i: usize| (i as u128 * n_rows as u128 / n_drawn as u128) as usize;
        let mut samples: [Sample; N_FOLDS] = Default::default();
        for i in 0..n_drawn {
            let stretch = (boundary(i + 1) - boundary(i)) as u64;
            let row = boundary(i) + (self.picks.child(i as u64).bits() % stretch) as usize;
            let (mut label, mut score) = ([0.0], [f64::NEG_INFINITY]);
            labels.read(row, 0, &mut label);
            if is_label(label[0], n_labels) {
                scores.read(row, label[0] as usize, &mut score);
            }
            let own_fold = self.of_unit(self.texts.map_or(row, |texts| texts.of_row(row)));
            for (fold, sample) in samples.iter_mut().enumerate() {
                if fold != own_fold && score[0] > impossible {
                    sample.rows.push(row);
                    sample.labels.push(label[0]);
                }
            }
        }
        samples
    }
}
