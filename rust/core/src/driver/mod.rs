//! The one place that runs work: tasks, threads, cancellation and the first error.

mod float_mode;
mod pool;
mod rows;
#[cfg(test)]
mod tests;
mod threads;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use rows::{Claim, Claims, Workload};
pub use threads::{MAX_THREADS, default_threads, set_default_threads, usable_threads};

use crate::simd::Level;
use crate::{Error, Result};
use float_mode::StandardMode;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How to run one call. No result depends on it.
pub struct Run<'a> {
    pub level: Level,
    pub threads: usize,
    /// Gets the units of work reported so far, and says whether to go on.
    poll: &'a dyn Fn(u64) -> bool,
    last_poll: Cell<Option<Instant>>,
    _mode: StandardMode,
}

/// A worker's share of a call's tasks, in rising order.
pub struct Tasks<'a> {
    pub watch: Watch<'a>,
    current: u64,
}

/// A worker's line to the caller: progress goes up it, and cancellation comes down.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    queue: &'a Queue,
    /// Only the calling thread polls.
    run: Option<&'a Run<'a>>,
}

#[derive(Default)]
struct Queue {
    n_tasks: u64,
    next: AtomicU64,
    reported: AtomicU64,
    stopped: AtomicBool,
    interrupted: AtomicBool,
}

impl<'a> Run<'a> {
    /// `poll` is called on the calling thread, between tasks, about every 50 ms.
    pub fn new(level: Level, threads: usize, poll: &'a dyn Fn(u64) -> bool) -> Self {
        Self {
            level,
            threads,
            poll,
            last_poll: Cell::new(None),
            _mode: StandardMode::enter(),
        }
    }

    /// Polls if it is time to. Work that doesn't go through [`Run::tasks`] calls this itself.
    pub fn check(&self, done: u64) -> Result<()> {
        let now = Instant::now();
        let last = self.last_poll.get().unwrap_or(now);
        let due = now - last >= POLL_INTERVAL;
        self.last_poll.set(Some(if due { now } else { last }));
        if due && !(self.poll)(done) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    /// Calls `work` once on each of at most `max_workers` threads, the calling one among them,
    /// and returns what they return, in no fixed order. A task that may take 100 ms asks
    /// [`Watch::interrupted`] as it goes.
    ///
    /// Of several errors, that of the lowest task is returned: tasks start in order, and one
    /// that has started is finished.
    pub fn tasks<R: Send>(
        &self,
        n_tasks: u64,
        max_workers: usize,
        work: impl Fn(&mut Tasks) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let queue = Queue {
            n_tasks,
            ..Queue::default()
        };
        let outcomes = Mutex::new(Vec::new());
        let worker = |run: Option<&Run>| {
            let mut tasks = Tasks {
                watch: Watch { queue: &queue, run },
                current: 0,
            };
            let outcome = work(&mut tasks);
            if outcome.is_err() {
                queue.stopped.store(true, Relaxed);
            }
            let mut outcomes = outcomes.lock().unwrap_or_else(PoisonError::into_inner);
            outcomes.push((tasks.current, outcome));
        };
        let n_workers = n_tasks.min(self.threads.min(max_workers) as u64) as usize;
        let watch = Watch {
            queue: &queue,
            run: Some(self),
        };
        pool::alongside(
            n_workers.saturating_sub(1),
            &|| worker(None),
            &|| worker(Some(self)),
            &|| _ = watch.interrupted(),
        );

        if queue.interrupted.load(Relaxed) {
            return Err(Error::Interrupted);
        }
        let mut outcomes = outcomes
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        outcomes.sort_by_key(|(task, _)| *task);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }
}

impl Watch<'_> {
    /// Counts finished work for the progress report.
    pub fn report(&self, units: u64) {
        self.queue.reported.fetch_add(units, Relaxed);
    }

    /// Whether the call is cancelled. A long task may ask, and give up: its result is dropped.
    pub fn interrupted(&self) -> bool {
        let Queue {
            interrupted,
            reported,
            ..
        } = self.queue;
        if let Some(run) = self.run
            && !interrupted.load(Relaxed)
            && run.check(reported.load(Relaxed)).is_err()
        {
            interrupted.store(true, Relaxed);
        }
        interrupted.load(Relaxed)
    }
}

impl Iterator for Tasks<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let queue = self.watch.queue;
        if queue.stopped.load(Relaxed) {
            return None;
        }
        let task = queue.next.fetch_add(1, Relaxed);
        if task >= queue.n_tasks || self.watch.interrupted() {
            return None;
        }
        self.current = task;
        Some(task)
    }
}
