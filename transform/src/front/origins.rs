//! Ties preprocessed tokens to the text that the user wrote.
//!
//! A copy of the file with a marker before each token or whole macro call is preprocessed too. If dropping the markers
//! gives the plain stream, then what follows each marker is the expansion of its atom.

use std::fmt::Write;
use std::ops::Range;

use super::lexer::{TokenKind, words};
use super::source::{DirectiveKind, SourceAtom, SourceBuffer};
use super::stream::{FileClass, Token, TokenStream, span};
use crate::ast::Span;

/// An atom or `#pragma` line of the main file that is compiled, and the tokens that it became.
#[derive(Clone, Debug)]
pub struct AtomExpansion {
    pub atom: SourceAtom,
    pub expansion: Span,
}

/// The expansions of the atoms in one inclusion of the main file, in the order of the file.
#[derive(Clone, Default)]
pub struct InclusionMap(Vec<AtomExpansion>);

#[derive(Default)]
pub struct SourceMap {
    inclusions: Vec<InclusionMap>,
    /// Each token at which the main file continues in another inclusion, with that inclusion's number.
    switches: Vec<(usize, usize)>,
}

pub fn marked_copy(source: &SourceBuffer, atoms: &[SourceAtom], marker: &str) -> Vec<u8> {
    let mut copy = Vec::new();
    let mut copied = source.text_start();
    let mut text = String::new();
    for (number, atom) in atoms.iter().enumerate() {
        let start = source.start(atom.tokens.start);
        text.clear();
        let _ = write!(text, " {marker}{number} ");
        copy.extend_from_slice(source.bytes.get(copied..start).unwrap_or_default());
        copy.extend_from_slice(text.as_bytes());
        copied = start;
    }
    copy.extend_from_slice(source.bytes.get(copied..).unwrap_or_default());
    copy
}

impl SourceMap {
    /// Maps each atom to its expansion. Fails with the first token of `plain` at which the streams differ.
    pub fn align(
        source: &SourceBuffer,
        atoms: &[SourceAtom],
        marker: &str,
        plain: &TokenStream,
        marked: &TokenStream,
    ) -> Result<Self, usize> {
        let mut this = Self { inclusions: vec![InclusionMap::default(); plain.inclusions], switches: Vec::new() };
        let mut next = 0;
        for (token, &Token { inclusion, .. }) in marked.tokens.iter().enumerate() {
            let InclusionMap(origins) = this.inclusions.get_mut(inclusion).ok_or(next)?;
            if let Some(number) = marked.text(token).strip_prefix(marker) {
                let atom = number.parse().ok().and_then(|number: usize| atoms.get(number)).ok_or(next)?;
                if origins.last().is_some_and(|last| last.atom.tokens.end > atom.tokens.start) {
                    return Err(next);
                }
                origins.push(AtomExpansion { atom: atom.clone(), expansion: span(next, next) });
                continue;
            }
            // Strings may differ through `__TIME__`, and none is ever interpreted.
            let are_strings = marked.kind(token) == TokenKind::String && plain.kind(next) == TokenKind::String;
            if marked.text(token) != plain.text(next) && !are_strings {
                return Err(next);
            }
            if plain.file_class(next) == FileClass::MainFile {
                if this.switches.last().is_none_or(|&(_, last)| last != inclusion) {
                    this.switches.push((next, inclusion));
                }
                if let Some(tokens) = pragma_line(source, plain, next, origins.last()) {
                    origins.push(AtomExpansion {
                        atom: SourceAtom { tokens, is_call: false },
                        expansion: span(next, next + 1),
                    });
                } else if let Some(last) = origins.last_mut()
                    && last.expansion.end == next
                    && (last.atom.is_call || last.expansion.is_empty())
                {
                    last.expansion.end += 1;
                } else if plain.kind(next) != TokenKind::Pragma {
                    return Err(next);
                }
            }
            next += 1;
        }
        if next == plain.tokens.len() { Ok(this) } else { Err(next) }
    }

    pub fn inclusions(&self) -> &[InclusionMap] {
        &self.inclusions
    }

    /// The map of the inclusion that gave a token of the main file. It covers no token of another inclusion.
    pub fn around(&self, token: usize) -> &InclusionMap {
        let earlier = &self.switches[..self.switches.partition_point(|&(start, _)| start <= token)];
        &self.inclusions[earlier.last().map_or(0, |&(_, inclusion)| inclusion)]
    }

    pub fn of(&self, token: usize) -> Option<&AtomExpansion> {
        self.around(token).of(token)
    }

    /// The source tokens that expand to exactly this span.
    pub fn written(&self, span: Span) -> Option<Range<usize>> {
        self.around(span.start).written(span)
    }
}

impl InclusionMap {
    fn index_of(&self, token: usize) -> Option<usize> {
        let index = self.0.partition_point(|origin| origin.expansion.end <= token);
        self.0.get(index).is_some_and(|origin| origin.expansion.contains(token)).then_some(index)
    }

    pub fn of(&self, token: usize) -> Option<&AtomExpansion> {
        self.0.get(self.index_of(token)?)
    }

    /// The source tokens that expand to exactly this span.
    pub fn written(&self, span: Span) -> Option<Range<usize>> {
        let (first, last) = (self.of(span.start)?, self.of(span.end.checked_sub(1)?)?);
        let is_exact = first.expansion.start == span.start && last.expansion.end == span.end;
        is_exact.then_some(first.atom.tokens.start..last.atom.tokens.end)
    }

    /// The expansions of the atoms that start within a range of source tokens.
    pub fn within(&self, tokens: Range<usize>) -> &[AtomExpansion] {
        let from = |token| self.0.partition_point(|origin| origin.atom.tokens.start < token);
        self.0.get(from(tokens.start)..from(tokens.end)).unwrap_or_default()
    }
}

/// The `#pragma` line that gave this token. Such lines carry no marker, so they are matched by line number, or by their
/// words where `#line` has changed the numbers.
fn pragma_line(
    source: &SourceBuffer,
    plain: &TokenStream,
    token: usize,
    previous: Option<&AtomExpansion>,
) -> Option<Range<usize>> {
    let text = plain.pragma(token)?;
    let line = plain.tokens.get(token)?.line;
    let from = previous.map_or(0, |origin| origin.atom.tokens.end);
    let later = source.directives.get(source.directives_before(from)..)?;
    let mut near = later.iter().take_while(|directive| source.line_of(source.start(directive.tokens.start)) <= line);
    let on_line = near.find(|directive| {
        directive.kind == DirectiveKind::Pragma
            && line <= source.line_of(source.start(directive.tokens.end - 1))
            && source.words(directive.operands()).next() == words(text).next()
    });
    let adjacent = later.first().filter(|directive| {
        directive.kind == DirectiveKind::Pragma
            && directive.tokens.start == from
            && previous.is_none_or(|origin| !origin.atom.is_call)
            && source.words(directive.operands()).eq(words(text))
    });
    adjacent.or(on_line).map(|directive| directive.tokens.clone())
}
