//! Gives the copies of a statement one quotient, where the loop's step shows that they have the same.
//!
//! ```text
//! for h' step=4 from 0 { load k[h' / 4]; load k[(h' + 1) / 4] }  =>  for h' step=4 from 0 { load k[h' / 4]; load k[h' / 4] }
//! ```
//!
//! Later passes then merge the accesses, as for rows that share one scale, or heads that share their keys.

use crate::geometry::Var;
use crate::ir::{Builder, ForKind, Function, Instr, Op, group_start};
use crate::model::{Atom, Index, Rounding};

pub fn run(function: &mut Function) {
    let has_quotient = |index: &&Index| index.atoms().any(|atom| matches!(atom, Atom::Quotient(..)));
    if function.body.all_instrs().any(|instr| instr.op.indices().iter().any(has_quotient)) {
        function.rebuild(|builder, instr| visit(builder, instr, &[]));
    }
}

/// A variable that is `start` plus a multiple of `step`.
#[derive(Clone, Copy)]
struct Progression {
    var: Var,
    start: i128,
    step: i128,
}

fn visit(builder: &mut Builder, mut instr: Instr, known: &[Progression]) {
    let mut known = known.to_vec();
    if let Op::For(this) = &instr.op {
        let var = group_start(this.counter);
        known.retain(|progression| progression.var != var);
        let start = constant_start(builder, &instr).filter(|_| this.kind == ForKind::Counted && this.step > 1);
        known.extend(start.map(|start| Progression { var, start, step: this.step.into() }));
    } else if instr.op.any_var(&|var| known.iter().any(|progression| progression.var == var)) {
        instr.op = instr.op.map_indices(&mut |index| index.map_atoms(&mut |atom| without_offset(atom, &known)));
    }
    builder.descend(instr, &mut |builder, inner| visit(builder, inner, &known));
}

fn constant_start(function: &Function, counted: &Instr) -> Option<i128> {
    match function.parts(counted.operands[0])? {
        (Op::Int(start), _) => Some(*start),
        (Op::Index(start), _) => start.as_constant().map(i128::from),
        _ => None,
    }
}

/// With `base` at a known remainder `r`, `(base + k) / d` is `base / d + (r + k) / d`.
fn without_offset(atom: &Atom, known: &[Progression]) -> Index {
    let Atom::Quotient(numerator, divisor, Rounding::Down) = atom else { return atom.clone().into() };
    let (offset, base) = numerator.partition(Vec::is_empty);
    let carry = remainder(&base, (*divisor).into(), known).and_then(|remainder| {
        i64::try_from((remainder + i128::from(offset.constant_term())).div_euclid((*divisor).into())).ok()
    });
    carry.map_or_else(|| atom.clone().into(), |carry| base.quotient(*divisor, Rounding::Down) + carry)
}

/// Of a sum divided by `divisor`, if that is the same in every trip.
fn remainder(sum: &Index, divisor: i128, known: &[Progression]) -> Option<i128> {
    sum.terms().try_fold(0, |total, (monomial, coefficient)| {
        let coefficient = i128::from(coefficient) % divisor;
        if coefficient == 0 {
            return Some(total);
        }
        let progression = known.iter().find(|progression| *monomial == [Atom::Var(progression.var)])?;
        let own = coefficient * (progression.start % divisor);
        (coefficient * progression.step % divisor == 0).then(|| (total + own).rem_euclid(divisor))
    })
}
