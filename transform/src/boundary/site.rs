//! The text around a region's original loops.

use super::scalars::{Passing, local_scalar, passing};
use super::{Boundary, RegionChange, support};
use crate::ast::BinaryOp;
use crate::front::Wrap;
use crate::geometry::Var;
use crate::model::{ArrayId, ExitValue, LiveOut, Op, Param, Role, Source, Value};
use crate::print::{Formulas, Support};

/// Silences warnings at a call site with a variable that has a value only where it is used. A compiler that sees so in
/// the original loops alone may not see it once they have a guard.
const QUIET_READS: &str = "#pragma GCC diagnostic push\n#ifdef __clang__\n\
    #pragma GCC diagnostic ignored \"-Wuninitialized\"\n#pragma GCC diagnostic ignored \"-Wconditional-uninitialized\"\n\
    #else\n#pragma GCC diagnostic ignored \"-Wmaybe-uninitialized\"\n#endif\n";

/// Makes gcc take a variable for set, with no instruction. It reports a use that it has made up itself, as in strength
/// reduction, at the variable's declaration, which [`QUIET_READS`] does not cover. Under OpenMP the variable may be shared.
fn mark_initialised(variable: &str) -> String {
    format!("#if !defined __clang__ && !defined _OPENMP\n__asm__(\"\" : \"+g\"({variable}));\n#endif\n")
}

/// A site for the calls that another site around it turns away. Its variables hide that one's.
pub fn inside_another(Wrap { span, before, after }: Wrap) -> Wrap {
    let before = format!("#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wshadow\"\n{before}");
    Wrap { span, before, after: after + "\n#pragma GCC diagnostic pop" }
}

/// A site whose original statements hold another.
pub fn around_another(Wrap { span, before, after }: Wrap) -> Wrap {
    let before = before + "\n#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wshadow\"";
    Wrap { span, before, after: format!("#pragma GCC diagnostic pop\n{after}") }
}

pub struct CallSite {
    pub wrap: Wrap,
    /// The definitions of the functions that the call site calls before the guard.
    pub functions: String,
}

/// One of the function's own scalars that the region writes.
pub(super) struct LocalScalar<'a> {
    pub array: ArrayId,
    pub variable: &'a str,
    pub copy: String,
    pub passing: Passing,
}

impl Boundary<'_> {
    pub(super) fn site(&self, change: &RegionChange, support: &Support) -> CallSite {
        match &self.kernel.worksharing {
            Some(construct) => self.worksharing_site(construct, change, support),
            None => self.serial_site(change, support),
        }
    }

    pub(super) fn serial_site(&self, change: &RegionChange, support: &Support) -> CallSite {
        let (nt, scalars) = (self.unit.prefix(), self.scalars());
        let mut prechecks = self.prechecks(support);
        let mut tests = vec![format!("defined {}", support::enabled(self.unit))];
        if !change.versions.is_empty() {
            // Clauses such as `private`, and other threads of a team, give assigned variables another meaning.
            let assigns = !self.kernel.live_outs.is_empty()
                || !self.exits.is_empty()
                || scalars.iter().any(|it| self.kernel[it.array].written);
            let takes_over = !assigns && change.versions.iter().all(|version| version.schedule.is_parallel());
            tests.extend((self.has_openmp && !takes_over).then(|| "!defined _OPENMP".into()));
            tests.extend(self.unit.compiled_conditions(self.span));
        }
        let (mut before, mut after) = ("{\n".to_owned(), "}\n".to_owned());
        if let Some(region) = change.probe {
            let [opening, closing, jumps] = self.caught_exits();
            before += &self.exit_declarations(true);
            before += &(self.probe_start(region, &prechecks, &scalars) + &opening);
            after += &(closing + &self.probe_end(region, &scalars) + &jumps);
        }
        if !change.versions.is_empty() {
            if let Some(size_test) = self.size_test("large", &change.versions, support) {
                prechecks = self.with_early_test(&prechecks, size_test);
            }
            let copies = scalars.iter().filter(|scalar| scalar.passing != Passing::Address);
            let asks_harness = change.probe.map(|_| format!("{nt}is_tuned && ")).unwrap_or_default();
            before += &format!("#if {}\n", tests.join(" && "));
            before += &format!("struct {} {nt}call;\n", self.name("arguments"));
            before.extend(change.probe.is_none().then(|| self.exit_declarations(false)));
            before.extend(copies.map(|scalar| self.copy_declaration(scalar)));
            if prechecks.reads_conditionally() || self.in_memory().any(|(_, memory)| memory.may_be_unset) {
                before += QUIET_READS;
                before.extend(self.kernel.guard.unset_variables.iter().map(|variable| mark_initialised(variable)));
                after += &format!("#if {}\n#pragma GCC diagnostic pop\n#endif\n", tests.join(" && "));
            }
            let imports: String = change.imports().map(|import| import.test(nt) + "\n    && ").collect();
            before += &format!("if ({asks_harness}{imports}{}) {{\n", self.call(&prechecks, &scalars, "run"));
            before.extend(self.results(&scalars, support).iter().map(|line| format!("    {line}\n")));
            before += "} else /* The original loops run if a test fails. */\n#endif\n";
        }
        let wrap = Wrap { span: self.span, before: before + "{", after: after + "}" };
        CallSite { wrap: support::shielded_site(self.unit, wrap, &self.build_checks), functions: prechecks.functions }
    }

    pub(super) fn scalars(&self) -> Vec<LocalScalar<'_>> {
        let scalar = |(array, _)| {
            let variable = local_scalar(self.kernel, array)?;
            let passing = passing(self.kernel, array);
            Some(LocalScalar { array, variable, copy: format!("{}copy{}", self.unit.prefix(), array.0), passing })
        };
        self.in_memory().filter_map(scalar).collect()
    }

    pub(super) fn copy_declaration(&self, scalar: &LocalScalar) -> String {
        format!("{} {};\n", self.kernel[scalar.array].element.spelling(), scalar.copy)
    }

    /// Gives the variables that are read after the region the values that the original would have left.
    fn results(&self, scalars: &[LocalScalar], support: &Support) -> Vec<String> {
        let (nt, kernel) = (self.unit.prefix(), self.kernel);
        let name = |var| match var {
            Var::Param(number) if kernel.params[number as usize].ty.is_float() => format!("{nt}call.{nt}p{number}"),
            // gcc sees through a mere cast, and warns that an unsigned size is never negative.
            Var::Param(number) => format!("(long){{(long){nt}call.{nt}p{number}}}"),
            _ => format!("{var:?}"),
        };
        let formulas = Formulas::new(support, &name);
        let (mut pointers, mut assignments) = (Vec::new(), Vec::new());
        for (number, LiveOut { variable, value }) in kernel.live_outs.iter().enumerate() {
            // Where the loops leave a variable as it was, it may have no value, or another thread may store to it.
            let (change, new) = match value {
                ExitValue::Integer(value) => {
                    let own = |param: &Param| matches!(&param.source, Source::Text(text) if text == variable);
                    let old = (0..).zip(&kernel.params).find(|(_, param)| own(param) && param.role != Role::Unused);
                    let old = old.filter(|&(at, _)| value.mentions_param(at));
                    let old = old.map(|(at, param)| formulas.value(&Value::new(param.ty, Op::Input(at))));
                    let new = formulas.value(value);
                    assignments.push(match old.filter(|_| !value.ty.is_float()) {
                        Some(old) => format!("if ({}) {variable} = {new};", new.binary(BinaryOp::Ne, &old)),
                        None => format!("{variable} = {new};"),
                    });
                    continue;
                }
                ExitValue::Pointer(base, offset) => {
                    let change = (base == variable).then(|| formulas.truth(offset));
                    // The base may be `const` where the variable is not.

                    let moved = format!("{} + ({})", operand(base), formulas.value(offset));
                    (
                        change,
                        if base == variable {
                            moved
                        } else {
                            format!("(__typeof__({variable}))(__UINTPTR_TYPE__)({moved})")
                        },
                    )
                }
                ExitValue::Either(first, second, which) if second == variable => {
                    (Some(formulas.truth(which)), first.clone())
                }
                ExitValue::Either(first, second, which) => {
                    (None, format!("({}) ? {first} : {second}", formulas.truth(which)))
                }
            };
            // One pointer's value may be in terms of another's old one.
            let result = format!("{nt}result{number}");
            match change {
                Some(change) => {
                    pointers.push(format!("__typeof__({variable}) {result} = ({change}) ? {new} : 0;"));
                    assignments.push(format!("if ({change}) {variable} = {result};"));
                }
                None => {
                    pointers.push(format!("__typeof__({variable}) {result} = {new};"));
                    assignments.push(format!("{variable} = {result};"));
                }
            }
        }
        let copies = scalars.iter().filter(|scalar| scalar.passing != Passing::Address && kernel[scalar.array].written);
        let copies = copies.map(|scalar| format!("{} = {};", scalar.variable, scalar.copy));
        // A copy is out of date if the variable's final value is known as a formula.
        let (first, last) = self.exit_results(scalars);
        first.into_iter().chain(pointers).chain(copies).chain(assignments).chain(last).collect()
    }
}

/// A C expression in parentheses, unless it is a plain name or a member of one.
pub(super) fn operand(text: &str) -> String {
    let is_plain = text.replace("->", ".").chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter));
    if is_plain { text.into() } else { format!("({text})") }
}
