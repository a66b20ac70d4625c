//! What a chain does to a tagger. The rows of the audit are the positions that count, and the
//! decoded sequences take the place of the masked rows.

use std::ops::Range;

use super::reader::{Outcome, Reader, is_label};
use super::scores::Scores;
use super::span_f1::Matches;
use crate::array::{Allowed, Dtype, Target, View};
use crate::driver::{Claim, Run};
use crate::rules::{Chain, NO_TAG, Positions, Query, Sequences, Tagging, answer};
use crate::simd::{F64, Isa};
use crate::{Infeasible, Result, ensure};

/// The chain decodes about this many scores at a time.
const BATCH_SCORES: usize = 1 << 19;

/// A validation set's sequences, and the chain that they should obey.
pub struct TaggedSet<'a> {
    chain: &'a Chain,
    pub(super) tagging: Option<&'a Tagging>,
    /// Those with at least one row.
    pub(super) sequences: Vec<Sequence>,
}

pub(super) struct Sequence {
    /// Its flat index in the user's arrays.
    pub number: usize,
    /// Counts the independent texts that have rows.
    pub text: usize,
    rows: Range<usize>,
}

/// One model's outputs under the chain.
#[derive(Default)]
pub(super) struct Decoded {
    rows: Vec<DecodedRow>,
    pub sequences: Vec<DecodedSequence>,
}

struct DecodedRow {
    is_right: bool,
    has_valid_labels: bool,
    /// Its part of the sequence's log loss given the chain, in proportion to its own log loss.
    log_loss: f64,
}

pub(super) struct DecodedSequence {
    pub has_valid_labels: bool,
    pub is_valid_before: bool,
    pub log_prob_valid: f64,
    /// Before decoding and after it.
    pub matches: [Matches; 2],
}

impl<'a> TaggedSet<'a> {
    /// `row_numbers` are the rising flat indices of the rows that count, among sequences of
    /// `n_positions` rows and texts of `text_length`.
    pub fn new(
        chain: &'a Chain,
        tagging: Option<&'a Tagging>,
        row_numbers: impl Iterator<Item = usize>,
        n_positions: usize,
        text_length: usize,
    ) -> Self {
        let mut sequences: Vec<Sequence> = Vec::new();
        for (row, flat) in row_numbers.enumerate() {
            let (number, mut text) = (flat / n_positions, 0);
            if let Some(last) = sequences.last_mut() {
                if last.number == number {
                    last.rows.end += 1;
                    continue;
                }
                let is_new = last.number * n_positions / text_length < flat / text_length;
                text = last.text + usize::from(is_new);
            }
            let rows = row..row + 1;
            sequences.push(Sequence { number, text, rows });
        }
        Self {
            chain,
            tagging,
            sequences,
        }
    }

    pub fn n_sequences(&self) -> usize {
        self.sequences.len()
    }

    /// Bad scores and labels are passed over here, as the audit's own pass then refuses them.
    pub(super) fn decode(&self, run: &Run, scores: &Scores, labels: &View) -> Result<Decoded> {
        let n_tags = scores.view.row_len();
        ensure!(
            n_tags == self.chain.n_tags(),
            "the scores don't fit the chain"
        );
        let (mut decoded, mut logits) = (Decoded::default(), Vec::new());
        let batch_len = BATCH_SCORES.div_ceil(longest(&self.sequences) * n_tags);
        for batch in self.sequences.chunks(batch_len) {
            run.check(0)?;
            let n_positions = longest(batch);
            logits.resize(batch.len() * n_positions * n_tags, 0.0);
            for (sequence, padded) in batch.iter().zip(logits.chunks_mut(n_positions * n_tags)) {
                let own = &mut padded[..sequence.rows.len() * n_tags];
                scores.view.read(sequence.rows.start, 0, own);
                for score in own {
                    let logit = if scores.are_probs {
                        libm::log(*score)
                    } else {
                        *score
                    };
                    *score = if logit <= f64::MAX { logit } else { 0.0 };
                }
            }
            let (best, log_probs) = self.solve(run, batch, &logits)?;
            for (i, sequence) in batch.iter().enumerate() {
                let (first, length) = (i * n_positions, sequence.rows.len());
                let mut numbers = vec![0.0; length];
                labels.read(sequence.rows.start, 0, &mut numbers);
                let as_tag = |&x: &f64| if is_label(x, n_tags) { x as usize } else { 0 };
                let truth: Vec<_> = numbers.iter().map(as_tag).collect();
                let tags = best[first..][..length].iter();
                let after: Vec<_> = tags.map(|&x| x.try_into().unwrap_or(NO_TAG)).collect();
                let own = &logits[first * n_tags..][..length * n_tags];
                decoded.push(self, own, &truth, &after, log_probs[i]);
            }
        }
        Ok(decoded)
    }

    /// The best valid tags, padded as the logits are, and each sequence's ln P(valid).
    fn solve(&self, run: &Run, batch: &[Sequence], logits: &[f64]) -> Result<(Vec<i64>, Vec<f64>)> {
        let lengths: Vec<_> = batch.iter().map(|x| x.rows.len() as f64).collect();
        let n_positions = longest(batch);
        let sequences = Sequences {
            chain: self.chain,
            n_sequences: batch.len(),
            n_positions,
            allowed: Allowed::All,
            positions: Positions {
                lengths: Some(View::of_slice(&lengths, 1)?),
                selected: None,
            },
            infeasible: Infeasible::Reject,
        };
        let (mut best, mut log_probs) =
            (vec![0; batch.len() * n_positions], vec![0.0; batch.len()]);
        let logits = View::of_slice(logits, self.chain.n_tags())?;
        for query in [
            Query::Best(Target::of_slice(&mut best, Dtype::I64, n_positions)?),
            Query::LogPartition(Target::of_slice(&mut log_probs, Dtype::F64, 1)?),
        ] {
            answer(run, &sequences, &logits, query)?;
        }
        Ok((best, log_probs))
    }
}

fn longest(sequences: &[Sequence]) -> usize {
    sequences.iter().map(|x| x.rows.len()).fold(1, usize::max)
}

impl Decoded {
    fn push(
        &mut self,
        set: &TaggedSet,
        logits: &[f64],
        truth: &[usize],
        after: &[usize],
        log_prob: f64,
    ) {
        let positions = logits.chunks(set.chain.n_tags()).zip(truth);
        let (before, losses): (Vec<_>, Vec<_>) =
            positions.map(|(x, &tag)| undecoded(x, tag)).unzip();
        let has_valid_labels = set.chain.accepts(truth);
        let total: f64 = losses.iter().sum();
        let remaining = match total > 0.0 && total.is_finite() {
            true => ((total + log_prob) / total).max(0.0),
            false => 1.0,
        };
        self.rows.extend((0..truth.len()).map(|t| DecodedRow {
            is_right: after[t] == truth[t],
            has_valid_labels,
            log_loss: losses[t] * remaining,
        }));
        let matches = set.tagging.map(|tagging| {
            let spans = tagging.spans(truth);
            [&before, after].map(|tags| Matches::new(&tagging.spans(tags), &spans))
        });
        self.sequences.push(DecodedSequence {
            has_valid_labels,
            is_valid_before: set.chain.accepts(&before),
            log_prob_valid: log_prob,
            matches: matches.unwrap_or_default(),
        });
    }

    /// Puts the chain's outcome in place of a mask's, for a tile that has been judged without one.
    #[inline(always)]
    pub fn apply<S: Isa>(&self, reader: &mut Reader<S>, outcome: &mut Outcome<S>, claim: &Claim) {
        let mut lanes = [F64::splat(reader.tiling.simd, 0.0); 3];
        for (lane, row) in self.rows[claim.rows()].iter().enumerate() {
            lanes[0].as_mut_slice()[lane] = row.has_valid_labels.into();
            lanes[1].as_mut_slice()[lane] = row.is_right.into();
            lanes[2].as_mut_slice()[lane] = row.log_loss;
        }
        reader.label_allowed = lanes[0].gt(0.0);
        (outcome.right[1], outcome.log_loss[1]) = (lanes[1].gt(0.0), lanes[2]);
    }
}

/// A position's best tag, the first if several tie, and the log loss of its true one.
fn undecoded(logits: &[f64], truth: usize) -> (usize, f64) {
    let (mut best, mut top) = (NO_TAG, f64::NEG_INFINITY);
    for (tag, &logit) in logits.iter().enumerate() {
        if logit > top {
            (best, top) = (tag, logit);
        }
    }
    if best == NO_TAG {
        return (best, f64::INFINITY);
    }
    let others = logits[..best].iter().chain(&logits[best + 1..]);
    let rest: f64 = others.map(|logit| libm::exp(logit - top)).sum();
    (best, top - logits[truth] + libm::log1p(rest))
}
