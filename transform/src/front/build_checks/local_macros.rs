//! Checks the calls of macros that a helper sees and the loop does not, since they are undefined or redefined between.
//!
//! ```text
//! #define AT(i) p[STEP * i]                  #pragma push_macro("AT")
//! static int get(int *p) { return AT(1); }   #define AT(i) p[STEP * i]
//! #undef AT                              =>  const _Bool as_in_helper = SAME(AT(1), "p[2 * 1]");
//! ... for (...) get(p);                      #pragma pop_macro("AT")
//! ```
//!
//! The site repeats the helper's definitions, so it also checks each `#if` that could give the helper other ones.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{BuildCheckError, CheckPlan};
use crate::ast::Span;
use crate::front::source::{Directive, DirectiveKind, SourceBuffer};

/// Macros as they were at a call: for each name, the text after its `#define`, or `None` if it was no macro.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalMacros(BTreeMap<String, Option<String>>);

impl LocalMacros {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lines of `text`, with these macros in force. Testing each keeps `-Wunused-macros` quiet.
    pub fn around(&self, text: &str) -> String {
        let restore = |(name, definition): (&String, &Option<String>)| {
            let define = definition
                .as_ref()
                .map_or(String::new(), |definition| format!("#define {definition}\n#ifdef {name}\n#endif\n"));
            format!("#pragma push_macro(\"{name}\")\n#ifdef {name}\n#undef {name}\n#endif\n{define}")
        };
        let pops = self.0.keys().map(|name| format!("#pragma pop_macro(\"{name}\")\n"));
        self.0.iter().map(restore).chain([format!("{text}\n")]).chain(pops).collect()
    }
}

impl<'a> CheckPlan<'a> {
    /// The macros to restore at the site, so that a call in a helper expands there as it does in the helper.
    pub(super) fn local_macros(
        &mut self,
        helper: Span,
        source: &'a SourceBuffer,
        call: Range<usize>,
        expansion: Option<Span>,
    ) -> Result<LocalMacros, BuildCheckError> {
        let (stream, line) = (self.stream(), source.line_of(source.start(call.start)));
        let on_line = || helper.range().find(|&token| stream.tokens[token].line == line);
        // A call that expands to nothing has no token to show which directives precede it.
        let Some(at) = expansion.map_or_else(on_line, |tokens| (!tokens.is_empty()).then_some(tokens.start)) else {
            return self.require_unchanged(helper, source.words(call)).map(|()| LocalMacros::default());
        };
        let (first, last) = (at.min(self.region.start), at.max(self.region.start));
        let mut changed = Vec::from_iter(stream.macros.reachable(source.words(call)));
        changed.retain(|name| stream.macros.changes_between(name, first, last));
        changed.sort_unstable();
        let mut local = LocalMacros::default();
        for name in changed {
            let written = stream.macros.written_at(name, at);
            if stream.macros.is_defined_at(name, at) && written.is_none() || !self.cover_choice_of(name, helper, at)? {
                return Err(BuildCheckError::RedefinedMacro(name.into()));
            }
            local.0.insert(name.into(), written.map(String::from));
        }
        Ok(local)
    }

    /// Checks the `#if`s that choose a macro's definition at the token `at`. False if the site cannot repeat them.
    fn cover_choice_of(&mut self, name: &'a str, helper: Span, at: usize) -> Result<bool, BuildCheckError> {
        let input = &self.unit.input;
        let defined = input.stream.macros.last_change(name, at).unwrap_or(at);
        let (mut is_found, written) = (false, self.written.clone());
        // A macro that the region always sets for itself depends on nothing outside it.
        let is_in_region = |change: &Directive| written.contains(&change.tokens.start);
        let first = input.source.changes_of(name).find(|it| is_in_region(it)).filter(|_| defined > self.region.start);
        let is_own = helper == self.region
            && first.is_some_and(|it| input.source.branch_at(it.tokens.start) == input.source.branch_at(written.start));
        for source in input.sources().filter(|&source| !is_own || std::ptr::eq(source, &input.source)) {
            for change in source.changes_of(name).filter(|change| !is_own || is_in_region(change)) {
                is_found = true;
                let tests = source.conditions_around(change.tokens.start).map(|test| &source.directives[test]);
                let tests = tests.filter(|test| !is_own || is_in_region(test));
                for test in tests.filter(|test| source.guard_macro(test).is_none_or(|guard| guard == name)) {
                    let is_settled = |tested: &str| {
                        input.sources().all(|other| {
                            other.changes_of(tested).all(|change| match std::ptr::eq(other, source) {
                                _ if change.kind == DirectiveKind::Undef => false,
                                true => change.tokens.start < test.tokens.start,
                                false => input.stream.macros.last_change(tested, usize::MAX) < Some(defined),
                            })
                        })
                    };
                    if !input.stream.macros.reachable(source.words(test.operands())).into_iter().all(is_settled) {
                        return Ok(false);
                    }
                    self.cover_condition(helper, source, test)?;
                }
            }
        }
        Ok(is_found || !input.stream.macros.is_defined_at(name, at))
    }
}
