//! Derives from the declared type of an array in memory its address, its strides and what may overlap it.

use crate::ast::VarId;
use crate::front::words;
use crate::model::{AliasClass, Index, Memory};
use crate::normalise::allocations::private_to_region;
use crate::normalise::draft::{Address, AddressStep, Draft, RootKind};
use crate::normalise::function_summary::RegionSite;
use crate::normalise::layout::{likely_size_of, offset_of, size_of};
use crate::normalise::limits;
use crate::types::Type;

/// One subscript as the source writes it.
pub struct SubscriptLevel {
    /// The stride in elements, or in pointers before a table's pointer is loaded.
    pub stride: Index,
    pub is_table: bool,
    /// The declared length, if the subscript is of an array and not of a pointer.
    pub length: Option<Index>,
    /// Whether the subscripted array is a row of another.
    pub is_row: bool,
    /// For a subscript that is not in the source: the offset of a member within what a table's pointer points to.
    pub fixed: Option<Index>,
}

pub struct DeclaredShape<'a> {
    pub draft: &'a mut Draft,
    pub site: &'a RegionSite<'a>,
    pub address: &'a Address,
}

/// The declared length of the array at an address.
pub fn row_length(draft: &mut Draft, site: &RegionSite, row: &Address) -> Index {
    DeclaredShape { draft, site, address: &row.clone().first_element() }.length(row.steps.len())
}

impl DeclaredShape<'_> {
    /// The C text of the object that the first `steps` steps of the address lead to.
    fn text(&self, steps: usize) -> String {
        let start = Address { root: self.address.root, steps: self.address.steps[..steps].to_vec() };
        start.spell(&self.draft.roots, &|_| Some("0".into())).expect("every subscript has a spelling")
    }

    fn ty(&self, steps: usize) -> Type {
        let root = self.draft.roots[self.address.root].ty.clone();
        self.address.steps[..steps].iter().fold(root, |ty, step| step.leads_to(&ty, self.site.unit))
    }

    /// The number of steps that lead to the next table's pointer, or else to the element.
    fn end_of_row(&self, from: usize) -> usize {
        let steps = &self.address.steps;
        (from..steps.len()).find(|&at| steps[at] == AddressStep::Follow).unwrap_or(steps.len())
    }

    pub fn levels(&mut self) -> Vec<SubscriptLevel> {
        let steps = &self.address.steps;
        if let Some(element) = self.ty(steps.len()).scalar() {
            self.draft.check_build(self.site.type_check(&self.text(steps.len()), element));
        }
        let mut levels: Vec<SubscriptLevel> = Vec::new();
        for at in (0..steps.len()).filter(|&at| matches!(steps[at], AddressStep::Index(_))) {
            let (ty, end) = (self.ty(at), self.end_of_row(at));
            let is_array = matches!(ty, Type::Array(..));
            if at > 0 || is_array {
                self.draft.check_build(self.site.pointer_check(&self.text(at), !is_array));
            }
            let is_row = at > 0 && matches!(steps[at - 1], AddressStep::Index(_));
            // A struct's last member may be longer than its declaration says.
            let length = (is_row && is_array || matches!(ty, Type::Array(_, Some(2..)))).then(|| self.length(at));
            levels.push(SubscriptLevel {
                stride: self.size(at + 1, end),
                is_table: false,
                length,
                is_row,
                fixed: None,
            });
            if !steps[at + 1..end].iter().any(|step| matches!(step, AddressStep::Index(_))) {
                levels.extend(self.member_offset(end));
                levels.last_mut().into_iter().for_each(|last| last.is_table = end < steps.len());
            }
        }
        levels
    }

    /// A size as an index: a small one by value, and any other as a parameter, so that a rebuild may change it.
    fn constant(&mut self, name: &str, text: &str, value: Option<i64>) -> Index {
        match value {
            Some(value @ ..=limits::SMALL_CONSTANT) => {
                self.draft.check_build(format!("({text} == {value})"));
                value.into()
            }
            _ => self.draft.params.size(name, text, value),
        }
    }

    fn length(&mut self, steps: usize) -> Index {
        let (array, element) = (self.text(steps), self.text(steps + 1));
        let value =
            if let Type::Array(_, length) = self.ty(steps) { length.and_then(|n| n.try_into().ok()) } else { None };
        let divisor = match size_of(&self.ty(steps + 1), self.site.unit) {
            Some(1..) => format!("sizeof({element})"),
            _ => format!("(sizeof({element}) + !sizeof({element}))"),
        };
        self.constant(&format!("length({array})"), &format!("sizeof({array}) / {divisor}"), value)
    }

    /// The size of what `steps` steps lead to, in units of what `end` steps do.
    fn size(&mut self, steps: usize, end: usize) -> Index {
        if steps == end {
            return 1.into();
        } else if let Type::Array(..) = self.ty(steps) {
            return self.length(steps) * self.size(steps + 1, end);
        }
        let bytes = |steps| likely_size_of(&self.ty(steps), self.site.unit);
        let value = bytes(steps).zip(bytes(end)).and_then(|(whole, unit)| whole.checked_div(unit));
        let whole = self.text(steps);
        self.in_units(&format!("size({whole})"), &format!("sizeof({whole})"), value, end)
    }

    fn in_units(&mut self, name: &str, bytes: &str, value: Option<i64>, end: usize) -> Index {
        let unit = format!("sizeof({})", self.text(end));
        self.draft.check_build(format!("({bytes} % {unit} == 0)"));
        self.constant(name, &format!("{bytes} / {unit}"), value)
    }

    /// The subscript for the members in a table's row. Members before the first table's pointer are part of the address
    /// instead.
    fn member_offset(&mut self, end: usize) -> Option<SubscriptLevel> {
        let steps = &self.address.steps[..end];
        let row = steps.iter().rposition(|step| *step == AddressStep::Follow)?;
        let first = (row..end).find(|&at| matches!(steps[at], AddressStep::Member(_)))?;
        let (path, bytes) = self.offset_of(first, end);
        let fixed = Some(self.in_units(&format!("offset({path})"), &bytes, None, end));
        Some(SubscriptLevel { stride: 1.into(), is_table: false, length: None, is_row: false, fixed })
    }

    /// The members and subscripts from step `first` up to `end`, and a C constant for the bytes that they move by.
    fn offset_of(&self, first: usize, end: usize) -> (String, String) {
        let part =
            |step: &AddressStep| if let AddressStep::Member(name) = step { format!(".{name}") } else { "[0]".into() };
        let path = self.address.steps[first..end].iter().map(part).collect::<String>().split_off(1);
        let bytes = crate::types::offset_text(&self.text(first), &path);
        (path, bytes)
    }

    /// The C address of what `end` steps lead to. It is computed in integers, since the pointer may be null.
    fn start(&self, end: usize) -> String {
        let root = &self.draft.roots[self.address.root];
        match self.address.steps[..end].iter().position(|step| matches!(step, AddressStep::Member(_))) {
            None if self.draft.shared_roots.contains(&root.text) => format!("(unsigned long){}", root.text),
            None => root.text.clone(),
            Some(_) if matches!(root.kind, RootKind::Outer(_)) => format!("&{}", self.text(end)),
            Some(first) => format!("(unsigned long){} + {}", root.text, self.offset_of(first, end).1),
        }
    }

    /// Describes the array's memory. `number` is unique to this array.
    pub fn memory(&mut self, number: usize, is_written: bool) -> Memory {
        let memory = self.placed(number, is_written);
        if memory.identity == AliasClass::Restricted {
            // `restrict` may come from a macro, or be one, that another build empties.
            self.draft.check_build(self.site.restrict_check(&self.draft.roots[self.address.root].text));
        }
        Memory { member_offset: self.offset_in_struct(), ..memory }
    }

    /// The place, in elements, of what a subscript and then only members lead to, if its struct is small.
    fn offset_in_struct(&mut self) -> Option<i64> {
        let (steps, unit) = (&self.address.steps, self.site.unit);
        let first = steps.iter().position(|step| !matches!(step, AddressStep::Index(_))).filter(|&first| first > 0)?;
        let member = |at: usize| match &steps[at] {
            AddressStep::Member(name) => offset_of(&self.ty(at), name, unit),
            _ => None,
        };
        let bytes = (first..steps.len()).map(member).sum::<Option<i64>>()?;
        let (whole, each) = (likely_size_of(&self.ty(first), unit)?, size_of(&self.ty(steps.len()), unit)?);
        if whole > limits::SMALL_CONSTANT * each {
            return None;
        }
        self.draft.check_build(format!("({} == {bytes})", self.offset_of(first, steps.len()).1));
        Some(bytes / each)
    }

    /// Whether only this array's own accesses reach it. An element that is read once, before the loops, is another way.
    fn is_hidden(&self, array: VarId) -> bool {
        let name = self.site.unit[array].name.as_str();
        self.draft.preloaded.iter().all(|(text, _)| words(text).all(|word| word != name))
            && self.site.unit.is_hidden_array(array, self.site.span)
    }

    fn placed(&self, number: usize, is_written: bool) -> Memory {
        let (root, steps) = (&self.draft.roots[self.address.root], &self.address.steps);
        let (end, has_members) = (self.end_of_row(0), steps.iter().any(|step| matches!(step, AddressStep::Member(_))));
        let has_table = end < steps.len();
        let identity = match root.kind {
            _ if has_table => AliasClass::Pointed,
            RootKind::Outer(array) if self.is_hidden(array) => AliasClass::Hidden,
            RootKind::Outer(_) => AliasClass::Declared,
            RootKind::Pointee(Some(pointer)) if self.is_exclusive_pointer(pointer) => AliasClass::Restricted,
            _ => AliasClass::Pointed,
        };
        let has_long_rows =
            || matches!(self.ty(end - 1), Type::Array(_, Some(length)) if length > limits::SMALL_CONSTANT as u64);
        let paddable = match root.kind {
            RootKind::Outer(array) if !has_table && !has_members && has_long_rows() => Some(array),
            _ => None,
        };
        Memory {
            address: self.start(end),
            origin: self.draft.origin(self.address.root).text.clone(),
            may_be_unset: false,
            is_register: false,
            has_loose_bounds: false,
            is_scratch: identity == AliasClass::Hidden
                && matches!(root.kind, RootKind::Outer(array) if !self.site.summary.is_used_outside(array, self.site.span)),
            private_block: private_to_region(self.draft.origin(self.address.root).kind, self.draft, self.site),
            family: if has_table { self.draft.roots.len() + number } else { self.address.root },
            member_offset: None,
            identity,
            is_const: !is_written || has_table,
            paddable: paddable.filter(|&array| self.site.unit.can_pad(array)),
        }
    }

    /// Whether `restrict` rules out every alias of `pointer`. It says nothing of pointers that the function derived
    /// from it.
    fn is_exclusive_pointer(&self, pointer: VarId) -> bool {
        let RegionSite { unit, summary, span, .. } = self.site;
        let is_as_passed = |pointer| summary.is_as_passed(pointer, *span);
        let is_independent = |kind: RootKind| match kind {
            RootKind::Pointee(other) => other.is_some_and(is_as_passed),
            _ => true,
        };
        let is_cast = |kind: RootKind| matches!(kind, RootKind::Cast(of) if of == self.address.root);
        let kinds = || self.draft.roots.iter().map(|root| root.kind);
        unit[pointer].is_restrict
            && is_as_passed(pointer)
            && !kinds().any(is_cast)
            && (!summary.is_used_outside(pointer, *span) || kinds().all(is_independent))
    }
}
