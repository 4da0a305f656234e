//! Gives each loop the bounds that cover the domains of its statements.
//!
//! ```text
//!    loop i { loop j { statement domain=[0 <= j <= i < n, m >= 1] } }
//! => if [m >= 1] { loop i bounds=[0 <= i < n] { loop j bounds=[0 <= j <= i] { statement domain=[..] } } }
//! ```
//!
//! Each domain is convex, so its projection gives the bounds. The guards later test whatever the projection lost.

use std::sync::Arc;

use super::{Error, Remarks};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::{Builder, Function, Instr, Loop, Op};

pub fn run(function: &mut Function, _: &mut Remarks) -> Result<(), Error> {
    let context = function.context.clone();
    function.body.instrs.iter_mut().for_each(|instr| drop(project(instr, &context)));
    let mut bounding = Bounding { lockstep: Vec::new(), unbounded: None };
    function.rebuild(|builder, instr| bounding.instr(builder, instr, &context));
    bounding.unbounded.map_or(Ok(()), |counter| Err(Error::Unbounded(function.counter_name(counter).into())))
}

/// Sets that cover the iterations of the outer loops in which an instruction does anything. A loop keeps, as its bounds
/// for now, those that also have its own counter.
fn project(instr: &mut Instr, context: &Polyhedron) -> Vec<Polyhedron> {
    match &mut instr.op {
        Op::Statement(statement) => vec![statement.domain.clone()],
        Op::Loop(this) => {
            let this = Arc::make_mut(this);
            for set in instr.blocks[0].instrs.iter_mut().flat_map(|inner| project(inner, context)) {
                let set = set.gist(context);
                if !this.bounds.contains(&set) {
                    this.bounds.push(set);
                }
            }
            this.bounds.iter().map(|set| set.eliminate(this.counter)).collect()
        }
        _ => Vec::new(),
    }
}

struct Bounding {
    /// The counters of the open loops that take their iterations in lockstep.
    lockstep: Vec<Var>,
    unbounded: Option<Var>,
}

impl Bounding {
    fn instr(&mut self, builder: &mut Builder, instr: Instr, outer: &Polyhedron) {
        let Op::Loop(this) = instr.op.clone() else { return builder.push(instr) };
        let counter = this.counter;
        let projections: Vec<_> = this.bounds.iter().filter(|set| !set.and(outer).is_empty()).cloned().collect();
        let hull = match &projections[..] {
            [] => return,
            [only] => only.clone(),
            _ => Polyhedron::hull(&projections, outer),
        };
        let part = |set: &Polyhedron, is_kept: &dyn Fn(&Affine) -> bool| -> Polyhedron {
            set.constraints().iter().filter(|&constraint| is_kept(constraint)).cloned().collect()
        };
        // A condition that may differ within a group waits until the groups' widths are known.
        let is_entry =
            |constraint: &Affine| !constraint.vars().any(|var| var == counter || self.lockstep.contains(&var));
        let entry = part(&hull, &is_entry).gist(outer);
        let mut facts = outer.and(&entry);
        let needs = part(&hull, &|constraint| !constraint.mentions(counter) && !is_entry(constraint)).gist(&facts);
        let on_counter = |set: &Polyhedron| part(set, &|constraint| constraint.mentions(counter));
        let is_bounded =
            |set: &Polyhedron| set.lower_bounds(counter).next().and(set.upper_bounds(counter).next()).is_some();
        let shared = on_counter(&hull).gist(&facts);
        let bounds = if is_bounded(&shared) {
            facts = facts.and(&shared);
            vec![shared]
        } else {
            // The statements share no bound on one side, so the loop takes the widest.
            projections.iter().map(on_counter).collect()
        };
        if !bounds.iter().all(is_bounded) {
            self.unbounded.get_or_insert(counter);
        }
        let depth = self.lockstep.len();
        self.lockstep.extend(this.group.is_lockstep.then_some(counter));
        let op = Op::Loop(Loop { bounds, facts: entry.clone(), needs, ..Arc::unwrap_or_clone(this) }.into());
        builder.within(&entry, |builder| {
            builder.descend(Instr { op, ..instr }, &mut |builder, inner| self.instr(builder, inner, &facts));
        });
        self.lockstep.truncate(depth);
    }
}
