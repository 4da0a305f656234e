//! Cuts an imperfect nest into blocks. Within a block, the statements keep their loops and their order.
//!
//! Fusing and sinking the statements into one perfect nest would leave conditions in the inner loop. A block only
//! narrows each statement's iterations, so the loops within it are as plain as the source's, and take the same steps.

use super::steps::for_each_leaf;
use super::{LoopHeader, Node, Origin, Schedule, StepError, sites};
use crate::geometry::{Affine, Var};
use crate::model::{Index, Kernel};
use crate::recipe::{Coordinate, LoopName, array_word};

impl Schedule {
    /// Puts a loop over blocks around the statements, inside any earlier block loop.
    pub(super) fn block(
        &mut self,
        (name, size): (&str, u32),
        inside: Option<&LoopName>,
        period: Option<u32>,
        coordinates: &[Coordinate],
        kernel: &Kernel,
    ) -> Result<(), StepError> {
        let var = Var::Loop(self.loop_vars);
        self.loop_vars += 1;
        let laps = period.map(|period| self.unwind_ring(name, period, coordinates, kernel)).transpose()?;
        let mut offsets = Vec::new();
        for coordinate in coordinates {
            let site = self.site(coordinate.statement).ok_or(StepError::UnknownStatement(coordinate.statement))?;
            if site.loops.iter().any(|head| head.name.counter == name) {
                return Err(StepError::LoopNameTaken(name.into()));
            }
            let lap = laps.as_ref().and_then(|laps| laps.get(&coordinate.statement)).cloned().unwrap_or_default();
            offsets.push((coordinate, self.value_of(coordinate, kernel)? + lap - Affine::from(var) * i64::from(size)));
        }
        let offset_of = |statement: usize| offsets.iter().find(|(known, _)| known.statement == statement);
        let is_named =
            |node: &Node| sites(std::slice::from_ref(node)).iter().any(|site| offset_of(site.leaf.statement).is_some());

        let mut nodes = match inside.zip(coordinates.first()) {
            Some((outer, first)) => {
                let var = self.loop_around(first.statement, outer)?;
                self.loop_mut(first.statement, var).1
            }
            None => &mut self.body,
        };
        if offsets.iter().any(|(it, _)| sites(nodes).iter().all(|site| site.leaf.statement != it.statement)) {
            return Err(StepError::NotNeighbours);
        }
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
                let Some((coordinate, offset)) = offset_of(leaf.statement) else { return };
                leaf.domain = leaf
                    .domain
                    .with_all([offset.clone() + i64::from(coordinate.reach), -offset.clone() + (i64::from(size) - 1)]);
                leaf.recomputed_in.extend((coordinate.reach > 0).then_some(var));
            });
            nodes.insert(first, Node::Loop(LoopHeader::plain(var, LoopName::of(name), Origin::Block), body));
            return Ok(());
        }
    }

    /// A coordinate, in terms of the loops around its statement.
    pub fn value_of(&self, coordinate: &Coordinate, kernel: &Kernel) -> Result<Affine, StepError> {
        let (statement, mut value) = (coordinate.statement, Affine::from(i64::from(coordinate.constant)));
        for (factor, name) in &coordinate.terms {
            value = value + Affine::from(self.loop_around(statement, name)?) * i64::from(*factor);
        }
        let Some((word, dim)) = &coordinate.subscript else { return Ok(value) };
        let action = self.site(statement).ok_or(StepError::UnknownStatement(statement))?.leaf.action(kernel);
        let element = action.elements().find(|element| array_word(&kernel[element.array].name) == *word);
        let subscript = element.and_then(|element| element.subscripts.get(*dim)).and_then(Index::as_affine);
        Ok(value + subscript.ok_or_else(|| StepError::NoSuchSubscript { statement, array: word.clone() })?)
    }
}
