//! Function declarations and definitions.

use std::sync::Arc;

use lang_c::ast::StorageClassSpecifier as Class;

use super::calls::is_effect;
use super::declarators::{Parameters, Signature, unknown_lengths};
use super::scopes::{Name, Symbol};
use super::specifiers::Specifiers;
use super::{Resolver, unsupported};
use crate::ast::{Function, FunctionId, Span, Stmt, StmtKind, Storage};
use crate::front::interface::Linkage;
use crate::front::outline::{Outline, is_name};
use crate::front::stream::{Place, span};
use crate::front::syntax::{Cause, Piece};
use crate::types::{Scalar, Type};

/// The combined declarations of one function.
pub struct Callable {
    pub signature: Arc<Signature>,
    pub body: Body,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Body {
    /// The function is defined in a library or another file.
    Elsewhere,
    Defined(FunctionId),
    /// Neither the function's name nor its definition can be trusted to say what a call does.
    Opaque,
}

impl Callable {
    pub fn make_opaque(&mut self) {
        self.body = Body::Opaque;
    }
}

/// A definition whose body is still to be read.
pub struct Head<'a> {
    id: FunctionId,
    parameters: Parameters<'a>,
    body: usize,
}

impl<'a> Resolver<'a> {
    pub(super) fn declare_function(
        &mut self,
        name: usize,
        signature: Arc<Signature>,
        piece: &Piece,
        specifiers: &Specifiers,
    ) {
        let is_static = specifiers.storage == Some(Class::Static);
        let is_users = self.stream.place(name) != Place::SystemHeader;
        let first =
            Linkage { declared: if self.scopes.depth() == 0 { name } else { usize::MAX }, ..Linkage::default() };
        let linkage = self.out.notes.linkages.entry(self.stream.text(name).to_owned()).or_insert(first);
        linkage.is_static |= is_static;
        linkage.is_inline |= specifiers.is_inline;
        linkage.forbids_inlining |= piece.forbids_inlining;
        linkage.is_always_emitted |= !specifiers.is_inline || specifiers.storage == Some(Class::Extern);
        linkage.oddities.extend(piece.hazards.iter().map(|hazard| hazard.what.clone()));
        linkage.oddities.extend(piece.is_aligned.then(|| "an alignment".into()));
        linkage.oddities.extend(signature.is_variadic.then(|| "`...`".into()));
        let new = Callable { signature: signature.clone(), body: Body::Elsewhere };
        let callable = self.callables.entry(self.stream.text(name)).or_insert(new);
        // System headers rename functions freely, but one of their `static` ones is not the library's.
        if (is_users && piece.hazards.iter().any(|hazard| !hazard.sets_options)) || (!is_users && is_static) {
            callable.make_opaque();
        }
        if callable.signature.parameters.is_none() && signature.parameters.is_some() {
            callable.signature = signature;
        }
        self.bind(name, Symbol::Function);
    }

    pub(super) fn function_head(&mut self, outline: &Outline) -> Option<Head<'a>> {
        let stream = self.stream;
        let head = self.parsed_head(outline).inspect_err(|cause| {
            let mut calls =
                outline.head.range().filter(|&token| is_name(stream, token) && stream.text(token + 1) == "(");
            let outermost =
                stream.outermost(outline.head).find(|&token| is_name(stream, token) && stream.text(token + 1) == "(");
            let name = outermost.or_else(|| calls.next());
            self.mentions(outline.span);
            if let Some(name) = name {
                self.declare_opaque_function(name);
                self.out.notes.has_main |= stream.text(name) == "main";
            }
            if stream.place(outline.span.start) == Place::MainFile {
                self.out.unparsed.push((name.unwrap_or(outline.span.start), cause.clone()));
            }
        });
        self.latest_function = outline.span.start;
        head.ok()
    }

    fn declare_opaque_function(&mut self, name: usize) {
        let signature = Arc::new(Signature { returns: unsupported("unknown"), parameters: None, is_variadic: false });
        self.callables.insert(self.stream.text(name), Callable { signature, body: Body::Opaque });
        self.bind(name, Symbol::Function);
    }

    fn parsed_head(&mut self, outline: &Outline) -> Result<Head<'a>, Cause> {
        let mut piece = self.piece(&[outline.head])?;
        let declaration = piece.declaration("").or_else(|_| piece.declaration("int "))?;
        let specifiers = self.specifiers(&piece, &declaration.specifiers);
        let written = declaration.declarators.first().map(|written| &written.node.declarator);
        let declarator = self.declarator(&piece, specifiers.base.clone(), written);
        let (Some(name), Some(signature), Some(body)) = (declarator.name, declarator.ty.signature, outline.body) else {
            return Err("a definition that is not of a function".into());
        };
        let mut parameters = declarator.parameters;
        if !parameters.old_style.is_empty() {
            self.scopes.enter();
            let declared = self.old_style_parameters(span(outline.head.end, body), &mut parameters);
            parameters.scope = self.scopes.leave();
            declared?;
        }
        let is_static = specifiers.storage == Some(Class::Static);
        self.declare_function(name, signature.clone(), &piece, &specifiers);
        if let Some(linkage) = self.out.notes.linkages.get_mut(self.stream.text(name)) {
            linkage.oddities.extend((!parameters.old_style.is_empty()).then(|| "old-style parameters".into()));
        }

        let id = FunctionId(self.out.functions.len());
        // The tree does not hold the lengths in a parameter's type, which only that function can evaluate.
        let has_lengths =
            parameters.variables.iter().any(|&parameter| unknown_lengths(&self.variable(parameter).ty) > 0);
        let has_effects = outline.head.range().any(|token| is_effect(self.stream.text(token)));
        let is_plain = !signature.is_variadic && !has_lengths && !has_effects;
        let text = self.stream.text(name);
        self.callables.entry(text).and_modify(|callable| {
            callable.body = if is_plain && callable.body == Body::Elsewhere { Body::Defined(id) } else { Body::Opaque };
        });
        self.out.notes.has_main |= text == "main";
        self.out.functions.push(Function {
            name: text.to_owned(),
            returns: signature.returns.clone(),
            parameters: parameters.variables.clone(),
            body: Stmt { kind: StmtKind::Block(Vec::new()), span: span(body, outline.span.end) },
            span: outline.span,
            in_main_file: self.stream.place(body) == Place::MainFile,
            is_inline_definition: specifiers.is_inline && !is_static,
        });
        Ok(Head { id, parameters, body })
    }

    fn old_style_parameters(&mut self, declarations: Span, parameters: &mut Parameters<'a>) -> Result<(), Cause> {
        for tokens in self.stream.split(declarations, ";").into_iter().filter(|tokens| !tokens.is_empty()) {
            let mut piece = self.piece(&[tokens])?;
            let declaration = piece.declaration("")?;
            let specifiers = self.specifiers(&piece, &declaration.specifiers);
            for written in &declaration.declarators {
                let declarator = self.declarator(&piece, specifiers.base.clone(), Some(&written.node.declarator));
                self.parameter(&piece, tokens, declarator, specifiers.storage == Some(Class::Register));
            }
        }
        for &name in &parameters.old_style {
            let binding = self.scopes.find(Name::Ordinary(self.stream.text(name)), declarations.end);
            parameters.variables.push(
                match binding.filter(|binding| binding.depth > 0).map(|binding| &binding.symbol) {
                    Some(&Symbol::Variable(id)) => id,
                    _ => {
                        let id = self.new_variable(Some(name), Type::Scalar(Scalar::Int).into(), Storage::Parameter);
                        self.bind(name, Symbol::Variable(id));
                        id
                    }
                },
            );
        }
        Ok(())
    }

    pub(super) fn function_body(&mut self, head: Head<'a>) {
        self.scopes.enter();
        for (name, binding) in head.parameters.scope {
            self.scopes.bind(name, binding.symbol, binding.declared);
        }
        self.returns = self.out.functions[head.id.0].returns.clone();
        self.out.functions[head.id.0].body.kind = self.block(head.body);
        self.scopes.leave();
    }
}
