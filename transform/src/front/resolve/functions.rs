//! Function declarations and definitions.

use std::sync::Arc;

use lang_c::ast::StorageClassSpecifier as Class;

use super::calls::is_effect;
use super::declarators::{FunctionType, ParameterList, unknown_lengths};
use super::scopes::{Entity, ScopedName};
use super::specifiers::Specifiers;
use super::{Resolver, unsupported};
use crate::ast::{Function, FunctionId, Span, Stmt, StmtKind, Storage};
use crate::front::extent::{DeclarationExtent, is_name};
use crate::front::interface::Linkage;
use crate::front::stream::{FileClass, span};
use crate::front::syntax::{Fragment, UnsupportedReason};
use crate::types::{Scalar, Type};

/// The combined declarations of one function.
pub struct FunctionInfo {
    pub signature: Arc<FunctionType>,
    pub body: CalleeBody,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CalleeBody {
    /// The function is defined in a library or another file.
    Elsewhere,
    Defined(FunctionId),
    /// Neither the function's name nor its definition can be trusted to say what a call does.
    Opaque,
}

impl FunctionInfo {
    pub fn make_opaque(&mut self) {
        self.body = CalleeBody::Opaque;
    }
}

/// A definition whose body is still to be read.
pub struct FunctionHead<'a> {
    id: FunctionId,
    parameters: ParameterList<'a>,
    body: usize,
}

impl<'a> Resolver<'a> {
    pub(super) fn declare_function(
        &mut self,
        name: usize,
        signature: Arc<FunctionType>,
        fragment: &Fragment,
        specifiers: &Specifiers,
    ) {
        let is_static = specifiers.storage == Some(Class::Static);
        let is_users = self.stream.file_class(name) != FileClass::SystemHeader;
        let first =
            Linkage { declared: if self.scopes.depth() == 0 { name } else { usize::MAX }, ..Linkage::default() };
        let linkage = self.out.side_tables.linkages.entry(self.stream.text(name).to_owned()).or_insert(first);
        linkage.is_static |= is_static;
        linkage.is_inline |= specifiers.is_inline;
        linkage.forbids_inlining |= fragment.forbids_inlining;
        // An attribute among the parameters is that of a pointer to another function.
        let takes_function = |ty: &Type| matches!(ty, Type::Pointer(target) if matches!(**target, Type::Function(_)));
        linkage.is_deprecated |= fragment.is_deprecated;
        linkage.never_returns |= fragment.never_returns
            && signature.returns == Type::Void
            && !signature.parameters.iter().flatten().any(takes_function);
        linkage.is_always_emitted |= !specifiers.is_inline || specifiers.storage == Some(Class::Extern);
        linkage.abi_hazards.extend(fragment.stripped.iter().map(|attribute| attribute.what.clone()));
        linkage.abi_hazards.extend(fragment.is_aligned.then(|| "an alignment".into()));
        linkage.abi_hazards.extend(signature.is_variadic.then(|| "`...`".into()));
        let new = FunctionInfo { signature: signature.clone(), body: CalleeBody::Elsewhere };
        let info = self.function_info.entry(self.stream.text(name)).or_insert(new);
        // System headers rename functions freely, but one of their `static` ones is not the library's.
        if (is_users && fragment.stripped.iter().any(|attribute| !attribute.sets_options)) || (!is_users && is_static) {
            info.make_opaque();
        }
        if info.signature.parameters.is_none() && signature.parameters.is_some() {
            info.signature = signature;
        }
        self.bind(name, Entity::Function);
    }

    pub(super) fn function_head(&mut self, extent: &DeclarationExtent) -> Option<FunctionHead<'a>> {
        let stream = self.stream;
        let head = self.parsed_head(extent).inspect_err(|cause| {
            let mut calls =
                extent.head.range().filter(|&token| is_name(stream, token) && stream.text(token + 1) == "(");
            let outermost =
                stream.outermost(extent.head).find(|&token| is_name(stream, token) && stream.text(token + 1) == "(");
            let name = outermost.or_else(|| calls.next());
            self.mentions(extent.span);
            if let Some(name) = name {
                self.declare_opaque_function(name);
                self.out.side_tables.has_main |= stream.text(name) == "main";
            }
            if stream.file_class(extent.span.start) == FileClass::MainFile {
                self.out.unparsed.push((name.unwrap_or(extent.span.start), cause.clone()));
            }
        });
        self.latest_function = extent.span.start;
        head.ok()
    }

    fn declare_opaque_function(&mut self, name: usize) {
        let signature =
            Arc::new(FunctionType { returns: unsupported("unknown"), parameters: None, is_variadic: false });
        self.function_info.insert(self.stream.text(name), FunctionInfo { signature, body: CalleeBody::Opaque });
        self.bind(name, Entity::Function);
    }

    fn parsed_head(&mut self, extent: &DeclarationExtent) -> Result<FunctionHead<'a>, UnsupportedReason> {
        let mut fragment = self.fragment(&[extent.head])?;
        let declaration = fragment.declaration("").or_else(|_| fragment.declaration("int "))?;
        let specifiers = self.specifiers(&fragment, &declaration.specifiers);
        let written = declaration.declarators.first().map(|written| &written.node.declarator);
        let declarator = self.declarator(&fragment, specifiers.base.clone(), written);
        let (Some(name), Some(signature), Some(body)) = (declarator.name, declarator.ty.signature, extent.body) else {
            return Err("a definition that is not of a function".into());
        };
        let mut parameters = declarator.parameters;
        if !parameters.old_style.is_empty() {
            self.scopes.enter();
            let declared = self.old_style_parameters(span(extent.head.end, body), &mut parameters);
            parameters.scope = self.scopes.leave();
            declared?;
        }
        let is_static = specifiers.storage == Some(Class::Static);
        self.declare_function(name, signature.clone(), &fragment, &specifiers);
        if let Some(linkage) = self.out.side_tables.linkages.get_mut(self.stream.text(name)) {
            linkage.abi_hazards.extend((!parameters.old_style.is_empty()).then(|| "old-style parameters".into()));
        }

        let id = FunctionId(self.out.functions.len());
        // The tree does not hold the lengths in a parameter's type, which only that function can evaluate.
        let has_lengths =
            parameters.variables.iter().any(|&parameter| unknown_lengths(&self.variable(parameter).ty) > 0);
        let has_effects = extent.head.range().any(|token| is_effect(self.stream.text(token)));
        let is_plain = !signature.is_variadic && !has_lengths && !has_effects;
        let text = self.stream.text(name);
        self.function_info.entry(text).and_modify(|info| {
            info.body = if is_plain && info.body == CalleeBody::Elsewhere {
                CalleeBody::Defined(id)
            } else {
                CalleeBody::Opaque
            };
        });
        self.out.side_tables.has_main |= text == "main";
        self.out.functions.push(Function {
            name: text.to_owned(),
            returns: signature.returns.clone(),
            parameters: parameters.variables.clone(),
            body: Stmt { kind: StmtKind::Block(Vec::new()), span: span(body, extent.span.end) },
            span: extent.span,
            in_main_file: self.stream.file_class(body) == FileClass::MainFile,
            is_inline_definition: specifiers.is_inline && !is_static,
        });
        Ok(FunctionHead { id, parameters, body })
    }

    fn old_style_parameters(
        &mut self,
        declarations: Span,
        parameters: &mut ParameterList<'a>,
    ) -> Result<(), UnsupportedReason> {
        for tokens in self.stream.split(declarations, ";").into_iter().filter(|tokens| !tokens.is_empty()) {
            let mut fragment = self.fragment(&[tokens])?;
            let declaration = fragment.declaration("")?;
            let specifiers = self.specifiers(&fragment, &declaration.specifiers);
            for written in &declaration.declarators {
                let declarator = self.declarator(&fragment, specifiers.base.clone(), Some(&written.node.declarator));
                self.parameter(&fragment, tokens, declarator, specifiers.storage == Some(Class::Register));
            }
        }
        for &name in &parameters.old_style {
            let binding = self.scopes.find(ScopedName::Ordinary(self.stream.text(name)), declarations.end);
            parameters.variables.push(
                match binding.filter(|binding| binding.depth > 0).map(|binding| &binding.entity) {
                    Some(&Entity::Variable(id)) => id,
                    _ => {
                        let id = self.new_variable(Some(name), Type::Scalar(Scalar::Int).into(), Storage::Parameter);
                        self.bind(name, Entity::Variable(id));
                        id
                    }
                },
            );
        }
        Ok(())
    }

    pub(super) fn function_body(&mut self, head: FunctionHead<'a>) {
        self.scopes.enter();
        for (name, binding) in head.parameters.scope {
            self.scopes.bind(name, binding.entity, binding.declared);
        }
        self.returns = self.out.functions[head.id.0].returns.clone();
        self.out.functions[head.id.0].body.kind = self.block(head.body);
        self.scopes.leave();
    }
}
