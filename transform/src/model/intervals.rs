//! The least and greatest value that an integer can take, whatever the inputs.

use std::collections::BTreeMap;

use super::{Action, ArrayId, Index, Kernel, Op, ReductionOp, Statement, Value};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::types::{DataModel, Scalar};

/// A temporary that is still growing after so many rounds takes the whole range of its type.
const WIDENING_ROUNDS: usize = 8;

/// A range of integers that includes both its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval(i128, i128);

impl Interval {
    const ZERO: Self = Self(0, 0);

    pub(crate) fn new(least: i128, greatest: i128) -> Self {
        Self(least, greatest)
    }

    pub(crate) fn least(self) -> i128 {
        self.0
    }

    pub(crate) fn greatest(self) -> i128 {
        self.1
    }

    /// The interval of a result in `ty`. A result that does not fit wraps, and may then be anywhere in the type.
    pub(crate) fn in_type(exact: Option<Self>, ty: Scalar, model: &DataModel) -> Self {
        let whole = model.range(ty);
        exact.filter(|interval| interval.is_within(whole)).unwrap_or(Self(whole.0, whole.1))
    }

    /// The interval that these numbers wrap to in a type, unless they pass one of its ends.
    pub(crate) fn wrapped(self, ty: Scalar, model: &DataModel) -> Option<Self> {
        // An end that is too far out may have saturated.
        let least = model.wrapped(Some(self.0).filter(|least| least.unsigned_abs() < 1 << 126)?, ty);
        Some(Self(least, least.checked_add(self.1.checked_sub(self.0)?)?)).filter(|it| it.is_within(model.range(ty)))
    }

    /// The result of a comparison, if it is the same for all these numbers.
    pub(crate) fn compared(self, op: BinaryOp, other: Self) -> Option<bool> {
        let (least, greatest) = (self.0 - other.1, self.1 - other.0);
        let (is_equal, is_unequal) = (least == 0 && greatest == 0, least > 0 || greatest < 0);
        let (always, never) = match op {
            BinaryOp::Lt => (greatest < 0, least >= 0),
            BinaryOp::Le => (greatest <= 0, least > 0),
            BinaryOp::Gt => (least > 0, greatest <= 0),
            BinaryOp::Ge => (least >= 0, greatest < 0),
            BinaryOp::Eq => (is_equal, is_unequal),
            _ => (is_unequal, is_equal),
        };
        (always || never).then_some(always)
    }

    pub(crate) fn as_constant(self) -> Option<i128> {
        (self.0 == self.1).then_some(self.0)
    }

    pub(crate) fn ends(self) -> (i128, i128) {
        (self.0, self.1)
    }

    pub(crate) fn min(self, other: Self) -> Self {
        self.combined(other, i128::min)
    }

    pub(crate) fn max(self, other: Self) -> Self {
        self.combined(other, i128::max)
    }

    /// The interval of the results of clamping these numbers to some ends.
    pub(crate) fn clamped(self, (least, greatest): (i128, i128)) -> Self {
        self.max(Self(least, least)).min(Self(greatest, greatest))
    }

    pub(crate) fn magnitude(self) -> Self {
        Self(0, self.1.max(-self.0))
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub(crate) fn is_within(self, (least, greatest): (i128, i128)) -> bool {
        least <= self.0 && self.1 <= greatest
    }

    /// The interval of the results of an operation that is monotonic in each operand.
    fn combined(self, other: Self, operation: fn(i128, i128) -> i128) -> Self {
        let corners =
            [self.0, self.1].into_iter().flat_map(|left| [other.0, other.1].map(|right| operation(left, right)));
        corners.map(|corner| Self(corner, corner)).reduce(Self::hull).expect("there are four corners")
    }

    pub(crate) fn negated(self) -> Self {
        Self(-self.1, -self.0)
    }

    pub(crate) fn binary(op: BinaryOp, left: Self, right: Self) -> Option<Self> {
        let is_count = right.is_within((0, 63));
        Some(match op {
            BinaryOp::Add => left.combined(right, i128::saturating_add),
            BinaryOp::Sub => left.combined(right, i128::saturating_sub),
            BinaryOp::Mul => left.combined(right, i128::saturating_mul),
            BinaryOp::Div if right.0 > 0 => left.combined(right, |left, right| left / right),
            BinaryOp::Rem if right.0 > 0 => Self(if left.0 < 0 { 1 - right.1 } else { 0 }, right.1 - 1),
            BinaryOp::Shl if is_count => left.combined(right, |left, count| left.saturating_mul(1 << count)),
            BinaryOp::Shr if is_count => left.combined(right, |left, count| left >> count),
            BinaryOp::BitAnd => Self(0, [left, right].iter().filter(|side| side.0 >= 0).map(|side| side.1).min()?),
            BinaryOp::BitOr | BinaryOp::BitXor if left.0 >= 0 && right.0 >= 0 => {
                Self(0, (2 << left.1.max(right.1).max(1).ilog2()) - 1)
            }
            BinaryOp::And | BinaryOp::Or => Self(0, 1),
            _ if op.is_comparison() => Self(0, 1),
            _ => return None,
        })
    }
}

impl Kernel {
    /// The interval of `value`, which must be an integer.
    pub(crate) fn interval(&self, value: &Value) -> Interval {
        let of = |operand: &Value| (!operand.ty.is_float()).then(|| self.interval(operand));
        let exact = || match &value.op {
            Op::Int(number) => Some(Interval(*number, *number)),
            Op::Load(element) => self.intervals.get(&element.array).copied(),
            Op::Test(_) | Op::Unary(UnaryOp::Not, _) => Some(Interval(0, 1)),
            Op::Convert(operand) => of(operand),
            Op::Unary(UnaryOp::Negate, operand) => Some(of(operand)?.negated()),
            Op::Binary(op, ..) if op.is_comparison() => Some(Interval(0, 1)),
            Op::Binary(op, left, right) => Interval::binary(*op, of(left)?, of(right)?),
            Op::Select(_, then, otherwise) => Some(of(then)?.hull(of(otherwise)?)),
            Op::Call("abs", arguments) => of(arguments.first()?).map(Interval::magnitude),
            _ => None,
        };
        Interval::in_type(exact(), value.ty, &self.model)
    }

    /// Fills in [`Kernel::intervals`], by growing each from zero until it holds all that is assigned.
    pub(crate) fn find_intervals(&mut self) {
        let temporaries =
            self.arrays.iter().enumerate().filter(|(_, it)| it.memory().is_none() && !it.element.is_float());
        let temporaries: Vec<_> = temporaries.map(|(number, _)| ArrayId(number)).collect();
        self.intervals = temporaries.iter().map(|&array| (array, Interval::ZERO)).collect();
        let mut writes: BTreeMap<ArrayId, Vec<(&Statement, &Value)>> = BTreeMap::new();
        let statements = std::mem::take(&mut self.statements);
        for statement in &statements {
            for action in statement.action.flattened() {
                if let Action::Assign(target, value) = action {
                    writes.entry(target.array).or_default().push((statement, value));
                }
            }
        }
        for round in 0.. {
            let mut is_settled = true;
            for &array in &temporaries {
                let old = self.intervals[&array];
                let new = self.assigned_to(array, writes.get(&array).map_or(&[], Vec::as_slice)).hull(old);
                if new != old {
                    is_settled = false;
                    let new =
                        Interval::in_type((round < WIDENING_ROUNDS).then_some(new), self[array].element, &self.model);
                    self.intervals.insert(array, new);
                }
            }
            if is_settled {
                break;
            }
        }
        self.statements = statements;
    }

    /// The interval of a temporary: any value that it is set to, plus all that its sums can then add.
    fn assigned_to(&self, array: ArrayId, writes: &[(&Statement, &Value)]) -> Interval {
        let (mut set, mut added) = (Interval::ZERO, Interval::ZERO);
        for (statement, value) in writes {
            match self.total_added(statement) {
                Some(total) => added = added.combined(total, i128::saturating_add),
                None => set = set.hull(self.interval(value)),
            }
        }
        Interval::in_type(Some(set.combined(added, i128::saturating_add)), self[array].element, &self.model)
    }

    /// The interval of all that a statement adds to one element, if the statement is a sum over loops of a fixed
    /// length.
    fn total_added(&self, statement: &Statement) -> Option<Interval> {
        let reduction = statement.action.as_reduction()?;
        let term = match reduction.fold {
            ReductionOp::Operator(BinaryOp::Add) => self.interval(&reduction.term),
            ReductionOp::Operator(BinaryOp::Sub) => self.interval(&reduction.term).negated(),
            _ => return None,
        };
        let mut summing =
            statement.loops.iter().filter(|&&var| !reduction.target.subscripts.contains(&Index::from(var)));
        let count = summing.try_fold(1_i64, |count, &var| count.checked_mul(max_trip_count(statement, var)?))?;
        Some(term.combined(Interval(0, count.into()), i128::saturating_mul))
    }
}

/// The greatest trip count of one run of the loop over `var`, if a constant bounds it.
fn max_trip_count(statement: &Statement, var: Var) -> Option<i64> {
    let inner: Vec<_> = statement.loops.iter().skip_while(|&&known| known != var).skip(1).collect();
    let lower = statement.domain.lower_bounds(var).filter(|bound| inner.iter().all(|&&inner| !bound.mentions(inner)));
    let spans = lower.flat_map(|first| {
        statement.domain.upper_bounds(var).filter_map(|last| (first.clone() + last.clone()).as_constant())
    });
    spans.min().map(|span| span.max(0) + 1)
}
