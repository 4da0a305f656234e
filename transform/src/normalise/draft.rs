//! A region after symbolic execution: free of pointers and helpers, but still a tree with every store in it.

use std::collections::{BTreeMap, BTreeSet};

use super::assume::Assumptions;
use super::hand_blocking::BlockLoop;
use super::limits;
use super::params::Params;
use crate::ast::{FunctionId, Span, VarId};
use crate::boundary::Exits;
use crate::front::Unit;
use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Counter, Element, ErrnoSet, Index, LiveOut, Op, Rewrite, Value, Values};
use crate::types::{COMPLEX_PARTS, Scalar, Type, member_text};

pub struct Draft {
    pub nodes: Vec<DraftNode>,
    pub params: Params,
    pub roots: Vec<AddressRoot>,
    /// The buffer that each [`ArrayId`] in the nodes stands for. An element has a subscript for each [`AddressStep::Index`].
    pub buffers: Vec<Buffer>,
    pub counters: Vec<Counter>,
    pub assumptions: Assumptions,
    pub build: Vec<String>,
    /// The assumptions that must hold in a build where signed integers wrap.
    pub no_overflow: Assumptions,
    /// The expressions to evaluate before the region, in dependency order.
    pub early_reads: Vec<EarlyRead>,
    /// The parameters that are results of libm, each with what its call may leave in `errno`.
    pub site_calls: BTreeMap<usize, ErrnoSet>,
    /// Whether a variable from outside surely has a value, by its C text.
    pub set_cells: BTreeMap<String, bool>,
    /// See [`Guard::unset_variables`](crate::model::Guard::unset_variables).
    pub unset_variables: BTreeSet<String>,
    pub preloaded: Vec<(String, bool)>,
    pub live_outs: Vec<LiveOut>,
    /// The variables whose final value must reach memory.
    pub live_out: BTreeSet<ArrayId>,
    pub assigned: BTreeSet<VarId>,
    pub helpers: BTreeSet<FunctionId>,
    pub exits: Exits,
    /// The texts of the roots that stand for other pointers too, which may differ from them in `const`.
    pub shared_roots: BTreeSet<String>,
    pub checks: Vec<DraftCheck>,
    /// The loops to remove, inner ones first.
    pub block_loops: Vec<BlockLoop>,
    /// Whether the region is of no use without a counted loop, as all are but searches and straight-line code.
    pub needs_counted_loop: bool,
}

/// A test on the data at which the source gives up.
pub struct DraftCheck {
    /// The condition of failure, in terms of memory and parameters.
    pub fails: Value,
    pub loops: Vec<Var>,
    pub domain: Polyhedron,
    pub span: Span,
    /// What the source does, for messages: "`assert`", "`return`".
    pub what: String,
    /// Whether it goes on after a jump, and does not end the program.
    pub is_jump: bool,
}

/// A C expression that is evaluated before the region, and that is only safe where the original evaluates it.
pub struct EarlyRead {
    pub text: String,
    /// The C expressions that the read's address is computed from.
    pub inputs: Vec<String>,
    /// Alternative conditions under which the read is safe. There is at least one, and the most precise is first.
    pub predicates: Vec<ReadPredicate>,
}

/// The calls in which an early read is safe.
#[derive(Default)]
pub struct ReadPredicate {
    pub sets: Vec<Polyhedron>,
    /// Whether `sets` hold every call that uses the value.
    pub is_complete: bool,
    /// The buffers that the original may have stored to before it reads. `None` for all that the region stores to.
    pub stored: Option<BTreeSet<ArrayId>>,
    /// The early reads that no store to memory precedes, on the way there.
    pub unchanged: BTreeSet<String>,
    /// The assumptions that `sets` and the address rest on.
    pub assumed: Assumptions,
    pub no_overflow: Assumptions,
}

impl Draft {
    /// The root that owns the memory of `root`: the root itself, unless it is a cast.
    pub fn origin(&self, root: usize) -> &AddressRoot {
        if let RootKind::Cast(of) = self.roots[root].kind { &self.roots[of] } else { &self.roots[root] }
    }

    pub fn check_build(&mut self, condition: String) {
        if !self.build.contains(&condition) {
            self.build.push(condition);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DraftNode {
    Assign {
        target: Element,
        value: Value,
        line: usize,
    },
    If {
        condition: Value,
        then: Vec<DraftNode>,
        otherwise: Vec<DraftNode>,
        line: usize,
    },
    Loop {
        counter: Var,
        bounds: Polyhedron,
        body: Vec<DraftNode>,
    },
    /// An irregular loop, which runs until a `Break`.
    Repeat {
        body: Vec<DraftNode>,
        line: usize,
    },
    Break,
    /// A variable has no value from here until it is assigned.
    Declare(ArrayId),
}

impl DraftNode {
    pub fn blocks(&self) -> Vec<&Vec<DraftNode>> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Repeat { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<DraftNode>> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Loop { body, .. } | Self::Repeat { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn any(&self, test: &dyn Fn(&DraftNode) -> bool) -> bool {
        test(self) || self.blocks().into_iter().flatten().any(|node| node.any(test))
    }

    /// This node and every node inside it.
    pub fn flattened(&self) -> Vec<&DraftNode> {
        std::iter::once(self).chain(self.blocks().into_iter().flatten().flat_map(Self::flattened)).collect()
    }

    pub fn each_mut(nodes: &mut [DraftNode], visit: &mut dyn FnMut(&mut DraftNode)) {
        for node in nodes {
            visit(node);
            node.blocks_mut().into_iter().for_each(|block| Self::each_mut(block, visit));
        }
    }

    pub fn holds_loop(&self) -> bool {
        self.any(&|node| matches!(node, Self::Loop { .. }))
    }

    /// The buffer that this node assigns or declares.
    pub fn defines(&self) -> Option<ArrayId> {
        match self {
            Self::Assign { target: Element { array, .. }, .. } | Self::Declare(array) => Some(*array),
            _ => None,
        }
    }

    /// The values that this node computes, without those of the nodes inside it.
    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Assign { target, value, .. } => target.data().chain([value]).collect(),
            Self::If { condition, .. } => vec![condition],
            _ => Vec::new(),
        }
    }

    /// The buffer of each load in this node's own values.
    pub fn reads(&self) -> Vec<ArrayId> {
        self.values().into_iter().flat_map(loads).collect()
    }

    /// Rewrites this node's own values and target.
    pub fn rewrite(&mut self, change: &mut dyn Rewrite) {
        match self {
            Self::Assign { target, value, .. } => (*target, *value) = (target.rewrite(change), value.rewrite(change)),
            Self::If { condition, .. } => *condition = condition.rewrite(change),
            _ => {}
        }
    }
}

pub fn loads(value: &Value) -> Vec<ArrayId> {
    let mut arrays = Vec::new();
    value.walk(&mut |part| {
        if let Op::Load(element) = &part.op {
            arrays.push(element.array);
        }
    });
    arrays
}

/// A value after `nodes` in terms of memory and parameters, if they compute its variables from those. The caller must
/// know that the memory has not changed since.
pub fn in_terms_of_memory(mut value: Value, nodes: &[DraftNode], buffers: &[Buffer]) -> Option<Value> {
    let variables = |value: &Value| Vec::from_iter(loads(value).into_iter().filter(|it| buffers[it.0].is_variable()));
    for node in nodes.iter().rev() {
        let read = variables(&value);
        match node {
            _ if !node.any(&|inner| inner.defines().is_some_and(|buffer| read.contains(&buffer))) => {}
            DraftNode::Assign { target, value: assigned, .. }
                if target.subscripts.is_empty() && value.size() <= limits::VALUE_SIZE =>
            {
                let is_target = |part: &Value| matches!(&part.op, Op::Load(element) if element == target);
                value = value.rewrite(&mut Values(|part| if is_target(&part) { assigned.clone() } else { part }));
            }
            _ => return None,
        }
    }
    variables(&value).is_empty().then_some(value)
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub element: Scalar,
    pub kind: BufferKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BufferKind {
    /// A variable declared in the region, with these lengths if it is an array.
    Local(Vec<i64>),
    /// A block that the region allocates. Its first subscript has no known length, and later ones have these.
    Allocated(Vec<i64>),
    /// A value with no name in the region's text: an argument, a result, or a copy of one.
    Unnamed,
    /// A scalar variable from outside the region, or a member of one. The buffer's name is its C text.
    Outer(VarId),
    /// The elements at this address, whatever its indices.
    Memory(Address),
}

impl Buffer {
    pub fn is_variable(&self) -> bool {
        !matches!(self.kind, BufferKind::Memory(_))
    }

    pub fn is_scalar_variable(&self) -> bool {
        match &self.kind {
            BufferKind::Local(lengths) => lengths.is_empty(),
            BufferKind::Unnamed | BufferKind::Outer(_) => true,
            BufferKind::Allocated(_) | BufferKind::Memory(_) => false,
        }
    }
}

/// The object or pointer that an address starts from.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressRoot {
    /// The root's name, which is a C expression if the root exists before the region.
    pub text: String,
    pub ty: Type,
    pub kind: RootKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RootKind {
    /// An object that the region or one of its helpers declares.
    Inner(VarId),
    Unnamed,
    /// A block that the region allocates.
    Allocated,
    Outer(VarId),
    /// What a pointer points to when the region starts, with the pointer if it is a plain variable.
    Pointee(Option<VarId>),
    /// Another root's memory, seen as scalars of another type.
    Cast(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub root: usize,
    pub steps: Vec<AddressStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressStep {
    Index(Index),
    Member(String),
    /// The load of a pointer from a table. An `Index` step follows it.
    Follow,
}

impl AddressStep {
    /// The type that this step reaches from an object of type `ty`.
    pub fn leads_to(&self, ty: &Type, unit: &Unit) -> Type {
        match (self, ty) {
            (Self::Index(_), Type::Array(element, _) | Type::Pointer(element)) => (**element).clone(),
            (Self::Member(name), Type::Struct(id)) => {
                unit[*id].member(name).map_or(Type::Void, |field| field.ty.clone())
            }
            _ => ty.clone(),
        }
    }
}

impl Address {
    pub fn of(root: usize) -> Self {
        Self { root, steps: Vec::new() }
    }

    pub fn then(mut self, step: AddressStep) -> Self {
        self.steps.push(step);
        self
    }

    pub fn first_element(self) -> Self {
        self.then(AddressStep::Index(Index::default()))
    }

    pub fn indices(&self) -> impl Iterator<Item = &Index> {
        self.steps.iter().filter_map(|step| if let AddressStep::Index(index) = step { Some(index) } else { None })
    }

    pub fn map(&self, change: &mut dyn FnMut(&Index) -> Index) -> Self {
        let step = |step: &AddressStep| {
            if let AddressStep::Index(index) = step { AddressStep::Index(change(index)) } else { step.clone() }
        };
        Self { root: self.root, steps: self.steps.iter().map(step).collect() }
    }

    pub fn shape(&self) -> Self {
        self.map(&mut |_| Index::default())
    }

    /// The index that pointer arithmetic changes. There is none in the address of a lone variable or member.
    pub fn offset(&self) -> Option<&Index> {
        if let Some(AddressStep::Index(offset)) = self.steps.last() { Some(offset) } else { None }
    }

    pub fn with_offset(&self, offset: Index) -> Self {
        let mut moved = self.clone();
        if let Some(AddressStep::Index(last)) = moved.steps.last_mut() {
            *last = offset;
        }
        moved
    }

    pub fn base(&self) -> Self {
        self.with_offset(Index::default())
    }

    /// The address as a C lvalue, if `index` can spell each subscript.
    pub fn spell(&self, roots: &[AddressRoot], index: &dyn Fn(&Index) -> Option<String>) -> Option<String> {
        self.steps.iter().try_fold(roots[self.root].text.clone(), |text, step| {
            Some(match step {
                AddressStep::Index(subscript) => format!("{text}[{}]", index(subscript)?),
                AddressStep::Member(name) => match text.strip_suffix("[0]") {
                    Some(pointer) if !COMPLEX_PARTS.contains(&name.as_str()) => format!("{pointer}->{name}"),
                    _ => member_text(&text, name),
                },
                AddressStep::Follow => text,
            })
        })
    }

    /// The root's text and the members, for messages and recipes. For a cell from outside, it is also the C text.
    pub fn name(&self, roots: &[AddressRoot]) -> String {
        let root = &roots[self.root];
        let mut name = if let RootKind::Cast(of) = root.kind { &roots[of].text } else { &root.text }.clone();
        let is_outer_cell = matches!(root.kind, RootKind::Outer(_)) && self.indices().next().is_none();
        for step in &self.steps {
            if let AddressStep::Member(member) = step {
                name = match COMPLEX_PARTS.iter().position(|part| part == member).filter(|_| !is_outer_cell) {
                    Some(part) => format!("{name}.{}", ["re", "im"][part]),
                    None => member_text(&name, member),
                };
            }
        }
        name
    }
}
