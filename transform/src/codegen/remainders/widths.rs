//! Chooses the widths at which a loop goes: its own while it can, and then narrower ones or a masked vector.

use super::{Nest, Scope, hazards, interior, overlap};
use crate::codegen::context::statements;
use crate::codegen::speculation::{Divergence, may_trap};
use crate::geometry::{Affine, Polyhedron};
use crate::ir::{For, ForKind, Function, Group, Instr, Loop, Op, Role, group_start};
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;

/// One width at which a loop can go.
pub struct Width {
    pub group: Group,
    /// What a trip needs beyond room.
    pub condition: Polyhedron,
    /// What holds of the group's start when it has room.
    facts: Polyhedron,
    /// It needs no room, since the lanes past the end are masked.
    pub is_masked: bool,
    /// A wider one comes before it.
    pub is_remainder: bool,
    /// A wider one has a condition, so more than a step may be left for this one.
    pub follows_condition: bool,
    /// Its last trip may start among iterations that have run already.
    pub overlaps: bool,
}

impl Width {
    pub fn head(&self, this: &Loop) -> For {
        let role = if self.is_remainder { Role::Remainder } else { this.role };
        For {
            step: self.group.width(),
            kind: if self.is_masked { ForKind::Masked } else { ForKind::Counted },
            condition: self.condition.clone(),
            ..For::counted(group_start(this.counter), role, self.facts.clone())
        }
    }

    /// The kind of its loop where the wider ones are tried again after it.
    pub fn retried_kind(&self) -> ForKind {
        match () {
            _ if self.is_masked => ForKind::Masked,
            _ if self.is_remainder && self.condition.constraints().is_empty() => ForKind::Once,
            _ => ForKind::Counted,
        }
    }
}

/// Widest first. The last is masked or takes single iterations, unless none can be left over. Gives back
/// the number of `trips` unless the widths overlap.
pub fn of(
    function: &Function,
    nest: Nest,
    facts: &Polyhedron,
    trips: Option<i64>,
    scope: &Scope,
) -> (Vec<Width>, Option<i64>) {
    let this = nest.this;
    let at = |iteration: Affine| facts.map(|fact| fact.replace(this.counter, &iteration));
    let (groups, lanes) = (groups(function, nest, scope), i64::from(this.group.lanes));
    // A load that meets the idle lanes of a masked store waits for it, as that of the next short row would.
    let fits_narrower = trips.is_some_and(|trips| groups.iter().any(|it| it.lanes > 1 && it.width() == trips % lanes));
    let is_masked = !fits_narrower && can_mask_remainder(function, nest);
    let may_overlap = !is_masked
        && !fits_narrower
        && trips.is_none_or(|trips| trips > lanes && trips % lanes != 0)
        && overlap::is_repeatable(function, nest, &scope.context.facts);
    let fixed = trips.filter(|_| !may_overlap);
    let (mut widths, mut trips): (Vec<Width>, _) = (Vec::new(), fixed);
    let mut add = |group: Group, condition: Polyhedron, facts: Polyhedron, is_masked: bool| {
        let is_remainder = is_masked || widths.first().is_some_and(|widest| widest.group.width() > group.width());
        let follows_condition = widths.iter().any(|wider| !wider.condition.constraints().is_empty());
        let overlaps = may_overlap && (group.copies, group.lanes) == (1, this.group.lanes);
        widths.push(Width { group, condition, facts, is_masked, is_remainder, follows_condition, overlaps });
    };
    for group in groups.into_iter().filter(|group| !is_masked || group.lanes == this.group.lanes) {
        let room = at(group.first()).and(&at(group.last()));
        let context = scope.context.knowing(room.constraints().iter().cloned());
        if trips.is_some_and(|trips| trips < group.width()) || context.facts.is_empty() {
            continue;
        }
        let inside = context.joined_by(group);
        let interior = if group.lanes > 1 { interior::condition(nest, &inside) } else { Polyhedron::default() };
        for side in hazards::conditions(nest, group, &inside) {
            let condition = interior.and(&side);
            trips = trips.filter(|_| condition.constraints().is_empty()).map(|trips| trips % group.width());
            add(group, condition, room.clone(), false);
        }
    }
    if is_masked && trips != Some(0) {
        add(Group { copies: 1, ..this.group }, Polyhedron::default(), at(this.group.first()), true);
    }
    (widths, fixed)
}

/// The groups to try, widest first.
fn groups(function: &Function, Nest { this, body }: Nest, scope: &Scope) -> Vec<Group> {
    let Group { copies, lanes, is_lockstep, .. } = this.group;
    let mut shapes = vec![(copies, lanes), (1, lanes)];
    if !is_lockstep && scope.is_remainder {
        shapes.remove(0);
    }
    if function.target().register_bytes > NARROWEST_REGISTER && !scope.is_remainder && this.hazards.is_empty() {
        // clang computes two floats in a whole register, whose idle lanes may raise exceptions.
        let has_floats =
            || body.all_instrs().flat_map(|it| &it.results).any(|&it| function.ty(it).scalar == Scalar::Float);
        shapes.extend((lanes > 4 || lanes == 4 && !has_floats()).then_some((1, lanes / 2)));
        shapes.extend((lanes >= 16).then_some((1, lanes / 4)));
    }
    shapes.push((1, 1));
    shapes.dedup();
    let group = |(copies, lanes)| Group { copies, lanes, is_lockstep: is_lockstep && copies * lanes > 1, ..this.group };
    shapes.into_iter().map(group).collect()
}

/// Whether one masked vector can take all that is left over, and is quicker than narrower ones.
fn can_mask_remainder(function: &Function, nest: Nest) -> bool {
    let Group { counter, lanes, .. } = nest.this.group;
    // Where a masked store is slow, only a loop of work repays it.
    if lanes == 1 || !nest.this.hazards.is_empty() || !(function.target().masks_cheaply() || nest.has_inner_loop()) {
        return false;
    }
    statements(nest.body.all_instrs()).all(|(_, statement)| {
        let divergence = Divergence::of(function, &statement.blocks[0], counter);
        let suits = |instr: &Instr| match instr.op.element() {
            Some(element) if divergence.has_varying_address(instr) => {
                let ty = function.ty(instr.accessed()).with_lanes(lanes);
                !divergence.has_varying_data(instr)
                    && function.is_contiguous(element, counter)
                    && ty.scalar != Scalar::Bool
                    && function.target().can_mask(ty, &function.model)
            }
            _ if matches!(instr.op, Op::Store(_) | Op::Repeat) => false,
            _ => !(divergence.has_varying_result(instr) && may_trap(function, instr)),
        };
        statement.all_instrs().all(suits)
    })
}
