//! The text of an OpenMP pragma as a list of clauses.

use crate::front::{tokens, words};

/// An OpenMP directive. The words that name the construct, such as `parallel` and `for`, are clauses with no arguments.
#[derive(Clone, Debug)]
pub struct OmpDirective {
    pub clauses: Vec<OmpClause>,
}

#[derive(Clone, Debug)]
pub struct OmpClause {
    pub name: String,
    /// The text between the clause's parentheses.
    pub arguments: Option<String>,
}

/// The clauses that give each thread its own copy of a variable.
pub const PRIVATISING: [&str; 5] = ["private", "firstprivate", "lastprivate", "reduction", "linear"];

/// Each token outside brackets with its offset. A group is represented by its two brackets.
fn outermost(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut depth, mut end) = (Vec::new(), 0_usize, 0);
    for token in tokens(text) {
        let start = end + text[end..].find(token).expect("the tokens are parts of the text, in order");
        end = start + token.len();
        depth = depth.saturating_sub(usize::from(matches!(token, ")" | "]")));
        found.extend((depth == 0).then_some((start, token)));
        depth += usize::from(matches!(token, "(" | "["));
    }
    found
}

/// The parts of `text` between the separators that are outside brackets.
pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let ends = outermost(text).into_iter().filter(|(_, token)| *token == separator).map(|(at, _)| at);
    let part = |start: &mut usize, end: usize| Some(text[std::mem::replace(start, end + separator.len())..end].trim());
    ends.chain([text.len()]).scan(0, part).collect()
}

impl OmpDirective {
    /// Parses the text after `#pragma`, which has no comments. Anything unexpected becomes an unknown clause.
    pub fn parse(text: &str) -> Self {
        let (mut clauses, mut opened) = (Vec::<OmpClause>::new(), 0);
        for (at, token) in outermost(text).into_iter().skip(1) {
            match (token, clauses.last_mut()) {
                (",", _) => {}
                ("(", Some(OmpClause { arguments: None, .. })) => opened = at + 1,
                (")", Some(OmpClause { arguments: arguments @ None, .. })) => {
                    *arguments = Some(text[opened..at].trim().into());
                }
                _ => clauses.push(OmpClause { name: token.into(), arguments: None }),
            }
        }
        Self { clauses }
    }

    pub fn clause(&self, name: &str) -> Option<&OmpClause> {
        self.clauses.iter().find(|clause| clause.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.clause(name).is_some()
    }

    /// Whether one of the clauses with these names lists the variable.
    pub fn lists(&self, names: &[&str], variable: &str) -> bool {
        self.clauses.iter().any(|it| names.contains(&it.name.as_str()) && it.variables().contains(&variable))
    }

    pub fn has_default_none(&self) -> bool {
        self.clause("default").is_some_and(|clause| clause.text() == "none")
    }

    /// How many nested loops the directive applies to. `None` if its text does not show that.
    pub fn depth(&self) -> Option<usize> {
        let is_ordered_nest = self.clause("ordered").is_some_and(|clause| clause.arguments.is_some());
        let collapsed = self.clause("collapse").map_or(Some(1), |clause| clause.text().parse().ok());
        collapsed.filter(|&depth| depth > 0 && !is_ordered_nest)
    }
}

impl OmpClause {
    pub fn text(&self) -> &str {
        self.arguments.as_deref().unwrap_or_default()
    }

    /// The text before a colon in the clause's arguments, if they have one, and the rest.
    pub fn modifier(&self) -> (Option<&str>, &str) {
        let marks = outermost(self.text());
        match marks.into_iter().find(|(_, token)| matches!(*token, ":" | "?")) {
            Some((at, ":")) => (Some(self.text()[..at].trim()), self.text()[at + 1..].trim()),
            _ => (None, self.text()),
        }
    }

    /// The variables of a clause that takes a list. A section such as `bins[:n]` counts as its array.
    pub fn variables(&self) -> Vec<&str> {
        let list = match self.modifier() {
            (Some(list), _) if matches!(self.name.as_str(), "linear" | "aligned") => list,
            (_, list) => list,
        };
        split(list, ",").into_iter().filter_map(|item| words(item).next()).collect()
    }
}

impl std::fmt::Display for OmpClause {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.arguments {
            Some(arguments) => write!(formatter, "{}({arguments})", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clauses_are_split_outside_brackets_and_literals() {
        let directive =
            OmpDirective::parse("omp parallel for if(c == ')' ? f(a, b) : 0), reduction(+ : s, h[0:n]) nowait");
        let clauses: Vec<_> = directive.clauses.iter().map(OmpClause::to_string).collect();
        assert_eq!(clauses, ["parallel", "for", "if(c == ')' ? f(a, b) : 0)", "reduction(+ : s, h[0:n])", "nowait"]);
        assert_eq!(directive.clauses[2].modifier().0, None);
        assert_eq!(directive.clauses[3].variables(), ["s", "h"]);
    }
}
