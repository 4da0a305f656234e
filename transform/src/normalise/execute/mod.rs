//! Runs a region on symbols instead of numbers, which resolves its pointers, index variables and helpers.
//!
//! Every assignment to a variable becomes a store to a temporary, so the temporary always holds the truth. Beside it
//! the executor keeps what it knows of the value in terms of counters and parameters, and reads use that while it
//! lasts. Forgetting is therefore always safe, and the stores that nobody loads are removed later.
//!
//! Some choices are guesses, checked afterwards. A wrong one is recorded in [`RetryState`], and the run starts again.

mod arithmetic;
mod assumed;
mod block_loops;
mod bounds;
mod branches;
mod byte_views;
mod calls;
mod checks;
mod chunk;
mod complex;
mod constant_arguments;
mod constants;
mod early_reads;
mod exits;
mod expressions;
mod heap;
mod hoisting;
mod indirect_calls;
mod induction;
mod jumps;
mod libm_folding;
mod loops;
mod members;
mod memory_functions;
mod outer_exits;
mod overflow;
mod pointers;
mod propagation;
mod results;
mod searches;
mod shared_arrays;
mod statements;
mod variables;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use self::early_reads::{EarlyReadCandidate, Occurrence};
pub use self::heap::is_heap_function;
use self::induction::CellKey;
pub use self::memory_functions::is_block_function;
use self::outer_exits::{LoopKind, OuterExits};
use self::overflow::NoOverflow;
use self::searches::OpenSearch;
use self::shared_arrays::SharedArrays;
use self::variables::CellBindings;
use super::assume::{Assumptions, PathCondition};
use super::decline::DeclineReason;
use super::draft::{Address, Draft, DraftNode};
use super::function_summary::RegionSite;
use super::limits;
use super::number::{Number, Precondition};
use super::params::Params;
use crate::ast::{FunctionId, Span, VarId};
use crate::boundary::Exits;
use crate::front::Unit;
use crate::model::{ArrayId, Element, Index, Value};

pub fn execute(site: &RegionSite) -> Result<Draft, DeclineReason> {
    let mut retry_state = RetryState { steps_left: limits::STEPS, ..RetryState::default() };
    loop {
        match RegionExecutor::new(site, &mut retry_state).region() {
            Ok(draft) => return Ok(draft),
            Err(Abort::Refuse(reason)) => return Err(reason),
            Err(Abort::Retry) => {}
        }
    }
}

#[derive(Default)]
struct RetryState {
    /// The cells that each loop assigns although its text does not show it.
    hidden_writes: BTreeMap<Span, BTreeSet<CellKey>>,
    /// How often a guess at a cell's recurrence in a loop was wrong.
    wrong_recurrences: BTreeMap<(Span, CellKey), u8>,
    irregular_loops: BTreeSet<Span>,
    /// The loads that stay in the loops: the region's own stores may change them, or they are not safe before it.
    unhoisted: BTreeSet<String>,
    /// The lone loops whose jumps are taken for checks, since they are no searches.
    checked_loops: BTreeSet<Span>,
    /// Whether the data may end some loop, so that the original may not get past its first iteration.
    has_exits: bool,
    /// Whether some check on the data reads what the region writes, so that all stay in the loops.
    has_late_checks: bool,
    /// The functions that a call through a pointer cannot be modelled with.
    unusable_targets: BTreeSet<FunctionId>,
    /// Constants that must be taken at their value.
    pinned: BTreeSet<String>,
    steps_left: usize,
}

enum Abort {
    Refuse(DeclineReason),
    Retry,
}

impl From<DeclineReason> for Abort {
    fn from(reason: DeclineReason) -> Self {
        Self::Refuse(reason)
    }
}

impl Abort {
    fn at(self, span: Span) -> Self {
        if let Self::Refuse(reason) = self { reason.at(span).into() } else { self }
    }
}

type ExecResult<T> = Result<T, Abort>;

fn refuse<T>(cause: impl Into<String>) -> ExecResult<T> {
    Err(DeclineReason::new(cause).into())
}

/// The value of an expression.
#[derive(Clone, Debug, PartialEq)]
enum SymbolicValue {
    Number(Number),
    Pointer(Address),
    /// The struct that is at this address.
    Struct(Address),
    Void,
}

/// The region's own statements, or one call of a helper.
#[derive(Default)]
struct CallFrame {
    function: Option<FunctionId>,
    result: Option<Address>,
    /// How many of the frame's loops are open.
    loops: usize,
    /// The frame's innermost loop, if that is a search.
    search: Option<OpenSearch>,
    /// The temporary that says whether the helper has returned from inside a loop.
    has_returned: Option<Element>,
    /// The labels at which the statements that are being run end.
    joins: Vec<String>,
    /// What a jump out of the frame's innermost loop would leave.
    innermost: LoopKind,
}

struct RegionExecutor<'a> {
    site: &'a RegionSite<'a>,
    unit: &'a Unit,
    retry_state: &'a mut RetryState,
    draft: Draft,
    /// The root that each variable now names.
    scope: HashMap<VarId, usize>,
    buffer_of: BTreeMap<Address, ArrayId>,
    /// The roots from `calloc` that have no type yet, each with its bytes and the path to the call.
    uncleared: BTreeMap<usize, (Index, PathCondition)>,
    /// The allocated roots that are named after a variable of the region's own function.
    named_blocks: BTreeSet<usize>,

    /// The buffers that are assigned in one place only.
    snapshots: BTreeSet<ArrayId>,
    bindings: CellBindings,
    /// The buffers that have been given a value which no compiler can know.
    hold_data: BTreeSet<ArrayId>,
    /// The constants that each variable has been given, on any path.
    stored_constants: BTreeMap<ArrayId, Vec<Value>>,
    path: PathCondition,
    frame: CallFrame,
    callers: Vec<CallFrame>,
    /// Every address stored to so far, in order.
    written: Vec<Address>,
    /// Memory that is read once, before the region, with its C text.
    hoisted: Vec<(Address, String)>,
    /// The buffers stored to so far that other code can reach.
    stored: BTreeSet<ArrayId>,
    candidates: Vec<EarlyReadCandidate>,
    /// Where the original evaluates each expression, by its C text.
    occurrences: BTreeMap<String, Vec<Occurrence>>,
    /// The expressions that the original may evaluate after a store to memory.
    read_after_store: BTreeSet<String>,
    safe_on_entry: BTreeSet<String>,
    no_overflows: Vec<NoOverflow>,
    shared_arrays: SharedArrays,
    /// For the root of each pointer to the bytes of an array, the element at which it starts.
    byte_views: BTreeMap<usize, Address>,
    outer_exits: OuterExits,
    /// The alternative of each union that is in use, by the union's place and number.
    alternatives: BTreeMap<(Address, usize), usize>,
    /// The root of each `static const` object that the region declares.
    constant_tables: BTreeMap<VarId, usize>,
    /// The assumptions of the recipe that the model has used, by their places.
    used_assumptions: BTreeSet<usize>,
    /// The integers met so far that an assumption could name, by their words.
    assumable_integers: BTreeMap<String, Index>,
    /// Whether the condition of a `do` loop is being evaluated ahead of its body.
    tests_after_body: bool,
    /// The assignments that give the offsets of pointers from outside, and constant tables, their values.
    prologue: Vec<DraftNode>,
    line: usize,
    /// Whether this run only guesses recurrences: its output is dropped, and nothing needs proof.
    is_trial: bool,
    in_irregular_loop: bool,
    /// Whether the expression that is being evaluated stands before the region, where other macros may be defined.
    is_outside_region: bool,
    /// Whether the region is the body of a function with no loop.
    is_straight_line: bool,
}

impl<'a> RegionExecutor<'a> {
    fn new(site: &'a RegionSite<'a>, retry_state: &'a mut RetryState) -> Self {
        let draft = Draft {
            nodes: Vec::new(),
            params: Params::new(site.unit.model),
            roots: Vec::new(),
            buffers: Vec::new(),
            counters: Vec::new(),
            assumptions: Assumptions::default(),
            build: Vec::new(),
            no_overflow: Assumptions::default(),
            early_reads: Vec::new(),
            site_calls: BTreeMap::new(),
            set_cells: BTreeMap::new(),
            unset_variables: BTreeSet::new(),
            preloaded: Vec::new(),
            live_outs: Vec::new(),
            live_out: BTreeSet::new(),
            assigned: BTreeSet::new(),
            helpers: BTreeSet::new(),
            exits: Exits::default(),
            shared_roots: BTreeSet::new(),
            checks: Vec::new(),
            block_loops: Vec::new(),
            needs_counted_loop: !site.is_straight_line(),
        };
        Self {
            site,
            unit: site.unit,
            retry_state,
            draft,
            scope: HashMap::new(),
            buffer_of: BTreeMap::new(),
            uncleared: BTreeMap::new(),
            named_blocks: BTreeSet::new(),
            snapshots: BTreeSet::new(),
            bindings: CellBindings::new(),
            hold_data: BTreeSet::new(),
            stored_constants: BTreeMap::new(),
            path: PathCondition::default(),
            frame: CallFrame::default(),
            callers: Vec::new(),
            written: Vec::new(),
            hoisted: Vec::new(),
            stored: BTreeSet::new(),
            candidates: Vec::new(),
            occurrences: BTreeMap::new(),
            read_after_store: BTreeSet::new(),
            safe_on_entry: BTreeSet::new(),
            no_overflows: Vec::new(),
            shared_arrays: SharedArrays::default(),
            byte_views: BTreeMap::new(),
            outer_exits: OuterExits::default(),
            alternatives: BTreeMap::new(),
            constant_tables: BTreeMap::new(),
            used_assumptions: BTreeSet::new(),
            assumable_integers: BTreeMap::new(),
            tests_after_body: false,
            prologue: Vec::new(),
            line: 0,
            is_trial: false,
            in_irregular_loop: false,
            is_outside_region: false,
            is_straight_line: site.is_straight_line(),
        }
    }

    fn region(mut self) -> ExecResult<Draft> {
        self.assume_products()?;
        self.find_shared_arrays()?;
        self.run(&self.site.statements.iter().collect::<Vec<_>>())?;
        self.check_hoisted()?;
        self.require_early_checks()?;
        self.skip_after_exits()?;
        self.record_results()?;
        self.record_exits();
        self.require_assumptions_used()?;
        self.plan_early_reads()?;
        self.draft.nodes.splice(0..0, self.prologue);
        Ok(self.draft)
    }

    fn spend(&mut self) -> ExecResult<()> {
        let left = self.retry_state.steps_left.checked_sub(1);
        self.retry_state.steps_left = left.ok_or_else(|| DeclineReason::over_limit("analysis steps", limits::STEPS))?;
        Ok(())
    }

    /// Refuses a construct under the first edition of the rules. The second then gets its turn.
    fn require_second_edition(&self) -> ExecResult<()> {
        if self.site.rules.admit_second() { Ok(()) } else { Err(super::edition::too_new().into()) }
    }

    fn emit(&mut self, target: Element, value: Value) {
        self.draft.nodes.push(DraftNode::Assign { target, value, line: self.line });
    }

    /// Runs `work`, and returns the nodes that it emits instead of adding them to the draft.
    fn capture<T>(&mut self, work: impl FnOnce(&mut Self) -> ExecResult<T>) -> ExecResult<(T, Vec<DraftNode>)> {
        let before = std::mem::take(&mut self.draft.nodes);
        let result = work(self);
        let nodes = std::mem::replace(&mut self.draft.nodes, before);
        Ok((result?, nodes))
    }

    fn on_path<T>(&mut self, path: PathCondition, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.path, path);
        let result = work(self);
        self.path = before;
        result
    }

    fn proves(&mut self, preconditions: &[Precondition]) -> bool {
        preconditions.iter().all(|precondition| self.path.proves(precondition, &mut self.draft.params))
    }

    /// Makes the guard ensure the preconditions on the current path. False if it cannot, or they would seldom hold.
    fn assume(&mut self, preconditions: &[Precondition]) -> bool {
        if self.is_trial || preconditions.is_empty() {
            return true;
        }
        let assumed = Assumptions::ensuring_all(preconditions, &self.path, &mut self.draft.params);
        assumed.map(|assumed| self.draft.assumptions.extend(assumed)).is_some()
    }
}
