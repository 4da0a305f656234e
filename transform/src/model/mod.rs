//! The model of a region: statements over integer sets, the arrays they touch, and what the guard must test.

mod access;
mod access_groups;
mod action;
mod aliasing;
mod call;
mod cases;
mod copy_propagation;
mod dependence;
mod enabling;
mod errno;
mod guard;
mod index;
mod intermediates;
mod intervals;
mod lane_width;
mod overwritten;
mod reductions;
mod retyping;
mod sparsity;
mod specialisation;
mod temporaries;
mod worksharing;
mod workspace;

pub use access::Access;
pub use action::{Action, Element, Op, Value};
pub use call::{CallValues, FailedTest};
pub(crate) use call::{distance_text, target_name};
pub use dependence::{Dependence, DependenceKind};
pub use index::{Atom, Condition, Index, Rounding};
pub use worksharing::Worksharing;

pub(crate) use access::AccessPiece;
pub(crate) use access_groups::AccessGroups;
pub(crate) use action::{Elements, Rewrite, Substitution, Values};
pub(crate) use cases::Cases;
pub(crate) use dependence::{conflicts, dependences};
pub(crate) use enabling::AsWritten;
pub(crate) use errno::{ErrnoSet, NOTE_ERRNO};
pub use guard::Object;
pub(crate) use guard::{EntryCheck, Guard, Limit, ReadFallback};
pub(crate) use index::Monomial;
pub(crate) use intervals::Interval;
pub(crate) use lane_width::{LaneWidth, NARROW_WIDTHS};
pub(crate) use reductions::{Reduction, ReductionOp};
pub(crate) use retyping::Retyping;
pub(crate) use sparsity::SkipCondition;
pub(crate) use worksharing::{BlockSize, SharedLoop};

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ast::{BinaryOp, FunctionId, VarId};
use crate::geometry::{Polyhedron, Range, Var};
use crate::types::{DataModel, Scalar};

/// The largest magnitude that the guard allows a parameter of an index. With [`LARGEST_COEFFICIENT`], the model's limit
/// on coefficients, it keeps 64-bit arithmetic on bounds from overflowing.
pub(crate) const LARGEST_PARAM: i64 = 1 << 34;
pub const LARGEST_COEFFICIENT: i64 = 1 << 24;

/// An array of a fixed length up to this, at the end of an address, is taken for the members of a struct.
const MOST_MEMBERS: i64 = 32;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub model: DataModel,
    pub params: Vec<Param>,
    pub arrays: Vec<Array>,
    /// The interval of values of each integer temporary.
    pub(crate) intervals: BTreeMap<ArrayId, Interval>,
    /// Maps each temporary that stands for an array in memory to that array.
    pub(crate) workspaces: BTreeMap<ArrayId, ArrayId>,
    pub counters: Vec<Counter>,
    pub statements: Vec<Statement>,
    pub body: Vec<Nest>,
    /// What the guard has established about the parameters when the fast path runs.
    pub context: Polyhedron,
    pub(crate) guard: Guard,
    /// Counters and pointers that are read after the region.
    pub(crate) live_outs: Vec<LiveOut>,
    /// Variables outside the region that the original assigns and the model does not keep in memory.
    pub(crate) assigned: Vec<VarId>,
    pub(crate) helpers: Vec<FunctionId>,
    /// The OpenMP construct, if the statements are one chunk of its iterations.
    pub worksharing: Option<Worksharing>,
    /// Whether the source shares its passes among an OpenMP team, which the `parallel` steps then use.
    pub has_team: bool,
    /// Whether runs of statements were merged, since the source has too many.
    pub has_long_body: bool,
    /// The kernel before the rewrites that enable vector loops, if any applied.
    pub(crate) as_written: Option<Arc<AsWritten>>,
}

/// A scalar that is fixed while the region runs.
#[derive(Clone, Debug)]
pub struct Param {
    /// The parameter's name in the user's words.
    pub name: String,
    pub ty: Scalar,
    pub source: Source,
    pub role: Role,
    /// The parameter's value in this build, if the source fixes one.
    pub hint: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Unused,
    Data,
    /// The parameter occurs in a bound, subscript or stride.
    Index,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A C expression to evaluate before the region.
    Text(String),
    /// A sum of products of earlier parameters.
    Product(Index),
    Operation(BinaryOp, Index, Index),
    /// The least element that the region reads from an array of integers. Only the ranges of subscripts use this
    /// parameter and [`Source::Greatest`].
    Least(ArrayId),
    Greatest(ArrayId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArrayId(pub usize);

/// Elements of one type. Each member of an array of structs is an array of its own, and a scalar has no dimensions.
#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub element: Scalar,
    pub dims: Vec<Dim>,
    pub written: bool,
    pub kind: ArrayKind,
}

#[derive(Clone, Debug)]
pub struct Dim {
    /// The stride in elements, or in pointers for a table's dimension.
    pub stride: Index,
    /// Whether the dimension selects a pointer, to which the later dimensions apply.
    pub is_table: bool,
    /// The range of the subscripts that are used. Unknown for temporaries, and for some indirect accesses.
    pub range: Option<Range>,
}

#[derive(Clone, Debug)]
pub enum ArrayKind {
    /// An array private to the region, with a leading subscript for each loop in whose iterations it is private.
    Temporary,
    Memory(Memory),
}

#[derive(Clone, Debug)]
pub struct Memory {
    /// A C expression for the address of the element whose subscripts are zero, or of the first table.
    pub address: String,
    /// The C expression for the pointer or variable that the address starts from.
    pub origin: String,
    /// Arrays of one family are different members of the same structs, so they never overlap.
    pub family: usize,
    /// For a member of an array of small structs, how many elements come before it in each.
    pub member_offset: Option<i64>,
    /// What the language says of overlap: arrays that are `Declared` or `Restricted` never overlap each other.
    pub identity: AliasClass,
    pub is_const: bool,
    /// Whether the array is a local variable that may have no value where the region starts.
    pub(crate) may_be_unset: bool,
    pub(crate) is_register: bool,
    /// Whether some range only bounds a product or a quotient, and may hold much that is not used.
    pub(crate) has_loose_bounds: bool,
    /// Whether it is a local array that nothing uses outside the region.
    pub(crate) is_scratch: bool,
    /// A variable that stands for the block of memory that holds the array, if nothing outside the region uses that.
    pub(crate) private_block: Option<VarId>,
    /// The array's declaration, if that can be padded.
    pub(crate) paddable: Option<VarId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AliasClass {
    /// A local variable whose address is never taken, nor that of an element.
    Hidden,
    Declared,
    Restricted,
    Pointed,
}

impl Dim {
    fn is_short(&self) -> bool {
        let ends = self.range.as_ref().and_then(|range| range.last.as_affine().zip(range.first.as_affine()));
        ends.and_then(|(last, first)| (last.clone() - first.clone()).as_constant())
            .is_some_and(|span| span < MOST_MEMBERS)
    }
}

impl Array {
    /// Whether it is in memory, or is a temporary that may be as large.
    pub fn is_bulk_data(&self) -> bool {
        self.memory().is_some() || self.dims.iter().any(|dim| dim.range.is_some() && !dim.is_short())
    }

    pub fn memory(&self) -> Option<&Memory> {
        match &self.kind {
            ArrayKind::Memory(memory) => Some(memory),
            ArrayKind::Temporary => None,
        }
    }

    /// Whether the array stands for a scalar variable that no pointer reaches.
    pub(crate) fn is_local_scalar(&self) -> bool {
        match &self.kind {
            ArrayKind::Temporary => self.dims.iter().all(|dim| dim.range.is_none()),
            ArrayKind::Memory(memory) => self.dims.is_empty() && memory.identity == AliasClass::Hidden,
        }
    }

    pub(crate) fn is_bounded(&self) -> bool {
        self.dims.iter().all(|dim| dim.range.is_some())
    }

    /// The parameters in the array's strides and ranges.
    pub(crate) fn extent_vars(&self) -> impl Iterator<Item = Var> {
        let ends = self.dims.iter().flat_map(|dim| &dim.range).flat_map(|range| [&range.first, &range.last]);
        ends.map(Index::from).chain(self.dims.iter().map(|dim| dim.stride.clone())).flat_map(|index| index.vars())
    }

    /// If the elements along a row have others between them, how many of the last dimensions count within one struct.
    pub fn member_dims(&self) -> Option<usize> {
        let members = self.dims.iter().rev().take_while(|dim| dim.is_short()).count();
        let row = self.dims.iter().rev().nth(members)?;
        (self.memory().is_some() && !self.has_table() && row.stride != 1.into()).then_some(members)
    }

    pub(crate) fn has_table(&self) -> bool {
        self.dims.iter().any(|dim| dim.is_table)
    }
}

#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    /// The user's variable in terms of this counter, which always rises by one.
    pub shown: Index,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub action: Action,
    pub domain: Polyhedron,
    /// The counters of the loops around the statement, outermost first.
    pub loops: Vec<Var>,
    pub accesses: Vec<Access>,
    /// What it stores may be overwritten unread, and computing that may raise an exception.
    pub(crate) is_overwritten: bool,
    pub line: usize,
}

impl Statement {
    /// Whether it makes all its loads before any store that another iteration could see.
    pub(crate) fn loads_first(&self, kernel: &Kernel) -> bool {
        let is_private = |action: &Action| match action {
            Action::Assign(target, _) => {
                kernel[target.array].memory().is_none()
                    && target.subscripts.iter().cloned().eq(self.loops.iter().map(|&var| Index::from(var)))
            }
            _ => false,
        };
        match self.action.in_sequence() {
            [early @ .., Action::Assign(..)] => early.iter().all(is_private),
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Nest {
    Loop(Var, Vec<Nest>),
    Statement(usize),
}

impl Nest {
    pub fn statements(&self) -> Vec<usize> {
        match self {
            Self::Loop(_, body) => body.iter().flat_map(Self::statements).collect(),
            Self::Statement(number) => vec![*number],
        }
    }
}

/// A captured call at other sizes, to be timed. Its footprint must lie within that call's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallShape {
    /// The number and value of each parameter to change. Every shape of a trial changes the same parameters.
    pub sizes: Vec<(usize, i64)>,
    pub repeats: u32,
}

/// A variable that is read after the region, and the value that it is assigned after the fast path.
#[derive(Clone, Debug)]
pub(crate) struct LiveOut {
    pub variable: String,
    pub value: ExitValue,
}

#[derive(Clone, Debug)]
pub(crate) enum ExitValue {
    Integer(Value),
    /// A pointer, as a C expression evaluated before the region, and an offset from it.
    Pointer(String, Value),
    /// One of two pointers: the first if the value is not zero, else the second.
    Either(String, String, Value),
}

impl ExitValue {
    pub fn value(&self) -> &Value {
        match self {
            Self::Integer(value) | Self::Pointer(_, value) | Self::Either(_, _, value) => value,
        }
    }
}

impl std::ops::Index<ArrayId> for Kernel {
    type Output = Array;

    fn index(&self, array: ArrayId) -> &Array {
        &self.arrays[array.0]
    }
}

impl Kernel {
    pub fn has_floating_point(&self) -> bool {
        self.values().any(|value| value.ty.is_float())
    }

    /// Every value that a statement computes, and every part of one.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.statements.iter().flat_map(|statement| statement.action.values())
    }

    /// The range of each of the statement's counters, if they are all bounded.
    pub fn iteration_box(&self, statement: &Statement) -> Option<Vec<Range>> {
        statement.loops.iter().map(|&var| Range::of([(&var.into(), &statement.domain)], &self.context)).collect()
    }

    /// Whether all its loops have fixed lengths, and so few iterations that reading a clock between its nests would
    /// take about as long as they do.
    pub(crate) fn is_one_small_block(&self) -> bool {
        const MOST_ITERATIONS: i64 = 64;
        let length = |range: &Range| (range.last.as_affine()?.clone() - range.first.as_affine()?.clone()).as_constant();
        let iterations = |statement: &Statement| {
            let is_counted = statement.action.flattened().iter().all(|it| !matches!(it, Action::Repeat(_)));
            let ranges = self.iteration_box(statement).filter(|_| is_counted)?;
            ranges.iter().try_fold(1_i64, |all, range| all.checked_mul(length(range)?.checked_add(1)?))
        };
        self.statements.iter().all(|statement| iterations(statement).is_some_and(|count| count <= MOST_ITERATIONS))
    }

    /// Whether some `if` tests what is in memory.
    pub fn branches_on_data(&self) -> bool {
        let mut actions = self.statements.iter().flat_map(|statement| statement.action.flattened());
        actions.any(|action| matches!(action, Action::If(condition, ..) if condition.reads_memory()))
    }

    /// Whether the guard finds the array's extent by scanning subscripts in memory.
    pub(crate) fn is_scanned_for(&self, array: ArrayId) -> bool {
        let is_extreme = |param: &Param| matches!(param.source, Source::Least(_) | Source::Greatest(_));
        self[array].extent_vars().any(|var| matches!(var, Var::Param(at) if is_extreme(&self.params[at as usize])))
    }

    /// Whether two arrays might share memory without the guard being able to tell.
    pub(crate) fn may_alias_unchecked(&self, first: ArrayId, second: ArrayId) -> bool {
        let (Some(a), Some(b)) = (self[first].memory(), self[second].memory()) else { return false };
        let kinds = [a.identity, b.identity];
        let apart = a.family == b.family
            || kinds.contains(&AliasClass::Hidden)
            || kinds.contains(&AliasClass::Restricted)
            || kinds == [AliasClass::Declared; 2];
        !(apart || self[first].is_bounded() && self[second].is_bounded())
    }
}
