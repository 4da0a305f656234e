//! Bounds subscripts that are read from an array, as in `table[token[i]]`, by having the guard scan that array.
//!
//! With no bounds, `table` could overlap anything that the loops write, and few loops could be reordered.

use super::coverage::{Coverage, CoverageRule};
use crate::geometry::{Affine, Polyhedron, Range, Var};
use crate::model::{
    Action, AliasClass, Array, ArrayId, ArrayKind, Atom, Cases, Dim, Index, Kernel, Memory, Op, Param, Role, Source,
    Statement, Value,
};
use crate::types::Scalar;

/// The most values of a subscript whose table is taken to have an element for each.
const LONGEST_LOOKUP: i128 = 1 << 10;

pub fn bound_subscripts(kernel: &mut Kernel) {
    kernel.find_intervals();
    for id in (0..kernel.arrays.len()).map(ArrayId) {
        if !needs_bounds(&kernel[id], id, &kernel.statements) {
            continue;
        }
        let known_params = kernel.params.len();
        let dims = kernel[id].dims.clone().into_iter().enumerate();
        match dims.map(|(at, dim)| range(kernel, id, at, &by_scan).or(dim.range)).collect::<Option<Vec<_>>>() {
            Some(ranges) => set_ranges(kernel, id, ranges),
            None => {
                kernel.params.truncate(known_params);
                bound_lookup(kernel, id);
            }
        }
    }
}

fn set_ranges(kernel: &mut Kernel, id: ArrayId, ranges: Vec<Range>) {
    kernel.arrays[id.0].dims.iter_mut().zip(ranges).for_each(|(dim, range)| dim.range = Some(range));
}

/// Bounds a table that is only read, by the intervals of the variables in its subscripts, if each has few values.
fn bound_lookup(kernel: &mut Kernel, id: ArrayId) {
    let by_interval = |kernel: &mut Kernel, value: &Value, unknown: Var| {
        let (least, greatest) = kernel.interval(value).ends();
        let is_short = greatest - least < LONGEST_LOOKUP && i32::try_from(least).is_ok();
        is_short.then(|| {
            [Affine::from(unknown) - least as i64, -Affine::from(unknown) + greatest as i64].into_iter().collect()
        })
    };
    let dims = kernel[id].dims.clone().into_iter().enumerate();
    let ranges =
        dims.map(|(at, dim)| dim.range.or_else(|| range(kernel, id, at, &by_interval))).collect::<Option<Vec<_>>>();
    let is_wanted = !kernel[id].written && !kernel[id].is_bounded();
    if let (Some(ranges), ArrayKind::Memory(memory), true) = (ranges, &mut kernel.arrays[id.0].kind, is_wanted) {
        memory.has_loose_bounds = true;
        set_ranges(kernel, id, ranges);
    }
}

/// Whether an array's indirect subscripts need a scan. The range of their type may reach far past the array, unless it
/// is a lookup table for bytes.
fn needs_bounds(array: &Array, id: ArrayId, statements: &[Statement]) -> bool {
    let is_short = |dim: &Dim| dim.range.as_ref().is_some_and(|range| range.last == Affine::from(255).into());
    let is_lookup = !array.written && array.dims.iter().all(is_short);
    let is_declared = |memory: &Memory| matches!(memory.identity, AliasClass::Declared | AliasClass::Hidden);
    let is_loose = |memory: &Memory| !array.is_bounded() || !is_declared(memory) && !is_lookup;
    array.memory().is_some_and(is_loose) && !array.has_table() && is_indirect(id, statements)
}

fn is_indirect(id: ArrayId, statements: &[Statement]) -> bool {
    let mut elements = statements.iter().flat_map(|statement| statement.action.elements());
    elements.any(|element| element.array == id && element.data().next().is_some())
}

/// Gives constraints on a variable that stands for a value.
type Bounder<'a> = &'a dyn Fn(&mut Kernel, &Value, Var) -> Option<Polyhedron>;

fn by_scan(kernel: &mut Kernel, value: &Value, unknown: Var) -> Option<Polyhedron> {
    let array = origin(kernel, value).filter(|&array| can_scan(kernel, array))?;
    Some(between_extremes(kernel, array, unknown))
}

fn range(kernel: &mut Kernel, id: ArrayId, dim: usize, bound: Bounder) -> Option<Range> {
    let mut references = Vec::new();
    for statement in &kernel.statements {
        let own = statement.action.uses().filter(|(element, _)| element.array == id);
        references.extend(
            own.map(|(element, condition)| (element.subscripts[dim].clone(), condition, statement.domain.clone())),
        );
    }
    let mut values = Vec::new();
    for (subscript, condition, mut domain) in references {
        let mut unknowns = (0..).map(Var::OtherLocal);
        let subscript = subscript.map_atoms(&mut |atom| match (atom, unknowns.next()) {
            (Atom::Data(value), Some(unknown)) => match bound(kernel, value, unknown) {
                Some(bounds) => {
                    domain = domain.and(&bounds);
                    unknown.into()
                }
                None => atom.clone().into(),
            },
            _ => Index::from(atom.clone()),
        });
        let mut cases = Cases::new(&kernel.model);
        values.extend(cases.of_condition(&condition, &domain).iter().flat_map(|set| cases.of_index(&subscript, set)));
    }
    Range::of(values.iter().map(|(set, value)| (value, set)), &kernel.context)
}

/// The array in memory that an integer is an element of, perhaps by way of a temporary.
fn origin(kernel: &Kernel, value: &Value) -> Option<ArrayId> {
    let array = loaded_array(kernel, value)?;
    if kernel[array].memory().is_some() {
        return Some(array);
    }
    let actions = kernel.statements.iter().flat_map(|statement| statement.action.flattened());
    let mut assigned = actions.filter_map(|action| match action {
        Action::Assign(target, value) if target.array == array => Some(loaded_array(kernel, value)),
        _ => None,
    });
    let first = assigned.next()?;
    first.filter(|_| assigned.all(|other| other == first))
}

fn loaded_array(kernel: &Kernel, value: &Value) -> Option<ArrayId> {
    let keeps_value = |from: Scalar, to: Scalar| {
        let ((least, greatest), (low, high)) = (kernel.model.range(from), kernel.model.range(to));
        // A subscript is a `long` in the end, whatever its sign.
        low <= least && greatest <= high || kernel.model.bytes(to) == 8
    };
    match &value.op {
        _ if value.ty.is_float() => None,
        Op::Load(element) => Some(element.array),
        Op::Convert(inner) if keeps_value(inner.ty, value.ty) => loaded_array(kernel, inner),
        _ => None,
    }
}

fn can_scan(kernel: &Kernel, id: ArrayId) -> bool {
    let array = &kernel[id];
    let coverage = Coverage { id, array, statements: &kernel.statements, model: &kernel.model };
    let is_all_read =
        |last| coverage.gaps(last, CoverageRule::Same, &kernel.context).is_some_and(|gaps| gaps.is_empty());
    array.memory().is_some()
        && !array.written
        && !array.has_table()
        && !is_indirect(id, &kernel.statements)
        && array.dims.len().checked_sub(1).is_some_and(is_all_read)
}

fn between_extremes(kernel: &mut Kernel, array: ArrayId, unknown: Var) -> Polyhedron {
    let [least, greatest] =
        [("least", Source::Least(array)), ("greatest", Source::Greatest(array))].map(|(word, source)| {
            let number = kernel.params.iter().position(|param| param.source == source).unwrap_or_else(|| {
                let name = format!("{word}({})", kernel[array].name);
                kernel.params.push(Param { name, ty: Scalar::Long, source, role: Role::Index, hint: None });
                kernel.params.len() - 1
            });
            Affine::from(Var::Param(number as u32))
        });
    [-least + unknown, greatest - unknown].into_iter().collect()
}
