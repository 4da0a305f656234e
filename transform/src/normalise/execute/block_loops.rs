//! Runs a loop over blocks for [`hand_blocking`](crate::normalise::hand_blocking), with any start from the first block's to the last's.

use super::induction::{AssignedCell, Iteration, Recurrence};
use super::loops::{CountedLoop, LoopParts};
use super::variables::CellBinding;
use super::{ExecResult, RegionExecutor};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Condition, Index};
use crate::normalise::draft::DraftNode;
use crate::normalise::hand_blocking::{BlockLoop, not_blocking};
use crate::normalise::number::{Precondition, replace_in_preconditions};

impl<'a> RegionExecutor<'a> {
    pub(super) fn block_loop(
        &mut self,
        parts: &LoopParts<'a>,
        mut counted: CountedLoop,
        changed: &[AssignedCell],
    ) -> ExecResult<()> {
        let block = self.as_block_loop(parts, &mut counted).ok_or_else(|| not_blocking(parts.span))?;
        let (counter, [first, last]) = (block.counter, block.starts.clone());
        let bounds: Polyhedron = [-first + counter, last - counter].into_iter().collect();
        let ((), body) = self.on_path(self.path.entering(counter, &bounds), |this| {
            this.capture(|this| this.iteration(parts, &counted, &Iteration::numbered(Index::default())))
        })?;
        self.draft.nodes.push(DraftNode::Loop { counter, bounds, body });
        self.draft.block_loops.push(block);
        self.bindings.extend(changed.iter().map(|it| (it.cell.clone(), CellBinding::Unknown)));
        Ok(())
    }

    /// Has the guard ensure what the loop's test needs, and makes the control variable start at the counter.
    fn as_block_loop(&mut self, parts: &LoopParts, counted: &mut CountedLoop) -> Option<BlockLoop> {
        let (counter, trips) = (counted.counter, counted.length.trips.clone());
        let is_irregular = |it: &&Recurrence| matches!(it, Recurrence::Unknown | Recurrence::WithinArray(_));
        let is_plain =
            !counted.test_has_effects && counted.recurrences.values().filter(|it| !is_irregular(it)).count() == 1;
        let control = counted.control_variable.as_ref().filter(|_| is_plain)?;
        let Recurrence::LinearInteger { start, step, .. } = counted.recurrences.get_mut(control)? else { return None };
        let Condition::NonNegative(margin) = &counted.test.condition else { return None };
        let first = std::mem::replace(start, counter.into());
        let limit =
            (margin.slope(counter)? == -step.clone()).then(|| margin.replace(counter, &0.into()) + first.clone());

        // The test's preconditions are linear in the count, so they hold throughout if they do at both ends.
        let at_ends = |all: Vec<Precondition>| {
            [Index::default(), trips.clone()].map(|end| replace_in_preconditions(&all, counter, &end)).concat()
        };
        let mut needed = at_ends(std::mem::take(&mut counted.test.preconditions));
        needed.extend(counted.length.preconditions.iter().cloned().chain([Precondition::at_least(step.clone(), 1)]));
        self.assume(&needed).then_some(())?;
        self.assume_no_overflow(at_ends(std::mem::take(&mut counted.signed_preconditions)));

        let mut affine = |index: &Index| -> Option<Affine> { self.draft.params.linear(index).as_affine() };
        let starts = [affine(&first)?, affine(&(first + step.clone() * (trips - 1)))?];
        let block = BlockLoop {
            span: parts.span,
            counter,
            size: affine(step)?,
            starts,
            limit: limit.and_then(|it| affine(&it)),
        };
        if let Var::Loop(number) = counter {
            self.draft.counters[number as usize].shown = counter.into();
        }
        Some(block)
    }
}
