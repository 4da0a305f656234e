//! The text around a region's original loops.

use std::collections::BTreeSet;

use super::scalars::{Passing, local_scalar, passing};
use super::{Boundary, Change, overlap, support};
use crate::emit::{Formulas, Support};
use crate::front::Wrap;
use crate::geometry::Var;
use crate::model::{ArrayId, Entry, Final, Role, Source};

pub struct Site {
    pub wrap: Wrap,
    /// What it calls before the guard.
    pub functions: String,
}

/// One of the function's own scalars that the region writes.
pub(super) struct Scalar<'a> {
    pub array: ArrayId,
    pub variable: &'a str,
    pub copy: String,
    pub passing: Passing,
}

/// The conditions that lead up to a call, and the parameters that they have filled in.
#[derive(Default)]
pub(super) struct Approach {
    conditions: Vec<String>,
    filled: BTreeSet<usize>,
    functions: String,
}

impl Boundary<'_> {
    pub(super) fn site(&self, change: &Change, support: &Support) -> Site {
        let (nt, scalars) = (self.unit.prefix(), self.scalars());
        let approach = self.approach(&scalars, support);
        let mut tests = vec![format!("defined {}", support::enabled(self.unit))];
        if !change.versions.is_empty() {
            let is_parallel = change.versions.iter().all(|version| version.schedule.is_parallel());
            tests.extend((self.has_openmp && !is_parallel).then(|| "!defined _OPENMP".into()));
            tests.extend(self.unit.compiled_conditions(self.span));
        }
        let (mut before, mut after) = ("{\n".to_owned(), "}\n".to_owned());
        if let Some(region) = change.probe {
            before += &self.probe_start(region, &approach, &scalars);
            after += &self.probe_end(region, &scalars);
        }
        if !change.versions.is_empty() {
            let copies = scalars.iter().filter(|scalar| scalar.passing != Passing::Address);
            let asks_harness = change.probe.map(|_| format!("{nt}is_tuned && ")).unwrap_or_default();
            before += &format!("#if {}\n", tests.join(" && "));
            before += &format!("struct {} {nt}call;\n", self.name("arguments"));
            before.extend(copies.map(|scalar| self.copy_declaration(scalar)));
            before += &format!("if ({asks_harness}{}) {{\n", self.call(&approach, &scalars, "run"));
            before.extend(self.results(&scalars, support).iter().map(|line| format!("    {line}\n")));
            before += "} else /* The original loops run if a test fails. */\n#endif\n";
        }
        Site { wrap: Wrap { span: self.span, before: before + "{", after: after + "}" }, functions: approach.functions }
    }

    fn scalars(&self) -> Vec<Scalar<'_>> {
        let scalar = |(array, _)| {
            let variable = local_scalar(self.kernel, array)?;
            let passing = passing(self.kernel, array, self.unit.is_better_copied(variable, self.span));
            Some(Scalar { array, variable, copy: format!("{}copy{}", self.unit.prefix(), array.0), passing })
        };
        self.in_memory().filter_map(scalar).collect()
    }

    pub(super) fn copy_declaration(&self, scalar: &Scalar) -> String {
        format!("{} {};\n", self.kernel[scalar.array].element.spelling(), scalar.copy)
    }

    fn approach(&self, scalars: &[Scalar], support: &Support) -> Approach {
        let (kernel, guard) = (self.kernel, &self.kernel.guard);
        let mut approach = Approach::default();
        let mut seen = BTreeSet::new();
        approach
            .conditions
            .extend(guard.build.iter().chain(self.build_checks).filter(|&test| seen.insert(test)).cloned());
        // A variable that only the loops' bodies read may have no value unless they run.
        let reads_data = kernel.params.iter().any(|param| param.role == Role::Data) || !scalars.is_empty();
        let runs = Entry::Holds(guard.runs.clone());
        let last = (reads_data && !guard.entry.contains(&runs)).then_some(&runs);
        for (number, entry) in (1..).zip(guard.entry.iter().chain(last)) {
            match entry {
                Entry::NotNull(pointer) => approach.conditions.push(format!("({pointer}) != 0")),
                Entry::Holds(set) if set.constraints().is_empty() => {}
                Entry::Holds(set) => {
                    let part = format!("reaches{number}");
                    let test = self.membership_test(&part, set, support);
                    let fresh = test.inputs.into_iter().filter(|&param| approach.filled.insert(param));
                    let assignments = fresh.filter_map(|param| self.param_assignment(param)).collect();
                    approach.conditions.push(self.after_assignments(assignments, &part));
                    approach.functions += &test.text;
                }
            }
        }
        approach
    }

    fn param_assignment(&self, number: usize) -> Option<String> {
        let (nt, param) = (self.unit.prefix(), &self.kernel.params[number]);
        let Source::Text(text) = &param.source else { return None };
        // The cast keeps a rebuild with other types, which never gets here, free of warnings.
        (param.role != Role::Unused)
            .then(|| format!("{nt}call.{nt}p{number} = ({}){}", param.ty.spelling(), operand(text)))
    }

    fn after_assignments(&self, mut assignments: Vec<String>, part: &str) -> String {
        assignments.push(format!("{}(&{}call)", self.name(part), self.unit.prefix()));
        format!("({})", assignments.join(",\n        "))
    }

    /// A condition that fills in the arguments where that is safe, and calls one of the region's functions.
    pub(super) fn call(&self, approach: &Approach, scalars: &[Scalar], part: &str) -> String {
        let nt = self.unit.prefix();
        let params = (0..self.kernel.params.len()).filter(|number| !approach.filled.contains(number));
        let mut assignments: Vec<_> = params.filter_map(|number| self.param_assignment(number)).collect();
        for (array, memory) in self.in_memory() {
            let member = format!("{nt}call.{nt}a{}", array.0);
            match scalars.iter().find(|scalar| scalar.array == array && scalar.passing != Passing::Address) {
                Some(Scalar { variable, copy, passing, .. }) => {
                    assignments.extend((*passing == Passing::CopyInAndOut).then(|| format!("{copy} = {variable}")));
                    assignments.push(format!("{member} = &{copy}"));
                }
                None => {
                    let cast = if memory.is_const { "(void *)(unsigned long)" } else { "(void *)" };
                    assignments.push(format!("{member} = {cast}{}", operand(&memory.address)));
                }
            }
        }
        for number in overlap::exposed_watches(self.kernel) {
            let place = &self.kernel.guard.watched[number].0;
            assignments.push(format!("{nt}call.{nt}w{number} = {}SPAN({place})", nt.to_ascii_uppercase()));
        }
        let last = self.after_assignments(assignments, part);
        approach.conditions.iter().map(|condition| format!("{condition}\n    && ")).chain([last]).collect()
    }

    /// Gives the variables that are read after the region the values that the original would have left.
    fn results(&self, scalars: &[Scalar], support: &Support) -> Vec<String> {
        let (nt, kernel) = (self.unit.prefix(), self.kernel);
        let name = |var| match var {
            Var::Param(number) if kernel.params[number as usize].ty.is_float() => format!("{nt}call.{nt}p{number}"),
            // gcc sees through a mere cast, and warns that an unsigned size is never negative.
            Var::Param(number) => format!("(long){{(long){nt}call.{nt}p{number}}}"),
            _ => format!("{var:?}"),
        };
        let formulas = Formulas::new(support, &name);
        let (mut pointers, mut assignments) = (Vec::new(), Vec::new());
        for (number, outcome) in kernel.results.iter().enumerate() {
            let variable = &outcome.variable;
            let pointer = match &outcome.value {
                Final::Integer(value) => {
                    assignments.push(format!("{variable} = {};", formulas.value(value)));
                    continue;
                }
                Final::Pointer(base, offset) => format!("{} + ({})", operand(base), formulas.value(offset)),
                Final::Either(first, second, which) => format!("({}) ? {first} : {second}", formulas.truth(which)),
            };
            // One pointer's value may be in terms of another's old one.
            pointers.push(format!("__typeof__({variable}) {nt}result{number} = {pointer};"));
            assignments.push(format!("{variable} = {nt}result{number};"));
        }
        let copies = scalars.iter().filter(|scalar| scalar.passing != Passing::Address && kernel[scalar.array].written);
        let copies = copies.map(|scalar| format!("{} = {};", scalar.variable, scalar.copy));
        // A copy is out of date if the variable's final value is known as a formula.
        pointers.into_iter().chain(copies).chain(assignments).collect()
    }
}

/// In parentheses, unless it is a plain name or a member of one.
fn operand(text: &str) -> String {
    let is_plain = text.replace("->", ".").chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter));
    if is_plain { text.into() } else { format!("({text})") }
}
