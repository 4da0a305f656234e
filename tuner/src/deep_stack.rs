//! Threads with room for the recursion of parsing and transforming deeply nested C.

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
