//! Runs points in turn with one fixed reference, which cancels the machine's drift.

use std::num::NonZeroUsize;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::record::{Entry, Measured, Pass, Record};
use crate::lattice::Point;
use crate::report::{Defect, Event};
use crate::search::{Builder, Compiled, Failure, Racer, Terms};
use crate::trials::{Track, Trial, TrialBuilder};
use crate::{Error, Interrupt, deep_stack};

/// A run is abandoned after this many times the original's time, and this many seconds more.
const PATIENCE: (f64, f64) = (20.0, 1.0);
/// For the repeats of a point that is measured again. The race has its own, shorter limits.
const SECOND_LOOK: Duration = Duration::from_secs(60);

type Built = Result<Compiled<Trial>, Failure>;

pub(super) struct Course<'a> {
    builder: &'a TrialBuilder<'a>,
    track: Track<'a>,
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
        track: Track<'a>,
        part: usize,
        original_seconds: f64,
        record: Record,
        (deadline, interrupt): (Instant, &'a Interrupt),
        listener: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let run_limit = PATIENCE.0 * original_seconds + PATIENCE.1;
        Self {
            builder,
            track,
            part,
            run_limit,
            record,
            deadline,
            interrupt,
            listener,
            reference: None,
            defects: Vec::new(),
        }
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
            let Ok(Compiled { variant, .. }) = build(self.builder, Some(point), self.deadline)? else { continue };
            if self.track.race(&variant, None, self.terms(Pass::Survey))?.is_ok() {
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
        self.measure(None, Pass::Finalists, build(self.builder, None, self.deadline)?)
    }

    /// Leaves out the points that the journal has.
    pub(super) fn run(&mut self, pass: Pass, points: &[Point]) -> Result<(), Error> {
        if self.must_stop() || self.reference.is_none() {
            return Ok(());
        }
        let left: Vec<_> = points.iter().filter(|point| !self.record.has(point, pass)).collect();
        let (builder, deadline) = (self.builder, self.deadline);
        let mut builds = left.iter().map(|point| build(builder, Some(point), deadline));
        thread::scope(|scope| {
            // On one core, a compiler at work would be timed too.
            let builds: Box<dyn Iterator<Item = _>> =
                if thread::available_parallelism().map_or(1, NonZeroUsize::get) > 1 {
                    let (outbox, deliveries) = mpsc::sync_channel(1);
                    deep_stack::spawn(scope, move || builds.try_for_each(|built| outbox.send(built).ok()))?;
                    Box::new(deliveries.into_iter())
                } else {
                    Box::new(builds)
                };
            for (done, (point, built)) in (points.len() - left.len() + 1..).zip(left.iter().zip(builds)) {
                self.measure(Some(point), pass, built?)?;
                (self.listener)(Event::Sweeping { pass: describe(pass), done, points: points.len() });
                if self.must_stop() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn terms(&self, pass: Pass) -> Terms {
        let allowance = if matches!(pass, Pass::Survey | Pass::Noise) { Duration::ZERO } else { SECOND_LOOK };
        Terms { run_limit: self.run_limit, deadline: Instant::now() + allowance, precise: pass == Pass::Finalists }
    }

    fn measure(&mut self, point: Option<&Point>, pass: Pass, built: Built) -> Result<(), Error> {
        let (terms, part) = (self.terms(pass), self.part);
        let lap = |run: &Vec<f64>| run.get(part).copied().unwrap_or(0.0);
        let outcome = match built {
            Err(failure) => Err(failure),
            Ok(Compiled { variant, longest_loop, .. }) => self
                .track
                .race(&variant, self.reference.as_ref().map(|(_, trial)| trial), terms)?
                .map(|samples| Measured {
                    pairs: samples.candidate.iter().zip(&samples.reference).map(|(a, b)| [lap(a), lap(b)]).collect(),
                    instructions: longest_loop.instructions,
                    spills: longest_loop.spills,
                }),
        };
        match &outcome {
            Err(Failure::CutShort) if self.must_stop() => return Ok(()),
            Err(Failure::Defect(what)) => {
                let defect = Defect { recipe: self.builder.recipe(&vec![point.cloned()]), what: what.clone() };
                (self.listener)(Event::Defect(&defect));
                self.defects.push(defect);
            }
            _ => {}
        }
        self.record.add(Entry { point: point.cloned(), pass, outcome })
    }
}

fn build(builder: &TrialBuilder, point: Option<&Point>, deadline: Instant) -> Result<Built, Error> {
    let choice = vec![point.cloned()];
    builder.generate(&choice).map_or_else(|failure| Ok(Err(failure)), |code| builder.compile(&choice, &code, deadline))
}

fn describe(pass: Pass) -> &'static str {
    match pass {
        Pass::Survey => "measuring each point",
        Pass::Contenders => "measuring the best again",
        Pass::Finalists => "measuring the very best precisely",
        Pass::Noise => "measuring the noise",
    }
}
