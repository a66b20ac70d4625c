//! The sums of some trials, and the means and errors that follow from them.

use super::students::Both;
use crate::math::ExactSum;
use crate::stats::{Moments, StandardError, Support, student_quantile};
use crate::{Result, ensure};

/// A data set's rows fall at random into this many groups.
pub const N_GROUPS: usize = 64;
/// With fewer, the skew of the trials' values makes Student's interval too short.
const MIN_TRIALS: u64 = 10;
/// The variance across rows is in doubt if one group has this share of it.
const RARE_SHARE: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Summary {
    pub n_trials: u64,
    /// Of the trials' fits, which are two each.
    pub n_unconverged: u64,
    /// Of the data set, and of each training set of a pair. 0 for a teacher.
    pub n_rows: u64,
    pub n_pair_rows: u64,
    /// The loss under the mask, the loss without it, and any judge.
    pub measures: Vec<Measure>,
}

#[derive(Clone, Debug)]
pub struct Measure {
    /// The size of an ordinary loss.
    pub scale: f64,
    /// Of masking at inference, of training with the mask, and of the first less the second.
    pub figures: [Figure; 3],
    /// Whether any term of a sum was left out, as it was not finite.
    pub overflowed: bool,
    /// For each group of a data set's rows, its share of each trial's test rows, and its part of
    /// each student's mean loss.
    pub groups: Vec<[ExactSum; 3]>,
    pub n_pairs: u64,
}

#[derive(Clone, Debug)]
pub struct Figure {
    /// Over the trials with a finite value, as is `range`.
    pub moments: Moments,
    pub range: [f64; 2],
    /// The sum of the other values: 0, an infinity or NaN.
    pub infinite: f64,
    /// Over the pairs of training sets: the variance and the covariance.
    pub pair_sums: [ExactSum; 2],
}

pub(super) fn with_difference([inference, training]: Both<f64>) -> [f64; 3] {
    [inference, training, inference - training]
}

impl Summary {
    pub(super) fn new(scales: &[f64], n_rows: u64, n_pair_rows: u64) -> Self {
        let figure = Figure {
            moments: Moments::default(),
            range: [f64::INFINITY, f64::NEG_INFINITY],
            infinite: 0.0,
            pair_sums: Default::default(),
        };
        let measure = |&scale| Measure {
            scale,
            figures: std::array::from_fn(|_| figure.clone()),
            overflowed: false,
            groups: vec![Default::default(); if n_rows > 0 { N_GROUPS } else { 0 }],
            n_pairs: 0,
        };
        Self {
            n_trials: 0,
            n_unconverged: 0,
            n_rows,
            n_pair_rows,
            measures: scales.iter().map(measure).collect(),
        }
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        let shape = |x: &Self| (x.n_rows, x.n_pair_rows, x.measures.len());
        ensure!(
            shape(self) == shape(&other),
            "summaries of different experiments can't be added"
        );
        self.n_trials += other.n_trials;
        self.n_unconverged += other.n_unconverged;
        for (own, other) in self.measures.iter_mut().zip(other.measures) {
            own.merge(other);
        }
        Ok(())
    }

    /// A figure's mean, its standard error, and the ends of its 95% interval.
    pub fn estimate(&self, measure: &Measure, number: usize) -> [f64; 4] {
        let figure = &measure.figures[number];
        let (n, mean) = (figure.moments.count, figure.moments.mean());
        if figure.infinite != 0.0 {
            return [
                figure.infinite,
                f64::INFINITY,
                f64::NEG_INFINITY,
                f64::INFINITY,
            ];
        }
        if n < 2 {
            return [mean, f64::NAN, f64::NEG_INFINITY, f64::INFINITY];
        }
        // Masks that forbid nothing make the students equal, which is no rare sample.
        if number == 2 && (self.measures.iter()).all(|x| x.figures[2].range == [0.0; 2]) {
            return [0.0; 4];
        }
        let (mut stderr, mut degrees) = (measure.error_of_trials(figure), n - 1);
        if self.n_rows > 0 {
            stderr = libm::hypot(stderr, self.error_of_rows(measure, number));
            degrees = degrees.min(N_GROUPS as u64 - 1).min(self.n_rows - 1);
        }
        let margin = match n < MIN_TRIALS {
            true => f64::INFINITY,
            false => stderr * student_quantile(0.975, degrees as f64),
        };
        [mean, stderr, mean - margin, mean + margin]
    }

    /// The error that no number of trials removes. It errs on the large side.
    fn error_of_rows(&self, measure: &Measure, number: usize) -> f64 {
        if measure.overflowed || measure.n_pairs == 0 {
            return f64::INFINITY;
        }
        let pair_sums = measure.figures[number].pair_sums.each_ref();
        let [variance, covariance] = pair_sums.map(|sum| sum.divided_by(measure.n_pairs).max(0.0));
        let share = self.n_pair_rows as f64 / self.n_rows as f64;
        let as_training_rows = (share * (variance + 2.0 * covariance)).sqrt();
        let as_test_rows = measure.error_of_test_rows(number, self.n_rows as f64);
        libm::hypot(as_test_rows, as_training_rows)
    }
}

impl Measure {
    pub(super) fn add_trial(&mut self, values: Both<f64>) {
        for (figure, value) in self.figures.iter_mut().zip(with_difference(values)) {
            if !value.is_finite() {
                figure.infinite += value;
                continue;
            }
            figure.moments.count += 1;
            figure.moments.sum.add_scaled(value, 0);
            figure.moments.squares.add_product(1, value, value, 0);
            figure.widen([value + 0.0; 2]);
        }
    }

    pub(super) fn add_groups(&mut self, terms: [[f64; 3]; N_GROUPS]) {
        self.overflowed |= !add_finite(self.groups.iter_mut().flatten(), terms.as_flattened());
    }

    pub(super) fn add_pair(&mut self, terms: [[f64; 2]; 3]) {
        let sums = self.figures.iter_mut().flat_map(|x| &mut x.pair_sums);
        self.overflowed |= !add_finite(sums, terms.as_flattened());
        self.n_pairs += 1;
    }

    fn merge(&mut self, other: Self) {
        self.overflowed |= other.overflowed;
        self.n_pairs += other.n_pairs;
        let groups = other.groups.into_iter().flatten();
        for (own, other) in self.groups.iter_mut().flatten().zip(groups) {
            *own += other;
        }
        for (own, other) in self.figures.iter_mut().zip(other.figures) {
            own.moments.merge(other.moments);
            own.widen(other.range);
            own.infinite += other.infinite;
            for (own, other) in own.pair_sums.iter_mut().zip(other.pair_sums) {
                *own += other;
            }
        }
    }

    /// A trial's value is itself a mean, so with few trials Student's distribution serves.
    fn error_of_trials(&self, figure: &Figure) -> f64 {
        let (moments, [low, high]) = (&figure.moments, figure.range);
        let (stderr, reach) = (
            moments.stderr(),
            (high - moments.mean()).max(moments.mean() - low),
        );
        let n = moments.count as f64;
        let largest = self.figures[0].range[1].max(self.figures[1].range[1]);
        let checked = StandardError::checked(stderr, n, reach, self.scale);
        match checked.support {
            Support::TooFew => stderr,
            // Where one trial stands out, an unseen one may be as far off as the students' largest
            // error. The loss's scale is for single rows, and far too large for their mean.
            _ if checked.value.is_finite() && largest > 0.0 => {
                let with_unseen = StandardError::with_unseen(stderr, n, reach.max(largest));
                checked.value.min(with_unseen)
            }
            _ => checked.value,
        }
    }

    /// The cluster-robust error of a ratio, with room for a few rows unlike any in the data set.
    fn error_of_test_rows(&self, number: usize, n_rows: f64) -> f64 {
        let moments = &self.figures[number].moments;
        let (mean, mut norm, mut largest) = (moments.mean(), 0.0, 0.0);
        for sums in &self.groups {
            let [share, parts @ ..] = sums.each_ref().map(|sum| sum.divided_by(moments.count));
            let residual = with_difference(parts)[number] - share * mean;
            (norm, largest) = (libm::hypot(norm, residual), residual.abs().max(largest));
        }
        let is_rare = largest > RARE_SHARE.sqrt() * norm;
        let distance = self.scale.max(if is_rare { largest * n_rows } else { 0.0 });
        let stderr = norm * (N_GROUPS as f64 / (N_GROUPS - 1) as f64).sqrt();
        StandardError::with_unseen(stderr, n_rows, distance)
    }
}

impl Figure {
    fn widen(&mut self, [low, high]: [f64; 2]) {
        self.range = [self.range[0].min(low), self.range[1].max(high)];
    }
}

/// Adds each term to its sum, if all are finite.
fn add_finite<'a>(sums: impl Iterator<Item = &'a mut ExactSum>, terms: &[f64]) -> bool {
    let are_finite = terms.iter().all(|term| term.is_finite());
    if are_finite {
        (sums.zip(terms)).for_each(|(sum, &term)| sum.add_scaled(term, 0));
    }
    are_finite
}
