//! Calls: of the user's functions, of the library's, and of the compiler's built-in ones.

use lang_c::ast::{CallExpression, Expression, UnaryOperator};

use super::declarators::FunctionType;
use super::functions::CalleeBody;
use super::library::{LibraryFunction, bit_function, library_function};
use super::operators::{binary, conditional, convert, integer, promoted, unusable};
use super::scopes::Entity;
use super::{Resolver, complex, unsupported};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, Span};
use crate::front::extent::is_name;
use crate::front::syntax::{Fragment, UnsupportedReason};
use crate::types::{Scalar, Type};

/// Whether an operator writes to its operand.
pub fn is_effect(token: &str) -> bool {
    matches!(token, "=" | "++" | "--" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=")
}

impl<'a> Resolver<'a> {
    pub(super) fn call(
        &mut self,
        fragment: &Fragment,
        call: &CallExpression,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        let Expression::Identifier(name) = &call.callee.node else { return self.indirect_call(fragment, call, span) };
        let token = fragment.span(name.span).start;
        let name = self.stream.text(token);
        if let ([argument], Some((stem, ty))) = (call.arguments.as_slice(), self.complex_function(token)) {
            return complex::call(stem, convert(self.value(fragment, argument)?, &ty)?, span);
        }
        let (callee, signature) = match (self.entity(token), name.strip_prefix("__builtin_")) {
            (Some(Entity::Function), _) => self.declared_callee(name),
            (Some(_), _) => return self.indirect_call(fragment, call, span),
            (None, Some(builtin)) => match self.builtin(fragment, builtin, call, span) {
                Some(replacement) => return replacement,
                None => library_function(builtin)
                    .or_else(|| bit_function(builtin))
                    .map_or_else(|| unknown_callee(name), library_callee),
            },
            (None, None) => unknown_callee(name),
        };
        let parameters = signature.parameters.unwrap_or_default();
        let is_known = !matches!(callee, Callee::Unknown(_));
        if is_known && parameters.len() != call.arguments.len() {
            return Err(format!("a call to `{name}` with the wrong number of arguments"));
        }
        let mut arguments = Vec::new();
        for (position, argument) in call.arguments.iter().enumerate() {
            let value = self.value(fragment, argument).and_then(|value| {
                let ty = parameters.get(position).cloned().unwrap_or_else(|| self.without_prototype(&value.ty));
                convert(value, &ty)
            });
            arguments.push(match value {
                Err(cause) if !is_known => self.opaque(cause, fragment.span(argument.span)),
                value => value?,
            });
        }
        Ok(Expr { kind: ExprKind::Call(callee, arguments), ty: signature.returns, span })
    }

    fn indirect_call(
        &mut self,
        fragment: &Fragment,
        call: &CallExpression,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        const UNKNOWN: &str = "a call through a pointer, which no function of this file is seen to be given to";
        let mut callee = &*call.callee;
        while let Expression::UnaryOperator(star) = &callee.node
            && star.node.operator.node == UnaryOperator::Indirection
            && matches!(self.value(fragment, &star.node.operand)?.ty, Type::Pointer(target) if matches!(*target, Type::Function(_)))
        {
            callee = &star.node.operand;
        }
        let pointer = self.value(fragment, callee).map_err(|_| "a call through a pointer")?;
        let Type::Pointer(target) = pointer.ty.clone() else { return Err(UNKNOWN.into()) };
        let Type::Function(signature) = &*target else { return Err(UNKNOWN.into()) };
        let is_target = |name: &&str| self.function_info.get(name).is_some_and(|info| info.signature == *signature);
        let defined = |name| if let (Callee::Defined(id), _) = self.declared_callee(name) { Some(id) } else { None };
        let mut targets: Vec<_> =
            self.functions_used_as_values.iter().copied().filter(is_target).filter_map(defined).collect();
        targets.sort_unstable();
        let parameters =
            signature.parameters.as_ref().filter(|it| it.len() == call.arguments.len() && !targets.is_empty());
        let mut arguments = Vec::new();
        for (argument, ty) in call.arguments.iter().zip(parameters.ok_or(UNKNOWN)?) {
            arguments.push(convert(self.value(fragment, argument)?, ty)?);
        }
        let kind = ExprKind::IndirectCall { pointer: Box::new(pointer), targets, arguments };
        Ok(Expr { kind, ty: signature.returns.clone(), span })
    }

    /// What [`complex::function`] says of the name at a token, if that is the library's.
    fn complex_function(&self, token: usize) -> Option<(&'a str, Type)> {
        let name = self.stream.text(token);
        let Some(entity) = self.entity(token) else { return complex::function(name.strip_prefix("__builtin_")?) };
        let (stem, ty) = complex::function(name).filter(|_| matches!(entity, Entity::Function))?;
        let info = self.function_info.get(name)?;
        let returns = if stem == "conj" { ty.clone() } else { Type::Scalar(ty.real()?) };
        let standard = FunctionType { returns, parameters: Some(vec![ty.clone()]), is_variadic: false };
        let is_library = matches!(info.body, CalleeBody::Elsewhere) && self.options.builtin_disabled_by(name).is_none();
        (is_library && *info.signature == standard).then_some((stem, ty))
    }

    fn without_prototype(&self, argument: &Type) -> Type {
        match argument {
            Type::Scalar(Scalar::Float) => Type::Scalar(Scalar::Double),
            Type::Scalar(scalar) => Type::Scalar(promoted(&self.model, *scalar)),
            other => other.clone(),
        }
    }

    fn declared_callee(&self, name: &str) -> (Callee, FunctionType) {
        let Some(info) = self.function_info.get(name) else { return unknown_callee(name) };
        let declared = FunctionType::clone(&info.signature);
        let is_external = self.out.side_tables.linkages.get(name).is_some_and(|linkage| !linkage.is_static);
        match info.body {
            // The compiler may put its own version in place of a call.
            CalleeBody::Defined(_)
                if is_external
                    && library_function(name).is_some()
                    && self.options.builtin_disabled_by(name).is_none() => {}
            CalleeBody::Defined(id) => {
                let parameters =
                    self.out.functions[id.0].parameters.iter().map(|&parameter| self.variable(parameter).ty.clone());
                let defined = FunctionType { parameters: Some(parameters.collect()), ..declared.clone() };
                // An old-style definition narrows its arguments itself, after the call has converted them once.
                let narrows = defined.parameters.iter().flatten().any(|ty| self.without_prototype(ty) != *ty);
                if defined == declared || !narrows {
                    return (Callee::Defined(id), defined);
                }
            }
            CalleeBody::Elsewhere if self.options.builtin_disabled_by(name).is_some() => {}
            CalleeBody::Elsewhere => {
                if let Some(library) =
                    library_function(name).map(library_callee).filter(|(_, signature)| *signature == declared)
                {
                    return library;
                }
            }
            CalleeBody::Opaque => {}
        }
        (Callee::Unknown(name.to_owned()), declared)
    }

    /// The expression that replaces a call of a built-in such as `__builtin_inf`, which is not really called.
    fn builtin(
        &mut self,
        fragment: &Fragment,
        name: &str,
        call: &CallExpression,
        span: Span,
    ) -> Option<Result<Expr, UnsupportedReason>> {
        let constant = |stem: &str, suffix: &str, argument: &str| {
            let types = [("", Scalar::Double), ("f", Scalar::Float), ("l", Scalar::LongDouble)];
            let (_, ty) = types.into_iter().find(|(known, _)| *known == suffix)?;
            Some(Expr {
                kind: ExprKind::Float(format!("__builtin_{stem}{suffix}({argument})")),
                ty: Type::Scalar(ty),
                span,
            })
        };
        match (name, call.arguments.as_slice()) {
            (_, []) => constant("inf", name.strip_prefix("inf").or(name.strip_prefix("huge_val"))?, "").map(Ok),
            ("nan" | "nanf" | "nanl", [payload]) if self.stream.spell(fragment.span(payload.span)) == "\"\"" => {
                constant("nan", name.strip_prefix("nan")?, "\"\"").map(Ok)
            }
            ("complex", [real, imaginary]) => Some(
                self.value(fragment, real)
                    .and_then(|real| complex::of_parts(real, self.value(fragment, imaginary)?, span)),
            ),
            ("expect", [value, expected]) => {
                let expected = self.value(fragment, expected).ok()?;
                self.constant(&expected)?;
                Some(self.value(fragment, value).and_then(|value| convert(value, &Type::Scalar(Scalar::Long))))
            }
            ("isnan" | "isfinite" | "isinf_sign", [operand]) if self.can_repeat(fragment.span(operand.span)) => {
                Some(self.value(fragment, operand).and_then(|operand| self.classify(name, &operand, span)))
            }
            _ => None,
        }
    }

    fn can_repeat(&self, tokens: Span) -> bool {
        let is_call = |token: usize| {
            self.stream.text(token + 1) == "(" && (is_name(self.stream, token) || self.stream.text(token) == ")")
        };
        !tokens.range().any(|token| is_effect(self.stream.text(token)) || is_call(token))
    }

    fn classify(&self, test: &str, operand: &Expr, span: Span) -> Result<Expr, UnsupportedReason> {
        let model = &self.model;
        operand.ty.scalar().filter(|ty| ty.is_float()).ok_or_else(|| unusable(operand))?;
        let compare = |op, sign: &str| {
            let kind = ExprKind::Float(format!("({sign}__builtin_inff())"));
            binary(model, op, operand.clone(), Expr { kind, ty: Type::Scalar(Scalar::Float), span }, span)
        };
        match test {
            "isnan" => binary(model, BinaryOp::Ne, operand.clone(), operand.clone(), span),
            "isfinite" => binary(model, BinaryOp::And, compare(BinaryOp::Gt, "-")?, compare(BinaryOp::Lt, "")?, span),
            _ => conditional(model, compare(BinaryOp::Eq, "-")?, integer(-1, span), compare(BinaryOp::Eq, "")?, span),
        }
    }
}

fn library_callee(function: LibraryFunction) -> (Callee, FunctionType) {
    let parameters = Some(function.parameters.into_iter().map(Type::Scalar).collect());
    (
        Callee::Library(function.name),
        FunctionType { returns: Type::Scalar(function.returns), parameters, is_variadic: false },
    )
}

fn unknown_callee(name: &str) -> (Callee, FunctionType) {
    let returns = unsupported(&format!("the result of `{name}`"));
    (Callee::Unknown(name.to_owned()), FunctionType { returns, parameters: None, is_variadic: false })
}
