//! Trials on a user's rows, and the sums from which the error of having only those rows follows.
//!
//! A row moves a figure in two ways. As a test row it adds its own loss: sums over random groups of
//! rows give that variance. As a training row it changes the students: pairs of disjoint training
//! sets give that variance, and its covariance with the first. docs/theory/methods.md derives both.

use rustc_hash::FxHashMap;

use super::students::{Both, Measures, Students};
use super::summary::with_difference;
use super::{Experiment, Measure, N_GROUPS, Summary};
use crate::loss::TILE_ROWS;
use crate::random::Key;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::{Result, ensure};

/// The first trials all fit a pair of training sets besides their own, and later ones at this
/// interval, as an error needs less precision than a mean.
const FIRST_PAIRS: u64 = 32;
const PAIR_INTERVAL: u64 = 4;
/// A pair is tested on as many rows as it was trained on, but on this many if there are.
const MIN_PAIR_TEST_ROWS: usize = 256;

/// One row after another. The features are finite, and every mask allows some label.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    pub features: &'a [f64],
    pub labels: &'a [u32],
    pub allowed: &'a [bool],
}

/// For each measure, the rows that count in it, with their losses.
type Losses = Measures<Vec<(usize, Both<f64>)>>;

impl Dataset<'_> {
    pub fn n_rows(&self) -> usize {
        self.labels.len()
    }

    /// The size of each training set of a pair. A third of the rows is left to test them on.
    pub(super) fn pair_rows(&self, n_train: usize) -> usize {
        n_train.min(self.n_rows() / 3)
    }

    pub(super) fn check(&self, experiment: &Experiment) -> Result<()> {
        let (n, settings) = (self.n_rows(), &experiment.settings);
        ensure!(
            self.features.len() == n * settings.n_features
                && self.allowed.len() == n * settings.n_labels
                && (self.labels.iter()).all(|&label| (label as usize) < settings.n_labels),
            "the arrays of the Dataset don't fit together: make it again"
        );
        ensure!(
            experiment.n_train + experiment.n_test.max(1) <= n,
            "n_train = {} leaves no rows to test on, as the Dataset has {n}: lower it",
            experiment.n_train
        );
        Ok(())
    }

    pub(super) fn trial<S: Isa>(
        &self,
        students: &mut Students<S>,
        key: Key,
        trial: u64,
        summary: &mut Summary,
    ) -> Result<()> {
        let (n_train, n_test) = (students.experiment.n_train, students.experiment.n_test);
        let [group_key, trial_key, pair_key] = [0, 1, 2].map(|part| key.child(part));
        let rows = self.choose_rows(students, trial_key.child(trial), n_train + n_test)?;
        summary.n_unconverged += self.fit(students, &rows[..n_train])?;
        let losses = self.losses(students, &rows[n_train..])?;
        for (measure, losses) in summary.measures.iter_mut().zip(losses) {
            add_test_rows(measure, &losses, group_key);
        }
        if trial < FIRST_PAIRS || trial.is_multiple_of(PAIR_INTERVAL) {
            self.fit_pair(students, pair_key.child(trial), summary)?;
        }
        Ok(())
    }

    /// Each half of the pair is tested on rows that neither has seen, and on the other half.
    fn fit_pair<S: Isa>(
        &self,
        students: &mut Students<S>,
        key: Key,
        summary: &mut Summary,
    ) -> Result<()> {
        let size = self.pair_rows(students.experiment.n_train);
        let count = (2 * size + size.max(MIN_PAIR_TEST_ROWS)).min(self.n_rows());
        let rows = self.choose_rows(students, key, count)?;
        let (first, second, unseen) = (&rows[..size], &rows[size..2 * size], &rows[2 * size..]);
        let mut tested = Vec::new();
        for (own, other) in [(first, second), (second, first)] {
            self.fit(students, own)?;
            tested.push([
                self.losses(students, unseen)?,
                self.losses(students, other)?,
            ]);
        }
        for (i, measure) in summary.measures.iter_mut().enumerate() {
            let [unseen, crossed] = [0, 1].map(|on| [0, 1].map(|half| &tested[half][on][i][..]));
            add_pair(measure, unseen, crossed);
        }
        Ok(())
    }

    /// The start of a Fisher–Yates shuffle, which keeps only the places that it has changed.
    fn choose_rows<S: Isa>(
        &self,
        students: &Students<S>,
        key: Key,
        count: usize,
    ) -> Result<Vec<usize>> {
        let mut moved = FxHashMap::with_capacity_and_hasher(count, Default::default());
        let mut choose = |i: usize| {
            students.check_interrupt(i)?;
            let bits = u128::from(key.child(i as u64).bits());
            let place = i + ((bits * (self.n_rows() - i) as u128) >> 64) as usize;
            let displaced = moved.remove(&i).unwrap_or(i);
            Ok(match place == i {
                true => displaced,
                false => moved.insert(place, displaced).unwrap_or(place),
            })
        };
        (0..count).map(&mut choose).collect()
    }

    fn fit<S: Isa>(&self, students: &mut Students<S>, rows: &[usize]) -> Result<u64> {
        let settings = &students.experiment.settings;
        let (d, k, own) = (settings.n_features, settings.n_labels, &mut students.rows);
        own.clear();
        for &row in rows {
            own.features.extend(&self.features[row * d..][..d]);
            own.labels.push(self.labels[row]);
            own.allowed.extend(&self.allowed[row * k..][..k]);
        }
        students.fit()
    }

    /// A row whose label is forbidden is left out of a measure in which that costs infinity,
    /// whatever the scores.
    fn losses<S: Isa>(&self, students: &mut Students<S>, rows: &[usize]) -> Result<Losses> {
        let k = students.experiment.settings.n_labels;
        let (counts_forbidden, mut losses) = (counts_forbidden(students)?, Losses::default());
        for (i, rows) in rows.chunks(TILE_ROWS).enumerate() {
            students.check_interrupt(i * TILE_ROWS)?;
            load(students, self, rows);
            let values = [students.losses(0)?.to_vec(), students.losses(1)?.to_vec()];
            for (lane, &row) in rows.iter().enumerate() {
                let is_allowed = self.allowed[row * k + self.labels[row] as usize];
                for (measure, &counts) in counts_forbidden.iter().enumerate() {
                    if is_allowed || counts {
                        let both = [0, 1].map(|j| values[j][measure].as_slice()[lane]);
                        losses[measure].push((row, both));
                    }
                }
            }
        }
        Ok(losses)
    }
}

/// Whether each measure is finite for a forbidden label.
#[simd]
fn counts_forbidden<S: Isa>(students: &mut Students<S>) -> Result<Vec<bool>> {
    let (simd, tile) = (students.token(), &mut students.tile);
    tile.scores.fill(F64::splat(simd, 0.0));
    tile.set_labels(F64::splat(simd, 0.0));
    tile.allowed.fill(Flags64::splat(simd, true));
    tile.allowed[0] = Flags64::splat(simd, false);
    let losses = students.losses_of_scores()?.iter();
    Ok(losses.map(|loss| loss.as_slice()[0].is_finite()).collect())
}

/// The last row fills any spare lanes.
#[simd]
fn load<S: Isa>(students: &mut Students<S>, dataset: &Dataset, rows: &[usize]) {
    let (simd, tile, x) = (
        students.token(),
        &mut students.tile,
        &mut students.features[1..],
    );
    let (d, k) = (x.len(), tile.allowed.len());
    let rows: [usize; TILE_ROWS] = std::array::from_fn(|lane| rows[lane.min(rows.len() - 1)]);
    for (j, column) in x.iter_mut().enumerate() {
        *column = F64::load(simd, &rows.map(|row| dataset.features[row * d + j]));
    }
    tile.set_labels(F64::load(simd, &rows.map(|row| dataset.labels[row].into())));
    for (j, allowed) in tile.allowed.iter_mut().enumerate() {
        let flags = rows.iter().rev().map(|row| dataset.allowed[row * k + j]);
        *allowed = Flags64::from_bits(simd, flags.fold(0, |bits, x| bits << 1 | u64::from(x)));
    }
}

fn mean(losses: &[(usize, Both<f64>)]) -> Both<f64> {
    [0, 1].map(|j| losses.iter().map(|(_, both)| both[j]).sum::<f64>() / losses.len() as f64)
}

fn add_test_rows(measure: &mut Measure, losses: &[(usize, Both<f64>)], group_key: Key) {
    if losses.is_empty() {
        return;
    }
    let mut groups = [[0.0; 3]; N_GROUPS];
    for &(row, [inference, training]) in losses {
        let sums = &mut groups[group_key.child(row as u64).bits() as usize % N_GROUPS];
        *sums = [sums[0] + 1.0, sums[1] + inference, sums[2] + training];
    }
    measure.add_trial(mean(losses));
    measure.add_groups(groups.map(|sums| sums.map(|sum| sum / losses.len() as f64)));
}

/// Adds unbiased estimates of the variance of a training set's risk, and of that risk's covariance
/// with the set's own mean loss as test rows.
fn add_pair(
    measure: &mut Measure,
    unseen: [&[(usize, Both<f64>)]; 2],
    crossed: [&[(usize, Both<f64>)]; 2],
) {
    let n = unseen[0].len() as f64;
    if n < 2.0 || crossed.iter().any(|losses| losses.is_empty()) {
        return;
    }
    let [on_second, on_first] = crossed.map(|losses| with_difference(mean(losses)));
    measure.add_pair([0, 1, 2].map(|figure| {
        let (mut sum, mut squares) = (0.0, 0.0);
        for (first, second) in unseen[0].iter().zip(unseen[1]) {
            let gap = with_difference(first.1)[figure] - with_difference(second.1)[figure];
            (sum, squares) = (sum + gap, squares + gap * gap);
        }
        // Products of two different rows have none of the test rows' own noise.
        let variance = (sum * sum - squares) / (2.0 * n * (n - 1.0));
        let cross = sum / n * (on_first[figure] - on_second[figure]) / 2.0;
        [variance, variance + cross]
    }));
}
