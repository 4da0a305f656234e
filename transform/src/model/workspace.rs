//! An array in memory that each iteration of some loops fills before it reads, such as a row buffer that the caller
//! supplies. Each iteration gets a temporary in its place, and the last copies that to the array.

use super::{
    Action, Array, ArrayId, ArrayKind, Counter, Dependence, Dim, Element, Elements, Index, Kernel, Nest, Op, Statement,
    Value, dependences,
};
use crate::geometry::{Affine, Polyhedron, Var};

struct Workspace {
    array: ArrayId,
    /// The statement that fills the array.
    producer: Statement,
    /// The loops that reuse the array, which are the producer's outermost.
    outer: Vec<Var>,
    /// The producer's other loops, one for each dimension.
    inner: Vec<Var>,
    /// The producer's domain in the last iteration of the outer loops.
    last: Polyhedron,
}

impl Kernel {
    /// The kernel and its dependences, with each workspace privatised that alone ties a loop's iterations together.
    pub(super) fn with_private_workspaces(mut self) -> (Self, Vec<Dependence>) {
        let mut found = dependences(&self);
        for array in (0..self.arrays.len()).map(ArrayId) {
            let is_freed =
                |&var: &Var| found.iter().all(|each| each.carrier != Some(var) || self.is_workspace(each.array(), var));
            if let Some(workspace) =
                Workspace::of(&self, array).filter(|workspace| workspace.outer.iter().any(is_freed))
            {
                workspace.privatise(&mut self);
                found = dependences(&self);
            }
        }
        (self, found)
    }

    /// Whether a temporary stands for a workspace.
    pub fn is_private_workspace(&self, array: ArrayId) -> bool {
        self.workspaces.contains_key(&array)
    }

    fn is_workspace(&self, array: ArrayId, var: Var) -> bool {
        Workspace::of(self, array).is_some_and(|workspace| workspace.outer.contains(&var))
    }
}

impl Workspace {
    fn of(kernel: &Kernel, array: ArrayId) -> Option<Self> {
        kernel[array].memory()?;
        let mut users =
            kernel.statements.iter().filter(|it| it.action.elements().any(|element| element.array == array));
        let producer = users.next().filter(|first| first.action.reads().all(|read| read.array != array))?;
        let Action::Assign(target, _) = &producer.action else { return None };
        let counter = |subscript: &Index| producer.loops.iter().copied().find(|&var| *subscript == var.into());
        let inner: Vec<Var> = target.subscripts.iter().map(counter).collect::<Option<_>>()?;
        let (outer, rest) = producer.loops.split_at(producer.loops.len().checked_sub(inner.len())?);
        let has_length = |dim: &Dim| {
            let ends = dim.range.as_ref().and_then(|range| range.last.as_affine().zip(range.first.as_affine()));
            ends.is_some_and(|(last, first)| kernel.context.implies(&(last.clone() - first.clone())))
        };
        let is_plain = target.array == array
            && kernel[array].dims.iter().all(has_length)
            && !kernel.may_be_aliased(array)
            && !inner.is_empty()
            && !outer.is_empty()
            && rest.iter().all(|var| inner.contains(var));
        let last = is_plain.then(|| last_iteration(&producer.domain, outer))??;
        let workspace = Self { array, producer: producer.clone(), outer: outer.to_vec(), inner, last };
        users.all(|user| workspace.is_filled_for(user, kernel)).then_some(workspace)
    }

    /// Whether the producer has written each element that a later statement touches, in the same outer iteration.
    fn is_filled_for(&self, user: &Statement, kernel: &Kernel) -> bool {
        let accesses = user.accesses.iter().filter(|access| access.element.array == self.array);
        let mut pieces = accesses.flat_map(|access| &access.pieces);
        user.loops.starts_with(&self.outer)
            && pieces.all(|piece| {
                let subscript =
                    |var: Var| Some(piece.subscripts[self.inner.iter().position(|&known| known == var)?].clone());
                let mut shared = self.inner.iter().filter(|var| user.loops.contains(var));
                let filled = self.producer.domain.map(|bound| bound.substitute(&subscript));
                shared.all(|&var| subscript(var) == Some(var.into()))
                    && piece.iterations.and(&kernel.context).implies_all(&filled)
            })
    }

    fn privatise(&self, kernel: &mut Kernel) {
        let (original, temporary) = (&kernel[self.array], ArrayId(kernel.arrays.len()));
        let instances = self.outer.iter().map(|_| None);
        let ranges = instances.chain(original.dims.iter().map(|dim| dim.range.clone()));
        let dims = ranges.map(|range| Dim { stride: 1.into(), is_table: false, range }).collect();
        kernel.arrays.push(Array {
            name: format!("private_{}", original.name),
            dims,
            kind: ArrayKind::Temporary,
            ..original.clone()
        });
        kernel.workspaces.insert(temporary, self.array);
        let mut private = Elements(|element: Element| {
            let subscripts = || self.outer.iter().map(|&var| var.into()).chain(element.subscripts.clone()).collect();
            if element.array == self.array { Element { array: temporary, subscripts: subscripts() } } else { element }
        });
        for statement in &mut kernel.statements {
            statement.action = statement.action.rewrite(&mut private);
        }

        let mut fresh = Vec::new();
        for &var in &self.producer.loops[self.outer.len()..] {
            let Var::Loop(number) = var else { unreachable!("a loop's variable is a counter") };
            let (own, name) = (Var::Loop(kernel.counters.len() as u32), kernel.counters[number as usize].name.clone());
            kernel.counters.push(Counter { name, shown: own.into() });
            fresh.push((var, own));
        }
        let renamed = |var: Var| fresh.iter().find(|(old, _)| *old == var).map(|(_, new)| *new);
        let subscripts = self.inner.iter().filter_map(|&var| renamed(var)).map(Index::from).collect();
        let target = Element { array: self.array, subscripts };
        let value = Value::new(kernel[self.array].element, Op::Load(target.rewrite(&mut private)));
        let own_loops = || fresh.iter().map(|(_, own)| *own);
        let copy = Statement {
            action: Action::Assign(target, value),
            domain: self.last.map(|bound| bound.substitute(&|var| renamed(var).map(Affine::from))),
            loops: self.outer.iter().copied().chain(own_loops()).collect(),
            ..self.producer.clone()
        };
        let last = kernel.statements.iter().rposition(|it| it.loops.starts_with(&self.outer));
        let place = last.expect("the filler is inside the outer loops") + 1;
        kernel.statements.insert(place, copy);
        let nest = own_loops().rev().fold(Nest::Statement(place), |inside, var| Nest::Loop(var, vec![inside]));
        renumber_from(&mut kernel.body, place);
        append(&mut kernel.body, &self.outer, nest);
        for statement in &mut kernel.statements {
            statement.accesses = statement.action.accesses(&statement.domain, &kernel.model);
        }
        kernel.find_intervals();
    }
}

/// The part of `domain` in the last iteration of `loops`. `None` unless each loop has one upper bound, and no bound
/// ties it to another loop.
fn last_iteration(domain: &Polyhedron, loops: &[Var]) -> Option<Polyhedron> {
    loops.iter().try_fold(domain.clone(), |last, &var| {
        let mut bounds = domain.constraints().iter().filter(|bound| bound.mentions(var));
        let is_alone = bounds.all(|bound| bound.without(var).vars().all(Var::is_param));
        match domain.upper_bounds(var).collect::<Vec<_>>()[..] {
            [end] if is_alone && end.coefficient(var) == -1 => Some(last.with_zero(end.clone())),
            _ => None,
        }
    })
}

/// Renumbers the statements from `place` on.
fn renumber_from(nests: &mut [Nest], place: usize) {
    for nest in nests {
        match nest {
            Nest::Loop(_, body) => renumber_from(body, place),
            Nest::Statement(number) => *number += usize::from(*number >= place),
        }
    }
}

/// Adds `nest` at the end of the innermost of `loops`.
fn append(nests: &mut Vec<Nest>, loops: &[Var], nest: Nest) {
    let Some((outermost, rest)) = loops.split_first() else { return nests.push(nest) };
    if let Some(Nest::Loop(_, body)) = nests.iter_mut().find(|it| matches!(it, Nest::Loop(var, _) if var == outermost))
    {
        append(body, rest, nest);
    }
}
