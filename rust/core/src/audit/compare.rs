//! Several models on the same rows, and the row-by-row differences of each pair.

use super::INFINITE;
use super::decoding::{Decoded, TaggedSet};
use super::figures::{Standing, rate_outside};
use super::intervals::{ANY, Interval, Level, USUAL, Unseen};
use super::reader::Reader;
use super::scores::Scores;
use super::sequence_figures::SequenceFigures;
use super::span_f1::f1_gap;
use super::spread::Spread;
use super::sums::{Blocks, Count, Recorder, Sums, Total};
use super::texts::Texts;
use crate::array::{Allowed, View};
use crate::driver::{Claims, Run};
use crate::simd::{Flags64, Isa, simd};
use crate::tile::{Layout, Tiling};
use crate::{Error, Result, dispatch};

/// The rows that are right and those with an infinite loss, each before masking and after it; and
/// the rows that give any label the probability 0.
const MODEL_COUNTS: usize = 5;
/// What a worker keeps for each pair.
const PAIR_BYTES: usize = 600;

pub struct Comparison {
    pub standings: Vec<Standing>,
    /// Each metric for the pairs (0, 1), (0, 2), …, (1, 2), …
    pub differences: Vec<Difference>,
    pub n_label_forbidden: u64,
    pub label_forbidden_rate: Interval,
}

/// One model's metric less that of a later one, before masking and after it.
pub struct Difference {
    pub models: [usize; 2],
    pub metric: Metric,
    pub alone: [Interval; 2],
    /// Wide enough that those of all differences hold at once.
    pub joint: [Interval; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Accuracy,
    LogLoss,
    SpanF1,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Flipped,
    Held,
    Parted,
    Merged,
    Tied,
}

impl Difference {
    pub fn verdict(&self) -> Verdict {
        match self.joint.map(Interval::sign) {
            [0, 0] => Verdict::Tied,
            [0, _] => Verdict::Parted,
            [_, 0] => Verdict::Merged,
            [before, after] if before == after => Verdict::Held,
            _ => Verdict::Flipped,
        }
    }
}

struct Job<'a> {
    models: &'a [(String, Scores<'a>)],
    labels: &'a View<'a>,
    allowed: &'a Allowed<'a>,
    /// For each model, if there is a chain.
    decoded: &'a [Decoded],
    texts: &'a Texts,
    blocks: Blocks,
}

/// One model's sums. Each slice has one for before masking and one for after it.
struct Model<'a> {
    right: &'a [Count],
    infinite: &'a [Count],
    has_zeros: bool,
    log_loss: &'a [Total],
    standing: Standing,
}

/// The models have a name for messages, and scores of one shape. There are at least two. With
/// `tagged`, the mask allows everything.
pub fn compare(
    run: &Run,
    models: &[(String, Scores)],
    labels: &View,
    allowed: &Allowed,
    tagged: Option<&TaggedSet>,
    texts: &Texts,
) -> Result<Comparison> {
    let (level, n_models, n_labels) = (run.level, models.len(), models[0].1.view.row_len());
    let mut workload = Layout::for_labels(n_labels).workload::<f64>(labels.n_rows(), n_labels, 2);
    workload.row_cost = n_models * (n_labels + n_models);
    workload.scratch_bytes += n_pairs(n_models) * PAIR_BYTES;
    let decoded: Vec<_> = (models.iter())
        .filter_map(|(_, scores)| Some(tagged?.decode(run, scores, labels)))
        .collect::<Result<_>>()?;
    let job = Job {
        models,
        labels,
        allowed,
        decoded: &decoded,
        texts,
        blocks: Blocks::new(workload, n_labels),
    };
    let parts = (job.blocks).run(
        run,
        |claims| dispatch!(level, simd => work(simd, &job, claims)),
    )?;
    let (of_models, of_pairs) = parts.into_iter().unzip();
    let (of_models, of_pairs) = (
        Sums::merge(of_models, texts),
        Sums::merge(of_pairs, &Texts::default()),
    );

    let (rows, label_allowed) = (&of_models.counts[0], &of_models.counts[1]);
    let mut models: Vec<_> = (of_models.counts[2..].chunks(MODEL_COUNTS))
        .zip(of_models.totals.chunks(2))
        .map(|(counts, log_loss)| Model {
            right: &counts[..2],
            infinite: &counts[2..4],
            has_zeros: counts[4].n > 0,
            log_loss,
            standing: Standing::new(
                &counts[..2],
                log_loss,
                rows,
                label_allowed,
                n_labels,
                tagged.is_some(),
            ),
        })
        .collect();
    let of_sequences: Vec<_> = (decoded.iter())
        .filter_map(|decoded| Some(SequenceFigures::new(tagged?, decoded)))
        .collect();
    for (model, figures) in models.iter_mut().zip(&of_sequences) {
        figures.complete_standing(&mut model.standing);
    }
    let matches = |model: usize| of_sequences.get(model)?.matches.as_ref();
    let n_metrics = 2 + usize::from(matches(0).is_some());
    let joint = USUAL.shared_by(2 * n_metrics * n_pairs(n_models));
    let pairs = (0..n_models).flat_map(|i| (i + 1..n_models).map(move |j| [i, j]));
    let mut differences = Vec::new();
    for (k, pair) in pairs.enumerate() {
        run.check(0)?;
        let [first, second] = pair.map(|i| &models[i]);
        let accuracy = [0, 1].map(|when| {
            let n_only_first = of_pairs.counts[2 * k + when].n;
            let spread =
                Spread::of_rates(&first.right[when], &second.right[when], n_only_first, rows);
            [USUAL, joint].map(|level| level.paired_rates(&spread))
        });
        let log_loss = [0, 1].map(|when| {
            let (own, other) = (&first.log_loss[when], &second.log_loss[when]);
            let spread =
                Spread::of_means(own, other, &of_pairs.totals[2 * k + when], label_allowed);
            [USUAL, joint].map(|level| log_loss_gap(level, [first, second], when, &spread))
        });
        let span_f1 = matches(pair[0]).zip(matches(pair[1])).map(|(own, other)| {
            let gap = |when: usize| [USUAL, joint].map(|x| f1_gap(x, &own[when], &other[when]));
            (Metric::SpanF1, [0, 1].map(gap))
        });
        let of_rows = [(Metric::Accuracy, accuracy), (Metric::LogLoss, log_loss)];
        for (metric, [before, after]) in of_rows.into_iter().chain(span_f1) {
            differences.push(Difference {
                models: pair,
                metric,
                alone: [before[0], after[0]],
                joint: [before[1], after[1]],
            });
        }
    }
    let (n_label_forbidden, label_forbidden_rate) = match of_sequences.first() {
        Some(figures) => figures.invalid_labels(),
        None => (rows.n - label_allowed.n, rate_outside(label_allowed, rows)),
    };
    Ok(Comparison {
        standings: models.into_iter().map(|model| model.standing).collect(),
        differences,
        n_label_forbidden,
        label_forbidden_rate,
    })
}

fn n_pairs(n_models: usize) -> usize {
    n_models * (n_models - 1) / 2
}

fn log_loss_gap(
    level: Level,
    [first, second]: [&Model; 2],
    when: usize,
    spread: &Spread,
) -> Interval {
    let gap = first.standing.log_loss[when].value - second.standing.log_loss[when].value;
    if gap.is_finite() {
        let (own, other) = (first.standing.unseen[when], second.standing.unseen[when]);
        let unseen = Unseen {
            below: other.above,
            above: own.above,
            n_trials: own.n_trials.min(other.n_trials),
        };
        return level.mean(spread, unseen, ANY);
    }
    // A model that rules out labels may have escaped an infinite loss by luck.
    let [infinite, finite] = if gap > 0.0 {
        [first, second]
    } else {
        [second, first]
    };
    let Count { n, by_text } = &infinite.infinite[when];
    let n_units = match by_text.is_empty() {
        true => *n as f64,
        false => by_text.iter().filter(|&&n| n > 0.0).count() as f64,
    };
    if !gap.is_nan() && (!finite.has_zeros || level.rejects_run(n_units)) {
        Interval::exactly(gap)
    } else {
        Interval::spanning(gap, ANY)
    }
}

/// The sums of the models and those of the pairs. A pair's sums for each text follow from its
/// models', so they are not kept.
#[simd]
fn work<S: Isa>(simd: S, job: &Job, claims: &mut Claims) -> Result<(Sums, Sums)> {
    let (n_models, n_labels) = (job.models.len(), job.models[0].1.view.row_len());
    let tiling = Tiling::new(simd, Layout::for_labels(n_labels), n_labels);
    let mut reader = Reader::new(tiling, job.allowed);
    let (n_counts, n_stages) = (2 + MODEL_COUNTS * n_models, 2 * n_pairs(n_models));
    let mut of_models = Recorder::new(simd, job.blocks, job.texts, n_counts, 2 * n_models);
    let no_texts = Texts::default();
    let mut of_pairs = Recorder::new(simd, job.blocks, &no_texts, n_stages, n_stages);
    let (mut outcomes, mut totals) = (Vec::new(), Vec::new());
    let mut counts: Vec<Flags64<S>> = Vec::new();
    for claim in claims {
        Reader::start(&mut reader, Some(job.labels), &claim)?;
        outcomes.clear();
        totals.clear();
        counts.clear();
        counts.extend([reader.live, reader.label_allowed]);
        for (i, (name, scores)) in job.models.iter().enumerate() {
            let mut outcome = Reader::judge(&mut reader, scores, &claim)
                .map_err(|error| Error::Invalid(format!("{name}: {error}")))?;
            if let Some(decoded) = job.decoded.get(i) {
                decoded.apply(&mut reader, &mut outcome, &claim);
                counts[1] = reader.label_allowed;
            }
            let ([before, after], kept) = (outcome.log_loss, reader.label_allowed);
            counts.extend(outcome.right);
            counts.extend([kept & !before.lt(INFINITE), kept & !after.lt(INFINITE)]);
            counts.push(outcome.has_zero);
            totals.extend([(before, kept), (after, kept)]);
            outcomes.push(outcome);
        }
        of_models.record(&claim, &counts, &totals);
        let (mut stage, kept) = (0, reader.label_allowed);
        for (i, first) in outcomes.iter().enumerate() {
            for second in &outcomes[i + 1..] {
                for when in 0..2 {
                    of_pairs.count(stage, first.right[when] & !second.right[when]);
                    of_pairs.add(stage, first.log_loss[when] - second.log_loss[when], kept);
                    stage += 1;
                }
            }
        }
        of_pairs.end_tile(&claim);
    }
    Ok((of_models.finish(), of_pairs.finish()))
}
