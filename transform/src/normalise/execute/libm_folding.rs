//! Preserves a compiler's constant folding of calls of libm.
//!
//! A compiler evaluates `tanhf(0.3f)` itself, rounds that better than the library does, and links no `tanhf`. It turns
//! `pow(x, 2)` into a product. It knows less in the function that the region becomes, so such a call is, by preference:
//!
//! 1. made at the site, where the compiler knows all that it knew in the loops;
//! 2. given the constants that the source shows, under a test that the compiler knows them too;
//! 3. left as it is, under a test that the compiler knows nothing that matters.

use std::collections::BTreeSet;

use super::early_reads::EarlyReadFallback;
use super::{ExecResult, RegionExecutor};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, FunctionId, Storage, UnaryOp, VarId};
use crate::front::{KNOWN, is_correctly_rounded};
use crate::geometry::{Affine, Var};
use crate::model::{Condition, ErrnoSet, Index, Op, Source, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{BufferKind, RootKind, loads};
use crate::normalise::likely::{self, ConstantPropagator};
use crate::normalise::pragmas;
use crate::normalise::syntax::walk_operands;
use crate::recipe::Dialect;
use crate::types::Scalar;

/// The longest loop that a compiler may unroll completely. gcc goes up to 16 iterations, and clang to about 50.
const MOST_UNROLLED: i64 = 64;
/// The exponents for which gcc or clang calls no `pow`.
const SPECIAL_EXPONENTS: [f64; 6] = [-1.0, -0.5, 0.0, 0.5, 1.0, 2.0];

/// An argument that stays the same throughout the region.
struct InvariantArgument {
    value: Value,
    /// The argument as C, for the site.
    text: String,
    /// The C expressions of the parameters in the argument.
    inputs: BTreeSet<String>,
    /// Whether the source has a constant expression, which a compiler knows even when it does not optimise.
    is_literal: bool,
}

fn has_part(expr: &Expr, test: &dyn Fn(&ExprKind) -> bool) -> bool {
    let mut found = false;
    walk_operands(expr, &mut |part| found |= test(&part.kind));
    found
}

fn is_known(value: &Value) -> bool {
    matches!(value.op, Op::Call(KNOWN, _))
}

/// A constant argument, wrapped in [`KNOWN`] if only propagation finds it.
fn constant(value: Value, is_literal: bool) -> Value {
    if is_literal || value.any(&is_known) { value } else { Value::new(value.ty, Op::Call(KNOWN, vec![value])) }
}

fn literal(number: f64, ty: Scalar) -> Value {
    match ty {
        Scalar::Float => Value::new(ty, Op::Float(format!("{:?}f", number as f32).into())),
        // The suffix keeps every digit under `-fsingle-precision-constant`.
        Scalar::Double => Value::new(Scalar::LongDouble, Op::Float(format!("{number:?}L").into())).converted(ty),
        _ => Value::new(ty, Op::Int(number as i128)),
    }
}

impl RegionExecutor<'_> {
    /// The value of a call of the C library. `values` are those of the `written` arguments.
    pub(super) fn library_call(
        &mut self,
        name: &'static str,
        ty: Scalar,
        written: &[Expr],
        mut values: Vec<Value>,
    ) -> ExecResult<Value> {
        let is_inlined = name.starts_with("fabs") || name.starts_with("copysign");
        if is_inlined || !values.first().is_some_and(|first| first.ty.is_float()) {
            return Ok(Value::new(ty, Op::Call(name, values)));
        }
        let expanded: Vec<_> = values.iter().map(|value| self.expanded(value)).collect();
        let is_power = matches!(name, "pow" | "powf" | "powl");
        self.check_unrolling(name, &expanded)?;
        if is_power {
            self.check_unrolling(name, &expanded[1..])?;
        }
        let arguments: Vec<_> = expanded.iter().zip(written).map(|(value, expr)| self.argument(value, expr)).collect();
        let all: Option<Vec<_>> = arguments.iter().map(Option::as_ref).collect();
        if all.is_some() || is_power {
            self.check_inlining(name, written, &arguments)?;
        }
        if !is_correctly_rounded(name) && !self.unit.fast_math().reorders {
            match (&all, &arguments[..]) {
                (Some(all), _) => self.check_callers(name, all, &|_| true)?,
                (None, [_, Some(exponent)]) if is_power => {
                    self.check_callers(name, &[exponent], &|it| SPECIAL_EXPONENTS.contains(&it))?;
                }
                (None, [Some(base), _]) if is_power && self.unit.dialect() == Dialect::Clang => {
                    self.check_callers(name, &[base], &|_| true)?;
                }
                _ => {}
            }
            if all.is_none() {
                self.require_same_rounding(name, ty, &expanded)?;
            }
        }
        if let Some(all) = all {
            if let Some(input) = self.call_at_site(name, ty, written, &all) {
                return Ok(input);
            } else if all.iter().all(|argument| argument.inputs.is_empty() || self.guess(argument).is_some()) {
                return Ok(Value::new(ty, Op::Call(name, all.into_iter().filter_map(|it| self.pinned(it)).collect())));
            } else if !is_correctly_rounded(name) {
                self.require_unknown(all.iter().flat_map(|it| it.inputs.iter().cloned()).collect(), None);
            }
        }
        if let (true, [base, exponent]) = (is_power, &arguments[..]) {
            let literal_exponent = exponent.as_ref().filter(|it| it.is_literal && it.inputs.is_empty());
            if literal_exponent.and_then(|it| self.guess(it)) == Some(-1.0) {
                // gcc turns `pow(x, -1)` into a division even at -O0, where it would not see the constant in a vector's
                // lanes.
                self.draft.check_build(self.site_macro("FOLDS_LITERALS"));
                let one = Value::new(Scalar::Int, Op::Int(1)).converted(ty);
                return Ok(Value::new(ty, Op::Binary(BinaryOp::Div, one.into(), values.swap_remove(0).into())));
            }
            values = vec![self.base(base, values[0].clone()), self.exponent(exponent, values[1].clone())];
        }
        Ok(Value::new(ty, Op::Call(name, values)))
    }

    /// The helpers whose calls are being inlined, outermost first.
    fn open_helpers(&self) -> impl Iterator<Item = FunctionId> {
        self.callers.iter().chain([&self.frame]).filter_map(|frame| frame.function)
    }

    pub(super) fn site_macro(&self, name: &str) -> String {
        self.unit.prefix().to_ascii_uppercase() + name
    }

    fn argument(&mut self, expanded: &Value, written: &Expr) -> Option<InvariantArgument> {
        let value = self.invariant(expanded)?;
        let mut vars = Vec::new();
        value.walk(&mut |part| match &part.op {
            Op::Input(param) => vars.push(Var::Param(*param)),
            _ => vars.extend(part.indices().into_iter().flat_map(Index::vars)),
        });
        let is_variable = |kind: &ExprKind| matches!(kind, ExprKind::Var(_) | ExprKind::Call(Callee::Defined(_), _));
        Some(InvariantArgument {
            text: self.spell(&value)?,
            inputs: vars.into_iter().flat_map(|var| self.draft.params.texts_in(var)).collect(),
            is_literal: !has_part(written, &is_variable),
            value,
        })
    }

    pub(super) fn spell(&self, value: &Value) -> Option<String> {
        let (params, ty) = (&self.draft.params, value.ty.spelling());
        Some(match &value.op {
            Op::Int(number) if *number < 0 => format!("(({ty})({}L - 1))", number + 1),
            Op::Int(number) => format!("(({ty}){number}UL)"),
            Op::Float(text) => format!("({text})"),
            Op::Input(param) => match &params.get(Var::Param(*param))?.source {
                Source::Text(text) => format!("({text})"),
                _ => return None,
            },
            Op::Index(index) => format!("(({ty})({}))", params.spell(index)?),
            Op::Convert(operand) => format!("(({ty}){})", self.spell(operand)?),
            Op::Unary(UnaryOp::Negate, operand) => format!("(-{})", self.spell(operand)?),
            Op::Unary(UnaryOp::Complement, operand) => format!("(~{})", self.spell(operand)?),
            Op::Unary(UnaryOp::Not, operand) => format!("(!{})", self.spell(operand)?),
            Op::Unary(UnaryOp::Bitcast, _) => return None,
            Op::Binary(op, left, right) => format!("({} {} {})", self.spell(left)?, op.spelling(), self.spell(right)?),
            Op::Select(test, then, otherwise) => {
                format!("({} != 0 ? {} : {})", self.spell(test)?, self.spell(then)?, self.spell(otherwise)?)
            }
            Op::Call(name, arguments) => {
                let function = if *name == KNOWN { self.site_macro("KNOWN") } else { format!("__builtin_{name}") };
                format!(
                    "{function}({})",
                    arguments.iter().map(|it| self.spell(it)).collect::<Option<Vec<_>>>()?.join(", ")
                )
            }
            Op::Test(condition) => self.spell_condition(condition)?,
            Op::Load(_) => return None,
        })
    }

    fn spell_condition(&self, condition: &Condition) -> Option<String> {
        let joined = |parts: &[Condition], operator: &str, if_empty: &str| {
            let each = parts.iter().map(|part| self.spell_condition(part)).collect::<Option<Vec<_>>>()?;
            Some(if each.is_empty() { if_empty.into() } else { format!("({})", each.join(operator)) })
        };
        match condition {
            // gcc would warn that an unsigned value is never negative.
            Condition::NonNegative(index) => Some(format!("((long)({}) + 1 > 0)", self.draft.params.spell(index)?)),
            Condition::All(parts) => joined(parts, " && ", "1"),
            Condition::Any(parts) => joined(parts, " || ", "0"),
        }
    }

    /// Hoists a call to the site. `None` if it needs nothing from there, or if only data decides whether the original
    /// makes it.
    fn call_at_site(
        &mut self,
        name: &'static str,
        ty: Scalar,
        written: &[Expr],
        arguments: &[&InvariantArgument],
    ) -> Option<Value> {
        if arguments.iter().all(|argument| argument.inputs.is_empty()) {
            return None;
        }
        // A variable in the nest may have stood between a macro and the call.
        let has_variable = |argument: &InvariantArgument| argument.inputs.iter().any(|text| !text.starts_with('('));
        let values = arguments.iter().map(|it| constant(it.value.clone(), it.is_literal || has_variable(it)));
        let call = Value::new(ty, Op::Call(name, values.collect()));
        let text = self.spell(&call)?;
        if self.retry_state.unhoisted.contains(&text) {
            return None;
        }
        let inputs = arguments.iter().flat_map(|argument| argument.inputs.iter().cloned()).collect();
        self.add_candidate(&text, inputs, None, EarlyReadFallback::Load);
        let shown: Vec<_> = written.iter().map(|argument| self.unit.text(argument.span)).collect();
        let result = self.input(&format!("{name}({})", shown.join(", ")), &text, ty, None).value;
        if let (Op::Input(param), false) = (&result.op, self.is_trial) {
            self.draft.site_calls.insert(*param as usize, ErrnoSet::of(&call));
        }
        Some(result)
    }

    fn guess(&self, argument: &InvariantArgument) -> Option<f64> {
        let param = |var: Var| {
            let param = self.draft.params.get(var)?;
            let Source::Text(text) = &param.source else { return None };
            let variable = self.variable_named(text);
            variable.map_or(param.hint.map(|hint| hint as f64), |variable| {
                ConstantPropagator::new(self.unit).variable(variable)
            })
        };
        likely::of_value(&argument.value, &|leaf| match leaf {
            Op::Input(number) => param(Var::Param(*number)),
            Op::Index(index) => Some(index.substitute(&|var| Some((param(var)? as i64).into())).as_constant()? as f64),
            _ => None,
        })
    }

    /// The argument as a constant. The guard fails unless the argument has that value and the compiler knows it.
    fn pinned(&mut self, argument: &InvariantArgument) -> Option<Value> {
        if argument.inputs.is_empty() {
            return Some(constant(argument.value.clone(), argument.is_literal));
        }
        let value = literal(self.guess(argument)?, argument.value.ty);
        for input in &argument.inputs {
            self.draft.check_build(format!("{}({input})", self.site_macro("IS_PROPAGATED")));
        }
        self.draft.check_build(format!("{}({}, {})", self.site_macro("EQUALS"), argument.text, self.spell(&value)?));
        Some(constant(value, argument.is_literal))
    }

    /// Makes the guard fail if the compiler knows all of `inputs`, and `matters` holds.
    fn require_unknown(&mut self, inputs: BTreeSet<String>, matters: Option<String>) {
        let tests = inputs.iter().map(|input| format!("{}({input})", self.site_macro("IS_CONSTANT"))).chain(matters);
        let test = format!("({})", tests.collect::<Vec<_>>().join(" && "));
        if !inputs.iter().any(|input| self.is_candidate(input)) {
            return self.draft.check_build(format!("!{test}"));
        }
        // clang evaluates the operand, so the test has to wait until that is safe.
        if !self.retry_state.unhoisted.contains(&test) {
            self.add_candidate(&test, Vec::new(), None, EarlyReadFallback::Load);
            let name = format!("is_constant({})", inputs.into_iter().collect::<Vec<_>>().join(", "));
            let param = Var::Param(self.draft.params.read(&name, &test, Scalar::Bool, None));
            self.draft.assumptions.require(&-Affine::from(param));
        }
    }

    fn exponent(&mut self, argument: &Option<InvariantArgument>, otherwise: Value) -> Value {
        let Some(argument) = argument else { return otherwise };
        if argument.inputs.is_empty() || self.guess(argument).is_some_and(|it| SPECIAL_EXPONENTS.contains(&it)) {
            return self.pinned(argument).unwrap_or(otherwise);
        }
        let is_special = format!("{}({})", self.site_macro("IS_SPECIAL_EXPONENT"), argument.text);
        self.require_unknown(argument.inputs.clone(), Some(is_special));
        otherwise
    }

    /// The base of a `pow`, pinned if it is a constant: clang calls `exp2` or `exp10` for a base that it knows to suit
    /// them.
    fn base(&mut self, argument: &Option<InvariantArgument>, otherwise: Value) -> Value {
        let Some(argument) = argument else { return otherwise };
        if argument.inputs.is_empty() || self.unit.dialect() == Dialect::Clang && self.guess(argument).is_some() {
            return self.pinned(argument).unwrap_or(otherwise);
        }
        self.require_unknown(argument.inputs.clone(), Some(self.site_macro("IS_CLANG")));
        otherwise
    }

    /// Guards or declines a call in a helper whose argument the compiler knows only if it inlines the helper.
    fn check_inlining(
        &mut self,
        name: &str,
        written: &[Expr],
        arguments: &[Option<InvariantArgument>],
    ) -> ExecResult<()> {
        let unit = self.unit;
        let is_local = |kind: &ExprKind| matches!(kind, ExprKind::Var(id) if matches!(unit[*id].storage, Storage::Parameter | Storage::Automatic));
        let passed = arguments.iter().zip(written).filter(|(_, expr)| has_part(expr, &is_local));
        let passed: Vec<_> = passed.filter_map(|(argument, _)| argument.as_ref()).collect();
        if self.callers.is_empty() || passed.is_empty() || is_correctly_rounded(name) {
            return Ok(());
        }
        let inputs: BTreeSet<_> = passed.iter().flat_map(|argument| argument.inputs.iter().cloned()).collect();
        let is_constant = passed.iter().all(|argument| argument.inputs.is_empty() || self.guess(argument).is_some());
        let is_special = |argument: &Option<InvariantArgument>| {
            argument.as_ref().and_then(|it| self.guess(it)).is_some_and(|it| SPECIAL_EXPONENTS.contains(&it))
        };
        let may_fold = arguments[0].is_some() || arguments.last().is_some_and(is_special) || !is_constant;
        let doubtful = self.open_helpers().find(|&id| !unit.is_surely_inlined(&unit[id]));
        match doubtful {
            _ if !may_fold => {}
            None => self.draft.check_build(self.site_macro("INLINES")),
            Some(id) if is_constant => {
                let cause =
                    format!("the last bit of `{name}` depends on whether the compiler inlines `{}`", unit[id].name);
                return Err(DeclineReason::new(cause)
                    .help("make it `static inline`, unless another file calls it")
                    .into());
            }
            Some(_) => self.require_unknown(inputs, None),
        }
        Ok(())
    }

    /// Declines a call whose argument is a caller's constant: the tuned function is larger, and may no longer be
    /// inlined there.
    fn check_callers(
        &self,
        name: &str,
        arguments: &[&InvariantArgument],
        matters: &dyn Fn(f64) -> bool,
    ) -> ExecResult<()> {
        let mut doubt = None;
        for input in arguments.iter().flat_map(|argument| &argument.inputs) {
            let Some(variable) = self.variable_named(input) else { continue };
            let mut propagator = ConstantPropagator::for_some_call(self.unit, matters);
            if propagator.variable(variable).is_none() {
                return Ok(());
            }
            doubt = doubt.or(propagator.must_inline);
        }
        let Some(function) = doubt else { return Ok(()) };
        let cause = format!("the last bit of `{name}` depends on whether the compiler inlines `{}`", function.name);
        Err(DeclineReason::new(cause).help("give it `__attribute__((noinline))`").covering_inner_loops().into())
    }

    fn variable_named(&self, text: &str) -> Option<VarId> {
        self.draft.roots.iter().find_map(|root| match root.kind {
            RootKind::Outer(variable) if root.text == text => Some(variable),
            _ => None,
        })
    }

    /// Declines a call that becomes constant if the compiler unrolls a short loop completely. Nothing shows whether it
    /// has.
    fn check_unrolling(&self, name: &str, arguments: &[Value]) -> ExecResult<()> {
        let params = &self.draft.params;
        let is_data = |part: &Value| match &part.op {
            Op::Input(number) => self.guess_input(*number, part.ty).is_none(),
            Op::Load(element) => !self.is_constant_table(element),
            _ => false,
        };
        let has_hint = |var: Var| params.get(var).is_some_and(|param| param.hint.is_some());
        let mentions = |test: &dyn Fn(Var) -> bool| arguments.iter().any(|argument| argument.any_var(test));
        let counters: Vec<_> = self.path.loops.iter().copied().filter(|&it| mentions(&|var| var == it)).collect();
        let mut loaded = arguments.iter().flat_map(loads).map(|array| &self.draft.buffers[array.0]);
        let local_array = loaded.find(|buffer| matches!(buffer.kind, BufferKind::Local(_) | BufferKind::Allocated(_)));
        if counters.is_empty() && local_array.is_none()
            || is_correctly_rounded(name)
            || self.unit.fast_math().reorders
            || arguments.iter().any(|argument| argument.any(&is_data))
            || mentions(&|var| var.is_param() && !has_hint(var))
            || !counters.iter().all(|&counter| self.may_be_unrolled(counter))
        {
            return Ok(());
        }
        let (doubt, help) = match (counters.last(), local_array) {
            (Some(&Var::Loop(innermost)), _) => (
                format!("unrolls the loop over `{}`", self.draft.counters[innermost as usize].name),
                "put `#pragma GCC unroll 1` before that loop, or fill a table with the values before the nest",
            ),
            (_, Some(array)) => {
                (format!("sees what `{}` holds", array.name), "give each element a variable of its own")
            }
            _ => return Ok(()),
        };
        let cause = format!("the last bit of `{name}` depends on whether the compiler {doubt}");
        Err(DeclineReason::new(cause).help(help).covering_inner_loops().into())
    }

    pub(super) fn guess_input(&self, number: u32, ty: Scalar) -> Option<f64> {
        let value = Value::new(ty, Op::Input(number));
        self.guess(&InvariantArgument { value, text: String::new(), inputs: BTreeSet::new(), is_literal: false })
    }

    fn may_be_unrolled(&self, counter: Var) -> bool {
        let Var::Loop(number) = counter else { return false };
        let domain = self.path.domain.and(&self.draft.params.hinted());
        let (values, _) = domain.project(&|var| var == counter);
        let is_short = values.implies(&(-Affine::from(counter) + MOST_UNROLLED))
            && values.implies(&(Affine::from(counter) + MOST_UNROLLED));
        let mut code =
            self.open_helpers().map(|id| std::slice::from_ref(&self.unit[id].body)).chain([self.site.statements]);
        let name = &self.draft.counters[number as usize].name;
        is_short && !code.any(|code| pragmas::keeps_rolled(code, &|variable| self.unit[variable].name == *name))
    }
}
