//! One thread's part of a batch: it loads a tile, has it solved, and stores the answer.

use super::Trellis;
use super::loss::Losses;
use super::tile::{Posterior, Tile};
use crate::array::{Target, View};
use crate::driver::{Claim, Watch};
use crate::random::{Key, Stream};
use crate::rules::constraint::{Solver, describe_bad_score};
use crate::rules::event::{Event, LaneSet, LogProb};
use crate::rules::query::Loss;
use crate::rules::semiring::ROWS;
use crate::rules::store::store;
use crate::simd::{F64, Flags64, Isa, prefetch, simd};
use crate::tile::{Layout, Tiling, Transfer};
use crate::{Error, Result};

pub struct TrellisSolver<'a, T: Trellis, S: Isa> {
    trellis: &'a T,
    scores: &'a View<'a>,
    tiling: Tiling<f64, S>,
    pub transfer: Transfer<f64, S>,
    pub tile: Tile<'a, T, S>,
    losses: Losses<'a, T, S>,
    /// An entry for each value of each variable, or at its start one for each variable.
    pub results: Vec<F64<S>>,
}

impl<T: Trellis, S: Isa> Solver for TrellisSolver<'_, T, S> {
    fn log_partition(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        let simd = self.tiling.simd;
        self.load(simd, claim, false)?;
        let allowed = self.tile.log_partition(simd);
        store(&[allowed.log], out, claim);
        Ok(allowed.doubtful)
    }

    fn marginals(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        let simd = self.tiling.simd;
        self.load(simd, claim, false)?;
        let posterior = Posterior::Marginals(&mut self.results);
        let allowed = self.tile.solve(simd, Event::Allowed, posterior);
        store(self.trellis.per_score(&mut self.results), out, claim);
        ensure_possible(simd, allowed, claim)
    }

    fn best(&mut self, claim: &mut Claim, out: &Target) -> Result<LaneSet> {
        let simd = self.tiling.simd;
        self.load(simd, claim, false)?;
        let best = self.tile.best(simd, &mut self.results);
        store(&self.results, out, claim);
        ensure_possible(simd, best, claim)
    }

    fn sample(&mut self, claim: &mut Claim, key: Key, out: &Target) -> Result<LaneSet> {
        let simd = self.tiling.simd;
        self.load(simd, claim, false)?;
        let posterior = Posterior::Sample(Stream::new(simd, key), &mut self.results);
        let allowed = self.tile.solve(simd, Event::Allowed, posterior);
        store(&self.results, out, claim);
        ensure_possible(simd, allowed, claim)
    }

    fn loss_and_grad(
        &mut self,
        claim: &mut Claim,
        loss: Loss,
        values: &Target,
        grads: &Target,
    ) -> Result<LaneSet> {
        let simd = self.tiling.simd;
        self.load(simd, claim, loss == Loss::Libra)?;
        let (value, event) = (self.losses).evaluate(simd, loss, &mut self.tile, &mut self.results);
        store(&[value], values, claim);
        store(self.trellis.per_score(&mut self.results), grads, claim);
        ensure_possible(simd, event, claim)
    }
}

impl<'a, T: Trellis, S: Isa> TrellisSolver<'a, T, S> {
    pub fn new(simd: S, trellis: &'a T, scores: &'a View, watch: Watch<'a>) -> Self {
        let tiling = Tiling::new(simd, Layout::Across, trellis.n_scores());
        Self {
            trellis,
            scores,
            tiling,
            transfer: Transfer::new(tiling),
            tile: Tile::new(simd, trellis, watch),
            losses: Losses::new(trellis, watch),
            results: vec![tiling.splat(0.0); trellis.n_weights()],
        }
    }

    #[simd]
    pub fn load(&mut self, simd: S, claim: &Claim, needs_finite_scores: bool) -> Result<()> {
        let scores = self.tile.new_scores();
        self.transfer.load(self.scores, claim, scores);
        let mut finite = Flags64::splat(simd, true);
        let upcoming = self.scores.address(claim.rows().end);
        let column_bytes = ROWS * self.scores.dtype().size();
        for (column, score) in scores.iter().enumerate() {
            finite &= score.abs().le(f64::MAX);
            prefetch(upcoming.wrapping_add(column * column_bytes));
        }
        if !finite.all() {
            let is_bad = |score: f64| {
                !score.is_finite() && (needs_finite_scores || score != f64::NEG_INFINITY)
            };
            let trellis = self.trellis;
            self.tiling
                .blame(scores, claim, is_bad, |row, column, score| {
                    describe_bad_score(row, &trellis.describe_column(column), score)
                })?;
        }
        self.tile.goals = self.trellis.goals(simd, &mut self.transfer, claim)?;
        Ok(())
    }
}

/// Returns the doubtful rows, unless one is impossible.
#[simd]
pub fn ensure_possible<S: Isa>(_: S, event: LogProb<S>, claim: &Claim) -> Result<LaneSet> {
    let Some(lane) = (!event.possible).first() else {
        return Ok(event.doubtful);
    };
    let row = claim.rows().start + lane;
    let message = format!(
        "every allowed output of row {row} has probability 0, as it needs a score that is -inf: \
         make those scores finite, or leave out the rows where log_prob_allowed is -inf"
    );
    Err(Error::Infeasible { row, message })
}
