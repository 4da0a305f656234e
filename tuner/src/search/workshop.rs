//! Builds variants on a second thread, while the first one measures.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread::Scope;
use std::time::Instant;

use super::evaluator::{Builder, Compiled, Failure};
use super::journal::Verdict;
use super::planner::Proposal;
use crate::fingerprint::Fingerprint;
use crate::{Error, deep_stack};

pub(super) enum Built<Variant> {
    /// With the digest of its C.
    New(Compiled<Variant>, Fingerprint),
    /// Another recipe gave the same C, as a tile larger than its loop does.
    Known(Verdict),
    Failed(Failure),
}

pub(super) type Delivery<B> = (Proposal, Built<<B as Builder>::Variant>);

pub(super) struct Workshop<'a, B> {
    builder: &'a B,
    deadline: Instant,
    known: Mutex<HashMap<Fingerprint, Verdict>>,
    closed: AtomicBool,
}

impl<'a, B: Builder> Workshop<'a, B> {
    pub(super) fn new(builder: &'a B, deadline: Instant) -> Self {
        Self { builder, deadline, known: Mutex::default(), closed: AtomicBool::new(false) }
    }

    pub(super) fn build(&self, proposal: Proposal) -> Result<Delivery<B>, Error> {
        let text = match self.builder.generate(&proposal.choice) {
            Ok(text) => text,
            Err(failure) => return Ok((proposal, Built::Failed(failure))),
        };
        let code = Fingerprint::of_code(text.as_bytes());
        if let Some(verdict) = self.recall(&code) {
            return Ok((proposal, Built::Known(verdict)));
        }
        let variant = self.builder.compile(&proposal.choice, &text, self.deadline)?;
        Ok((proposal, variant.map_or_else(Built::Failed, |variant| Built::New(variant, code))))
    }

    /// By the digest of its C or of its machine code.
    pub(super) fn recall(&self, code: &Fingerprint) -> Option<Verdict> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).get(code).cloned()
    }

    pub(super) fn remember(&self, code: Fingerprint, verdict: Verdict) {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).insert(code, verdict);
    }

    pub(super) fn hire<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Result<Assistant<'scope, B>, Error> {
        let (orders, inbox) = mpsc::channel::<Proposal>();
        let (outbox, deliveries) = mpsc::channel();
        deep_stack::spawn(scope, move || {
            let mut orders = inbox.iter().take_while(|_| !self.closed.load(Ordering::Relaxed));
            orders.try_for_each(|proposal| outbox.send(self.build(proposal)).ok())
        })?;
        Ok(Assistant { orders, deliveries, owed: 0, closed: &self.closed })
    }
}

/// The second thread. Dropping it cancels the orders that it has not begun.
pub(super) struct Assistant<'a, B: Builder> {
    orders: Sender<Proposal>,
    deliveries: Receiver<Result<Delivery<B>, Error>>,
    owed: usize,
    closed: &'a AtomicBool,
}

impl<B: Builder> Assistant<'_, B> {
    pub(super) fn owed(&self) -> usize {
        self.owed
    }

    pub(super) fn order(&mut self, proposal: Proposal) -> Result<(), Error> {
        self.owed += 1;
        self.orders.send(proposal).or(Err(Error::Panicked))
    }

    pub(super) fn finished(&mut self) -> Result<Option<Delivery<B>>, Error> {
        self.deliveries.try_recv().ok().inspect(|_| self.owed -= 1).transpose()
    }

    /// `None` if nothing is owed.
    pub(super) fn wait(&mut self) -> Result<Option<Delivery<B>>, Error> {
        let Some(owed) = self.owed.checked_sub(1) else { return Ok(None) };
        self.owed = owed;
        self.deliveries.recv().or(Err(Error::Panicked))?.map(Some)
    }
}

impl<B: Builder> Drop for Assistant<'_, B> {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
    }
}
