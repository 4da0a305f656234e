//! Ties tuned code to the other files whose functions it has inlined.
//!
//! Each such file defines a symbol that is named after its identity, and that says whether the function still means what
//! it did. The tuned code refers to it weakly. So the original calls run if that file is built otherwise, or not linked.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::unique_names::macro_names;
use super::{BoundaryError, support};
use crate::front::{BuildChecks, Edits, Predefined, Unit, UnitIdentity, quote};
use crate::model::Kernel;
use crate::print::wrapped;
use crate::settings::Isa;

/// A function of another file that a region has inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Import<'a> {
    /// The file's path from the main file's folder.
    pub file: &'a str,
    pub function: &'a str,
    pub identity: &'a UnitIdentity,
}

/// The functions that other files may inline, each with the conditions under which it means what it does now.
pub type Exports = BTreeMap<String, BuildChecks>;

fn symbol(function: &str, identity: &UnitIdentity) -> String {
    format!("nestune_{function}_{}", identity.digest)
}

/// The names of a macro and a function. Both tell whether the build starts with the macros of an identity.
fn start_tests(identity: &UnitIdentity) -> [String; 2] {
    [format!("NESTUNE_SAME_START_{}", identity.digest), format!("nestune_same_start_{}", identity.digest)]
}

pub fn of<'a>(unit: &'a Unit, kernel: &'a Kernel) -> impl Iterator<Item = Import<'a>> {
    kernel.helpers.iter().filter_map(|&helper| {
        let other = unit.other_unit_at(unit[helper].span.start)?;
        Some(Import { file: &other.name, function: &unit[helper].name, identity: &other.identity })
    })
}

impl Import<'_> {
    /// The call that says whether the program has the function that was inlined.
    pub(super) fn test(&self, prefix: &str) -> String {
        format!("{prefix}has_{}()", self.function)
    }

    /// The function reads this file's copies of the constants in shared headers, so this file must start as it did too.
    /// The linker's `--wrap` would send the original's calls elsewhere. Under gold a missing symbol is null only if it is
    /// not hidden.
    pub(super) fn definition_of_test(&self, own: &UnitIdentity, prefix: &str) -> String {
        let (function, symbol, [is_defined, is_same]) =
            (self.function, symbol(self.function, self.identity), start_tests(own));
        format!(
            "/* Whether `{function}` is still the one that {} had when it was copied into the code below. */\n\
             #ifdef {is_defined}\n\
             extern int {symbol}(void) __attribute__((__weak__));\n\
             extern void {prefix}wrapper_of_{function}(void) __asm__(\"__wrap_{function}\") __attribute__((__weak__));\n\
             #endif\n\
             static __inline__ int {prefix}has_{function}(void)\n{{\n#ifdef {is_defined}\n    \
             return {is_same}() && {symbol} && {symbol}() && !{prefix}wrapper_of_{function};\n\
             #else\n    return 0;\n#endif\n}}\n\n",
            support::comment_text(self.file)
        )
    }
}

/// The text for the top of a file that imports or exports. Only there can the macros of the command line be told apart.
pub(super) fn opening(unit: &Unit, identity: &UnitIdentity, exported: &[String]) -> String {
    let (nt, [is_defined, is_same]) = (unit.prefix().to_ascii_uppercase(), start_tests(identity));
    let (mut tests, mut values) = (vec!["defined __ELF__".to_owned()], Vec::new());
    for (name, state) in &identity.macros {
        tests.push(format!("{}defined {name}", if state.is_some() { "" } else { "!" }));
        if let Some(Predefined::Text(text)) = state {
            values.push(format!("{nt}EXPANDS_TO({name}, {})", quote(text.as_bytes())));
        }
    }
    tests.extend(exported.iter().map(|name| format!("!defined {name}")));
    let tests: Vec<_> = tests.chunks(3).map(|line| line.join(" && ")).collect();
    wrapped(&format!(
        "/* Code that is copied between files runs only if their builds start with the same macros as when it was tuned. */\n\
         #if {} \\\n    && {}\n#define {is_defined}\n\
         #define {nt}AS_TEXT(...) #__VA_ARGS__\n\
         #define {nt}EXPANDS_TO(name, text) (__builtin_strcmp({nt}AS_TEXT(name), text) == 0)\n\
         static __inline__ __attribute__((__unused__)) int {is_same}(void)\n{{\n    return {};\n}}\n\
         #undef {nt}AS_TEXT\n#undef {nt}EXPANDS_TO\n#endif\n",
        support::build_test(unit, Isa::Portable),
        tests.join(" \\\n    && "),
        values.join("\n        && ")
    ))
}

/// Adds the symbols at the end of the file, where all that the functions use is declared.
pub(super) fn export(
    unit: &Unit,
    identity: &UnitIdentity,
    functions: &[String],
    known: &Exports,
    edits: &mut Edits,
) -> Result<(), BoundaryError> {
    let ([is_defined, is_same], mut text) = (start_tests(identity), String::new());
    for name in functions {
        let checks = known.get(name).ok_or_else(|| BoundaryError::UnknownFunction(name.clone()))?;
        let required = |tests: &[String]| match tests {
            [] => String::new(),
            _ => format!("    if (!({}))\n        return 0;\n", tests.join("\n        && ")),
        };
        let suspended = checks.suspended.iter().map(String::as_str).collect();
        let mut body = required(&checks.as_written) + &support::suspending(&suspended, &required(&checks.conditions));
        body.extend(checks.as_in_helpers.iter().map(|(macros, tests)| macros.around(required(tests).trim_end())));
        let symbol = symbol(name, identity);
        let _ = write!(
            text,
            "int {symbol}(void) __attribute__((__weak__, __visibility__(\"hidden\")));\n\
             int {symbol}(void)\n{{\n{}    return {is_same}();\n}}\n",
            body.trim_start_matches('\n')
        );
        let note =
            format!("/* nestune: another file has a tuned copy. If you edit `{name}`, delete {symbol} below. */");
        let head = unit.definitions.iter().find(|it| it.name == *name).and_then(|it| it.head);
        edits.prefaces.extend(head.map(|head| (head, note)));
    }
    let macros = support::macros(unit, &text);
    let undefs: String = macro_names(&macros).map(|name| format!("#undef {name}\n")).collect();
    edits.epilogue += &wrapped(&format!(
        "\n/* These tell other files that their tuned copies of this one's functions may run. */\n\
         #ifdef {is_defined}\n{macros}{text}{undefs}#endif\n"
    ));
    Ok(())
}
