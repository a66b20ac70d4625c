//! Gathers the evaluations that many rows wait for into few calls.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::{Batch, Custom};
use crate::{Result, ensure};

/// The values in one call, few enough that a function's (n, K, K) temporaries stay small.
const CALL_SIZE: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Function {
    Losses,
    BestRisks,
}

type Reply = Rc<Cell<Option<Vec<f64>>>>;

/// The rows that wait for one function, all of one width.
#[derive(Default)]
struct Queue {
    values: Vec<f64>,
    allowed: Vec<bool>,
    /// Each request's number of rows.
    replies: Vec<(usize, Reply)>,
}

pub struct Batcher {
    pub loss: Custom,
    pub n_labels: usize,
    queues: RefCell<BTreeMap<(Function, usize), Queue>>,
}

impl Batcher {
    pub fn new(loss: &Custom, n_labels: usize) -> Self {
        Self {
            loss: loss.clone(),
            n_labels,
            queues: RefCell::default(),
        }
    }

    /// Evaluates the function on some rows that share a mask.
    pub async fn call(&self, function: Function, rows: &[f64], allowed: &[bool]) -> Vec<f64> {
        let (reply, n_rows) = (Reply::default(), rows.len() / allowed.len());
        {
            let mut queues = self.queues.borrow_mut();
            let queue = queues.entry((function, allowed.len())).or_default();
            queue.values.extend(rows);
            if self.loss.takes_mask {
                (0..n_rows).for_each(|_| queue.allowed.extend(allowed));
            }
            queue.replies.push((n_rows, reply.clone()));
        }
        poll_fn(|_| reply.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Runs work that waits for nothing but [`Batcher::call`].
    pub fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return result;
            }
            for ((function, n_columns), queue) in self.queues.take() {
                self.answer(function, n_columns, queue)?;
            }
        }
    }

    fn answer(&self, function: Function, n_columns: usize, queue: Queue) -> Result<()> {
        let call_size = (CALL_SIZE / n_columns).max(1) * n_columns;
        let (mut results, mut masks) = (Vec::new(), queue.allowed.chunks(call_size));
        for values in queue.values.chunks(call_size) {
            let batch = Batch {
                values,
                allowed: masks.next(),
                n_columns,
                n_labels: self.n_labels,
            };
            results.extend(match function {
                Function::Losses => self.loss.callback.losses(batch)?,
                Function::BestRisks => self.loss.callback.best_risks(batch)?,
            });
        }
        let per_row = if function == Function::Losses {
            n_columns
        } else {
            1
        };
        ensure!(
            results.len() * n_columns == queue.values.len() * per_row,
            "the custom loss '{}' returned the wrong number of values",
            self.loss.name
        );
        let mut results = results.into_iter();
        for (n_rows, reply) in queue.replies {
            reply.set(Some(results.by_ref().take(n_rows * per_row).collect()));
        }
        Ok(())
    }
}

/// Advances all the tasks together, up to the first error.
pub async fn join_all<T>(
    tasks: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut tasks: Vec<_> = tasks
        .into_iter()
        .map(|task| (Box::pin(task), None))
        .collect();
    poll_fn(|context| {
        for (task, result) in tasks.iter_mut().filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(outcome) = task.as_mut().poll(context) {
                *result = Some(outcome?);
            }
        }
        if tasks.iter().any(|(_, result)| result.is_none()) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(tasks
            .drain(..)
            .filter_map(|(_, result)| result)
            .collect()))
    })
    .await
}
