//! One thread's part of a batch: it loads a tile, has it solved, and stores the answer.

use super::loss::Losses;
use super::semiring::ROWS;
use super::solver::{Detail, Event, Solver};
use super::{Batch, Loss, Query, Trellis};
use crate::array::{Dtype, Target};
use crate::driver::{Claim, Claims};
use crate::loss::{ErrorTargets, Errors};
use crate::random::{Key, Stream};
use crate::simd::{F64, Flags64, Isa, Plain, prefetch, simd};
use crate::tile::{Layout, Tiling, Transfer};
use crate::{Error, Result};

pub struct Worker<'a, S: Isa> {
    batch: &'a Batch<'a>,
    tiling: Tiling<f64, S>,
    transfer: Transfer<f64, S>,
    solver: Solver<'a, S>,
    /// An entry for each value of each variable, or at its start one for each variable.
    table: Vec<F64<S>>,
}

impl<'a, S: Isa> Worker<'a, S> {
    pub fn new(simd: S, batch: &'a Batch) -> Self {
        let tiling = Tiling::new(simd, Layout::Across, batch.trellis.n_scores());
        Self {
            batch,
            tiling,
            transfer: Transfer::new(tiling),
            solver: Solver::new(simd, batch.trellis),
            table: vec![tiling.splat(0.0); batch.trellis.n_weights()],
        }
    }

    pub fn answer(mut self, query: &Query, claims: &mut Claims) -> Result<()> {
        let (simd, trellis) = (self.tiling.simd, self.batch.trellis);
        let needs_finite_scores = matches!(
            query,
            Query::LossAndGrad {
                loss: Loss::Libra,
                ..
            }
        );
        let mut losses = Losses::new(trellis);
        let mut probs_tile = Vec::new();
        for mut claim in claims {
            let claim = &mut claim;
            self.load(simd, claim, needs_finite_scores)?;
            let Self {
                solver,
                table,
                transfer,
                ..
            } = &mut self;
            let possible = match query {
                Query::LogProbAllowed(target) => {
                    store(
                        &[solver.solve_allowed(simd, Detail::Nothing).log],
                        target,
                        claim,
                    );
                    continue;
                }
                Query::Marginals(target) => {
                    let chance = solver.solve(simd, Event::Allowed, Detail::Marginals(table));
                    store_per_score(trellis, table, target, claim);
                    chance.possible
                }
                Query::Predict(target) => {
                    let possible = solver.predict(simd, table);
                    store(table, target, claim);
                    possible
                }
                Query::Sample { seed, outputs } => {
                    let key = Key::new(*seed).child((claim.rows().start / ROWS) as u64);
                    let detail = Detail::Sample(Stream::new(simd, key), table);
                    let chance = solver.solve(simd, Event::Allowed, detail);
                    store(table, outputs, claim);
                    chance.possible
                }
                Query::LossAndGrad {
                    loss,
                    values,
                    grads,
                } => {
                    let (value, possible) = losses.evaluate(simd, *loss, solver, table);
                    store(&[value], values, claim);
                    store_per_score(trellis, table, grads, claim);
                    possible
                }
                Query::RelativeError {
                    outcomes,
                    probs,
                    targets,
                } => {
                    probs_tile.resize(probs.row_len(), table[0]);
                    transfer.load(probs, claim, &mut probs_tile);
                    let (errors, possible) =
                        outcomes.relative_errors(simd, solver, &mut probs_tile, table);
                    store_errors(simd, errors, targets, claim);
                    possible
                }
            };
            ensure_possible(simd, possible, claim)?;
        }
        Ok(())
    }

    #[simd]
    fn load(&mut self, simd: S, claim: &Claim, needs_finite_scores: bool) -> Result<()> {
        let scores = self.solver.new_scores();
        self.transfer.load(&self.batch.scores, claim, scores);
        let mut finite = Flags64::splat(simd, true);
        let upcoming = self.batch.scores.address(claim.rows().end);
        let column_bytes = ROWS * self.batch.scores.dtype().size();
        for (column, score) in scores.iter().enumerate() {
            finite &= score.abs().le(f64::MAX);
            prefetch(upcoming.wrapping_add(column * column_bytes));
        }
        if !finite.all() {
            let is_bad = |score: f64| {
                !score.is_finite() && (needs_finite_scores || score != f64::NEG_INFINITY)
            };
            let trellis = self.batch.trellis;
            self.tiling
                .blame(scores, claim, is_bad, |row, column, score| {
                    describe_bad_score(trellis, row, column, score)
                })?;
        }

        if let Some(totals) = &self.batch.totals {
            let totals: F64<S> = self.transfer.load_per_row(totals, claim);
            let trellis = self.batch.trellis;
            let highest = trellis.width(trellis.n_variables()) - 1;
            if let Some(lane) = (totals.lt(0.0) | totals.gt(highest as f64)).first() {
                let row = claim.rows().start + lane;
                let message = format!(
                    "the total {} of row {row} is impossible: {} variables with the values 0 to \
                     {} add up to between 0 and {highest}. Check the totals, and that scores has \
                     the shape (..., n_variables, n_values)",
                    totals.as_slice()[lane],
                    trellis.n_variables(),
                    trellis.n_values() - 1
                );
                return Err(Error::Infeasible { row, message });
            }
            self.solver.goals = totals;
        }
        Ok(())
    }
}

fn describe_bad_score(trellis: Trellis, row: usize, column: usize, score: f64) -> String {
    let place = match trellis {
        Trellis::Rules(_) => format!("label {column}"),
        Trellis::Sum { n_values, .. } => {
            format!(
                "variable {}, value {}",
                column / n_values,
                column % n_values
            )
        }
    };
    let mend = if score == f64::NEG_INFINITY {
        "the libra loss needs finite scores, so pass finite ones, or use loss=\"nll\""
    } else {
        "a score must be finite or -inf, so look for an overflow or a missing value in the model's \
         output"
    };
    format!("scores holds {score} in row {row}, at {place}: {mend}")
}

#[simd]
fn ensure_possible<S: Isa>(_: S, possible: Flags64<S>, claim: &Claim) -> Result<()> {
    let Some(lane) = (!possible).first() else {
        return Ok(());
    };
    let row = claim.rows().start + lane;
    let message = format!(
        "every allowed output of row {row} has probability 0, as it needs a score that is -inf: \
         make those scores finite, or leave out the rows where log_prob_allowed is -inf"
    );
    Err(Error::Infeasible { row, message })
}

#[simd]
fn store_errors<S: Isa>(_: S, errors: Errors<S>, targets: &ErrorTargets, claim: &mut Claim) {
    store(&[errors.unconstrained], &targets.unconstrained, claim);
    store(&[errors.constrained], &targets.constrained, claim);
    store(&[errors.gap()], &targets.gap, claim);
    store(&[errors.violated().keep(1.0)], &targets.violated, claim);
    targets
        .rejected
        .write(claim, &[0u8; ROWS][..claim.rows().len()]);
}

/// Stores the entries of a table that have a score: for a label, that of being on.
fn store_per_score<S: Isa>(
    trellis: Trellis,
    table: &mut [F64<S>],
    target: &Target,
    claim: &mut Claim,
) {
    if let Trellis::Rules(diagram) = trellis {
        for label in 0..diagram.n_labels() {
            table[label] = table[2 * label + 1];
        }
    }
    store(table, target, claim);
}

fn store<S: Isa>(tile: &[F64<S>], target: &Target, claim: &mut Claim) {
    let tile = F64::flatten(&tile[..target.row_len()]).as_chunks().0;
    match target.dtype() {
        Dtype::Bool => store_as(tile, target, claim, |value| u8::from(value != 0.0)),
        Dtype::I64 => store_as(tile, target, claim, |value| value as i64),
        Dtype::F32 => store_as(tile, target, claim, |value| value as f32),
        _ => store_as(tile, target, claim, |value| value),
    }
}

fn store_as<E: Plain>(
    tile: &[[f64; ROWS]],
    target: &Target,
    claim: &mut Claim,
    convert: impl Fn(f64) -> E,
) {
    let rows = target
        .borrow(claim)
        .expect("results are new, packed arrays");
    for (lane, row) in rows.chunks_exact_mut(tile.len()).take(ROWS).enumerate() {
        for (stored, column) in row.iter_mut().zip(tile) {
            *stored = convert(column[lane]);
        }
    }
}
