//! Replaces operations by the target's instructions: the largest pattern that matches, and of those the cheapest.
//!
//! ```text
//! abs_diff(%a: short16, 0)  =>  instruction vpabsw (%a)
//! ```

use rustc_hash::FxHashMap;

use crate::ast::BinaryOp;
use crate::ir::{Function, Instr, Op, Type, Value, Values};
use crate::targets::{Pattern, Rule};
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    // Every match is made before any is applied, since a larger pattern may cover a smaller one's operation.
    let computations = function.body.all_instrs().filter(|instr| instr.blocks.is_empty() && !instr.op.has_effect());
    let results = computations.filter(|instr| instr.op.access().is_none()).map(Instr::result);
    let mut chosen: FxHashMap<_, _> =
        results.filter_map(|result| Some((result, best_match(function, result)?))).collect();
    function.rewrite(|builder, mut instr| {
        if instr.mask().is_some() {
            let rule = rule_for_masked(builder, &instr);
            instr.op.access_mut().expect("only an access has a mask").rule = rule;
        } else if let Some((rule, operands)) = instr.results.first().and_then(|result| chosen.remove(result)) {
            (instr.op, instr.operands) = (Op::Instruction(rule), operands);
        }
        builder.push(instr);
    });
}

/// What patterns call the operation that gives a value.
pub fn operation_name(function: &Function, value: Value) -> &'static str {
    let ty = function.ty(value);
    match function.parts(value) {
        None => "",
        Some((Op::Convert, &[operand])) => conversion_name(function, function.ty(operand).scalar, ty.scalar),
        Some((Op::Select, &[condition, ..])) if !function.ty(condition).is_vector() => "choose",
        Some((Op::Binary(BinaryOp::Shr), _)) if !function.model.is_unsigned(ty.scalar) => "sar",
        Some((Op::Call(call), _)) => match ty.scalar {
            Scalar::Float => call.name.strip_suffix('f').unwrap_or(call.name),
            Scalar::LongDouble => call.name.strip_suffix('l').unwrap_or(call.name),
            _ => call.name,
        },
        Some((op, _)) => op.name(),
    }
}

pub fn conversion_name(Function { model, .. }: &Function, from: Scalar, to: Scalar) -> &'static str {
    match model.bytes(from).cmp(&model.bytes(to)) {
        _ if from.is_float() || to.is_float() => "convert",
        std::cmp::Ordering::Less if model.is_unsigned(from) => "zext",
        std::cmp::Ordering::Less => "sext",
        std::cmp::Ordering::Equal => "convert",
        std::cmp::Ordering::Greater => "trunc",
    }
}

/// The rule for an operation on vectors of so many lanes, or on their parts.
pub fn rule_for(
    function: &Function,
    op: &Op,
    operands: &[Scalar],
    lanes: u32,
    result: Scalar,
) -> Option<&'static Rule> {
    let operands: Vec<_> = operands.iter().map(|&scalar| Type { scalar, lanes }).collect();
    let lanes = match op {
        Op::Dot => lanes / 2,
        Op::SumOfDistances => lanes / 4,
        Op::Pack => 2 * lanes,
        _ => lanes,
    };
    function.target().rule(op.name(), &operands, Type { scalar: result, lanes }, &function.model)
}

pub fn rule_for_masked(function: &Function, access: &Instr) -> Option<&'static Rule> {
    let (ty, name) = (function.ty(access.accessed()), if access.op.writes() { "masked_store" } else { "masked_load" });
    function.target().rule(name, &[ty], ty, &function.model)
}

pub fn best_match(function: &Function, result: Value) -> Option<(&'static Rule, Values)> {
    let target = function.target();
    target.rules_for(operation_name(function, result)).iter().find_map(|(rule, pattern)| {
        let mut variables = Vec::new();
        matches(function, pattern, result, &mut variables).then_some(())?;
        let operands: Values = variables.into_iter().collect::<Option<_>>()?;
        let vectors = operands.iter().chain([&result]).filter(|&&value| function.ty(value).is_vector());
        let widest = vectors.map(|&value| function.bytes(value)).max().unwrap_or(0);
        rule.bytes.contains(&widest).then_some((*rule, operands))
    })
}

fn matches(function: &Function, pattern: &Pattern, value: Value, variables: &mut Vec<Option<Value>>) -> bool {
    let is_of =
        |class: &crate::targets::TypeClass, value: Value| class.includes(function.ty(value).scalar, &function.model);
    match pattern {
        Pattern::Constant(number) => function.constant(value) == Some(*number),
        Pattern::Variable(number, class) => {
            variables.resize(variables.len().max(number + 1), None);
            is_of(class, value) && function.uncast(*variables[*number].get_or_insert(value)) == function.uncast(value)
        }
        Pattern::Operation { name, result, operands: patterns } => {
            let value = if operation_name(function, value) == *name { value } else { function.uncast(value) };
            let operands = function.parts(value).map_or(&[][..], |(_, operands)| operands);
            operation_name(function, value) == *name
                && is_of(result, value)
                && operands.len() == patterns.len()
                && patterns
                    .iter()
                    .zip(operands)
                    .all(|(pattern, &operand)| matches(function, pattern, operand, variables))
        }
    }
}
