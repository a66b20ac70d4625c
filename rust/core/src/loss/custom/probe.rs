//! What a few fixed rows reveal of the user's function: its size, and a fingerprint.

use super::batcher::{Batcher, Function};
use super::problem::MASKED_SCORE;
use crate::{Result, ensure};

/// Two fingerprints of one function differ by less than this share, even in `f32`.
const NOISE: f64 = 1e-6;

/// Distinct scores within ±`spread`. Neighbours differ by at least ¾ of it.
pub fn fixed_row(index: usize, n_labels: usize, spread: f64) -> Vec<f64> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let score = |j: usize| {
        let turns = (j + 1) as f64 * GOLDEN_RATIO + index as f64 * std::f64::consts::SQRT_2;
        spread * (2.0 * turns.fract() - 1.0)
    };
    (0..n_labels).map(score).collect()
}

/// The losses of rows that forbid nothing.
pub async fn unmasked_losses(batcher: &Batcher, rows: &[f64], n_columns: usize) -> Vec<f64> {
    (batcher.call(Function::Losses, rows, &vec![true; n_columns])).await
}

pub fn filled(scores: &[f64], allowed: &[bool], fill: f64) -> Vec<f64> {
    let pick = |(&score, &allowed)| if allowed { score } else { fill };
    scores.iter().zip(allowed).map(pick).collect()
}

/// How fast a typical label's loss changes with its score: 1 for cross-entropy.
///
/// Too large a scale would hide violations. A steep loss overstates its size on widely spread
/// scores, and one with steps on close ones, so this takes the lower of the two.
pub async fn scale(batcher: &Batcher) -> Result<f64> {
    let close = slope(batcher, 1.0 / 16.0).await;
    let mut slopes = Vec::from_iter(close.into_iter().chain(slope(batcher, 1.0).await));
    if slopes.is_empty() {
        slopes.extend(slope(batcher, 16.0).await);
    }
    let scale = slopes.into_iter().reduce(f64::min).unwrap_or(1.0);
    ensure!(
        crate::loss::SCALES.contains(&scale),
        "the custom loss '{}' has a size of about {scale:.0e}, outside the limits of 1e-150 and \
         1e150: divide it by that",
        batcher.loss.name
    );
    Ok(scale)
}

/// The median, over the labels whose loss changes when each takes its neighbour's score.
async fn slope(batcher: &Batcher, spread: f64) -> Option<f64> {
    let k = batcher.n_labels;
    let mut scores = fixed_row(0, k, spread).repeat(2);
    scores[k..].rotate_left(1);
    let losses = unmasked_losses(batcher, &scores, k).await;
    let slope = |j: usize| {
        let change = (losses[j] - losses[k + j]).abs();
        // False for NaN and for infinities.
        (change > 1e-13 * (losses[j].abs() + losses[k + j].abs()))
            .then(|| change / (scores[j] - scores[k + j]).abs())
    };
    let mut slopes: Vec<_> = (0..k).filter_map(slope).collect();
    slopes.sort_by(f64::total_cmp);
    slopes.get(slopes.len().checked_sub(1)? / 2).copied()
}

/// Sums up the options, and the values on some rows with and without a mask.
///
/// It is a list of pairs: a figure, and the size against which a change in it counts.
pub async fn fingerprint(batcher: &Batcher) -> Vec<f64> {
    let (loss, k) = (&batcher.loss, batcher.n_labels);
    let rows = |spread| (0..(64 / k).clamp(2, 8)).map(move |i| fixed_row(i, k, spread));
    let (everything, some) = (vec![true; k], Vec::from_iter((0..k).map(|j| j % 3 != 0)));
    let mut groups = Vec::new();
    for spread in [0.1, 2.0, 10.0] {
        let scores: Vec<_> = rows(spread).flatten().collect();
        groups.push(batcher.call(Function::Losses, &scores, &everything).await);
    }
    for fill in [-30.0, MASKED_SCORE]
        .into_iter()
        .take(1 + usize::from(loss.takes_mask))
    {
        let scores: Vec<_> = rows(2.0)
            .flat_map(|row| filled(&row, &some, fill))
            .collect();
        let losses = batcher.call(Function::Losses, &scores, &some).await;
        // Apart, as the losses of forbidden labels may dwarf the others.
        for side in [true, false] {
            let labels = losses.iter().zip(some.iter().cycle());
            groups.push(labels.filter(|x| *x.1 == side).map(|x| *x.0).collect());
        }
    }
    if loss.has_best_risk {
        let probs: Vec<_> = rows(2.0).flat_map(|row| softmax(&row)).collect();
        for allowed in [&everything, &some]
            .into_iter()
            .take(1 + usize::from(loss.takes_mask))
        {
            groups.push(batcher.call(Function::BestRisks, &probs, allowed).await);
        }
    }
    let options = u8::from(loss.takes_mask) + 2 * u8::from(loss.has_best_risk);
    let n_not_finite = groups.iter().flatten().filter(|x| !x.is_finite()).count();
    let mut figures = vec![f64::from(options), 0.0, n_not_finite as f64, 0.0];
    // A group that is 0 but for rounding is measured against the first one.
    let least_size = 1e-6 * weighted_means(&groups[0])[1];
    for [mean, size] in groups.iter().map(|group| weighted_means(group)) {
        figures.extend([mean, size.max(least_size)]);
    }
    figures
}

/// Whether they differ by no more than rounding on another machine could explain.
pub fn same_fingerprint(a: &[f64], b: &[f64]) -> bool {
    let mut pairs = a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0);
    let agree = |(a, b): (&[f64; 2], &[f64; 2])| {
        (0..2).all(|i| (a[i] - b[i]).abs() <= NOISE * a[1].max(b[1]))
    };
    a.len() == b.len() && pairs.all(agree)
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    let sum: f64 = scores.iter().map(|&x| libm::exp(x)).sum();
    scores.iter().map(|&x| libm::exp(x) / sum).collect()
}

/// Of the finite values and of their sizes. Uneven weights make the order of the values count.
fn weighted_means(values: &[f64]) -> [f64; 2] {
    let weights = fixed_row(0, values.len(), 0.4);
    let terms = values.iter().zip(weights).filter(|x| x.0.is_finite());
    let terms = terms.map(|(value, weight)| value * ((0.5 + weight) / values.len() as f64));
    terms.fold([0.0; 2], |[sum, size], x| [sum + x, size + x.abs()])
}
