//! Loads and stores. A *cell* is a scalar or pointer variable, or such a member of a struct variable.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{Storage, VarId};
use crate::model::{ArrayId, Atom, Element, Index, Op, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, AddressRoot, AddressStep, Buffer, BufferKind, DraftNode, RootKind};
use crate::normalise::limits;
use crate::normalise::number::{Number, Precondition, has_data};
use crate::types::{Scalar, Type};

/// What is known of each cell that has been assigned. Any other cell from outside has its value on entry.
pub(super) type CellBindings = BTreeMap<Address, CellBinding>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum CellBinding {
    /// The cell has this value, provided that the preconditions hold where it is read.
    Known(SymbolicValue, Vec<Precondition>),
    /// A pointer into this array, at the offset that its temporary holds.
    Within(Address),
    /// One of two pointers: the first if the index is even, and otherwise the second.
    Alternating(Address, Address, Index),
    /// The cell's number is in its temporary and equals this value, which reads no variable.
    Stored(Value),
    /// Nothing is known: a number must be loaded from its temporary, and a pointer cannot be followed.
    Unknown,
}

impl CellBinding {
    pub fn known(value: SymbolicValue) -> Self {
        Self::Known(value, Vec::new())
    }

    /// The array that a pointer is certainly in.
    pub fn base(&self) -> Option<Address> {
        match self {
            Self::Known(SymbolicValue::Pointer(address), preconditions) if preconditions.is_empty() => {
                address.offset().map(|_| address.base())
            }
            Self::Within(base) => Some(base.clone()),
            _ => None,
        }
    }
}

impl RegionExecutor<'_> {
    pub(super) fn add_root(&mut self, text: &str, ty: &Type, kind: RootKind) -> usize {
        self.draft.roots.push(AddressRoot { text: text.to_owned(), ty: ty.clone(), kind });
        self.draft.roots.len() - 1
    }

    pub(super) fn shared_root(&mut self, text: &str, ty: &Type, kind: RootKind) -> usize {
        let known = self.draft.roots.iter().position(|root| root.kind == kind && root.text == text);
        known.unwrap_or_else(|| self.add_root(text, ty, kind))
    }

    pub(super) fn declare(&mut self, variable: VarId) -> usize {
        let root = self.add_root(&self.unit[variable].name, &self.unit[variable].ty, RootKind::Inner(variable));
        self.scope.insert(variable, root);
        root
    }

    pub(super) fn unnamed(&mut self, name: &str, ty: &Type) -> Address {
        Address::of(self.add_root(name, ty, RootKind::Unnamed))
    }

    pub(super) fn root_of(&mut self, id: VarId) -> ExecResult<usize> {
        let variable = &self.unit[id];
        if !self.callers.is_empty()
            && variable.storage == Storage::FileScope
            && self.site.enclosing.hides(&variable.name)
        {
            let cause = format!("`{}` is used, and OpenMP's clauses do not share it with the nest", variable.name);
            return Err(DeclineReason::new(cause).help("pass it as an argument").into());
        }
        if let Some(&root) = self.scope.get(&id) {
            return Ok(root);
        }
        let is_hidden = self.site.summary.declares(&variable.name) || self.unit.is_macro(&variable.name);
        if variable.declared.start >= self.site.span.start || (!self.callers.is_empty() && is_hidden) {
            return Err(DeclineReason::new(format!("`{}` cannot be named where the nest starts", variable.name))
                .help("declare it above this function, or rename the local variable or macro that hides it")
                .into());
        }
        let root = self.add_root(&variable.name, &variable.ty, RootKind::Outer(id));
        self.scope.insert(id, root);
        Ok(root)
    }

    pub(super) fn is_inner(&self, address: &Address) -> bool {
        matches!(self.draft.roots[address.root].kind, RootKind::Inner(_) | RootKind::Unnamed | RootKind::Allocated)
    }

    pub(super) fn is_cell(&self, address: &Address) -> bool {
        address.steps.iter().all(|step| matches!(step, AddressStep::Member(_)))
    }

    pub(super) fn types_along(&self, address: &Address) -> Vec<Type> {
        let mut types = vec![self.draft.roots[address.root].ty.clone()];
        for step in &address.steps {
            types.push(step.leads_to(&types[types.len() - 1], self.unit));
        }
        types
    }

    pub(super) fn type_at(&self, address: &Address) -> Type {
        self.types_along(address).pop().expect("the root has a type")
    }

    pub(super) fn name_of(&self, address: &Address) -> String {
        address.name(&self.draft.roots)
    }

    /// The buffer of a number, of an array of numbers, or of a pointer's offset.
    pub(super) fn buffer_for(&mut self, address: &Address) -> ArrayId {
        let shape = address.shape();
        if let Some(&known) = self.buffer_of.get(&shape) {
            return known;
        }
        let (id, ty) = (ArrayId(self.draft.buffers.len()), self.type_at(address));
        let kind = match (self.draft.roots[address.root].kind, &ty) {
            (RootKind::Outer(_), Type::Pointer(_)) => {
                let value = Value::new(Scalar::Long, Op::Int(0));
                self.prologue.push(DraftNode::Assign { target: Element::scalar(id), value, line: self.line });
                BufferKind::Local(Vec::new())
            }
            (RootKind::Outer(variable), _) if self.is_cell(address) => BufferKind::Outer(variable),
            (RootKind::Unnamed, _) if self.is_cell(address) => BufferKind::Unnamed,
            (RootKind::Inner(id), _) if self.is_cell(address) && self.unit[id].storage == Storage::Parameter => {
                BufferKind::Unnamed
            }
            (RootKind::Allocated, _) => BufferKind::Allocated(self.lengths(address)),
            _ if self.is_inner(address) => BufferKind::Local(self.lengths(address)),
            _ => BufferKind::Memory(shape.clone()),
        };
        let name = self.name_of(address) + if ty.scalar().is_some() { "" } else { "_offset" };
        self.draft.buffers.push(Buffer { name, element: ty.scalar().unwrap_or(Scalar::Long), kind });
        self.buffer_of.insert(shape, id);
        id
    }

    fn lengths(&self, address: &Address) -> Vec<i64> {
        let length = |ty: Type| if let Type::Array(_, length) = ty { i64::try_from(length?).ok() } else { None };
        self.types_along(address).into_iter().filter_map(length).collect()
    }

    pub(super) fn element(&mut self, address: &Address) -> ExecResult<Element> {
        self.require_addressable(address)?;
        if self.uncleared.contains_key(&address.root) {
            return refuse("the nest uses memory from `calloc` before a variable points to it");
        }
        if self.byte_views.contains_key(&address.root) {
            return refuse(format!(
                "the nest stores bytes through `{}` into an array of wider numbers",
                self.name_of(address)
            ));
        }
        let subscripts: Vec<Index> = address.indices().cloned().collect();
        if self.is_inner(address) {
            // Walking from one row of a local array into the next would hide a dependence.
            let within = |(index, length): (&Index, i64)| {
                (!has_data(index))
                    .then(|| Precondition { greatest: Some(length - 1), ..Precondition::at_least(index.clone(), 0) })
            };
            let lengths = self.lengths(address);
            let rows = subscripts.iter().skip(1).rev().zip(lengths.into_iter().rev());
            let preconditions: Vec<Precondition> = rows.rev().filter_map(within).collect();
            if !self.assume(&preconditions) {
                return refuse(format!("a subscript of `{}` runs past the end of its row", self.name_of(address)));
            }
        }
        Ok(Element { array: self.buffer_for(address), subscripts })
    }

    /// Notes that a new object holds no value from an earlier iteration.
    pub(super) fn mark_undefined(&mut self, address: Address, ty: &Type) -> ExecResult<()> {
        self.spend()?;
        match ty {
            Type::Array(element, Some(1..)) => self.mark_undefined(address.first_element(), element),
            Type::Array(..) => refuse(format!("`{}` has no fixed length", self.name_of(&address))),
            Type::Struct(id) => {
                self.unit[*id].fields.iter().chain(self.unit[*id].irregular.iter().map(|it| &it.field)).try_for_each(
                    |field| {
                        self.mark_undefined(address.clone().then(AddressStep::Member(field.name.clone())), &field.ty)
                    },
                )
            }
            _ if self.lengths(&address).into_iter().fold(1, i64::saturating_mul) > limits::LOCAL_ARRAY as i64 => {
                let what = format!("elements in the local array `{}`", self.name_of(&address));
                Err(DeclineReason {
                    help: self.hoisting_help(),
                    ..DeclineReason::over_limit(&what, limits::LOCAL_ARRAY)
                }
                .into())
            }
            _ => {
                let buffer = self.buffer_for(&address);
                self.draft.nodes.push(DraftNode::Declare(buffer));
                Ok(())
            }
        }
    }

    pub(super) fn binding(&mut self, cell: &Address) -> CellBinding {
        if let Some(binding) = self.bindings.get(cell) {
            return binding.clone();
        }
        let RootKind::Outer(variable) = self.draft.roots[cell.root].kind else { return CellBinding::Unknown };
        let (text, ty) = (self.name_of(cell), self.type_at(cell));
        let likely = self.site.summary.likely_value(variable);
        let value = match (ty.scalar(), likely.and_then(|value| i32::try_from(value).ok())) {
            (Some(ty), Some(value)) if !ty.is_float() && cell.steps.is_empty() => {
                SymbolicValue::Number(self.likely_constant(&text, value, ty))
            }
            (Some(_), _) if self.retry_state.unhoisted.contains(&text) => return CellBinding::Unknown,
            (Some(ty), _) if self.is_set(cell) => SymbolicValue::Number(self.assumed_input(&text, &text, ty)),
            (Some(ty), _) => SymbolicValue::Number(self.input(&text, &text, ty, None)),
            (None, _) => {
                let kind = RootKind::Pointee(cell.steps.is_empty().then_some(variable));
                let is_readable = self.is_set(cell);
                let start = self.pointee(&text, &ty, kind, is_readable);
                self.set_first_offset(cell, &start);
                SymbolicValue::Pointer(start)
            }
        };
        self.note_outer(cell, false);
        CellBinding::known(value)
    }

    /// Has the guard check the type of a cell from outside, and that no array hides it.
    pub(super) fn note_outer(&mut self, cell: &Address, is_written: bool) {
        let RootKind::Outer(variable) = self.draft.roots[cell.root].kind else { return };
        let (text, ty) = (self.name_of(cell), self.type_at(cell));
        if let Type::Scalar(ty) = ty {
            self.draft.check_build(self.site.type_check(&text, ty));
        }
        self.is_set(cell);
        if is_written {
            self.draft.assigned.insert(variable);
        }
        if self.site.summary.escapes(variable) && !self.unit[variable].is_const {
            self.watch(text, is_written);
        }
    }

    pub(super) fn watch(&mut self, text: String, is_written: bool) {
        match self.draft.preloaded.iter_mut().find(|(known, _)| *known == text) {
            Some((_, written)) => *written |= is_written,
            None => self.draft.preloaded.push((text, is_written)),
        }
    }

    pub(super) fn load(&mut self, address: &Address, ty: &Type) -> ExecResult<SymbolicValue> {
        self.note_complex(address)?;
        if let Some(byte) = self.load_viewed(address, ty)? {
            return Ok(SymbolicValue::Number(byte));
        }
        if let Some(number) = self.load_irregular(address, ty)? {
            return Ok(SymbolicValue::Number(number));
        }
        match ty {
            Type::Struct(_) => return Ok(SymbolicValue::Struct(address.clone())),
            Type::Scalar(_) | Type::Pointer(_) => {}
            Type::Void => return Ok(SymbolicValue::Void),
            _ => return refuse(format!("`{}` has a type that is not supported", self.name_of(address))),
        }
        if !self.is_cell(address) {
            self.note_access(address);
            if let Some(hoisted) = self.hoist(address, ty) {
                return Ok(hoisted);
            }
        } else {
            match self.binding(address) {
                CellBinding::Known(value, preconditions) if self.assume(&preconditions) => {
                    self.note_variable_read(address, &value);
                    return Ok(value);
                }
                CellBinding::Within(base) => {
                    self.note_variable_read(address, &SymbolicValue::Pointer(base.clone()));
                    let offset = Value::new(Scalar::Long, Op::Load(self.element(address)?));
                    return Ok(SymbolicValue::Pointer(base.with_offset(Atom::Data(Arc::new(offset)).into())));
                }
                _ => self.note_outer(address, false),
            }
        }
        match ty {
            Type::Scalar(ty) => {
                Ok(SymbolicValue::Number(Number::data(Value::new(*ty, Op::Load(self.element(address)?)))))
            }
            _ if self.is_cell(address) || self.is_inner(address) => {
                let pointer = match self.draft.roots[address.root].kind {
                    RootKind::Unnamed => "a pointer that `?:` or a call gives".into(),
                    _ => format!("`{}`", self.name_of(address)),
                };
                let help = "write a branch for each array; or, if the choice never changes, make it before the nest";
                Err(DeclineReason::new(format!("{pointer} does not always point into the same array"))
                    .help(help)
                    .into())
            }
            _ => Ok(SymbolicValue::Pointer(address.clone().then(AddressStep::Follow).first_element())),
        }
    }

    pub(super) fn store(&mut self, address: &Address, ty: &Type, value: SymbolicValue) -> ExecResult<()> {
        self.note_complex(address)?;
        let binding = match value {
            SymbolicValue::Void => return Ok(()),
            SymbolicValue::Struct(source) => {
                let (target, source) = (self.snapshot_address(address), self.snapshot_address(&source));
                return self.copy(&target, &source, ty, &mut 0);
            }
            SymbolicValue::Number(number) => {
                let number = self.as_stored(address, number);
                let target = self.element(address)?;
                self.emit(target.clone(), number.value.clone());
                match number.is_propagatable() || self.is_fixed_in_search(&number.value) {
                    true => CellBinding::known(SymbolicValue::Number(number)),
                    false => self.stored_binding(target.array, &number.value),
                }
            }
            SymbolicValue::Pointer(pointer) if self.is_cell(address) => {
                let pointer = self.snapshot_address(&pointer);
                self.note_pointer_to_block(address, &pointer)?;
                let target = self.element(address)?;
                self.emit(target, Value::new(Scalar::Long, Op::Index(pointer.offset().cloned().unwrap_or_default())));
                CellBinding::known(SymbolicValue::Pointer(pointer))
            }
            SymbolicValue::Pointer(_) => {
                return Err(DeclineReason::new(format!("the nest stores a pointer in `{}`", self.name_of(address)))
                    .help("if the pointers do not depend on the rest of the nest, store them in a loop of their own")
                    .into());
            }
        };
        if self.is_cell(address) {
            self.note_outer(address, true);
            self.bindings.insert(address.clone(), binding);
        }
        self.note_access(address);
        if !self.is_trial && !self.is_inner(address) {
            let buffer = self.buffer_for(address);
            self.stored.insert(buffer);
        }
        self.written.push(address.clone());
        Ok(())
    }

    /// Copies a struct, scalar by scalar.
    fn copy(&mut self, target: &Address, source: &Address, ty: &Type, copied: &mut usize) -> ExecResult<()> {
        let too_large = || {
            DeclineReason::over_limit("scalars in a copied struct", limits::STRUCT_COPY)
                .help("copy only the members that are needed")
        };
        let steps: Vec<AddressStep> = match ty {
            Type::Struct(id) if !self.unit[*id].fields.is_empty() => {
                self.check_copied_whole(target, source, *id)?;
                self.unit[*id].fields.iter().map(|field| AddressStep::Member(field.name.clone())).collect()
            }
            Type::Array(_, Some(length)) if *length <= limits::STRUCT_COPY as u64 => {
                (0..*length as i64).map(|at| AddressStep::Index(at.into())).collect()
            }
            Type::Struct(_) | Type::Array(..) => return Err(too_large().into()),
            _ if *copied >= limits::STRUCT_COPY => return Err(too_large().into()),
            _ => {
                *copied += 1;
                let value = self.load(source, ty)?;
                return self.store(target, ty, value);
            }
        };
        steps.into_iter().try_for_each(|step| {
            let part = step.leads_to(ty, self.unit);
            self.copy(&target.clone().then(step.clone()), &source.clone().then(step), &part, copied)
        })
    }

    /// Checks a struct's size, since a copy would miss a member that is not listed, or that another build adds.
    fn check_copied_whole(&mut self, target: &Address, source: &Address, id: crate::types::StructId) -> ExecResult<()> {
        let ty = Type::Struct(id);
        let Some(bytes) = crate::normalise::layout::size_of(&ty, self.unit) else {
            return refuse(format!(
                "`{}` is copied whole, and has a member that is not supported",
                self.name_of(source)
            ));
        };
        for address in [target, source] {
            if let (false, Some(text)) =
                (self.is_inner(address), address.spell(&self.draft.roots, &|_| Some("0".into())))
            {
                self.draft.check_build(format!("(sizeof({text}) == {bytes})"));
            }
        }
        Ok(())
    }

    /// A copy of `value` that later stores cannot change.
    pub(super) fn snapshot(&mut self, value: SymbolicValue) -> SymbolicValue {
        match value {
            SymbolicValue::Number(number) if number.value.reads_memory() && !self.is_fixed_in_search(&number.value) => {
                SymbolicValue::Number(Number::data(self.copy_of(&number.value)))
            }
            SymbolicValue::Pointer(address) => SymbolicValue::Pointer(self.snapshot_address(&address)),
            SymbolicValue::Struct(address) => SymbolicValue::Struct(self.snapshot_address(&address)),
            _ => value,
        }
    }

    fn copy_of(&mut self, value: &Value) -> Value {
        let copy = self.unnamed("saved", &Type::Scalar(value.ty));
        let element = Element::scalar(self.buffer_for(&copy));
        self.snapshots.insert(element.array);
        self.emit(element.clone(), value.clone());
        Value::new(value.ty, Op::Load(element))
    }

    pub(super) fn snapshot_address(&mut self, address: &Address) -> Address {
        address.map(&mut |index| {
            index.map_atoms(&mut |atom| match atom {
                Atom::Data(value)
                    if value.reads_memory() && !self.is_snapshot(value) && !self.is_fixed_in_search(value) =>
                {
                    Atom::Data(Arc::new(self.copy_of(value))).into()
                }
                _ => atom.clone().into(),
            })
        })
    }

    fn is_snapshot(&self, value: &Value) -> bool {
        matches!(&value.op, Op::Load(element) if self.snapshots.contains(&element.array))
    }
}
