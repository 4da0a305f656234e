//! Which of the user's files go with the main file into every translation unit.

use std::collections::BTreeSet;

use super::lexer::unquote;
use super::source::{Directive, DirectiveKind, SourceBuffer};
use super::stream::{FileClass, Token};
use super::{FileKind, PreprocessedFile};

impl PreprocessedFile {
    /// The numbers of the headers that the main file includes, directly or through others.
    pub(super) fn own_headers(&self) -> BTreeSet<usize> {
        if self.kind == FileKind::Compiled {
            return self.stream.user_headers.clone();
        }
        let (mut found, mut pending) = (BTreeSet::new(), vec![&self.source]);
        while let Some(source) = pending.pop() {
            let includes = source.directives.iter().filter(|directive| directive.kind == DirectiveKind::Include);
            let files = includes.flat_map(|include| self.headers_named_by(source, include));
            // File 0 is the one that the compiler is given.
            pending.extend(files.filter(|&file| file > 0 && found.insert(file)).filter_map(|it| self.headers.get(&it)));
        }
        found
    }

    /// The numbers of the user's headers that an `#include` may mean, whatever their folder.
    pub(super) fn headers_named_by(&self, source: &SourceBuffer, include: &Directive) -> Vec<usize> {
        let operand = source.spell(include.operands());
        let name = file_name(operand.trim_matches(['"', '<', '>']));
        self.stream.user_headers.iter().copied().filter(|&file| file_name(&self.stream.files[file]) == name).collect()
    }

    /// Whether a token comes from a C file that includes the main file, as against a header that many units share.
    pub(super) fn is_in_including_source(&self, token: usize, own_headers: &BTreeSet<usize>) -> bool {
        self.stream.tokens.get(token).is_some_and(|&Token { file_class, file, .. }| {
            file_class == FileClass::UserHeader
                && !own_headers.contains(&file)
                && !self.stream.files[file].ends_with(".h")
        })
    }

    /// The name of the file that the compiler is given, without its folder. A build of a copy defines `__BASE_FILE__`
    /// as the original's.
    pub(super) fn unit_name(&self) -> String {
        let defined = self.stream.macros.first_body("__BASE_FILE__").and_then(unquote);
        let path = defined.as_deref().map(String::from_utf8_lossy);
        path.as_deref().or(self.stream.files.first().map(String::as_str)).map_or("", file_name).into()
    }
}

impl SourceBuffer {
    /// The macro that a directive tests, if the directive is an include guard around the whole file.
    pub(super) fn guard_macro(&self, test: &Directive) -> Option<&str> {
        let [first, define, .., last] = self.directives.as_slice() else { return None };
        let is_whole = std::ptr::eq(test, first) && last.depends_on == Some(0) && last.tokens.end == self.token_count();
        (is_whole && test.tokens.start == 0 && self.is_under_include_guard(define.tokens.start))
            .then(|| self.text(define.operands().start))
    }

    /// Whether the token is in an `#ifndef X` that starts with `#define X`. That macro then shows the file to be there.
    pub(super) fn is_under_include_guard(&self, token: usize) -> bool {
        self.branches_around(token).any(|branch| {
            let [test, define, ..] = &self.directives[branch..] else { return false };
            let mut tested = self.words(test.operands());
            define.kind == DirectiveKind::Define
                && matches!(self.text(test.tokens.start + 1), "ifndef" | "if")
                && tested.any(|name| name == self.text(define.operands().start))
        })
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
