//! The operations of the IR, and their attributes.

use std::sync::Arc;

use super::group_start;
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{ArrayId, Condition, Element, Index, Interval, ReductionOp};
use crate::targets::Rule;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A whole number, in a scalar of any type.
    Int(i128),
    /// A C constant expression.
    Float(Arc<str>),
    Param(u32),
    /// A polynomial in the counters, the parameters and the lane, converted to the result's type.
    Index(Arc<Index>),
    Test(Arc<Condition>),

    // Operations on each lane by itself. They mean what C's do in the result's type, but evaluate every operand.
    Convert,
    /// The same bytes as another type.
    Bitcast,
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// The first operand if it is strictly less, and otherwise the second.
    Min,
    /// The first operand if it is strictly greater, and otherwise the second.
    Max,
    /// The distance between two integers, unsigned.
    AbsDiff,
    /// Its operand in the lanes where that is within the interval. The other lanes may have any value.
    Assume(Interval),
    /// `<` with no exception for a NaN.
    QuietLess,
    /// A square root that leaves `errno` alone.
    Root,
    /// A condition or a mask, and two values.
    Select,
    Call(Arc<Call>),
    /// Its operand, of which the compiler is to know nothing.
    Opaque,
    /// Its operand, a constant that the compiler is to know only when it optimises.
    Known,
    /// Its operand, a condition that seldom holds.
    Unlikely,
    /// Its second operand under the compilers that are set, and its first under the others. `gcc` is gcc 12 and later.
    ByCompiler {
        clang: bool,
        gcc: bool,
    },
    /// A target's instruction, on the variables of its pattern.
    Instruction(&'static Rule),

    // Fixed-point operations on each lane, which C cannot spell. They are made only where the target has a rule.
    /// `(a + b + 1) >> 1`, with no overflow.
    Average,
    SaturatingAdd,
    SaturatingSub,
    /// The upper half of the product.
    MulHigh,
    /// `(a * b + 0x4000) >> 15`, wrapped to 16 bits.
    MulQ15,
    /// The whole product, in lanes of twice the size.
    WideningMul,
    /// A signed operand, clamped to lanes of half its size.
    Saturate,

    // Operations across lanes.
    Splat,
    /// A vector of these scalars.
    Build,
    Extract(u32),
    /// A vector, with a scalar in place of one lane.
    Insert(u32),
    /// For each lane, the one that it takes from two vectors laid end to end.
    Shuffle(Arc<[u32]>),
    Low,
    High,
    Concat,
    /// The mask of as many lanes as its operand counts.
    FirstLanes,
    /// Whether any lane of a mask is set.
    Any,
    /// All the lanes folded into one, in any order.
    Reduce(ReductionOp),
    /// A vector with this many times fewer lanes, which have the same wrapped sum.
    PartialSum(u32),
    /// The lanes of two vectors, in turn.
    Zip,
    /// The sum of each two neighbouring products, in lanes of twice the size. A sum of 16 bits must fit them.
    Dot,
    /// 32-bit lanes whose sum is that of the distances between two vectors' bytes.
    SumOfDistances,
    /// In each 16 bytes, those of one vector and then those of another, after [`Self::Saturate`].
    Pack,
    /// In each 16 bytes, those of a table that the indices pick. An index of 128 gives zero.
    Lookup,
    /// The number of the first lane that is set in a mask, or else the number of lanes.
    FirstSet,

    // Memory. The operands are the values in the subscripts, then any value to write, then any mask.
    /// Starts the life of a private array, which lasts to the end of the block or until it is declared again.
    Declare(ArrayId),
    /// The lanes that a mask leaves out are zero, and their memory is not touched.
    Load(Access),
    Store(Access),
    /// Folds a term into an element. Its iterations may do that in any order.
    Accumulate(Access, ReductionOp),
    /// The address of an element, as an unsigned integer.
    Address(Access),
    /// Asks for the cache line at an address, which need not exist.
    Prefetch,
    /// Uses a value that nothing else does, since computing it may set `errno` or raise an exception.
    Keep,
    /// As [`Self::Keep`], but the compiler must compute the value too.
    Observe,
    Runtime(Runtime),

    // Structure, as the schedule has it. The passes up to flattening remove these.
    /// One statement of the model. A mask as its operand gives the lanes that are iterations.
    Statement(Arc<Statement>),
    Loop(Arc<Loop>),
    /// Holds the counted loops that together make one run of a loop. The operands are its start and its end.
    Range(Arc<Range>),
    /// Runs its block for several iterations. With an operand, only that many of its lanes are iterations.
    Group(Group),

    // Control.
    /// A counted loop. Its operands are the start, the initial carried values, and the end, which is excluded. Its
    /// block's parameters and yields, and its results, are the counter and the carried values.
    For(Arc<For>),
    /// As [`Self::For`], but the block yields the counter's next value.
    While,
    /// Runs its block, which uses no value from outside, in each of this many workers.
    Parallel(u32),
    /// A condition or a mask, and two blocks that yield the results.
    If,
    /// Runs its block until a [`Self::Break`].
    Repeat,
    Break,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// In its subscripts, [`Var::Local`] stands for the operand with that number.
    pub element: Arc<Element>,
    /// How many operands the subscripts use.
    pub data: usize,
    /// The instruction that was selected for it.
    pub rule: Option<&'static Rule>,
}

/// A call of the C library.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub name: &'static str,
    /// Its place in the source's order, if it must note what it leaves in `errno`.
    pub place: Vec<Index>,
}

/// A call of the support code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    /// Clears `errno`, and starts the record of the error that comes last in the source's order.
    GatherErrors,
    /// Leaves the recorded error in `errno`, or else its old value.
    PublishErrors,
    /// Clears a worker's own `errno`.
    SaveErrno,
    /// Adds a worker's error to the record, and gives it its `errno` back.
    RestoreErrno,
    /// Sets `errno` as the root of a negative number does.
    DomainError,
    /// Charges the time since the last lap to this part of the region.
    Lap(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Statement {
    /// `None` for a statement of the back end's, which need run only once for the iterations that it cannot tell apart.
    pub source: Option<Source>,
    /// The iterations in which it runs, until the guards test them.
    pub domain: Polyhedron,
    /// Its block tests the domain, so some lanes may be outside that.
    pub is_guarded: bool,
    /// The recipe asks for its `repeat` loops to search a vector at a time.
    pub skips_ahead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source {
    /// Counted from zero.
    pub statement: usize,
    pub line: usize,
}

/// A loop of the schedule, with what the steps ask of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub counter: Var,
    /// The iterations of one trip.
    pub group: Group,
    pub role: Role,
    pub threads: u32,
    /// The workers around it share its iterations.
    pub is_shared: bool,
    pub is_aligned: bool,
    /// In iterations.
    pub prefetch: Option<u32>,
    /// The counter runs from the least to the greatest value that any of these sets allows. None is known at first.
    pub bounds: Vec<Polyhedron>,
    /// What a test around it has established.
    pub facts: Polyhedron,
    /// What its statements all need of the counters in lockstep around it. It is tested where they are one iteration.
    pub needs: Polyhedron,
    /// The pairs of iterations that must not share a group, with [`Var::Query`] for the later one.
    pub hazards: Vec<Polyhedron>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub counter: Var,
    /// What holds in each of its iterations.
    pub facts: Polyhedron,
    pub may_be_empty: bool,
}

/// `copies * lanes` iterations of one loop, from [`group_start`] on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    pub counter: Var,
    pub copies: u32,
    pub lanes: u32,
    /// The iterations go through the block together, statement by statement, and not one after another.
    pub is_lockstep: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct For {
    /// If this is the counter of a group around the loop, the loop takes that group's iterations one by one.
    pub counter: Var,
    pub step: i64,
    pub kind: ForKind,
    pub role: Role,
    pub trips: Option<i64>,
    /// In iterations.
    pub prefetch: Option<u32>,
    /// The loop also ends where this fails.
    pub condition: Polyhedron,
    /// What holds in each trip.
    pub facts: Polyhedron,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ForKind {
    /// It runs while a whole step fits.
    Counted,
    /// It runs once if a whole step fits.
    Once,
    /// It runs once if any iteration is left, and goes no further than the end.
    Masked,
    /// Each worker takes the next iteration that none has taken.
    Shared,
}

/// Why a loop is there, which the C says in a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Main,
    Remainder,
    /// It takes a group's iterations one by one, where their inner bounds differ.
    Edge,
    /// It takes the iterations before the first aligned vector.
    Alignment,
    Packing,
    /// It copies between an array and its copy in another layout.
    Layout,
}

impl Group {
    pub fn width(&self) -> i64 {
        i64::from(self.copies * self.lanes)
    }

    pub fn first(&self) -> Affine {
        group_start(self.counter).into()
    }

    pub fn last(&self) -> Affine {
        self.first() + (self.width() - 1)
    }

    /// The constraints that put `var` among its iterations.
    pub fn holds(&self, var: Var) -> [Affine; 2] {
        [Affine::from(var) - self.first(), self.last() - var]
    }
}

impl For {
    pub fn counted(counter: Var, role: Role, facts: Polyhedron) -> Self {
        let condition = Polyhedron::default();
        Self { counter, step: 1, kind: ForKind::Counted, role, trips: None, prefetch: None, condition, facts }
    }
}

impl From<Element> for Access {
    fn from(element: Element) -> Self {
        Self { element: element.into(), data: 0, rule: None }
    }
}

impl Op {
    pub fn index(index: impl Into<Index>) -> Self {
        Self::Index(Arc::new(index.into()))
    }

    pub fn call(name: &'static str) -> Self {
        Self::Call(Arc::new(Call { name, place: Vec::new() }))
    }

    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Accumulate(access, _) | Self::Address(access) => {
                Some(access)
            }
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Accumulate(access, _) | Self::Address(access) => {
                Some(access)
            }
            _ => None,
        }
    }

    /// The element that it reads or writes.
    pub fn element(&self) -> Option<&Element> {
        self.access().filter(|_| !matches!(self, Self::Address(_))).map(|access| &*access.element)
    }

    pub fn writes(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Accumulate(..))
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::For(_) | Self::While)
    }

    /// Whether it does more than compute results, apart from what its blocks do.
    pub fn has_effect(&self) -> bool {
        match self {
            Self::Call(call) => !call.place.is_empty(),
            Self::Declare(_) | Self::Prefetch | Self::Keep | Self::Observe | Self::Runtime(_) => true,
            Self::Repeat | Self::Break => true,
            _ => self.writes(),
        }
    }

    /// The indices that it evaluates.
    pub fn indices(&self) -> Vec<&Index> {
        match self {
            Self::Index(index) => vec![index],
            Self::Test(condition) => condition.operands(),
            Self::Call(call) => call.place.iter().collect(),
            _ => self.access().map_or(Vec::new(), |access| access.element.subscripts.iter().collect()),
        }
    }

    /// Whether the indices that it evaluates have a variable that passes `test`.
    pub fn any_var(&self, test: &dyn Fn(Var) -> bool) -> bool {
        match self {
            Self::Index(index) => index.any_var(test),
            Self::Test(condition) => condition.any_var(test),
            Self::Call(call) => call.place.iter().any(|index| index.any_var(test)),
            _ => self.access().is_some_and(|access| access.element.subscripts.iter().any(|at| at.any_var(test))),
        }
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.any_var(&|known| known == var)
    }

    /// The same operation with each index that it evaluates changed.
    pub fn map_indices(&self, change: &mut dyn FnMut(&Index) -> Index) -> Self {
        let mut changed = self.clone();
        match &mut changed {
            Self::Index(index) => *index = change(index).into(),
            Self::Test(condition) => *condition = condition.map(change).into(),
            Self::Call(call) => *call = Call { name: call.name, place: call.place.iter().map(change).collect() }.into(),
            op => {
                if let Some(Access { element, .. }) = op.access_mut() {
                    let subscripts = element.subscripts.iter().map(change).collect();
                    *element = Element { array: element.array, subscripts }.into();
                }
            }
        }
        changed
    }

    /// The same operation with variables replaced, in its indices and in its sets.
    pub fn substitute(&self, values: &[(Var, Affine)]) -> Self {
        let find = |var: Var| values.iter().find(|(known, _)| *known == var).map(|(_, value)| value);
        let set = |set: &Polyhedron| set.map(|constraint| constraint.substitute(&|var| find(var).cloned()));
        match self {
            Self::Statement(old) => Self::Statement(Statement { domain: set(&old.domain), ..**old }.into()),
            Self::Range(old) => Self::Range(Range { facts: set(&old.facts), ..**old }.into()),
            Self::For(old) => Self::For(For { condition: set(&old.condition), facts: set(&old.facts), ..**old }.into()),
            Self::Loop(_) => unreachable!("loops are counted before any variable is replaced in them"),
            _ if !self.any_var(&|var| find(var).is_some()) => self.clone(),
            _ => self.map_indices(&mut |index| index.substitute(&|var| find(var).map(Index::from))),
        }
    }

    /// The operation of one lane.
    pub fn at_lane(&self, lane: u32) -> Self {
        self.substitute(&[(super::LANE, i64::from(lane).into())])
    }
}
