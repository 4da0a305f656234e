//! Constants that reach a call of libm on some paths only, as the bound does in `tanhf(x > 4 ? 4 : x)`.
//!
//! A compiler may give such a path its own copy of the call, and work that out itself. Nothing shows whether it has, so
//! the guard tests that it makes no difference.

use super::{ExecResult, RegionExecutor};
use crate::geometry::{Affine, Var};
use crate::model::{Op, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::likely;
use crate::types::Scalar;

/// The most constants that are tracked for one value.
pub(super) const MOST_CONSTANTS: usize = 16;

/// A call's result, closely enough to tell whether the call fails. `None` for a function that is not listed.
fn estimate(name: &str, ty: Scalar, arguments: &[f64]) -> Option<f64> {
    let (x, y) = (*arguments.first()?, *arguments.last()?);
    Some(match if ty == Scalar::Double { name } else { &name[..name.len() - 1] } {
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "expm1" => x.exp_m1(),
        "log" | "log2" | "log10" => x.ln(),
        "log1p" => x.ln_1p(),
        "sin" | "cos" | "tan" | "atan" | "tanh" | "asinh" | "erf" | "cbrt" => x,
        "asin" | "acos" => x.asin(),
        "sinh" | "cosh" => x.cosh(),
        "acosh" => x.acosh(),
        "atanh" => x.atanh(),
        "pow" => x.powf(y),
        "atan2" | "hypot" => x.hypot(y),
        _ => return None,
    })
}

impl RegionExecutor<'_> {
    /// The constants that an expanded value may be.
    pub(super) fn possible_constants(&self, value: &Value) -> Vec<Value> {
        let of = |operand: &Value| self.possible_constants(operand).into_iter();
        let with = |op: Op| Value::new(value.ty, op);
        let all: Vec<_> = match &value.op {
            Op::Int(_) | Op::Float(_) => vec![value.clone()],
            Op::Input(number) => self.guess_input(*number, value.ty).map(|_| value.clone()).into_iter().collect(),
            Op::Load(element) => self.stored_constants.get(&element.array).cloned().unwrap_or_default(),
            Op::Select(_, then, otherwise) => of(then).chain(of(otherwise)).collect(),
            Op::Convert(operand) => of(operand).map(|it| it.converted(value.ty)).collect(),
            Op::Unary(op, operand) => of(operand).map(|it| with(Op::Unary(*op, it.into()))).collect(),
            Op::Binary(op, left, right) => {
                let rights = self.possible_constants(right);
                let pairs = of(left).flat_map(|left| rights.iter().map(move |right| (left.clone(), right.clone())));
                pairs.map(|(left, right)| with(Op::Binary(*op, left.into(), right.into()))).collect()
            }
            _ => Vec::new(),
        };
        all.into_iter().filter(|it| it.size() <= MOST_CONSTANTS).take(MOST_CONSTANTS).collect()
    }

    /// Makes the guard fail if the library and the compiler round a call differently, for a constant that may reach it.
    pub(super) fn require_same_rounding(&mut self, name: &str, ty: Scalar, arguments: &[Value]) -> ExecResult<()> {
        let mut calls = vec![Vec::new()];
        for constants in arguments.iter().map(|argument| self.possible_constants(argument)) {
            let longer =
                |call: &Vec<Value>| constants.iter().map(|it| [call, &[it.clone()][..]].concat()).collect::<Vec<_>>();
            calls = calls.iter().flat_map(longer).collect();
        }
        for call in calls {
            let leaf =
                |op: &Op| if let Op::Input(number) = op { self.guess_input(*number, Scalar::Double) } else { None };
            let numbers: Option<Vec<_>> = call.iter().map(|constant| likely::of_value(constant, &leaf)).collect();
            let texts: Option<Vec<_>> = call.iter().map(|constant| self.spell(constant)).collect();
            let (Some(numbers), Some(texts)) = (numbers, texts) else { continue };
            let Some(result) = estimate(name, ty, &numbers) else {
                let cause =
                    format!("the last bit of `{name}` depends on whether the compiler works it out for {}", numbers[0]);
                return Err(DeclineReason::new(cause).covering_inner_loops().into());
            };
            // A compiler leaves a call that fails to the library, and the test must not set `errno`.
            let succeeds = if ty == Scalar::Float { (result as f32).is_normal() } else { result.is_normal() };
            if succeeds && numbers[0] != 0.0 {
                let hidden: Vec<_> =
                    texts.iter().map(|text| format!("{}({text})", self.site_macro("HIDDEN"))).collect();
                let [folded, called] = [texts, hidden].map(|it| format!("__builtin_{name}({})", it.join(", ")));
                let test = format!("__builtin_islessgreater({folded}, {called})");
                let shown = format!("library_differs({name}({}))", numbers[0]);
                let param = Var::Param(self.draft.params.read(&shown, &test, Scalar::Bool, None));
                self.draft.assumptions.require(&-Affine::from(param));
            }
        }
        Ok(())
    }
}
