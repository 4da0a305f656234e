//! Ensures that different subscripts of a written array are different elements, as the dependence test supposes.

use super::context::SizeConstraints;
use super::strides::exact_ratio;
use crate::model::{Dim, Index};
use crate::normalise::assume::{Assumptions, PathCondition, may_lie_outside};
use crate::normalise::number::Precondition;
use crate::normalise::params::Params;

/// The assumptions under which each row ends before the next begins. `None` if they cannot be tested, or would seldom
/// hold.
///
/// The guard compares the rows of tables one by one, so only the dimensions within a row matter here.
pub fn disjoint_rows(dims: &[Dim], sizes: &SizeConstraints, params: &mut Params) -> Option<Assumptions> {
    let dims = dims.rsplit(|dim| dim.is_table).next()?;
    let mut preconditions: Vec<Precondition> =
        dims.last().map(|last| Precondition::at_least(last.stride.clone(), 1)).into_iter().collect();
    for (outer, inner) in dims.iter().zip(dims.iter().skip(1)) {
        let range = inner.range.as_ref()?;
        let width = Index::from(&range.last) - Index::from(&range.first) + 1;
        let room = match exact_ratio(&outer.stride, &inner.stride) {
            Some(length) => length - width,
            None => outer.stride.clone() - width * inner.stride.clone(),
        };
        preconditions.push(Precondition::at_least(room, 0));
    }
    let assumed = Assumptions::ensuring_all(
        &preconditions,
        &PathCondition { domain: sizes.runs.clone(), ..PathCondition::default() },
        params,
    )?;
    may_lie_outside(&sizes.typical.and(&params.hinted()), &assumed.excluded).then_some(assumed)
}
