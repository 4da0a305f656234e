//! The events that are counted, and the cycles that each costs.
//!
//! `cargo run --release --example experiments -- cost` fits the constants to the samples in `results/cost/fit/`, and
//! prints them. Every processor gets the same constants, with its own caches and registers.

use std::ops::{Index, IndexMut};

/// Units that work side by side take about as long as the busiest: this norm of their times.
const OVERLAP: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Of any kind.
    Instruction,
    Load,
    /// One that crosses into a second cache line, as does the store.
    SplitLoad,
    Store,
    SplitStore,
    /// On vectors or floating-point numbers, as are the next three.
    Arithmetic,
    Multiplication,
    Shuffle,
    Division,
    /// A nominal cycle of a chain of dependences.
    Latency,
    /// A line that the first cache takes or gives back, and so on.
    Transfer1,
    Transfer2,
    Transfer3,
    /// A miss in the first cache that no prefetcher foresees, and so on.
    Stall1,
    Stall2,
    Stall3,
    /// A miss in the first cache, or in the second, among rows that crowd a few sets.
    Conflict1,
    Conflict2,
    /// A miss in the first TLB, or in the second.
    Page1,
    Page2,
    /// A value that finds no register.
    Spill,
    LoopEntry,
    /// A branch on data.
    Branch,
    /// Of scratch memory whose pages fault in every call.
    FreshByte,
}

use Event::*;

/// The events that queue for each unit. The others stop them all.
const UNITS: [&[Event]; 9] = [
    &[Instruction],
    &[Load, SplitLoad],
    &[Store, SplitStore],
    &[Arithmetic],
    &[Multiplication],
    &[Shuffle],
    &[Division],
    &[Latency],
    &Event::TRANSFERS,
];
const SERIAL: [Event; 11] =
    [Stall1, Stall2, Stall3, Conflict1, Conflict2, Page1, Page2, Spill, LoopEntry, Branch, FreshByte];
const EVENTS: usize = FreshByte as usize + 1;

impl Event {
    pub(super) const TRANSFERS: [Self; 3] = [Transfer1, Transfer2, Transfer3];
    pub(super) const STALLS: [Self; 3] = [Stall1, Stall2, Stall3];
    pub(super) const CONFLICTS: [Self; 2] = [Conflict1, Conflict2];
    pub(super) const PAGES: [Self; 2] = [Page1, Page2];

    pub fn all() -> impl Iterator<Item = Self> {
        UNITS.into_iter().flatten().copied().chain(SERIAL)
    }
}

/// A number for each event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerEvent([f64; EVENTS]);

/// How often each happens.
pub(super) type Counts = PerEvent;
/// The cycles for each.
pub type Constants = PerEvent;

impl Constants {
    /// What manuals say of recent x86 processors. The fit starts from these, and is drawn back to them.
    pub fn nominal() -> Self {
        Self::from([
            (Instruction, 0.2),
            (Load, 0.5),
            (SplitLoad, 0.5),
            (Store, 1.0),
            (SplitStore, 1.0),
            (Arithmetic, 0.33),
            (Multiplication, 0.5),
            (Shuffle, 0.7),
            (Division, 4.0),
            (Latency, 1.0),
            (Transfer1, 1.5),
            (Transfer2, 2.0),
            (Transfer3, 5.0),
            (Stall1, 1.0),
            (Stall2, 5.0),
            (Stall3, 30.0),
            (Conflict1, 2.0),
            (Conflict2, 5.0),
            (Page1, 1.0),
            (Page2, 10.0),
            (Spill, 0.2),
            (LoopEntry, 3.0),
            (Branch, 2.0),
            (FreshByte, 0.5),
        ])
    }

    /// What `experiments cost` finds on the recorded landscapes.
    pub fn fitted() -> Self {
        Self::from([
            (Instruction, 0.23),
            (Load, 0.48),
            (SplitLoad, 3.0),
            (Store, 3.0),
            (SplitStore, 0.95),
            (Arithmetic, 0.6),
            (Multiplication, 0.42),
            (Shuffle, 0.92),
            (Division, 3.3),
            (Latency, 0.8),
            (Transfer1, 1.8),
            (Transfer2, 1.7),
            (Transfer3, 7.2),
            (Stall1, 0.53),
            (Stall2, 2.1),
            (Stall3, 4.3),
            (Conflict1, 1.0),
            (Conflict2, 1.9),
            (Page1, 2.2),
            (Page2, 30.0),
            (Spill, 0.2),
            (LoopEntry, 2.9),
            (Branch, 2.0),
            (FreshByte, 1.4),
        ])
    }

    /// As if all the data were in the first cache.
    pub fn without_misses(mut self) -> Self {
        [&Event::TRANSFERS[..], &Event::STALLS, &Event::CONFLICTS, &Event::PAGES]
            .concat()
            .into_iter()
            .for_each(|event| self[event] = 0.0);
        self
    }

    pub(super) fn cycles(&self, counts: &Counts) -> f64 {
        let time = |events: &[Event]| events.iter().map(|&event| self[event] * counts[event]).sum::<f64>();
        UNITS.iter().map(|unit| time(unit).powi(OVERLAP)).sum::<f64>().powf(f64::from(OVERLAP).recip()) + time(&SERIAL)
    }

    pub(super) fn divide(&mut self, divisor: f64) {
        self.0.iter_mut().for_each(|count| *count /= divisor);
    }
}

impl From<[(Event, f64); EVENTS]> for PerEvent {
    fn from(values: [(Event, f64); EVENTS]) -> Self {
        let mut all = Self::default();
        values.into_iter().for_each(|(event, value)| all[event] = value);
        all
    }
}

impl Index<Event> for PerEvent {
    type Output = f64;

    fn index(&self, event: Event) -> &f64 {
        &self.0[event as usize]
    }
}

impl IndexMut<Event> for PerEvent {
    fn index_mut(&mut self, event: Event) -> &mut f64 {
        &mut self.0[event as usize]
    }
}
