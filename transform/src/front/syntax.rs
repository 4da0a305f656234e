//! Hands lang-c one declaration or full expression at a time, so that what it cannot parse costs only that fragment.
//!
//! The fragment is respelled first: attributes go, keywords take their standard spelling, and each name becomes `n` and
//! the index of a token that spells it. Only the typedef names in the fragment are declared, which keeps the cost
//! linear.

use std::collections::HashMap;
use std::fmt::Write;

use lang_c::ast::{BlockItem, Declaration, Expression, ExternalDeclaration, Identifier, Statement};
use lang_c::driver::{Config, Flavor, parse_preprocessed};
use lang_c::span::Node;

use super::extent::{after_attribute, tag_body};
use super::keywords::{Keyword, is_harmless_attribute, keyword};
use super::lexer::TokenKind;
use super::limits;
use super::overrides::OPTION_ATTRIBUTES;
use super::stream::{TokenStream, span};
use crate::ast::Span;

/// A phrase that names unsupported code, which the tree keeps in its `Unsupported` nodes.
pub type UnsupportedReason = String;

const NOT_PARSED: &str = "syntax that is not supported";

/// An attribute or asm label that was removed before parsing, and that may change what the fragment means.
#[derive(Debug)]
pub struct StrippedAttribute {
    pub token: usize,
    /// The attribute's name without its underscores.
    pub name: String,
    pub what: String,
    /// Whether the attribute only gives a function options of its own, which `overrides` tracks.
    pub sets_options: bool,
}

/// An `aligned` attribute or an `_Alignas`.
pub struct AlignmentRequest {
    /// The last token before it that is no annotation.
    pub after: Option<usize>,
    /// If it is a plain number.
    pub bytes: Option<u64>,
}

#[derive(Default)]
pub struct Fragment {
    typedefs: String,
    text: String,
    /// The offset in `text` of each token kept, and its index in the stream.
    offsets: Vec<(usize, usize)>,
    /// The number of bytes before `text` in lang-c's input.
    shift: usize,
    pub stripped: Vec<StrippedAttribute>,
    /// Whether an alignment is asked for, so that sizes may not be the natural ones.
    pub is_aligned: bool,
    /// Those in the fragment's own text.
    pub alignments: Vec<AlignmentRequest>,
    pub forbids_inlining: bool,
    pub never_returns: bool,
    pub is_deprecated: bool,
    pub work: usize,
}

/// The token that spells an identifier of a parsed fragment. For a repeated name, the first.
pub fn token_of(identifier: &Node<Identifier>) -> usize {
    identifier.node.name.strip_prefix('n').and_then(|number| number.parse().ok()).unwrap_or(usize::MAX)
}

impl Fragment {
    /// Joins `parts` into one fragment. `is_typedef` says whether the name at a token is a type.
    pub fn new(
        stream: &TokenStream,
        parts: &[Span],
        is_typedef: impl Fn(usize) -> bool,
    ) -> Result<Self, UnsupportedReason> {
        if parts.iter().map(|part| part.range().len()).sum::<usize>() > limits::FRAGMENT_TOKENS {
            return Err(format!("an expression or declaration of more than {} tokens", limits::FRAGMENT_TOKENS));
        }
        let mut fragment = Self::default();
        let mut names = HashMap::new();
        let mut nesting = NestingCheck::default();
        for part in parts {
            let mut token = part.start;
            while token < part.end {
                if let Some(end) = fragment.remove_annotation(stream, token) {
                    token = end;
                    continue;
                }
                nesting.visit(stream, token, &is_typedef)?;
                fragment.work += nesting.work();
                fragment.offsets.push((fragment.text.len(), token));
                let text = stream.text(token);
                fragment.never_returns |= text == "_Noreturn";
                match (stream.kind(token), keyword(text)) {
                    (TokenKind::Word, None) => {
                        let first = *names.entry(text).or_insert(token);
                        if first == token && is_typedef(token) {
                            let _ = write!(fragment.typedefs, "typedef int n{first};");
                        }
                        let _ = write!(fragment.text, "n{first}");
                    }
                    (_, Some(Keyword::Specifier(word) | Keyword::Tag(word) | Keyword::Other(word))) => {
                        fragment.text += word
                    }
                    (_, Some(Keyword::Typeof)) => fragment.text += "typeof",
                    (_, Some(_)) => return Err(format!("`{text}`")),
                    (TokenKind::Pragma, _) => return Err("a pragma inside an expression or declaration".into()),
                    (TokenKind::String, _) => fragment.text += "\"\"",
                    // Literals are read from their tokens.
                    (TokenKind::Number | TokenKind::Character, _) => fragment.text += "0",
                    _ => fragment.text += text,
                }
                fragment.text.push(' ');
                token += 1;
            }
        }
        Ok(fragment)
    }

    /// If an attribute or the like starts at `token`, notes what it does and gives the token after it.
    fn remove_annotation(&mut self, stream: &TokenStream, token: usize) -> Option<usize> {
        let what = keyword(stream.text(token));
        if what == Some(Keyword::Ignored) {
            return Some(token + 1);
        }
        if what == Some(Keyword::Asm) && stream.text(token + 1) == "(" {
            self.stripped.push(StrippedAttribute {
                token,
                name: "asm".into(),
                what: "an asm label".into(),
                sets_options: false,
            });
            return Some(stream.after(token + 1));
        }
        let end = after_attribute(stream, token)?;
        if what == Some(Keyword::Alignas) {
            self.note_alignment(stream, token);
        } else {
            let list = if what.is_some() { span(token + 3, end - 2) } else { span(token + 2, end - 2) };
            for word in stream.outermost(list).filter(|&word| stream.kind(word) == TokenKind::Word) {
                let name = stream.text(word).trim_matches('_');
                if name == "aligned" {
                    self.note_alignment(stream, word);
                }
                self.never_returns |= name == "noreturn";
                self.is_deprecated |= matches!(name, "deprecated" | "unavailable");
                self.forbids_inlining |=
                    matches!(name, "noinline" | "noipa" | "cold") || OPTION_ATTRIBUTES.contains(&name);
                let may_lower_alignment = name == "aligned" && matches!(stream.text(word + 2), "1" | "2" | "4");
                if may_lower_alignment || !is_harmless_attribute(name) {
                    self.stripped.push(StrippedAttribute {
                        token,
                        name: name.into(),
                        what: format!("the attribute `{name}`"),
                        sets_options: OPTION_ATTRIBUTES.contains(&name),
                    });
                }
            }
        }
        Some(end)
    }

    fn note_alignment(&mut self, stream: &TokenStream, word: usize) {
        let operand = (stream.text(word + 1) == "(").then(|| span(word + 1, stream.after(word + 1)));
        let parts = operand.iter().flat_map(|it| it.range()).map(|token| stream.text(token));
        let number = parts.clone().find(|text| *text != "(").and_then(|text| text.parse().ok());
        let is_alone = parts.filter(|text| !matches!(*text, "(" | ")")).count() == 1;
        let after = self.offsets.last().map(|&(_, token)| token);
        self.alignments.push(AlignmentRequest { after, bytes: number.filter(|_| is_alone) });
        self.is_aligned = true;
    }

    /// The tokens that a node of the parsed fragment covers.
    pub fn span(&self, of: lang_c::span::Span) -> Span {
        let before = |offset: usize| self.offsets.partition_point(|&(at, _)| at + self.shift < offset);
        let token = |index: usize| self.offsets.get(index).or(self.offsets.last()).map_or(0, |&(_, token)| token);
        span(token(before(of.start)), token(before(of.end).saturating_sub(1)) + 1)
    }

    fn parse(&mut self, lead: &str) -> Option<BlockItem> {
        let opening = format!("{}void f(){{{lead}", self.typedefs);
        self.shift = opening.len();
        let config = Config { cpp_command: String::new(), cpp_options: Vec::new(), flavor: Flavor::GnuC11 };
        let mut unit = parse_preprocessed(&config, format!("{opening}{};}}", self.text)).ok()?.unit;
        let ExternalDeclaration::FunctionDefinition(function) = unit.0.pop()?.node else { return None };
        let Statement::Compound(items) = function.node.statement.node else { return None };
        <[_; 1]>::try_from(items).ok().map(|[item]| item.node)
    }

    /// Parses the fragment as a declaration, after `lead`: `int` there gives an old-style definition its implicit type.
    pub fn declaration(&mut self, lead: &str) -> Result<Declaration, UnsupportedReason> {
        match self.parse(lead) {
            Some(BlockItem::Declaration(declaration)) => Ok(declaration.node),
            _ => Err(NOT_PARSED.into()),
        }
    }

    pub fn expression(&mut self) -> Result<Node<Expression>, UnsupportedReason> {
        if let Some(attribute) = self.stripped.first() {
            return Err(attribute.what.clone());
        }
        match self.parse("return ") {
            Some(BlockItem::Statement(Node { node: Statement::Return(Some(value)), .. })) => Ok(*value),
            _ => Err(NOT_PARSED.into()),
        }
    }
}

/// Refuses the nesting that would exhaust lang-c's stack or time.
#[derive(Default)]
struct NestingCheck {
    /// For each open bracket, whether a type is being written in it.
    open: Vec<bool>,
    types: usize,
}

impl NestingCheck {
    fn visit(
        &mut self,
        stream: &TokenStream,
        token: usize,
        is_typedef: impl Fn(usize) -> bool,
    ) -> Result<(), UnsupportedReason> {
        match stream.text(token) {
            "(" if stream.text(token + 1) == "{" => return Err("a statement expression".into()),
            "(" | "[" | "{" => self.open.push(false),
            ")" | "]" | "}" => self.types -= usize::from(self.open.pop() == Some(true)),
            word if stream.kind(token) == TokenKind::Word => {
                let is_type = match keyword(word) {
                    Some(Keyword::Other(_)) => false,
                    Some(_) => true,
                    None => is_typedef(token),
                };
                if is_type && let Some(holds_type @ false) = self.open.last_mut() {
                    *holds_type = true;
                    self.types += 1;
                }
            }
            _ => {}
        }
        if self.open.len() > limits::FRAGMENT_BRACKET_DEPTH {
            Err(format!("brackets nested more than {} deep", limits::FRAGMENT_BRACKET_DEPTH))
        } else if self.types > limits::FRAGMENT_TYPE_DEPTH {
            Err(format!("types nested more than {} deep", limits::FRAGMENT_TYPE_DEPTH))
        } else {
            Ok(())
        }
    }

    fn work(&self) -> usize {
        (limits::TOKEN_WORK + self.open.len()) << self.types.saturating_sub(1)
    }
}

/// Whether the tokens define a struct, union or enumeration.
pub fn defines_tag(stream: &TokenStream, within: Span) -> bool {
    within.range().any(|token| tag_body(stream, token).is_some())
}
