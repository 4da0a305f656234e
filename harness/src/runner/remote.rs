//! A remote machine, which is connected to again whenever the connection drops.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Host, Link};
use crate::built::Built;
use crate::error::RunnerError;
use crate::{Cancel, Error};

/// The pause before each try to connect again, in seconds.
const PAUSES: [u64; 5] = [0, 1, 2, 4, 8];
/// One measurement gives up when the connection has dropped this often.
const MOST_DROPS: usize = 5;
const NAP: Duration = Duration::from_millis(20);

pub(crate) struct Remote {
    host: Host,
    deputy: Arc<Built>,
    cancel: Cancel,
    link: Mutex<Arc<Link>>,
    reconnections: AtomicUsize,
}

impl Remote {
    /// Makes the first connection. A host that has never answered gets only one try.
    pub(crate) fn connect(host: Host, deputy: Arc<Built>, cancel: Cancel) -> Result<Self, Error> {
        host.require_recent_client(&cancel)?;
        let link = Mutex::new(Arc::new(Link::open(&host, &deputy, &cancel, None)?));
        Ok(Self { host, deputy, cancel, link, reconnections: AtomicUsize::new(0) })
    }

    pub(crate) fn reconnections(&self) -> usize {
        self.reconnections.load(Ordering::Relaxed)
    }

    pub(super) fn link(&self) -> Result<Arc<Link>, Error> {
        let mut link = self.link.lock().unwrap_or_else(PoisonError::into_inner);
        if !link.is_open() {
            *link = Arc::new(self.reconnect(&link)?);
            self.reconnections.fetch_add(1, Ordering::Relaxed);
        }
        Ok(link.clone())
    }

    fn reconnect(&self, lost: &Link) -> Result<Link, Error> {
        let mut last = None;
        for seconds in PAUSES {
            let end = Instant::now() + Duration::from_secs(seconds);
            while Instant::now() < end {
                self.cancel.check()?;
                thread::sleep(NAP);
            }
            match Link::open(&self.host, &self.deputy, &self.cancel, Some(lost)) {
                Err(Error::Runner { cause, .. }) => last = Some(cause),
                outcome => return outcome,
            }
        }
        let last = Box::new(last.expect("there is at least one try"));
        Err(Error::Runner {
            command: self.host.text.clone(),
            cause: RunnerError::Reconnect { tries: PAUSES.len(), last },
        })
    }
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.host.fmt(formatter)
    }
}

/// Repeats `attempt` whenever a lost connection cuts it short. Its argument says whether this is a repeat.
pub(crate) fn despite_drops<T>(mut attempt: impl FnMut(bool) -> Result<T, Error>) -> Result<T, Error> {
    let mut drops = 0;
    loop {
        match attempt(drops > 0) {
            Err(Error::Dropped { command }) if drops + 1 == MOST_DROPS => {
                return Err(Error::Runner { command, cause: RunnerError::TooManyDrops(MOST_DROPS) });
            }
            Err(Error::Dropped { .. }) => drops += 1,
            outcome => return outcome,
        }
    }
}
