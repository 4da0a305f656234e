//! Bounds subscripts that are not affine, such as `i * step`, `i / n` and `i % n`, by interval arithmetic on polynomials.
//!
//! Without bounds the guard cannot tell that an array overlaps no other, and few loops can be reordered.

use crate::ast::BinaryOp;
use crate::geometry::{Affine, Polyhedron, Range, Var};
use crate::model::{Atom, Index, Op, Value};
use crate::normalise::assume::Assumptions;
use crate::normalise::number::is_within_limits;
use crate::normalise::params::Params;

/// The least and the greatest value, as polynomials of parameters.
type Ends = [Index; 2];

pub struct IntervalEvaluator<'a> {
    pub domain: &'a Polyhedron,
    pub context: &'a Polyhedron,
    pub params: &'a mut Params,
    /// What the guard must test for the bounds to hold.
    pub assumed: &'a mut Assumptions,
}

impl IntervalEvaluator<'_> {
    /// The least and the greatest value of a subscript on the domain.
    pub fn ends(&mut self, subscript: &Index) -> Option<[Affine; 2]> {
        let [least, greatest] = self.of_index(subscript)?.map(|end| self.params.linear(&end).as_affine());
        Some([least?, greatest?])
    }

    fn of_index(&mut self, index: &Index) -> Option<Ends> {
        let mut sum = Ends::default();
        for (monomial, coefficient) in index.terms() {
            let mut term = [1.into(), 1.into()];
            for (at, atom) in monomial.iter().enumerate() {
                let factor = self.of_atom(atom)?;
                term = if at == 0 { factor } else { self.product(term, factor)? };
            }
            let [least, greatest] = term.map(|end: Index| end * coefficient);
            sum = added(sum, if coefficient < 0 { [greatest, least] } else { [least, greatest] });
        }
        sum.iter().all(is_within_limits).then_some(sum)
    }

    fn of_atom(&mut self, atom: &Atom) -> Option<Ends> {
        match atom {
            Atom::Var(var) if var.is_param() => Some([(*var).into(), (*var).into()]),
            Atom::Var(var) => {
                let range = Range::of([(&(*var).into(), self.domain)], self.context)?;
                Some([range.first.as_affine()?.into(), range.last.as_affine()?.into()])
            }
            Atom::Quotient(numerator, divisor, _) => {
                let numerator = self.of_index(numerator)?;
                self.quotient(numerator, &(*divisor).into())
            }
            Atom::Data(value) => self.of_value(value),
            Atom::Select(_) => None,
        }
    }

    /// The ends of an integer as C computes it. The guard tests that nothing in it wraps.
    fn of_value(&mut self, value: &Value) -> Option<Ends> {
        let ends = match &value.op {
            _ if value.ty.is_float() => return None,
            Op::Int(number) => [Index::from(i64::from(i32::try_from(*number).ok()?)), Index::from(*number as i64)],
            Op::Input(number) => return self.of_atom(&Atom::Var(Var::Param(*number))),
            Op::Index(index) => self.of_index(index)?,
            Op::Convert(operand) => self.of_value(operand)?,
            Op::Binary(op, left, right) => {
                let (left, [least, greatest]) = (self.of_value(left)?, self.of_value(right)?);
                match op {
                    BinaryOp::Add => added(left, [least, greatest]),
                    BinaryOp::Sub => added(left, [-greatest, -least]),
                    BinaryOp::Mul => self.product(left, [least, greatest])?,
                    BinaryOp::Div if least == greatest => self.quotient(left, &least)?,
                    BinaryOp::Rem if least == greatest => {
                        self.require(&left[0])?;
                        self.require(&(least - 1))?;
                        [0.into(), greatest - 1]
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        let (least, greatest) = self.params.model.range(value.ty);
        let [least, greatest] = [least, greatest].map(|end| end.clamp(i32::MIN.into(), i32::MAX.into()) as i64);
        self.require(&(ends[0].clone() - least))?;
        self.require(&(-ends[1].clone() + greatest))?;
        Some(ends)
    }

    fn product(&mut self, [a, b]: Ends, [c, d]: Ends) -> Option<Ends> {
        self.require(&a)?;
        self.require(&c)?;
        Some([a * c, b * d]).filter(|ends| ends.iter().all(is_within_limits))
    }

    fn quotient(&mut self, [least, greatest]: Ends, divisor: &Index) -> Option<Ends> {
        self.require(&least)?;
        self.require(&(divisor.clone() - 1))?;
        let least = if least.is_zero() { least } else { self.params.derive(BinaryOp::Div, &least, divisor)? };
        Some([least, self.params.derive(BinaryOp::Div, &greatest, divisor)?])
    }

    /// Has the guard test that a value is not negative. `None` if it always is.
    fn require(&mut self, value: &Index) -> Option<()> {
        let value = self.params.linear(value).as_affine()?;
        match value.as_constant() {
            Some(constant) => return (constant >= 0).then_some(()),
            None => self.assumed.require(&value),
        }
        (!self.context.with(value).is_empty()).then_some(())
    }
}

fn added([a, b]: Ends, [c, d]: Ends) -> Ends {
    [a + c, b + d]
}
