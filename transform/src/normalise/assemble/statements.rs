//! Turns the draft's tree into numbered statements, each with its set of iterations.

use super::long_bodies::only_body;
use crate::geometry::{Polyhedron, Var};
use crate::model::{Action, Counter, Nest, Op, Statement, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Draft, DraftNode};
use crate::normalise::function_summary::RegionSite;
use crate::normalise::limits;
use crate::types::DataModel;

pub struct StatementList {
    /// The statements, whose accesses are not listed yet.
    pub statements: Vec<Statement>,
    pub body: Vec<Nest>,
    /// The bounds of the loops around each statement, without the conditions that its domain has too.
    pub bounds: Vec<Polyhedron>,
}

#[derive(Clone, Default)]
struct LoopContext {
    loops: Vec<Var>,
    bounds: Polyhedron,
    domain: Polyhedron,
    /// The conditions of the enclosing `if`s that a domain cannot express.
    conditions: Vec<Value>,
}

struct StatementCollector<'a> {
    model: DataModel,
    counters: &'a mut [Counter],
    listing: StatementList,
}

pub fn list(draft: &mut Draft, site: &RegionSite) -> Result<StatementList, DeclineReason> {
    let listing = StatementList { statements: Vec::new(), body: Vec::new(), bounds: Vec::new() };
    let mut collector = StatementCollector { model: draft.params.model, counters: &mut draft.counters, listing };
    let body = collector.block(&draft.nodes, &LoopContext::default());
    let listing = StatementList { body, ..collector.listing };
    let most = only_body(&listing.statements, site).map_or(limits::STATEMENTS, |_| limits::MERGED_STATEMENTS);
    if listing.statements.len() > most {
        Err(DeclineReason::over_limit("statements", most))
    } else if listing.statements.iter().all(|statement| draft.needs_counted_loop && statement.loops.is_empty()) {
        Err(DeclineReason::new("the loop stores nothing that is read later"))
    } else {
        Ok(listing)
    }
}

impl StatementCollector<'_> {
    fn block(&mut self, nodes: &[DraftNode], position: &LoopContext) -> Vec<Nest> {
        nodes.iter().flat_map(|node| self.node(node, position)).collect()
    }

    fn node(&mut self, node: &DraftNode, position: &LoopContext) -> Vec<Nest> {
        match node {
            DraftNode::Loop { counter, bounds, body } => {
                self.make_name_unique(*counter, &position.loops);
                let mut inside = position.clone();
                inside.loops.push(*counter);
                (inside.bounds, inside.domain) = (position.bounds.and(bounds), position.domain.and(bounds));
                let body = self.block(body, &inside);
                if body.is_empty() { Vec::new() } else { vec![Nest::Loop(*counter, body)] }
            }
            DraftNode::If { condition, then, otherwise, .. } if node.holds_loop() => {
                let mut nests = self.block(then, &self.where_true(condition.clone(), position));
                nests.extend(self.block(otherwise, &self.where_true(condition.clone().negated(), position)));
                nests
            }
            DraftNode::Assign { line, .. } | DraftNode::If { line, .. } | DraftNode::Repeat { line, .. } => {
                self.statement(node, *line, position).into_iter().collect()
            }
            DraftNode::Break | DraftNode::Declare(_) => Vec::new(),
        }
    }

    fn where_true(&self, condition: Value, position: &LoopContext) -> LoopContext {
        let mut position = position.clone();
        let convex =
            if let Op::Test(test) = &condition.op { test.as_convex(&position.domain, &self.model) } else { None };
        match convex {
            Some(set) => position.domain = position.domain.and(&set),
            None => position.conditions.push(condition),
        }
        position
    }

    fn statement(&mut self, node: &DraftNode, line: usize, position: &LoopContext) -> Option<Nest> {
        let guarded = |action, condition: &Value| Action::If(condition.clone(), vec![action], Vec::new());
        let action = position.conditions.iter().rev().fold(action(node)?, guarded);
        if position.domain.is_empty() {
            return None;
        }
        let (domain, loops) = (position.domain.clone(), position.loops.clone());
        self.listing.statements.push(Statement {
            action,
            domain,
            loops,
            accesses: Vec::new(),
            is_overwritten: false,
            line,
        });
        self.listing.bounds.push(position.bounds.clone());
        Some(Nest::Statement(self.listing.statements.len() - 1))
    }

    /// Gives a counter a name unlike the outer ones. Recipes choose loops by name, and a helper may reuse its caller's.
    fn make_name_unique(&mut self, counter: Var, outer: &[Var]) {
        let number = |var: &Var| if let Var::Loop(number) = var { Some(*number as usize) } else { None };
        let own = number(&counter).expect("a loop's counter is a `Var::Loop`");
        let stem = self.counters[own].name.clone();
        let is_free = |name: &String| outer.iter().filter_map(number).all(|at| self.counters[at].name != *name);
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|suffix| format!("{stem}_{suffix}")));
        self.counters[own].name = names.find(is_free).expect("there are endless suffixes");
    }
}

fn action(node: &DraftNode) -> Option<Action> {
    let each = |nodes: &[DraftNode]| nodes.iter().filter_map(action).collect();
    match node {
        DraftNode::Assign { target, value, .. } => Some(Action::Assign(target.clone(), value.clone())),
        DraftNode::If { condition, then, otherwise, .. } if then.is_empty() => {
            Some(Action::If(condition.clone().negated(), each(otherwise), Vec::new()))
        }
        DraftNode::If { condition, then, otherwise, .. } => {
            Some(Action::If(condition.clone(), each(then), each(otherwise)))
        }
        DraftNode::Repeat { body, .. } => Some(Action::Repeat(each(body))),
        DraftNode::Break => Some(Action::Break),
        DraftNode::Loop { .. } | DraftNode::Declare(_) => None,
    }
}
