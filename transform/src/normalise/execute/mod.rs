//! Runs a region on symbols instead of numbers, which resolves its pointers, index variables and helpers.
//!
//! Every assignment to a variable becomes a store to a temporary, so the temporary always holds the truth. Beside it
//! the executor keeps what it knows of the value in terms of counters and parameters, and reads use that while it
//! lasts. Forgetting is therefore always safe, and the stores that nobody loads are removed later.
//!
//! Some choices are guesses, checked afterwards. A wrong one is recorded in [`Lessons`], and the run starts again.

mod arithmetic;
mod blocks;
mod bounds;
mod branches;
mod calls;
mod choices;
mod chunk;
mod constants;
mod definitions;
mod early_reads;
mod expressions;
mod folding;
mod hoisting;
mod induction;
mod loops;
mod overflow;
mod pointers;
mod results;
mod statements;
mod variables;

use self::early_reads::{Candidate, Occurrence};
use self::induction::Key;
use self::overflow::NoOverflow;
use self::variables::Bindings;
use super::assume::{Assumptions, Path};
use super::draft::{Address, Draft, Node};
use super::limits;
use super::number::{Need, Number};
use super::params::Params;
use super::refusal::Refusal;
use super::surroundings::Site;
use crate::ast::{FunctionId, Span, VarId};
use crate::front::Unit;
use crate::model::{ArrayId, Element, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub fn execute(site: &Site) -> Result<Draft, Refusal> {
    let mut lessons = Lessons { steps_left: limits::STEPS, ..Lessons::default() };
    loop {
        match Executor::new(site, &mut lessons).region() {
            Ok(draft) => return Ok(draft),
            Err(Stop::Refuse(refusal)) => return Err(refusal),
            Err(Stop::Retry) => {}
        }
    }
}

#[derive(Default)]
struct Lessons {
    /// The cells that each loop assigns although its text does not show it.
    hidden_writes: BTreeMap<Span, BTreeSet<Key>>,
    /// How often a guess at a cell's recurrence in a loop was wrong.
    wrong_motions: BTreeMap<(Span, Key), u8>,
    irregular_loops: BTreeSet<Span>,
    /// The loads that stay in the loops: the region's own stores may change them, or they are not safe before it.
    unhoisted: BTreeSet<String>,
    /// Constants that must be taken at their value.
    pinned: BTreeSet<String>,
    steps_left: usize,
}

enum Stop {
    Refuse(Refusal),
    Retry,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

impl Stop {
    fn at(self, span: Span) -> Self {
        if let Self::Refuse(refusal) = self { refusal.at(span).into() } else { self }
    }
}

type Run<T> = Result<T, Stop>;

fn refuse<T>(cause: impl Into<String>) -> Run<T> {
    Err(Refusal::new(cause).into())
}

/// The value of an expression.
#[derive(Clone, Debug, PartialEq)]
enum Sym {
    Number(Number),
    Pointer(Address),
    /// The struct that is at this address.
    Struct(Address),
    Void,
}

/// The region's own statements, or one call of a helper.
#[derive(Default)]
struct Frame {
    function: Option<FunctionId>,
    result: Option<Address>,
    /// How many of the frame's loops are open.
    loops: usize,
}

struct Executor<'a> {
    site: &'a Site<'a>,
    unit: &'a Unit,
    lessons: &'a mut Lessons,
    draft: Draft,
    /// The root that each variable now names.
    scope: HashMap<VarId, usize>,
    store_of: BTreeMap<Address, ArrayId>,
    /// The buffers that are assigned in one place only.
    snapshots: BTreeSet<ArrayId>,
    bindings: Bindings,
    /// The buffers that have been given a value which no compiler can know.
    hold_data: BTreeSet<ArrayId>,
    /// The constants that each variable has been given, on any path.
    stored_constants: BTreeMap<ArrayId, Vec<Value>>,
    path: Path,
    frame: Frame,
    callers: Vec<Frame>,
    /// Every address stored to so far, in order.
    written: Vec<Address>,
    /// Memory that is read once, before the region, with its C text.
    hoisted: Vec<(Address, String)>,
    /// The buffers stored to so far that other code can reach.
    stored: BTreeSet<ArrayId>,
    candidates: Vec<Candidate>,
    /// Where the original evaluates each expression, by its C text.
    occurrences: BTreeMap<String, Vec<Occurrence>>,
    no_overflows: Vec<NoOverflow>,
    /// Whether the condition of a `do` loop is being evaluated ahead of its body.
    tests_after_body: bool,
    /// The assignments that set the offsets of pointers from outside to zero.
    prologue: Vec<Node>,
    line: usize,
    /// Whether this run only guesses recurrences: its output is dropped, and nothing needs proof.
    is_trial: bool,
    in_irregular_loop: bool,
}

impl<'a> Executor<'a> {
    fn new(site: &'a Site<'a>, lessons: &'a mut Lessons) -> Self {
        let draft = Draft {
            nodes: Vec::new(),
            params: Params::new(site.unit.model),
            roots: Vec::new(),
            stores: Vec::new(),
            counters: Vec::new(),
            assumptions: Assumptions::default(),
            build: Vec::new(),
            no_overflow: Assumptions::default(),
            early_reads: Vec::new(),
            site_calls: BTreeMap::new(),
            set_cells: BTreeMap::new(),
            unset_variables: BTreeSet::new(),
            watched: Vec::new(),
            results: Vec::new(),
            live_out: BTreeSet::new(),
            assigned: BTreeSet::new(),
            helpers: BTreeSet::new(),
        };
        Self {
            site,
            unit: site.unit,
            lessons,
            draft,
            scope: HashMap::new(),
            store_of: BTreeMap::new(),
            snapshots: BTreeSet::new(),
            bindings: Bindings::new(),
            hold_data: BTreeSet::new(),
            stored_constants: BTreeMap::new(),
            path: Path::default(),
            frame: Frame::default(),
            callers: Vec::new(),
            written: Vec::new(),
            hoisted: Vec::new(),
            stored: BTreeSet::new(),
            candidates: Vec::new(),
            occurrences: BTreeMap::new(),
            no_overflows: Vec::new(),
            tests_after_body: false,
            prologue: Vec::new(),
            line: 0,
            is_trial: false,
            in_irregular_loop: false,
        }
    }

    fn region(mut self) -> Run<Draft> {
        self.run(&self.site.statements.iter().collect::<Vec<_>>())?;
        self.check_hoisted()?;
        self.settle_results()?;
        self.settle_early_reads()?;
        self.draft.nodes.splice(0..0, self.prologue);
        Ok(self.draft)
    }

    fn spend(&mut self) -> Run<()> {
        let left = self.lessons.steps_left.checked_sub(1);
        self.lessons.steps_left = left.ok_or_else(|| Refusal::over_limit("analysis steps", limits::STEPS))?;
        Ok(())
    }

    fn emit(&mut self, target: Element, value: Value) {
        self.draft.nodes.push(Node::Assign { target, value, line: self.line });
    }

    /// Runs `work`, and returns the nodes that it emits instead of adding them to the draft.
    fn capture<T>(&mut self, work: impl FnOnce(&mut Self) -> Run<T>) -> Run<(T, Vec<Node>)> {
        let before = std::mem::take(&mut self.draft.nodes);
        let result = work(self);
        let nodes = std::mem::replace(&mut self.draft.nodes, before);
        Ok((result?, nodes))
    }

    fn on_path<T>(&mut self, path: Path, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.path, path);
        let result = work(self);
        self.path = before;
        result
    }

    fn proves(&mut self, needs: &[Need]) -> bool {
        needs.iter().all(|need| self.path.proves(need, &mut self.draft.params))
    }

    /// Makes the guard ensure the preconditions on the current path. False if it cannot, or they would seldom hold.
    fn assume(&mut self, needs: &[Need]) -> bool {
        if self.is_trial || needs.is_empty() {
            return true;
        }
        let granted = Assumptions::granting(needs, &self.path, &mut self.draft.params);
        granted.map(|granted| self.draft.assumptions.extend(granted)).is_some()
    }
}
