//! The program that is measured: the input with probes, and with a `main` if it has none.

mod real_build;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nestune_harness::{
    self as harness, CompileMode, Compiler, Failure, Instrumentation, LaunchOptions, Profile, StopPoint, Workload,
};
use nestune_transform::{DriverError, Error as TransformError, Recipe, Step};

use crate::analysis::Analysis;
use crate::project::{Baseline, Objects, SourceFile};
use crate::{Error, Input, Sizes};
pub(crate) use real_build::{Outcomes, RealBuild, blame_program};

const BUILD_LIMIT: Duration = Duration::from_secs(300);

/// The original, built and run once.
pub(crate) struct Subject {
    pub blueprint: Blueprint,
    pub workload: Workload,
    pub profile: Profile,
    pub build_seconds: f64,
    /// What a run costs, by this machine's clock.
    pub run_seconds: f64,
}

/// What it takes to build the program again, with other steps.
pub(crate) struct Blueprint {
    /// For the generated `main`. `None` if the program has its own.
    pub sizes: Option<Sizes>,
    /// If the file is one of a project, which then says how the program is built and run.
    pub part: Option<Part>,
    /// For `argv[0]`.
    name: OsString,
    others: Vec<PathBuf>,
    arguments: Vec<OsString>,
    standard_input: Option<PathBuf>,
}

/// One file of a project.
pub(crate) struct Part {
    pub baseline: Arc<Baseline>,
    pub file: Arc<SourceFile>,
    /// The regions that get probes. Any other's would only distort their times.
    pub probed: Vec<usize>,
    /// The other units whose functions those regions inline.
    pub inlined: BTreeSet<usize>,
}

impl Part {
    fn workload(
        &self,
        analysis: &Analysis,
        objects: Objects,
        compiler: &Compiler,
        recipe: &Recipe,
    ) -> Result<Workload, Error> {
        let probe = |region| self.probed.contains(&region).then_some(region);
        let text = analysis.program.with_probes(recipe, analysis.settings, &probe)?;
        self.baseline.workload(objects, compiler, &self.file, &text)
    }
}

impl Subject {
    /// `limit` is asked once the program is built.
    pub(crate) fn profile(
        analysis: &Analysis,
        blueprint: Blueprint,
        limit: impl Fn() -> Duration,
    ) -> Result<Self, Error> {
        // Once only, so it is no part of what later builds will take.
        blueprint.part.as_ref().map_or(&analysis.compiler, |part| &part.baseline.compiler).build_runtime()?;
        let started = Instant::now();
        let mut workload = blueprint.build(analysis, &analysis.compiler, &Recipe::default(), None)?;
        let build_seconds = started.elapsed().as_secs_f64();
        let profile = workload.profile(limit()).map_err(too_long)?;
        let run_seconds = started.elapsed().as_secs_f64() - build_seconds;
        Ok(Self { blueprint, workload, profile, build_seconds, run_seconds })
    }

    /// Whether its `main` is generated.
    pub(crate) fn is_kernel(&self) -> bool {
        self.blueprint.sizes.is_some()
    }

    /// Enough for a whole run, however busy the machine gets.
    pub(crate) fn run_limit(&self) -> Duration {
        Duration::from_secs_f64(10.0 * self.run_seconds + 20.0)
    }

    /// The text that `recipe` gives, as it would be written and with no probes.
    pub(crate) fn real_build(
        &self,
        analysis: &Analysis,
        compiler: &Compiler,
        recipe: &Recipe,
        ignored: &[String],
    ) -> Result<Result<RealBuild, Failure>, Error> {
        let (blueprint, mut text) = (&self.blueprint, analysis.program.rewrite(recipe, analysis.settings)?);
        let Some(sizes) = &blueprint.sizes else {
            return match blueprint.executable(compiler, &text, ignored)? {
                Some(build) => Ok(Ok(build)),
                None => Ok(blame_program(blueprint.workload(compiler, &text))?.map(RealBuild::Reporting)),
            };
        };
        // Padding moves the elements that are to be filled.
        let pads = recipe.sections.iter().flat_map(|(_, steps)| steps).any(|step| matches!(step, Step::Pad(..)));
        let padded = pads.then(|| blueprint.build(analysis, compiler, recipe, None)).transpose()?;
        let probed = padded.map_or(Ok(self.profile.timing.clone()), |padded| padded.time(self.run_limit()));
        text.extend(b"\n\n".iter().chain(analysis.program.driver(sizes)?.as_bytes()));
        blame_program(probed.and_then(|probed| Ok(RealBuild::Kernel(blueprint.workload(compiler, &text)?, probed))))
    }
}

impl Blueprint {
    pub(crate) fn new(
        analysis: &Analysis,
        input: &Input,
        sizes: &Sizes,
        arguments: &[OsString],
    ) -> Result<Self, Error> {
        let (file, program) = (input.file.display(), &analysis.program);
        let blueprint = |sizes| Self {
            sizes,
            part: None,
            name: input.file.file_stem().unwrap_or_default().into(),
            others: input.others.clone(),
            arguments: arguments.into(),
            standard_input: input.standard_input.clone(),
        };
        if program.has_main() || analysis.compiler.defines_main(&input.others)? {
            if !sizes.is_empty() && !input.shares_options {
                return Err(Error::Usage(format!(
                    "--size is for a kernel with no `main`, and {file} is timed on its program's own data; \
                     set its sizes with -D, or with arguments after `--`"
                )));
            }
            return Ok(blueprint(None));
        }
        if !arguments.is_empty() {
            return Err(Error::Usage(format!("{file} has no `main` to take the arguments after `--`; use --size")));
        }
        let mut sizes = sizes.clone();
        while input.shares_options
            && let Err(TransformError::Driver(DriverError::UnknownSize { name, .. })) =
                program.instrumented(&Recipe::default(), analysis.settings, Some(&sizes))
        {
            sizes.retain(|(size, _)| *size != name);
        }
        Ok(blueprint(Some(sizes)))
    }

    pub(crate) fn of_part(part: Part) -> Self {
        let (name, others, arguments, standard_input) = Default::default();
        Self { sizes: None, part: Some(part), name, others, arguments, standard_input }
    }

    /// The program as `recipe` changes it, with the same probes and data. With an extent, it is for a simulator.
    pub(crate) fn build(
        &self,
        analysis: &Analysis,
        compiler: &Compiler,
        recipe: &Recipe,
        stop_point: Option<StopPoint>,
    ) -> Result<Workload, Error> {
        if let Some(part) = &self.part {
            return part.workload(analysis, part.baseline.objects.clone(), compiler, recipe);
        }
        let mut text = analysis.program.instrumented(recipe, analysis.settings, self.sizes.as_deref())?;
        text.extend(stop_point.map(StopPoint::definition).unwrap_or_default().bytes());
        Ok(self.workload(compiler, &text)?)
    }

    /// The original with the same probes and data, and no fused multiply-add in any function that its regions inline.
    pub(crate) fn build_unfused(&self, analysis: &Analysis) -> Result<Workload, Error> {
        let (compiler, recipe) = (analysis.compiler.without_fusing(), Recipe::default());
        match &self.part {
            Some(part) => part.workload(analysis, part.baseline.objects_unfused(&part.inlined)?, &compiler, &recipe),
            None => self.build(analysis, &compiler, &recipe, None),
        }
    }

    fn workload(&self, compiler: &Compiler, text: &[u8]) -> Result<Workload, harness::Error> {
        compiler.workload(text, &self.others, &self.arguments)?.with_input(self.standard_input.as_deref())
    }

    /// With nothing of nestune's in it. `None` if it cannot be linked so.
    fn executable(&self, compiler: &Compiler, text: &[u8], ignored: &[String]) -> Result<Option<RealBuild>, Error> {
        let Ok(object) = compiler.object(text, CompileMode::Normal, Instant::now() + BUILD_LIMIT)? else {
            return Ok(None);
        };
        let linked = compiler
            .link(&compiler.link_command(&[&[object.path()], &self.others[..]].concat()), Instrumentation::None)?;
        let (name, arguments, input) = (self.name.clone(), self.arguments.clone(), self.standard_input.clone());
        Ok(linked.ok().map(|executable| {
            RealBuild::Program(executable, LaunchOptions { name, arguments, input, ignored: ignored.into() })
        }))
    }
}

fn too_long(error: harness::Error) -> Error {
    match error {
        harness::Error::ProgramTimedOut { .. } => Error::BudgetTooSmall {
            cause: error.to_string(),
            help: "if it does not hang, raise --budget or give it a smaller problem".into(),
        },
        error => error.into(),
    }
}
