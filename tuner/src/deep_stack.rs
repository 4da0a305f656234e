//! Threads with room for the recursion of parsing and transforming deeply nested C.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope, ScopedJoinHandle};

use crate::Error;

/// Address space only: pages are taken as they are touched.
const STACK_BYTES: usize = 256 << 20;

pub(crate) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>, Error> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(Error::Thread)
}

/// Runs `work` and waits for it. A panic becomes an error, so that a batch outlives it.
pub(crate) fn run<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| spawn(scope, work)?.join().unwrap_or(Err(Error::Panicked)))
}

/// Those that this process may use.
pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Shares the items among the processors, and keeps their order.
pub(crate) fn map<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claims.map_while(|at| Some((at, items.get(at)?))).map(|(at, item)| Ok((at, work(item)?))).collect()
    };
    let threads = cores().min(items.len());
    let mut results = BTreeMap::new();
    thread::scope(|scope| {
        let workers = (0..threads).map(|_| spawn(scope, worker)).collect::<Result<Vec<_>, _>>()?;
        let done: Vec<Result<Vec<_>, _>> =
            workers.into_iter().map(|it| it.join().unwrap_or(Err(Error::Panicked))).collect();
        done.into_iter().try_for_each(|done| done.map(|done| results.extend(done)))
    })?;
    Ok(results.into_values().collect())
}
