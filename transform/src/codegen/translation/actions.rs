//! Writes the model's expression trees as instructions. What C evaluates only under a condition goes in an `if`.

use rustc_hash::FxHashMap;

use crate::ast::{BinaryOp, UnaryOp};
use crate::front::{KNOWN, is_correctly_rounded};
use crate::geometry::Var;
use crate::ir::{Access, Block, Builder, Call, Definition, Op, Value, Values};
use crate::model::{self, Action, Atom, Condition, Element, Index, NOTE_ERRNO, Reduction};
use crate::types::Scalar;

pub fn action(builder: &mut Builder, action: &Action) -> Block {
    builder.body(|builder| Translator::default().action(builder, action))
}

pub fn accumulation(builder: &mut Builder, reduction: &Reduction) -> Block {
    builder.body(|builder| {
        let term = Translator::default().value(builder, &reduction.term);
        builder.effect(Op::Accumulate(reduction.target.clone().into(), reduction.fold), &[term]);
    })
}

/// A tree repeats its common parts, and later passes need to see that they are the same.
#[derive(Default)]
struct Translator {
    /// The values that are in scope and have been computed since the last store.
    available: FxHashMap<(Definition, Scalar), Value>,
    /// The keys of `available`, oldest first.
    order: Vec<(Definition, Scalar)>,
}

impl Translator {
    fn op(&mut self, builder: &mut Builder, op: Op, ty: Scalar, operands: &[Value]) -> Value {
        let key = (Definition { op, operands: operands.into() }, ty);
        if let Some(&known) = self.available.get(&key) {
            return known;
        }
        let value = builder.op(key.0.op.clone(), ty, operands);
        if !key.0.op.has_effect() {
            self.available.insert(key.clone(), value);
            self.order.push(key);
        }
        value
    }

    fn nested(&mut self, builder: &mut Builder, build: impl FnOnce(&mut Self, &mut Builder) -> Option<Value>) -> Block {
        let outer = self.order.len();
        let block = builder.block(|builder| build(self, builder).into_iter().collect());
        for key in self.order.drain(outer..) {
            self.available.remove(&key);
        }
        block
    }

    fn actions(&mut self, builder: &mut Builder, actions: &[Action]) -> Block {
        self.nested(builder, |this, builder| {
            actions.iter().for_each(|action| this.action(builder, action));
            None
        })
    }

    fn action(&mut self, builder: &mut Builder, action: &Action) {
        match action {
            Action::Assign(target, value) => {
                let value = self.value(builder, value);
                let value = self.convert(builder, value, builder[target.array].element);
                let (access, mut operands) = self.access(builder, target);
                operands.push(value);
                builder.effect(Op::Store(access), &operands);
                self.available.clear();
            }
            Action::If(condition, then, otherwise) => {
                let condition = self.truth(builder, condition);
                let (then, otherwise) = (self.actions(builder, then), self.actions(builder, otherwise));
                builder.branch(condition, then, otherwise);
            }
            Action::Repeat(body) => {
                self.available.clear();
                let body = self.actions(builder, body);
                builder.region(Op::Repeat, &[], body);
            }
            Action::Break => builder.effect(Op::Break, &[]),
        }
    }

    fn access(&mut self, builder: &mut Builder, element: &Element) -> (Access, Values) {
        let mut data = Values::new();
        let mut subscript = |subscript: &Index| {
            let (value, rest) = self.data_terms(builder, subscript);
            data.extend(value);
            if value.is_some() { rest + Var::Local(data.len() as u32 - 1) } else { rest }
        };
        let subscripts = element.subscripts.iter().map(&mut subscript).collect();
        (Access { data: data.len(), ..Element { array: element.array, subscripts }.into() }, data)
    }

    /// The sum of the terms of an index that depend on the data, if it has any, and the other terms.
    fn data_terms(&mut self, builder: &mut Builder, index: &Index) -> (Option<Value>, Index) {
        let (with_data, rest) = index.partition(|monomial| monomial.iter().any(|atom| matches!(atom, Atom::Data(_))));
        let mut sum = None;
        for (monomial, coefficient) in with_data.terms() {
            let plain = monomial.iter().filter(|atom| !matches!(atom, Atom::Data(_))).cloned().collect();
            let plain = Some(Index::term(plain, coefficient)).filter(|plain| plain.as_constant() != Some(1));
            let mut product = plain.map(|plain| self.op(builder, Op::index(plain), Scalar::Long, &[]));
            for data in Index::term(monomial.clone(), 1).data() {
                let factor = self.value(builder, data);
                let factor = self.convert(builder, factor, Scalar::Long);
                product = Some(self.joined(builder, BinaryOp::Mul, product, factor));
            }
            sum = product.map(|product| self.joined(builder, BinaryOp::Add, sum, product));
        }
        (sum, rest)
    }

    fn joined(&mut self, builder: &mut Builder, op: BinaryOp, left: Option<Value>, right: Value) -> Value {
        left.map_or(right, |left| self.op(builder, Op::Binary(op), Scalar::Long, &[left, right]))
    }

    fn convert(&mut self, builder: &mut Builder, value: Value, to: Scalar) -> Value {
        let from = builder.ty(value).scalar;
        match builder.constant(value) {
            _ if from == to => value,
            _ if to == Scalar::Bool => self.is_not_zero(builder, value),
            Some(number) if !from.is_float() && !to.is_float() => {
                self.op(builder, Op::Int(builder.model.wrapped(number, to)), to, &[])
            }
            Some(number) if to.is_float() && number.unsigned_abs() < 1 << 24 => {
                self.op(builder, Op::Int(number), to, &[])
            }
            _ => self.op(builder, Op::Convert, to, &[value]),
        }
    }

    fn is_not_zero(&mut self, builder: &mut Builder, value: Value) -> Value {
        match builder.parts(value) {
            _ if builder.ty(value).scalar == Scalar::Bool => value,
            Some((Op::Convert, &[truth])) if builder.ty(truth).scalar == Scalar::Bool => truth,
            _ => {
                let zero = self.op(builder, Op::Int(0), builder.ty(value).scalar, &[]);
                self.op(builder, Op::Binary(BinaryOp::Ne), Scalar::Bool, &[value, zero])
            }
        }
    }

    /// Whether a value is not zero.
    fn truth(&mut self, builder: &mut Builder, value: &model::Value) -> Value {
        if let Some(test) = as_test(value) {
            return self.op(builder, Op::Test(test.into()), Scalar::Bool, &[]);
        }
        match &value.op {
            model::Op::Unary(UnaryOp::Not, operand) => {
                let operand = self.truth(builder, operand);
                self.op(builder, Op::Unary(UnaryOp::Not), Scalar::Bool, &[operand])
            }
            model::Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.truth(builder, left);
                let right = self.nested(builder, |this, builder| Some(this.truth(builder, right)));
                let settled =
                    builder.block(|builder| [builder.int(Scalar::Bool, (*op == BinaryOp::Or).into())][..].into());
                let [then, otherwise] = if *op == BinaryOp::And { [right, settled] } else { [settled, right] };
                self.choice(builder, left, then, otherwise)
            }
            model::Op::Binary(op, left, right) if op.is_comparison() => {
                let operands = [self.value(builder, left), self.value(builder, right)];
                self.op(builder, Op::Binary(*op), Scalar::Bool, &operands)
            }
            _ => {
                let value = self.value(builder, value);
                self.is_not_zero(builder, value)
            }
        }
    }

    /// A `select` if neither side computes anything that could be seen, and otherwise an `if`.
    fn choice(&mut self, builder: &mut Builder, condition: Value, then: Block, otherwise: Block) -> Value {
        let is_free = |instr: &crate::ir::Instr| match instr.op {
            Op::Int(_) | Op::Float(_) | Op::Param(_) | Op::Index(_) | Op::Test(_) => true,
            Op::Convert => !builder.ty(instr.operands[0]).is_float(),
            _ => false,
        };
        if !then.instrs.iter().chain(&otherwise.instrs).all(is_free) {
            return builder.branch(condition, then, otherwise)[0];
        }
        let [then, otherwise] = [then, otherwise].map(|side| builder.splice(side)[0]);
        self.op(builder, Op::Select, builder.ty(then).scalar, &[condition, then, otherwise])
    }

    fn value(&mut self, builder: &mut Builder, value: &model::Value) -> Value {
        let ty = value.ty;
        let computed = match &value.op {
            model::Op::Int(number) => self.op(builder, Op::Int(*number), ty, &[]),
            model::Op::Float(text) => self.op(builder, Op::Float(text.clone()), ty, &[]),
            model::Op::Input(number) => {
                self.op(builder, Op::Param(*number), builder.params[*number as usize].ty.scalar, &[])
            }
            model::Op::Index(index) => match self.data_terms(builder, index) {
                (Some(data), rest) if rest.is_zero() => data,
                (None, _) if ty != Scalar::Bool => self.op(builder, Op::index(index.clone()), ty, &[]),
                (data, rest) => {
                    let rest = self.op(builder, Op::index(rest), Scalar::Long, &[]);
                    self.joined(builder, BinaryOp::Add, data, rest)
                }
            },
            model::Op::Load(element) => {
                let (access, data) = self.access(builder, element);
                self.op(builder, Op::Load(access), builder[element.array].element, &data)
            }
            model::Op::Convert(operand) => self.value(builder, operand),
            model::Op::Test(_) | model::Op::Unary(UnaryOp::Not, _) => self.truth(builder, value),
            model::Op::Binary(op, ..) if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) => {
                self.truth(builder, value)
            }
            model::Op::Unary(op, operand) => {
                let operand = self.value(builder, operand);
                self.op(builder, if *op == UnaryOp::Bitcast { Op::Bitcast } else { Op::Unary(*op) }, ty, &[operand])
            }
            model::Op::Binary(op, left, right) => {
                let operands = [self.value(builder, left), self.value(builder, right)];
                self.op(builder, Op::Binary(*op), ty, &operands)
            }
            model::Op::Select(condition, then, otherwise) => {
                let condition = self.truth(builder, condition);
                let [then, otherwise] =
                    [then, otherwise].map(|side| self.nested(builder, |this, builder| Some(this.value(builder, side))));
                self.choice(builder, condition, then, otherwise)
            }
            model::Op::Call(KNOWN, arguments) => {
                let constant = self.value(builder, &arguments[0]);
                self.op(builder, Op::Known, ty, &[constant])
            }
            model::Op::Call(NOTE_ERRNO, arguments) => {
                let place = arguments[1..].iter().flat_map(model::Value::indices).cloned().collect();
                self.call(builder, &arguments[0], place)
            }
            model::Op::Call(..) => self.call(builder, value, Vec::new()),
        };
        self.convert(builder, computed, ty)
    }

    fn call(&mut self, builder: &mut Builder, call: &model::Value, place: Vec<Index>) -> Value {
        let model::Op::Call(name, arguments) = &call.op else { unreachable!("only a call notes `errno`") };
        let operands = match &arguments[..] {
            // The mark from `ties` says which zero gcc takes. The IR's function takes the second.
            [first, second, mark] if name.starts_with("fmin") || name.starts_with("fmax") => {
                let (clang, gcc) = (!second.is_constant(), mark.op == model::Op::Int(1));
                let (first, second) = (self.value(builder, first), self.value(builder, second));
                let mut ordered = |pair: [Value; 2]| match clang || gcc {
                    true => self.op(builder, Op::ByCompiler { clang, gcc }, call.ty, &pair),
                    false => pair[0],
                };
                vec![ordered([first, second]), ordered([second, first])]
            }
            // Given constants, a compiler works out a function such as `tanh` itself, and rounds it better than the
            // library does. Unrolling makes new constants, so the others are hidden from it.
            _ => Vec::from_iter(arguments.iter().map(|argument| {
                let value = self.value(builder, argument);
                let is_hidden = !is_correctly_rounded(name) && !argument.is_constant();
                if is_hidden { self.op(builder, Op::Opaque, argument.ty, &[value]) } else { value }
            })),
        };
        self.op(builder, Op::Call(Call { name, place }.into()), call.ty, &operands)
    }
}

/// The value as one test on counters and parameters, if it is made of nothing else.
fn as_test(value: &model::Value) -> Option<Condition> {
    match &value.op {
        model::Op::Test(test) => Some(test.clone()),
        model::Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
            // The right side is the shorter one in a chain, so it fails sooner.
            let (right, left) = (as_test(right)?, as_test(left)?);
            Some(if *op == BinaryOp::And {
                Condition::All(vec![left, right])
            } else {
                Condition::Any(vec![left, right])
            })
        }
        _ => None,
    }
}
