//! Searches: loops that a helper returns from, and irregular loops that are a region by themselves.
//!
//! ```text
//! while (n-- && *p != c) p++;  =>  step = 0;
//!                                  repeat { if (!(n - step)) { p_offset = step; break; }
//!                                           if (p[step] == c) { p_offset = step; break; }
//!                                           step = step + 1; }
//! ```
//!
//! One counter, stepped at the end of the body, stands for all the variables that move by a fixed amount. Each exit
//! gives those their values. Unlike a counted loop, a search says nothing of how far its arrays extend.

use std::collections::{BTreeMap, BTreeSet};

use super::induction::{AssignedCell, Iteration, Recurrences};
use super::loops::LoopParts;
use super::statements::leaves;
use super::variables::CellBinding;
use super::{Abort, ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{BinaryOp, Expr, ExprKind, Stmt, StmtKind};
use crate::model::{ArrayId, Element, Index, Op, Value};
use crate::normalise::draft::{Address, DraftNode, RootKind, loads};
use crate::normalise::limits;
use crate::normalise::number::{ClosedForm, Number, Precondition, is_within_limits};
use crate::normalise::syntax::{has_return, has_statement, is_of_switch, outward_jumps};
use crate::types::{Scalar, Type};

/// A search whose body is being executed.
#[derive(Default)]
pub(super) struct OpenSearch {
    /// The cells that the counter stands for, and that all the exits so far have assigned.
    inductions: Vec<Address>,
    /// The pointers that the loop assigns.
    pointers: Vec<Address>,
    /// The array that each pointer is in at all the exits so far, if there is one.
    bases: BTreeMap<Address, Option<Address>>,
}

/// A cell that moves by the same amount in each iteration.
struct Induction {
    cell: Address,
    start: SymbolicValue,
    step: Index,
}

/// The one variable that a search steps.
struct SearchCounter {
    element: Element,
    value: Number,
    step: i64,
}

/// Whether a loop's body has a `return`, or a `goto` that leaves it.
pub(super) fn jumps_out(body: &Stmt) -> bool {
    has_return(body) || !outward_jumps(body).is_empty()
}

pub(super) fn always_breaks(nodes: &[DraftNode]) -> bool {
    nodes.contains(&DraftNode::Break)
}

/// Removes the assignments to a variable, apart from those in the exits.
fn remove_steps(nodes: &mut Vec<DraftNode>, variable: ArrayId) {
    if !always_breaks(nodes) {
        nodes.retain(|node| node.defines() != Some(variable));
        nodes.iter_mut().flat_map(DraftNode::blocks_mut).for_each(|block| remove_steps(block, variable));
    }
}

impl<'a> RegionExecutor<'a> {
    /// Whether a helper may return from within the statement, at any depth of loops.
    pub(super) fn is_left_by_return(&self, statement: &Stmt) -> bool {
        self.frame.function.is_some() && has_return(statement) && self.site.rules.admit_second()
    }

    /// Runs a loop, and then `rest` unless the helper has returned from inside it.
    pub(super) fn loop_then(&mut self, parts: &LoopParts<'a>, rest: &[&'a Stmt]) -> ExecResult<()> {
        if !self.is_left_by_return(parts.body) {
            return self.repeat(parts).and_then(|()| self.run(rest));
        }
        let flag = self.frame.has_returned.clone().unwrap_or_else(|| self.temporary("returned", Scalar::Int));
        self.frame.has_returned = Some(flag.clone());
        if self.frame.search.is_none() {
            self.emit(flag.clone(), Value::new(Scalar::Int, Op::Int(0)));
        }
        self.repeat(parts)?;
        let pass_on = |this: &mut Self| if this.frame.loops > 0 { this.return_from_loop(false) } else { Ok(()) };
        self.branch(&Number::data(Value::new(Scalar::Int, Op::Load(flag))), pass_on, |this| this.run(rest))
    }

    /// Leaves a helper's loop once its result is stored. `is_innermost` says whether this loop holds the `return`.
    pub(super) fn return_from_loop(&mut self, is_innermost: bool) -> ExecResult<()> {
        let (Some(flag), Some(_)) = (self.frame.has_returned.clone(), &self.frame.search) else {
            return Err(leaves("return"));
        };
        if is_innermost {
            self.emit(flag, Value::new(Scalar::Int, Op::Int(1)));
        }
        if let Some(result) = self.frame.result.clone().filter(|it| matches!(self.type_at(it), Type::Pointer(_))) {
            self.note_base(&result);
        }
        self.exit_search();
        Ok(())
    }

    /// Leaves the innermost loop for the statement after it.
    pub(super) fn break_loop(&mut self) {
        self.draft.exits.falls_through |= self.callers.is_empty();
        self.exit_search();
    }

    /// Emits a `Break`. In a search, the variables that the counter stands for get their values first.
    pub(super) fn exit_search(&mut self) {
        let cells = self.frame.search.as_ref().map(|search| (search.inductions.clone(), search.pointers.clone()));
        let (inductions, pointers) = cells.unwrap_or_default();
        for cell in inductions {
            let value = match self.binding(&cell) {
                CellBinding::Known(SymbolicValue::Number(number), needs) if needs.is_empty() => number.value,
                CellBinding::Known(SymbolicValue::Pointer(address), needs) if needs.is_empty() => {
                    Value::new(Scalar::Long, Op::Index(address.offset().cloned().unwrap_or_default()))
                }
                _ => {
                    self.frame.search.iter_mut().for_each(|search| search.inductions.retain(|other| *other != cell));
                    continue;
                }
            };
            let target = Element::scalar(self.buffer_for(&cell));
            self.emit(target, value);
        }
        pointers.iter().for_each(|cell| self.note_base(cell));
        self.draft.nodes.push(DraftNode::Break);
    }

    fn note_base(&mut self, pointer: &Address) {
        let base = self.binding(pointer).base();
        if let Some(search) = &mut self.frame.search {
            search.bases.entry(pointer.clone()).or_insert(base.clone()).take_if(|known| Some(&*known) != base.as_ref());
        }
    }

    /// Emits `if (condition) exit`, with a test of its own for each alternative of the condition.
    pub(super) fn exit_if(&mut self, condition: Value, exit: Vec<DraftNode>, line: usize) {
        match &condition.op {
            Op::Binary(BinaryOp::Or, first, second) => {
                self.exit_if((**first).clone(), exit.clone(), line);
                self.exit_if((**second).clone(), exit, line);
            }
            _ => self.draft.nodes.push(DraftNode::If { condition, then: exit, otherwise: Vec::new(), line }),
        }
    }

    /// Whether an integer keeps its value until the counter of the open search is stepped.
    pub(super) fn is_fixed_in_search(&self, value: &Value) -> bool {
        self.callers.iter().chain([&self.frame]).any(|frame| frame.search.is_some())
            && !value.ty.is_float()
            && value.size() <= limits::VALUE_SIZE
            && loads(value).iter().all(|buffer| self.snapshots.contains(buffer))
    }

    fn is_known(&self, cell: &Address) -> bool {
        matches!(self.bindings.get(cell), Some(CellBinding::Known(..)))
    }

    pub(super) fn temporary(&mut self, name: &str, ty: Scalar) -> Element {
        let place = self.unnamed(name, &Type::Scalar(ty));
        Element::scalar(self.buffer_for(&place))
    }

    /// Executes a search. One that is the whole region must only look for where to stop.
    pub(super) fn search_loop(
        &mut self,
        parts: &LoopParts<'a>,
        changed: &[AssignedCell],
        is_lone: bool,
    ) -> ExecResult<()> {
        if is_lone
            && has_statement(parts.body, |kind| matches!(kind, StmtKind::Label(label, _) if !is_of_switch(label)))
        {
            return Err(self.why_irregular(parts).into());
        }
        let (line, mut others) = (self.line, self.cautious_recurrences(parts, changed));
        let inductions = self.inductions(parts, changed, &others)?;
        others.retain(|cell, _| inductions.iter().all(|induction| induction.cell != *cell));
        let (before, counter) = (self.bindings.clone(), self.search_counter(&inductions));
        let first = Iteration::numbered(Index::default());
        self.bind_recurrences(&others, &first);
        let starts = counter.as_ref().map_or(Vec::new(), |counter| self.bind_inductions(&inductions, counter));

        let cells = changed.iter().map(|changed| changed.cell.clone());
        let pointers = cells.filter(|cell| matches!(self.type_at(cell), Type::Pointer(_))).collect();
        let cells = inductions.iter().map(|induction| induction.cell.clone()).collect();
        let search = OpenSearch { inductions: cells, pointers, bases: BTreeMap::new() };
        let (search, mut body) = self.capture(|this| {
            let search = this.search_iteration(parts, search)?;
            this.check_recurrences(parts, &others, &first)?;
            inductions
                .iter()
                .zip(&starts)
                .try_for_each(|(induction, start)| this.check_step(parts, induction, start))?;
            counter.as_ref().map_or(Ok(()), |counter| this.step_counter(counter))?;
            Ok(search)
        })?;
        let read: BTreeSet<_> = body.iter().flat_map(DraftNode::flattened).flat_map(DraftNode::reads).collect();
        for cell in &search.inductions {
            let buffer = self.buffer_for(cell);
            if !read.contains(&buffer) {
                remove_steps(&mut body, buffer);
            }
        }
        match counter.filter(|counter| is_lone && self.only_searches(&body, &counter.element, &inductions)) {
            Some(_) => self.draft.needs_counted_loop = false,
            None if is_lone && jumps_out(parts.body) && self.retry_state.checked_loops.insert(parts.span) => {
                return Err(Abort::Retry);
            }
            None if is_lone && has_return(parts.body) => return Err(leaves("return")),
            None if self.is_trial => {}
            None => self.require_loops_around(parts)?,
        }
        self.draft.nodes.push(DraftNode::Repeat { body, line });
        self.bindings = before;
        self.bindings.extend(changed.iter().map(|changed| (changed.cell.clone(), CellBinding::Unknown)));
        let known =
            |(cell, base): (Address, Option<Address>)| (cell, base.map_or(CellBinding::Unknown, CellBinding::Within));
        self.bindings.extend(search.bases.into_iter().map(known));
        Ok(())
    }

    fn search_iteration(&mut self, parts: &LoopParts<'a>, search: OpenSearch) -> ExecResult<OpenSearch> {
        let (outer, was_irregular) =
            (self.frame.search.replace(search), std::mem::replace(&mut self.in_irregular_loop, true));
        let ran = self.on_path(self.path.clone(), |this| {
            // The first test is sure to run, so the guard may read what it does.
            parts.condition.filter(|_| parts.tests_first).map_or(Ok(()), |condition| this.exit_unless(condition))?;
            this.path.depends_on_data = true;
            this.loop_body(parts.body)?;
            parts.step.map_or(Ok(()), |step| this.effect(step))?;
            parts.condition.filter(|_| !parts.tests_first).map_or(Ok(()), |condition| this.exit_unless(condition))
        });
        self.in_irregular_loop = was_irregular;
        let search = std::mem::replace(&mut self.frame.search, outer);
        ran.map(|()| search.expect("the search was opened above"))
    }

    fn exit_unless(&mut self, condition: &'a Expr) -> ExecResult<()> {
        if let ExprKind::Binary(BinaryOp::And, first, second) = &condition.kind {
            return self.exit_unless(first).and_then(|()| self.exit_unless(second));
        }
        let holds = self.truth(condition)?;
        if holds.as_constant().is_none_or(|holds| holds == 0) {
            let ((), exit) = self.capture(|this| {
                this.break_loop();
                Ok(())
            })?;
            self.path = self.path.taking(&holds.value, true);
            self.exit_if(holds.value.negated(), exit, self.line);
        }
        Ok(())
    }

    /// Guesses by a trial which cells move by a fixed amount.
    fn inductions(
        &mut self,
        parts: &LoopParts<'a>,
        changed: &[AssignedCell],
        cautious: &Recurrences,
    ) -> ExecResult<Vec<Induction>> {
        let mut starts = BTreeMap::new();
        for AssignedCell { cell, .. } in changed.iter().filter(|changed| changed.is_carried) {
            let ty = self.type_at(cell);
            let is_private = match self.draft.roots[cell.root].kind {
                RootKind::Outer(variable) => {
                    !self.site.summary.escapes(variable) && (self.is_set(cell) || self.is_known(cell))
                }
                _ => true,
            };
            let can_step = ty.scalar().is_none_or(|ty| !ty.is_float() && ty != Scalar::Bool);
            if is_private && can_step && self.wrong_guesses(parts, cell) == 0 {
                let start = self.load(cell, &ty).ok();
                starts.extend(start.map(|start| (cell.clone(), self.snapshot(start))));
            }
        }
        let trial =
            self.trial(cautious, &starts, |this| this.search_iteration(parts, OpenSearch::default()).map(drop))?;
        let induction = |(cell, start): (Address, SymbolicValue)| {
            let (before, after) = trial.get(&cell)?;
            let step = Self::distance_moved(before, after).filter(|step| !step.is_zero() && is_within_limits(step))?;
            Some(Induction { cell, start, step })
        };
        Ok(starts.into_iter().filter_map(induction).collect())
    }

    /// Starts the counter: a copy of the user's integer if only that moves, and otherwise the iteration's number.
    fn search_counter(&mut self, inductions: &[Induction]) -> Option<SearchCounter> {
        let own = match inductions {
            [] => return None,
            [Induction { cell, start: SymbolicValue::Number(start), step }] => {
                let name = self.name_of(cell).replace('.', "_") + if self.is_inner(cell) { "" } else { "_now" };
                step.as_constant().map(|step| (name, start.value.clone(), step))
            }
            _ => None,
        };
        let (name, start, step) = own.unwrap_or(("step".into(), Value::new(Scalar::Long, Op::Int(0)), 1));
        let element = self.temporary(&name, start.ty);
        let value = Number::data(Value::new(start.ty, Op::Load(element.clone())));
        self.snapshots.insert(element.array);
        self.emit(element.clone(), start);
        Some(SearchCounter { element, value, step })
    }

    /// Binds the cells to their values at the start of an iteration, and returns those.
    fn bind_inductions(&mut self, inductions: &[Induction], counter: &SearchCounter) -> Vec<SymbolicValue> {
        let value = |Induction { start, step, .. }: &Induction| {
            let moved = step.clone() * counter.value.as_unknown();
            match start {
                SymbolicValue::Number(_) if inductions.len() == 1 && step.as_constant().is_some() => {
                    SymbolicValue::Number(counter.value.clone())
                }
                SymbolicValue::Number(start) => SymbolicValue::Number(self.moved_integer(start, step, &counter.value)),
                SymbolicValue::Pointer(start) => {
                    SymbolicValue::Pointer(start.with_offset(start.offset().cloned().unwrap_or_default() + moved))
                }
                other => other.clone(),
            }
        };
        let values: Vec<_> = inductions.iter().map(value).collect();
        let cells = inductions.iter().map(|induction| induction.cell.clone());
        self.bindings.extend(cells.zip(values.iter().cloned().map(CellBinding::known)));
        values
    }

    fn moved_integer(&self, start: &Number, step: &Index, count: &Number) -> Number {
        let (ty, model) = (start.ty(), &self.unit.model);
        let known = start.formula().filter(|it| it.preconditions.is_empty() && !it.wraps);
        let index =
            known.map_or_else(|| start.as_unknown(), |known| known.index.clone()) + step.clone() * count.as_unknown();
        let wraps = model.is_unsigned(ty) || ty < Scalar::Int;
        let preconditions = Vec::from_iter(Precondition::fitting(index.clone(), ty, model).filter(|_| !wraps));
        // Unsigned arithmetic cannot overflow, and leaves the start free of the guard's limit on sizes.
        let wide = |op, left: Value, right: Value| {
            let [left, right] = [left, right].map(|operand| operand.converted(Scalar::ULong).into());
            Value::new(Scalar::ULong, Op::Binary(op, left, right))
        };
        let (start, count) = (start.value.clone(), count.value.clone());
        let value = match step.as_constant() {
            Some(1) => wide(BinaryOp::Add, start, count),
            Some(-1) => wide(BinaryOp::Sub, start, count),
            Some(step) => {
                let distance = wide(BinaryOp::Mul, count, Value::new(Scalar::ULong, Op::Int(step.abs().into())));
                wide(if step < 0 { BinaryOp::Sub } else { BinaryOp::Add }, start, distance)
            }
            None => Value::new(ty, Op::Index(index.clone())),
        };
        Number::new(value.converted(ty), Some(ClosedForm { index, wraps, preconditions }))
    }

    /// Retries unless an iteration has moved the cell by its step.
    fn check_step(&mut self, parts: &LoopParts, induction: &Induction, start: &SymbolicValue) -> ExecResult<()> {
        let (model, step) = (self.unit.model, induction.step.clone());
        let has_moved = match (start, self.binding(&induction.cell)) {
            (_, CellBinding::Known(_, preconditions)) if !preconditions.is_empty() => false,
            (SymbolicValue::Number(start), CellBinding::Known(SymbolicValue::Number(now), _)) => {
                let (start, now) = (start.polynomial(&model), now.polynomial(&model));
                now.index == start.index + step && now.preconditions.iter().all(|it| start.preconditions.contains(it))
            }
            (SymbolicValue::Pointer(start), CellBinding::Known(SymbolicValue::Pointer(now), _)) => {
                start.offset().is_some_and(|offset| now == start.with_offset(offset.clone() + step))
            }
            _ => false,
        };
        if has_moved { Ok(()) } else { Err(self.wrong_guess(parts, &induction.cell, 1)) }
    }

    fn step_counter(&mut self, SearchCounter { element, value, step }: &SearchCounter) -> ExecResult<()> {
        let (ty, op) = (value.ty().max(Scalar::Int), if *step < 0 { BinaryOp::Sub } else { BinaryOp::Add });
        if i32::try_from(*step).is_err() {
            return refuse("a search has too long a step");
        }
        let (old, by) = (self.convert(value.clone(), ty), Number::constant(step.abs().into(), ty, &self.unit.model));
        let new = self.binary(op, old, by)?;
        self.emit(element.clone(), new.value.converted(value.ty()));
        Ok(())
    }

    /// Whether a loop reads an array by its counter, and keeps nothing from an iteration that it does not leave in.
    fn only_searches(&mut self, body: &[DraftNode], counter: &Element, inductions: &[Induction]) -> bool {
        fn staying<'n>(nodes: &'n [DraftNode], all: &mut Vec<&'n DraftNode>) {
            for node in nodes {
                all.push(node);
                node.blocks().into_iter().filter(|block| !always_breaks(block)).for_each(|block| staying(block, all));
            }
        }
        let (mut nodes, mut read) = (Vec::new(), BTreeSet::new());
        staying(body, &mut nodes);
        let mut fresh: BTreeSet<_> = inductions.iter().map(|it| self.buffer_for(&it.cell)).collect();
        fresh.insert(counter.array);
        let keeps_nothing = nodes.iter().all(|node| {
            read.extend(node.reads().into_iter().filter(|buffer| !fresh.contains(buffer)));
            fresh.extend(node.defines());
            let is_kept = |buffer: ArrayId| read.contains(&buffer) || !self.draft.buffers[buffer.0].is_variable();
            !matches!(node, DraftNode::Repeat { .. }) && !node.defines().is_some_and(is_kept)
        });
        let moves = |element: &Element| element.data().flat_map(loads).any(|buffer| buffer == counter.array);
        let is_element = |value: &Value| matches!(&value.op, Op::Load(element) if moves(element));
        keeps_nothing && nodes.iter().flat_map(|node| node.values()).any(|value| value.any(&is_element))
    }
}
