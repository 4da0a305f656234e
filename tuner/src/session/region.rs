//! One region's turn: stop the program at its heaviest call, and search there.

use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use nestune_harness::Capture;
use nestune_transform::{Fp, Region, Step};

use super::bench::{Track, TrialBuilder};
use super::subject::{Hot, Subject};
use super::{Log, Session};
use crate::fingerprint::Fingerprint;
use crate::report::{Defect, Event, Place, Refusal, Stop, TunedRegion};
use crate::search::{self, Brief, Builder, Journal, Observer};
use crate::space::Space;
use crate::{Error, Interrupt};

/// A winner that took more than this multiple of the original's time is not worth comparing with it.
const HOPELESS: f64 = 2.0;

/// A region that has been searched.
pub(super) struct Contest {
    pub hot: Hot,
    pub report: TunedRegion,
    /// Dropped as soon as it fails a test.
    pub challenger: Option<Challenger>,
}

/// A search's winner, with what its final comparison needs.
pub(super) struct Challenger {
    pub steps: Vec<Step>,
    pub capture: Capture,
    pub time: Duration,
}

/// Why a hot region was not searched.
pub(super) enum Unsearched {
    Declined(Refusal),
    /// With a budget that would do, in seconds.
    NoTime(f64),
}

impl Session<'_> {
    pub(super) fn search(
        &mut self,
        subject: &Subject,
        hot: Hot,
        journal: &mut Journal,
    ) -> Result<Result<Contest, Unsearched>, Error> {
        let (analysis, index) = (self.analysis, hot.call.region);
        let region = &analysis.program.regions()[index];
        let fraction = self.budget.next_fraction(hot.share);
        if let Err(enough) = self.budget.affords(2.0 * hot.call.seconds) {
            return Ok(Err(Unsearched::NoTime(enough + subject.run_seconds)));
        }
        let started = Instant::now();
        let limit = self.budget.run_limit() + Duration::from_secs_f64(2.0 * subject.run_seconds);
        let Some(mut capture) = subject.workload.capture(hot.call, limit)? else {
            return Ok(Err(Unsearched::Declined(guard_declined(region))));
        };
        let capture_seconds = started.elapsed().as_secs_f64();
        if let Some(warning) = capture.warning() {
            self.log.warn(format!("{}: {warning}", Place::of(region)));
        }
        let space = Space::new(region, analysis.machine(), capture.parameters());
        if space.parts().iter().all(Vec::is_empty) {
            return Ok(Err(Unsearched::Declined(Refusal::no_steps(region))));
        }

        let original_seconds = capture.original_seconds();
        let unfused_check = match (analysis.settings.fp, analysis.compiler.fuses()) {
            (Fp::Fma, true) => 2.0 * subject.build_seconds + capture_seconds + original_seconds,
            (Fp::Fma, false) => subject.build_seconds,
            _ => 0.0,
        };
        let allotment = match self.budget.allot(fraction, capture.comparison_seconds() + unfused_check) {
            Ok(allotment) => allotment,
            Err(enough) => return Ok(Err(Unsearched::NoTime(enough))),
        };
        let builder = TrialBuilder { analysis, region: index, space };
        let plain = builder.generate(&vec![None; builder.space.parts().len()]).unwrap_or_default();
        let name = region.name().to_string();
        let left = self.tuning.evaluations.map(|limit| limit.saturating_sub(self.evaluations));
        let brief = Brief {
            parts: builder.space.parts(),
            // Headers are not in the journal's name, but what they do to the region shows here.
            subject: Fingerprint::of([&name, &plain, &format!("{:?}", capture.parameters())]),
            original_seconds,
            strategy: self.tuning.strategy,
            seed: self.tuning.seed,
            deadline: Instant::now() + allotment.search,
            evaluations: left.map(|left| ((left as f64 * fraction).round() as usize).max(1).min(left)),
            ahead: if has_spare_core(self.input.resources.threads) { 2 } else { 0 },
        };
        let mut track = Track { capture: &mut capture, agreement: self.agreement(region) };
        let (log, interrupt, earlier) = (&mut self.log, self.interrupt, self.evaluations);
        let mut watcher = Watcher { log, interrupt, region: &name, original_seconds, earlier };
        let searched = search::search(&brief, &builder, &mut track, journal, &mut watcher)?;
        self.evaluations += searched.evaluations;
        self.reused += searched.reused;

        let winner = searched.winner.filter(|winner| winner.seconds < HOPELESS * original_seconds);
        let challenger = winner.map(|winner| {
            self.budget.keep(allotment.comparison.as_secs_f64());
            Challenger { steps: builder.steps(&winner.choice), capture, time: allotment.comparison }
        });
        let reason = match (searched.evaluations, searched.stop) {
            (0, Stop::Exhausted) => "every transformation was refused",
            (0, _) => "the budget ended before any variant was measured; raise --budget",
            _ => "no variant was faster than the original",
        };
        let report = TunedRegion {
            name,
            place: Place::of(region),
            changed: false,
            recipe: self.recipe(Vec::new()).to_string(),
            speedup: None,
            reason: Some(reason.into()),
            original_seconds,
            evaluations: searched.evaluations,
            stop: searched.stop,
        };
        Ok(Ok(Contest { hot, report, challenger }))
    }
}

fn has_spare_core(threads: u32) -> bool {
    thread::available_parallelism().map_or(1, NonZeroUsize::get) > threads as usize
}

fn guard_declined(region: &Region) -> Refusal {
    let cause = "on this data a run-time test fails, so only the original nest would run";
    Refusal::new(region, cause, format!("the faster code needs all of: {}", region.assumptions().join("; ")))
}

struct Watcher<'a, 'log> {
    log: &'a mut Log<'log>,
    interrupt: &'a Interrupt,
    region: &'a str,
    original_seconds: f64,
    /// The evaluations of the regions before this one.
    earlier: usize,
}

impl Observer for Watcher<'_, '_> {
    fn progress(&mut self, evaluations: usize, best: Option<f64>) {
        if best.is_some() {
            self.interrupt.set_patient(true);
        }
        let speedup = best.map(|best| self.original_seconds / best);
        (self.log.listener)(Event::Searching { region: self.region, evaluations: self.earlier + evaluations, speedup });
    }

    fn defect(&mut self, defect: Defect) {
        self.log.defect(defect);
    }

    fn warning(&mut self, warning: String) {
        self.log.warn(warning);
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_raised()
    }
}
