//! Statements, which are split here by keywords and brackets, so that an unsupported one affects no other.

use super::Resolver;
use super::operators::{convert, testable};
use crate::ast::{Expr, Span, Stmt, StmtKind};
use crate::front::extent::{after_attribute, extent, is_name};
use crate::front::keywords::{Keyword, keyword};
use crate::front::lexer::TokenKind;
use crate::front::limits;
use crate::front::stream::span;

/// A statement and the token after it.
pub(super) type ParsedStmt = (StmtKind, usize);

impl Resolver<'_> {
    pub(super) fn block(&mut self, brace: usize) -> StmtKind {
        let mut rest = self.stream.inside(brace);
        let mut statements = Vec::new();
        self.scopes.enter();
        while !rest.is_empty() {
            let statement = self.statement(rest);
            rest.start = statement.span.end;
            statements.push(statement);
        }
        self.scopes.leave();
        StmtKind::Block(statements)
    }

    /// The first statement of `rest`. It takes at least one token if there is any.
    fn statement(&mut self, rest: Span) -> Stmt {
        self.statement_depth += 1;
        let parsed = if rest.is_empty() {
            Ok((StmtKind::Block(Vec::new()), rest.start))
        } else if self.statement_depth > limits::STATEMENT_DEPTH {
            Err(format!("statements nested more than {} deep", limits::STATEMENT_DEPTH))
        } else {
            self.spend(limits::TOKEN_WORK)
                .and_then(|()| self.statement_kind(rest).ok_or_else(|| "a statement that could not be parsed".into()))
        };
        self.statement_depth -= 1;
        // With no telling where the statement ends, it takes the rest of its block.
        let (kind, end) = parsed.unwrap_or_else(|cause| (self.opaque_statement(cause, rest, Vec::new()), rest.end));
        Stmt { kind, span: span(rest.start, end) }
    }

    /// The body of a loop, branch or label, in a block with its pragmas if it has any.
    pub(super) fn substatement(&mut self, mut rest: Span) -> Box<Stmt> {
        let start = rest.start;
        let mut statements = Vec::new();
        while !rest.is_empty()
            && let Some(text) = self.stream.pragma(rest.start)
        {
            statements.push(Stmt { kind: StmtKind::Pragma(text.to_owned()), span: span(rest.start, rest.start + 1) });
            rest.start += 1;
        }
        let statement = self.statement(rest);
        if statements.is_empty() {
            return Box::new(statement);
        }
        let span = span(start, statement.span.end);
        statements.push(statement);
        Box::new(Stmt { kind: StmtKind::Block(statements), span })
    }

    fn loop_body(&mut self, rest: Span) -> Box<Stmt> {
        self.breakable.push(None);
        let body = self.substatement(rest);
        self.breakable.pop();
        body
    }

    fn statement_kind(&mut self, rest: Span) -> Option<ParsedStmt> {
        let stream = self.stream;
        let first = rest.start;
        let from = |start| span(start, rest.end);
        let semicolon = || stream.find_outermost(rest, ";");
        if let Some(text) = stream.pragma(first) {
            self.follow_linkage_pragma(first);
            return Some((StmtKind::Pragma(text.to_owned()), first + 1));
        }
        Some(match (stream.text(first), stream.text(first + 1)) {
            ("{", _) => (self.block(first), stream.after(first)),
            (";", _) => (StmtKind::Block(Vec::new()), first + 1),
            ("break", ";") => (self.break_statement(), first + 2),
            ("continue", ";") => (StmtKind::Continue, first + 2),
            ("return", _) => {
                let end = semicolon()?;
                (StmtKind::Return(self.returned(span(first + 1, end))), end + 1)
            }
            ("goto", label) if stream.text(first + 2) == ";" => (StmtKind::Goto(label.to_owned()), first + 3),
            ("if", "(") => self.if_statement(rest),
            ("for", "(") => self.for_statement(rest)?,
            ("while", "(") => {
                let condition = Some(self.condition(stream.inside(first + 1)));
                let body = self.loop_body(from(stream.after(first + 1)));
                let end = body.span.end;
                (StmtKind::For { init: None, condition, step: None, body }, end)
            }
            ("do", _) => {
                let body = self.loop_body(from(first + 1));
                let (opener, end) = (body.span.end + 1, stream.after(body.span.end + 1));
                if [body.span.end, opener, end].map(|token| stream.text(token)) != ["while", "(", ";"] {
                    return None;
                }
                (StmtKind::DoWhile(body, self.condition(stream.inside(opener))), end + 1)
            }
            ("switch", "(") => self.switch_statement(rest),
            ("case" | "default", _) => self.case_label(rest)?,
            (label, ":") if is_name(stream, first) => {
                let body = self.substatement(from(first + 2));
                let end = body.span.end;
                (StmtKind::Label(label.to_owned(), body), end)
            }
            _ => self.simple_statement(rest)?,
        })
    }

    fn simple_statement(&mut self, rest: Span) -> Option<ParsedStmt> {
        let stream = self.stream;
        let first = rest.start;
        if let Some(next) =
            std::iter::successors(after_attribute(stream, first), |&at| after_attribute(stream, at)).last()
            && !self.starts_declaration(next)
        {
            if stream.text(next) == ";"
                && stream.words(span(first, next)).any(|it| it.trim_matches('_') == "fallthrough")
            {
                return Some((StmtKind::Block(Vec::new()), next + 1));
            }
            return Some(self.opaque_around("a statement with an attribute", rest, next));
        }
        if self.starts_declaration(first) {
            let extent = extent(stream, rest);
            if extent.body.is_none() {
                return Some((self.declaration(extent.head), extent.span.end));
            }
            // A nested function can reach the variables that it names whenever it is called.
            let mentions = self.mentions(extent.span);
            mentions.iter().for_each(|&id| self.variable_mut(id).address_taken = true);
            self.shadow(&[extent.head]);
            return Some((
                StmtKind::Unsupported { what: "a nested function".into(), mentions, inner: Vec::new() },
                extent.span.end,
            ));
        }
        let tokens = span(first, stream.find_outermost(rest, ";")?);
        let kind = match (keyword(stream.text(first)), stream.text(first)) {
            (Some(Keyword::Asm), _) => self.opaque_statement("inline assembly".into(), tokens, Vec::new()),
            (Some(Keyword::Other("_Static_assert")), _) => StmtKind::Block(Vec::new()),
            (_, "goto") => self.opaque_statement("a computed `goto`".into(), tokens, Vec::new()),
            _ => self.assertion(tokens).unwrap_or_else(|| StmtKind::Expr(self.full_expression(tokens))),
        };
        Some((kind, tokens.end + 1))
    }

    /// An unsupported construct that is followed, at `body`, by the statement that it controls.
    pub(super) fn opaque_around(&mut self, what: &str, rest: Span, body: usize) -> ParsedStmt {
        let body = *self.substatement(span(body, rest.end));
        let end = body.span.end;
        (self.opaque_statement(what.into(), span(rest.start, end), vec![body]), end)
    }

    pub(super) fn case_colon(&self, rest: Span) -> Option<usize> {
        let mut questions = 0_isize;
        self.stream.outermost(rest).find(|&token| {
            questions += isize::from(self.stream.text(token) == "?") - isize::from(self.stream.text(token) == ":");
            questions < 0
        })
    }

    fn if_statement(&mut self, rest: Span) -> ParsedStmt {
        let stream = self.stream;
        let condition = self.condition(stream.inside(rest.start + 1));
        let then = self.substatement(span(stream.after(rest.start + 1), rest.end));
        let end = then.span.end;
        let next = (end..rest.end).find(|&token| stream.kind(token) != TokenKind::Pragma);
        let Some(next) = next.filter(|&next| stream.text(next) == "else") else {
            return (StmtKind::If(condition, then, None), end);
        };
        let otherwise = self.substatement(span(next + 1, rest.end));
        let whole = span(rest.start, otherwise.span.end);
        if next > end {
            return (self.opaque_statement("a pragma before `else`".into(), whole, vec![*then, *otherwise]), whole.end);
        }
        (StmtKind::If(condition, then, Some(otherwise)), whole.end)
    }

    fn for_statement(&mut self, rest: Span) -> Option<ParsedStmt> {
        let stream = self.stream;
        let [init, condition, step] = stream.split(stream.inside(rest.start + 1), ";").try_into().ok()?;
        let present = |tokens: Span| Some(tokens).filter(|tokens| !tokens.is_empty());
        self.scopes.enter();
        let init = present(init).map(|init| Box::new(self.statement(span(init.start, init.end + 1))));
        let condition = present(condition).map(|condition| self.condition(condition));
        let step = present(step).map(|step| self.full_expression(step));
        let body = self.loop_body(span(stream.after(rest.start + 1), rest.end));
        self.scopes.leave();
        let end = body.span.end;
        Some((StmtKind::For { init, condition, step, body }, end))
    }

    pub(super) fn condition(&mut self, tokens: Span) -> Expr {
        let condition = self.parsed_value(tokens).and_then(testable);
        condition.unwrap_or_else(|cause| self.opaque(cause, tokens))
    }

    fn returned(&mut self, tokens: Span) -> Option<Expr> {
        if tokens.is_empty() {
            return None;
        }
        let value = self.parsed_value(tokens).and_then(|value| convert(value, &self.returns));
        Some(value.unwrap_or_else(|cause| self.opaque(cause, tokens)))
    }
}
