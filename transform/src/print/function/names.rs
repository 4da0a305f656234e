//! Names for a function's constants and variables: the user's own where that is safe, and none that hides another.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::identifier;

/// After the prefix, the support code and the variables that the function may name without asking here.
const RESERVED: &str = "arguments lap next scratch take_scratch release_scratch errors error old_errno has_errno note_errno \
    swap_errno can_gather_errors set_domain_error environment get_environment set_environment leave_environment known";

pub struct Naming<'a> {
    pub function: String,
    /// The tag of the struct that carries a call.
    pub arguments: String,
    /// The user's own names in the region. One that starts with any of them needs no prefix.
    pub users: FxHashSet<String>,
    /// Whether a word is a macro or a keyword.
    pub is_reserved: &'a dyn Fn(&str) -> bool,
}

pub struct Names<'a> {
    naming: &'a Naming<'a>,
    prefix: &'a str,
    taken: FxHashSet<String>,
    /// For each stem, the number that its last name in scope ends with.
    counts: FxHashMap<String, usize>,
    /// Each name in scope, with its stem and the count of that before it. The oldest is first.
    order: Vec<(String, String, usize)>,
}

impl<'a> Names<'a> {
    pub fn new(naming: &'a Naming, prefix: &'a str) -> Self {
        let taken = RESERVED.split_whitespace().map(|word| format!("{prefix}{word}")).collect();
        Self { naming, prefix, taken, counts: FxHashMap::default(), order: Vec::new() }
    }

    /// A name like `wish` that is not in scope.
    pub fn fresh(&mut self, wish: &str) -> String {
        let word = identifier(wish.strip_prefix(self.prefix).unwrap_or(wish));
        let mut starts = word.match_indices('_').map(|(at, _)| &word[..at]).chain([word.as_str()]);
        let is_users = starts.any(|start| self.naming.users.contains(start)) && !(self.naming.is_reserved)(&word);
        let stem = if is_users { word.clone() } else { format!("{}{word}", self.prefix) };
        let count = self.counts.entry(stem.clone()).or_default();
        let before = *count;
        loop {
            *count += 1;
            let name = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
            if !(is_users && (self.naming.is_reserved)(&name)) && self.taken.insert(name.clone()) {
                self.order.push((name.clone(), stem, before));
                return name;
            }
        }
    }

    /// A mark to give to [`Self::leave`] at the end of a block.
    pub fn enter(&self) -> usize {
        self.order.len()
    }

    pub fn leave(&mut self, mark: usize) {
        for (name, stem, count) in self.order.drain(mark..).rev() {
            self.taken.remove(&name);
            self.counts.insert(stem, count);
        }
    }
}
