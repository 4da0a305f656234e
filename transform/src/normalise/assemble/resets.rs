//! Gives a variable its value at the start of a loop's body, where that needs no earlier iteration.
//!
//! ```text
//! sum = 0; for i { sum += ...; use(sum); sum = 0 }  =>  for i { sum = 0; sum += ...; use(sum) }
//! bias = 1; for i { use(bias); bias ^= 3 }          =>  for i { bias = i % 2 ? 1 ^ 3 : 1; use(bias) }
//! x = a[0]; for i { use(x); x = a[i + 1] }          =>  for i { x = a[i]; use(x) }
//! ```

use super::liveness::exposed;
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Condition, Element, Index, Op, Rounding, Value, Values};
use crate::normalise::draft::{Buffer, Draft, DraftNode, in_terms_of_memory};
use crate::normalise::edition::Rules;
use crate::types::{DataModel, Scalar};

/// Only adds the new assignments. The old ones are then dead.
pub fn move_to_start(draft: &mut Draft, rules: &Rules) {
    Resets { buffers: &draft.buffers, rules, model: draft.params.model }.block(&mut draft.nodes);
}

struct Resets<'a> {
    buffers: &'a [Buffer],
    rules: &'a Rules,
    model: DataModel,
}

impl Resets<'_> {
    fn block(&self, nodes: &mut [DraftNode]) {
        for at in 0..nodes.len() {
            let (before, node) = nodes[..=at].split_at_mut(at);
            if let DraftNode::Loop { counter, bounds, body } = &mut node[0] {
                for variable in exposed(body).into_iter().filter(|&buffer| self.buffers[buffer.0].is_scalar_variable())
                {
                    let first =
                        last_value(before, variable).filter(|(value, _)| value.is_constant() && !value.may_set_errno());
                    let Some(((first, _), (last, line))) = first.zip(last_value(body, variable)) else { continue };
                    let value = if first == last {
                        Some(first.clone())
                    } else {
                        self.alternation(variable, first, body, *counter, bounds)
                    };
                    if let Some(value) = value.filter(|_| self.rules.refine()) {
                        body.insert(0, DraftNode::Assign { target: Element::scalar(variable), value, line });
                    }
                }
                while let Some(load) = self.rotated_load(before, *counter, bounds, body).filter(|_| self.rules.refine())
                {
                    body.insert(0, load);
                }
            }
            node[0].blocks_mut().into_iter().for_each(|inner| self.block(inner));
        }
    }

    /// An assignment that loads a variable afresh, where each iteration hands on to the next an element that it has read.
    fn rotated_load(
        &self,
        before: &[DraftNode],
        counter: Var,
        bounds: &Polyhedron,
        body: &[DraftNode],
    ) -> Option<DraftNode> {
        let stores =
            |node: &DraftNode| node.any(&|it| it.defines().is_some_and(|buffer| !self.buffers[buffer.0].is_variable()));
        let [count] = bounds.lower_bounds(counter).collect::<Vec<_>>()[..] else { return None };
        (count.coefficient(counter) == 1 && !body.iter().any(stores)).then_some(())?;
        let (start, before) = (Index::from(counter) - Index::from(count), before.rsplit(stores).next()?);
        exposed(body).into_iter().filter(|buffer| self.buffers[buffer.0].is_scalar_variable()).find_map(|variable| {
            let (target, (last, line)) = (Element::scalar(variable), last_value(body, variable)?);
            let own = Value::new(last.ty, Op::Load(target.clone()));
            let [first, last] = [before, body].map(|nodes| in_terms_of_memory(own.clone(), nodes, self.buffers));
            let at = |value: &Value, index: Index| value.substitute(&|var| (var == counter).then(|| index.clone()));
            let value = at(&last.filter(is_element)?, Index::from(counter) - 1);
            (at(&value, start.clone()) == first?).then_some(DraftNode::Assign { target, value, line })
        })
    }

    /// The value in each iteration, if the body's only assignment to the variable undoes itself.
    fn alternation(
        &self,
        variable: ArrayId,
        first: &Value,
        body: &[DraftNode],
        counter: Var,
        bounds: &Polyhedron,
    ) -> Option<Value> {
        let assignments = body.iter().flat_map(DraftNode::flattened).filter(|node| node.defines() == Some(variable));
        let (update, _) = last_value(body, variable).filter(|_| assignments.count() == 1)?;
        let is_old =
            |value: &Value| matches!(&self.unconverted(value, update.ty).op, Op::Load(it) if it.array == variable);
        let is_involution = match &self.unconverted(update, update.ty).op {
            Op::Unary(UnaryOp::Negate | UnaryOp::Complement, old) => is_old(old),
            Op::Binary(BinaryOp::BitXor, old, constant) => is_old(old) && constant.is_constant(),
            Op::Binary(BinaryOp::Sub, constant, old) => is_old(old) && constant.is_constant() && !old.ty.is_float(),
            _ => false,
        };
        let [count] = bounds.lower_bounds(counter).collect::<Vec<_>>()[..] else { return None };
        let count = Some(Index::from(count)).filter(|_| is_involution && count.coefficient(counter) == 1)?;
        let is_odd = Condition::NonNegative(count.clone() - count.quotient(2, Rounding::Down) * 2 - 1);
        let second =
            update.rewrite(&mut Values(|part: Value| if let Op::Load(_) = part.op { first.clone() } else { part }));
        Some(Value::select(Value::new(Scalar::Int, Op::Test(is_odd)), second, first.clone()))
    }

    /// A value without the conversions that keep all the bits of an integer of type `ty`.
    fn unconverted<'v>(&self, value: &'v Value, ty: Scalar) -> &'v Value {
        let keeps_bits =
            |own: Scalar| !own.is_float() && own != Scalar::Bool && self.model.bytes(own) >= self.model.bytes(ty);
        match &value.op {
            Op::Convert(inner) if keeps_bits(value.ty) && keeps_bits(inner.ty) => self.unconverted(inner, ty),
            _ => value,
        }
    }
}

fn is_element(value: &Value) -> bool {
    match &value.op {
        Op::Convert(inner) => is_element(inner),
        op => matches!(op, Op::Load(element) if element.data().next().is_none()),
    }
}

/// The value that the nodes surely leave in a variable, with the line of its assignment.
fn last_value(nodes: &[DraftNode], variable: ArrayId) -> Option<(&Value, usize)> {
    match nodes.iter().rfind(|node| node.any(&|inner| inner.defines() == Some(variable)))? {
        DraftNode::Assign { value, line, .. } => Some((value, *line)),
        _ => None,
    }
}
