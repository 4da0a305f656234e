//! Runs a region on a copy of an array that has longer rows, or each member's values next to each other.
//!
//! ```text
//! for i for j { a[j][i] += 1 }  =>  a_padded = a; for i for j { a_padded[j][i] += 1 }; a = a_padded
//! for t for i { p[i][2] += 1 }  =>  p_members = p; for t for i { p_members[2][i] += 1 }; p = p_members
//! ```
//!
//! An array whose declaration can be padded needs no copy.

use super::error::{CopyRefusal, Error};
use super::footprints::Footprints;
use super::lowering::{CopyNest, Lowering};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::Role;
use crate::model::{Action, ArrayId, Element, Elements, Index, Op, Value};
use crate::print::Purpose;
use crate::schedule::{UnrollFactor, lanes};
use crate::types::Scalar;

/// How a copy differs from its array.
#[derive(Clone, Copy)]
enum Layout {
    /// Its rows are longer by so many elements.
    Padded(u32),
    /// So many of the last dimensions go before the one that runs along a row.
    Deinterleaved(usize),
}

pub fn run(lowering: &mut Lowering) -> Result<(), Error> {
    let (kernel, schedule) = (lowering.kernel, lowering.schedule);
    for (array, members) in
        schedule.deinterleaved.iter().filter_map(|&array| Some((array, kernel[array].member_dims()?)))
    {
        let refused = |cause| Error::CannotDeinterleave { array: kernel[array].name.clone(), cause };
        lowering.work_on_copy(array, Layout::Deinterleaved(members)).map_err(refused)?;
    }
    for &(array, elements) in schedule.pads.iter().filter(|(array, _)| !schedule.deinterleaved.contains(array)) {
        match kernel[array].memory().and_then(|memory| memory.paddable).filter(|_| lowering.purpose == Purpose::Output)
        {
            Some(declaration) => lowering.pads.push((declaration, elements)),
            None => lowering
                .work_on_copy(array, Layout::Padded(elements))
                .map_err(|cause| Error::CannotPad { array: kernel[array].name.clone(), cause })?,
        }
    }
    Ok(())
}

impl Layout {
    /// The copy's dimensions, from the array's.
    fn arranged<T>(self, mut dims: Vec<T>) -> Vec<T> {
        if let Self::Deinterleaved(members) = self {
            let row = dims.len() - 1 - members;
            dims[row..].rotate_left(1);
        }
        dims
    }
}

impl Lowering<'_> {
    /// The places of the schedule's outermost nodes that use an array, with their copies.
    fn users(&self, array: ArrayId) -> Vec<usize> {
        let statements = (0..self.sites.len()).filter(|&statement| self.runs(statement));
        let statements = statements.map(|statement| (self.sites[statement].path[0], &self.actions[statement]));
        let copies = self.before.iter().flat_map(|(path, copies)| copies.iter().map(|copy| (path[0], &copy.action)));
        let users = statements.chain(copies).filter(|(_, action)| action.elements().any(|it| it.array == array));
        users.map(|(place, _)| place).collect()
    }

    fn work_on_copy(&mut self, array: ArrayId, layout: Layout) -> Result<(), CopyRefusal> {
        let (kernel, source, users) = (self.kernel, &self.kernel[array], self.users(array));
        let (Some(&first), Some(&last)) = (users.iter().min(), users.iter().max()) else { return Ok(()) };
        let mut others = (0..kernel.arrays.len()).map(ArrayId).filter(|&other| other != array);
        if others.any(|other| (source.written || kernel[other].written) && kernel.may_alias_unchecked(array, other)) {
            return Err(CopyRefusal::Overlap);
        }
        let vars: Vec<Var> = (self.schedule.loop_vars..).take(source.dims.len()).map(Var::Loop).collect();
        let Footprints { loaded, written, perhaps_written } =
            Footprints::of(kernel, array, &vars).ok_or(CopyRefusal::Inexact)?;
        let (copy, origins) =
            self.add_copy(array, layout, &vars, &[&loaded[..], &written].concat()).ok_or(CopyRefusal::Inexact)?;
        let moved = |element: Element| {
            let subscripts = || element.subscripts.iter().zip(&origins).map(|(at, origin)| at.clone() - origin.clone());
            if element.array == array {
                Element { array: copy, subscripts: layout.arranged(subscripts().collect()) }
            } else {
                element
            }
        };
        let copies = self.before.values_mut().flatten().map(|copy| &mut copy.action);
        self.actions.iter_mut().chain(copies).for_each(|action| *action = action.rewrite(&mut Elements(moved)));

        let original = Element { array, subscripts: vars.iter().map(|&var| var.into()).collect() };
        let [old, new] = [original.clone(), moved(original.clone())].map(|it| Value::new(source.element, Op::Load(it)));
        let (load, store) =
            (Action::Assign(moved(original.clone()), old.clone()), Action::Assign(original, new.clone()));
        let settings = self.settings;
        let nest = |action: &Action, domain: Polyhedron| {
            let is_vector =
                |at: usize| at + 1 == vars.len() && matches!((layout, action), (Layout::Padded(_), Action::Assign(..)));
            let loops = vars.iter().enumerate().map(|(at, &var)| {
                let vector = || UnrollFactor::Lockstep {
                    copies: 1,
                    lanes: lanes(std::slice::from_ref(action), var, kernel, settings),
                };
                (var, format!("subscript{}", at + 1), if is_vector(at) { vector() } else { UnrollFactor::PLAIN })
            });
            CopyNest { role: Role::Layout, loops: loops.collect(), domain, action: action.clone() }
        };
        self.before.entry(vec![first]).or_default().splice(0..0, loaded.into_iter().map(|domain| nest(&load, domain)));
        let after = self.after.entry(vec![last]).or_default();
        after.extend(written.into_iter().map(|domain| nest(&store, domain)));
        for domain in perhaps_written {
            // An element that has changed is one that the original writes. Another may be read-only, or another thread's.
            let differs = differs(old.clone(), new.clone()).ok_or(CopyRefusal::Inexact)?;
            after.push(nest(&Action::If(differs, vec![store.clone()], Vec::new()), domain));
        }
        Ok(())
    }

    /// A buffer that holds these sets of an array's elements, and the subscripts of its first element.
    fn add_copy(
        &mut self,
        array: ArrayId,
        layout: Layout,
        vars: &[Var],
        sets: &[Polyhedron],
    ) -> Option<(ArrayId, Vec<Index>)> {
        let (source, mut origins, mut extents) = (&self.kernel[array], Vec::new(), Vec::new());
        for &var in vars {
            let values: Vec<_> = sets.iter().map(|set| (Affine::from(var), set.clone())).collect();
            let window = self.buffers.window(&values, &[], &self.kernel.context)?;
            origins.push(Index::from(&window.origin));
            extents.push(window.extent);
        }
        let mut extents = layout.arranged(extents);
        let (row, suffix) = match (layout, extents.pop()?) {
            (Layout::Padded(elements), row) => (row + i64::from(elements), "padded"),
            (Layout::Deinterleaved(_), row) => (self.buffers.in_whole_lines(&row, source.element), "members"),
        };
        extents.push(row);
        let copy = self.buffers.buffer(format!("{}_{suffix}", source.name), source.element, extents);
        let copy = self.buffers.add(copy);
        self.locals.entry(Vec::new()).or_default().push(copy);
        Some((copy, origins))
    }
}

/// Whether two values have different bits. `None` if no integer has their size.
fn differs(old: Value, new: Value) -> Option<Value> {
    let bits = |value: Value| match value.ty {
        Scalar::Float => Some(value.bitcast(Scalar::UInt)),
        Scalar::Double => Some(value.bitcast(Scalar::ULong)),
        Scalar::LongDouble => None,
        Scalar::Long | Scalar::ULong | Scalar::LongLong | Scalar::ULongLong => Some(value),
        _ => Some(value.converted(Scalar::UInt)),
    };
    Some(Value::new(Scalar::Int, Op::Binary(BinaryOp::Ne, bits(old)?.into(), bits(new)?.into())))
}
