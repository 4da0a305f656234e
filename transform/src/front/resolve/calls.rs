//! Calls: of the user's functions, of the library's, and of the compiler's built-in ones.

use lang_c::ast::{CallExpression, Expression};

use super::declarators::Signature;
use super::functions::Body;
use super::library::{LibraryFunction, bit_function, library_function};
use super::operators::{binary, conditional, convert, integer, promoted, unusable};
use super::scopes::Symbol;
use super::{Resolver, unsupported};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, Span};
use crate::front::outline::is_name;
use crate::front::syntax::{Cause, Piece};
use crate::types::{Scalar, Type};

/// Whether an operator writes to its operand.
pub fn is_effect(token: &str) -> bool {
    matches!(token, "=" | "++" | "--" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=")
}

impl Resolver<'_> {
    pub(super) fn call(&mut self, piece: &Piece, call: &CallExpression, span: Span) -> Result<Expr, Cause> {
        let Expression::Identifier(name) = &call.callee.node else { return Err("a call through a pointer".into()) };
        let token = piece.span(name.span).start;
        let name = self.stream.text(token);
        let (callee, signature) = match (self.symbol(token), name.strip_prefix("__builtin_")) {
            (Some(Symbol::Function), _) => self.declared_callee(name),
            (Some(_), _) => return Err(format!("a call through `{name}`")),
            (None, Some(builtin)) => match self.builtin(piece, builtin, call, span) {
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
            let value = self.value(piece, argument).and_then(|value| {
                let ty = parameters.get(position).cloned().unwrap_or_else(|| self.without_prototype(&value.ty));
                convert(value, &ty)
            });
            arguments.push(match value {
                Err(cause) if !is_known => self.opaque(cause, piece.span(argument.span)),
                value => value?,
            });
        }
        Ok(Expr { kind: ExprKind::Call(callee, arguments), ty: signature.returns, span })
    }

    fn without_prototype(&self, argument: &Type) -> Type {
        match argument {
            Type::Scalar(Scalar::Float) => Type::Scalar(Scalar::Double),
            Type::Scalar(scalar) => Type::Scalar(promoted(&self.model, *scalar)),
            other => other.clone(),
        }
    }

    fn declared_callee(&self, name: &str) -> (Callee, Signature) {
        let Some(callable) = self.callables.get(name) else { return unknown_callee(name) };
        let declared = Signature::clone(&callable.signature);
        let is_external = self.out.notes.linkages.get(name).is_some_and(|linkage| !linkage.is_static);
        match callable.body {
            // The compiler may put its own version in place of a call.
            Body::Defined(_)
                if is_external && library_function(name).is_some() && self.options.disowning(name).is_none() => {}
            Body::Defined(id) => {
                let parameters =
                    self.out.functions[id.0].parameters.iter().map(|&parameter| self.variable(parameter).ty.clone());
                let defined = Signature { parameters: Some(parameters.collect()), ..declared.clone() };
                // An old-style definition narrows its arguments itself, after the call has converted them once.
                let narrows = defined.parameters.iter().flatten().any(|ty| self.without_prototype(ty) != *ty);
                if defined == declared || !narrows {
                    return (Callee::Defined(id), defined);
                }
            }
            Body::Elsewhere if self.options.disowning(name).is_some() => {}
            Body::Elsewhere => {
                if let Some(library) =
                    library_function(name).map(library_callee).filter(|(_, signature)| *signature == declared)
                {
                    return library;
                }
            }
            Body::Opaque => {}
        }
        (Callee::Unknown(name.to_owned()), declared)
    }

    /// The expression that replaces a call of a built-in such as `__builtin_inf`, which is not really called.
    fn builtin(&mut self, piece: &Piece, name: &str, call: &CallExpression, span: Span) -> Option<Result<Expr, Cause>> {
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
            ("nan" | "nanf" | "nanl", [payload]) if self.stream.spell(piece.span(payload.span)) == "\"\"" => {
                constant("nan", name.strip_prefix("nan")?, "\"\"").map(Ok)
            }
            ("expect", [value, expected]) => {
                let expected = self.value(piece, expected).ok()?;
                self.constant(&expected)?;
                Some(self.value(piece, value).and_then(|value| convert(value, &Type::Scalar(Scalar::Long))))
            }
            ("isnan" | "isfinite" | "isinf_sign", [operand]) if self.can_repeat(piece.span(operand.span)) => {
                Some(self.value(piece, operand).and_then(|operand| self.classify(name, &operand, span)))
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

    fn classify(&self, test: &str, operand: &Expr, span: Span) -> Result<Expr, Cause> {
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

fn library_callee(function: LibraryFunction) -> (Callee, Signature) {
    let parameters = Some(function.parameters.into_iter().map(Type::Scalar).collect());
    (
        Callee::Library(function.name),
        Signature { returns: Type::Scalar(function.returns), parameters, is_variadic: false },
    )
}

fn unknown_callee(name: &str) -> (Callee, Signature) {
    let returns = unsupported(&format!("the result of `{name}`"));
    (Callee::Unknown(name.to_owned()), Signature { returns, parameters: None, is_variadic: false })
}
