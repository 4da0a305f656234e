//! `assert`, as the `if` that it stands for.

use super::Resolver;
use crate::ast::{Span, Stmt, StmtKind};
use crate::front::stream::span;

/// What glibc, with and without its extensions, and musl expand an assertion to. `TEST` is the condition in its
/// parentheses, `GROUP` any text in parentheses, and `FAIL` the call that reports a failure.
const EXPANSIONS: [&str; 3] = [
    "( ( void ) sizeof GROUP , __extension__ ( { if TEST ; else FAIL ; } ) )",
    "( TEST ? ( void ) ( 0 ) : FAIL )",
    "( ( void ) ( TEST || ( FAIL , 0 ) ) )",
];

impl Resolver<'_> {
    /// `None` unless the tokens are an assertion's.
    pub(super) fn assertion(&mut self, tokens: Span) -> Option<StmtKind> {
        let (test, call) = EXPANSIONS.iter().find_map(|expansion| self.parts_of_assertion(tokens, expansion))?;
        let passes = Stmt { kind: StmtKind::Block(Vec::new()), span: span(call.start, call.start) };
        let fails = Stmt { kind: StmtKind::Expr(self.full_expression(call)), span: call };
        Some(StmtKind::If(self.condition(test), Box::new(passes), Some(Box::new(fails))))
    }

    /// The tokens of the condition and of the call, if all match the expansion.
    fn parts_of_assertion(&self, tokens: Span, expansion: &str) -> Option<(Span, Span)> {
        let (stream, mut at, mut test, mut call) = (self.stream, tokens.start, None, None);
        for word in expansion.split(' ') {
            let start = at;
            at = match (word, stream.text(at)) {
                ("TEST" | "GROUP", "(") => stream.after(at),
                ("FAIL", "__assert_fail") => stream.after(at + 1),
                (word, text) => (word == text).then_some(at + 1)?,
            };
            match word {
                "TEST" => test = Some(stream.inside(start)),
                "FAIL" => call = Some(span(start, at)),
                _ => {}
            }
        }
        test.zip(call).filter(|_| at == tokens.end)
    }
}
