//! The F1 of spans, over all types, with texts as the independent units.

use std::ops::AddAssign;

use super::intervals::{Interval, Level, SIGNED_SHARE, Unseen, rate};
use super::spread::Spread;
use super::sums::{Count, Total};
use crate::rules::Span;

/// So many texts on which two outputs differ show how they differ.
const ENOUGH_DIFFERING: f64 = 20.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Matches {
    /// The spans that are both predicted and true.
    both: f64,
    /// Those that are predicted, true or both.
    either: f64,
}

impl Matches {
    /// Each list is in order.
    pub fn new(predicted: &[Span], truth: &[Span]) -> Self {
        let is_true = |span: &&Span| {
            let place = truth.binary_search_by_key(&span.start, |x| x.start);
            place.is_ok_and(|place| truth[place] == **span)
        };
        let both = predicted.iter().filter(is_true).count();
        Self {
            both: both as f64,
            either: (predicted.len() + truth.len() - both) as f64,
        }
    }

    fn total(by_text: &[Self]) -> Self {
        let mut total = Self::default();
        by_text.iter().for_each(|&text| total += text);
        total
    }

    fn f1(self) -> f64 {
        2.0 * self.both / (self.both + self.either)
    }

    fn without(self, part: Self) -> Self {
        Self {
            both: self.both - part.both,
            either: self.either - part.either,
        }
    }
}

impl AddAssign for Matches {
    fn add_assign(&mut self, other: Self) {
        self.both += other.both;
        self.either += other.either;
    }
}

/// F1 is 2J / (1 + J), where Jaccard's J = both / either is a rate, and has a rate's interval.
pub(super) fn f1(by_text: &[Matches]) -> Interval {
    let count = |field: fn(&Matches) -> f64| Count::of(by_text.iter().map(field).collect());
    let jaccard = rate(&Spread::of_rate(&count(|x| x.both), &count(|x| x.either)));
    let [low, high] = [jaccard.low, jaccard.high].map(|j| 2.0 * j / (1.0 + j));
    Interval::spanning(Matches::total(by_text).f1(), low..=high)
}

/// The first F1 less the second, on the same texts. Its error is the jackknife's.
pub(super) fn f1_gap(level: Level, first: &[Matches], second: &[Matches]) -> Interval {
    let (own, other) = (Matches::total(first), Matches::total(second));
    let gap = own.f1() - other.f1();
    let texts = || (first.iter().zip(second)).filter(|(a, b)| a.either + b.either > 0.0);
    let n_texts = texts().count();
    let influences = texts().map(|(&a, &b)| {
        (n_texts - 1) as f64 * (gap - (own.without(a).f1() - other.without(b).f1()))
    });
    if n_texts < 2 || influences.clone().any(f64::is_nan) {
        return Interval::spanning(gap, SIGNED_SHARE);
    }
    let among = Count {
        n: n_texts as u64,
        by_text: Vec::new(),
    };
    let mut spread = Spread::of_mean(&Total::of(influences, Vec::new()), &among);
    let sizes = texts().map(|(a, b)| a.either + b.either);
    let (size, squares) = (own.either + other.either, sizes.map(|x| x * x).sum::<f64>());
    (spread.mean, spread.of_rows.n_units) = (gap, size * size / squares);
    // If few texts set them apart, they may differ entirely on some that the sample lacks.
    let n_differing = texts().filter(|(a, b)| a != b).count();
    let lacking = (1.0 - n_differing as f64 / ENOUGH_DIFFERING).max(0.0);
    let unseen = Unseen {
        below: lacking,
        above: lacking,
        n_trials: spread.of_rows.n_units,
    };
    level.mean(&spread, unseen, SIGNED_SHARE)
}
