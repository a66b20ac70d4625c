//! Confidence intervals. Where the rows can't give one, it spans all that the figure could be.

use std::ops::RangeInclusive;

use super::spread::{Spread, Uncertainty};
use crate::stats::{student_quantile, wilson_interval};

pub(super) type Bounds = RangeInclusive<f64>;

pub(super) const ANY: Bounds = f64::NEG_INFINITY..=f64::INFINITY;
pub(super) const NON_NEGATIVE: Bounds = 0.0..=f64::INFINITY;
pub(super) const SHARE: Bounds = 0.0..=1.0;
pub(super) const SIGNED_SHARE: Bounds = -1.0..=1.0;

/// Cochran's rule: up to this skewness of a mean, Student's interval holds.
const HARMLESS_SKEWNESS: f64 = 0.2;
/// A sample shows only part of a long tail's skewness. Simulations of log losses set this factor.
const SKEWNESS_FACTOR: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub(super) fn spanning(value: f64, bounds: Bounds) -> Self {
        let (low, high) = bounds.into_inner();
        Self { value, low, high }
    }

    pub(super) fn exactly(value: f64) -> Self {
        Self::spanning(value, value..=value)
    }

    /// 1 or −1 if the whole interval lies on that side of 0.
    pub(super) fn sign(self) -> i8 {
        i8::from(self.low > 0.0) - i8::from(self.high < 0.0)
    }

    fn widened(self, low: f64, high: f64) -> Self {
        Self::spanning(self.value, self.low.min(low)..=self.high.max(high))
    }

    fn within(self, bounds: Bounds) -> Self {
        let (low, high) = bounds.into_inner();
        Self::spanning(self.value, self.low.max(low)..=self.high.min(high))
    }
}

/// What a sample can't rule out: a few rows that lie this far below its mean, or above it.
#[derive(Clone, Copy)]
pub(super) struct Unseen {
    pub below: f64,
    pub above: f64,
    /// The number of independent rows that would have shown them.
    pub n_trials: f64,
}

/// The chance that an interval misses.
#[derive(Clone, Copy)]
pub(super) struct Level(f64);

pub(super) const USUAL: Level = Level(0.05);

impl Level {
    /// For so many intervals that all hold at once, by Bonferroni's inequality.
    pub fn shared_by(self, n_intervals: usize) -> Self {
        Self(self.0 / n_intervals as f64)
    }

    /// Whether a fair coin seldom falls the same way so many times.
    pub fn rejects_run(self, length: f64) -> bool {
        libm::exp2(1.0 - length) < self.0
    }

    /// The difference of two rates on the same rows, with Bonett and Price's (2012) interval.
    pub fn paired_rates(self, spread: &Spread) -> Interval {
        let (value, z) = (spread.mean, self.quantile(f64::INFINITY));
        let Some(n) = self.n_trials(spread) else {
            return Interval::spanning(value, SIGNED_SHARE);
        };
        let n_discordant = (spread.variance + value * value) * n;
        let centre = value * n / (n + 2.0);
        let radius = z * (((n_discordant + 2.0) / (n + 2.0) - centre * centre) / (n + 2.0)).sqrt();
        let mut interval = Interval::exactly(value).widened(centre - radius, centre + radius);
        // On a few rows that all go one way, it would rule out 0 where McNemar's test does not.
        if (value * n).abs() <= z * n_discordant.sqrt() {
            interval = interval.widened(0.0, 0.0);
        }
        self.for_skewed_texts(interval, spread).within(SIGNED_SHARE)
    }

    /// Student's interval, but longer on the side of a long tail or of unseen rows.
    pub fn mean(self, spread: &Spread, unseen: Unseen, bounds: Bounds) -> Interval {
        let (value, mut error) = (spread.mean, spread.of_texts.unwrap_or(spread.of_rows));
        if !error.is_known {
            return Interval::spanning(value, bounds);
        }
        error.stderr = error.stderr.max(spread.of_rows.stderr);
        // Rows that make up a smaller share than this are too often missing from a sample.
        let share = libm::log(2.0 / self.0) / unseen.n_trials.min(spread.n_effective());
        // Rows that are all alike say nothing of those that differ.
        let least = if spread.variance == 0.0 { 1.0 } else { 0.0 };
        let [below, above] = [unseen.below, unseen.above].map(|x| share * x.max(least));
        let interval = self.student(value, error);
        interval
            .widened(value - below, value + above)
            .within(bounds)
    }

    /// The long side is that of a score interval, for a variance that grows with the mean.
    fn student(self, value: f64, error: Uncertainty) -> Interval {
        let t = self.quantile(error.n_units - 1.0);
        let radius = |skewness: f64| {
            let shift = SKEWNESS_FACTOR * (skewness - HARMLESS_SKEWNESS).max(0.0) * t / 2.0;
            t * error.stderr * (shift + (1.0 + shift * shift).sqrt())
        };
        let (below, above) = (radius(-error.skewness), radius(error.skewness));
        Interval::spanning(value, value - below..=value + above)
    }

    /// A rate's own interval knows the skewness of rows, but not that of a few unusual texts.
    fn for_skewed_texts(self, interval: Interval, spread: &Spread) -> Interval {
        match spread
            .of_texts
            .map(|x| (x.skewness, self.student(spread.mean, x)))
        {
            Some((skewness, x)) if skewness > 0.0 => interval.widened(x.value, x.high),
            Some((_, x)) => interval.widened(x.low, x.value),
            None => interval,
        }
    }

    /// Korn and Graubard's (1998) number of trials, which pays for an error that is estimated.
    fn n_trials(self, spread: &Spread) -> Option<f64> {
        match spread.of_texts {
            None => (spread.n_rows > 0.0).then_some(spread.n_rows),
            Some(texts) if !texts.is_known => None,
            Some(_) if spread.variance == 0.0 => Some(spread.n_effective()),
            Some(texts) => {
                let ratio = self.quantile(f64::INFINITY) / self.quantile(texts.n_units - 1.0);
                Some(spread.n_effective() * ratio * ratio)
            }
        }
    }

    fn quantile(self, degrees: f64) -> f64 {
        student_quantile(1.0 - self.0 / 2.0, degrees.max(1.0))
    }
}

/// Wilson's interval.
pub(super) fn rate(spread: &Spread) -> Interval {
    let (value, z) = (spread.mean, USUAL.quantile(f64::INFINITY));
    let Some(n) = USUAL.n_trials(spread) else {
        return Interval::spanning(value, SHARE);
    };
    // Undoes the rounding of the mean, so that a whole number of events stays whole.
    let n_events = (value * spread.n_rows).round() * (n / spread.n_rows);
    let [low, high] = wilson_interval(n_events.min(n), n, z, Some(USUAL.0));
    let interval = Interval::spanning(value, low..=high);
    USUAL.for_skewed_texts(interval, spread).within(SHARE)
}
