//! Rounds of independent runs, shared among the threads, and what they have shown so far.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Problem;
use super::splitting::{Outcome, Splitter};
use crate::driver::Run;
use crate::loss::TILE_ROWS;
use crate::montecarlo::Instances;
use crate::random::Key;
use crate::{Result, dispatch};

/// With fewer particles, a run's own levels and steps would bias it.
const MIN_PARTICLES: usize = 128;
const MAX_PARTICLES: usize = 4096;
/// Particles times [`Problem::cost`] in a run, which keeps the deepest one to about a second.
const MAX_RUN_COST: usize = 1 << 22;

/// A band that is due fewer particles than this gets a run only by chance, which then counts more.
const FEW_PARTICLES: f64 = 32.0;
const LEAST_CHANCE: f64 = 0.125;

/// One run, and the weight of its rate in its replicate.
struct Task {
    replicate: usize,
    band: usize,
    n_tiles: usize,
    weight: f64,
    key: Key,
}

pub struct Rounds<'a> {
    run: &'a Run<'a>,
    problem: &'a Problem<'a>,
    n_rounds: u64,
    pub n_evaluations: u64,
    pub bands: Vec<BandRecord>,
    /// The clearest violation, and its merit.
    pub example: Option<(f64, Instances)>,
}

#[derive(Clone, Default)]
pub struct BandRecord {
    /// The particles that its runs started from, which are independent draws.
    pub n_draws: f64,
    /// Each run's rate, times its particles.
    weighted_rates: f64,
    /// Of the deepest run.
    pub depth: f64,
}

impl BandRecord {
    pub fn rate(&self) -> f64 {
        self.weighted_rates / self.n_draws
    }
}

impl<'a> Rounds<'a> {
    pub fn new(run: &'a Run<'a>, problem: &'a Problem<'a>) -> Self {
        let record = BandRecord {
            depth: 1.0,
            ..BandRecord::default()
        };
        Self {
            run,
            problem,
            n_rounds: 0,
            n_evaluations: 0,
            bands: vec![record; problem.masks.bands.len()],
            example: None,
        }
    }

    /// From all rounds. That is good enough to plan by, but biased.
    pub fn rough_rate(&self) -> f64 {
        self.bands.iter().map(BandRecord::rate).sum()
    }

    /// Independent estimates of the whole rate, each with about `particles[b]` in band b.
    pub fn replicate(
        &mut self,
        n_replicates: usize,
        particles: &[f64],
        cutoff: Option<f64>,
    ) -> Result<Vec<f64>> {
        let most = (MAX_RUN_COST / self.problem.cost()).clamp(2 * MIN_PARTICLES, MAX_PARTICLES);
        let key = Key::new(self.problem.draws.seed).child(self.n_rounds);
        self.n_rounds += 1;
        let mut plan = Vec::new();
        for replicate in 0..n_replicates {
            for (band, &count) in particles.iter().enumerate() {
                let chance = (count / FEW_PARTICLES).clamp(LEAST_CHANCE, 1.0);
                let chance = if cutoff.is_some() { chance } else { 1.0 };
                let key = key.child(replicate as u64).child(band as u64);
                let count = (count as usize).max(MIN_PARTICLES);
                let n_runs = count.div_ceil(most);
                if key.uniform() < chance {
                    plan.extend((0..n_runs).map(|i| Task {
                        replicate,
                        band,
                        n_tiles: count.div_ceil(n_runs * TILE_ROWS),
                        weight: 1.0 / (chance * n_runs as f64),
                        key: key.child(i as u64),
                    }));
                }
            }
        }
        let mut rates = vec![0.0; n_replicates];
        for (task, outcome) in plan.iter().zip(self.execute(&plan, cutoff)?) {
            rates[task.replicate] += task.weight * outcome.rate;
            self.record(task.band, (task.n_tiles * TILE_ROWS) as f64, outcome);
        }
        Ok(rates)
    }

    fn record(&mut self, band: usize, n_particles: f64, outcome: Outcome) {
        let record = &mut self.bands[band];
        record.n_draws += n_particles;
        record.weighted_rates += outcome.rate * n_particles;
        record.depth = record.depth.min(outcome.depth);
        self.n_evaluations += outcome.n_evaluations;
        let merit = |example: &Option<(f64, _)>| example.as_ref().map(|example| example.0);
        if merit(&outcome.example) > merit(&self.example) {
            self.example = outcome.example;
        }
    }

    /// The outcomes are in the order of the plan.
    fn execute(&self, plan: &[Task], cutoff: Option<f64>) -> Result<Vec<Outcome>> {
        let (level, problem) = (self.run.level, self.problem);
        let earlier = AtomicU64::new(self.n_evaluations);
        let shares = self.run.tasks(plan.len() as u64, usize::MAX, |tasks| {
            tasks.watch.report(earlier.swap(0, Relaxed));
            dispatch!(level, simd => {
                let mut splitter = Splitter::new(simd, problem, tasks.watch)?;
                let run = |i: u64| {
                    let Task { band, n_tiles, key, .. } = plan[i as usize];
                    Ok((i, splitter.run(simd, key, &problem.masks.bands[band], n_tiles, cutoff)?))
                };
                tasks.map(run).collect::<Result<Vec<_>>>()
            })
        })?;
        let mut outcomes: Vec<_> = shares.into_iter().flatten().collect();
        outcomes.sort_by_key(|outcome| outcome.0);
        Ok(outcomes.into_iter().map(|outcome| outcome.1).collect())
    }
}
