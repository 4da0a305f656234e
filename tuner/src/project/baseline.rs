//! The program as it was given: built, run twice, and profiled.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nestune_harness::{
    self as harness, CompileMode, Compiler, Executable, ExpectedOutput, Failure, Instrumentation, LaunchOptions,
    LeftOut, ObjectFile, OutputCheck, Run, Stack, Workload, defined_functions, undefined_symbols,
};
use once_cell::sync::OnceCell;

use super::build::{Build, Unit, names};
use super::link::{Linked, Linking};
use super::{Running, Task};
use crate::analysis::{read_source, require_processor};
use crate::report::unchecked_warning;
use crate::{Error, deep_stack};

/// The fewest runs in which a program is profiled, judged and confirmed.
const LEAST_RUNS: f64 = 12.0;
/// A changed program is abandoned after this many times the original's time, and this many seconds more.
const PATIENCE: (f64, f64) = (10.0, 2.0);
/// A unit with less than this fraction of the time keeps the build's own object, which has no line numbers.
pub(super) const LEAST_SHARE: f64 = 0.003;
/// Unless it calls functions that have this fraction.
const CALLERS_SHARE: f64 = 0.1;
/// In seconds. A program that fails sooner has most likely not done its work.
const LEAST_FAILING_RUN: f64 = 0.05;
/// So many runs in a row must agree with the original, after one that did not.
const RUNS_TO_EXCUSE: usize = 4;
const MOST_NAMED_FILES: usize = 3;
const COMPILE_LIMIT: Duration = Duration::from_secs(300);

/// As GNU's linkers and LLVM's put it.
const NO_MAIN: [&str; 3] =
    ["undefined reference to `main'", "undefined reference to 'main'", "undefined symbol: main\n"];

/// For each unit. `None` stands for the build's own.
pub(crate) type Objects = Vec<Option<Arc<ObjectFile>>>;

/// A file that may be changed: the source of a unit, or a header.
pub(crate) struct SourceFile {
    pub path: PathBuf,
    pub text: Vec<u8>,
    /// The unit through which it is read.
    pub unit: usize,
    pub(super) canonical: PathBuf,
}

/// What is known of a unit as it was given.
#[derive(Default)]
struct Original {
    text: OnceCell<Vec<u8>>,
    headers: OnceCell<Vec<PathBuf>>,
    /// What nestune took to compile it.
    seconds: OnceCell<f64>,
}

pub(crate) struct Baseline {
    pub build: Build,
    /// The first unit's, which also builds nestune's own code.
    pub compiler: Compiler,
    /// The name of the one that it runs on.
    pub processor: String,
    /// Those that nestune has compiled, with line numbers.
    pub objects: Objects,
    originals: Vec<Original>,
    launch: LaunchOptions,
}

/// The runs of the baseline, with which every changed program is compared.
pub(crate) struct Reference {
    pub plain: Executable,
    pub sampled: Executable,
    /// It is linked when the output of a changed program first differs.
    slowed: OnceCell<Executable>,
    pub first_run: Run,
    pub stacks: Vec<Stack>,
    expected: Mutex<ExpectedOutput>,
    launch: LaunchOptions,
    has_excused: AtomicBool,
}

impl SourceFile {
    pub(super) fn new(path: PathBuf, text: Vec<u8>, unit: usize) -> Self {
        Self { canonical: path.canonicalize().unwrap_or_else(|_| path.clone()), path, text, unit }
    }
}

impl Baseline {
    /// Compiles the units that have no object yet, or that have a part of the time.
    pub(super) fn new(
        build: Build,
        running: &Running,
        task: Task,
        deadline: Instant,
    ) -> Result<(Self, Reference), Error> {
        let compiler = build.units[0].compiler.clone();
        if compiler.runs_over_ssh() {
            let cause = "the profiler of whole programs cannot run programs over ssh; run nestune on that machine, or `nestune tune` one file";
            return Err(Error::Usage(cause.into()));
        }
        let launch = LaunchOptions {
            name: build.name.clone().into(),
            arguments: running.arguments.clone(),
            input: running.input.clone(),
            ignored: running.ignored.clone(),
        };
        let (processor, units) = (require_processor(&compiler)?.name.clone(), build.units.len());
        let (objects, originals) = (vec![None; units], (0..units).map(|_| Original::default()).collect());
        let mut baseline = Self { build, compiler, processor, objects, originals, launch };
        baseline.compile_originals(|unit| unit.object.is_none(), deadline)?;
        baseline.require_one_main()?;

        let has_lines = baseline.linked_units().all(|(at, _)| baseline.objects[at].is_some());
        let first = baseline.link_original(if has_lines { Instrumentation::None } else { Instrumentation::Sampler })?;
        let first_run = baseline.run_until(&first, deadline)?;
        require_success(&first_run, running, task)?;
        let needed = LEAST_RUNS * first_run.seconds;
        if needed > deadline.saturating_duration_since(Instant::now()).as_secs_f64() {
            let what = format!("takes {:.1} s, and must run many times", first_run.seconds);
            return Err(too_slow(what, Some(3.0 * needed)));
        }
        let plain = if has_lines {
            first
        } else {
            let warm = warm_functions(&first.symbolize(std::slice::from_ref(&first_run.stacks))?.concat());
            let share = |names: HashSet<String>| names.iter().filter_map(|name| warm.get(name)).sum::<f64>();
            // A file that only calls the passes of others may have a region across calls.
            let is_caller = |object: &Path| task == Task::Tune && share(undefined_symbols(object)) >= CALLERS_SHARE;
            let is_warm =
                |unit: &Unit| unit.object.iter().any(|it| share(defined_functions(it)) > 0.0 || is_caller(it));
            baseline.compile_originals(is_warm, deadline)?;
            baseline.link_original(Instrumentation::None)?
        };

        let sampled = baseline.link_original(Instrumentation::Sampler)?;
        let again = baseline.run_until(&sampled, deadline)?;
        if task == Task::Explore {
            require_same(&first_run, &again)?;
        }
        let mut expected = ExpectedOutput::new(&first_run, LeftOut::Words);
        expected.add_original_run(&again);
        let (stacks, launch) = (sampled.symbolize(&[again.stacks])?.concat(), baseline.launch.clone());
        let (expected, has_excused) = (Mutex::new(expected), AtomicBool::new(false));
        Ok((
            baseline,
            Reference { plain, sampled, slowed: OnceCell::new(), first_run, stacks, expected, launch, has_excused },
        ))
    }

    fn linked_units(&self) -> impl Iterator<Item = (usize, &Unit)> {
        self.build.units.iter().enumerate().filter(|(_, unit)| unit.is_linked)
    }

    fn compile_originals(&mut self, is_wanted: impl Fn(&Unit) -> bool, deadline: Instant) -> Result<(), Error> {
        let wanted = self.linked_units().filter(|(at, unit)| self.objects[*at].is_none() && is_wanted(unit));
        let compiled = deep_stack::map(&Vec::from_iter(wanted.map(|(at, _)| at)), |&unit| {
            let (_read, started) = (self.text(unit)?, Instant::now());
            let object = self.compile(unit, &[], CompileMode::Normal, deadline)?.map_err(unbuilt)?;
            self.originals[unit].seconds.get_or_init(|| started.elapsed().as_secs_f64());
            Ok((unit, Arc::new(object)))
        })?;
        compiled.into_iter().for_each(|(unit, object)| self.objects[unit] = Some(object));
        Ok(())
    }

    /// A compilation database has the files of all of a project's programs.
    fn require_one_main(&self) -> Result<(), Error> {
        let has_main =
            |at: &usize| self.objects[*at].iter().any(|object| defined_functions(&object.path()).contains("main"));
        let mains = self.linked().filter(has_main).map(|at| self.build.units[at].source.clone());
        let mains: Vec<_> = mains.collect();
        if mains.len() > 1 && self.build.link.has_only_optional_units() {
            return Err(Error::Usage(format!("{} each have a `main`; name the one to tune, before -p", names(&mains))));
        }
        Ok(())
    }

    fn link_original(&self, instrumentation: Instrumentation) -> Result<Executable, Error> {
        self.link(&self.objects, instrumentation)?.map_err(unbuilt)
    }

    fn run_until(&self, executable: &Executable, deadline: Instant) -> Result<Run, Error> {
        let left = deadline.saturating_duration_since(Instant::now());
        executable.run(&self.launch, left)?.ok_or_else(|| too_slow(format!("did not finish in {left:.0?}"), None))
    }

    /// A unit's source, as it was when it was first read.
    pub(crate) fn text(&self, unit: usize) -> Result<&[u8], Error> {
        let Unit { source, compiler, .. } = &self.build.units[unit];
        self.originals[unit].text.get_or_try_init(|| read_source(source, compiler)).map(Vec::as_slice)
    }

    /// Those that a unit includes, other than the system's.
    pub(crate) fn headers(&self, unit: usize) -> Result<&[PathBuf], Error> {
        self.originals[unit]
            .headers
            .get_or_try_init(|| {
                let headers = match &self.objects[unit] {
                    Some(object) => object.headers()?,
                    None => self.build.units[unit].compiler.headers(self.text(unit)?)?,
                };
                Ok(headers.iter().filter_map(|header| header.canonicalize().ok()).collect())
            })
            .map(Vec::as_slice)
    }

    pub(crate) fn linked(&self) -> impl Iterator<Item = usize> {
        self.linked_units().map(|(at, _)| at)
    }

    pub(crate) fn object_path(&self, unit: usize) -> Option<PathBuf> {
        self.objects[unit].as_ref().map(|object| object.path()).or_else(|| self.build.units[unit].object.clone())
    }

    /// The units that nestune has compiled.
    pub(crate) fn profiled_units(&self) -> impl Iterator<Item = usize> {
        (0..self.objects.len()).filter(|&unit| self.objects[unit].is_some())
    }

    /// About how long it takes to compile these as they were given, with all the processors.
    pub(crate) fn parallel_compile_seconds(&self, units: impl IntoIterator<Item = usize>) -> f64 {
        let seconds =
            |unit: usize| self.originals[unit].seconds.get().copied().unwrap_or(self.build.units[unit].seconds);
        let (sum, longest) =
            units.into_iter().map(seconds).fold((0.0, 0.0), |(sum, most), it| (sum + it, it.max(most)));
        longest.max(sum / deep_stack::cores() as f64)
    }

    /// The files that are linked as they are.
    pub(crate) fn libraries(&self) -> impl Iterator<Item = PathBuf> {
        self.build.link.other_files()
    }

    /// The functions of the units that nestune has not compiled.
    pub(crate) fn unprofiled_functions(&self) -> HashSet<String> {
        let objects = self.linked_units().filter(|(at, _)| self.objects[*at].is_none()).flat_map(|(_, it)| &it.object);
        objects.flat_map(|object| defined_functions(object)).collect()
    }

    pub(crate) fn is_source_of(&self, unit: usize, file: &SourceFile) -> bool {
        let source = &self.build.units[unit].source;
        source.file_name() == file.path.file_name() && source.canonicalize().is_ok_and(|it| it == file.canonical)
    }

    /// The unit's compiler with these headers replaced, and the text of the unit's own source.
    pub(crate) fn with_changes<'a>(
        &'a self,
        unit: usize,
        compiler: &Compiler,
        changes: &[(&SourceFile, &'a [u8])],
    ) -> Result<(Compiler, &'a [u8]), Error> {
        let (own, headers): (Vec<_>, Vec<_>) = changes.iter().partition(|(file, _)| self.is_source_of(unit, file));
        let headers: Vec<(&Path, _)> = headers.iter().map(|&&(file, text)| (&*file.canonical, text)).collect();
        let compiler = match headers.is_empty() {
            true => compiler.clone(),
            false => compiler.with_headers_replaced(&headers, self.headers(unit)?)?,
        };
        Ok((compiler, own.first().map_or_else(|| self.text(unit), |(_, text)| Ok(*text))?))
    }

    pub(crate) fn compile(
        &self,
        unit: usize,
        changes: &[(&SourceFile, &[u8])],
        mode: CompileMode,
        deadline: Instant,
    ) -> Result<Result<ObjectFile, Failure>, Error> {
        let (compiler, text) = self.with_changes(unit, &self.build.units[unit].compiler, changes)?;
        Ok(compiler.object(text, mode, deadline)?)
    }

    pub(crate) fn link(
        &self,
        objects: &Objects,
        instrumentation: Instrumentation,
    ) -> Result<Result<Executable, Failure>, Error> {
        Ok(self.compiler.link(&self.linking(objects)?.command, instrumentation)?)
    }

    fn linking(&self, objects: &Objects) -> Result<Linking, Error> {
        self.build.link.with_objects(&self.compiler, &|unit| match (&objects[unit], &self.build.units[unit].object) {
            (Some(object), _) => Linked::Replaced(object.path()),
            (None, as_built) => Linked::AsBuilt(as_built.clone().unwrap_or_default()),
        })
    }

    /// The objects, with those of these units compiled again so that no multiply-add is fused.
    pub(crate) fn objects_unfused(&self, units: &BTreeSet<usize>) -> Result<Objects, Error> {
        let mut objects = self.objects.clone();
        for &unit in units {
            let compiler = self.build.units[unit].compiler.without_fusing();
            let object = compiler.object(self.text(unit)?, CompileMode::Normal, Instant::now() + COMPILE_LIMIT)?;
            objects[unit] = Some(Arc::new(object.map_err(unbuilt)?));
        }
        Ok(objects)
    }

    /// The program of these objects, with `instrumented` in place of one file, in the unit through which that is read.
    pub(crate) fn workload(
        &self,
        mut objects: Objects,
        compiler: &Compiler,
        file: &SourceFile,
        instrumented: &[u8],
    ) -> Result<Workload, Error> {
        let (compiler, text) = self.with_changes(file.unit, compiler, &[(file, instrumented)])?;
        let object = compiler.object(text, CompileMode::Normal, Instant::now() + COMPILE_LIMIT)?.map_err(unbuilt)?;
        objects[file.unit] = Some(Arc::new(object));
        let workload = self.compiler.link_workload(&self.linking(&objects)?.command, &self.launch.arguments)?;
        Ok(workload.with_input(self.launch.input.as_deref())?)
    }
}

impl Reference {
    /// Fails unless the run ends as the original does, and agrees with it in that much detail.
    ///
    /// A timer that all but always reads zero does not when a sample falls within it. So one printed line that differs,
    /// and then agrees in several more runs, is handed to `excuse`. That is done once in all, as a fault would recur.
    pub(crate) fn run(
        &self,
        baseline: &Baseline,
        executable: &Executable,
        check: OutputCheck,
        excuse: impl FnOnce(Failure),
    ) -> Result<Result<Run, Failure>, Error> {
        let Some(run) = executable.run(&self.launch, self.limit())? else { return Ok(Err(Failure::TimedOut)) };
        let slowed = || self.repeat(self.slowed.get_or_try_init(|| baseline.link_original(Instrumentation::Slowed))?);
        let Some(failure) = self.expected().difference_after_rerun(&run, check, slowed)? else { return Ok(Ok(run)) };
        if !self.expected().may_be_another_time(&run) || self.has_excused.load(Ordering::Relaxed) {
            return Ok(Err(failure));
        }
        for _ in 0..RUNS_TO_EXCUSE {
            let again = executable.run(&self.launch, self.limit())?;
            if again.is_none_or(|again| self.expected().difference(&again, check).is_some()) {
                return Ok(Err(failure));
            }
        }
        self.has_excused.store(true, Ordering::Relaxed);
        excuse(failure);
        Ok(Ok(run))
    }

    /// A run of the original, which has no excuse for a failure.
    pub(crate) fn run_original(&self, executable: &Executable) -> Result<Run, Error> {
        let run = self.repeat(executable)?;
        self.expected().add_original_run(&run);
        Ok(run)
    }

    /// For what has differed between runs of the original so far.
    pub(crate) fn unchecked_warning(&self) -> Option<String> {
        unchecked_warning(&self.expected().unchecked(), MOST_NAMED_FILES)
    }

    /// Whether the program prints or writes anything that can be compared.
    pub(crate) fn has_stable_output(&self) -> bool {
        self.expected().has_stable_output()
    }

    fn repeat(&self, original: &Executable) -> Result<Run, Error> {
        let run = original.run(&self.launch, self.limit())?;
        let run = run.ok_or_else(|| unsteady(format!("{} when it was run again", Failure::TimedOut)))?;
        require_same_ending(&self.first_run, &run).map(|()| run)
    }

    fn limit(&self) -> Duration {
        Duration::from_secs_f64(PATIENCE.0 * self.first_run.seconds + PATIENCE.1)
    }

    fn expected(&self) -> MutexGuard<'_, ExpectedOutput> {
        self.expected.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The functions of the machine code that have a part of the time, and those parts, with the shared libraries that they call.
fn warm_functions(stacks: &[Stack]) -> HashMap<String, f64> {
    let (mut seconds, total) = (HashMap::<_, f64>::new(), stacks.iter().map(|stack| stack.seconds).sum::<f64>());
    stacks.iter().for_each(|stack| *seconds.entry(stack.symbol()).or_default() += stack.seconds);
    seconds
        .into_iter()
        .filter(|(_, it)| *it >= LEAST_SHARE * total)
        .filter_map(|(name, seconds)| Some((name?.into(), seconds / total)))
        .collect()
}

fn unbuilt(failure: Failure) -> Error {
    match failure {
        Failure::Build(log) if NO_MAIN.iter().any(|words| log.contains(words)) => Error::Unsuitable {
            what: "has no `main`".into(),
            help: "name the file that has it too, or use `nestune tune` with no --out-dir, which takes a bare kernel"
                .into(),
        },
        Failure::Build(log) => harness::Error::Build(log).into(),
        _ => Error::BudgetTooSmall { cause: "the program was not built in time".into(), help: "raise --budget".into() },
    }
}

fn too_slow(what: String, enough: Option<f64>) -> Error {
    let budget = enough.map_or("raise --budget".into(), |seconds| format!("try `--budget {:.0}s`", seconds.ceil()));
    Error::BudgetTooSmall {
        cause: format!("the program {what}"),
        help: format!("{budget}, or give it a smaller problem"),
    }
}

fn require_success(run: &Run, running: &Running, task: Task) -> Result<(), Error> {
    let code = run.status.code();
    if code == Some(running.status.into()) || task == Task::Tune && code.is_some() && run.seconds >= LEAST_FAILING_RUN {
        return Ok(());
    }
    let messages =
        if run.messages.is_empty() { String::new() } else { format!("; its last messages were:\n{}", run.messages) };
    let normal = code
        .filter(|_| !running.is_in_corpus && task == Task::Explore)
        .map(|code| format!("; if that is how it should end, give `--status {code}`"));
    Err(Error::Unsuitable { what: run.ending() + &messages, help: running.input_help() + &normal.unwrap_or_default() })
}

fn require_same_ending(first: &Run, second: &Run) -> Result<(), Error> {
    let what = || format!("{}, but on a later run it {}", first.ending(), second.ending());
    if first.status == second.status { Ok(()) } else { Err(unsteady(what())) }
}

fn require_same(first: &Run, second: &Run) -> Result<(), Error> {
    require_same_ending(first, second)?;
    if first.output == second.output {
        return Ok(());
    }
    let lines = first.output.difference(&second.output).map(|[first, second]| format!(": {first}, and then {second}"));
    Err(unsteady(format!("prints something else on each run{}", lines.unwrap_or_default())))
}

fn unsteady(what: String) -> Error {
    let help = "`--ignore-lines TEXT` leaves out the lines that hold TEXT, such as times; or fix its random seed";
    Error::Unsuitable { what, help: help.into() }
}
