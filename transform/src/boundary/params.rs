//! The parameters as `long` variables of a test function, computed without overflow.

use std::collections::BTreeSet;

use super::Boundary;
use crate::ast::BinaryOp;
use crate::front::words;
use crate::geometry::Var;
use crate::model::{
    ArrayId, Atom, Condition, Index, LARGEST_COEFFICIENT, LARGEST_PARAM, Param, Role, Rounding, Source,
};
use crate::print::{Expression, Formulas, Support};

/// So many terms, each within the largest parameter times the largest coefficient, cannot overflow.
const MOST_PLAIN_TERMS: usize = 16;

/// A function that tests a call, and gives 0 as soon as a test fails. Overflow clears its variable `fits`.
pub struct Tests<'a> {
    pub boundary: &'a Boundary<'a>,
    pub support: &'a Support,
    pub nt: &'a str,
    /// The arrays whose spans have been defined.
    pub spanned: BTreeSet<ArrayId>,
    /// What comes before the parameters' definitions, which may fail.
    opening: String,
    body: String,
}

/// A finished function.
pub struct Function {
    /// The end of its name.
    pub part: String,
    pub text: String,
    /// Its words, among which are the members that its caller must have filled in.
    pub members: BTreeSet<String>,
}

pub fn failing(condition: impl std::fmt::Display) -> String {
    format!("if ({condition})\n    return 0;")
}

impl<'a> Tests<'a> {
    pub fn new(boundary: &'a Boundary<'a>, support: &'a Support) -> Self {
        Self {
            boundary,
            support,
            nt: boundary.unit.prefix(),
            spanned: BTreeSet::new(),
            opening: String::new(),
            body: String::new(),
        }
    }

    pub fn add(&mut self, lines: impl AsRef<str>) {
        self.body.extend(lines.as_ref().lines().map(|line| format!("    {line}\n")));
    }

    pub fn require(&mut self, condition: Expression) {
        self.add(failing(condition.prefixed("!")));
    }

    /// Makes the function pass at once in a build whose signed integers do not overflow.
    pub fn only_if_signed_wraps(&mut self) {
        self.opening = format!("if (!{}signed_may_wrap())\n    return 1;", self.nt);
    }

    /// Adds the lines, if there are any, under a comment.
    pub fn section(&mut self, comment: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.add(format!("/* {comment} */\n{}", lines.join("\n")));
        }
    }

    pub fn local(&self, param: usize) -> String {
        let Param { name, source, .. } = &self.boundary.kernel.params[param];
        if matches!(source, Source::Least(_) | Source::Greatest(_)) {
            return format!("{0}call->{0}p{param}", self.nt);
        }
        let words: Vec<_> =
            name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!("{}p{param}_{}", self.nt, words[..words.len().min(3)].join("_"))
    }

    pub fn name(&self, var: Var) -> String {
        if let Var::Param(param) = var { self.local(param as usize) } else { format!("{var:?}") }
    }

    pub fn formula(&self, write: impl FnOnce(Formulas) -> Expression) -> Expression {
        write(Formulas::new(self.support, &|var| self.name(var)))
    }

    pub fn checked(&self, operation: &str, left: Expression, right: Expression) -> Expression {
        let fits = Expression::primary(format!("&{}fits", self.nt));
        Expression::call(&format!("{}checked_{operation}", self.nt), [left, right, fits])
    }

    pub fn polynomial(&self, index: &Index) -> Expression {
        let is_small = |coefficient: i64| coefficient.abs() <= LARGEST_COEFFICIENT;
        if index.as_affine().is_some_and(|sum| {
            sum.terms().len() <= MOST_PLAIN_TERMS && sum.terms().iter().all(|&(_, coefficient)| is_small(coefficient))
        }) {
            return self.formula(|formulas| formulas.index(index));
        }
        let terms = index.terms().filter_map(|(monomial, coefficient)| {
            let factor = (coefficient != 1 || monomial.is_empty()).then(|| Expression::number(coefficient));
            let factors = factor.into_iter().chain(monomial.iter().map(|atom| self.atom(atom)));
            factors.reduce(|left, right| self.checked("mul", left, right))
        });
        terms.reduce(|left, right| self.checked("add", left, right)).unwrap_or(Expression::number(0))
    }

    fn atom(&self, atom: &Atom) -> Expression {
        match atom {
            Atom::Var(_) | Atom::Data(_) => self.formula(|formulas| formulas.index(&atom.clone().into())),
            Atom::Select(select) => {
                self.condition(&select.0).choose(&self.polynomial(&select.1), &self.polynomial(&select.2))
            }
            Atom::Quotient(numerator, divisor, rounding) => {
                let (numerator, divisor) = (self.polynomial(numerator), Expression::number(*divisor));
                match rounding {
                    Rounding::TowardZero => numerator.binary(BinaryOp::Div, &divisor),
                    Rounding::Down => Expression::call(&self.support.floor(), [numerator, divisor]),
                }
            }
        }
    }

    fn condition(&self, condition: &Condition) -> Expression {
        let each = |parts: &[Condition]| parts.iter().map(|part| self.condition(part)).collect();
        match condition {
            Condition::NonNegative(value) => self.polynomial(value).binary(BinaryOp::Ge, &Expression::number(0)),
            Condition::All(parts) => Expression::joined(BinaryOp::And, each(parts)),
            Condition::Any(parts) => Expression::joined(BinaryOp::Or, each(parts)),
        }
    }

    /// The lines that define a parameter's variable and keep it within [`LARGEST_PARAM`].
    fn definition(&self, number: usize) -> String {
        let (nt, kernel, local) = (self.nt, self.boundary.kernel, self.local(number));
        let param = &kernel.params[number];
        let (least, greatest) = kernel.model.range(param.ty);
        let (least, greatest) = (least.max((-LARGEST_PARAM).into()), greatest.min(LARGEST_PARAM.into()));
        let mut lines = Vec::new();
        let value = match &param.source {
            Source::Text(_) => {
                let member = format!("{nt}call->{nt}p{number}");
                if kernel.model.bytes(param.ty) > 4 {
                    let below = if least < 0 { format!("{member} < {least} || ") } else { String::new() };
                    lines.push(failing(format!("{below}{member} > {greatest}")));
                }
                lines.push(format!("const long {local} __attribute__((__unused__)) = {member};"));
                return lines.join("\n");
            }
            Source::Least(_) | Source::Greatest(_) => return String::new(),
            Source::Product(product) => self.polynomial(product),
            Source::Operation(op, left, right) => self.operation(*op, left, right, &local, &mut lines),
        };
        lines.push(format!("const long {local} = {value};"));
        lines.push(failing(format!("!{nt}fits || {local} < {least} || {local} > {greatest}")));
        if param.role != Role::Unused {
            lines.push(format!("{nt}call->{nt}p{number} = {local};"));
        }
        lines.join("\n")
    }

    fn operation(&self, op: BinaryOp, left: &Index, right: &Index, local: &str, lines: &mut Vec<String>) -> Expression {
        let (a, b) = (Expression::primary(format!("{local}_left")), Expression::primary(format!("{local}_right")));
        lines.push(format!("const long {a} = {}, {b} = {};", self.polynomial(left), self.polynomial(right)));
        match op {
            BinaryOp::Div | BinaryOp::Rem => lines.push(failing(format!("{b} == 0 || {a} < -__LONG_MAX__"))),
            BinaryOp::Shl | BinaryOp::Shr => lines.push(failing(format!("{b} < 0 || {b} > 62"))),
            _ => {}
        }
        match op {
            BinaryOp::Add => self.checked("add", a, b),
            BinaryOp::Sub => self.checked("add", a, self.checked("mul", Expression::number(-1), b)),
            BinaryOp::Mul => self.checked("mul", a, b),
            BinaryOp::Shl => self.checked("mul", a, Expression::primary("1L").binary(op, &b)),
            _ => a.binary(op, &b),
        }
    }

    /// Defines the parameters that the tests use, and those that are `wanted` for their own sake.
    pub fn finish(self, part: &str, wanted: impl Fn(usize) -> bool) -> Function {
        let (nt, params) = (self.nt, &self.boundary.kernel.params);
        let mut used: BTreeSet<String> = words(&self.body).map(String::from).collect();
        let mut definitions = Vec::new();
        for number in (0..params.len()).rev() {
            if wanted(number) || used.contains(&self.local(number)) {
                let definition = self.definition(number);
                used.extend(words(&definition).map(String::from));
                definitions.push(definition);
            }
        }
        let mut start = Self::new(self.boundary, self.support);
        start.add(&self.opening);
        let can_overflow = used.contains(&format!("{nt}fits"));
        if can_overflow {
            start.add(format!("int {nt}fits = 1;"));
        }
        if !used.contains(&format!("{nt}call")) {
            start.add(format!("(void){nt}call;"));
        }
        definitions.iter().rev().for_each(|definition| start.add(definition));
        let result = if can_overflow { format!("{nt}fits") } else { "1".into() };
        let text = format!(
            "static __inline__ __attribute__((__unused__)) {}\n{{\n{}{}    return {result};\n}}\n\n",
            self.boundary.signature(part),
            start.body,
            self.body,
        );
        Function { part: part.into(), text, members: used }
    }
}
