//! Finds the elements of an array that the loops are sure to read, so that the guard may read them too.

use crate::geometry::{Polyhedron, Var};
use crate::model::{Array, ArrayId, Cases, Condition, Index, Statement};
use crate::normalise::assume::set_difference;
use crate::types::DataModel;

pub struct Coverage<'a> {
    pub id: ArrayId,
    pub array: &'a Array,
    pub statements: &'a [Statement],
    pub model: &'a DataModel,
}

/// How a subscript that the loops use must compare with another, to show that the other may be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CoverageRule {
    Same,
    NoLower,
    NoHigher,
}

/// The variable that stands for the subscript in dimension `dim`.
fn subscript(dim: usize) -> Index {
    Var::OtherLoop(dim as u32).into()
}

impl Coverage<'_> {
    /// The parameter values for which the ranges of the dimensions up to `last` hold a subscript that no access covers.
    pub fn gaps(&self, last: usize, rule: CoverageRule, context: &Polyhedron) -> Option<Vec<Polyhedron>> {
        let mut within = Vec::new();
        for (at, dim) in self.array.dims[..=last].iter().enumerate() {
            let range = dim.range.as_ref()?;
            within.push(Condition::at_least(subscript(at), (&range.first).into()));
            within.push(Condition::at_least((&range.last).into(), subscript(at)));
        }
        let shown = self.shown(last, rule);
        let mut gaps = Vec::new();
        for listed in Cases::new(self.model).of_condition(&Condition::All(within), context) {
            gaps.extend(set_difference(&listed, &shown)?.iter().map(|set| set.projection(&Var::is_param)));
        }
        Some(gaps)
    }

    /// The used subscripts of the dimensions up to `last`. `None` if some depend on data.
    pub fn used(&self, last: usize, context: &Polyhedron) -> Option<Vec<Polyhedron>> {
        let shown = self.shown(last, CoverageRule::Same);
        let accesses = self.statements.iter().flat_map(|statement| &statement.accesses);
        for piece in accesses.filter(|access| access.element.array == self.id).flat_map(|access| &access.pieces) {
            let places = piece.subscripts[..=last].iter().zip((0..).map(Var::OtherLoop));
            let set = places.fold(piece.iterations.and(context), |set, (used, at)| set.with_zero(used.clone() - at));
            set_difference(&set, &shown).filter(Vec::is_empty)?;
        }
        Some(shown.iter().map(|set| set.gist(context)).collect())
    }

    fn shown(&self, last: usize, rule: CoverageRule) -> Vec<Polyhedron> {
        let mut sets = Vec::new();
        for set in self.statements.iter().flat_map(|statement| self.shown_by(statement, last, rule)) {
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
        sets
    }

    fn shown_by(&self, statement: &Statement, last: usize, rule: CoverageRule) -> Vec<Polyhedron> {
        let mut sets = Vec::new();
        for (element, mut conditions) in
            statement.action.must_accesses().into_iter().filter(|(used, _)| used.array == self.id)
        {
            let outer = element.subscripts[..last].iter().enumerate();
            conditions.extend(outer.map(|(at, used)| Condition::equal(used.clone(), subscript(at))));
            let used = element.subscripts[last].clone();
            conditions.push(match rule {
                CoverageRule::Same => Condition::equal(used, subscript(last)),
                CoverageRule::NoLower => Condition::at_least(used, subscript(last)),
                CoverageRule::NoHigher => Condition::at_least(subscript(last), used),
            });
            let mut cases = Cases::new(self.model);
            let pieces = cases.of_condition(&Condition::All(conditions), &statement.domain);
            let projections =
                pieces.iter().map(|piece| piece.project(&|var| matches!(var, Var::Param(_) | Var::OtherLoop(_))));
            sets.extend(projections.filter(|(_, is_exact)| *is_exact && cases.exact).map(|(projection, _)| projection));
        }
        sets
    }
}
