//! Induction variables: finds each variable's recurrence in a loop. A trial iteration guesses it, and the real one
//! checks it.

use super::loops::Loop;
use super::variables::Binding;
use super::{Executor, Run, Stop, Sym};
use crate::ast::VarId;
use crate::geometry::Var;
use crate::model::Index;
use crate::normalise::draft::{Address, RootKind, Step};
use crate::normalise::number::{Number, has_data};
use crate::normalise::syntax::{Effects, encloses};
use crate::types::{Scalar, Type};
use std::collections::BTreeMap;

/// A name for a cell that stays valid across retries.
pub(super) type Key = (VarId, Vec<Step>);

/// A cell that a loop assigns.
pub(super) struct Changed {
    pub cell: Address,
    /// Whether an iteration may read the value that the previous one left.
    is_carried: bool,
    in_body: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Motion {
    Counts {
        start: Index,
        step: Index,
        ty: Scalar,
        wraps: bool,
    },
    Walks {
        start: Address,
        step: Index,
    },
    /// Two pointers trade places in each iteration.
    Swaps {
        even: Address,
        odd: Address,
    },
    /// A pointer moves irregularly within one array.
    Roams(Address),
    Unknown,
}

pub(super) type Motions = BTreeMap<Address, Motion>;

/// An iteration's number, from 0, and its parity, which matters only if pointers swap.
pub(super) struct Moment {
    pub count: Index,
    pub is_odd: bool,
}

impl Motion {
    pub fn step(&self) -> Option<&Index> {
        if let Self::Counts { step, .. } | Self::Walks { step, .. } = self { Some(step) } else { None }
    }
}

fn position(value: &Sym) -> Option<&Index> {
    match value {
        Sym::Number(number) => number.formula().map(|exact| &exact.index),
        Sym::Pointer(address) => address.offset(),
        _ => None,
    }
}

impl<'a> Executor<'a> {
    fn key(&self, cell: &Address) -> Option<Key> {
        let (RootKind::Inner(variable) | RootKind::Outer(variable)) = self.draft.roots[cell.root].kind else {
            return None;
        };
        Some((variable, cell.steps.clone()))
    }

    pub(super) fn changed_by(&mut self, parts: &Loop<'a>) -> Run<Vec<Changed>> {
        let (test, body, step) =
            (Effects::of_all(parts.condition), Effects::of(parts.body), Effects::of_all(parts.step));
        let in_body = body.writes.clone();
        let all = if parts.tests_first { test.then(body).then(step) } else { body.then(test) };
        let mut changed = Vec::new();
        for &variable in &all.writes {
            let is_simple = matches!(self.unit[variable].ty, Type::Scalar(_) | Type::Pointer(_));
            if is_simple && !encloses(parts.body.span, self.unit[variable].declared) {
                let cell = Address::of(self.root_of(variable)?);
                changed.push(Changed {
                    cell,
                    is_carried: all.reads.contains(&variable),
                    in_body: in_body.contains(&variable),
                });
            }
        }
        for (variable, steps) in self.lessons.hidden_writes.get(&parts.span).cloned().unwrap_or_default() {
            // A helper's loop may have written a variable of another caller.
            let is_outer = self.unit[variable].declared.start < self.site.span.start
                && self.site.surroundings.escapes(variable)
                || self.callers.is_empty();
            let root = if is_outer { self.root_of(variable).ok() } else { self.scope.get(&variable).copied() };
            changed.extend(root.map(|root| Changed { cell: Address { root, steps }, is_carried: true, in_body: true }));
        }
        Ok(changed)
    }

    /// Retries if the loop assigned a cell, older than `roots`, that it was not expected to.
    pub(super) fn check_changed(&mut self, parts: &Loop, changed: &[Changed], roots: usize, writes: usize) -> Run<()> {
        let is_unexpected = |cell: &&Address| {
            self.is_cell(cell)
                && (cell.root < roots || !self.is_inner(cell))
                && !changed.iter().any(|known| known.cell == **cell)
        };
        let keys: Vec<Key> =
            self.written[writes..].iter().filter(is_unexpected).filter_map(|cell| self.key(cell)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        self.lessons.hidden_writes.entry(parts.span).or_default().extend(keys);
        Err(Stop::Retry)
    }

    fn wrong_guesses(&self, parts: &Loop, cell: &Address) -> u8 {
        self.key(cell).and_then(|key| self.lessons.wrong_motions.get(&(parts.span, key))).copied().unwrap_or(0)
    }

    /// The recurrences that need no trial: a pointer is expected to stay in its array.
    pub(super) fn cautious_motions(&mut self, parts: &Loop, changed: &[Changed]) -> Motions {
        let mut motion = |changed: &Changed| {
            let cell = &changed.cell;
            let is_followed =
                changed.is_carried && self.type_at(cell).scalar().is_none() && self.wrong_guesses(parts, cell) < 2;
            let base = if is_followed { self.base_now(cell) } else { None };
            (cell.clone(), base.map_or(Motion::Unknown, Motion::Roams))
        };
        changed.iter().map(&mut motion).collect()
    }

    fn base_now(&mut self, cell: &Address) -> Option<Address> {
        match self.binding(cell) {
            Binding::Known(value, needs) if self.assume(&needs) => Binding::known(value).base(),
            other => other.base(),
        }
    }

    pub(super) fn guess_motions(&mut self, parts: &Loop<'a>, changed: &[Changed]) -> Run<Motions> {
        let mut motions = self.cautious_motions(parts, changed);
        let mut starts = BTreeMap::new();
        for Changed { cell, .. } in changed.iter().filter(|changed| changed.is_carried) {
            if self.wrong_guesses(parts, cell) == 0 {
                starts.extend(self.start_of(cell)?.map(|start| (cell.clone(), start)));
            }
        }
        let needs_body = changed.iter().any(|changed| changed.in_body && starts.contains_key(&changed.cell));
        let trial = self.trial(&motions, &starts, |this| {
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
            let motion = match (start, partner.and_then(|(other, _)| starts.get(other))) {
                (Sym::Pointer(even), Some(Sym::Pointer(odd))) => {
                    Some(Motion::Swaps { even: even.clone(), odd: odd.clone() })
                }
                _ => self.steady_motion(start, before, after),
            };
            motions.extend(motion.map(|motion| (cell.clone(), motion)));
        }
        Ok(motions)
    }

    fn start_of(&mut self, cell: &Address) -> Run<Option<Sym>> {
        let ty = self.type_at(cell);
        if ty.scalar().is_some_and(|ty| ty.is_float() || ty == Scalar::Bool) {
            return Ok(None);
        }
        Ok(match self.binding(cell) {
            Binding::Known(value, needs) => (position(&value).is_some() && self.assume(&needs)).then_some(value),
            Binding::Within(_) => {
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
        motions: &Motions,
        starts: &BTreeMap<Address, Sym>,
        work: impl FnOnce(&mut Self) -> Run<()>,
    ) -> Run<BTreeMap<Address, (Sym, Sym)>> {
        let (bindings, was_trial, counters) = (self.bindings.clone(), self.is_trial, self.draft.counters.len());
        self.bind_motions(motions, &Moment { count: Index::default(), is_odd: false });
        let mut before = BTreeMap::new();
        for (cell, start) in starts {
            let placeholder = Index::from(Var::OtherLoop(self.store_for(cell).0 as u32));
            let value = match start {
                Sym::Number(number) => Sym::Number(Number::of_index(placeholder, number.ty(), false, &self.unit.model)),
                Sym::Pointer(address) => Sym::Pointer(address.with_offset(placeholder)),
                _ => continue,
            };
            self.bindings.insert(cell.clone(), Binding::known(value.clone()));
            before.insert(cell.clone(), value);
        }
        self.is_trial = true;
        let ran = self.capture(work);
        self.is_trial = was_trial;
        self.draft.counters.truncate(counters);
        let mut after = std::mem::replace(&mut self.bindings, bindings);
        match ran {
            Err(Stop::Retry) => return Err(Stop::Retry),
            // The real iteration will report the cause.
            Err(Stop::Refuse(_)) => after.clear(),
            Ok(_) => {}
        }
        let both = |(cell, before): (Address, Sym)| match after.remove(&cell)? {
            Binding::Known(after, _) => Some((cell, (before, after))),
            _ => None,
        };
        Ok(before.into_iter().filter_map(both).collect())
    }

    /// By how much a trial moved a value, if that is the same in every iteration.
    pub(super) fn distance_moved(before: &Sym, after: &Sym) -> Option<Index> {
        let step = position(after)?.clone() - position(before)?.clone();
        (!has_data(&step) && !step.any_var(&|var| matches!(var, Var::OtherLoop(_)))).then_some(step)
    }

    fn steady_motion(&mut self, start: &Sym, before: &Sym, after: &Sym) -> Option<Motion> {
        let step = Self::distance_moved(before, after)?;
        match (start, after) {
            (Sym::Number(start), Sym::Number(after)) => {
                let exact = start.formula()?;
                let wraps = exact.wraps || after.formula()?.wraps;
                self.assume(&exact.needs).then(|| Motion::Counts {
                    start: exact.index.clone(),
                    step,
                    ty: start.ty(),
                    wraps,
                })
            }
            (Sym::Pointer(start), Sym::Pointer(after)) if start.base() == after.base() => {
                Some(Motion::Walks { start: start.clone(), step })
            }
            _ => None,
        }
    }

    pub(super) fn binding_at(&self, motion: &Motion, moment: &Moment) -> Binding {
        let moved = |start: &Index, step: &Index| start.clone() + step.clone() * moment.count.clone();
        Binding::known(match motion {
            Motion::Counts { start, step, ty, wraps } => {
                Sym::Number(Number::of_index(moved(start, step), *ty, *wraps, &self.unit.model))
            }
            Motion::Walks { start, step } => {
                Sym::Pointer(start.with_offset(moved(start.offset().unwrap_or(&Index::default()), step)))
            }
            Motion::Swaps { even, odd } => Sym::Pointer(if moment.is_odd { odd } else { even }.clone()),
            Motion::Roams(base) => return Binding::Within(base.clone()),
            Motion::Unknown => return Binding::Unknown,
        })
    }

    pub(super) fn bind_motions(&mut self, motions: &Motions, moment: &Moment) {
        for (cell, motion) in motions {
            self.bindings.insert(cell.clone(), self.binding_at(motion, moment));
        }
    }

    /// Retries unless each cell now holds what its recurrence predicts for `next`.
    pub(super) fn check_motions(&mut self, parts: &Loop, motions: &Motions, next: &Moment) -> Run<()> {
        let mut result = Ok(());
        for (cell, motion) in motions {
            if !self.has_moved(cell, motion, next) {
                let key = self.key(cell).map(|key| (parts.span, key));
                let wrong = if let Motion::Roams(_) = motion { 2 } else { 1 };
                self.lessons.wrong_motions.extend(key.map(|key| (key, wrong)));
                result = Err(Stop::Retry);
            }
        }
        result
    }

    fn has_moved(&mut self, cell: &Address, motion: &Motion, next: &Moment) -> bool {
        match (motion, self.binding(cell)) {
            (Motion::Unknown, _) => true,
            (Motion::Roams(base), _) => self.base_now(cell).as_ref() == Some(base),
            (Motion::Counts { start, step, wraps, .. }, Binding::Known(Sym::Number(now), needs)) => {
                let expected = start.clone() + step.clone() * next.count.clone();
                now.formula().is_some_and(|exact| {
                    exact.index == expected
                        && (*wraps || !exact.wraps)
                        && self.assume(&needs)
                        && self.assume(&exact.needs)
                })
            }
            (_, Binding::Known(now, needs)) => {
                Binding::known(now) == self.binding_at(motion, next) && self.assume(&needs)
            }
            _ => false,
        }
    }
}
