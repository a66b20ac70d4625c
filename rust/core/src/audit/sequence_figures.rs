//! The figures that are about a tagger's whole sequences, and not about its rows.

use super::decoding::{Decoded, DecodedSequence, TaggedSet};
use super::figures::{Audit, Standing, mean_share};
use super::intervals::{Interval, USUAL, rate};
use super::span_f1::{Matches, f1, f1_gap};
use super::spread::Spread;
use super::sums::{Count, Total};
use super::tally::MAX_LISTED_ROWS;

/// One model's sequences.
pub(super) struct SequenceFigures<'a> {
    set: &'a TaggedSet<'a>,
    sequences: &'a [DecodedSequence],
    /// For each text, before decoding and after it, if the chain has a scheme.
    pub matches: Option<[Vec<Matches>; 2]>,
}

impl<'a> SequenceFigures<'a> {
    pub fn new(set: &'a TaggedSet, decoded: &'a Decoded) -> Self {
        let mut figures = Self {
            set,
            sequences: &decoded.sequences,
            matches: None,
        };
        figures.matches =
            (set.tagging).map(|_| [0, 1].map(|when| figures.by_text(|x| x.matches[when])));
        figures
    }

    /// Adds the figures of a chain, and replaces those that counted what a mask forbids.
    pub fn complete(&self, audit: &mut Audit) {
        let (all, mass) = (self.count(|_| true), |x: &DecodedSequence| {
            libm::exp(x.log_prob_valid)
        });
        let invalid = Spread::of_rate(&self.count(|x| !x.is_valid_before), &all);
        let masses = Total::of(self.sequences.iter().map(mass), self.by_text(mass));
        audit.prediction_forbidden_rate = rate(&invalid);
        audit.allowed_mass = mean_share(&Spread::of_mean(&masses, &all), invalid.n_effective());
        audit.n_infeasible = self.count(|x| x.log_prob_valid == f64::NEG_INFINITY).n;
        if let Some(figures) = &mut audit.with_labels {
            self.complete_standing(&mut figures.standing);
            figures.span_f1_change =
                (self.matches.as_ref()).map(|[before, after]| f1_gap(USUAL, after, before));
            (figures.n_label_forbidden, figures.label_forbidden_rate) = self.invalid_labels();
            figures.label_forbidden_rows = (self.set.sequences.iter().zip(self.sequences))
                .filter(|(_, x)| !x.has_valid_labels)
                .map(|(sequence, _)| sequence.number)
                .take(MAX_LISTED_ROWS)
                .collect();
        }
    }

    pub fn complete_standing(&self, standing: &mut Standing) {
        standing.n_invalid_before = Some(self.count(|x| !x.is_valid_before).n);
        standing.span_f1 = (self.matches.as_ref()).map(|x| x.each_ref().map(|by_text| f1(by_text)));
    }

    /// The number and the share of the sequences whose true tags break the chain.
    pub fn invalid_labels(&self) -> (u64, Interval) {
        let invalid = self.count(|x| !x.has_valid_labels);
        (
            invalid.n,
            rate(&Spread::of_rate(&invalid, &self.count(|_| true))),
        )
    }

    fn count(&self, test: impl Fn(&DecodedSequence) -> bool) -> Count {
        Count::of(self.by_text(|x| test(x).into()))
    }

    fn by_text<T>(&self, value: impl Fn(&DecodedSequence) -> T) -> Vec<T>
    where
        T: Clone + Default + std::ops::AddAssign,
    {
        let n_texts = self.set.sequences.last().map_or(0, |last| last.text + 1);
        let mut sums = vec![T::default(); n_texts];
        for (sequence, decoded) in self.set.sequences.iter().zip(self.sequences) {
            sums[sequence.text] += value(decoded);
        }
        sums
    }
}
