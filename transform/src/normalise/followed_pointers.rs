//! Whether a function has read a struct before a region, so that the guard may read it too.

use super::function_summary::RegionSite;
use super::layout::offset_of;
use super::syntax::{encloses, parts, walk, walk_expressions};
use crate::ast::{Callee, Expr, ExprKind, Stmt, StmtKind, VarId};

/// Whether every build always copies this member or a later one through a parameter, before the region, and calls
/// nothing that could free it. An earlier member would not do, since only a struct's head may have been allocated.
pub fn is_followed_before(pointer: VarId, member: &str, site: &RegionSite) -> bool {
    let copies = |statement: &Stmt| {
        let is_copy =
            |it: &Expr| matches!(&it.kind, ExprKind::Assign(_, value) if reaches(value, pointer, member, site));
        matches!(statement.kind, StmtKind::Expr(_) | StmtKind::Declare(_))
            && parts(statement).0.into_iter().any(is_copy)
            && site.unit.is_compiled_with(statement.span, site.span)
            && !site.unit.has_macro_call(statement.span)
    };
    let Some(body) = site.unit.function_at(site.span.start).map(|function| &function.body) else { return false };
    let mut is_plain = site.summary.is_as_passed(pointer, site.span) && site.chunk.is_none();
    walk(body, &mut |it| is_plain &= !matches!(it.kind, StmtKind::Label(..) | StmtKind::Unsupported { .. }));
    walk_expressions(body, &mut |it| is_plain &= encloses(site.span, it.span) || !may_free(it));
    let around =
        std::iter::successors(Some(body), |it| parts(it).1.into_iter().find(|it| encloses(it.span, site.span)));
    let blocks = around.filter_map(|it| if let StmtKind::Block(inner) = &it.kind { Some(inner) } else { None });
    is_plain && blocks.flatten().filter(|it| it.span.end <= site.span.start).any(copies)
}

fn reaches(value: &Expr, pointer: VarId, member: &str, site: &RegionSite) -> bool {
    match &value.kind {
        ExprKind::Convert(inner) => reaches(inner, pointer, member, site),
        ExprKind::Member(whole, read) => {
            let [wanted, read] = [member, read].map(|name| offset_of(&whole.ty, name, site.unit));
            matches!(&whole.kind, ExprKind::Deref(it) if matches!(it.kind, ExprKind::Var(own) if own == pointer))
                && wanted.is_some()
                && wanted <= read
        }
        _ => false,
    }
}

fn may_free(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Call(Callee::Defined(_) | Callee::Unknown(_), _)
            | ExprKind::IndirectCall { .. }
            | ExprKind::Unsupported { .. }
    )
}
