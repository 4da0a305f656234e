//! What each name means at a point in the file.

use std::collections::HashMap;

use super::declarators::Qualified;
use crate::ast::VarId;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Ordinary(&'a str),
    Tag(&'a str),
}

#[derive(Clone, Debug)]
pub enum Symbol {
    Variable(VarId),
    /// Its details are kept by name, since every declaration of a function is of the same one.
    Function,
    Typedef(Qualified),
    Enumerator(Option<i128>),
    Tag(Type),
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub symbol: Symbol,
    /// The token that declares it.
    pub declared: usize,
    /// 0 at file scope.
    pub depth: usize,
}

#[derive(Default)]
pub struct Scopes<'a> {
    /// Innermost last.
    bindings: HashMap<Name<'a>, Vec<Binding>>,
    /// The names bound by each open scope other than the file's.
    open: Vec<Vec<Name<'a>>>,
}

impl<'a> Scopes<'a> {
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn enter(&mut self) {
        self.open.push(Vec::new());
    }

    /// Gives what the scope had bound.
    pub fn leave(&mut self) -> Vec<(Name<'a>, Binding)> {
        let names = self.open.pop().unwrap_or_default();
        names.into_iter().filter_map(|name| Some((name, self.bindings.get_mut(&name)?.pop()?))).collect()
    }

    /// A name declared again in one scope keeps the position of its first declaration.
    pub fn bind(&mut self, name: Name<'a>, symbol: Symbol, declared: usize) {
        let depth = self.depth();
        let bindings = self.bindings.entry(name).or_default();
        if let Some(last) = bindings.last_mut().filter(|last| last.depth == depth) {
            last.symbol = symbol;
        } else {
            bindings.push(Binding { symbol, declared, depth });
            self.open.last_mut().into_iter().for_each(|names| names.push(name));
        }
    }

    /// Bodies are resolved after the whole file scope, so what is declared after the token `at` is passed over.
    pub fn find(&self, name: Name<'a>, at: usize) -> Option<&Binding> {
        self.bindings.get(&name)?.iter().rev().find(|binding| binding.declared <= at)
    }
}
