//! Estimates how often the source would run the loops under a condition, since it is quicker where it skips most.

use super::Boundary;
use super::params::Tests;
use crate::geometry::Var;
use crate::model::{Element, Index, Kernel, SkipCondition};
use crate::print::{Expression, Formulas, Places, Support};

/// One point is sampled for this many points of the condition's domain, within the limits of [`SAMPLES`].
const POINTS_PER_SAMPLE: u32 = 64;
const SAMPLES: (u32, u32) = (4, 256);

impl Boundary<'_> {
    /// A function that gives the percentage of samples at which the condition holds. It is safe only once the guard has
    /// passed.
    pub(super) fn density(&self, support: &Support) -> Option<String> {
        let (nt, kernel, mut tests) = (self.unit.prefix(), self.kernel, Tests::new(self, support));
        let SkipCondition { condition, statement } = kernel.skip_condition()?;
        let ranges = kernel.iteration_box(statement)?;
        let name = |var| name_in_call(var, kernel, nt);
        let arguments = Arguments { kernel, nt };
        let formulas = Formulas::new(support, &name).reading(&arguments);
        let (least, most) = SAMPLES;
        let mut lines = vec![
            format!("unsigned long {nt}random = 1;"),
            format!("long {nt}left = {} / {POINTS_PER_SAMPLE}, {nt}seen = 0, {nt}taken = 0;", tests.volume(&ranges)),
            format!(
                "for ({nt}left = {nt}left < {least} ? {least} : {nt}left > {most} ? {most} : {nt}left; {nt}left--;) {{"
            ),
        ];
        for (&var, range) in statement.loops.iter().zip(&ranges) {
            let (first, length) = (tests.bound(&range.first), tests.volume([range]));
            lines.push(format!("    const long {} = {first} + {nt}random_below({length}, &{nt}random);", name(var)));
        }
        lines.push(format!("    if ({})", formulas.polyhedron(&statement.domain)));
        lines.push(format!("        {nt}seen++, {nt}taken += {};\n}}", formulas.truth(&condition)));
        lines.push(format!("if ({nt}seen)\n    return (int)(100 * {nt}taken / {nt}seen);"));
        tests.add(lines.join("\n"));
        Some(tests.finish("density", |_| false).text)
    }
}

/// The name of a counter or a parameter in a test that reads the arrays of a call.
pub(super) fn name_in_call(var: Var, kernel: &Kernel, nt: &str) -> String {
    match var {
        Var::Loop(number) => format!("{nt}i{number}"),
        Var::Param(number) if kernel.params[number as usize].ty.is_float() => format!("{nt}call->{nt}p{number}"),
        // The guard has filled in the derived ones, and data has no limit.
        // gcc sees through a mere cast, and warns that an unsigned value is never negative.
        Var::Param(number) => format!("((long){{(long){nt}call->{nt}p{number}}})"),
        _ => format!("{var:?}"),
    }
}

/// The flat arrays of a call, reached through its struct.
pub(super) struct Arguments<'a> {
    pub kernel: &'a Kernel,
    pub nt: &'a str,
}

impl Places for Arguments<'_> {
    fn place(&self, element: &Element, formulas: &Formulas) -> Expression {
        let (nt, array) = (self.nt, &self.kernel[element.array]);
        let terms = array.dims.iter().zip(&element.subscripts).map(|(dim, at)| at.clone() * dim.stride.clone());
        let offset = terms.fold(Index::default(), |sum, term| sum + term);
        let start = Expression::primary(format!("{nt}call->{nt}a{}", element.array.0));
        start.cast(&format!("const {} *", array.element.spelling())).subscripted(formulas.index(&offset))
    }
}
