//! A row's scores split into digits that add without rounding.
//!
//! The digits of one place are multiples of one power of two, and have so few bits that a float
//! holds their sum along any path. Places that no score uses are skipped, so ordinary scores beside
//! −1e308 take about four.

/// Digits are scaled down by this, so that no sum overflows.
const SCALE: f64 = 1.0 / (1u64 << 32) as f64;
const SMALLEST_EXPONENT: i32 = -1074;

pub struct Digits {
    pub n_places: usize,
    /// Score by score, with the highest place first.
    digits: Vec<f64>,
}

impl Digits {
    /// Of how far each finite score lies above its variable's largest, which is never positive.
    pub fn new(scores: &[f64], n_values: usize) -> Self {
        // The difference of two paths has four digits for each variable.
        let n_bits = 50 - (scores.len() / n_values + 1).ilog2() as i32;
        let scaled = |&score: &f64| {
            if score.is_finite() {
                score * SCALE
            } else {
                0.0
            }
        };
        let mut rest: Vec<f64> = scores.iter().map(scaled).collect();
        let mut places = Vec::new();
        loop {
            let largest = rest.iter().fold(0.0, |largest, x| x.abs().max(largest));
            if largest == 0.0 {
                break;
            }
            let exponent = (libm::ilogb(largest) + 1 - n_bits).max(SMALLEST_EXPONENT);
            let unit = libm::scalbn(1.0, exponent);
            let take = |rest: &mut f64| {
                let digit = (*rest / unit) as i64 as f64 * unit;
                *rest -= digit;
                digit
            };
            places.push(rest.iter_mut().map(take).collect::<Vec<_>>());
        }

        let mut digits = Vec::with_capacity(scores.len() * places.len());
        for first in (0..scores.len()).step_by(n_values) {
            let columns = first..first + n_values;
            let top = (columns.clone()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
            let top = top.unwrap_or(first);
            for column in columns {
                digits.extend(places.iter().map(|place| place[column] - place[top]));
            }
        }
        Self {
            n_places: places.len(),
            digits,
        }
    }

    #[inline(always)]
    pub fn of(&self, column: usize) -> &[f64] {
        &self.digits[column * self.n_places..][..self.n_places]
    }
}

/// The number that these sums of digits spell. Its sign is exact, and so is a 0: a partial sum rounds
/// only once it is too large for the lower places to cancel.
#[inline(always)]
pub fn value(digits: impl Iterator<Item = f64>) -> f64 {
    digits.fold(0.0, |sum, digit| sum + digit) / SCALE
}
