//! Which elements a statement touches, and in which iterations.

use rustc_hash::FxHashSet;

use super::{Action, Cases, Condition, Element, Op, Value};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Polyhedron};
use crate::types::DataModel;

#[derive(Clone, Debug)]
pub struct Access {
    pub element: Element,
    pub writes: bool,
    /// Whether the access happens in every iteration of its statement.
    pub certain: bool,
    /// Affine pieces that together cover every time that the access may happen.
    pub pieces: Vec<AccessPiece>,
    /// Whether the pieces hold nothing more than that.
    pub(super) has_exact_pieces: bool,
}

impl Access {
    /// Whether the access touches every element that its pieces give.
    pub(crate) fn is_exactly_known(&self) -> bool {
        self.certain && self.has_exact_pieces
    }
}

/// A set of iterations in which every subscript of an access is affine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessPiece {
    pub iterations: Polyhedron,
    pub subscripts: Vec<Affine>,
}

/// What is known when a part of a statement runs.
#[derive(Clone, Default)]
struct PathCondition {
    conditions: Vec<Condition>,
    conditional: bool,
}

impl PathCondition {
    fn taking(&self, condition: &Value, holds: bool) -> Self {
        if matches!(&condition.op, Op::Test(test) if test.as_constant() == Some(holds)) {
            return self.clone();
        }
        let mut path = Self { conditions: self.conditions.clone(), conditional: true };
        path.conditions.extend(condition.implied_conditions(holds));
        path
    }
}

impl Value {
    /// What is known of the counters and parameters when this test comes out as `holds`.
    pub(crate) fn implied_conditions(&self, holds: bool) -> Vec<Condition> {
        match (&self.op, holds) {
            (Op::Test(test), true) => vec![test.clone()],
            (Op::Test(test), false) => vec![test.negated()],
            (Op::Binary(BinaryOp::And, left, right), true) | (Op::Binary(BinaryOp::Or, left, right), false) => {
                [left.implied_conditions(holds), right.implied_conditions(holds)].concat()
            }
            _ => Vec::new(),
        }
    }

    /// Whether [`Self::implied_conditions`] are also enough for the test to come out as `holds`.
    pub(crate) fn follows_from_conditions(&self, holds: bool) -> bool {
        match (&self.op, holds) {
            (Op::Binary(BinaryOp::And, left, right), true) | (Op::Binary(BinaryOp::Or, left, right), false) => {
                left.follows_from_conditions(holds) && right.follows_from_conditions(holds)
            }
            (op, _) => matches!(op, Op::Test(_)),
        }
    }
}

#[derive(Default)]
struct Uses<'a> {
    /// Each element, whether it is written, and when.
    list: Vec<(&'a Element, bool, PathCondition)>,
    /// The uses that are under no condition, which cover any later one.
    certain: FxHashSet<(&'a Element, bool)>,
}

impl<'a> Uses<'a> {
    fn value(&mut self, value: &'a Value, path: &PathCondition) {
        match &value.op {
            Op::Load(element) => self.element(element, false, path),
            Op::Select(condition, then, otherwise) => {
                self.value(condition, path);
                self.value(then, &path.taking(condition, true));
                self.value(otherwise, &path.taking(condition, false));
            }
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.value(left, path);
                self.value(right, &path.taking(left, *op == BinaryOp::And));
            }
            _ => value.operands().into_iter().for_each(|operand| self.value(operand, path)),
        }
    }

    fn element(&mut self, element: &'a Element, writes: bool, path: &PathCondition) {
        element.data().for_each(|value| self.value(value, path));
        if !self.certain.contains(&(element, writes)) {
            self.list.push((element, writes, path.clone()));
            self.certain.extend((!path.conditional).then_some((element, writes)));
        }
    }

    fn action(&mut self, action: &'a Action, path: &PathCondition) {
        match action {
            Action::Assign(target, value) => {
                self.value(value, path);
                self.element(target, true, path);
            }
            Action::If(condition, then, otherwise) => {
                self.value(condition, path);
                then.iter().for_each(|action| self.action(action, &path.taking(condition, true)));
                otherwise.iter().for_each(|action| self.action(action, &path.taking(condition, false)));
            }
            Action::Repeat(body) => {
                let inside = PathCondition { conditional: true, ..path.clone() };
                body.iter().for_each(|action| self.action(action, &inside));
            }
            Action::Break => {}
        }
    }

    fn of(action: &'a Action) -> Self {
        let mut uses = Self::default();
        uses.action(action, &PathCondition::default());
        uses
    }
}

/// Elements that are touched whenever some tests on counters and parameters hold.
type MustAccesses<'a> = Vec<(&'a Element, Vec<Condition>)>;

fn must_access_in_branches<'a>(
    condition: &'a Value,
    then: MustAccesses<'a>,
    otherwise: MustAccesses<'a>,
) -> MustAccesses<'a> {
    let mut uses = must_access_in_value(condition);
    uses.extend(then.iter().filter(|used| otherwise.contains(used)).cloned());
    if let Op::Test(test) = &condition.op {
        for (branch, test) in [(then, test.clone()), (otherwise, test.negated())] {
            uses.extend(branch.into_iter().map(|(element, tests)| (element, [tests, vec![test.clone()]].concat())));
        }
    }
    uses
}

fn must_access_in_value(value: &Value) -> MustAccesses<'_> {
    match &value.op {
        Op::Select(condition, then, otherwise) => {
            must_access_in_branches(condition, must_access_in_value(then), must_access_in_value(otherwise))
        }
        Op::Binary(BinaryOp::And, left, right) => {
            must_access_in_branches(left, must_access_in_value(right), Vec::new())
        }
        Op::Binary(BinaryOp::Or, left, right) => must_access_in_branches(left, Vec::new(), must_access_in_value(right)),
        op => {
            let own = if let Op::Load(element) = op { Some((element, Vec::new())) } else { None };
            value.operands().into_iter().flat_map(must_access_in_value).chain(own).collect()
        }
    }
}

impl Action {
    /// The elements that the action must touch, each with the tests under which it does.
    pub(crate) fn must_accesses(&self) -> MustAccesses<'_> {
        match self {
            Self::Assign(target, value) => {
                target.data().chain([value]).flat_map(must_access_in_value).chain([(target, Vec::new())]).collect()
            }
            Self::If(condition, then, otherwise) => {
                let [then, otherwise] =
                    [then, otherwise].map(|branch| branch.iter().flat_map(Self::must_accesses).collect());
                must_access_in_branches(condition, then, otherwise)
            }
            Self::Repeat(..) | Self::Break => Vec::new(),
        }
    }

    /// The elements that the action touches whenever it runs, and whether it writes each.
    pub(crate) fn certain_elements(&self) -> impl Iterator<Item = (&Element, bool)> {
        Uses::of(self)
            .list
            .into_iter()
            .filter(|(.., path)| !path.conditional)
            .map(|(element, writes, _)| (element, writes))
    }

    /// Each element that the action may touch, with a condition that holds whenever it does.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (&Element, Condition)> {
        Uses::of(self).list.into_iter().map(|(element, _, path)| (element, Condition::All(path.conditions)))
    }

    pub(crate) fn accesses(&self, domain: &Polyhedron, model: &DataModel) -> Vec<Access> {
        let access = |(element, writes, path): (&Element, bool, PathCondition)| {
            let mut cases = Cases::new(model);
            let sets = cases.of_condition(&Condition::All(path.conditions), domain);
            let mut pieces: Vec<_> =
                sets.into_iter().map(|iterations| AccessPiece { iterations, subscripts: Vec::new() }).collect();
            for subscript in &element.subscripts {
                let mut refined = Vec::new();
                for piece in &pieces {
                    for (iterations, value) in cases.of_index(subscript, &piece.iterations) {
                        refined.push(AccessPiece {
                            iterations,
                            subscripts: [piece.subscripts.as_slice(), &[value]].concat(),
                        });
                    }
                }
                pieces = refined;
            }
            Access {
                element: element.clone(),
                writes,
                certain: !path.conditional,
                pieces,
                has_exact_pieces: cases.exact,
            }
        };
        Uses::of(self).list.into_iter().map(access).collect()
    }
}
