//! Finds the statements whose results are overwritten unread, which a compiler would not compute once it sees that.
//!
//! In the source it seldom can, since it does not know that the guard has passed. So their exceptions must be kept.

use super::dependence::conflicts;
use super::{Access, AccessGroups, Action, Kernel, Op, Value};
use crate::geometry::Var;

impl Kernel {
    /// Sets [`super::Statement::is_overwritten`].
    pub(super) fn find_overwritten(&mut self) {
        if !self.has_floating_point() {
            return;
        }
        let accesses: Vec<(usize, &Access)> = (self.statements.iter().enumerate())
            .flat_map(|(at, statement)| statement.accesses.iter().map(move |access| (at, access)))
            .filter(|(_, access)| self.is_seen_outside(access))
            .collect();
        let groups = AccessGroups::of(accesses.iter().map(|&(_, access)| access));
        let writes =
            accesses.iter().filter(|(at, access)| access.writes && self.may_raise(&self.statements[*at].action));
        let overwritten = writes.filter(|&&write| {
            let others = groups.meeting(write.1).concat().into_iter().map(|number| accesses[number]);
            self.may_go_unread(write, &Vec::from_iter(others))
        });
        for at in Vec::from_iter(overwritten.map(|&(at, _)| at)) {
            self.statements[at].is_overwritten = true;
        }
    }

    /// The compiler is as free with a local variable in the source, and can tell nothing of a subscript from the data.
    fn is_seen_outside(&self, Access { element, .. }: &Access) -> bool {
        let array = &self[element.array];
        array.memory().is_some() && !array.is_local_scalar() && element.data().next().is_none()
    }

    /// Whether an action has floating-point arithmetic, or reads what may come from some.
    fn may_raise(&self, action: &Action) -> bool {
        action.values().into_iter().any(|value| match &value.op {
            Op::Load(element) => self[element.array].memory().is_none() || self[element.array].written,
            _ => !value.is_constant() && value.operands().iter().any(|operand: &&Value| operand.ty.is_float()),
        })
    }

    /// Whether one of the `others` writes the element again, with no sure read of it in the same loop or before that.
    fn may_go_unread(&self, write @ (first, _): (usize, &Access), others: &[(usize, &Access)]) -> bool {
        let is_sure_read = |access: &Access| !access.writes && (access.certain || !write.1.certain);
        let is_update = |&(at, access): &(usize, &Access)| {
            let mut reads = self.statements[at].accesses.iter().filter(|it| !it.writes);
            reads.any(|read| read.element == access.element && (read.certain || !access.certain))
        };
        let is_read_before = |second: usize, carrier: Option<Var>| {
            let is_between =
                |at: usize| carrier.map_or(first < at && at <= second, |it| self.statements[at].loops.contains(&it));
            let mut reads = others.iter().filter(|&&(at, access)| is_sure_read(access) && is_between(at));
            reads.any(|&read| !conflicts(self, write, read).is_empty())
        };
        others.iter().filter(|other| other.1.writes && !is_update(other)).any(|&other| {
            let mut carriers = conflicts(self, write, other).into_iter().map(|(_, carrier)| carrier);
            carriers.any(|carrier| !is_read_before(other.0, carrier))
        })
    }
}
