//! Runs a region on a copy of an array that has longer rows.
//!
//! ```text
//! for i for j { a[j][i] += 1 }  =>  a_padded = a; for i for j { a_padded[j][i] += 1 }; a = a_padded
//! ```
//!
//! An array whose declaration can be padded needs no copy.

use super::error::{CopyRefusal, Error};
use super::lowering::{CopyNest, Lowering};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::Role;
use crate::model::{Action, ArrayId, Element, Elements, Index, Op, Value};
use crate::print::Purpose;
use crate::schedule::{UnrollFactor, lanes};

pub fn run(lowering: &mut Lowering) -> Result<(), Error> {
    let kernel = lowering.kernel;
    for &(array, elements) in &lowering.schedule.pads {
        match kernel[array].memory().and_then(|memory| memory.paddable).filter(|_| lowering.purpose == Purpose::Output)
        {
            Some(declaration) => lowering.pads.push((declaration, elements)),
            None => lowering
                .pad_a_copy(array, elements)
                .map_err(|cause| Error::CannotPad { array: kernel[array].name.clone(), cause })?,
        }
    }
    Ok(())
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

    fn pad_a_copy(&mut self, array: ArrayId, elements: u32) -> Result<(), CopyRefusal> {
        let (kernel, source, users) = (self.kernel, &self.kernel[array], self.users(array));
        let (Some(&first), Some(&last)) = (users.iter().min(), users.iter().max()) else { return Ok(()) };
        let mut others = (0..kernel.arrays.len()).map(ArrayId).filter(|&other| other != array);
        if others.any(|other| (source.written || kernel[other].written) && kernel.may_alias_unchecked(array, other)) {
            return Err(CopyRefusal::Overlap);
        }
        let vars: Vec<Var> = (self.schedule.loop_vars..).take(source.dims.len()).map(Var::Loop).collect();
        let read = self.footprints(array, false, &vars).ok_or(CopyRefusal::Inexact)?;
        let written = self.footprints(array, true, &vars).ok_or(CopyRefusal::Inexact)?;

        let (mut origins, mut extents) = (Vec::new(), Vec::new());
        for &var in &vars {
            let values: Vec<_> = read.iter().chain(&written).map(|set| (Affine::from(var), set.clone())).collect();
            let window = self.buffers.window(&values, &[], &kernel.context).ok_or(CopyRefusal::Inexact)?;
            origins.push(Index::from(&window.origin));
            extents.push(window.extent + if Some(&var) == vars.last() { i64::from(elements) } else { 0 });
        }
        let copy = self.buffers.buffer(format!("{}_padded", source.name), source.element, extents);
        let copy = self.buffers.add(copy);
        self.locals.entry(Vec::new()).or_default().push(copy);
        let moved = |element: Element| {
            let subscripts = element.subscripts.iter().zip(&origins).map(|(at, origin)| at.clone() - origin.clone());
            if element.array == array { Element { array: copy, subscripts: subscripts.collect() } } else { element }
        };
        let copies = self.before.values_mut().flatten().map(|copy| &mut copy.action);
        self.actions.iter_mut().chain(copies).for_each(|action| *action = action.rewrite(&mut Elements(moved)));

        let settings = self.settings;
        let original = Element { array, subscripts: vars.iter().map(|&var| var.into()).collect() };
        let padded = moved(original.clone());
        let transfer = |domain: Polyhedron, from: &Element, to: &Element| {
            let action = Action::Assign(to.clone(), Value::new(source.element, Op::Load(from.clone())));
            let loops = vars.iter().enumerate().map(|(at, &var)| {
                let vector = || UnrollFactor::Lockstep {
                    copies: 1,
                    lanes: lanes(std::slice::from_ref(&action), var, kernel, settings),
                };
                (var, format!("subscript{}", at + 1), if at + 1 == vars.len() { vector() } else { UnrollFactor::PLAIN })
            });
            CopyNest { role: Role::Padding, loops: loops.collect(), domain, action }
        };
        self.before
            .entry(vec![first])
            .or_default()
            .splice(0..0, read.into_iter().map(|domain| transfer(domain, &original, &padded)));
        self.after
            .entry(vec![last])
            .or_default()
            .extend(written.into_iter().map(|domain| transfer(domain, &padded, &original)));
        Ok(())
    }

    /// Exactly the elements that are read, or written, as sets over `vars`. No other may be touched: it may not exist.
    fn footprints(&self, array: ArrayId, writes: bool, vars: &[Var]) -> Option<Vec<Polyhedron>> {
        let context = &self.kernel.context;
        let mut sets: Vec<Polyhedron> = Vec::new();
        for statement in &self.kernel.statements {
            for access in
                statement.accesses.iter().filter(|access| access.element.array == array && access.writes == writes)
            {
                let mut touched = statement.domain.clone();
                for (subscript, &var) in access.element.subscripts.iter().zip(vars) {
                    touched = touched.with_zero(subscript.as_affine()? - var);
                }
                let (set, exact) = touched.project(&|var| var.is_param() || vars.contains(&var));
                if !(exact && access.certain) {
                    return None;
                }
                let merged = |known: &Polyhedron| Polyhedron::convex_union(&[known.clone(), set.clone()], context);
                match sets.iter_mut().find_map(|known| Some((merged(known)?, known))) {
                    Some((union, known)) => *known = union,
                    None => sets.push(set),
                }
            }
        }
        Some(sets)
    }
}
