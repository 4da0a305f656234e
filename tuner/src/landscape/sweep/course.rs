//! Runs points in turn with one fixed reference, which cancels the machine's drift and shows when it is disturbed.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use nestune_harness::{Agreement, Capture};

use super::record::{Measured, Pass, Record, SweepEntry, least};
use crate::report::{Defect, Event};
use crate::search::lattice::Point;
use crate::search::{Builder, Compiled, Failure};
use crate::trials::{Trial, TrialBuilder, classify};
use crate::{Error, Interrupt, deep_stack};

/// A run is abandoned after this many times the original's time, and this many seconds more.
const PATIENCE: (f64, f64) = (20.0, 1.0);
/// So many points take turns, so that one that met a slow spell is tried again after it.
const GROUP: usize = 32;
/// So many points run after each run of the reference.
const HEAT: usize = 4;
/// Runs that differ by less than this factor were equally undisturbed.
const ALIKE: f64 = 1.05;

/// A point whose turns are under way.
struct TimedBuild<'p> {
    point: Option<&'p Point>,
    built: Built,
    /// The seconds of the point and of the reference.
    pairs: Vec<[f64; 2]>,
}

impl TimedBuild<'_> {
    fn shortest(&self) -> f64 {
        least(self.pairs.iter().map(|[own, _]| *own))
    }

    /// Whether its two shortest runs agree, and one such run was beside a calm run of the reference.
    fn is_settled(&self, calm_seconds: f64) -> bool {
        let shortest = self.shortest();
        let short = || self.pairs.iter().filter(|[own, _]| *own <= ALIKE * shortest);
        short().count() > 1 && short().any(|[_, reference]| *reference <= ALIKE * calm_seconds)
    }
}

type Built = Result<Compiled<Trial>, Failure>;

pub(super) struct Course<'a> {
    builder: &'a TrialBuilder<'a>,
    capture: &'a mut Capture,
    agreement: Agreement,
    /// Whose lap counts.
    part: usize,
    run_limit: f64,
    record: Record,
    deadline: Instant,
    interrupt: &'a Interrupt,
    listener: &'a (dyn Fn(Event) + Sync),
    reference: Option<(Point, Trial)>,
    defects: Vec<Defect>,
}

impl<'a> Course<'a> {
    pub(super) fn new(
        builder: &'a TrialBuilder<'a>,
        capture: &'a mut Capture,
        part: usize,
        record: Record,
        deadline: Instant,
        interrupt: &'a Interrupt,
        listener: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let run_limit = PATIENCE.0 * capture.original_seconds() + PATIENCE.1;
        let agreement = builder.analysis.agreement(&builder.analysis.program.regions()[builder.region]);
        let (reference, defects) = (None, Vec::new());
        Self { builder, capture, agreement, part, run_limit, record, deadline, interrupt, listener, reference, defects }
    }

    pub(super) fn record(&self) -> &Record {
        &self.record
    }

    pub(super) fn must_stop(&self) -> bool {
        self.interrupt.is_raised() || Instant::now() >= self.deadline
    }

    /// With the reference, if there is one.
    pub(super) fn finish(self) -> (Option<Point>, Record, Vec<Defect>) {
        (self.reference.map(|(point, _)| point), self.record, self.defects)
    }

    /// The first point that runs properly, which is the same one when the sweep resumes.
    pub(super) fn choose_reference(&mut self, points: &[Point]) -> Result<(), Error> {
        for point in points {
            let Ok(Compiled { variant, .. }) = self.builder.build(&vec![Some(point.clone())], self.deadline)? else {
                continue;
            };
            if self.capture.check(&variant.variant, self.agreement, self.run_limit)?.is_ok() {
                self.reference = Some((point.clone(), variant));
            }
            if self.reference.is_some() || self.must_stop() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn measure_original(&mut self) -> Result<(), Error> {
        if self.record.has_original() || self.reference.is_none() {
            return Ok(());
        }
        let built = self.builder.build(&vec![None], self.deadline)?;
        self.measure(vec![TimedBuild { point: None, built, pairs: Vec::new() }], Pass::Finalists)
    }

    /// Leaves out the points that the journal has.
    pub(super) fn run(&mut self, pass: Pass, points: &[Point]) -> Result<(), Error> {
        if self.must_stop() || self.reference.is_none() {
            return Ok(());
        }
        let left: Vec<_> = points.iter().filter(|point| !self.record.has(point, pass)).collect();
        let (builder, deadline) = (self.builder, self.deadline);
        let mut builds = left.iter().map(|&point| builder.build(&vec![Some(point.clone())], deadline));
        thread::scope(|scope| {
            // On one core, a compiler at work would be timed too.
            let mut builds: Box<dyn Iterator<Item = _>> = if deep_stack::cores() > 1 {
                let (outbox, deliveries) = mpsc::sync_channel(GROUP);
                deep_stack::spawn(scope, move || builds.try_for_each(|built| outbox.send(built).ok()))?;
                Box::new(deliveries.into_iter())
            } else {
                Box::new(builds)
            };
            let mut done = points.len() - left.len();
            for group in left.chunks(GROUP) {
                let build = |(&point, built): (_, Result<_, _>)| {
                    Ok(TimedBuild { point: Some(point), built: built?, pairs: Vec::new() })
                };
                let builds = group.iter().zip(&mut builds).map(build).take_while(|_| !self.must_stop());
                self.measure(builds.collect::<Result<_, Error>>()?, pass)?;
                if self.must_stop() {
                    break;
                }
                done += group.len();
                (self.listener)(Event::Sweeping { pass: describe(pass), done, points: points.len() });
            }
            Ok(())
        })
    }

    /// A group that is cut short is not recorded.
    fn measure(&mut self, mut group: Vec<TimedBuild>, pass: Pass) -> Result<(), Error> {
        let (least_turns, most_turns) = match pass {
            Pass::Survey | Pass::Noise => (2, 6),
            Pass::Contenders => (4, 12),
            Pass::Finalists => (16, 32),
        };
        let level =
            |group: &[TimedBuild]| least(group.iter().flat_map(|it| &it.pairs).map(|[_, reference]| *reference));
        let hopeless = if pass == Pass::Survey { self.record.hopeless_seconds() } else { f64::INFINITY };
        for turn in 0..most_turns {
            let calm_seconds = self.record.calm_seconds().unwrap_or(level(&group));
            let unsettled = group.iter_mut().filter(|it| turn < least_turns || !it.is_settled(calm_seconds));
            let is_open = |it: &TimedBuild| it.built.is_ok() && (turn == 0 || it.shortest() <= hopeless);
            self.take_turn(unsettled.filter(|it| is_open(it)).collect(), turn == 0)?;
        }
        if self.must_stop() {
            return Ok(());
        }
        let level = level(&group);
        for TimedBuild { point, built, pairs } in group {
            if let Err(Failure::Defect(what)) = &built {
                let defect = Defect { recipe: self.builder.recipe(&vec![point.cloned()]), what: what.clone() };
                (self.listener)(Event::Defect(&defect));
                self.defects.push(defect);
            }
            let outcome = built.map(|Compiled { longest_loop, .. }| Measured {
                pairs,
                level,
                instructions: longest_loop.instructions,
                spills: longest_loop.spills,
            });
            self.record.add(SweepEntry { point: point.cloned(), pass, outcome })?;
        }
        Ok(())
    }

    fn take_turn(&mut self, mut builds: Vec<&mut TimedBuild>, is_checked: bool) -> Result<(), Error> {
        let Some((_, reference)) = &self.reference else { return Ok(()) };
        let mut order = Vec::new();
        for heat in builds.chunks(HEAT) {
            order.push(&reference.variant);
            order.extend(heat.iter().filter_map(|it| Some(&it.built.as_ref().ok()?.variant.variant)));
        }
        let must_stop = || self.interrupt.is_raised() || Instant::now() >= self.deadline;
        let runs = self.capture.run_each(&order, is_checked.then_some(self.agreement), self.run_limit, must_stop)?;
        let mut laps = runs.into_iter().map(|run| run.map(|laps| laps.get(self.part).copied().unwrap_or(0.0)));
        for heat in builds.chunks_mut(HEAT) {
            let reference = laps.next().and_then(Result::ok);
            for (build, own) in heat.iter_mut().zip(&mut laps) {
                match own {
                    Ok(own) => build.pairs.extend(reference.map(|reference| [own, reference])),
                    Err(failure) => build.built = Err(classify(failure)),
                }
            }
        }
        Ok(())
    }
}

fn describe(pass: Pass) -> &'static str {
    match pass {
        Pass::Survey => "measuring each point",
        Pass::Contenders => "measuring the best again",
        Pass::Finalists => "measuring the very best precisely",
        Pass::Noise => "measuring the noise",
    }
}
