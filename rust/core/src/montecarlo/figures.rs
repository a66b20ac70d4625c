//! The figures that a summary gives.

use super::Summary;
use super::histogram::N_BINS;
use crate::stats::{StandardError, Support, wilson_interval};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    Unconstrained,
    Constrained,
    Gap,
}

impl Figure {
    pub const ALL: [Self; 3] = [Self::Unconstrained, Self::Constrained, Self::Gap];
}

impl Summary {
    /// The instances whose u and c are finite. The means leave out all others.
    pub fn n_finite(&self) -> u64 {
        self.moments[0].count
    }

    pub fn mean(&self, figure: Figure) -> f64 {
        self.moments[figure as usize].mean()
    }

    /// The Monte-Carlo error of the mean.
    pub fn stderr(&self, figure: Figure) -> StandardError {
        let own = self.own_stderr(figure);
        // The tail of u is in c and the gap too, whether or not its instances were masked so.
        let inherits = figure != Figure::Unconstrained
            && self.reach(figure) != Some(0.0)
            && self.own_stderr(Figure::Unconstrained).support == Support::HeavyTail;
        if inherits {
            StandardError::HEAVY_TAIL
        } else {
            own
        }
    }

    fn own_stderr(&self, figure: Figure) -> StandardError {
        let plain = self.moments[figure as usize].stderr();
        match self.reach(figure) {
            Some(reach) if !(self.basis.n_rows == 1 && self.row_decides(figure)) => {
                StandardError::checked(plain, self.n_finite() as f64, reach, self.basis.scale)
            }
            _ => StandardError::plain(plain),
        }
    }

    /// The largest distance of a value from the mean.
    fn reach(&self, figure: Figure) -> Option<f64> {
        let ([low, high], mean) = (self.ranges?[figure as usize], self.mean(figure));
        Some((high - mean).max(mean - low).min(f64::MAX))
    }

    pub fn row_decides(&self, figure: Figure) -> bool {
        self.basis.row_decides[usize::from(figure != Figure::Unconstrained)]
    }

    /// The standard error of the gap as if three more instances had the loss's scale or the largest
    /// gap so far, so that a run doesn't stop before it has seen any. Times √(n (n − 1)), it never
    /// falls as instances are added.
    pub fn cautious_stderr(&self) -> f64 {
        let [low, high] = self.ranges.map_or([0.0; 2], |ranges| ranges[2]);
        let distance = self.basis.scale.max(high).max(-low);
        StandardError::with_unseen(self.moments[2].stderr(), self.n_finite() as f64, distance)
    }

    /// The number of independent values that `n` instances are worth, as an estimate for other rows
    /// and masks like the user's. None if the figure draws on at most one of each.
    pub(super) fn n_effective(&self, figure: Figure, n: u64) -> Option<f64> {
        let n_masks = self.basis.n_masks * u64::from(figure != Figure::Unconstrained);
        let tables = [self.basis.n_rows, n_masks].into_iter().filter(|&n| n > 1);
        let weight: f64 = tables.map(|n| 1.0 / (n - 1) as f64).sum();
        (weight > 0.0).then(|| 1.0 / (weight + 1.0 / n as f64))
    }

    /// The standard error for other rows and masks like the user's. Unless the row decides the
    /// figure, it is an upper bound, as it takes all of the variance for that among the rows.
    pub fn stderr_across_rows(&self, figure: Figure) -> f64 {
        let within = self.stderr(figure).value;
        let n_effective = self.n_effective(figure, self.n_finite());
        let Some(n) = n_effective.filter(|_| within.is_finite()) else {
            return within;
        };
        let plain = self.moments[figure as usize].stderr() * (self.n_finite() as f64 / n).sqrt();
        let Some(reach) = self.reach(figure) else {
            return plain;
        };
        // The most extreme of many random draws says nothing of how far the mean of a row lies.
        let reach = if self.row_decides(figure) { reach } else { 0.0 };
        let across = StandardError::checked(plain, (n + 1.0).max(2.0), reach, self.basis.scale);
        across.value.max(within)
    }

    /// See [`wilson_interval`].
    pub fn violation_interval(&self, z: f64, alpha: f64, across_rows: bool) -> [f64; 2] {
        let (count, n) = (self.n_violations as f64, self.n_samples as f64);
        match (self.n_effective(Figure::Gap, self.n_samples)).filter(|_| across_rows) {
            Some(trials) => wilson_interval(count / n * trials, trials, z, Some(alpha)),
            // A summary without ranges gives every interval and standard error in its plain form.
            None => wilson_interval(count, n, z, self.ranges.map(|_| alpha)),
        }
    }

    /// The counts of all gaps between the [`super::histogram_edges`].
    pub fn histogram(&self) -> [u64; N_BINS] {
        let narrow = self.gaps.histogram();
        std::array::from_fn(|bin| narrow[bin] + self.other_gaps[bin])
    }

    /// Whether every finite gap is in the narrow bins.
    pub fn has_quantiles(&self) -> bool {
        self.gaps.histogram().iter().sum::<u64>() == self.n_finite()
    }
}
