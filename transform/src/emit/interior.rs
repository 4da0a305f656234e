//! Finds where a vector loop is clear of clamps and border tests, so that its loads are plain there.

use super::Emitter;
use super::scope::Scope;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::lower::Loop;
use crate::model::{Action, Atom, Condition, Index, Op};

impl Emitter<'_> {
    /// A condition on the group's start under which the usual side of each such test is taken, in all inner loops.
    /// It only decides speed: elsewhere the loop takes single iterations.
    pub(super) fn interior(&self, this: &Loop, scope: &Scope) -> Polyhedron {
        let mut interior = Polyhedron::default();
        for work in this.body.works() {
            let running = work.domain.and(&scope.context);
            let usual = usual_conditions(&work.action, this.var);
            for wanted in usual.iter().flat_map(necessary_constraints).filter(|wanted| wanted.mentions(this.var)) {
                let border = running.with(wanted.negated());
                if border.is_empty() {
                    continue;
                }
                let border = border.shadow(&|var| scope.is_known(var)).given(&scope.context);
                if let Some(side) = border.constraints().iter().find(|side| side.mentions(this.var)) {
                    let narrowed = interior.with(scope.everywhere(&side.negated()));
                    if !narrowed.and(&running).is_empty() {
                        interior = narrowed;
                    }
                }
            }
        }
        interior.given(&scope.context)
    }
}

fn necessary_constraints(condition: &Condition) -> Vec<Affine> {
    match condition {
        Condition::NonNegative(value) => value.as_affine().into_iter().collect(),
        Condition::All(parts) => parts.iter().flat_map(necessary_constraints).collect(),
        Condition::Any(parts) if parts.len() == 1 => necessary_constraints(&parts[0]),
        Condition::Any(_) => Vec::new(),
    }
}

fn usual_conditions(action: &Action, var: Var) -> Vec<Condition> {
    let mut usual: Vec<_> = action.indices().flat_map(|index| plainest(index, var).1).collect();
    let mut prefer = |test: &Op, then: usize, otherwise: usize| match test {
        Op::Test(test) if then > otherwise => usual.push(test.clone()),
        Op::Test(test) if then < otherwise => usual.push(test.negated()),
        _ => {}
    };
    for part in action.flattened() {
        if let Action::If(condition, then, otherwise) = part {
            let reads = |actions: &[Action]| actions.iter().flat_map(Action::elements).count();
            prefer(&condition.op, reads(then), reads(otherwise));
        }
    }
    for value in action.values() {
        if let Op::Select(condition, then, otherwise) = &value.op {
            prefer(&condition.op, then.reads_memory().into(), otherwise.reads_memory().into());
        }
    }
    usual
}

/// Of the forms that an index can take, the one most like `var` itself, and the conditions that lead to it.
fn plainest(index: &Index, var: Var) -> (Index, Vec<Condition>) {
    let mut conditions = Vec::new();
    let chosen = index.map_atoms(&mut |atom| {
        let Atom::Select(select) = atom else { return atom.clone().into() };
        let sides = [(&select.1, select.0.clone()), (&select.2, select.0.negated())];
        let [then, otherwise] = sides.map(|(side, condition)| {
            let (form, inner) = plainest(side, var);
            (form, [inner, vec![condition]].concat())
        });
        let oddness = |(form, _): &(Index, _)| (!form.mentions(var), form.slope(var) != Some(1.into()), form.size());
        let (form, leading) = std::cmp::min_by_key(then, otherwise, oddness);
        conditions.extend(leading);
        form
    });
    (chosen, conditions)
}
