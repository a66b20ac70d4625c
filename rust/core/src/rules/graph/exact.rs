//! Answers a query for one row whose scores are too far apart for floats.

use num_bigint::BigInt;

use super::layout::{Graph, Row};
use super::paths::{Paths, below_top};
use crate::Result;
use crate::array::Target;
use crate::driver::{Claim, Watch};
use crate::random::Key;
use crate::rules::event::Event;
use crate::rules::integers;
use crate::rules::query::{Loss, Query};
use crate::rules::store::store_row;

/// Overwrites the answer in one lane of the claim, but leaves its padding.
pub fn answer<G: Graph>(
    graph: &G,
    row: &Row,
    query: &Query,
    claim: &mut Claim,
    lane: usize,
    watch: Watch,
) -> Result<()> {
    let index = (claim.rows().start + lane) as u64;
    let mut write = |target: &Target, values: Vec<f64>| store_row(&values, target, claim, lane);
    let output = |values: Vec<usize>| values.iter().map(|&value| value as f64).collect();
    let scored = |entries: Vec<f64>| {
        let columns = graph.scored_columns(row.length);
        columns.map(|column| entries[column]).collect()
    };
    let allowed = || Paths::new(graph, row, Event::Allowed, watch);
    match query {
        Query::LogPartition(out) => write(out, vec![allowed()?.log_prob()]),
        Query::Marginals(out) => write(out, scored(allowed()?.marginals()?)),
        Query::Best(out) => write(out, output(allowed()?.best())),
        Query::Sample { seed, out } => {
            // The solvers' keys count claims up from 0, and these count rows down.
            let key = Key::new(*seed).child(u64::MAX - 1 - index);
            write(out, output(allowed()?.sample(key)));
        }
        Query::LossAndGrad {
            loss,
            values,
            grads,
        } => {
            let (value, grad) = match loss {
                Loss::Nll => nll(graph, row, watch)?,
                Loss::Libra => libra(graph, row, watch)?,
            };
            write(values, vec![value]);
            write(grads, scored(grad));
        }
        Query::Covariance { .. } => unreachable!("the covariance redoes its own rows"),
    }
    Ok(())
}

fn nll(graph: &impl Graph, row: &Row, watch: Watch) -> Result<(f64, Vec<f64>)> {
    let allowed = Paths::new(graph, row, Event::Allowed, watch)?;
    let (mut grad, n_values) = (allowed.marginals()?, graph.n_values());
    for (grad, scores) in grad.chunks_mut(n_values).zip(row.scores.chunks(n_values)) {
        let weights = below_top(scores).map(libm::exp);
        let total: f64 = weights.clone().sum();
        for (marginal, weight) in grad.iter_mut().zip(weights) {
            *marginal = weight / total - *marginal;
        }
    }
    Ok((-allowed.log_prob(), grad))
}

/// The softmaxes' denominators cancel. That leaves the log-weight of the forbidden outputs less the
/// mean score of the allowed ones, which may be huge and equal.
fn libra(graph: &impl Graph, row: &Row, watch: Watch) -> Result<(f64, Vec<f64>)> {
    let flat = Row {
        scores: vec![0.0; row.scores.len()],
        ..row.clone()
    };
    let uniform = Paths::new(graph, &flat, Event::Allowed, watch)?;
    let forbidden = Paths::new(graph, row, Event::Forbidden, watch)?;
    let variables = row.scores.chunks(graph.n_values()).zip(forbidden.best());
    let best: BigInt = (variables.map(|(scores, value)| integers::from_float(scores[value]))).sum();
    let margin = integers::to_float(&(best - mean_score(graph, row, &uniform)?));

    let mut grad = forbidden.marginals()?;
    for (grad, marginal) in grad.iter_mut().zip(uniform.marginals()?) {
        *grad -= marginal;
    }
    Ok((margin + forbidden.log_total_over_best(), grad))
}

/// Over the allowed outputs, as one of [`integers`].
fn mean_score<G: Graph>(graph: &G, row: &Row, allowed: &Paths<G>) -> Result<BigInt> {
    let n_nodes = |layer| allowed.layout.layer(layer).len();
    // For each node, the number of paths from there on and the sum of their scores.
    let mut below = vec![(BigInt::from(1), BigInt::ZERO); n_nodes(row.length)];
    for level in (0..row.length).rev() {
        let mut sums = vec![(BigInt::ZERO, BigInt::ZERO); n_nodes(level)];
        for (node, (count, total)) in sums.iter_mut().enumerate() {
            allowed.poll(node)?;
            for (value, child) in allowed.edges(level, node) {
                let (n_paths, rest) = &below[child];
                *count += n_paths;
                *total += integers::times(row.scores[graph.column(level, value)], n_paths) + rest;
            }
        }
        below = sums;
    }
    let (count, total) = &below[G::ROOT];
    Ok(total / count)
}
