//! The OpenMP constructs around a statement, and which variables their threads share.

use super::directive::{OmpDirective, PRIVATISING};
use crate::ast::{Span, Storage, Variable};
use crate::normalise::syntax::encloses;

/// Each directive with the statement that it applies to, outermost first.
#[derive(Clone, Default)]
pub struct EnclosingConstructs(Vec<(OmpDirective, Span)>);

impl EnclosingConstructs {
    pub fn with(&self, directive: OmpDirective, statement: Span) -> Self {
        Self(self.0.iter().cloned().chain([(directive, statement)]).collect())
    }

    /// Whether the function itself starts a team around the statement.
    pub fn has_team(&self) -> bool {
        self.0.iter().any(|(directive, _)| directive.has("parallel"))
    }

    pub fn has_default_none(&self) -> bool {
        self.0.iter().any(|(directive, _)| directive.has_default_none())
    }

    /// Whether the other threads of the innermost team may have the same object for the variable.
    pub fn shares(&self, variable: &Variable) -> bool {
        let is_static = matches!(variable.storage, Storage::FileScope | Storage::StaticLocal);
        for (directive, statement) in self.0.iter().rev() {
            if encloses(*statement, variable.declared) {
                return is_static;
            } else if directive.lists(&PRIVATISING, &variable.name) {
                return false;
            } else if directive.has("parallel") {
                return true;
            }
        }
        is_static
    }

    /// Whether the name of a variable at file scope means a copy here, or may not be used.
    pub fn hides(&self, name: &str) -> bool {
        self.0.iter().any(|(directive, _)| {
            directive.lists(&PRIVATISING, name) || directive.has_default_none() && !directive.lists(&["shared"], name)
        })
    }
}
