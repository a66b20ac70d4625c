//! Sampling, masking, loss and summary, fused.

use std::ops::Range;

use super::draw::Instances;
use super::plan::check_range;
use super::sampler::{Sampler, TILE_ROWS};
use super::{Plan, Summary, block_size};
use crate::driver::{Run, Watch};
use crate::loss::{Errors, LossTile};
use crate::simd::{ExtractToken, Isa};
use crate::tile::Layout;
use crate::{Result, dispatch, ensure};

/// Some instances of a plan. They start where a block does.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub plan: Plan<'a>,
    pub instances: Range<u64>,
}

/// Summarises each job, and draws its worst instance again. All jobs share the threads, so many
/// small ones cost no more than one large one. Progress is reported in instances.
pub fn summarise(run: &Run, jobs: &[Job]) -> Result<Vec<(Summary, Instances)>> {
    let mut task_ends = Vec::with_capacity(jobs.len());
    let mut n_tasks = 0u64;
    for Job { plan, instances } in jobs {
        plan.check()?;
        let size = block_size(plan.n_labels);
        ensure!(
            instances.start % size == 0 && !instances.is_empty(),
            "{instances:?} is empty, or doesn't start at a multiple of the block size, {size}"
        );
        check_range(instances.start, instances.end - instances.start)?;
        n_tasks = n_tasks.saturating_add((instances.end - instances.start).div_ceil(size));
        task_ends.push(n_tasks);
    }
    let level = run.level;
    let max_workers = jobs
        .iter()
        .map(|job| job.plan.max_workers())
        .min()
        .unwrap_or(1);

    let shares = run.tasks(n_tasks, max_workers, |tasks| {
        let mut share = Vec::new();
        let mut next = tasks.next();
        while let Some(task) = next {
            let job = task_ends.partition_point(|&end| end <= task);
            let Job { plan, instances } = &jobs[job];
            let first_task = job.checked_sub(1).map_or(0, |before| task_ends[before]);
            let size = block_size(plan.n_labels);
            let mut summary = Summary::default();
            dispatch!(level, simd => {
                let mut worker = Worker::new(simd, plan, tasks.watch);
                while let Some(task) = next.filter(|&task| task < task_ends[job]) {
                    let first = instances.start + (task - first_task) * size;
                    let count = size.min(instances.end - first);
                    worker.add_block(first, count as usize, &mut summary)?;
                    tasks.watch.report(count);
                    next = tasks.next();
                }
            });
            share.push((job, summary));
        }
        Ok(share)
    })?;

    let mut summaries = vec![Summary::default(); jobs.len()];
    for (job, summary) in shares.into_iter().flatten() {
        summaries[job].merge(summary);
    }
    let worst = worst_instances(run, jobs, &summaries, max_workers)?;
    Ok(summaries.into_iter().zip(worst).collect())
}

fn worst_instances(
    run: &Run,
    jobs: &[Job],
    summaries: &[Summary],
    max_workers: usize,
) -> Result<Vec<Instances>> {
    let level = run.level;
    let shares = run.tasks(jobs.len() as u64, max_workers, |tasks| {
        let watch = tasks.watch;
        let draw = |job: usize| {
            let (plan, index) = (&jobs[job].plan, summaries[job].worst);
            let instance = dispatch!(level, simd => {
                Instances::sample(&mut Sampler::new(simd, plan, watch), plan, index..index + 1)
            })?;
            Ok((job, instance))
        };
        tasks
            .map(|job| draw(job as usize))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut worst: Vec<_> = shares.into_iter().flatten().collect();
    worst.sort_by_key(|(job, _)| *job);
    Ok(worst.into_iter().map(|(_, instance)| instance).collect())
}

struct Worker<'a, S: Isa> {
    sampler: Sampler<'a, S>,
    /// Where the array functions would go along a row, so do we, to get their very bits.
    along: Option<LossTile<'a, S>>,
    fill: f64,
    errors: Vec<Errors<S>>,
}

impl<'a, S: Isa> Worker<'a, S> {
    fn new(simd: S, plan: &'a Plan<'a>, watch: Watch<'a>) -> Self {
        let is_along = plan.loss.layout(plan.n_labels) == Layout::Along;
        Self {
            sampler: Sampler::new(simd, plan, watch),
            along: is_along.then(|| LossTile::new(simd, Layout::Along, plan.n_labels, watch)),
            fill: plan.fill,
            errors: Vec::new(),
        }
    }

    fn add_block(&mut self, first: u64, count: usize, summary: &mut Summary) -> Result<()> {
        self.sampler.seek(first)?;
        self.errors.clear();
        for _ in 0..count.div_ceil(TILE_ROWS) {
            Sampler::advance(&mut self.sampler)?;
            let errors = self.tile_errors()?;
            self.errors.push(errors);
        }
        summary.add_block(self.sampler.token(), first, count, &self.errors);
        Ok(())
    }

    fn tile_errors(&mut self) -> Result<Errors<S>> {
        let Sampler { tile, family, .. } = &mut self.sampler;
        let Some(along) = &mut self.along else {
            return Ok(Errors::of(tile, &**family, self.fill));
        };
        let zero = tile.tiling.splat(0.0);
        let (mut unconstrained, mut constrained) = (zero, zero);
        for row in 0..TILE_ROWS {
            tile.check_interrupt()?;
            LossTile::copy_row(along, tile, row);
            let errors = Errors::of(along, &**family, self.fill);
            unconstrained.as_mut_slice()[row] = errors.unconstrained.as_slice()[0];
            constrained.as_mut_slice()[row] = errors.constrained.as_slice()[0];
        }
        Ok(Errors {
            unconstrained,
            constrained,
        })
    }
}
