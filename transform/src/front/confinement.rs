//! Whether only a region, and functions that only it calls, can reach an array at file scope.

use std::ops::Range;

use super::Unit;
use super::lexer::TokenKind;
use super::source::{DirectiveKind, SourceBuffer};
use super::stream::span;
use crate::ast::{Function, FunctionId, Span, VarId};

/// With any of the first, code may run or reach an object without its name. With the second, by its name in a string.
const UNNAMED_USES: [&str; 5] = ["##", "%:%:", "constructor", "destructor", "section"];
const QUOTED_USES: [&str; 3] = ["asm", "alias", "weakref"];

impl Unit {
    /// In this build or another. `helpers` are the functions that the region takes in.
    pub(crate) fn is_confined(&self, array: VarId, region: Span, helpers: impl Iterator<Item = FunctionId>) -> bool {
        let (variable, input) = (&self[array], &self.input);
        let Some(declaration) = input.origins.written(variable.declared) else { return false };
        let included_later = input.source.directives_in(declaration.end..input.source.token_count());
        if self.is_included()
            || self.side_tables.external.contains(&array)
            || included_later.iter().any(|directive| directive.kind == DirectiveKind::Include)
        {
            return false;
        }
        let is_static =
            |function: &&Function| self.side_tables.linkages.get(&function.name).is_some_and(|it| it.is_static);
        let mut confined: Vec<_> = helpers.map(|helper| &self[helper]).filter(is_static).collect();
        loop {
            let places: Vec<_> = confined.iter().map(|function| function.span).chain([region]).collect();
            if !self.is_only_named_in(&variable.name, [&places[..], &[variable.declared]].concat()) {
                return false;
            }
            let count = confined.len();
            confined.retain(|it| self.is_only_named_in(&it.name, [places.clone(), self.prototypes(it)].concat()));
            if confined.len() == count {
                return !self.has_any_word(&UNNAMED_USES);
            }
        }
    }

    fn has_any_word(&self, wanted: &[&str]) -> bool {
        let has_one = |source: &SourceBuffer| {
            (0..source.token_count()).any(|token| wanted.contains(&source.text(token).trim_matches('_')))
        };
        self.input.sources().any(has_one)
    }

    /// The name in each declaration of a function at file scope.
    fn prototypes(&self, function: &Function) -> Vec<Span> {
        let stream = &self.input.stream;
        let declares = |&token: &usize| {
            stream.text(token) == function.name
                && stream.text(token + 1) == "("
                && (stream.kind(token - 1) == TokenKind::Word || stream.text(token - 1) == "*")
                && matches!(stream.text(stream.after(token + 1)), ";" | "__attribute__")
                && self.is_at_file_scope(token)
        };
        (1..stream.tokens.len()).filter(declares).map(|token| span(token, token + 1)).collect()
    }

    fn is_at_file_scope(&self, token: usize) -> bool {
        let stream = &self.input.stream;
        stream.outermost(span(0, token + 1)).last() == Some(token)
    }

    /// Whether each mention of a name, in skipped branches and macro bodies too, is in one of these places.
    fn is_only_named_in(&self, name: &str, places: Vec<Span>) -> bool {
        let input = &self.input;
        let written: Vec<Range<usize>> = places.iter().filter_map(|&place| input.origins.written(place)).collect();
        let mentions = |source: &SourceBuffer| -> Vec<usize> {
            (0..source.token_count()).filter(|&token| source.text(token) == name).collect()
        };
        let is_quoted_in = |source: &SourceBuffer| {
            let mut strings = (0..source.token_count()).filter(|&token| source.kind(token) == TokenKind::String);
            strings.any(|token| source.text(token).contains(name))
        };
        let mut compiled = (0..input.stream.tokens.len()).filter(|&token| input.stream.text(token) == name);
        compiled.all(|token| places.iter().any(|place| place.contains(token)))
            && mentions(&input.source).iter().all(|token| written.iter().any(|tokens| tokens.contains(token)))
            && input.sources().skip(1).all(|header| mentions(header).is_empty())
            && !(input.sources().any(is_quoted_in) && self.has_any_word(&QUOTED_USES))
    }
}
