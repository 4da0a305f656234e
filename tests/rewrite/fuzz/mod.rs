//! The differential fuzzer: random programs and random recipes, run against the originals.
//!
//! A long round: `NESTUNE_FUZZ=0..5000 cargo test --release --test rewrite fuzz -- --nocapture`. A failure is shrunk
//! and written out as a filetest.

mod builds;
mod case;
mod dice;
mod generate;
mod oracle;
mod other_file;
pub mod recipes;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use nestune_transform::cost::{Cache, Call, Constants};
use nestune_transform::recipe::{LoopName, Recipe, assumptions_in};
use nestune_transform::settings::{Isa, Settings};
use nestune_transform::{Preprocessor, Program, Region, RegionName, Selection, Step};

use self::builds::Build;
use self::case::Case;
use self::generate::pipelines::Files;
use self::oracle::{Calls, Difference, Evidence};
use self::other_file::OtherFile;
use crate::common::{self, Cpp, Failure};

/// Programs in one file, which spreads the cost of starting the compiler.
const BATCH: usize = 15;
/// One batch in so many is analysed as a header.
const HEADER_TURNS: u64 = 5;
const MOST_SHRINKING_RUNS: usize = 80;

#[derive(Clone)]
struct Subject {
    case: Case,
    sections: recipes::Sections,
}

struct Setup {
    build: Build,
    /// Recipes are applied unchecked, to show that the fuzzer can fail.
    is_reckless: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// The generator's fault, or a shrinking step that went too far.
    InvalidOriginal,
    Refused,
    Panic,
    Build,
    Warning,
    Crash,
    Differs(Difference),
}

#[derive(Debug)]
struct Fault {
    kind: Kind,
    detail: String,
}

#[derive(Debug, Default)]
struct Tally {
    programs: u64,
    /// With at least one step, and a fast function that ran.
    transformed: u64,
    fast_runs: u64,
    faults: u64,
    /// From the programs that were transformed.
    evidence: Evidence,
    steps: BTreeMap<String, u64>,
}

/// Some programs as one file, with the settings that their build gives.
struct Analysed {
    program: Program,
    settings: Settings,
    other: Option<OtherFile>,
}

/// One program's part of a run in which nothing crashed.
struct Passed {
    fast_runs: u64,
    evidence: Evidence,
}

/// Preprocesses a unit that only includes the text.
struct Included<'a>(Cpp<'a>);

impl Preprocessor for Included<'_> {
    fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        let header = tempfile::Builder::new().suffix(".h").tempfile().unwrap();
        std::fs::write(&header, text).unwrap();
        self.0.preprocess(format!("#include {:?}\n", header.path()).as_bytes())
    }

    fn read_header(&self, path: &Path) -> Option<Vec<u8>> {
        self.0.read_header(path)
    }

    fn options(&self) -> Vec<String> {
        self.0.options()
    }

    fn fuses(&self) -> bool {
        self.0.fuses()
    }
}

fn fault(kind: Kind, detail: impl ToString) -> Fault {
    Fault { kind, detail: detail.to_string() }
}

fn catching<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(fault(Kind::Panic, "a panic")))
}

fn source(subjects: &[Subject], build: &Build) -> String {
    // The prelude's pragmas would keep another file from being read after this one.
    let has_other_file = subjects.iter().any(|subject| !subject.case.other_file.is_empty());
    let prelude = if has_other_file { String::new() } else { generate::options::prelude(build) };
    case::program(&prelude, subjects.iter().map(|subject| &subject.case))
}

fn analyse(subjects: &[Subject], build: &Build) -> Result<Analysed, Fault> {
    let selection = Selection::Functions(subjects.iter().map(|subject| subject.case.kernel()).collect());
    catching(|| {
        let (source, command) = (source(subjects, build).into(), build.for_original());
        let other = case::other_file(subjects.iter().map(|subject| &subject.case)).map(OtherFile::new);
        let program = if let Some(other) = &other {
            other.analyse(source, &command, &selection)
        // The output for a header is a whole file too, and is built as one.
        } else if subjects[0].case.number / BATCH as u64 % HEADER_TURNS == 1 {
            Program::analyse_header(Path::new("test.c"), source, &Included(Cpp(&command)), &selection)
        } else {
            Program::analyse(Path::new("test.c"), source, &Cpp(&command), &selection)
        };
        let mut program = program.map_err(|error| fault(Kind::InvalidOriginal, error))?;
        let mut settings = Settings { isa: build.isa, fp: build.fp.unwrap_or_else(|| program.limit_fp_to_build()) };
        if settings.isa == Isa::Avx512 && program.would_fuse(settings) {
            settings.isa = Isa::Avx2;
        }
        Ok(Analysed { program, settings, other })
    })
}

/// A subject keeps its recipe when its batch is halved.
fn choose_recipes(
    subjects: &mut [Subject],
    Analysed { program, settings, other }: &Analysed,
    build: &Build,
) -> Result<(), Fault> {
    catching(|| {
        if subjects.iter().all(|subject| subject.sections.is_empty()) {
            // Odd turns draw from the tuner's space, which only a whole project gives another file.
            let turn = subjects[0].case.number / BATCH as u64 * if other.is_some() { 2 } else { 1 };
            let sections = recipes::sections_for(program, *settings, build, turn);
            for subject in subjects.iter_mut() {
                let own = sections.iter().filter(|(name, _)| name.function == subject.case.kernel());
                subject.sections = own.cloned().collect();
            }
        }

        for (name, steps) in subjects.iter().flat_map(|subject| &subject.sections) {
            let region = program.regions().iter().find(|region| region.name() == name);
            if let Some(region) = region.filter(|_| assumptions_in(steps).is_empty()) {
                require_a_price(region, steps, *settings);
            }
        }
        for region in program.regions() {
            assert!(region.outline().len() > 1 && !region.assumptions().contains(&String::new()));
        }
        Ok(())
    })
}

/// For every second statement, as the search asks for one body's.
fn require_a_price(region: &Region, steps: &[Step], settings: Settings) {
    let statements: Vec<_> = (steps.len() % 2..region.kernel().statements.len()).step_by(2).collect();
    let (parameters, caches) = (vec![100.0; region.kernel().params.len()], [Cache { bytes: 4096, line: 64 }]);
    let work = region.work(steps, settings, &statements, Call { parameters: &parameters, caches: &caches });
    assert!(work.is_none_or(|work| (0.0..f64::INFINITY).contains(&work.cycles(&Constants::fitted()))));
}

fn recipe(subjects: &[Subject], Analysed { program, settings, .. }: &Analysed) -> Recipe {
    program.recipe(*settings, subjects.iter().flat_map(|subject| subject.sections.clone()).collect())
}

/// The text of the line that a warning is about, and the warning from its column on.
fn located<'a>(warning: &'a str, lines: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let (line, rest) = warning.strip_prefix("test.c:")?.split_once(':')?;
    Some((lines.get(line.parse::<usize>().ok()? - 1)?, rest))
}

/// A warning on an added line, unless the program's own lines draw the same kind; or a new one about a missing value.
fn new_warning<'a>(log: &'a str, original_log: &str, original: &str, output: &str) -> Option<&'a str> {
    let (own, lines): (HashSet<_>, Vec<_>) = (original.lines().collect(), output.lines().collect());
    let original_lines = Vec::from_iter(original.lines());
    let known: HashSet<_> = original_log.lines().filter_map(|warning| located(warning, &original_lines)).collect();
    // A region may start within a line, whose first part keeps its warning.
    let is_kept = |part: &str, rest: &str| known.iter().any(|&(line, drawn)| drawn == rest && line.starts_with(part));
    let is_added = |warning: &&str| {
        located(warning, &lines).is_some_and(|(line, rest)| !own.contains(line) && !is_kept(line, rest))
    };
    let option = |warning: &str| warning.rsplit('[').next().map(String::from);
    // The variables that the generator leaves unset have names of their own, and the original may draw the warning too.
    let is_originals = |warning: &str| {
        let name = warning.split('\'').nth(1).filter(|name| name.starts_with("late_"));
        name.is_some_and(|name| original_log.contains(&format!("'{name}'")))
            || warning.contains("uninitialized") && located(warning, &lines).is_some_and(|it| known.contains(&it))
    };
    let (added, inherited): (Vec<_>, Vec<_>) =
        log.lines().filter(|line| line.contains(": warning: ") && !is_originals(line)).partition(is_added);
    let is_new = |warning: &&str| inherited.iter().all(|known| option(known) != option(warning));
    added.into_iter().find(is_new).or(inherited.iter().copied().find(|warning| warning.contains("uninitialized")))
}

/// Gives a verdict on each subject, unless the whole file fails.
fn judge(subjects: &[Subject], analysed: &Analysed, setup: &Setup) -> Result<Vec<Result<Passed, Fault>>, Fault> {
    let (Analysed { program, settings, other }, build) = (analysed, &setup.build);
    let rewrite = if setup.is_reckless { Program::rewrite_unchecked } else { Program::rewrite };
    let output = catching(|| {
        rewrite(program, &recipe(subjects, analysed), *settings).map_err(|error| fault(Kind::Refused, error))
    })?;
    let exporting = other.as_ref().map(|other| other.exporting_to(program, &build.for_original()));
    let other = other.as_ref().map(OtherFile::path);
    let for_original: Vec<&str> = build.for_original().into_iter().chain(other.as_deref()).collect();
    let for_output: Vec<&str> = build.command.iter().copied().chain(exporting.as_deref()).collect();
    let original = common::run(program.source(), &for_original);
    let original = original.map_err(|failure| fault(Kind::InvalidOriginal, failure))?;
    let got = common::run(common::counted(&output), &for_output).map_err(|failure| match failure {
        Failure::Build(log) => fault(Kind::Build, log),
        Failure::Crash(log) => fault(Kind::Crash, log),
    })?;
    let texts = [program.source(), &output].map(String::from_utf8_lossy);
    if let Some(warning) = new_warning(&got.warnings, &original.warnings, &texts[0], &texts[1]) {
        return Err(fault(Kind::Warning, warning));
    }
    let (expected, calls) = (Calls::read(&original.printed), Calls::read(&got.printed));
    let rebuilt = |text, flags: &'static [&'static str]| {
        let command = [&for_original[..], flags].concat();
        LazyCell::new(move || Calls::read(&common::run(text, &command).unwrap().printed))
    };
    let unoptimised = [program.source(), &output].map(|text| rebuilt(text, &["-O0"]));
    // clang's vector loop and its scalar remainder take different zeros from `fmin`, so it keeps neither.
    let scalar = rebuilt(program.source(), &["-fno-vectorize", "-fno-slp-vectorize"]);
    let verdict = |Subject { case, .. }: &Subject| {
        let [expected, calls] = [expected.of(case), calls.of(case)];
        let compare = |expected| {
            oracle::compare(case, build, [expected, calls], [&|| unoptimised[0].of(case), &|| unoptimised[1].of(case)])
        };
        let evidence = compare(expected)
            .or_else(|found| if build.is_clang() { compare(scalar.of(case)).or(Err(found)) } else { Err(found) });
        let evidence = evidence.map_err(|(difference, at)| {
            fault(Kind::Differs(difference), format!("call {at} left {:?}, not {:?}", calls[at], expected[at]))
        })?;
        Ok(Passed { fast_runs: got.fast_runs[&case.kernel()], evidence })
    };
    Ok(subjects.iter().map(verdict).collect())
}

impl Subject {
    fn smaller(&self) -> Vec<Self> {
        let mut all = Vec::new();
        for (section, (_, steps)) in self.sections.iter().enumerate() {
            for step in std::iter::once(None).chain((0..steps.len()).rev().map(Some)) {
                let mut smaller = self.clone();
                match step {
                    Some(step) => drop(smaller.sections[section].1.remove(step)),
                    None => drop(smaller.sections.remove(section)),
                }
                all.push(smaller);
            }
        }
        all.extend(self.case.smaller().into_iter().map(|case| Self { case, ..self.clone() }));
        all
    }

    fn fault(&self, setup: &Setup) -> Option<Fault> {
        let alone = std::slice::from_ref(self);
        analyse(alone, &setup.build).and_then(|analysed| judge(alone, &analysed, setup)?.remove(0)).err()
    }

    /// Removes steps and lines for as long as the same kind of fault remains.
    fn shrunk(mut self, mut found: Fault, setup: &Setup) -> (Self, Fault) {
        let mut next = 0;
        for _ in 0..if found.kind == Kind::Refused { 0 } else { MOST_SHRINKING_RUNS } {
            let Some(candidate) = self.smaller().into_iter().nth(next) else { break };
            match candidate.fault(setup).filter(|again| again.kind == found.kind) {
                Some(again) => (self, found) = (candidate, again),
                None => next += 1,
            }
        }
        (self, found)
    }

    fn filetest(&self, build: &Build) -> String {
        let alone = std::slice::from_ref(self);
        let recipe = analyse(alone, build).map(|analysed| recipe(alone, &analysed).to_string()).unwrap_or_default();
        let other = case::other_file([&self.case]).map(|text| format!("#if 0 /* other.c */\n{text}#endif\n"));
        let text = source(alone, build) + &other.unwrap_or_default();
        format!("// recipe: {recipe}\n// Built with: {}\n{text}", build.command.join(" "))
    }
}

impl Tally {
    /// A batch that fails as a whole is halved until the programs to blame are alone.
    fn test(&mut self, subjects: &mut [Subject], setup: &Setup) {
        let outcome = analyse(subjects, &setup.build).and_then(|analysed| {
            choose_recipes(subjects, &analysed, &setup.build)?;
            judge(subjects, &analysed, setup)
        });
        match (outcome, subjects) {
            (Ok(verdicts), subjects) => {
                for (subject, verdict) in subjects.iter().zip(verdicts) {
                    match verdict {
                        Ok(passed) => self.count(subject, passed),
                        Err(found) => self.report(subject.clone(), found, setup),
                    }
                }
            }
            // No fault: code past the emitter's limit on size, or a recipe for a loop that turns out to do nothing.
            (Err(found), [_])
                if found.kind == Kind::Refused
                    && ["limit", "there is no"].iter().any(|cause| found.detail.contains(cause)) =>
            {
                self.programs += 1
            }
            (Err(found), [subject]) => self.report(subject.clone(), found, setup),
            (Err(_), subjects) => {
                subjects.chunks_mut(subjects.len().div_ceil(2)).for_each(|half| self.test(half, setup))
            }
        }
    }

    fn count(&mut self, subject: &Subject, Passed { fast_runs, evidence }: Passed) {
        let steps: Vec<_> = subject.sections.iter().flat_map(|(_, steps)| steps).collect();
        self.programs += 1;
        self.transformed += u64::from(fast_runs > 0 && !steps.is_empty());
        self.fast_runs += fast_runs;
        if fast_runs > 0 {
            self.evidence += evidence;
        }
        for step in steps.iter().filter(|_| fast_runs > 0) {
            *self.steps.entry(step.to_string().split(' ').next().unwrap().into()).or_default() += 1;
        }
    }

    fn add(&mut self, more: Self) {
        self.programs += more.programs;
        self.transformed += more.transformed;
        self.fast_runs += more.fast_runs;
        self.faults += more.faults;
        self.evidence += more.evidence;
        more.steps.into_iter().for_each(|(step, count)| *self.steps.entry(step).or_default() += count);
    }

    fn report(&mut self, subject: Subject, found: Fault, setup: &Setup) {
        self.programs += 1;
        self.faults += 1;
        let (subject, found) = subject.shrunk(found, setup);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}.c", subject.case.number));
        std::fs::write(&path, subject.filetest(&setup.build)).unwrap();
        let detail: Vec<_> = found.detail.lines().filter(|line| !line.starts_with("fast ")).take(12).collect();
        eprintln!(
            "{:?} under {}: {}\n{}\n",
            found.kind,
            setup.build.command.join(" "),
            path.display(),
            detail.join("\n")
        );
    }
}

fn seeds(quick_round: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("NESTUNE_FUZZ") else { return quick_round };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("NESTUNE_FUZZ is a range of seeds, such as 0..5000")
}

/// Batches run on all the processors.
fn round(seeds: Range<u64>, build: fn(usize) -> Build, subject: fn(u64, &Build) -> Subject) {
    let seeds: Vec<_> = seeds.collect();
    let (batches, tally) =
        (Mutex::new(seeds.chunk_by(|a, b| a / BATCH as u64 == b / BATCH as u64)), Mutex::new(Tally::default()));
    let next_batch = || batches.lock().unwrap().next();
    let work = || {
        while let Some(batch) = next_batch() {
            let (turn, mut own) = (batch[0] as usize / BATCH, Tally::default());
            let setup = Setup { build: build(turn), is_reckless: false };
            own.test(&mut batch.iter().map(|&seed| subject(seed, &setup.build)).collect::<Vec<_>>(), &setup);
            let mut tally = tally.lock().unwrap();
            tally.add(own);
            if turn % 20 == 19 {
                eprintln!("{tally:?}");
            }
        }
    };
    thread::scope(|scope| (0..thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work))));
    let tally = tally.into_inner().unwrap();
    eprintln!("{tally:?}");
    assert_eq!(tally.faults, 0);
    assert!(tally.programs < 45 || 10 * tally.transformed >= 7 * tally.programs, "too few were transformed");
    assert!(tally.evidence.same_exact_values >= tally.evidence.rounded, "too few calls were exact");
}

#[test]
fn a_split_line_keeps_its_own_warning_and_no_other() {
    let (original, output) = ("int a; for (;;) f();\n", "int a; \n{ int b;\nfor (;;) f();\n");
    let known = "test.c:1:5: warning: unused variable 'a' [-Wunused-variable]";
    assert_eq!(new_warning(known, known, original, output), None);
    for new in ["test.c:1:5: warning: 'a' shadows a global [-Wshadow]", "test.c:2:7: warning: unused 'b' [-Wunused]"] {
        assert_eq!(new_warning(&format!("{known}\n{new}"), known, original, output), Some(new));
    }
}

#[test]
fn random_programs_keep_their_meaning() {
    round(seeds(0..15), Build::varied, |seed, build| Subject {
        case: generate::case(seed, build),
        sections: Vec::new(),
    });
}

/// A case whose loop `x` is vectorized, with each number of lanes in turn.
fn in_lanes(case: Case) -> Subject {
    let lanes = [None, Some(32), Some(16), Some(64), Some(8), Some(32), Some(16)][case.number as usize % 7];
    let region = RegionName { function: case.kernel(), ordinal: 1 };
    let factors = [None, None, Some(64), Some(128), Some(32767)][case.number as usize % 5].map(Step::Factors);
    let steps = [Step::Vectorize(LoopName::of("x"), lanes)].into_iter().chain(factors).collect();
    Subject { case, sections: vec![(region, steps)] }
}

#[test]
fn random_filters_keep_their_bits_in_narrow_lanes() {
    round(seeds(0..30), Build::usual, |seed, _| in_lanes(generate::pixels::pixel_case(seed)));
}

#[test]
fn random_fixed_point_code_keeps_its_bits() {
    round(seeds(0..30), Build::usual, |seed, _| in_lanes(generate::fixed_point::fixed_point_case(seed)));
}

#[test]
fn random_sums_keep_their_order() {
    round(seeds(0..15), Build::varied, |seed, build| {
        let (case, counter, turn) = (generate::sums::sum_case(seed, build), LoopName::of("x"), seed as usize);
        let lanes = [None, Some(4), None, Some(16), Some(8), Some(32), None][turn % 7];
        let steps = vec![Step::Vectorize(counter.clone(), lanes), Step::Jam(counter, [1, 1, 1, 2][turn % 4])];
        Subject { sections: vec![(RegionName { function: case.kernel(), ordinal: 1 }, steps)], case }
    });
}

#[test]
fn random_idioms_of_libraries_keep_their_meaning() {
    round(seeds(0..15), Build::usual, |seed, _| Subject {
        case: generate::idioms::idiom_case(seed),
        sections: Vec::new(),
    });
}

#[test]
fn random_blocked_nests_keep_their_meaning() {
    round(seeds(0..5), Build::usual, |seed, _| Subject {
        case: generate::blocked::blocked_case(seed),
        sections: Vec::new(),
    });
}

#[test]
fn random_chains_of_calls_keep_their_meaning() {
    round(seeds(0..8), Build::usual, |seed, build| Subject {
        case: generate::pipelines::pipeline_case(seed, build, Files::of_turn(seed / BATCH as u64)),
        sections: Vec::new(),
    });
}

#[test]
fn random_teams_keep_their_clauses() {
    round(seeds(0..15), Build::threaded, |seed, _| Subject {
        case: generate::teams::team_case(seed),
        sections: Vec::new(),
    });
}

#[test]
fn random_searches_complex_numbers_and_straight_lines_keep_their_meaning() {
    round(seeds(0..10), Build::varied, |seed, build| {
        // `least 1` has a region with no loop to schedule replaced all the same.
        let (case, recipe) = match seed % 5 {
            0 | 1 => (generate::searches::search_case(seed), "search"),
            2 | 3 => (generate::complex::complex_case(seed, build), "vectorize i"),
            _ => (generate::straight_line::straight_line_case(seed), "least 1"),
        };
        let (region, recipe) = (RegionName { function: case.kernel(), ordinal: 1 }, recipe.parse::<Recipe>().unwrap());
        Subject { case, sections: vec![(region, recipe.sections[0].1.clone())] }
    });
}

#[test]
fn an_illegal_order_is_caught_and_shrunk() {
    let setup = Setup { build: Build::plain(), is_reckless: true };
    let swap: Recipe = "interchange i j".parse().unwrap();
    let steps = &swap.sections[0].1;
    let caught = (0..200).find_map(|seed| {
        let mut subject = Subject { case: generate::case(seed, &setup.build), sections: Vec::new() };
        let Analysed { program, settings, .. } = analyse(std::slice::from_ref(&subject), &setup.build).unwrap();
        let region = program.regions().first()?;
        region.check(steps, settings).err().filter(|cause| cause.to_string().contains("illegal"))?;
        subject.sections.push((region.name().clone(), steps.clone()));
        let found = subject.fault(&setup).filter(|found| found.kind == Kind::Differs(Difference::Result))?;
        (subject.case.smaller().len() > 4).then_some((subject, found))
    });
    let (subject, found) = caught.expect("no illegal interchange gave a wrong result");
    let (shrunk, _) = subject.clone().shrunk(found, &setup);
    assert!(shrunk.filetest(&setup.build).len() < subject.filetest(&setup.build).len());
    assert_eq!(shrunk.sections, subject.sections);
}

#[test]
fn random_recurrences_keep_their_meaning() {
    round(seeds(0..5), Build::usual, |seed, _| Subject {
        case: generate::recurrences::recurrence_case(seed),
        sections: Vec::new(),
    });
}

#[test]
fn random_wavefronts_keep_their_meaning() {
    round(seeds(0..6), Build::usual, |seed, _| {
        let (case, factor) = generate::wavefronts::wavefront_case(seed);
        let (row, column, turn) = (LoopName::of("i"), LoopName::of("j"), seed as usize);
        let steps = vec![
            Step::Skew { skewed: column.clone(), by: row.clone(), factor },
            Step::Vectorize(row.clone(), [None, Some(4), Some(8)][turn % 3]),
            Step::Jam(row, [1, 1, 1, 2][turn % 4]),
            Step::Unroll(column, [4, 1, 2, 8, 3][turn % 5]),
        ];
        Subject { sections: vec![(RegionName { function: case.kernel(), ordinal: 1 }, steps)], case }
    });
}

#[test]
fn random_periodic_stencils_keep_their_meaning_in_time_tiles() {
    round(seeds(0..4), Build::usual, |seed, _| {
        let (case, steps) = generate::rings::ring_case(seed);
        let steps = steps.parse::<Recipe>().unwrap().sections.remove(0).1;
        Subject { sections: vec![(RegionName { function: case.kernel(), ordinal: 1 }, steps)], case }
    });
}

#[test]
fn random_tables_over_intervals_keep_their_meaning() {
    round(seeds(15..19), Build::usual, |seed, _| Subject {
        case: generate::intervals::interval_case(seed),
        sections: Vec::new(),
    });
}

#[test]
fn random_transforms_of_rows_keep_their_bits() {
    round(seeds(0..8), Build::usual, |seed, _| {
        let (case, row) = (generate::rows::row_case(seed), LoopName::of("r"));
        let steps = match seed % 4 {
            0 => vec![Step::Vectorize(row, Some(4))],
            1 => vec![Step::Vectorize(row.clone(), Some(4)), Step::Jam(row, 2)],
            _ => vec![Step::Unroll(row, [4, 2, 6, 8, 3][seed as usize % 5])],
        };
        Subject { sections: vec![(RegionName { function: case.kernel(), ordinal: 1 }, steps)], case }
    });
}
