//! Mentions of a variable that another build would compile and this one does not.

use std::collections::HashSet;
use std::ops::Range;

use super::Unit;
use super::origins::InclusionMap;
use super::source::{Directive, SourceBuffer};
use crate::ast::{Span, VarId};

impl Unit {
    /// Whether the function around `region` names the variable, outside the region, in text that this build drops: a
    /// skipped `#if` branch, an unused macro argument (`assert` under `NDEBUG`), or a conditional `#define`.
    pub(crate) fn is_mentioned_in_skipped_code(&self, variable: VarId, region: Span) -> bool {
        let (source, origins) = (&self.input.source, self.input.origins.around(region.start));
        let written = |code: Span| {
            Some(origins.of(code.start)?.atom.tokens.start..origins.of(code.end.checked_sub(1)?)?.atom.tokens.end)
        };
        let function = self.function_at(region.start).and_then(|function| written(function.span));
        let Some((function, region)) = function.zip(written(region)) else { return true };
        let name = self[variable].name.as_str();
        let around = [function.start..region.start, region.end..function.end];
        around.iter().any(|tokens| self.drops(name, origins, tokens.clone()))
            || self.may_expand_to(name, around.into_iter().flat_map(|tokens| source.words(tokens)).collect())
    }

    fn drops(&self, name: &str, origins: &InclusionMap, tokens: Range<usize>) -> bool {
        let input = &self.input;
        let count = |tokens: Range<usize>| input.source.words(tokens).filter(|word| *word == name).count();
        let compiled = origins.within(tokens.clone()).iter().map(|origin| {
            count(origin.atom.tokens.clone()).min(input.stream.words(origin.expansion).filter(|w| *w == name).count())
        });
        compiled.sum::<usize>() < count(tokens)
    }

    /// Whether one of `words` leads, through the user's macros, to a conditional definition that holds the name.
    fn may_expand_to<'a>(&'a self, name: &str, mut words: HashSet<&'a str>) -> bool {
        let mut unused: Vec<(&SourceBuffer, &str, &Directive)> = (self.input.sources())
            .flat_map(|source| source.definitions().map(move |(name, define)| (source, name, define)))
            .collect();
        loop {
            let used: Vec<_> = unused.extract_if(.., |(_, name, _)| words.contains(name)).collect();
            if used.is_empty() {
                return false;
            }
            for (source, _, define) in used {
                let free: Vec<_> = free_words(source, define).collect();
                if define.branch_after.is_some() && free.contains(&name) {
                    return true;
                }
                words.extend(free);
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
