//! Integer constant expressions, and which of them keep their names.

use super::scopes::{Entity, NameBinding, ScopedName};
use super::{FactKind, Resolver};
use crate::ast::{BinaryOp, Expr, ExprKind, Span, Storage, UnaryOp};
use crate::front::stream::span;
use crate::types::{Scalar, Type};

impl Resolver<'_> {
    /// The value of an integer constant expression. `None` for anything else, or if evaluating it is undefined.
    pub(super) fn constant(&self, expr: &Expr) -> Option<i128> {
        let ty = expr.ty.scalar().filter(|ty| !ty.is_float())?;
        let (least, greatest) = self.model.range(ty);
        let wrap = |value: i128| value.wrapping_sub(least).rem_euclid(greatest - least + 1) + least;
        let value = match &expr.kind {
            ExprKind::Int(value) | ExprKind::Named { value, .. } => *value,
            ExprKind::Convert(operand) if ty == Scalar::Bool => (self.constant(operand)? != 0).into(),
            ExprKind::Convert(operand) => wrap(self.constant(operand)?),
            ExprKind::Unary(UnaryOp::Negate, operand) => -self.constant(operand)?,
            ExprKind::Unary(UnaryOp::Complement, operand) => !self.constant(operand)?,
            ExprKind::Unary(UnaryOp::Not, operand) => (self.constant(operand)? == 0).into(),
            ExprKind::Binary(op, left, right) => {
                apply(*op, self.constant(left)?, self.constant(right)?, 8 * self.model.bytes(ty))?
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                let (then, otherwise) = (self.constant(then)?, self.constant(otherwise)?);
                if self.constant(condition)? != 0 { then } else { otherwise }
            }
            _ => return None,
        };
        if self.model.is_unsigned(ty) {
            Some(wrap(value))
        } else {
            (least..=greatest).contains(&value).then_some(value)
        }
    }

    /// An enumerator or a `sizeof`, as a `Named` constant if its text is stable.
    pub(super) fn named_constant(&mut self, tokens: Span, value: i128, ty: Scalar) -> Expr {
        self.note_fact(tokens, FactKind::Value(value));
        let bare = self.without_parentheses(tokens).last().unwrap_or(tokens);
        let text = match self.origins.written(bare) {
            Some(written) => self.stable_text(bare, written),
            None if self
                .stream
                .words(bare)
                .all(|word| self.is_stable(word, bare.start) && !self.stream.macros.contains(word)) =>
            {
                Some(self.stream.spell(bare))
            }
            None => None,
        };
        let kind = text.map_or(ExprKind::Int(value), |text| ExprKind::Named { text, value });
        Expr { kind, ty: Type::Scalar(ty), span: tokens }
    }

    /// Makes `expr` a `Named` constant if it is the whole expansion of one macro call.
    pub(super) fn name_after_macro(&self, expr: &mut Expr) {
        let call = self.without_parentheses(expr.span).find_map(|tokens| {
            self.origins.of(tokens.start).filter(|origin| origin.atom.is_call && origin.expansion == tokens)
        });
        if let Some(call) = call
            && let Some(value) = self.constant(expr)
            && let Some(text) = self.stable_text(call.expansion, call.atom.tokens.clone())
        {
            expr.kind = ExprKind::Named { text, value };
        }
    }

    /// The tokens, and what is left as each pair of parentheses around them is removed.
    fn without_parentheses(&self, tokens: Span) -> impl Iterator<Item = Span> {
        std::iter::successors(Some(tokens), |tokens| {
            let is_group = self.stream.text(tokens.start) == "(" && self.stream.after(tokens.start) == tokens.end;
            is_group.then(|| span(tokens.start + 1, tokens.end - 1))
        })
    }

    /// The written text, if it means the same anywhere in the function's body.
    fn stable_text(&self, expansion: Span, written: std::ops::Range<usize>) -> Option<String> {
        let mut words = self.stream.words(expansion).chain(self.source.words(written.clone()));
        let is_stable = words.all(|word| self.is_stable(word, expansion.start))
            && !self.stream.words(expansion).any(|word| self.stream.macros.replaces(word))
            && self.source.directives_in(written.clone()).is_empty();
        let text = is_stable.then(|| self.source.spell(written))?;
        (!text.contains(char::REPLACEMENT_CHARACTER)).then_some(text)
    }

    fn is_stable(&self, word: &str, at: usize) -> bool {
        let is_outer = |binding: &NameBinding| match binding.entity {
            Entity::Variable(id) if self.variable(id).storage == Storage::Parameter => true,
            _ => binding.depth == 0,
        };
        !self.positional_macros.contains(word)
            && [ScopedName::Ordinary(word), ScopedName::Tag(word)]
                .into_iter()
                .all(|name| self.scopes.find(name, at).is_none_or(is_outer))
    }
}

fn apply(op: BinaryOp, left: i128, right: i128, bits: u32) -> Option<i128> {
    let count = || u32::try_from(right).ok().filter(|&count| count < bits);
    Some(match op {
        BinaryOp::Add => left + right,
        BinaryOp::Sub => left - right,
        // Only unsigned operands can wrap here, and their product is reduced anyway.
        BinaryOp::Mul => left.wrapping_mul(right),
        BinaryOp::Div => left.checked_div(right)?,
        BinaryOp::Rem => left.checked_rem(right)?,
        BinaryOp::Shl => left << count()?,
        BinaryOp::Shr => left >> count()?,
        BinaryOp::BitAnd => left & right,
        BinaryOp::BitOr => left | right,
        BinaryOp::BitXor => left ^ right,
        BinaryOp::Lt => (left < right).into(),
        BinaryOp::Le => (left <= right).into(),
        BinaryOp::Gt => (left > right).into(),
        BinaryOp::Ge => (left >= right).into(),
        BinaryOp::Eq => (left == right).into(),
        BinaryOp::Ne => (left != right).into(),
        BinaryOp::And => (left != 0 && right != 0).into(),
        BinaryOp::Or => (left != 0 || right != 0).into(),
    })
}
