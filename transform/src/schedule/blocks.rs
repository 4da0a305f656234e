//! Cuts an imperfect nest into blocks. Within a block, the statements keep their loops and their order.

use super::steps::for_each_leaf;
use super::{LoopHeader, Node, Origin, Schedule, StepError, sites};
use crate::geometry::{Affine, Var};
use crate::recipe::{Coordinate, LoopName};

impl Schedule {
    /// Puts a loop over blocks around the statements, inside any earlier block loop.
    pub(super) fn block(&mut self, name: &str, size: u32, coordinates: &[Coordinate]) -> Result<(), StepError> {
        let var = Var::Loop(self.loop_vars);
        self.loop_vars += 1;
        let mut offsets = Vec::new();
        for Coordinate { statement, terms, constant } in coordinates {
            let site = self.site(*statement).ok_or(StepError::UnknownStatement(*statement))?;
            if site.loops.iter().any(|head| head.name.counter == name) {
                return Err(StepError::LoopNameTaken(name.into()));
            }
            let mut offset = Affine::from(i64::from(*constant)) - Affine::from(var) * i64::from(size);
            for (factor, name) in terms {
                let (_, vars) = self.resolve(&[&LoopName { around: Some(*statement), ..name.clone() }])?;
                offset = offset + Affine::from(vars[0]) * i64::from(*factor);
            }
            offsets.push((*statement, offset));
        }
        let offset_of =
            |statement: usize| offsets.iter().find(|(known, _)| *known == statement).map(|(_, offset)| offset);
        let is_named =
            |node: &Node| sites(std::slice::from_ref(node)).iter().any(|site| offset_of(site.leaf.statement).is_some());

        let mut nodes = &mut self.body;
        loop {
            let (Some(first), Some(last)) = (nodes.iter().position(is_named), nodes.iter().rposition(is_named)) else {
                return Err(StepError::EmptyBlock);
            };
            if first == last && matches!(&nodes[first], Node::Loop(head, _) if head.origin == Origin::Block) {
                let Node::Loop(_, body) = &mut nodes[first] else { unreachable!("the node has just matched a loop") };
                nodes = body;
                continue;
            }
            if let Some(site) = sites(&nodes[first..=last]).iter().find(|site| offset_of(site.leaf.statement).is_none())
            {
                return Err(StepError::MissingCoordinate(site.leaf.statement));
            }
            let mut body: Vec<_> = nodes.drain(first..=last).collect();
            for_each_leaf(&mut body, &mut |leaf| {
                let inside =
                    offset_of(leaf.statement).map(|offset| [offset.clone(), -offset.clone() + (i64::from(size) - 1)]);
                leaf.domain = leaf.domain.with_all(inside.into_iter().flatten());
            });
            nodes.insert(first, Node::Loop(LoopHeader::plain(var, LoopName::of(name), Origin::Block), body));
            return Ok(());
        }
    }
}
