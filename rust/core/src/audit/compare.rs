//! Several models on the same rows, and the row-by-row differences of each pair.

use super::moments::{Moments, count};
use super::reader::Reader;
use crate::array::{Allowed, View};
use crate::driver::{Claims, Run};
use crate::simd::{Isa, simd};
use crate::tile::{Layout, Tiling};
use crate::{Error, Result, dispatch};

/// One model, before masking or after it.
#[derive(Clone, Default)]
pub struct Standing {
    pub n_right: u64,
    /// Over the rows whose true label is allowed.
    pub log_loss: Moments,
}

/// One model less a later one, before masking or after it.
#[derive(Clone, Default)]
pub struct Difference {
    pub n_only_first_right: u64,
    pub log_loss: Moments,
}

pub struct Comparison {
    pub standings: Vec<[Standing; 2]>,
    /// For the pairs (0, 1), (0, 2), …, (1, 2), …
    pub differences: Vec<[Difference; 2]>,
    /// For each model.
    pub n_like_probabilities: Vec<u64>,
}

/// The models have a name for messages, and scores of one shape. There is at least one.
pub fn compare(
    run: &Run,
    models: &[(&str, View)],
    labels: &View,
    allowed: &Allowed,
) -> Result<Comparison> {
    let (level, n_labels) = (run.level, models[0].1.row_len());
    let mut workload = Layout::for_labels(n_labels).workload::<f64>(labels.n_rows(), n_labels, 2);
    workload.row_cost = models.len() * (n_labels + models.len());
    workload.scratch_bytes += models.len().pow(2) * size_of::<Difference>();
    let parts = run.rows(
        workload,
        |claims| dispatch!(level, simd => work(simd, models, labels, allowed, claims)),
    )?;
    let mut total = Comparison::new(models.len());
    parts.iter().for_each(|part| total.merge(part));
    Ok(total)
}

#[simd]
fn work<S: Isa>(
    simd: S,
    models: &[(&str, View)],
    labels: &View,
    allowed: &Allowed,
    claims: &mut Claims,
) -> Result<Comparison> {
    let n_labels = models[0].1.row_len();
    let tiling = Tiling::new(simd, Layout::for_labels(n_labels), n_labels);
    let mut reader = Reader::new(tiling, allowed);
    let mut comparison = Comparison::new(models.len());
    let mut outcomes = Vec::new();
    for claim in claims {
        Reader::start(&mut reader, Some(labels), &claim)?;
        outcomes.clear();
        for (name, scores) in models {
            let outcome = Reader::judge(&mut reader, scores, &claim);
            outcomes.push(outcome.map_err(|error| Error::Invalid(format!("{name}: {error}")))?);
        }
        let mut pairs = comparison.differences.iter_mut();
        for (i, first) in outcomes.iter().enumerate() {
            comparison.n_like_probabilities[i] += count(first.like_probabilities);
            for (when, standing) in comparison.standings[i].iter_mut().enumerate() {
                standing.n_right += count(first.right[when]);
                let loss = first.log_loss[when];
                standing.log_loss.add(loss, reader.label_allowed);
            }
            for (second, pair) in outcomes[i + 1..].iter().zip(&mut pairs) {
                for (when, difference) in pair.iter_mut().enumerate() {
                    difference.n_only_first_right += count(first.right[when] & !second.right[when]);
                    let excess = first.log_loss[when] - second.log_loss[when];
                    difference.log_loss.add(excess, reader.label_allowed);
                }
            }
        }
    }
    Ok(comparison)
}

impl Comparison {
    fn new(n_models: usize) -> Self {
        Self {
            standings: vec![Default::default(); n_models],
            differences: vec![Default::default(); n_models * (n_models - 1) / 2],
            n_like_probabilities: vec![0; n_models],
        }
    }

    fn merge(&mut self, other: &Self) {
        let standings = self.standings.as_flattened_mut();
        for (own, standing) in standings.iter_mut().zip(other.standings.as_flattened()) {
            own.n_right += standing.n_right;
            own.log_loss.merge(&standing.log_loss);
        }
        let differences = self.differences.as_flattened_mut();
        for (own, difference) in differences.iter_mut().zip(other.differences.as_flattened()) {
            own.n_only_first_right += difference.n_only_first_right;
            own.log_loss.merge(&difference.log_loss);
        }
        let counts = &mut self.n_like_probabilities;
        for (own, count) in counts.iter_mut().zip(&other.n_like_probabilities) {
            *own += count;
        }
    }
}
