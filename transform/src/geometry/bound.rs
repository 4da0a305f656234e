//! Least and greatest values, as expressions that can be evaluated at run time.

use super::{Affine, Polyhedron, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    /// A quotient by a positive constant, rounded down.
    Floor(Affine, i64),
    Min(Vec<Bound>),
    Max(Vec<Bound>),
}

impl Bound {
    /// The least value of `var` that a constraint with a positive coefficient on it allows.
    pub fn least(constraint: &Affine, var: Var) -> Self {
        let divisor = constraint.coefficient(var);
        Self::Floor(-constraint.without(var) + (divisor - 1), divisor)
    }

    /// The greatest value of `var` that a constraint with a negative coefficient on it allows.
    pub fn greatest(constraint: &Affine, var: Var) -> Self {
        Self::Floor(constraint.without(var), -constraint.coefficient(var))
    }

    /// The minimum of `bounds`, without those that are never the least in `context`. `None` if there are none.
    pub fn min(bounds: Vec<Self>, context: &Polyhedron) -> Option<Self> {
        Self::undominated(bounds, |kept, other| kept.is_at_most(other, context), Self::Min)
    }

    pub fn max(bounds: Vec<Self>, context: &Polyhedron) -> Option<Self> {
        Self::undominated(bounds, |kept, other| other.is_at_most(kept, context), Self::Max)
    }

    fn undominated(bounds: Vec<Self>, beats: impl Fn(&Self, &Self) -> bool, of: fn(Vec<Self>) -> Self) -> Option<Self> {
        let mut kept: Vec<Self> = Vec::new();
        for bound in bounds {
            if !kept.iter().any(|known| beats(known, &bound)) {
                kept.retain(|known| !beats(&bound, known));
                kept.push(bound);
            }
        }
        if kept.len() > 1 { Some(of(kept)) } else { kept.pop() }
    }

    /// Whether `self <= other` is proved in `context`.
    pub(crate) fn is_at_most(&self, other: &Self, context: &Polyhedron) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Floor(a, over_a), Self::Floor(b, over_b)) => {
                context.implies(&(b.clone() * *over_a - a.clone() * *over_b))
            }
            (Self::Max(parts), _) => parts.iter().all(|part| part.is_at_most(other, context)),
            (_, Self::Min(parts)) => parts.iter().all(|part| self.is_at_most(part, context)),
            (Self::Min(parts), _) => parts.iter().any(|part| part.is_at_most(other, context)),
            (_, Self::Max(parts)) => parts.iter().any(|part| self.is_at_most(part, context)),
        }
    }

    pub fn plus(&self, offset: &Affine) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.plus(offset)).collect();
        match self {
            Self::Floor(numerator, divisor) => Self::Floor(numerator.clone() + offset.clone() * *divisor, *divisor),
            Self::Min(parts) => Self::Min(each(parts)),
            Self::Max(parts) => Self::Max(each(parts)),
        }
    }

    pub fn as_affine(&self) -> Option<&Affine> {
        match self {
            Self::Floor(value, 1) => Some(value),
            _ => None,
        }
    }

    pub fn evaluate(&self, value: &dyn Fn(Var) -> f64) -> f64 {
        match self {
            Self::Floor(numerator, divisor) => (numerator.evaluate(value) / *divisor as f64).floor(),
            Self::Min(parts) => parts.iter().map(|part| part.evaluate(value)).fold(f64::INFINITY, f64::min),
            Self::Max(parts) => parts.iter().map(|part| part.evaluate(value)).fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

impl From<Affine> for Bound {
    fn from(value: Affine) -> Self {
        Self::Floor(value, 1)
    }
}

/// A range that includes both its ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub first: Bound,
    pub last: Bound,
}

impl Range {
    /// A range, in terms of parameters, that holds each value over its set. `None` if a value has no bound.
    pub fn of<'a>(
        values: impl IntoIterator<Item = (&'a Affine, &'a Polyhedron)>,
        context: &Polyhedron,
    ) -> Option<Self> {
        let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
        for (value, set) in values {
            let projection =
                set.with_zero(value.clone() - Var::Query).projection(&|var| var.is_param() || var == Var::Query);
            let holds = projection.eliminate(Var::Query).and(context);
            if holds.is_empty() {
                continue;
            }
            firsts.push(Bound::max(
                projection.lower_bounds(Var::Query).map(|c| Bound::least(c, Var::Query)).collect(),
                &holds,
            )?);
            lasts.push(Bound::min(
                projection.upper_bounds(Var::Query).map(|c| Bound::greatest(c, Var::Query)).collect(),
                &holds,
            )?);
        }
        let never = || Bound::from(Affine::default());
        Some(Self {
            first: Bound::min(firsts, context).unwrap_or_else(never),
            last: Bound::max(lasts, context).unwrap_or_else(never),
        })
    }
}
