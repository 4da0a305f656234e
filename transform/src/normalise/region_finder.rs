//! Finds the longest runs of nests in a function that have a model, and looks inside the nests that have none.

mod across_calls;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::decline::DeclineReason;
use super::edition::{self, Edition, Rules};
use super::function_summary::{FunctionSummary, RegionSite};
use super::openmp::{self, Chunk, EnclosingConstructs, OmpDirective, unbraced};
use super::pointer_origins::PointerOrigin;
use super::pragmas::{self, Pragma};
use super::syntax::{Effects, Variables, encloses, is_loop, loop_depth, parts};
use super::{Declined, ModelledRegion, hand_blocking, limits, model, pointer_origins, semantics, straight_line};
use crate::ast::{Callee, ExprKind, FunctionId, Span, Stmt, StmtKind};
use crate::front::{Unit, words};
use crate::model::Kernel;
use crate::recipe::Assumption;
use crate::types::COMPLEX_PARTS;

/// A function's regions and declined nests. `is_named` says whether the user asked for the function by its name.
pub fn in_function(unit: &Unit, function: FunctionId, is_named: bool) -> (Vec<ModelledRegion>, Vec<Declined>) {
    let too_new = RefCell::default();
    let RegionFinder { found, declined, of_called_nests, .. } =
        search(unit, function, is_named, Edition::Second, &too_new);
    let mut found = edition::numbered(found, || search(unit, function, is_named, Edition::First, &too_new).found);
    let has_loop = loop_depth(&unit[function].body) > 0;
    // A body that only calls passes is better served by a region across calls, which can join them.
    let mut spanning = across_calls::regions(unit, function, if has_loop { &found } else { &[] });
    if !has_loop && !found.is_empty() {
        spanning.retain(|region| across_calls::sweeps_own_functions(unit, &region.kernel));
        found.retain(|_| spanning.is_empty());
    }
    let only_calls = !has_loop && !spanning.is_empty();
    let is_taken_in = |number: &usize| {
        only_calls
            || of_called_nests
                .get(number)
                .is_some_and(|&nest| spanning.iter().any(|region| encloses(region.span, nest)))
    };
    let is_modelled =
        |it: &Declined| spanning.iter().any(|own| own.kernel.has_team && unit.locate(own.span) == it.location);
    let declined = (0..).zip(declined).filter(|(number, it)| !is_taken_in(number) && !is_modelled(it));
    let declined = declined.map(|(_, it)| it).collect();
    let ordinals = found.len() + 1..;
    found.extend(spanning.into_iter().zip(ordinals).map(|(region, ordinal)| ModelledRegion { ordinal, ..region }));
    (found, declined)
}

fn search<'a>(
    unit: &'a Unit,
    function: FunctionId,
    is_named: bool,
    edition: Edition,
    too_new: &'a RefCell<BTreeSet<Span>>,
) -> RegionFinder<'a> {
    let (summary, body) = (FunctionSummary::of(unit, function), &unit[function].body);
    let live = Liveness { next: Variables::new(), after_jump: summary.live_at_labels() };
    let is_wanted = !pragmas::has_scop(body);
    let mut finder = RegionFinder { is_wanted, ..RegionFinder::new(unit, function, summary, edition, too_new) };
    if loop_depth(body) > 0 {
        finder.inside(body, &live);
    } else if edition >= Edition::Second {
        finder.straight_line(is_named, &live);
    }
    finder.found.sort_by_key(|found| found.span);
    finder
}

/// Models a region again, for only the calls that the assumptions describe.
pub(crate) fn remodel(
    unit: &Unit,
    region: &ModelledRegion,
    assumed: &[Assumption],
) -> Result<ModelledRegion, DeclineReason> {
    let (Surroundings { live, enclosing }, function, too_new) =
        (&region.surroundings, region.function, RefCell::default());
    let finder = RegionFinder::new(
        unit,
        function,
        FunctionSummary::of(unit, function),
        region.edition.max(Edition::Second),
        &too_new,
    );
    let finder = RegionFinder { enclosing: enclosing.clone(), assumed, ..finder };
    let statements = statements_at(std::slice::from_ref(&unit[function].body), region.span);
    let statements = statements.expect("a region is a run of its function's statements");
    let is_chunk = region.kernel.worksharing.is_some();
    let found = if is_chunk { finder.chunk(statements, live) } else { finder.region(statements, live) }?;
    let has_openmp = found.has_openmp || region.has_openmp;
    Ok(ModelledRegion { ordinal: region.ordinal, edition: region.edition, has_openmp, caller: region.caller, ..found })
}

/// The innermost run of statements that has this span.
fn statements_at(statements: &[Stmt], span: Span) -> Option<&[Stmt]> {
    let first = statements.iter().position(|statement| encloses(statement.span, span))?;
    let inner = match &statements[first].kind {
        StmtKind::Block(inner) => statements_at(inner, span),
        _ => parts(&statements[first]).1.into_iter().find_map(|inner| statements_at(std::slice::from_ref(inner), span)),
    };
    let runs = (first..statements.len()).map(|last| &statements[first..=last]);
    inner.or_else(|| runs.into_iter().find(|run| span_of(run) == span))
}

/// What a region's model takes from the code around it.
#[derive(Clone)]
pub(crate) struct Surroundings {
    live: Liveness,
    enclosing: EnclosingConstructs,
}

struct RegionFinder<'a> {
    unit: &'a Unit,
    function: FunctionId,
    summary: FunctionSummary<'a>,
    /// The latest edition of the rules that may be used.
    edition: Edition,
    /// The runs of statements that only a later edition models, which the search under the first need not try again.
    too_new: &'a RefCell<BTreeSet<Span>>,
    /// Whether nests here are selected: false outside the `#pragma scop` ranges of a function that has some.
    is_wanted: bool,
    /// The OpenMP constructs around the current statement.
    enclosing: EnclosingConstructs,
    assumed: &'a [Assumption],
    found: Vec<ModelledRegion>,
    declined: Vec<Declined>,
    /// The nests that were declined for a nest in a function that they call, by their places in `declined`.
    of_called_nests: BTreeMap<usize, Span>,
    last_declined: Span,
}

/// The variables that may be read after a statement.
#[derive(Clone)]
struct Liveness {
    next: Variables,
    after_jump: Variables,
}

impl Liveness {
    /// The runs of statements directly inside a statement, and the liveness after each.
    fn inside<'s>(&self, statement: &'s Stmt) -> (Vec<&'s [Stmt]>, Self) {
        let (exprs, inner) = parts(statement);
        let live = match &statement.kind {
            StmtKind::Block(statements) => return (vec![statements], self.clone()),
            StmtKind::For { body, .. } | StmtKind::DoWhile(body, _) => {
                self.repeating(exprs.into_iter().map(Effects::of_expr).chain([Effects::of(body)]))
            }
            StmtKind::Unsupported { .. } | StmtKind::Switch { .. } => {
                self.repeating([statement].iter().chain(&inner).map(|&s| Effects::of(s)))
            }
            _ => self.clone(),
        };
        (inner.into_iter().map(std::slice::from_ref).collect(), live)
    }

    fn before(&self, effects: Effects) -> Self {
        let mut next = effects.reads;
        next.extend(self.next.difference(&effects.kills));
        next.extend(self.after_jump.iter().filter(|_| effects.jumps));
        Self { next, after_jump: self.after_jump.clone() }
    }

    /// The liveness at the end of code that may continue at any of `parts`, or at what follows them.
    fn repeating(&self, parts: impl IntoIterator<Item = Effects>) -> Self {
        let mut next = &self.next | &self.after_jump;
        next.extend(parts.into_iter().flat_map(|effects| effects.reads));
        Self { after_jump: next.clone(), next }
    }
}

/// A nest that has a model of its own, with the pragmas before it.
struct ModelledNest {
    statements: Range<usize>,
    live: Liveness,
    found: ModelledRegion,
}

fn pragma(statement: &Stmt) -> Option<(Pragma, &str)> {
    if let StmtKind::Pragma(text) = &statement.kind { Some((pragmas::classify(text), text)) } else { None }
}

fn starts_team(statements: &[Stmt]) -> bool {
    statements.iter().filter_map(pragma).any(|(kind, _)| kind == Pragma::Parallel)
}

/// The directive, if the statement is one by which threads start or meet.
fn directive(statement: &Stmt) -> Option<OmpDirective> {
    let (_, text) = pragma(statement).filter(|(kind, _)| matches!(kind, Pragma::Parallel | Pragma::Team))?;
    Some(OmpDirective::parse(text))
}

/// Whether a statement between two nests may join their region. Braces would hide a declaration from what follows, and
/// the library's functions are tuned already.
fn may_join_nests(statement: &Stmt) -> bool {
    match &statement.kind {
        StmtKind::Expr(expr) => !matches!(expr.kind, ExprKind::Call(Callee::Unknown(_), _)),
        kind => matches!(kind, StmtKind::If(..)) && loop_depth(statement) == 0,
    }
}

/// Whether every array's extent is known. One that is not may overlap any other, and would hamper neighbouring nests.
fn is_bounded(kernel: &Kernel) -> bool {
    kernel.arrays.iter().all(|array| array.memory().is_none_or(|memory| array.is_bounded() && !memory.has_loose_bounds))
}

/// Whether a region must not be joined to its neighbours.
fn stays_apart(found: &ModelledRegion) -> bool {
    let is_search = found.kernel.statements.iter().all(|statement| statement.loops.is_empty());
    found.has_openmp || found.kernel.has_long_body || !is_bounded(&found.kernel) || is_search
}

impl<'a> RegionFinder<'a> {
    fn new(
        unit: &'a Unit,
        function: FunctionId,
        summary: FunctionSummary<'a>,
        edition: Edition,
        too_new: &'a RefCell<BTreeSet<Span>>,
    ) -> Self {
        let (enclosing, assumed, found, declined, of_called_nests, last_declined) = Default::default();
        Self {
            unit,
            function,
            summary,
            edition,
            too_new,
            is_wanted: true,
            enclosing,
            assumed,
            found,
            declined,
            of_called_nests,
            last_declined,
        }
    }

    fn straight_line(&mut self, is_named: bool, live: &Liveness) {
        let Some((statements, tail)) = straight_line::split(&self.unit[self.function], self.unit) else { return };
        if is_named || straight_line::has_like_statements(statements) {
            let live = tail.iter().fold(live.clone(), |live, statement| live.before(Effects::of(statement)));
            match self.wrappable(statements).and_then(|()| self.region(statements, &live)) {
                Ok(found) => self.found.push(found),
                Err(reason) if is_named => self.decline(reason, &statements[0]),
                Err(_) => {}
            }
        }
    }

    fn inside(&mut self, statement: &Stmt, live: &Liveness) {
        let (blocks, live) = live.inside(statement);
        blocks.into_iter().for_each(|block| self.block(block, &live));
    }

    fn block(&mut self, statements: &[Stmt], live: &Liveness) {
        let (mut live, mut after_loops) = (live.clone(), Vec::new());
        for statement in statements.iter().rev() {
            after_loops.push((loop_depth(statement) > 0).then(|| live.clone()));
            live = live.before(Effects::of(statement));
        }
        let (mut run, mut start) = (Vec::new(), 0);
        for (at, (statement, live)) in statements.iter().zip(after_loops.into_iter().rev()).enumerate() {
            match pragma(statement) {
                Some((mark @ (Pragma::Scop | Pragma::EndScop), _)) => self.is_wanted = mark == Pragma::Scop,
                Some((Pragma::Remark, _)) | None => {}
                Some(_) => continue,
            }
            let range = std::mem::replace(&mut start, at + 1)..at + 1;
            let nest = live.and_then(|live| self.nest(statements, range.clone(), live));
            match nest {
                Some(nest) if stays_apart(&nest.found) => {
                    self.join(statements, std::mem::take(&mut run));
                    self.found.push(nest.found);
                }
                Some(nest) => run.push(nest),
                None if range.len() == 1 && may_join_nests(statement) => {}
                None => self.join(statements, std::mem::take(&mut run)),
            }
        }
        self.join(statements, run);
    }

    /// Models a statement that holds loops, or else searches inside it. Its pragmas come first in `range`.
    fn nest(&mut self, block: &[Stmt], range: Range<usize>, live: Liveness) -> Option<ModelledNest> {
        let statements = &block[range.clone()];
        let statement = statements.last()?;
        let is_known = statements.iter().filter_map(pragma).all(|(kind, _)| kind != Pragma::Unknown);
        if is_known && openmp::is_on(self.unit) && statements.iter().any(|it| directive(it).is_some()) {
            self.construct(statements, &live);
            return None;
        }
        let (mut whole, has_prefix) = (None, self.unit.has_loop_prefix(span_of(statements)));
        if self.is_wanted && (is_loop(statement) || starts_team(statements)) {
            if let Err(reason) = self.wrappable(statements) {
                // Another build may have a pragma here that binds the inner loops too.
                self.decline(reason, statement);
                return None;
            }
            match self.region(statements, &live) {
                Ok(found) => whole = Some(ModelledNest { statements: range, live: live.clone(), found }),
                Err(reason) if reason.covers_inner_loops || has_prefix => {
                    self.decline(reason, statement);
                    return None;
                }
                Err(reason) => self.decline(reason, statement),
            }
        }
        let Some(nest) = whole else {
            self.under_pragmas(statements, &live);
            return None;
        };
        let Some(array) = nest.found.kernel.unverifiable_array().filter(|_| !has_prefix) else { return Some(nest) };
        // The whole nest's results could not be verified, so it could not be tuned. The nests inside it perhaps can.
        let (found, declined) = (self.found.len(), self.declined.len());
        self.under_pragmas(statements, &live);
        if self.found[found..].iter().all(|inner| inner.kernel.unverifiable_array().is_some()) {
            self.found.truncate(found);
            self.declined.truncate(declined);
            self.of_called_nests.split_off(&declined);
            return Some(nest);
        }
        let cause = format!(
            "which elements of `{array}` the whole nest writes is not known, so only the loops inside it are tuned"
        );
        self.decline(DeclineReason::new(cause), statement);
        None
    }

    /// Searches inside the last of the statements, unless the pragmas before it forbid that.
    fn under_pragmas(&mut self, statements: &[Stmt], live: &Liveness) {
        let is_bound = statements.iter().filter_map(pragma).any(|(_, text)| pragmas::binds_inner_loops(text));
        if let Some(statement) = statements.last().filter(|_| !is_bound) {
            let directives = statements.iter().filter_map(directive);
            let inner = directives.fold(self.enclosing.clone(), |all, one| all.with(one, statement.span));
            self.within(inner, |finder| finder.inside(statement, live));
        }
    }

    fn within(&mut self, enclosing: EnclosingConstructs, work: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.enclosing, enclosing);
        work(self);
        self.enclosing = outer;
    }

    /// Searches a statement with its pragmas, in a build that obeys OpenMP's.
    fn construct(&mut self, statements: &[Stmt], live: &Liveness) {
        let [first, rest @ ..] = statements else { return };
        // Any other pragma needs its loop next, so it cannot come first in valid code.
        let (Some(directive), Some(statement)) = (directive(first), rest.last()) else { return };
        let takes_loop = ["for", "loop", "taskloop", "simd"].iter().any(|word| directive.has(word));
        if takes_loop && self.is_wanted {
            match self.wrappable(statements).and_then(|()| self.chunk(statements, live)) {
                Ok(found) => return self.found.push(found),
                Err(reason) if reason.covers_inner_loops => return self.decline(reason, statement),
                Err(reason) => self.decline(reason, statement),
            }
        }
        let depth = directive.depth().filter(|_| rest.len() == 1);
        self.within(self.enclosing.with(directive, statement.span), |finder| match depth {
            _ if !takes_loop => finder.block(rest, live),
            Some(depth) => finder.under_loops(statement, depth, live),
            None => {}
        });
    }

    /// Searches inside perfectly nested loops that must stay as they are.
    fn under_loops(&mut self, statement: &Stmt, depth: usize, live: &Liveness) {
        let statement = unbraced(statement);
        match &statement.kind {
            StmtKind::For { .. } if depth == 1 => self.inside(statement, live),
            StmtKind::For { body, .. } => {
                let head = parts(statement).0.into_iter().map(Effects::of_expr);
                self.under_loops(body, depth - 1, &live.repeating(head.chain([Effects::of(body)])));
            }
            _ => {}
        }
    }

    /// Makes one region of neighbouring nests, or as few as halving the run finds.
    fn join(&mut self, block: &[Stmt], mut run: Vec<ModelledNest>) {
        let [first, .., last] = run.as_slice() else { return self.found.extend(run.pop().map(|nest| nest.found)) };
        let statements = &block[first.statements.start..last.statements.end];
        if run.len() <= limits::NESTS_IN_REGION
            && let Ok(found) = self.wrappable(statements).and_then(|()| self.region(statements, &last.live))
            && is_bounded(&found.kernel)
        {
            return self.found.push(found);
        }
        let second_half = run.split_off(run.len() / 2);
        self.join(block, run);
        self.join(block, second_half);
    }

    fn wrappable(&self, statements: &[Stmt]) -> Result<(), DeclineReason> {
        let function = &self.unit[self.function];
        if function.is_inline_definition {
            let cause = format!("`{}` is `inline` but not `static`, so it may not call the tuned code", function.name);
            return Err(
                DeclineReason::new(cause).help("make it `static inline`, unless another file calls this definition")
            );
        }
        let span = span_of(statements);
        if self.unit.changes_macros(span) || self.unit.has_loop_prefix(span) {
            self.too_new.borrow_mut().insert(span);
            (self.edition > Edition::First).then_some(()).ok_or_else(edition::too_new)?;
        }
        self.unit.can_wrap(span).map_err(|cause| DeclineReason::new(format!("the nest cannot be replaced: {cause}")))
    }

    fn region(&self, statements: &[Stmt], live: &Liveness) -> Result<ModelledRegion, DeclineReason> {
        let is_threaded = openmp::is_on(self.unit);
        if is_threaded && self.edition == Edition::Third {
            openmp::passes::require_plain(self.unit, &self.unit[self.function], statements)?;
        } else if is_threaded {
            pragmas::require_serial(statements)?;
        }
        let has_directives = pragmas::check(statements, false)?;
        let mut found = self.modelled(statements, live, &self.enclosing, None)?;
        let helpers = found.kernel.helpers.iter().map(|&helper| &self.unit[helper].body);
        let has_directives = has_directives || pragmas::check(helpers, false)?;
        found.kernel.has_team = has_directives && is_threaded;
        let has_openmp = has_directives && !is_threaded;
        match self.shared_scalar(&found.kernel) {
            Some(name) if is_threaded => Err(assigns_shared(name)),
            shared => Ok(ModelledRegion { has_openmp: has_openmp || shared.is_some(), ..found }),
        }
    }

    /// Models one thread's chunk of a loop, which comes with its OpenMP directive.
    fn chunk(&self, statements: &[Stmt], live: &Liveness) -> Result<ModelledRegion, DeclineReason> {
        let chunk = Chunk::of(statements, &live.next, self.unit)?;
        let enclosing = self.enclosing.with(chunk.directive_at_site(), span_of(statements));
        let mut found = self.modelled(statements, live, &enclosing, Some(&chunk))?;
        if let Some(shared) = found.kernel.assigned.iter().map(|&it| &self.unit[it]).find(|it| enclosing.shares(it)) {
            return Err(assigns_shared(&shared.name));
        }
        found.kernel.worksharing = Some(chunk.worksharing(&self.enclosing)?);
        Ok(found)
    }

    fn modelled(
        &self,
        statements: &[Stmt],
        live: &Liveness,
        enclosing: &EnclosingConstructs,
        chunk: Option<&Chunk>,
    ) -> Result<ModelledRegion, DeclineReason> {
        let (unit, summary, span, assumed) = (self.unit, &self.summary, span_of(statements), self.assumed);
        let read_after = &chunk.map_or_else(|| live.next.clone(), |chunk| chunk.read_after(&live.next));
        let guessing = |rules: &Rules, origins: &[PointerOrigin], blocked: &[Span], assumed: &[Assumption]| {
            let site = RegionSite {
                unit,
                summary,
                statements,
                span,
                read_after,
                enclosing,
                chunk,
                rules,
                origins,
                assumed,
                blocked,
            };
            let is_new = unit.is_written_out(span) || site.is_straight_line() || self.too_new.borrow().contains(&span);
            if is_new && !rules.admit_second() {
                return Err(edition::too_new());
            }
            let ((kernel, exits), function) = (model(&site)?, self.function);
            let edition = if kernel.has_long_body { rules.edition().max(Edition::Second) } else { rules.edition() };
            let semantics = semantics::of(unit, &unit[function], statements, &kernel)?;
            let surroundings = Surroundings { live: live.clone(), enclosing: self.enclosing.clone() };
            Ok(ModelledRegion {
                function,
                ordinal: 0,
                edition,
                span,
                has_openmp: false,
                caller: None,
                kernel,
                exits,
                semantics,
                surroundings,
            })
        };
        let attempt = |rules: &Rules, origins: &[PointerOrigin]| guessing(rules, origins, &[], assumed);
        let (first, second) = (Rules::of(Edition::First), Rules::of(self.edition.max(Edition::Second)));
        let starts_first = assumed.is_empty() && self.edition < Edition::Third;
        let earliest = if starts_first { attempt(&first, &[]) } else { attempt(&second, &[]) };
        let found = match earliest {
            Ok(found) if found.edition > self.edition => return Err(edition::too_new()),
            found if self.edition == Edition::First => return found,
            Ok(found) if first.can_be_refined() => attempt(&second, &[]).or(Ok(found)),
            Err(_) if first.mattered() => {
                self.too_new.borrow_mut().insert(span);
                attempt(&second, &[])
            }
            found => found,
        };
        let mut origins =
            if chunk.is_none() { pointer_origins::of(unit, &unit[self.function], statements) } else { Vec::new() };
        if let Ok(found) = &found {
            origins = pointer_origins::overlapping(origins, &found.kernel, unit);
        }
        let mut blocked = if chunk.is_none() && self.edition < Edition::Third {
            hand_blocking::candidates(statements, unit)
        } else {
            Vec::new()
        };
        while !blocked.is_empty() {
            match guessing(&second, &origins, &blocked, assumed) {
                Ok(found) => return Ok(found),
                Err(DeclineReason { span: Some(span), .. }) if blocked.contains(&span) => {
                    blocked.retain(|it| *it != span)
                }
                Err(_) => break,
            }
        }
        let found = if origins.is_empty() { found } else { attempt(&second, &origins).or(found) }?;
        let assumed = found.kernel.equal_strides().map(|equality| [assumed, &[equality]].concat());
        Ok(assumed.and_then(|assumed| guessing(&second, &origins, &[], &assumed).ok()).unwrap_or(found))
    }

    /// A scalar that the kernel assigns and threads share. The tuned code works on a copy, and storing that back could
    /// undo another thread's store.
    fn shared_scalar(&self, kernel: &Kernel) -> Option<&str> {
        let assigned = kernel.assigned.iter().map(|&variable| &self.unit[variable]);
        let shared = assigned.filter(|variable| self.enclosing.has_team() && self.enclosing.shares(variable));
        let in_memory = || kernel.arrays.iter().filter(|array| array.written && array.memory().is_some());
        shared.map(|it| it.name.as_str()).find(|&name| in_memory().any(|it| variable_of(&it.name) == Some(name)))
    }

    /// Records a declined nest. The loops of one nest often fail for the same reason, which is given once.
    fn decline(&mut self, DeclineReason { span, cause, help, is_of_called_nest, .. }: DeclineReason, nest: &Stmt) {
        let location = self.unit.locate(span.unwrap_or(nest.span));
        let declined = Declined { function: self.unit[self.function].name.clone(), location, cause, help };
        let is_repeat =
            |last: &Declined| last.cause == declined.cause && (span.is_none() || last.location == declined.location);
        if !(encloses(self.last_declined, nest.span) && self.declined.last().is_some_and(is_repeat)) {
            self.last_declined = nest.span;
            self.of_called_nests.extend(is_of_called_nest.then_some((self.declined.len(), nest.span)));
            self.declined.push(declined);
        }
    }
}

/// The variable that an array's name starts from.
fn variable_of(name: &str) -> Option<&str> {
    words(name).find(|word| !COMPLEX_PARTS.contains(word))
}

fn assigns_shared(name: &str) -> DeclineReason {
    DeclineReason::new(format!("the nest assigns `{name}`, which OpenMP's threads share"))
        .help("if each thread needs its own, name it in a `private` or `reduction` clause")
}

pub fn span_of(statements: &[Stmt]) -> Span {
    let (first, last) = statements.first().zip(statements.last()).expect("a region has a statement");
    Span { start: first.span.start, end: last.span.end }
}
