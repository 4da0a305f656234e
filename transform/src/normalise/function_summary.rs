//! What the rest of a function says about the variables of a region in it.

use std::collections::{HashMap, HashSet};

use super::edition::{Edition, Rules};
use super::openmp::{Chunk, EnclosingConstructs};
use super::pointer_origins::PointerOrigin;
use super::syntax::{Variables, encloses, is_of_switch, loop_depth, parts, walk, walk_expressions, walk_operands};
use crate::ast::{Expr, ExprKind, FunctionId, Span, Stmt, StmtKind, Storage, VarId};
use crate::front::Unit;
use crate::recipe::Assumption;
use crate::types::Scalar;

pub struct FunctionSummary<'a> {
    unit: &'a Unit,
    /// The type of the number that the function returns.
    pub returns: Option<Scalar>,
    /// The span from the first mention of each variable to its last.
    mentions: HashMap<VarId, Span>,
    /// The span from the first assignment of each variable to its last, initialisers apart.
    assignments: HashMap<VarId, Span>,
    initial_values: HashMap<VarId, i128>,
    local_names: HashSet<&'a str>,
    has_labels: bool,
    has_jumps: bool,
}

fn extend(spans: &mut HashMap<VarId, Span>, variable: VarId, span: Span) {
    let known = spans.entry(variable).or_insert(span);
    *known = Span { start: known.start.min(span.start), end: known.end.max(span.end) };
}

fn constant(expr: &Expr) -> Option<i128> {
    match &expr.kind {
        ExprKind::Int(value) | ExprKind::Named { value, .. } => Some(*value),
        ExprKind::Convert(inner) => constant(inner),
        _ => None,
    }
}

impl<'a> FunctionSummary<'a> {
    pub fn of(unit: &'a Unit, function: FunctionId) -> Self {
        let mut this = Self {
            unit,
            returns: unit[function].returns.scalar(),
            mentions: HashMap::new(),
            assignments: HashMap::new(),
            initial_values: HashMap::new(),
            local_names: unit[function].parameters.iter().map(|&id| unit[id].name.as_str()).collect(),

            has_labels: false,
            has_jumps: false,
        };
        walk(&unit[function].body, &mut |statement| this.note_statement(statement));
        this
    }

    fn note_statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Label(label, _) => self.has_labels |= !is_of_switch(label),
            StmtKind::Goto(_) => self.has_jumps = true,
            StmtKind::Unsupported { mentions, .. } => self.note_unknown(mentions, statement.span),
            StmtKind::Declare(all) => {
                for declared in all {
                    self.local_names.insert(&self.unit[declared.variable].name);
                    if let [Expr { kind: ExprKind::Assign(_, value), .. }] = declared.init.as_slice() {
                        self.initial_values.extend(constant(value).map(|value| (declared.variable, value)));
                    }
                }
            }
            _ => {}
        }
        for expr in parts(statement).0 {
            let initialised = match (&statement.kind, &expr.kind) {
                (StmtKind::Declare(_), ExprKind::Assign(_, value)) => value,
                _ => expr,
            };
            walk_operands(initialised, &mut |expr| self.note_expr(expr));
        }
    }

    fn note_expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Var(variable) => extend(&mut self.mentions, *variable, expr.span),
            ExprKind::Assign(place, _) | ExprKind::Update { place, .. } => {
                if let ExprKind::Var(variable) = place.kind {
                    extend(&mut self.assignments, variable, expr.span);
                }
            }
            ExprKind::Unsupported { mentions, .. } => self.note_unknown(mentions, expr.span),
            _ => {}
        }
    }

    fn note_unknown(&mut self, mentions: &[VarId], span: Span) {
        self.has_jumps = true;
        for &variable in mentions {
            extend(&mut self.mentions, variable, span);
            extend(&mut self.assignments, variable, span);
        }
    }

    /// The variables that may be read after a `goto`, which unsupported code may also hide.
    pub fn live_at_labels(&self) -> Variables {
        self.mentions.keys().copied().filter(|_| self.has_labels && self.has_jumps).collect()
    }

    /// Whether code that does not name the variable could read or write it.
    pub fn escapes(&self, variable: VarId) -> bool {
        let variable = &self.unit[variable];
        variable.address_taken || matches!(variable.storage, Storage::FileScope | Storage::StaticLocal)
    }

    pub fn declares(&self, name: &str) -> bool {
        self.local_names.contains(name)
    }

    /// The constant that a variable is initialised with and never seen to lose.
    pub fn likely_value(&self, variable: VarId) -> Option<i128> {
        let is_kept = !self.assignments.contains_key(&variable) && !self.escapes(variable);
        self.initial_values.get(&variable).copied().filter(|_| is_kept).or_else(|| self.unit.constant(variable))
    }

    pub fn is_used_outside(&self, variable: VarId, region: Span) -> bool {
        reaches_outside(self.mentions.get(&variable), region)
            || self.unit.is_mentioned_in_skipped_code(variable, region)
    }

    /// Whether the variable is a parameter that still has the caller's value whenever the region is first entered.
    pub fn is_as_passed(&self, variable: VarId, region: Span) -> bool {
        self.unit[variable].storage == Storage::Parameter
            && !self.escapes(variable)
            && !reaches_outside(self.assignments.get(&variable), region)
    }
}

fn reaches_outside(uses: Option<&Span>, region: Span) -> bool {
    uses.is_some_and(|&uses| !encloses(region, uses) || uses.end > region.end)
}

/// A run of statements to model, and where it stands.
pub struct RegionSite<'a> {
    pub unit: &'a Unit,
    pub summary: &'a FunctionSummary<'a>,
    pub statements: &'a [Stmt],
    pub span: Span,
    /// The variables that the function may read by name afterwards.
    pub read_after: &'a Variables,
    /// The OpenMP constructs around the statements, their own included.
    pub enclosing: &'a EnclosingConstructs,
    /// The chunk to model, if the statements are a loop that OpenMP shares.
    pub chunk: Option<&'a Chunk<'a>>,
    pub rules: &'a Rules,
    /// The pointers to take for places in other arrays of the region.
    pub origins: &'a [PointerOrigin<'a>],
    /// What the recipe says of the calls to model.
    pub assumed: &'a [Assumption],
    /// The loops to take for loops over blocks, and to remove.
    pub blocked: &'a [Span],
}

/// A constant C condition: `place` has this type, whatever its `const`.
pub fn type_check(unit: &Unit, place: &str, ty: crate::types::Scalar) -> String {
    format!("{}IS({place}, {})", unit.prefix().to_ascii_uppercase(), ty.spelling())
}

impl RegionSite<'_> {
    /// Whether the nests of the functions that the statements call are part of the region.
    pub fn spans_calls(&self) -> bool {
        self.rules.edition() == Edition::Third
    }

    /// Whether the statements are the body of a function with no loop.
    pub fn is_straight_line(&self) -> bool {
        !self.spans_calls() && self.statements.iter().all(|statement| loop_depth(statement) == 0)
    }

    /// Whether the loop with this span is all of the region, and has none inside it.
    pub fn is_lone_loop(&self, span: Span) -> bool {
        let mut code = self.statements.iter().filter(|statement| !matches!(statement.kind, StmtKind::Pragma(_)));
        self.chunk.is_none()
            && !self.spans_calls()
            && code.all(|statement| statement.span == span && loop_depth(statement) == 1)
    }

    /// Whether every build of the statements spells this named constant, which the code around them may then do too.
    pub fn names_constant(&self, name: &str) -> bool {
        let mut any = false;
        let is_use = |it: &Expr| {
            matches!(&it.kind, ExprKind::Named { text, .. } if text == name)
                && self.unit.is_compiled_with(it.span, self.span)
        };
        self.statements.iter().for_each(|statement| walk_expressions(statement, &mut |it| any |= is_use(it)));
        any
    }

    pub fn is_live_after(&self, variable: VarId) -> bool {
        self.read_after.contains(&variable)
            || self.summary.escapes(variable)
            || self.unit.is_mentioned_in_skipped_code(variable, self.span)
                && (self.unit.is_mentioned_beside_region(variable, self.span) || !self.rules.refine())
    }

    pub fn type_check(&self, place: &str, ty: crate::types::Scalar) -> String {
        type_check(self.unit, place, ty)
    }

    /// A constant C condition: this pointer is `restrict`.
    pub fn restrict_check(&self, pointer: &str) -> String {
        format!("{}IS_RESTRICT({pointer})", self.unit.prefix().to_ascii_uppercase())
    }

    /// A constant C condition: `place` is a pointer if `is_pointer`, and otherwise an array.
    pub fn pointer_check(&self, place: &str, is_pointer: bool) -> String {
        format!("{}{}IS_POINTER({place})", if is_pointer { "" } else { "!" }, self.unit.prefix().to_ascii_uppercase())
    }
}
