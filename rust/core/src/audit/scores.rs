//! Scores that are logits or probabilities, and telling which.

use crate::Result;
use crate::array::View;
use crate::driver::Run;

/// How far from 1 a row of probabilities may sum, after 16-bit floats or rounding in a text file.
const PROBABILITY_TOLERANCE: f64 = 0.02;
/// How far below 0 a subtraction may leave a probability.
const ROUNDING: f64 = 1e-6;
/// Fewer rows of logits may share a total, or lie between 0 and 1, by chance.
const MIN_ROWS_TO_JUDGE: usize = 10;
/// Rounded percentages have one total within this share of it…
const TOTAL_TOLERANCE: f64 = 0.1;
/// …and within this share of the range of the scores, which logits with a large offset have not.
const RANGE_TOLERANCE: f64 = 0.15;
const CHUNK_SCORES: usize = 1 << 12;

pub struct Scores<'a> {
    pub view: View<'a>,
    /// If so, a kernel takes their logarithm, and its softmax renormalises them.
    pub are_probs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Appearance {
    Logits,
    /// Every row is non-negative and sums to 1.
    Probs,
    /// Most rows up to the first exception are so, or many lie between 0 and 1, as sigmoids do.
    Ambiguous,
    /// Many non-negative rows have this other total, as percentages and votes do.
    Total(f64),
}

/// Stops soon after the first row that rules out probabilities, so logits cost next to nothing.
pub fn appearance(run: &Run, scores: &View) -> Result<Appearance> {
    let (n_rows, n_labels) = (scores.n_rows(), scores.row_len());
    let chunk_rows = (CHUNK_SCORES / n_labels).max(1);
    let (mut entries, mut totals) = (Range::EMPTY, Range::EMPTY);
    let (mut chunk, mut n_read, mut n_like_probs) = (Vec::new(), 0, 0);
    let (mut has_one_total, mut is_in_unit_range) = (n_rows > 0, true);
    while (has_one_total || is_in_unit_range) && n_read < n_rows {
        run.check(0)?;
        chunk.resize(chunk_rows.min(n_rows - n_read) * n_labels, 0.0);
        scores.read(n_read, 0, &mut chunk);
        for row in chunk.chunks(n_labels) {
            let (mut own, mut total) = (Range::EMPTY, 0.0);
            for &score in row {
                own.include(score);
                total += score;
            }
            if total.is_nan() {
                // The kernel refuses the row, and names the cause.
                return Ok(Appearance::Logits);
            }
            entries.include(own.low);
            entries.include(own.high);
            totals.include(total);
            has_one_total &= own.low >= 0.0 && total.is_finite();
            let sums_to_one = (total - 1.0).abs() <= PROBABILITY_TOLERANCE;
            n_like_probs += usize::from(sums_to_one && own.low >= -ROUNDING);
            n_read += 1;
        }
        has_one_total &= totals.width() <= TOTAL_TOLERANCE * totals.high;
        is_in_unit_range =
            entries.low >= -ROUNDING * entries.high && entries.high <= 1.0 + ROUNDING;
    }
    Ok(if has_one_total && n_like_probs == n_rows {
        Appearance::Probs
    } else if has_one_total
        && n_rows >= MIN_ROWS_TO_JUDGE
        && totals.low > 0.0
        && totals.width() <= RANGE_TOLERANCE * entries.width()
    {
        Appearance::Total(totals.low.midpoint(totals.high))
    } else if 2 * n_like_probs > n_read
        || (is_in_unit_range && n_rows >= MIN_ROWS_TO_JUDGE && entries.width() > 0.0)
    {
        Appearance::Ambiguous
    } else {
        Appearance::Logits
    })
}

#[derive(Clone, Copy)]
struct Range {
    low: f64,
    high: f64,
}

impl Range {
    const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };

    fn include(&mut self, value: f64) {
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
    }

    fn width(self) -> f64 {
        self.high - self.low
    }
}
