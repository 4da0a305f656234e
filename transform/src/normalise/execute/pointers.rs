//! Pointer arithmetic, comparisons and casts.

use std::sync::Arc;

use super::arithmetic::comparison;
use super::early_reads::EarlyReadFallback;
use super::{ExecResult, RegionExecutor, refuse};
use crate::ast::{BinaryOp, Expr, ExprKind};
use crate::model::{Atom, Index, Op, Rounding, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, AddressStep, RootKind};
use crate::normalise::number::{Number, Precondition, SymbolicTest, has_data, is_within_limits};
use crate::normalise::params::is_param;
use crate::types::{Scalar, Type};

pub(super) fn is_null(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Convert(inner) => is_null(inner),
        kind => matches!(kind, ExprKind::Int(0)),
    }
}

impl<'a> RegionExecutor<'a> {
    /// An integer as a subscript: its polynomial if the guard can ensure that, and otherwise an unknown.
    fn subscript(&mut self, number: &Number) -> Index {
        let model = self.unit.model;
        let closed_form = number.polynomial(&model);
        // An integer as wide as a pointer wraps as addresses do.
        let closed_form = if model.bytes(number.ty()) >= model.pointer {
            Some(closed_form)
        } else {
            self.unwrapped(&closed_form, number.ty())
        };
        let assumed = closed_form.filter(|closed_form| {
            let (signed, others): (Vec<Precondition>, Vec<Precondition>) =
                closed_form.preconditions.iter().cloned().partition(|precondition| has_data(&precondition.index));
            let (narrow, wide): (Vec<Precondition>, Vec<Precondition>) =
                others.into_iter().partition(Precondition::is_narrow);
            self.assume_no_overflow(signed);
            self.proves(&narrow) && self.assume(&wide)
        });
        assumed.map_or_else(|| number.as_unknown(), |closed_form| closed_form.index)
    }

    pub(super) fn moved(&mut self, pointer: &Address, by: &Number, subtract: bool) -> ExecResult<Address> {
        let by = self.subscript(by) * if subtract { -1 } else { 1 };
        match pointer.offset().map(|offset| offset.clone() + by.clone()) {
            Some(offset) if is_within_limits(&offset) => Ok(pointer.with_offset(offset)),
            Some(_) => refuse(format!("a subscript of `{}` is too large or too long", self.name_of(pointer))),
            None if by.is_zero() => Ok(pointer.clone()),
            None if self.site.rules.admit_second() && (self.is_trial || self.proves(&[Precondition::equal(by, 0)])) => {
                Ok(pointer.clone())
            }
            None => refuse(format!("the address of `{}` is used as an array", self.name_of(pointer))),
        }
    }

    pub(super) fn is_not_null(&mut self, pointer: &Address) -> ExecResult<Number> {
        let root = self.draft.origin(pointer.root);
        if pointer.steps.contains(&AddressStep::Follow) {
            return refuse(format!("the nest tests whether a row of `{}` is null", self.name_of(pointer)));
        } else if !matches!(root.kind, RootKind::Pointee(_)) {
            return Ok(Number::constant(1, Scalar::Int, &self.unit.model));
        }
        let text = format!("({} != 0)", root.text);
        if self.is_candidate(&root.text) {
            let pointer = root.text.clone();
            self.add_candidate(&text, vec![pointer.clone()], Some(pointer), EarlyReadFallback::Refuse);
        }
        let flag = self.input(&text, &text, Scalar::Bool, None);
        Ok(self.nonzero(flag))
    }

    pub(super) fn relate_pointers(
        &mut self,
        op: BinaryOp,
        left: &'a Expr,
        right: &'a Expr,
        ty: Scalar,
    ) -> ExecResult<Number> {
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne) && (is_null(left) || is_null(right)) {
            let truth = self.truth(if is_null(left) { right } else { left })?;
            return Ok(if op == BinaryOp::Ne { truth } else { self.negation(truth) });
        }
        let (a, b) = (self.pointer(left)?, self.pointer(right)?);
        let Some(distance) = self.distance(&a, &b, op) else {
            return refuse(format!(
                "the nest compares pointers into `{}` and `{}`",
                self.name_of(&a),
                self.name_of(&b)
            ));
        };
        if op == BinaryOp::Sub {
            return Ok(Number::of_index(distance, ty, false, &self.unit.model));
        }
        let long = |op| Arc::new(Value::new(Scalar::Long, op));
        let value = Value::new(ty, Op::Binary(op, long(Op::Index(distance.clone())), long(Op::Int(0))));
        let test = (!has_data(&distance))
            .then(|| SymbolicTest { condition: comparison(op, distance, 0.into()), preconditions: vec![] });
        Ok(self.tested(value, test))
    }

    /// `a - b`, in elements.
    fn distance(&mut self, a: &Address, b: &Address, op: BinaryOp) -> Option<Index> {
        let apart = a.offset()?.clone() - b.offset()?.clone();
        if a.base() == b.base() {
            return Some(apart);
        }
        // Only the two ends of a traversal are known to be in one array, a whole number of elements apart.
        let is_walk = !matches!(op, BinaryOp::Eq | BinaryOp::Ne) || !apart.is_invariant();
        let is_plain = |address: &Address| address.steps.len() == 1 && !self.is_inner(address);
        if !(is_walk
            && is_plain(a)
            && is_plain(b)
            && self.type_at(a) == self.type_at(b)
            && self.type_at(a) != Type::Void)
        {
            return None;
        }
        let (from, to) = (&self.draft.roots[a.root].text, &self.draft.roots[b.root].text);
        let text = format!("({to} - {from})");
        if self.is_candidate(from) || self.is_candidate(to) {
            self.add_candidate(&text, vec![from.clone(), to.clone()], None, EarlyReadFallback::Refuse);
        }
        Some(apart - self.input(&text, &text, Scalar::Long, None).closed_form?.index)
    }

    /// Views memory as scalars of another type, as in `(float *)((char *)base + y * pitch)`.
    pub(super) fn cast(&mut self, pointer: Address, from: &Type, to: &Type) -> ExecResult<Address> {
        if self.is_allocated(&pointer) {
            return self.give_type(pointer, to);
        }
        let model = self.unit.model;
        let bytes = |ty: &Type| match ty {
            Type::Scalar(scalar) => Some(i64::from(model.bytes(*scalar))),
            Type::Void => Some(1),
            _ => None,
        };
        let offset = match (pointer.steps.as_slice(), bytes(from), bytes(to)) {
            _ if self.is_inner(&pointer) => None,
            ([AddressStep::Index(offset)], _, Some(_)) if offset.is_zero() => Some(Index::default()),
            ([AddressStep::Index(offset)], Some(from), Some(to)) => self.in_elements(&(offset.clone() * from), to),
            _ => None,
        };
        let Some(offset) = offset else {
            return Err(DeclineReason::new(format!(
                "the nest casts a pointer into `{}` to another type",
                self.name_of(&pointer)
            ))
            .help("if the pointer is the same in every iteration, cast it before the nest")
            .into());
        };
        if let (Some(ty), Some(text)) = (from.scalar(), pointer.shape().spell(&self.draft.roots, &|_| Some("0".into())))
        {
            self.draft.check_build(self.site.type_check(&text, ty));
        }
        let origin = if let RootKind::Cast(of) = self.draft.roots[pointer.root].kind { of } else { pointer.root };
        let root = if self.type_at(&Address::of(origin).first_element()) == *to {
            origin
        } else {
            let name = to.scalar().map_or("void", Scalar::spelling);
            let text = format!("(({name} *)(__UINTPTR_TYPE__){})", self.draft.roots[origin].text);
            self.shared_root(&text, &Type::Pointer(Arc::new(to.clone())), RootKind::Cast(origin))
        };
        Ok(Address::of(root).then(AddressStep::Index(offset)))
    }

    /// Divides an offset in bytes, assuming that each pitch in it is a whole number of elements.
    fn in_elements(&mut self, bytes: &Index, size: i64) -> Option<Index> {
        let mut elements = Index::default();
        for (monomial, coefficient) in bytes.terms() {
            let (pitch, varying): (Vec<Atom>, Vec<Atom>) = monomial.iter().cloned().partition(is_param);
            let pitch = Index::term(pitch, coefficient.abs());
            let quotient = self.quotient(&pitch, size, Rounding::TowardZero);
            if !self.assume(&[Precondition::equal(pitch - quotient.clone() * size, 0)]) {
                return None;
            }
            elements = elements + quotient * Index::term(varying, coefficient.signum());
        }
        Some(elements)
    }
}
