//! Ties tuned code to the other files whose functions it has inlined.
//!
//! Each such file defines a symbol that is named after its identity, but only in a build that starts with the same macros.
//! The tuned code refers to it weakly. So the original calls run if that file is edited, built otherwise, or not linked.

use std::fmt::Write;

use super::{BoundaryError, support};
use crate::front::{Predefined, Unit, UnitIdentity, quote};
use crate::model::Kernel;
use crate::print::wrapped;
use crate::settings::Isa;

const ATTRIBUTES: &str = "__attribute__((__weak__, __visibility__(\"hidden\")))";

/// A function of another file that a region has inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Import<'a> {
    /// The file's path from the main file's folder.
    pub file: &'a str,
    pub function: &'a str,
    pub identity: &'a UnitIdentity,
}

fn symbol(function: &str, identity: &UnitIdentity) -> String {
    format!("nestune_{function}_{}", identity.digest)
}

pub fn of<'a>(unit: &'a Unit, kernel: &'a Kernel) -> impl Iterator<Item = Import<'a>> {
    kernel.helpers.iter().filter_map(|&helper| {
        let other = unit.exporter(helper)?;
        Some(Import { file: &other.name, function: &unit[helper].name, identity: &other.identity })
    })
}

impl Import<'_> {
    /// The call that says whether the program has the function that was inlined.
    pub(super) fn test(&self, prefix: &str) -> String {
        format!("{prefix}has_{}()", self.function)
    }

    /// The linker's `--wrap` would send the original's calls elsewhere.
    pub(super) fn definition_of_test(&self, prefix: &str) -> String {
        let (function, symbol) = (self.function, symbol(self.function, self.identity));
        format!(
            "/* Whether `{function}` is still the one that {} had when it was copied into the code below. */\n\
             #ifdef __ELF__\n\
             extern int {symbol}(void) {ATTRIBUTES};\n\
             extern void {prefix}wrapper_of_{function}(void) __asm__(\"__wrap_{function}\") __attribute__((__weak__));\n\
             #endif\n\
             static __inline__ int {prefix}has_{function}(void)\n{{\n\
             #ifdef __ELF__\n    return {symbol} && {symbol}() && !{prefix}wrapper_of_{function};\n\
             #else\n    return 0;\n#endif\n}}\n\n",
            support::comment_text(self.file)
        )
    }
}

/// The text for the top of a file whose functions other files have inlined.
pub fn exports(unit: &Unit, functions: &[String]) -> Result<String, BoundaryError> {
    let is_exported = |name: &String| {
        let mut own =
            unit.functions.iter().filter(|it| it.name == *name && unit.other_unit_at(it.span.start).is_none());
        own.any(|function| unit.linkage(function).is_some_and(|linkage| !linkage.is_static))
    };
    if let Some(name) = functions.iter().find(|name| unit.is_included() || !is_exported(name)) {
        return Err(BoundaryError::NotExportable(name.clone()));
    }
    let (identity, nt) = (unit.identity()?, unit.prefix().to_ascii_uppercase());
    let (mut tests, mut values) = (vec!["defined __ELF__".to_owned()], Vec::new());
    for (name, state) in identity.macros.iter().map(|(name, state)| (name, state.as_ref())) {
        tests.push(format!("{}defined {name}", if state.is_some() { "" } else { "!" }));
        if let Some(Predefined::Text(text)) = state {
            values.push(format!("{nt}EXPANDS_TO({name}, {})", quote(text.as_bytes())));
        }
    }
    tests.extend(functions.iter().map(|name| format!("!defined {name}")));
    let tests: Vec<_> = tests.chunks(3).map(|line| line.join(" && ")).collect();
    let mut text = format!(
        "/* Other files have tuned copies of functions of this one, which they run only if these symbols are defined.\n   \
         Delete this block if you edit one of those functions. */\n#if {} \\\n    && {}\n",
        support::build_test(unit, Isa::Portable),
        tests.join(" \\\n    && ")
    );
    let (has_values, same) =
        (!values.is_empty(), if values.is_empty() { "1".into() } else { values.join("\n        && ") });
    if has_values {
        let _ = writeln!(text, "#define {nt}AS_TEXT(...) #__VA_ARGS__");
        let _ = writeln!(text, "#define {nt}EXPANDS_TO(name, text) (__builtin_strcmp({nt}AS_TEXT(name), text) == 0)");
    }
    for symbol in functions.iter().map(|name| symbol(name, &identity)) {
        let _ = writeln!(text, "int {symbol}(void) {ATTRIBUTES};\nint {symbol}(void)\n{{\n    return {same};\n}}");
    }
    text.extend(has_values.then(|| format!("#undef {nt}AS_TEXT\n#undef {nt}EXPANDS_TO\n")));
    Ok(wrapped(&(text + "#endif\n")))
}
