//! A region's cost in a simulator. Variants are still checked by running them.

use std::rc::Rc;
use std::time::{Duration, Instant};

use nestune_harness::{self as harness, Cache, Call, Simulator, StopPoint, VectorUnit};
use nestune_transform::{Isa, Recipe};

use crate::analysis::Analysis;
use crate::search::{Failure, Raced, Racer, Samples, Terms};
use crate::subject::Subject;
use crate::trials::{CallRunner, Trial};
use crate::{Error, Input, Measure, SpaceName, Target};

/// The search counts in seconds.
pub(super) const SECONDS_PER_CYCLE: f64 = 1e-9;
/// A winner's last simulation may take this many times as long as the original's, and this many seconds more.
const PATIENCE: (f64, f64) = (5.0, 60.0);

pub(super) struct Simulation {
    simulator: Simulator,
    subject: Rc<Subject>,
    call: Call,
    /// The cycles that a count includes from before the call.
    set_up: f64,
    pub original_cycles: f64,
    /// By the clock, to find one program's cycles.
    pub seconds: f64,
}

pub(super) fn simulator(measure: &Measure, analysis: &Analysis) -> Option<Simulator> {
    match measure.clone() {
        Measure::Time => None,
        Measure::Cachegrind => Some(Simulator::Cachegrind { first: analysis.caches.l1, last: analysis.caches.l2 }),
        Measure::Command { program, arguments } => Some(Simulator::Command { program, arguments }),
    }
}

/// valgrind runs one thread at a time, and has no AVX-512.
pub(super) fn simulable_target(measure: &Measure, input: &Input) -> Result<Target, Error> {
    match input.target {
        target if *measure != Measure::Cachegrind => Ok(target),
        _ if input.toolchain.runner.is_some() => Err(Error::Usage(
            "cachegrind runs programs on this machine, so it cannot go with --runner; give the target's simulator with \
             --measure-command"
                .into(),
        )),
        _ if input.resources.threads > 1 => Err(Error::Usage("cachegrind cannot measure --threads".into())),
        Target::Isa(Isa::Avx512) => Err(Error::Usage("cachegrind cannot run avx512 code".into())),
        Target::Native if input.space == SpaceName::Auto && VectorUnit::widest() == Some(VectorUnit::Avx512) => {
            Ok(Target::Isa(Isa::Avx2))
        }
        target => Ok(target),
    }
}

/// What can only be told once the compiler has been asked.
pub(super) fn require_simulable(measure: &Measure, Analysis { program, caches, .. }: &Analysis) -> Result<(), Error> {
    let has_whole_sets =
        |Cache { bytes, ways, line }| bytes % (ways * line) == 0 && usize::is_power_of_two(bytes / (ways * line));
    let cause = match measure {
        Measure::Cachegrind if program.macro_text("__AVX512F__").is_some() => {
            "cannot run the AVX-512 code of these --cflags"
        }
        Measure::Cachegrind if ![caches.l1, caches.l2].into_iter().all(has_whole_sets) => {
            "needs each cache's BYTES / WAYS / LINE to be a power of two; give such a --cache"
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(format!("cachegrind {cause}")))
}

/// `None` if the call seems to cost nothing, which only a count that is unsteady or not in cycles can show.
fn difference([set_up, all]: [f64; 2]) -> Option<f64> {
    Some(all - set_up).filter(|&cycles| cycles >= 1.0)
}

impl Simulation {
    /// Simulates the original. `None` if that does not end by the deadline.
    pub(super) fn new(
        simulator: Simulator,
        analysis: &Analysis,
        subject: Rc<Subject>,
        call: Call,
        deadline: Instant,
    ) -> Result<Option<Self>, Error> {
        let (started, original) = (Instant::now(), Recipe::default());
        let blank = Self { simulator, subject, call, set_up: 0.0, original_cycles: 0.0, seconds: 0.0 };
        let Some([set_up, all]) = blank.both_extents(analysis, &original, deadline)? else { return Ok(None) };
        if difference([set_up, all]).is_none() {
            let cause = format!(
                "the simulator counts {all} with the nest and {set_up} without it, so it cannot rank variants; it must count cycles"
            );
            return Err(Error::Usage(cause));
        }
        Ok(Some(Self { set_up, original_cycles: all - set_up, seconds: started.elapsed().as_secs_f64(), ..blank }))
    }

    /// Of the call in the output file, if the simulator gives a usable count in time.
    pub(super) fn final_cycles(&self, analysis: &Analysis, recipe: &Recipe) -> Result<Option<f64>, Error> {
        let deadline = Instant::now() + Duration::from_secs_f64(PATIENCE.0 * self.seconds + PATIENCE.1);
        Ok(self.both_extents(analysis, recipe, deadline)?.and_then(difference))
    }

    fn both_extents(&self, analysis: &Analysis, recipe: &Recipe, deadline: Instant) -> Result<Option<[f64; 2]>, Error> {
        let (before, after) = self.simulator.stop_points(self.call);
        let set_up = before.map_or(Ok(Some(0.0)), |stop_point| self.run(analysis, recipe, stop_point, deadline))?;
        let Some(set_up) = set_up else { return Ok(None) };
        Ok(self.run(analysis, recipe, after, deadline)?.map(|all| [set_up, all]))
    }

    fn run(
        &self,
        analysis: &Analysis,
        recipe: &Recipe,
        stop_point: StopPoint,
        deadline: Instant,
    ) -> Result<Option<f64>, Error> {
        let workload = self.subject.blueprint.build(analysis, &analysis.compiler, recipe, Some(stop_point))?;
        Ok(self.simulator.cycles(&workload, deadline)?)
    }
}

pub(super) struct SimulatedRunner<'a> {
    pub checker: CallRunner<'a>,
    pub analysis: &'a Analysis,
    pub simulation: &'a Simulation,
    /// A simulator gives one count, of which each part is given an equal share.
    pub parts: usize,
    pub deadline: Instant,
}

impl SimulatedRunner<'_> {
    fn cycles(&self, trial: &Trial) -> Result<Result<f64, Failure>, Error> {
        if let Some(cycles) = trial.cycles.get() {
            return Ok(Ok(cycles));
        }
        let (analysis, Simulation { simulator, call, set_up, .. }) = (self.analysis, self.simulation);
        let recipe = analysis.recipe(&analysis.program.regions()[call.region], trial.steps.clone());
        match self.simulation.run(analysis, &recipe, simulator.stop_points(*call).1, self.deadline) {
            Ok(None) => return Ok(Err(Failure::CutShort)),
            Ok(Some(all)) => trial.cycles.set(difference([*set_up, all])),
            Err(Error::Harness(error @ (harness::Error::Simulator { .. } | harness::Error::Build(_)))) => {
                return Ok(Err(Failure::Defect(format!("could not be simulated: {error}"))));
            }
            Err(error) => return Err(error),
        }
        Ok(trial.cycles.get().ok_or_else(|| Failure::Refused("the simulator counts nothing for it".into())))
    }
}

impl Racer<Trial> for SimulatedRunner<'_> {
    fn race(&mut self, candidate: &Trial, reference: Option<&Trial>, _: Terms) -> Result<Raced, Error> {
        let once = Terms { run_limit: self.simulation.seconds + PATIENCE.1, deadline: Instant::now(), precise: false };
        if let Err(failure) = self.checker.race(candidate, None, once)? {
            return Ok(Err(failure));
        }
        let run = |cycles: f64| vec![cycles * SECONDS_PER_CYCLE / self.parts as f64; self.parts];
        let reference = reference.and_then(|trial| trial.cycles.get()).map(run).into_iter().collect();
        Ok(self.cycles(candidate)?.map(|cycles| Samples { candidate: vec![run(cycles)], reference }))
    }
}
