//! Induction variables: finds each variable's recurrence in a loop. A trial iteration guesses it, and the real one
//! checks it.

use std::collections::BTreeMap;

use super::loops::LoopParts;
use super::outer_exits::LoopKind;
use super::variables::CellBinding;
use super::{Abort, ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::{Expr, ExprKind, VarId};
use crate::geometry::Var;
use crate::model::{Atom, Condition, Index};
use crate::normalise::draft::{Address, AddressStep, RootKind};
use crate::normalise::number::{Number, has_data};
use crate::normalise::syntax::{Effects, encloses, walk_operands};
use crate::types::{Scalar, Type};

/// A name for a cell that stays valid across retries.
pub(super) type CellKey = (VarId, Vec<AddressStep>);

/// A cell that a loop assigns.
pub(super) struct AssignedCell {
    pub cell: Address,
    /// Whether an iteration may read the value that the previous one left.
    pub is_carried: bool,
    in_body: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Recurrence {
    LinearInteger {
        start: Index,
        step: Index,
        ty: Scalar,
        wraps: bool,
    },
    LinearPointer {
        start: Address,
        step: Index,
    },
    /// A pointer takes the first step in each iteration if a fixed condition holds, and otherwise the second.
    EitherWay {
        start: Address,
        condition: Condition,
        steps: [Index; 2],
    },
    /// Two pointers trade places in each iteration.
    Swaps {
        even: Address,
        odd: Address,
    },
    /// A pointer has one value in the first iteration, and another in all the rest.
    WrapsAround {
        first: Address,
        later: Address,
    },
    /// A pointer moves irregularly within one array.
    WithinArray(Address),
    Unknown,
}

pub(super) type Recurrences = BTreeMap<Address, Recurrence>;

/// An iteration's number, from 0, and its parity, which matters only if pointers swap.
pub(super) struct Iteration {
    pub count: Index,
    pub is_odd: bool,
    /// Whether it is known to be the first. Where a pointer wraps around, any other is known not to be.
    pub is_first: bool,
}

impl Iteration {
    pub fn numbered(count: Index) -> Self {
        Self { is_first: count.is_zero(), is_odd: false, count }
    }
}

impl Recurrence {
    pub fn step(&self) -> Option<&Index> {
        if let Self::LinearInteger { step, .. } | Self::LinearPointer { step, .. } = self { Some(step) } else { None }
    }
}

/// The members of struct variables that a loop's step assigns.
fn stepped_members(step: &Expr) -> Vec<&Expr> {
    fn is_in_variable(place: &Expr) -> bool {
        matches!(&place.kind, ExprKind::Member(whole, _) if matches!(whole.kind, ExprKind::Var(_)) || is_in_variable(whole))
    }
    let mut members = Vec::new();
    walk_operands(step, &mut |expr| match &expr.kind {
        ExprKind::Assign(place, _) | ExprKind::Update { place, .. }
            if is_in_variable(place) && !matches!(place.ty, Type::Struct(_)) =>
        {
            members.push(&**place)
        }
        _ => {}
    });
    members
}

fn position(value: &SymbolicValue) -> Option<&Index> {
    match value {
        SymbolicValue::Number(number) => number.formula().map(|closed_form| &closed_form.index),
        SymbolicValue::Pointer(address) => address.offset(),
        _ => None,
    }
}

/// An index where a condition holds, and where it does not.
fn outcomes(index: &Index, condition: &Condition) -> [Index; 2] {
    [0, 1].map(|side| {
        index.map_atoms(&mut |atom| match atom {
            Atom::Select(it) if it.0 == *condition => outcomes([&it.1, &it.2][side], condition)[side].clone(),
            _ => atom.clone().into(),
        })
    })
}

impl<'a> RegionExecutor<'a> {
    fn key(&self, cell: &Address) -> Option<CellKey> {
        let (RootKind::Inner(variable) | RootKind::Outer(variable)) = self.draft.roots[cell.root].kind else {
            return None;
        };
        Some((variable, cell.steps.clone()))
    }

    pub(super) fn changed_by(&mut self, parts: &LoopParts<'a>) -> ExecResult<Vec<AssignedCell>> {
        let (test, body, step) =
            (Effects::of_all(parts.condition), Effects::of(parts.body), Effects::of_all(parts.step));
        let in_body = body.writes.clone();
        let all = if parts.tests_first { test.then(body).then(step) } else { body.then(test) };
        let mut changed = Vec::new();
        for &variable in &all.writes {
            let is_simple = matches!(self.unit[variable].ty, Type::Scalar(_) | Type::Pointer(_));
            if is_simple && !encloses(parts.body.span, self.unit[variable].declared) {
                let cell = Address::of(self.root_of(variable)?);
                changed.push(AssignedCell {
                    cell,
                    is_carried: all.reads.contains(&variable),
                    in_body: in_body.contains(&variable),
                });
            }
        }
        for member in parts.step.map_or(Vec::new(), stepped_members) {
            if self.site.rules.admit_second() {
                changed.push(AssignedCell { cell: self.place(member)?, is_carried: true, in_body: true });
            }
        }
        for (variable, steps) in self.retry_state.hidden_writes.get(&parts.span).cloned().unwrap_or_default() {
            // A helper's loop may have written a variable of another caller.
            let is_outer = self.unit[variable].declared.start < self.site.span.start
                && self.site.summary.escapes(variable)
                || self.callers.is_empty();
            let root = if is_outer { self.root_of(variable).ok() } else { self.scope.get(&variable).copied() };
            changed.extend(root.map(|root| AssignedCell {
                cell: Address { root, steps },
                is_carried: true,
                in_body: true,
            }));
        }
        Ok(changed)
    }

    /// Retries if the loop assigned a cell, older than `roots`, that it was not expected to.
    pub(super) fn check_changed(
        &mut self,
        parts: &LoopParts,
        changed: &[AssignedCell],
        roots: usize,
        writes: usize,
    ) -> ExecResult<()> {
        let is_unexpected = |cell: &&Address| {
            self.is_cell(cell)
                && (cell.root < roots || !self.is_inner(cell))
                && !changed.iter().any(|known| known.cell == **cell)
        };
        let keys: Vec<CellKey> =
            self.written[writes..].iter().filter(is_unexpected).filter_map(|cell| self.key(cell)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        self.retry_state.hidden_writes.entry(parts.span).or_default().extend(keys);
        Err(Abort::Retry)
    }

    pub(super) fn wrong_guesses(&self, parts: &LoopParts, cell: &Address) -> u8 {
        self.key(cell).and_then(|key| self.retry_state.wrong_recurrences.get(&(parts.span, key))).copied().unwrap_or(0)
    }

    /// The recurrences that need no trial: a pointer is expected to stay in its array.
    pub(super) fn cautious_recurrences(&mut self, parts: &LoopParts, changed: &[AssignedCell]) -> Recurrences {
        let mut recurrence = |changed: &AssignedCell| {
            let cell = &changed.cell;
            let is_followed =
                changed.is_carried && self.type_at(cell).scalar().is_none() && self.wrong_guesses(parts, cell) < 2;
            let base = if is_followed { self.base_now(cell) } else { None };
            (cell.clone(), base.map_or(Recurrence::Unknown, Recurrence::WithinArray))
        };
        changed.iter().map(&mut recurrence).collect()
    }

    fn base_now(&mut self, cell: &Address) -> Option<Address> {
        match self.binding(cell) {
            CellBinding::Known(value, preconditions) if self.assume(&preconditions) => CellBinding::known(value).base(),
            other => other.base(),
        }
    }

    pub(super) fn guess_recurrences(
        &mut self,
        parts: &LoopParts<'a>,
        changed: &[AssignedCell],
    ) -> ExecResult<Recurrences> {
        let mut recurrences = self.cautious_recurrences(parts, changed);
        let mut starts = BTreeMap::new();
        for AssignedCell { cell, .. } in changed.iter().filter(|changed| changed.is_carried) {
            if self.wrong_guesses(parts, cell) == 0 {
                starts.extend(self.start_of(cell)?.map(|start| (cell.clone(), start)));
            }
        }
        let needs_body = changed.iter().any(|changed| changed.in_body && starts.contains_key(&changed.cell));
        let trial = self.trial(&recurrences, &starts, |this| {
            this.frame.innermost = LoopKind::Tried;
            let test = |this: &mut Self| parts.condition.map_or(Ok(()), |condition| this.truth(condition).map(drop));
            if parts.tests_first {
                test(this)?;
            }
            if needs_body {
                this.loop_body(parts.body)?;
            }
            parts.step.map_or(Ok(()), |step| this.effect(step))?;
            if parts.tests_first { Ok(()) } else { test(this) }
        })?;
        for (cell, start) in &starts {
            let Some((before, after)) = trial.get(cell) else { continue };
            let partner = trial.iter().find(|(other, (from, to))| *other != cell && from == after && to == before);
            let recurrence = match (start, partner.and_then(|(other, _)| starts.get(other))) {
                (SymbolicValue::Pointer(even), Some(SymbolicValue::Pointer(odd))) => {
                    Some(Recurrence::Swaps { even: even.clone(), odd: odd.clone() })
                }
                _ => self.linear_recurrence(start, before, after).or_else(|| self.either_way(start, before, after)),
            };
            recurrences.extend(recurrence.map(|recurrence| (cell.clone(), recurrence)));
        }
        for (cell, start) in &starts {
            let is_irregular = matches!(recurrences[cell], Recurrence::Unknown | Recurrence::WithinArray(_));
            let after = trial.get(cell).filter(|_| is_irregular).map(|(_, after)| after);
            if let Some(recurrence) = after.and_then(|after| self.reset_recurrence(start, after, &recurrences)) {
                recurrences.insert(cell.clone(), recurrence);
            }
        }
        Ok(recurrences)
    }

    fn start_of(&mut self, cell: &Address) -> ExecResult<Option<SymbolicValue>> {
        let ty = self.type_at(cell);
        if ty.scalar().is_some_and(|ty| ty.is_float() || ty == Scalar::Bool) {
            return Ok(None);
        }
        Ok(match self.binding(cell) {
            CellBinding::Known(value, preconditions) => {
                (position(&value).is_some() && self.assume(&preconditions)).then_some(value)
            }
            CellBinding::Within(_) => {
                let pointer = self.load(cell, &ty)?;
                Some(self.snapshot(pointer))
            }
            _ => None,
        })
    }

    /// Runs `work` with a placeholder in each cell of `starts`. Returns each cell's value before and after, where
    /// known.
    pub(super) fn trial(
        &mut self,
        recurrences: &Recurrences,
        starts: &BTreeMap<Address, SymbolicValue>,
        work: impl FnOnce(&mut Self) -> ExecResult<()>,
    ) -> ExecResult<BTreeMap<Address, (SymbolicValue, SymbolicValue)>> {
        let (bindings, was_trial, counters) = (self.bindings.clone(), self.is_trial, self.draft.counters.len());
        self.bind_recurrences(recurrences, &Iteration::numbered(Index::default()));
        let mut before = BTreeMap::new();
        for (cell, start) in starts {
            let placeholder = Index::from(Var::OtherLoop(self.buffer_for(cell).0 as u32));
            let value = match start {
                SymbolicValue::Number(number) => {
                    SymbolicValue::Number(Number::of_index(placeholder, number.ty(), false, &self.unit.model))
                }
                SymbolicValue::Pointer(address) => SymbolicValue::Pointer(address.with_offset(placeholder)),
                _ => continue,
            };
            self.bindings.insert(cell.clone(), CellBinding::known(value.clone()));
            before.insert(cell.clone(), value);
        }
        self.is_trial = true;
        let innermost = std::mem::take(&mut self.frame.innermost);
        let ran = self.capture(work);
        (self.is_trial, self.frame.innermost) = (was_trial, innermost);
        self.draft.counters.truncate(counters);
        let mut after = std::mem::replace(&mut self.bindings, bindings);
        match ran {
            Err(Abort::Retry) => return Err(Abort::Retry),
            // The real iteration will report the cause.
            Err(Abort::Refuse(_)) => after.clear(),
            Ok(_) => {}
        }
        let both = |(cell, before): (Address, SymbolicValue)| match after.remove(&cell)? {
            CellBinding::Known(after, _) => Some((cell, (before, after))),
            _ => None,
        };
        Ok(before.into_iter().filter_map(both).collect())
    }

    /// By how much a trial moved a value, if that is the same in every iteration.
    pub(super) fn distance_moved(before: &SymbolicValue, after: &SymbolicValue) -> Option<Index> {
        let step = position(after)?.clone() - position(before)?.clone();
        (!has_data(&step) && !step.any_var(&|var| matches!(var, Var::OtherLoop(_)))).then_some(step)
    }

    fn linear_recurrence(
        &mut self,
        start: &SymbolicValue,
        before: &SymbolicValue,
        after: &SymbolicValue,
    ) -> Option<Recurrence> {
        let step = Self::distance_moved(before, after)?;
        match (start, after) {
            (SymbolicValue::Number(start), SymbolicValue::Number(after)) => {
                let closed_form = start.formula()?;
                let wraps = closed_form.wraps || after.formula()?.wraps;
                self.assume(&closed_form.preconditions).then(|| Recurrence::LinearInteger {
                    start: closed_form.index.clone(),
                    step,
                    ty: start.ty(),
                    wraps,
                })
            }
            (SymbolicValue::Pointer(start), SymbolicValue::Pointer(after)) if start.base() == after.base() => {
                Some(Recurrence::LinearPointer { start: start.clone(), step })
            }
            _ => None,
        }
    }

    fn either_way(&self, start: &SymbolicValue, before: &SymbolicValue, after: &SymbolicValue) -> Option<Recurrence> {
        let (SymbolicValue::Pointer(start), SymbolicValue::Pointer(after)) = (start, after) else { return None };
        let moved = after.offset()?.clone() - position(before)?.clone();
        let condition =
            moved.atoms().find_map(|atom| if let Atom::Select(it) = atom { Some(it.0.clone()) } else { None })?;
        let steps = outcomes(&moved, &condition);
        let is_fixed = condition.operands().into_iter().all(Index::is_invariant)
            && steps.iter().all(|it| it.as_constant().is_some());
        (is_fixed && start.base() == after.base() && self.site.rules.refine()).then(|| Recurrence::EitherWay {
            start: start.clone(),
            condition,
            steps,
        })
    }

    /// The recurrence of a cell that each iteration sets afresh for the next, as in `p = column + j + 1`, if its first
    /// value is in line with the others.
    fn reset_recurrence(
        &mut self,
        start: &SymbolicValue,
        after: &SymbolicValue,
        others: &Recurrences,
    ) -> Option<Recurrence> {
        if let (SymbolicValue::Pointer(first), SymbolicValue::Pointer(later)) = (start, after)
            && first.base() != later.base()
        {
            let is_fixed = later.indices().all(Index::is_invariant) && !self.is_inner(later);
            let is_alone = !others.values().any(|other| matches!(other, Recurrence::Swaps { .. }));
            return (is_fixed && is_alone && self.site.rules.admit_second())
                .then(|| Recurrence::WrapsAround { first: first.clone(), later: later.clone() });
        }
        let (count, mut next) = (Var::Query, position(after)?.clone());
        for (cell, recurrence) in others.iter().filter(|(_, recurrence)| recurrence.step().is_some()) {
            let CellBinding::Known(value, _) = self.binding_at(recurrence, &Iteration::numbered(count.into())) else {
                continue;
            };
            next = next.replace(Var::OtherLoop(self.buffer_for(cell).0 as u32), position(&value)?);
        }
        let (first, step) = (position(start)?.clone(), next.slope(count)?);
        if next.replace(count, &(-1).into()) != first {
            return None;
        }
        let recurrence = match (start, after) {
            (SymbolicValue::Pointer(start), _) => Recurrence::LinearPointer { start: start.clone(), step },
            (SymbolicValue::Number(start), SymbolicValue::Number(after))
                if !step.is_zero() && start.formula()?.preconditions.is_empty() =>
            {
                let wraps = start.formula()?.wraps || after.formula()?.wraps;
                Recurrence::LinearInteger { start: first, step, ty: start.ty(), wraps }
            }
            _ => return None,
        };
        self.site.rules.refine().then_some(recurrence)
    }

    pub(super) fn binding_at(&self, recurrence: &Recurrence, iteration: &Iteration) -> CellBinding {
        let moved = |start: &Index, step: &Index| start.clone() + step.clone() * iteration.count.clone();
        CellBinding::known(match recurrence {
            Recurrence::LinearInteger { start, step, ty, wraps } => {
                SymbolicValue::Number(Number::of_index(moved(start, step), *ty, *wraps, &self.unit.model))
            }
            Recurrence::LinearPointer { start, step } => {
                SymbolicValue::Pointer(start.with_offset(moved(start.offset().unwrap_or(&Index::default()), step)))
            }
            Recurrence::EitherWay { start, condition, steps } => {
                let [then, otherwise] =
                    steps.each_ref().map(|step| moved(start.offset().unwrap_or(&Index::default()), step));
                SymbolicValue::Pointer(start.with_offset(Index::select(condition.clone(), then, otherwise)))
            }
            Recurrence::Swaps { even, odd } => {
                SymbolicValue::Pointer(if iteration.is_odd { odd } else { even }.clone())
            }
            Recurrence::WrapsAround { first, later } => {
                SymbolicValue::Pointer(if iteration.is_first { first } else { later }.clone())
            }
            Recurrence::WithinArray(base) => return CellBinding::Within(base.clone()),
            Recurrence::Unknown => return CellBinding::Unknown,
        })
    }

    pub(super) fn bind_recurrences(&mut self, recurrences: &Recurrences, iteration: &Iteration) {
        for (cell, recurrence) in recurrences {
            self.bindings.insert(cell.clone(), self.binding_at(recurrence, iteration));
        }
    }

    /// Retries unless each cell now holds what its recurrence predicts for `next`.
    pub(super) fn check_recurrences(
        &mut self,
        parts: &LoopParts,
        recurrences: &Recurrences,
        next: &Iteration,
    ) -> ExecResult<()> {
        let mut result = Ok(());
        for (cell, recurrence) in recurrences {
            if !self.follows_recurrence(cell, recurrence, next) {
                let wrong = if let Recurrence::WithinArray(_) = recurrence { 2 } else { 1 };
                result = Err(self.wrong_guess(parts, cell, wrong));
            }
        }
        result
    }

    /// Records that so many guesses at a cell's recurrence were wrong.
    pub(super) fn wrong_guess(&mut self, parts: &LoopParts, cell: &Address, count: u8) -> Abort {
        let key = self.key(cell).map(|key| (parts.span, key));
        self.retry_state.wrong_recurrences.extend(key.map(|key| (key, count)));
        Abort::Retry
    }

    fn follows_recurrence(&mut self, cell: &Address, recurrence: &Recurrence, next: &Iteration) -> bool {
        match (recurrence, self.binding(cell)) {
            (Recurrence::Unknown, _) => true,
            (Recurrence::WithinArray(base), _) => self.base_now(cell).as_ref() == Some(base),
            (
                Recurrence::LinearInteger { start, step, wraps, .. },
                CellBinding::Known(SymbolicValue::Number(now), preconditions),
            ) => {
                let expected = start.clone() + step.clone() * next.count.clone();
                now.formula().is_some_and(|closed_form| {
                    closed_form.index == expected
                        && (*wraps || !closed_form.wraps)
                        && self.assume(&preconditions)
                        && self.assume(&closed_form.preconditions)
                })
            }
            (
                Recurrence::EitherWay { start, condition, steps },
                CellBinding::Known(SymbolicValue::Pointer(now), preconditions),
            ) => {
                let offsets = |address: &Address| outcomes(address.offset().unwrap_or(&Index::default()), condition);
                let expected =
                    [0, 1].map(|side| offsets(start)[side].clone() + steps[side].clone() * next.count.clone());
                now.base() == start.base() && offsets(&now) == expected && self.assume(&preconditions)
            }
            (_, CellBinding::Known(now, preconditions)) => {
                CellBinding::known(now) == self.binding_at(recurrence, next) && self.assume(&preconditions)
            }
            _ => false,
        }
    }
}
