//! Expressions: from lang-c's tree to the typed one.

use lang_c::ast::{
    BinaryOperator, BinaryOperatorExpression, CompoundLiteral, Expression, MemberExpression, MemberOperator,
    UnaryOperator, UnaryOperatorExpression,
};
use lang_c::span::Node;

use super::complex::{self, IMAGINARY};
use super::declarators::{QualifiedType, unknown_lengths};
use super::literals::literal;
use super::operators::{self, convert, decay, dereference, integer, of_type, unusable};
use super::scopes::Entity;
use super::{Resolver, unsupported};
use crate::ast::{BinaryOp, Declared, Expr, ExprKind, Span, Storage, UnaryOp};
use crate::front::limits;
use crate::front::syntax::{Fragment, UnsupportedReason, defines_tag, token_of};
use crate::types::{Scalar, Type};

impl Resolver<'_> {
    pub(super) fn full_expression(&mut self, tokens: Span) -> Expr {
        self.parsed_value(tokens).unwrap_or_else(|cause| self.opaque(cause, tokens))
    }

    pub(super) fn parsed_value(&mut self, tokens: Span) -> Result<Expr, UnsupportedReason> {
        let fragment = self.fragment(&[tokens]);
        if defines_tag(self.stream, tokens) {
            self.shadow_tags(tokens);
            return Err(fragment.err().unwrap_or_else(|| "a type defined inside an expression".into()));
        }
        let mut fragment = fragment?;
        let expression = fragment.expression()?;
        self.value(&fragment, &expression)
    }

    pub(super) fn value_or_opaque(&mut self, fragment: &Fragment, expression: &Node<Expression>) -> Expr {
        self.value(fragment, expression).unwrap_or_else(|cause| self.opaque(cause, fragment.span(expression.span)))
    }

    /// The expression as an operand, with an array decayed.
    pub(super) fn value(
        &mut self,
        fragment: &Fragment,
        expression: &Node<Expression>,
    ) -> Result<Expr, UnsupportedReason> {
        let value = self.expression(fragment, expression)?;
        if matches!((&value.kind, &value.ty), (ExprKind::Member(..), Type::Array(..))) {
            self.take_address(&value);
        }
        Ok(decay(value))
    }

    /// The type that `typeof` gives for an expression.
    pub(super) fn type_of(&mut self, fragment: &Fragment, expression: &Node<Expression>) -> QualifiedType {
        let Ok(operand) = self.expression(fragment, expression) else { return unsupported("an unknown type").into() };
        match operand.kind {
            ExprKind::Var(id) => QualifiedType { is_const: self.variable(id).is_const, ..operand.ty.into() },
            _ => operand.ty.into(),
        }
    }

    fn expression(&mut self, fragment: &Fragment, expression: &Node<Expression>) -> Result<Expr, UnsupportedReason> {
        if self.expression_depth >= limits::EXPRESSION_DEPTH {
            return Err(format!("an expression more than {} operators deep", limits::EXPRESSION_DEPTH));
        }
        let span = fragment.span(expression.span);
        self.expression_depth += 1;
        let expr = self.expression_kind(fragment, &expression.node, span);
        self.expression_depth -= 1;
        let mut expr = Expr { span, ..expr? };
        if let (Type::Unsupported(what), false) = (&expr.ty, matches!(expr.kind, ExprKind::Call(..))) {
            return Err(of_type(what));
        }
        self.name_after_macro(&mut expr);
        Ok(expr)
    }

    fn expression_kind(
        &mut self,
        fragment: &Fragment,
        expression: &Expression,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        match expression {
            Expression::Identifier(name) => self.identifier(fragment.span(name.span)),
            Expression::Constant(constant) => {
                let text = self.stream.text(fragment.span(constant.span).start);
                let is_imaginary = !text.ends_with('\'') && text.contains(IMAGINARY);
                let real = if is_imaginary { &text.replacen(IMAGINARY, "", 1) } else { text };
                let (kind, ty) = literal(real, &self.model).ok_or_else(|| format!("the constant `{text}`"))?;
                let (kind, ty) = match kind {
                    ExprKind::Float(text)
                        if ty == Scalar::Double && self.options.is_on("single-precision-constant") =>
                    {
                        (ExprKind::Float(text + "f"), Scalar::Float)
                    }
                    kind => (kind, ty),
                };
                let value = Expr { kind, ty: Type::Scalar(ty), span };
                if is_imaginary { complex::of_parts(integer(0, span), value, span) } else { Ok(value) }
            }
            Expression::Member(member) => self.member(fragment, &member.node, span),
            Expression::Call(call) => self.call(fragment, &call.node, span),
            Expression::SizeOfTy(operand) => {
                let ty = self.type_name(fragment, &operand.node.0.node).ty.ty;
                self.size_of(&ty, span)
            }
            Expression::SizeOfVal(operand) => {
                let ty = self.expression(fragment, &operand.node.0)?.ty;
                self.size_of(&ty, span)
            }
            Expression::UnaryOperator(unary) => self.unary(fragment, &unary.node, span),
            Expression::BinaryOperator(binary) => self.binary(fragment, &binary.node, span),
            Expression::Cast(cast) => {
                let ty = self.type_name(fragment, &cast.node.type_name.node).ty.ty;
                if unknown_lengths(&ty) > 0 {
                    return Err("a cast to a variable-length array type".into());
                }
                convert(self.value(fragment, &cast.node.expression)?, &ty)
            }
            Expression::Conditional(parts) => {
                let condition = self.value(fragment, &parts.node.condition)?;
                let then = self.value(fragment, &parts.node.then_expression)?;
                let otherwise = self.value(fragment, &parts.node.else_expression)?;
                operators::conditional(&self.model, condition, then, otherwise, span)
            }
            Expression::Comma(operands) => self.comma(fragment, operands),
            Expression::StringLiteral(_) => Err("a string literal".into()),
            Expression::GenericSelection(_) => Err("a `_Generic` selection".into()),
            Expression::CompoundLiteral(literal) => self.compound_literal(fragment, &literal.node, span),
            Expression::AlignOf(_) => Err("`_Alignof`".into()),
            Expression::OffsetOf(_) => Err("`offsetof`".into()),
            Expression::VaArg(_) => Err("`va_arg`".into()),
            Expression::Statement(_) => Err("a statement expression".into()),
        }
    }

    fn compound_literal(
        &mut self,
        fragment: &Fragment,
        literal: &CompoundLiteral,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        let ty = self.type_name(fragment, &literal.type_name.node).ty.ty;
        let opener = span.range().find(|&token| self.stream.text(token) == "{");
        let (Type::Struct(_), Some(opener)) = (&ty, opener) else { return Err("a compound literal".into()) };
        let variable = self.new_variable(None, ty.clone().into(), Storage::Automatic);
        self.variable_mut(variable).name = "literal".into();
        self.variable_mut(variable).declared = span;
        let init = self.initialise(variable, Span { start: opener, end: self.stream.after(opener) });
        Ok(Expr { kind: ExprKind::Literal(Declared { variable, init, lengths: Vec::new() }), ty, span })
    }

    fn identifier(&mut self, span: Span) -> Result<Expr, UnsupportedReason> {
        match (self.entity(span.start), self.stream.text(span.start)) {
            (Some(&Entity::Variable(id)), _) => {
                Ok(Expr { kind: ExprKind::Var(id), ty: self.variable(id).ty.clone(), span })
            }
            (Some(&Entity::Enumerator(Some(value))), _) => Ok(self.named_constant(span, value, Scalar::Int)),
            (Some(Entity::Function), name) => Err(format!("the address of the function `{name}`")),
            (None, name @ ("true" | "false")) => {
                Ok(Expr { kind: ExprKind::Int((name == "true").into()), ty: Type::Scalar(Scalar::Bool), span })
            }
            (_, name) => Err(format!("`{name}`, whose meaning is not known")),
        }
    }

    fn size_of(&mut self, ty: &Type, span: Span) -> Result<Expr, UnsupportedReason> {
        let layout = self.layout(ty).ok_or("a `sizeof` whose value is not known")?;
        let size_t = operators::pointer_sized(&self.model, [Scalar::UInt, Scalar::ULong, Scalar::ULongLong]);
        Ok(self.named_constant(span, layout.bytes.into(), size_t))
    }

    fn member(
        &mut self,
        fragment: &Fragment,
        member: &MemberExpression,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        let mut whole = self.value(fragment, &member.expression)?;
        if member.operator.node == MemberOperator::Indirect {
            let span = whole.span;
            whole = dereference(whole, span)?;
        }
        let Type::Struct(id) = whole.ty else { return Err(unusable(&whole)) };
        let name = self.stream.text(token_of(&member.identifier));
        let field = self.out.structs[id.0].member(name);
        let ty = field.ok_or_else(|| format!("the member `{name}`, whose declaration is not understood"))?.ty.clone();
        Ok(Expr { kind: ExprKind::Member(Box::new(whole), name.to_owned()), ty, span })
    }

    fn comma(&mut self, fragment: &Fragment, operands: &[Node<Expression>]) -> Result<Expr, UnsupportedReason> {
        // Halving keeps the tree shallow, and the order of evaluation is the same.
        let (left, right) = match operands {
            [] => return Err("an empty expression".into()),
            [only] => return self.value(fragment, only),
            _ => operands.split_at(operands.len().div_ceil(2)),
        };
        let (left, right) = (self.comma(fragment, left)?, self.comma(fragment, right)?);
        let (span, ty) = (Span { start: left.span.start, end: right.span.end }, right.ty.clone());
        Ok(Expr { kind: ExprKind::Comma(Box::new(left), Box::new(right)), ty, span })
    }

    fn take_address(&mut self, place: &Expr) {
        match &place.kind {
            ExprKind::Var(id) => self.variable_mut(*id).address_taken = true,
            ExprKind::Member(whole, _) => self.take_address(whole),
            _ => {}
        }
    }

    fn unary(
        &mut self,
        fragment: &Fragment,
        unary: &UnaryOperatorExpression,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        let model = self.model;
        let operand = match unary.operator.node {
            UnaryOperator::Address => self.expression(fragment, &unary.operand)?,
            _ => self.value(fragment, &unary.operand)?,
        };
        let step = |op, operand, yields_old| operators::update(&model, op, operand, integer(1, span), yields_old, span);
        let written = self.stream.text(fragment.span(unary.operator.span).start);
        match unary.operator.node {
            _ if written.starts_with("__") => complex::part(operand, written.starts_with("__imag"), span),
            _ if matches!(written, "++" | "--") && operand.ty.is_complex() => {
                Err(format!("`{written}` on a complex number"))
            }
            UnaryOperator::PostIncrement => step(BinaryOp::Add, operand, true),
            UnaryOperator::PostDecrement => step(BinaryOp::Sub, operand, true),
            UnaryOperator::PreIncrement => step(BinaryOp::Add, operand, false),
            UnaryOperator::PreDecrement => step(BinaryOp::Sub, operand, false),
            UnaryOperator::Address => {
                self.take_address(&operand);
                let ty = Type::Pointer(operand.ty.clone().into());
                Ok(Expr { kind: ExprKind::AddressOf(Box::new(operators::place(operand)?)), ty, span })
            }
            UnaryOperator::Indirection => dereference(operand, span),
            UnaryOperator::Plus => operators::promote(&model, operand),
            UnaryOperator::Minus => operators::unary(&model, UnaryOp::Negate, operand, span),
            UnaryOperator::Complement => operators::unary(&model, UnaryOp::Complement, operand, span),
            UnaryOperator::Negate => operators::unary(&model, UnaryOp::Not, operand, span),
        }
    }

    fn binary(
        &mut self,
        fragment: &Fragment,
        binary: &BinaryOperatorExpression,
        span: Span,
    ) -> Result<Expr, UnsupportedReason> {
        use BinaryOperator as C;
        let (left, right) = (self.value(fragment, &binary.lhs)?, self.value(fragment, &binary.rhs)?);
        let (op, assigns) = match binary.operator.node {
            C::Index => return dereference(operators::binary(&self.model, BinaryOp::Add, left, right, span)?, span),
            C::Assign => return operators::assign(left, right, span),
            C::Multiply => (BinaryOp::Mul, false),
            C::Divide => (BinaryOp::Div, false),
            C::Modulo => (BinaryOp::Rem, false),
            C::Plus => (BinaryOp::Add, false),
            C::Minus => (BinaryOp::Sub, false),
            C::ShiftLeft => (BinaryOp::Shl, false),
            C::ShiftRight => (BinaryOp::Shr, false),
            C::Less => (BinaryOp::Lt, false),
            C::Greater => (BinaryOp::Gt, false),
            C::LessOrEqual => (BinaryOp::Le, false),
            C::GreaterOrEqual => (BinaryOp::Ge, false),
            C::Equals => (BinaryOp::Eq, false),
            C::NotEquals => (BinaryOp::Ne, false),
            C::BitwiseAnd => (BinaryOp::BitAnd, false),
            C::BitwiseXor => (BinaryOp::BitXor, false),
            C::BitwiseOr => (BinaryOp::BitOr, false),
            C::LogicalAnd => (BinaryOp::And, false),
            C::LogicalOr => (BinaryOp::Or, false),
            C::AssignMultiply => (BinaryOp::Mul, true),
            C::AssignDivide => (BinaryOp::Div, true),
            C::AssignModulo => (BinaryOp::Rem, true),
            C::AssignPlus => (BinaryOp::Add, true),
            C::AssignMinus => (BinaryOp::Sub, true),
            C::AssignShiftLeft => (BinaryOp::Shl, true),
            C::AssignShiftRight => (BinaryOp::Shr, true),
            C::AssignBitwiseAnd => (BinaryOp::BitAnd, true),
            C::AssignBitwiseXor => (BinaryOp::BitXor, true),
            C::AssignBitwiseOr => (BinaryOp::BitOr, true),
        };
        if assigns {
            operators::update(&self.model, op, left, right, false, span)
        } else {
            operators::binary(&self.model, op, left, right, span)
        }
    }
}
