//! Syntactic queries on the typed tree: loops, jumps, and the variables that code reads and writes.

use std::collections::BTreeSet;

use crate::ast::{BinaryOp, Expr, ExprKind, Span, Stmt, StmtKind, VarId};
pub use crate::front::walk::operands;
pub(crate) use crate::front::walk::{parts, walk_operands};

pub type Variables = BTreeSet<VarId>;

pub(crate) fn encloses(outer: Span, inner: Span) -> bool {
    outer.start <= inner.start && inner.start < outer.end
}

pub fn walk<'a>(statement: &'a Stmt, visit: &mut dyn FnMut(&'a Stmt)) {
    visit(statement);
    parts(statement).1.into_iter().for_each(|inner| walk(inner, visit));
}

pub(crate) fn walk_expressions<'a>(code: &'a Stmt, visit: &mut dyn FnMut(&'a Expr)) {
    walk(code, &mut |statement| parts(statement).0.into_iter().for_each(|expr| walk_operands(expr, visit)));
}

/// Whether a statement is a loop. The `do { } while (0)` of a macro is not.
pub fn is_loop(statement: &Stmt) -> bool {
    match &statement.kind {
        StmtKind::DoWhile(body, Expr { kind: ExprKind::Int(0), .. }) => breaks(body),
        kind => matches!(kind, StmtKind::For { .. } | StmtKind::DoWhile(..)),
    }
}

pub(crate) fn loop_depth(statement: &Stmt) -> usize {
    usize::from(is_loop(statement)) + parts(statement).1.into_iter().map(loop_depth).max().unwrap_or(0)
}

fn outside_loops(statement: &Stmt, test: &dyn Fn(&StmtKind) -> bool) -> bool {
    let is_barrier = matches!(statement.kind, StmtKind::For { .. } | StmtKind::DoWhile(..));
    test(&statement.kind) || !is_barrier && parts(statement).1.into_iter().any(|inner| outside_loops(inner, test))
}

/// Whether a statement has a `break` that leaves the loop around it.
pub fn breaks(statement: &Stmt) -> bool {
    outside_loops(statement, &|kind| matches!(kind, StmtKind::Break))
}

/// Whether a statement has a `break`, `continue` or `return`, outside its own loops, that can skip what follows it.
pub(crate) fn skips_ahead(statement: &Stmt) -> bool {
    outside_loops(statement, &|kind| matches!(kind, StmtKind::Break | StmtKind::Continue | StmtKind::Return(_)))
}

/// Whether the statement, or one at any depth in it, passes a test.
pub(crate) fn has_statement(statement: &Stmt, test: fn(&StmtKind) -> bool) -> bool {
    test(&statement.kind) || parts(statement).1.into_iter().any(|inner| has_statement(inner, test))
}

pub(crate) fn has_return(statement: &Stmt) -> bool {
    has_statement(statement, |kind| matches!(kind, StmtKind::Return(_)))
}

/// Whether a label stands for a `case` or for the end of a `switch`.
pub(crate) fn is_of_switch(label: &str) -> bool {
    label.contains(' ')
}

/// The labels on a statement itself.
pub(crate) fn labels(statement: &Stmt) -> impl Iterator<Item = &str> {
    let label = |statement| {
        if let &Stmt { kind: StmtKind::Label(ref name, ref inner), .. } = statement {
            Some((&**name, &**inner))
        } else {
            None
        }
    };
    std::iter::successors(label(statement), move |&(_, inner)| label(inner)).map(|(name, _)| name)
}

pub(crate) fn holds_label(statement: &Stmt, label: &str) -> bool {
    labels(statement).any(|own| own == label) || parts(statement).1.into_iter().any(|inner| holds_label(inner, label))
}

/// The labels outside a statement that it may jump to.
pub(crate) fn outward_jumps(statement: &Stmt) -> BTreeSet<&str> {
    let (mut targets, mut inside) = (BTreeSet::new(), BTreeSet::new());
    walk(statement, &mut |inner| match &inner.kind {
        StmtKind::Goto(label) => drop(targets.insert(label.as_str())),
        StmtKind::Label(label, _) => drop(inside.insert(label.as_str())),
        _ => {}
    });
    &targets - &inside
}

/// The variables that a statement names.
pub(crate) fn mentioned(statement: &Stmt) -> Variables {
    let mut all = Variables::new();
    walk_expressions(statement, &mut |expr| {
        all.extend(if let ExprKind::Var(id) = expr.kind { Some(id) } else { None })
    });
    all
}

/// Whether control never reaches the end of a statement that has no loop.
pub(crate) fn always_returns(statement: &Stmt) -> bool {
    match &statement.kind {
        StmtKind::Block(inner) => all_return(inner),
        StmtKind::Label(_, inner) => always_returns(inner),
        StmtKind::If(_, then, Some(otherwise)) => always_returns(then) && always_returns(otherwise),
        kind => matches!(kind, StmtKind::Return(_)),
    }
}

/// As [`always_returns`], for a run of statements. A jump to a label passes the returns before it.
pub(crate) fn all_return(statements: &[Stmt]) -> bool {
    let last_entry = statements.iter().rposition(|it| has_statement(it, |kind| matches!(kind, StmtKind::Label(..))));
    statements[last_entry.unwrap_or(0)..].iter().any(always_returns)
}

/// What a piece of code does to whole variables.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// The variables whose earlier value the code may use.
    pub reads: Variables,
    /// The variables that the code certainly assigns.
    pub kills: Variables,
    /// The variables that the code may assign by name.
    pub writes: Variables,
    /// Whether control may leave the code other than at its end.
    pub jumps: bool,
}

impl Effects {
    pub fn then(mut self, next: Self) -> Self {
        self.reads.extend(next.reads.difference(&self.kills));
        if !self.jumps {
            self.kills.extend(next.kills);
        }
        self.writes.extend(next.writes);
        self.jumps |= next.jumps;
        self
    }

    fn either(mut self, other: Self) -> Self {
        self.reads.extend(other.reads);
        self.kills.retain(|variable| other.kills.contains(variable));
        self.writes.extend(other.writes);
        self.jumps |= other.jumps;
        self
    }

    fn perhaps(self) -> Self {
        self.either(Self::default())
    }

    fn assigning(variable: VarId) -> Self {
        Self { kills: [variable].into(), writes: [variable].into(), ..Self::default() }
    }

    fn unknown(mentions: &[VarId]) -> Self {
        let mentions: Variables = mentions.iter().copied().collect();
        Self { reads: mentions.clone(), kills: Variables::new(), writes: mentions, jumps: true }
    }

    pub fn of_all<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        exprs.into_iter().map(Self::of_expr).fold(Self::default(), Self::then)
    }

    pub fn of_expr(expr: &Expr) -> Self {
        match &expr.kind {
            ExprKind::Var(variable) => Self { reads: [*variable].into(), ..Self::default() },
            ExprKind::Assign(place, value) | ExprKind::Update { place, value, .. } => match (&place.kind, &expr.kind) {
                (ExprKind::Var(variable), ExprKind::Assign(..)) => {
                    Self::of_expr(value).then(Self::assigning(*variable))
                }
                (ExprKind::Var(variable), _) => Self::of_all(operands(expr)).then(Self::assigning(*variable)),
                _ => Self::of_all(operands(expr)),
            },
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, left, right) => {
                Self::of_expr(left).then(Self::of_expr(right).perhaps())
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                Self::of_expr(condition).then(Self::of_expr(then).either(Self::of_expr(otherwise)))
            }
            ExprKind::Unsupported { mentions, .. } => Self::unknown(mentions),
            _ => Self::of_all(operands(expr)),
        }
    }

    pub fn of(statement: &Stmt) -> Self {
        let (exprs, inner) = parts(statement);
        match &statement.kind {
            StmtKind::If(condition, then, otherwise) => Self::of_expr(condition)
                .then(Self::of(then).either(otherwise.as_deref().map(Self::of).unwrap_or_default())),
            StmtKind::For { init, condition, step, body } => (init.as_deref().map(Self::of).unwrap_or_default())
                .then(Self::of_all(condition))
                .then(Self::of(body).then(Self::of_all(step)).perhaps()),
            StmtKind::DoWhile(body, condition) => Self::of(body).then(Self::of_expr(condition)),
            StmtKind::Unsupported { mentions, .. } => Self::unknown(mentions),
            // A jump may pass an assignment, so each variable counts as read, and none as surely assigned.
            StmtKind::Switch { body, .. } => {
                let Self { mut reads, writes, .. } = Self::of_all(exprs).then(Self::of(body));
                reads.extend(mentioned(statement));
                Self { reads, kills: Variables::new(), writes, jumps: true }
            }
            StmtKind::Break | StmtKind::Continue | StmtKind::Return(_) | StmtKind::Goto(_) => {
                Self { jumps: true, ..Self::of_all(exprs) }
            }
            _ => inner.into_iter().map(Self::of).fold(Self::of_all(exprs), Self::then),
        }
    }
}
