//! Loops. One whose iterations can be counted gets a counter that rises by one; any other becomes a `Repeat`.

use super::bounds::Length;
use super::branches::merge;
use super::induction::{Changed, Moment, Motion, Motions};
use super::variables::{Binding, Bindings};
use super::{Executor, Run, Stop, Sym};
use crate::ast::{Expr, Span, Stmt};
use crate::geometry::Var;
use crate::model::{Condition, Counter, Index, Op, Value};
use crate::normalise::assume::{Assumptions, Path};
use crate::normalise::draft::{Address, Node, RootKind};
use crate::normalise::limits;
use crate::normalise::number::{Need, Number, Test, is_piecewise_affine, replace_in, replace_in_needs};
use crate::normalise::refusal::Refusal;
use crate::normalise::syntax::{Effects, breaks, loop_depth};
use crate::types::Scalar;

pub(super) struct Loop<'a> {
    pub span: Span,
    pub condition: Option<&'a Expr>,
    pub step: Option<&'a Expr>,
    pub body: &'a Stmt,
    pub tests_first: bool,
}

/// A loop whose iterations can be counted.
struct Counted {
    counter: Var,
    motions: Motions,
    /// The induction variable that the condition tests.
    leader: Option<Address>,
    /// Whether an iteration runs, with its number in place of `counter`.
    test: Test,
    /// The preconditions of the test in a build where signed integers wrap.
    signed_needs: Vec<Need>,
    test_has_effects: bool,
    length: Length,
    /// The counter's value in the first iteration.
    first: Index,
}

impl Counted {
    fn swaps(&self) -> bool {
        self.motions.values().any(|motion| matches!(motion, Motion::Swaps { .. }))
    }

    /// The iterations that one value of the counter stands for. After two swaps the pointers are back in place.
    fn moments(&self) -> Vec<Moment> {
        let count = Index::from(self.counter) - self.first.clone();
        if self.swaps() {
            [false, true].map(|is_odd| Moment { count: count.clone() * 2 + i64::from(is_odd), is_odd }).into()
        } else {
            vec![Moment { count, is_odd: false }]
        }
    }

    fn margins_at(&self, moment: &Moment) -> Vec<Index> {
        self.length.margins.iter().map(|margin| margin.replace(self.counter, &moment.count)).collect()
    }
}

fn test_value(condition: Condition) -> Value {
    Value::new(Scalar::Int, Op::Test(condition))
}

impl<'a> Executor<'a> {
    pub(super) fn repeat(&mut self, parts: &Loop<'a>) -> Run<()> {
        if self.path.loops.len() + loop_depth(parts.body) >= limits::LOOP_DEPTH {
            return Err(Refusal::over_limit("nested loops", limits::LOOP_DEPTH).into());
        }
        let changed = self.changed_by(parts)?;
        let (roots, writes) = (self.draft.roots.len(), self.written.len());
        let before = self.bindings.clone();
        let may_count =
            !self.in_irregular_loop && !breaks(parts.body) && !self.lessons.irregular_loops.contains(&parts.span);
        match if may_count { self.count(parts, &changed)? } else { None } {
            Some(counted) if self.is_trial => self.leave(parts, &counted, &before)?,
            Some(counted) => {
                self.counted_loop(parts, &counted)?;
                self.leave(parts, &counted, &before)?;
            }
            None => {
                self.bindings = before;
                self.irregular_loop(parts, &changed)?;
            }
        }
        let all = &self.draft.roots;
        self.bindings.retain(|cell, _| cell.root < roots || matches!(all[cell.root].kind, RootKind::Outer(_)));
        self.check_changed(parts, &changed, roots, writes)
    }

    fn give_up_counting(&mut self, parts: &Loop) -> Stop {
        self.lessons.irregular_loops.insert(parts.span);
        Stop::Retry
    }

    fn count(&mut self, parts: &Loop<'a>, changed: &[Changed]) -> Run<Option<Counted>> {
        let Some(condition) = parts.condition else { return Ok(None) };
        let motions = self.guess_motions(parts, changed)?;
        let counter = Var::Loop(self.draft.counters.len() as u32);
        self.draft.counters.push(Counter { name: String::new(), shown: counter.into() });
        self.bind_motions(&motions, &Moment { count: counter.into(), is_odd: false });
        if !parts.tests_first {
            self.step_back_over(condition, &motions)?;
        }
        // Which of two swapped pointers the condition sees depends on the iteration.
        let swapped = motions.iter().filter(|(_, motion)| matches!(motion, Motion::Swaps { .. }));
        self.bindings.extend(swapped.map(|(cell, _)| (cell.clone(), Binding::Unknown)));
        let (noted, was_after) =
            (self.no_overflows.len(), std::mem::replace(&mut self.tests_after_body, !parts.tests_first));
        let (truth, nodes) = self.capture(|this| this.truth(condition))?;
        self.tests_after_body = was_after;
        // The counter has no bounds yet, so a precondition that mentions it is recorded for each iteration instead.
        let mut signed_needs = Vec::new();
        for noted in self.no_overflows[noted..].iter_mut().filter(|noted| noted.need.index.mentions(counter)) {
            let at_first = noted.need.replace(counter, &Index::default());
            signed_needs.push(std::mem::replace(&mut noted.need, at_first));
        }
        let Some(test) = truth.test.filter(|_| !nodes.iter().any(Node::holds_loop)) else { return Ok(None) };
        let Some(length) = self.length(&test.condition, counter)? else { return Ok(None) };

        let tested = Effects::of_expr(condition).reads;
        let is_tested = |cell: &Address| match self.draft.roots[cell.root].kind {
            RootKind::Inner(variable) | RootKind::Outer(variable) => tested.contains(&variable),
            _ => false,
        };
        let leader = motions.iter().find(|(cell, motion)| motion.step().is_some() && is_tested(cell));
        let leader = leader.map(|(cell, _)| cell.clone());
        let test_has_effects = !nodes.is_empty();
        let mut counted =
            Counted { counter, motions, leader, test, signed_needs, test_has_effects, length, first: Index::default() };
        self.name_counter(&mut counted);
        Ok(Some(counted))
    }

    /// Binds the values that a `do` loop's condition sees, since it tests at the end of one iteration whether the next
    /// runs.
    fn step_back_over(&mut self, condition: &'a Expr, motions: &Motions) -> Run<()> {
        let known = |(cell, _): (&Address, &Motion)| match self.bindings.get(cell)? {
            Binding::Known(value, _) => Some((cell.clone(), value.clone())),
            _ => None,
        };
        let starts = motions.iter().filter_map(known).collect();
        for (cell, (before, after)) in self.trial(motions, &starts, |this| this.truth(condition).map(drop))? {
            let distance = Self::distance_moved(&before, &after).unwrap_or_default();
            let earlier = match (&starts[&cell], &motions[&cell]) {
                (Sym::Number(Number { exact: Some(exact), .. }), Motion::Counts { ty, wraps, .. }) => {
                    Sym::Number(Number::of_index(exact.index.clone() - distance, *ty, *wraps, &self.unit.model))
                }
                (Sym::Pointer(now), _) => {
                    Sym::Pointer(now.with_offset(now.offset().cloned().unwrap_or_default() - distance))
                }
                _ => continue,
            };
            self.bindings.insert(cell, Binding::known(earlier));
        }
        Ok(())
    }

    /// Makes the counter the user's own variable, or its negative, where that gives the simplest set of iterations.
    fn name_counter(&mut self, counted: &mut Counted) {
        let name = counted.leader.as_ref().map_or("loop".into(), |cell| self.name_of(cell).replace('.', "_"));
        let mut named = Counter { name: format!("{name}_step"), shown: counted.counter.into() };
        if let Some(Motion::Counts { start, step, .. }) = counted.leader.as_ref().map(|cell| &counted.motions[cell]) {
            let is_sliding = !start.is_invariant() && counted.length.trips.is_invariant();
            match step.as_constant() {
                _ if counted.swaps() || is_sliding || !is_piecewise_affine(start) => {}
                Some(1) => counted.first = start.clone(),
                Some(-1) if !start.is_invariant() => counted.first = -start.clone(),
                _ => {}
            }
            let is_own_start = |var| self.draft.params.get(var).is_some_and(|param| param.name == name);
            if !start.any_var(&is_own_start) {
                named = Counter { name, shown: start.clone() + step.clone() * counted.moments().swap_remove(0).count };
            }
        }
        if let Var::Loop(number) = counted.counter {
            self.draft.counters[number as usize] = named;
        }
    }

    fn counted_loop(&mut self, parts: &Loop<'a>, counted: &Counted) -> Run<()> {
        let (counter, line, moments) = (counted.counter, self.line, counted.moments());
        let mut margins = counted.margins_at(&moments[0]);
        margins.push(Index::from(counter) - counted.first.clone());
        let Some(condition) = self.affine_condition(&margins) else {
            let products = |margin: &Index| {
                margin.partition(|term| term.len() > 1 || !is_piecewise_affine(&Index::term(term.clone(), 1))).0
            };
            margins.iter().try_for_each(|margin| self.pin_constants(&products(margin)))?;
            return Err(self.give_up_counting(parts));
        };
        let Some((bounds, is_exact)) = self.enclose(&condition, counter) else {
            return Err(self.give_up_counting(parts));
        };
        let mut at_start = counted.length.needs.clone();
        if parts.tests_first {
            at_start.extend(replace_in_needs(&counted.test.needs, counter, &Index::default()));
        } else {
            at_start.push(Need::at_least(counted.length.trips.clone(), 1));
        }
        if !self.assume(&at_start) {
            return Err(self.give_up_counting(parts));
        }

        let inside = self.path.entering(counter, &bounds);
        let mut body = Vec::new();
        for moment in &moments {
            let runs = if moment.is_odd { self.affine_condition(&counted.margins_at(moment)) } else { None };
            let runs: Vec<Condition> = runs.into_iter().chain((!is_exact).then(|| condition.clone())).collect();
            let runs = (!runs.is_empty()).then(|| test_value(Condition::All(runs)));
            let path = runs.as_ref().map_or_else(|| inside.clone(), |runs| inside.taking(runs, true));
            let ((), nodes) = self.on_path(path, |this| this.capture(|this| this.iteration(parts, counted, moment)))?;
            match runs {
                Some(condition) => body.push(Node::If { condition, then: nodes, otherwise: Vec::new(), line }),
                None => body.extend(nodes),
            }
        }
        self.draft.nodes.push(Node::Loop { counter, bounds, body });
        Ok(())
    }

    fn iteration(&mut self, parts: &Loop<'a>, counted: &Counted, moment: &Moment) -> Run<()> {
        let next = Moment { count: moment.count.clone() + 1, is_odd: !moment.is_odd };
        if !self.assume(&replace_in_needs(&counted.test.needs, counted.counter, &next.count)) {
            return Err(self.give_up_counting(parts));
        }
        self.rely_on(replace_in_needs(&counted.signed_needs, counted.counter, &next.count));
        self.bind_motions(&counted.motions, moment);
        if let (true, true, Some(condition)) = (parts.tests_first, counted.test_has_effects, parts.condition) {
            self.truth(condition)?;
        }
        if let Some(leader) = &counted.leader {
            self.settle(leader);
        }
        self.loop_body(parts.body)?;
        parts.step.map_or(Ok(()), |step| self.effect(step))?;
        if let (false, Some(condition)) = (parts.tests_first, parts.condition) {
            let expected = replace_in(&counted.test.condition, counted.counter, &next.count);
            if !self.truth(condition)?.test.is_some_and(|test| test.condition == expected && self.assume(&test.needs)) {
                return Err(self.give_up_counting(parts));
            }
        }
        self.check_motions(parts, &counted.motions, &next)
    }

    /// Assumes once that a loop's variable has not wrapped, so that its uses need no such assumption.
    fn settle(&mut self, cell: &Address) {
        if let Binding::Known(Sym::Number(number), needs) = self.binding(cell)
            && let Some(exact) = self.settled(&number)
            && self.assume(&needs)
            && self.assume(&exact.needs)
        {
            let settled = Number::of_index(exact.index, number.ty(), false, &self.unit.model);
            self.bindings.insert(cell.clone(), Binding::known(Sym::Number(settled)));
        }
    }

    /// Binds the values that cells have after the loop, starting from the bindings at the end of an iteration.
    fn leave(&mut self, parts: &Loop<'a>, counted: &Counted, before: &Bindings) -> Run<()> {
        let trips = &counted.length.trips;
        let is_natural = [Need::at_least(trips.clone(), 0)];
        let is_proved = self.is_trial || !parts.tests_first || self.proves(&is_natural);
        let clamped = if is_proved { trips.clone() } else { trips.clone().max(Index::default()) };
        for (cell, motion) in &counted.motions {
            // A sum of `max(0, n)` over the loops outside would be no polynomial.
            let is_assumed = !is_proved
                && motion.step().is_some()
                && counted.leader.as_ref().filter(|_| matches!(motion, Motion::Counts { .. })) != Some(cell)
                && Assumptions::granting(&is_natural, &self.path, &mut self.draft.params).is_some();
            let count = if is_assumed { trips.clone() } else { clamped.clone() };
            let binding = match (motion, self.binding_at(motion, &Moment { count, is_odd: false })) {
                (Motion::Swaps { even, odd }, _) => Binding::Alternating(even.clone(), odd.clone(), clamped.clone()),
                (Motion::Unknown, _) if !self.is_trial && !counted.swaps() => self.last_value(cell, counted, before),
                (_, Binding::Known(value, _)) if is_assumed => Binding::Known(value, is_natural.to_vec()),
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
    fn last_value(&mut self, cell: &Address, counted: &Counted, before: &Bindings) -> Binding {
        let Binding::Known(value, needs) = self.binding(cell) else { return Binding::Unknown };
        let (counter, trips) = (counted.counter, self.draft.params.linear(&counted.length.trips));
        let last = counted.first.clone() + trips.clone() - 1;
        let mut needs = replace_in_needs(&needs, counter, &last);
        let value = match value {
            Sym::Number(number) => Sym::Number(number.replace(counter, &last)),
            Sym::Pointer(address) => Sym::Pointer(address.map(&mut |index| index.replace(counter, &last))),
            _ => return Binding::Unknown,
        };
        if let (Sym::Number(_), Some(earlier @ Binding::Known(..))) = (&value, before.get(cell)) {
            let condition = Condition::NonNegative(trips - 1);
            let test = Some(Test { condition: condition.clone(), needs: Vec::new() });
            return merge(
                &Number { value: test_value(condition), exact: None, test },
                &Binding::Known(value, needs),
                earlier,
            );
        }
        needs.push(Need::at_least(trips, 1));
        Binding::Known(value, needs)
    }

    fn irregular_loop(&mut self, parts: &Loop<'a>, changed: &[Changed]) -> Run<()> {
        let (line, motions) = (self.line, self.cautious_motions(parts, changed));
        let moment = Moment { count: Index::default(), is_odd: false };
        self.bind_motions(&motions, &moment);
        if self.is_trial {
            return Ok(());
        }
        let was_irregular = std::mem::replace(&mut self.in_irregular_loop, true);
        let ran = self.on_path(Path { depends_on_data: true, ..self.path.clone() }, |this| {
            this.capture(|this| {
                // The loop may be left after its test, body or step, so the recurrences must hold after each.
                if parts.tests_first {
                    this.break_unless(parts.condition)?;
                    this.check_motions(parts, &motions, &moment)?;
                }
                this.loop_body(parts.body)?;
                this.check_motions(parts, &motions, &moment)?;
                parts.step.map_or(Ok(()), |step| this.effect(step))?;
                if !parts.tests_first {
                    this.break_unless(parts.condition)?;
                }
                this.check_motions(parts, &motions, &moment)
            })
        });
        self.in_irregular_loop = was_irregular;
        let ((), body) = ran?; // A refusal inside is the likelier cause, so it comes first.
        // Loops inside an irregular loop cannot be tuned, so it is better left out unless more loops are around it than
        // in it.
        let (inner, outer) = (loop_depth(parts.body), self.path.loops.len());
        if !was_irregular && (outer == 0 || inner > 0 && inner + 1 >= outer) {
            return Err(self.why_irregular(parts).into());
        }
        self.draft.nodes.push(Node::Repeat { body, line });
        self.bind_motions(&motions, &moment);
        Ok(())
    }

    fn break_unless(&mut self, condition: Option<&'a Expr>) -> Run<()> {
        let Some(condition) = condition else { return Ok(()) };
        let condition = self.truth(condition)?.value.negated();
        self.draft.nodes.push(Node::If { condition, then: vec![Node::Break], otherwise: Vec::new(), line: self.line });
        Ok(())
    }

    fn why_irregular(&self, parts: &Loop) -> Refusal {
        match parts.condition.filter(|_| !breaks(parts.body)) {
            Some(condition) => {
                let text = self.unit.text(condition.span);
                Refusal::new(format!("the iterations of the loop on `{text}` cannot be counted before it starts"))
                    .help("step the counter by a fixed amount, up to a bound that the loop does not change")
            }
            None => Refusal::new("the loop is left by a jump, so its iterations cannot be counted before it starts")
                .help("make the loop's own condition end it"),
        }
    }
}
