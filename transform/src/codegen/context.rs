//! What is known of the counters at one place in a function.

use std::borrow::Cow;

use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::{Builder, Function, Group, Instr, Op, Statement, group_start};
use crate::model::Index;

#[derive(Clone)]
pub struct Context {
    /// The counter of a group stands for any one of its iterations, so what follows from these holds for all of them.
    pub facts: Polyhedron,
    /// The counters of the loops that are open, outermost first.
    pub loops: Vec<Var>,
    pub groups: Vec<Group>,
}

impl Context {
    pub fn of(function: &Function) -> Self {
        Self { facts: function.context.clone(), loops: Vec::new(), groups: Vec::new() }
    }

    pub fn knowing(&self, constraints: impl IntoIterator<Item = Affine>) -> Self {
        Self { facts: self.facts.with_all(constraints), loops: self.loops.clone(), groups: self.groups.clone() }
    }

    pub fn joined_by(&self, group: Group) -> Self {
        let mut inside = self.knowing(group.holds(group.counter));
        inside.groups.push(group);
        inside
    }

    /// The context in the blocks of an operation.
    pub fn inside(&self, op: &Op) -> Cow<'_, Self> {
        Cow::Owned(match op {
            Op::Range(range) => {
                let mut inside = self.knowing(range.facts.constraints().iter().cloned());
                inside.loops.push(range.counter);
                inside
            }
            Op::For(this) => {
                let mut inside =
                    self.knowing(this.facts.constraints().iter().chain(this.condition.constraints()).cloned());
                inside.groups.retain(|group| group.counter != this.counter);
                inside
            }
            Op::Group(group) => self.joined_by(*group),
            _ => return Cow::Borrowed(self),
        })
    }

    /// Pushes an instruction with its blocks rebuilt by `visit`, which gets the context in them. A statement holds no
    /// loop, so it is pushed as it is.
    pub fn descend(&self, builder: &mut Builder, instr: Instr, visit: &mut dyn FnMut(&mut Builder, Instr, &Self)) {
        if instr.blocks.is_empty() || matches!(instr.op, Op::Statement(_)) {
            return builder.push(instr);
        }
        let inside = self.inside(&instr.op);
        builder.descend(instr, &mut |builder, inner| visit(builder, inner, &inside));
    }

    /// The groups whose iterations are under way at once.
    pub fn lockstep(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| group.is_lockstep)
    }

    /// Whether a constraint may hold in some of the iterations that are under way, and not in others.
    pub fn diverges(&self, constraint: &Affine) -> bool {
        self.lockstep().any(|group| constraint.mentions(group.counter))
    }

    /// The constraint that holds if the given one does in every iteration that is under way.
    pub fn everywhere(&self, constraint: &Affine) -> Affine {
        self.lockstep().fold(constraint.clone(), |constraint, group| {
            let worst = if constraint.coefficient(group.counter) > 0 { group.first() } else { group.last() };
            constraint.replace(group.counter, &worst)
        })
    }

    /// Whether a variable has a value here.
    pub fn is_known(&self, var: Var) -> bool {
        var.is_param() || self.loops.iter().any(|&open| var == open || var == group_start(open))
    }

    /// Whether a statement runs at least once, for every iteration under way, in each iteration of the innermost loop.
    pub fn always_runs(&self, statement: &Statement) -> bool {
        let (projection, is_exact) = statement.domain.project(&|var| self.is_known(var));
        is_exact && self.facts.implies_all(&projection)
    }
}

/// An iteration's place in its group.
pub fn place_in(group: &Group) -> Index {
    Index::from(group.counter) - group_start(group.counter)
}

/// The statements in an instruction at any depth, each with its attributes.
pub fn statements<'a>(instrs: impl Iterator<Item = &'a Instr>) -> impl Iterator<Item = (&'a Statement, &'a Instr)> {
    instrs.filter_map(|instr| if let Op::Statement(statement) = &instr.op { Some((&**statement, instr)) } else { None })
}

/// The variables that change while an instruction runs.
pub fn moving_vars(instr: &Instr) -> Vec<Var> {
    let bound = |inner: &Instr| match &inner.op {
        Op::Range(range) => Some(range.counter),
        Op::For(this) => Some(this.counter),
        _ => None,
    };
    let mut vars: Vec<_> = instr.all_instrs().filter_map(bound).collect();
    vars.sort();
    vars.dedup();
    vars
}
