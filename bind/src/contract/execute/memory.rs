//! Objects, the pointers into them, and accesses.

use nestune_transform::ast::{Expr, ExprKind, Span, Storage, VarId};
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::normalise::layout::size_of;
use nestune_transform::types::Type;

use super::state::{Pointer, Value};
use super::statements::not_understood;
use super::{Executor, Run};
use crate::contract::faults::Fault;
use crate::contract::obligations::Limit;
use crate::contract::polynomial::Poly;
use crate::contract::signature::innermost;
use crate::contract::test::Test;

/// For all the variables that live at once. A thread that Rust starts has 2 MiB.
const STACK_BYTES: i128 = 128 << 10;

/// An array, a lone variable, or a member of a struct.
pub struct Object {
    /// Never an array.
    pub element: Type,
    /// `None` for all that an argument points to.
    length: Option<Poly>,
    /// The objects that it is a member of, or else itself.
    pub wholes: Vec<usize>,
    life: Life,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Argument(usize),
    Constant(VarId),
    Local,
    Ended,
    Member,
}

pub enum Place {
    Variable(VarId),
    Memory(Pointer),
}

fn unknown_lengths(ty: &Type) -> usize {
    match ty {
        Type::Array(inner, length) => usize::from(length.is_none()) + unknown_lengths(inner),
        Type::Pointer(inner) => unknown_lengths(inner),
        _ => 0,
    }
}

/// How many innermost elements a type has.
fn elements(ty: &Type, lengths: &[Poly]) -> Run<Poly> {
    match (ty, lengths) {
        (Type::Array(inner, Some(length)), _) => Ok(elements(inner, lengths)? * i128::from(*length)),
        (Type::Array(inner, None), [length, rest @ ..]) if unknown_lengths(ty) == lengths.len() => {
            Ok(elements(inner, rest)? * length)
        }
        (Type::Array(..), _) => Err(DeclineReason::new("the length of this array is not known")),
        _ => Ok(1.into()),
    }
}

impl<'a> Executor<'a> {
    fn add_object(&mut self, ty: &Type, length: Option<Poly>, life: Life) -> usize {
        self.objects.push(Object { element: innermost(ty).clone(), length, wholes: vec![self.objects.len()], life });
        self.objects.len() - 1
    }

    pub(super) fn add_slice(&mut self, position: usize, element: &Type) -> usize {
        self.add_object(element, None, Life::Argument(position))
    }

    pub(super) fn end_lives(&mut self, first: usize) {
        self.objects[first..].iter_mut().filter(|it| it.life == Life::Local).for_each(|it| it.life = Life::Ended);
    }

    /// Evaluates the lengths of an array's type.
    pub(super) fn dimensions(&mut self, lengths: &'a [Expr]) -> Run<Vec<Poly>> {
        let mut dimension = |expr: &'a Expr| {
            let length = self.integer(expr)?;
            let length = self.unwrapped(&length, expr.span);
            if self.state.path.is_empty() && self.symbols.all_known(&length) && !length.symbols().is_empty() {
                if !self.proves(&(&length - 1)) {
                    self.premises
                        .push((&length - 1, format!("`{}` is the length of an array", self.unit.text(expr.span))));
                }
            } else {
                self.require(&length - 1, (Fault::Dimension, expr.span));
            }
            Ok(length)
        };
        lengths.iter().map(&mut dimension).collect()
    }

    /// Starts the life of a parameter or a local variable.
    pub(super) fn create(&mut self, id: VarId, value: Value) -> Run<()> {
        let variable = &self.unit[id];
        let lengths = self.lengths.entry(id).or_default();
        lengths.drain(..lengths.len().saturating_sub(unknown_lengths(&variable.ty)));
        if !variable.address_taken && !matches!(variable.ty, Type::Array(..) | Type::Struct(_)) {
            let value = self.held_by(id, value);
            self.state.variables.insert(id, value);
            return Ok(());
        }
        let length = elements(&variable.ty, lengths).map_err(|refusal| refusal.at(variable.declared))?;
        size_of(innermost(&variable.ty), self.unit).ok_or_else(|| {
            DeclineReason::new(format!("the size of `{}` is not known", variable.name)).at(variable.declared)
        })?;
        let object = self.add_object(&variable.ty, Some(length), Life::Local);
        self.homes.insert(id, object);
        self.require(-self.stack_bytes() + STACK_BYTES, (Fault::Stack, variable.declared));
        Ok(())
    }

    fn stack_bytes(&self) -> Poly {
        let bytes = |object: &Object| Some(object.length.as_ref()? * i128::from(size_of(&object.element, self.unit)?));
        let living = self.objects.iter().filter(|object| object.life == Life::Local);
        living.filter_map(bytes).fold(Poly::default(), |sum, bytes| sum + bytes)
    }

    /// A pointer steps by the lengths in the type of the variable that holds it.
    pub(super) fn held_by(&self, id: VarId, value: Value) -> Value {
        let Value::Pointer(pointer) = value else { return value };
        Value::Pointer(Pointer { lengths: self.lengths.get(&id).cloned().unwrap_or_default(), ..pointer })
    }

    pub(super) fn place(&mut self, expr: &'a Expr) -> Run<Place> {
        let place = match &expr.kind {
            ExprKind::Var(id) => self.variable(*id),
            ExprKind::Deref(pointer) => self.element(pointer, expr.span).map(Place::Memory),
            ExprKind::Member(whole, name) if matches!(whole.ty, Type::Struct(id) if self.unit[id].irregular(name).is_some()) => {
                Err(not_understood("a member of a union, a bit-field, or a member with a layout of its own"))
            }
            ExprKind::Member(whole, _) => self.member(whole, &expr.ty).map(Place::Memory),
            ExprKind::Literal(declared) => self.declare(declared).and_then(|()| self.variable(declared.variable)),
            // A struct that is not in a variable, such as the result of a call.
            _ => self
                .value(expr)
                .map(|_| Place::Memory(Pointer::to(self.add_object(&expr.ty, Some(1.into()), Life::Local)))),
        };
        place.map_err(|refusal| refusal.at(expr.span))
    }

    fn variable(&mut self, id: VarId) -> Run<Place> {
        let variable = &self.unit[id];
        if matches!(variable.storage, Storage::FileScope | Storage::StaticLocal) && !self.homes.contains_key(&id) {
            if !variable.is_const {
                return Err(DeclineReason::new(format!(
                    "`{}` is shared by all calls and can change, so calls from two threads could race",
                    variable.name
                ))
                .help("make it `const`, or a parameter"));
            }
            let object = self.add_object(&variable.ty, Some(elements(&variable.ty, &[])?), Life::Constant(id));
            self.homes.insert(id, object);
        }
        let lengths = self.lengths.get(&id).cloned().unwrap_or_default();
        Ok(self
            .homes
            .get(&id)
            .map_or(Place::Variable(id), |&home| Place::Memory(Pointer { lengths, ..Pointer::to(home) })))
    }

    /// A subscript must stay in its own row, and compilers rely on that.
    fn element(&mut self, pointer: &'a Expr, span: Span) -> Run<Pointer> {
        let ExprKind::Offset { pointer: base, index, subtract: false } = &pointer.kind else {
            return self.pointer(pointer);
        };
        let ExprKind::Decay(row) = &base.kind else { return self.pointer(pointer) };
        self.require_sequenced(pointer)?;
        let ((first, length), index) = (self.decay(row)?, self.integer(index)?);
        let index = self.unwrapped(&index, span);
        self.require(index.clone(), (Fault::BeforeArray, span));
        self.require(length - 1 - &index, (Fault::PastArray, span));
        self.offset(first, &index, false, &pointer.ty, span)
    }

    fn member(&mut self, whole: &'a Expr, ty: &Type) -> Run<Pointer> {
        let pointer = self.in_memory(whole)?;
        self.access(&pointer, whole, false)?;
        let wholes = pointer.objects.iter().flat_map(|&object| self.objects[object].wholes.clone()).collect();
        let member = self.add_object(ty, Some(elements(ty, &[])?), Life::Member);
        self.objects[member].wholes = wholes;
        Ok(Pointer::to(member))
    }

    fn in_memory(&mut self, expr: &'a Expr) -> Run<Pointer> {
        Ok(if let Place::Memory(pointer) = self.place(expr)? { pointer } else { Pointer::default() })
    }

    pub(super) fn address(&mut self, place: &'a Expr) -> Run<Pointer> {
        if let ExprKind::Deref(pointer) = &place.kind { self.pointer(pointer) } else { self.in_memory(place) }
    }

    /// A pointer to the first element, and the number of them.
    pub(super) fn decay(&mut self, array: &'a Expr) -> Run<(Pointer, Poly)> {
        let mut pointer = self.in_memory(array)?;
        elements(&array.ty, &pointer.lengths)?;
        let length = match array.ty {
            Type::Array(_, Some(length)) => i128::from(length).into(),
            _ => pointer.lengths.remove(0),
        };
        Ok((pointer, length))
    }

    /// In elements, for a pointer of type `ty`.
    pub(super) fn stride(&self, pointer: &Pointer, ty: &Type) -> Run<Poly> {
        let target = if let Type::Pointer(target) = ty { target } else { ty };
        self.require_type(pointer, innermost(target))?;
        elements(target, &pointer.lengths)
    }

    fn require_type(&self, pointer: &Pointer, ty: &Type) -> Run<()> {
        if pointer.objects.iter().any(|&object| self.objects[object].element != *ty) {
            return Err(
                DeclineReason::new("memory is used here as another type than its own").help("copy it with `memcpy`")
            );
        }
        Ok(())
    }

    pub(super) fn offset(
        &mut self,
        from: Pointer,
        index: &Poly,
        subtract: bool,
        ty: &Type,
        span: Span,
    ) -> Run<Pointer> {
        let index = self.unwrapped(index, span) * if subtract { -1 } else { 1 };
        self.note_use(&from, |used| used.is_indexed = true);
        Ok(Pointer { offset: &from.offset + index * self.stride(&from, ty)?, ..from })
    }

    /// The difference of two pointers. Outside their array, their addresses could wrap.
    pub(super) fn apart(&mut self, first: &Pointer, second: &Pointer, span: Span) -> Run<Poly> {
        if first.objects.len() != 1 || first.objects != second.objects {
            return Err(DeclineReason::new("these pointers may be into different arrays").at(span));
        }
        for pointer in [first, second] {
            self.require_elements(pointer, &0.into(), Test::TRUE, span)?;
        }
        Ok(&first.offset - &second.offset)
    }

    pub(super) fn access(&mut self, pointer: &Pointer, place: &Expr, is_write: bool) -> Run<()> {
        self.require_type(pointer, &place.ty)?;
        self.presume_strides(&pointer.offset);
        self.require_elements(pointer, &1.into(), Test::TRUE, place.span)?;
        self.note_use(pointer, |used| used.is_accessed = true);
        if is_write { self.note_write(pointer) } else { Ok(()) }
    }

    /// A stride that runs backwards from an offset that another argument gives is left free.
    fn presume_strides(&mut self, offset: &Poly) {
        let is_fixed = |monomial: &[_]| monomial.iter().all(|&symbol| self.symbols.is_known(symbol));
        let (fixed, moving): (Vec<_>, Vec<_>) = offset.terms().map(|(it, _)| it).partition(|it| is_fixed(it));
        for monomial in moving {
            for &stride in monomial {
                if fixed.iter().all(|start| start.is_empty() || start.contains(&stride)) {
                    self.presume_not_negative(stride);
                }
            }
        }
    }

    /// Where `when` holds, `count` elements must exist from the pointer on.
    pub(super) fn require_elements(&mut self, pointer: &Pointer, count: &Poly, when: Test, span: Span) -> Run<()> {
        let text = || self.unit.text(span);
        if pointer.objects.is_empty() {
            return Err(DeclineReason::new(format!("it is not known which array `{}` is in", text()))
                .help("reach it from a parameter, by subscripts or by fixed steps")
                .at(span));
        }
        if self.lives(pointer).contains(&Life::Ended) {
            return Err(DeclineReason::new(format!("`{}` may be in a variable whose block has ended", text())).at(span));
        }
        let end = &pointer.offset + count;
        self.oblige(when.clone(), -&pointer.offset, Limit::Zero, (Fault::BeforeArray, span));
        for &object in &pointer.objects {
            let (value, limit) = match &self.objects[object] {
                Object { life: Life::Argument(position), .. } => (end.clone(), Limit::Length(*position)),
                Object { length, .. } => (&end - length.clone().unwrap_or_default(), Limit::Zero),
            };
            self.oblige(when.clone(), value, limit, (Fault::PastArray, span));
        }
        Ok(())
    }

    fn lives(&self, pointer: &Pointer) -> Vec<Life> {
        let wholes = pointer.objects.iter().flat_map(|&object| &self.objects[object].wholes);
        wholes.map(|&whole| self.objects[whole].life).collect()
    }

    /// Of an argument's own pointer, as against one to a member of what it points to.
    pub(super) fn note_use(&mut self, pointer: &Pointer, note: impl Fn(&mut super::Use)) {
        for &object in &pointer.objects {
            if let Life::Argument(position) = self.objects[object].life {
                note(self.uses.entry(position).or_default());
            }
        }
    }

    pub(super) fn note_write(&mut self, pointer: &Pointer) -> Run<()> {
        for life in self.lives(pointer) {
            match life {
                Life::Argument(position) => self.uses.entry(position).or_default().is_written = true,
                Life::Constant(id) => {
                    return Err(DeclineReason::new(format!("the constant `{}` is written", self.unit[id].name)));
                }
                Life::Local | Life::Ended | Life::Member => {}
            }
        }
        Ok(())
    }
}
