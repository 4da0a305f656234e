//! Conditions, and what is known of the variables where two branches meet.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::searches::always_breaks;
use super::variables::{CellBinding, CellBindings};
use super::{ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::{BinaryOp, Expr, Storage};
use crate::model::{Condition, Index, Op, Value};
use crate::normalise::draft::{Address, DraftNode, RootKind};
use crate::normalise::number::{ClosedForm, Number, Precondition, SymbolicTest, has_data, is_within_limits, joined};
use crate::types::{Scalar, Type};

/// One side of a branch, as far as it has run.
struct BranchArm {
    holds: bool,
    nodes: Vec<DraftNode>,
    bindings: CellBindings,
}

fn only_if(preconditions: &[Precondition], condition: &Condition) -> Vec<Precondition> {
    preconditions.iter().map(|precondition| precondition.clone().only_if(condition)).collect()
}

pub(super) fn select(condition: &Number, then: &Number, otherwise: &Number) -> Number {
    let closed_form = condition.test.as_ref().zip(then.formula().zip(otherwise.formula())).map(|(test, (a, b))| {
        let arms =
            joined(&only_if(&a.preconditions, &test.condition), &only_if(&b.preconditions, &test.condition.negated()));
        ClosedForm {
            index: Index::select(test.condition.clone(), a.index.clone(), b.index.clone()),
            wraps: a.wraps || b.wraps,
            preconditions: joined(&test.preconditions, &arms),
        }
    });
    Number::new(Value::select(condition.value.clone(), then.value.clone(), otherwise.value.clone()), closed_form)
}

fn select_address(condition: &Number, then: &Address, otherwise: &Address) -> Option<Address> {
    let Op::Test(test) = &condition.value.op else { return None };
    let mut others = otherwise.indices().cloned();
    let is_comparable = then.shape() == otherwise.shape() && !then.indices().chain(otherwise.indices()).any(has_data);
    let chosen = then.map(&mut |index| Index::select(test.clone(), index.clone(), others.next().unwrap_or_default()));
    (is_comparable && chosen.indices().all(is_within_limits)).then_some(chosen)
}

impl<'a> RegionExecutor<'a> {
    /// A value that is not zero exactly when `expr` is true.
    pub(super) fn truth(&mut self, expr: &'a Expr) -> ExecResult<Number> {
        if let Type::Pointer(_) = expr.ty {
            let pointer = self.pointer(expr)?;
            return self.is_not_null(&pointer).map_err(|abort| abort.at(expr.span));
        }
        let number = self.number(expr)?;
        Ok(self.nonzero(number))
    }

    pub(super) fn decided(&self, condition: &Number) -> Option<bool> {
        let never = |test: Condition| self.path.rules_out(test, &self.draft.params);
        match &condition.value.op {
            Op::Int(value) => Some(*value != 0),
            Op::Test(_) if self.is_trial => None,
            Op::Test(test) if never(test.negated()) => Some(true),
            Op::Test(test) if never(test.clone()) => Some(false),
            _ => None,
        }
    }

    fn arms(&self) -> [BranchArm; 2] {
        [true, false].map(|holds| BranchArm { holds, nodes: Vec::new(), bindings: self.bindings.clone() })
    }

    fn advance<T>(
        &mut self,
        condition: &Number,
        arm: &mut BranchArm,
        work: impl FnOnce(&mut Self) -> ExecResult<T>,
    ) -> ExecResult<T> {
        std::mem::swap(&mut self.bindings, &mut arm.bindings);
        let result = self.on_path(self.path.taking(&condition.value, arm.holds), |this| this.capture(work));
        std::mem::swap(&mut self.bindings, &mut arm.bindings);
        let (result, nodes) = result?;
        arm.nodes.extend(nodes);
        Ok(result)
    }

    pub(super) fn branch(
        &mut self,
        condition: &Number,
        then: impl FnOnce(&mut Self) -> ExecResult<()>,
        otherwise: impl FnOnce(&mut Self) -> ExecResult<()>,
    ) -> ExecResult<()> {
        match self.decided(condition) {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                let (line, [mut first, mut second]) = (self.line, self.arms());
                self.advance(condition, &mut first, then)?;
                self.advance(condition, &mut second, otherwise)?;
                self.join(condition, first, second, line);
                Ok(())
            }
        }
    }

    /// Evaluates `condition ? then : otherwise`.
    pub(super) fn choose(
        &mut self,
        condition: &Number,
        ty: &Type,
        then: impl FnOnce(&mut Self) -> ExecResult<SymbolicValue>,
        otherwise: impl FnOnce(&mut Self) -> ExecResult<SymbolicValue>,
    ) -> ExecResult<SymbolicValue> {
        if let Some(holds) = self.decided(condition) {
            return if holds { then(self) } else { otherwise(self) };
        }
        let [mut first, mut second] = self.arms();
        let a = self.advance(condition, &mut first, then)?;
        let b = self.advance(condition, &mut second, otherwise)?;
        if let (SymbolicValue::Number(a), SymbolicValue::Number(b), [], []) = (&a, &b, &*first.nodes, &*second.nodes) {
            return Ok(SymbolicValue::Number(select(condition, a, b)));
        }
        self.join_values(condition, ty, [(first, a), (second, b)])
    }

    fn join_values(
        &mut self,
        condition: &Number,
        ty: &Type,
        arms: [(BranchArm, SymbolicValue); 2],
    ) -> ExecResult<SymbolicValue> {
        let [(mut first, a), (mut second, b)] = arms;
        let result = self.unnamed("choice", ty);
        self.advance(condition, &mut first, |this| this.store(&result, ty, a))?;
        self.advance(condition, &mut second, |this| this.store(&result, ty, b))?;
        self.join(condition, first, second, self.line);
        self.load(&result, ty)
    }

    pub(super) fn logical(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr) -> ExecResult<Number> {
        let goes_on = op == BinaryOp::And;
        let cut_short = Number::constant((!goes_on).into(), Scalar::Int, &self.unit.model);
        let left = self.truth(left)?;
        match self.decided(&left) {
            Some(holds) if holds == goes_on => return self.truth(right).map(|right| self.as_bit(right)),
            Some(_) => return Ok(cut_short),
            None => {}
        }
        let mut arms = self.arms();
        let evaluated = &mut arms[usize::from(!goes_on)];
        let right = self.advance(&left, evaluated, |this| this.truth(right))?;
        if evaluated.nodes.is_empty() {
            return Ok(self.connect(op, left, right));
        }
        let propagatable =
            (left.is_propagatable() && right.is_propagatable()).then(|| self.connect(op, left.clone(), right.clone()));
        let [first, second] = arms;
        let (right, cut_short) = (SymbolicValue::Number(self.as_bit(right)), SymbolicValue::Number(cut_short));
        let (a, b) = if goes_on { (right, cut_short) } else { (cut_short, right) };
        match self.join_values(&left, &Type::Scalar(Scalar::Int), [(first, a), (second, b)])? {
            SymbolicValue::Number(stored) => Ok(propagatable.unwrap_or(stored)),
            _ => super::refuse("a logical operator gives no number"),
        }
    }

    fn as_bit(&mut self, truth: Number) -> Number {
        if truth.test.is_some() || truth.as_constant().is_some() {
            self.convert(truth, Scalar::Int)
        } else {
            Number::data(truth.value.truth())
        }
    }

    pub(super) fn connect(&mut self, op: BinaryOp, left: Number, right: Number) -> Number {
        let test = left.test.zip(right.test).map(|(a, b)| {
            let reached = if op == BinaryOp::And { a.condition.clone() } else { a.condition.negated() };
            let preconditions = joined(&a.preconditions, &only_if(&b.preconditions, &reached));
            let parts = vec![a.condition, b.condition];
            SymbolicTest {
                condition: if op == BinaryOp::And { Condition::All(parts) } else { Condition::Any(parts) },
                preconditions,
            }
        });
        self.tested(Value::new(Scalar::Int, Op::Binary(op, Arc::new(left.value), Arc::new(right.value))), test)
    }

    fn join(&mut self, condition: &Number, first: BranchArm, second: BranchArm, line: usize) {
        // The bindings of a branch that leaves a search or an outer loop do not reach what follows.
        let is_search = self.frame.search.is_some();
        let leaves =
            |arm: &BranchArm| is_search && always_breaks(&arm.nodes) || self.outer_exits.always_leave(&arm.nodes);
        if leaves(&first) || leaves(&second) {
            let (exit, rest) = if leaves(&first) { (first, second) } else { (second, first) };
            let condition = if exit.holds { condition.value.clone() } else { condition.value.clone().negated() };
            match is_search {
                true => self.exit_if(condition, exit.nodes, line),
                false => {
                    self.draft.nodes.push(DraftNode::If { condition, then: exit.nodes, otherwise: Vec::new(), line })
                }
            }
            self.draft.nodes.extend(rest.nodes);
            self.bindings = rest.bindings;
            return;
        }
        let cells: BTreeSet<&Address> = first.bindings.keys().chain(second.bindings.keys()).collect();
        for cell in cells {
            let merged = match (first.bindings.get(cell), second.bindings.get(cell)) {
                (Some(a), Some(b)) => merge(condition, a, b),
                (Some(a), None) => merge(condition, a, &self.untouched(cell)),
                (None, Some(b)) => merge(condition, &self.untouched(cell), b),
                (None, None) => CellBinding::Unknown,
            };
            self.bindings.insert(cell.clone(), merged);
        }
        let condition = condition.value.clone();
        self.draft.nodes.push(DraftNode::If { condition, then: first.nodes, otherwise: second.nodes, line });
    }

    /// The binding of a cell that one branch does not assign. A local variable may have no value yet, and must then not
    /// be read before the region.
    fn untouched(&mut self, cell: &Address) -> CellBinding {
        match self.draft.roots[cell.root].kind {
            RootKind::Outer(variable) if self.unit[variable].storage != Storage::Automatic => self.binding(cell),
            _ if matches!(self.type_at(cell), Type::Pointer(_)) => self.binding(cell),
            _ => CellBinding::Unknown,
        }
    }
}

pub(super) fn merge(condition: &Number, then: &CellBinding, otherwise: &CellBinding) -> CellBinding {
    if then == otherwise {
        return then.clone();
    }
    if let (CellBinding::Known(a, a_preconditions), CellBinding::Known(b, b_preconditions)) = (then, otherwise) {
        let preconditions = match &condition.value.op {
            Op::Test(test) => Some(joined(&only_if(a_preconditions, test), &only_if(b_preconditions, &test.negated()))),
            _ => (a_preconditions.is_empty() && b_preconditions.is_empty()).then(Vec::new),
        };
        let chosen = match (a, b) {
            (SymbolicValue::Number(a), SymbolicValue::Number(b)) => {
                Some(select(condition, a, b)).filter(Number::is_propagatable).map(SymbolicValue::Number)
            }
            (SymbolicValue::Pointer(a), SymbolicValue::Pointer(b)) => {
                select_address(condition, a, b).map(SymbolicValue::Pointer)
            }
            _ => None,
        };
        if let Some((chosen, preconditions)) = chosen.zip(preconditions) {
            return CellBinding::Known(chosen, preconditions);
        }
    }
    match (then.base(), otherwise.base()) {
        (Some(a), Some(b)) if a == b => CellBinding::Within(a),
        _ => CellBinding::Unknown,
    }
}
