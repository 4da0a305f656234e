//! Divides the functions that change into groups, each with its own support code.
//!
//! A compiled file has one group. An included file has one for each inclusion and `#if` branch, since a unit may compile
//! any of those without the others.

use super::{BoundaryError, RegionChange};
use crate::front::{Definition, InsertionPoint, Placement, Unit};
use crate::recipe::Flags;

pub struct SupportGroup<'a> {
    pub spot: InsertionPoint,
    /// In an included file, the placement of the group's first function, with the tests on the declarations of all its
    /// functions.
    pub placement: Option<Placement>,
    pub changes: Vec<&'a RegionChange<'a>>,
    /// The functions that get settings, each with the token that its attributes go before.
    pub functions: Vec<(&'a Definition, usize, Flags)>,
}

enum Member<'a> {
    Region(&'a RegionChange<'a>),
    Function(&'a Definition, usize, Flags),
}

/// The groups, in the order of the file's inclusions and lines.
pub fn of<'a>(
    unit: &'a Unit,
    changes: &'a [RegionChange],
    functions: &[(String, Flags)],
) -> Result<Vec<SupportGroup<'a>>, BoundaryError> {
    let mut members = Vec::new();
    for (name, flags) in functions {
        let function = unit.definitions.iter().find(|function| function.name == *name);
        let function = function.ok_or_else(|| BoundaryError::UnknownFunction(name.clone()))?;
        let location = || function.location.clone();
        let placement = unit
            .placement(name)
            .map_err(|cause| BoundaryError::FunctionPlacement { location: location(), cause: Box::new(cause) })?;
        let head = function
            .head
            .ok_or_else(|| BoundaryError::StartsInMacro { location: location(), function: name.clone() })?;
        members.push((head, placement, Member::Function(function, head, *flags)));
    }
    for change in changes {
        let start = change.boundary.span.start;
        let placement = unit.function_at(start).map_or(Ok(None), |function| unit.placement(&function.name))?;
        members.push((start, placement, Member::Region(change)));
    }
    members.sort_by_key(|&(token, ..)| token);

    let mut groups: Vec<SupportGroup> = Vec::new();
    for (token, placement, member) in members {
        let mut group = groups.pop_if(|last| last.can_take(unit, placement)).unwrap_or_else(|| SupportGroup {
            spot: placement.map_or_else(|| unit.unconditional_spot(token), |placement| unit.spot(placement)),
            placement: placement.cloned(),
            changes: Vec::new(),
            functions: Vec::new(),
        });
        group.add(placement, member);
        groups.push(group);
    }
    Ok(groups)
}

impl<'a> SupportGroup<'a> {
    fn can_take(&self, unit: &Unit, placement: Option<&Placement>) -> bool {
        self.placement.as_ref().zip(placement).is_none_or(|(first, later)| unit.can_share_support(first, later))
    }

    fn add(&mut self, placement: Option<&Placement>, member: Member<'a>) {
        if let Some((all, own)) = self.placement.as_mut().zip(placement) {
            let new: Vec<_> = own.declaration.iter().filter(|test| !all.declaration.contains(test)).cloned().collect();
            all.declaration.extend(new);
        }
        match member {
            Member::Region(change) => self.changes.push(change),
            Member::Function(function, head, flags) => self.functions.push((function, head, flags)),
        }
    }
}
