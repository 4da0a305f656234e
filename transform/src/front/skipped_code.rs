//! Mentions of a variable that another build would compile and this one does not.

use std::collections::HashSet;
use std::ops::Range;

use super::Unit;
use super::origins::InclusionMap;
use super::source::{Directive, DirectiveKind, SourceBuffer};
use crate::ast::{Span, VarId};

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

/// The words of a macro's body that are not its parameters.
fn free_words<'a>(source: &'a SourceBuffer, define: &Directive) -> impl Iterator<Item = &'a str> {
    let (after_name, end) = (define.operands().start + 1, define.tokens.end);
    let has_parameters = source.text(after_name) == "(" && !source.is_spaced(after_name);
    let body = (after_name..end).find(|&token| !has_parameters || source.text(token) == ")").unwrap_or(end);
    let parameters: Vec<_> = source.words(after_name..body).collect();
    source.words(body..end).filter(move |word| !parameters.contains(word))
}
