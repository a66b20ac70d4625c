//! The search for the instance with the largest gap.
//!
//! The gap is full of kinks, steps and plateaus, and is largest on ties and boundaries, so there
//! is no gradient to follow. Small populations, the islands, evolve apart from one another, by
//! differential evolution and by moves that make and keep ties. After each round only the best
//! islands go on.
//!
//! An island has its own random numbers, and this module uses basic arithmetic alone. So the
//! result is the same bits on any number of threads and any CPU.

mod candidate;
mod evaluate;
mod island;
mod moves;
mod plan;
mod rng;
mod starts;

use std::sync::{Mutex, PoisonError};

pub use candidate::{Candidate, Label, Space};
pub use plan::{MAX_SEARCHED_LABELS, Plan};

use crate::driver::Run;
use crate::loss::TILE_ROWS;
use crate::random::Key;
use crate::{Result, dispatch};
use evaluate::Scorer;
use island::{Island, POPULATION, evolve};

const _: () = assert!(POPULATION.is_multiple_of(TILE_ROWS));
/// Roughly the terms in a task, which keeps it to some tens of milliseconds.
const TASK_COST: usize = 1 << 20;

impl Plan {
    /// A task has one island, or all of them for a loss that calls back.
    fn advance(&self, run: &Run, islands: &mut [Island], n_generations: usize) -> Result<()> {
        let per_task = if self.loss.calls_back() {
            islands.len()
        } else {
            1
        };
        let (groups, level): (Vec<_>, _) = (
            islands.chunks_mut(per_task).map(Mutex::new).collect(),
            run.level,
        );
        run.tasks(groups.len() as u64, groups.len(), |tasks| {
            dispatch!(level, simd => {
                let mut scorer = Scorer::new(simd, self.space, &self.loss, self.fill, tasks.watch)?;
                tasks.try_for_each(|task| {
                    let mut group = groups[task as usize].lock().unwrap_or_else(PoisonError::into_inner);
                    evolve(&mut group, n_generations, &mut |trials| scorer.score(trials))
                })
            })
        })
        .map(drop)
    }
}

/// The best candidate found.
pub fn search(run: &Run, plan: &Plan, seed: u64) -> Result<Candidate> {
    let task_generations = match plan.loss.calls_back() {
        true => usize::MAX,
        false => (TASK_COST / (POPULATION * plan.loss.row_cost(plan.space.n_labels))).clamp(1, 512),
    };
    let key = Key::new(seed);
    let mut islands: Vec<_> = (0..plan.rounds[0].n_islands)
        .map(|i| Island::new(plan.space, key.child(i as u64)))
        .collect();
    for round in &plan.rounds {
        islands.truncate(round.n_islands);
        for done in (0..round.n_generations).step_by(task_generations) {
            plan.advance(
                run,
                &mut islands,
                task_generations.min(round.n_generations - done),
            )?;
        }
        islands.sort_by(|a, b| b.best().merit.total_cmp(&a.best().merit));
    }
    Ok(islands[0].best().clone())
}
