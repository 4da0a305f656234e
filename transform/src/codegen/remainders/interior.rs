//! Finds where a vector loop is clear of clamps and border tests, so that its loads are plain there.

use rustc_hash::FxHashMap;

use super::Nest;
use crate::codegen::context::{Context, statements};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::{Block, Instr, Op};
use crate::model::{Atom, Condition, Index};

/// In iterations.
const WIDEST_BORDER: i64 = 16;

/// A condition on the group's start under which the usual side of each such test is taken, in all inner loops.
/// It only decides speed: elsewhere the loop takes single iterations.
pub fn condition(Nest { this, body }: Nest, context: &Context) -> Polyhedron {
    let mut interior = shared_range(Nest { this, body }, context);
    for (statement, instr) in statements(body.all_instrs()) {
        let usual = usual_conditions(instr, this.counter);
        let running = statement.domain.and(&context.facts);
        let needed = usual.iter().flat_map(|condition| necessary_constraints(condition, &running));
        for wanted in needed.filter(|wanted| wanted.mentions(this.counter)) {
            let border = running.with(wanted.negated());
            if border.is_empty() {
                continue;
            }
            let border = border.projection(&|var| context.is_known(var)).gist(&context.facts);
            if let Some(side) = border.constraints().iter().find(|side| side.mentions(this.counter)) {
                let narrowed = interior.with(context.everywhere(&side.negated()));
                if !narrowed.and(&running).is_empty() {
                    interior = narrowed;
                }
            }
        }
    }
    interior.gist(&context.facts)
}

/// A condition on the group's start under which no statement is left out for starting or ending a little apart from the
/// loop, as those of fused loops do.
fn shared_range(Nest { this, body }: Nest, context: &Context) -> Polyhedron {
    let ends = || this.bounds.iter().flat_map(Polyhedron::constraints);
    let is_near_end = |bound: &&Affine| {
        ends().any(|end| end.terms() == bound.terms() && (1..=WIDEST_BORDER).contains(&(end.constant - bound.constant)))
    };
    let bounds =
        statements(body.all_instrs()).flat_map(|(statement, _)| statement.domain.constraints()).filter(is_near_end);
    let shared: Polyhedron = bounds.map(|bound| context.everywhere(bound)).collect();
    if shared.and(&context.facts).is_empty() { Polyhedron::default() } else { shared }
}

/// What a condition implies where the `facts` hold. Those may rule out a side, as that of `i < 0` in `i != 0`.
pub fn necessary_constraints(condition: &Condition, facts: &Polyhedron) -> Vec<Affine> {
    let of = |part| necessary_constraints(part, facts);
    match condition {
        Condition::NonNegative(value) => value.as_affine().into_iter().collect(),
        Condition::All(parts) => parts.iter().flat_map(of).collect(),
        Condition::Any(parts) => {
            let mut sides =
                parts.iter().map(of).filter(|side| parts.len() == 1 || !facts.with_all(side.clone()).is_empty());
            sides.next().filter(|_| sides.next().is_none()).unwrap_or_default()
        }
    }
}

/// The conditions that lead to the plainest subscripts, and to the arms with the most accesses.
fn usual_conditions(statement: &Instr, counter: Var) -> Vec<Condition> {
    let (mut usual, mut tests) = (Vec::new(), FxHashMap::default());
    let accesses = |arm: &Block| arm.all_instrs().filter(|instr| instr.op.element().is_some()).count();
    for instr in statement.all_instrs() {
        let choices = instr.op.indices().into_iter().filter(|index| index.has_choice());
        usual.extend(choices.flat_map(|index| plainest(index, counter).1));
        match (&instr.op, instr.operands.first().and_then(|condition| tests.get(condition).copied())) {
            (Op::Test(test), _) => drop(tests.insert(instr.result(), &**test)),
            (Op::If, Some(test)) => match accesses(&instr.blocks[0]).cmp(&accesses(&instr.blocks[1])) {
                std::cmp::Ordering::Greater => usual.push(test.clone()),
                std::cmp::Ordering::Less => usual.push(test.negated()),
                std::cmp::Ordering::Equal => {}
            },
            _ => {}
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
