//! What a statement computes, free of the source's variables and pointers.

use std::sync::Arc;

use super::{ArrayId, Atom, Condition, Index};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::types::Scalar;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Element {
    pub array: ArrayId,
    pub subscripts: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value {
    pub ty: Scalar,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Int(i128),
    Float(Arc<str>),
    /// The parameter with this index, in its own type.
    Input(u32),
    /// An index, converted to the value's type.
    Index(Index),
    /// A condition on counters and parameters, as 1 or 0.
    Test(Condition),
    Load(Element),
    Convert(Arc<Value>),
    Unary(UnaryOp, Arc<Value>),
    Binary(BinaryOp, Arc<Value>, Arc<Value>),
    Select(Arc<Value>, Arc<Value>, Arc<Value>),
    Call(&'static str, Vec<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Assign(Element, Value),
    If(Value, Vec<Action>, Vec<Action>),
    /// An irregular loop, which runs until a `Break`.
    Repeat(Vec<Action>),
    Break,
}

/// A change applied from the leaves up.
pub trait Rewrite {
    /// Replaces an element before its subscripts are visited.
    fn before(&mut self, _element: &Element) -> Option<Element> {
        None
    }

    fn index(&mut self, index: Index) -> Index {
        index
    }

    fn element(&mut self, element: Element) -> Element {
        element
    }

    fn value(&mut self, value: Value) -> Value {
        value
    }
}

/// Substitutes for variables. It skips data atoms, which the traversal has visited already and must not rewrite twice.
pub struct Substitution<'a>(pub &'a dyn Fn(Var) -> Option<Index>);

impl Rewrite for Substitution<'_> {
    fn index(&mut self, index: Index) -> Index {
        index.map_atoms(&mut |atom| match atom {
            Atom::Data(_) => atom.clone().into(),
            _ => Index::from(atom.clone()).substitute(self.0),
        })
    }
}

/// Rewrites array elements.
pub struct Elements<F>(pub F);

impl<F: FnMut(Element) -> Element> Rewrite for Elements<F> {
    fn element(&mut self, element: Element) -> Element {
        (self.0)(element)
    }
}

/// Rewrites values.
pub struct Values<F>(pub F);

impl<F: FnMut(Value) -> Value> Rewrite for Values<F> {
    fn value(&mut self, value: Value) -> Value {
        (self.0)(value)
    }
}

fn rewrite_index(index: &Index, change: &mut dyn Rewrite) -> Index {
    let inner = index.map_atoms(&mut |atom| match atom {
        Atom::Data(value) => Atom::Data(Arc::new(value.rewrite(change))).into(),
        _ => atom.clone().into(),
    });
    change.index(inner)
}

impl Element {
    pub(crate) fn scalar(array: ArrayId) -> Self {
        Self { array, subscripts: Vec::new() }
    }

    pub(crate) fn rewrite(&self, change: &mut dyn Rewrite) -> Self {
        let replaced = change.before(self);
        let Self { array, subscripts } = replaced.as_ref().unwrap_or(self);
        let subscripts = subscripts.iter().map(|subscript| rewrite_index(subscript, change)).collect();
        change.element(Self { array: *array, subscripts })
    }

    pub(crate) fn substitute(&self, value: &dyn Fn(Var) -> Option<Index>) -> Self {
        self.rewrite(&mut Substitution(value))
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.subscripts.iter().any(|subscript| subscript.mentions(var))
    }

    pub fn data(&self) -> impl Iterator<Item = &Value> {
        self.subscripts.iter().flat_map(Index::data)
    }
}

impl Value {
    pub fn new(ty: Scalar, op: Op) -> Self {
        Self { ty, op }
    }

    pub(crate) fn converted(self, ty: Scalar) -> Self {
        if self.ty == ty { self } else { Self::new(ty, Op::Convert(Arc::new(self))) }
    }

    pub(crate) fn bitcast(self, ty: Scalar) -> Self {
        match &self.op {
            Op::Unary(UnaryOp::Bitcast, original) if original.ty == ty => (**original).clone(),
            _ => Self::new(ty, Op::Unary(UnaryOp::Bitcast, Arc::new(self))),
        }
    }

    /// The value as a truth value: 1 or 0.
    pub(crate) fn truth(self) -> Self {
        self.negated().negated()
    }

    pub(crate) fn negated(self) -> Self {
        match &self.op {
            Op::Test(condition) => Self::new(Scalar::Int, Op::Test(condition.negated())),
            Op::Unary(UnaryOp::Not, operand) if operand.is_bit() => (**operand).clone(),
            _ => Self::new(Scalar::Int, Op::Unary(UnaryOp::Not, Arc::new(self))),
        }
    }

    /// Whether the value is an `int` that can only be 1 or 0.
    fn is_bit(&self) -> bool {
        match &self.op {
            Op::Binary(op, ..) => op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or),
            op => matches!(op, Op::Unary(UnaryOp::Not, _)),
        }
    }

    pub(crate) fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        Self::new(then.ty, Op::Select(Arc::new(condition), Arc::new(then), Arc::new(otherwise)))
    }

    /// The value's direct operands, including the values in its subscripts.
    pub fn operands(&self) -> Vec<&Value> {
        match &self.op {
            Op::Int(_) | Op::Float(_) | Op::Input(_) | Op::Test(_) => Vec::new(),
            Op::Index(index) => index.data().collect(),
            Op::Load(element) => element.data().collect(),
            Op::Convert(operand) | Op::Unary(_, operand) => vec![operand],
            Op::Binary(_, left, right) => vec![left, right],
            Op::Select(condition, then, otherwise) => vec![condition, then, otherwise],
            Op::Call(_, arguments) => arguments.iter().collect(),
        }
    }

    /// The indices that the value holds directly.
    pub fn indices(&self) -> Vec<&Index> {
        match &self.op {
            Op::Index(index) => vec![index],
            Op::Test(condition) => condition.operands(),
            Op::Load(element) => element.subscripts.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Value)) {
        visit(self);
        self.operands().into_iter().for_each(|operand| operand.walk(visit));
    }

    pub fn any(&self, test: &dyn Fn(&Value) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.any(test))
    }

    pub(crate) fn any_var(&self, test: &dyn Fn(Var) -> bool) -> bool {
        self.any(&|value| value.indices().into_iter().any(|index| index.any_var(test)))
    }

    pub(crate) fn mentions_param(&self, number: u32) -> bool {
        self.any(&|value| value.op == Op::Input(number)) || self.any_var(&|var| var == Var::Param(number))
    }

    pub(crate) fn is_constant(&self) -> bool {
        !self.any(&|part| matches!(part.op, Op::Load(_) | Op::Input(_) | Op::Index(_) | Op::Test(_)))
    }

    pub(crate) fn reads_memory(&self) -> bool {
        self.any(&|value| matches!(value.op, Op::Load(_)))
    }

    pub(crate) fn size(&self) -> usize {
        1 + self.operands().into_iter().map(Self::size).sum::<usize>()
    }

    pub(crate) fn rewrite(&self, change: &mut dyn Rewrite) -> Self {
        let mut inner = |value: &Value| Arc::new(value.rewrite(change));
        let op = match &self.op {
            Op::Int(_) | Op::Float(_) | Op::Input(_) => self.op.clone(),
            Op::Convert(operand) => Op::Convert(inner(operand)),
            Op::Unary(op, operand) => Op::Unary(*op, inner(operand)),
            Op::Binary(op, left, right) => Op::Binary(*op, inner(left), inner(right)),
            Op::Select(condition, then, otherwise) => Op::Select(inner(condition), inner(then), inner(otherwise)),
            Op::Call(name, arguments) => Op::Call(name, arguments.iter().map(|value| value.rewrite(change)).collect()),
            Op::Index(index) => Op::Index(rewrite_index(index, change)),
            Op::Test(condition) => Op::Test(condition.map(&mut |operand| rewrite_index(operand, change))),
            Op::Load(element) => Op::Load(element.rewrite(change)),
        };
        change.value(Self::new(self.ty, op))
    }

    pub(crate) fn substitute(&self, value: &dyn Fn(Var) -> Option<Index>) -> Self {
        self.rewrite(&mut Substitution(value))
    }
}

impl Action {
    /// The actions one after another, as a branch that is always taken.
    pub(crate) fn sequence(actions: Vec<Self>) -> Self {
        Self::If(Value::new(Scalar::Int, Op::Test(Condition::All(Vec::new()))), actions, Vec::new())
    }

    /// The opposite of [`Self::sequence`].
    pub(crate) fn in_sequence(&self) -> &[Self] {
        match self {
            Self::If(Value { op: Op::Test(Condition::All(none)), .. }, actions, _) if none.is_empty() => actions,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn rewrite(&self, change: &mut dyn Rewrite) -> Self {
        let mut each = |actions: &[Self]| actions.iter().map(|action| action.rewrite(change)).collect();
        match self {
            Self::Assign(target, value) => Self::Assign(target.rewrite(change), value.rewrite(change)),
            Self::If(condition, then, otherwise) => {
                let (then, otherwise) = (each(then), each(otherwise));
                Self::If(condition.rewrite(change), then, otherwise)
            }
            Self::Repeat(body) => Self::Repeat(each(body)),
            Self::Break => Self::Break,
        }
    }

    pub(crate) fn substitute(&self, value: &dyn Fn(Var) -> Option<Index>) -> Self {
        self.rewrite(&mut Substitution(value))
    }

    /// The action and every action inside it.
    pub fn flattened(&self) -> Vec<&Self> {
        let mut all = vec![self];
        match self {
            Self::If(_, then, otherwise) => all.extend(then.iter().chain(otherwise).flat_map(Self::flattened)),
            Self::Repeat(body) => all.extend(body.iter().flat_map(Self::flattened)),
            Self::Assign(..) | Self::Break => {}
        }
        all
    }

    /// Every value that the action computes, and every part of one.
    pub fn values(&self) -> Vec<&Value> {
        let mut all = Vec::new();
        for action in self.flattened() {
            let roots = match action {
                Self::Assign(target, value) => target.data().chain([value]).collect(),
                Self::If(condition, ..) => vec![condition],
                _ => Vec::new(),
            };
            roots.into_iter().for_each(|root| root.walk(&mut |value| all.push(value)));
        }
        all
    }

    pub fn writes(&self) -> impl Iterator<Item = &Element> {
        self.flattened()
            .into_iter()
            .filter_map(|action| if let Self::Assign(target, _) = action { Some(target) } else { None })
    }

    pub fn reads(&self) -> impl Iterator<Item = &Element> {
        self.values()
            .into_iter()
            .filter_map(|value| if let Op::Load(element) = &value.op { Some(element) } else { None })
    }

    pub fn elements(&self) -> impl Iterator<Item = &Element> {
        self.writes().chain(self.reads())
    }

    /// Every subscript, index value and tested index.
    pub fn indices(&self) -> impl Iterator<Item = &Index> {
        self.writes().flat_map(|target| &target.subscripts).chain(self.values().into_iter().flat_map(Value::indices))
    }
}
