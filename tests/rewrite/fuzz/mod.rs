//! The differential fuzzer: random programs and random recipes, run against the originals.
//!
//! A long round: `NESTUNE_FUZZ=0..5000 cargo test --release --test rewrite fuzz -- --nocapture`. A failure is shrunk
//! and written out as a filetest.

mod case;
mod dice;
mod generate;
pub mod recipes;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use nestune_transform::recipe::{LoopName, Recipe};
use nestune_transform::target::{Fp, Settings};
use nestune_transform::{Program, RegionName, Selection, Step};

use self::case::Case;
use crate::common::{self, Failure, PLAIN, Words};

/// Programs in one file, which spreads the cost of starting the compiler.
const BATCH: usize = 15;
/// Places in `common::builds`. The sanitizers get one turn in seven, since they take longest to compile.
const BUILD_TURNS: [usize; 7] = [0, 2, 0, 1, 0, 2, 0];
const MOST_SHRINKING_RUNS: usize = 80;

#[derive(Clone)]
struct Subject {
    case: Case,
    sections: recipes::Sections,
}

struct Setup {
    settings: Settings,
    build: Words,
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
    WrongResult,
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
    steps: BTreeMap<String, u64>,
}

fn fault(kind: Kind, detail: impl ToString) -> Fault {
    Fault { kind, detail: detail.to_string() }
}

fn catching<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(fault(Kind::Panic, "a panic")))
}

fn analyse(subjects: &[Subject]) -> Result<Program, Fault> {
    let source = case::program(subjects.iter().map(|subject| &subject.case));
    let selection = Selection::Functions(subjects.iter().map(|subject| subject.case.kernel()).collect());
    catching(|| common::analyse(source, &selection).map_err(|error| fault(Kind::InvalidOriginal, error)))
}

/// A subject keeps its recipe when its batch is halved.
fn choose_recipes(subjects: &mut [Subject], program: &Program, settings: Settings) -> Result<(), Fault> {
    catching(|| {
        if subjects.iter().all(|subject| subject.sections.is_empty()) {
            let sections = recipes::random_sections(program, settings, subjects[0].case.number / BATCH as u64);
            for subject in subjects {
                let own = sections.iter().filter(|(name, _)| name.function == subject.case.kernel());
                subject.sections = own.cloned().collect();
            }
        }
        for region in program.regions() {
            assert!(region.outline().len() > 1 && !region.assumptions().contains(&String::new()));
        }
        Ok(())
    })
}

fn recipe(subjects: &[Subject], settings: Settings) -> Recipe {
    Recipe::new(settings, subjects.iter().flat_map(|subject| subject.sections.clone()).collect())
}

/// A warning on an added line, unless the program's own lines draw the same kind; or one about a missing value.
fn new_warning<'a>(log: &'a str, original: &str, output: &str) -> Option<&'a str> {
    let (own, lines): (HashSet<_>, Vec<_>) = (original.lines().collect(), output.lines().collect());
    let is_added = |warning: &&str| {
        let line = warning.strip_prefix("test.c:").and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
        line.and_then(|line| lines.get(line - 1)).is_some_and(|line| !own.contains(line))
    };
    let option = |warning: &str| warning.rsplit('[').next().map(String::from);
    let (added, inherited): (Vec<_>, Vec<_>) =
        log.lines().filter(|line| line.contains(": warning: ")).partition(is_added);
    let is_new = |warning: &&str| inherited.iter().all(|known| option(known) != option(warning));
    added.into_iter().find(is_new).or(inherited.iter().copied().find(|warning| warning.contains("uninitialized")))
}

/// Gives the number of fast runs of each kernel.
fn judge(subjects: &[Subject], program: &Program, setup: &Setup) -> Result<BTreeMap<String, u64>, Fault> {
    let rewrite = if setup.is_reckless { Program::rewrite_unchecked } else { Program::rewrite };
    let output = catching(|| {
        rewrite(program, &recipe(subjects, setup.settings), setup.settings).map_err(|error| fault(Kind::Refused, error))
    })?;
    let expected = common::run(program.source(), &PLAIN).map_err(|failure| fault(Kind::InvalidOriginal, failure))?;
    let got = common::run(common::counted(&output), &setup.build).map_err(|failure| match failure {
        Failure::Build(log) => fault(Kind::Build, log),
        Failure::Crash(log) => fault(Kind::Crash, log),
    })?;
    if got.printed != expected.printed {
        return Err(fault(Kind::WrongResult, "the hashes differ"));
    }
    match new_warning(&got.warnings, &String::from_utf8_lossy(program.source()), &String::from_utf8_lossy(&output)) {
        Some(warning) => Err(fault(Kind::Warning, warning)),
        None => Ok(got.fast_runs),
    }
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
        analyse(alone).and_then(|program| judge(alone, &program, setup)).err()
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

    fn filetest(&self, settings: Settings) -> String {
        format!("// recipe: {}\n{}", recipe(std::slice::from_ref(self), settings), case::program([&self.case]))
    }
}

impl Tally {
    /// A batch that fails is halved until the programs to blame are alone.
    fn test(&mut self, subjects: &mut [Subject], setup: &Setup) {
        let outcome = analyse(subjects).and_then(|program| {
            choose_recipes(subjects, &program, setup.settings)?;
            judge(subjects, &program, setup)
        });
        match (outcome, subjects) {
            (Ok(fast_runs), subjects) => {
                subjects.iter().for_each(|subject| self.count(subject, fast_runs[&subject.case.kernel()]))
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

    fn count(&mut self, subject: &Subject, fast_runs: u64) {
        let steps: Vec<_> = subject.sections.iter().flat_map(|(_, steps)| steps).collect();
        self.programs += 1;
        self.transformed += u64::from(fast_runs > 0 && !steps.is_empty());
        self.fast_runs += fast_runs;
        for step in steps.iter().filter(|_| fast_runs > 0) {
            *self.steps.entry(step.to_string().split(' ').next().unwrap().into()).or_default() += 1;
        }
    }

    fn report(&mut self, subject: Subject, found: Fault, setup: &Setup) {
        self.programs += 1;
        self.faults += 1;
        let (subject, found) = subject.shrunk(found, setup);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}.c", subject.case.number));
        std::fs::write(&path, subject.filetest(setup.settings)).unwrap();
        let detail: Vec<_> = found.detail.lines().filter(|line| !line.starts_with("fast ")).take(12).collect();
        eprintln!("{:?} under {}: {}\n{}\n", found.kind, setup.build.join(" "), path.display(), detail.join("\n"));
    }
}

fn seeds(quick_round: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("NESTUNE_FUZZ") else { return quick_round };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("NESTUNE_FUZZ is a range of seeds, such as 0..5000")
}

fn round(seeds: Range<u64>, subject: impl Fn(u64) -> Subject) {
    let (builds, isas) = (common::builds(), common::runnable_isas());
    let mut tally = Tally::default();
    for batch in seeds.collect::<Vec<_>>().chunk_by(|a, b| a / BATCH as u64 == b / BATCH as u64) {
        let turn = batch[0] as usize / BATCH;
        let isa = isas[isas.len() - 1 - (turn + turn / 12) % isas.len()];
        let mut build = builds[BUILD_TURNS[turn % BUILD_TURNS.len()] % builds.len()].clone();
        build.extend((turn.is_multiple_of(4) && build[0] == "gcc" && build != common::SANITIZED).then_some("-fopenmp"));
        let setup = Setup { settings: Settings { isa, fp: Fp::Exact }, build, is_reckless: false };
        tally.test(&mut batch.iter().copied().map(&subject).collect::<Vec<_>>(), &setup);
        if turn % 20 == 19 {
            eprintln!("{tally:?}");
        }
    }
    eprintln!("{tally:?}");
    assert_eq!(tally.faults, 0);
    assert!(tally.programs < 45 || 10 * tally.transformed >= 7 * tally.programs, "too few were transformed");
}

#[test]
fn random_programs_keep_their_meaning() {
    round(seeds(0..45), |seed| Subject { case: generate::case(seed), sections: Vec::new() });
}

#[test]
fn random_filters_keep_their_bits_in_narrow_lanes() {
    round(seeds(0..60), |seed| {
        let case = generate::pixels::pixel_case(seed);
        let region = RegionName { function: case.kernel(), ordinal: 1 };
        Subject { case, sections: vec![(region, vec![Step::Vectorize(LoopName::of("x"))])] }
    });
}

#[test]
fn an_illegal_order_is_caught_and_shrunk() {
    let setup = Setup { settings: common::native(), build: PLAIN.to_vec(), is_reckless: true };
    let swap: Recipe = "interchange i j".parse().unwrap();
    let steps = &swap.sections[0].1;
    let caught = (0..200).find_map(|seed| {
        let mut subject = Subject { case: generate::case(seed), sections: Vec::new() };
        let program = analyse(std::slice::from_ref(&subject)).unwrap();
        let region = program.regions().first()?;
        region.check(steps, setup.settings).err().filter(|cause| cause.contains("illegal"))?;
        subject.sections.push((region.name().clone(), steps.clone()));
        let found = subject.fault(&setup).filter(|found| found.kind == Kind::WrongResult)?;
        (subject.case.smaller().len() > 4).then_some((subject, found))
    });
    let (subject, found) = caught.expect("no illegal interchange gave a wrong result");
    let (shrunk, _) = subject.clone().shrunk(found, &setup);
    assert!(shrunk.filetest(setup.settings).len() < subject.filetest(setup.settings).len());
    assert_eq!(shrunk.sections, subject.sections);
}
