//! Conjunctions of affine constraints over the integers.

use super::{Affine, Var, isl};

/// The most constraints that a projection keeps. Dropping the rest only enlarges it.
const MOST_CONSTRAINTS: usize = 120;

/// A conjunction of constraints. They are reduced and sorted, and of two parallel ones only the tighter is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polyhedron(Vec<Affine>);

impl Polyhedron {
    pub fn constraints(&self) -> &[Affine] {
        &self.0
    }

    pub fn require(&mut self, constraint: Affine) {
        let constraint = constraint.reduced();
        if constraint.as_constant().is_some_and(|value| value >= 0) {
            return;
        }
        match self.0.binary_search_by(|known| known.terms().cmp(constraint.terms())) {
            Ok(at) => self.0[at].constant = self.0[at].constant.min(constraint.constant),
            Err(at) => self.0.insert(at, constraint),
        }
    }

    pub fn with(&self, constraint: Affine) -> Self {
        self.with_all([constraint])
    }

    pub fn with_all(&self, constraints: impl IntoIterator<Item = Affine>) -> Self {
        let mut narrowed = self.clone();
        constraints.into_iter().for_each(|constraint| narrowed.require(constraint));
        narrowed
    }

    pub(crate) fn with_zero(&self, difference: Affine) -> Self {
        self.with_all([difference.clone(), -difference])
    }

    pub fn and(&self, other: &Self) -> Self {
        self.with_all(other.0.iter().cloned())
    }

    pub fn map(&self, change: impl Fn(&Affine) -> Affine) -> Self {
        self.0.iter().map(change).collect()
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.0.iter().any(|constraint| constraint.mentions(var))
    }

    /// Whether each constraint has at most one variable that is not a parameter.
    pub(crate) fn is_box(&self) -> bool {
        self.constraints().iter().all(|bound| bound.vars().filter(|var| !var.is_param()).count() <= 1)
    }

    pub fn vars(&self) -> Vec<Var> {
        let mut vars: Vec<Var> = self.0.iter().flat_map(Affine::vars).collect();
        vars.sort_unstable();
        vars.dedup();
        vars
    }

    /// Whether the set is proved to have no integer point.
    pub fn is_empty(&self) -> bool {
        match self.without_slack() {
            None => true,
            Some(core) => !core.0.is_empty() && isl::is_empty(&core.0),
        }
    }

    /// A smaller system that has a solution exactly when this one has, or `None` if there is plainly none. Most queries
    /// end here, and the rest hit the cache more often.
    fn without_slack(&self) -> Option<Self> {
        let mut core = self.clone();
        loop {
            if core.0.first().is_some_and(|constraint| constraint.terms().is_empty()) {
                return None;
            }
            let counts = core.bounds_by_var();
            // A variable that is bounded on one side only can always meet its constraints.
            let is_free = |var: Var| counts.iter().any(|&(known, lower, upper)| known == var && lower * upper == 0);
            let before = core.0.len();
            core.0.retain(|constraint| !constraint.vars().any(is_free));
            if core.0.len() < before {
                continue;
            }
            let cheap = |&(var, lower, upper): &(Var, usize, usize)| {
                lower * upper <= lower + upper + 2 && core.eliminates_exactly(var)
            };
            match counts.into_iter().find(cheap) {
                Some((var, ..)) => core = core.eliminate(var),
                None => return Some(core),
            }
        }
    }

    /// Each variable, in order, with how many lower and upper bounds it has.
    fn bounds_by_var(&self) -> Vec<(Var, usize, usize)> {
        let mut counts: Vec<(Var, usize, usize)> = Vec::with_capacity(self.0.len());
        for &(var, coefficient) in self.0.iter().flat_map(Affine::terms) {
            let at = counts.binary_search_by_key(&var, |count| count.0).unwrap_or_else(|at| {
                counts.insert(at, (var, 0, 0));
                at
            });
            *(if coefficient > 0 { &mut counts[at].1 } else { &mut counts[at].2 }) += 1;
        }
        counts
    }

    /// Whether `constraint` is proved to hold throughout the set.
    pub fn implies(&self, constraint: &Affine) -> bool {
        let tighter = |known: &Affine| known.terms() == constraint.terms() && known.constant <= constraint.constant;
        self.0.iter().any(tighter) || self.with(constraint.negated()).is_empty()
    }

    pub(crate) fn implies_all(&self, other: &Self) -> bool {
        other.0.iter().all(|constraint| self.implies(constraint))
    }

    pub fn sample(&self) -> Option<Vec<(Var, i64)>> {
        isl::sample(&self.0)
    }

    /// The constraints that `context` and the others do not already imply.
    pub fn gist(&self, context: &Self) -> Self {
        let mut kept = self.0.clone();
        // The longest constraints are tried first, so that of two equivalent ones the simpler stays.
        kept.sort_by_key(|constraint| std::cmp::Reverse(constraint.terms().len()));
        let mut at = 0;
        while at < kept.len() {
            let candidate = kept.remove(at);
            if !context.with_all(kept.iter().cloned()).implies(&candidate) {
                kept.insert(at, candidate);
                at += 1;
            }
        }
        kept.into_iter().collect()
    }

    pub fn lower_bounds(&self, var: Var) -> impl Iterator<Item = &Affine> {
        self.0.iter().filter(move |constraint| constraint.coefficient(var) > 0)
    }

    pub fn upper_bounds(&self, var: Var) -> impl Iterator<Item = &Affine> {
        self.0.iter().filter(move |constraint| constraint.coefficient(var) < 0)
    }

    fn count_bounds(&self, var: Var) -> (usize, usize) {
        (self.lower_bounds(var).count(), self.upper_bounds(var).count())
    }

    /// Whether eliminating `var` is exact: every integer point of the projection has one over it (Pugh, the Omega
    /// test).
    pub(crate) fn eliminates_exactly(&self, var: Var) -> bool {
        let holds_an_integer = |lower: &Affine, upper: &Affine| {
            let (a, b) = (lower.coefficient(var), -upper.coefficient(var));
            let room = || (lower.clone() * b + upper.clone() * a).as_constant();
            a == 1 || b == 1 || room().is_some_and(|room| room >= (a - 1).saturating_mul(b - 1))
        };
        self.lower_bounds(var).all(|lower| self.upper_bounds(var).all(|upper| holds_an_integer(lower, upper)))
            || self.solved_for(var).is_some()
    }

    /// The value that an equality gives to `var`.
    pub(crate) fn solved_for(&self, var: Var) -> Option<Affine> {
        let is_equality = |bound: &&Affine| bound.coefficient(var) == 1 && self.0.contains(&-(*bound).clone());
        self.lower_bounds(var).find(is_equality).map(|equality| -equality.without(var))
    }

    /// Fourier-Motzkin elimination: the result holds every point of the projection, and perhaps more.
    pub fn eliminate(&self, var: Var) -> Self {
        if let Some(value) = self.solved_for(var) {
            return self.map(|constraint| constraint.replace(var, &value));
        }
        let mut projection = Self(self.0.iter().filter(|constraint| !constraint.mentions(var)).cloned().collect());
        for lower in self.lower_bounds(var) {
            for upper in self.upper_bounds(var) {
                projection.require(lower.clone() * -upper.coefficient(var) + upper.clone() * lower.coefficient(var));
            }
        }
        projection
    }

    /// The projection onto the variables to `keep`, and whether it is exact.
    pub fn project(&self, keep: &dyn Fn(Var) -> bool) -> (Self, bool) {
        let (mut projection, mut exact) = (self.clone(), true);
        loop {
            let cost = |&var: &Var| {
                let (lower, upper) = projection.count_bounds(var);
                (!projection.eliminates_exactly(var), projection.solved_for(var).is_none(), lower * upper)
            };
            let Some(var) = projection.vars().into_iter().filter(|&var| !keep(var)).min_by_key(cost) else {
                return (projection, exact);
            };
            exact &= projection.eliminates_exactly(var);
            let before = projection.0.len();
            projection = projection.eliminate(var);
            if projection.0.len() > MOST_CONSTRAINTS {
                projection.0.sort_by_key(|constraint| constraint.terms().len());
                projection = projection.0.into_iter().take(MOST_CONSTRAINTS).collect();
                exact = false;
            }
            if projection.0.len() > before + 2 && isl::has_query_budget() {
                projection = projection.gist(&Self::default());
            }
        }
    }

    pub fn projection(&self, keep: &dyn Fn(Var) -> bool) -> Self {
        self.project(keep).0
    }

    /// The constraints of any of `pieces` that all of them obey.
    pub fn hull(pieces: &[Self], context: &Self) -> Self {
        let placed: Vec<Self> = pieces.iter().map(|piece| piece.and(context)).collect();
        let mut candidates: Vec<&Affine> = pieces.iter().flat_map(|piece| &piece.0).collect();
        candidates.sort();
        candidates.dedup();
        candidates
            .into_iter()
            .filter(|candidate| placed.iter().all(|piece| piece.implies(candidate)))
            .cloned()
            .collect()
    }

    /// The union of `pieces` as one polyhedron, if within `context` it is one.
    pub(crate) fn convex_union(pieces: &[Self], context: &Self) -> Option<Self> {
        if let [only] = pieces {
            return Some(only.clone());
        }
        let hull = Self::hull(pieces, context);
        (!pieces.is_empty() && hull.and(context).is_covered_by(pieces)).then(|| hull.gist(context))
    }

    /// Whether each point is proved to lie in one of the pieces.
    pub(crate) fn is_covered_by(&self, pieces: &[Self]) -> bool {
        let mut uncovered = Vec::from_iter((!self.is_empty()).then(|| self.clone()));
        for piece in pieces {
            let outside = |rest: &Self| {
                if rest.and(piece).is_empty() {
                    return vec![rest.clone()];
                }
                let broken = piece.0.iter().enumerate();
                broken
                    .map(|(at, it)| rest.with_all(piece.0[..at].iter().cloned()).with(it.negated()))
                    .filter(|it| !it.is_empty())
                    .collect()
            };
            uncovered = uncovered.iter().flat_map(outside).collect();
            if uncovered.len() > MOST_CONSTRAINTS {
                return false;
            }
        }
        uncovered.is_empty()
    }
}

impl FromIterator<Affine> for Polyhedron {
    fn from_iter<T: IntoIterator<Item = Affine>>(constraints: T) -> Self {
        Self::default().with_all(constraints)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng};

    const VARS: [Var; 3] = [Var::Loop(0), Var::Loop(1), Var::Loop(2)];

    fn random_set(rng: &mut impl Rng) -> Polyhedron {
        let cube = VARS.iter().flat_map(|&var| [Affine::from(var) + 4, -Affine::from(var) + 4]);
        let mut cut = |_| {
            VARS.iter().fold(Affine::from(rng.random_range(-6..4)), |sum, &var| {
                sum + Affine::from(var) * rng.random_range(-4..5)
            })
        };
        let cuts: Vec<Affine> = (0..4).map(&mut cut).collect();
        cube.chain(cuts).collect()
    }

    fn holds(set: &Polyhedron, point: [i64; 3]) -> bool {
        let value = |var| VARS.iter().position(|&known| known == var).map_or(0.0, |at| point[at] as f64);
        set.constraints().iter().all(|constraint| constraint.evaluate(&value) >= 0.0)
    }

    fn cube() -> impl Iterator<Item = [i64; 3]> {
        (0..729).map(|n| [n / 81 - 4, n / 9 % 9 - 4, n % 9 - 4])
    }

    #[test]
    fn emptiness_and_shadows_agree_with_enumeration() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut empty = 0;
        for _ in 0..300 {
            let set = random_set(&mut rng);
            assert_eq!(set.is_empty(), !cube().any(|point| holds(&set, point)), "{set:?}");
            empty += usize::from(set.is_empty());
            let (projection, exact) = set.project(&|var| var == VARS[0]);
            for x in -4..=4 {
                let covered = cube().any(|point| point[0] == x && holds(&set, point));
                let inside = holds(&projection, [x, 0, 0]);
                assert!(if exact { inside == covered } else { inside || !covered }, "{set:?} at {x}");
            }
        }
        assert!((30..270).contains(&empty), "{empty} sets were empty");
    }
}
