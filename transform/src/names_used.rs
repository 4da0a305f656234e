//! The names that a piece of code depends on, through its macros and the functions that it calls.

use std::collections::{HashMap, HashSet};

use crate::ast::{Function, Span};
use crate::front::tokens;
use crate::normalise::syntax::walk;
use crate::program::Program;

impl Program {
    /// The names that the regions, and the parameters of their functions, depend on.
    pub fn names_used_by_regions(&self) -> HashSet<String> {
        let mut spans = Vec::new();
        for region in self.regions() {
            let Some(function) = self.unit.functions.iter().find(|it| it.name == region.name().function) else {
                continue;
            };
            spans.push(Span { start: function.span.start, end: function.body.span.start });
            let last_line = *self.lines(region).end();
            walk(&function.body, &mut |statement| {
                let start = self.unit.locate(statement.span);
                if start == *region.location() || start > *region.location() && start.line < last_line {
                    spans.push(statement.span);
                }
            });
        }
        let own: Vec<_> = self.regions().iter().map(|region| &*region.name().function).collect();
        self.names_reached(spans, |function| !own.contains(&&*function.name))
    }

    pub fn names_used_by_functions(&self, names: &[&str]) -> HashSet<String> {
        let functions = self.unit.functions.iter().filter(|function| names.contains(&&*function.name));
        self.names_reached(functions.map(|function| function.span).collect(), |_| true)
    }

    fn names_reached(&self, spans: Vec<Span>, is_followed: impl Fn(&Function) -> bool) -> HashSet<String> {
        let followed = self.unit.functions.iter().filter(|function| is_followed(function));
        let functions: HashMap<_, _> = followed.map(|function| (&*function.name, function.span)).collect();
        let mut pending: Vec<_> = spans.into_iter().map(|span| self.unit.text(span)).collect();
        let mut names = HashSet::new();
        while let Some(text) = pending.pop() {
            for name in tokens(&text).filter(|name| names.insert((*name).to_owned())) {
                pending.extend(self.macro_text(name).map(String::from));
                pending.extend(functions.get(name).map(|&span| self.unit.text(span)));
            }
        }
        names
    }
}
