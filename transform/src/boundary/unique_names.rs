//! Keeps the support code of several tuned files apart in one translation unit.
//!
//! Each name at file scope gets a digest of the support code as its suffix. A macro adds it to the names of the
//! regions' own functions and of what their loops use, so that those stay easy to read.
//!
//! Support code is never shared between files, because another file may come from another release or target.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::support::is_helper;
use crate::front::{tokens, with_words_replaced, words};

pub struct UniqueNames {
    suffix: String,
    /// The names that are written with the suffix: those used outside the definitions, and the fixed helpers.
    exported: BTreeSet<String>,
    /// The other functions, variables and types.
    private: BTreeSet<String>,
    /// The other macros.
    private_macros: BTreeSet<String>,
}

impl UniqueNames {
    /// `outside` is the rest of the added text, which defines the `lasting` macros.
    pub fn new<'a>(prefix: &str, definitions: &str, outside: &[&str], lasting: impl Iterator<Item = &'a str>) -> Self {
        let digest = outside.iter().fold(Sha256::new_with_prefix(definitions), Sha256::chain_update).finalize();
        let is_ours = |name: &&str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let macros: BTreeSet<_> = macro_names(definitions).filter(is_ours).collect();
        let code = without_directives(definitions);
        let declared: BTreeSet<_> = outermost_tokens(&code).filter(is_ours).collect();
        let used: BTreeSet<_> = outside.iter().flat_map(|text| words(text)).collect();
        let is_spelled_out = |name: &&str| used.contains(name) || is_helper(prefix, name);
        let shared = macros.union(&declared).copied().filter(is_spelled_out).map(String::from);
        let private = declared.difference(&macros).copied().filter(|name| !is_spelled_out(name));
        Self {
            suffix: format!("_{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]),
            exported: shared.chain(lasting.map(String::from)).collect(),
            private: private.map(String::from).collect(),
            private_macros: macros.difference(&used).copied().map(String::from).collect(),
        }
    }

    pub fn renamed(&self, text: &str) -> String {
        with_words_replaced(text, |word| self.exported.contains(word).then(|| format!("{word}{}", self.suffix)))
    }

    /// The definitions, between lines that keep their private names to themselves.
    pub fn scoped(&self, definitions: &str) -> String {
        let aliases = self.private.iter().map(|name| format!("#define {name} {name}{}\n", self.suffix));
        let undefs = self.private.iter().chain(&self.private_macros).map(|name| format!("#undef {name}\n"));
        aliases.chain([self.renamed(definitions)]).chain(undefs).collect()
    }
}

pub fn macro_names(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|line| words(line.trim_start().strip_prefix("#define ")?).next())
}

fn without_directives(code: &str) -> String {
    let mut is_continued = false;
    let lines = code.split_inclusive('\n').filter(|line| {
        let is_directive = is_continued || line.trim_start().starts_with('#');
        is_continued = is_directive && line.ends_with("\\\n");
        !is_directive
    });
    lines.collect()
}

/// Those that are in no brackets.
fn outermost_tokens(code: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    tokens(code).filter(move |&token| {
        depth += i32::from(matches!(token, "(" | "[" | "{")) - i32::from(matches!(token, ")" | "]" | "}"));
        depth == 0
    })
}
