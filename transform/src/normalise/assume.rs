//! Proves what a model needs, or turns it into a condition on the parameters for the guard.

use std::collections::BTreeMap;

use super::number::{Precondition, has_data, is_piecewise_affine};
use super::params::{Params, is_param};
use crate::geometry::{Affine, Polyhedron, Range, Var};
use crate::model::{Cases, Condition, Index, Limit, Monomial, Value};

/// The trip count of a short loop. An assumption that fails for all longer loops is of no use.
const FEW_ITERATIONS: i64 = 4;

/// The iterations and conditions under which a piece of the region runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PathCondition {
    pub loops: Vec<Var>,
    pub domain: Polyhedron,
    pub conditions: Vec<Condition>,
    /// Whether data decides too, so that the code may not run where `domain` and `conditions` hold.
    pub depends_on_data: bool,
}

impl PathCondition {
    pub fn entering(&self, counter: Var, bounds: &Polyhedron) -> Self {
        Self { loops: [self.loops.as_slice(), &[counter]].concat(), domain: self.domain.and(bounds), ..self.clone() }
    }

    pub fn taking(&self, condition: &Value, holds: bool) -> Self {
        let mut path = self.clone();
        path.conditions.extend(condition.implied_conditions(holds));
        path.depends_on_data |= !condition.follows_from_conditions(holds);
        path
    }

    /// Whether the code runs at every point of the path. A loop's own condition may mention a counter that has no
    /// bounds yet.
    pub fn is_exact(&self) -> bool {
        let is_free = |var: Var| !var.is_param() && !self.loops.contains(&var);
        !self.depends_on_data && !self.conditions.iter().any(|condition| condition.any_var(&is_free))
    }

    /// Whether this path includes every point of `other`, by a syntactic comparison.
    pub fn holds(&self, other: &Self) -> bool {
        other.loops.starts_with(&self.loops)
            && other.conditions.starts_with(&self.conditions)
            && self.domain.constraints().iter().all(|bound| other.domain.constraints().contains(bound))
    }

    /// Whether the code runs in the first iteration of every loop, if it runs at all.
    pub fn starts_at_once(&self) -> bool {
        self.domain.is_box() && !self.conditions.iter().any(|condition| condition.any_var(&|var| !var.is_param()))
    }

    /// Sets of the kept parameters that cover the calls which take this path, and whether all calls in them take it.
    pub fn reached(&self, params: &Params, keep: &dyn Fn(Var) -> bool) -> (Vec<Polyhedron>, bool) {
        let mut cases = Cases::new(&params.model);
        let (mut projections, mut is_exact) = (Vec::new(), self.is_exact());
        for set in self.cases(Vec::new(), &mut cases, params) {
            let (projection, is_whole) = set.project(&Var::is_param);
            let projection = params.without_facts(&projection);
            is_exact &= is_whole && projection.vars().into_iter().all(keep);
            projections.push(projection.projection(keep));
        }
        (projections, is_exact && cases.exact)
    }

    /// Sets that cover the points of the path at which `also` holds.
    fn cases(&self, also: Vec<Condition>, cases: &mut Cases, params: &Params) -> Vec<Polyhedron> {
        let all = Condition::All([self.conditions.clone(), also].concat());
        let within = params.with_facts(&self.domain, &|var| all.any_var(&|known| known == var));
        cases.of_condition(&all, &within)
    }

    pub fn rules_out(&self, condition: Condition, params: &Params) -> bool {
        match condition.as_constant() {
            Some(holds) => !holds,
            None => self.cases(vec![condition], &mut Cases::new(&params.model), params).is_empty(),
        }
    }

    pub fn proves(&self, precondition: &Precondition, params: &mut Params) -> bool {
        self.violations(precondition, params).is_some_and(|sets| sets.is_empty())
    }

    /// Sets that cover the points at which a precondition fails. `None` unless it is piecewise affine.
    fn violations(&self, precondition: &Precondition, params: &mut Params) -> Option<Vec<Polyhedron>> {
        Some(self.outside(precondition, Some(params.linear(&precondition.index)).filter(is_piecewise_affine)?, params))
    }

    /// Sets that cover the points at which `index`, the precondition's linearised index, is outside its limits.
    fn outside(&self, precondition: &Precondition, index: Index, params: &Params) -> Vec<Polyhedron> {
        let above = precondition.greatest.map(|greatest| Condition::NonNegative(index.clone() - greatest - 1));
        let below = Condition::NonNegative(-index + precondition.least - 1);
        let outside = Condition::Any([below].into_iter().chain(above).collect());
        if outside.as_constant() == Some(false) {
            return Vec::new();
        }
        self.cases([precondition.when.clone(), vec![outside]].concat(), &mut Cases::new(&params.model), params)
    }

    /// The parameter values of a typical call that takes this path.
    fn typical(&self, params: &Params) -> Polyhedron {
        let reached = self.cases(Vec::new(), &mut Cases::new(&params.model), params).into_iter().next();
        typical_sizes(reached.as_ref().unwrap_or(&self.domain), &self.loops, params)
    }
}

/// The parameters for which the loops over `set` are not short, and constants have their present values.
pub fn typical_sizes(set: &Polyhedron, loops: &[Var], params: &Params) -> Polyhedron {
    let mut set = set.clone();
    let mut prefer = |narrowed: &dyn Fn(&Polyhedron) -> Polyhedron| {
        let narrowed = narrowed(&set);
        if !narrowed.is_empty() {
            set = narrowed;
        }
    };
    prefer(&|set| set.and(&params.hinted()));
    for &counter in loops {
        prefer(&|set| set.with_all(set.lower_bounds(counter).map(|bound| bound.clone() - FEW_ITERATIONS)));
    }
    set.projection(&Var::is_param)
}

/// The parts of `set` outside all of `excluded`. `None` if there are too many.
pub fn set_difference(set: &Polyhedron, excluded: &[Polyhedron]) -> Option<Vec<Polyhedron>> {
    const MOST_PARTS: usize = 32;
    let mut rest = vec![set.clone()];
    for gone in excluded {
        let outside = |part: &Polyhedron| match part.and(gone).is_empty() {
            true => vec![part.clone()],
            false => gone.constraints().iter().map(|constraint| part.with(constraint.negated())).collect(),
        };
        rest = rest.iter().flat_map(outside).filter(|part| !part.is_empty()).collect();
        if rest.len() > MOST_PARTS {
            return None;
        }
    }
    Some(rest)
}

/// Whether some of `set` may lie outside all of `excluded`.
pub fn may_lie_outside(set: &Polyhedron, excluded: &[Polyhedron]) -> bool {
    set_difference(set, excluded).is_none_or(|rest| !rest.is_empty())
}

#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    pub excluded: Vec<Polyhedron>,
    pub limits: Vec<Limit>,
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

impl Assumptions {
    /// The assumptions that make all preconditions hold on `path`. `None` if the guard could not test them, or they
    /// would seldom hold.
    pub fn ensuring_all(preconditions: &[Precondition], path: &PathCondition, params: &mut Params) -> Option<Self> {
        let mut all = Self::default();
        for precondition in preconditions {
            all.extend(Self::ensuring(precondition, path, params).filter(|_| !has_data(&precondition.index))?);
        }
        (all.excluded.is_empty() || may_lie_outside(&path.typical(params), &all.excluded)).then_some(all)
    }

    /// The assumptions that make one precondition hold on `path`, however seldom. `None` if the guard could not test
    /// them.
    pub fn ensuring(precondition: &Precondition, path: &PathCondition, params: &mut Params) -> Option<Self> {
        let (mut all, index) = (Self::default(), params.linear(&precondition.index));
        if is_piecewise_affine(&index) || has_data(&index) {
            let sets = path.outside(precondition, index, params);
            add_new(&mut all.excluded, sets.iter().map(|set| set.projection(&Var::is_param)).collect());
        } else {
            all.limit(precondition, path, params)?;
        }
        Some(all)
    }

    /// Bounds a polynomial as a sum of strides, each times an affine value.
    fn limit(&mut self, precondition: &Precondition, path: &PathCondition, params: &Params) -> Option<()> {
        let mut by_stride: BTreeMap<Monomial, Index> = BTreeMap::new();
        for (monomial, coefficient) in precondition.index.terms() {
            let (mut stride, mut varying): (Monomial, Monomial) = monomial.iter().cloned().partition(is_param);
            if varying.is_empty() && stride.len() == 1 {
                std::mem::swap(&mut stride, &mut varying);
            }
            let sum = by_stride.entry(stride).or_default();
            *sum = sum.clone() + Index::term(varying, coefficient);
        }
        let mut terms = Vec::new();
        for (stride, varying) in by_stride {
            let mut cases = Cases::new(&params.model);
            let sets = path.cases(precondition.when.clone(), &mut cases, params);
            let values: Vec<_> = sets.iter().flat_map(|set| cases.of_index(&varying, set)).collect();
            let values: Vec<_> = values.into_iter().map(|(set, value)| (set.gist(params.known()), value)).collect();
            let range = Range::of(values.iter().map(|(set, value)| (value, set)), params.known())?;
            let factors = stride.iter().filter_map(|factor| Index::from(factor.clone()).as_affine());
            factors.for_each(|factor| self.require(&factor));
            terms.push((Index::term(stride, 1), range));
        }
        self.limits.push(Limit {
            terms,
            least: precondition.least,
            greatest: precondition.greatest.unwrap_or(1 << 62),
        });
        Some(())
    }

    pub fn require(&mut self, constraint: &Affine) {
        add_new(&mut self.excluded, vec![[constraint.negated()].into_iter().collect()]);
    }

    pub fn without(&self, known: &Self) -> Self {
        Self {
            excluded: self.excluded.iter().filter(|set| !known.excluded.contains(set)).cloned().collect(),
            limits: self.limits.iter().filter(|limit| !known.limits.contains(limit)).cloned().collect(),
        }
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.excluded.iter().flat_map(Polyhedron::vars).chain(self.limits.iter().flat_map(Limit::vars))
    }

    pub fn extend(&mut self, more: Self) {
        add_new(&mut self.excluded, more.excluded);
        add_new(&mut self.limits, more.limits);
    }
}
