//! Adds temporaries to a kernel, and says which elements in memory one may stand for.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Array, ArrayId, ArrayKind, Dim, Element, Index, Kernel, Op, Value};
use crate::geometry::{Range, Var};
use crate::types::Scalar;

impl Kernel {
    /// Adds an array with these ranges of subscripts, which is private to each iteration of `loops`.
    pub(crate) fn add_temporary(
        &mut self,
        name: String,
        element: Scalar,
        loops: &[Var],
        ranges: Vec<Range>,
    ) -> ArrayId {
        let ranges = loops.iter().map(|_| None).chain(ranges.into_iter().map(Some));
        let dims = ranges.map(|range| Dim { stride: 1.into(), is_table: false, range }).collect();
        self.arrays.push(Array { name, element, dims, written: true, kind: ArrayKind::Temporary });
        ArrayId(self.arrays.len() - 1)
    }

    /// Adds a scalar that is private to each iteration of `loops`, and gives the current iteration's.
    pub(crate) fn add_private_scalar(&mut self, name: String, ty: Scalar, loops: &[Var]) -> Element {
        let array = self.add_temporary(name, ty, loops, Vec::new());
        Element { array, subscripts: loops.iter().map(|&var| var.into()).collect() }
    }

    pub(crate) fn load(&self, element: Element) -> Value {
        Value::new(self[element.array].element, Op::Load(element))
    }

    /// Whether another array might share this one's memory without the guard being able to tell.
    pub(crate) fn may_be_aliased(&self, array: ArrayId) -> bool {
        self[array].memory().is_some()
            && (0..self.arrays.len()).any(|other| self.may_alias_unchecked(array, ArrayId(other)))
    }

    /// The arrays that nothing else overlaps, and whose subscripts in the actions differ only by constants. Within one
    /// iteration, two elements of such an array are the same exactly if they are spelt alike.
    pub(crate) fn with_fixed_offsets(&self, actions: &[Action]) -> BTreeSet<ArrayId> {
        let mut bases: BTreeMap<ArrayId, Option<Vec<Index>>> = BTreeMap::new();
        for element in actions.iter().flat_map(Action::elements) {
            let base = element.subscripts.iter().map(|subscript| subscript.clone() - subscript.constant_term());
            let base = element.data().next().is_none().then(|| base.collect());
            let known = bases.entry(element.array).or_insert_with(|| base.clone());
            known.take_if(|known| base.as_ref() != Some(known));
        }
        let fixed = bases.into_iter().filter(|(_, base)| base.is_some()).map(|(array, _)| array);
        fixed.filter(|&array| !self.may_be_aliased(array)).collect()
    }
}

impl Action {
    /// The arrays whose elements are operands of `fmin` or `fmax`. Which of two zeros those give depends on whether an
    /// operand is a variable, so no temporary may take its place.
    pub(crate) fn arrays_in_ties<'a>(actions: impl IntoIterator<Item = &'a Self>) -> BTreeSet<ArrayId> {
        let operands = actions.into_iter().flat_map(Self::values).flat_map(|value| match &value.op {
            Op::Call("fmin" | "fminf" | "fmax" | "fmaxf", operands) => operands.as_slice(),
            _ => &[],
        });
        operands.filter_map(|it| if let Op::Load(element) = &it.op { Some(element.array) } else { None }).collect()
    }
}
