//! The tests that the chosen configurations must pass before they are written.
//!
//! A project is confirmed by samples, and a single file by probes. Probes in every hot file would distort short calls
//! and double the builds. But a bare kernel has no process to sample, and the sampler does not run over ssh or in a
//! simulator.

use std::time::{Duration, Instant};

use nestune_harness::{self as harness, ComparisonBudget, Executable, Failure, Instrumentation, Run, compare_in_pairs};

use super::timer::seconds_by_function;
use super::{Choice, Project};
use crate::report::Speedup;
use crate::{Error, Interrupt};

/// With the warming up and the timing of each function.
const LEAST_RUNS: f64 = 9.0;
/// More pairs than this time holds seldom change the answer, unless it holds fewer than this many.
const LONGEST_COMPARISON: (Duration, f64) = (Duration::from_secs(20), 12.0);
/// Tuned code takes the compiler up to this many times as long as the original.
const COMPILE_FACTOR: f64 = 4.0;
/// In seconds. A function with no samples in a run is given so many, the sampler's period.
const LEAST_SAMPLED: f64 = 1e-4;

/// The time for a confirmation after Ctrl-C, unless its fewest runs take longer.
const HURRIED: Duration = Duration::from_secs(2);

/// How long each comparison may pass its deadline, since two pairs of runs can fail to prove even a large gain.
const GRACE: Duration = Duration::from_secs(8);

/// When a confirmation should end.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: Instant,
    /// The further time in which a gain may be proved.
    grace: Duration,
}

/// What a confirmation has found.
pub(crate) struct Confirmed {
    /// Without the functions that did not gain. It is unchanged if the whole did not.
    pub choice: Choice,
    /// For each function that was changed, and whose change worked.
    pub functions: Vec<Option<Speedup>>,
    /// The error says why the original stays.
    pub whole: Result<Whole, String>,
}

pub(crate) struct Whole {
    pub speedup: Speedup,
    pub original_seconds: f64,
    /// Whether all that is compared of the output and the files is the same, which rounding may rightly prevent.
    pub is_identical: bool,
}

/// What a confirmation needs at least.
pub(crate) fn least_time(project: &Project) -> Duration {
    let compiling = COMPILE_FACTOR * project.baseline.parallel_compile_seconds(project.dependent_units());
    Duration::from_secs_f64(compiling + LEAST_RUNS * project.reference.first_run.seconds)
}

/// For a confirmation that starts now, in a budget that lasts until `end`.
pub(crate) fn deadline(end: Instant, interrupt: &Interrupt) -> Deadline {
    match interrupt.is_raised() {
        true => Deadline { at: end.min(Instant::now() + HURRIED), grace: Duration::ZERO },
        false => Deadline { at: end, grace: GRACE },
    }
}

/// Times each function afresh, so that one's gain does not hide another's loss, and then the whole.
pub(crate) fn confirm(project: &Project, proposed: &Choice, deadline: Deadline) -> Result<Confirmed, Error> {
    let unchanged =
        |functions, reason: &str| Confirmed { choice: project.unchanged(), functions, whole: Err(reason.into()) };
    if *proposed == project.unchanged() {
        return Ok(unchanged(vec![None; proposed.len()], "no configuration promised a gain"));
    }
    let half = Instant::now() + deadline.at.saturating_duration_since(Instant::now()) / 2;
    let functions = compare_functions(project, proposed, Deadline { at: half, ..deadline })?;
    let gaining = proposed.iter().zip(&functions).map(|(it, gain)| gain.filter(|it| it.is_gain()).map(|_| *it));
    let choice: Choice = gaining.map(Option::unwrap_or_default).collect();
    if choice == project.unchanged() {
        return Ok(unchanged(functions, "no function was faster when it was timed"));
    }
    Ok(match compare_whole(project, choice, deadline)? {
        Ok((choice, whole)) if whole.speedup.is_gain() => Confirmed { choice, functions, whole: Ok(whole) },
        Ok((_, whole)) => {
            unchanged(functions, &format!("the program was {}: {}", whole.speedup.shortfall(), whole.speedup))
        }
        Err(failure) => unchanged(functions, &format!("the output {failure}")),
    })
}

/// By the functions' parts of pairs of sampled runs.
fn compare_functions(project: &Project, choice: &Choice, deadline: Deadline) -> Result<Vec<Option<Speedup>>, Error> {
    let mut speedups = vec![None; choice.len()];
    let Ok((choice, executable)) = working_part(project, choice, deadline.at, |piece, limit| {
        Ok(match project.build(piece, Instrumentation::Sampler, limit)? {
            Ok(executable) => project.run(piece, &executable)?.map(|_| executable),
            Err(failure) => Err(failure),
        })
    })?
    else {
        return Ok(speedups);
    };
    let changed: Vec<_> = (0..choice.len()).filter(|&at| !choice[at].is_default()).collect();
    let seconds = |executable: &Executable, run: Run| {
        let all = seconds_by_function(project, &executable.symbolize(&[run.stacks])?);
        Ok(changed.iter().map(|&at| all[at].max(LEAST_SAMPLED)).collect())
    };
    match compare(project, &choice, [&executable, &project.reference.sampled], deadline, seconds)? {
        Ok(measured) => changed.iter().zip(measured).for_each(|(&at, it)| speedups[at] = Some(Speedup::measured(it))),
        Err(failure) => project.warn(format!("no change is kept, because in one of its runs the program {failure}")),
    }
    Ok(speedups)
}

/// With the part of the choice that builds in every unit.
fn compare_whole(
    project: &Project,
    choice: Choice,
    deadline: Deadline,
) -> Result<Result<(Choice, Whole), Failure>, Error> {
    let (choice, output) =
        match working_part(project, &choice, deadline.at, |piece, limit| project.build_output(piece, limit))? {
            Ok(built) => built,
            Err(failure) => return Ok(Err(failure)),
        };
    let seconds = |_: &Executable, run: Run| Ok(vec![run.seconds]);
    let measured = match compare(project, &choice, [&output, &project.reference.plain], deadline, seconds)? {
        Ok(measured) => measured[0],
        Err(failure) => return Ok(Err(failure)),
    };
    let is_identical = !project.may_round_otherwise(&choice) || project.run(&project.unchanged(), &output)?.is_ok();
    let whole =
        Whole { speedup: Speedup::measured(measured), original_seconds: measured.reference_seconds, is_identical };
    Ok(Ok((choice, whole)))
}

/// The choice without the functions that make the attempt fail, and what the attempt gives for that.
fn working_part<T>(
    project: &Project,
    choice: &Choice,
    deadline: Instant,
    attempt: impl Fn(&Choice, Instant) -> Result<Result<T, Failure>, Error>,
) -> Result<Result<(Choice, T), Failure>, Error> {
    let limit = deadline.max(Instant::now()) + 2 * least_time(project);
    let (mut pieces, mut working) =
        (project.in_pieces(choice, limit, |piece| attempt(piece, limit))?, project.unchanged());
    if pieces.len() == 1 {
        return Ok(Ok(pieces.remove(0)));
    }
    for (at, configuration) in pieces.iter().flat_map(|(piece, _)| piece.iter().enumerate()) {
        working[at] = working[at].max(*configuration);
    }
    let choice = if pieces.is_empty() { choice.clone() } else { working };
    Ok(attempt(&choice, limit)?.map(|result| (choice, result)))
}

/// Runs a choice's executable in turn with the original's, and checks each run. `seconds` gives what is timed in a run.
fn compare(
    project: &Project,
    choice: &Choice,
    [changed, original]: [&Executable; 2],
    Deadline { at: deadline, grace }: Deadline,
    seconds: impl Fn(&Executable, Run) -> Result<Vec<f64>, Error>,
) -> Result<Result<Vec<harness::Speedup>, Failure>, Error> {
    let pairs = Duration::from_secs_f64(2.0 * LONGEST_COMPARISON.1 * project.reference.first_run.seconds);
    let time = LONGEST_COMPARISON.0.max(pairs).min(deadline.saturating_duration_since(Instant::now()));
    // A second look has half as many pairs again, and the last has four times those of the first.
    let comparison_budget = ComparisonBudget {
        time: time / 2,
        deadline: deadline.min(Instant::now() + 2 * time).max(Instant::now()),
        grace,
    };
    let run_pair = || -> Result<_, Result<Failure, Error>> {
        let after = project.run(choice, changed).map_err(Err)?.map_err(Ok)?;
        let before = project.reference.run_original(original).map_err(Err)?;
        let (after, before) = (seconds(changed, after).map_err(Err)?, seconds(original, before).map_err(Err)?);
        Ok(after.into_iter().zip(before).collect())
    };
    match compare_in_pairs(comparison_budget, run_pair, |speedups| speedups.iter().any(harness::Speedup::is_unproved)) {
        Ok(speedups) => Ok(Ok(speedups)),
        Err(failure) => failure.map(Err),
    }
}
