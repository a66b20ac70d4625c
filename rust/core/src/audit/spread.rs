//! A mean over rows, and what the rows and the texts say of its error.

use super::sums::{Count, LARGEST_CUBED, Total};

/// Below this share of the mean square, a variance is rounding.
const ROUNDING: f64 = 1e-14;

pub(super) struct Spread {
    pub n_rows: f64,
    /// NaN over no rows.
    pub mean: f64,
    /// Of one row.
    pub variance: f64,
    pub of_rows: Uncertainty,
    /// If any text has several rows.
    pub of_texts: Option<Uncertainty>,
}

/// The error of a mean, judged from units that are independent.
#[derive(Clone, Copy, Default)]
pub(super) struct Uncertainty {
    /// Kish's effective number, which is lower where the units differ in size.
    pub n_units: f64,
    pub stderr: f64,
    /// The skewness of the mean, from −1 to 1. It is 1/√k where k like units cause all the error.
    pub skewness: f64,
    /// With one unit or none, nothing else here has a meaning.
    pub is_known: bool,
}

impl Spread {
    /// The share of the rows in `among` that are in `count`.
    pub fn of_rate(count: &Count, among: &Count) -> Self {
        Self::of_signs(count.n, 0, &count.by_text, among)
    }

    /// The rate of `first` less that of `second`, which `n_only_first` rows set apart.
    pub fn of_rates(first: &Count, second: &Count, n_only_first: u64, among: &Count) -> Self {
        let by_text = differences(&first.by_text, &second.by_text);
        let n_only_second = n_only_first + second.n - first.n;
        Self::of_signs(n_only_first, n_only_second, &by_text, among)
    }

    pub fn of_mean(total: &Total, among: &Count) -> Self {
        Self::of_total(total, &total.by_text, among)
    }

    /// The mean of `first` less that of `second`, where `excess` adds up the rows' differences.
    pub fn of_means(first: &Total, second: &Total, excess: &Total, among: &Count) -> Self {
        Self::of_total(excess, &differences(&first.by_text, &second.by_text), among)
    }

    /// The number of independent rows that would give this error. Rows that are all alike don't
    /// show how far those of a text move together, so then a text counts as one.
    pub fn n_effective(&self) -> f64 {
        match self.of_texts {
            None => self.n_rows,
            Some(texts) if self.variance == 0.0 => texts.n_units,
            Some(texts) => (self.variance / texts.stderr / texts.stderr).min(self.n_rows),
        }
    }

    fn of_signs(n_plus: u64, n_minus: u64, by_text: &[f64], among: &Count) -> Self {
        let (plus, minus, n) = (n_plus as f64, n_minus as f64, among.n as f64);
        let mean = (plus - minus) / n;
        Self::new([mean, (plus + minus) / n, mean], by_text, among)
    }

    fn of_total(total: &Total, by_text: &[f64], among: &Count) -> Self {
        let means = total.powers.each_ref().map(|sum| sum.divided_by(among.n));
        Self::new(means, by_text, among)
    }

    fn new([mean, square, cube]: [f64; 3], by_text: &[f64], among: &Count) -> Self {
        let n = among.n as f64;
        let variance = Some(square - mean * mean).filter(|&x| x > ROUNDING * square);
        let skewness = variance.map_or(0.0, |variance| {
            if square * n >= LARGEST_CUBED * LARGEST_CUBED {
                return cube.signum();
            }
            let third = cube - mean * (3.0 * variance + mean * mean);
            (third / variance / (variance * n).sqrt()).clamp(-1.0, 1.0)
        });
        let variance = variance.unwrap_or(0.0);
        Self {
            n_rows: n,
            mean,
            variance,
            of_rows: Uncertainty {
                n_units: n,
                stderr: (variance / (n - 1.0)).sqrt(),
                skewness,
                is_known: among.n > 1,
            },
            of_texts: (among.by_text.iter().any(|&size| size > 1.0))
                .then(|| jackknife(mean, by_text, &among.by_text, n)),
        }
    }
}

fn differences(first: &[f64], second: &[f64]) -> Vec<f64> {
    first.iter().zip(second).map(|(a, b)| a - b).collect()
}

/// The error of a ratio of sums, from how far it moves when one text is left out. For texts of
/// one size, that is the usual cluster-robust error. Where sizes differ, the usual one is too low.
fn jackknife(mean: f64, totals: &[f64], sizes: &[f64], n_rows: f64) -> Uncertainty {
    let texts = || (totals.iter().zip(sizes)).map(|(total, &size)| (total - mean * size, size));
    // The scale keeps the cubes finite.
    let (mut n_texts, mut size_squares, mut scale) = (0.0, 0.0, f64::MIN_POSITIVE);
    for (residual, size) in texts() {
        n_texts += size.min(1.0);
        size_squares += size * size;
        scale = scale.max(residual.abs());
    }
    if n_texts < 2.0 {
        return Uncertainty::default();
    }
    let (mut squares, mut cubes) = (0.0, 0.0);
    for (residual, size) in texts() {
        let step = residual / (scale * (n_rows - size));
        squares += step * step;
        cubes += step * step * step;
    }
    Uncertainty {
        n_units: n_rows * n_rows / size_squares,
        stderr: scale * (squares * (n_texts - 1.0) / n_texts).sqrt(),
        skewness: cubes / (squares * squares.sqrt()).max(f64::MIN_POSITIVE),
        is_known: true,
    }
}
