//! Measures every point of a space, or a sample of them, and writes the landscape.

mod course;
mod record;
mod window;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nestune_harness::Capture;
use rand::SeedableRng;
use serde::Serialize;

use crate::analysis::Analysis;
use crate::landscape::{About, Landscape, TimedCall};
use crate::output::Sources;
use crate::report::{Defect, Event, Refusal, as_text};
use crate::results::Results;
use crate::search::lattice::{Point, Structure};
use crate::search::strategy::{Method, Rng, StrategyName};
use crate::search::{Builder, Choice};
use crate::space::{Space, statements_of};
use crate::subject::{Blueprint, Subject};
use crate::trials::TrialBuilder;
use crate::{Error, Input, Interrupt, deep_stack};
use course::Course;
use record::{Pass, Record};
use window::Window;

/// At a fifth of a second each, about half a day.
const MOST_POINTS: u64 = 200_000;
/// The best tenth of the points are measured again, within these bounds.
const CONTENDERS: (usize, usize) = (20, 300);
/// So many of the best end up with a precise time, unless it takes more than so many rounds.
const FINALISTS: (usize, usize) = (10, 6);
const NOISE_SAMPLES: usize = 60;
/// For a sweep with no budget.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Sweeping {
    /// For the program's own `main`.
    pub arguments: Vec<OsString>,
    pub budget: Option<Duration>,
    /// `None` for every point.
    pub sample: Option<usize>,
    /// Axes that keep one value.
    pub fixed: Vec<(String, i64)>,
    pub seed: u64,
    pub results: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Swept {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    pub points: usize,
    /// Of those, how many came from the journal.
    pub reused: usize,
    /// If not, the same command goes on.
    pub complete: bool,
    pub best_recipe: String,
    pub best_seconds: f64,
    pub noise_floor: Option<f64>,
    pub defects: Vec<Defect>,
}

/// Takes the busiest part of the region that has most of the time.
pub fn sweep(
    input: &Input,
    sweeping: &Sweeping,
    output: &Path,
    interrupt: &Interrupt,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Swept, Error> {
    let deadline = Instant::now() + sweeping.budget.unwrap_or(YEAR);
    deep_stack::run(|| {
        let analysis = &Analysis::cancellable(input, interrupt.cancel())?;
        analysis.require_measurable()?;
        let sources = Sources::of(input, analysis, &sweeping.arguments)?;
        let destination = sources.named(output)?;
        listener(Event::Profiling { sizes_budget: false });
        let (index, mut capture) = typical_call(analysis, input, sweeping, deadline)?;
        let region = &analysis.program.regions()[index];
        let space = Space::new(region, analysis.machine(), capture.parameters());
        let part = space.busiest_part(region).ok_or_else(|| nothing(input, vec![Refusal::no_steps(region)]))?;
        let window = Window::new(&space, part, &sweeping.fixed)?;
        let points = draw(&window.structures, sweeping)?;

        let options = format!("{} {:?} {:?}", region.name(), capture.parameters(), window.structures);
        let journal =
            Results::new(analysis, input, &sweeping.arguments, &options, &sweeping.results)?.path("sweep.jsonl");
        let record = Record::open(&sources.journal(journal)?)?;
        let reused = points.iter().filter(|point| record.has(point, Pass::Survey)).count();
        let steps = |choice: &Choice| window.steps(choice);
        let builder = TrialBuilder {
            analysis,
            region: index,
            steps: &steps,
            truncation: None,
            longest_code: space.longest_code(),
        };
        let mut course = Course::new(&builder, &mut capture, part, record, deadline, interrupt, listener);
        course.choose_reference(&points)?;
        interrupt.set_patient(true);
        let complete = measure(&mut course, &points)?;

        let (reference, record, defects) = course.finish();
        let recipe = |point: &Point| builder.recipe(&vec![Some(point.clone())]);
        let best = record.ranked(&points).into_iter().next().zip(reference);
        let (best, reference) = best.ok_or_else(|| no_time(input, Refusal::no_steps(region), complete, interrupt))?;
        let about = About {
            region: region.name().to_string(),
            sizes: analysis.program.stated_sizes(region).into_iter().chain(input.sizes.clone()).collect(),
            processor: analysis.compiler.require_processor()?.name.clone(),
            compiler: analysis.compiler.version(),
            reference: recipe(&reference),
            reference_seconds: record.calm_seconds().unwrap_or(0.0),
            original: record.original(),
            noise_floor: record.noise_floor(&points).filter(|_| complete),
            call: sweeping.sample.map(|_| TimedCall {
                parameters: space.parameters().into(),
                statements: statements_of(region, part),
                caches: analysis.machine().cache_levels().iter().map(|cache| [cache.bytes, cache.line]).collect(),
            }),
        };
        let times = points.iter().filter_map(|point| Some((point.clone(), record.time(point)?))).collect();
        let timed = points.iter().filter(|point| sweeping.sample.is_some() && record.time(point).flatten().is_some());
        let recipes = timed.map(|point| (point.clone(), recipe(point))).collect();
        let landscape = Landscape { about, structures: window.structures.clone(), times, recipes };
        sources.require_unchanged()?;
        destination.write(landscape.to_json().unwrap_or_default().as_bytes())?;
        Ok(Swept {
            output: output.into(),
            points: landscape.times.len(),
            reused,
            complete,
            best_recipe: recipe(&best),
            best_seconds: landscape.minimum() * landscape.about.reference_seconds,
            noise_floor: landscape.about.noise_floor,
            defects,
        })
    })
}

/// Whether every pass came to its end.
fn measure(course: &mut Course, points: &[Point]) -> Result<bool, Error> {
    course.measure_original()?;
    course.run(Pass::Survey, points)?;
    let contenders = (points.len() / 10).clamp(CONTENDERS.0, CONTENDERS.1);
    let mut surveyed = course.record().ranked_by_survey(points);
    surveyed.truncate(contenders);
    course.run(Pass::Contenders, &surveyed)?;
    // A point that only met slow runs of the reference falls back, and another takes its place.
    for _ in 0..FINALISTS.1 {
        let best: Vec<_> = course.record().ranked(points).into_iter().take(FINALISTS.0).collect();
        course.run(Pass::Finalists, &best)?;
    }
    let mut hopeful = course.record().hopeful(points);
    hopeful.truncate(NOISE_SAMPLES);
    course.run(Pass::Noise, &hopeful)?;
    Ok(!course.must_stop())
}

/// The seeds and then the rest in random order, so that a sweep which is cut short is a fair sample.
fn draw(structures: &[Structure], sweeping: &Sweeping) -> Result<Vec<Point>, Error> {
    let all = structures.iter().fold(0, |all: u64, structure| all.saturating_add(structure.size()));
    let wanted = sweeping.sample.map_or(all, |sample| all.min(sample as u64));
    if wanted > MOST_POINTS {
        let help = "take some of them with `--sample 500`, or hold an axis with --fix";
        return Err(Error::Usage(format!("{wanted} points are over the limit of {MOST_POINTS}; {help}")));
    }
    let mut strategy = Method { name: StrategyName::Random, ..Method::default() }.start(structures);
    let mut rng = Rng::seed_from_u64(sweeping.seed);
    Ok(std::iter::from_fn(|| strategy.ask(&mut rng)).take(wanted as usize).collect())
}

/// With the index of its region.
fn typical_call(
    analysis: &Analysis,
    input: &Input,
    sweeping: &Sweeping,
    deadline: Instant,
) -> Result<(usize, Capture), Error> {
    let limit = || deadline.saturating_duration_since(Instant::now());
    let blueprint = Blueprint::new(analysis, input, &input.sizes, &sweeping.arguments)?;
    let Subject { workload, profile, .. } = Subject::profile(analysis, blueprint, limit)?;
    let regions = analysis.program.regions();
    let own = profile.timing.regions.iter().filter(|(index, _)| !regions[**index].spans_calls()).map(|(_, ran)| ran);
    let call = own
        .max_by(|a, b| a.seconds.total_cmp(&b.seconds))
        .map(|ran| ran.typical)
        .ok_or_else(|| nothing(input, regions.iter().map(Refusal::never_ran).collect()))?;
    let region = &regions[call.region];
    let refusal =
        || region.unverifiable().as_ref().map_or_else(|| Refusal::guard_declined(region, None), Refusal::from);
    Ok((call.region, workload.capture(call, limit())?.ok_or_else(|| nothing(input, vec![refusal()]))?))
}

fn nothing(input: &Input, reasons: Vec<Refusal>) -> Error {
    Error::NothingToTune { file: input.file.clone(), reasons }
}

/// Why no point has a time.
fn no_time(input: &Input, refusal: Refusal, complete: bool, interrupt: &Interrupt) -> Error {
    if complete {
        nothing(input, vec![refusal])
    } else if interrupt.is_raised() {
        Error::Interrupted
    } else {
        Error::BudgetTooSmall {
            cause: "the budget ended before any point was measured".into(),
            help: "raise --budget".into(),
        }
    }
}
