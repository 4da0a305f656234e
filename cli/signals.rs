//! Turns Ctrl-C, and a polite `kill`, into a request to stop.

use std::thread;
use std::time::{Duration, Instant};

use nestune_tuner::Interrupt;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::{Failure, Status};

/// Signals this close together count as one: `timeout` sends its own twice, to the process and to the group.
const ECHO: Duration = Duration::from_millis(100);

pub fn interrupt() -> Result<Interrupt, Failure> {
    let failure = |error| Failure::new(Status::Failed, format!("cannot catch Ctrl-C: {error}"));
    let mut signals = Signals::new([SIGINT, SIGTERM]).map_err(failure)?;
    let interrupt = Interrupt::default();
    let shared = interrupt.clone();
    let listen = move || {
        let mut last: Option<Instant> = None;
        for _ in signals.forever() {
            if last.replace(Instant::now()).is_none_or(|last| last.elapsed() > ECHO) {
                shared.raise();
            }
        }
    };
    thread::Builder::new().spawn(listen).map_err(failure)?;
    Ok(interrupt)
}
