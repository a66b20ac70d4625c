//! The search under a built-in loss, with an island for each task.

use std::sync::{Mutex, PoisonError};

use super::Plan;
use super::candidate::{Candidate, Space};
use super::island::{Island, POPULATION, evolve};
use crate::driver::{Run, Watch};
use crate::loss::{Errors, Family, Loss, LossTile, PROBABILITY_FLOOR};
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::tile::Layout;
use crate::{Error, Result, dispatch};

const TILE_ROWS: usize = 8;
const _: () = assert!(POPULATION.is_multiple_of(TILE_ROWS));
/// Roughly the terms in a task, which keeps it to some tens of milliseconds.
const TASK_COST: usize = 1 << 20;

/// The best candidate found. Under a finite `fill`, the plan's box must lie above it.
pub fn search(run: &Run, plan: &Plan, loss: Loss, fill: f64) -> Result<Candidate> {
    let (space, level) = (plan.space, run.level);
    loss.check_labels(space.n_labels)?;
    crate::ensure!(
        fill < space.low,
        "the box of scores must lie above the fill"
    );
    let slice = (TASK_COST / (POPULATION * loss.row_cost(space.n_labels))).clamp(1, 512);

    let advance = |islands: &mut [Island], n_generations: usize| {
        let islands: Vec<_> = islands.chunks_mut(1).map(Mutex::new).collect();
        run.tasks(islands.len() as u64, islands.len(), |tasks| {
            dispatch!(level, simd => {
                let mut judge = Judge::new(simd, space, loss, fill, tasks.watch);
                tasks.try_for_each(|task| {
                    let island = &islands[task as usize];
                    let mut island = island.lock().unwrap_or_else(PoisonError::into_inner);
                    evolve(&mut island, n_generations, &mut |trials| judge.judge(trials))
                })
            })
        })
        .map(drop)
    };
    plan.play(|islands, n_generations| {
        (0..n_generations)
            .step_by(slice)
            .try_for_each(|done| advance(islands, slice.min(n_generations - done)))
    })
}

struct Judge<'a, S: Isa> {
    tile: LossTile<'a, S>,
    family: Box<dyn Family<S>>,
    space: Space,
    fill: f64,
    watch: Watch<'a>,
}

impl<S: Isa> ExtractToken for Judge<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tile.token()
    }
}

impl<'a, S: Isa> Judge<'a, S> {
    fn new(simd: S, space: Space, loss: Loss, fill: f64, watch: Watch<'a>) -> Self {
        Self {
            tile: LossTile::new(simd, Layout::Across, space.n_labels, watch),
            family: loss.family(),
            space,
            fill,
            watch,
        }
    }

    fn judge(&mut self, trials: &mut [Candidate]) -> Result<()> {
        let mut asking: Vec<_> = (trials.iter_mut())
            .filter(|trial| trial.optimum_offset.is_some())
            .collect();
        for rows in asking.chunks_mut(TILE_ROWS) {
            self.give_optimal_scores(rows);
        }
        for rows in trials.chunks_mut(TILE_ROWS) {
            Self::set_merits(self, rows);
        }
        match self.watch.interrupted() {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }

    fn give_optimal_scores(&mut self, rows: &mut [&mut Candidate]) {
        let tile = &mut self.tile;
        for (j, probs) in tile.probs.iter_mut().enumerate() {
            for (lane, prob) in probs.as_mut_slice().iter_mut().enumerate() {
                let row = &rows[lane.min(rows.len() - 1)];
                *prob = row.labels[j].prob.max(PROBABILITY_FLOOR);
            }
        }
        tile.has_log_probs = false;
        self.family.best_scores(tile);
        for (lane, row) in rows.iter_mut().enumerate() {
            let offset = row.optimum_offset.unwrap_or_default();
            for (label, scores) in row.labels.iter_mut().zip(&tile.scores) {
                label.score = self.space.clamp(scores.as_slice()[lane] + offset);
            }
        }
    }

    #[simd]
    fn set_merits(judge: &mut Self, rows: &mut [Candidate]) {
        let (simd, tile) = (judge.token(), &mut judge.tile);
        for j in 0..judge.space.n_labels {
            let (mut probs, mut scores, mut allowed) = ([0.0; TILE_ROWS], [0.0; TILE_ROWS], 0);
            for (lane, row) in rows.iter().enumerate() {
                let label = row.labels[j];
                (probs[lane], scores[lane]) = (label.prob, label.score);
                allowed |= u64::from(label.allowed) << lane;
            }
            tile.probs[j] = F64::load(simd, &probs);
            tile.scores[j] = F64::load(simd, &scores);
            tile.allowed[j] = Flags64::from_bits(simd, allowed);
        }
        tile.has_log_probs = false;
        let errors = Errors::of(tile, &*judge.family, judge.fill);
        // Maximising the gap itself would chase the rounding errors of huge risks.
        let merits = errors.gap() - errors.unconstrained.max(1.0) * 1e-9;
        for (row, &merit) in rows.iter_mut().zip(merits.as_slice()) {
            row.merit = merit;
        }
    }
}
