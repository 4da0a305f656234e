//! Loops. One whose iterations can be counted gets a counter that rises by one; any other becomes a `Repeat`.

use super::bounds::TripCount;
use super::branches::merge;
use super::induction::{AssignedCell, Iteration, Recurrence, Recurrences};
use super::outer_exits::{LoopKind, walks_array};
use super::searches::jumps_out;
use super::variables::{CellBinding, CellBindings};
use super::{Abort, ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::{Expr, Span, Stmt};
use crate::geometry::Var;
use crate::model::{Atom, Condition, Counter, Index, Op, Value};
use crate::normalise::assume::{Assumptions, PathCondition};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, DraftNode, RootKind};
use crate::normalise::number::{
    Number, Precondition, SymbolicTest, is_piecewise_affine, replace_in, replace_in_preconditions,
};
use crate::normalise::syntax::{Effects, breaks, loop_depth};
use crate::normalise::{Edition, limits};
use crate::types::Scalar;

pub(super) struct LoopParts<'a> {
    pub span: Span,
    pub condition: Option<&'a Expr>,
    pub step: Option<&'a Expr>,
    pub body: &'a Stmt,
    pub tests_first: bool,
}

/// A loop whose iterations can be counted.
pub(super) struct CountedLoop {
    pub counter: Var,
    pub recurrences: Recurrences,
    /// The induction variable that the condition tests.
    pub control_variable: Option<Address>,
    /// Whether an iteration runs, with its number in place of `counter`.
    pub test: SymbolicTest,
    /// The preconditions of the test in a build where signed integers wrap.
    pub signed_preconditions: Vec<Precondition>,
    pub test_has_effects: bool,
    pub length: TripCount,
    /// The counter's value in the first iteration.
    pub first: Index,
}

impl CountedLoop {
    fn swaps(&self) -> bool {
        self.recurrences.values().any(|recurrence| matches!(recurrence, Recurrence::Swaps { .. }))
    }

    fn wraps_around(&self) -> bool {
        self.recurrences.values().any(|recurrence| matches!(recurrence, Recurrence::WrapsAround { .. }))
    }

    /// The iterations that one value of the counter stands for. After two swaps the pointers are back in place.
    fn iterations(&self) -> Vec<Iteration> {
        let count = Index::from(self.counter) - self.first.clone();
        if self.swaps() {
            [false, true]
                .map(|is_odd| Iteration { is_odd, ..Iteration::numbered(count.clone() * 2 + i64::from(is_odd)) })
                .into()
        } else if self.wraps_around() {
            [true, false].map(|is_first| Iteration { is_first, ..Iteration::numbered(count.clone()) }).into()
        } else {
            vec![Iteration::numbered(count)]
        }
    }

    fn margins_at(&self, iteration: &Iteration) -> Vec<Index> {
        self.length.margins.iter().map(|margin| margin.replace(self.counter, &iteration.count)).collect()
    }
}

fn test_value(condition: Condition) -> Value {
    Value::new(Scalar::Int, Op::Test(condition))
}

impl<'a> RegionExecutor<'a> {
    pub(super) fn repeat(&mut self, parts: &LoopParts<'a>) -> ExecResult<()> {
        if self.path.loops.len() + loop_depth(parts.body) >= limits::LOOP_DEPTH {
            return Err(DeclineReason::over_limit("nested loops", limits::LOOP_DEPTH).into());
        }
        let changed = self.changed_by(parts)?;
        let (roots, writes) = (self.draft.roots.len(), self.written.len());
        let before = self.bindings.clone();
        let is_lone = self.callers.is_empty() && self.site.is_lone_loop(parts.span);
        let is_searched = is_lone && !self.retry_state.checked_loops.contains(&parts.span) || !self.callers.is_empty();
        let is_left = is_searched && jumps_out(parts.body) && self.site.rules.admit_second();
        let is_regular = !self.in_irregular_loop && !is_left && !self.retry_state.irregular_loops.contains(&parts.span);
        let has_break = breaks(parts.body);
        let may_count = is_regular && (!has_break || self.may_break_by_flag(parts));
        let outer = std::mem::take(&mut self.frame.innermost);
        match if may_count { self.count(parts, &changed)? } else { None } {
            Some(counted) if !self.is_trial && !has_break && self.site.blocked.contains(&parts.span) => {
                self.block_loop(parts, counted, &changed)?
            }
            Some(counted) => {
                if !self.is_trial {
                    let flag = has_break.then(|| self.break_flag(counted.counter));
                    self.frame.innermost =
                        if loop_depth(parts.body) > 0 { LoopKind::Outer(flag) } else { LoopKind::Other };
                    self.counted_loop(parts, &counted)?;
                }
                match has_break {
                    true => self.leave_at_any_iteration(parts, &counted, &changed)?,
                    false => self.leave(parts, &counted, &before)?,
                }
            }
            None => {
                self.bindings = before;
                if is_left || is_lone && self.site.rules.admit_second() {
                    self.search_loop(parts, &changed, is_lone)?;
                } else {
                    let search = self.frame.search.take();
                    let ran = self.irregular_loop(parts, &changed);
                    self.frame.search = search;
                    ran?;
                }
            }
        }
        self.frame.innermost = outer;
        let all = &self.draft.roots;
        self.bindings.retain(|cell, _| cell.root < roots || matches!(all[cell.root].kind, RootKind::Outer(_)));
        self.check_changed(parts, &changed, roots, writes)
    }

    /// Whether a loop with a `break` holds too many others to be an irregular one.
    fn may_break_by_flag(&self, parts: &LoopParts) -> bool {
        let inner = loop_depth(parts.body);
        inner > 0 && inner + 1 >= self.path.loops.len() && self.site.chunk.is_none() && self.site.rules.admit_second()
    }

    /// As [`Self::leave`], for a loop whose `break` sets a flag.
    fn leave_at_any_iteration(
        &mut self,
        parts: &LoopParts,
        counted: &CountedLoop,
        changed: &[AssignedCell],
    ) -> ExecResult<()> {
        let walks = self.draft.nodes.last().is_some_and(walks_array);
        if !self.is_trial && (!walks || counted.test_has_effects || counted.swaps()) {
            return Err(self.give_up_counting(parts));
        }
        self.bindings.extend(changed.iter().map(|it| (it.cell.clone(), CellBinding::Unknown)));
        Ok(())
    }

    fn give_up_counting(&mut self, parts: &LoopParts) -> Abort {
        self.retry_state.irregular_loops.insert(parts.span);
        Abort::Retry
    }

    fn count(&mut self, parts: &LoopParts<'a>, changed: &[AssignedCell]) -> ExecResult<Option<CountedLoop>> {
        let Some(condition) = parts.condition else { return Ok(None) };
        let recurrences = self.guess_recurrences(parts, changed)?;
        let counter = Var::Loop(self.draft.counters.len() as u32);
        self.draft.counters.push(Counter { name: String::new(), shown: counter.into() });
        self.bind_recurrences(&recurrences, &Iteration::numbered(counter.into()));
        if !parts.tests_first {
            self.step_back_over(condition, &recurrences)?;
        }
        // Which of two swapped pointers the condition sees depends on the iteration.
        let swapped = recurrences
            .iter()
            .filter(|(_, recurrence)| matches!(recurrence, Recurrence::Swaps { .. } | Recurrence::WrapsAround { .. }));
        self.bindings.extend(swapped.map(|(cell, _)| (cell.clone(), CellBinding::Unknown)));
        let (noted, was_after) =
            (self.no_overflows.len(), std::mem::replace(&mut self.tests_after_body, !parts.tests_first));
        let (truth, nodes) = self.capture(|this| this.truth(condition))?;
        self.tests_after_body = was_after;
        // The counter has no bounds yet, so a precondition that mentions it is recorded for each iteration instead.
        let mut signed_preconditions = Vec::new();
        for noted in self.no_overflows[noted..].iter_mut().filter(|noted| noted.precondition.index.mentions(counter)) {
            let at_first = noted.precondition.replace(counter, &Index::default());
            signed_preconditions.push(std::mem::replace(&mut noted.precondition, at_first));
        }
        let Some(test) = truth.test.filter(|_| !nodes.iter().any(DraftNode::holds_loop)) else { return Ok(None) };
        let Some(length) = self.length(&test.condition, counter)? else { return Ok(None) };
        // A short loop is worth its exact length. A recipe for the first edition may name the constant as a size.
        if self.site.rules.edition() > Edition::First
            && self.draft.params.hint(&length.trips).is_some_and(|trips| trips <= limits::SMALL_CONSTANT)
        {
            self.pin_if_constant(&length.trips)?;
        }

        let tested = Effects::of_expr(condition).reads;
        let is_tested = |cell: &Address| match self.draft.roots[cell.root].kind {
            RootKind::Inner(variable) | RootKind::Outer(variable) => tested.contains(&variable),
            _ => false,
        };
        let control_variable =
            recurrences.iter().find(|(cell, recurrence)| recurrence.step().is_some() && is_tested(cell));
        let control_variable = control_variable.map(|(cell, _)| cell.clone());
        let test_has_effects = !nodes.is_empty();
        let mut counted = CountedLoop {
            counter,
            recurrences,
            control_variable,
            test,
            signed_preconditions,
            test_has_effects,
            length,
            first: Index::default(),
        };
        self.name_counter(&mut counted);
        Ok(Some(counted))
    }

    /// Binds the values that a `do` loop's condition sees, since it tests at the end of one iteration whether the next
    /// runs.
    fn step_back_over(&mut self, condition: &'a Expr, recurrences: &Recurrences) -> ExecResult<()> {
        let known = |(cell, _): (&Address, &Recurrence)| match self.bindings.get(cell)? {
            CellBinding::Known(value, _) => Some((cell.clone(), value.clone())),
            _ => None,
        };
        let starts = recurrences.iter().filter_map(known).collect();
        for (cell, (before, after)) in self.trial(recurrences, &starts, |this| this.truth(condition).map(drop))? {
            let distance = Self::distance_moved(&before, &after).unwrap_or_default();
            let earlier = match (&starts[&cell], &recurrences[&cell]) {
                (
                    SymbolicValue::Number(Number { closed_form: Some(closed_form), .. }),
                    Recurrence::LinearInteger { ty, wraps, .. },
                ) => SymbolicValue::Number(Number::of_index(
                    closed_form.index.clone() - distance,
                    *ty,
                    *wraps,
                    &self.unit.model,
                )),
                (SymbolicValue::Pointer(now), _) => {
                    SymbolicValue::Pointer(now.with_offset(now.offset().cloned().unwrap_or_default() - distance))
                }
                _ => continue,
            };
            self.bindings.insert(cell, CellBinding::known(earlier));
        }
        Ok(())
    }

    /// Makes the counter the user's own variable, or its negative, where that gives the simplest set of iterations.
    fn name_counter(&mut self, counted: &mut CountedLoop) {
        let name = counted.control_variable.as_ref().map_or("loop".into(), |cell| self.name_of(cell).replace('.', "_"));
        let mut named = Counter { name: format!("{name}_step"), shown: counted.counter.into() };
        if let Some(Recurrence::LinearInteger { start, step, .. }) =
            counted.control_variable.as_ref().map(|cell| &counted.recurrences[cell])
        {
            let is_sliding = !start.is_invariant() && counted.length.trips.is_invariant();
            match step.as_constant() {
                _ if counted.swaps() || is_sliding || !is_piecewise_affine(start) => {}
                Some(1) => counted.first = start.clone(),
                Some(-1) if !start.is_invariant() => counted.first = -start.clone(),
                _ => {}
            }
            let is_own_start = |var| self.draft.params.get(var).is_some_and(|param| param.name == name);
            if !start.any_var(&is_own_start) {
                named =
                    Counter { name, shown: start.clone() + step.clone() * counted.iterations().swap_remove(0).count };
            }
        }
        if let Var::Loop(number) = counted.counter {
            self.draft.counters[number as usize] = named;
        }
    }

    fn counted_loop(&mut self, parts: &LoopParts<'a>, counted: &CountedLoop) -> ExecResult<()> {
        let (counter, line, iterations) = (counted.counter, self.line, counted.iterations());
        let mut margins = counted.margins_at(&iterations[0]);
        margins.push(Index::from(counter) - counted.first.clone());
        let is_fixed_choice = |atom: &Atom| matches!(atom, Atom::Select(_)) && atom.is_invariant();
        if margins.iter().flat_map(Index::atoms).any(is_fixed_choice)
            && self
                .affine_condition(&margins)
                .is_none_or(|it| it.as_convex(&self.path.domain, &self.unit.model).is_none())
            && !counted.swaps()
            && self.site.rules.refine()
        {
            margins = margins.iter().map(|margin| self.draft.params.without_choices(margin)).collect();
        }
        let Some(condition) = self.affine_condition(&margins) else {
            let products = |margin: &Index| {
                margin.partition(|term| term.len() > 1 || !is_piecewise_affine(&Index::term(term.clone(), 1))).0
            };
            margins.iter().try_for_each(|margin| self.pin_constants(&products(margin)))?;
            return Err(self.give_up_counting(parts));
        };
        let Some((bounds, is_exact)) = self.convex_bounds(&condition, counter) else {
            return Err(self.give_up_counting(parts));
        };
        let mut at_start = counted.length.preconditions.clone();
        if parts.tests_first {
            at_start.extend(replace_in_preconditions(&counted.test.preconditions, counter, &Index::default()));
        } else {
            at_start.push(Precondition::at_least(counted.length.trips.clone(), 1));
        }
        if !self.assume(&at_start) {
            return Err(self.give_up_counting(parts));
        }

        if counted.length.trips.as_constant() == Some(1)
            && !breaks(parts.body)
            && !counted.wraps_around()
            && self.site.rules.edition() > Edition::First
        {
            return self.iteration(parts, counted, &Iteration::numbered(Index::default()));
        }
        let inside = self.path.entering(counter, &bounds);
        let mut body = Vec::new();
        for iteration in &iterations {
            let runs = if iteration.is_odd { self.affine_condition(&counted.margins_at(iteration)) } else { None };
            let is_later = Condition::NonNegative(iteration.count.clone() - 1);
            let runs =
                runs.or(counted.wraps_around().then(|| if iteration.is_first { is_later.negated() } else { is_later }));
            let runs: Vec<Condition> = runs.into_iter().chain((!is_exact).then(|| condition.clone())).collect();
            let runs = (!runs.is_empty()).then(|| test_value(Condition::All(runs)));
            let path = runs.as_ref().map_or_else(|| inside.clone(), |runs| inside.taking(runs, true));
            let ((), nodes) =
                self.on_path(path, |this| this.capture(|this| this.iteration(parts, counted, iteration)))?;
            match runs {
                Some(condition) => body.push(DraftNode::If { condition, then: nodes, otherwise: Vec::new(), line }),
                None => body.extend(nodes),
            }
        }
        self.draft.nodes.push(DraftNode::Loop { counter, bounds, body });
        Ok(())
    }

    pub(super) fn iteration(
        &mut self,
        parts: &LoopParts<'a>,
        counted: &CountedLoop,
        iteration: &Iteration,
    ) -> ExecResult<()> {
        let next = Iteration { count: iteration.count.clone() + 1, is_odd: !iteration.is_odd, is_first: false };
        if !self.assume(&replace_in_preconditions(&counted.test.preconditions, counted.counter, &next.count)) {
            return Err(self.give_up_counting(parts));
        }
        self.assume_no_overflow(replace_in_preconditions(&counted.signed_preconditions, counted.counter, &next.count));
        self.bind_recurrences(&counted.recurrences, iteration);
        if let (true, true, Some(condition)) = (parts.tests_first, counted.test_has_effects, parts.condition) {
            self.truth(condition)?;
        }
        if let Some(control_variable) = &counted.control_variable {
            self.assume_no_wrap(control_variable);
        }
        self.loop_body(parts.body)?;
        parts.step.map_or(Ok(()), |step| self.effect(step))?;
        if let (false, Some(condition)) = (parts.tests_first, parts.condition) {
            let expected = replace_in(&counted.test.condition, counted.counter, &next.count);
            if !self
                .truth(condition)?
                .test
                .is_some_and(|test| test.condition == expected && self.assume(&test.preconditions))
            {
                return Err(self.give_up_counting(parts));
            }
        }
        self.check_recurrences(parts, &counted.recurrences, &next)
    }

    /// Assumes once that a loop's variable has not wrapped, so that its uses need no such assumption.
    fn assume_no_wrap(&mut self, cell: &Address) {
        if let CellBinding::Known(SymbolicValue::Number(number), preconditions) = self.binding(cell)
            && let Some(closed_form) = self.non_wrapping(&number)
            && self.assume(&preconditions)
            && self.assume(&closed_form.preconditions)
        {
            let non_wrapping = Number::of_index(closed_form.index, number.ty(), false, &self.unit.model);
            self.bindings.insert(cell.clone(), CellBinding::known(SymbolicValue::Number(non_wrapping)));
        }
    }

    /// Binds the values that cells have after the loop, starting from the bindings at the end of an iteration.
    fn leave(&mut self, parts: &LoopParts<'a>, counted: &CountedLoop, before: &CellBindings) -> ExecResult<()> {
        let trips = &counted.length.trips;
        let is_natural = [Precondition::at_least(trips.clone(), 0)];
        let is_proved = self.is_trial || !parts.tests_first || self.proves(&is_natural);
        let clamped = if is_proved { trips.clone() } else { trips.clone().max(Index::default()) };
        for (cell, recurrence) in &counted.recurrences {
            // A sum of `max(0, n)` over the loops outside would be no polynomial.
            let is_assumed = !is_proved
                && recurrence.step().is_some()
                && counted.control_variable.as_ref().filter(|_| matches!(recurrence, Recurrence::LinearInteger { .. }))
                    != Some(cell)
                && Assumptions::ensuring_all(&is_natural, &self.path, &mut self.draft.params).is_some();
            let count = if is_assumed { trips.clone() } else { clamped.clone() };
            let binding = match (recurrence, self.binding_at(recurrence, &Iteration::numbered(count))) {
                (Recurrence::Swaps { even, odd }, _) => {
                    CellBinding::Alternating(even.clone(), odd.clone(), clamped.clone())
                }
                (Recurrence::WrapsAround { .. }, _) => CellBinding::Unknown,
                (Recurrence::Unknown, _) if !self.is_trial && !counted.swaps() && !counted.wraps_around() => {
                    self.last_value(cell, counted, before)
                }
                (_, CellBinding::Known(value, _)) if is_assumed => CellBinding::Known(value, is_natural.to_vec()),
                (_, binding) => binding,
            };
            self.bindings.insert(cell.clone(), binding);
        }
        match parts.condition {
            Some(condition) if parts.tests_first && counted.test_has_effects => self.truth(condition).map(drop),
            _ => Ok(()),
        }
    }

    /// The value that the last iteration leaves in a cell.
    fn last_value(&mut self, cell: &Address, counted: &CountedLoop, before: &CellBindings) -> CellBinding {
        let CellBinding::Known(value, preconditions) = self.binding(cell) else { return CellBinding::Unknown };
        let (counter, trips) = (counted.counter, self.draft.params.linear(&counted.length.trips));
        let last = counted.first.clone() + trips.clone() - 1;
        let mut preconditions = replace_in_preconditions(&preconditions, counter, &last);
        let value = match value {
            SymbolicValue::Number(number) => SymbolicValue::Number(number.replace(counter, &last)),
            SymbolicValue::Pointer(address) => {
                SymbolicValue::Pointer(address.map(&mut |index| index.replace(counter, &last)))
            }
            _ => return CellBinding::Unknown,
        };
        if let (SymbolicValue::Number(_), Some(earlier @ CellBinding::Known(..))) = (&value, before.get(cell)) {
            let condition = Condition::NonNegative(trips - 1);
            let test = Some(SymbolicTest { condition: condition.clone(), preconditions: Vec::new() });
            return merge(
                &Number { value: test_value(condition), closed_form: None, test },
                &CellBinding::Known(value, preconditions),
                earlier,
            );
        }
        preconditions.push(Precondition::at_least(trips, 1));
        CellBinding::Known(value, preconditions)
    }

    fn irregular_loop(&mut self, parts: &LoopParts<'a>, changed: &[AssignedCell]) -> ExecResult<()> {
        let (line, recurrences) = (self.line, self.cautious_recurrences(parts, changed));
        let iteration = Iteration::numbered(Index::default());
        self.bind_recurrences(&recurrences, &iteration);
        if self.is_trial {
            return Ok(());
        }
        let was_irregular = std::mem::replace(&mut self.in_irregular_loop, true);
        let ran = self.on_path(PathCondition { depends_on_data: true, ..self.path.clone() }, |this| {
            this.capture(|this| {
                // The loop may be left after its test, body or step, so the recurrences must hold after each.
                if parts.tests_first {
                    this.break_unless(parts.condition)?;
                    this.check_recurrences(parts, &recurrences, &iteration)?;
                }
                this.loop_body(parts.body)?;
                this.check_recurrences(parts, &recurrences, &iteration)?;
                parts.step.map_or(Ok(()), |step| this.effect(step))?;
                if !parts.tests_first {
                    this.break_unless(parts.condition)?;
                }
                this.check_recurrences(parts, &recurrences, &iteration)
            })
        });
        self.in_irregular_loop = was_irregular;
        let ((), body) = ran?; // A refusal inside is the likelier cause, so it comes first.
        self.require_loops_around(parts)?;
        self.draft.nodes.push(DraftNode::Repeat { body, line });
        self.bind_recurrences(&recurrences, &iteration);
        Ok(())
    }

    /// Loops inside an irregular loop cannot be tuned, so it is better left out unless more loops are around it than in
    /// it.
    pub(super) fn require_loops_around(&self, parts: &LoopParts) -> ExecResult<()> {
        let (inner, outer) = (loop_depth(parts.body), self.path.loops.len());
        let is_too_deep = !self.in_irregular_loop && (outer == 0 || inner > 0 && inner + 1 >= outer);
        if is_too_deep { Err(self.why_irregular(parts).into()) } else { Ok(()) }
    }

    fn break_unless(&mut self, condition: Option<&'a Expr>) -> ExecResult<()> {
        let Some(condition) = condition else { return Ok(()) };
        let condition = self.truth(condition)?.value.negated();
        self.draft.nodes.push(DraftNode::If {
            condition,
            then: vec![DraftNode::Break],
            otherwise: Vec::new(),
            line: self.line,
        });
        Ok(())
    }

    pub(super) fn why_irregular(&self, parts: &LoopParts) -> DeclineReason {
        match parts.condition.filter(|_| !breaks(parts.body) && !jumps_out(parts.body)) {
            Some(condition) => {
                let text = self.unit.text(condition.span);
                DeclineReason::new(format!("the iterations of the loop on `{text}` cannot be counted before it starts"))
                    .help("step the counter by a fixed amount, up to a bound that the loop does not change")
            }
            None => {
                DeclineReason::new("the loop is left by a jump, so its iterations cannot be counted before it starts")
                    .help("make the loop's own condition end it")
            }
        }
    }
}
