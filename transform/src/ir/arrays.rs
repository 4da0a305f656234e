//! The arrays of a function, and where their elements lie.

use super::{Function, LANE};
use crate::geometry::Var;
use crate::model::{ArrayId, Atom, Element, Index, Interval};
use crate::types::Scalar;

#[derive(Clone, Debug)]
pub struct Array {
    /// In the user's words.
    pub name: String,
    pub element: Scalar,
    /// One for each subscript.
    pub strides: Vec<Stride>,
    pub place: Place,
    /// It stands for a scalar variable, so it has an element for every iteration of each statement that uses it.
    pub is_scalar: bool,
    /// The values that its elements can take, if the model knows more than their type.
    pub interval: Option<Interval>,
    pub member: Option<Member>,
    /// The other arrays with which the model says that it may share memory.
    pub overlaps: Vec<ArrayId>,
}

/// Where an array lies that is one member of an array of structs.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// The other members of those structs have the same number.
    pub family: usize,
    /// In elements, from the start of a struct.
    pub offset: i64,
}

#[derive(Clone, Debug)]
pub struct Stride {
    /// In elements, or for a table in pointers.
    pub length: Index,
    /// The subscript selects a pointer, to which the later ones apply.
    pub is_table: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The user's memory.
    Argument { is_written: bool },
    /// The user's memory, from where another array starts.
    View(ArrayId),
    /// A variable of the function, with this many elements.
    Stack(i64),
    /// Scratch memory, with one copy for each worker that needs its own.
    Heap { extents: Vec<Index>, copies: u32 },
}

impl Array {
    /// A row-major variable of the function, which overlaps nothing.
    pub fn local(name: &str, element: Scalar, extents: &[i64]) -> Self {
        let stride = |at: usize| Stride { length: extents[at + 1..].iter().product::<i64>().into(), is_table: false };
        Self {
            name: name.into(),
            element,
            strides: (0..extents.len()).map(stride).collect(),
            place: Place::Stack(extents.iter().product()),
            is_scalar: false,
            interval: None,
            member: None,
            overlaps: Vec::new(),
        }
    }

    /// Nothing outside the generated function can see a store to it.
    pub fn is_private(&self) -> bool {
        !matches!(self.place, Place::Argument { .. } | Place::View(_))
    }

    /// It is a C variable with no subscript.
    pub fn is_variable(&self) -> bool {
        self.strides.is_empty() && matches!(self.place, Place::Stack(_))
    }

    pub fn has_table(&self) -> bool {
        self.strides.iter().any(|stride| stride.is_table)
    }
}

impl Function {
    pub fn add_array(&mut self, array: Array) -> ArrayId {
        self.arrays.push(array);
        ArrayId(self.arrays.len() - 1)
    }

    pub fn may_overlap(&self, first: ArrayId, second: ArrayId) -> bool {
        first == second || self[first].overlaps.contains(&second)
    }

    /// The offset in each table that leads to an element, and then in its row.
    pub fn offsets(&self, element: &Element) -> Vec<Index> {
        let (mut offsets, mut offset) = (Vec::new(), Index::default());
        for (stride, subscript) in self[element.array].strides.iter().zip(&element.subscripts) {
            offset = offset + subscript.clone() * stride.length.clone();
            if stride.is_table {
                offsets.push(std::mem::take(&mut offset));
            }
        }
        offsets.push(offset);
        offsets
    }

    /// By how many elements an element moves for each step of `var`, if that is always the same.
    pub fn step(&self, element: &Element, var: Var) -> Option<Index> {
        let mut step = Index::default();
        let mut has_moved = false;
        for (stride, subscript) in self[element.array].strides.iter().zip(&element.subscripts) {
            if subscript.mentions(var) {
                (step, has_moved) = (step + subscript.slope(var)? * stride.length.clone(), true);
            }
            if stride.is_table && has_moved {
                return None;
            }
        }
        Some(step)
    }

    pub fn is_contiguous(&self, element: &Element, var: Var) -> bool {
        self.step(element, var).and_then(|step| step.as_constant()) == Some(1)
    }

    /// The place in its array of an element's first lane, if that is fixed.
    pub fn constant_offset(&self, element: &Element) -> Option<i64> {
        let mut terms = self[element.array].strides.iter().zip(&element.subscripts);
        terms.try_fold(0_i64, |offset, (stride, subscript)| {
            let is_fixed = subscript.atoms().all(|atom| *atom == Atom::Var(LANE));
            offset.checked_add(is_fixed.then(|| subscript.constant_term())?.checked_mul(stride.length.as_constant()?)?)
        })
    }

    /// Whether an element is in a local array at a fixed place for each iteration of the groups around it. It then
    /// exists in every lane, even past the end of a loop.
    pub fn is_group_local(&self, element: &Element) -> bool {
        let Place::Stack(length) = self[element.array].place else { return false };
        let first = element.substitute(&|var| matches!(var, Var::Loop(_)).then(|| var.other().into()));
        self.constant_offset(&first).is_some_and(|offset| (0..length).contains(&offset))
    }
}
