//! Writes a statement for all lanes at once, where that cannot fault or change a result.

use std::sync::Arc;

use super::scope::{LANE, Scope, at_lane};
use super::spellings::{Extreme, signed_of, unsigned};
use super::{Emitter, Expression};
use crate::ast::{BinaryOp, UnaryOp};
use crate::lower::Place;
use crate::model::{Action, Array, Element, Index, Op, Rewrite, Value};
use crate::types::Scalar;

pub fn has_vectors(ty: Scalar) -> bool {
    !matches!(ty, Scalar::Bool | Scalar::LongDouble)
}

pub fn varies(value: &Value) -> bool {
    value.any_var(&|var| var == LANE)
}

/// Computes values for all lanes. Each method gives `None` where that is not possible.
#[derive(Clone, Copy)]
struct Lanes<'a> {
    emitter: &'a Emitter<'a>,
    scope: &'a Scope,
    /// The elements that every lane touches anyway.
    touched: &'a [Element],
}

impl Emitter<'_> {
    /// The type and value of a load: a vector if it differs between lanes.
    pub(super) fn typed_value(&self, load: &Value, scope: &Scope) -> (String, Expression) {
        match &load.op {
            Op::Load(element) if varies(load) => {
                (self.spellings(scope).vector(load.ty), self.load_lanes(element, scope))
            }
            _ => (load.ty.spelling().into(), self.formula(scope, |formulas| formulas.value(load))),
        }
    }

    /// A value that `action` always computes, for all lanes.
    pub(super) fn vector_value(&self, value: &Value, action: &Action, scope: &Scope) -> Option<Expression> {
        let touched: Vec<Element> = action.certain_elements().map(|(element, _)| element.clone()).collect();
        Lanes { emitter: self, scope, touched: &touched }.vector(value)
    }

    /// False, with nothing written, if the lanes have to run one by one.
    pub(super) fn vector_action(&mut self, action: &Action, scope: &Scope) -> bool {
        let touched: Vec<Element> = action.certain_elements().map(|(element, _)| element.clone()).collect();
        let start = self.out.text.len();
        let done = self.masked(action, None, &touched, scope).is_some();
        if !done {
            self.out.text.truncate(start);
        }
        done
    }

    /// `mask` selects the lanes that run it.
    fn masked(&mut self, action: &Action, mask: Option<&Expression>, touched: &[Element], scope: &Scope) -> Option<()> {
        let (lanes, spellings) = (Lanes { emitter: self, scope, touched }, self.spellings(scope));
        let evaluated = |value: &Value| if mask.is_some() { lanes.speculative(value) } else { Some(value.clone()) };
        match lanes.as_choice(action).as_ref().unwrap_or(action) {
            Action::Assign(target, value) => {
                let is_indirect = target.data().next().is_some();
                if !target.mentions(LANE) || is_indirect {
                    return None;
                }
                let (new, may_blend, is_private) =
                    (lanes.vector(&evaluated(value)?)?, lanes.is_safe(target), lanes.is_private(target));
                let Some(mask) = mask else {
                    self.store(target, new, scope);
                    return Some(());
                };
                let selector = spellings.resized_mask(mask.clone(), self.mask_type(scope), value.ty);
                if !may_blend {
                    let new = self.named(&spellings.vector(value.ty), new, "lanes");
                    for lane in 0..scope.lanes() {
                        let place = self.lane_place(target, lane, scope);
                        self.out.line(format!("if ({}) {place} = {};", mask.subscripted(lane), new.subscripted(lane)));
                    }
                    return Some(());
                }
                if !is_private {
                    self.out.open(format!("if ({})", spellings.any(self.mask_type(scope), mask.clone())));
                }
                self.store(target, spellings.select(value.ty, selector, new, self.load_lanes(target, scope)), scope);
                if !is_private {
                    self.out.close();
                }
            }
            Action::If(condition, then, otherwise) => {
                let ty = self.mask_type(scope);
                let holds = lanes.mask(&evaluated(condition)?, ty)?;
                let holds = self.named(&spellings.mask(ty), holds, "mask");
                for (taken, branch) in [(holds.clone(), then), (holds.prefixed("~"), otherwise)] {
                    if !branch.is_empty() {
                        let taken = mask.map_or(taken.clone(), |mask| mask.binary(BinaryOp::BitAnd, &taken));
                        let taken = self.named(&spellings.mask(ty), taken, "mask");
                        branch.iter().try_for_each(|action| self.masked(action, Some(&taken), touched, scope))?;
                    }
                }
            }
            Action::Repeat(..) | Action::Break => return None,
        }
        Some(())
    }

    /// The integer type whose lanes come closest to filling a register.
    fn mask_type(&self, scope: &Scope) -> Scalar {
        signed_of(self.support.settings.isa.vector_bytes() as u32 / scope.lanes())
    }
}

impl Lanes<'_> {
    /// Nothing outside the generated function can see a store to it.
    fn is_private(&self, element: &Element) -> bool {
        self.scope.held.contains_key(element) || self.emitter.lowered.store[element.array].place != Place::Argument
    }

    /// It exists in every lane, whatever the conditions around it say.
    fn is_safe(&self, element: &Element) -> bool {
        let is_scalar = |array: &Array| match array.memory() {
            None => array.dims.iter().all(|dim| dim.range.is_none()),
            Some(_) => false,
        };
        element.data().next().is_none()
            && (self.touched.contains(element)
                || self.scope.held.contains_key(element)
                || self.emitter.kernel.arrays.get(element.array.0).is_some_and(is_scalar))
    }

    /// An `if` that only chooses the value of one element, as an assignment.
    fn as_choice(&self, action: &Action) -> Option<Action> {
        let Action::If(condition, then, otherwise) = action else { return None };
        let assignment = |branch: &[Action]| match branch {
            [Action::Assign(target, value)] => Some((target.clone(), value.clone())),
            [inner] => self.as_choice(inner).and_then(|choice| match choice {
                Action::Assign(target, value) => Some((target, value)),
                _ => None,
            }),
            _ => None,
        };
        let (target, value) = assignment(then)?;
        let (other_target, other) = match otherwise.is_empty() && self.is_private(&target) {
            true => (target.clone(), Value::new(value.ty, Op::Load(target.clone()))),
            false => assignment(otherwise)?,
        };
        (target == other_target).then(|| Action::Assign(target, Value::select(condition.clone(), value, other)))
    }

    /// The same value in a form that is harmless in lanes where the source does not compute it.
    fn speculative(&self, value: &Value) -> Option<Value> {
        let is_constant = |value: &Value, least: i128| matches!(value.op, Op::Int(number) if number >= least);
        let may_fault = |part: &Value| match &part.op {
            Op::Load(element) => !self.is_safe(element),
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => !part.ty.is_float() && !is_constant(divisor, 1),
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr, _, count) => !is_constant(count, 0),
            Op::Call(name, _) => !["sqrt", "fabs", "fmin", "fmax"].contains(&name.trim_end_matches('f')),
            _ => false,
        };
        (!value.any(&may_fault)).then(|| value.rewrite(&mut Wrapping))
    }

    fn scalar(&self, value: &Value) -> Expression {
        self.emitter.formula(self.scope, |formulas| formulas.value(value))
    }

    /// C spreads a scalar operand over the lanes by itself.
    fn operand(&self, value: &Value) -> Option<Expression> {
        if varies(value) { self.vector(value) } else { Some(self.scalar(value)) }
    }

    fn vector(&self, value: &Value) -> Option<Expression> {
        let (ty, spellings) = (value.ty, self.emitter.spellings(self.scope));
        if !has_vectors(ty) {
            return None;
        }
        if !varies(value) {
            return Some(spellings.splat(ty, self.scalar(value)));
        }
        let lane_by_lane = || spellings.of_lanes(ty, |lane| self.scalar(&value.substitute(&at_lane(lane))));
        Some(match &value.op {
            Op::Load(element) => self.emitter.load_lanes(element, self.scope),
            Op::Index(index) => match index.slope(LANE).as_ref().and_then(Index::as_constant) {
                Some(slope) if !ty.is_float() => {
                    let first = Value::new(unsigned(ty), Op::Index(index.substitute(&at_lane(0))));
                    let step =
                        |lane| Expression::number(slope.wrapping_mul(i64::from(lane))).cast(unsigned(ty).spelling());
                    let sum = spellings.of_lanes(unsigned(ty), step).binary(BinaryOp::Add, &self.scalar(&first));
                    sum.cast(&spellings.vector(ty))
                }
                _ => lane_by_lane(),
            },
            Op::Convert(operand) if has_vectors(operand.ty) => {
                spellings.converted(self.vector(operand)?, operand.ty, ty)
            }
            Op::Unary(UnaryOp::Negate, operand) => self.vector(operand)?.prefixed("-"),
            Op::Unary(UnaryOp::Complement, operand) => self.vector(operand)?.prefixed("~"),
            Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), left, count) => {
                self.vector(left)?.binary(*op, &self.operand(&(**count).clone().converted(ty))?)
            }
            Op::Binary(op, left, right) if !op.is_comparison() && !matches!(op, BinaryOp::And | BinaryOp::Or) => {
                self.operand(left)?.binary(*op, &self.operand(right)?)
            }
            Op::Binary(..) | Op::Unary(UnaryOp::Not, _) if !ty.is_float() => {
                self.mask(value, ty)?.prefixed("-").cast(&spellings.vector(ty))
            }
            Op::Select(condition, then, otherwise) if !varies(condition) => {
                let condition = self.emitter.formula(self.scope, |formulas| formulas.truth(condition));
                condition.choose(&self.vector(then)?, &self.vector(otherwise)?)
            }
            Op::Select(condition, then, otherwise) => match extreme(condition, then, otherwise) {
                Some(extreme) => spellings.extreme(extreme, ty, self.vector(then)?, self.vector(otherwise)?),
                None => {
                    let side = |side: &Value| self.vector(&self.speculative(side)?);
                    spellings.select(ty, self.mask(condition, ty)?, side(then)?, side(otherwise)?)
                }
            },
            Op::Call(name, arguments) => {
                let mut arguments: Vec<_> = arguments.iter().collect();
                if name.starts_with("fmin") || name.starts_with("fmax") {
                    // Of two zeros the last is taken. Compilers mostly take a literal, or else the first.
                    arguments.reverse();
                    arguments.sort_by_key(|argument| matches!(argument.op, Op::Float(_)));
                }
                let vectors = arguments.iter().map(|argument| Some((*argument, self.vector(argument)?)));
                spellings.call(name, ty, vectors.collect::<Option<_>>()?)
            }
            _ => lane_by_lane(),
        })
    }

    /// All ones in the lanes where `value` is not zero, with the width of `ty`.
    fn mask(&self, value: &Value, ty: Scalar) -> Option<Expression> {
        let spellings = self.emitter.spellings(self.scope);
        let compared = |test: Expression, of: Scalar| spellings.resized_mask(test.cast(&spellings.mask(of)), of, ty);
        Some(match &value.op {
            Op::Unary(UnaryOp::Not, operand) => self.mask(operand, ty)?.prefixed("~"),
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let op = if *op == BinaryOp::And { BinaryOp::BitAnd } else { BinaryOp::BitOr };
                self.mask(left, ty)?.binary(op, &self.mask(&self.speculative(right)?, ty)?)
            }
            Op::Binary(op, left, right) if op.is_comparison() => {
                compared(self.vector(left)?.binary(*op, &self.vector(right)?), left.ty)
            }
            Op::Test(_) if varies(value) => return None,
            _ if value.ty == Scalar::Bool => self.mask(&value.clone().converted(Scalar::Int), ty)?,
            _ => compared(
                self.vector(value)?.binary(BinaryOp::Ne, &spellings.splat(value.ty, Expression::number(0))),
                value.ty,
            ),
        })
    }
}

/// Whether the choice is `then < otherwise ? then : otherwise`, or the same with `>`.
fn extreme(condition: &Value, then: &Value, otherwise: &Value) -> Option<Extreme> {
    let Op::Binary(op, left, right) = &condition.op else { return None };
    let less = match op {
        BinaryOp::Lt | BinaryOp::Gt => *op == BinaryOp::Lt,
        BinaryOp::Le | BinaryOp::Ge if !then.ty.is_float() => *op == BinaryOp::Le,
        _ => return None,
    };
    let straight = [&**left, right] == [then, otherwise];
    let is_extreme = straight || [&**right, left] == [then, otherwise];
    is_extreme.then_some(if less == straight { Extreme::Min } else { Extreme::Max })
}

/// Does signed arithmetic in the unsigned type, where it cannot overflow.
struct Wrapping;

impl Rewrite for Wrapping {
    fn value(&mut self, value: Value) -> Value {
        let ty = unsigned(value.ty);
        let wrapped = |operand: &Arc<Value>| Arc::new((**operand).clone().converted(ty));
        let op = match &value.op {
            _ if ty == value.ty => return value,
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl), left, right) => {
                Op::Binary(*op, wrapped(left), if *op == BinaryOp::Shl { right.clone() } else { wrapped(right) })
            }
            Op::Unary(UnaryOp::Negate, operand) => Op::Unary(UnaryOp::Negate, wrapped(operand)),
            _ => return value,
        };
        Value::new(ty, op).converted(value.ty)
    }
}
