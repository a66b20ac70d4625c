//! Sampling, masking, losses and summaries, fused.

use std::ops::Range;

use super::along::AlongRows;
use super::draw::Instances;
use super::plan::check_range;
use super::source::Source;
use super::{Basis, Draws, Judged, Summary, Transfer, block_size};
use crate::driver::{Run, Watch};
use crate::loss::{Errors, Evaluator, Loss, LossTile, TILE_ROWS, Threshold};
use crate::simd::{Flags64, Isa, simd};
use crate::tile::Layout;
use crate::{Result, dispatch, ensure};

/// Some instances, and the losses that read them. The instances start where a block does.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub draws: Draws<'a>,
    pub losses: Vec<Loss>,
    pub cells: Vec<Cell>,
    pub instances: Range<u64>,
}

/// A loss and any judge of it, by their positions among a job's losses.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub loss: usize,
    pub judge: Option<usize>,
}

/// A job's results, before its cells share them out.
struct Totals {
    /// One for each loss.
    summaries: Vec<Summary>,
    /// One for each cell that has a judge.
    transfers: Vec<Transfer>,
}

impl Totals {
    fn new(job: &Job, scales: &[(Basis, Threshold)]) -> Self {
        Self {
            summaries: scales.iter().map(|own| Summary::empty(own.0)).collect(),
            transfers: judgings(&job.cells).map(|_| Transfer::default()).collect(),
        }
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        for (own, transfer) in self.transfers.iter_mut().zip(other.transfers) {
            own.merge(transfer);
        }
        let mut pairs = self.summaries.iter_mut().zip(other.summaries);
        pairs.try_for_each(|(own, summary)| own.merge(summary))
    }

    fn of_cells(self, job: &Job) -> Vec<Summary> {
        let mut transfers = self.transfers.into_iter();
        let of_cell = |cell: &Cell| Summary {
            judged: cell.judge.map(|judge| {
                let summary = self.summaries[judge].clone();
                let transfer = transfers.next().expect("each judge has a transfer");
                Box::new(Judged { summary, transfer })
            }),
            ..self.summaries[cell.loss].clone()
        };
        job.cells.iter().map(of_cell).collect()
    }
}

/// The loss and the judge of each cell that has one.
fn judgings(cells: &[Cell]) -> impl Iterator<Item = [usize; 2]> {
    cells
        .iter()
        .filter_map(|cell| Some([cell.loss, cell.judge?]))
}

/// A summary for each job and each of its cells. All jobs share the threads, so many small ones
/// cost no more than one large one. Progress is reported in instances.
pub fn summarise(run: &Run, jobs: &[Job]) -> Result<Vec<Vec<Summary>>> {
    let mut scales: Vec<Vec<(Basis, Threshold)>> = Vec::with_capacity(jobs.len());
    let mut task_ends = Vec::with_capacity(jobs.len());
    let mut n_tasks = 0u64;
    for Job {
        draws,
        losses,
        cells,
        instances,
    } in jobs
    {
        draws.check(run.level, losses)?;
        ensure!(
            (cells.iter()).all(|cell| cell.loss.max(cell.judge.unwrap_or(0)) < losses.len()),
            "a cell names a loss that the job lacks"
        );
        let scale = |loss: &Loss| {
            Ok((
                draws.basis(loss)?,
                loss.threshold(draws.n_labels, draws.fill)?,
            ))
        };
        scales.push(losses.iter().map(scale).collect::<Result<_>>()?);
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
            let mut totals = Totals::new(job, &scales[i]);
            dispatch!(level, simd => {
                let mut worker = Worker::new(simd, job, &scales[i], tasks.watch)?;
                while let Some(task) = next.filter(|&task| task < task_ends[i]) {
                    let first = job.instances.start + (task - first_task) * size;
                    let count = size.min(job.instances.end - first);
                    worker.add_block(first, count as usize, &mut totals)?;
                    next = tasks.next();
                }
            });
            share.push((i, totals));
        }
        Ok(share)
    })?;

    let new_totals = |(job, scales): (_, &Vec<_>)| Totals::new(job, scales);
    let mut totals: Vec<_> = jobs.iter().zip(&scales).map(new_totals).collect();
    for (i, part) in shares.into_iter().flatten() {
        totals[i].merge(part)?;
    }
    draw_worst_instances(run, jobs, &mut totals, max_workers)?;
    Ok((totals.into_iter().zip(jobs))
        .map(|(totals, job)| totals.of_cells(job))
        .collect())
}

fn draw_worst_instances(
    run: &Run,
    jobs: &[Job],
    totals: &mut [Totals],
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
                .map(|total| total.worst_index..total.worst_index + 1);
            let worst: Result<Vec<_>> = dispatch!(level, simd => {
                let mut source = Source::new(simd, draws, &[], watch)?;
                ranges.map(|range| Instances::sample(simd, &mut source, draws, range)).collect()
            });
            Ok((i, worst?))
        };
        tasks.map(|i| draw(i as usize)).collect::<Result<Vec<_>>>()
    })?;
    for (i, worst) in shares.into_iter().flatten() {
        let summaries = totals[i].summaries.iter_mut().zip(&jobs[i].losses);
        for ((summary, loss), instance) in summaries.zip(worst) {
            summary.worst = match loss.is_binary() {
                true => instance,
                false => instance.with_all_labels(),
            };
        }
    }
    Ok(())
}

/// One loss in a worker.
struct Reader<S: Isa> {
    evaluator: Box<dyn Evaluator<S>>,
    layout: Layout,
    threshold: Threshold,
    notices_raising: bool,
    /// Of the block so far.
    errors: Vec<Errors<S>>,
}

struct Worker<'a, S: Isa> {
    simd: S,
    source: Source<'a, S>,
    readers: Vec<Reader<S>>,
    cells: &'a [Cell],
    /// Where the array functions would go along a row, so do we, to get the same bits.
    along: Option<AlongRows<'a, S>>,
    fill: f64,
    /// Only the user's own scores can be −∞.
    may_be_infeasible: bool,
    /// If so, for each tile of the batch: the rows that have an allowed score above −∞.
    feasible: Vec<Flags64<S>>,
    watch: Watch<'a>,
}

impl<'a, S: Isa> Worker<'a, S> {
    fn new(
        simd: S,
        job: &'a Job<'a>,
        scales: &[(Basis, Threshold)],
        watch: Watch<'a>,
    ) -> Result<Self> {
        let Draws { n_labels, fill, .. } = job.draws;
        let reader = |(loss, &(_, threshold)): (&Loss, _)| {
            Ok(Reader {
                evaluator: loss.evaluator(),
                layout: loss.layout(n_labels),
                threshold,
                notices_raising: job.draws.notices_raising(loss)?,
                errors: Vec::new(),
            })
        };
        let readers: Vec<_> = job
            .losses
            .iter()
            .zip(scales)
            .map(reader)
            .collect::<Result<_>>()?;
        let is_along = readers.iter().any(|reader| reader.layout == Layout::Along);
        Ok(Self {
            simd,
            source: Source::new(simd, &job.draws, &job.losses, watch)?,
            readers,
            cells: &job.cells,
            along: is_along.then(|| AlongRows::new(simd, n_labels, watch)),
            fill,
            may_be_infeasible: job.draws.given_scores().is_some() && !job.draws.is_binary,
            feasible: Vec::new(),
            watch,
        })
    }

    fn add_block(&mut self, first: u64, count: usize, totals: &mut Totals) -> Result<()> {
        self.source.seek(first)?;
        let (mut n_left, mut n_raised) = (count, 0);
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
            if self.may_be_infeasible {
                find_feasible(self.simd, tiles, &mut self.feasible);
            }
            if let Some(along) = &mut self.along {
                for tile in &mut *tiles {
                    along.for_each(tile, |i, row| {
                        read_along(&mut self.readers, i, row, self.fill)
                    })?;
                }
            }
            if self.may_be_infeasible {
                leave_out_infeasible(self.simd, &mut self.readers, &self.feasible);
            }
            let n_read = n_left.min(tiles.len() * TILE_ROWS);
            if self.fill.is_finite() {
                n_raised += self.source.n_raised(n_read);
            }
            n_left -= n_read;
        }
        self.watch.report(count as u64);
        for (pair, transfer) in judgings(self.cells).zip(&mut totals.transfers) {
            let [loss, judge] = pair.map(|i| &self.readers[i].errors);
            let unit = totals.summaries[pair[0]].basis.unit();
            transfer.add_block(self.simd, count, loss, judge, unit);
        }
        for (reader, summary) in self.readers.iter_mut().zip(&mut totals.summaries) {
            summary.add_block(self.simd, first, count, &reader.errors, reader.threshold);
            summary.n_raised += n_raised * u64::from(reader.notices_raising);
            reader.errors.clear();
        }
        Ok(())
    }
}

#[simd]
fn find_feasible<S: Isa>(simd: S, tiles: &[LossTile<S>], feasible: &mut Vec<Flags64<S>>) {
    feasible.clear();
    for tile in tiles {
        let mut is_feasible = Flags64::splat(simd, false);
        for (&allowed, score) in tile.allowed.iter().zip(&tile.scores) {
            is_feasible |= allowed & score.gt(f64::NEG_INFINITY);
        }
        feasible.push(is_feasible);
    }
}

/// An instance whose allowed scores are all −∞ has no prediction, so it counts as infinite. The
/// readers' last errors are those of the tiles of `feasible`.
#[simd]
fn leave_out_infeasible<S: Isa>(_: S, readers: &mut [Reader<S>], feasible: &[Flags64<S>]) {
    for (i, is_feasible) in feasible.iter().enumerate() {
        if !is_feasible.all() {
            for reader in &mut *readers {
                let first = reader.errors.len() - feasible.len();
                let errors = &mut reader.errors[first + i];
                errors.unconstrained = is_feasible.select(errors.unconstrained, f64::INFINITY);
                errors.constrained = is_feasible.select(errors.constrained, f64::INFINITY);
            }
        }
    }
}

/// Reads row `i` of a tile, and gathers each loss's errors back into one vector for the tile.
fn read_along<S: Isa>(
    readers: &mut [Reader<S>],
    i: usize,
    row: &mut [LossTile<S>; 1],
    fill: f64,
) -> Result<()> {
    for reader in readers
        .iter_mut()
        .filter(|reader| reader.layout == Layout::Along)
    {
        reader.evaluator.errors(row, fill, &mut reader.errors)?;
        if let (1.., [.., gathered, new]) = (i, &mut reader.errors[..]) {
            gathered.unconstrained.as_mut_slice()[i] = new.unconstrained.as_slice()[0];
            gathered.constrained.as_mut_slice()[i] = new.constrained.as_slice()[0];
            reader.errors.pop();
        }
    }
    Ok(())
}
