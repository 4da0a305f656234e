//! Finds the regions across calls: runs of calls and nests, and loops around them, whose passes share an array.
//!
//! Such a region stands beside those that it takes in, since its model may fail or gain nothing where theirs do not. It
//! replaces only the call site, so the helpers keep serving their other callers.

use std::cell::RefCell;
use std::ops::Range;

use super::{Liveness, RegionFinder, pragma, span_of};
use crate::ast::{FunctionId, Span, Stmt, StmtKind};
use crate::front::Unit;
use crate::geometry::Affine;
use crate::model::{Kernel, Statement};
use crate::normalise::edition::Edition;
use crate::normalise::function_summary::FunctionSummary;
use crate::normalise::passes::{PassCounter, Passes};
use crate::normalise::pragmas::{self, Pragma};
use crate::normalise::syntax::{Effects, Variables, is_loop, loop_depth};
use crate::normalise::{ModelledRegion, limits};

const LONGEST_SHORT_LOOP: i64 = 64;

/// `others` are the function's other regions, which those across calls enclose or leave alone.
pub fn regions(unit: &Unit, function: FunctionId, others: &[ModelledRegion]) -> Vec<ModelledRegion> {
    let (summary, too_new, body) = (FunctionSummary::of(unit, function), RefCell::default(), &unit[function].body);
    let live = Liveness { next: Variables::new(), after_jump: summary.live_at_labels() };
    let finder = RegionFinder::new(unit, function, summary, Edition::Third, &too_new);
    let mut search = Search { finder, counter: PassCounter::new(unit), others };
    if !pragmas::has_scop(body) {
        search.inside(body, &live);
    }
    search.finder.found.sort_by_key(|found| found.span);
    search.finder.found
}

struct Search<'a> {
    finder: RegionFinder<'a>,
    counter: PassCounter<'a>,
    others: &'a [ModelledRegion],
}

/// The statements of a block, each with its passes, and the liveness after the last.
struct Block<'a> {
    statements: &'a [Stmt],
    passes: Vec<Option<Passes>>,
    live: &'a Liveness,
}

impl Block<'_> {
    fn live_after(&self, end: usize) -> Liveness {
        self.statements[end..].iter().rev().fold(self.live.clone(), |live, it| live.before(Effects::of(it)))
    }
}

fn follows_pragma(statements: &[Stmt], at: usize) -> bool {
    statements[..at].last().and_then(pragma).is_some_and(|(kind, _)| kind != Pragma::Remark)
}

/// Whether a statement may declare a type, an enumerator or a function, which the braces of a region would hide.
fn declares_more_than_variables(unit: &Unit, statement: &Stmt) -> bool {
    let StmtKind::Declare(all) = &statement.kind else { return false };
    let has = |word: &str| unit.has_word(statement.span, word);
    all.is_empty() || ["typedef", "enum", "extern"].into_iter().any(has) || (has("struct") || has("union")) && has("{")
}

impl Search<'_> {
    fn inside(&mut self, statement: &Stmt, live: &Liveness) {
        if self.counter.calls_nest(statement) && !self.is_in_other(statement.span) {
            let (blocks, live) = live.inside(statement);
            blocks.into_iter().for_each(|statements| self.block(statements, &live));
        }
    }

    fn is_in_other(&self, span: Span) -> bool {
        self.others.iter().any(|other| other.span.holds(span))
    }

    fn block(&mut self, statements: &[Stmt], live: &Liveness) {
        let passes = statements.iter().map(|statement| self.counter.of(statement)).collect();
        let (block, mut start) = (Block { statements, passes, live }, 0);
        for (at, statement) in statements.iter().enumerate() {
            let is_bound = follows_pragma(statements, at)
                || follows_pragma(statements, at + 1)
                || declares_more_than_variables(self.finder.unit, statement);
            // A time loop stands alone: what comes before it runs once, and would only make its model larger.
            let is_time_loop =
                is_loop(statement) && self.counter.calls_nest(statement) && !self.is_in_other(statement.span);
            if is_bound || is_time_loop || block.passes[at].is_none() {
                self.run(&block, std::mem::replace(&mut start, at + 1)..at);
                if !is_bound {
                    self.run(&block, at..at + 1);
                }
            }
        }
        self.run(&block, start..statements.len());
    }

    /// Makes one region of the passes in a run of statements, or as few as halving it finds.
    fn run(&mut self, block: &Block, range: Range<usize>) {
        let has_nest = |&at: &usize| block.passes[at].is_none_or(|passes| passes.nests > 0);
        let places: Vec<usize> = range.clone().filter(has_nest).collect();
        let (Some(&first), Some(&last)) = (places.first(), places.last()) else { return };
        // Memory that is allocated between the passes takes all the allocations into the region.
        let on_heap: Vec<usize> = range.clone().filter(|&at| block.passes[at].is_some_and(|it| it.uses_heap)).collect();
        let is_between = on_heap.iter().any(|at| (first..=last).contains(at));
        let widest = on_heap
            .first()
            .zip(on_heap.last())
            .filter(|_| is_between)
            .map(|(&start, &end)| start.min(first)..end.max(last) + 1);
        // An array that is cleared before the passes is written first only if the region takes that in.
        let first_fill = (range.start..first).find(|&at| block.passes[at].is_some_and(|it| it.fills));
        let with_fills = first_fill.map(|start| start..last + 1);
        let mut runs =
            with_fills.into_iter().chain(Some(first..last + 1)).chain(widest.filter(|it| *it != (first..last + 1)));
        let found =
            runs.find_map(|run| self.region(block, run.start..self.end_of_declarations(block, run, range.end)?));
        if let Some(found) = found {
            return self.finder.found.push(found);
        } else if first == last {
            return self.inside(&block.statements[first], &block.live_after(first + 1));
        }
        let middle = places[places.len() / 2];
        self.run(block, first..middle);
        self.run(block, middle..range.end);
    }

    /// Where a run must end, up to `limit`, so that the braces around it hide no declaration from a later use.
    fn end_of_declarations(
        &self,
        block: &Block,
        Range { start, mut end }: Range<usize>,
        limit: usize,
    ) -> Option<usize> {
        let (unit, mut declared) = (self.finder.unit, Vec::new());
        for at in start..limit {
            if at < end
                && let StmtKind::Declare(all) = &block.statements[at].kind
            {
                declared.extend(all.iter().map(|it| it.variable));
            }
            let is_named = |it: &Stmt| declared.iter().any(|&variable| unit.has_word(it.span, &unit[variable].name));
            if at + 1 == end && !declared.is_empty() {
                end += block.statements[end..].iter().rposition(is_named).map_or(0, |last| last + 1);
            }
        }
        let span = span_of(&block.statements[start..end]);
        (end <= limit && declared.iter().all(|&it| !self.finder.summary.is_used_outside(it, span))).then_some(end)
    }

    fn region(&self, block: &Block, range: Range<usize>) -> Option<ModelledRegion> {
        let statements = &block.statements[range.clone()];
        let (span, passes) =
            (span_of(statements), block.passes[range.clone()].iter().copied().sum::<Option<Passes>>()?);
        let is_several = statements.iter().filter(|it| self.counter.of(it).is_some_and(|it| it.nests > 0)).count() > 1;
        let calls_nest = statements.iter().any(|it| self.counter.calls_nest(it));
        let inner = || self.others.iter().filter(|other| other.span.start < span.end && span.start < other.span.end);
        let is_outer = inner().all(|other| other.span != span && span.holds(other.span));
        let is_wanted = calls_nest
            && is_outer
            && !self.counter.only_repeats_kernel(statements)
            && (is_several || statements.iter().any(is_loop));
        is_wanted.then_some(()).filter(|()| passes.nests <= limits::NESTS_IN_REGION)?;
        let found = self
            .finder
            .wrappable(statements)
            .and_then(|()| self.finder.region(statements, &block.live_after(range.end)))
            .ok()?;
        // A probe catches the jumps out of its region, and would take those of a region inside it for its own.
        let keeps_exits = found.exits.is_empty() || inner().all(|other| other.exits.is_empty());
        (keeps_exits && found.kernel.unverifiable_array().is_none() && passes_share_array(&found.kernel))
            .then_some(found)
    }
}

/// Whether the passes are long, and are in C files, where each is a region too.
pub fn sweeps_own_functions(unit: &Unit, kernel: &Kernel) -> bool {
    let is_long = |statement: &Statement| {
        statement.loops.iter().any(|&var| !statement.domain.implies(&(-Affine::from(var) + LONGEST_SHORT_LOOP)))
    };
    let is_own = |&helper: &FunctionId| {
        let helper = &unit[helper];
        helper.in_main_file || unit.other_unit_at(helper.span.start).is_some() || loop_depth(&helper.body) == 0
    };
    kernel.statements.iter().any(is_long) && kernel.helpers.iter().all(is_own)
}

/// Whether one nest writes an array that another uses, or that it uses itself in a later time step.
fn passes_share_array(kernel: &Kernel) -> bool {
    let in_loops = || kernel.statements.iter().filter(|statement| !statement.loops.is_empty());
    let is_apart = |a: &Statement, b: &Statement| a.loops.iter().zip(&b.loops).any(|(a, b)| a != b);
    in_loops().any(|writer| {
        writer.action.writes().filter(|target| writer.loops.iter().any(|&var| target.mentions(var))).any(|target| {
            let uses = |other: &Statement| other.action.elements().any(|element| element.array == target.array);
            !kernel[target.array].is_local_scalar()
                && (!target.mentions(writer.loops[0]) || in_loops().any(|other| is_apart(writer, other) && uses(other)))
        })
    })
}
