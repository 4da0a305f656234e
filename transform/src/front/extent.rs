//! Finds where declarations and function definitions end, from brackets alone.

use super::keywords::{Keyword, keyword};
use super::lexer::TokenKind;
use super::stream::{TokenStream, span};
use crate::ast::Span;

#[derive(Clone, Copy, Debug)]
pub struct DeclarationExtent {
    pub span: Span,
    /// The tokens before the `;`, the body, or the parameter declarations of an old-style definition.
    pub head: Span,
    /// The opening brace of a function's body.
    pub body: Option<usize>,
}

pub fn is_name(stream: &TokenStream, token: usize) -> bool {
    stream.kind(token) == TokenKind::Word && keyword(stream.text(token)).is_none()
}

/// The token after the attribute that starts here, if one does.
pub fn after_attribute(stream: &TokenStream, token: usize) -> Option<usize> {
    match (stream.text(token), stream.text(token + 1)) {
        ("[", "[") => Some(stream.after(token)),
        (word, "(") if matches!(keyword(word), Some(Keyword::Attribute | Keyword::Alignas)) => {
            Some(stream.after(token + 1))
        }
        _ => None,
    }
}

/// The opening brace of the definition that this `struct`, `union` or `enum` begins, if it begins one.
pub fn tag_body(stream: &TokenStream, token: usize) -> Option<usize> {
    let Keyword::Tag(tag) = keyword(stream.text(token))? else { return None };
    let mut at = std::iter::successors(Some(token + 1), |&at| after_attribute(stream, at)).last()?;
    at += usize::from(is_name(stream, at));
    if tag == "enum" && stream.text(at) == ":" {
        at = (at + 1..).find(|&at| stream.kind(at) != TokenKind::Word)?;
    }
    (stream.text(at) == "{").then_some(at)
}

/// The declaration or definition at the start of `within`. It is never empty unless `within` is.
pub fn extent(stream: &TokenStream, within: Span) -> DeclarationExtent {
    let mut head_end = None;
    let mut is_initialised = false;
    let mut at = within.start;
    while at < within.end {
        let head = span(within.start, head_end.unwrap_or(at));
        match stream.text(at) {
            ";" if head_end.is_none() => {
                return DeclarationExtent { span: span(within.start, at + 1), head, body: None };
            }
            "{" if !is_initialised => {
                return DeclarationExtent { span: span(within.start, stream.after(at)), head, body: Some(at) };
            }
            "=" => is_initialised = true,
            "(" if !is_initialised && head_end.is_none() && lists_old_style_parameters(stream, at) => {
                head_end = Some(stream.after(at));
            }
            _ => at = tag_body(stream, at).unwrap_or(at),
        }
        at = stream.after(at);
    }
    DeclarationExtent { span: within, head: within, body: None }
}

fn lists_old_style_parameters(stream: &TokenStream, opener: usize) -> bool {
    let next = stream.after(opener);
    let list = stream.inside(opener);
    stream.kind(next) == TokenKind::Word
        && matches!(keyword(stream.text(next)), None | Some(Keyword::Specifier(_) | Keyword::Tag(_)))
        && is_name(stream, opener.wrapping_sub(1))
        && !list.is_empty()
        && list.range().all(|token| is_name(stream, token) || stream.text(token) == ",")
}

/// Every declaration and definition at file scope. Pragmas between them belong to none.
pub fn file_scope(stream: &TokenStream) -> Vec<DeclarationExtent> {
    let mut extents = Vec::new();
    let mut at = 0;
    while at < stream.tokens.len() {
        if stream.kind(at) == TokenKind::Pragma {
            at += 1;
        } else {
            let next = extent(stream, span(at, stream.tokens.len()));
            at = next.span.end;
            extents.push(next);
        }
    }
    extents
}
