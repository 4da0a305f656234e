//! `switch` statements, whose cases become labels and whose `break`s become jumps to their end.

use super::Resolver;
use super::operators::{convert, promote};
use super::statements::ParsedStmt;
use crate::ast::{Expr, Span, Stmt, StmtKind};
use crate::front::stream::span;

/// A `switch` whose body is being read.
pub(super) struct OpenSwitch {
    value: Expr,
    cases: Vec<(Expr, String)>,
    default: Option<String>,
    end: String,
}

impl Resolver<'_> {
    pub(super) fn switch_statement(&mut self, rest: Span) -> ParsedStmt {
        let tokens = self.stream.inside(rest.start + 1);
        let value = self.parsed_value(tokens).and_then(|value| promote(&self.model, value));
        let value = value.unwrap_or_else(|cause| self.opaque(cause, tokens));
        let end = format!("end of switch {}", rest.start);
        self.breakable.push(Some(OpenSwitch { value, cases: Vec::new(), default: None, end }));
        let body = *self.substatement(span(self.stream.after(rest.start + 1), rest.end));
        let OpenSwitch { value, cases, default, end } = self.breakable.pop().flatten().expect("it was pushed above");
        let (whole, after) = (body.span, span(body.span.end, body.span.end));
        let nothing = Stmt { kind: StmtKind::Block(Vec::new()), span: after };
        let mut statements = if let StmtKind::Block(inner) = body.kind { inner } else { vec![body] };
        statements.push(Stmt { kind: StmtKind::Label(end.clone(), Box::new(nothing)), span: after });
        let body = Box::new(Stmt { kind: StmtKind::Block(statements), span: whole });
        (StmtKind::Switch { value, cases, default: default.unwrap_or(end), body }, whole.end)
    }

    pub(super) fn case_label(&mut self, rest: Span) -> Option<ParsedStmt> {
        let (colon, label) = (self.case_colon(rest)?, format!("case {}", rest.start));
        let tokens = span(rest.start + 1, colon);
        let ty = self.breakable.iter().flatten().last()?.value.ty.clone();
        let constant = (!tokens.is_empty()).then(|| {
            let constant = self.parsed_value(tokens).and_then(|constant| convert(constant, &ty));
            constant.unwrap_or_else(|_| self.opaque("a `case` that is not one integer".into(), tokens))
        });
        let switch = self.breakable.iter_mut().flatten().last()?;
        match constant {
            Some(constant) => switch.cases.push((constant, label.clone())),
            None => switch.default = Some(label.clone()),
        }
        let body = self.substatement(span(colon + 1, rest.end));
        let end = body.span.end;
        Some((StmtKind::Label(label, body), end))
    }

    pub(super) fn break_statement(&self) -> StmtKind {
        match self.breakable.last() {
            Some(Some(switch)) => StmtKind::Goto(switch.end.clone()),
            _ => StmtKind::Break,
        }
    }
}
