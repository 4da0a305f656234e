//! Judges versions of the hot functions by their shares of sampled runs.

use std::collections::HashMap;
use std::time::Instant;

use nestune_harness::{Executable, Instrumentation, RawStacks, Stack};

use super::{Choice, HotFunction, Project, confirm};
use crate::Error;

pub(crate) const USUAL_RUNS: usize = 9;

/// For each choice and each function, a cost relative to the original's. `None` if it has none.
pub(crate) type Costs = Vec<Vec<Option<f64>>>;

/// A function, and the digest of its machine code.
type Code = (usize, u64);

pub(crate) struct Timer {
    pub runs: usize,
    /// Timing the same code again would only add noise.
    known: HashMap<Code, f64>,
}

struct TimedBuild {
    /// Which of the choices it is, or is a piece of.
    number: usize,
    piece: Choice,
    executable: Executable,
    runs: Vec<RawStacks>,
}

impl Timer {
    pub(crate) fn new(runs: usize) -> Self {
        Self { runs, known: HashMap::new() }
    }

    pub(crate) fn forget(&mut self) {
        self.known.clear();
    }

    /// The first choice is tried in any case. No round of runs but the first is started unless it will end by the deadline.
    pub(crate) fn costs(&mut self, program: &Project, choices: &[Choice], deadline: Instant) -> Result<Costs, Error> {
        for (at, function) in program.functions.iter().enumerate() {
            let object = &program.baseline.objects[program.files[function.file].unit];
            let code = object.as_ref().and_then(|object| object.code_digest(function.name()));
            self.known.extend(code.map(|code| ((at, code), 1.0)));
        }
        let limit = deadline.max(Instant::now()) + 4 * confirm::least_time(program);
        if deadline.saturating_duration_since(Instant::now()) < confirm::least_time(program) * choices.len() as u32 {
            program.objects(&choices[..choices.len().min(1)], limit)?;
        }
        let codes = codes(program, choices, deadline)?;
        let mut builds = self.builds(program, choices, &codes, deadline)?;
        let original = self.race(program, &mut builds, deadline)?;
        let mut costs = vec![vec![None; program.functions.len()]; choices.len()];
        for TimedBuild { number, piece, executable, runs } in builds {
            let seconds = seconds_by_function(program, &executable.symbolize(&runs)?);
            for at in (0..piece.len()).filter(|&at| !piece[at].is_default()) {
                // A function with no samples has been missed, however fast it is.
                let Some(cost) = Some(seconds[at] / original[at]).filter(|cost| cost.is_normal()) else { continue };
                costs[number][at] =
                    Some(codes[number][at].map_or(cost, |code| *self.known.entry(code).or_insert(cost)));
            }
        }
        for ((cost, code), configuration) in costs.iter_mut().flatten().zip(codes.concat()).zip(choices.concat()) {
            let known = code.and_then(|code| self.known.get(&code).copied());
            *cost = cost.or(known).or(configuration.is_default().then_some(1.0));
        }
        Ok(costs)
    }

    /// Those that have code which is neither known nor in an earlier one.
    fn builds(
        &self,
        program: &Project,
        choices: &[Choice],
        codes: &[Vec<Option<Code>>],
        deadline: Instant,
    ) -> Result<Vec<TimedBuild>, Error> {
        let (mut builds, mut claimed) = (Vec::new(), Vec::from_iter(self.known.keys().copied()));
        for (number, (choice, codes)) in choices.iter().zip(codes).enumerate() {
            let is_new = |at: usize| !choice[at].is_default() && codes[at].is_none_or(|code| !claimed.contains(&code));
            if (0..choice.len()).any(is_new) && (number == 0 || Instant::now() < deadline) {
                claimed.extend(codes.iter().flatten());
                builds.extend(enter(program, number, choice, deadline)?);
            }
        }
        Ok(builds)
    }

    /// Runs all in turn, so that each meets the machine's calm spells. Gives the original's seconds.
    fn race(&self, program: &Project, builds: &mut Vec<TimedBuild>, deadline: Instant) -> Result<Vec<f64>, Error> {
        let baseline = &program.reference;
        if builds.is_empty() {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        let mut original = vec![baseline.run_original(&baseline.sampled)?.stacks];
        let mut round = started.elapsed() * (1 + builds.len() as u32);
        while original.len() < self.runs && Instant::now() + round < deadline {
            let started = Instant::now();
            for mut build in std::mem::take(builds) {
                match program.run(&build.piece, &build.executable)? {
                    Ok(run) => {
                        build.runs.push(run.stacks);
                        builds.push(build);
                    }
                    // It passed its first run, so halving it may not find the function to blame.
                    Err(failure) => program.note_failure_of_all(&build.piece, &failure),
                }
            }
            original.push(baseline.run_original(&baseline.sampled)?.stacks);
            round = started.elapsed();
        }
        Ok(seconds_by_function(program, &baseline.sampled.symbolize(&original)?))
    }
}

/// For each choice and each function. A recipe's loops are in other functions, so it has none.
fn codes(program: &Project, choices: &[Choice], deadline: Instant) -> Result<Vec<Vec<Option<Code>>>, Error> {
    let objects = program.objects(choices, deadline)?;
    let code = |number: usize, at: usize| {
        let function = Some(&program.functions[at]).filter(|_| choices[number][at].recipe.is_none())?;
        let object = objects[number].as_ref().ok()?[program.files[function.file].unit].as_ref()?;
        Some((at, object.code_digest(function.name())?))
    };
    Ok((0..choices.len()).map(|number| (0..program.functions.len()).map(|at| code(number, at)).collect()).collect())
}

/// With the first run, which shows that its output is right.
fn enter(program: &Project, number: usize, choice: &Choice, deadline: Instant) -> Result<Vec<TimedBuild>, Error> {
    let pieces = program.in_pieces(choice, deadline, |piece| {
        Ok(match program.build(piece, Instrumentation::Sampler, deadline)? {
            Ok(executable) => program.run(piece, &executable)?.map(|run| (executable, vec![run.stacks])),
            Err(failure) => Err(failure),
        })
    })?;
    Ok(pieces.into_iter().map(|(piece, (executable, runs))| TimedBuild { number, piece, executable, runs }).collect())
}

/// The mean of the faster half of the runs. A function pays for all that it calls, except other hot functions.
pub(super) fn seconds_by_function(program: &Project, runs: &[Vec<Stack>]) -> Vec<f64> {
    let total = |run: &[Stack]| run.iter().map(|stack| stack.seconds).sum::<f64>();
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by(|a, b| total(a).total_cmp(&total(b)));
    runs.truncate(runs.len().div_ceil(2));
    let mut seconds = vec![0.0; program.functions.len()];
    for stack in runs.iter().copied().flatten() {
        if let Some(at) = HotFunction::charged(&program.functions, stack) {
            seconds[at] += stack.seconds / runs.len() as f64;
        }
    }
    seconds
}
