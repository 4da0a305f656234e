//! Finds memory that only a region uses: an array that nothing else names, or a block that the function allocates and only frees.

use std::collections::BTreeSet;

use super::draft::{Draft, RootKind};
use super::function_summary::RegionSite;
use super::limits;
use super::syntax::{Effects, Variables, encloses, is_loop, is_of_switch, parts, walk};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, Function, Span, Stmt, StmtKind, Storage, UnaryOp, VarId, Variable};
use crate::front::walk::operands;
use crate::front::{Unit, words};
use crate::model::{ArrayKind, Kernel, Role, Source};
use crate::types::Type;

const ALLOCATORS: [&str; 4] = ["malloc", "calloc", "aligned_alloc", "alloca"];

/// A variable that stands for all the memory that a root may point into, if nothing outside the region uses that.
pub fn private_to_region(root: RootKind, draft: &Draft, site: &RegionSite) -> Option<VarId> {
    let RegionSite { unit, summary, span, .. } = *site;
    let variables = match root {
        RootKind::Outer(array) if !matches!(unit[array].ty, Type::Array(..)) => return None,
        RootKind::Outer(array) if unit[array].storage == Storage::FileScope => {
            let helpers = draft.helpers.iter().copied();
            Some(Variables::from([array]))
                .filter(|_| !unit[array].is_const && unit.is_confined(array, span, helpers))?
        }
        RootKind::Outer(array) => {
            let around = [(unit[array].declared.end, span.start), (span.end, unit.function_at(span.start)?.span.end)];
            let may_be_in_initialiser = unit[array].storage == Storage::StaticLocal
                && around.iter().any(|&(start, end)| unit.has_word(Span { start, end }, &unit[array].name));
            Some(Variables::from([array]))
                .filter(|_| !summary.is_used_outside(array, span) && !may_be_in_initialiser)?
        }
        RootKind::Pointee(Some(pointer)) => {
            let uses = PointerUses::of(unit, unit.function_at(span.start)?, span, 0);
            let is_seen = |&it: &VarId| !unit.is_mentioned_in_skipped_code(it, span);
            uses.private_block(pointer).filter(|all| all.iter().all(is_seen) && all.is_disjoint(&uses.returned))?
        }
        _ => return None,
    };
    let is_read_early =
        |(text, _): &(String, bool)| words(text).any(|word| variables.iter().any(|&it| unit[it].name == word));
    let may_keep_pointer = draft.assigned.iter().any(|&it| unit[it].ty.scalar().is_none());
    let is_private = site.chunk.is_none() && !site.enclosing.has_team();
    variables.first().copied().filter(|_| is_private && !may_keep_pointer && !draft.preloaded.iter().any(is_read_early))
}

/// Takes back the privacy of each block that outlasts a run of the region, unless all runs have the same sizes. The
/// guard could otherwise fail in a later run, whose original loops may read what an earlier one stored.
pub fn expose_lasting_blocks(kernel: &mut Kernel, site: &RegionSite) {
    let RegionSite { unit, span, .. } = *site;
    let has_block = kernel.arrays.iter().any(|array| array.memory().is_some_and(|it| it.private_block.is_some()));
    let Some(function) = unit.function_at(span.start).filter(|_| has_block) else { return };
    let (mut loops, mut follows_label) = (Vec::new(), false);
    walk(&function.body, &mut |it| {
        loops.extend((is_loop(it) && it.span.start < span.start && encloses(it.span, span)).then_some(it));
        follows_label |=
            matches!(&it.kind, StmtKind::Label(label, _) if !is_of_switch(label)) && it.span.start <= span.start;
    });
    let changed = loops.first().map(|outermost| Effects::of(outermost).writes).unwrap_or_default();
    let stays = |(id, variable): (usize, &Variable)| {
        matches!(variable.storage, Storage::Automatic | Storage::Parameter)
            && !matches!(variable.ty, Type::Pointer(_) | Type::Array(..))
            && !variable.address_taken
            && !changed.contains(&VarId(id))
    };
    let is_invariant = |text: &str| {
        let mut named = unit.variables.iter().enumerate().filter(|(_, it)| words(text).any(|word| word == it.name));
        !text.contains(['[', '>', '*']) && named.all(stays)
    };
    let sizes = || kernel.params.iter().filter(|param| param.role == Role::Index && param.hint.is_none());
    let have_sizes = |is_fixed: &dyn Fn(&str) -> bool| {
        site.assumed.is_empty()
            && sizes().all(|size| match &size.source {
                Source::Text(text) => is_fixed(text),
                Source::Product(_) | Source::Operation(..) => true,
                Source::Least(_) | Source::Greatest(_) => false,
            })
    };
    let (are_constant, are_invariant) = (have_sizes(&|_| false), !follows_label && have_sizes(&is_invariant));
    let is_safe = |&block: &VarId| {
        let is_new =
            !follows_label && loops.last().is_none_or(|innermost| encloses(innermost.span, unit[block].declared));
        are_constant || unit[block].storage == Storage::Automatic && (is_new || are_invariant)
    };
    for array in &mut kernel.arrays {
        if let ArrayKind::Memory(memory) = &mut array.kind {
            memory.private_block = memory.private_block.filter(is_safe);
        }
    }
}

/// Where a pointer value comes from.
enum Origin {
    /// An allocation, or null.
    Fresh,
    Variable(VarId),
    Unknown,
}

/// What a function does with its pointer variables, outside one span.
struct PointerUses<'a> {
    unit: &'a Unit,
    /// How many allocators' bodies enclose this one.
    depth: usize,
    /// Pairs of which one is assigned a place in the other's memory.
    copies: Vec<[VarId; 2]>,
    /// Those that are followed, passed on or given an unknown value.
    exposed: Variables,
    returned: Variables,
    returns_unknown: bool,
}

impl<'a> PointerUses<'a> {
    fn of(unit: &'a Unit, function: &Function, ignored: Span, depth: usize) -> Self {
        let (copies, exposed, returned, returns_unknown) = Default::default();
        let mut uses = Self { unit, depth, copies, exposed, returned, returns_unknown };
        walk(&function.body, &mut |statement| {
            if !encloses(ignored, statement.span) || statement.span.end > ignored.end {
                uses.statement(statement);
            }
        });
        uses
    }

    fn statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Unsupported { mentions, .. } => {
                self.exposed.extend(mentions);
                self.returns_unknown = true;
            }
            StmtKind::Return(Some(value)) => match self.origin(value) {
                Origin::Fresh => {}
                Origin::Variable(pointer) => drop(self.returned.insert(pointer)),
                Origin::Unknown => self.returns_unknown = true,
            },
            // The value of each is dropped or tested.
            _ => self.discard(parts(statement).0),
        }
    }

    /// Notes the uses inside an expression. What is done with its own value is for the caller to note.
    fn origin(&mut self, expr: &Expr) -> Origin {
        let is_pointer = |expr: &Expr| matches!(expr.ty, Type::Pointer(_));
        match &expr.kind {
            ExprKind::Var(variable) => {
                // Another build may do anything with it there.
                self.exposed.extend(self.unit.is_from_conditional_macro(expr.span.start).then_some(*variable));
                return Origin::Variable(*variable);
            }
            ExprKind::Int(0) => return Origin::Fresh,
            ExprKind::Convert(inner)
                if is_pointer(expr) && (is_pointer(inner) || matches!(inner.kind, ExprKind::Int(0))) =>
            {
                return self.origin(inner);
            }
            ExprKind::Convert(inner) if expr.ty == Type::Void => self.discard([&**inner]),
            ExprKind::Offset { pointer, index, .. } => {
                self.expose(index);
                return self.origin(pointer);
            }
            ExprKind::AddressOf(place) if let ExprKind::Deref(pointer) = &place.kind => return self.origin(pointer),
            ExprKind::Assign(place, value)
                if let ExprKind::Var(variable) = place.kind
                    && is_pointer(place) =>
            {
                match self.origin(value) {
                    Origin::Fresh => {}
                    Origin::Variable(other) => self.copies.push([variable, other]),
                    Origin::Unknown => drop(self.exposed.insert(variable)),
                }
                return Origin::Variable(variable);
            }
            ExprKind::Comma(left, right) => {
                self.origin(left);
                return self.origin(right);
            }
            ExprKind::Unary(UnaryOp::Not, _)
            | ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne | BinaryOp::And | BinaryOp::Or, ..) => {
                self.discard(operands(expr));
            }
            ExprKind::Call(Callee::Unknown(name), arguments) if name == "free" && self.is_same_call(name, expr) => {
                self.discard(arguments);
            }
            ExprKind::Unsupported { mentions, .. } => self.exposed.extend(mentions),
            _ => operands(expr).into_iter().for_each(|operand| self.expose(operand)),
        }
        let allocates =
            matches!(&expr.kind, ExprKind::Call(callee, _) if is_pointer(expr) && self.allocates(callee, expr));
        if allocates { Origin::Fresh } else { Origin::Unknown }
    }

    /// Whether a call is of the same function in every build. One for debugging may have its own allocator.
    fn is_same_call(&self, name: &str, call: &Expr) -> bool {
        !self.unit.is_from_conditional_macro(call.span.start) && !self.unit.may_define(name)
    }

    /// Notes the uses inside expressions whose own values lead to no memory.
    fn discard<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            self.origin(expr);
        }
    }

    fn expose(&mut self, expr: &Expr) {
        if let Origin::Variable(variable) = self.origin(expr) {
            self.exposed.insert(variable);
        }
    }

    /// Whether a function gives new memory, to which it keeps no pointer.
    fn allocates(&self, callee: &Callee, call: &Expr) -> bool {
        let function = match callee {
            Callee::Unknown(name) => {
                return ALLOCATORS.contains(&name.trim_start_matches("__builtin_")) && self.is_same_call(name, call);
            }
            Callee::Defined(function) if self.depth < limits::ALLOCATOR_DEPTH => &self.unit[*function],
            _ => return false,
        };
        let uses = Self::of(self.unit, function, Span::default(), self.depth + 1);
        !uses.returns_unknown
            && self.is_same_call(&function.name, call)
            && self.unit.is_same_in_every_build(function)
            && uses.returned.iter().all(|&it| uses.private_block(it).is_some())
    }

    /// The variables that may point into one block with this one, if it is allocated here and only they reach it.
    fn private_block(&self, pointer: VarId) -> Option<Variables> {
        let (mut all, mut pending) = (BTreeSet::from([pointer]), vec![pointer]);
        while let Some(next) = pending.pop() {
            pending
                .extend(self.copies.iter().filter(|pair| pair.contains(&next)).flatten().filter(|&&it| all.insert(it)));
        }
        let is_local = |&it: &VarId| self.unit[it].storage == Storage::Automatic && !self.unit[it].address_taken;
        (all.iter().all(is_local) && all.is_disjoint(&self.exposed)).then_some(all)
    }
}
