//! Deals the rows of a batch out to the workers.

use std::ops::Range;

use super::{Run, Tasks, Watch};
use crate::Result;

/// The cost of a task: tens of microseconds.
const TASK_COST: usize = 1 << 15;
/// The least cost that is worth waking a thread for.
const WORKER_COST: usize = 1 << 16;
/// With very long rows, fewer workers run, to keep their buffers within this.
const SCRATCH_BYTES: usize = 40 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub n_rows: usize,
    /// The rows of a claim; only the last has fewer.
    pub claim_rows: usize,
    /// Roughly the number of values that a row touches.
    pub row_cost: usize,
    /// What each worker allocates.
    pub scratch_bytes: usize,
}

/// The sole right to some rows of the call's arrays. Reading in place borrows it and writing
/// borrows it mutably, so an output may be the very memory of an input.
#[derive(Debug)]
pub struct Claim {
    rows: Range<usize>,
}

impl Claim {
    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }
}

/// A worker's claims, in rising order.
pub struct Claims<'a, 'b> {
    tasks: &'a mut Tasks<'b>,
    workload: Workload,
    task_rows: usize,
    pending: Range<usize>,
}

impl<'b> Claims<'_, 'b> {
    pub fn watch(&self) -> Watch<'b> {
        self.tasks.watch
    }
}

impl Iterator for Claims<'_, '_> {
    type Item = Claim;

    #[inline]
    fn next(&mut self) -> Option<Claim> {
        if self.pending.is_empty() {
            let start = self.tasks.next()? as usize * self.task_rows;
            self.pending = start..(start + self.task_rows).min(self.workload.n_rows);
        }
        let start = self.pending.start;
        self.pending.start = (start + self.workload.claim_rows).min(self.pending.end);
        Some(Claim {
            rows: start..self.pending.start,
        })
    }
}

impl Run<'_> {
    /// [`Run::tasks`] over rows. Small batches stay on the calling thread.
    pub fn rows<R: Send>(
        &self,
        workload: Workload,
        work: impl Fn(&mut Claims) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.rows_in_blocks(workload, workload.claim_rows, work)
    }

    /// [`Run::rows`], where each run of `block_rows` rows, a whole number of claims, goes to one
    /// worker.
    pub fn rows_in_blocks<R: Send>(
        &self,
        workload: Workload,
        block_rows: usize,
        work: impl Fn(&mut Claims) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let row_cost = workload.row_cost.max(1);
        let task_rows = (TASK_COST / row_cost).max(1).next_multiple_of(block_rows);
        let worth_waking = workload.n_rows.saturating_mul(row_cost) / WORKER_COST;
        let max_workers = worth_waking.min(SCRATCH_BYTES / workload.scratch_bytes.max(1));
        let n_tasks = workload.n_rows.div_ceil(task_rows) as u64;
        self.tasks(n_tasks, max_workers, |tasks| {
            work(&mut Claims {
                tasks,
                workload,
                task_rows,
                pending: 0..0,
            })
        })
    }
}
