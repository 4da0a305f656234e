//! Writes out the macro calls that define whole functions, so that text can be put around the loops in them.
//!
//! ```text
//! #define SUM(name, T) T name(T *a) { ... LIMIT ... }
//! SUM(sum_bytes, char)                               =>  char sum_bytes(char *a) { ... LIMIT ... }
//! ```
//!
//! Only the defining macro is expanded, and only if every build has that definition. The arguments go in unexpanded,
//! so a build that makes a macro of one gets the call instead.
//! The new text keeps the call's line. The output has the call back wherever nothing in it is edited.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use super::lexer::{tokens, words};
use super::source::{Directive, DirectiveKind};
use super::{PreprocessedFile, Preprocessor, Unit, extent};
use crate::ast::Span;

/// White space that stands for a line break of the macro's body, and that changes no line number.
pub const SOFT_BREAK: u8 = 0x0b;
/// How deep defining macros may call each other.
const MOST_LEVELS: usize = 4;
const MOST_PIECES: usize = 20_000;
/// How often the file is preprocessed again, each time without a call that came out differently.
const MOST_ATTEMPTS: usize = 3;

/// Compilers give these warnings only outside macros.
pub const QUIET: &str = "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wtautological-compare\"\n\
    #pragma GCC diagnostic ignored \"-Wmisleading-indentation\"\n#pragma GCC diagnostic ignored \"-Waddress\"\n\
    #ifdef __clang__\n#pragma GCC diagnostic ignored \"-Wparentheses\"\n#pragma GCC diagnostic ignored \"-Wself-assign\"\n\
    #pragma GCC diagnostic ignored \"-Wunreachable-code\"\n#pragma GCC diagnostic ignored \"-Wxor-used-as-pow\"\n\
    #pragma GCC diagnostic ignored \"-Wconstant-logical-operand\"\n#pragma GCC diagnostic ignored \"-Wunused-value\"\n#endif";

/// A call that the source has been given the expansion of.
pub struct WrittenOutCall {
    /// The bytes of the expansion.
    pub range: Range<usize>,
    /// The call as the user's file has it.
    pub call: String,
}

/// A token, and the white space before it.
#[derive(Clone, Default)]
struct Piece {
    gap: String,
    text: String,
}

/// The arguments of the call whose `(` is the first piece, and the number of pieces up to its `)`.
fn arguments(pieces: &[Piece]) -> Option<(Vec<&[Piece]>, usize)> {
    pieces.first().filter(|opener| opener.text == "(")?;
    let (mut all, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, piece) in pieces.iter().enumerate() {
        depth += i32::from(piece.text == "(") - i32::from(piece.text == ")");
        if depth == 0 || depth == 1 && piece.text == "," {
            all.push(&pieces[std::mem::replace(&mut start, at + 1)..at]);
        }
        if depth == 0 {
            return Some((all, at + 1));
        }
    }
    None
}

/// The pieces on one line, with `breaks` before the last.
fn spell(pieces: &[Piece], breaks: &str) -> String {
    let (mut text, mut previous, mut depth) = (String::new(), "", 0);
    for (at, Piece { gap, text: token }) in pieces.iter().enumerate() {
        let would_join = || tokens(&format!("{previous}{token}")).count() != 2;
        text += if at + 1 == pieces.len() { breaks } else { "" };
        text += match gap.as_str() {
            _ if at == 0 => "",
            "" if !would_join() => "",
            // A `#line` may follow a break, and must not stand among a macro's arguments.
            gap if !gap.is_empty() && depth == 0 => gap,
            _ => " ",
        };
        text += token;
        depth += i32::from(token == "(") - i32::from(token == ")");
        previous = token;
    }
    text
}

impl PreprocessedFile {
    /// The file with its defining calls written out, as far as that gives the same tokens.
    pub(super) fn with_functions_written_out(self, cpp: &dyn Preprocessor) -> Self {
        let mut calls = self.defining_calls();
        for _ in 0..MOST_ATTEMPTS {
            let Some(other) = self.replacing(&calls, cpp) else { break };
            let (own, new) = (&self.stream, &other.stream);
            let differs = |&token: &usize| own.text(token) != new.text(token);
            let Some(token) = (0..=own.tokens.len()).find(differs) else { return other };
            if self.origins.of(token).and_then(|origin| calls.remove(&origin.atom.tokens.start)).is_none() {
                break;
            }
        }
        self
    }

    /// The calls that hold a function's body, by their first token: the token after each, and its expansion.
    fn defining_calls(&self) -> BTreeMap<usize, (usize, Vec<Piece>)> {
        let mut calls = BTreeMap::new();
        for body in extent::file_scope(&self.stream).iter().filter_map(|extent| extent.body) {
            let Some(origin) = self.origins.of(body) else { continue };
            let call = origin.atom.tokens.clone();
            if origin.expansion.contains(self.stream.partner(body))
                && !calls.contains_key(&call.start)
                && self.source.directives_in(call.clone()).is_empty()
                && !self.may_use_line_number(call.clone(), origin.expansion)
                && let Some((pieces, length)) = self.expanded(&self.pieces(call.clone()), call.start, MOST_LEVELS)
                && length == call.len()
            {
                calls.insert(call.start, (call.end, pieces));
            }
        }
        calls
    }

    /// gcc and clang disagree about `__LINE__` in a call that spans lines.
    fn may_use_line_number(&self, call: Range<usize>, expansion: Span) -> bool {
        let lines = [call.start, call.end - 1].map(|token| self.source.line_of(self.source.start(token)));
        let is_line = |text: &str| text.trim_matches('"').parse().is_ok_and(|number| lines.contains(&number));
        lines[0] != lines[1] && expansion.range().any(|token| is_line(self.stream.text(token)))
    }

    fn replacing(&self, calls: &BTreeMap<usize, (usize, Vec<Piece>)>, cpp: &dyn Preprocessor) -> Option<Self> {
        let (source, mut bytes, mut written_out, mut copied) = (&self.source, Vec::new(), Vec::new(), 0);
        for (&first, (end, pieces)) in calls {
            let (start, end) = (source.start(first), source.end(end - 1));
            let call = String::from_utf8(source.bytes[start..end].to_vec()).ok()?;
            bytes.extend_from_slice(&source.bytes[std::mem::replace(&mut copied, end)..start]);
            let (at, breaks) =
                (bytes.len(), source.line_ending().repeat(source.line_of(end - 1) - source.line_of(start)));
            bytes.extend_from_slice(spell(pieces, &breaks).as_bytes());
            written_out.push(WrittenOutCall { range: at..bytes.len(), call });
        }
        written_out.first()?;
        bytes.extend_from_slice(&source.bytes[copied..]);
        let other = Self::read(Path::new(&self.path), self.kind, bytes, cpp).ok()?;
        Some(Self { users_bytes: Some(source.bytes.clone()), written_out, ..other })
    }

    fn pieces(&self, tokens: Range<usize>) -> Vec<Piece> {
        let source = &self.source;
        let piece = |token: usize| {
            let starts_line = source.line_of(source.start(token)) != source.line_of(source.start(token.max(1) - 1));
            let gap = match starts_line {
                true => format!("{}{}", char::from(SOFT_BREAK), String::from_utf8_lossy(source.indentation(token))),
                false => " ".repeat(source.is_spaced(token).into()),
            };
            Piece { gap, text: source.text(token).into() }
        };
        tokens.map(piece).collect()
    }

    /// The `#define` of a function-like macro that holds at a source token in every build.
    fn certain_definition<'a>(&'a self, name: &'a str, token: usize) -> Option<&'a Directive> {
        let source = &self.source;
        source.macro_bodies(name).next()?;
        let define = source.changes_of(name).rfind(|change| change.tokens.start < token)?;
        let after_name = define.operands().start + 1;
        let is_compiled = |branch| source.branches_around(token).any(|own| own == branch);
        let is_certain = define.kind == DirectiveKind::Define
            && source.branch_at(define.tokens.start).is_none_or(is_compiled)
            && self.headers.values().all(|header| header.changes_of(name).next().is_none());
        (is_certain && source.text(after_name) == "(" && !source.is_spaced(after_name)).then_some(define)
    }

    /// The expansion of the call that `pieces` start with, and the call's length. `None` unless it has a brace.
    fn expanded(&self, pieces: &[Piece], token: usize, levels: usize) -> Option<(Vec<Piece>, usize)> {
        let (name, rest) = pieces.split_first().filter(|_| levels > 0)?;
        let define = self.certain_definition(&name.text, token)?;
        let definition = self.pieces(define.operands().start + 1..define.tokens.end);
        let ((parameters, body), (values, length)) = (arguments(&definition)?, arguments(rest)?);
        let substituted = substituted(&definition[body..], &parameters, &values)?;
        let (mut all, mut at, mut depth) = (Vec::new(), 0, 0);
        while let Some(piece) = substituted.get(at) {
            if piece.text == name.text || all.len() > MOST_PIECES {
                return None;
            }
            depth += i32::from(matches!(&*piece.text, "(" | "{")) - i32::from(matches!(&*piece.text, ")" | "}"));
            let inner = if depth == 0 { self.expanded(&substituted[at..], token, levels - 1) } else { None };
            let (mut inner, length) = inner.unwrap_or_else(|| (vec![piece.clone()], 1));
            inner[0].gap.clone_from(&piece.gap);
            all.extend(inner);
            at += length;
        }
        all.iter().any(|piece| piece.text == "{").then_some((all, length + 1))
    }

    /// The call whose expansion holds a byte of the source.
    pub(super) fn written_out_at(&self, offset: usize) -> Option<&WrittenOutCall> {
        let call = self.written_out.get(self.written_out.partition_point(|call| call.range.end <= offset))?;
        call.range.contains(&offset).then_some(call)
    }
}

/// A macro's body with the arguments put in, unexpanded, and `##` applied. `None` if it has `#` or `...`.
fn substituted(body: &[Piece], parameters: &[&[Piece]], values: &[&[Piece]]) -> Option<Vec<Piece>> {
    let is_variadic = parameters.iter().any(|parameter| parameter.iter().any(|piece| piece.text == "..."));
    if is_variadic || parameters.len() != values.len() || body.iter().any(|piece| piece.text == "#") {
        return None;
    }
    let mut all: Vec<Piece> = Vec::new();
    for (at, piece) in body.iter().enumerate().filter(|(_, piece)| piece.text != "##") {
        let position = parameters.iter().position(|parameter| matches!(parameter, [name] if name.text == piece.text));
        let mut value = position.map_or(std::slice::from_ref(piece), |position| values[position]).iter().cloned();
        let first = value.next().unwrap_or_default().text;
        match all.last_mut().filter(|_| at > 0 && body[at - 1].text == "##") {
            Some(last) => last.text += &first,
            None => all.push(Piece { gap: piece.gap.clone(), text: first }),
        }
        all.extend(value);
        if all.len() > MOST_PIECES {
            return None;
        }
    }
    all.retain(|piece| !piece.text.is_empty());
    Some(all)
}

impl Unit {
    /// The `#if` condition of the builds in which a call may not mean what its expansion does.
    pub(super) fn needs_call(&self, call: &WrittenOutCall) -> String {
        let mut words = words(&call.call);
        // Naming the macro also keeps `-Wunused-macros` quiet.
        let mut tests = Vec::from_iter(words.next().map(|name| format!("!defined {name}")));
        let arguments: BTreeSet<_> = words.filter(|word| !self.is_macro(word)).collect();
        tests.extend(arguments.iter().map(|word| format!("defined {word}")));
        tests.join(" || ")
    }

    /// Lines that name the other macros which a call's expansion no longer calls, to keep `-Wunused-macros` quiet.
    pub(super) fn uses_of_inner_macros(&self, call: &WrittenOutCall) -> String {
        let source = &self.input.source;
        let has_block = |name: &&str| source.macro_bodies(name).any(|mut body| body.any(|it| source.text(it) == "{"));
        let inner: BTreeSet<_> =
            self.input.stream.macros.reachable(words(&call.call)).into_iter().filter(has_block).collect();
        let is_inner = |name: &&str| words(&call.call).next() != Some(name);
        inner.into_iter().filter(is_inner).map(|name| format!("\n#ifdef {name}\n#endif")).collect()
    }

    /// The offsets just inside the braces of each function in a call's expansion.
    pub(super) fn bodies_in(&self, call: &WrittenOutCall) -> impl Iterator<Item = Range<usize>> {
        let source = &self.input.source;
        let written = move |token| Some(self.input.origins.of(token)?.atom.tokens.start);
        let braces = (self.functions.iter().filter(|function| function.in_main_file))
            .filter_map(move |function| written(function.body.span.start).zip(written(function.body.span.end - 1)));
        braces
            // A local label must be declared first of all.
            .filter(|&(open, close)| {
                [open, close].map(|it| source.text(it)) == ["{", "}"] && source.text(open + 1) != "__label__"
            })
            .map(|(open, close)| source.end(open)..source.start(close))
            .filter(|body| call.range.start < body.start && body.end < call.range.end)
    }

    /// Whether code starts in a macro call that defines its function.
    pub(crate) fn is_written_out(&self, code: Span) -> bool {
        let offset = self.input.origins.of(code.start).map(|origin| self.input.source.start(origin.atom.tokens.start));
        offset.is_some_and(|offset| self.input.written_out_at(offset).is_some())
    }
}
