//! One region's turn: stop the program at its typical call, and search there.

use std::time::{Duration, Instant};

use nestune_harness::Capture;
use nestune_transform::recipe::SizeRange;
use nestune_transform::{Fp, Step};

use super::Session;
use super::code_size::TOO_LARGE;
use super::hot::Hot;
use super::other_inputs::{OtherInputs, USUAL_TIME};
use super::plan::Method;
use super::shortened_call::ShortenedCall;
use super::simulation::{SECONDS_PER_CYCLE, Simulation, simulator};
use super::specialisation::{accepted_call, declined_call};
use super::stages::{Found, ProgramShare, Stages, Winner};
use crate::page::Trace;
use crate::report::{FrontPoint, Place, Refusal, Stop, TunedRegion};
use crate::search::strategy::StrategyName;
use crate::search::{Counts, Journal, TradeOff};
use crate::space::{Machine, Space};
use crate::subject::Subject;
use crate::{CodeSize, Error, deep_stack};

/// A winner that took more than this multiple of the original's time is not worth comparing with it.
const HOPELESS: f64 = 2.0;
/// A call of less than this many seconds is distorted by the probes around it, and by being repeated on the same data,
/// whose branches the processor learns. That can rank variants, but not set them against the original.
const SHORT_CALL: f64 = 1e-6;
/// Further variants of such a call differ by less than its times can show.
const SHORT_CALL_EVALUATIONS: usize = 40;

/// In seconds of up to two processors. A region with less time gets a smaller space, which takes less of that to make.
const BRIEF_SEARCH: f64 = 12.0;

const AT_OTHER_SIZES: &str = "at other sizes";

/// A region that has been searched.
pub(super) struct SearchedRegion {
    pub hot: Hot,
    pub report: TunedRegion,
    pub trace: Trace,
    /// At the call.
    pub parameters: Vec<(usize, i64)>,
    /// The calls that its variant is for, if the region has others.
    pub range: Option<SizeRange>,
    /// Dropped as soon as it fails a test.
    pub candidate: Option<Candidate>,
}

impl SearchedRegion {
    pub(super) fn keep_original(&mut self, reason: String) {
        (self.candidate, self.report.changed, self.report.reason) = (None, false, Some(reason));
        self.report.remarks.clear();
    }

    pub(super) fn is_winner_in(&self, subject: &Subject) -> bool {
        self.candidate.is_some() && std::ptr::eq(&*self.hot.subject, subject)
    }

    /// As the output's recipe has them.
    pub(super) fn winning_steps(&self) -> Option<Vec<Step>> {
        Some(self.range.iter().cloned().map(Step::When).chain(self.candidate.as_ref()?.steps.clone()).collect())
    }
}

/// A search's winner, with what its final comparison needs.
pub(super) struct Candidate {
    pub steps: Vec<Step>,
    /// What to try if it turns out too large, the next one last.
    pub smaller: Vec<Vec<Step>>,
    pub capture: Capture,
    pub simulation: Option<Simulation>,
    pub method: Method,
    /// For that method.
    pub time: Duration,
    /// The region's, in a run of the output. Only [`Method::RealBuilds`] finds it.
    pub share_of_run: Option<f64>,
    /// The call is too short for probes, so only the project's samples can judge the steps.
    pub is_short: bool,
}

/// Why a hot region was not searched.
pub(super) enum Unsearched {
    Declined(Refusal),
    /// This earlier search had the same call, at sizes that make no difference to the region; or its winner serves.
    SameAs(usize),
    /// With a budget that would do, in seconds.
    NoTime(f64),
}

impl Session<'_> {
    pub(super) fn search(
        &mut self,
        mut hot: Hot,
        earlier: &mut [SearchedRegion],
        journal: &mut Journal,
    ) -> Result<Result<SearchedRegion, Unsearched>, Error> {
        let (analysis, index, subject) = (self.analysis, hot.call.region, &*hot.subject.clone());
        let region = &analysis.program.regions()[index];
        let fraction = self.budget.next_fraction(hot.share);
        if let Err(enough) = self.budget.affords(hot.call.seconds) {
            return Ok(Err(Unsearched::NoTime(enough + subject.profile.timing.seconds)));
        }
        let started = Instant::now();
        let limit = self.budget.run_limit() + Duration::from_secs_f64(2.0 * subject.profile.timing.seconds);
        let machine = analysis.machine_for(region);
        let workload = subject.workload.with_threads(machine.resources.threads);
        let mut capture = workload.capture(hot.call, limit)?;
        if capture.is_none()
            && let Some(call) = accepted_call(subject, index, region)
        {
            (hot.call, capture) = (call, workload.capture(call, limit)?);
        }
        let Some(mut capture) = capture else {
            return Ok(Err(Unsearched::Declined(Refusal::guard_declined(
                region,
                declined_call(subject, index, region).as_ref(),
            ))));
        };
        let is_same = |searched: &SearchedRegion| {
            searched.hot.call.region == index && searched.parameters == capture.parameters()
        };
        if let Some(at) = earlier.iter().position(is_same) {
            return Ok(Err(Unsearched::SameAs(at)));
        }
        let capture_seconds = started.elapsed().as_secs_f64();
        if let Some(warning) = capture.warning() {
            self.log.warn(format!("{}: {warning}", Place::of(region)));
        }
        let machine = Machine {
            is_brief: self.budget.own_part() * (deep_stack::cores().min(2) as f64) < BRIEF_SEARCH,
            ..machine
        };
        let mut space = Space::new(region, machine, capture.parameters());
        let joins_passes = || (0..space.parts()[0].len()).any(|structure| space.joins_passes(structure));
        if space.parts().iter().all(Vec::is_empty)
            || region.spans_calls() && (self.tuning.method.name == StrategyName::Tree || !joins_passes())
        {
            return Ok(Err(Unsearched::Declined(Refusal::no_steps(region))));
        }

        let simulation = match simulator(&self.tuning.measure, analysis) {
            None => None,
            Some(simulator) => {
                let deadline = Instant::now() + self.budget.run_limit();
                match Simulation::new(simulator, analysis, hot.subject.clone(), hot.call, deadline)? {
                    None => return Ok(Err(Unsearched::NoTime(4.0 * self.budget.spent()))),
                    simulation => simulation,
                }
            }
        };
        let most_bytes = self.variant_limit(index, fraction, Instant::now() + limit)?;

        let original_seconds = capture.original_seconds();
        let unfused_check = match (region.mode(analysis.settings.fp), region.original_mode() == Fp::Fma) {
            (Fp::Fma, true) => 2.0 * subject.build_seconds + capture_seconds + original_seconds,
            (Fp::Fma, false) => subject.build_seconds + 0.4 * original_seconds,
            _ => 0.0,
        };
        let method = Method::of(&hot, original_seconds, capture.untouched_bytes());
        let (once, pair) = method.cost(&hot, capture.lead_seconds(), original_seconds);
        // The same whole runs time every region.
        let has_whole_runs = |searched: &SearchedRegion| {
            searched.is_winner_in(subject) && searched.candidate.iter().any(|it| it.method == Method::WholeRuns)
        };
        let is_short = subject.blueprint.part.is_some() && simulation.is_none() && original_seconds < SHORT_CALL;
        if is_short && region.kernel().branches_on_data() {
            // Scalar variants would win by branches that the processor has learnt, and then lose in the program.
            space.prefer_vectors();
        }
        let pair = match &simulation {
            Some(_) => 0.0,
            None if is_short => 0.0,
            None if method == Method::WholeRuns && earlier.iter().any(has_whole_runs) => 0.0,
            None => pair,
        };
        let confirmation = once + unfused_check + simulation.as_ref().map_or(0.0, |it| it.seconds);
        let allotment = match self.budget.allot(fraction, confirmation, pair) {
            Ok(allotment) => allotment,
            Err(enough) => return Ok(Err(Unsearched::NoTime(enough))),
        };
        if let Some(seconds) = self.budget.foreseen_overrun(&allotment).filter(|_| subject.blueprint.part.is_none()) {
            let cause = "building and running the original take most of the budget";
            self.log.warn(format!("{}: {cause}, so this will take about {seconds:.0} s", Place::of(region)));
        }
        let left = self.tuning.evaluations.map(|limit| limit.saturating_sub(self.counts.evaluations));
        let shortened_call =
            ShortenedCall::of(region, capture.parameters(), original_seconds, allotment.search.as_secs_f64());
        let program = (!subject.is_kernel()).then(|| ProgramShare { region: hot.share_of_run(), saved: self.saved });
        let most_evaluations = left.map(|left| self.budget.evaluations(fraction, left));
        let mut stages = Stages {
            analysis,
            tuning: self.tuning,
            region: index,
            machine,
            agreement: analysis.agreement(region),
            journal,
            log: &mut self.log,
            interrupt: self.interrupt,
            earlier: self.counts.evaluations,
            most_evaluations: most_evaluations.into_iter().chain(is_short.then_some(SHORT_CALL_EVALUATIONS)).min(),
            counts: Counts::default(),
            code_size: CodeSize { most_bytes, ..self.tuning.code_size },
            original_seconds: simulation.as_ref().map_or(original_seconds, |it| it.original_cycles * SECONDS_PER_CYCLE),
            shortened_call: shortened_call.filter(|_| simulation.is_none()),
            simulation: simulation.as_ref(),
            program,
        };
        let Found { winner, front, stop, trace } = stages.run(
            &mut capture,
            space,
            Instant::now() + allotment.search - USUAL_TIME.min(allotment.search / 8),
        )?;
        let mut winner = winner.filter(|winner| winner.seconds < HOPELESS * stages.original_seconds);
        let (counts, searched_seconds) = (stages.counts, stages.original_seconds);
        self.counts += counts;
        if let Some((program, winner)) = program.zip(winner.as_ref()) {
            self.saved = program.saved_with(winner.seconds / searched_seconds);
        }
        let mut other_inputs = OtherInputs { analysis, region: index, capture: &mut capture };
        let is_smaller = |point: &&TradeOff<Vec<Step>>| {
            winner.as_ref().is_some_and(|winner| point.code_bytes < winner.code_bytes) && !point.variant.is_empty()
        };
        let smaller =
            front.iter().filter(is_smaller).map(|point| other_inputs.untried(point.variant.clone())).collect();
        let mut failure_on_other_sizes = None;
        if let Some(Winner { steps, seconds, .. }) = &mut winner {
            if simulation.is_some() || self.interrupt.is_raised() {
                *steps = other_inputs.untried(steps.clone());
            } else {
                match other_inputs.tried(steps.clone(), searched_seconds / *seconds)? {
                    Ok(tried) => *steps = tried,
                    Err(failure) => failure_on_other_sizes = Some(failure),
                }
            }
        }

        for (at, searched) in earlier.iter_mut().enumerate().filter(|(_, searched)| searched.hot.call.region == index) {
            let Some(other) = searched.candidate.as_ref().filter(|_| hot.dividing_size.is_some()) else { continue };
            match self.serves_too(index, &mut capture, &other.steps, winner.as_ref().map(|winner| &*winner.steps))? {
                Ok(true) => return Ok(Err(Unsearched::SameAs(at))),
                Ok(false) => {}
                Err(failure) => self.reject(searched, failure, AT_OTHER_SIZES),
            }
        }

        let reason = match (counts.evaluations, stop) {
            (0, _) if counts.pruned > 0 => TOO_LARGE,
            (0, Stop::Exhausted) => "every transformation was refused",
            (0, _) => "the budget ended before any variant was measured; raise --budget",
            _ => "no variant was faster than the original",
        };
        let dividing_size = region.named_sizes().into_iter().find(|(number, _)| Some(*number) == hot.dividing_size);
        let value = |number| capture.parameters().iter().find(|it| it.0 == number).map(|it| it.1);
        let dividing_size = dividing_size.and_then(|(number, word)| Some((word, value(number)?)));
        let fastest = front.last().map_or(1.0, |point| point.time);
        let report = TunedRegion {
            name: region.name().to_string(),
            place: Place::of(region),
            sizes: subject.blueprint.sizes.iter().flatten().cloned().chain(dividing_size).collect(),
            changed: false,
            recipe: analysis.program.recipe(analysis.settings, Vec::new()).to_string(),
            speedup: None,
            reason: Some(reason.into()),
            remarks: Vec::new(),
            original_seconds,
            original_cycles: simulation.as_ref().map(|simulation| simulation.original_cycles),
            tuned_cycles: None,
            evaluations: counts.evaluations,
            stop,
            front: (front.iter())
                .map(|point| FrontPoint {
                    code_bytes: point.code_bytes,
                    relative_time: point.time / fastest,
                    recipe: analysis.recipe(region, point.variant.clone()).to_string(),
                })
                .collect(),
        };
        let parameters = capture.parameters().to_vec();
        let candidate = winner.map(|winner| {
            self.budget.keep(allotment.comparison.as_secs_f64());
            self.code.iter_mut().for_each(|account| account.added += winner.code_bytes);
            let time = allotment.comparison.saturating_sub(Duration::from_secs_f64(confirmation));
            Candidate { steps: winner.steps, smaller, capture, simulation, method, time, share_of_run: None, is_short }
        });
        let mut searched = SearchedRegion { hot, report, trace, parameters, range: None, candidate };
        if let Some(failure) = failure_on_other_sizes {
            self.reject(&mut searched, failure, AT_OTHER_SIZES);
        }
        Ok(Ok(searched))
    }
}
