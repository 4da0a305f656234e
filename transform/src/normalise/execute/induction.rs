//! Induction variables: finds each variable's recurrence in a loop. A trial iteration guesses it, and the real one
//! checks it.

use super::loops::LoopParts;
use super::variables::CellBinding;
use super::{Abort, ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::VarId;
use crate::geometry::Var;
use crate::model::Index;
use crate::normalise::draft::{Address, AddressStep, RootKind};
use crate::normalise::number::{Number, has_data};
use crate::normalise::syntax::{Effects, encloses};
use crate::types::{Scalar, Type};
use std::collections::BTreeMap;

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
    /// Two pointers trade places in each iteration.
    Swaps {
        even: Address,
        odd: Address,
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
}

impl Recurrence {
    pub fn step(&self) -> Option<&Index> {
        if let Self::LinearInteger { step, .. } | Self::LinearPointer { step, .. } = self { Some(step) } else { None }
    }
}

fn position(value: &SymbolicValue) -> Option<&Index> {
    match value {
        SymbolicValue::Number(number) => number.formula().map(|closed_form| &closed_form.index),
        SymbolicValue::Pointer(address) => address.offset(),
        _ => None,
    }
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
                _ => self.linear_recurrence(start, before, after),
            };
            recurrences.extend(recurrence.map(|recurrence| (cell.clone(), recurrence)));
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
        self.bind_recurrences(recurrences, &Iteration { count: Index::default(), is_odd: false });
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
        let ran = self.capture(work);
        self.is_trial = was_trial;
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

    pub(super) fn binding_at(&self, recurrence: &Recurrence, iteration: &Iteration) -> CellBinding {
        let moved = |start: &Index, step: &Index| start.clone() + step.clone() * iteration.count.clone();
        CellBinding::known(match recurrence {
            Recurrence::LinearInteger { start, step, ty, wraps } => {
                SymbolicValue::Number(Number::of_index(moved(start, step), *ty, *wraps, &self.unit.model))
            }
            Recurrence::LinearPointer { start, step } => {
                SymbolicValue::Pointer(start.with_offset(moved(start.offset().unwrap_or(&Index::default()), step)))
            }
            Recurrence::Swaps { even, odd } => {
                SymbolicValue::Pointer(if iteration.is_odd { odd } else { even }.clone())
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
            (_, CellBinding::Known(now, preconditions)) => {
                CellBinding::known(now) == self.binding_at(recurrence, next) && self.assume(&preconditions)
            }
            _ => false,
        }
    }
}
