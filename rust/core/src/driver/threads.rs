//! The number of threads that a call uses unless it says otherwise.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result, ensure};

pub const MAX_THREADS: usize = 1024;

/// 0 until it is first needed or set.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// The number last set, else `ITVCORE_NUM_THREADS`, else the cores that the process may use.
pub fn default_threads() -> Result<usize> {
    if THREADS.load(Relaxed) == 0 {
        // Losing the race means that another thread has just set it.
        let _ = THREADS.compare_exchange(0, from_environment()?, Relaxed, Relaxed);
    }
    Ok(THREADS.load(Relaxed))
}

pub fn set_default_threads(threads: usize) -> Result<()> {
    ensure!(
        (1..=MAX_THREADS).contains(&threads),
        "the number of threads must be from 1 to {MAX_THREADS}, not {threads}"
    );
    THREADS.store(threads, Relaxed);
    Ok(())
}

fn from_environment() -> Result<usize> {
    let text = std::env::var("ITVCORE_NUM_THREADS").unwrap_or_default();
    if text.trim().is_empty() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        return Ok(cores.min(MAX_THREADS));
    }
    match text.trim().parse() {
        Ok(threads @ 1..=MAX_THREADS) => Ok(threads),
        _ => Err(Error::Invalid(format!(
            "ITVCORE_NUM_THREADS is {text:?}: set it to a whole number from 1 to {MAX_THREADS}"
        ))),
    }
}
