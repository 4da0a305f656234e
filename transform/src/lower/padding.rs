//! Runs a region on a copy of an array that has longer rows.

use super::{Item, Lowering, Work};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Action, ArrayId, Element, Elements, Index, Op, Value};
use crate::schedule::{Pace, lanes};

impl Lowering<'_> {
    /// `stretches` are the region's top-level pieces, and loop variables from `free` on are unused.
    pub(super) fn pad_a_copy(
        &mut self,
        array: ArrayId,
        elements: u32,
        free: u32,
        stretches: &mut [Vec<Item>],
    ) -> Result<(), String> {
        let (kernel, source) = (self.kernel, &self.kernel[array]);
        let refused = |cause: &str| format!("cannot pad a copy of `{}`: {cause}", source.name);
        let touches = |stretch: &Vec<Item>| {
            let mut works = stretch.iter().flat_map(Item::flattened).filter_map(Item::as_work);
            works.any(|work| work.action.elements().any(|element| element.array == array))
        };
        let (Some(first), Some(last)) = (stretches.iter().position(touches), stretches.iter().rposition(touches))
        else {
            return Ok(());
        };
        let mut others = (0..kernel.arrays.len()).map(ArrayId).filter(|&other| other != array);
        if others.any(|other| (source.written || kernel[other].written) && kernel.may_overlap_unseen(array, other)) {
            return Err(refused("another array may overlap it"));
        }
        let vars: Vec<Var> = (free..).take(source.dims.len()).map(Var::Loop).collect();
        let inexact = || refused("the elements that are used are not known exactly");
        let read = self.footprints(array, false, &vars).ok_or_else(inexact)?;
        let written = self.footprints(array, true, &vars).ok_or_else(inexact)?;

        let (mut origins, mut extents) = (Vec::new(), Vec::new());
        for &var in &vars {
            let values: Vec<_> = read.iter().chain(&written).map(|set| (Affine::from(var), set.clone())).collect();
            let window = self.store.window(&values, &[], &kernel.context).ok_or_else(inexact)?;
            origins.push(Index::from(&window.origin));
            extents.push(window.extent + if Some(&var) == vars.last() { i64::from(elements) } else { 0 });
        }
        let copy = self.store.buffer(format!("padded_{}", source.name), source.element, extents);
        let copy = self.store.add(copy);
        self.locals.entry(Vec::new()).or_default().push(copy);
        let moved = |element: Element| {
            let subscripts = element.subscripts.iter().zip(&origins).map(|(at, origin)| at.clone() - origin.clone());
            if element.array == array { Element { array: copy, subscripts: subscripts.collect() } } else { element }
        };
        stretches.iter_mut().flatten().for_each(|item| item.rewrite(&mut Elements(moved)));

        let original = Element { array, subscripts: vars.iter().map(|&var| var.into()).collect() };
        let padded = moved(original.clone());
        let transfer = |domain: Polyhedron, from: &Element, to: &Element| {
            let action = Action::Assign(to.clone(), Value::new(source.element, Op::Load(from.clone())));
            let loops = vars.iter().enumerate().map(|(at, &var)| {
                let vector = || Pace::Lockstep {
                    copies: 1,
                    lanes: lanes(std::slice::from_ref(&action), var, kernel, self.settings),
                };
                (var, format!("subscript{}", at + 1), if at + 1 == vars.len() { vector() } else { Pace::PLAIN })
            });
            self.nest(loops.collect(), Work { domain, action })
        };
        stretches[first].splice(0..0, read.into_iter().map(|domain| transfer(domain, &original, &padded)));
        stretches[last].extend(written.into_iter().map(|domain| transfer(domain, &padded, &original)));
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
