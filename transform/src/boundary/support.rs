//! The text at file scope that all regions share.

use std::collections::BTreeSet;

use crate::front::{Unit, words};
use crate::target::{Fp, Isa};

/// Definitions, one to a paragraph, each after those that it uses.
const HELPERS: &str = include_str!("helpers.c");

/// Matters of style that a build may have made errors. `-Wall` and `-Wextra` are met without this.
const STYLE_WARNINGS: [&str; 11] = [
    "aggregate-return",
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
    let all = unit.build_check_support()
        + &format!("#define {upper}SPAN(place) {nt}span_at((unsigned long)&(place), sizeof(place))\n");
    let mut text = String::new();
    for line in all.lines().rev() {
        if words(line).nth(1).is_some_and(|name| mentions(sites, name) || mentions(&text, name)) {
            text = format!("{line}\n{text}");
        }
    }
    text
}

/// For `#if`: whether a build can compile the added code, and gives C's types the meaning that they had here.
pub fn build_test(unit: &Unit, isa: Isa) -> String {
    let char_test = if unit.model.char_is_signed { "!defined" } else { "defined" };
    let isa_test = isa.build_test().map(|test| format!(" \\\n    && {test}")).unwrap_or_default();
    format!(
        "defined __GNUC__ && defined __STDC_VERSION__ && __STDC_VERSION__ >= 199901L \\\n    \
         && (defined __clang__ || __GNUC__ >= 9) \\\n    \
         && {char_test} __CHAR_UNSIGNED__ && __FLT_EVAL_METHOD__ != 2{isa_test}"
    )
}

/// Keeps the user's macros and warning options from applying to added definitions.
pub fn shielded(unit: &Unit, code: &str) -> String {
    let macros: BTreeSet<&str> = words(code).filter(|word| !word.starts_with('_') && unit.is_macro(word)).collect();
    let mut text = String::from("#pragma GCC diagnostic push\n");
    text.extend(STYLE_WARNINGS.map(|warning| format!("#pragma GCC diagnostic ignored \"-W{warning}\"\n")));
    text.extend(macros.iter().map(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n")));
    text += &format!("\n{code}");
    text.extend(macros.iter().map(|name| format!("#pragma pop_macro(\"{name}\")\n")));
    text + "#pragma GCC diagnostic pop\n"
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
