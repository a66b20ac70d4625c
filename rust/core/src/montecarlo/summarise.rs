//! Sampling, masking, losses and summaries, fused.

use std::ops::Range;

use super::draw::Instances;
use super::plan::check_range;
use super::source::Source;
use super::{Draws, Summary, Transfer, block_size};
use crate::driver::{Run, Watch};
use crate::loss::{Errors, Evaluator, Loss, LossTile, TILE_ROWS, Threshold};
use crate::simd::Isa;
use crate::tile::Layout;
use crate::{Result, dispatch, ensure};

/// Some instances, and the losses that read them. The instances start where a block does.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub draws: Draws<'a>,
    pub losses: Vec<Loss>,
    pub judgings: Vec<Judging>,
    pub instances: Range<u64>,
}

/// Two of a job's losses, by their positions.
#[derive(Clone, Copy, Debug)]
pub struct Judging {
    pub loss: usize,
    pub judge: usize,
}

/// What a job's losses make of its instances.
pub struct Outcome {
    /// One for each loss.
    pub summaries: Vec<Summary>,
    /// The worst instance of each summary.
    pub worst: Vec<Instances>,
    /// One for each judging.
    pub transfers: Vec<Transfer>,
}

impl Outcome {
    fn new(job: &Job) -> Self {
        Self {
            summaries: vec![Summary::default(); job.losses.len()],
            worst: Vec::new(),
            transfers: job.judgings.iter().map(|_| Transfer::default()).collect(),
        }
    }

    fn merge(&mut self, other: Self) {
        for (own, summary) in self.summaries.iter_mut().zip(other.summaries) {
            own.merge(summary);
        }
        for (own, transfer) in self.transfers.iter_mut().zip(other.transfers) {
            own.merge(transfer);
        }
    }
}

/// An outcome for each job. All jobs share the threads, so many small ones
/// cost no more than one large one. Progress is reported in instances.
pub fn summarise(run: &Run, jobs: &[Job]) -> Result<Vec<Outcome>> {
    let mut task_ends = Vec::with_capacity(jobs.len());
    let mut n_tasks = 0u64;
    for Job {
        draws,
        losses,
        judgings,
        instances,
    } in jobs
    {
        draws.check(run.level, losses)?;
        ensure!(
            judgings
                .iter()
                .all(|pair| pair.loss.max(pair.judge) < losses.len()),
            "a judging names a loss that the job lacks"
        );
        let size = block_size(draws.n_labels);
        ensure!(
            instances.start % size == 0 && !instances.is_empty(),
            "{instances:?} is empty, or doesn't start at a multiple of the block size, {size}"
        );
        check_range(instances.start, instances.end - instances.start)?;
        n_tasks = n_tasks.saturating_add((instances.end - instances.start).div_ceil(size));
        task_ends.push(n_tasks);
    }
    let level = run.level;
    let limits = jobs.iter().map(|job| job.draws.max_workers(&job.losses));
    let max_workers = limits.min().unwrap_or(1);

    let shares = run.tasks(n_tasks, max_workers, |tasks| {
        let mut share = Vec::new();
        let mut next = tasks.next();
        while let Some(task) = next {
            let i = task_ends.partition_point(|&end| end <= task);
            let (job, first_task) = (
                &jobs[i],
                i.checked_sub(1).map_or(0, |before| task_ends[before]),
            );
            let size = block_size(job.draws.n_labels);
            let mut outcome = Outcome::new(job);
            dispatch!(level, simd => {
                let mut worker = Worker::new(simd, job, tasks.watch)?;
                while let Some(task) = next.filter(|&task| task < task_ends[i]) {
                    let first = job.instances.start + (task - first_task) * size;
                    let count = size.min(job.instances.end - first);
                    worker.add_block(first, count as usize, &mut outcome)?;
                    next = tasks.next();
                }
            });
            share.push((i, outcome));
        }
        Ok(share)
    })?;

    let mut totals: Vec<_> = jobs.iter().map(Outcome::new).collect();
    for (i, part) in shares.into_iter().flatten() {
        totals[i].merge(part);
    }
    draw_worst_instances(run, jobs, &mut totals, max_workers)?;
    Ok(totals)
}

fn draw_worst_instances(
    run: &Run,
    jobs: &[Job],
    totals: &mut [Outcome],
    max_workers: usize,
) -> Result<()> {
    let level = run.level;
    let shares = run.tasks(jobs.len() as u64, max_workers, |tasks| {
        let watch = tasks.watch;
        let draw = |i: usize| {
            let draws = &jobs[i].draws;
            let ranges = totals[i]
                .summaries
                .iter()
                .map(|total| total.worst..total.worst + 1);
            let worst: Result<Vec<_>> = dispatch!(level, simd => {
                let mut source = Source::new(simd, draws, &[], watch)?;
                ranges.map(|range| Instances::sample(simd, &mut source, draws, range)).collect()
            });
            Ok((i, worst?))
        };
        tasks.map(|i| draw(i as usize)).collect::<Result<Vec<_>>>()
    })?;
    for (i, worst) in shares.into_iter().flatten() {
        totals[i].worst = worst;
    }
    Ok(())
}

/// One loss in a worker.
struct Reader<S: Isa> {
    evaluator: Box<dyn Evaluator<S>>,
    layout: Layout,
    threshold: Threshold,
    /// Of the block so far.
    errors: Vec<Errors<S>>,
}

struct Worker<'a, S: Isa> {
    simd: S,
    source: Source<'a, S>,
    readers: Vec<Reader<S>>,
    judgings: &'a [Judging],
    /// Where the array functions would go along a row, so do we, to get the same bits.
    along: Option<[LossTile<'a, S>; 1]>,
    fill: f64,
    watch: Watch<'a>,
}

impl<'a, S: Isa> Worker<'a, S> {
    fn new(simd: S, job: &'a Job<'a>, watch: Watch<'a>) -> Result<Self> {
        let Draws { n_labels, fill, .. } = job.draws;
        let reader = |loss: &Loss| {
            Ok(Reader {
                evaluator: loss.evaluator(),
                layout: loss.layout(n_labels),
                threshold: loss.threshold(n_labels, fill)?,
                errors: Vec::new(),
            })
        };
        let readers: Vec<_> = job.losses.iter().map(reader).collect::<Result<_>>()?;
        let is_along = readers.iter().any(|reader| reader.layout == Layout::Along);
        Ok(Self {
            simd,
            source: Source::new(simd, &job.draws, &job.losses, watch)?,
            readers,
            judgings: &job.judgings,
            along: is_along.then(|| [LossTile::new(simd, Layout::Along, n_labels, watch)]),
            fill,
            watch,
        })
    }

    fn add_block(&mut self, first: u64, count: usize, outcome: &mut Outcome) -> Result<()> {
        self.source.seek(first)?;
        let mut n_left = count;
        while n_left > 0 {
            let tiles = self.source.next(n_left.div_ceil(TILE_ROWS))?;
            for reader in self
                .readers
                .iter_mut()
                .filter(|reader| reader.layout == Layout::Across)
            {
                reader
                    .evaluator
                    .errors(tiles, self.fill, &mut reader.errors)?;
            }
            if let Some(along) = &mut self.along {
                for tile in &*tiles {
                    read_along(&mut self.readers, along, tile, self.fill)?;
                }
            }
            n_left = n_left.saturating_sub(tiles.len() * TILE_ROWS);
        }
        self.watch.report(count as u64);
        for (pair, transfer) in self.judgings.iter().zip(&mut outcome.transfers) {
            let [loss, judge] = [pair.loss, pair.judge].map(|i| &self.readers[i].errors);
            transfer.add_block(self.simd, count, loss, judge);
        }
        for (reader, summary) in self.readers.iter_mut().zip(&mut outcome.summaries) {
            summary.add_block(self.simd, first, count, &reader.errors, reader.threshold);
            reader.errors.clear();
        }
        Ok(())
    }
}

/// Takes a tile's rows one at a time, and gathers each loss's errors back into one vector.
fn read_along<S: Isa>(
    readers: &mut [Reader<S>],
    along: &mut [LossTile<S>; 1],
    tile: &LossTile<S>,
    fill: f64,
) -> Result<()> {
    for row in 0..TILE_ROWS {
        tile.check_interrupt()?;
        LossTile::copy_row(&mut along[0], tile, row);
        for reader in readers
            .iter_mut()
            .filter(|reader| reader.layout == Layout::Along)
        {
            reader.evaluator.errors(along, fill, &mut reader.errors)?;
            if let (1.., [.., gathered, new]) = (row, &mut reader.errors[..]) {
                gathered.unconstrained.as_mut_slice()[row] = new.unconstrained.as_slice()[0];
                gathered.constrained.as_mut_slice()[row] = new.constrained.as_slice()[0];
                reader.errors.pop();
            }
        }
    }
    Ok(())
}
