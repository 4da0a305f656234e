//! A program whose hot functions can each be given a configuration, and its builds.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use nestune_harness::{CompileMode, Executable, Failure, Instrumentation, ObjectFile, OutputCheck, Run};
use nestune_transform::{Definition, Dialect, Fp, Recipe};

use super::baseline::{Baseline, Objects, Reference, SourceFile};
use super::build::shown;
use super::hot::{self, HotFunction, HotRegion, Section};
use super::source_index::SourceIndex;
use super::{Build, Configuration, Running, Task};
use crate::analysis::{Analysis, read};
use crate::fingerprint::Fingerprint;
use crate::output::Sources;
use crate::report::Refusal;
use crate::{Error, Input, deep_stack, results};

/// A configuration for each hot function.
pub(crate) type Choice = Vec<Configuration>;

type Compiled = Result<Arc<ObjectFile>, Failure>;
/// A unit, and the recipe of each changed file in it.
type Version = (usize, Vec<(usize, String)>);

pub(crate) struct Project {
    pub baseline: Arc<Baseline>,
    pub reference: Reference,
    /// Those that the profile has met.
    pub files: Vec<Arc<SourceFile>>,
    /// For each file, if it has hot code.
    pub analyses: Vec<Option<Analysis>>,
    /// Hottest first, and never empty.
    pub functions: Vec<HotFunction>,
    /// The hot functions that cannot be changed.
    pub declined: Vec<Refusal>,
    task: Task,
    /// For each file with hot code, the units that have it as their source or include it.
    dependents: Vec<Vec<usize>>,
    /// For a file and one that its recipes name in a `with` clause, the number of that.
    exporters: HashMap<(usize, String), usize>,
    objects: Mutex<HashMap<Version, Compiled>>,
    warnings: Mutex<Vec<String>>,
    /// The functions, with their changes, that made the program crash or go wrong.
    failed: Mutex<Vec<(usize, Configuration)>>,
}

impl Project {
    pub(crate) fn open(
        input: &Input,
        mut build: Build,
        running: &Running,
        task: Task,
        deadline: Instant,
    ) -> Result<Self, Error> {
        let warnings = Mutex::new(std::mem::take(&mut build.warnings));
        let (baseline, reference) = Baseline::new(build, running, task, deadline)?;
        let source_index = SourceIndex::new(input, &baseline, &reference.stacks, task)?;
        let (functions, declined) = hot::find(input, running, task, &reference, &source_index)?;
        let is_hot = |file| functions.iter().any(|it| it.file == file || it.regions.iter().any(|it| it.file == file));
        let mut exporters = source_index.exporters;
        exporters.retain(|&(importer, _), _| is_hot(importer));
        let may_change = |file| is_hot(file) || exporters.values().any(|&exporter| exporter == file);
        let analyses =
            source_index.analyses.into_iter().enumerate().map(|(file, it)| it.ok().filter(|_| may_change(file)));
        let analyses: Vec<_> = analyses.collect();
        analyses.iter().flatten().try_for_each(Analysis::require_measurable)?;
        let of_hot_file = |(units, analysis): (_, &Option<_>)| if analysis.is_some() { units } else { Vec::new() };
        let dependents = source_index.dependents.into_iter().zip(&analyses).map(of_hot_file).collect();
        let (baseline, files) = (Arc::new(baseline), source_index.files.into_iter().map(Arc::new).collect());
        let objects = Mutex::default();
        Ok(Self {
            baseline,
            reference,
            files,
            analyses,
            functions,
            declined,
            task,
            dependents,
            exporters,
            objects,
            warnings,
            failed: Mutex::default(),
        })
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.analyses.iter().flatten().next().map_or(Dialect::Gcc, Analysis::dialect)
    }

    pub(crate) fn macro_number(&self, name: &str) -> Option<u32> {
        self.analyses.iter().flatten().next()?.program.macro_text(name)?.parse().ok()
    }

    /// Of all that its times depend on. It does not depend on which functions a profile finds hot.
    pub(crate) fn fingerprint(&self, input: &Input, running: &Running) -> Result<Fingerprint, Error> {
        let baseline = &self.baseline;
        let mut texts = vec![results::circumstances(&baseline.compiler, &running.arguments).into_bytes()];
        texts.push(format!("{:?}", (input.fp, input.target, input.caches, input.resources, input.space)).into_bytes());
        texts.extend(running.input.as_deref().map(read).transpose()?);
        for unit in baseline.linked() {
            texts.push(baseline.build.units[unit].compiler.flags_text().into_bytes());
            texts.push(baseline.text(unit)?.into());
        }
        let headers = deep_stack::map(&Vec::from_iter(baseline.linked()), |&unit| baseline.headers(unit))?;
        let headers = BTreeSet::from_iter(headers.into_iter().flatten());
        texts.extend(headers.into_iter().map(|header| read(header)).collect::<Result<Vec<_>, _>>()?);
        Ok(Fingerprint::of(texts))
    }

    /// All that the project reads, which no output may replace.
    pub(crate) fn sources(&self, input: &Input, running: &Running) -> Result<Sources, Error> {
        let (mut sources, baseline) = (Sources::default(), &self.baseline);
        self.files.iter().for_each(|file| sources.add_text(&file.path, file.text.clone()));
        for unit in baseline.linked() {
            sources.add_text(&baseline.build.units[unit].source, baseline.text(unit)?.into());
            baseline.headers(unit)?.iter().for_each(|header| sources.add_c(&shown(header)));
        }
        baseline.build.units.iter().for_each(|unit| sources.add_name(&unit.source));
        baseline.libraries().for_each(|library| sources.add_name(&library));
        sources.add_named(input, &running.arguments);
        Ok(sources)
    }

    pub(crate) fn unchanged(&self) -> Choice {
        vec![Configuration::default(); self.functions.len()]
    }

    pub(crate) fn everywhere(&self, configuration: Configuration) -> Choice {
        self.functions.iter().map(|function| function.fit(configuration, self.dialect())).collect()
    }

    pub(crate) fn sections<'a>(&'a self, choice: &'a [Configuration]) -> impl Iterator<Item = &'a Section> {
        let chosen = self.functions.iter().zip(choice);
        chosen.filter_map(|(function, it)| function.recipes.get(usize::from(it.recipe?))).flatten()
    }

    /// `None` if the choice leaves the file as it is.
    pub(crate) fn recipe(&self, file: usize, choice: &[Configuration]) -> Option<Recipe> {
        let Analysis { program, settings, .. } = self.analyses[file].as_ref()?;
        let sections = self.sections(choice).filter(|section| section.file == file);
        let sections = sections.map(|it| (program.regions()[it.region].name().clone(), it.steps.clone()));
        let own =
            self.functions.iter().zip(choice).filter(|(function, it)| function.file == file && !it.flags.is_empty());
        let functions = own.map(|(function, it)| (function.name().into(), it.flags)).collect();
        let imports = self.sections(choice).flat_map(|section| self.imports(section.file, section.region));
        let exports: BTreeSet<_> = imports.filter(|&(from, _)| from == file).map(|(_, name)| name.to_owned()).collect();
        let recipe =
            Recipe { functions, exports: Vec::from_iter(exports), ..program.recipe(*settings, sections.collect()) };
        (!recipe.is_empty()).then_some(recipe)
    }

    /// The functions that a region inlines from other files, each with the number of its file.
    pub(crate) fn imports(&self, file: usize, region: usize) -> impl Iterator<Item = (usize, &str)> {
        let programs = self.analyses[file].iter().map(|analysis| &analysis.program);
        let imports = programs.flat_map(move |program| program.imports(&program.regions()[region]));
        imports.filter_map(move |it| Some((*self.exporters.get(&(file, it.file.into()))?, it.function)))
    }

    /// Whether a region does the work of one in another file, wherever it runs.
    pub(crate) fn takes_in(&self, outer: HotRegion, inner: HotRegion) -> bool {
        let (Some(own), Some(other)) = (&self.analyses[outer.file], &self.analyses[inner.file]) else { return false };
        let function = &other.program.regions()[inner.index].name().function;
        self.imports(outer.file, outer.index).any(|(file, _)| self.files[file].unit == self.files[inner.file].unit)
            && own.program.helpers(&own.program.regions()[outer.index]).any(|helper| helper == function)
    }

    pub(crate) fn text(&self, file: usize, choice: &[Configuration]) -> Result<Vec<u8>, nestune_transform::Error> {
        match self.analyses[file].as_ref().zip(self.recipe(file, choice)) {
            Some((analysis, recipe)) => analysis.program.rewrite(&recipe, analysis.settings),
            None => Ok(self.files[file].text.clone()),
        }
    }

    /// Whether the choice may change the program's results by their rounding. Its regions have then been checked at a
    /// call, and its settings by a run that had no region changed.
    pub(crate) fn may_round_otherwise(&self, choice: &[Configuration]) -> bool {
        let is_exact = |section: &Section| {
            let Some(Analysis { program, settings, .. }) = &self.analyses[section.file] else { return true };
            let region = &program.regions()[section.region];
            !region.has_floating_point() || region.mode(settings.fp).max(region.original_mode()) == Fp::Exact
        };
        self.task == Task::Tune && !self.sections(choice).all(is_exact)
    }

    /// Fails unless a run of the choice's executable has the original's result.
    pub(crate) fn run(&self, choice: &[Configuration], executable: &Executable) -> Result<Result<Run, Failure>, Error> {
        let check = match self.task {
            _ if self.may_round_otherwise(choice) => OutputCheck::FileNames,
            Task::Tune => OutputCheck::Contents,
            Task::Explore => OutputCheck::QuotedContents,
        };
        let excuse = |failure| {
            self.warn(format!("once, and not when run again, a changed program {failure}; that is taken to be a time"));
        };
        self.reference.run(&self.baseline, executable, check, excuse)
    }

    /// The units that a change to any hot file reaches.
    pub(crate) fn dependent_units(&self) -> BTreeSet<usize> {
        self.dependents.iter().flatten().copied().collect()
    }

    /// About how long it takes to compile one choice, if it changes every hot file.
    pub(crate) fn hot_compile_seconds(&self) -> f64 {
        let profiled = self.dependent_units().into_iter().filter(|&unit| self.baseline.objects[unit].is_some());
        self.baseline.parallel_compile_seconds(profiled)
    }

    fn version(&self, unit: usize, choice: &[Configuration]) -> Option<Version> {
        let files = (0..self.files.len()).filter(|&file| self.dependents[file].contains(&unit));
        let recipes: Vec<_> = files.filter_map(|file| Some((file, self.recipe(file, choice)?.to_string()))).collect();
        (!recipes.is_empty()).then_some((unit, recipes))
    }

    pub(crate) fn compile(
        &self,
        unit: usize,
        choice: &[Configuration],
        mode: CompileMode,
        deadline: Instant,
    ) -> Result<Result<ObjectFile, Failure>, Error> {
        let files = self.version(unit, choice).into_iter().flat_map(|(_, recipes)| recipes);
        let texts = files.map(|(file, _)| Ok((&*self.files[file], self.text(file, choice)?)));
        let texts = match texts.collect::<Result<Vec<_>, nestune_transform::Error>>() {
            Ok(texts) => texts,
            Err(error) => return Ok(Err(Failure::Build(error.to_string()))),
        };
        let changes: Vec<_> = texts.iter().map(|(file, text)| (*file, &text[..])).collect();
        self.baseline.compile(unit, &changes, mode, deadline)
    }

    /// Fails if the compiler has a new warning, which would break a build with `-Werror`.
    fn compile_cleanly(&self, unit: usize, choice: &[Configuration], deadline: Instant) -> Result<Compiled, Error> {
        let object = match self.compile(unit, choice, CompileMode::Normal, deadline)? {
            Ok(object) if object.has_warnings() => object,
            compiled => return Ok(compiled.map(Arc::new)),
        };
        let original = match &self.baseline.objects[unit] {
            Some(original) => Ok(original.clone()),
            None => self.baseline.compile(unit, &[], CompileMode::Normal, deadline)?.map(Arc::new),
        };
        Ok(original.and_then(|original| match object.new_warning(&original) {
            Some(warning) => Err(Failure::Build(format!("warning: {warning}"))),
            None => Ok(Arc::new(object)),
        }))
    }

    /// The objects of each choice, with these units changed. What has not been compiled before is compiled in parallel.
    fn objects_of(
        &self,
        units: &[usize],
        choices: &[Choice],
        deadline: Instant,
    ) -> Result<Vec<Result<Objects, Failure>>, Error> {
        let versions = |choice| units.iter().filter_map(|&unit| self.version(unit, choice)).collect::<Vec<_>>();
        let versions: Vec<_> = choices.iter().map(|choice| versions(choice)).collect();
        let mut known = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = versions.iter().zip(choices).flat_map(|(all, choice)| all.iter().map(move |it| (it, choice)));
        let wanted: HashMap<_, _> = wanted.filter(|(version, _)| !known.contains_key(*version)).collect();
        known.extend(deep_stack::map(&Vec::from_iter(wanted), |(version, choice)| {
            Ok(((*version).clone(), self.compile_cleanly(version.0, choice, deadline)?))
        })?);
        let objects = |versions: &Vec<Version>| {
            let mut objects = self.baseline.objects.clone();
            versions.iter().try_for_each(|it| known[it].clone().map(|object| objects[it.0] = Some(object)))?;
            Ok(objects)
        };
        let objects = versions.iter().map(objects).collect();
        known.retain(|_, compiled| !matches!(compiled, Err(Failure::TimedOut)));
        Ok(objects)
    }

    /// A changed header reaches only the units that have a part of the time, or that export functions to those.
    pub(crate) fn objects(
        &self,
        choices: &[Choice],
        deadline: Instant,
    ) -> Result<Vec<Result<Objects, Failure>>, Error> {
        let exporters = self.exporters.values().map(|&file| self.files[file].unit);
        let units: BTreeSet<_> = self.baseline.profiled_units().chain(exporters).collect();
        self.objects_of(&Vec::from_iter(units), choices, deadline)
    }

    pub(crate) fn build(
        &self,
        choice: &Choice,
        instrumentation: Instrumentation,
        deadline: Instant,
    ) -> Result<Result<Executable, Failure>, Error> {
        self.link(self.objects(std::slice::from_ref(choice), deadline)?, instrumentation)
    }

    /// As the user will build it: every unit that has a changed file is compiled, even those of other targets.
    pub(crate) fn build_output(
        &self,
        choice: &Choice,
        deadline: Instant,
    ) -> Result<Result<Executable, Failure>, Error> {
        let units = Vec::from_iter(self.dependent_units());
        self.link(self.objects_of(&units, std::slice::from_ref(choice), deadline)?, Instrumentation::None)
    }

    fn link(
        &self,
        mut objects: Vec<Result<Objects, Failure>>,
        instrumentation: Instrumentation,
    ) -> Result<Result<Executable, Failure>, Error> {
        match objects.swap_remove(0) {
            Ok(objects) => self.baseline.link(&objects, instrumentation),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Attempts a choice, and if that fails then each half of its changes, so that a function's failure costs only
    /// itself. Gives the choices that succeeded.
    pub(crate) fn in_pieces<T>(
        &self,
        choice: &Choice,
        deadline: Instant,
        mut attempt: impl FnMut(&Choice) -> Result<Result<T, Failure>, Error>,
    ) -> Result<Vec<(Choice, T)>, Error> {
        let changed: Vec<_> = (0..choice.len()).filter(|&at| !choice[at].is_default()).collect();
        let (mut waiting, mut done) = (vec![&changed[..]], Vec::new());
        while let Some(changed @ [first, others @ ..]) = waiting.pop() {
            let mut piece = self.unchanged();
            changed.iter().for_each(|&at| piece[at] = choice[at]);
            let is_defect = |failure: &Failure| matches!(failure, Failure::Crashed(_) | Failure::Wrong(_));
            match attempt(&piece)? {
                Ok(result) => done.push((piece, result)),
                Err(failure) if others.is_empty() && (is_defect(&failure) || Instant::now() < deadline) => {
                    self.note_failure(*first, choice[*first], &failure);
                }
                Err(_) if Instant::now() >= deadline => break,
                Err(_) => waiting.extend(changed.chunks(changed.len().div_ceil(2))),
            }
        }
        Ok(done)
    }

    pub(crate) fn note_failure_of_all(&self, choice: &[Configuration], failure: &Failure) {
        let changed = choice.iter().enumerate().filter(|(_, configuration)| !configuration.is_default());
        changed.for_each(|(function, &configuration)| self.note_failure(function, configuration, failure));
    }

    /// Whether the program has crashed, or given a wrong result, with the function changed in this way.
    pub(crate) fn has_failed(&self, function: usize, configuration: Configuration) -> bool {
        self.failed.lock().unwrap_or_else(PoisonError::into_inner).contains(&(function, configuration))
    }

    fn note_failure(&self, function: usize, configuration: Configuration, failure: &Failure) {
        if matches!(failure, Failure::Crashed(_) | Failure::Wrong(_)) {
            self.failed.lock().unwrap_or_else(PoisonError::into_inner).push((function, configuration));
        }
        let suspects = "it may have undefined behaviour, or the compiler or nestune a bug";
        let what = match failure {
            Failure::Build(log) => format!("it does not build cleanly: {}", log.lines().next().unwrap_or_default()),
            Failure::Wrong(_) if self.analyses.iter().flatten().any(Analysis::has_free_rounding) => {
                format!("the program {failure}, as it may when the flags leave the rounding to the compiler")
            }
            Failure::Wrong(_) if self.reference.unchecked_warning().is_some() => {
                format!("the program {failure}; unless that is a time, for --ignore-lines to leave out, {suspects}")
            }
            Failure::Crashed(_) | Failure::Wrong(_) => format!("the program {failure}; {suspects}"),
            _ => format!("the program {failure}"),
        };
        let Definition { name, location, .. } = &self.functions[function].definition;
        self.warn(format!("{location}: `{configuration}` is left out for `{name}`, because {what}"));
    }

    pub(crate) fn warn(&self, warning: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
