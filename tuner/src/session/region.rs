//! One region's turn: stop the program at its heaviest call, and search there.

use std::time::{Duration, Instant};

use nestune_harness::Capture;
use nestune_transform::{Fp, Region, Step};

use super::Session;
use super::rehearsal::Rehearsal;
use super::stages::Stages;
use super::subject::{Hot, Subject};
use crate::Error;
use crate::report::{Place, Refusal, Stop, TunedRegion};
use crate::search::Journal;
use crate::space::Space;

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
        let left = self.tuning.evaluations.map(|limit| limit.saturating_sub(self.evaluations));
        let mut stages = Stages {
            analysis,
            tuning: self.tuning,
            region: index,
            agreement: self.agreement(region),
            journal,
            log: &mut self.log,
            interrupt: self.interrupt,
            earlier: self.evaluations,
            most_evaluations: left.map(|left| ((left as f64 * fraction).round() as usize).max(1).min(left)),
            evaluations: 0,
            reused: 0,
            original_seconds,
            rehearsal: Rehearsal::of(region, capture.parameters(), original_seconds / allotment.search.as_secs_f64()),
        };
        let (winner, stop) = stages.run(&mut capture, space, Instant::now() + allotment.search)?;
        let winner = winner.filter(|winner| winner.seconds < HOPELESS * stages.original_seconds);
        let (evaluations, reused) = (stages.evaluations, stages.reused);
        self.evaluations += evaluations;
        self.reused += reused;

        let challenger = winner.map(|winner| {
            self.budget.keep(allotment.comparison.as_secs_f64());
            Challenger { steps: winner.steps, capture, time: allotment.comparison }
        });
        let reason = match (evaluations, stop) {
            (0, Stop::Exhausted) => "every transformation was refused",
            (0, _) => "the budget ended before any variant was measured; raise --budget",
            _ => "no variant was faster than the original",
        };
        let report = TunedRegion {
            name: region.name().to_string(),
            place: Place::of(region),
            changed: false,
            recipe: self.recipe(Vec::new()).to_string(),
            speedup: None,
            reason: Some(reason.into()),
            original_seconds,
            evaluations,
            stop,
        };
        Ok(Ok(Contest { hot, report, challenger }))
    }
}

fn guard_declined(region: &Region) -> Refusal {
    let cause = "on this data a run-time test fails, so only the original nest would run";
    Refusal::new(region, cause, format!("the faster code needs all of: {}", region.assumptions().join("; ")))
}
