//! What the calls of a function in its own file pass.

use super::ModelledRegion;
use super::function_summary::FunctionSummary;
use super::likely::{ConstantPropagator, calls_of};
use crate::ast::{Expr, ExprKind};
use crate::front::Unit;
use crate::model::CallValues;
use crate::types::Type;

/// For each distinct call, the integers that are constants, and made-up addresses that are equal where one pointer is
/// passed twice. Only the parameters that reach the region unchanged are included.
pub(crate) fn known_arguments(unit: &Unit, region: &ModelledRegion) -> Vec<CallValues> {
    let (function, summary, mut calls) =
        (&unit[region.function], FunctionSummary::of(unit, region.function), Vec::new());
    for arguments in calls_of(unit, function) {
        let (texts, mut known) =
            (Vec::from_iter(arguments.iter().map(|it| unit.text(unconverted(it).span))), CallValues::default());
        for ((&parameter, argument), text) in function.parameters.iter().zip(arguments).zip(&texts) {
            let value = match &unit[parameter].ty {
                _ if !summary.is_as_passed(parameter, region.span) => None,
                Type::Pointer(_) => texts.iter().position(|other| other == text).map(|first| (first as i64 + 1) << 48),
                Type::Scalar(ty) if !ty.is_float() => {
                    ConstantPropagator::new(unit).expr(argument).map(|value| value as i64)
                }
                _ => None,
            };
            value.into_iter().for_each(|value| known.set(&unit[parameter].name, value));
        }
        if !calls.contains(&known) {
            calls.push(known);
        }
    }
    calls
}

fn unconverted(argument: &Expr) -> &Expr {
    if let ExprKind::Convert(inner) = &argument.kind { unconverted(inner) } else { argument }
}
