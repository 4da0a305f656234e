//! Turns indices and conditions with choices and quotients into lists of affine cases.

use super::{Atom, Condition, Index, Op, Rounding, Value};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::types::DataModel;

/// Past this many cases, what remains is treated as unknown.
const MOST_CASES: usize = 24;

/// Splits indices and conditions into affine cases. The cases cover every point that can occur, and may cover more
/// unless `exact` stays true.
pub struct Cases<'a> {
    model: &'a DataModel,
    locals: u32,
    /// The local variable of each quotient, which is the same wherever the quotient occurs.
    quotients: Vec<(Atom, Affine)>,
    pub exact: bool,
}

impl<'a> Cases<'a> {
    pub fn new(model: &'a DataModel) -> Self {
        Self { model, locals: 0, quotients: Vec::new(), exact: true }
    }

    fn local(&mut self) -> Affine {
        self.locals += 1;
        Var::Local(self.locals - 1).into()
    }

    fn quotient(&mut self, atom: &Atom) -> Affine {
        let known = self.quotients.iter().find(|(known, _)| known == atom).map(|(_, local)| local.clone());
        known.unwrap_or_else(|| {
            let local = self.local();
            self.quotients.push((atom.clone(), local.clone()));
            local
        })
    }

    fn unknown(&mut self, within: &Polyhedron) -> Vec<(Polyhedron, Affine)> {
        self.exact = false;
        vec![(within.clone(), self.local())]
    }

    /// The parts of `within`, and the affine value of `index` on each.
    pub fn of_index(&mut self, index: &Index, within: &Polyhedron) -> Vec<(Polyhedron, Affine)> {
        let mut cases = vec![(within.clone(), Affine::default())];
        for (monomial, coefficient) in index.terms() {
            let mut extended = Vec::new();
            for (set, sum) in &cases {
                let values = match monomial.as_slice() {
                    [] => vec![(set.clone(), Affine::from(1))],
                    [atom] => self.of_atom(atom, set),
                    _ => self.unknown(set),
                };
                extended.extend(values.into_iter().map(|(set, value)| (set, sum.clone() + value * coefficient)));
            }
            if extended.len() > MOST_CASES {
                return self.unknown(within);
            }
            cases = extended;
        }
        cases
    }

    fn of_atom(&mut self, atom: &Atom, within: &Polyhedron) -> Vec<(Polyhedron, Affine)> {
        match atom {
            Atom::Var(var) => vec![(within.clone(), (*var).into())],
            Atom::Select(select) => {
                let (condition, then, otherwise) = &**select;
                let mut cases = Vec::new();
                for (condition, value) in [(condition.clone(), then), (condition.negated(), otherwise)] {
                    for set in self.of_condition(&condition, within) {
                        cases.extend(self.of_index(value, &set));
                    }
                }
                cases
            }
            Atom::Quotient(numerator, divisor, rounding) => {
                let quotient = self.quotient(atom);
                let mut cases = Vec::new();
                for (set, value) in self.of_index(numerator, within) {
                    let rest = value.clone() - quotient.clone() * *divisor;
                    let down = set.with_all([rest.clone(), -rest.clone() + (divisor - 1)]);
                    match rounding {
                        Rounding::Down => cases.push(down),
                        Rounding::TowardZero => {
                            cases.push(down.with(value.clone()));
                            cases.push(set.with_all([value.negated(), -rest.clone(), rest + (divisor - 1)]));
                        }
                    }
                }
                cases.into_iter().filter(|set| !set.is_empty()).map(|set| (set, quotient.clone())).collect()
            }
            Atom::Data(value) => {
                self.exact = false;
                let local = self.local();
                let (least, greatest) = limits(value, self.model);
                let above = least.map(|least| local.clone() - least);
                let below = greatest.map(|greatest| greatest - local.clone());
                vec![(within.with_all(above.into_iter().chain(below)), local)]
            }
        }
    }

    /// The parts of `within` where `condition` holds.
    pub fn of_condition(&mut self, condition: &Condition, within: &Polyhedron) -> Vec<Polyhedron> {
        let mut cases = vec![within.clone()];
        match condition {
            Condition::NonNegative(value) => {
                let values = self.of_index(value, within).into_iter();
                cases = values.map(|(set, value)| set.with(value)).filter(|set| !set.is_empty()).collect();
            }
            Condition::Any(parts) => cases = parts.iter().flat_map(|part| self.of_condition(part, within)).collect(),
            Condition::All(parts) => {
                for part in parts {
                    if cases.len() <= MOST_CASES {
                        cases = cases.iter().flat_map(|set| self.of_condition(part, set)).collect();
                    }
                }
            }
        }
        if cases.len() > MOST_CASES {
            self.exact = false;
            return vec![within.clone()];
        }
        cases
    }
}

impl Condition {
    /// Whether the condition holds everywhere in `context`, or nowhere, if either can be proved.
    pub fn decided(&self, context: &Polyhedron, model: &DataModel) -> Option<bool> {
        let never = |condition: &Self| Cases::new(model).of_condition(condition, context).is_empty();
        self.as_constant().or_else(|| if never(&self.negated()) { Some(true) } else { never(self).then_some(false) })
    }

    /// The condition as constraints that are equivalent within `context`, if it is convex there.
    pub fn as_convex(&self, context: &Polyhedron, model: &DataModel) -> Option<Polyhedron> {
        match self {
            Self::NonNegative(value) if value.as_affine().is_some() => {
                return value.as_affine().map(|c| [c].into_iter().collect());
            }
            Self::All(parts) => {
                let each: Option<Vec<_>> = parts.iter().map(|part| part.as_convex(context, model)).collect();
                if let Some(each) = each {
                    return Some(each.iter().fold(Polyhedron::default(), |all, part| all.and(part)));
                }
            }
            _ => {}
        }
        let mut cases = Cases::new(model);
        let mut pieces = Vec::new();
        for piece in cases.of_condition(self, context) {
            let (projection, exact) = piece.project(&|var| !matches!(var, Var::Local(_)));
            cases.exact &= exact;
            pieces.push(projection);
        }
        Polyhedron::convex_union(&pieces, context).filter(|_| cases.exact).map(|union| union.gist(context))
    }
}

/// What the form of an integer value says of its least and greatest: its type, a mask, a remainder or a clamp.
fn limits(value: &Value, model: &DataModel) -> (Option<Affine>, Option<Affine>) {
    let constant = |value: &Value| match value.op {
        Op::Int(number) => i32::try_from(number).ok().map(i64::from),
        _ => None,
    };
    let between = |least: i64, greatest: i64| (Some(least.into()), Some(greatest.into()));
    let (least, greatest) = model.range(value.ty);
    match &value.op {
        Op::Int(_) if constant(value).is_some() => {
            (constant(value).map(Affine::from), constant(value).map(Affine::from))
        }
        Op::Convert(inner)
            if !inner.ty.is_float()
                && model.bytes(inner.ty) < model.bytes(value.ty)
                && model.range(inner.ty).0 >= least =>
        {
            limits(inner, model)
        }
        Op::Binary(BinaryOp::BitAnd, left, right)
            if constant(left).or(constant(right)).is_some_and(|mask| mask >= 0) =>
        {
            between(0, constant(left).or(constant(right)).expect("the arm has a constant mask"))
        }
        Op::Binary(BinaryOp::Rem, _, right) if least == 0 && constant(right).is_some() => {
            between(0, constant(right).expect("the arm has a constant divisor") - 1)
        }
        Op::Binary(BinaryOp::Shr, left, right) if constant(right).is_some_and(|shift| (0..63).contains(&shift)) => {
            let shift = constant(right).expect("the arm has a constant shift");
            let shifted = |limit: Option<Affine>| Some(Affine::from(limit?.as_constant()? >> shift));
            let (least, greatest) = limits(left, model);
            (shifted(least), shifted(greatest))
        }
        Op::Binary(op, ..) if op.is_comparison() => between(0, 1),
        _ if model.bytes(value.ty) <= 2 => between(least as i64, greatest as i64),
        _ => ((least == 0).then(Affine::default), None),
    }
}
