//! Mentions of a variable that another build would compile and this one does not.

use std::collections::HashSet;
use std::ops::Range;

use super::Unit;
use super::origins::InclusionMap;
use super::source::{Directive, DirectiveKind, SourceBuffer};
use crate::ast::{Function, Span, VarId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word<'a> {
    text: &'a str,
    /// This build is known to compile it, so what it expands to has been seen.
    is_sure: bool,
}

impl Unit {
    /// Whether the function around `region` names the variable, outside the region, in text that this build drops: a
    /// skipped `#if` branch, an unused macro argument (`assert` under `NDEBUG`), a conditional `#define`, or an `#include`.
    pub(crate) fn is_mentioned_in_skipped_code(&self, variable: VarId, region: Span) -> bool {
        self.skipped_code_mentions(variable, region, false)
    }

    /// As [`Self::is_mentioned_in_skipped_code`], but for the other branches of each `#if` around the region, which no
    /// build compiles together with it.
    pub(crate) fn is_mentioned_beside_region(&self, variable: VarId, region: Span) -> bool {
        self.skipped_code_mentions(variable, region, true)
    }

    /// Whether every build that compiles `region` compiles this code too.
    pub(crate) fn is_compiled_with(&self, code: Span, region: Span) -> bool {
        let (source, origins) = (&self.input.source, self.input.origins.around(region.start));
        let written = |token: usize| origins.of(token).map(|origin| origin.atom.tokens.start);
        let Some(place) = written(region.start) else { return false };
        code.range().all(|token| {
            written(token).is_some_and(|it| {
                source.branch_at(it).is_none_or(|own| source.branches_around(place).any(|it| it == own))
            })
        })
    }

    pub(crate) fn has_macro_call(&self, code: Span) -> bool {
        code.range().any(|token| self.input.origins.of(token).is_some_and(|origin| origin.atom.is_call))
    }

    /// Whether a token comes from a macro that an `#if` in the user's files chooses.
    pub(crate) fn is_from_conditional_macro(&self, token: usize) -> bool {
        let Some(call) = self.input.origins.of(token).filter(|origin| origin.atom.is_call) else { return false };
        let reached = self.input.stream.macros.reachable([self.input.source.text(call.atom.tokens.start)].into_iter());
        let mut definitions = self.input.sources().flat_map(SourceBuffer::definitions);
        definitions.any(|(name, define)| define.branch_after.is_some() && reached.contains(name))
    }

    /// Whether the user's files define a macro of this name, in any build.
    pub(crate) fn may_define(&self, name: &str) -> bool {
        self.input.sources().flat_map(SourceBuffer::definitions).any(|(defined, _)| defined == name)
    }

    /// Whether no `#if` branch or `#include` could give a function other statements in another build.
    pub(crate) fn is_same_in_every_build(&self, function: &Function) -> bool {
        let origins = self.input.origins.around(function.span.start);
        match origins.written(function.span) {
            Some(tokens) => self.input.source.directives_in(tokens).is_empty(),
            None => self.input.sources().skip(1).all(|source| !has_directive_in_body(source, &function.name)),
        }
    }

    fn skipped_code_mentions(&self, variable: VarId, region: Span, ignores_alternatives: bool) -> bool {
        let (source, origins) = (&self.input.source, self.input.origins.around(region.start));
        let written = |code: Span| {
            Some(origins.of(code.start)?.atom.tokens.start..origins.of(code.end.checked_sub(1)?)?.atom.tokens.end)
        };
        let function = self.function_at(region.start).and_then(|function| written(function.span));
        let Some((function, region)) = function.zip(written(region)) else { return true };
        let name = self[variable].name.as_str();
        let mut around = vec![function.start..region.start, region.end..function.end];
        for gap in source.alternatives_to(region.start).filter(|_| ignores_alternatives) {
            let outside = |part: Range<usize>| [part.start..part.end.min(gap.start), part.start.max(gap.end)..part.end];
            around = around.into_iter().flat_map(outside).filter(|part| !part.is_empty()).collect();
        }
        let includes = |tokens: &Range<usize>| {
            source.directives_in(tokens.clone()).iter().any(|it| it.kind == DirectiveKind::Include)
        };
        let uses = around.iter().flat_map(|tokens| {
            let compiled: HashSet<_> = origins.within(tokens.clone()).iter().map(|it| it.atom.tokens.start).collect();
            tokens.clone().map(move |token| Word { text: source.text(token), is_sure: compiled.contains(&token) })
        });
        around.iter().any(|tokens| includes(tokens) || self.drops(name, origins, tokens.clone()))
            || self.may_expand_to(name, uses.collect())
    }

    fn drops(&self, name: &str, origins: &InclusionMap, tokens: Range<usize>) -> bool {
        let input = &self.input;
        let count = |tokens: Range<usize>| input.source.words(tokens).filter(|word| *word == name).count();
        let compiled = origins.within(tokens.clone()).iter().map(|origin| {
            count(origin.atom.tokens.clone()).min(input.stream.words(origin.expansion).filter(|w| *w == name).count())
        });
        compiled.sum::<usize>() < count(tokens)
    }

    /// Whether one of `words` leads, through the user's macros, to the name in some builds only.
    fn may_expand_to<'a>(&'a self, name: &str, mut words: HashSet<Word<'a>>) -> bool {
        let mut unused: Vec<(&SourceBuffer, Word, &Directive)> = (self.input.sources())
            .flat_map(|source| source.definitions().map(move |(text, define)| (source, text, define)))
            .flat_map(|(source, text, define)| [true, false].map(|is_sure| (source, Word { text, is_sure }, define)))
            .collect();
        let mut may_paste = false;
        loop {
            let used: Vec<_> = unused.extract_if(.., |(_, word, _)| words.contains(word)).collect();
            if used.is_empty() {
                return may_paste && words.iter().any(|word| word.text != name && name.starts_with(word.text));
            }
            for (source, word, define) in used {
                let is_sure = word.is_sure && define.branch_after.is_none();
                if !is_sure && free_words(source, define).any(|text| text == name) {
                    return true;
                }
                let is_paste = |token: usize| source.text(token) == "##" && source.text(token - 1) != ",";
                may_paste |= !is_sure && define.tokens.clone().any(is_paste);
                words.extend(free_words(source, define).map(|text| Word { text, is_sure }));
            }
        }
    }
}

/// Whether a directive stands between a name with a bracket after it, and the brace that ends the body after that.
fn has_directive_in_body(source: &SourceBuffer, name: &str) -> bool {
    let count = source.token_count();
    (0..count).filter(|&token| source.text(token) == name && source.text(token + 1) == "(").any(|start| {
        let mut depth = 0;
        let end = (start..count).find(|&token| {
            depth += i32::from(source.text(token) == "{") - i32::from(source.text(token) == "}");
            depth <= 0 && matches!(source.text(token), "}" | ";")
        });
        !source.directives_in(start..end.unwrap_or(count)).is_empty()
    })
}

/// The words of a macro's body that are not its parameters.
fn free_words<'a>(source: &'a SourceBuffer, define: &Directive) -> impl Iterator<Item = &'a str> {
    let (after_name, end) = (define.operands().start + 1, define.tokens.end);
    let has_parameters = source.text(after_name) == "(" && !source.is_spaced(after_name);
    let body = (after_name..end).find(|&token| !has_parameters || source.text(token) == ")").unwrap_or(end);
    let parameters: Vec<_> = source.words(after_name..body).collect();
    source.words(body..end).filter(move |word| !parameters.contains(word))
}
