//! The one legality check: every dependence still runs from its source to its sink.
//!
//! Iterations of a lockstep loop that are closer than its width may share a group, and then the loops inside order
//! them. They may also fall in different groups, or be run one by one, so they must be in order both ways.
//! In a split loop they are noted as hazards instead, and the back end keeps them in different groups.

use super::error::{AccessInstance, LegalityError, Witness};
use super::recomputation::{SharedStore, in_same_iteration, pairs_apart};
use super::{Hazard, Schedule, Site, sites};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Action, ArrayId, Dependence, DependenceKind, Element, Kernel};

/// Why a schedule is illegal.
pub(super) enum Flaw<'a> {
    Reversed(Box<Violation<'a>>),
    NotRecomputed(Box<Violation<'a>>),
    SharedStore(SharedStore),
}

impl Flaw<'_> {
    pub(super) fn explained(&self, kernel: &Kernel) -> LegalityError {
        match self {
            Self::Reversed(violation) => LegalityError::Reverses(Box::new(violation.witness(kernel))),
            Self::NotRecomputed(violation) => LegalityError::NotRecomputed(Box::new(violation.witness(kernel))),
            &Self::SharedStore(SharedStore { statement, array }) => {
                LegalityError::SharedStore { statement, array: kernel[array].name.clone() }
            }
        }
    }
}

/// A dependence that a schedule would break.
pub(super) struct Violation<'a> {
    dependence: &'a Dependence,
    /// The source program's counters in terms of the schedule's variables, for the dependence's source and for its
    /// sink.
    counters: [Vec<(Var, Affine)>; 2],
    /// The pairs of iterations that are out of order.
    pairs: Polyhedron,
}

/// What separates two iterations that no loop so far has put in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Separation {
    Nothing,
    Lanes,
    Copies,
}

pub(super) fn check<'a>(
    schedule: &Schedule,
    kernel: &Kernel,
    dependences: impl IntoIterator<Item = &'a Dependence>,
) -> Result<Vec<Hazard>, Flaw<'a>> {
    let mut hazards = Vec::new();
    let mut sites = sites(&schedule.body);
    sites.sort_by_key(|site| site.leaf.statement);
    let private = schedule.private_arrays(kernel, &sites).map_err(Flaw::SharedStore)?;
    for dependence in dependences {
        let (source, sink) = (&sites[dependence.source.0], &sites[dependence.sink.0]);
        let violation = |pairs| {
            Box::new(Violation { dependence, counters: [source, sink].map(|site| site.leaf.counters.clone()), pairs })
        };
        // Each iteration of the loops that a folded array passes nothing along has storage of its own.
        let is_private = |depth: usize| {
            dependence.carrier.is_some_and(|it| kernel.statements[dependence.source.0].loops[..depth].contains(&it))
        };
        let causes = || {
            dependence
                .causes
                .iter()
                .filter(|(array, _)| !schedule.folds.get(array).is_some_and(|&depth| is_private(depth)))
        };
        let private_depth = |(array, _): &(ArrayId, DependenceKind)| private.get(array).copied().unwrap_or(0);
        let Some(within) = causes().map(private_depth).min() else { continue };
        let flows_within = causes()
            .filter(|(_, kind)| *kind == DependenceKind::Flow)
            .map(private_depth)
            .max()
            .filter(|&depth| depth > 0);
        if let Some(pairs) = flows_within.and_then(|depth| pairs_apart(source, sink, &dependence.pairs, depth)) {
            return Err(Flaw::NotRecomputed(violation(pairs)));
        }
        let shared = source.shared_depth(sink);
        let carrier = source.loops[..shared].iter().position(|head| Some(head.var) == dependence.carrier);
        let is_still_carried = |depth| [source, sink].iter().all(|site| is_untouched(site, depth, kernel));
        if shared == 0 && source.path < sink.path || carrier.is_some_and(is_still_carried) {
            continue;
        }
        // One vector assignment loads all its lanes before it stores any, and scatters them in order.
        let loads_first =
            dependence.kind == DependenceKind::Anti && kernel.statements[dependence.source.0].loads_first(kernel);
        let scatters = dependence.kind == DependenceKind::Output
            && matches!(&kernel.statements[dependence.source.0].action, Action::Assign(it, _) if it.data().next().is_some());
        let lanes_keep_order = loads_first || scatters || updates_lane_by_lane(source, kernel, dependence);
        let pairs = in_same_iteration(source.leaf.pairs_with(sink.leaf, &dependence.pairs), source, within);
        let commutes = dependence.commutes && within == 0;
        if let Some(pairs) = (OrderCheck { source, sink, shared, lanes_keep_order, commutes, hazards: &mut hazards })
            .out_of_order(0, pairs, Separation::Nothing)
        {
            return Err(Flaw::Reversed(violation(pairs)));
        }
    }
    Ok(hazards)
}

/// Whether a statement's loops down to `depth` are as the source has them.
fn is_untouched(site: &Site, depth: usize, kernel: &Kernel) -> bool {
    let source = &kernel.statements[site.leaf.statement].loops;
    site.loops[..=depth].iter().enumerate().all(|(at, head)| {
        source.get(at) == Some(&head.var)
            && site.leaf.counter(head.var) == Some(head.var.into())
            && head.unroll.width() == 1
            && head.threads == 1
    })
}

/// Whether all lanes write one element, as they do in a reduction, and so take turns with the statement.
fn updates_lane_by_lane(site: &Site, kernel: &Kernel, dependence: &Dependence) -> bool {
    let Some(vector) = site.loops.iter().find(|head| head.unroll.is_vector()) else { return false };
    let stands_still = |element: &Element| {
        let moves = |(counter, value): &(Var, Affine)| value.mentions(vector.var) && element.mentions(*counter);
        !site.leaf.counters.iter().any(moves)
    };
    let reduction = kernel.statements[site.leaf.statement].action.as_reduction();
    reduction.is_some_and(|reduction| stands_still(reduction.target))
        || [&dependence.source.1, &dependence.sink.1].iter().all(|it| stands_still(it) && it.data().next().is_none())
}

struct OrderCheck<'a> {
    source: &'a Site<'a>,
    sink: &'a Site<'a>,
    shared: usize,
    lanes_keep_order: bool,
    /// Whether a plain loop may run the sink first.
    commutes: bool,
    hazards: &'a mut Vec<Hazard>,
}

impl OrderCheck<'_> {
    /// Some pairs that run out of order, if any do, among the `pairs` that the loops outside `depth` have left
    /// unordered.
    fn out_of_order(&mut self, depth: usize, pairs: Polyhedron, separation: Separation) -> Option<Polyhedron> {
        if pairs.is_empty() {
            return None;
        }
        if depth == self.shared {
            let in_order = match self.source.path.cmp(&self.sink.path) {
                std::cmp::Ordering::Equal => separation != Separation::Lanes || self.lanes_keep_order,
                order => order.is_lt(),
            };
            return (!in_order).then_some(pairs);
        }
        let head = self.source.loops[depth];
        let distance = Affine::from(head.var.other()) - head.var;
        let backwards = pairs.with(distance.negated());
        let is_serial = separation == Separation::Nothing && head.unroll.width() == 1 && head.threads == 1;
        if !(self.commutes && is_serial || backwards.is_empty()) {
            return Some(backwards);
        }
        if let Some(across) =
            (head.threads > 1).then(|| pairs.with(distance.clone() - 1)).filter(|across| !across.is_empty())
        {
            return Some(across);
        }
        let width = i64::from(head.unroll.width());
        if width > 1 {
            let close = pairs.with_all([distance.clone() - 1, -distance.clone() + (width - 1)]);
            let here = if head.unroll.is_vector() { Separation::Lanes } else { Separation::Copies };
            if head.is_split {
                self.note_hazard(depth, &close);
            } else if let Some(pairs) = self.out_of_order(depth + 1, close, separation.max(here)) {
                return Some(pairs);
            }
        }
        self.out_of_order(depth + 1, pairs.with_zero(distance), separation)
    }

    fn note_hazard(&mut self, depth: usize, close: &Polyhedron) {
        if close.is_empty() {
            return;
        }
        let loops = &self.source.loops[..=depth];
        let is_kept = |var: Var| var.is_param() || var == Var::Query || loops.iter().any(|head| head.var == var);
        let pairs = close.with_zero(Affine::from(loops[depth].var.other()) - Var::Query).projection(&is_kept);
        let hazard = Hazard { path: self.source.path[..=depth].to_vec(), pairs };
        if !self.hazards.contains(&hazard) {
            self.hazards.push(hazard);
        }
    }
}

impl Violation<'_> {
    fn witness(&self, kernel: &Kernel) -> Witness {
        let Dependence { kind, source, sink, .. } = self.dependence;
        let point = self.pairs.sample();
        let iteration = |statement: usize, counters: &[(Var, Affine)], is_sink: bool| {
            let Some(point) = &point else { return format!("S{}", statement + 1) };
            let sampled =
                |var: Var| point.iter().find(|(known, _)| *known == var).map_or(0.0, |(_, value)| *value as f64);
            kernel.describe_iteration(statement, &|var| {
                let value =
                    counters.iter().find(|(counter, _)| *counter == var).map_or(var.into(), |(_, value)| value.clone());
                (if is_sink { value.other() } else { value }).evaluate(&sampled) as i64
            })
        };
        Witness {
            kind: *kind,
            source: AccessInstance {
                iteration: iteration(source.0, &self.counters[0], false),
                element: kernel.describe_element(&source.1),
            },
            sink: AccessInstance {
                iteration: iteration(sink.0, &self.counters[1], true),
                element: kernel.describe_element(&sink.1),
            },
        }
    }
}
