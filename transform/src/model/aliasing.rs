//! Whether two elements of one array can be the same. [`Kernel::may_alias_unchecked`] answers for two arrays.
//!
//! [`Kernel::may_alias_unchecked`]: super::Kernel::may_alias_unchecked

use super::Element;
use crate::geometry::{Affine, Polyhedron, Var};

impl Element {
    /// The part of `context` in which this element may be `other`, whose variables `rename` maps into the context's.
    ///
    /// Elements whose subscripts differ are apart, since the guard has seen that rows fit their strides. A subscript
    /// that is not affine, or that has a [`Var::Local`] value in it, may be anything.
    pub(crate) fn alias_set(
        &self,
        other: &Self,
        rename: &dyn Fn(&Affine) -> Affine,
        context: &Polyhedron,
    ) -> Polyhedron {
        assert_eq!(self.array, other.array);
        let is_known = |subscript: &Affine| !subscript.vars().any(|var| matches!(var, Var::Local(_)));
        let mut set = context.clone();
        for (ours, theirs) in self.subscripts.iter().zip(&other.subscripts) {
            if let (Some(ours), Some(theirs)) = (ours.as_affine().filter(is_known), theirs.as_affine().filter(is_known))
            {
                let distance = ours - rename(&theirs);
                set.require(distance.clone());
                set.require(-distance);
            }
        }
        set
    }
}
