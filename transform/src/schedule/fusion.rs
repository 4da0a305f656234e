//! Makes one loop of neighbouring ones.
//!
//! ```text
//! for i S1; S2; for k S3  =>  S2; for i { S1(i); S3(i - 1) }        by `fuse S1:i S3:k+1`
//! ```

use std::collections::BTreeMap;

use super::steps::for_each_leaf;
use super::{LoopHeader, Node, Origin, Schedule, StepError, sites};
use crate::geometry::{Affine, Var};
use crate::model::Kernel;
use crate::recipe::Coordinate;

/// How a node joins the fused loop.
enum Member {
    /// It is a loop, whose iterations come so much later.
    Shifted(i64),
    /// All of it runs in this one iteration.
    At(Affine),
}

impl Schedule {
    pub(super) fn fuse(&mut self, coordinates: &[Coordinate], kernel: &Kernel) -> Result<(), StepError> {
        let loop_of = |coordinate: &Coordinate| match (&coordinate.terms[..], &coordinate.subscript, coordinate.reach) {
            ([], _, 0) => Ok(None),
            ([(1, name)], None, 0) => Ok(Some((coordinate.statement, self.loop_around(coordinate.statement, name)?))),
            _ => Err(StepError::NotShift),
        };
        let loops = coordinates.iter().map(loop_of).collect::<Result<Vec<_>, _>>()?;
        let &(statement, var) = loops.iter().flatten().next().ok_or(StepError::NotShift)?;
        let (first, depth) = (self.resolved_site(statement), self.depth(statement, var));
        let mut members = BTreeMap::new();
        for (coordinate, own) in coordinates.iter().zip(loops) {
            let site = self.site(coordinate.statement).ok_or(StepError::UnknownStatement(coordinate.statement))?;
            let place = site.path.get(depth).filter(|_| site.path.starts_with(&first.path[..depth]));
            let member = match own {
                Some((_, own)) => {
                    let head = site.loops.get(depth).filter(|head| head.var == own).ok_or(StepError::NotNeighbours)?;
                    let is_plain = **head == LoopHeader::plain(own, head.name.clone(), Origin::Source);
                    is_plain
                        .then_some(Member::Shifted(coordinate.constant.into()))
                        .ok_or(StepError::FusedAfterChange)?
                }
                None => {
                    let value = self.value_of(coordinate, kernel)?;
                    let is_fixed = site.loops.iter().skip(depth).all(|head| !value.mentions(head.var));
                    is_fixed.then_some(Member::At(value)).ok_or(StepError::NotShift)?
                }
            };
            if members.insert(*place.ok_or(StepError::NotNeighbours)?, member).is_some() {
                return Err(StepError::RepeatedLoop);
            }
        }

        let mut head = first.loops[depth].clone();
        let outer: Vec<_> = first.loops[..depth].iter().map(|it| it.name.clone()).collect();
        let (nodes, _) = self.parent_body(statement, var);
        let places = members.keys().copied().min().unwrap_or(0)..=members.keys().copied().max().unwrap_or(0);
        let (mut before, mut body) = (Vec::new(), Vec::new());
        for (place, node) in places.clone().zip(nodes.drain(places.clone())) {
            match members.remove(&place) {
                Some(member) => body.extend(member.join(node, var)),
                None => before.push(node),
            }
        }
        if sites(&body).iter().flat_map(|site| &site.loops).any(|inner| inner.var == var) {
            return Err(StepError::FusedAfterChange);
        }
        let inner: Vec<_> = sites(&body).iter().flat_map(|site| &site.loops).map(|it| it.name.clone()).collect();
        while inner.contains(&head.name) || outer.contains(&head.name) {
            head.name.counter.push('_');
        }
        nodes.splice(*places.start()..*places.start(), before.into_iter().chain([Node::Loop(head, body)]));
        Ok(())
    }
}

impl Member {
    /// What a node becomes in the body of the loop over `var`.
    fn join(self, node: Node, var: Var) -> Vec<Node> {
        match (self, node) {
            (Self::Shifted(shift), Node::Loop(head, mut body)) => {
                let old = Affine::from(var) - shift;
                for_each_leaf(&mut body, &mut |leaf| {
                    leaf.domain = leaf.domain.map(|constraint| constraint.replace(head.var, &old));
                    leaf.counters.iter_mut().for_each(|(_, value)| *value = value.replace(head.var, &old));
                });
                body
            }
            (Self::Shifted(_), Node::Leaf(_)) => unreachable!("only a loop is shifted"),
            (Self::At(iteration), node) => {
                let mut nodes = vec![node];
                for_each_leaf(&mut nodes, &mut |leaf| leaf.domain = leaf.domain.with_zero(iteration.clone() - var));
                nodes
            }
        }
    }
}
