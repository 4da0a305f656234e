//! Classifies a macro call just before a loop by all the macro's definitions, skipped ones included, so that the answer
//! holds in any build.

use std::collections::HashSet;
use std::ops::Range;

use super::PreprocessedFile;
use super::lexer::words;
use super::source::{DirectiveKind, SourceBuffer};

const PRAGMA_OPERATORS: [&str; 2] = ["_Pragma", "__pragma"];
/// Words of the pragmas that only advise on how to compile a loop.
const HINT_WORDS: [&str; 6] = ["unroll", "nounroll", "ivdep", "loop", "vector", "novector"];
/// Words of the pragmas that change what code means.
const MEANINGFUL_WORDS: [&str; 7] = ["omp", "acc", "STDC", "fp", "float_control", "optimize", "diagnostic"];

/// A range of tokens in one of the user's files.
type SourceRange<'a> = (&'a SourceBuffer, Range<usize>);

impl PreprocessedFile {
    /// Whether a macro call expands to nothing or to a hint such as `_Pragma("GCC ivdep")`, so that it changes no
    /// result.
    pub(super) fn is_loop_hint(&self, source: &SourceBuffer, call: Range<usize>) -> bool {
        if !self.has_only_pragmas((source, call.clone()), &mut HashSet::new()) {
            return false;
        }
        let texts = self.texts_reached(source, call);
        let spelled: String = texts.iter().map(|(source, text)| source.spell(text.clone()) + " ").collect();
        let unquoted = spelled.replace(['"', '\\'], " ");
        words(&unquoted).any(|word| HINT_WORDS.contains(&word))
            && !words(&unquoted).any(|word| MEANINGFUL_WORDS.contains(&word))
    }

    /// Whether a macro call that is empty here belongs to the loop after it in every build, and only `#if`s choose
    /// among its definitions.
    pub(super) fn is_loop_prefix(&self, source: &SourceBuffer, call: Range<usize>) -> bool {
        let name = source.text(call.start);
        let is_tested = |source: &SourceBuffer| {
            let tests =
                source.directives.iter().filter(|it| matches!(it.kind, DirectiveKind::If | DirectiveKind::Else));
            tests.flat_map(|test| source.words(test.operands())).any(|word| word == name)
        };
        self.has_only_pragmas((source, call), &mut HashSet::new()) && !self.sources().any(is_tested)
    }

    /// Whether a macro call stands for whole statements or declarations, where it stands for anything.
    pub(super) fn is_statement_macro(&self, source: &SourceBuffer, call: Range<usize>) -> bool {
        let mut written = self.bodies(source.text(call.start)).filter(|(_, body)| !body.is_empty()).peekable();
        let has_pragma =
            |(source, text): &SourceRange| source.words(text.clone()).any(|it| PRAGMA_OPERATORS.contains(&it));
        written.peek().is_some()
            && written.all(|(source, body)| source.text(body.end - 1) == ";")
            && !self.texts_reached(source, call).iter().any(has_pragma)
    }

    /// Whether the text can only expand to pragmas. `checked` has the macros already visited.
    fn has_only_pragmas<'a>(&'a self, (source, text): SourceRange<'a>, checked: &mut HashSet<&'a str>) -> bool {
        let mut depth = 0;
        text.into_iter().all(|token| {
            let (word, is_outermost) = (source.text(token), depth == 0);
            depth += i32::from(word == "(") - i32::from(word == ")");
            !is_outermost
                || word == "("
                || PRAGMA_OPERATORS.contains(&word)
                || self.bodies(word).next().is_some()
                    && (!checked.insert(word) || self.bodies(word).all(|body| self.has_only_pragmas(body, checked)))
        })
    }

    /// `tokens`, and the body of each macro that expanding them may reach.
    fn texts_reached<'a>(&'a self, source: &'a SourceBuffer, tokens: Range<usize>) -> Vec<SourceRange<'a>> {
        let (mut texts, mut seen, mut next) = (vec![(source, tokens)], HashSet::new(), 0);
        while let Some((source, text)) = texts.get(next).cloned() {
            texts.extend(source.words(text).filter(|name| seen.insert(*name)).flat_map(|name| self.bodies(name)));
            next += 1;
        }
        texts
    }

    fn bodies<'a>(&'a self, name: &'a str) -> impl Iterator<Item = SourceRange<'a>> {
        self.sources().flat_map(move |source| source.macro_bodies(name).map(move |body| (source, body)))
    }
}
