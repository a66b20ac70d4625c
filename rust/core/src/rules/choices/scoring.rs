//! What the model's logits say at each prefix. A few numbers are kept for each node, and no logits.

use super::Choices;
use crate::array::View;
use crate::driver::{Run, Workload};
use crate::simd::{F64, Isa, simd};
use crate::{Error, Result, dispatch, ensure};

const LANES: usize = 8;
/// No sum of logarithms above this overflows along an answer.
const LOWEST_LOG: f64 = -1e290;

/// The prefixes that have been scored so far. Each vector has an entry for each node.
pub struct Scoring {
    n_scored: usize,
    /// The logarithm of its token's share of the probability of the allowed tokens.
    pub(super) log_shares: Vec<f64>,
    /// ln Z, the log-probability that the next token is allowed. It is 0 at a leaf.
    pub(super) log_masses: Vec<f64>,
    /// The child with the highest logit, the first if several tie.
    pub(super) best_children: Vec<u32>,
}

/// A prefix's part of a [`Scoring`].
struct Step {
    node: usize,
    log_shares: Vec<f64>,
    log_mass: f64,
    best: usize,
}

impl Scoring {
    pub fn new(choices: &Choices) -> Self {
        let n_nodes = choices.tokens.len();
        Self {
            n_scored: 0,
            log_shares: vec![0.0; n_nodes],
            log_masses: vec![0.0; n_nodes],
            best_children: vec![0; n_nodes],
        }
    }

    /// Takes a row of logits for each of the next prefixes.
    pub fn add(&mut self, run: &Run, choices: &Choices, logits: &View) -> Result<()> {
        let (level, nodes, width) = (
            run.level,
            &choices.prefixes[self.n_scored..],
            logits.row_len(),
        );
        ensure!(
            logits.n_rows() <= nodes.len() && width >= choices.n_tokens,
            "the logits don't fit the prefixes"
        );
        let workload = Workload {
            n_rows: logits.n_rows(),
            claim_rows: 1,
            row_cost: 2 * width,
            scratch_bytes: width * size_of::<f64>(),
        };
        let parts = run.rows(workload, |claims| {
            let mut row = vec![f64::NEG_INFINITY; width.next_multiple_of(LANES)];
            let step = |index: usize| {
                logits.read(index, 0, &mut row[..width]);
                dispatch!(level, simd => step(simd, choices, nodes[index] as usize, &mut row))
            };
            (claims.map(|claim| claim.rows().start).map(step)).collect::<Result<Vec<_>>>()
        })?;
        for step in parts.into_iter().flatten() {
            let children = choices.children(step.node);
            self.best_children[step.node] = (children.start + step.best) as u32;
            self.log_shares[children].copy_from_slice(&step.log_shares);
            self.log_masses[step.node] = step.log_mass;
        }
        self.n_scored += logits.n_rows();
        Ok(())
    }
}

/// `row` holds the logits, padded to whole vectors with −∞, and is overwritten.
#[simd]
fn step<S: Isa>(simd: S, choices: &Choices, node: usize, row: &mut [f64]) -> Result<Step> {
    if !row
        .iter()
        .fold(true, |valid, &logit| valid & (logit <= f64::MAX))
    {
        return Err(bad_logit(choices, node, row));
    }
    let mut allowed = Vec::new();
    for &token in &choices.tokens[choices.children(node)] {
        allowed.push(std::mem::replace(
            &mut row[token as usize],
            f64::NEG_INFINITY,
        ));
    }
    let (top, log_sum) = top_and_log_sum(&allowed);
    let best = allowed.iter().position(|&logit| logit == top).unwrap_or(0);
    let mut log_mass = f64::NEG_INFINITY;
    if top > f64::NEG_INFINITY {
        // Z = 1 / (1 + odds), from the odds of a forbidden token, keeps its digits near 0 and 1.
        let (top_forbidden, sum) = top_and_sum(simd, row);
        let log_odds = (top_forbidden - top).min(-LOWEST_LOG) + (libm::log(sum) - log_sum);
        log_mass = -log_odds.max(0.0) - libm::log1p(libm::exp(-log_odds.abs()));
        for logit in allowed.iter_mut().filter(|logit| logit.is_finite()) {
            *logit = (*logit - top).max(LOWEST_LOG) - log_sum;
        }
    }
    Ok(Step {
        node,
        log_shares: allowed,
        log_mass,
        best,
    })
}

/// The largest value, and ln Σ exp(value − largest). If all are −∞, the second is 0.
pub(super) fn top_and_log_sum(values: &[f64]) -> (f64, f64) {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let (mut n_top, mut rest) = (0.0, 0.0);
    for &value in values.iter().filter(|value| value.is_finite()) {
        match value == top {
            true => n_top += 1.0,
            false => rest += libm::exp(value - top),
        }
    }
    (top, libm::log1p(f64::max(n_top - 1.0, 0.0) + rest))
}

/// As [`top_and_log_sum`] for a whole vocabulary, but without the logarithm.
#[inline(always)]
fn top_and_sum<S: Isa>(simd: S, row: &[f64]) -> (f64, f64) {
    let (mut tops, mut sums) = (F64::splat(simd, f64::MIN), F64::splat(simd, 0.0));
    for logits in row.chunks_exact(LANES) {
        tops = tops.max(F64::load(simd, logits));
    }
    let top = tops.largest();
    for logits in row.chunks_exact(LANES) {
        sums += (F64::load(simd, logits) - top).exp_nonpositive();
    }
    (top, sums.sum())
}

#[cold]
fn bad_logit(choices: &Choices, node: usize, row: &[f64]) -> Error {
    let is_bad = |logit: &f64| logit.is_nan() || *logit == f64::INFINITY;
    let token = row.iter().position(is_bad).unwrap_or(0);
    Error::Invalid(format!(
        "the logits after the prefix {} hold {} at token {token}, but must be finite or -inf: look \
         for an overflow in the model, or for padding that was read as the last position",
        choices.shown(node),
        row[token]
    ))
}
