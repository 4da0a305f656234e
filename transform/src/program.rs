//! A C file with its regions: what the rest of nestune sees of this crate.

mod error;
mod inspection;
mod other_files;
mod specialisation;
mod timing;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use crate::ast::{FunctionId, Span};
use crate::boundary::imports::Exports;
use crate::boundary::{self, Boundary, RegionChange, Version};
use crate::codegen::Remark;
use crate::front::{BuildChecks, Definition, FileKind, Location, Preprocessor, Unit};
use crate::geometry::with_query_budget;
use crate::model::{CallShape, Dependence, Kernel};
use crate::normalise::{self, Declined, Edition, ModelledRegion, Selection, Semantics};
use crate::recipe::{Assumption, Recipe, RegionName, Stamp, Step, assumptions_in};
use crate::schedule::{Schedule, ScheduleError};
use crate::settings::{Fp, FpFreedom, Isa, Settings};
pub use error::{Error, RewriteError};
use error::{RegionError, region_choices};
pub use inspection::Inspection;
pub use specialisation::ObservedCall;
pub use timing::Truncation;

/// The number of isl queries allowed for the dependences of one region.
const DEPENDENCE_QUERY_BUDGET: u64 = 100_000;
/// A stack size that is enough for the deepest expression that the front end takes.
const STACK_BYTES: usize = 128 << 20;

pub struct Program {
    pub(crate) unit: Unit,
    file: String,
    /// The regions that are listed, followed by those that only a recipe can name: a later edition's supersede them, or their
    /// guard cannot pass.
    regions: Vec<Region>,
    listed: usize,

    declined: Vec<Declined>,
    exports: Exports,
    /// Whether some region is held to less than the mode of the others, which one `fp` clause cannot say.
    has_mixed_modes: bool,
}

/// Loops that are modelled and replaced together.
pub struct Region {
    name: RegionName,
    location: Location,
    found: ModelledRegion,
    dependences: Vec<Dependence>,
    build_checks: BuildChecks,
    stamp: Stamp,
    /// What the model takes for granted of the calls, beyond what the source says.
    assumed: Vec<Assumption>,
    /// The helpers that `build_checks` and `stamp` cover.
    checked_helpers: Vec<FunctionId>,
    is_one_small_block: bool,
}

type BuildSchedule = fn(&Kernel, &[Dependence], &[Step], Settings) -> Result<Schedule, ScheduleError>;

fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

impl Program {
    /// Finds and models the selected regions. Nests that are left alone are no error: see [`Self::declined`].
    pub fn analyse(path: &Path, source: Vec<u8>, cpp: &dyn Preprocessor, selection: &Selection) -> Result<Self, Error> {
        with_deep_stack(|| Self::new(path, Unit::parse(path, FileKind::Compiled, source, cpp)?, cpp, selection))
    }

    /// As [`Self::analyse`], for any file that others include. `cpp` preprocesses one whole translation unit, with its
    /// argument in place of the file at every inclusion. Each inclusion's functions have regions of their own.
    ///
    /// The rewritten file suits every unit. A region that calls a function which the unit itself defines runs tuned code
    /// only where `__BASE_FILE__` names the same file, in whatever folder, as it did under `cpp`.
    pub fn analyse_header(
        path: &Path,
        source: Vec<u8>,
        cpp: &dyn Preprocessor,
        selection: &Selection,
    ) -> Result<Self, Error> {
        with_deep_stack(|| Self::new(path, Unit::parse(path, FileKind::Included, source, cpp)?, cpp, selection))
    }

    fn new(path: &Path, unit: Unit, cpp: &dyn Preprocessor, selection: &Selection) -> Result<Self, Error> {
        require_functions(&unit, selection)?;
        let (mut found, mut declined) = normalise::regions(&unit, selection);
        // Long bodies are numbered last, since recipes from releases that declined them count without them.
        found.sort_by_key(|found| found.kernel.has_long_body);
        let requests: Vec<_> = found.iter().map(|found| (found.span, found.kernel.helpers.clone())).collect();
        let mut regions = Vec::new();
        for (found, build_checks) in found.into_iter().zip(unit.build_checks(&requests, cpp)) {
            let (function, location) = (unit[found.function].name.clone(), unit.locate(found.span));
            let name = RegionName { function: function.clone(), ordinal: found.ordinal };
            let spans_calls = found.edition == Edition::Third;
            let stamp = Stamp::of(&unit, found.span, &found.kernel.helpers, cpp);
            let build_checks = require_own_freedoms(&unit, &found).and(build_checks.map_err(RegionError::from));
            match Region::new(name, location.clone(), found, build_checks, stamp) {
                Ok(region) => regions.push(region),
                // The regions inside it stand as they are.
                Err(_) if spans_calls => {}
                Err(cause) => declined.push(Declined { function, location, cause: cause.to_string(), help: None }),
            }
        }
        regions.sort_by_key(|region| (region.found.function.0, region.found.span));
        let later: Vec<_> = regions.iter().filter(|it| it.is_later()).map(|it| it.found.span).collect();
        let is_superseded = |region: &Region| region.is_first() && later.iter().any(|&span| region.overlaps(span));
        for region in regions.iter().filter(|region| !is_superseded(region) && !region.spans_calls()) {
            let Some(table) = region.kernel().guard.unreadable_table else { continue };
            let (function, location, reason) = (
                region.name.function.clone(),
                region.location.clone(),
                normalise::unknown_rows(&region.kernel()[table]),
            );
            declined.push(Declined { function, location, cause: reason.cause, help: reason.help });
        }
        declined.sort_by(|a, b| a.location.cmp(&b.location));
        let is_hidden = |region: &Region| is_superseded(region) || region.kernel().guard.unreadable_table.is_some();
        regions.sort_by_key(is_hidden);
        let listed = regions.partition_point(|region| !is_hidden(region));
        Ok(Self {
            unit,
            file: path.display().to_string(),
            regions,
            listed,
            declined,
            exports: Exports::new(),
            has_mixed_modes: false,
        })
    }

    /// Holds each region to the freedoms that its own flags, attributes and pragmas give, as when no mode is asked for.
    /// Gives the least mode that allows them all.
    pub fn limit_fp_to_build(&mut self) -> Fp {
        let floating = self.regions.iter_mut().filter(|region| region.has_floating_point());
        let mut found: Vec<_> = floating.map(|region| &mut region.found).collect();
        let of_flags = if self.unit.fuses { Fp::Fma } else { Fp::Exact };
        let fp = found.iter().map(|it| it.semantics.default.mode()).max().unwrap_or(of_flags);
        for ModelledRegion { semantics, .. } in &mut found {
            self.has_mixed_modes |= semantics.allowed.under(fp) != semantics.default;
            semantics.allowed = semantics.default;
        }
        fp
    }

    /// The recipe for these sections. It names no floating-point mode if each region has its own, since `apply` then
    /// finds those again.
    pub fn recipe(&self, settings: Settings, mut sections: Vec<(RegionName, Vec<Step>)>) -> Recipe {
        for (name, steps) in sections.iter_mut().filter(|(_, steps)| assumptions_in(steps).is_empty()) {
            let assumed = self.regions.iter().filter(|region| region.name == *name).flat_map(|region| &region.assumed);
            let after_stamp = steps.iter().take_while(|step| step.is_stamp()).count();
            steps.splice(after_stamp..after_stamp, assumed.cloned().map(Step::Assume));
        }
        let other_files = self.unit.others.iter().filter(|_| !sections.is_empty()).map(|it| it.name.clone()).collect();
        Recipe {
            fp: Some(settings.fp).filter(|_| !self.has_mixed_modes),
            other_files,
            ..Recipe::new(settings, sections)
        }
    }

    /// The widest vector unit up to `isa` that the flags allow.
    pub fn permitted_isa(&self, isa: Isa) -> Isa {
        let forbids = |extensions: &[&str]| extensions.iter().any(|it| self.unit.options.forbids(it));
        match isa {
            Isa::Avx2 | Isa::Avx512 if forbids(&["sse3", "ssse3", "sse4", "sse4.1", "sse4.2", "avx", "avx2"]) => {
                Isa::Sse2
            }
            Isa::Avx512 if forbids(&["avx512f", "avx512vl", "avx512bw", "avx512dq"]) => Isa::Avx2,
            _ => isa,
        }
    }

    /// Whether the compiler would fuse multiply-adds that must stay apart, given the instructions of these settings.
    pub fn would_fuse(&self, Settings { isa, fp }: Settings) -> bool {
        let keeps_apart = |region: &Region| region.has_floating_point() && !region.freedom(fp).fuses;
        self.unit.ignores_contraction_pragmas()
            && isa.features(fp).contains(&"fma")
            && self.regions.iter().any(keeps_apart)
    }

    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    pub fn source(&self) -> &[u8] {
        self.unit.source()
    }

    pub fn has_main(&self) -> bool {
        self.unit.has_main()
    }

    /// Whether `#pragma scop` marks any loops.
    pub fn has_scop(&self) -> bool {
        normalise::has_scop(&self.unit)
    }

    /// The body of a macro's first definition.
    pub fn macro_text(&self, name: &str) -> Option<&str> {
        self.unit.macro_text(name)
    }

    /// The sizes that `#pragma nestune size` gives for a region's function. A malformed pragma gives none: tuning
    /// reports it.
    pub fn stated_sizes(&self, region: &Region) -> Vec<(String, i64)> {
        self.unit.pragma_sizes(&self.unit[region.found.function]).unwrap_or_default().into_iter().collect()
    }

    /// The functions of the file itself, selected or not.
    pub fn definitions(&self) -> &[Definition] {
        &self.unit.definitions
    }

    /// The functions that a region calls.
    pub fn helpers<'a>(&'a self, region: &'a Region) -> impl Iterator<Item = &'a str> {
        region.kernel().helpers.iter().map(|&helper| self.unit[helper].name.as_str())
    }

    /// The lines that a region takes up.
    pub fn lines(&self, region: &Region) -> RangeInclusive<usize> {
        let Span { end, .. } = region.found.span;
        region.location.line..=self.unit.locate(Span { start: end.saturating_sub(1), end }).line
    }

    /// The regions, in the order of the file.
    pub fn regions(&self) -> &[Region] {
        &self.regions[..self.listed]
    }

    pub fn declined(&self) -> &[Declined] {
        &self.declined
    }

    /// The fingerprint that makes a recipe refuse the region once it, or a helper that it calls, has changed.
    pub fn stamp(&self, region: &Region) -> Stamp {
        region.stamp
    }

    /// The file with the recipe's regions replaced. `settings` apply where the recipe names none of its own.
    pub fn rewrite(&self, recipe: &Recipe, settings: Settings) -> Result<Vec<u8>, Error> {
        self.with_probes(recipe, settings, &|_| None)
    }

    /// As [`Self::rewrite`], with what the recipe's vector loops leave scalar.
    pub fn rewrite_with_remarks(&self, recipe: &Recipe, settings: Settings) -> Result<(Vec<u8>, Vec<Remark>), Error> {
        self.edited(recipe, settings, Schedule::build, &|_| None, String::new())
    }

    /// Skips the legality check, for tests which show that a wrong order is noticed.
    #[doc(hidden)]
    pub fn rewrite_unchecked(&self, recipe: &Recipe, settings: Settings) -> Result<Vec<u8>, Error> {
        self.edited(
            recipe,
            settings,
            |kernel, _, steps, settings| Schedule::build_unchecked(kernel, steps, settings),
            &|_| None,
            String::new(),
        )
        .map(|(text, _)| text)
    }

    /// As [`Self::rewrite`], with every region reporting to the harness under its index. Given sizes, a file that has
    /// no `main` gets one that calls its regions' functions.
    pub fn instrumented(
        &self,
        recipe: &Recipe,
        settings: Settings,
        sizes: Option<&[(String, i64)]>,
    ) -> Result<Vec<u8>, Error> {
        let driver = sizes.filter(|_| !self.has_main()).map(|sizes| self.driver(sizes)).transpose()?;
        self.edited(recipe, settings, Schedule::build, &Some, driver.unwrap_or_default()).map(|(text, _)| text)
    }

    /// As [`Self::rewrite`], for one file of several. `probe` gives the number under which a region reports, if it does.
    pub fn with_probes(
        &self,
        recipe: &Recipe,
        settings: Settings,
        probe: &dyn Fn(usize) -> Option<usize>,
    ) -> Result<Vec<u8>, Error> {
        self.edited(recipe, settings, Schedule::build, probe, String::new()).map(|(text, _)| text)
    }

    /// A file for a shared object that runs one region's steps on arguments captured from [`Self::instrumented`].
    pub fn trial(&self, region: usize, steps: &[Step], settings: Settings) -> Result<String, Error> {
        self.trial_with(region, steps, settings, None)
    }

    /// A file for a shared object that times a captured call at other sizes, a part for each. With no steps, it has the
    /// source's own order and no guard.
    pub fn shapes_trial(
        &self,
        region: usize,
        steps: Option<&[Step]>,
        settings: Settings,
        shapes: &[CallShape],
    ) -> Result<String, Error> {
        let region = self.region_numbered(region)?;
        with_deep_stack(|| {
            let schedule = region.schedule(Schedule::build, steps.unwrap_or_default(), settings)?;
            Ok(self.boundary(region, settings).shapes_trial(&schedule, settings, shapes, steps.is_some())?)
        })
        .map_err(Error::Recipe)
    }

    fn edited(
        &self,
        recipe: &Recipe,
        settings: Settings,
        build: BuildSchedule,
        probe: &dyn Fn(usize) -> Option<usize>,
        epilogue: String,
    ) -> Result<(Vec<u8>, Vec<Remark>), Error> {
        let settings = Settings { isa: recipe.isa.unwrap_or(settings.isa), fp: recipe.fp.unwrap_or(settings.fp) };
        let steps = self.steps_by_region(recipe, settings)?;
        with_deep_stack(|| {
            let models = self.regions.iter().zip(steps).map(|(region, sections)| self.models_for(region, sections));
            let (models, mut changes, mut sections) = (models.collect::<Result<Vec<_>, _>>()?, Vec::new(), Vec::new());
            for (number, (region, models)) in self.regions.iter().zip(&models).enumerate() {
                let mut probe = if number < self.listed { probe(number) } else { None };
                for (rank, (specialised, steps)) in models.iter().enumerate() {
                    let model = specialised.as_ref().unwrap_or(region);
                    let versions = Version::all(model.kernel(), steps, |steps| model.schedule(build, steps, settings));
                    let versions = versions.map_err(|cause| RewriteError::in_region(&region.location, cause))?;
                    let mut boundary = self.boundary(model, settings);
                    boundary.stem.extend((rank > 0).then(|| format!("_model{}", rank + 1)));
                    changes.push(RegionChange { boundary, versions, probe: probe.take() });
                    sections.push((region.name.clone(), steps.clone()));
                }
                if probe.is_some() {
                    changes.push(RegionChange {
                        boundary: self.boundary(region, settings),
                        versions: Vec::new(),
                        probe,
                    });
                }
            }
            if changes.is_empty() && recipe.functions.is_empty() && recipe.exports.is_empty() {
                return Ok((self.source().to_vec(), Vec::new()));
            }
            let Recipe { functions, exports, .. } = recipe.clone();
            let recipe = Recipe { functions, exports, ..self.recipe(settings, sections) };
            let (mut edits, remarks) = boundary::edits(&self.unit, &changes, &recipe, &self.exports, settings)?;
            edits.epilogue += &epilogue;
            Ok((self.unit.splice(&edits), remarks))
        })
        .map_err(Error::Recipe)
    }

    /// The lists of steps for each region. Its sections that assume the same are concatenated.
    fn steps_by_region(&self, recipe: &Recipe, settings: Settings) -> Result<Vec<Vec<Vec<Step>>>, Error> {
        let mut numbers: HashMap<_, _> = self.regions.iter().map(Region::name).zip(0..).collect();
        let mut claims = HashMap::new();
        for (name, steps) in &recipe.sections {
            let Some(name) = name.as_ref().or(self.only_region(steps, settings).map(Region::name)) else { continue };
            for stamp in
                steps.iter().filter_map(|step| if let Step::Source(stamp) = step { Some(*stamp) } else { None })
            {
                // Two nests may have been alike, and only one be left.
                let is_free = |number: &usize| *claims.entry(*number).or_insert(name) == name;
                numbers
                    .insert(name, self.region_with_stamp(name, stamp).filter(is_free).ok_or_else(|| self.stale(name))?);
            }
        }
        let mut all = vec![Vec::<Vec<Step>>::new(); self.regions.len()];
        for (name, steps) in &recipe.sections {
            let name = name.as_ref().or(self.only_region(steps, settings).map(Region::name));
            let name = name.ok_or_else(|| RewriteError::RegionNotNamed { known: self.region_names() })?;
            let number = *numbers.get(name).ok_or_else(|| RewriteError::UnknownRegion {
                name: name.clone(),
                known: self.region_names(),
                causes: self.causes_in(name),
            })?;
            match all[number].iter_mut().find(|known| assumptions_in(known) == assumptions_in(steps)) {
                Some(known) => known.extend(steps.iter().filter(|step| !matches!(step, Step::Assume(_))).cloned()),
                None => all[number].push(steps.clone()),
            }
        }
        let named: Vec<_> =
            self.regions.iter().zip(&all).filter_map(|(it, steps)| steps.first().and(Some(it))).collect();
        for later in named.iter().filter(|region| region.is_later()) {
            if let Some(other) = named.iter().find(|other| other.is_first() && other.overlaps(later.found.span)) {
                return Err(RewriteError::OverlappingRegions(other.name.clone(), later.name.clone()).into());
            }
        }
        Ok(all)
    }

    /// The region that steps need not name: the only one that is listed, those across calls and in callees apart.
    /// Recipes from releases that found a smaller one still mean that, so it comes first if the steps apply to it.
    fn only_region(&self, steps: &[Step], settings: Settings) -> Option<&Region> {
        let rank = |region: &Region| (region.is_of_callee(), region.spans_calls());
        let best = self.regions.iter().map(rank).min()?;
        let first: Vec<_> = self.regions.iter().filter(|region| region.is_first() && rank(region) == best).collect();
        let listed: Vec<_> = self.regions().iter().filter(|region| rank(region) == best).collect();
        let applies = |region: &Region| {
            let schedule = |steps: &[Step]| region.schedule(Schedule::build, steps, settings);
            with_deep_stack(|| Version::all(region.kernel(), steps, schedule).is_ok())
        };
        match (first.as_slice(), listed.as_slice()) {
            (&[only], &[listed]) if listed.is_later() => {
                let is_better_model = listed.found.span == only.found.span && applies(listed);
                Some(if is_better_model || !applies(only) { listed } else { only })
            }
            (&[only], _) | (_, &[only]) => Some(only),
            _ => None,
        }
    }

    fn region_numbered(&self, number: usize) -> Result<&Region, RewriteError> {
        self.regions.get(number).ok_or(RewriteError::UnknownRegionNumber(number))
    }

    fn region_names(&self) -> Vec<String> {
        self.regions().iter().map(|region| region.name.to_string()).collect()
    }

    /// Finds a region by its stamp, since its name changes when a nest before it in its function comes or goes.
    fn region_with_stamp(&self, name: &RegionName, stamp: Stamp) -> Option<usize> {
        let regions = self.regions.iter().enumerate();
        let alike = regions.filter(|(_, region)| region.name.function == name.function && region.stamp == stamp);
        alike.min_by_key(|(_, region)| region.name != *name).map(|(number, _)| number)
    }

    fn stale(&self, name: &RegionName) -> Error {
        if let Some(region) = self.regions.iter().find(|region| region.name == *name) {
            let helpers = if region.kernel().helpers.is_empty() { "" } else { ", or a function that it calls," };
            return Error::Stale {
                place: region.location.to_string(),
                cause: format!("`{name}`{helpers} is not the code that was tuned"),
                help: "run `nestune tune` again; or, to try the old steps on the new code, delete the `source` clause",
            };
        }
        let causes = self.causes_in(name);
        Error::Stale {
            place: self.file.clone(),
            cause: format!("there is no region `{name}` now{}{causes}", region_choices(&self.region_names())),
            help: "run `nestune tune` again",
        }
    }

    /// Why nests in a region's function were left alone, a line each.
    fn causes_in(&self, name: &RegionName) -> String {
        let declined = self.declined.iter().filter(|it| it.function == name.function);
        declined.map(|it| format!("\n  {}: {}", it.location, it.cause)).collect()
    }

    fn boundary<'a>(&'a self, region: &'a Region, settings: Settings) -> Boundary<'a> {
        let mut build_checks = region.build_checks.for_code(region.mode(settings.fp) == Fp::Exact, self.unit.prefix());
        build_checks.conditions.extend(region.found.semantics.build_checks(&self.unit, region.kernel(), settings.fp));
        Boundary {
            unit: &self.unit,
            kernel: region.kernel(),
            exits: &region.found.exits,
            span: region.found.span,
            has_openmp: region.found.has_openmp,
            spans_calls: region.spans_calls(),
            build_checks,
            stem: format!("{}{}_{}", self.unit.prefix(), region.name.function, region.name.ordinal),
        }
    }
}

fn require_functions(unit: &Unit, selection: &Selection) -> Result<(), Error> {
    let Selection::Functions(names) = selection else { return Ok(()) };
    let parsed = unit.functions.iter().filter(|function| function.in_main_file).map(|function| &function.name);
    let known: Vec<_> = parsed.chain(unit.unparsed().iter().map(|function| &function.name)).cloned().collect();
    match names.iter().find(|name| !known.contains(name)) {
        Some(name) => Err(Error::UnknownFunction { name: name.clone(), known }),
        None => Ok(()),
    }
}

/// Declines a region whose floating-point freedoms come from a pragma in the including file. No macro shows a pragma,
/// so the added code could not detect a unit that lacks it.
fn require_own_freedoms(unit: &Unit, found: &ModelledRegion) -> Result<(), RegionError> {
    let takes_freedoms = found.kernel.has_floating_point() && found.semantics.original.mode() != Fp::Exact;
    match unit.includers_pragma(found.span.start).filter(|_| takes_freedoms) {
        Some(pragma) => Err(RegionError::IncludersPragma(pragma.to_string())),
        None => Ok(()),
    }
}

impl Region {
    fn new(
        name: RegionName,
        location: Location,
        found: ModelledRegion,
        build_checks: Result<BuildChecks, RegionError>,
        stamp: Stamp,
    ) -> Result<Self, RegionError> {
        let build_checks = build_checks?;
        boundary::check(&found.kernel)?;
        let (kernel, dependences) =
            with_query_budget(DEPENDENCE_QUERY_BUDGET, || found.kernel.with_enabling_rewrites())
                .ok_or(RegionError::DependencesTooComplex)?;
        let (assumed, checked_helpers) = (Vec::new(), kernel.helpers.clone());
        Ok(Self {
            name,
            location,
            is_one_small_block: kernel.is_one_small_block(),
            found: ModelledRegion { kernel, ..found },
            dependences,
            build_checks,
            stamp,
            assumed,
            checked_helpers,
        })
    }

    fn is_later(&self) -> bool {
        self.found.edition == Edition::Second
    }

    fn is_first(&self) -> bool {
        self.found.edition == Edition::First
    }

    /// Whether the region takes in the nests of the functions that it calls. Those are regions of their own too.
    pub fn spans_calls(&self) -> bool {
        self.found.edition == Edition::Third
    }

    /// Whether a trial's time is not told apart by its outermost nests.
    pub fn is_timed_whole(&self) -> bool {
        self.spans_calls() || self.is_one_small_block
    }

    /// Whether it is selected only because a selected function calls its own.
    pub fn is_of_callee(&self) -> bool {
        self.found.caller.is_some()
    }

    /// Whether a region across calls does the work of another, wherever it runs.
    pub fn takes_in(&self, other: &Self) -> bool {
        let is_inside = other.overlaps(self.found.span) && other.name != self.name && !other.spans_calls();
        self.spans_calls() && (is_inside || self.kernel().helpers.contains(&other.found.function))
    }

    fn overlaps(&self, other: Span) -> bool {
        self.found.span.start < other.end && other.start < self.found.span.end
    }

    pub fn name(&self) -> &RegionName {
        &self.name
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn kernel(&self) -> &Kernel {
        &self.found.kernel
    }

    pub fn dependence_sets(&self) -> &[Dependence] {
        &self.dependences
    }

    /// The region's loops and numbered statements, a line each.
    pub fn outline(&self) -> Vec<String> {
        self.kernel().outline()
    }

    pub fn dependences(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let described = self.dependences.iter().map(|dependence| self.kernel().describe_dependence(dependence));
        described.filter(|line| seen.insert(line.clone())).collect()
    }

    /// What the guard tests at run time.
    pub fn assumptions(&self) -> Vec<String> {
        self.kernel().assumptions()
    }

    /// The parameters that a `when` clause can name, with their numbers.
    pub fn named_sizes(&self) -> Vec<(usize, String)> {
        boundary::named_sizes(self.kernel()).collect()
    }

    /// The percentage that a `dense` clause tests, from the parameters of a captured call.
    pub fn density(&self, captured: &[(usize, i64)]) -> Option<i64> {
        captured.iter().find(|(number, _)| *number == self.kernel().params.len()).map(|&(_, percent)| percent)
    }

    pub fn has_floating_point(&self) -> bool {
        self.kernel().has_floating_point()
    }

    fn schedule(&self, build: BuildSchedule, steps: &[Step], settings: Settings) -> Result<Schedule, ScheduleError> {
        let mut schedule = build(self.kernel(), &self.dependences, steps, settings)?;
        let Semantics { allowed, inherited, .. } = self.found.semantics;
        (schedule.options.freedom, schedule.options.inherited) = (allowed, inherited);
        Ok(schedule)
    }

    /// The freedom that a floating-point mode gives the region, within the bounds that its source sets.
    pub fn freedom(&self, fp: Fp) -> FpFreedom {
        self.found.semantics.allowed.under(fp)
    }

    /// The least mode that allows [`Self::freedom`].
    pub fn mode(&self, fp: Fp) -> Fp {
        if self.has_floating_point() { self.freedom(fp).mode() } else { Fp::Exact }
    }

    /// The mode that describes what the user's compiler may do to the original. Unless the mode is exact, the
    /// original's results have no fixed bits.
    pub fn original_mode(&self) -> Fp {
        if self.has_floating_point() { self.found.semantics.original.mode() } else { Fp::Exact }
    }

    /// Whether `-ffp-contract=off` leaves the original with fixed bits.
    pub fn can_be_unfused(&self) -> bool {
        self.original_mode() != Fp::Fast && !self.found.semantics.insists_on_fusing
    }

    /// Why a variant's results could not be compared with the original's, if they could not.
    pub fn unverifiable(&self) -> Option<Declined> {
        self.kernel().unverifiable_array().map(|array| Declined {
            function: self.name.function.clone(),
            location: self.location.clone(),
            cause: format!(
                "the elements of `{array}` that it writes are not known before it runs, so results cannot be checked"
            ),
            help: Some("`nestune apply` transforms it, with no timing and no check of its results".into()),
        })
    }

    /// Whether the steps apply and keep the region's meaning.
    pub fn check(&self, steps: &[Step], settings: Settings) -> Result<(), ScheduleError> {
        with_deep_stack(|| Schedule::build(self.kernel(), &self.dependences, steps, settings).map(drop))
    }
}
