//! What the rules need to know of one loop body: how long its loops are, and how its references move with them.

use std::collections::BTreeSet;

use nestune_transform::geometry::Var;
use nestune_transform::model::{Action, ArrayId, Element, Index, Kernel, Op, Value};
use nestune_transform::recipe::{LoopName, array_word};
use nestune_transform::schedule::{Origin, Schedule, Site, UnrollFactor, sites};
use nestune_transform::settings::Reordering;
use nestune_transform::{Region, Settings};

use super::sizes::{Sizes, Trips};

/// A loop with a fixed length up to this is best written out in full.
pub(super) const LONGEST_WRITTEN_OUT: u32 = 16;
/// A loop whose length depends on the data waits for its own results, so it may gain from this many registers of lanes.
const WAITING_REGISTERS: u32 = 4;

#[derive(Clone)]
pub(super) struct Body {
    /// The statement by which recipes name its loops.
    pub statement: usize,
    pub statements: Vec<usize>,
    /// Those that steps on its loops can change.
    pub reach: Vec<usize>,
    /// The innermost loops, which the rules may rearrange. Rules know them by their places here.
    pub loops: Vec<Loop>,
    /// Of one iteration.
    pub operations: usize,
    /// Its iterations, times the operations and accesses of each.
    pub weight: f64,
    pub references: Vec<Reference>,
    /// The most that could be of use.
    pub most_lanes: u32,
    /// It calls a function of libm that the arithmetic allows a vector to approximate.
    pub may_approximate: bool,
    /// Whether a loop around its own is a vector loop.
    pub is_in_vector: bool,
}

#[derive(Clone)]
pub(super) struct Loop {
    pub name: LoopName,
    pub var: Var,
    /// How many loops over its tiles there are already.
    pub tile_levels: u32,
    pub trips: Trips,
    /// The body's result stands still in it.
    pub reduces: bool,
    /// An iteration waits for an earlier one.
    pub recurs: bool,
}

#[derive(Clone)]
pub(super) struct Reference {
    /// As recipes name it; a temporary has no name there.
    pub word: Option<String>,
    pub writes: bool,
    pub bytes: f64,
    /// For each loop, by how many elements it moves. Infinite between the rows of a table.
    steps: Vec<f64>,
    /// In elements.
    pub row_length: Option<f64>,
}

impl Reference {
    pub(super) fn moves_with(&self, at: usize) -> bool {
        self.steps[at] != 0.0
    }

    /// A temporary is laid out to suit its loops.
    pub(super) fn is_contiguous_in(&self, at: usize) -> bool {
        self.moves_with(at) && (self.word.is_none() || self.steps[at] == 1.0)
    }

    pub(super) fn crosses_rows_in(&self, at: usize) -> bool {
        self.moves_with(at) && !self.is_contiguous_in(at)
    }
}

impl Trips {
    /// The loop's length, if it can be written out.
    pub(super) fn short_length(self) -> Option<u32> {
        self.fixed.filter(|length| (2..=LONGEST_WRITTEN_OUT).contains(length))
    }
}

impl Loop {
    /// The name that it gets after so many more tilings.
    pub(super) fn tiles(&self, tilings: u32) -> LoopName {
        LoopName { level: self.tile_levels + tilings, ..self.name.clone() }
    }
}

/// The region, and the call for which its space is made.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub region: &'a Region,
    pub sizes: &'a Sizes,
    pub settings: Settings,
}

impl Subject<'_> {
    /// Of the bodies of some statements that have loops to themselves, apart from the statements that are `done`.
    pub(super) fn heaviest(self, schedule: &Schedule, statements: &[usize], done: &[usize]) -> Option<Body> {
        let mut all = sites(&schedule.body);
        all.retain(|site| {
            statements.contains(&site.leaf.statement) && !self.region.kernel().is_dead(site.leaf.statement)
        });
        let mut bodies: Vec<Vec<&Site>> = Vec::new();
        for site in &all {
            let holder = |site: &Site| site.path[..site.loops.len()].to_vec();
            match bodies.iter_mut().find(|body| holder(body[0]) == holder(site)) {
                Some(body) => body.push(site),
                None => bodies.push(vec![site]),
            }
        }
        let bodies = bodies.iter().filter_map(|body| {
            let site = body[0];
            let others = all.iter().filter(|other| done.contains(&other.leaf.statement));
            let taken = others.map(|other| other.shared_depth(site)).max().unwrap_or(0);
            let changed =
                site.loops.iter().rposition(|head| head.origin != Origin::Source || head.unroll != UnrollFactor::PLAIN);
            self.body(schedule, body, taken.max(changed.map_or(0, |depth| depth + 1)))
        });
        bodies.min_by(|a, b| b.weight.total_cmp(&a.weight))
    }

    /// `body` is the statements of one innermost loop, whose first `fixed` loops are not the rules' to change.
    pub(super) fn body(self, schedule: &Schedule, body: &[&Site], fixed: usize) -> Option<Body> {
        let Self { region, sizes, settings } = self;
        let (kernel, site) = (region.kernel(), body.first()?);
        let (heads, trips) = (site.loops.get(fixed..)?, sizes.trips(site));
        let innermost = heads.last()?.var;
        let usual = |site: &&Site| site.leaf.action(kernel).without_last_values(innermost, kernel);
        let actions: Vec<Action> = body.iter().map(usual).collect();
        let vars: Vec<Var> = heads.iter().map(|head| head.var).collect();
        let is_inside = |statement: usize| body.iter().any(|site| site.leaf.statement == statement);
        let crossing = region.dependence_sets().iter().filter(|d| is_inside(d.source.0) != is_inside(d.sink.0));
        let shared: BTreeSet<ArrayId> = crossing.map(|dependence| dependence.source.1.array).collect();
        // A scalar that is private to one iteration of this body lives in a register.
        let is_stored = |element: &&Element| {
            kernel[element.array].memory().is_some() || !element.mentions(innermost) || shared.contains(&element.array)
        };

        let mut elements: Vec<(&Element, bool)> = Vec::new();
        for action in &actions {
            let uses = action.reads().map(|read| (read, false)).chain(action.writes().map(|target| (target, true)));
            elements.extend(uses.filter(|(element, _)| is_stored(element)));
        }
        let result = elements.iter().rfind(|(_, writes)| *writes).map(|(element, _)| *element);
        elements.sort();
        elements.dedup();

        let within = || region.dependence_sets().iter().filter(|d| is_inside(d.source.0) && is_inside(d.sink.0));
        let loops = heads.iter().zip(&trips[fixed..]).map(|(head, &trips)| Loop {
            name: head.name.clone(),
            var: head.var,
            tile_levels: tile_levels(site, &head.name),
            trips,
            reduces: result.is_some_and(|result| !result.mentions(head.var)),
            recurs: within()
                .any(|dependence| dependence.carrier.is_some_and(|carrier| counts(body, carrier, head.var))),
        });
        let moving = elements.iter().filter(|(element, _)| vars.iter().any(|&var| element.mentions(var)));
        let narrowest = moving.map(|(element, _)| kernel.model.bytes(kernel[element.array].element)).min();
        let waits = actions.iter().flat_map(Action::flattened).any(|action| matches!(action, Action::Repeat(_)));
        let register = settings.isa.vector_bytes() as u32;
        let values = || actions.iter().flat_map(Action::values);
        let operations = values().filter(|value| !matches!(value.op, Op::Load(_) | Op::Input(_))).count();
        let inside = sites(&schedule.body).into_iter().filter(|other| other.shared_depth(site) > fixed);
        Some(Body {
            statement: site.leaf.statement,
            statements: body.iter().map(|site| site.leaf.statement).collect(),
            reach: inside.map(|other| other.leaf.statement).collect(),
            loops: loops.collect(),
            operations,
            weight: sizes.iterations(site.leaf.statement) * (operations + elements.len()) as f64,
            most_lanes: (register * if waits { WAITING_REGISTERS } else { 1 } / narrowest.unwrap_or(8)).min(register),
            may_approximate: region.freedom(settings.fp).reorders == Reordering::All && values().any(has_formula),
            is_in_vector: site.loops[..fixed].iter().any(|head| head.unroll.is_vector()),
            references: elements.iter().map(|&it| reference(it, &vars, kernel, schedule, sizes)).collect(),
        })
    }
}

impl Body {
    /// The sums that it keeps while a reducing loop runs.
    pub(super) fn results(&self) -> usize {
        self.references.iter().filter(|reference| reference.writes).count().max(1)
    }
}

/// Whether a loop of the schedule is the source's loop over `counter`, or one that this has been fused into.
fn counts(body: &[&Site], counter: Var, var: Var) -> bool {
    let mut values = body.iter().flat_map(|site| &site.leaf.counters);
    counter == var || values.any(|(own, value)| *own == counter && value.terms() == [(var, 1)])
}

fn has_formula(value: &Value) -> bool {
    let names = ["exp", "log", "tanh", "sin", "cos", "pow"];
    matches!(value.op, Op::Call(name, _) if names.contains(&name.trim_end_matches('f')))
}

fn tile_levels(site: &Site, name: &LoopName) -> u32 {
    site.loops.iter().filter(|head| head.name.counter == name.counter).map(|head| head.name.level).max().unwrap_or(0)
}

fn reference(
    (element, writes): (&Element, bool),
    vars: &[Var],
    kernel: &Kernel,
    schedule: &Schedule,
    sizes: &Sizes,
) -> Reference {
    let array = &kernel[element.array];
    let members = array.member_dims().filter(|_| schedule.deinterleaved.contains(&element.array));
    let row = array.dims.len().saturating_sub(1 + members.unwrap_or(0));
    let stride = |at: usize| match array.memory() {
        Some(_) if members.is_none() && !array.dims[at].is_table => sizes.of(&array.dims[at].stride).abs(),
        _ if at == row && !array.dims[at].is_table => 1.0,
        _ => f64::INFINITY,
    };
    let slope = |subscript: &Index, var: Var| subscript.slope(var).map_or(f64::INFINITY, |it| sizes.of(&it).abs());
    let step = |&var: &Var| {
        let moving = element.subscripts.iter().enumerate().filter(|(_, subscript)| subscript.mentions(var));
        moving.map(|(at, subscript)| (slope(subscript, var) * stride(at)).max(0.0)).sum()
    };
    let word = (array.is_bulk_data() && !kernel.is_private_workspace(element.array)).then(|| array_word(&array.name));
    Reference {
        row_length: array.dims.len().checked_sub(2).map(stride).filter(|length| length.is_finite() && word.is_some()),
        word,
        writes,
        bytes: kernel.model.bytes(array.element).into(),
        steps: vars.iter().map(step).collect(),
    }
}
