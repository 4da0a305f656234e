//! Every macro definition that the preprocessor reported.

use std::collections::{HashMap, HashSet};

use super::lexer::{tokens, words};

/// Built-in macros whose value depends on where they stand.
pub const POSITIONAL: [&str; 2] = ["__LINE__", "__COUNTER__"];

#[derive(Debug)]
struct MacroDefinition {
    is_function_like: bool,
    is_system: bool,
    /// The text after `#define`, if one of the user's files has the directive.
    written: Option<String>,
    body: String,
}

/// A macro that the compiler or a flag defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Predefined {
    Text(String),
    FunctionLike,
}

#[derive(Debug, Default)]
pub struct Macros {
    predefined: HashMap<String, Predefined>,
    definitions: HashMap<String, Vec<MacroDefinition>>,
    /// For each name, how many tokens precede each `#define` and `#undef` of it, and which definition then holds.
    changes: HashMap<String, Vec<(usize, Option<usize>)>>,
}

impl Macros {
    /// Records a definition. `line` is the text after `#define`. A predefined macro is the compiler's or a flag's.
    pub fn define(&mut self, line: &str, position: usize, is_system: bool, is_predefined: bool) {
        let (name, rest) = line.split_at(line.find(['(', ' ']).unwrap_or(line.len()));
        let is_function_like = rest.starts_with('(');
        let body = if is_function_like { rest.split_once(')').map_or("", |(_, body)| body) } else { rest };
        let written = (!is_system && !is_predefined).then(|| line.to_owned());
        let definition = MacroDefinition { is_function_like, is_system, written, body: body.trim().to_owned() };
        if is_predefined {
            let state = if is_function_like { Predefined::FunctionLike } else { Predefined::Text(body.trim().into()) };
            self.predefined.insert(name.to_owned(), state);
        }
        let all = self.definitions.entry(name.to_owned()).or_default();
        self.changes.entry(name.to_owned()).or_default().push((position, Some(all.len())));
        all.push(definition);
    }

    pub fn undefine(&mut self, name: &str, position: usize, is_by_flag: bool) {
        if is_by_flag {
            self.predefined.remove(name);
        }
        self.changes.entry(name.to_owned()).or_default().push((position, None));
    }

    /// What a name is before the file's first line.
    pub fn predefined(&self, name: &str) -> Option<&Predefined> {
        self.predefined.get(name)
    }

    fn all(&self, name: &str) -> &[MacroDefinition] {
        self.definitions.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    pub fn first_body(&self, name: &str) -> Option<&str> {
        self.all(name).first().map(|definition| definition.body.as_str())
    }

    /// The first word or integer that the bare name expands to at a token. `None` if the name is no macro there, or if
    /// a definition that it may reach starts with something else.
    pub fn first_word_at<'a>(&'a self, name: &'a str, token: usize) -> Option<&'a str> {
        let start = |definition: &'a MacroDefinition| {
            let is_word = |first: &&str| first.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            tokens(&definition.body).next().filter(|first| is_word(first) && !definition.is_function_like)
        };
        let (mut word, mut expanded) = (name, HashSet::new());
        while let Some(definition) = self.in_force(word, token).filter(|_| expanded.insert(word)) {
            word = start(definition).filter(|_| self.all(word).iter().all(|other| start(other).is_some()))?;
        }
        (word != name).then_some(word)
    }

    fn in_force(&self, name: &str, token: usize) -> Option<&MacroDefinition> {
        self.all(name).get(self.changes.get(name)?.iter().rfind(|(at, _)| *at <= token)?.1?)
    }

    pub fn is_defined_at(&self, name: &str, token: usize) -> bool {
        self.in_force(name, token).is_some()
    }

    /// The text after the `#define` that holds at a token, if one of the user's files has it.
    pub fn written_at(&self, name: &str, token: usize) -> Option<&str> {
        self.in_force(name, token)?.written.as_deref()
    }

    /// How many tokens precede the last `#define` or `#undef` of the name before a token.
    pub fn last_change(&self, name: &str, token: usize) -> Option<usize> {
        self.changes.get(name)?.iter().map(|&(at, _)| at).rfind(|&at| at <= token)
    }

    pub fn is_object_like(&self, name: &str) -> bool {
        POSITIONAL.contains(&name) || self.all(name).iter().any(|definition| !definition.is_function_like)
    }

    /// Whether the bare name may expand to anything but itself.
    pub fn replaces(&self, name: &str) -> bool {
        self.all(name).iter().any(|definition| !definition.is_function_like && definition.body != name)
    }

    pub fn is_function_like(&self, name: &str) -> bool {
        self.all(name).iter().any(|definition| definition.is_function_like)
    }

    pub fn is_system(&self, name: &str) -> bool {
        self.contains(name) && self.all(name).iter().all(|definition| definition.is_system)
    }

    /// Whether parentheses after the name may belong to its expansion, perhaps through another macro.
    pub fn may_take_arguments(&self, name: &str) -> bool {
        let leads_on =
            |body: &str| body.contains("##") || words(body).any(|word| word == "_Pragma" || self.contains(word));
        name == "_Pragma"
            || name.starts_with("__has_")
            || self.all(name).iter().any(|definition| definition.is_function_like || leads_on(&definition.body))
    }

    /// The given names, and every word that expanding them can bring in.
    pub fn reachable<'a>(&'a self, names: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
        let mut pending: Vec<&str> = names.collect();
        let mut found = HashSet::new();
        while let Some(name) = pending.pop() {
            if found.insert(name) {
                pending.extend(self.all(name).iter().flat_map(|definition| words(&definition.body)));
            }
        }
        found
    }

    /// The macros of [`POSITIONAL`], and every macro whose expansion can reach one of them.
    pub fn positional(&self) -> HashSet<&str> {
        let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, definitions) in &self.definitions {
            for word in definitions.iter().flat_map(|definition| words(&definition.body)) {
                users.entry(word).or_default().push(name);
            }
        }
        let mut pending = POSITIONAL.to_vec();
        let mut found = HashSet::new();
        while let Some(name) = pending.pop() {
            found.insert(name);
            pending.extend(users.remove(name).unwrap_or_default());
        }
        found
    }

    pub fn is_defined_before(&self, name: &str, token: usize) -> bool {
        POSITIONAL.contains(&name) || self.changes.get(name).is_some_and(|changes| changes[0].0 < token)
    }

    /// Whether the name is defined or undefined somewhere between two tokens.
    pub fn changes_between(&self, name: &str, first: usize, last: usize) -> bool {
        self.changes.get(name).is_some_and(|changes| changes.iter().any(|&(at, _)| first < at && at <= last))
    }
}
