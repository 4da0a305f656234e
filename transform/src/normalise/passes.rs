//! Counts the nests that code runs, those of the functions that it calls included.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use super::execute::{is_block_function, is_heap_function};
use super::openmp;
use super::syntax::{is_loop, parts, walk_expressions, walk_operands};
use crate::ast::{Callee, Expr, ExprKind, FunctionId, Stmt, StmtKind};
use crate::front::Unit;

/// What a look at the text tells of code that could be part of a region.
#[derive(Clone, Copy, Default)]
pub struct Passes {
    /// The loops that lie in no other.
    pub nests: usize,
    /// Whether it allocates or frees memory.
    pub uses_heap: bool,
    /// Whether it calls `memset`, `memcpy` or `calloc`.
    pub fills: bool,
}

impl std::iter::Sum for Passes {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, each| Self {
            nests: sum.nests.saturating_add(each.nests),
            uses_heap: sum.uses_heap || each.uses_heap,
            fills: sum.fills || each.fills,
        })
    }
}

pub struct PassCounter<'a> {
    unit: &'a Unit,
    /// The passes of each function that has been met. One that is being counted has none, so recursion has none.
    known: RefCell<HashMap<FunctionId, Option<Passes>>>,
}

impl<'a> PassCounter<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        Self { unit, known: RefCell::default() }
    }

    /// `None` if the statement surely has no model.
    pub fn of(&self, statement: &Stmt) -> Option<Passes> {
        let (exprs, inner) = parts(statement);
        let own = exprs.into_iter().map(|expr| self.of_expr(expr));
        let passes = match statement.kind {
            StmtKind::Unsupported { .. } | StmtKind::Label(..) => None,
            // What an arm does may be a check for failure, which the guard takes over.
            StmtKind::If(..) | StmtKind::Switch { .. } => {
                own.chain(inner.into_iter().map(|it| self.of(it).or(Some(Passes::default())))).sum()
            }
            _ => own.chain(inner.into_iter().map(|it| self.of(it))).sum(),
        };
        passes.map(|passes| if is_loop(statement) { Passes { nests: 1, ..passes } } else { passes })
    }

    fn of_expr(&self, expr: &Expr) -> Option<Passes> {
        let mut calls = Vec::new();
        walk_operands(expr, &mut |part| match &part.kind {
            ExprKind::Call(Callee::Defined(function), _) => calls.push(self.of_function(*function)),
            ExprKind::Call(Callee::Unknown(name), _) if is_heap_function(name) => {
                calls.push(Some(Passes { nests: 0, uses_heap: true, fills: name == "calloc" }))
            }
            ExprKind::Call(Callee::Unknown(name), _) => {
                calls.push(is_block_function(name).then(|| Passes { fills: true, ..Passes::default() }))
            }
            _ => {}
        });
        calls.into_iter().sum()
    }

    fn of_function(&self, function: FunctionId) -> Option<Passes> {
        if let Some(&known) = self.known.borrow().get(&function) {
            return known;
        }
        self.known.borrow_mut().insert(function, None);
        let passes = stacker::maybe_grow(1 << 20, 16 << 20, || self.of(&self.unit[function].body));
        self.known.borrow_mut().insert(function, passes);
        passes
    }

    /// Whether a statement calls a function that has a nest, and that could be inlined. OpenMP makes such a function of
    /// each loop that it shares.
    pub fn calls_nest(&self, statement: &Stmt) -> bool {
        callees(statement, &|_| true).into_iter().any(|it| self.has_nest(it))
            || openmp::is_on(self.unit) && openmp::passes::repeats_team(statement)
    }

    /// Whether the nests that statements call are all behind one `noinline` function, as in a loop that times it.
    pub fn only_repeats_kernel(&self, statements: &[Stmt]) -> bool {
        let called = statements.iter().flat_map(|statement| callees(statement, &|_| true));
        let called: BTreeSet<_> = called.filter(|&it| self.has_nest(it)).collect();
        let is_kept_apart = |&it: &FunctionId| self.unit.linkage(&self.unit[it]).is_some_and(|it| it.forbids_inlining);
        called.len() == 1 && called.iter().all(is_kept_apart)
    }

    fn has_nest(&self, function: FunctionId) -> bool {
        self.of_function(function).is_some_and(|passes| passes.nests > 0)
    }
}

/// The functions of the unit that a statement calls by name, in the calls that pass a test.
pub fn callees(statement: &Stmt, test: &dyn Fn(&Expr) -> bool) -> BTreeSet<FunctionId> {
    let mut all = BTreeSet::new();
    walk_expressions(statement, &mut |expr| {
        if let ExprKind::Call(Callee::Defined(function), _) = expr.kind
            && test(expr)
        {
            all.insert(function);
        }
    });
    all
}
