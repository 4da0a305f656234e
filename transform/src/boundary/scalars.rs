//! How the function's own scalars reach the fast path.
//!
//! Once a variable's address escapes, the compiler must keep it in memory in the original loops too. So the fast path
//! works on a copy, unless making one could read a variable that has no value yet.

use super::GuardError;
use crate::geometry::Var;
use crate::model::{AliasClass, ArrayId, Cases, Condition, Kernel, Statement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Address,
    CopyInAndOut,
    CopyOut,
}

/// The C text of the variable, if the array is a scalar that no pointer reaches.
pub fn local_scalar(kernel: &Kernel, array: ArrayId) -> Option<&str> {
    let memory = kernel[array].memory().filter(|memory| memory.identity == AliasClass::Hidden)?;
    memory.address.strip_prefix('&').filter(|_| kernel[array].dims.is_empty())
}

pub fn passing(kernel: &Kernel, array: ArrayId) -> Passing {
    let touches = |statement: &&Statement| statement.accesses.iter().any(|access| access.element.array == array);
    let users: Vec<&Statement> = kernel.statements.iter().filter(touches).collect();
    let Some(first) = users.first() else { return Passing::Address };
    let accesses = || first.accesses.iter().filter(|access| access.element.array == array);
    let only_writes = accesses().all(|access| access.writes) && accesses().any(|access| access.certain);
    let is_read = users.iter().flat_map(|it| it.action.reads()).any(|element| element.array == array);
    if only_writes && precedes_all(kernel, first, &users) || !is_read && is_surely_touched(kernel, array, &users) {
        Passing::CopyOut
    } else if kernel[array].memory().is_some_and(|memory| !memory.may_be_unset)
        || accesses().any(|access| access.certain && !access.writes) && precedes_all(kernel, first, &[])
    {
        Passing::CopyInAndOut
    } else {
        Passing::Address
    }
}

/// Refuses a `register` variable that would be passed by address, since it has none.
pub fn check(kernel: &Kernel) -> Result<(), GuardError> {
    let needs_missing_address = |&array: &ArrayId| {
        kernel[array].memory().is_some_and(|memory| memory.is_register) && passing(kernel, array) == Passing::Address
    };
    match (0..kernel.arrays.len()).map(ArrayId).find(needs_missing_address) {
        Some(array) => Err(GuardError::UnsetRegister(kernel[array].name.clone())),
        None => Ok(()),
    }
}

/// Whether one of the statements touches the scalar in every call, if only in one of its iterations.
fn is_surely_touched(kernel: &Kernel, array: ArrayId, users: &[&Statement]) -> bool {
    let known = kernel.context.and(&kernel.guard.runs);
    users.iter().any(|statement| {
        statement.action.must_accesses().into_iter().filter(|(element, _)| element.array == array).any(|(_, tests)| {
            let mut cases = Cases::new(&kernel.model);
            let sets = cases.of_condition(&Condition::All(tests), &statement.domain);
            let mut projections = sets.iter().map(|set| set.project(&Var::is_param));
            cases.exact && projections.any(|(projection, is_exact)| is_exact && known.implies_all(&projection))
        })
    })
}

/// Whether the statement runs at all, and before each iteration of the later ones.
fn precedes_all(kernel: &Kernel, first: &Statement, later: &[&Statement]) -> bool {
    let known = kernel.context.and(&kernel.guard.runs);
    let runs_within = |shared: &[Var], iterations| {
        let (projection, is_exact) = first.domain.project(&|var| var.is_param() || shared.contains(&var));
        is_exact && known.and(iterations).implies_all(&projection)
    };
    runs_within(&[], &known) && later.iter().all(|statement| runs_within(&statement.loops, &statement.domain))
}
