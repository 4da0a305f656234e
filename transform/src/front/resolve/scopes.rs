//! What each name means at a point in the file.

use std::collections::HashMap;

use super::declarators::QualifiedType;
use crate::ast::VarId;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScopedName<'a> {
    Ordinary(&'a str),
    Tag(&'a str),
}

#[derive(Clone, Debug)]
pub enum Entity {
    Variable(VarId),
    /// A function. Its details are kept by name, since all its declarations mean the same function.
    Function,
    Typedef(QualifiedType),
    Enumerator(Option<i128>),
    Tag(Type),
}

#[derive(Clone, Debug)]
pub struct NameBinding {
    pub entity: Entity,
    /// The token that declares the name.
    pub declared: usize,
    /// The depth of the name's scope: 0 at file scope.
    pub depth: usize,
}

#[derive(Default)]
pub struct Scopes<'a> {
    /// The bindings of each name, innermost last.
    bindings: HashMap<ScopedName<'a>, Vec<NameBinding>>,
    /// The names bound by each open scope other than the file's.
    open: Vec<Vec<ScopedName<'a>>>,
}

impl<'a> Scopes<'a> {
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn enter(&mut self) {
        self.open.push(Vec::new());
    }

    /// Closes the innermost scope, and returns its bindings.
    pub fn leave(&mut self) -> Vec<(ScopedName<'a>, NameBinding)> {
        let names = self.open.pop().expect("every `leave` follows an `enter`");
        names.into_iter().filter_map(|name| Some((name, self.bindings.get_mut(&name)?.pop()?))).collect()
    }

    /// Binds a name in the innermost scope. A redeclaration there keeps the position of the first declaration.
    pub fn bind(&mut self, name: ScopedName<'a>, entity: Entity, declared: usize) {
        let depth = self.depth();
        let bindings = self.bindings.entry(name).or_default();
        if let Some(last) = bindings.last_mut().filter(|last| last.depth == depth) {
            last.entity = entity;
        } else {
            bindings.push(NameBinding { entity, declared, depth });
            self.open.last_mut().into_iter().for_each(|names| names.push(name));
        }
    }

    /// The binding of a name at the token `at`. Later declarations are skipped, since bodies are resolved after the
    /// whole file scope.
    pub fn find(&self, name: ScopedName<'a>, at: usize) -> Option<&NameBinding> {
        self.bindings.get(&name)?.iter().rev().find(|binding| binding.declared <= at)
    }
}
