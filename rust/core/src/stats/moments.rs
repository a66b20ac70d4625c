//! Means and standard errors, from exact sums.

use crate::math::{ExactSum, rounded_ratio};

/// With fewer values, the mean of a skewed figure is too far from normal.
const MIN_VALUES: f64 = 30.0;
/// The variance is in doubt if one value has this share of the squared deviations.
const RARE_SHARE: f64 = 0.25;
/// A tail is heavy if one value has this share, and lies this many scales from the mean.
const HEAVY_SHARE: f64 = 0.1;
const HEAVY_DISTANCE: f64 = 20.0;
/// The values that a sample may have missed: with 95% confidence, at most three in n.
const UNSEEN_VALUES: f64 = 3.0;

/// The number of some finite values, their sum, and the sum of their squares.
#[derive(Clone, Debug, Default)]
pub struct Moments {
    pub count: u64,
    pub sum: ExactSum,
    pub squares: ExactSum,
}

impl Moments {
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    /// NaN without values.
    pub fn mean(&self) -> f64 {
        self.sum.divided_by(self.count)
    }

    /// The sample's standard deviation over √n. NaN with fewer than two values.
    pub fn stderr(&self) -> f64 {
        let n = u128::from(self.count);
        if n < 2 {
            return f64::NAN;
        }
        let ((sum, sum_exponent), (squares, exponent)) =
            (self.sum.to_parts(), self.squares.to_parts());
        let lowest = exponent.min(2 * sum_exponent);
        let spread =
            ((squares * n) << (exponent - lowest)) - (sum.pow(2) << (2 * sum_exponent - lowest));
        if spread <= 0.into() {
            return 0.0;
        }
        // The variance may lie outside the range of floats, where its root doesn't.
        let half = (spread.bits() / 2) as i32;
        let variance = rounded_ratio(spread, -2 * half, num_bigint::BigInt::from(n * n) * (n - 1));
        libm::ldexp(variance.sqrt(), half + lowest / 2)
    }
}

/// How well a sample supports its own variance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Enough,
    /// There are too few values for any standard error.
    TooFew,
    /// The values are all equal, or vary mainly by a few of ordinary size.
    RareValues,
    /// A few huge values dominate, so that larger ones are to be expected.
    HeavyTail,
}

/// A standard error that can be believed, which is infinite where there is none.
#[derive(Clone, Copy, Debug)]
pub struct StandardError {
    pub value: f64,
    pub support: Support,
}

impl StandardError {
    pub const HEAVY_TAIL: Self = Self {
        value: f64::INFINITY,
        support: Support::HeavyTail,
    };

    /// Takes a sample's standard error as it is.
    pub fn plain(value: f64) -> Self {
        let support = Support::Enough;
        Self { value, support }
    }

    /// From the plain `stderr` of `n` values, none of which is further than `reach` from their
    /// mean. `scale` is the size of an ordinary value.
    pub fn checked(stderr: f64, n: f64, reach: f64, scale: f64) -> Self {
        if n < MIN_VALUES {
            let value = if n < 2.0 { f64::NAN } else { f64::INFINITY };
            let support = Support::TooFew;
            return Self { value, support };
        }
        let share = match stderr > 0.0 {
            true => (reach / stderr) * (reach / stderr) / (n * (n - 1.0)),
            false => 1.0,
        };
        if share > HEAVY_SHARE && reach > HEAVY_DISTANCE * scale {
            return Self::HEAVY_TAIL;
        }
        if share <= RARE_SHARE {
            return Self::plain(stderr);
        }
        // One or two values say nothing of the size of the next.
        let distance = if share > 0.5 { reach.max(scale) } else { reach };
        Self {
            value: Self::with_unseen(stderr, n, distance),
            support: Support::RareValues,
        }
    }

    /// As if three more values lay at this distance from the mean.
    pub fn with_unseen(stderr: f64, n: f64, distance: f64) -> f64 {
        libm::hypot(stderr, distance * (UNSEEN_VALUES / (n * (n - 1.0))).sqrt())
    }
}
