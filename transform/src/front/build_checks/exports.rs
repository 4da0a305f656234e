//! Conditions for the end of a file, which notice when a function that another file has copied comes to mean something else.

use std::collections::BTreeMap;

use super::{BuildCheckError, BuildChecks};
use crate::ast::{Expr, ExprKind, Function, FunctionId, Storage, UnaryOp, VarId};
use crate::front::stream::span;
use crate::front::{Preprocessor, Unit, walk};

impl Unit {
    pub(crate) fn export_checks(
        &self,
        functions: &[FunctionId],
        cpp: &dyn Preprocessor,
    ) -> Vec<Result<BuildChecks, BuildCheckError>> {
        let stream = &self.input.stream;
        let end = stream.other_units.first().map_or(stream.tokens.len(), |&(start, _)| start);
        let requests: Vec<_> = functions.iter().map(|&function| (span(end, end), vec![function])).collect();
        let with_constants = |(checks, &function): (Result<BuildChecks, _>, &FunctionId)| {
            let assignments = self.file_constants(&self[function]).into_values().flatten();
            checks.map(|mut checks| {
                checks.conditions.extend(assignments.filter_map(|assignment| self.still_holds(assignment)));
                checks
            })
        };
        self.build_checks(&requests, cpp).into_iter().zip(functions).map(with_constants).collect()
    }

    /// The `const` objects at file scope that a function names and that can be copied, with the assignments of their values.
    pub(crate) fn file_constants(&self, function: &Function) -> BTreeMap<VarId, &[Expr]> {
        let mut all = BTreeMap::new();
        walk::expressions(&function.body, &mut |expr| match expr.kind {
            ExprKind::Var(id) if self[id].storage == Storage::FileScope && !all.contains_key(&id) => {
                all.extend(self.constant_table(id).map(|assignments| (id, assignments)))
            }
            _ => {}
        });
        all.retain(|_, assignments| assignments.iter().all(|assignment| self.still_holds(assignment).is_some()));
        all
    }

    /// A C condition that an element has the value that an assignment of a literal gives it.
    fn still_holds(&self, assignment: &Expr) -> Option<String> {
        let ExprKind::Assign(place, value) = &assignment.kind else { return None };
        let nt = self.prefix().to_ascii_uppercase();
        Some(format!("{nt}IS_COPIED({}, {})", self.spell_constant(place)?, self.spell_constant(value)?))
    }

    fn spell_constant(&self, expr: &Expr) -> Option<String> {
        let spell = |inner| self.spell_constant(inner);
        Some(match &expr.kind {
            ExprKind::Var(id) => self[*id].name.clone(),
            ExprKind::Decay(array) => spell(array)?,
            ExprKind::Member(whole, name) => format!("{}.{name}", spell(whole)?),
            ExprKind::Deref(at) if let ExprKind::Offset { pointer, index, .. } = &at.kind => {
                format!("{}[{}]", spell(pointer)?, spell(index)?)
            }
            ExprKind::Int(value) | ExprKind::Named { value, .. } => i32::try_from(*value).ok()?.to_string(),
            ExprKind::Float(text) => format!("({}){text}", expr.ty.scalar()?.spelling()),
            ExprKind::Convert(inner) => format!("({})({})", expr.ty.scalar()?.spelling(), spell(inner)?),
            ExprKind::Unary(UnaryOp::Negate, inner) => format!("-({})", spell(inner)?),
            _ => return None,
        })
    }
}
