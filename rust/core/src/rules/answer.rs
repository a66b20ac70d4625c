//! The one loop that runs a query on a batch, for every kind of constraint.

use super::constraint::{Constraint, Solver, intractable};
use super::event::LaneSet;
use super::graph::{Graph, Row, covariance, exact};
use super::query::Query;
use crate::array::View;
use crate::driver::{Claim, Run, Watch, Workload};
use crate::random::Key;
use crate::simd::Isa;
use crate::{Result, dispatch};

pub fn workload(constraint: &impl Constraint, scores: &View, query: &Query) -> Workload {
    let workload = constraint.workload(scores);
    match (query, constraint.graph()) {
        (Query::Covariance { .. }, Some(graph)) => covariance::workload(graph, workload.n_rows),
        _ => workload,
    }
}

pub fn answer(run: &Run, constraint: &impl Constraint, scores: &View, query: Query) -> Result<()> {
    let (level, workload) = (run.level, workload(constraint, scores, &query));
    let outcome = run.rows(workload, |claims| {
        dispatch!(level, simd => match (&query, constraint.graph()) {
            (Query::Covariance { directions, out }, Some(graph)) => {
                covariance::work(simd, graph, scores, directions, out, claims)
            }
            _ => {
                let watch = claims.watch();
                let mut solver = constraint.solver(simd, scores, watch);
                claims.try_for_each(|mut claim| {
                    let doubtful = ask(&mut solver, &query, &mut claim, workload)?;
                    if !doubtful.is_empty() {
                        redo(simd, constraint, scores, &query, &mut claim, doubtful, watch)?;
                    }
                    Ok(())
                })
            }
        })
    });
    outcome.map(drop)
}

fn ask(
    solver: &mut impl Solver,
    query: &Query,
    claim: &mut Claim,
    workload: Workload,
) -> Result<LaneSet> {
    match query {
        Query::LogPartition(out) => solver.log_partition(claim, out),
        Query::Marginals(out) => solver.marginals(claim, out),
        Query::Best(out) => solver.best(claim, out),
        Query::Sample { seed, out } => {
            let index = claim.rows().start / workload.claim_rows;
            solver.sample(claim, Key::new(*seed).child(index as u64), out)
        }
        Query::LossAndGrad {
            loss,
            values,
            grads,
        } => solver.loss_and_grad(claim, *loss, values, grads),
        Query::Covariance { .. } => intractable(),
    }
}

#[cold]
fn redo<S: Isa>(
    simd: S,
    constraint: &impl Constraint,
    scores: &View,
    query: &Query,
    claim: &mut Claim,
    lanes: LaneSet,
    watch: Watch,
) -> Result<()> {
    let Some(graph) = constraint.graph() else {
        return intractable();
    };
    let mut row = Row::default();
    for lane in lanes.within(claim) {
        graph.read(simd, scores, claim.rows().start + lane, &mut row)?;
        exact::answer(graph, &row, query, claim, lane, watch)?;
    }
    Ok(())
}
