//! Elements near a given one.

use crate::ir::LANE;
use crate::model::{Element, Index};

pub fn along_row(element: &Element, by: impl Into<Index>) -> Element {
    let mut moved = element.clone();
    if let Some(last) = moved.subscripts.last_mut() {
        *last = std::mem::take(last) + by;
    }
    moved
}

/// The one element that a lane of a vector access has.
pub fn in_lane(element: &Element, lane: u32) -> Element {
    element.substitute(&|var| (var == LANE).then(|| i64::from(lane).into()))
}
