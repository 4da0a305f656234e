//! Tests the part of each statement's domain that the loops around it do not imply, and removes the choices that the
//! two together have already made.
//!
//! ```text
//!    for j (0, n) { statement domain=[1 <= j < n, k >= 1] { load x[select(j >= 1, j - 1, 0)] } }
//! => for j (0, n) { if [j >= 1, k >= 1] { statement { load x[j - 1] } } }
//! ```
//!
//! A constraint that differs within a group is tested inside the statement, for each iteration.

use super::context::Context;
use super::simplification::fold_choice;
use crate::geometry::Polyhedron;
use crate::ir::{Block, Builder, Function, Instr, Op, Statement};
use crate::model::{Atom, Condition, Index};
use crate::types::DataModel;

pub fn run(function: &mut Function) {
    let (context, body) = (Context::of(function), std::mem::take(&mut function.body));
    function.body = block(&mut Builder::new(function), body, &context);
}

fn domain(instr: &Instr) -> Option<&Polyhedron> {
    if let Op::Statement(statement) = &instr.op { Some(&statement.domain) } else { None }
}

fn block(builder: &mut Builder, Block { params, instrs, yields }: Block, context: &Context) -> Block {
    let mut instrs = instrs.into_iter().peekable();
    let body = builder.body(|builder| {
        while let Some(mut instr) = instrs.next() {
            if let Some(shared) = domain(&instr).cloned() {
                let alike = std::iter::from_fn(|| instrs.next_if(|next| domain(next) == Some(&shared)));
                guarded(builder, std::iter::once(instr).chain(alike).collect(), &shared, context);
                continue;
            }
            let inside = context.inside(&instr.op);
            instr.blocks = instr.blocks.into_iter().map(|inner| block(builder, inner, &inside)).collect();
            builder.push(instr);
        }
    });
    Block { params, yields, ..body }
}

/// Pushes neighbouring statements that have one domain.
fn guarded(builder: &mut Builder, statements: Vec<Instr>, domain: &Polyhedron, context: &Context) {
    let guard = domain.gist(&context.facts);
    let running = context.facts.and(&guard);
    if !guard.constraints().is_empty() && running.is_empty() {
        return;
    }
    let (own, shared): (Vec<_>, Vec<_>) = guard.constraints().iter().cloned().partition(|it| context.diverges(it));
    let own: Polyhedron = own.into_iter().collect();
    let simplifier = Simplifier { facts: &running, model: builder.model };
    builder.within(&shared.into_iter().collect(), |builder| {
        for Instr { op, mut blocks, .. } in statements {
            let Op::Statement(old) = op else { unreachable!("only a statement has a domain") };
            let body = builder.body(|builder| {
                builder.within(&own, |builder| {
                    builder.inline(blocks.remove(0), &mut |builder, instr| {
                        builder.rewrite(instr, &mut |builder, instr| simplifier.instr(builder, instr));
                    });
                });
            });
            let is_guarded = !own.constraints().is_empty();
            builder.region(
                Op::Statement(Statement { is_guarded, domain: Polyhedron::default(), ..*old }.into()),
                &[],
                body,
            );
        }
    });
}

struct Simplifier<'a> {
    facts: &'a Polyhedron,
    model: DataModel,
}

impl Simplifier<'_> {
    fn instr(&self, builder: &mut Builder, mut instr: Instr) {
        if let Op::Test(test) = &instr.op {
            let test = self.condition(test);
            instr.op = test.as_constant().map_or(Op::Test(test.into()), |holds| Op::Int(holds.into()));
        } else if instr.op.indices().into_iter().any(Index::has_choice) {
            instr.op = instr.op.map_indices(&mut |index| self.index(index));
        }
        if let Some(instr) = fold_choice(builder, instr) {
            builder.push(instr);
        }
    }

    fn condition(&self, condition: &Condition) -> Condition {
        let open = |parts: &[Condition], neutral: bool| {
            parts.iter().map(|part| self.condition(part)).filter(|part| part.as_constant() != Some(neutral)).collect()
        };
        match condition {
            Condition::All(parts) => Condition::All(open(parts, true)),
            Condition::Any(parts) => Condition::Any(open(parts, false)),
            Condition::NonNegative(value) => {
                let condition = Condition::NonNegative(self.index(value));
                let constant = |holds: bool| Condition::NonNegative((i64::from(holds) - 1).into());
                condition.decided(self.facts, &self.model).map_or(condition, constant)
            }
        }
    }

    fn index(&self, index: &Index) -> Index {
        index.map_atoms(&mut |atom| match atom {
            Atom::Select(select) => {
                Index::select(self.condition(&select.0), self.index(&select.1), self.index(&select.2))
            }
            _ => atom.clone().into(),
        })
    }
}
