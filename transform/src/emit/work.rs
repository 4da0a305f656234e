//! Writes statements once for each member of their group.

use super::Emitter;
use super::scope::{LANE, Scope, at_lane};
use super::simplify::Simplifier;
use super::vector::{has_vectors, varies};
use crate::geometry::Affine;
use crate::lower::{Place, Work};
use crate::model::{Action, ArrayId, Condition, Element, Index, Op, Value};
use crate::types::Scalar;

impl Emitter<'_> {
    /// `works` are neighbours with one domain. Each member runs them all before the next starts, so that their scalars
    /// are not all live at once. That keeps the order, since no dependence runs back to an earlier member.
    pub(super) fn works(&mut self, works: &[&Work], scope: &Scope) -> Result<(), String> {
        let Some(domain) = works.first().map(|work| &work.domain) else { return Ok(()) };
        let running = domain.and(&scope.context);
        if running.is_empty() {
            return Ok(());
        }
        let guard = domain.given(&scope.context);
        let (own, shared): (Vec<Affine>, _) = guard.constraints().iter().cloned().partition(|c| scope.diverges(c));
        let mut actions: Vec<(&Work, Action)> = Vec::new();
        for &work in works {
            let simplified = Simplifier { context: &running, model: &self.kernel.model }.action(&work.action);
            actions.extend(guarded_by(&own, simplified).into_iter().map(|action| (work, action)));
        }
        let written: Vec<_> =
            actions.iter().flat_map(|(_, action)| action.writes()).map(|target| target.array).collect();
        let guarded = self.open_if(&shared.iter().map(|constraint| scope.everywhere(constraint)).collect(), scope);
        let (mut scope, members) = (scope.clone(), scope.members());
        for (number, member) in members.iter().enumerate() {
            self.check_size()?;
            for (work, action) in &actions {
                let action = action.substitute(&|var| member.index(var));
                if members.len() > 1 {
                    self.share_loads(&action, &written, &mut scope);
                }
                if !self.add_to_partial(work, number, &action, &scope) {
                    self.in_every_lane(&action, &scope);
                }
            }
        }
        if guarded {
            self.out.close();
        }
        Ok(())
    }

    /// The compiler cannot share loads between members, since it does not know that their stores go elsewhere.
    fn share_loads(&mut self, action: &Action, written: &[ArrayId], scope: &mut Scope) {
        let is_shared = |element: &Element| {
            let storage = &self.lowered.store[element.array];
            (storage.place == Place::Argument || element.array.0 >= self.kernel.arrays.len())
                && has_vectors(storage.element)
                && element.data().next().is_none()
                && written.iter().all(|&target| !self.may_overlap(target, element.array))
        };
        let loads: Vec<_> =
            action.certain_elements().map(|(element, _)| element).filter(|&element| is_shared(element)).collect();
        for element in loads {
            if !scope.held.contains_key(element) {
                self.hold(element, true, scope);
            }
        }
    }

    fn in_every_lane(&mut self, action: &Action, scope: &Scope) {
        if scope.lanes() == 1 {
            return self.scalar_action(action, scope);
        }
        if let Action::If(condition, then, otherwise) = action
            && !varies(condition)
        {
            return self.branch(condition, then, otherwise, scope, &mut |emitter, action| {
                emitter.in_every_lane(action, scope)
            });
        }
        // A test on counters, such as `i != j`, mostly comes out the same for all lanes.
        let agreed = match action {
            Action::If(Value { op: Op::Test(test), .. }, then, otherwise) if scope.live.is_none() => {
                let (test, body) = if then.is_empty() { (test.negated(), otherwise) } else { (test.clone(), then) };
                Some((in_all_lanes(&test, scope.lanes()), body))
            }
            _ => None,
        };
        if let Some((test, body)) = &agreed {
            self.out.open(format!("if ({})", self.formula(scope, |formulas| formulas.condition(test))));
            body.iter().for_each(|action| self.in_every_lane(action, scope));
            self.out.reopen("else");
        }
        if !self.vector_action(action, scope) {
            self.lane_by_lane(action, scope);
        }
        if agreed.is_some() {
            self.out.close();
        }
    }

    fn lane_by_lane(&mut self, action: &Action, scope: &Scope) {
        for lane in 0..scope.lanes() {
            let live = scope.live.as_ref().filter(|_| lane > 0);
            live.iter().for_each(|live| self.out.open(format!("if ({lane} < {})", live.count)));
            self.scalar_action(&action.substitute(&at_lane(lane)), scope);
            live.iter().for_each(|_| self.out.close());
        }
    }

    fn branch(
        &mut self,
        condition: &Value,
        then: &[Action],
        otherwise: &[Action],
        scope: &Scope,
        write: &mut dyn FnMut(&mut Self, &Action),
    ) {
        self.out.open(format!("if ({})", self.formula(scope, |formulas| formulas.truth(condition))));
        then.iter().for_each(|action| write(self, action));
        if !otherwise.is_empty() {
            self.out.reopen("else");
            otherwise.iter().for_each(|action| write(self, action));
        }
        self.out.close();
    }

    fn scalar_action(&mut self, action: &Action, scope: &Scope) {
        match action {
            Action::Assign(target, value) => {
                let value = self.formula(scope, |formulas| formulas.value(value));
                self.store(target, value, scope);
            }
            Action::If(condition, then, otherwise) => {
                self.branch(condition, then, otherwise, scope, &mut |emitter, action| {
                    emitter.scalar_action(action, scope)
                });
            }
            Action::Repeat(body) => {
                self.out.open("for (;;)");
                body.iter().for_each(|action| self.scalar_action(action, scope));
                self.out.close();
            }
            Action::Break => self.out.line("break;"),
        }
    }
}

fn guarded_by(constraints: &[Affine], actions: Vec<Action>) -> Vec<Action> {
    if constraints.is_empty() {
        return actions;
    }
    let test = Condition::All(constraints.iter().map(|constraint| Condition::NonNegative(constraint.into())).collect());
    vec![Action::If(Value::new(Scalar::Int, Op::Test(test)), actions, Vec::new())]
}

/// A condition that is enough for the given one to hold in all lanes.
fn in_all_lanes(condition: &Condition, lanes: u32) -> Condition {
    let each = |parts: &[Condition]| parts.iter().map(|part| in_all_lanes(part, lanes)).collect();
    match condition {
        Condition::All(parts) => Condition::All(each(parts)),
        Condition::Any(parts) => Condition::Any(each(parts)),
        Condition::NonNegative(value) => match value.slope(LANE).as_ref().and_then(Index::as_constant) {
            Some(slope) => condition.substitute(&at_lane(if slope < 0 { lanes - 1 } else { 0 })),
            None => Condition::All((0..lanes).map(|lane| condition.substitute(&at_lane(lane))).collect()),
        },
    }
}
