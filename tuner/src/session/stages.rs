//! The searches of one region: of its parts, and then of post-passes for their best steps.

use std::cell::Cell;
use std::time::Instant;

use nestune_harness::{Agreement, Capture};
use nestune_transform::{Fp, Region, Settings, Step};

use super::Log;
use super::joint_gain::JointGain;
use super::shortened_call::ShortenedCall;
use super::simulation::{SimulatedRunner, Simulation};
use crate::analysis::Analysis;
use crate::fingerprint::Fingerprint;
use crate::lattice::{self, Point, Structure};
use crate::page::Trace;
use crate::report::history::Attempt;
use crate::report::{Defect, Event, Place, Stop};
use crate::search::strategy::{Method, StrategyName};
use crate::search::{self, Builder, Choice, Counts, Journal, Observer, Reserve, SearchRequest, Searched, TradeOff};
use crate::space::{Machine, Space};
use crate::trials::{CallRunner, TrialBuilder};
use crate::{CodeSize, Error, Interrupt, Tree, Tuning, deep_stack};

const POST_PASSES: Reserve = Reserve { share: 0.12, seconds: 15.0, runs: 100.0 };

pub(super) struct Stages<'a, 'log> {
    pub analysis: &'a Analysis,
    pub tuning: &'a Tuning,
    pub region: usize,
    pub machine: Machine<'a>,
    pub agreement: Agreement,
    pub journal: &'a mut Journal,
    pub log: &'a mut Log<'log>,
    pub interrupt: &'a Interrupt,
    /// The evaluations of the regions before this one.
    pub earlier: usize,
    pub most_evaluations: Option<usize>,
    pub counts: Counts,
    /// Of one variant.
    pub code_size: CodeSize,
    pub simulation: Option<&'a Simulation>,
    /// Of what is timed, which a shortened call shortens.
    pub original_seconds: f64,
    pub shortened_call: Option<ShortenedCall>,
    /// `None` for a kernel, which is part of no program.
    pub program: Option<ProgramShare>,
}

/// Fractions of a program's time.
#[derive(Clone, Copy)]
pub(super) struct ProgramShare {
    pub region: f64,
    /// By the winners of the regions before it.
    pub saved: f64,
}

impl ProgramShare {
    /// Once the region takes this fraction of its time. A region that calls another can make it add up to too much.
    pub(super) fn saved_with(self, fraction: f64) -> f64 {
        self.saved + self.region.min(1.0 - self.saved) * (1.0 - fraction).max(0.0)
    }
}

pub(super) struct Winner {
    pub steps: Vec<Step>,
    /// One run, roughly.
    pub seconds: f64,
    pub code_bytes: u64,
}

pub(super) struct Found {
    pub winner: Option<Winner>,
    /// Smallest and slowest first. It and `stop` are those of the search of the parts.
    pub front: Vec<TradeOff<Vec<Step>>>,
    pub stop: Stop,
    pub trace: Trace,
}

/// One search.
struct Stage<'a> {
    parts: &'a [Vec<Structure>],
    method: Method,
    steps: &'a (dyn Fn(&Choice) -> Vec<Step> + Sync),
    longest_code: usize,
    deadline: Instant,
    /// If there is one, the search ends at the first result that misses the tolerance, and sets it.
    strayed: Option<&'a Cell<bool>>,
    /// What a region across calls must show.
    joint_gain: Option<&'a JointGain>,
}

impl<'a> Stages<'a, '_> {
    fn region(&self) -> &'a Region {
        &self.analysis.program.regions()[self.region]
    }

    pub(super) fn run(&mut self, capture: &mut Capture, space: Space, end: Instant) -> Result<Found, Error> {
        let Analysis { program, settings, compiler, .. } = self.analysis;
        let Some(shortened_call) = self.shortened_call.take() else { return self.run_stages(capture, space, end) };
        let code = program.trial_with(self.region, &[Step::Exact], *settings, Some(&shortened_call.truncation)).ok();
        let Some(Ok(stand_in)) = code.map(|code| compiler.variant(&code, end)).transpose()? else {
            return self.run_stages(capture, space, end);
        };
        capture.with_stand_in(&stand_in, |capture, seconds| {
            self.shortened_call = seconds.map(|_| shortened_call);
            self.original_seconds = seconds.unwrap_or(self.original_seconds);
            self.run_stages(capture, space, end)
        })?
    }

    fn run_stages(&mut self, capture: &mut Capture, mut space: Space, end: Instant) -> Result<Found, Error> {
        let (region, mut machine, strayed) = (self.region(), self.machine, Cell::new(false));
        let deadline = end - POST_PASSES.of(end.saturating_duration_since(Instant::now()), self.original_seconds);
        let may_stray = self.agreement != Agreement::Exact && region.original_mode() != Fp::Fma;
        let mut found = self.search_parts(capture, &space, &[], deadline, Some(&strayed).filter(|_| may_stray))?;
        if strayed.get() && region.original_mode() == Fp::Fast {
            let cause =
                "a change of order moves this nest's results too far, and the build gives it no fixed bits to keep";
            self.log.warn(format!("{}: {cause}, so it is left alone", Place::of(region)));
            return Ok(Found { winner: None, front: Vec::new(), stop: Stop::Exhausted, ..found });
        } else if strayed.get() {
            // A real defect then shows again, in a check of every bit.
            let place = Place::of(region);
            self.log
                .warn(format!("{place}: a change of rounding moves this nest's results too far, so it keeps its bits"));
            machine = Machine { settings: Settings { fp: Fp::Exact, ..machine.settings }, ..machine };
            (space, self.agreement) = (Space::new(region, machine, capture.parameters()), Agreement::Exact);
            found = self.search_parts(capture, &space, &[Step::Exact], deadline, None)?;
        }
        let Found { mut winner, front, stop, mut trace } = found;
        if let Some(Winner { steps, .. }) = &winner
            && matches!(stop, Stop::Budget | Stop::Exhausted)
            && self.tuning.method.name != StrategyName::Tree
        {
            let post_passes = space.post_passes(region, machine, steps.clone());
            let steps = |choice: &Choice| choice.iter().flatten().flat_map(|point| post_passes.steps(point)).collect();
            let parts = std::slice::from_ref(&post_passes.structures);
            let stage = Stage {
                parts,
                method: Method::default(),
                steps: &steps,
                longest_code: space.longest_code(),
                deadline: end,
                strayed: None,
                joint_gain: None,
            };
            // The unfinished steps go first, so that nothing wins without having met them.
            let finished = self.search(capture, stage)?;
            (winner, trace.post_passes) = (finished.winner.or(winner), Some(finished.trace.search));
        }
        let winner = winner.map(|it| Winner { steps: space.for_any_size(region, machine, it.steps), ..it });
        let front = front.into_iter().map(|it| it.map(|steps| space.for_any_size(region, machine, steps)));
        Ok(Found { winner, front: front.collect(), stop, trace })
    }

    fn search_parts(
        &mut self,
        capture: &mut Capture,
        space: &Space,
        first_steps: &[Step],
        deadline: Instant,
        strayed: Option<&Cell<bool>>,
    ) -> Result<Found, Error> {
        let tree = match (self.tuning.method.name, &self.tuning.tree) {
            (StrategyName::Tree, None) => Some(Tree::shipped(self.analysis.dialect())?),
            (StrategyName::Tree, given) => given.clone(),
            _ => None,
        };
        let tree_parts = tree.as_ref().map(|tree| [vec![tree.as_structure()]]);
        let steps_at = |part, point: &Point| match &tree {
            Some(tree) => tree.at(&point.coordinates).region_steps(space),
            None => space.steps(part, point),
        };
        let steps = |choice: &Choice| {
            let points = choice.iter().enumerate().filter_map(|(part, point)| Some((part, point.as_ref()?)));
            first_steps.iter().cloned().chain(points.flat_map(|(part, point)| steps_at(part, point))).collect()
        };
        let joint_gain = self.region().spans_calls().then(|| JointGain::new(space, deadline));
        let found = self.search(
            capture,
            Stage {
                parts: tree_parts.as_ref().map_or(space.parts(), |parts| parts),
                method: self.tuning.method,
                steps: &steps,
                longest_code: space.longest_code(),
                deadline,
                strayed,
                joint_gain: joint_gain.as_ref(),
            },
        )?;
        let pays = |winner: &Winner| {
            joint_gain
                .is_none_or(|it| it.is_shown(&found.trace.search.attempts) && winner.seconds < self.original_seconds)
        };
        let keeps_winner = found.winner.as_ref().is_some_and(pays);
        Ok(Found { winner: found.winner.filter(|_| keeps_winner), ..found })
    }

    fn search(&mut self, capture: &mut Capture, stage: Stage) -> Result<Found, Error> {
        let Stage { parts, method, steps, longest_code, deadline, strayed, joint_gain } = stage;
        let shortened_call = self.shortened_call.as_ref();
        let steps = &|choice: &Choice| {
            let mut steps = steps(choice);
            shortened_call
                .iter()
                .for_each(|shortened_call| steps.iter_mut().for_each(|step| shortened_call.confine(step)));
            steps
        };
        let truncation = shortened_call.map(|shortened_call| &shortened_call.truncation);
        let builder = TrialBuilder { analysis: self.analysis, region: self.region, steps, truncation, longest_code };
        let (name, original_seconds) = (self.region().name().to_string(), self.original_seconds);
        let plain = builder.generate(&vec![None; parts.len()]).unwrap_or_default();
        let first = builder.recipe(&parts.iter().map(|part| lattice::seeds(part).into_iter().next()).collect());
        let call = format!("{:?} {:?}", capture.parameters(), self.code_size.most_bytes);
        let has_spare_core = deep_stack::cores() > self.machine.resources.threads as usize;
        let request = SearchRequest {
            parts,
            subject: Fingerprint::of([&name, &plain, &first, &call]),
            original_seconds,
            method,
            code_size: self.code_size,
            seed: self.tuning.seed,
            deadline,
            evaluations: self.most_evaluations.map(|most| most.saturating_sub(self.counts.evaluations)),
            ahead: if has_spare_core && self.simulation.is_none() { 2 } else { 0 },
        };
        let mut track = CallRunner { capture, agreement: self.agreement, is_whole: parts.len() == 1, strayed };
        let (log, interrupt, earlier) = (&mut *self.log, self.interrupt, self.earlier + self.counts.evaluations);
        let mut progress = Progress {
            log,
            interrupt,
            strayed,
            region: &name,
            original_seconds,
            earlier,
            program: self.program,
            joint_gain,
        };
        let Searched { winner, history, counts, front, stop } = match self.simulation {
            None => search::search(&request, &builder, &mut track, self.journal, &mut progress)?,
            Some(simulation) => {
                let mut track = SimulatedRunner {
                    checker: track,
                    analysis: self.analysis,
                    simulation,
                    parts: parts.len(),
                    deadline,
                };
                search::search(&request, &builder, &mut track, self.journal, &mut progress)?
            }
        };
        self.counts += counts;
        let front = front.0.into_iter().map(|it| it.map(|choice| steps(&choice)));
        let winner =
            winner.map(|it| Winner { steps: steps(&it.choice), seconds: it.seconds, code_bytes: it.code_bytes });
        let trace = Trace {
            search: history,
            post_passes: None,
            original: original_seconds,
            is_shortened: truncation.is_some(),
        };
        Ok(Found { winner, front: front.collect(), stop, trace })
    }
}

struct Progress<'a, 'log> {
    log: &'a mut Log<'log>,
    interrupt: &'a Interrupt,
    strayed: Option<&'a Cell<bool>>,
    region: &'a str,
    original_seconds: f64,
    /// The evaluations of the searches before this one.
    earlier: usize,
    program: Option<ProgramShare>,
    joint_gain: Option<&'a JointGain>,
}

impl Observer for Progress<'_, '_> {
    fn progress(&mut self, evaluations: usize, best: Option<f64>) {
        if best.is_some() {
            self.interrupt.set_patient(true);
        }
        let left = |fraction| self.program.map_or(fraction, |program| 1.0 - program.saved_with(fraction));
        (self.log.listener)(Event::Searching {
            region: self.region,
            evaluations: self.earlier + evaluations,
            speedup: best.map(|best| left(best / self.original_seconds).recip()),
            is_of_program: self.program.is_some(),
        });
    }

    fn defect(&mut self, defect: Defect) {
        self.log.defect(defect);
    }

    fn warning(&mut self, warning: String) {
        self.log.warn(warning);
    }

    fn gives_up(&self, attempts: &[Attempt]) -> bool {
        self.joint_gain.is_some_and(|it| it.is_ruled_out(attempts))
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_raised() || self.strayed.is_some_and(Cell::get)
    }
}
