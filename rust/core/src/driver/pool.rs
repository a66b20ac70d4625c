//! Private rayon pools, made lazily and anew after `fork`.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

const LISTENING_INTERVAL: Duration = Duration::from_millis(20);

struct Pool {
    threads: ThreadPool,
    process: u32,
}

/// A call borrows a whole pool, so that a short call never queues behind another thread's long
/// one. Slots are only ever tried, as one that was locked at a `fork` stays locked in the child.
static SLOTS: [Mutex<Option<Pool>>; 8] = [const { Mutex::new(None) }; 8];

/// Runs `own` here and `helper` on `n_helpers` other threads, and waits for all. Where no threads
/// can be had, `own` runs alone.
///
/// Only this thread hears Ctrl-C, so it calls `listen` now and then while it waits.
pub fn alongside(n_helpers: usize, helper: &(dyn Fn() + Sync), own: &dyn Fn(), listen: &dyn Fn()) {
    if n_helpers == 0 {
        return own();
    }
    let mut slot = SLOTS.iter().find_map(|slot| slot.try_lock().ok());
    match slot.as_mut().and_then(|slot| ready(slot, n_helpers)) {
        Some(pool) => pool.in_place_scope(|scope| {
            // Nothing is sent: the channel closes when the last helper ends, or panics.
            let (busy, all_done) = mpsc::sync_channel::<()>(0);
            for busy in std::iter::repeat_n(busy, n_helpers) {
                scope.spawn(move |_| {
                    helper();
                    drop(busy);
                });
            }
            own();
            while all_done.recv_timeout(LISTENING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                listen();
            }
        }),
        None => own(),
    }
}

fn ready(slot: &mut Option<Pool>, n_threads: usize) -> Option<&ThreadPool> {
    let process = std::process::id();
    // A parent's threads don't exist in this process, and dropping their pool would signal them.
    std::mem::forget(slot.take_if(|pool| pool.process != process));
    slot.take_if(|pool| pool.threads.current_num_threads() < n_threads);
    if slot.is_none() {
        let builder = ThreadPoolBuilder::new()
            .num_threads(n_threads)
            .thread_name(|i| format!("itvcore-{i}"));
        *slot = builder
            .build()
            .ok()
            .map(|threads| Pool { threads, process });
    }
    slot.as_ref().map(|pool| &pool.threads)
}
