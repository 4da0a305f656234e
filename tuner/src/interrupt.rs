//! A request to stop early, as Ctrl-C makes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use nestune_harness::Cancel;

use crate::Error;

/// Clones share their state.
#[derive(Clone, Default)]
pub struct Interrupt {
    raised: Arc<AtomicBool>,
    /// Whether there is a result worth finishing.
    patient: Arc<AtomicBool>,
    cancel: Cancel,
}

impl Interrupt {
    /// A session that has a result stops searching, confirms it and writes it. Any other gives up.
    pub fn raise(&self) {
        if !self.raised.swap(true, SeqCst) && !self.patient.load(SeqCst) {
            self.cancel.cancel();
        }
    }

    /// Even a session that has a result gives up.
    pub fn insist(&self) {
        self.raised.store(true, SeqCst);
        self.cancel.cancel();
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(SeqCst)
    }

    pub(crate) fn set_patient(&self, patient: bool) {
        self.patient.store(patient, SeqCst);
    }

    /// A cancelled compiler can look like any other failure.
    pub(crate) fn blame(&self, error: Error) -> Error {
        if self.cancel.is_cancelled() { Error::Interrupted } else { error }
    }

    pub(crate) fn cancel(&self) -> Cancel {
        self.cancel.clone()
    }
}
