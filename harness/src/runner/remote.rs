//! A remote machine, which is connected to again whenever the connection drops.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Connection, Host};
use crate::build_folder::BuildFolder;
use crate::error::RunnerError;
use crate::{Cancel, Error};

/// The pause before each try to connect again, in seconds.
const PAUSES: [u64; 5] = [0, 1, 2, 4, 8];
/// One measurement gives up when the connection has dropped this often.
const MOST_DROPS: usize = 5;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Remote {
    host: Host,
    deputy: Arc<BuildFolder>,
    cancel: Cancel,
    connection: Mutex<Arc<Connection>>,
    reconnections: AtomicUsize,
}

impl Remote {
    /// Makes the first connection. A host that has never answered gets only one try.
    pub(crate) fn connect(host: Host, deputy: Arc<BuildFolder>, cancel: Cancel) -> Result<Self, Error> {
        host.require_recent_client(&cancel)?;
        let connection = Mutex::new(Arc::new(Connection::open(&host, &deputy, &cancel, None)?));
        Ok(Self { host, deputy, cancel, connection, reconnections: AtomicUsize::new(0) })
    }

    pub(crate) fn reconnections(&self) -> usize {
        self.reconnections.load(Ordering::Relaxed)
    }

    pub(super) fn connection(&self) -> Result<Arc<Connection>, Error> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        if !connection.is_open() {
            *connection = Arc::new(self.reconnect(&connection)?);
            self.reconnections.fetch_add(1, Ordering::Relaxed);
        }
        Ok(connection.clone())
    }

    fn reconnect(&self, lost: &Connection) -> Result<Connection, Error> {
        let mut last = None;
        for seconds in PAUSES {
            let end = Instant::now() + Duration::from_secs(seconds);
            while Instant::now() < end {
                self.cancel.check()?;
                thread::sleep(POLL_INTERVAL);
            }
            match Connection::open(&self.host, &self.deputy, &self.cancel, Some(lost)) {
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
pub(crate) fn retry_on_disconnect<T>(mut attempt: impl FnMut(bool) -> Result<T, Error>) -> Result<T, Error> {
    let mut drops = 0;
    loop {
        match attempt(drops > 0) {
            Err(Error::ConnectionLost { command }) if drops + 1 == MOST_DROPS => {
                return Err(Error::Runner { command, cause: RunnerError::TooManyDrops(MOST_DROPS) });
            }
            Err(Error::ConnectionLost { .. }) => drops += 1,
            outcome => return outcome,
        }
    }
}
