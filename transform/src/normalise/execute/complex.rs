//! Complex arithmetic, as operations on real and imaginary parts that round and raise what the user's compiler does.
//!
//! ```text
//! z = x * y  =>  re = a * c - b * d; im = a * d + b * c;
//!                if (re != re && im != im) { recover infinities, as in Annex G of the C standard }
//! ```
//!
//! gcc and clang call `__mulsc3` for the recovery. Here it is written out, so that a vector loop can skip it.

use std::sync::Arc;

use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::BinaryOp::{self, Add, And, Div, Eq, Mul, Ne, Or, Sub};
use crate::ast::{Expr, Span, UnaryOp};
use crate::model::{Op, Source, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, AddressStep};
use crate::normalise::number::Number;
use crate::types::{COMPLEX_PARTS, Scalar, Type};

/// Parts of the names of options that change how gcc multiplies complex numbers.
const PRODUCT_OPTIONS: [&str; 4] = ["cx-", "fast", "finite-math", "unsafe-math"];

/// The real part of a number, and its imaginary part unless its type is real.
type Parts = (Value, Option<Value>);

fn binary(op: BinaryOp, left: &Value, right: &Value) -> Value {
    let ty = if matches!(op, Eq | Ne | And | Or) { Scalar::Int } else { left.ty };
    Value::new(ty, Op::Binary(op, Arc::new(left.clone()), Arc::new(right.clone())))
}

fn negative(value: Value) -> Value {
    Value::new(value.ty, Op::Unary(UnaryOp::Negate, Arc::new(value)))
}

fn whole(number: i128, ty: Scalar) -> Value {
    Value::new(Scalar::Int, Op::Int(number)).converted(ty)
}

fn infinity(ty: Scalar) -> Value {
    Value::new(ty, Op::Float(if ty == Scalar::Float { "__builtin_inff()" } else { "__builtin_inf()" }.into()))
}

fn is_infinite(value: &Value) -> Value {
    let magnitude = Op::Call(if value.ty == Scalar::Float { "fabsf" } else { "fabs" }, vec![value.clone()]);
    binary(Eq, &Value::new(value.ty, magnitude), &infinity(value.ty))
}

/// The four products of the parts: those of the real part, and then those of the imaginary part.
fn products([a, b, c, d]: &[Value; 4]) -> [Value; 4] {
    [(a, c), (b, d), (a, d), (b, c)].map(|(left, right)| binary(Mul, left, right))
}

fn plain_product(factors: &[Value; 4]) -> [Value; 2] {
    let [ac, bd, ad, bc] = products(factors);
    [binary(Sub, &ac, &bd), binary(Add, &ad, &bc)]
}

fn part_of(number: &Address, part: usize) -> Address {
    number.clone().then(AddressStep::Member(COMPLEX_PARTS[part].into()))
}

impl<'a> RegionExecutor<'a> {
    /// Has the guard check that a part from outside the region still belongs to a complex number.
    pub(super) fn note_complex(&mut self, address: &Address) -> ExecResult<()> {
        let [steps @ .., AddressStep::Member(name)] = address.steps.as_slice() else { return Ok(()) };
        if !COMPLEX_PARTS.contains(&name.as_str()) {
            return Ok(());
        }
        let number = Address { root: address.root, steps: steps.into() };
        let text = number.spell(&self.draft.roots, &|_| Some("0".into())).filter(|_| !self.is_inner(address));
        if let Some((text, part)) = text.zip(self.type_at(address).scalar()) {
            self.draft.check_build(format!("{}({text}, {} _Complex)", self.site_macro("IS"), part.spelling()));
        }
        self.require_second_edition()
    }

    fn parts(&mut self, value: SymbolicValue, to: Scalar) -> ExecResult<Parts> {
        let SymbolicValue::Struct(address) = &value else {
            let SymbolicValue::Number(real) = value else { return refuse("a pointer is used as a complex number") };
            return Ok((real.value.converted(to), None));
        };
        let mut load = |part| {
            let part = part_of(address, part);
            let loaded = self.load(&part, &self.type_at(&part))?;
            self.parts(loaded, to).map(|(real, _)| real)
        };
        Ok((load(0)?, Some(load(1)?)))
    }

    fn set(&mut self, place: &Address, value: Value) -> ExecResult<()> {
        self.store(place, &Type::Scalar(value.ty), SymbolicValue::Number(Number::data(value)))
    }

    /// A value that is computed once, however often it is used.
    fn held(&mut self, name: &str, value: Value) -> ExecResult<Value> {
        let is_in_variable =
            matches!(&value.op, Op::Load(element) if self.draft.buffers[element.array.0].is_scalar_variable());
        if is_in_variable || value.is_constant() || matches!(value.op, Op::Input(_)) {
            return Ok(value);
        }
        let (ty, place) = (value.ty, self.unnamed(name, &Type::Scalar(value.ty)));
        self.set(&place, value)?;
        Ok(Value::new(ty, Op::Load(self.element(&place)?)))
    }

    fn complex(&mut self, name: &str, [real, imaginary]: [Value; 2]) -> ExecResult<Address> {
        let Some(ty) = Type::complex(real.ty) else {
            return refuse("the nest has a complex type that is not supported");
        };
        let number = self.unnamed(name, &ty);
        self.set(&part_of(&number, 0), real)?;
        self.set(&part_of(&number, 1), imaginary)?;
        Ok(number)
    }

    pub(super) fn complex_of_parts(&mut self, real: &'a Expr, imaginary: &'a Expr) -> ExecResult<SymbolicValue> {
        let parts = [self.number(real)?.value, self.number(imaginary)?.value];
        self.complex("complex", parts).map(SymbolicValue::Struct)
    }

    pub(super) fn complex_conversion(&mut self, value: SymbolicValue, to: &Type) -> ExecResult<SymbolicValue> {
        let Some(ty) = to.real() else { return refuse("the nest has a cast to a type that is not supported") };
        if matches!(&value, SymbolicValue::Struct(address) if self.type_at(address) == *to) {
            return Ok(value);
        }
        let (real, imaginary) = self.parts(value, ty)?;
        if to.is_complex() {
            return self.complex("complex", [real, imaginary.unwrap_or(whole(0, ty))]).map(SymbolicValue::Struct);
        }
        let truth = imaginary.filter(|_| ty == Scalar::Bool).map(|other| binary(Or, &real, &other).converted(ty));
        Ok(SymbolicValue::Number(Number::data(truth.unwrap_or(real))))
    }

    pub(super) fn complex_unary(&mut self, op: UnaryOp, operand: &'a Expr) -> ExecResult<SymbolicValue> {
        let (value, ty) = (self.evaluate(operand)?, operand.ty.real().expect("a complex type has a real type"));
        let (real, imaginary) = self.parts(value, ty)?;
        let (name, real) = if op == UnaryOp::Negate { ("negative", negative(real)) } else { ("conjugate", real) };
        self.complex(name, [real, negative(imaginary.unwrap_or(whole(0, ty)))]).map(SymbolicValue::Struct)
    }

    pub(super) fn complex_binary(
        &mut self,
        op: BinaryOp,
        [left, right]: [(SymbolicValue, &Type); 2],
        span: Span,
    ) -> ExecResult<SymbolicValue> {
        let ty = left.1.real().max(right.1.real()).expect("a complex type has a real type");
        let ((a, b), (c, d)) = (self.operand(left, ty, op)?, self.operand(right, ty, op)?);
        let zero = || whole(0, ty);
        let (name, parts) = match (op, b, d) {
            (Eq | Ne, b, d) => {
                let imaginary = binary(op, &b.unwrap_or_else(zero), &d.unwrap_or_else(zero));
                let both = binary(if op == Eq { And } else { Or }, &binary(op, &a, &c), &imaginary);
                return Ok(SymbolicValue::Number(Number::data(both)));
            }
            (Mul, Some(b), Some(d)) => return self.product([a, b, c, d], span).map(SymbolicValue::Struct),
            (Div, b, Some(d)) => ("quotient", self.plain_quotient([a, b.unwrap_or_else(zero), c, d], span)?),
            (Mul | Div, Some(b), None) => {
                let factor = self.held("factor", c)?;
                ("scaled", [binary(op, &a, &factor), binary(op, &b, &factor)])
            }
            (Mul, None, Some(d)) => {
                let factor = self.held("factor", a)?;
                ("scaled", [binary(op, &factor, &c), binary(op, &factor, &d)])
            }
            (_, Some(b), Some(d)) => ("sum", [binary(op, &a, &c), binary(op, &b, &d)]),
            (Sub, None, Some(d)) => ("sum", [binary(op, &a, &c), negative(d)]),
            (_, b, d) => ("sum", [binary(op, &a, &c), b.or(d).unwrap_or_else(zero)]),
        };
        self.complex(name, parts).map(SymbolicValue::Struct)
    }

    /// The parts of an operand. gcc takes an integer for a real number, and clang before 19 for a complex one.
    fn operand(&mut self, (value, from): (SymbolicValue, &Type), to: Scalar, op: BinaryOp) -> ExecResult<Parts> {
        let (real, imaginary) = self.parts(value, to)?;
        if from.real().is_some_and(Scalar::is_float) || op.is_comparison() {
            return Ok((real, imaginary));
        }
        let version = self.unit.macro_text("__clang_major__").and_then(|version| version.parse::<u32>().ok());
        let is_complex = version.is_some_and(|version| version < 19);
        self.draft.check_build(format!("{}({})", self.site_macro("INTEGERS_TURN_COMPLEX"), u8::from(is_complex)));
        Ok((real, is_complex.then(|| whole(0, to))))
    }

    fn each_held(&mut self, [a, b, c, d]: [Value; 4]) -> ExecResult<[Value; 4]> {
        Ok([self.held("left.re", a)?, self.held("left.im", b)?, self.held("right.re", c)?, self.held("right.im", d)?])
    }

    fn product(&mut self, factors: [Value; 4], span: Span) -> ExecResult<Address> {
        self.require_unfolded(&factors)?;
        let (recovers, factors) = (self.recovers_infinities(span)?, self.each_held(factors)?);
        let product = self.complex("product", plain_product(&factors))?;
        if recovers {
            let (real, imaginary) = self.parts(SymbolicValue::Struct(product.clone()), factors[0].ty)?;
            let imaginary = imaginary.expect("a product is complex");
            // With the tests nested, a vector of ordinary products takes only the first.
            let [first, second] = [real, imaginary].map(|part| Number::data(binary(Ne, &part, &part)));
            let recover = |this: &mut Self| this.branch(&second, |this| this.recover(&product, &factors), |_| Ok(()));
            self.branch(&first, recover, |_| Ok(()))?;
        }
        Ok(product)
    }

    /// Makes a product infinite if a factor is, or if a partial product has overflowed.
    fn recover(&mut self, product: &Address, factors: &[Value; 4]) -> ExecResult<()> {
        let ty = factors[0].ty;
        let any_infinite = |values: &[Value]| {
            values.iter().map(is_infinite).reduce(|a, b| binary(Or, &a, &b)).expect("a number has parts")
        };
        let left = self.held("left_is_infinite", any_infinite(&factors[..2]))?;
        let right = self.held("right_is_infinite", any_infinite(&factors[2..]))?;
        let is_wrong = binary(Or, &binary(Or, &left, &right), &any_infinite(&products(factors)));
        // An infinite factor is reduced to its direction, and a NaN in any other to zero. The sign of a zero is lost,
        // as it can only reach a sum that is zero, and so gives NaN.
        let directions = std::array::from_fn(|at| {
            let (part, is_boxed) = (&factors[at], if at < 2 { &left } else { &right });
            let below = Value::select(binary(Eq, part, &negative(infinity(ty))), whole(-1, ty), whole(0, ty));
            let direction = Value::select(binary(Eq, part, &infinity(ty)), whole(1, ty), below);
            Value::select(binary(Or, is_boxed, &binary(Ne, part, part)), direction, part.clone())
        });
        let recompute = |this: &mut Self| {
            let mut parts = plain_product(&this.each_held(directions)?).into_iter().enumerate();
            parts.try_for_each(|(at, part)| this.set(&part_of(product, at), binary(Mul, &infinity(ty), &part)))
        };
        self.branch(&Number::data(is_wrong), recompute, |_| Ok(()))
    }

    /// Whether the compiler keeps C's rule for infinite products. The guard checks that a rebuild does the same.
    fn recovers_infinities(&mut self, span: Span) -> ExecResult<bool> {
        let unit = self.unit;
        let own =
            [span, self.site.span].map(|code| unit.function_at(code.start).map(|it| unit.overrides_at(it, code.start)));
        let mut own = own.into_iter().flatten().flatten();
        if let Some(found) = own.find(|it| PRODUCT_OPTIONS.iter().any(|name| it.option.contains(name))) {
            return refuse(format!("{} may change how complex numbers are multiplied", found.written));
        } else if unit.has_pragma_word("CX_LIMITED_RANGE") {
            return refuse("compilers differ on what `#pragma STDC CX_LIMITED_RANGE` does to a complex product");
        }
        let (recovers, trial) = (!unit.options.has_plain_complex_products(), self.site_macro("RECOVERS_INFINITIES"));
        self.draft.check_build(match unit.macro_text("__GCC_IEC_559_COMPLEX") {
            _ if !recovers => format!("!{trial}"),
            Some("0") => trial,
            _ => self.site_macro("HAS_IEC_COMPLEX"),
        });
        Ok(recovers)
    }

    /// gcc multiplies constants exactly and rounds once, which differs from the formula unless a part is zero.
    fn require_unfolded(&mut self, factors: &[Value; 4]) -> ExecResult<()> {
        let factors = factors.each_ref().map(|factor| self.expanded(factor));
        let is_zero = |value: &Value| {
            let has = |test: fn(&Op) -> bool| value.any(&|part| test(&part.op));
            !has(|op| !matches!(op, Op::Int(0) | Op::Convert(_) | Op::Unary(UnaryOp::Negate, _)))
        };
        if factors.iter().any(|it| it.reads_memory() || it.any_var(&|var| !var.is_param()) || is_zero(it)) {
            return Ok(());
        }
        let inputs =
            (0..).zip(&self.draft.params.list).filter(|&(at, _)| factors.iter().any(|it| it.mentions_param(at)));
        let tests: Vec<_> = inputs
            .filter_map(|(_, param)| if let Source::Text(text) = &param.source { Some(text) } else { None })
            .map(|text| format!("{}({text})", self.site_macro("IS_CONSTANT")))
            .collect();
        if tests.is_empty() {
            let cause = "the nest multiplies two complex constants, which a compiler may round otherwise";
            return Err(DeclineReason::new(cause).help("multiply them before the nest").into());
        }
        self.draft.check_build(format!("!({})", tests.join(" && ")));
        Ok(())
    }

    fn plain_quotient(&mut self, operands: [Value; 4], span: Span) -> ExecResult<[Value; 2]> {
        if !self.unit.options.has_plain_complex_quotients() || self.recovers_infinities(span)? {
            let cause = "the nest divides by a complex number, which each compiler's library scales in its own way";
            let help = "if the divisor is real, give it a floating type; or build with -ffast-math";
            return Err(DeclineReason::new(cause).help(help).into());
        }
        self.draft.check_build(self.site_macro("HAS_UNSAFE_MATH"));
        let operands = self.each_held(operands)?;
        let ([ac, bd, ad, bc], [.., c, d]) = (products(&operands), &operands);
        let norm = self.held("norm", binary(Add, &binary(Mul, c, c), &binary(Mul, d, d)))?;
        Ok([binary(Add, &ac, &bd), binary(Sub, &bc, &ad)].map(|numerator| binary(Div, &numerator, &norm)))
    }
}
