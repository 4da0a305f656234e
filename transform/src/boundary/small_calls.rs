//! Leaves calls that are too small or too thin to the original loops, before they pay for any other test.

use super::Boundary;
use super::params::{Function, Tests};
use super::versions::Version;
use crate::ast::BinaryOp;
use crate::geometry::Range;
use crate::model::{Access, Op, Statement};
use crate::print::{Expression, Support};

/// The number of row elements that an ordinary iteration touches, as in a sum or a product of matrices.
const ROW_ACCESSES: usize = 3;
/// The number of operations that an ordinary iteration has.
const OPERATIONS: usize = 4;

impl Boundary<'_> {
    /// A function that says whether the call is large enough for one of the versions. `None` if every call is.
    pub(super) fn size_test(&self, part: &str, versions: &[Version], support: &Support) -> Option<Function> {
        let mut tests = Tests::new(self, support);
        let each: Option<Vec<_>> = versions.iter().map(|version| tests.is_large_enough(version)).collect();
        tests.require(Expression::joined(BinaryOp::Or, each.filter(|each| !each.is_empty())?));
        Some(tests.finish(part, |_| false))
    }
}

impl Tests<'_> {
    fn is_large_enough(&self, version: &Version) -> Option<Expression> {
        let at_least = |value: Expression, least: i64| value.binary(BinaryOp::Ge, &Expression::number(least));
        let sizes =
            version.least_sizes.iter().map(|&(param, least)| at_least(Expression::primary(self.local(param)), least));
        let least = i64::try_from(version.schedule.options.least_iterations).ok().filter(|&least| least > 0);
        let tests: Vec<_> = sizes.chain(least.and_then(|least| Some(at_least(self.iterations()?, least)))).collect();
        (!tests.is_empty()).then(|| Expression::joined(BinaryOp::And, tests))
    }

    /// The volume of the largest box around a statement's iterations. `None` if some box has no known size.
    fn iterations(&self) -> Option<Expression> {
        self.weighted_iterations(|_| 1)
    }

    /// As [`Self::iterations`], but an iteration that touches many rows, or computes much, counts as several.
    pub(super) fn row_work(&self) -> Option<Expression> {
        let kernel = self.boundary.kernel;
        let is_of_row = |access: &&Access| access.certain && kernel[access.element.array].has_table();
        self.weighted_iterations(|statements| {
            let mut distinct = Vec::new();
            for Access { element, .. } in statements.iter().flat_map(|it| &it.accesses).filter(is_of_row) {
                if !distinct.contains(&element) {
                    distinct.push(element);
                }
            }
            let values = statements.iter().flat_map(|statement| statement.action.values());
            let operations = values.filter(|value| matches!(value.op, Op::Binary(..) | Op::Call(..))).count();
            (distinct.len() / ROW_ACCESSES).max(operations / OPERATIONS).max(1) as i64
        })
    }

    /// The largest weighted volume of a statement's box. `weight` is given all the statements whose boxes have one
    /// size.
    fn weighted_iterations(&self, weight: impl Fn(&[&Statement]) -> i64) -> Option<Expression> {
        let (kernel, mut groups) = (self.boundary.kernel, Vec::<(Expression, Vec<_>)>::new());
        for statement in &kernel.statements {
            let volume = self.volume(&kernel.iteration_box(statement)?);
            match groups.iter_mut().find(|(known, _)| known.to_string() == volume.to_string()) {
                Some((_, statements)) => statements.push(statement),
                None => groups.push((volume, vec![statement])),
            }
        }
        let weighted = groups.into_iter().map(|(volume, statements)| match weight(&statements) {
            1 => volume,
            weight => Expression::call(&format!("{}saturated_mul", self.nt), [volume, Expression::number(weight)]),
        });
        weighted.reduce(|left, right| Expression::call(&self.support.max(), [left, right]))
    }

    /// The number of points in a box, or the greatest `long` if that is less.
    pub(super) fn volume<'r>(&self, ranges: impl IntoIterator<Item = &'r Range>) -> Expression {
        let length = |range: &Range| match range.first.as_affine() {
            Some(first) => self.bound(&range.last.plus(&(-first.clone() + 1))),
            None => self.bound(&range.last.plus(&1.into())).binary(BinaryOp::Sub, &self.bound(&range.first)),
        };
        let times = |left, right| Expression::call(&format!("{}saturated_mul", self.nt), [left, right]);
        ranges.into_iter().map(length).reduce(times).unwrap_or(Expression::number(1))
    }
}
