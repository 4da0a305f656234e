//! Guesses, from the assignments before a region, which of its pointers are places in one array, and which of its
//! sizes are products of others.
//!
//! ```text
//! float *tail = window + taps - 1;      tail[i] is window[i + taps - 1]
//! ```
//!
//! The guard tests each guess that a model uses.

use std::collections::BTreeSet;

use super::syntax::{Effects, Variables, encloses, is_loop, mentioned, parts, walk, walk_expressions, walk_operands};
use crate::ast::{BinaryOp, Expr, ExprKind, Function, Span, Stmt, StmtKind, VarId};
use crate::front::Unit;
use crate::model::{CallValues, Kernel, Object, Source};
use crate::types::Type;

/// The most copies through which a pointer is followed.
const MOST_COPIES: usize = 8;

#[derive(Clone)]
pub struct PointerOrigin<'a> {
    pub pointer: VarId,
    /// The C text of the pointer or the array that it was derived from.
    pub base: String,
    /// The base, if that is an array which the region names.
    pub array: Option<VarId>,
    /// The terms of the distance from the base, each with whether it is subtracted.
    pub terms: Vec<(&'a Expr, bool)>,
}

struct Tracer<'a> {
    unit: &'a Unit,
    function: &'a Function,
    region: Span,
    /// Each assignment or update of a variable in the function.
    writes: Vec<(VarId, &'a Expr)>,
}

/// The origins of the region's pointers that have one in common with another of its pointers or arrays.
pub fn of<'a>(unit: &'a Unit, function: &'a Function, statements: &[Stmt]) -> Vec<PointerOrigin<'a>> {
    let (tracer, mut named) = (Tracer::new(unit, function, statements), BTreeSet::new());
    statements.iter().for_each(|it| walk_expressions(it, &mut |expr| named.extend(spelling(expr, unit))));
    let read = statements.iter().map(Effects::of).fold(Effects::default(), Effects::then).reads;
    let pointers = read.iter().filter(|&&id| matches!(unit[id].ty, Type::Pointer(_)));
    let mut origins: Vec<_> = pointers.filter_map(|&pointer| tracer.origin(pointer)).collect();
    let variables: Variables = statements.iter().flat_map(mentioned).collect();
    origins.iter_mut().for_each(|origin| origin.array = origin.array.filter(|array| variables.contains(array)));
    let bases: Vec<_> = origins.iter().map(|origin| origin.base.clone()).collect();
    origins.retain(|it| named.contains(&it.base) || bases.iter().filter(|base| **base == it.base).count() > 1);
    origins
}

/// The integers that the region reads and that were last assigned a product, as in `n = rows * columns`, with those.
pub fn products<'a>(unit: &'a Unit, function: &'a Function, statements: &[Stmt]) -> Vec<(VarId, &'a Expr)> {
    let tracer = Tracer::new(unit, function, statements);
    let read = statements.iter().map(Effects::of).fold(Effects::default(), Effects::then).reads;
    let multiplies = |value: &Expr| {
        let mut any = false;
        walk_operands(value, &mut |part| any |= matches!(part.kind, ExprKind::Binary(BinaryOp::Mul, ..)));
        any
    };
    let values = read.into_iter().filter_map(|variable| Some((variable, tracer.latest_value(variable)?)));
    values.filter(|(_, value)| multiplies(value) && tracer.can_evaluate(value)).collect()
}

/// The C text of a variable, or of a member that one leads to.
fn spelling(place: &Expr, unit: &Unit) -> Option<String> {
    match &place.kind {
        ExprKind::Var(variable) => Some(unit[*variable].name.clone()),
        ExprKind::Member(whole, name) => Some(match &whole.kind {
            ExprKind::Deref(pointer) => format!("{}->{name}", spelling(pointer, unit)?),
            _ => format!("{}.{name}", spelling(whole, unit)?),
        }),
        _ => None,
    }
}

impl<'a> Tracer<'a> {
    fn new(unit: &'a Unit, function: &'a Function, statements: &[Stmt]) -> Self {
        let mut writes = Vec::new();
        walk_expressions(&function.body, &mut |expr| {
            if let ExprKind::Assign(place, _) | ExprKind::Update { place, .. } = &expr.kind
                && let ExprKind::Var(variable) = place.kind
            {
                writes.push((variable, expr));
            }
        });
        Self { unit, function, region: super::region_finder::span_of(statements), writes }
    }

    fn origin(&self, pointer: VarId) -> Option<PointerOrigin<'a>> {
        let mut origin = PointerOrigin { pointer, base: String::new(), array: None, terms: Vec::new() };
        let mut value = self.latest_value(pointer)?;
        for _ in 0..MOST_COPIES {
            value = match &value.kind {
                ExprKind::Offset { pointer, index, subtract } if self.can_evaluate(index) => {
                    origin.terms.push((index, *subtract));
                    pointer
                }
                ExprKind::AddressOf(place) => {
                    if let ExprKind::Deref(pointer) = &place.kind {
                        pointer
                    } else {
                        return None;
                    }
                }
                // Terms outside a cast would be in other units.
                ExprKind::Convert(inner) if origin.terms.is_empty() && matches!(inner.ty, Type::Pointer(_)) => inner,
                ExprKind::Decay(array) => {
                    let ExprKind::Var(id) = array.kind else { return None };
                    return Some(PointerOrigin { base: self.unit[id].name.clone(), array: Some(id), ..origin });
                }
                ExprKind::Var(copied) if self.latest_value(*copied).is_some() => self.latest_value(*copied)?,
                _ => return Some(PointerOrigin { base: spelling(value, self.unit)?, ..origin }),
            };
        }
        None
    }

    /// What a variable was last assigned before the region, if neither it nor the variables in that have changed since.
    fn latest_value(&self, variable: VarId) -> Option<&'a Expr> {
        let earlier = self.writes.iter().filter(|(id, write)| *id == variable && write.span.end <= self.region.start);
        let (_, latest) = earlier.max_by_key(|(_, write)| write.span.end)?;
        let ExprKind::Assign(_, value) = &latest.kind else { return None };
        // A loop around the region may bring any of its assignments before it.
        let mut since = Span { start: latest.span.end, end: self.region.start };
        walk(&self.function.body, &mut |it| {
            if is_loop(it)
                && it.span.start < self.region.start
                && encloses(it.span, self.region)
                && !encloses(it.span, latest.span)
            {
                since.end = since.end.max(it.span.end);
            }
        });
        let mut inputs = Effects::of_expr(value).reads;
        let is_new = inputs.insert(variable);
        let is_changed = self.writes.iter().any(|(id, write)| inputs.contains(id) && encloses(since, write.span));
        (is_new && !is_changed).then_some(value)
    }

    /// Whether an integer can be computed where the region starts, without reading memory.
    fn can_evaluate(&self, term: &Expr) -> bool {
        let mut all = true;
        walk_operands(term, &mut |part| {
            all &= part.ty.scalar().is_some_and(|ty| !ty.is_float())
                && match &part.kind {
                    ExprKind::Var(variable) => {
                        self.meaning_at_region(&self.unit[*variable].name) == Some(*variable)
                            && self.unit.is_compiled_with(self.unit[*variable].declared, self.region)
                    }
                    ExprKind::Binary(op, ..) => matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul),
                    kind => matches!(kind, ExprKind::Int(_) | ExprKind::Named { .. } | ExprKind::Convert(_)),
                }
        });
        all
    }

    /// The parameter or local variable that a name means where the region starts.
    fn meaning_at_region(&self, name: &str) -> Option<VarId> {
        let (mut declared, mut around) = (self.function.parameters.clone(), Some(&self.function.body));
        while let Some(statement) = around.filter(|it| it.span.start < self.region.start) {
            let inner = parts(statement).1;
            for earlier in inner.iter().filter(|it| it.span.end <= self.region.start) {
                if let StmtKind::Declare(all) = &earlier.kind {
                    declared.extend(all.iter().map(|it| it.variable));
                }
            }
            around = inner.into_iter().find(|it| encloses(it.span, self.region));
        }
        declared.into_iter().rfind(|&id| self.unit[id].name == name)
    }
}

/// The origins that would make the kernel's test of overlap fail, whichever of its sizes are the larger.
pub fn overlapping<'a>(mut origins: Vec<PointerOrigin<'a>>, kernel: &Kernel, unit: &Unit) -> Vec<PointerOrigin<'a>> {
    if origins.is_empty() {
        return origins;
    }
    let [rising, falling] = [1, -1].map(|direction| {
        let pairs = kernel.overlaps(&sample_call(&origins, kernel, unit, direction));
        let origin = |object| {
            if let Object::Array(array) = object { kernel[array].memory().map(|it| &*it.origin) } else { None }
        };
        pairs.into_iter().flatten().filter_map(origin).collect::<BTreeSet<_>>()
    });
    origins.retain(|origin| [&rising, &falling].iter().all(|names| names.contains(&*unit[origin.pointer].name)));
    origins
}

/// A call in which the sizes differ, and each base is far from the others.
fn sample_call(origins: &[PointerOrigin], kernel: &Kernel, unit: &Unit, direction: i64) -> CallValues {
    const SIZES: (i64, i64) = (1000, 37);
    let mut call = CallValues::default();
    for (number, param) in (0..).zip(&kernel.params) {
        if let Source::Text(text) = &param.source {
            call.set(text, param.hint.unwrap_or((SIZES.0 + direction * SIZES.1 * number).max(1)));
        }
    }
    for array in &kernel.arrays {
        let Some(memory) = array.memory().filter(|memory| memory.address == memory.origin) else { continue };
        let origin = origins.iter().find(|origin| unit[origin.pointer].name == memory.origin);
        let (base, terms) = origin.map_or((&memory.origin, &[][..]), |origin| (&origin.base, &origin.terms));
        let term = |&(term, subtract): &(&Expr, bool)| Some(sample(term, &call, unit)? * if subtract { -1 } else { 1 });
        let distance = terms.iter().map(term).sum::<Option<i64>>();
        if let Some((group, distance)) = origins.iter().position(|origin| origin.base == *base).zip(distance) {
            call.set(
                &memory.address,
                ((group as i64 + 1) << 48) + distance * i64::from(kernel.model.bytes(array.element)),
            );
        }
    }
    call
}

fn sample(term: &Expr, call: &CallValues, unit: &Unit) -> Option<i64> {
    const LARGEST: i64 = 1 << 31;
    let value = match &term.kind {
        ExprKind::Var(variable) => call.get(&unit[*variable].name)?,
        ExprKind::Int(value) | ExprKind::Named { value, .. } => (*value).try_into().ok()?,
        ExprKind::Convert(inner) => sample(inner, call, unit)?,
        ExprKind::Binary(op, left, right) => op.on_integers(sample(left, call, unit)?, sample(right, call, unit)?)?,
        _ => return None,
    };
    (-LARGEST..LARGEST).contains(&value).then_some(value)
}
