//! Code that is not understood: the variables that it may touch, and the names that it may declare.

use super::scopes::{Entity, ScopedName};
use super::{Resolver, unsupported};
use crate::ast::{Expr, ExprKind, Span, Stmt, StmtKind, Storage, VarId};
use crate::front::extent::{after_attribute, is_name, tag_body};
use crate::front::keywords::{Keyword, keyword};
use crate::front::lexer::TokenKind;
use crate::front::stream::span;
use crate::front::syntax::UnsupportedReason;
use crate::types::Type;

impl Resolver<'_> {
    pub(super) fn opaque(&mut self, what: UnsupportedReason, span: Span) -> Expr {
        let ty = unsupported(&what);
        Expr { kind: ExprKind::Unsupported { what, mentions: self.mentions(span) }, ty, span }
    }

    pub(super) fn opaque_statement(&mut self, what: UnsupportedReason, span: Span, inner: Vec<Stmt>) -> StmtKind {
        StmtKind::Unsupported { what, mentions: self.mentions(span), inner }
    }

    /// The variables that the tokens may name. Marks those whose address they may take.
    pub(super) fn mentions(&mut self, tokens: Span) -> Vec<VarId> {
        let stream = self.stream;
        // These can use an object's address, or pass it on as a place, with no `&` beside its name.
        let hides_addresses = stream.words(tokens).any(|word| keyword(word) == Some(Keyword::Asm))
            || stream.has(tokens, "&")
                && stream
                    .words(tokens)
                    .any(|word| matches!(word, "_Generic" | "__builtin_choose_expr" | "__real__" | "__real"));
        let mut mentions = Vec::new();
        let mut follows_ampersand = false;
        for token in tokens.range() {
            if stream.kind(token) == TokenKind::Word
                && !matches!(stream.text(token.wrapping_sub(1)), "." | "->")
                && let Some(&Entity::Variable(id)) = self.entity(token)
            {
                let variable = self.variable_mut(id);
                let is_pointer = matches!(variable.ty, Type::Pointer(_));
                let takes_pointee = is_pointer && matches!(stream.text(token + 1), "[" | "->");
                // An array in a struct gives the struct's address by decaying.
                let is_struct = matches!(variable.ty, Type::Struct(_));
                variable.address_taken |= hides_addresses || is_struct || (follows_ampersand && !takes_pointee);
                mentions.push(id);
            }
            follows_ampersand = match stream.text(token) {
                "&" => {
                    !matches!(stream.kind(token.wrapping_sub(1)), TokenKind::Number)
                        && !self.is_object(token.wrapping_sub(1))
                }
                "(" | "__extension__" => follows_ampersand,
                _ => false,
            };
        }
        mentions.sort_unstable();
        mentions.dedup();
        mentions
    }

    fn is_object(&self, token: usize) -> bool {
        self.stream.text(token) == "]" || matches!(self.entity(token), Some(Entity::Variable(_)))
    }

    /// Hides every name that a declaration which could not be parsed may declare. `parts` leaves out initialisers.
    pub(super) fn shadow(&mut self, parts: &[Span]) {
        let stream = self.stream;
        let is_typedef = parts.iter().any(|&part| stream.find_outermost(part, "typedef").is_some());
        let mut has_type = false;
        for &part in parts {
            self.shadow_tags(part);
            let mut token = part.start;
            while token < part.end {
                let mut next = token + 1;
                match (after_attribute(stream, token), keyword(stream.text(token))) {
                    (Some(end), _) => next = end,
                    (_, Some(Keyword::Tag(_))) => {
                        has_type = true;
                        next = tag_body(stream, token).unwrap_or(next + usize::from(is_name(stream, next)));
                    }
                    (_, Some(Keyword::Typeof | Keyword::Asm)) => (has_type, next) = (true, stream.after(next)),
                    (
                        _,
                        Some(Keyword::Specifier("typedef" | "static" | "extern" | "const" | "volatile" | "register")),
                    ) => {}
                    (_, Some(Keyword::Ignored)) => {}
                    (_, Some(_)) => has_type = true,
                    _ if matches!(stream.text(token), "[" | "{") => next = stream.after(token),
                    _ if stream.text(token) == "(" && stream.text(token.wrapping_sub(1)) == ")" => {
                        next = stream.after(token)
                    }
                    _ if !is_name(stream, token) => {}
                    _ if !has_type && self.is_typedef(token) => has_type = true,
                    _ => {
                        self.shadow_name(token, is_typedef);
                        if stream.text(next) == "(" && stream.text(next + 1) != "*" {
                            next = stream.after(next);
                        }
                    }
                }
                token = next;
            }
        }
    }

    /// Hides the tags and enumerators that the tokens define.
    pub(super) fn shadow_tags(&mut self, tokens: Span) {
        let stream = self.stream;
        for (token, body) in tokens.range().filter_map(|token| Some((token, tag_body(stream, token)?))) {
            if let Some(tag) = stream.outermost(span(token, body)).find(|&tag| is_name(stream, tag)) {
                self.bind_as(
                    ScopedName::Tag(stream.text(tag)),
                    tag,
                    Entity::Tag(unsupported("a type that could not be parsed")),
                );
            }
            if stream.text(token) == "enum" {
                for enumerator in stream.split(stream.inside(body), ",").into_iter().filter(|item| !item.is_empty()) {
                    self.escape(enumerator.start);
                    self.bind(enumerator.start, Entity::Enumerator(None));
                }
            }
        }
    }

    /// Marks a variable that unparsed code may shadow as escaping. If it is not shadowed after all, its later uses go
    /// unseen.
    fn escape(&mut self, name: usize) {
        if let Some(&Entity::Variable(outer)) = self.entity(name) {
            self.variable_mut(outer).address_taken = true;
        }
    }

    fn shadow_name(&mut self, name: usize, is_typedef: bool) {
        let ty = unsupported("declared in a way that could not be parsed");
        let text = self.stream.text(name);
        self.escape(name);
        if is_typedef {
            return self.bind(name, Entity::Typedef(ty.into()));
        }
        let is_file_scope = self.scopes.depth() == 0;
        let id = match self.linked.get(text) {
            Some(&id) if is_file_scope => id,
            _ => self.new_variable(
                Some(name),
                ty.clone().into(),
                if is_file_scope { Storage::FileScope } else { Storage::Automatic },
            ),
        };
        self.variable_mut(id).ty = ty;
        if is_file_scope {
            self.linked.insert(text, id);
        }
        self.bind(name, Entity::Variable(id));
    }
}
