//! Lays a periodic dimension out on a line, so that tiles of several time steps can slide along it.
//!
//! Each pass starts as far round the ring as its tile has slid, and the iterations that it has skipped run one lap later.
//! So none waits for the far end of the array.
//!
//! ```text
//! for t { for i in 0..N S }  =>  for t { for lap { for i in 0..N, where t <= i + N * lap < t + N, S } }    by `S1:t+i`
//! ```

use std::collections::BTreeMap;

use super::steps::for_each_leaf;
use super::{LoopHeader, Node, Origin, Schedule, StepError, sites};
use crate::geometry::{Affine, Var};
use crate::model::Kernel;
use crate::recipe::{Coordinate, LoopName};

impl Schedule {
    /// Puts a loop over laps around each pass of a time loop. Gives what that adds to each statement's coordinate.
    pub(super) fn unwind_ring(
        &mut self,
        block: &str,
        period: u32,
        coordinates: &[Coordinate],
        kernel: &Kernel,
    ) -> Result<BTreeMap<usize, Affine>, StepError> {
        let (first, name) = (coordinates.first().ok_or(StepError::EmptyBlock)?.statement, format!("{block}_lap"));
        let site = self.site(first).ok_or(StepError::UnknownStatement(first))?;
        let time = site.loops.iter().find(|head| head.origin != Origin::Block).ok_or(StepError::NoTimeLoop)?.var;
        // A coordinate's term in time and its constant say how far the tile has slid. The rest is the place on the ring.
        let mut past_start = BTreeMap::new();
        for coordinate in coordinates {
            let place = self.value_of(&Coordinate { constant: 0, ..coordinate.clone() }, kernel)?;
            let slide = Affine::from(time) * place.coefficient(time);
            past_start.insert(coordinate.statement, place - slide * 2 - i64::from(coordinate.constant));
        }

        let (mut next, mut laps) = (self.loop_vars, BTreeMap::new());
        let passes = self.loop_mut(first, time).1;
        let inside = sites(passes);
        if let Some(site) = inside.iter().find(|site| !past_start.contains_key(&site.leaf.statement)) {
            return Err(StepError::MissingCoordinate(site.leaf.statement));
        } else if inside.len() < past_start.len() {
            return Err(StepError::NoTimeLoop);
        } else if inside.iter().flat_map(|site| &site.loops).any(|head| head.name.counter == name) {
            return Err(StepError::LoopNameTaken(name));
        }
        for pass in std::mem::take(passes) {
            let (lap, mut body) = (Var::Loop(next), vec![pass]);
            next += 1;
            for_each_leaf(&mut body, &mut |leaf| {
                let gone_round = Affine::from(lap) * i64::from(period);
                let along = past_start[&leaf.statement].clone() + gone_round.clone();
                leaf.domain = leaf.domain.with_all([along.clone(), -along + (i64::from(period) - 1)]);
                laps.insert(leaf.statement, gone_round);
            });
            passes.push(Node::Loop(LoopHeader::plain(lap, LoopName::of(&name), Origin::Block), body));
        }
        self.loop_vars = next;
        Ok(laps)
    }
}
