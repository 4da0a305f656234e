//! Why a nest has no model.

use crate::ast::Span;

#[derive(Clone, Debug)]
pub struct DeclineReason {
    /// The construct to blame, if it is narrower than the nest.
    pub span: Option<Span>,
    pub cause: String,
    pub help: Option<String>,
    /// Whether the loops inside the nest are declined too, because replacing one would be no safer.
    pub covers_inner_loops: bool,
    /// Whether the cause is a nest in a called function, which a region across calls would take in.
    pub is_of_called_nest: bool,
}

impl DeclineReason {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { span: None, cause: cause.into(), help: None, covers_inner_loops: false, is_of_called_nest: false }
    }

    pub fn at(self, span: Span) -> Self {
        Self { span: self.span.or(Some(span)), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn covering_inner_loops(self) -> Self {
        Self { covers_inner_loops: true, ..self }
    }

    /// For a check for failure that the guard cannot make. `what` is how the source gives up.
    pub(crate) fn late_check(what: &str) -> Self {
        Self::new(format!("{what} leaves the nest on a test that cannot be made before the nest starts"))
    }

    pub(crate) fn over_limit(what: &str, limit: usize) -> Self {
        Self::new(format!("the nest is over the limit of {limit} {what}"))
            .help("split it into smaller nests, if no statement needs what a later one wrote in an earlier iteration")
    }
}
