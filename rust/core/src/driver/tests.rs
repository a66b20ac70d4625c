//! Tasks, errors and cancellation.

use std::time::Duration;

use crate::Error;
use crate::driver::{Run, Workload};
use crate::simd::Level;

fn run_on<'a>(threads: usize, poll: &'a dyn Fn(u64) -> bool) -> Run<'a> {
    Run::new(Level::supported()[0], threads, poll)
}

#[test]
fn every_row_is_claimed_once() {
    for (threads, n_rows) in [(1, 0), (1, 17), (3, 100_003), (8, 1_000_000)] {
        let workload = Workload {
            n_rows,
            claim_rows: 16,
            row_cost: 10,
            scratch_bytes: 0,
        };
        let shares = run_on(threads, &|_| true).rows(workload, |claims| {
            Ok(claims.flat_map(|claim| claim.rows()).collect::<Vec<_>>())
        });
        let mut rows = shares.unwrap().concat();
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..n_rows));
    }
}

#[test]
fn the_lowest_error_wins_even_if_it_comes_last() {
    let outcome = run_on(4, &|_| true).tasks(100, 4, |tasks| {
        tasks.try_for_each(|task| {
            if task == 5 {
                std::thread::sleep(Duration::from_millis(30));
            }
            if task < 5 {
                Ok(())
            } else {
                Err(Error::Invalid(task.to_string()))
            }
        })
    });
    assert_eq!(outcome, Err(Error::Invalid("5".to_owned())));
}

#[test]
fn a_refused_poll_stops_endless_work() {
    let outcome = run_on(3, &|done| done == 0).tasks(u64::MAX / 2, 3, |tasks| {
        let watch = tasks.watch;
        tasks.for_each(|_| watch.report(1));
        Ok(())
    });
    assert_eq!(outcome, Err(Error::Interrupted));
}

#[test]
fn the_caller_listens_while_another_thread_ends_a_long_task() {
    let (caller, all_started) = (std::thread::current().id(), std::sync::Barrier::new(2));
    let outcome = run_on(2, &|_| false).tasks(2, 2, |tasks| {
        all_started.wait();
        while std::thread::current().id() != caller && !tasks.watch.interrupted() {
            std::thread::yield_now();
        }
        Ok(())
    });
    assert_eq!(outcome, Err(Error::Interrupted));
}
