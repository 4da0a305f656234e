//! The text at file scope that all regions share.
//!
//! Scratch memory is in slots that the tuned file maps itself. `malloc` is not safe in a signal handler and leaks under
//! `longjmp`, the stack may be small, and one static buffer would serve only one thread. A slot's owner is a stack
//! frame, so a jump needs no clean-up.

use std::collections::BTreeSet;

use super::gnu89;
use crate::front::{AS_IN_HELPER, AS_WRITTEN, BuildChecks, TYPE_WORDS, Unit, Wrap, words};
use crate::settings::{Fp, Isa};

/// Definitions, one to a paragraph, each after those that it uses.
const HELPERS: &str = include_str!("helpers.c");

/// Matters of style that a build may have made errors. Only the last two are in `-Wall` or `-Wextra`: split over its
/// arms, `(c ? a : b) < b` compares `b` with itself, and a local that is now `const` may fold and narrow an operand.
const STYLE_WARNINGS: [&str; 14] = [
    "aggregate-return",
    "c++-compat",
    "cast-align",
    "cast-qual",
    "conversion",
    "declaration-after-statement",
    "double-promotion",
    "float-equal",
    "padded",
    "pedantic",
    "shadow",
    "sign-conversion",
    "tautological-compare",
    "type-limits",
];

pub fn mentions(text: &str, name: &str) -> bool {
    words(text).any(|word| word == name)
}

/// The helpers that `code` needs.
pub fn helpers(prefix: &str, code: &str) -> String {
    let mut used: BTreeSet<String> = words(code).map(String::from).collect();
    let mut text = String::new();
    for helper in HELPERS.trim_end().rsplit("\n\n") {
        let helper = renamed(helper, prefix);
        if defined_name(&helper).is_some_and(|name| used.contains(name)) {
            used.extend(words(&helper).map(String::from));
            text = format!("{helper}\n\n{text}");
        }
    }
    text
}

/// Whether the fixed helpers have this name in them.
pub fn is_helper(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| mentions(HELPERS, &format!("nt_{rest}")))
}

fn renamed(helper: &str, prefix: &str) -> String {
    let pieces = helper.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    pieces.map(|piece| piece.strip_prefix("nt_").map_or(piece.to_owned(), |rest| format!("{prefix}{rest}"))).collect()
}

fn defined_name(helper: &str) -> Option<&str> {
    let line = helper.lines().find(|line| !line.starts_with("/*"))?;
    words(line.split('(').next()?).last()
}

/// The macros that the sites use.
pub fn macros(unit: &Unit, sites: &str) -> String {
    let (nt, upper) = (unit.prefix(), unit.prefix().to_ascii_uppercase());
    let mut all = unit.site_macros();
    all.push(format!("#define {upper}SPAN(place) {nt}span_at((unsigned long)&(place), sizeof(place))\n"));
    let mut text = String::new();
    for definition in all.iter().rev() {
        let name = words(definition).skip_while(|word| *word != "define").nth(1);
        if name.is_some_and(|name| mentions(sites, name) || mentions(&text, name)) {
            text = format!("{definition}{text}");
        }
    }
    text
}

/// For `#if`: whether a build can compile the added code, and gives C's types the meaning that they had here.
pub fn build_test(unit: &Unit, isa: Isa) -> String {
    let char_test = if unit.model.char_is_signed { "!defined" } else { "defined" };
    let plain = TYPE_WORDS.iter().filter(|word| !unit.is_macro(word)).map(|word| format!("!defined {word}"));
    let plain: Vec<_> = plain.collect();
    let language = if unit.is_c89() {
        "!defined __STRICT_ANSI__ && !defined __cplusplus"
    } else {
        "defined __STDC_VERSION__ && __STDC_VERSION__ >= 199901L"
    };
    let mut tests = vec![
        format!("defined __GNUC__ && {language}"),
        "(defined __clang__ || __GNUC__ >= 9)".into(),
        format!("{char_test} __CHAR_UNSIGNED__ && (__FLT_EVAL_METHOD__ == 0 || __FLT_EVAL_METHOD__ == 16)"),
        "(!defined __x86_64__ || defined __SSE2__) && (!defined __aarch64__ || defined __ARM_FP)".into(),
    ];
    tests.extend(plain.chunks(4).map(|line| line.join(" && ")).chain(isa.build_test().map(String::from)));
    tests.join(" \\\n    && ")
}

/// `text`, with these macros out of force. Testing each keeps `-Wunused-macros` quiet.
pub fn suspending(macros: &BTreeSet<&str>, text: &str) -> String {
    let pushes =
        macros.iter().map(|name| format!("#pragma push_macro(\"{name}\")\n#ifdef {name}\n#undef {name}\n#endif\n"));
    let pops = macros.iter().map(|name| format!("#pragma pop_macro(\"{name}\")\n"));
    pushes.chain([format!("{}\n", text.trim_end_matches('\n'))]).chain(pops).collect()
}

/// Keeps the names at a site, which the preprocessor has expanded already, from being expanded again.
pub fn shielded_site(unit: &Unit, wrap: Wrap, checks: &BuildChecks) -> Wrap {
    if checks.suspended.is_empty() && checks.as_in_helpers.is_empty() {
        return wrap;
    }
    let shield = |text: &str| suspending(&words(text).filter(|word| checks.suspended.contains(*word)).collect(), text);
    let mut before = "{\n".to_owned();
    let declaration = |name: &str, tests: &[String]| {
        format!("const _Bool {}{name} __attribute__((__unused__)) = {};", unit.prefix(), tests.join("\n    && "))
    };
    let mut declarations = String::new();
    if !checks.as_written.is_empty() {
        declarations = declaration(AS_WRITTEN, &checks.as_written) + "\n";
    }
    for (number, (macros, tests)) in checks.as_in_helpers.iter().enumerate() {
        declarations += &macros.around(&declaration(&format!("{AS_IN_HELPER}{number}"), tests));
    }
    if !declarations.is_empty() {
        before += &format!("#if defined {}\n{declarations}#endif\n", enabled(unit));
    }
    Wrap { before: before + &shield(&wrap.before), after: shield(&wrap.after) + "}", ..wrap }
}

/// Keeps the user's macros and warning options from applying to added definitions.
pub fn shielded(unit: &Unit, code: &str) -> String {
    let code = &if unit.is_c89() { gnu89::with_counters_declared_first(code) } else { code.into() };
    let macros: BTreeSet<&str> = words(code).filter(|word| !word.starts_with('_') && unit.is_macro(word)).collect();
    let mut text = String::from("#pragma GCC diagnostic push\n");
    text.extend(STYLE_WARNINGS.map(|warning| format!("#pragma GCC diagnostic ignored \"-W{warning}\"\n")));
    text + &suspending(&macros, &format!("\n{code}")) + "#pragma GCC diagnostic pop\n"
}

/// The macro that is defined if the build can use the added code.
pub fn enabled(unit: &Unit) -> String {
    unit.prefix().to_ascii_uppercase() + "TUNED"
}

pub fn floating_point_note(fp: Fp) -> &'static str {
    match fp {
        Fp::Exact => "",
        Fp::Fma => "/* Multiplications and additions may be fused, which changes their rounding. */\n",
        Fp::Fast => {
            "/* Multiplications and additions may be fused and sums reordered, which changes their rounding. */\n"
        }
    }
}

/// The user's text, made unable to end or nest a comment.
pub fn comment_text(text: &str) -> String {
    text.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?").replace(char::is_control, " ")
}
