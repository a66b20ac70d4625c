//! The difference of two runs with one seed, with its standard error from their groups.
//!
//! The groups are independent, and each holds the same instances of both runs. So the spread of
//! their differences gives the error of the whole, with 31 degrees of freedom.

use super::{Figure, Group, N_GROUPS, Summary};
use crate::stats::{StandardError, Support};

/// Among 32 normal values, one has this share of the squared deviations in 1 run in 300.
const OUTLIER_SHARE: f64 = 0.4;
/// Sums that differ by less than this share of their size differ by rounding alone.
const ROUNDING: f64 = 1e-12;

/// A mean of one run less that of another.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub mean: f64,
    pub stderr: f64,
    /// For other rows and masks like the user's, if either run draws from several.
    pub stderr_across_rows: Option<f64>,
}

/// One figure of one run.
struct Side {
    n: u64,
    mean: f64,
    /// The run's own standard error.
    stderr: f64,
    /// The size of an ordinary value.
    scale: f64,
    /// The size of the values whose rounding is in the sums.
    magnitude: f64,
    n_effective: Option<f64>,
    /// For each group, its sum and its count, both over `n`.
    shares: Vec<(f64, f64)>,
}

impl Side {
    /// `figure` is None for the violation rate.
    fn of(summary: &Summary, groups: &[Group], figure: Option<Figure>) -> Self {
        let n_all = summary.n_samples;
        let n = figure.map_or(n_all, |_| summary.n_finite());
        let share = |(i, group): (usize, &Group)| {
            let size = (n_all + (N_GROUPS - 1 - i) as u64) / N_GROUPS as u64;
            let [u, c] = group.sums.each_ref().map(|sum| sum.divided_by(n));
            let (sum, n_left_out) = match figure {
                Some(Figure::Unconstrained) => (u, group.n_infinite),
                Some(Figure::Constrained) => (c, group.n_infinite),
                Some(Figure::Gap) => (c - u, group.n_infinite),
                None => (group.n_violations as f64 / n as f64, 0),
            };
            (sum, size.saturating_sub(n_left_out) as f64 / n as f64)
        };
        let rate = Self {
            n,
            mean: summary.n_violations as f64 / n as f64,
            stderr: 0.5,
            scale: 1.0,
            magnitude: 0.0,
            n_effective: summary.n_effective(figure.unwrap_or(Figure::Gap), n),
            shares: groups.iter().enumerate().map(share).collect(),
        };
        let Some(figure) = figure else {
            return rate;
        };
        let errors = [Figure::Unconstrained, Figure::Constrained].map(|own| summary.mean(own));
        Self {
            mean: summary.mean(figure),
            stderr: summary.stderr(figure).value,
            scale: summary.basis.scale,
            magnitude: summary.basis.scale.max(errors[0]).max(errors[1]),
            ..rate
        }
    }
}

/// Of u, c, the gap and the violation rate, for two runs of one size with their groups.
///
/// `is_same` says whether their settings give each instance the same u, and the same c too.
pub fn differences(runs: [(&Summary, &[Group]); 2], is_same: [bool; 2]) -> [Difference; 4] {
    let [u, c, gap] = Figure::ALL.map(Some);
    [u, c, gap, None].map(|figure| {
        let [a, b] = runs.map(|(summary, groups)| Side::of(summary, groups, figure));
        let mean = a.mean - b.mean;
        let is_zero = is_same[usize::from(figure != u)] && mean == 0.0 && a.shares == b.shares;
        let stderr = if is_zero { 0.0 } else { paired_stderr(&a, &b) };
        let n_effective = [&a, &b].into_iter().filter_map(|side| side.n_effective);
        Difference {
            mean,
            stderr,
            stderr_across_rows: (n_effective.reduce(f64::min)).map(|n_rows| match is_zero {
                true => 0.0,
                false => across_rows(&a, &b, stderr, n_rows),
            }),
        }
    })
}

fn paired_stderr(a: &Side, b: &Side) -> f64 {
    let (n, scale) = (a.n.min(b.n) as f64, a.scale.max(b.scale));
    // It is infinite for a heavy tail, which pairing can't be trusted to cancel.
    let upper_bound = a.stderr + b.stderr;
    let own = StandardError::checked(1.0, n, 0.0, scale);
    if own.support == Support::TooFew {
        return own.value;
    } else if upper_bound.is_infinite() {
        return upper_bound;
    }
    let (mut norm, mut largest, mut n_differing) = (0.0, 0.0f64, 0);
    for (&(sum_a, count_a), &(sum_b, count_b)) in a.shares.iter().zip(&b.shares) {
        let deviation = (sum_a - a.mean * count_a) - (sum_b - b.mean * count_b);
        (norm, largest) = (libm::hypot(norm, deviation), largest.max(deviation.abs()));
        let rounding = ROUNDING * a.magnitude.max(b.magnitude) * count_a;
        n_differing += usize::from((sum_a - sum_b).abs() > rounding);
    }
    let n_groups = n.min(N_GROUPS as f64);
    let plain = norm * (n_groups / (n_groups - 1.0)).sqrt();
    let share = match n_differing {
        0 => 1.0,
        _ if norm == 0.0 => 1.0,
        _ => (largest / norm) * (largest / norm),
    };
    if n_differing > N_GROUPS / 2 && share <= OUTLIER_SHARE {
        return plain.min(upper_bound);
    }
    // A few instances make up the difference, so the run may have missed others. One or two say
    // nothing of the size of the next.
    let distance = (largest * n).max(if share > 0.5 { scale } else { 0.0 });
    StandardError::with_unseen(plain, n, distance).min(upper_bound)
}

/// An upper bound, as it takes all of the variance for that among the rows. The groups can't show
/// whether only a few rows differ, so it always allows for three more.
fn across_rows(a: &Side, b: &Side, stderr: f64, n_rows: f64) -> f64 {
    let (n, scale) = (a.n.min(b.n) as f64, a.scale.max(b.scale));
    let plain = stderr * (n / n_rows).sqrt();
    match StandardError::checked(1.0, n_rows + 1.0, 0.0, scale).support {
        _ if !stderr.is_finite() => stderr,
        Support::TooFew => f64::INFINITY,
        _ => StandardError::with_unseen(plain, n_rows + 1.0, scale),
    }
}
