//! One loop body in numbers: how long its loops are, how its references move with them, and how much it computes.

use std::collections::BTreeSet;

use nestune_transform::ast::BinaryOp;
use nestune_transform::geometry::Var;
use nestune_transform::model::{Action, ArrayId, Element, Index, Kernel, Op, Value};
use nestune_transform::recipe::{LoopName, array_word};
use nestune_transform::schedule::{Schedule, Site, lanes};
use nestune_transform::settings::{FpFreedom, Reordering};
use nestune_transform::{Region, Settings};

use super::sizes::{Sizes, Trips};

/// How far a subscript that comes from memory is taken to jump.
const INDIRECT_STEP: f64 = 16.0;
/// With so many loads, they alone decide a body's lanes.
const FILTER_LOADS: usize = 5;
/// The bytes within which every target shuffles cheaply.
const PIECE_BYTES: f64 = 16.0;

#[derive(Clone)]
pub(super) struct Profile {
    /// The statement by which recipes name the body's loops.
    pub statement: usize,
    /// The innermost loops, which a plan may rearrange. Plans know them by their places here.
    pub loops: Vec<Loop>,
    /// How often the body runs.
    pub iterations: f64,
    pub references: Vec<Reference>,
    /// For one iteration, counting a division as several.
    pub operations: f64,
    /// Of the widest type in it.
    pub lanes: u32,
    /// Of the narrowest type in it, or more if a loop whose length depends on the data waits for its own results.
    pub most_lanes: u32,
    /// Whether it is likely to gain from those.
    pub prefers_most_lanes: bool,
    /// A dependence leaves room for one vector of `lanes`, and no more.
    pub is_one_vector: bool,
    pub summing: Summing,
    pub has_floats: bool,
    /// It calls a function of libm that the arithmetic allows a vector to approximate.
    pub may_approximate: bool,
}

/// What vectorizing the innermost reducing loop can do for a body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Summing {
    Nothing,
    /// The lanes add in turn, but the other statements gain.
    InOrder,
    /// Each lane keeps a partial sum, or the result seldom changes.
    InParts,
}

#[derive(Clone)]
pub(super) struct Loop {
    pub name: LoopName,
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
    pub array: ArrayId,
    /// As recipes name it; a temporary has no name there.
    pub word: Option<String>,
    pub writes: bool,
    pub bytes: f64,
    pub dims: Vec<Dim>,
    /// Its strides do not depend on the call.
    pub is_fixed: bool,
}

#[derive(Clone, PartialEq)]
pub(super) struct Dim {
    /// In elements. Infinite between the rows of a table.
    pub stride: f64,
    /// By how much each loop moves the subscript.
    pub slopes: Vec<f64>,
}

impl Reference {
    pub(super) fn moves_with(&self, at: usize) -> bool {
        self.dims.iter().any(|dim| dim.slopes[at] != 0.0)
    }

    /// As it is in a copy that has so many of the last dimensions before the one along a row.
    fn deinterleaved(mut self, members: usize) -> Self {
        let row = self.dims.len() - 1 - members;
        self.dims[row..].iter_mut().for_each(|dim| dim.stride = f64::INFINITY);
        self.dims[row].stride = 1.0;
        self.dims[row..].rotate_left(1);
        self
    }

    /// A temporary is laid out to suit the vector loop.
    pub(super) fn is_contiguous_in(&self, at: usize) -> bool {
        let moving = self.dims.iter().filter(|dim| dim.slopes[at] != 0.0);
        self.word.is_none() || moving.map(|dim| dim.slopes[at] * dim.stride).sum::<f64>() == 1.0
    }

    /// If its lanes move by dense accesses, together with their neighbours among `all`, the rounds of shuffles.
    pub(super) fn shuffles_in(&self, at: usize, all: &[Self]) -> Option<f64> {
        let moving = self.dims.iter().filter(|dim| dim.slopes[at] != 0.0);
        let step: f64 = moving.map(|dim| dim.slopes[at] * dim.stride).sum();
        let neighbours =
            all.iter().filter(|other| other.writes == self.writes && other.dims == self.dims).count() as f64;
        let members = step.min(PIECE_BYTES / self.bytes);
        let needed = members / if self.writes { 1.0 } else { 4.0 };
        (self.is_fixed && step > 1.0 && neighbours >= needed).then(|| members.log2())
    }

    /// If its stride is not fixed, but each lane loads it together with its neighbours among `all`, how many those are.
    pub(super) fn gathered_with(&self, all: &[Self]) -> Option<f64> {
        let neighbours = all.iter().filter(|other| other.dims == self.dims && other.array == self.array);
        let (count, is_read_only) = (neighbours.clone().count() as f64, neighbours.clone().all(|it| !it.writes));
        (!self.is_fixed && is_read_only && count > 1.0 && count * self.bytes >= PIECE_BYTES / 2.0).then_some(count)
    }

    /// In elements.
    pub(super) fn row_length(&self) -> Option<f64> {
        self.dims.iter().rev().nth(1).map(|dim| dim.stride).filter(|stride| stride.is_finite() && self.word.is_some())
    }
}

impl Profile {
    /// `body` is the statements of one innermost loop, whose first `fixed` loops are not the plan's to change.
    pub(super) fn new(
        region: &Region,
        schedule: &Schedule,
        body: &[&Site],
        fixed: usize,
        sizes: &Sizes,
        settings: Settings,
    ) -> Option<Self> {
        let kernel = region.kernel();
        let site = body.first()?;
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
            tile_levels: tile_levels(site, &head.name),
            trips,
            reduces: result.is_some_and(|result| !result.mentions(head.var)),
            recurs: within()
                .any(|dependence| dependence.carrier.is_some_and(|carrier| counts(body, carrier, head.var))),
        });
        let reference = |(element, writes): (&Element, bool)| {
            let reference = reference(element, writes, &vars, kernel, sizes);
            let members =
                kernel[element.array].member_dims().filter(|_| schedule.deinterleaved.contains(&element.array));
            members.map_or(reference.clone(), |members| reference.deinterleaved(members))
        };
        let lanes = vars.iter().map(|&var| lanes(&actions, var, kernel, settings)).min()?;
        let moving = elements.iter().filter(|(element, _)| vars.iter().any(|&var| element.mentions(var)));
        // A load that spans several registers takes twice the instructions, which a narrower store cannot repay.
        let is_filter = moving.clone().filter(|(_, writes)| !writes).count() >= FILTER_LOADS;
        let deciding = moving.filter(|(_, writes)| !(is_filter && *writes));
        let narrowest = deciding.map(|(element, _)| kernel.model.bytes(kernel[element.array].element)).min();
        let waits = actions.iter().flat_map(Action::flattened).any(|action| matches!(action, Action::Repeat(_)));
        let values = || actions.iter().flat_map(Action::values);
        let has_floats = values().any(|value| value.ty.is_float());
        let register = settings.isa.vector_bytes() as u32;
        let most_lanes =
            if waits { (4 * lanes).min(register) } else { narrowest.map_or(lanes, |bytes| register / bytes) };
        Some(Self {
            statement: site.leaf.statement,
            loops: loops.collect(),
            iterations: sizes.iterations(site.leaf.statement),
            references: elements.into_iter().map(reference).collect(),
            operations: actions.iter().flat_map(Action::values).map(operations).sum(),
            summing: summing(&actions, innermost, region.freedom(settings.fp)),
            lanes,
            most_lanes: most_lanes.max(lanes),
            prefers_most_lanes: waits || !has_floats,
            is_one_vector: false,
            has_floats,
            may_approximate: region.freedom(settings.fp).reorders == Reordering::All && values().any(has_formula),
        })
    }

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

fn summing(actions: &[Action], innermost: Var, freedom: FpFreedom) -> Summing {
    let sums: Vec<_> =
        actions.iter().filter_map(Action::as_reduction).filter(|sum| !sum.target.mentions(innermost)).collect();
    // Such a statement is tested for all lanes at once.
    let is_conditional = |action: &Action| match action {
        Action::If(_, _, otherwise) => otherwise.is_empty(),
        Action::Assign(_, value) => matches!(value.op, Op::Select(..)) && action.as_reduction().is_some(),
        _ => false,
    };
    let carries = |action: &&Action| action.writes().any(|target| !target.mentions(innermost));
    match sums.len() {
        _ if actions.iter().any(|it| carries(&it)) && actions.iter().filter(carries).all(is_conditional) => {
            Summing::InParts
        }
        0 => Summing::Nothing,
        _ if sums.iter().all(|sum| sum.may_reorder(freedom)) => Summing::InParts,
        count if count < actions.len() => Summing::InOrder,
        _ => Summing::Nothing,
    }
}

fn has_formula(value: &Value) -> bool {
    let names = ["exp", "log", "tanh", "sin", "cos", "pow"];
    matches!(value.op, Op::Call(name, _) if names.contains(&name.trim_end_matches('f')))
}

fn tile_levels(site: &Site, name: &LoopName) -> u32 {
    site.loops.iter().filter(|head| head.name.counter == name.counter).map(|head| head.name.level).max().unwrap_or(0)
}

fn reference(element: &Element, writes: bool, vars: &[Var], kernel: &Kernel, sizes: &Sizes) -> Reference {
    let array = &kernel[element.array];
    let slope = |subscript: &Index, var: Var| match subscript.slope(var) {
        _ if !subscript.mentions(var) => 0.0,
        Some(slope) => sizes.of(&slope).abs(),
        None if subscript.data().next().is_some() => INDIRECT_STEP,
        None => 1.0,
    };
    let dims = array.dims.iter().zip(&element.subscripts).enumerate().map(|(at, (dim, subscript))| Dim {
        stride: match array.memory() {
            Some(_) if !dim.is_table => sizes.of(&dim.stride).abs(),
            None if at + 1 == array.dims.len() => 1.0,
            _ => f64::INFINITY,
        },
        slopes: vars.iter().map(|&var| slope(subscript, var)).collect(),
    });
    Reference {
        array: element.array,
        word: (array.is_bulk_data() && !kernel.is_private_workspace(element.array)).then(|| array_word(&array.name)),
        writes,
        bytes: kernel.model.bytes(array.element).into(),
        dims: dims.collect(),
        is_fixed: array.dims.iter().zip(&element.subscripts).all(|(dim, subscript)| {
            let is_fixed = |&var| subscript.slope(var).is_some_and(|slope| slope.as_constant().is_some());
            vars.iter().all(is_fixed)
                && (dim.stride.as_constant().is_some() || !subscript.mentions(vars[vars.len() - 1]))
        }),
    }
}

fn operations(value: &Value) -> f64 {
    match &value.op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | Op::Call(..) => 8.0,
        Op::Binary(..) | Op::Unary(..) | Op::Select(..) | Op::Convert(_) => 1.0,
        _ => 0.0,
    }
}
