//! The order in which a region's statements run: a tree of loops that steps rearrange and one check judges.
//!
//! Jamming and vectorizing are properties of a loop, not new loops: it takes several iterations in lockstep, and the
//! back end writes the narrower remainders.

mod blocks;
mod directions;
mod error;
mod fusion;
mod legality;
mod names;
mod recomputation;
mod rings;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use crate::front::InheritedOptions;
use crate::geometry::{Affine, Polyhedron, Var, with_query_budget};
use crate::model::{Action, ArrayId, Dependence, Element, Index, Kernel, LaneWidth, NARROW_WIDTHS, Nest, Retyping};
use crate::recipe::{Flags, LoopName, Step};
use crate::settings::{FpFreedom, Settings};
use crate::targets::NARROWEST_REGISTER;
pub use directions::directions;
pub use error::{LegalityError, ScheduleError, StepError, Witness};
pub(crate) use recomputation::in_same_iteration;

/// The number of isl queries allowed for one recipe, beyond those that each dependence brings.
const QUERY_BUDGET: u64 = 20_000;
const QUERY_BUDGET_PER_DEPENDENCE: u64 = 200;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub body: Vec<Node>,
    pub pads: Vec<(ArrayId, u32)>,
    /// The arrays that are folded, each with its [`Kernel::intermediate_depth`].
    pub folds: BTreeMap<ArrayId, usize>,
    pub deinterleaved: BTreeSet<ArrayId>,
    pub options: Options,
    /// The hazards of split loops, which the legality check finds.
    pub hazards: Vec<Hazard>,
    /// The number of loop variables in use, which is also the next free one.
    pub loop_vars: u32,
    /// Whether the tree is of the kernel as it was written, since the steps need none of the enabling rewrites.
    pub(crate) is_as_written: bool,
    focus: Option<usize>,
}

/// What the steps say of the region as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The limit on scratch memory, in bytes.
    pub most_scratch: Option<u64>,
    pub(crate) least_iterations: u64,
    /// The least percentage of iterations that must pass the source's skip condition for this version to run.
    pub least_density: Option<u32>,
    pub is_exact: bool,
    pub(crate) is_autovectorized: bool,
    pub(crate) vectorizes_searches: bool,
    pub(crate) approximates: bool,
    pub(crate) factor_limit: Option<u32>,
    pub flags: Flags,
    /// The most freedom that any floating-point mode gives the region. It comes from the source, as `inherited` does.
    pub freedom: FpFreedom,
    pub inherited: InheritedOptions,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    Loop(LoopHeader, Vec<Node>),
    Leaf(Leaf),
}

/// A loop without its body. Its bounds are whatever the leaves inside need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopHeader {
    pub var: Var,
    pub name: LoopName,
    pub origin: Origin,
    pub unroll: UnrollFactor,
    /// How many of the loop's iterations may run at once, in no order.
    pub threads: u32,
    /// Whether iterations that depend on each other are kept in different lockstep groups.
    pub(crate) is_split: bool,
    pub(crate) is_aligned: bool,
    /// The prefetch distance, in iterations.
    pub prefetch: Option<u32>,
    pub packs: Vec<Pack>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Source,
    /// The loop counts the tiles of the loop with this variable.
    Tiles(Var),
    Block,
}

/// Iterations of a split loop that depend on each other, and are close enough to share a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// The path to the split loop, as in [`Site::path`].
    pub path: Vec<usize>,
    /// The pairs of iterations, over the earlier one's variables for the split loop and the loops around it, with
    /// [`Var::Query`] for the later one.
    pub pairs: Polyhedron,
}

impl LoopHeader {
    fn plain(var: Var, name: LoopName, origin: Origin) -> Self {
        Self {
            var,
            name,
            origin,
            unroll: UnrollFactor::PLAIN,
            threads: 1,
            is_split: false,
            is_aligned: false,
            prefetch: None,
            packs: Vec::new(),
        }
    }
}

/// How many iterations a loop takes at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnrollFactor {
    /// Iterations run one after another, with the body written this many times.
    Unrolled(u32),
    /// `copies * lanes` iterations go through the body together, statement by statement.
    Lockstep { copies: u32, lanes: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pack {
    pub array: ArrayId,
    /// If set, only the reads that move with this loop are packed.
    pub along: Option<Var>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub statement: usize,
    /// The statement's iterations, over the variables of the loops around the leaf.
    pub domain: Polyhedron,
    /// The source's counters, in terms of the variables of the loops around the leaf.
    pub counters: Vec<(Var, Affine)>,
    /// The loops over blocks in several of which one iteration may run.
    pub recomputed_in: Vec<Var>,
}

impl UnrollFactor {
    pub const PLAIN: Self = Self::Unrolled(1);

    /// How many iterations can be under way at once.
    pub fn width(self) -> u32 {
        match self {
            Self::Unrolled(_) => 1,
            Self::Lockstep { copies, lanes } => copies * lanes,
        }
    }

    pub fn lanes(self) -> u32 {
        if let Self::Lockstep { lanes, .. } = self { lanes } else { 1 }
    }

    pub fn is_vector(self) -> bool {
        self.lanes() > 1
    }
}

impl Pack {
    pub fn covers(&self, read: &Element) -> bool {
        read.array == self.array && self.along.is_none_or(|var| read.mentions(var))
    }
}

impl Leaf {
    pub(crate) fn counter(&self, var: Var) -> Option<Affine> {
        self.counters.iter().find(|(counter, _)| *counter == var).map(|(_, value)| value.clone())
    }

    /// The leaf's action, in terms of the schedule's variables.
    pub fn action(&self, kernel: &Kernel) -> Action {
        kernel.statements[self.statement].action.substitute(&|var| self.counter(var).as_ref().map(Index::from))
    }

    /// Translates pairs of the source's iterations into pairs of this leaf's and, in [`Var::other`], of `sink`'s.
    pub(crate) fn pairs_with(&self, sink: &Self, pairs: &Polyhedron) -> Polyhedron {
        let value = |var| match var {
            Var::OtherLoop(counter) => sink.counter(Var::Loop(counter)).as_ref().map(Affine::other),
            _ => self.counter(var),
        };
        pairs.map(|constraint| constraint.substitute(&value)).and(&self.domain).and(&sink.domain.map(Affine::other))
    }
}

/// A leaf with the loops around it, outermost first.
#[derive(Clone)]
pub struct Site<'a> {
    pub leaf: &'a Leaf,
    pub loops: Vec<&'a LoopHeader>,
    /// The place of each enclosing loop, and then of the leaf, in the body that holds it.
    pub path: Vec<usize>,
}

impl Site<'_> {
    pub fn shared_depth(&self, other: &Self) -> usize {
        self.path.iter().zip(&other.path).take_while(|(a, b)| a == b).count().min(self.loops.len())
    }
}

/// Every leaf under `nodes`, in order.
pub fn sites(nodes: &[Node]) -> Vec<Site<'_>> {
    let mut all = Vec::new();
    for (place, node) in nodes.iter().enumerate() {
        match node {
            Node::Leaf(leaf) => all.push(Site { leaf, loops: Vec::new(), path: vec![place] }),
            Node::Loop(head, body) => all.extend(sites(body).into_iter().map(|mut site| {
                site.loops.insert(0, head);
                site.path.insert(0, place);
                site
            })),
        }
    }
    all
}

impl Schedule {
    /// The schedule that keeps the source's order.
    pub fn of(kernel: &Kernel) -> Self {
        let body = kernel.body.iter().map(|nest| node(nest, kernel, &mut Vec::new())).collect();
        Self {
            body,
            pads: Vec::new(),
            folds: BTreeMap::new(),
            deinterleaved: BTreeSet::new(),
            options: Options {
                most_scratch: None,
                least_iterations: 0,
                least_density: None,
                is_exact: false,
                is_autovectorized: false,
                vectorizes_searches: false,
                approximates: false,
                factor_limit: None,
                flags: Flags::default(),
                freedom: FpFreedom::FULL,
                inherited: InheritedOptions::default(),
            },
            hazards: Vec::new(),
            loop_vars: kernel.counters.len() as u32,
            is_as_written: false,
            focus: None,
        }
    }

    /// Applies the steps and checks the result. Only the final order has to be legal. An error names the step to blame.
    ///
    /// Steps that are legal for the kernel as it was written apply to that, and any others to the rewritten one.
    pub fn build(
        kernel: &Kernel,
        dependences: &[Dependence],
        steps: &[Step],
        settings: Settings,
    ) -> Result<Self, ScheduleError> {
        let rewritten = || Self::build_checked(kernel, dependences, steps, settings);
        let Some(written) = kernel.as_written() else { return rewritten() };
        let as_written = Self::build_checked(&written.kernel, &written.dependences, steps, settings);
        match as_written.map(|schedule| Self { is_as_written: true, ..schedule }) {
            Ok(schedule) if schedule.hazards.is_empty() => Ok(schedule),
            Ok(schedule) => Ok(rewritten().ok().filter(|it| it.hazards != schedule.hazards).unwrap_or(schedule)),
            // Steps may name a loop that only the source has.
            Err(illegal @ ScheduleError::Illegal { .. }) => match rewritten() {
                Err(ScheduleError::NotApplicable { .. }) => Err(illegal),
                other => other,
            },
            Err(_) => rewritten(),
        }
    }

    fn build_checked(
        kernel: &Kernel,
        dependences: &[Dependence],
        steps: &[Step],
        settings: Settings,
    ) -> Result<Self, ScheduleError> {
        let check = |schedule: &Self| {
            let budget = QUERY_BUDGET + QUERY_BUDGET_PER_DEPENDENCE * dependences.len() as u64;
            with_query_budget(budget, || {
                legality::check(schedule, kernel, dependences).map_err(|flaw| flaw.explained(kernel))
            })
            .unwrap_or(Err(LegalityError::TooComplex))
        };
        let schedule = Self::build_unchecked(kernel, steps, settings)?;
        let mut cause = match check(&schedule) {
            Ok(hazards) => return Ok(Self { hazards, ..schedule }),
            Err(cause) => cause,
        };
        let mut blamed = steps.len();
        while blamed > 1 {
            match check(&Self::build_unchecked(kernel, &steps[..blamed - 1], settings)?) {
                Ok(_) => break,
                Err(earlier) => (cause, blamed) = (earlier, blamed - 1),
            }
        }
        Err(match steps[..blamed].last() {
            Some(step) => ScheduleError::Illegal { step: Box::new(step.clone()), cause },
            None => ScheduleError::SourceOrder(cause),
        })
    }

    /// Applies the steps whether or not they keep the meaning.
    pub fn build_unchecked(kernel: &Kernel, steps: &[Step], settings: Settings) -> Result<Self, ScheduleError> {
        let mut schedule = Self::of(kernel);
        steps.iter().try_for_each(|step| schedule.apply(step, kernel, settings))?;
        Ok(schedule)
    }

    /// The hazards among `dependences`, if the schedule keeps them all in order.
    pub fn keeps<'a>(
        &self,
        kernel: &Kernel,
        dependences: impl IntoIterator<Item = &'a Dependence>,
    ) -> Option<Vec<Hazard>> {
        legality::check(self, kernel, dependences).ok()
    }

    pub fn is_parallel(&self) -> bool {
        self.threads() > 1
    }

    /// The most that it can keep busy.
    pub(crate) fn threads(&self) -> u32 {
        sites(&self.body).iter().flat_map(|site| &site.loops).map(|head| head.threads).fold(1, u32::max)
    }

    pub fn site(&self, statement: usize) -> Option<Site<'_>> {
        sites(&self.body).into_iter().find(|site| site.leaf.statement == statement)
    }
}

fn node(nest: &Nest, kernel: &Kernel, outer_names: &mut Vec<String>) -> Node {
    match nest {
        Nest::Statement(statement) => {
            let source = &kernel.statements[*statement];
            let counters = source.loops.iter().map(|&var| (var, var.into())).collect();
            Node::Leaf(Leaf {
                statement: *statement,
                domain: source.domain.clone(),
                counters,
                recomputed_in: Vec::new(),
            })
        }
        Nest::Loop(var, body) => {
            let Var::Loop(number) = *var else { unreachable!("a loop's variable is a counter") };
            let mut counter = kernel.counters[number as usize].name.clone();
            while outer_names.contains(&counter) {
                counter.push('_');
            }
            outer_names.push(counter.clone());
            let body = body.iter().map(|inner| node(inner, kernel, outer_names)).collect();
            outer_names.pop();
            Node::Loop(LoopHeader::plain(*var, LoopName::of(&counter), Origin::Source), body)
        }
    }
}

/// How many iterations of `var` fill a vector of the widest type that varies with it, once integers are narrowed.
/// Stored recipes rely on this number, so it does not follow the back end.
pub fn lanes(actions: &[Action], var: Var, kernel: &Kernel, settings: Settings) -> u32 {
    let widest = actions.iter().map(|action| action.widest(var, kernel)).fold(1, u32::max);
    let suffices = |&bytes: &u32| {
        let width = LaneWidth { kernel, var, bytes };
        let has_partial_sum = bytes < 4 && settings.isa.vector_bytes() as u32 > NARROWEST_REGISTER;
        actions.iter().all(|action| {
            let action =
                Retyping(|array| width.temporary_type(array).filter(|_| varies(array, action, var))).action(action);
            width.suffices(&action) || has_partial_sum && width.suffices_for_terms(&action)
        })
    };
    let bytes = NARROW_WIDTHS.into_iter().take_while(|&bytes| bytes < widest).find(suffices);
    settings.isa.vector_bytes() as u32 / bytes.unwrap_or(widest).min(8)
}

fn varies(array: ArrayId, action: &Action, var: Var) -> bool {
    action.elements().any(|element| element.array == array && element.mentions(var))
}
