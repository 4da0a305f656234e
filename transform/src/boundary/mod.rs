//! Everything between the user's function and the fast function: arguments, run-time tests and results.
//!
//! A call site fills a struct of arguments and calls an entry function. The entry function tests the processor, and
//! calls the guard and then the fast function. If any of them gives 0, nothing has been written and the original loops
//! run.

mod checks;
mod density;
mod entry;
mod error;
mod exits;
mod extremes;
mod framing;
mod gnu89;
mod groups;
mod guard;
pub mod imports;
mod overlap;
mod params;
mod prefaces;
mod probe;
mod rows;
mod scalars;
mod shapes;
mod site;
mod small_calls;
mod support;
mod unique_names;
mod versions;
mod worksharing;

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::ast::{Span, VarId};
use crate::codegen::{self, Generated, MOST_BYTES, Remark};
use crate::front::{BuildChecks, Edits, Unit, UnitIdentity, Wrap};
use crate::ir::identifier;
use crate::model::{ArrayId, Kernel, Memory, Role};
use crate::print::{self, Naming, Purpose, Support};
use crate::recipe::Recipe;
use crate::schedule::Schedule;
use crate::settings::Settings;
pub use error::{BoundaryError, GuardError, VersionError};
pub use exits::{Exits, Jump, MovedPointer, SiteVariable};
pub use probe::observed;
pub use versions::{Version, named_sizes};

/// A region, as the code around it needs to know it.
pub struct Boundary<'a> {
    pub unit: &'a Unit,
    pub kernel: &'a Kernel,
    pub exits: &'a Exits,
    pub span: Span,
    pub has_openmp: bool,
    pub spans_calls: bool,
    /// Constant conditions that hold only if this build means the same as the one analysed.
    pub build_checks: BuildChecks,
    /// The prefix of every name that is defined for this region.
    pub stem: String,
}

/// The function that one schedule of a region becomes.
struct FastFunction {
    text: String,
    /// Arrays whose declarations must be padded, and by how many elements.
    pads: Vec<(VarId, u32)>,
    remarks: Vec<Remark>,
}

/// What to do at one region.
pub struct RegionChange<'a> {
    pub boundary: Boundary<'a>,
    /// The versions to generate. Empty if the region keeps its loops.
    pub versions: Vec<Version>,
    /// The number under which the region reports to the harness.
    pub probe: Option<usize>,
}

impl RegionChange<'_> {
    /// Those that its site must test. A build with probes is linked with the other files as they were analysed.
    fn imports(&self) -> impl Iterator<Item = imports::Import<'_>> {
        imports::of(self.boundary.unit, self.boundary.kernel)
            .filter(|_| self.probe.is_none() && !self.versions.is_empty())
    }
}

/// Says why no guard could make the region safe, if none could.
pub fn check(kernel: &Kernel) -> Result<(), GuardError> {
    if (kernel.model.int, kernel.model.long, kernel.model.pointer) != (4, 8, 8) {
        return Err(GuardError::NotLp64);
    }
    overlap::check(kernel).and_then(|()| scalars::check(kernel))
}

/// The edits that put the changes into the file, and what they leave scalar. `recipe` is recorded in a comment.
pub fn edits(
    unit: &Unit,
    changes: &[RegionChange],
    recipe: &Recipe,
    exports: &imports::Exports,
    settings: Settings,
) -> Result<(Edits, Vec<Remark>), BoundaryError> {
    let (mut edits, mut remarks) = (Edits::default(), Vec::new());
    let mut comment = format!("/* nestune recipe: {recipe} */\n");
    let is_linked = !recipe.exports.is_empty() || changes.iter().any(|change| change.imports().next().is_some());
    let identity = is_linked.then(|| unit.identity()).transpose()?;
    if let Some(identity) = &identity {
        let text = std::mem::take(&mut comment) + &imports::opening(unit, identity, &recipe.exports);
        edits.support.push((unit.spot_before(0), text));
    }
    if let Some(identity) = identity.as_ref().filter(|_| !recipe.exports.is_empty()) {
        imports::export(unit, identity, &recipe.exports, exports, &mut edits)?;
    }
    for group in groups::of(unit, changes, &recipe.functions)? {
        let mut added = additions(unit, &group.changes, identity.as_ref(), settings)?;
        for &(function, head, flags) in &group.functions {
            added.prefaces.extend(prefaces::prefaces(unit, function, head, flags, settings.fp)?);
        }
        if !added.wraps.is_empty() {
            comment += support::floating_point_note(settings.fp);
        }
        let text = framing::framed(unit, group.placement.as_ref(), &mut added, settings);
        edits.support.push((group.spot, format!("\n{}{text}", std::mem::take(&mut comment))));
        edits.wraps.extend(added.wraps);
        edits.prefaces.extend(added.prefaces);
        edits.pads.extend(added.pads);
        remarks.extend(added.remarks);
    }
    // Of two pads for one array, the larger stays.
    edits.pads.sort_by_key(|&(array, elements)| (array, std::cmp::Reverse(elements)));
    edits.pads.dedup_by_key(|(array, _)| *array);
    Ok((edits, sorted_remarks(remarks)))
}

/// The remarks by their lines, each once, though several versions may have it.
pub fn sorted_remarks(mut remarks: Vec<Remark>) -> Vec<Remark> {
    remarks.sort();
    remarks.dedup();
    remarks
}

/// The text for some functions that share their support code, before it is framed.
#[derive(Default)]
struct Additions {
    /// The macros that the wraps use.
    macros: String,
    definitions: String,
    wraps: Vec<Wrap>,
    prefaces: Vec<(usize, String)>,
    pads: Vec<(VarId, u32)>,
    remarks: Vec<Remark>,
}

fn additions(
    unit: &Unit,
    changes: &[&RegionChange],
    identity: Option<&UnitIdentity>,
    settings: Settings,
) -> Result<Additions, BoundaryError> {
    let (support, mut edits) = (Support::new(unit.prefix(), settings), Additions::default());
    if changes.is_empty() {
        return Ok(edits);
    }
    let imports = changes.iter().flat_map(|change| change.imports());
    let tests: BTreeSet<_> = imports.filter_map(|it| Some(it.definition_of_test(identity?, unit.prefix()))).collect();
    let mut functions = String::from_iter(tests);
    for change in changes {
        let boundary = &change.boundary;
        let site = boundary.site(change, &support);
        let limits_cost = change.versions.iter().any(|version| version.schedule.options.least_iterations > 0);
        functions += &(boundary.arguments() + &site.functions + &boundary.guard(limits_cost, &support));
        for (number, version) in change.versions.iter().enumerate() {
            let fast = boundary.fast(number, &version.schedule, Purpose::Output, &support)?;
            functions += &fast.text;
            edits.pads.extend(fast.pads);
            edits.remarks.extend(fast.remarks);
        }
        let is_sampled = change.versions.iter().any(|version| version.schedule.options.least_density.is_some());
        match boundary.density(&support).filter(|_| is_sampled || change.probe.is_some()) {
            Some(density) => functions += &density,
            None if is_sampled => {
                return Err(BoundaryError::NothingToSample(unit.locate(boundary.span)));
            }
            None => {}
        }
        functions.extend(boundary.entry(&change.versions, &support));
        functions.extend(change.probe.map(|_| boundary.report(&support)));
        let is_fallback = edits.wraps.last().is_some_and(|earlier| earlier.span == site.wrap.span);
        let holds = |other: Span| other != boundary.span && boundary.span.holds(other);
        let wrap = if changes.iter().any(|other| holds(other.boundary.span)) {
            site::around_another(site.wrap)
        } else {
            site.wrap
        };
        edits.wraps.push(if is_fallback { site::inside_another(wrap) } else { wrap });
    }

    let sites: String = edits.wraps.iter().map(|wrap| wrap.before.as_str()).collect();
    let macros = support::macros(unit, &sites);
    let helpers = support::helpers(unit.prefix(), &format!("{macros}{functions}{sites}"));
    let probes = if changes.iter().any(|change| change.probe.is_some()) { probe::DECLARATIONS } else { "" };
    let definitions = support::shielded(unit, &format!("{probes}{helpers}{}\n{functions}", support.text()));
    Ok(Additions { macros, definitions, ..edits })
}

impl Boundary<'_> {
    /// A file of its own that exports the fast function, to be timed on arguments that a probe has captured.
    pub fn trial(
        &self,
        schedule: &Schedule,
        settings: Settings,
        changed: Option<(usize, i64)>,
    ) -> Result<String, BoundaryError> {
        let support = Support::new(self.unit.prefix(), settings);
        let (nt, name) = (self.unit.prefix(), self.fast_name(0));
        let code = self.arguments() + &self.fast(0, schedule, Purpose::Trial, &support)?.text;
        // The user's flags may define macros.
        let code = support::shielded(self.unit, &format!("{}{}\n{code}", support::helpers(nt, &code), support.text()));
        let arguments = self.name("arguments");
        let change = changed.map_or(String::new(), |(number, value)| format!("    {nt}own.{nt}p{number} = {value};\n"));
        Ok(format!(
            "{code}\n__attribute__((__visibility__(\"default\")))\n\
             int nestune_trial(const void *{nt}call, void (*{nt}lap)(int))\n{{\n    \
             struct {arguments} {nt}own = *(const struct {arguments} *){nt}call;\n\
             {change}    return {name}(&{nt}own, {nt}lap);\n}}\n"
        ))
    }

    fn name(&self, part: &str) -> String {
        format!("{}_{part}", self.stem)
    }

    fn in_memory(&self) -> impl Iterator<Item = (ArrayId, &Memory)> {
        in_memory(self.kernel)
    }

    /// The struct that carries a call.
    fn arguments(&self) -> String {
        let nt = self.unit.prefix();
        let mut text = format!("struct {} {{\n", self.name("arguments"));
        let mut member = |declaration: String, meaning: &str| {
            let _ = writeln!(text, "    {declaration}; /* {} */", support::comment_text(meaning));
        };
        for (number, param) in self.kernel.params.iter().enumerate() {
            if param.role != Role::Unused {
                member(format!("{} {nt}p{number}", param.ty.spelling()), &param.name);
            }
        }
        self.in_memory().for_each(|(array, _)| member(format!("void *{nt}a{}", array.0), &self.kernel[array].name));
        for number in overlap::tested_preloads(self.kernel) {
            member(format!("{nt}span {nt}w{number}"), &format!("where {} is", self.kernel.guard.preloaded[number].0));
        }
        for (flag, texts) in self.read_flags() {
            member(format!("int {flag}"), &format!("whether the loops read {}", texts.join(", ")));
        }
        text + "};\n\n"
    }

    /// The head of a function of the arguments.
    fn signature(&self, part: &str) -> String {
        format!("int {}(struct {} *{}call)", self.name(part), self.name("arguments"), self.unit.prefix())
    }

    fn fast_name(&self, version: usize) -> String {
        if version == 0 { self.name("fast") } else { self.name(&format!("fast{}", version + 1)) }
    }

    fn fast(
        &self,
        version: usize,
        schedule: &Schedule,
        purpose: Purpose,
        support: &Support,
    ) -> Result<FastFunction, BoundaryError> {
        let (unit, kernel) = (self.unit, self.kernel);
        let located = |cause| BoundaryError::Codegen { location: unit.locate(self.span), cause: Box::new(cause) };
        let Generated { function, frame, pads, remarks } =
            codegen::generate(kernel, schedule, support.settings, purpose, None).map_err(located)?;
        let names = kernel.params.iter().map(|param| &param.name).chain(kernel.arrays.iter().map(|array| &array.name));
        let naming = Naming {
            function: self.fast_name(version),
            arguments: self.name("arguments"),
            users: names
                .chain(kernel.counters.iter().map(|counter| &counter.name))
                .map(|name| identifier(name))
                .collect(),
            is_reserved: &|word| unit.is_macro(word) || crate::front::is_keyword(word),
        };
        let text = print::function(&function, &frame, &naming, support) + "\n";
        if text.len() > MOST_BYTES {
            return Err(located(codegen::Error::TooLarge));
        }
        Ok(FastFunction { text, pads, remarks })
    }

    /// The entry function, which picks a version and runs it. It has no `target` attribute, so it runs on any
    /// processor, and it ends in a tail call.
    fn entry(&self, versions: &[Version], support: &Support) -> Option<String> {
        let (nt, settings, mut functions) = (self.unit.prefix(), support.settings, String::new());
        let mut attempts = Vec::new();
        for (number, version) in versions.iter().enumerate() {
            // The site has tested a lone version's size.
            let own = if versions.len() > 1 { std::slice::from_ref(version) } else { &[] };
            let size_test = self.size_test(&format!("large{}", number + 1), own, support);
            let call = |name: String| format!("{name}({nt}call)");
            let mut tests = version.tests(nt);
            tests.extend(size_test.iter().map(|test| call(self.name(&test.part))));
            // The original would keep a larger team busy.
            tests.extend(self.kernel.has_team.then(|| format!("{nt}max_threads() <= {}", version.schedule.threads())));
            let least_density = version.schedule.options.least_density;
            tests.extend(least_density.map(|least| format!("{} >= {least}", call(self.name("density")))));
            tests.push(call(self.fast_name(number)));
            attempts.push(tests.join(" && "));
            functions.extend(size_test.map(|test| test.text));
        }
        let fast = match &attempts[..] {
            [] => return None,
            [only] => only.clone(),
            several => format!("(({}))", several.join(")\n            || (")),
        };
        let tests: Vec<_> = settings
            .isa
            .cpu_test(settings.fp)
            .into_iter()
            .chain([format!("{}({nt}call)", self.name("guard"))])
            .collect();
        Some(format!(
            "{functions}static __attribute__((__noinline__, __unused__)) {}\n{{\n    return {}\n        ? {fast} : 0;\n}}\n\n",
            self.signature("run"),
            tests.join(" && ").replace(" && ", "\n        && "),
        ))
    }
}

fn in_memory(kernel: &Kernel) -> impl Iterator<Item = (ArrayId, &Memory)> {
    kernel.arrays.iter().enumerate().filter_map(|(number, array)| Some((ArrayId(number), array.memory()?)))
}
